//! Which client configuration applies to a node: a shared cluster's, its Master's, its own, or else the user's.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::access::read_credential;
use crate::engine::{Context, NodeInstance, Related, decode};
use crate::sdk::environment::expand_home;
use crate::sdk::json::fields;
use crate::sdk::{Error, Result};
use crate::standard;
use crate::topology::Values;

const MASTER: &str = standard!("nodes.kubernetes.Master");
const SHARED_CLUSTER: &str = standard!("nodes.kubernetes.resources.SharedCluster");

/// Where Helm's reading of a client configuration differs.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Options {
    /// `api_options` and a minted token are laid over a kubeconfig, rather than ignored beside it.
    pub overrides_kubeconfig: bool,
    /// Used in place of the kubeconfig's current context.
    pub context: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClientConfig {
    configuration: Variants,
    authentication: Authentication,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Variants {
    blueprint_file_name: Option<String>,
    manager_file_path: Option<String>,
    file_content: Option<Value>,
    api_options: ApiOptions,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct ApiOptions {
    pub host: Option<String>,
    pub api_key: Option<String>,
    pub ssl_ca_cert: Option<String>,
    pub cert_file: Option<String>,
    pub key_file: Option<String>,
    /// Declared as text, and nearly always written as a boolean.
    pub verify_ssl: Option<Value>,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Authentication {
    pub gcp_service_account: Option<Value>,
    pub azure_service_account: Option<Value>,
    pub aws_access_key_id: Option<String>,
    pub aws_secret_access_key: Option<String>,
    pub aws_default_region: Option<String>,
}

/// Where the kubeconfig comes from.
#[derive(Serialize)]
pub(super) enum Kubeconfig {
    /// Text or a mapping, and the file that it came from. Empty if there is none.
    Given {
        content: Value,
        path: PathBuf,
    },
    /// The user's files, with their text.
    Own(Vec<(PathBuf, String)>),
    Azure,
    None,
}

/// All that decides how a cluster is reached. Files count by their contents, since a script may rewrite them mid-run.
#[derive(Serialize)]
pub(super) struct ClientSettings {
    pub kubeconfig: Kubeconfig,
    pub api: ApiOptions,
    pub authentication: Authentication,
    pub options: Options,
}

/// Whether a path, in a node's properties or a Master's, leads to a credential.
pub fn is_credential(path: &[&str]) -> bool {
    match path.strip_prefix(&["client_config"]).unwrap_or(path) {
        ["authentication", _] => true,
        ["configuration", "api_options", key] => *key != "host",
        ["configuration", variant] => *variant != "api_options",
        _ => false,
    }
}

/// Whether a path leads to the API server's address.
pub(crate) fn is_address(path: &[&str]) -> bool {
    path.strip_prefix(&["client_config"]).unwrap_or(path) == ["configuration", "api_options", "host"]
}

impl ClientSettings {
    pub async fn of(context: &Context, own: Option<&Value>, options: &Options) -> Result<ClientSettings> {
        let (instance, given) = choose(context.this(), own, options)?;
        let mut unset = None;
        let cleaned = without_empty(&given, "client_config", 3, &mut unset).unwrap_or_else(|| json!({}));
        let ClientConfig { configuration, authentication } =
            decode(&format!("the client configuration of `{}`", instance.node()), &cleaned)?;
        let Variants { blueprint_file_name, manager_file_path, file_content, api_options: api } = configuration;

        let has_azure = authentication.azure_service_account.as_ref().is_some_and(super::azure::is_given);
        let kubeconfig = match (blueprint_file_name.or(manager_file_path), file_content) {
            (_, None) if has_azure => Kubeconfig::Azure,
            (Some(path), _) => {
                let content = crate::yaml::decode(&read_credential(context, path.as_ref()).await?);
                Kubeconfig::Given { content: content.into(), path: expand_home(path) }
            }
            (None, Some(content)) => Kubeconfig::Given { content, path: PathBuf::new() },
            (None, None) if api.host.is_some() => Kubeconfig::None,
            // A value that has not come must not send the node to whatever cluster the user has selected.
            (None, None) => match unset {
                Some(path) => return Err(Error::fatal(format!("`{path}` of `{}` has no value", instance.node()))),
                None if api == ApiOptions::default() && authentication == Authentication::default() => own_files()?,
                None => {
                    return Err(Error::fatal(format!(
                        "the client configuration of `{}` names no cluster: give a kubeconfig or `api_options.host`",
                        instance.node()
                    )));
                }
            },
        };
        let mut options = options.clone();
        if matches!(kubeconfig, Kubeconfig::Own(_)) {
            options.context = options.context.or_else(|| context.kube_context());
        }
        Ok(ClientSettings { kubeconfig, api, authentication, options })
    }
}

/// The client configuration that applies, and whose it is.
fn choose(this: &NodeInstance, own: Option<&Value>, options: &Options) -> Result<(NodeInstance, Value)> {
    let related = this.relationships();
    let is_shared = |related: &&Related| {
        related.target.types().includes(SHARED_CLUSTER)
            && related.types.0.iter().any(|name| name.ends_with(".connected_to_shared_cluster"))
    };
    if let Some(Related { target, .. }) = related.iter().find(is_shared) {
        let published = target.runtime_properties();
        let mut api = match own {
            Some(own) if options.overrides_kubeconfig => fields(&own["configuration"]["api_options"]),
            _ => Values::new(),
        };
        for (key, name) in [("host", "k8s-ip"), ("api_key", "k8s-service-account-token"), ("ssl_ca_cert", "k8s-cacert")]
        {
            if !api.get(key).is_some_and(crate::topology::python::is_truthy) {
                let missing = || Error::fatal(format!("the shared cluster `{}` is not started", target.node()));
                api.insert(key.into(), published.get(name).ok_or_else(missing)?.clone());
            }
        }
        return Ok((target.clone(), json!({"configuration": {"api_options": api}})));
    }
    let own_config = || own.cloned().unwrap_or_else(|| json!({}));
    if options.overrides_kubeconfig {
        return Ok((this.clone(), own_config()));
    }
    let mut targets = related.iter().map(|related| &related.target);
    Ok(match targets.rfind(|target| target.types().includes(MASTER)) {
        Some(master) => {
            let mut properties = master.properties()?;
            properties.retain(|key, _| key == "configuration" || key == "authentication");
            (master.clone(), properties.into())
        }
        None => (this.clone(), own_config()),
    })
}

/// Drops what is empty, as defaults and unused inputs are. `unset` gets the path of a null.
fn without_empty(value: &Value, path: &str, depth: u8, unset: &mut Option<String>) -> Option<Value> {
    match value {
        Value::Null => {
            unset.get_or_insert_with(|| path.into());
            None
        }
        Value::String(text) if text.trim().is_empty() => None,
        Value::Object(entries) if depth > 0 => {
            let kept = entries.iter().filter_map(|(key, value)| {
                Some((key.clone(), without_empty(value, &format!("{path}.{key}"), depth - 1, unset)?))
            });
            Some(kept.collect::<Values>()).filter(|kept| !kept.is_empty()).map(Value::from)
        }
        other => Some(other.clone()),
    }
}

fn own_files() -> Result<Kubeconfig> {
    let paths: Vec<PathBuf> = match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => std::env::split_paths(&list).collect(),
        None => std::env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
    };
    let read = |path: &PathBuf| Some((path.clone(), crate::yaml::decode(&std::fs::read(path).ok()?)?));
    let files: Vec<_> = paths.iter().filter_map(read).collect();
    if files.is_empty() {
        return Err(Error::fatal(format!(
            "the node has no `client_config`, and there is no kubeconfig to read at {}",
            crate::blueprint::quoted(paths.iter().map(|path| path.display().to_string()))
        )));
    }
    Ok(Kubeconfig::Own(files))
}
