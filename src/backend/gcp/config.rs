//! A node's `client_config`: whose credentials, which project, and where.

use std::sync::OnceLock;

use serde_json::Value;

use super::api::Client;
use super::resource::ResourceState;
use super::values::{last_segment, text};
use crate::client::gcp::{Credentials, gcloud_project};
use crate::engine::{Context, Level, NodeInstance, Session};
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
            (Ok(key), Some(_)) => {
                if let Some((of_key, given)) = project_of(key).zip(setting("project"))
                    && of_key != given
                {
                    let warning = format!("`project` is `{given}`, but the key in `auth` overrides it with `{of_key}`");
                    session.say_once(Level::Warning, warning);
                }
                project_of(key).or(setting("project"))
            }
            (Err(_), Some(_)) => None,
            (credentials, None) => setting("project")
                .or(variable("GOOGLE_CLOUD_PROJECT"))
                .or(credentials.as_ref().ok().and_then(project_of))
                .or_else(|| unnamed_project(session, instance)),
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

/// The project of the nodes that name none, once it has been chosen for the run.
#[derive(Default)]
struct UnnamedProject(OnceLock<Option<String>>);

/// gcloud's project changes from day to day, so it counts only until the deployment has something in a project.
fn unnamed_project(session: &Session, instance: &NodeInstance) -> Option<String> {
    if session.settings().replace.contains(instance.node())
        && let Some(project) = gcloud_project()
    {
        return Some(project);
    }
    let names_none = |other: &NodeInstance| {
        let own = other.properties().ok().and_then(|properties| written(&properties.into()).ok()).unwrap_or_default();
        own["auth"].is_null() && is_blank(&own["project"])
    };
    let choose = || {
        let instances = session.instances();
        let placed = instances.iter().filter_map(|other| Some((recorded_project(other)?, other)));
        placed.filter(|(_, other)| names_none(other)).map(|(project, _)| project).next().or_else(gcloud_project)
    };
    recorded_project(instance).or_else(|| session.cache::<UnnamedProject>().0.get_or_init(choose).clone())
}

fn recorded_project(instance: &NodeInstance) -> Option<String> {
    instance.claimed::<ResourceState>().ok()?.into_iter().find_map(|claimed| claimed.state.project)
}
