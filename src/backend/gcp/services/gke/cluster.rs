//! A cluster: its body, and what changes in place.

use http::Method;
use serde_json::{Value, json};

use super::{Wrapped, cleared, clusters, pool};
use crate::backend::gcp::api::Request;
use crate::backend::gcp::resource::{Edit, Kind, Precedence, Row, Update, in_place, replaced};
use crate::backend::gcp::values::{at, pruned, set_at};
use crate::client::kubernetes::quote_release;
use crate::sdk::json::{fields, overlay, pick};

const VERSION: &str = "initialClusterVersion";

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
    polish: |body| {
        body.get_mut(VERSION).into_iter().for_each(quote_release);
        let pools = body.get_mut("nodePools").and_then(Value::as_array_mut);
        pools.into_iter().flatten().for_each(pool::NODE_POOL.polish);
    },
    publish: |_, _, found| {
        found["gcp_kubernetes_cluster"] = found.clone();
        Ok(())
    },
    protocol: &Wrapped("cluster"),
    holds_data: true,
    has_contents: true,
    changes: CHANGES,
    judge: pool::judge_in_cluster,
    losses: pool::losses_in_cluster,
    observe: |asked, found| {
        let running = &found["currentMasterVersion"];
        let version = pool::observed_version(&asked.sent[VERSION], &asked.wanted[VERSION], running);
        set_at(found, VERSION, version);
        pool::observe_in_cluster(asked, found);
    },
    ..Kind::PLAIN
};

/// The control plane comes before the pools, which may be no newer than it.
const CHANGES: &[Row] = &[
    in_place(
        &["resourceLabels"],
        Update::Verb { verb: "setResourceLabels", sends: "resourceLabels", fingerprint: Some("labelFingerprint") },
    ),
    in_place(&["legacyAbac"], Update::Requests(set_legacy_abac)),
    in_place(&["maintenancePolicy"], Update::Requests(set_maintenance_policy)),
    in_place(&["loggingService", "monitoringService"], Update::Requests(set_services)),
    in_place(&["addonsConfig", "networkPolicy"], Update::Requests(set_addons_and_policy)),
    in_place(
        &[
            VERSION,
            "anonymousAuthenticationConfig",
            "authenticatorGroupsConfig",
            "autopilot.clusterPolicyConfig",
            "autopilot.privilegedAdmissionConfig",
            "autopilot.workloadPolicyConfig",
            "autoscaling",
            "binaryAuthorization",
            "compliancePostureConfig",
            "controlPlaneEgress",
            "controlPlaneEndpointsConfig",
            "costManagementConfig",
            "databaseEncryption",
            "enableK8sBetaApis",
            "enterpriseConfig",
            "fleet",
            "gkeAutoUpgradeConfig",
            "identityServiceConfig",
            "ipAllocationPolicy.autoIpamConfig",
            "ipAllocationPolicy.networkTierConfig",
            "ipAllocationPolicy.stackType",
            "locations",
            "loggingConfig",
            "managedMachineLearningDiagnosticsConfig",
            "managedOpentelemetryConfig",
            "masterAuthorizedNetworksConfig",
            "meshCertificates",
            "monitoringConfig",
            "networkConfig.ambientNetworkingConfig",
            "networkConfig.datapathProvider",
            "networkConfig.defaultEnablePrivateNodes",
            "networkConfig.defaultSnatStatus",
            "networkConfig.disableL4LbFirewallReconciliation",
            "networkConfig.dnsConfig",
            "networkConfig.enableCiliumClusterwideNetworkPolicy",
            "networkConfig.enableFqdnNetworkPolicy",
            "networkConfig.enableIntraNodeVisibility",
            "networkConfig.enableL4ilbSubsetting",
            "networkConfig.enableMultiNetworking",
            "networkConfig.gatewayApiConfig",
            "networkConfig.inTransitEncryptionConfig",
            "networkConfig.networkPerformanceConfig",
            "networkConfig.privateIpv6GoogleAccess",
            "networkConfig.serviceExternalIpsConfig",
            "nodeCreationConfig",
            "nodePoolAutoConfig.linuxNodeConfig",
            "nodePoolAutoConfig.networkTags",
            "nodePoolAutoConfig.nodeKubeletConfig",
            "nodePoolAutoConfig.resourceManagerTags",
            "notificationConfig",
            "parentProductConfig",
            "podAutoscaling",
            "privateClusterConfig.enablePrivateEndpoint",
            "privateClusterConfig.enablePrivateNodes",
            "privateClusterConfig.masterGlobalAccessConfig",
            "rbacBindingConfig",
            "releaseChannel",
            "resourceUsageExportConfig",
            "rollbackSafeUpgrade",
            "secretManagerConfig",
            "secretSyncConfig",
            "securityPostureConfig",
            "shieldedNodes",
            "userManagedKeysConfig",
            "verticalPodAutoscaling",
            "workloadIdentityConfig",
        ],
        Update::Requests(|edit| edit.fields.iter().filter_map(|field| desire(edit, field)).collect()),
    ),
    in_place(pool::OF_CLUSTER, Update::Own(|edit| Box::pin(pool::update_in_cluster(edit)))),
    replaced(&[
        "autopilot.enabled",
        "clusterIpv4Cidr",
        "confidentialNodes",
        "defaultMaxPodsConstraint",
        "description",
        "enableKubernetesAlpha",
        "ipAllocationPolicy.clusterIpv4CidrBlock",
        "ipAllocationPolicy.clusterSecondaryRangeName",
        "ipAllocationPolicy.servicesIpv4CidrBlock",
        "ipAllocationPolicy.servicesSecondaryRangeName",
        "ipAllocationPolicy.useIpAliases",
        "masterAuth.clientCertificateConfig",
        "network",
        "privateClusterConfig.masterIpv4CidrBlock",
        "subnetwork",
    ]),
];

