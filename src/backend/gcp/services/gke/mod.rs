//! GKE clusters, their node pools and their settings.

mod cluster;
mod pool;
mod settings;

use std::time::Duration;

use async_trait::async_trait;
use http::Method;
use serde_json::{Value, json};

pub use self::cluster::CLUSTER;
pub use self::pool::NODE_POOL;
pub use self::settings::{LEGACY_ABAC, MONITORING, NETWORK_POLICY, POLICY_ADDON, disable_policy_addon};
use crate::backend::gcp::api::{Api, ApiResult, Request, RequestId, ResourcePath};
use crate::backend::gcp::context::{GcpContext, clear_runtime_properties, store};
use crate::backend::gcp::resource::{self, Kind, Protocol, Wanted};
use crate::engine::{Level, Policy};
use crate::sdk::{Error, Result};
use crate::workflow::{Call, operation};

/// GKE takes far longer than anything else, a pool most of all, since it goes through its machines one by one.
pub fn policy(task: &str, usual: Policy) -> Policy {
    let minutes = match task.split_once(".container_engine.") {
        Some((_, module)) if module.starts_with("node_pool.") => 120,
        Some(_) => 90,
        None => return usual,
    };
    Policy { timeout: Some(Duration::from_secs(minutes * 60)), ..usual }
}

/// What to send for a setting that was `old`, and is no longer in the blueprint. Text and numbers have no such value.
fn cleared(old: &Value) -> Option<Value> {
    match old {
        Value::Bool(_) => Some(false.into()),
        Value::Array(_) => Some(json!([])),
        Value::Object(_) => Some(json!({})),
        _ => None,
    }
}

fn clusters(gcp: &GcpContext) -> Result<ResourcePath> {
    gcp.in_project(Api::Container, &["locations", &gcp.zone()?, "clusters"])
}

/// A network policy's `start` is not given `cluster_id`.
fn cluster_of(gcp: &GcpContext) -> Result<ResourcePath> {
    let known = [&gcp.properties["cluster_id"], &gcp.stored("cluster_id")].map(|id| id.as_str().map(String::from));
    let id = gcp.required("cluster_id").or_else(|missing| known.into_iter().flatten().next().ok_or(missing))?;
    Ok(clusters(gcp)?.join(&[&id]))
}

/// GKE runs one operation on a cluster at a time. A cluster's own step has locked it already.
async fn perform_locked(gcp: &GcpContext, path: &ResourcePath, request: Request) -> ApiResult<()> {
    let cluster = path.cluster();
    let _guard = if cluster == *path { None } else { Some(gcp.lock(&cluster).await?) };
    gcp.perform(request).await
}

/// The body of a create goes under this name.
struct Wrapped(&'static str);

#[async_trait]
impl Protocol for Wrapped {
    async fn insert(&self, gcp: &GcpContext, wanted: &Wanted, _: &RequestId) -> ApiResult<()> {
        perform_locked(gcp, &wanted.path, Request::post(&wanted.path.up(1)).body(json!({self.0: wanted.body}))).await
    }

    async fn perform(&self, gcp: &GcpContext, path: &ResourcePath, request: Request) -> ApiResult<()> {
        perform_locked(gcp, path, request).await
    }

    async fn delete(&self, gcp: &GcpContext, path: &ResourcePath) -> ApiResult<()> {
        perform_locked(gcp, path, Request::new(Method::DELETE, path)).await
    }
}

/// Reads a cluster or a pool again, once it is up.
pub async fn start(gcp: &GcpContext, kind: &Kind) -> Result<()> {
    for state in resource::claimed(gcp, kind)? {
        let gone = || Error::fatal(format!("{} no longer exists", kind.describe(&state.path)));
        let mut found = resource::settled(gcp, kind, &state.path).await?.ok_or_else(gone)?;
        (kind.publish)(gcp, &state.path, &mut found)?;
        store(gcp.this(), &found)?;
    }
    Ok(())
}

/// The plugin deletes in `stop`, and blueprints switch that operation off to keep a cluster. But a workflow
/// that only stops nodes must not destroy one.
pub async fn stop(gcp: &GcpContext, kind: &Kind) -> Result<()> {
    if matches!(gcp.context.workflow.as_str(), "stop" | "restart") {
        gcp.context.log(Level::Info, format!("a {} cannot be stopped, so it keeps running", kind.label));
        return Ok(());
    }
    resource::remove(gcp, kind).await
}

/// Deletes what `stop` would have, had it run: an install that ended before `start` skips it.
/// `module` is how the plugin's own tasks for this kind begin.
pub async fn delete(gcp: &GcpContext, kind: &Kind, module: &str) -> Result<()> {
    let stop = Call::of_node(&gcp.this().definition, operation::STOP);
    if stop.is_some_and(|stop| stop.operation.implementation.task().starts_with(module)) {
        resource::remove(gcp, kind).await?;
    }
    clear_runtime_properties(&gcp.context)
}
