//! Creating, reading, modifying and deleting a node's resource, with the runtime properties that each leaves.

use serde_json::{Value, json};

use super::context::{AwsContext, ID};
use super::kinds::{self, Kind};
use super::resource::{self, NodeType, Wanted};
use super::{current, tags};
use crate::sdk::json::{fields, omit, overlay, pick, text};
use crate::sdk::{Error, Result};
use crate::workflow::operation;

/// The id, or name, that the blueprint gives for an external resource.
pub fn external_id(aws: &AwsContext, kind: &Kind) -> Result<String> {
    let named = kind.chosen_name(&current::parameters(aws));
    let id = text(&aws.inputs[ID]).or_else(|| aws.resource_id()).or(named).or_else(|| text(&aws.stored(ID)));
    id.ok_or_else(|| Error::fatal(format!("an external {} needs a `resource_id`", kind.noun)))
}

/// The node's own resource or its external one, in any state.
pub async fn describe(aws: &AwsContext, kind: &Kind, id: &str) -> Result<Value> {
    let mut scope = pick(&current::parameters(aws), &["clusterName"]);
    scope.extend(text(&aws.stored("cluster_name")).map(|name| ("clusterName".into(), name.into())));
    resource::require(aws, kind, id, &scope).await
}

pub async fn read(aws: &AwsContext, kind: &Kind) -> Result<()> {
    let found = describe(aws, kind, &aws.own_id()?).await?;
    let ready = resource::await_ready(aws, kind, found.clone(), &fields(&found)).await?;
    aws.publish(json!({"resource": ready}))
}

pub async fn create(aws: &AwsContext, node_type: &NodeType) -> Result<()> {
    let kind = node_type.kind;
    let found = if aws.is_external() {
        resource::hand_over(aws, kind)?;
        let found = describe(aws, kind, &external_id(aws, kind)?).await?;
        if kind.is_gone(&found) {
            return Err(kind.failure(&found));
        }
        found
    } else {
        resource::create(aws, &Wanted::of(aws, node_type)?).await?
    };
    aws.publish(json!({ID: kind.id_in(&found)}))?;
    if let Some(arn) = tags::arn(&found) {
        aws.publish(json!({"aws_resource_arn": arn}))?;
    }
    if !aws.is_legacy() {
        let mut response = found.clone();
        if *kind == kinds::ROLE {
            // The plugin stores the whole reply, and blueprints read `Role.Arn` in it.
            overlay(&mut response, &json!({"Role": found}));
        }
        aws.publish(json!({"create_response": response}))?;
    } else if !kind.state(&found).is_empty() {
        aws.publish(json!({"aws_resource_state": kind.state(&found)}))?;
    }
    aws.publish((node_type.publishes)(&found))
}

pub async fn delete(aws: &AwsContext, node_type: &NodeType) -> Result<()> {
    resource::delete(aws, node_type.kind).await?;
    aws.this().update_runtime_properties(|stored| {
        if aws.is_legacy() {
            stored.shift_remove(ID);
        } else {
            stored.clear();
        }
    })?;
    Ok(())
}

pub async fn modify(aws: &AwsContext, kind: &Kind, action: &'static str, given: &Value) -> Result<()> {
    let attributes = omit(current::flattened(given), &[kind.id]);
    if attributes.is_empty() || aws.is_external() && aws.context.operation() == operation::CREATE {
        return Ok(());
    }
    // One request changes one attribute, which may be given as `Attribute` and `Value`.
    let changes: Vec<Vec<_>> = if attributes.contains_key("Attribute") {
        vec![attributes.into_iter().collect()]
    } else {
        attributes.into_iter().map(|attribute| vec![attribute]).collect()
    };
    for change in changes {
        let mut request = kind.service.request(action, json!({kind.id: aws.own_id()?}));
        request.parameters.extend(change);
        aws.cloud().await?.change(&request, &[]).await?;
    }
    resource::accept_as_it_is(aws, kind).await
}
