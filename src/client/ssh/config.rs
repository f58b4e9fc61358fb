//! What an OpenSSH client configuration says about one host.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use super::SshSettings;
use crate::engine::{Failure, Result};
use crate::sdk::environment::expand_home;
use crate::sdk::process::{self, quote};

pub(super) const USUAL_PORT: u16 = 22;
const DEEPEST_INCLUDE: usize = 16;
const SYSTEM_FOLDER: &str = "/etc/ssh";

/// What applies to one host.
pub(super) struct Config {
    /// The host as the blueprint names it.
    alias: String,
    /// The user that the blueprint gives.
    user: Option<String>,
    /// Each keyword, in lower case, with its value. The first of a keyword wins.
    entries: Vec<(String, String)>,
}

/// How the configuration says to reach a host.
pub(super) enum Proxy<'a> {
    Jump(&'a str),
    Command(&'a str),
}

pub(super) fn local_user() -> String {
    whoami::username().unwrap_or_default()
}

impl Config {
    pub fn of(alias: &str, user: Option<&str>, settings: &SshSettings) -> Result<Config> {
        let mut config = Config { alias: alias.into(), user: user.map(String::from), entries: Vec::new() };
        let own = expand_home("~/.ssh");
        match &settings.ssh_config_path {
            _ if settings.use_ssh_config == Some(false) => {}
            Some(path) => config.read(&expand_home(path), &own, 0)?,
            None => {
                for (folder, name) in [(own.as_path(), "config"), (Path::new(SYSTEM_FOLDER), "ssh_config")] {
                    if folder.join(name).exists() {
                        config.read(&folder.join(name), folder, 0)?;
                    }
                }
            }
        }
        Ok(config)
    }

    /// What it includes is found from `folder`.
    fn read(&mut self, path: &Path, folder: &Path, depth: usize) -> Result<()> {
        let failed =
            |why: &dyn ToString| Failure::Fatal(format!("cannot read {}: {}", path.display(), why.to_string()));
        if depth > DEEPEST_INCLUDE {
            return Err(failed(&"it includes itself"));
        }
        let bytes = std::fs::read(path).map_err(|error| failed(&error))?;
        let mut applies = true;
        for line in encoding_rs::UTF_8.decode(&bytes).0.lines().map(str::trim) {
            let Some((keyword, value)) = line.split_once([' ', '\t', '=']) else { continue };
            let (keyword, value) = (keyword.to_lowercase(), value.trim_start_matches([' ', '\t', '=']));
            match keyword.as_str() {
                "host" => applies = is_selected(&self.alias, &words(value)),
                "match" => applies = self.meets(&words(value)),
                _ if !applies => {}
                "include" => {
                    for file in words(value).iter().flat_map(|word| included(folder, word)) {
                        self.read(&file, folder, depth + 1)?;
                    }
                }
                "proxycommand" => self.entries.push((keyword, value.into())),
                _ => self.entries.extend(words(value).into_iter().next().map(|word| (keyword, word))),
            }
        }
        Ok(())
    }

    /// Whether all the criteria of a `Match` hold, given what has been read so far.
    fn meets(&self, criteria: &[String]) -> bool {
        let user = self.user.as_deref().or(self.get("user")).map_or_else(local_user, String::from);
        let mut words = criteria.iter();
        while let Some(word) = words.next() {
            let name = word.trim_start_matches('!').to_lowercase();
            let mut lists = |text: &str| {
                words
                    .next()
                    .is_some_and(|list| is_selected(text, &list.split(',').map(String::from).collect::<Vec<_>>()))
            };
            let holds = match name.as_str() {
                "all" | "final" => true,
                "canonical" => false,
                "host" => lists(&self.host()),
                "originalhost" => lists(&self.alias),
                "user" => lists(&user),
                "localuser" => lists(&local_user()),
                "tagged" => lists(self.get("tag").unwrap_or_default()),
                "exec" => words.next().is_some_and(|line| self.succeeds(line, &user)),
                _ => return false,
            };
            if holds == word.starts_with('!') {
                return false;
            }
        }
        true
    }

    fn succeeds(&self, line: &str, user: &str) -> bool {
        let line = self.fill(line, user, self.port().unwrap_or(USUAL_PORT), quote);
        tracing::debug!("running {line} for a `Match exec`");
        let mut command = process::command("/bin/sh").into_std();
        command.args(["-c", &line]).stdin(Stdio::null()).output().is_ok_and(|output| output.status.success())
    }

    pub fn all(&self, keyword: &'static str) -> impl Iterator<Item = &str> {
        self.entries.iter().filter(move |(found, _)| found == keyword).map(|(_, value)| value.as_str())
    }

    pub fn get(&self, keyword: &'static str) -> Option<&str> {
        self.all(keyword).next().filter(|value| !value.eq_ignore_ascii_case("none"))
    }

    pub fn host(&self) -> String {
        self.get("hostname").map_or(self.alias.clone(), |name| name.replace("%h", &self.alias).replace("%%", "%"))
    }

    pub fn port(&self) -> Option<u16> {
        self.get("port")?.parse().ok()
    }

    /// Whichever of `ProxyJump` and `ProxyCommand` comes first wins, even if it is `none`.
    pub fn proxy(&self) -> Option<Proxy<'_>> {
        let (keyword, value) = self.entries.iter().find(|(name, _)| name == "proxyjump" || name == "proxycommand")?;
        let proxy = if keyword == "proxyjump" { Proxy::Jump(value) } else { Proxy::Command(value) };
        (!value.eq_ignore_ascii_case("none")).then_some(proxy)
    }

    /// Replaces OpenSSH's tokens. A host's name is known to be harmless to a shell, and a user's is not.
    pub fn fill(&self, text: &str, user: &str, port: u16, escape: fn(&str) -> String) -> String {
        let (mut filled, mut letters) = (String::new(), text.chars());
        while let Some(letter) = letters.next() {
            if letter != '%' {
                filled.push(letter);
                continue;
            }
            filled += &match letters.next() {
                Some('h') => self.host(),
                Some('n') => self.alias.clone(),
                Some('p') => port.to_string(),
                Some('r') => escape(user),
                Some('u') => escape(&local_user()),
                Some('d') => "~".into(),
                Some('%') | None => "%".into(),
                Some(other) => format!("%{other}"),
            };
        }
        filled
    }
}

