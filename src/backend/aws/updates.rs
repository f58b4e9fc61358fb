//! The parameters that can change without replacing their resource.

use serde_json::{Value, json};

use super::context::AwsContext;
use super::kinds::{self, Kind};
use super::state::ResourceState;
use super::values::satisfies;
use crate::client::aws::Service;
use crate::sdk::json::{fields, get, items, text, without_blanks};
use crate::sdk::{Error, Result};
use crate::topology::Values;

/// How one parameter is changed in place.
pub struct Update {
    pub parameter: &'static str,
    action: &'static str,
    /// From the old and the new value, what the action takes. `None` if this change cannot be made in place.
    send: fn(&Value, &Value) -> Option<Value>,
    /// The name under which the action takes it.
    sent_as: &'static str,
}

/// The action takes the new value as it is. It has no way to say that there is none.
const fn set(parameter: &'static str, action: &'static str) -> Update {
    Update { parameter, action, send: |_, new| Some(new.clone()).filter(|new| !new.is_null()), sent_as: parameter }
}

pub const OF_INTERFACE: &[Update] = &[
    set("Groups", "ModifyNetworkInterfaceAttribute"),
    Update {
        send: |_, new| Some(json!({"Value": text(new).unwrap_or_default()})),
        ..set("Description", "ModifyNetworkInterfaceAttribute")
    },
];
pub const OF_INSTANCE: &[Update] =
    &[Update { sent_as: "Groups", ..set("SecurityGroupIds", "ModifyInstanceAttribute") }];
pub const OF_VOLUME: &[Update] = &[
    set("Size", "ModifyVolume"),
    set("VolumeType", "ModifyVolume"),
    set("Iops", "ModifyVolume"),
    set("Throughput", "ModifyVolume"),
];
pub const OF_ROLE: &[Update] = &[
    Update { sent_as: "PolicyDocument", ..set("AssumeRolePolicyDocument", "UpdateAssumeRolePolicy") },
    Update { send: |_, new| Some(text(new).unwrap_or_default().into()), ..set("Description", "UpdateRole") },
    set("MaxSessionDuration", "UpdateRole"),
];
pub const OF_CLUSTER: &[Update] = &[
    set("version", "UpdateClusterVersion"),
    set("logging", "UpdateClusterConfig"),
    Update { send: changed_fields, ..set("resourcesVpcConfig", "UpdateClusterConfig") },
];
pub const OF_NODE_GROUP: &[Update] = &[
    set("scalingConfig", "UpdateNodegroupConfig"),
    set("updateConfig", "UpdateNodegroupConfig"),
    Update { send: labels, ..set("labels", "UpdateNodegroupConfig") },
    Update { send: taints, ..set("taints", "UpdateNodegroupConfig") },
    set("version", "UpdateNodegroupVersion"),
    set("releaseVersion", "UpdateNodegroupVersion"),
];

fn changed_fields(old: &Value, new: &Value) -> Option<Value> {
    Some(new.as_object()?.clone().into_iter().filter(|(name, value)| old[name] != *value).collect())
}

fn labels(old: &Value, new: &Value) -> Option<Value> {
    let removed: Vec<_> = fields(old).into_iter().map(|(name, _)| name).filter(|name| new[name].is_null()).collect();
    Some(without_blanks(fields(&json!({"addOrUpdateLabels": new, "removeLabels": removed}))).into())
}

fn taints(old: &Value, new: &Value) -> Option<Value> {
    let stays = |taint: &Value| items(new).iter().any(|kept| ["key", "effect"].iter().all(|at| kept[at] == taint[at]));
    let removed: Vec<_> = items(old).iter().filter(|taint| !stays(taint)).collect();
    Some(without_blanks(fields(&json!({"addOrUpdateTaints": new, "removeTaints": removed}))).into())
}

/// Each action with its parameters.
type Actions = indexmap::IndexMap<(&'static str, &'static str), Values>;

/// How to get from `old` to `new` in place, or else the parameter that rules it out.
pub fn between(kind: &Kind, old: &Values, new: &Values) -> Result<Actions, String> {
    let mut actions = Actions::new();
    for name in old.keys().chain(new.keys()).filter(|name| old.get(*name) != new.get(*name)) {
        let update = kind.updates.iter().find(|update| update.parameter == name).ok_or(name)?;
        let value = (update.send)(get(old, name), get(new, name)).ok_or(name)?;
        // A volume takes one modification in hours, and these two take one parameter a request.
        let is_alone = ["ModifyNetworkInterfaceAttribute", "UpdateClusterConfig"].contains(&update.action);
        let request = actions.entry((update.action, if is_alone { update.parameter } else { "" })).or_default();
        request.insert(update.sent_as.into(), value);
    }
    Ok(actions)
}

/// Brings the parameters of a resource that is ready up to date.
pub async fn apply(
    aws: &AwsContext,
    kind: &Kind,
    state: &ResourceState,
    resource: &Value,
    wanted: &Values,
) -> Result<()> {
    let mut old = state.parameters.clone();
    if state.is_adopted {
        old = wanted.clone();
        for name in kind.updates.iter().map(|update| update.parameter) {
            if wanted.get(name).is_some_and(|asked| !satisfies(&resource[name], asked)) {
                old.insert(name.into(), resource[name].clone());
            }
        }
    }
    let id = state.id.as_deref().unwrap_or_default();
    let actions = between(kind, &old, wanted).map_err(|name| {
        Error::fatal(format!("`{name}` of {} {id} cannot be changed in place", kind.noun))
            .advise(format!("give `--replace {}` to make a new one", aws.this().node()))
    })?;
    for ((action, _), parameters) in actions {
        let mut request = kind.request(action, kind.id, id, wanted);
        request.parameters.extend(parameters);
        let reply = aws.cloud().await?.change(&request, &[]).await?;
        await_eks_update(aws, kind, &request.parameters, reply).await?;
    }
    Ok(())
}

/// A failed update leaves its cluster or node group active, so only the update itself tells.
async fn await_eks_update(aws: &AwsContext, kind: &Kind, subject: &Values, mut reply: Value) -> Result<()> {
    let names = if *kind == kinds::CLUSTER {
        json!({"name": get(subject, "name")})
    } else {
        json!({"name": get(subject, "clusterName"), "nodegroupName": get(subject, "nodegroupName")})
    };
    let mut request = Service::Eks.request("DescribeUpdate", names);
    request.parameters.insert("updateId".into(), reply["update"]["id"].clone());
    let mut poll = aws.poll();
    loop {
        match reply["update"]["status"].as_str() {
            Some("InProgress") => poll.wait(format!("the {} is being updated", kind.noun)).await?,
            Some(status @ ("Failed" | "Cancelled")) => {
                let reason = text(&reply["update"]["errors"][0]["errorMessage"]).unwrap_or_else(|| status.into());
                return Err(Error::fatal(format!("the update of the {} failed", kind.noun)).because(reason));
            }
            _ => return Ok(()),
        }
        reply = aws.cloud().await?.read(&request).await?;
    }
}
