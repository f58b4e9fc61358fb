//! The operations that only look: status, drift and validation.
//!
//! Each takes the kind of resource that the node's install creates, if it creates one.

use serde_json::{Value, json};

use super::context::AwsContext;
use super::kinds::Kind;
use super::links::{self, Listings};
use super::state::{ResourceState, Stage};
use super::values::satisfies;
use super::{lifecycle, resource, tags};
use crate::sdk::Result;
use crate::sdk::json::get;
use crate::topology::Values;

/// States that are final, but in which the resource does not do its job.
const UNHEALTHY: [&str; 2] = ["stopped", "DEGRADED"];

pub async fn validate(aws: &AwsContext, kind: Option<&Kind>) -> Result<()> {
    if let Some(kind) = kind
        && aws.is_external()
    {
        lifecycle::describe(aws, kind, &lifecycle::external_id(aws, kind)?).await?;
    }
    Ok(())
}

pub async fn check_status(aws: &AwsContext, kind: Option<&Kind>) -> Result<()> {
    let Some(kind) = kind else { return Ok(()) };
    let found = lifecycle::describe(aws, kind, &aws.own_id()?).await?;
    let is_well = kind.is_ready(&found) && !UNHEALTHY.contains(&kind.state(&found));
    if is_well { Ok(()) } else { Err(kind.failure(&found)) }
}

/// How AWS differs from what the node last sent it. Null if it does not.
pub async fn drift(aws: &AwsContext, kind: Option<&Kind>) -> Result<Value> {
    let mut drift = Values::new();
    if let Some(kind) = kind
        && let Some(state) = ResourceState::of(aws, kind).await?
    {
        let Some(found) = resource::find(aws, kind).await? else {
            return Ok(json!({"missing": [state.name(kind)]}));
        };
        let mut compare = |name: String, expected: &Value, actual: &Value| {
            if !satisfies(actual, expected) {
                drift.insert(name, json!({"expected": expected, "actual": actual}));
            }
        };
        for update in kind.updates {
            let actual = &found[update.described_as.unwrap_or(update.parameter)];
            if state.parameters.contains_key(update.parameter) && !actual.is_null() {
                compare(update.parameter.into(), get(&state.parameters, update.parameter), actual);
            }
        }
        let actual = tags::of_resource(&found);
        for (key, value) in &state.tags {
            compare(format!("tags.{key}"), &json!(value), &json!(actual.get(key)));
        }
    }
    let mut missing = Vec::new();
    let seen = links::recorded(aws, |state| state.stage == Stage::Seen)?;
    if !seen.is_empty() {
        let mut listings = Listings::new(aws.cloud().await?);
        for recorded in seen {
            if listings.find(&recorded.link).await?.is_none() {
                missing.push(recorded.link.description());
            }
        }
    }
    if !missing.is_empty() {
        drift.insert("missing".into(), missing.into());
    }
    Ok(if drift.is_empty() { Value::Null } else { drift.into() })
}