/// Splits at spaces outside quotes, up to a comment.
fn words(value: &str) -> Vec<String> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    for letter in value.chars() {
        match (quote, letter) {
            (Some(open), _) if open == letter => quote = None,
            (None, '"' | '\'') => quote = Some(letter),
            (None, '#') if word.is_none() => break,
            (None, ' ' | '\t') => words.extend(word.take()),
            _ => word.get_or_insert_default().push(letter),
        }
    }
    words.extend(word);
    words
}

fn is_selected(host: &str, patterns: &[String]) -> bool {
    let is_excluded = patterns.iter().filter_map(|pattern| pattern.strip_prefix('!')).any(|rest| matches(rest, host));
    !is_excluded && patterns.iter().any(|pattern| matches(pattern, host))
}

/// `*` is any text, and `?` any character.
pub(super) fn matches(pattern: &str, text: &str) -> bool {
    let pattern = fancy_regex::escape(pattern).replace(r"\*", ".*").replace(r"\?", ".");
    fancy_regex::Regex::new(&format!("^{pattern}$")).and_then(|regex| regex.is_match(text)).unwrap_or(false)
}

/// The last part of the path may be a pattern.
fn included(folder: &Path, word: &str) -> Vec<PathBuf> {
    let path = folder.join(expand_home(word));
    let pattern = path.file_name().unwrap_or_default().to_string_lossy();
    let entries = path.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
    let found = entries.filter(|entry| matches(&pattern, &entry.file_name().to_string_lossy()));
    let mut files: Vec<_> = found.map(|entry| entry.path()).filter(|file| file.is_file()).collect();
    files.sort();
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzzed_configuration_is_read() {
        let good = [
            "Host web !db *.example.com w?b\n  HostName %h.%%\n  Port=22\n  User \"a b\" # why\n  ProxyJump none\n",
            "Match host web,!db* user * !tagged x final\n  ProxyCommand nc %h %p %r %\n  IdentityFile '~/a b'\n",
        ];
        let file = tempfile::NamedTempFile::new().unwrap();
        crate::yaml::fuzz::run(&good, |text| {
            // These would run damaged commands, and read other files.
            if ["exec", "include"].iter().any(|word| text.replace(['"', '\''], "").to_lowercase().contains(word)) {
                return;
            }
            std::fs::write(&file, text).unwrap();
            let mut config = Config { alias: "web".into(), user: None, entries: Vec::new() };
            config.read(file.path(), Path::new(""), 0).unwrap();
            if let Some(Proxy::Command(line) | Proxy::Jump(line)) = config.proxy() {
                config.fill(line, "me", config.port().unwrap_or(USUAL_PORT), quote);
            }
        });
    }
}
