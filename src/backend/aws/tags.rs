//! Tags, which each service writes in its own way.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::cloud::Cloud;
use super::kinds::Kind;
use super::node::Node;
use super::values::{append, fields, get, list, text};
use crate::client::aws::Service;
use crate::engine::Result;
use crate::topology::Values;
use crate::topology::python::display;

pub type Tags = BTreeMap<String, String>;

/// Holds `Made::token`.
pub const TOKEN: &str = "ctl-id";
const SPECIFICATIONS: &str = "TagSpecifications";

/// From a mapping, or a list of `Key` and `Value`.
fn read(value: &Value) -> Tags {
    let shown = |value: &Value| if value.is_null() { String::new() } else { display(value) };
    match value {
        Value::Object(entries) => entries.iter().map(|(key, value)| (key.clone(), shown(value))).collect(),
        _ => list(value).iter().filter_map(|tag| Some((text(&tag["Key"])?, shown(&tag["Value"])))).collect(),
    }
}

fn as_list(tags: &Tags) -> Value {
    tags.iter().map(|(key, value)| json!({"Key": key, "Value": value})).collect()
}

pub fn of_resource(resource: &Value) -> Tags {
    ["Tags", "TagSet", "tags"].iter().flat_map(|name| read(&resource[name])).collect()
}

/// The tags that the node asks for. Those among its parameters are taken out of them.
pub fn take(node: &Node, kind: &Kind, parameters: &mut Values) -> Result<Tags> {
    let (deployment, instance) = (node.context.deployment_id(), node.this().id());
    let mut tags = Tags::new();
    if node.is_set("cloudify_tagging") {
        tags.extend(read(&node.context.resource_tags()?));
        tags.insert("CreatedBy".into(), format!("default_tenant-{deployment}-{instance}"));
        tags.insert("Name".into(), format!("{}_{instance}", node.this().node()));
    }
    let specifications = parameters.shift_remove(SPECIFICATIONS).unwrap_or_default();
    let is_own = |specification: &&Value| text(&specification["ResourceType"]).is_none_or(|name| name == kind.name);
    let (own, others): (Vec<_>, Vec<_>) = list(&specifications).iter().partition(is_own);
    append(parameters, SPECIFICATIONS, others.into_iter().cloned());
    tags.extend(own.iter().flat_map(|specification| read(&specification["Tags"])));
    tags.extend(
        ["Tags", "tags"].iter().filter_map(|name| parameters.shift_remove(*name)).flat_map(|given| read(&given)),
    );
    tags.extend(read(&node.properties["Tags"]));
    if node.is_legacy() && (node.is_set("tags") || node.is_set("name")) {
        tags.extend(read(&node.properties["tags"]));
        tags.extend(text(&node.properties["name"]).map(|name| ("Name".into(), name)));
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
            let all = [own].into_iter().chain(list(get(parameters, SPECIFICATIONS)).iter().cloned()).collect();
            parameters.insert(SPECIFICATIONS.into(), all);
        }
        Service::Eks => _ = parameters.insert("tags".into(), json!(tags)),
        _ => _ = parameters.insert("Tags".into(), as_list(tags)),
    }
}

/// Tags that others have added stay.
pub async fn update(cloud: &Cloud, kind: &Kind, resource: &Value, old: &Tags, new: &Tags) -> Result<()> {
    let removed: Vec<_> = old.keys().filter(|key| !new.contains_key(*key)).collect();
    let (subject, set, unset) = match kind.service {
        Service::Ec2 => {
            let id = ["AllocationId", "KeyPairId", kind.id].iter().find_map(|name| text(&resource[name]));
            let keys: Vec<_> = removed.iter().map(|key| json!({"Key": key})).collect();
            let set = ("CreateTags", "Tags", as_list(new));
            (json!({"Resources": [id]}), set, ("DeleteTags", "Tags", json!(keys)))
        }
        Service::Eks => {
            let set = ("TagResource", "tags", json!(new));
            (json!({"resourceArn": arn(resource)}), set, ("UntagResource", "tagKeys", json!(removed)))
        }
        _ => {
            let set = ("TagRole", "Tags", as_list(new));
            (json!({"RoleName": resource["RoleName"]}), set, ("UntagRole", "TagKeys", json!(removed)))
        }
    };
    let is_added = new.iter().any(|(key, value)| old.get(key) != Some(value));
    for (action, name, tags) in [is_added.then_some(set), (!removed.is_empty()).then_some(unset)].into_iter().flatten()
    {
        let mut parameters = fields(&subject);
        parameters.insert(name.into(), tags);
        cloud.change(&kind.service.request(action, parameters), &[]).await?;
    }
    Ok(())
}

/// Of a role, a cluster or a node group.
pub fn arn(resource: &Value) -> Option<String> {
    ["Arn", "arn", "nodegroupArn"].iter().find_map(|name| text(&resource[name]))
}
