//! Which deployment an instance stands for, and what it shows of it in its runtime properties.

use serde_json::{Value, json};

use super::config::{Config, Naming};
use crate::blueprint::dotted;
use crate::engine::{Context, Failure, FieldDiff, NodeInstance, Result};
use crate::state::{DeploymentId, Resource, Summary};
use crate::topology::Values;
use crate::workflow::operation;

const COMPONENT: &str = "cloudify_types.component.";

pub struct Held {
    pub id: DeploymentId,
    pub naming: Naming,
    /// Whether the deployment goes with the instance.
    pub is_owned: bool,
}

impl Held {
    pub fn by(instance: &NodeInstance) -> Option<Held> {
        let held = instance.resources().into_iter().find_map(|(identity, resource)| {
            let id = DeploymentId::from(identity.as_str().split_once(':')?.1);
            let naming = serde_json::from_value(resource.handle).ok().filter(|_| id.identity() == identity)?;
            Some(Held { id, naming, is_owned: resource.holds_data })
        });
        held.or_else(|| Held::imported(instance))
    }

    /// An instance that came from Cloudify has only its runtime properties to go by.
    fn imported(instance: &NodeInstance) -> Option<Held> {
        if !instance.is_imported() {
            return None;
        }
        let id = instance.runtime_properties().get("deployment")?.get("id")?.as_str()?.into();
        let config: Config = super::config::read(instance.properties().ok()?.remove("resource_config")?).ok()?;
        let is_child = created_by(instance, COMPONENT) || created_by(instance, super::PROXY);
        Some(Held {
            id,
            is_owned: is_child && !config.deployment.naming.external_resource,
            naming: config.deployment.naming,
        })
    }

    pub fn require(instance: &NodeInstance) -> Result<Held> {
        Held::by(instance).ok_or_else(|| Failure::Fatal(format!("`{}` stands for no deployment yet", instance.node())))
    }

    pub async fn record(&self, context: &Context) -> Result<()> {
        let (description, handle) = (format!("deployment {}", self.id), json!(self.naming));
        context
            .claim(
                &self.id.identity(),
                Resource { description, handle, holds_data: self.is_owned, ..Resource::default() },
            )
            .await?;
        context.this().update_runtime_properties(|properties| match properties.get_mut("deployment") {
            Some(Value::Object(shown)) => _ = shown.insert("id".into(), json!(self.id)),
            _ => _ = properties.insert("deployment".into(), json!({"id": self.id})),
        })
    }

    pub fn release(&self, context: &Context) -> Result<()> {
        context.release(&self.id.identity())?;
        let shown = ["blueprint", "deployment", "capabilities", "NodeInstanceProxy"];
        context
            .this()
            .update_runtime_properties(|properties| properties.retain(|name, _| !shown.contains(&name.as_str())))
    }
}

fn created_by(instance: &NodeInstance, module: &str) -> bool {
    let create = instance.definition.template().operations.get(operation::CREATE);
    create.is_some_and(|create| create.implementation.task().starts_with(module))
}

pub fn summary(context: &Context, id: &DeploymentId) -> Result<Option<Summary>> {
    Ok(context.deployments.summaries()?.into_iter().find(|summary| summary.id == *id))
}

pub fn missing(id: &DeploymentId) -> Failure {
    Failure::Fatal(format!("there is no deployment `{id}`; install it first, with `ctl install -d {id}`"))
}

fn current(context: &Context, instance: &NodeInstance, config: &Config) -> Result<Values> {
    let id = Held::require(instance)?.id;
    let published = context.deployments.values(&id)?.ok_or_else(|| missing(&id))?;
    let mut deployment = json!({"id": id});
    let mut shown = Values::new();
    if let Some(wanted) = &config.node_instance {
        let matches = |wanted: &Value, name: &str| wanted.as_str().is_none_or(|wanted| wanted == name);
        let records = published.instances.iter().filter(|record| {
            matches(&wanted["id"], record.instance.id.as_str())
                && matches(&wanted["node"]["id"], record.instance.node.as_str())
        });
        let records =
            records.map(|record| (record.instance.id.to_string(), Value::from(record.runtime_properties.clone())));
        shown.insert("NodeInstanceProxy".into(), records.collect());
    } else if created_by(instance, super::PROXY) {
        let rename = |(theirs, own): (&String, &Value)| {
            (dotted(own), published.outputs.get(theirs).cloned().unwrap_or(json!("")))
        };
        deployment["outputs"] = match config.deployment.outputs.as_ref().filter(|names| !names.is_empty()) {
            Some(names) => names.iter().map(rename).collect(),
            None if config.deployment.all_outputs == Some(false) => json!({}),
            None => published.outputs.into(),
        };
    } else {
        shown.insert("capabilities".into(), published.capabilities.into());
    }
    shown.insert("deployment".into(), deployment);
    Ok(shown)
}

/// Takes a new snapshot.
pub fn renew(context: &Context, instance: &NodeInstance, config: &Config) -> Result<()> {
    let shown = current(context, instance, config)?;
    instance.update_runtime_properties(|properties| properties.extend(shown))
}

/// How a new snapshot would differ.
pub fn changes(context: &Context, config: &Config) -> Result<Vec<FieldDiff>> {
    let (before, now) = (context.this().runtime_properties(), current(context, context.this(), config)?);
    context.mask().learn_fields(&now);
    let diffs = now.iter().flat_map(|(name, value)| FieldDiff::between(name, before.get(name), Some(value)));
    // A Manager keeps more there than the id and the outputs.
    Ok(diffs
        .filter(|diff| !diff.path.starts_with("deployment.") || diff.path.starts_with("deployment.outputs"))
        .collect())
}
