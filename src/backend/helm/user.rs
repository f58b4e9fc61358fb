//! The repositories and logins of the user's own helm. They are read for what the blueprint has none of, and never changed.

use std::path::PathBuf;

use serde_json::Value;

use super::flags::Flags;
use super::repository::Repository;
use crate::sdk::environment::{expand_home, variable};
use crate::sdk::json::{items_at, text, text_at};

/// The fields of an entry of `repositories.yaml`, each with the flag that sets it.
const SETTINGS: [(&str, &str); 7] = [
    ("username", "username"),
    ("password", "password"),
    ("caFile", "ca-file"),
    ("certFile", "cert-file"),
    ("keyFile", "key-file"),
    ("insecure_skip_tls_verify", "insecure-skip-tls-verify"),
    ("pass_credentials_all", "pass-credentials"),
];

fn file(own_variable: &str, name: &str) -> PathBuf {
    let usual = if cfg!(target_os = "macos") { "~/Library/Preferences" } else { "~/.config" };
    let of_xdg = || expand_home(variable("XDG_CONFIG_HOME").as_deref().unwrap_or(usual)).join("helm");
    let folder = variable("HELM_CONFIG_HOME").map_or_else(of_xdg, PathBuf::from);
    variable(own_variable).map_or_else(|| folder.join(name), PathBuf::from)
}

pub fn repositories() -> Vec<Repository> {
    let bytes = std::fs::read(file("HELM_REPOSITORY_CONFIG", "repositories.yaml")).unwrap_or_default();
    let listed: Value = serde_yaml::from_slice(&bytes).unwrap_or_default();
    let describe = |entry: &Value| {
        let given = SETTINGS.iter().filter(|(field, _)| entry[field] != false);
        let given =
            given.filter_map(|(field, flag)| Some((flag, text(&entry[field]).filter(|text| !text.is_empty())?)));
        let flags = given.fold(Flags::default(), |flags, (name, value)| flags.or(name, value));
        Repository { name: text_at(entry, "/name").into(), url: text_at(entry, "/url").into(), flags }
    };
    items_at(&listed, "/repositories").iter().map(describe).collect()
}

/// The flag that has a command which only reads take the user's logins.
pub fn logins() -> Flags {
    let path = file("HELM_REGISTRY_CONFIG", "registry/config.json");
    if path.is_file() { Flags::default().or("registry-config", path.display()) } else { Flags::default() }
}
