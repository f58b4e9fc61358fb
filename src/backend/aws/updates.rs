//! The parameters that can change without replacing their resource, and the requests that change them.

use serde_json::{Value, json};

use crate::sdk::json::{fields, items, omit, text, without_blanks};

/// How one parameter is changed in place.
pub struct Update {
    pub parameter: &'static str,
    pub action: &'static str,
    /// From the parameter's name and its old and new values, what each request takes. `None` if this change cannot be
    /// made in place.
    pub send: fn(&str, &Value, &Value) -> Option<Vec<Value>>,
    /// The field that has it when AWS describes the resource, if that is not `parameter`.
    pub described_as: Option<&'static str>,
    /// Given what was sent and what AWS has, whether that is AWS's to change, and so no drift.
    pub may_move: fn(&Value, &Value) -> bool,
    pub needs_stop: bool,
}

/// The action takes the new value as it is. One that is taken out of the blueprint stays as it is.
const fn set(parameter: &'static str, action: &'static str) -> Update {
    Update {
        parameter,
        action,
        send: |name, _, new| Some(Vec::from_iter((!new.is_null()).then(|| json!({name: new})))),
        described_as: None,
        may_move: |_, _| false,
        needs_stop: false,
    }
}

const fn attribute(parameter: &'static str) -> Update {
    let send = |name: &str, old: &Value, new: &Value| {
        let unset = match name {
            "InstanceInitiatedShutdownBehavior" => "stop".into(),
            "UserData" => "".into(),
            _ if old.is_boolean() => false.into(),
            _ => Value::Null,
        };
        let value = if new.is_null() { &unset } else { new };
        Some(Vec::from_iter((!value.is_null()).then(|| json!({name: {"Value": value}}))))
    };
    Update { send, ..set(parameter, "ModifyInstanceAttribute") }
}

/// With none, the VPC's default group is filled in.
const fn groups(parameter: &'static str, action: &'static str) -> Update {
    Update { send: |_, _, new| Some(vec![json!({"Groups": items(new)})]), ..set(parameter, action) }
}

/// EKS upgrades by itself, and never goes back.
const fn version(parameter: &'static str, action: &'static str) -> Update {
    Update { may_move: |_, _| true, ..set(parameter, action) }
}

pub const OF_INTERFACE: &[Update] = &[
    Update {
        // Whoever attaches an interface may add groups to it.
        may_move: |sent, actual| items(sent).iter().all(|group| items(actual).contains(group)),
        ..groups("Groups", "ModifyNetworkInterfaceAttribute")
    },
    Update {
        send: |name, _, new| Some(vec![json!({name: {"Value": text(new).unwrap_or_default()}})]),
        ..set("Description", "ModifyNetworkInterfaceAttribute")
    },
];
/// What needs a stop comes last, so that the VM is down for as short a time as can be.
pub const OF_INSTANCE: &[Update] = &[
    Update { described_as: Some("SecurityGroups"), ..groups("SecurityGroupIds", "ModifyInstanceAttribute") },
    attribute("DisableApiStop"),
    attribute("DisableApiTermination"),
    attribute("InstanceInitiatedShutdownBehavior"),
    Update {
        send: |_, _, new| Some(Vec::from_iter(new.is_object().then(|| new.clone()))),
        ..set("MetadataOptions", "ModifyInstanceMetadataOptions")
    },
    Update { needs_stop: true, ..attribute("EbsOptimized") },
    Update { needs_stop: true, ..attribute("InstanceType") },
    Update { needs_stop: true, ..attribute("UserData") },
];
pub const OF_VOLUME: &[Update] = &[
    // A volume cannot shrink.
    Update { may_move: |sent, actual| number(actual) > number(sent), ..set("Size", "ModifyVolume") },
    set("VolumeType", "ModifyVolume"),
    set("Iops", "ModifyVolume"),
    set("Throughput", "ModifyVolume"),
    set("MultiAttachEnabled", "ModifyVolume"),
];
pub const OF_ROLE: &[Update] = &[
    Update {
        send: |_, _, new| (!new.is_null()).then(|| vec![json!({"PolicyDocument": new})]),
        // IAM gives a policy back in words of its own.
        may_move: |_, _| true,
        ..set("AssumeRolePolicyDocument", "UpdateAssumeRolePolicy")
    },
    Update {
        send: |name, _, new| Some(vec![json!({name: text(new).unwrap_or_default()})]),
        ..set("Description", "UpdateRole")
    },
    Update {
        send: |name, _, new| Some(vec![json!({name: if new.is_null() { 3600.into() } else { new.clone() }})]),
        ..set("MaxSessionDuration", "UpdateRole")
    },
];
pub const OF_CLUSTER: &[Update] = &[
    version("version", "UpdateClusterVersion"),
    Update { send: logging, ..set("logging", "UpdateClusterConfig") },
    Update { send: vpc_config, ..set("resourcesVpcConfig", "UpdateClusterConfig") },
    Update { send: access_config, ..set("accessConfig", "UpdateClusterConfig") },
    Update {
        send: |name, _, new| Some(vec![json!({name: *new == true})]),
        ..set("deletionProtection", "UpdateClusterConfig")
    },
    set("controlPlaneScalingConfig", "UpdateClusterConfig"),
    set("remoteNetworkConfig", "UpdateClusterConfig"),
    set("upgradePolicy", "UpdateClusterConfig"),
    set("zonalShiftConfig", "UpdateClusterConfig"),
];
pub const OF_NODE_GROUP: &[Update] = &[
    Update { may_move: is_only_autoscaled, ..set("scalingConfig", "UpdateNodegroupConfig") },
    set("updateConfig", "UpdateNodegroupConfig"),
    set("nodeRepairConfig", "UpdateNodegroupConfig"),
    Update { send: labels, ..set("labels", "UpdateNodegroupConfig") },
    Update { send: taints, ..set("taints", "UpdateNodegroupConfig") },
    version("version", "UpdateNodegroupVersion"),
    version("releaseVersion", "UpdateNodegroupVersion"),
    Update { send: launch_template, ..set("launchTemplate", "UpdateNodegroupVersion") },
];

