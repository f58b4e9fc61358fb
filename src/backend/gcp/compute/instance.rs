//! A virtual machine: its body and its runtime properties.

use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;
use serde_json::{Value, json};

use super::network::placement;
use super::{COMPUTE, instance_changes, power, zonal};
use crate::backend::gcp::api::ResourcePath;
use crate::backend::gcp::context::GcpContext;
use crate::backend::gcp::resource::Shape::AsIs;
use crate::backend::gcp::resource::{Kind, Naming, ResourceState};
use crate::backend::gcp::values::{last_segment, set_at, text, texts};
use crate::engine::{Level, NodeInstance, decode};
use crate::sdk::json::{is_blank, items, overlay};
use crate::sdk::{Error, Result};

pub const ACCESS_NAME: &str = "External NAT";
const DEFAULT_SCOPES: [&str; 2] =
    ["https://www.googleapis.com/auth/devstorage.read_write", "https://www.googleapis.com/auth/logging.write"];

pub const INSTANCE: Kind = Kind {
    label: "instance",
    collection: |gcp| zonal(gcp, "instances"),
    naming: Naming::Normalized,
    fields: &[("canIpForward", "can_ip_forward", AsIs)],
    complete,
    publish: |gcp, _, found| describe(gcp.this(), found),
    holds_data: true,
    protocol: &power::Machine,
    has_contents: true,
    changes: instance_changes::CHANGES,
    judge: instance_changes::judge,
    observe: instance_changes::observe,
    ..COMPUTE
};

/// The input `startup_script` as a mapping. `key` is the entry of the metadata that gets the script.
#[derive(Default, Deserialize)]
#[serde(default)]
struct StartupScript {
    key: Option<String>,
    #[serde(alias = "value")]
    script: Option<String>,
}

fn complete(gcp: &GcpContext, path: &ResourcePath, body: &mut Value) -> Result<()> {
    body["machineType"] = machine_type(path, &gcp.required("instance_type")?);
    let tags: IndexSet<_> = texts(&gcp.inputs["tags"]).into_iter().chain([path.name().into()]).collect();
    body["tags"] = json!({"items": tags});
    let own_disks = own_disks(gcp);
    if ResourceState::predates_settings(gcp, path) {
        let has_other_disks = !own_disks.is_empty() || gcp.input("image_id").is_some();
        leave_out(gcp, path, body, &["networkInterfaces", "disks"][..if has_other_disks { 2 } else { 1 }]);
    }
    body["networkInterfaces"] = interfaces(gcp, items(&body["networkInterfaces"]))?.into();
    body["disks"] = disks(gcp, own_disks, items(&body["disks"]))?.into();
    // An account in the settings stays: the default one may do more than the user means to allow.
    if body.get("serviceAccounts").is_none() {
        let scopes = gcp.inputs.get("scopes").map_or_else(|| json!(DEFAULT_SCOPES), |scopes| texts(scopes).into());
        body["serviceAccounts"] = json!([{"email": "default", "scopes": scopes}]);
    }
    body["metadata"] = json!({"items": as_items(metadata(gcp, path, &body["metadata"])?)});
    Ok(())
}

pub fn machine_type(instance: &ResourcePath, name: &str) -> Value {
    format!("zones/{}/machineTypes/{}", instance.after("zones").unwrap_or_default(), last_segment(name)).into()
}

/// These settings were not sent when the machine was made, and to send them now would move or replace it.
fn leave_out(gcp: &GcpContext, path: &ResourcePath, body: &mut Value, fields: &[&str]) {
    for field in fields.iter().filter(|field| !is_blank(&body[**field].take())) {
        let (name, node) = (path.name(), gcp.this().node());
        let warning =
            format!("instance {name} was made without `additional_settings.{field}`; `--replace {node}` applies it");
        gcp.context.say_once(Level::Warning, warning);
    }
}

/// The first is in the node's network, unless the settings name another.
fn interfaces(gcp: &GcpContext, of_settings: &[Value]) -> Result<Vec<Value>> {
    let (given, others) = of_settings.split_first().unwrap_or((&Value::Null, &[]));
    let is_placed = given.get("network").or(given.get("subnetwork")).is_some();
    let mut first = if is_placed { json!({}) } else { placement(gcp)? };
    if gcp.inputs["external_ip"] == true {
        first["accessConfigs"] = json!([{"type": "ONE_TO_ONE_NAT", "name": ACCESS_NAME}]);
    }
    overlay(&mut first, given);
    Ok([&[first], others].concat())
}

