//! GKE clusters, their node pools and their settings.

use async_trait::async_trait;
use http::Method;
use serde_json::{Value, json};

use crate::backend::gcp::api::{Api, Error, Link, Request, RequestId, Result};
use crate::backend::gcp::resource::Shape::{AsIs, Text};
use crate::backend::gcp::resource::{self, ANY, Edit, Existing, Kind, Naming, Precedence, Protocol, Update, Wanted};
use crate::backend::gcp::step::{Step, store};
use crate::backend::gcp::values::overlay;
use crate::engine::{self, Level};
use crate::workflow::{Call, operation};

/// `projects/P/locations/L/clusters/C`
const CLUSTER_DEPTH: usize = 6;

pub const CLUSTER: Kind = Kind {
    label: "cluster",
    collection: clusters,
    settings: ("additional_settings", Precedence::Over),
    complete: |step, link, body| {
        body["name"] = link.name().into();
        // Google takes one or the other.
        if step.inputs["additional_settings"].get("nodePools").is_none() {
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
    collection: |step| Ok(cluster(step)?.join(&["nodePools"])),
    settings: ("additional_settings", Precedence::Over),
    complete: |_, link, body| {
        body["name"] = link.name().into();
        Ok(())
    },
    publish: |_, link, found| {
        *found = json!({"name": link.name(), "cluster_id": link.after("clusters"), "gcp_kubernetes_node_pool": found});
        Ok(())
    },
    protocol: &Wrapped("nodePool"),
    updates: &[(&["autoscaling", "initialNodeCount"], Update::Own(|edit| Box::pin(rescale(edit))))],
    admits: |field, _, new| field != "initialNodeCount" || !new.is_null(),
    ..Kind::PLAIN
};

/// Its link is the cluster's with `settings/NAME` added, and its body is that of the call that sets it.
const SETTING: Kind = Kind {
    collection: |step| Ok(cluster(step)?.join(&["settings"])),
    settings: ("", Precedence::Under),
    publish: |_, link, found| {
        *found = json!({"cluster_id": link.after("clusters")});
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

fn clusters(step: &Step) -> engine::Result<Link> {
    step.in_project(Api::Container, &["locations", &step.zone()?, "clusters"])
}

/// A network policy's `start` is not given `cluster_id`.
fn cluster(step: &Step) -> engine::Result<Link> {
    let known = [&step.properties["cluster_id"], &step.stored("cluster_id")].map(|id| id.as_str().map(String::from));
    let id = step.required("cluster_id").or_else(|missing| known.into_iter().flatten().next().ok_or(missing))?;
    Ok(clusters(step)?.join(&[&id]))
}

/// GKE runs one operation on a cluster at a time. A cluster's own step has the turn already.
async fn perform_in_turn(step: &Step, link: &Link, request: Request) -> Result {
    let cluster = link.first(CLUSTER_DEPTH);
    let _turn = if cluster == *link { None } else { Some(step.turn(&cluster).await) };
    step.google().perform(request).await.map(drop)
}

/// The body of a create goes under this name.
struct Wrapped(&'static str);

#[async_trait]
impl Protocol for Wrapped {
    async fn insert(&self, step: &Step, wanted: &Wanted, _: &RequestId) -> Result {
        perform_in_turn(step, &wanted.link, Request::post(&wanted.link.up(1)).body(json!({self.0: wanted.body}))).await
    }

    async fn delete(&self, step: &Step, link: &Link) -> Result {
        perform_in_turn(step, link, Request::new(Method::DELETE, link)).await
    }
}

struct Setting {
    /// With none, it is a PUT of the cluster.
    verb: Option<&'static str>,
    off: fn() -> Value,
}

impl Setting {
    async fn set(&self, step: &Step, link: &Link, body: Value) -> Result {
        let cluster = link.first(CLUSTER_DEPTH);
        let request =
            self.verb.map_or_else(|| Request::new(Method::PUT, &cluster), |verb| Request::verb(&cluster, verb));
        perform_in_turn(step, link, request.body(body)).await
    }
}

#[async_trait]
impl Protocol for Setting {
    async fn read(&self, step: &Step, link: &Link) -> Result<Option<Value>> {
        step.google().find(&link.first(CLUSTER_DEPTH)).await
    }

    async fn insert(&self, step: &Step, wanted: &Wanted, _: &RequestId) -> Result {
        self.set(step, &wanted.link, wanted.body.clone()).await
    }

    async fn delete(&self, step: &Step, link: &Link) -> Result {
        self.set(step, link, (self.off)()).await
    }
}

async fn rescale(edit: &Edit<'_>) -> Result {
    for field in &edit.fields {
        let request = match (*field, &edit.new[*field]) {
            ("initialNodeCount", count) => Request::verb(edit.link, "setSize").body(json!({"nodeCount": count})),
            (_, Value::Null) => Request::verb(edit.link, "setAutoscaling").body(json!({"autoscaling": {}})),
            (_, limits) => Request::verb(edit.link, "setAutoscaling").body(json!({"autoscaling": limits})),
        };
        perform_in_turn(edit.step, edit.link, request).await?;
    }
    Ok(())
}

/// Reads a cluster or a pool again, once it is up.
pub async fn start(step: &Step, kind: &Kind) -> Result {
    for held in resource::held(step, kind)? {
        let gone = || Error::fatal(format!("{} no longer exists", kind.describe(&held.link)));
        let mut found = resource::settled(step, kind, &held.link).await?.ok_or_else(gone)?;
        (kind.publish)(step, &held.link, &mut found)?;
        store(step.this(), &found)?;
    }
    Ok(())
}

/// The plugin deletes in `stop`, and blueprints switch that operation off to keep a cluster. But a workflow
/// that only stops nodes must not destroy one.
pub async fn stop(step: &Step, kind: &Kind) -> Result {
    if matches!(step.context.workflow.as_str(), "stop" | "restart") {
        step.context.log(Level::Info, format!("a {} cannot be stopped, so it keeps running", kind.label));
        return Ok(());
    }
    resource::remove(step, kind).await
}

/// Deletes what `stop` would have, had it run: an install that ended before `start` skips it.
pub async fn delete(step: &Step, kind: &Kind) -> Result {
    let stop = Call::of_node(&step.this().definition, operation::STOP);
    let module = step.context.task().trim_end_matches("delete");
    if stop.is_some_and(|stop| stop.operation.implementation.task().starts_with(module)) {
        resource::remove(step, kind).await?;
    }
    Ok(step.this().update_runtime_properties(|properties| properties.clear())?)
}

/// Google keeps the add-on while the policy is enforced, and `stop` may have been skipped.
pub async fn disable_policy_addon(step: &Step) -> Result {
    resource::remove(step, &NETWORK_POLICY).await?;
    resource::remove(step, &POLICY_ADDON).await
}