fn update(edit: &Edit<'_>, update: Value) -> Request {
    Request::new(Method::PUT, edit.path).body(json!({"update": update}))
}

/// GKE takes one change in a request. Most go under the field's own name, after `desired`.
fn desire(edit: &Edit<'_>, field: &str) -> Option<Request> {
    let value = match at(&edit.new, field) {
        Value::Null if field == "locations" => return None,
        Value::Null => cleared(at(edit.old, field))?,
        value => value.clone(),
    };
    let (outer, name) = field.split_once('.').unwrap_or(("", field));
    let (first, rest) = name.split_at_checked(1)?;
    let capitalised = format!("{}{rest}", first.to_uppercase());
    let desired = match (outer, name) {
        (_, VERSION) => json!({"desiredMasterVersion": value}),
        (_, "autoscaling") => json!({"desiredClusterAutoscaling": value}),
        (_, "enableK8sBetaApis") => json!({"desiredK8sBetaApis": value}),
        (_, "gkeAutoUpgradeConfig") => json!({name: value}),
        (_, "enableIntraNodeVisibility") => json!({"desiredIntraNodeVisibilityConfig": {"enabled": value}}),
        (_, "enableL4ilbSubsetting") => json!({"desiredL4ilbSubsettingConfig": {"enabled": value}}),
        (_, "enablePrivateNodes") => json!({"desiredDefaultEnablePrivateNodes": value}),
        (_, "masterGlobalAccessConfig") => json!({"desiredPrivateClusterConfig": {name: value}}),
        (_, "nodeKubeletConfig") => json!({"desiredNodePoolAutoConfigKubeletConfig": value}),
        ("nodePoolAutoConfig", _) => json!({format!("desiredNodePoolAutoConfig{capitalised}"): value}),
        (_, "clusterPolicyConfig" | "workloadPolicyConfig") => json!({format!("desiredAutopilot{capitalised}"): value}),
        _ => json!({format!("desired{capitalised}"): value}),
    };
    Some(update(edit, desired))
}

fn set_legacy_abac(edit: &Edit<'_>) -> Vec<Request> {
    vec![Request::verb(edit.path, "setLegacyAbac").body(json!({"enabled": edit.new["legacyAbac"]["enabled"] == true}))]
}

fn set_maintenance_policy(edit: &Edit<'_>) -> Vec<Request> {
    let mut policy = fields(&edit.new["maintenancePolicy"]).into();
    overlay(&mut policy, &pick(&fields(&edit.current["maintenancePolicy"]), &["resourceVersion"]).into());
    vec![Request::verb(edit.path, "setMaintenancePolicy").body(json!({"maintenancePolicy": policy}))]
}

/// Each of the two bears on the other, so they go together.
fn set_services(edit: &Edit<'_>) -> Vec<Request> {
    let [logging, monitoring] =
        ["loggingService", "monitoringService"].map(|field| edit.new.get(field).or(edit.current.get(field)));
    vec![update(edit, pruned(&json!({"desiredLoggingService": logging, "desiredMonitoringService": monitoring})))]
}

/// A network policy needs its add-on for as long as it is enforced.
fn set_addons_and_policy(edit: &Edit<'_>) -> Vec<Request> {
    let policy = json!({"networkPolicy": fields(&edit.new["networkPolicy"])});
    let policy = edit.has("networkPolicy").then(|| Request::verb(edit.path, "setNetworkPolicy").body(policy));
    let addons = desire(edit, "addonsConfig").filter(|_| edit.has("addonsConfig"));
    let is_enforced = edit.new["networkPolicy"]["enabled"] == true;
    if is_enforced { [addons, policy] } else { [policy, addons] }.into_iter().flatten().collect()
}
