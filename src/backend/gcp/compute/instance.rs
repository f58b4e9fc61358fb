//! A virtual machine: its body, its runtime properties, and what changes in place.

use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;
use serde_json::{Value, json};

use super::network::placement;
use super::parts::{self, Part};
use super::storage::SET_LABELS;
use super::{COMPUTE, power, zonal};
use crate::backend::gcp::api::{Request, ResourcePath};
use crate::backend::gcp::context::GcpContext;
use crate::backend::gcp::resource::Shape::AsIs;
use crate::backend::gcp::resource::{Edit, Kind, Naming, Update};
use crate::backend::gcp::values::{last_segment, text, texts};
use crate::engine::{NodeInstance, decode};
use crate::sdk::json::{is_blank, items};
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
    updates: &[
        SET_LABELS,
        (&["metadata"], Update::Own(|edit| Box::pin(set_metadata(edit)))),
        (&["tags", "disks", "networkInterfaces"], Update::Own(|edit| Box::pin(exchange_parts(edit)))),
        (
            &["machineType"],
            Update::Own(|edit| Box::pin(power::set_machine_type(edit.gcp, edit.path, &edit.new["machineType"]))),
        ),
    ],
    admits: |field, old, new| match field {
        "disks" => old[0] == new[0],
        "networkInterfaces" => ["network", "subnetwork"].iter().all(|place| old[0][place] == new[0][place]),
        _ => true,
    },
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
    let mut interface = placement(gcp)?;
    if gcp.inputs["external_ip"] == true {
        interface["accessConfigs"] = json!([{"type": "ONE_TO_ONE_NAT", "name": ACCESS_NAME}]);
    }
    body["networkInterfaces"] = json!([interface]);
    body["disks"] = disks(gcp, &body["disks"])?.into();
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

/// The boot disk comes first.
fn disks(gcp: &GcpContext, of_settings: &Value) -> Result<Vec<Value>> {
    let mut disks = items(&gcp.stored("gcp_disk")).to_vec();
    if disks.is_empty() {
        disks.extend(
            gcp.related("compute#disk").iter().map(|disk| disk["gcp_disk"].clone()).filter(|disk| !is_blank(disk)),
        );
    }
    if disks.is_empty() && gcp.input("image_id").is_none() {
        disks.extend_from_slice(items(of_settings));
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
        _ => return Err(Error::fatal("the instance is related to more than one boot disk")),
    }
    Ok(disks)
}

fn by_key(metadata: &Value) -> IndexMap<String, Value> {
    items(&metadata["items"]).iter().map(|item| (text(&item["key"]), item["value"].clone())).collect()
}

fn as_items(metadata: IndexMap<String, Value>) -> Vec<Value> {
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

/// Keys that others have set stay.
async fn set_metadata(edit: &Edit<'_>) -> Result<()> {
    let (old, new) = (by_key(&edit.old["metadata"]), by_key(&edit.new["metadata"]));
    let mut metadata = by_key(&edit.current["metadata"]);
    metadata.retain(|key, _| !old.contains_key(key));
    metadata.extend(new);
    let body = json!({"items": as_items(metadata), "fingerprint": edit.current["metadata"]["fingerprint"]});
    edit.perform(Request::verb(edit.path, "setMetadata").body(body)).await
}

/// What relationships have added stays.
async fn exchange_parts(edit: &Edit<'_>) -> Result<()> {
    let parts_of = |body: &Value| -> Vec<Part> {
        let tags = texts(&body["tags"]["items"]).into_iter().map(Part::Tag);
        let disks = items(&body["disks"]).iter().skip(1).cloned().map(Part::Disk);
        let access = body["networkInterfaces"][0].get("accessConfigs").map(|_| Part::access(None));
        tags.chain(disks).chain(access).collect()
    };
    let (old, new) = (parts_of(edit.old), parts_of(edit.new));
    let gone = old.iter().filter(|part| !new.contains(part)).map(|part| (part, false));
    let added = new.iter().filter(|part| !old.contains(part)).map(|part| (part, true));
    for (part, is_wanted) in gone.chain(added).collect::<Vec<_>>() {
        parts::set(edit.gcp, edit.path, part, is_wanted).await?;
    }
    Ok(())
}
