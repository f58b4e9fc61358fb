//! What is particular to virtual machines.

use serde_json::{Value, json};

use super::compute::{guard, insert, key_of, link_of};
use super::world::*;

pub fn address(start: &str) -> Value {
    let number = serial();
    format!("{start}.{}.{}", number / 250 % 250, number % 250 + 1).into()
}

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
    require(name.contains("/machineTypes/e2-") || name.contains("/machineTypes/n1-"), format!("{name} is unknown"))
}

pub fn boot(resources: &mut Resources, key: &str, machine: &mut Value) -> Reply<()> {
    require_known_type(machine)?;
    require(machine["disks"][0]["boot"] == true, "the first disk must boot")?;
    let interface = &mut machine["networkInterfaces"][0];
    let is_automatic = find(resources, &key_of(&interface["network"]))?["autoCreateSubnetworks"] == true;
    require(is_automatic || interface.get("subnetwork").is_some(), "a custom network needs a subnetwork")?;
    merge(interface, &json!({"name": "nic0", "networkIP": address("10.0")}));
    if machine["disks"][0].get("initializeParams").is_some() {
        let disk = key.replace("/instances/", "/disks/");
        insert(resources, &disk, json!({"name": machine["name"], "sizeGb": "10"}))?;
        merge(&mut machine["disks"][0], &json!({"source": link_of(&disk), "deviceName": "persistent-disk-0"}));
    }
    machine["tags"]["fingerprint"] = fingerprint();
    machine["metadata"]["fingerprint"] = fingerprint();
    machine["labelFingerprint"] = fingerprint();
    set_status(machine, "RUNNING");
    Ok(())
}

pub fn custom(machine: &mut Value, verb: &str, call: &Call, body: &Value) -> Reply<()> {
    let (mut disks, status) = (list(&machine["disks"]), machine["status"].as_str().unwrap().to_string());
    let access = machine["networkInterfaces"][0]["accessConfigs"].get(0).cloned();
    match verb {
        "start" => set_status(machine, "RUNNING"),
        "stop" => set_status(machine, "TERMINATED"),
        "setMachineType" => {
            require(status == "TERMINATED", "the instance must be stopped")?;
            require_known_type(body)?;
            merge(machine, body);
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
