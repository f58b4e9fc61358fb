//! Where to connect, as whom and by what route: the blueprint's settings, completed from `~/.ssh/config`.

use std::fmt;
use std::time::Duration;

use futures::future::BoxFuture;
use serde_json::Value;

use super::SshSettings;
use super::config::Config;
use super::credentials::{self, Credential};
use crate::engine::{Context, Failure, Level, Result};
use crate::sdk::process::quote;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MOST_GATEWAYS: usize = 8;

#[derive(Clone, PartialEq)]
pub(super) struct Login {
    pub host: String,
    pub port: u16,
    pub user: String,
    /// To be tried in order.
    pub credentials: Vec<Credential>,
    pub route: Route,
    pub connect_timeout: Duration,
    pub forwards_agent: bool,
}

#[derive(Clone, PartialEq)]
pub(super) enum Route {
    Direct,
    Gateway(Box<Login>),
    /// A local shell command whose input and output lead to the host.
    Command(String),
}

impl fmt::Display for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.user, self.address())
    }
}

fn refuse<T>(message: impl Into<String>) -> Result<T> {
    Err(Failure::Fatal(message.into()))
}

/// `[USER@]HOST[:PORT]`. An IPv6 address needs brackets only if a port follows.
fn split(address: &str) -> Option<(Option<&str>, &str, Option<u16>)> {
    let (user, place) = address.rsplit_once('@').map_or((None, address), |(user, place)| (Some(user), place));
    let (host, port) = match place.rsplit_once(':') {
        Some((host, port)) if !host.contains(':') || host.ends_with(']') => (host, Some(port.parse().ok()?)),
        _ => (place, None),
    };
    let host = host.trim_matches(['[', ']']);
    let is_name = host.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:%".contains(c));
    (is_name && !host.is_empty() && !host.starts_with('-')).then_some((user, host, port))
}

impl Login {
    pub fn address(&self) -> String {
        let Login { host, port, .. } = self;
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
    }

    pub async fn resolve(context: &Context, settings: &SshSettings) -> Result<Login> {
        Login::resolve_hop(context, settings.clone(), &[]).await
    }

    /// `behind` are the hosts that this one is the gateway to, the nearest last.
    fn resolve_hop<'a>(
        context: &'a Context,
        settings: SshSettings,
        behind: &'a [Login],
    ) -> BoxFuture<'a, Result<Login>> {
        Box::pin(async move {
            let address = settings.host.as_deref().unwrap_or_default().trim();
            let Some((user, alias, port)) = split(address) else {
                return refuse(format!("`{address}` is not a host; expected HOST or HOST:PORT"));
            };
            let config = Config::of(alias, &settings)?;
            let target = behind.last();
            let user = user.or(settings.user.as_deref()).or(config.get("user"));
            let Some(user) = user.or(target.map(|target| target.user.as_str())) else {
                return refuse(format!("there is no `user` to log in to {alias} as"));
            };
            let timeout = settings.connect_timeout.or_else(|| config.get("connecttimeout")?.parse().ok());
            let timeout = timeout.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
            let mut login = Login {
                host: config.get("hostname").map_or(alias.into(), |name| name.replace("%h", alias)),
                port: port.or(settings.port).or_else(|| config.get("port")?.parse().ok()).unwrap_or(22),
                user: user.into(),
                credentials: credentials::given(context, &settings).await?,
                route: Route::Direct,
                connect_timeout: timeout.filter(|timeout| !timeout.is_zero()).unwrap_or(CONNECT_TIMEOUT),
                forwards_agent: settings.forward_agent,
            };
            if login.credentials.is_empty() {
                login.borrow_credentials(context, &settings, &config, target)?;
            }
            login.route = login.find_route(context, &settings, &config, behind).await?;
            Ok(login)
        })
    }

    /// With none of its own, a gateway takes those of the host behind it, and any host the user's.
    fn borrow_credentials(
        &mut self,
        context: &Context,
        settings: &SshSettings,
        config: &Config,
        target: Option<&Login>,
    ) -> Result<()> {
        let files: Vec<_> = config.all("identityfile").map(|file| self.fill(file, str::to_string)).collect();
        self.credentials = target.map(|target| target.credentials.clone()).unwrap_or_default();
        if target.is_none() || !files.is_empty() || config.get("hostname").is_some() {
            self.credentials.splice(..0, credentials::own(settings, config, &files));
        }
        if self.credentials.is_empty() {
            return refuse(format!(
                "there is no key or password for {self}: the blueprint gives none, and you have no SSH agent or key"
            ));
        }
        if target.is_none() {
            let names = credentials::describe(&self.credentials);
            context.say_once(Level::Info, format!("the blueprint has no credential for {self}; using {names}"));
        }
        Ok(())
    }

    async fn find_route(
        &self,
        context: &Context,
        settings: &SshSettings,
        config: &Config,
        behind: &[Login],
    ) -> Result<Route> {
        let command = |text: &str| Ok(Route::Command(self.fill(text, quote)));
        // Of several jumps, the last is reached through the others.
        let jump = |hosts: &str| {
            let (earlier, last) = hosts.rsplit_once(',').map_or((None, hosts), |(first, last)| (Some(first), last));
            SshSettings { host: Some(last.into()), gateway: earlier.map(Value::from), ..SshSettings::default() }
        };
        let gateway = match (&settings.gateway, config.get("proxyjump"), config.get("proxycommand")) {
            (Some(Value::String(text)), ..) if text.trim().contains(' ') => return command(text),
            (Some(Value::String(hosts)), ..) => jump(hosts),
            (Some(mapping @ Value::Object(_)), ..) => SshSettings::read("`gateway`", mapping)?,
            (Some(Value::Bool(false)), ..) | (None, None, None) => return Ok(Route::Direct),
            (Some(_), ..) => return refuse("`gateway` must be a host, a mapping of settings, or a command"),
            (None, Some(hosts), _) => jump(hosts),
            (None, None, Some(text)) => return command(text),
        };
        if behind.len() == MOST_GATEWAYS {
            return refuse(format!("the gateways to {self} go round in a circle"));
        }
        let gateway = SshSettings {
            use_ssh_config: settings.use_ssh_config,
            ssh_config_path: settings.ssh_config_path.clone(),
            connect_timeout: gateway.connect_timeout.or(settings.connect_timeout),
            no_agent: settings.no_agent,
            ..gateway
        };
        let behind = [behind, std::slice::from_ref(self)].concat();
        Ok(Route::Gateway(Login::resolve_hop(context, gateway, &behind).await?.into()))
    }

    /// Replaces OpenSSH's tokens. A host's name is known to be harmless to a shell, and a user's is not.
    fn fill(&self, text: &str, escape: fn(&str) -> String) -> String {
        let fill = |part: &str| {
            let part = part.replace("%d", "~").replace("%p", &self.port.to_string()).replace("%h", &self.host);
            part.replace("%r", &escape(&self.user))
        };
        text.split("%%").map(fill).collect::<Vec<_>>().join("%")
    }
}
