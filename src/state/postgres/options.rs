//! The options of a connection, from where libpq takes them: the URL, a service file, and the environment.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

/// Each option that a variable can give.
const VARIABLES: [(&str, &str); 21] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("gssencmode", "PGGSSENCMODE"),
    ("require_auth", "PGREQUIREAUTH"),
    ("sslmode", "PGSSLMODE"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslcrl", "PGSSLCRL"),
    ("sslsni", "PGSSLSNI"),
];
/// ctl always speaks UTF-8, offers no Kerberos or compression, and names itself.
const WITHOUT_EFFECT: [&str; 6] =
    ["client_encoding", "sslcompression", "krbsrvname", "gsslib", "gssdelegation", "fallback_application_name"];
/// To ignore one of these would make the connection less safe than the user has asked.
const UNSUPPORTED: [&str; 5] = ["require_auth", "requirepeer", "sslcrl", "sslcrldir", "sslpassword"];
const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];
const USUAL_PORT: &str = "5432";

/// By libpq's names.
pub(super) struct Options(BTreeMap<String, String>);

pub(super) fn in_home(path: &str) -> PathBuf {
    std::env::home_dir().unwrap_or_default().join(path)
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

impl Options {
    /// The error never quotes the URL, which may hold a password.
    pub fn of(url: &str) -> Result<Options, String> {
        let mut options = Options::in_url(url)?;
        if let Some(service) = options.take("service").or_else(|| variable("PGSERVICE")) {
            of_service(&service)?.into_iter().for_each(|(name, value)| options.fill(&name, Some(value)));
        }
        VARIABLES.iter().for_each(|(name, source)| options.fill(name, variable(source)));
        if let Some(name) = UNSUPPORTED.iter().find(|name| options.get(name).is_some()) {
            return Err(format!("ctl does not support the option `{name}`"));
        }
        if options.take("gssencmode").is_some_and(|mode| mode == "require") {
            return Err("ctl does not support `gssencmode=require`".into());
        }
        WITHOUT_EFFECT.iter().for_each(|name| _ = options.take(name));
        let retries = options.take("keepalives_count");
        options.fill("keepalives_retries", retries);

        options.fill("user", whoami::username().ok());
        options.fill("host", options.get("hostaddr").map(String::from));
        let socket = format!(".s.PGSQL.{}", options.get("port").unwrap_or(USUAL_PORT));
        let folder = SOCKET_FOLDERS.into_iter().find(|folder| Path::new(folder).join(&socket).exists());
        options.fill("host", Some(folder.unwrap_or(SOCKET_FOLDERS[0]).into()));
        let passwords = options.take("passfile").map_or_else(|| in_home(".pgpass"), PathBuf::from);
        options.fill("password", options.password_in(&passwords));
        Ok(options)
    }

    /// `postgres://[USER[:PASSWORD]@][HOST[:PORT],...][/DATABASE][?NAME=VALUE&...]`
    fn in_url(url: &str) -> Result<Options, String> {
        let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
        let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (login, address) = address.split_once('@').unwrap_or(("", address));
        if address.contains('@') {
            return Err("an `@` in the password must be written as `%40`".into());
        }
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let (places, database) = address.split_once('/').unwrap_or((address, ""));
        let (hosts, ports): (Vec<_>, Vec<_>) = places.split(',').map(host_and_port).unzip();
        let (hosts, ports) = (hosts.join(","), ports.join(","));
        let mut pairs = vec![("user", user), ("password", password), ("host", &hosts), ("port", &ports)];
        pairs.push(("dbname", database));
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            pairs.push(pair.split_once('=').ok_or("an option after `?` has no `=`")?);
        }
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let mut options = BTreeMap::<String, String>::new();
        for (name, value) in pairs.into_iter().filter(|(_, value)| !value.is_empty()) {
            // This is how JDBC spells it.
            let (name, value) = if (name, value) == ("ssl", "true") { ("sslmode", "require") } else { (name, value) };
            options.insert(decoded(name), decoded(value));
        }
        Ok(Options(options))
    }

    fn fill(&mut self, name: &str, value: Option<String>) {
        if let Some(value) = value {
            self.0.entry(name.into()).or_insert(value);
        }
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn take(&mut self, name: &str) -> Option<String> {
        self.0.remove(name)
    }

    /// Lines of `HOST:PORT:DATABASE:USER:PASSWORD`. A file that others can read is ignored.
    fn password_in(&self, file: &Path) -> Option<String> {
        let text = std::fs::read_to_string(file).ok()?;
        if file.metadata().ok()?.permissions().mode() & 0o077 != 0 {
            return None;
        }
        let first = |name| self.get(name)?.split(',').next().filter(|first| !first.is_empty());
        let host = first("host").map(|host| if SOCKET_FOLDERS.contains(&host) { "localhost" } else { host })?;
        let user = self.get("user")?;
        let wanted = [host, first("port").unwrap_or(USUAL_PORT), self.get("dbname").unwrap_or(user), user];
        let mut entries = text.trim_start_matches('\u{feff}').lines().filter(|line| !line.starts_with('#')).map(fields);
        let applies = |entry: &Vec<String>| {
            entry.len() > wanted.len()
                && entry.iter().zip(wanted).all(|(field, wanted)| field == "*" || field == wanted)
        };
        Some(entries.find(applies)?.swap_remove(wanted.len()))
    }

    /// What is left, as `NAME='VALUE'` pairs.
    pub fn to_words(&self) -> String {
        let quoted = |value: &str| value.replace('\\', r"\\").replace('\'', r"\'");
        self.0.iter().map(|(name, value)| format!("{name}='{}' ", quoted(value))).collect()
    }
}

fn host_and_port(place: &str) -> (&str, &str) {
    match place.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((address, rest)) => (address, rest.trim_start_matches(':')),
        None => place.split_once(':').unwrap_or((place, "")),
    }
}

/// Splits at each `:` that no backslash comes before.
fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut letters) = (Vec::new(), String::new(), line.chars());
    while let Some(letter) = letters.next() {
        match letter {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(letters.next().unwrap_or('\\')),
            other => field.push(other),
        }
    }
    fields.push(field);
    fields
}

fn of_service(name: &str) -> Result<Vec<(String, String)>, String> {
    let own = variable("PGSERVICEFILE").map_or_else(|| in_home(".pg_service.conf"), PathBuf::from);
    let shared = variable("PGSYSCONFDIR").map(|folder| Path::new(&folder).join("pg_service.conf"));
    for text in [own].into_iter().chain(shared).flat_map(std::fs::read_to_string) {
        let mut lines =
            text.trim_start_matches('\u{feff}').lines().map(str::trim).filter(|line| !line.starts_with('#'));
        if lines.any(|line| line == format!("[{name}]")) {
            let pairs = lines.take_while(|line| !line.starts_with('[')).filter_map(|line| line.split_once('='));
            return Ok(pairs.map(|(name, value)| (name.into(), value.into())).collect());
        }
    }
    Err(format!("no service file defines `{name}`"))
}
