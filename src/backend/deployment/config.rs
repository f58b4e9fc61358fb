//! The settings of a node that stands for another deployment.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::blueprint::dotted;
use crate::blueprint::names::PARENT_LABEL;
use crate::engine::{Context, Provides, decode};
use crate::sdk::secrets::{self, Worth};
use crate::sdk::{Error, Result};
use crate::state::{DeploymentId, Labels};
use crate::topology::Values;
use crate::topology::python::is_truthy;

/// The `resource_config` of a Component, a SharedResource or a DeploymentProxy.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Config {
    pub blueprint: Blueprint,
    pub deployment: Deployment,
    pub executions_start_args: StartArguments,
    pub reexecute: bool,
    pub node_instance: Option<Value>,
}

/// Where a blueprint is found.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Blueprint {
    pub external_resource: bool,
    pub id: Option<String>,
    #[serde(alias = "application_file_name")]
    pub main_file_name: Option<String>,
    pub blueprint_archive: Option<String>,
}

/// Which deployment is meant, what it is given, and what is shown of it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Deployment {
    #[serde(flatten)]
    pub naming: Naming,
    pub inputs: Values,
    labels: Vec<Values>,
    logs: Value,
    /// From the other deployment's names to this one's.
    pub outputs: Option<Values>,
    pub all_outputs: Option<bool>,
}

/// What decides which deployment is meant. It is stored with the claim, and when it changes, the node is replaced.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Naming {
    pub id: Option<DeploymentId>,
    pub external_resource: bool,
    pub auto_inc_suffix: bool,
}

/// What the other deployment's workflows are run with.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct StartArguments {
    pub parameters: Values,
}

/// The first that is not empty among the inputs, the runtime properties and the properties.
pub fn setting(context: &Context, name: &str) -> Result<Value> {
    let find = |values: &Values| values.get(name).filter(|value| is_truthy(value)).cloned();
    match find(context.inputs()).or_else(|| find(&context.this().runtime_properties())) {
        Some(found) => Ok(found),
        None => Ok(find(&context.this().properties()?).unwrap_or_else(|| Values::new().into())),
    }
}

/// Null and empty text stand for a field that is not given. A child's inputs are left as they are.
pub fn read<T: serde::de::DeserializeOwned>(mut config: Value) -> Result<T> {
    fn prune(value: &mut Value) {
        let Some(entries) = value.as_object_mut() else { return };
        entries.retain(|_, value| !value.is_null() && value != "");
        entries
            .iter_mut()
            .filter(|(name, _)| *name != "inputs" && *name != "parameters")
            .for_each(|(_, value)| prune(value));
    }
    prune(&mut config);
    Ok(decode("`resource_config`", &config)?)
}

impl Config {
    pub fn of(context: &Context) -> Result<Config> {
        read(setting(context, "resource_config")?)
    }
}

impl Deployment {
    pub fn is_quiet(&self) -> bool {
        self.logs == false || self.logs["redirect"] == false
    }

    /// Each is written `{KEY: VALUE}` or `{key: KEY, value: VALUE}`.
    pub fn labels(&self, parent: &DeploymentId) -> Labels {
        let mut labels = Labels::from([(PARENT_LABEL.into(), vec![parent.to_string()])]);
        for label in &self.labels {
            let pairs: Vec<_> = match label.get("key").zip(label.get("value")) {
                Some((key, value)) => vec![(dotted(key), dotted(value))],
                None => label.iter().map(|(key, value)| (key.clone(), dotted(value))).collect(),
            };
            for (key, value) in pairs {
                let values = labels.entry(key).or_default();
                if !values.contains(&value) {
                    values.push(value);
                }
            }
        }
        labels
    }
}

pub fn refuse_other_managers(context: &Context) -> Result<()> {
    for (name, why) in
        [("client", "it reaches only the deployments in its own state"), ("plugins", "its plugins are built in")]
    {
        if is_truthy(&setting(context, name)?) {
            return Err(Error::fatal(format!("ctl does not support `{name}`")).because(why));
        }
    }
    Ok(())
}

/// The secrets that the node sets for its child.
pub fn secrets(context: &Context) -> Result<BTreeMap<String, String>> {
    let given: Values = decode("`secrets`", &setting(context, "secrets")?)?;
    Ok(given.into_iter().map(|(name, value)| (name, secrets::text(&value))).collect())
}

pub fn provided_secrets(context: &Context) -> Provides {
    secrets::provides(context, secrets(context).unwrap_or_default())
}

pub async fn store_secrets(context: &Context) -> Result<()> {
    let wanted = secrets(context)?;
    let _guard = secrets::lock(context).await?;
    for (name, value) in &wanted {
        secrets::create(context, name, value, Worth::Repeatable, "take it out of `secrets`").await?;
    }
    secrets::delete_all_but(context, &wanted.into_keys().collect::<Vec<_>>()).await
}
