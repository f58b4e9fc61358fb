//! Tags, which each service writes in its own way.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::cloud::Cloud;
use super::context::AwsContext;
use super::kinds::Kind;
use crate::client::aws::Service;
use crate::sdk::Result;
use crate::sdk::json::{append, get, items, text};
use crate::topology::Values;
use crate::topology::python::display;

/// Tags by their keys.
pub type Tags = BTreeMap<String, String>;

/// Holds `ResourceState::token`.
pub const TOKEN: &str = "ctl-id";
const SPECIFICATIONS: &str = "TagSpecifications";

/// From a mapping, or a list of `Key` and `Value`.
pub fn read(value: &Value) -> Tags {
    let shown = |value: &Value| if value.is_null() { String::new() } else { display(value) };
    match value {
        Value::Object(entries) => entries.iter().map(|(key, value)| (key.clone(), shown(value))).collect(),
        _ => items(value).iter().filter_map(|tag| Some((text(&tag["Key"])?, shown(&tag["Value"])))).collect(),
    }
}

fn as_list(tags: &Tags) -> Value {
    tags.iter().map(|(key, value)| json!({"Key": key, "Value": value})).collect()
}

pub fn of_resource(resource: &Value) -> Tags {
    ["Tags", "TagSet", "tags"].iter().flat_map(|name| read(&resource[name])).collect()
}

/// The tags that the node asks for. Those among its parameters are taken out of them.
pub fn take(aws: &AwsContext, kind: &Kind, parameters: &mut Values) -> Result<Tags> {
    let (deployment, instance) = (aws.context.deployment_id(), aws.this().id());
    let mut tags = Tags::new();
    if aws.is_set("cloudify_tagging") {
        tags.extend(read(&aws.context.resource_tags()?));
        tags.insert("CreatedBy".into(), format!("default_tenant-{deployment}-{instance}"));
        tags.insert("Name".into(), format!("{}_{instance}", aws.this().node()));
    }
    let specifications = parameters.shift_remove(SPECIFICATIONS).unwrap_or_default();
    let is_own = |specification: &&Value| text(&specification["ResourceType"]).is_none_or(|name| name == kind.name);
    let (own, others): (Vec<_>, Vec<_>) = items(&specifications).iter().partition(is_own);
    append(parameters, SPECIFICATIONS, others.into_iter().cloned());
    tags.extend(own.iter().flat_map(|specification| read(&specification["Tags"])));
    tags.extend(
        ["Tags", "tags"].iter().filter_map(|name| parameters.shift_remove(*name)).flat_map(|given| read(&given)),
    );
    tags.extend(read(&aws.properties["Tags"]));
    if aws.is_legacy() && (aws.is_set("tags") || aws.is_set("name")) {
        tags.extend(read(&aws.properties["tags"]));
        tags.extend(text(&aws.properties["name"]).map(|name| ("Name".into(), name)));
        tags.extend(read(&json!({"resource_id": instance, "deployment_id": deployment})));
    }
    Ok(tags)
}

/// Adds tags to the parameters of `Kind::create`.
pub fn put(kind: &Kind, tags: &Tags, parameters: &mut Values) {
    match kind.service {
        _ if tags.is_empty() => {}
        Service::Ec2 => {
            let own = json!({"ResourceType": kind.name, "Tags": as_list(tags)});
            let all = [own].into_iter().chain(items(get(parameters, SPECIFICATIONS)).iter().cloned()).collect();
            parameters.insert(SPECIFICATIONS.into(), all);
        }
        Service::Eks => {
            parameters.insert("tags".into(), json!(tags));
        }
        _ => {
            parameters.insert("Tags".into(), as_list(tags));
        }
    }
}

/// Tags that others have added stay.
pub async fn update(cloud: &Cloud, kind: &Kind, resource: &Value, old: &Tags, new: &Tags) -> Result<()> {
    let removed: Vec<_> = old.keys().filter(|key| !new.contains_key(*key)).collect();
    let request = |action, parameters: Value| kind.service.request(action, parameters);
    let (set, unset) = match kind.service {
        Service::Ec2 => {
            let id = ["AllocationId", "KeyPairId", kind.id].iter().find_map(|name| text(&resource[name]));
            let keys: Vec<_> = removed.iter().map(|key| json!({"Key": key})).collect();
            (
                request("CreateTags", json!({"Resources": [id], "Tags": as_list(new)})),
                request("DeleteTags", json!({"Resources": [id], "Tags": keys})),
            )
        }
        Service::Eks => (
            request("TagResource", json!({"resourceArn": arn(resource), "tags": new})),
            request("UntagResource", json!({"resourceArn": arn(resource), "tagKeys": removed})),
        ),
        _ => (
            request("TagRole", json!({"RoleName": resource["RoleName"], "Tags": as_list(new)})),
            request("UntagRole", json!({"RoleName": resource["RoleName"], "TagKeys": removed})),
        ),
    };
    let actual = of_resource(resource);
    if new.iter().any(|(key, value)| old.get(key) != Some(value) || actual.get(key) != Some(value)) {
        cloud.change(&set, &[]).await?;
    }
    if !removed.is_empty() {
        cloud.change(&unset, &[]).await?;
    }
    Ok(())
}

/// Of a role, a cluster or a node group.
pub fn arn(resource: &Value) -> Option<String> {
    ["Arn", "arn", "nodegroupArn"].iter().find_map(|name| text(&resource[name]))
}
