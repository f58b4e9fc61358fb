//! What an instance shows, in its runtime properties, of the deployment that it stands for.

use serde_json::{Value, json};

use super::claim::{self, DeploymentClaim};
use super::config::Config;
use crate::blueprint::dotted;
use crate::engine::baseline::Placeholder;
use crate::engine::{Context, FieldDiff, NodeInstance};
use crate::sdk::json::entries;
use crate::sdk::{Error, Result};
use crate::state::{DeploymentId, Summary};
use crate::topology::Values;

pub fn summary(context: &Context, id: &DeploymentId) -> Result<Option<Summary>> {
    Ok(context.deployments.summaries()?.into_iter().find(|summary| summary.id == *id))
}

pub fn missing(id: &DeploymentId) -> Error {
    Error::fatal(format!("there is no deployment `{id}`"))
        .advise(format!("install it first, with `ctl install -d {id}`"))
}

fn current(context: &Context, instance: &NodeInstance, config: &Config) -> Result<Values> {
    let id = DeploymentClaim::require(instance)?.id;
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
    } else if claim::is_proxy(instance) {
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
    Ok(instance.update_runtime_properties(|properties| properties.extend(shown))?)
}

pub async fn refresh(context: &Context) -> Result<()> {
    renew(context, context.this(), &Config::of(context)?)
}

/// How a new snapshot would differ.
pub fn changes(context: &Context, config: &Config) -> Result<Vec<FieldDiff>> {
    let (before, now) = (context.this().runtime_properties(), current(context, context.this(), config)?);
    context.mask().learn_fields(&now);
    let [before, now] = [before, now].map(|values| {
        let mut shown = values.into();
        context.mask().hide_secret_parts(&mut shown, Placeholder::hide);
        shown
    });
    let diffs = entries(&now).flat_map(|(name, value)| FieldDiff::between(name, before.get(name), Some(value)));
    // A Manager keeps more there than the id and the outputs.
    Ok(diffs
        .filter(|diff| !diff.path.starts_with("deployment.") || diff.path.starts_with("deployment.outputs"))
        .collect())
}
