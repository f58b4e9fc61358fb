//! GKE clusters, their node pools and their settings.

use async_trait::async_trait;
use http::Method;
use serde_json::{Value, json};

use crate::backend::gcp::api::{Api, ApiResult, Request, RequestId, ResourcePath};
use crate::backend::gcp::context::{GcpContext, clear_runtime_properties, store};
use crate::backend::gcp::resource::Shape::{AsIs, Text};
use crate::backend::gcp::resource::{self, ANY, Edit, Existing, Kind, Naming, Precedence, Protocol, Update, Wanted};
use crate::engine::Level;
use crate::sdk::json::overlay;
use crate::sdk::{Error, Result};
use crate::workflow::{Call, operation};

/// `projects/P/locations/L/clusters/C`
const CLUSTER_DEPTH: usize = 6;

pub const CLUSTER: Kind = Kind {
    label: "cluster",
    collection: clusters,
    settings: ("additional_settings", Precedence::Over),
    complete: |gcp, path, body| {
        body["name"] = path.name().into();
        // Google takes one or the other.
        if gcp.inputs["additional_settings"].get("nodePools").is_none() {
            body["initialNodeCount"] = 1.into();
        }
        Ok(())
    },
    publish: |_, _, found| {
        found["gcp_kubernetes_cluster"] = found.clone();
        Ok(())
    },
    protocol: &Wrapped("cluster"),
    holds_data: true,
    updates: &[(
        &["resourceLabels"],
        Update::Verb { verb: "setResourceLabels", sends: "resourceLabels", fingerprint: Some("labelFingerprint") },
    )],
    ..Kind::PLAIN
};

pub const NODE_POOL: Kind = Kind {
    label: "node pool",
    collection: |gcp| Ok(cluster(gcp)?.join(&["nodePools"])),
    settings: ("additional_settings", Precedence::Over),
    complete: |_, path, body| {
        body["name"] = path.name().into();
        Ok(())
    },
    publish: |_, path, found| {
        *found = json!({"name": path.name(), "cluster_id": path.after("clusters"), "gcp_kubernetes_node_pool": found});
        Ok(())
    },
    protocol: &Wrapped("nodePool"),
    updates: &[(&["autoscaling", "initialNodeCount"], Update::Own(|edit| Box::pin(rescale(edit))))],
    admits: |field, _, new| field != "initialNodeCount" || !new.is_null(),
    ..Kind::PLAIN
};

/// Its path is the cluster's with `settings/NAME` added, and its body is that of the call that sets it.
const SETTING: Kind = Kind {
    collection: |gcp| Ok(cluster(gcp)?.join(&["settings"])),
    settings: ("", Precedence::Under),
    publish: |_, path, found| {
        *found = json!({"cluster_id": path.after("clusters")});
        Ok(())
    },
    existing: Existing::Overwrite,
    updates: &[(ANY, Update::Again)],
    ..Kind::PLAIN
};

pub const MONITORING: Kind = Kind {
    label: "cluster monitoring",
    naming: Naming::Own(|_| Ok("service".into())),
    fields: &[("monitoringService", "monitoring_service", Text)],
    protocol: &Setting { verb: Some("setMonitoring"), off: || json!({"monitoringService": "none"}) },
    ..SETTING
};

pub const LEGACY_ABAC: Kind = Kind {
    label: "cluster authorization",
    naming: Naming::Own(|_| Ok("legacyAbac".into())),
    fields: &[("enabled", "enabled", AsIs)],
    protocol: &Setting { verb: Some("setLegacyAbac"), off: || json!({"enabled": false}) },
    ..SETTING
};

pub const POLICY_ADDON: Kind = Kind {
    label: "cluster add-on",
    naming: Naming::Own(|_| Ok("networkPolicyConfig".into())),
    complete: |_, _, body| {
        overlay(body, &policy_addon(false));
        Ok(())
    },
    protocol: &Setting { verb: None, off: || policy_addon(true) },
    ..SETTING
};

