//! What is particular to virtual machines.

use serde_json::{Value, json};

use super::compute::{guard, insert, key_of, link_of};
use super::world::*;

pub fn address(start: &str) -> Value {
    let number = serial();
    format!("{start}.{}.{}", number / 250 % 250, number % 250 + 1).into()
}

/// The methods whose descriptions say that they are only for a stopped instance.
const ONLY_WHEN_STOPPED: [&str; 7] = [
    "setMachineResources",
    "setMachineType",
    "setMinCpuPlatform",
    "setScheduling",
    "setServiceAccount",
    "updateDisplayDevice",
    "updateShieldedInstanceConfig",
];
const EPHEMERAL: &str = "198.51";

/// An ephemeral address is there only while the machine runs.
fn set_status(machine: &mut Value, status: &str) {
    machine["status"] = status.into();
    if let Some(access) = machine.pointer_mut("/networkInterfaces/0/accessConfigs/0")
        && access["natIP"].as_str().is_none_or(|address| address.starts_with(EPHEMERAL))
    {
        merge(access, &json!({"natIP": (status == "RUNNING").then(|| address(EPHEMERAL))}));
    }
}

fn require_known_type(body: &Value) -> Reply<()> {
    let name = body["machineType"].as_str().unwrap();
    require(
        ["e2", "n1", "c3"].iter().any(|series| name.contains(&format!("/machineTypes/{series}-"))),
        format!("{name} is unknown"),
    )
}

pub fn boot(resources: &mut Resources, key: &str, machine: &mut Value) -> Reply<()> {
    require_known_type(machine)?;
    require(machine["disks"][0]["boot"] == true, "the first disk must boot")?;
    for (at, interface) in machine["networkInterfaces"].as_array_mut().unwrap().iter_mut().enumerate() {
        if let Some(subnetwork) = interface.get("subnetwork") {
            interface["network"] = find(resources, &key_of(subnetwork))?["network"].clone();
        }
        let is_automatic = find(resources, &key_of(&interface["network"]))?["autoCreateSubnetworks"] == true;
        require(is_automatic || interface.get("subnetwork").is_some(), "a custom network needs a subnetwork")?;
        let own = interface.get("networkIP").cloned().unwrap_or_else(|| address("10.0"));
        merge(interface, &json!({"name": format!("nic{at}"), "networkIP": own, "fingerprint": fingerprint()}));
    }
    // "[Input Only]", of `AttachedDisk.initializeParams`.
    if let Some(given) = machine["disks"][0].as_object_mut().unwrap().remove("initializeParams") {
        let disk = key.replace("/instances/", "/disks/");
        let size = given.get("diskSizeGb").cloned().unwrap_or("10".into());
        let mut made = json!({"name": machine["name"], "sizeGb": size});
        merge(&mut made, &json!({"sourceImage": given["sourceImage"]}));
        insert(resources, &disk, made)?;
        merge(&mut machine["disks"][0], &json!({"source": link_of(&disk), "deviceName": "persistent-disk-0"}));
    }
    if machine["machineType"].as_str().unwrap().ends_with("-lssd") {
        machine["disks"].as_array_mut().unwrap().push(json!({"type": "SCRATCH", "deviceName": "local-ssd-0"}));
    }
    machine["tags"]["fingerprint"] = fingerprint();
    machine["metadata"]["fingerprint"] = fingerprint();
    set_status(machine, "RUNNING");
    Ok(())
}

pub fn custom(machine: &mut Value, verb: &str, call: &Call, body: &Value) -> Reply<()> {
    let (mut disks, status) = (list(&machine["disks"]), machine["status"].as_str().unwrap().to_string());
    let access = machine["networkInterfaces"][0]["accessConfigs"].get(0).cloned();
    require(status == "TERMINATED" || !ONLY_WHEN_STOPPED.contains(&verb), "the instance must be stopped")?;
    match verb {
        "start" => set_status(machine, "RUNNING"),
        "stop" => {
            // "This property is required if the instance has any attached Local SSD disks."
            let has_local_disk = disks.iter().any(|disk| disk["type"] == "SCRATCH");
            require(!has_local_disk || call.query.contains_key("discardLocalSsd"), "it needs discardLocalSsd")?;
            set_status(machine, "TERMINATED");
        }
        "setMachineType" => require_known_type(body).map(|()| merge(machine, body))?,
        "setMinCpuPlatform" | "setMachineResources" => merge(machine, body),
        "setScheduling" => machine["scheduling"] = body.clone(),
        "setServiceAccount" => machine["serviceAccounts"] = json!([body]),
        "updateDisplayDevice" => merge(machine, &json!({"displayDevice": body})),
        "updateShieldedInstanceConfig" => merge(machine, &json!({"shieldedInstanceConfig": body})),
        "setShieldedInstanceIntegrityPolicy" => merge(machine, &json!({"shieldedInstanceIntegrityPolicy": body})),
        "setDeletionProtection" => machine["deletionProtection"] = (call.query["deletionProtection"] == "true").into(),
        "setDiskAutoDelete" => {
            let disk = disks.iter_mut().find(|disk| disk["deviceName"] == call.query["deviceName"]).unwrap();
            disk["autoDelete"] = (call.query["autoDelete"] == "true").into();
            machine["disks"] = disks.into();
        }
        "updateNetworkInterface" => {
            let moves = ["network", "subnetwork", "networkIP"].iter().any(|field| body.get(field).is_some());
            require(status == "TERMINATED" || !moves, "the instance must be stopped")?;
            let interface = &mut machine["networkInterfaces"][0];
            guard(interface, "fingerprint", body)?;
            let guarded = json!({"fingerprint": interface["fingerprint"]});
            [body, &guarded].into_iter().for_each(|change| merge(interface, change));
        }
        "setTags" | "setMetadata" => {
            let holder = &mut machine[if verb == "setTags" { "tags" } else { "metadata" }];
            guard(holder, "fingerprint", body)?;
            holder["items"] = body["items"].clone();
        }
        "attachDisk" => {
            require(disks.iter().all(|disk| disk["source"] != body["source"]), "it is attached already")?;
            disks.push(body.clone());
            machine["disks"] = disks.into();
        }
        "detachDisk" => {
            let at = disks.iter().position(|disk| disk["deviceName"] == call.query["deviceName"]);
            require(at.is_some_and(|at| at > 0), "no such data disk")?;
            disks.remove(at.unwrap());
            machine["disks"] = disks.into();
        }
        "addAccessConfig" => {
            require(access.is_none() && call.query["networkInterface"] == "nic0", "there is no room for an address")?;
            machine["networkInterfaces"][0]["accessConfigs"] = json!([body]);
            set_status(machine, &status);
        }
        "deleteAccessConfig" => {
            require(access.is_some_and(|access| access["name"] == call.query["accessConfig"]), "no such address")?;
            merge(&mut machine["networkInterfaces"][0], &json!({"accessConfigs": null}));
        }
        _ => return refuse(400, "unknownMethod", verb),
    }
    Ok(())
}

/// `instances.update`, with no restart allowed.
pub fn update(machine: &mut Value, body: &Value) -> Reply<()> {
    let needs_stop = machine["advancedMachineFeatures"] != body["advancedMachineFeatures"];
    require(!needs_stop || machine["status"] == "TERMINATED", "the update needs a restart")?;
    guard(machine, "fingerprint", body)?;
    for field in ["advancedMachineFeatures", "canIpForward", "description"] {
        merge(machine, &json!({field: null}));
        merge(machine, &json!({field: body[field]}));
    }
    Ok(())
}