/// Those of the related Volumes.
fn own_disks(gcp: &GcpContext) -> Vec<Value> {
    let stored = items(&gcp.stored("gcp_disk")).to_vec();
    let related = gcp.related("compute#disk").into_iter().map(|disk| disk["gcp_disk"].clone());
    if stored.is_empty() { related.filter(|disk| !is_blank(disk)).collect() } else { stored }
}

/// The boot disk comes first. One that the settings describe is made from `image_id`, unless they name its source.
fn disks(gcp: &GcpContext, mut disks: Vec<Value>, of_settings: &[Value]) -> Result<Vec<Value>> {
    for mut disk in of_settings.iter().cloned() {
        let sources =
            [&disk["source"], &disk["initializeParams"]["sourceImage"], &disk["initializeParams"]["sourceSnapshot"]];
        if disk["boot"] == true
            && sources.iter().all(|source| source.is_null())
            && let Some(image) = gcp.input("image_id")
        {
            set_at(&mut disk, "initializeParams.sourceImage", image.into());
            disk["autoDelete"] = (disk["autoDelete"] != false).into();
        }
        disks.push(disk);
    }
    disks.sort_by_key(|disk| disk["boot"] != true);
    match (disks.iter().filter(|disk| disk["boot"] == true).count(), gcp.input("image_id")) {
        (0, Some(image)) => {
            disks.insert(0, json!({"boot": true, "autoDelete": true, "initializeParams": {"sourceImage": image}}));
        }
        (0, None) => {
            return Err(Error::fatal("an instance needs `image_id`, or a related Volume with `boot: true`"));
        }
        (1, _) => {}
        _ => return Err(Error::fatal("the instance has more than one boot disk")),
    }
    Ok(disks)
}

pub fn by_key(metadata: &Value) -> IndexMap<String, Value> {
    items(&metadata["items"]).iter().map(|item| (text(&item["key"]), item["value"].clone())).collect()
}

pub fn as_items(metadata: IndexMap<String, Value>) -> Vec<Value> {
    metadata.into_iter().map(|(key, value)| json!({"key": key, "value": text(&value)})).collect()
}

fn metadata(gcp: &GcpContext, path: &ResourcePath, of_settings: &Value) -> Result<IndexMap<String, Value>> {
    let mut metadata = by_key(of_settings);
    metadata.insert("bucket".into(), path.project().into());
    let given = metadata.get("ssh-keys").map(text);
    let keys: IndexSet<_> = given.into_iter().chain(texts(&gcp.stored("ssh_keys"))).collect();
    if !keys.is_empty() {
        metadata.insert("ssh-keys".into(), Vec::from_iter(keys).join("\n").into());
    }
    if gcp.properties["block_project_ssh_keys"] == true {
        metadata.insert("block-project-ssh-keys".into(), "true".into());
    }
    let StartupScript { key, script } = match &gcp.inputs["startup_script"] {
        Value::Null => StartupScript::default(),
        Value::String(script) => StartupScript { key: None, script: Some(script.clone()) },
        other => decode("`startup_script`", other)?,
    };
    if let Some(script) = gcp.text_file("startup_script")?.or(script) {
        metadata.insert(key.unwrap_or_else(|| "startup-script".into()), script.into());
    }
    Ok(metadata)
}

/// Adds the plugin's own runtime properties to an instance as Google has it.
pub fn describe(instance: &NodeInstance, found: &mut Value) -> Result<()> {
    let interface = &found["networkInterfaces"][0];
    let (private, public) = (interface["networkIP"].clone(), interface["accessConfigs"][0]["natIP"].clone());
    let prefers_public = instance.properties()?.get("use_public_ip") == Some(&true.into());
    found["ip"] = if prefers_public && !is_blank(&public) { public.clone() } else { private };
    found["public_ip_address"] = public;
    found["resource_id"] = found["name"].clone();
    found["machine_type"] = found["machineType"].as_str().map(last_segment).into();
    Ok(())
}