fn number(value: &Value) -> Option<u64> {
    text(value)?.parse().ok()
}

/// Within its limits, a group's size is an autoscaler's to choose.
fn is_only_autoscaled(sent: &Value, actual: &Value) -> bool {
    ["minSize", "maxSize"].iter().all(|limit| sent[limit].is_null() || number(&sent[limit]) == number(&actual[limit]))
}

/// A type of log that is not mentioned stays as it is, so one that was dropped has to be switched off by name.
fn logging(name: &str, old: &Value, new: &Value) -> Option<Vec<Value>> {
    let mut setups = items(&new["clusterLogging"]).to_vec();
    let is_mentioned = |kind: &&Value| setups.iter().any(|setup| items(&setup["types"]).contains(kind));
    let were_on = items(&old["clusterLogging"]).iter().filter(|setup| setup["enabled"] == true);
    let dropped: Vec<_> = were_on.flat_map(|setup| items(&setup["types"])).filter(|kind| !is_mentioned(kind)).collect();
    setups.extend((!dropped.is_empty()).then(|| json!({"types": dropped, "enabled": false})));
    Some(Vec::from_iter((!setups.is_empty()).then(|| json!({name: {"clusterLogging": setups}}))))
}

/// EKS takes the network in one request, and who may reach the cluster in another. What is taken out gets its default.
fn vpc_config(name: &str, old: &Value, new: &Value) -> Option<Vec<Value>> {
    let network = json!({"subnetIds": null, "securityGroupIds": []});
    let access =
        json!({"endpointPublicAccess": true, "endpointPrivateAccess": false, "publicAccessCidrs": ["0.0.0.0/0"]});
    let known = fields(&network).into_iter().chain(fields(&access)).map(|(field, _)| field).collect::<Vec<_>>();
    let others = omit(fields(new), &known.iter().map(String::as_str).collect::<Vec<_>>());
    let others = others.into_iter().map(|(field, _)| json!({field: null}));
    let request = |defaults: Value| {
        let mut changed = fields(&defaults);
        let is_changed = changed.keys().any(|field| old[field] != new[field]);
        changed.retain(|field, _| !old[field].is_null() || !new[field].is_null());
        changed
            .iter_mut()
            .filter(|(field, _)| !new[*field].is_null())
            .for_each(|(field, value)| *value = new[field].clone());
        changed.retain(|_, value| !value.is_null());
        (is_changed && !changed.is_empty()).then(|| json!({name: changed}))
    };
    Some([network, access].into_iter().chain(others).filter_map(request).collect())
}

/// Only the mode is sent: whether the creator is an administrator matters only when the cluster is made.
fn access_config(name: &str, old: &Value, new: &Value) -> Option<Vec<Value>> {
    let mode = new.get("authenticationMode").filter(|mode| old["authenticationMode"] != **mode);
    Some(Vec::from_iter(mode.map(|mode| json!({name: {"authenticationMode": mode}}))))
}

/// A group can move to another version of its template, and not to another template.
fn launch_template(name: &str, old: &Value, new: &Value) -> Option<Vec<Value>> {
    let is_same = new.is_object() && ["id", "name"].iter().all(|field| old[field] == new[field]);
    is_same.then(|| vec![json!({name: new})])
}

fn labels(name: &str, old: &Value, new: &Value) -> Option<Vec<Value>> {
    let removed: Vec<_> = fields(old).into_iter().map(|(name, _)| name).filter(|name| new[name].is_null()).collect();
    Some(vec![json!({name: without_blanks(fields(&json!({"addOrUpdateLabels": new, "removeLabels": removed})))})])
}

fn taints(name: &str, old: &Value, new: &Value) -> Option<Vec<Value>> {
    let stays = |taint: &Value| items(new).iter().any(|kept| ["key", "effect"].iter().all(|at| kept[at] == taint[at]));
    let removed: Vec<_> = items(old).iter().filter(|taint| !stays(taint)).collect();
    Some(vec![json!({name: without_blanks(fields(&json!({"addOrUpdateTaints": new, "removeTaints": removed})))})])
}
