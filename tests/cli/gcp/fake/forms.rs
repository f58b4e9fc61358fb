//! What Compute makes of a body: its defaults, its spelling, and which fields a patch may touch.
//! Each rule is from the description of that field or method in `compute.v1`.

use serde_json::{Value, json};

use super::compute::link_of;
use super::world::*;

/// The fields that a patch may have, for the collections that restrict them.
const PATCHABLE: &[(&str, &str)] = &[
    ("networks", "routingConfig mtu enableUlaInternalIpv6 networkFirewallPolicyEnforcementOrder"),
    (
        "subnetworks",
        "allowSubnetCidrRoutesOverlap enableFlowLogs ipCollection ipv6AccessType logConfig privateIpv6GoogleAccess \
         purpose role secondaryIpRanges stackType",
    ),
    (
        "forwardingRules",
        "allowGlobalAccess allowPscGlobalAccess externalManagedBackendBucketMigrationState \
         externalManagedBackendBucketMigrationTestingPercentage networkTier",
    ),
    ("images", "architecture description family"),
    ("disks", "accessMode provisionedIops provisionedThroughput"),
    ("addresses", ""),
    ("routes", ""),
    ("sslCertificates", ""),
    ("targetSslProxies", ""),
    ("targetTcpProxies", ""),
];

pub fn collection_of(key: &str) -> &str {
    key.rsplit('/').nth(1).unwrap()
}

pub fn require_patchable(key: &str, patch: &Value) -> Reply<()> {
    let Some((_, allowed)) = PATCHABLE.iter().find(|(collection, _)| *collection == collection_of(key)) else {
        return Ok(());
    };
    let mut fields = patch.as_object().unwrap().keys().filter(|field| *field != "fingerprint");
    fields.try_for_each(|field| require(allowed.split(' ').any(|one| one == field), format!("`{field}` is immutable")))
}

pub fn add_defaults(key: &str, resource: &mut Value) {
    let check = json!({"checkIntervalSec": 5, "timeoutSec": 5, "healthyThreshold": 2, "unhealthyThreshold": 2});
    let mut defaults = match collection_of(key) {
        "networks" => json!({"routingConfig": {"routingMode": "REGIONAL"}}),
        "subnetworks" => json!({"privateIpGoogleAccess": false, "purpose": "PRIVATE", "fingerprint": fingerprint()}),
        "firewalls" => json!({"priority": 1000, "direction": "INGRESS", "disabled": false}),
        "routes" => json!({"priority": 1000}),
        "healthChecks" | "httpHealthChecks" | "httpsHealthChecks" => check,
        "backendServices" => json!({"timeoutSec": 30, "sessionAffinity": "NONE", "fingerprint": fingerprint()}),
        "urlMaps" | "instanceGroups" | "targetHttpProxies" | "targetHttpsProxies" => {
            json!({"fingerprint": fingerprint()})
        }
        "forwardingRules" => json!({"IPProtocol": "TCP", "networkTier": "PREMIUM", "fingerprint": fingerprint()}),
        "instances" => json!({"scheduling": {"automaticRestart": true}, "fingerprint": fingerprint()}),
        _ => json!({}),
    };
    match collection_of(key) {
        "httpsHealthChecks" => defaults["port"] = 443.into(),
        // "These can only be added or modified by the setLabels method."
        "addresses" | "forwardingRules" => merge(resource, &json!({"labels": null, "labelFingerprint": fingerprint()})),
        "disks" | "images" | "instances" => defaults["labelFingerprint"] = fingerprint(),
        _ => {}
    }
    merge(&mut defaults, resource);
    *resource = defaults;
}

/// Runs after every change.
pub fn respell(key: &str, resource: &mut Value) {
    let project = key.split('/').nth(2).unwrap();
    for field in ["machineType", "nextHopGateway", "sourceImage"] {
        if let Some(Value::String(reference)) =
            resource.get_mut(field).filter(|one| !one.to_string().contains("https:"))
        {
            let start = if reference.starts_with("projects/") { String::new() } else { format!("projects/{project}/") };
            *reference = link_of(&format!("compute/{start}{}", reference.replace("/family/", "/newest-")));
        }
    }
    if let Some(Value::String(ports)) = resource.get_mut("portRange").filter(|one| !one.to_string().contains('-')) {
        *ports = format!("{ports}-{ports}");
    }
    for pointer in ["/sourceRanges", "/targetTags", "/tags/items"] {
        if let Some(Value::Array(items)) = resource.pointer_mut(pointer) {
            items.sort_by_key(ToString::to_string);
        }
    }
    if let Some(email) = resource.pointer_mut("/serviceAccounts/0/email").filter(|email| *email == "default") {
        *email = "123456789012-compute@developer.gserviceaccount.com".into();
    }
}
