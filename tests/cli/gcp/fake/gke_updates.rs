//! What GKE's methods do to a cluster or a pool, by the descriptions of their requests in `container.v1`.

use serde_json::{Value, json};

use super::compute::guard;
use super::world::*;

/// The fields of `ClusterUpdate` that are not simply `desired` and a field of the cluster, with where each goes.
const DESIRED: &[(&str, &str)] = &[
    ("MasterVersion", "currentMasterVersion"),
    ("ClusterAutoscaling", "autoscaling"),
    ("K8sBetaApis", "enableK8sBetaApis"),
    ("AutopilotClusterPolicyConfig", "autopilot.clusterPolicyConfig"),
    ("AutopilotWorkloadPolicyConfig", "autopilot.workloadPolicyConfig"),
    ("NodePoolAutoConfigKubeletConfig", "nodePoolAutoConfig.nodeKubeletConfig"),
    ("NodePoolAutoConfigLinuxNodeConfig", "nodePoolAutoConfig.linuxNodeConfig"),
    ("NodePoolAutoConfigNetworkTags", "nodePoolAutoConfig.networkTags"),
    ("NodePoolAutoConfigResourceManagerTags", "nodePoolAutoConfig.resourceManagerTags"),
];
/// Those that go into a part of the cluster under their own name.
const PARTS: &[(&str, &str)] = &[
    ("autopilot", "privilegedAdmissionConfig"),
    ("ipAllocationPolicy", "autoIpamConfig networkTierConfig stackType"),
    ("privateClusterConfig", "enablePrivateEndpoint"),
    (
        "networkConfig",
        "ambientNetworkingConfig datapathProvider defaultEnablePrivateNodes defaultSnatStatus \
         disableL4LbFirewallReconciliation dnsConfig enableCiliumClusterwideNetworkPolicy enableFqdnNetworkPolicy \
         enableMultiNetworking gatewayApiConfig inTransitEncryptionConfig networkPerformanceConfig \
         privateIpv6GoogleAccess serviceExternalIpsConfig",
    ),
];
const OF_POOL_ITSELF: [&str; 5] =
    ["locations", "maintenancePolicy", "nodeDrainConfig", "queuedProvisioning", "upgradeSettings"];

pub fn slot<'a>(resource: &'a mut Value, field: &str) -> &'a mut Value {
    field.split('.').fold(resource, |value, name| &mut value[name])
}

/// An alias such as `1.30` becomes a whole version.
pub fn whole_version(version: &Value) -> Value {
    let version = version.as_str().unwrap_or("1.33");
    if version.contains("gke") { version.into() } else { format!("{version}.5-gke.100").into() }
}

pub fn of_cluster(cluster: &mut Value, verb: &str, body: &Value) -> Reply<()> {
    match verb {
        "setLegacyAbac" => cluster["legacyAbac"] = body.clone(),
        "setResourceLabels" => {
            guard(cluster, "labelFingerprint", body)?;
            cluster["resourceLabels"] = body["resourceLabels"].clone();
        }
        "setMaintenancePolicy" | "setMonitoring" | "setNetworkPolicy" => {
            body.as_object().unwrap().iter().for_each(|(field, value)| cluster[field] = value.clone());
        }
        "" => {
            let update = body["update"].as_object().unwrap();
            let is_of_services = update.keys().all(|field| field.ends_with("Service"));
            require(update.len() == 1 || is_of_services, "exactly one update can be applied with each request")?;
            update.iter().for_each(|(field, value)| desire(cluster, field.trim_start_matches("desired"), value));
        }
        _ => return refuse(400, "unknownMethod", verb),
    }
    let has_addon = cluster.pointer("/addonsConfig/networkPolicyConfig/disabled") == Some(&false.into());
    require(has_addon || cluster.pointer("/networkPolicy/enabled") != Some(&true.into()), "the policy needs its add-on")
}

fn desire(cluster: &mut Value, name: &str, value: &Value) {
    let own = format!("{}{}", name[..1].to_lowercase(), &name[1..]);
    let part = PARTS.iter().find(|(_, fields)| fields.split(' ').any(|field| field == own));
    let renamed = DESIRED.iter().find(|(desired, _)| *desired == name).map(|(_, field)| field.to_string());
    let field = renamed.or(part.map(|(part, _)| format!("{part}.{own}"))).unwrap_or(own);
    match name {
        "MasterVersion" => cluster[field] = whole_version(value),
        "AddonsConfig" | "PrivateClusterConfig" => merge(cluster, &json!({field: value})),
        "IntraNodeVisibilityConfig" => cluster["networkConfig"]["enableIntraNodeVisibility"] = value["enabled"].clone(),
        "L4ilbSubsettingConfig" => cluster["networkConfig"]["enableL4ilbSubsetting"] = value["enabled"].clone(),
        _ => *slot(cluster, &field) = value.clone(),
    }
    if name == "DefaultEnablePrivateNodes" {
        cluster["privateClusterConfig"]["enablePrivateNodes"] = value.clone();
    }
}

pub fn of_pool(pool: &mut Value, verb: &str, body: &Value) -> Reply<()> {
    for (field, value) in body.as_object().unwrap() {
        match (verb, field.as_str()) {
            ("setSize", "nodeCount") => pool["initialNodeCount"] = value.clone(),
            ("setAutoscaling", "autoscaling") | ("setManagement", "management") => pool[field] = value.clone(),
            ("", "nodeVersion") => pool["version"] = whole_version(value),
            ("", "nodeNetworkConfig") => merge(pool, &json!({"networkConfig": value})),
            ("", "diskSizeGb") => pool["config"][field] = value.as_str().unwrap().parse::<u32>().unwrap().into(),
            ("", "labels" | "resourceLabels") => pool["config"][field] = value["labels"].clone(),
            ("", "tags" | "taints") => pool["config"][field] = value[field].clone(),
            ("", own) if OF_POOL_ITSELF.contains(&own) => pool[field] = value.clone(),
            ("", _) => pool["config"][field] = value.clone(),
            _ => return refuse(400, "unknownMethod", verb),
        }
    }
    respell_pool(pool);
    Ok(())
}

pub fn respell_pool(pool: &mut Value) {
    pool["version"] = whole_version(&pool["version"]);
    pool["config"]["imageType"] =
        pool["config"]["imageType"].as_str().unwrap_or("cos_containerd").to_uppercase().into();
}
