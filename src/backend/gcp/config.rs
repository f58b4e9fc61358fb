//! A node's `client_config`: whose credentials, which project, and where.

use serde_json::Value;

use super::api::Client;
use super::values::{last_segment, text};
use crate::client::gcp::Credentials;
use crate::engine::{Context, NodeInstance, Session};
use crate::sdk::environment::variable;
use crate::sdk::json::is_blank;
use crate::sdk::{Error, Result};

pub const PROPERTIES: [&str; 2] = ["client_config", "gcp_config"];
const PLUGIN: &str = "gcp_plugin";

/// What is missing or unusable is an error only once it is needed, so a node that made nothing can always go.
#[derive(Clone)]
pub struct Config {
    pub client: Client,
    pub project: Result<String>,
    pub zone: Result<String>,
    pub network: String,
}

/// The node's own configuration, of which only the first that is set counts.
pub fn written(properties: &Value) -> Result<Value> {
    match PROPERTIES.iter().find(|name| !is_blank(&properties[**name])) {
        Some(name) if !properties[*name].is_object() => Err(Error::fatal(format!("`{name}` must be a mapping"))),
        Some(name) => Ok(properties[*name].clone()),
        None => Ok(Value::Null),
    }
}

impl Config {
    pub async fn of(session: &Session, instance: &NodeInstance, operation: Option<&Context>) -> Result<Config> {
        let layers = [written(&instance.properties()?.into())?, session.plugin_properties(PLUGIN)?];
        let setting = |key: &str| layers.iter().map(|layer| &layer[key]).find(|value| !is_blank(value)).map(text);
        let auth = layers.iter().map(|layer| &layer["auth"]).find(|auth| !auth.is_null());
        let credentials = Credentials::load(session, auth.unwrap_or(&Value::Null)).await;
        let project = match (&credentials, auth) {
            // As in the plugin, a key that the blueprint gives overrides `project`. The user's own key does not.
            (Ok(key), Some(_)) => project_of(key).or(setting("project")),
            (Err(_), Some(_)) => None,
            (credentials, None) => {
                let of_key = credentials.as_ref().ok().and_then(|key| project_of(key).or(key.quota_project_id.clone()));
                setting("project").or(variable("GOOGLE_CLOUD_PROJECT")).or(of_key)
            }
        };
        let mut zone = match instance.record().runtime_properties.get("gcp_zone") {
            Some(zone) if !is_blank(zone) => Some(text(zone)),
            _ => setting("zone"),
        };
        if auth.is_none() {
            zone = zone.or(variable("CLOUDSDK_COMPUTE_ZONE"));
        }
        let missing = |key: &str| match &credentials {
            Ok(_) => Error::fatal(format!("`client_config` has no `{key}`")),
            Err(error) => error.clone(),
        };
        Ok(Config {
            project: project.ok_or_else(|| missing("project")),
            zone: zone.map(|zone| last_segment(&zone).into()).ok_or_else(|| missing("zone")),
            network: setting("network").unwrap_or_else(|| "default".into()),
            client: Client { session: session.clone(), operation: operation.cloned(), credentials },
        })
    }
}

fn project_of(key: &Credentials) -> Option<String> {
    key.project_id.clone().filter(|project| !project.is_empty())
}