pub const NETWORK_POLICY: Kind = Kind {
    label: "cluster setting",
    naming: Naming::Own(|_| Ok("networkPolicy".into())),
    fields: &[("networkPolicy", "network_policy_config", AsIs)],
    protocol: &Setting {
        verb: Some("setNetworkPolicy"),
        off: || json!({"networkPolicy": {"enabled": false, "provider": "PROVIDER_UNSPECIFIED"}}),
    },
    ..SETTING
};

fn policy_addon(is_disabled: bool) -> Value {
    json!({"update": {"desiredAddonsConfig": {"networkPolicyConfig": {"disabled": is_disabled}}}})
}

fn clusters(gcp: &GcpContext) -> Result<ResourcePath> {
    gcp.in_project(Api::Container, &["locations", &gcp.zone()?, "clusters"])
}

/// A network policy's `start` is not given `cluster_id`.
fn cluster(gcp: &GcpContext) -> Result<ResourcePath> {
    let known = [&gcp.properties["cluster_id"], &gcp.stored("cluster_id")].map(|id| id.as_str().map(String::from));
    let id = gcp.required("cluster_id").or_else(|missing| known.into_iter().flatten().next().ok_or(missing))?;
    Ok(clusters(gcp)?.join(&[&id]))
}

/// GKE runs one operation on a cluster at a time. A cluster's own step has locked it already.
async fn perform_locked(gcp: &GcpContext, path: &ResourcePath, request: Request) -> ApiResult<()> {
    let cluster = path.first(CLUSTER_DEPTH);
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

    async fn delete(&self, gcp: &GcpContext, path: &ResourcePath) -> ApiResult<()> {
        perform_locked(gcp, path, Request::new(Method::DELETE, path)).await
    }
}

/// A setting of a cluster. Deleting it sends the body that `off` gives.
struct Setting {
    /// With none, it is a PUT of the cluster.
    verb: Option<&'static str>,
    off: fn() -> Value,
}

impl Setting {
    async fn set(&self, gcp: &GcpContext, path: &ResourcePath, body: Value) -> ApiResult<()> {
        let cluster = path.first(CLUSTER_DEPTH);
        let request =
            self.verb.map_or_else(|| Request::new(Method::PUT, &cluster), |verb| Request::verb(&cluster, verb));
        perform_locked(gcp, path, request.body(body)).await
    }
}

#[async_trait]
impl Protocol for Setting {
    async fn read(&self, gcp: &GcpContext, path: &ResourcePath) -> ApiResult<Option<Value>> {
        gcp.google().find(&path.first(CLUSTER_DEPTH)).await
    }

    async fn insert(&self, gcp: &GcpContext, wanted: &Wanted, _: &RequestId) -> ApiResult<()> {
        self.set(gcp, &wanted.path, wanted.body.clone()).await
    }

    async fn delete(&self, gcp: &GcpContext, path: &ResourcePath) -> ApiResult<()> {
        self.set(gcp, path, (self.off)()).await
    }
}

async fn rescale(edit: &Edit<'_>) -> Result<()> {
    for field in &edit.fields {
        let request = match (*field, &edit.new[*field]) {
            ("initialNodeCount", count) => Request::verb(edit.path, "setSize").body(json!({"nodeCount": count})),
            (_, Value::Null) => Request::verb(edit.path, "setAutoscaling").body(json!({"autoscaling": {}})),
            (_, limits) => Request::verb(edit.path, "setAutoscaling").body(json!({"autoscaling": limits})),
        };
        perform_locked(edit.gcp, edit.path, request).await?;
    }
    Ok(())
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

/// Google keeps the add-on while the policy is enforced, and `stop` may have been skipped.
pub async fn disable_policy_addon(gcp: &GcpContext) -> Result<()> {
    resource::remove(gcp, &NETWORK_POLICY).await?;
    resource::remove(gcp, &POLICY_ADDON).await
}
