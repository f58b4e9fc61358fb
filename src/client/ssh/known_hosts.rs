//! The deployment's host keys as a `known_hosts` file, for a program that runs OpenSSH by itself.

use russh::keys::{HashAlg, PublicKey};

use super::host_key::{self, NOTE};
use crate::engine::{Context, Result};

/// `host` or `[host]:port`, from `host:port`.
fn pattern(address: &str) -> Option<String> {
    let (host, port) = address.rsplit_once(':')?;
    let host = host.trim_matches(['[', ']']).to_lowercase();
    Some(if port == "22" { host } else { format!("[{host}]:{port}") })
}

fn address(pattern: &str) -> String {
    let (host, port) = pattern.strip_prefix('[').and_then(|rest| rest.split_once("]:")).unwrap_or((pattern, "22"));
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

fn entry(line: &str) -> Option<(String, PublicKey)> {
    let (pattern, key) = line.split_once(' ')?;
    Some((address(pattern), PublicKey::from_openssh(key).ok()?))
}

/// The keys that the step must find. Under `--replace` it takes whichever it meets.
pub(crate) fn of(context: &Context) -> String {
    if context.settings().replace.contains(context.this().node()) {
        return String::new();
    }
    let names: Vec<_> = context.deployment.read(|stored| stored.notes.keys().cloned().collect());
    let line = |name: &String| {
        let address = name.strip_prefix(NOTE).filter(|address| !address.contains(' '))?;
        Some(format!("{} {}\n", pattern(address)?, host_key::expected_under(context, name)?.to_openssh().ok()?))
    };
    names.iter().filter_map(line).collect()
}

/// Keeps the keys that OpenSSH has added. Call it only once logged in.
pub(crate) async fn remember(context: &Context, text: &str) -> Result<()> {
    for (address, key) in text.lines().filter_map(entry) {
        host_key::remember_under(context, format!("{NOTE}{address}"), &key).await?;
    }
    Ok(())
}

/// A key that OpenSSH has refused.
pub(crate) struct ChangedKey {
    /// Of the key that it expected, from 0.
    line: usize,
    address: String,
    known: String,
    found: String,
}

impl ChangedKey {
    /// `trusted` is the file that OpenSSH had.
    pub fn in_error(message: &str, trusted: &str) -> Option<ChangedKey> {
        let (_, warning) = message.split_once("REMOTE HOST IDENTIFICATION HAS CHANGED")?;
        let found = warning.split_whitespace().find(|word| word.starts_with("SHA256:"))?.trim_end_matches('.');
        let number = warning.lines().find(|line| line.starts_with("Offending"))?.rsplit(':').next()?.trim();
        let line = number.parse::<usize>().ok()?.checked_sub(1)?;
        let (address, known) = entry(trusted.lines().nth(line)?)?;
        Some(ChangedKey { line, address, known: known.fingerprint(HashAlg::Sha256).to_string(), found: found.into() })
    }

    /// Gives the file without the old key, if the user has checked the new one.
    pub fn accept(&self, trusted: &str) -> Result<String> {
        host_key::require_checked(&self.address, &self.known, &self.found)?;
        let others = trusted.lines().enumerate().filter(|(position, _)| *position != self.line);
        Ok(others.map(|(_, line)| format!("{line}\n")).collect())
    }
}
