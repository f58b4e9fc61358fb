//! A node's `client_config`: whose credentials, which project, and where.

use serde_json::Value;

use super::api::Client;
use super::values::{is_set, last_segment, text};
use crate::client::gcp::Credentials;
use crate::engine::{Context, Failure, NodeInstance, Result, Session};
use crate::sdk::environment::variable;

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
    match PROPERTIES.iter().find(|name| is_set(&properties[**name])) {
        Some(name) if !properties[*name].is_object() => Err(Failure::Fatal(format!("`{name}` must be a mapping"))),
        Some(name) => Ok(properties[*name].clone()),
        None => Ok(Value::Null),
    }
}

impl Config {
    pub async fn of(session: &Session, instance: &NodeInstance, operation: Option<&Context>) -> Result<Config> {
        let layers = [written(&instance.properties()?.into())?, session.plugin_properties(PLUGIN)?];
        let setting = |key: &str| layers.iter().map(|layer| &layer[key]).find(|value| is_set(value)).map(text);
        let auth = layers.iter().map(|layer| &layer["auth"]).find(|auth| !auth.is_null());
        let credentials = Credentials::read(session, auth.unwrap_or(&Value::Null)).await;
        let (of_key, of_quota) = match &credentials {
            Ok(credentials) => (credentials.project_id.clone(), credentials.quota_project_id.clone()),
            Err(_) => (None, None),
        };
        let of_key = of_key.filter(|project| !project.is_empty());
        let own = |name| variable(name).filter(|_| auth.is_none());
        // As in the plugin, a key that the blueprint gives overrides `project`. The user's own key does not.
        let project = match auth {
            Some(_) => of_key.or(setting("project")).filter(|_| credentials.is_ok()),
            None => setting("project").or(own("GOOGLE_CLOUD_PROJECT")).or(of_key).or(of_quota),
        };
        let stored_zone = instance.record().runtime_properties.get("gcp_zone").filter(|zone| is_set(zone)).map(text);
        let zone = stored_zone.or(setting("zone")).or(own("CLOUDSDK_COMPUTE_ZONE"));
        let missing = |key: &str| match &credentials {
            Ok(_) => Failure::Fatal(format!("`client_config` has no `{key}`")),
            Err(failure) => failure.clone(),
        };
        Ok(Config {
            project: project.ok_or_else(|| missing("project")),
            zone: zone.map(|zone| last_segment(&zone).into()).ok_or_else(|| missing("zone")),
            network: setting("network").unwrap_or_else(|| "default".into()),
            client: Client { session: session.clone(), operation: operation.cloned(), credentials },
        })
    }
}
