//! A blueprint's `flags`, and which of them each helm command takes.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::engine::Context;
use crate::sdk::Result;

pub type Names = &'static [&'static str];

pub const GLOBAL: Names = &[
    "namespace",
    "debug",
    "burst-limit",
    "qps",
    "kube-as-user",
    "kube-as-group",
    "kube-tls-server-name",
    "registry-config",
    "repository-cache",
    "repository-config",
];
/// These go into the kubeconfig, which ctl's own client follows too.
pub const CLUSTER: Names = &["kube-context", "kube-ca-file", "kube-insecure-skip-tls-verify"];
pub const TLS: Names = &["ca-file", "cert-file", "key-file", "insecure-skip-tls-verify"];
pub const PLAIN_HTTP: Names = &["plain-http"];
pub const LOGIN: Names = &["username", "password", "pass-credentials"];
pub const CHART_CHOICE: Names = &["repo", "version", "devel"];
pub const PROVENANCE: Names = &["verify", "keyring"];
pub const PULL: Names = &["prov", "untar", "untardir", "destination"];
pub const UNINSTALL: Names = &["timeout", "no-hooks", "keep-history", "cascade", "description"];
pub const VALUES: Names = &["values", "set-json", "set", "set-string", "set-file", "set-literal"];

/// The others of `helm upgrade` that every Helm has, and those that ctl translates or drops.
const UPGRADE: Names = &[
    "atomic",
    "rollback-on-failure",
    "force",
    "force-replace",
    "force-conflicts",
    "server-side",
    "wait",
    "wait-for-jobs",
    "create-namespace",
    "dependency-update",
    "skip-crds",
    "reset-values",
    "reuse-values",
    "output",
    "install",
    "replace",
];
/// A release may have these whichever Helm runs.
pub const KNOWN: [Names; 11] =
    [GLOBAL, CLUSTER, TLS, PLAIN_HTTP, LOGIN, CHART_CHOICE, PROVENANCE, PULL, UNINSTALL, VALUES, UPGRADE];

/// What finds and downloads a chart.
pub const FETCH: [Names; 5] = [CHART_CHOICE, LOGIN, TLS, PLAIN_HTTP, PROVENANCE];

/// One option of a helm command, without its dashes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Flag {
    #[serde(deserialize_with = "flag_name")]
    pub name: String,
    /// Empty for a flag that stands alone.
    #[serde(default, deserialize_with = "text")]
    pub value: String,
}

/// Options in the order that helm gets them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Option<Vec<Flag>>")]
pub struct Flags(Vec<Flag>);

impl From<Option<Vec<Flag>>> for Flags {
    fn from(flags: Option<Vec<Flag>>) -> Self {
        Flags(flags.unwrap_or_default())
    }
}

/// Any scalar as text, with null as the empty text.
pub fn text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::Null => Ok(String::new()),
        Value::String(text) => Ok(text),
        Value::Array(_) | Value::Object(_) => Err(serde::de::Error::custom("expected text, a number or a boolean")),
        other => Ok(other.to_string()),
    }
}

/// Text that helm takes as an argument, and so must not look like an option.
pub fn word<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    match text(deserializer)? {
        word if word.starts_with('-') => Err(serde::de::Error::custom(format!("`{word}` must not start with `-`"))),
        word => Ok(word),
    }
}

fn flag_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let written = String::deserialize(deserializer)?;
    let name = written.trim_start_matches('-');
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
        return Err(serde::de::Error::custom("expected a flag's name alone, such as `timeout`"));
    }
    Ok(name.into())
}

impl Flags {
    /// The operation's own `flags` input.
    pub fn of_operation(context: &Context) -> Result<Flags> {
        #[derive(Deserialize)]
        struct Inputs {
            #[serde(default)]
            flags: Flags,
        }
        Ok(context.inputs_as::<Inputs>()?.flags)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Flag> {
        self.0.iter()
    }

    /// The last value, as helm reads it.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().rfind(|flag| flag.name == name).map(|flag| flag.value.as_str())
    }

    pub fn given(&self, name: &str) -> Option<&str> {
        self.get(name).filter(|value| !value.is_empty())
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| !value.eq_ignore_ascii_case("false"))
    }

    pub fn only(&self, groups: &[Names]) -> Flags {
        Flags(self.iter().filter(|flag| flag.is_in(groups)).cloned().collect())
    }

    pub fn without(mut self, groups: &[Names]) -> Flags {
        self.0.retain(|flag| !flag.is_in(groups));
        self
    }

    pub fn then(mut self, later: Flags) -> Flags {
        self.0.retain(|flag| !later.0.contains(flag));
        self.0.extend(later.0);
        self
    }

    /// Adds a flag, unless the blueprint gives it.
    pub fn or(mut self, name: &str, value: impl ToString) -> Flags {
        if self.get(name).is_none() {
            self.0.push(Flag { name: name.into(), value: value.to_string() });
        }
        self
    }

    pub fn renamed(mut self, old: &str, new: &str) -> Flags {
        self.0.iter_mut().filter(|flag| flag.name == old).for_each(|flag| flag.name = new.into());
        self
    }

    pub fn arguments(&self) -> impl Iterator<Item = String> {
        // Alone, these would take the next argument for their value. An input that is left empty leads to that.
        let is_unset = |flag: &&Flag| flag.value.is_empty() && flag.is_in(&[&["namespace", "repo", "version"]]);
        self.iter().filter(move |flag| !is_unset(flag)).map(|Flag { name, value }| match value.as_str() {
            "" => format!("--{name}"),
            _ => format!("--{name}={value}"),
        })
    }
}

impl Flag {
    fn is_in(&self, groups: &[Names]) -> bool {
        groups.iter().any(|names| names.contains(&self.name.as_str()))
    }
}
