//! Runs a kubeconfig's exec plugin for a credential, as kubectl does.

use std::io::{ErrorKind, IsTerminal};
use std::process::Stdio;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::engine::decode;
use crate::sdk::json::{items_at, text_at};
use crate::sdk::{Error, Result, process};
use crate::topology::{Values, python};

/// The extension of a cluster that its plugin gets as `config`.
const EXTENSION: &str = "client.authentication.k8s.io/exec";
const SHOWN_OF_THE_CLUSTER: [&str; 6] = [
    "server",
    "tls-server-name",
    "insecure-skip-tls-verify",
    "certificate-authority-data",
    "proxy-url",
    "disable-compression",
];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Plugin {
    command: String,
    api_version: Option<String>,
    install_hint: Option<String>,
    provide_cluster_info: Option<bool>,
    interactive_mode: Option<InteractiveMode>,
}

#[derive(Deserialize, PartialEq)]
enum InteractiveMode {
    Never,
    IfAvailable,
    Always,
}

#[derive(Deserialize)]
struct Printed {
    status: Issued,
}

/// What a plugin has given.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Issued {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    pub expiration_timestamp: Option<Timestamp>,
}

impl Issued {
    /// As fields of a kubeconfig's `user`.
    pub fn into_fields(self) -> Values {
        let encoded = |pem: Option<String>| pem.map(|pem| STANDARD.encode(pem));
        let all = [
            ("token", self.token),
            ("client-certificate-data", encoded(self.client_certificate_data)),
            ("client-key-data", encoded(self.client_key_data)),
        ];
        all.into_iter().filter_map(|(name, value)| Some((name.into(), value?.trim().into()))).collect()
    }
}

pub(super) async fn run(exec: &Value, cluster: &Values) -> Result<Issued> {
    let plugin: Plugin = decode("the kubeconfig's `exec`", exec)?;
    let name = format!("the kubeconfig's exec plugin `{}`", plugin.command);
    let is_interactive = std::io::stdin().is_terminal() && plugin.interactive_mode != Some(InteractiveMode::Never);
    if plugin.interactive_mode == Some(InteractiveMode::Always) && !is_interactive {
        return Err(Error::fatal(format!("{name} needs a terminal")));
    }
    let mut spec = json!({"interactive": is_interactive});
    if plugin.provide_cluster_info == Some(true) {
        spec["cluster"] = described(cluster);
    }
    let info = json!({"kind": "ExecCredential", "apiVersion": plugin.api_version, "spec": spec});

    tracing::debug!("running the kubeconfig's exec plugin {}", plugin.command);
    let mut command = process::command(&plugin.command);
    command.args(items_at(exec, "/args").iter().map(python::display));
    command
        .envs(items_at(exec, "/env").iter().map(|entry| (text_at(entry, "/name"), python::display(&entry["value"]))));
    command.env("KUBERNETES_EXEC_INFO", info.to_string()).stdout(Stdio::piped()).kill_on_drop(true);
    if !is_interactive {
        command.stdin(Stdio::null());
    }
    // A plugin that signs the user in through a browser says so there, even if it reads nothing.
    if !std::io::stderr().is_terminal() {
        command.stderr(Stdio::piped());
    }
    let output = async { command.spawn()?.wait_with_output().await }.await.map_err(|error| match error.kind() {
        ErrorKind::NotFound => {
            let hint = plugin.install_hint.as_deref().map(str::trim).filter(|hint| !hint.is_empty());
            Error::fatal(format!("{name} is not installed")).advise(hint.unwrap_or("install it, or put it on PATH"))
        }
        _ => Error::fatal(format!("{name} cannot be started")).because(error),
    })?;
    // What it wrote to stdout may be a credential, and is never shown.
    if !output.status.success() {
        let error = Error::fatal(format!("{name} failed ({})", output.status));
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(if said.trim().is_empty() { error } else { error.because(said.trim()) });
    }
    let issued = serde_yaml::from_slice::<Printed>(&output.stdout).ok().map(|printed| printed.status);
    let is_usable = |issued: &Issued| issued.token.is_some() || issued.client_certificate_data.is_some();
    issued.filter(is_usable).ok_or_else(|| Error::fatal(format!("{name} printed no credential")))
}

fn described(cluster: &Values) -> Value {
    let shown = SHOWN_OF_THE_CLUSTER.iter().filter_map(|name| Some((*name, cluster.get(*name)?.clone())));
    let mut extensions = cluster.get("extensions").and_then(Value::as_array).into_iter().flatten();
    let config =
        extensions.find(|entry| entry["name"] == EXTENSION).map(|entry| ("config", entry["extension"].clone()));
    shown.chain(config).collect()
}
