//! The operations that only look: status, drift and validation.

use serde_json::{Value, json};

use super::held::{Made, Stage};
use super::kinds::Kind;
use super::links::{self, Listings};
use super::node::Node;
use super::steps::{self, Step};
use super::values::{get, satisfies};
use super::{resource, tags, tasks};
use crate::engine::{Failure, Result};
use crate::topology::Values;
use crate::workflow::install;

/// States that are final, but in which the resource does not do its job.
const UNHEALTHY: [&str; 2] = ["stopped", "DEGRADED"];

/// What the node's install creates.
fn kind_of(node: &Node) -> Option<&'static Kind> {
    let calls = install::calls(&node.this().definition);
    let mut steps = calls.iter().filter_map(|call| tasks::steps(call.operation.implementation.task())).flatten();
    steps.find_map(|step| if let Step::Create(node_type) = step { Some(node_type.kind) } else { None })
}

pub async fn validate(node: &Node) -> Result<()> {
    let Some(kind) = kind_of(node).filter(|_| node.is_external()) else { return Ok(()) };
    steps::describe(node, kind, &steps::external_id(node, kind)?).await.map(drop)
}

pub async fn check_status(node: &Node) -> Result<()> {
    let Some(kind) = kind_of(node) else { return Ok(()) };
    let found = steps::describe(node, kind, &node.own_id()?).await?;
    let is_well = kind.is_ready(&found) && !UNHEALTHY.contains(&kind.state(&found));
    if is_well { Ok(()) } else { Err(Failure::Fatal(kind.status(&found))) }
}

/// How AWS differs from what the node last sent it. Null if it does not.
pub async fn drift(node: &Node) -> Result<Value> {
    let mut drift = Values::new();
    if let Some(kind) = kind_of(node)
        && let Some(made) = Made::of(node, kind).await?
    {
        let Some(found) = resource::find(node, kind).await? else {
            return Ok(json!({"missing": [made.description(kind)]}));
        };
        let mut compare = |name: String, expected: &Value, actual: &Value| {
            if !satisfies(actual, expected) {
                drift.insert(name, json!({"expected": expected, "actual": actual}));
            }
        };
        for name in kind.updates.iter().map(|update| update.parameter).chain(["InstanceType"]) {
            let actual = &found[if name == "SecurityGroupIds" { "SecurityGroups" } else { name }];
            if made.parameters.contains_key(name) && !actual.is_null() {
                compare(name.into(), get(&made.parameters, name), actual);
            }
        }
        let actual = tags::of_resource(&found);
        made.tags
            .iter()
            .for_each(|(key, value)| compare(format!("tags.{key}"), &json!(value), &json!(actual.get(key))));
    }
    let mut missing = Vec::new();
    let seen = links::recorded(node, |joined| joined.stage == Stage::Seen);
    if !seen.is_empty() {
        let mut listings = Listings::new(node.cloud().await?);
        for held in seen {
            if listings.find(&held.link).await?.is_none() {
                missing.push(held.link.description());
            }
        }
    }
    drift.extend((!missing.is_empty()).then(|| ("missing".into(), missing.into())));
    Ok(if drift.is_empty() { Value::Null } else { drift.into() })
}
