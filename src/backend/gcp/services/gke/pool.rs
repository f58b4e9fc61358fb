//! Node pools, whether a node of the blueprint makes one or a cluster's own settings do.

use http::Method;
use serde_json::{Value, json};

use super::{Wrapped, cluster_of};
use crate::backend::gcp::api::{Request, ResourcePath};
use crate::backend::gcp::resource::{
    Asked, Bodies, Comparison, Edit, Kind, Precedence, Proposal, Row, Update, in_place, replaced,
};
use crate::backend::gcp::values::{at, pruned, set_at, text};
use crate::client::kubernetes::quote_release;
use crate::sdk::Result;
use crate::sdk::changes::Effect;
use crate::sdk::json::items;
use crate::topology::Values;
use crate::topology::python::is_truthy;

/// What GKE calls the pool that it makes for a cluster that lists none.
const DEFAULT_POOL: &str = "default-pool";
/// The fields of a cluster that say what its own pools are.
pub const OF_CLUSTER: &[&str] = &["nodePools", "nodeConfig", "initialNodeCount"];

pub const NODE_POOL: Kind = Kind {
    label: "node pool",
    collection: |gcp| Ok(cluster_of(gcp)?.join(&["nodePools"])),
    settings: ("additional_settings", Precedence::Over),
    complete: |_, path, body| {
        body["name"] = path.name().into();
        Ok(())
    },
    polish: |body| body.get_mut("version").into_iter().for_each(quote_release),
    publish: |_, path, found| {
        *found = json!({"name": path.name(), "cluster_id": path.after("clusters"), "gcp_kubernetes_node_pool": found});
        Ok(())
    },
    protocol: &Wrapped("nodePool"),
    holds_data: true,
    changes: CHANGES,
    observe: |asked, found| observe(asked.sent, asked.wanted, found),
    ..Kind::PLAIN
};

const CHANGES: &[Row] = &[
    in_place(
        &[
            "initialNodeCount",
            "autoscaling",
            "management",
            "version",
            "locations",
            "upgradeSettings",
            "maintenancePolicy",
            "nodeDrainConfig",
            "queuedProvisioning",
            "networkConfig.enablePrivateNodes",
            "networkConfig.networkPerformanceConfig",
            "config.accelerators",
            "config.bootDisk",
            "config.confidentialNodes",
            "config.consolidationDelay",
            "config.containerdConfig",
            "config.diskSizeGb",
            "config.diskType",
            "config.fastSocket",
            "config.flexStart",
            "config.gcfsConfig",
            "config.gvnic",
            "config.imageType",
            "config.kubeletConfig",
            "config.labels",
            "config.linuxNodeConfig",
            "config.loggingConfig",
            "config.machineType",
            "config.maxRunDuration",
            "config.resourceLabels",
            "config.resourceManagerTags",
            "config.storagePools",
            "config.tags",
            "config.taintConfig",
            "config.taints",
            "config.windowsNodeConfig",
            "config.workloadMetadataConfig",
        ],
        Update::Requests(requests),
    ),
    replaced(&[
        "maxPodsConstraint",
        "placementPolicy",
        "networkConfig.createPodRange",
        "networkConfig.podIpv4CidrBlock",
        "networkConfig.podRange",
        "config.advancedMachineFeatures",
        "config.bootDiskKmsKey",
        "config.localSsdCount",
        "config.metadata",
        "config.minCpuPlatform",
        "config.oauthScopes",
        "config.preemptible",
        "config.reservationAffinity",
        "config.sandboxConfig",
        "config.serviceAccount",
        "config.shieldedInstanceConfig",
        "config.spot",
    ]),
];

/// GKE upgrades by itself, so a version never drifts. A new one is not sent if `running` is that release already.
pub fn observed_version(sent: &Value, wanted: &Value, running: &Value) -> Value {
    let rest = running.as_str().zip(wanted.as_str()).and_then(|(running, wanted)| running.strip_prefix(wanted));
    if rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '-'])) && sent != wanted {
        wanted.clone()
    } else {
        sent.clone()
    }
}

fn observe(sent: &Value, wanted: &Value, found: &mut Value) {
    let version = observed_version(&sent["version"], &wanted["version"], &found["version"]);
    set_at(found, "version", version);
    // The size is the autoscaler's to choose.
    if found["autoscaling"]["enabled"] == true {
        set_at(found, "initialNodeCount", sent["initialNodeCount"].clone());
    }
}

/// GKE takes one change in a request. A size, a version or a type that is taken out of the blueprint stays as it is.
fn requests(edit: &Edit<'_>) -> Vec<Request> {
    let request = |field: &&str| {
        let (new, name) = (at(&edit.new, field), field.rsplit('.').next().unwrap_or(field));
        let value = if new.is_null() { super::cleared(at(edit.old, field))? } else { new.clone() };
        let call = |verb, body| Some(Request::verb(edit.path, verb).body(body));
        let body = match name {
            "initialNodeCount" => return call("setSize", json!({"nodeCount": value})),
            "autoscaling" => return call("setAutoscaling", json!({name: value})),
            "management" => return call("setManagement", json!({name: edit.whole(field)})),
            "locations" if new.is_null() => return None,
            "version" => json!({"nodeVersion": value}),
            "diskSizeGb" => json!({name: text(&value)}),
            "labels" | "resourceLabels" => json!({name: {"labels": value}}),
            "tags" | "taints" => json!({name: {name: value}}),
            _ if field.starts_with("networkConfig.") => json!({"nodeNetworkConfig": {name: value}}),
            _ => json!({name: value}),
        };
        Some(Request::new(Method::PUT, edit.path).body(body))
    };
    edit.fields.iter().filter_map(request).collect()
}

/// The pools that a cluster's body asks for.
fn pools_of(cluster: &Value) -> Vec<Value> {
    if cluster.get("nodePools").is_some() {
        return items(&cluster["nodePools"]).to_vec();
    }
    let (count, config) = (&cluster["initialNodeCount"], &cluster["nodeConfig"]);
    vec![pruned(&json!({"name": DEFAULT_POOL, "initialNodeCount": count, "config": config}))]
}

fn namesake<'a>(pools: &'a [Value], pool: &Value) -> Option<&'a Value> {
    pools.iter().find(|other| other["name"] == pool["name"])
}

fn path_in(cluster: &ResourcePath, pool: &Value) -> ResourcePath {
    cluster.join(&["nodePools", &text(&pool["name"])])
}

fn compare(cluster: &ResourcePath, sent: &Value, wanted: &Value, actual: Option<&Value>) -> Comparison {
    NODE_POOL.compare(&Bodies { path: &path_in(cluster, wanted), sent, wanted, actual, accepted: &Values::new() })
}

/// For each pool that the cluster had: its name, and what its change takes. One that goes counts as replaced.
fn effects(proposal: &Proposal) -> Vec<(String, Option<Effect>)> {
    if !OF_CLUSTER.contains(&proposal.field) {
        return Vec::new();
    }
    let wanted = pools_of(proposal.to);
    let effect = |old: &Value| match namesake(&wanted, old) {
        Some(new) => compare(proposal.path, old, new, None).effect(),
        None => Some(Effect::Replace),
    };
    pools_of(proposal.from).iter().map(|old| (text(&old["name"]), effect(old))).collect()
}

/// A pool is replaced without its cluster.
pub fn judge_in_cluster(proposal: &Proposal) -> Option<Effect> {
    effects(proposal).iter().any(|(_, effect)| *effect == Some(Effect::Unknown)).then_some(Effect::Unknown)
}

pub fn losses_in_cluster(proposal: &Proposal) -> Vec<String> {
    let lost = effects(proposal).into_iter().filter(|(_, effect)| *effect == Some(Effect::Replace));
    lost.map(|(name, _)| format!("node pool {name} of cluster {}", proposal.path.name())).collect()
}

/// Pools that others have added are left out. The default pool is often deleted on purpose, so that is no drift.
pub fn observe_in_cluster(asked: &Asked, found: &mut Value) {
    let (sent, wanted) = (pools_of(asked.sent), pools_of(asked.wanted));
    let observed = |pool: &Value| {
        let (old, new) = (namesake(&sent, pool), namesake(&wanted, pool));
        let mut pool = pool.clone();
        observe(old.or(new)?, new.or(old)?, &mut pool);
        Some(pool)
    };
    let pools: Vec<_> = items(&found["nodePools"]).iter().filter_map(observed).collect();
    let default = pools.iter().find(|pool| pool["name"] == DEFAULT_POOL);
    found["nodeConfig"] = default.map_or(&asked.sent["nodeConfig"], |pool| &pool["config"]).clone();
    let is_counted = is_truthy(&asked.gcp.inputs["additional_settings"]["initialNodeCount"]);
    let counted = default.filter(|_| is_counted).unwrap_or(asked.sent);
    found["initialNodeCount"] = counted["initialNodeCount"].clone();
    found["nodePools"] = pools.into();
}

/// New pools come before old ones go, so that pods have somewhere to move.
pub async fn update_in_cluster(edit: &Edit<'_>) -> Result<()> {
    let (sent, wanted, present) = (pools_of(edit.old), pools_of(&edit.new), items(&edit.current["nodePools"]));
    let create = |pool: &Value| Request::post(&edit.path.join(&["nodePools"])).body(json!({"nodePool": pool}));
    let delete = |pool: &Value| Request::new(Method::DELETE, &path_in(edit.path, pool));
    for new in &wanted {
        let old = namesake(&sent, new);
        let Some(current) = namesake(present, new) else {
            if old.is_none() || edit.new.get("nodePools").is_some() {
                edit.perform(create(new)).await?;
            }
            continue;
        };
        let (old, mut actual) = (old.unwrap_or(new), current.clone());
        observe(old, new, &mut actual);
        let comparison = compare(edit.path, old, new, Some(&actual));
        if comparison.effect() == Some(Effect::Replace) {
            edit.perform_all(vec![delete(new), create(new)]).await?;
            continue;
        }
        let (path, fields) = (path_in(edit.path, new), comparison.changes.iter().map(|change| change.field.as_str()));
        let own = Edit::new(edit.gcp, &NODE_POOL, &path, fields.collect(), [old, new], current.clone());
        edit.perform_all(requests(&own)).await?;
    }
    let dropped = sent.iter().filter(|old| namesake(&wanted, old).is_none() && namesake(present, old).is_some());
    edit.perform_all(dropped.map(delete).collect()).await
}
