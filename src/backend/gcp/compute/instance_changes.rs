//! What changes on a virtual machine, and how.

use http::Method;
use serde_json::{Value, json};

use super::instance::{as_items, by_key};
use super::parts::{self, Part};
use super::storage::{SET_LABELS, exchange_policies, gigabytes, resizing};
use crate::backend::gcp::api::{Request, ResourcePath};
use crate::backend::gcp::resource::{Asked, Edit, Proposal, Row, Update, in_place, replaced, stopped};
use crate::backend::gcp::values::{is_same, pruned, set_at, text, texts};
use crate::sdk::Result;
use crate::sdk::changes::Effect;
use crate::sdk::json::{entries, fields, items, overlay, pick};

const SSH_KEYS: &str = "ssh-keys";
const BOOT_DISK_SIZE: &str = "initializeParams.diskSizeGb";
/// The fields of a network interface that `updateNetworkInterface` takes, and what each needs.
const OF_INTERFACE: [(&str, Effect); 5] = [
    ("aliasIpRanges", Effect::InPlace),
    ("stackType", Effect::InPlace),
    ("network", Effect::Stop),
    ("subnetwork", Effect::Stop),
    ("networkIP", Effect::Stop),
];

/// What may need a stop comes last, so that the machine is down for as short a time as can be.
pub const CHANGES: &[Row] = &[
    SET_LABELS,
    in_place(&["metadata"], Update::Requests(set_metadata)),
    in_place(&["deletionProtection"], Update::Requests(set_deletion_protection)),
    in_place(&["description", "canIpForward"], Update::Requests(put)),
    in_place(&["resourcePolicies"], Update::Requests(exchange_policies)),
    in_place(
        &["shieldedInstanceIntegrityPolicy"],
        Update::Requests(|edit| patch(edit, "setShieldedInstanceIntegrityPolicy")),
    ),
    in_place(&["tags", "disks", "networkInterfaces"], Update::Own(|edit| Box::pin(exchange_parts(edit)))),
    stopped(&["machineType"], Update::verb("setMachineType", "machineType")),
    stopped(&["minCpuPlatform"], Update::Requests(set_platform)),
    stopped(&["guestAccelerators"], Update::verb("setMachineResources", "guestAccelerators")),
    stopped(
        &["scheduling"],
        Update::Requests(|edit| vec![Request::verb(edit.path, "setScheduling").body(edit.whole("scheduling"))]),
    ),
    stopped(&["serviceAccounts"], Update::Requests(set_account)),
    stopped(&["displayDevice"], Update::Requests(|edit| patch(edit, "updateDisplayDevice"))),
    stopped(&["shieldedInstanceConfig"], Update::Requests(|edit| patch(edit, "updateShieldedInstanceConfig"))),
    stopped(&["advancedMachineFeatures"], Update::Requests(put)),
    replaced(&[
        "confidentialInstanceConfig",
        "hostname",
        "instanceEncryptionKey",
        "keyRevocationActionType",
        "networkPerformanceConfig",
        "reservationAffinity",
    ]),
];

pub fn judge(proposal: &Proposal) -> Option<Effect> {
    let [from, to] = [proposal.from, proposal.to].map(|body| items(&body[proposal.field]));
    match proposal.field {
        "disks" => Some(of_disks(from, to)),
        "networkInterfaces" if from.len() != to.len() => Some(Effect::Replace),
        "networkInterfaces" => from.iter().zip(to).flat_map(|(from, to)| of_interface(from, to)).max(),
        _ => None,
    }
}

fn without(value: &Value, names: &[&str]) -> Value {
    let mut rest = value.clone();
    names.iter().for_each(|name| set_at(&mut rest, name, Value::Null));
    rest
}

fn of_disks(from: &[Value], to: &[Value]) -> Effect {
    let (Some((old_boot, old_rest)), Some((new_boot, new_rest))) = (from.split_first(), to.split_first()) else {
        return Effect::Replace;
    };
    let size = |disk: &Value| gigabytes(&disk["initializeParams"]["diskSizeGb"]);
    let fixed = |disk: &Value| without(disk, &["autoDelete", BOOT_DISK_SIZE]);
    // One that was made with the machine, such as a Local SSD, cannot be attached or detached like any other.
    let own = |disks: &[Value]| -> Vec<Value> {
        disks.iter().filter(|disk| disk["source"].is_null()).map(|disk| without(disk, &["autoDelete"])).collect()
    };
    if fixed(old_boot) != fixed(new_boot) || size(new_boot) < size(old_boot) {
        Effect::Replace
    } else if own(old_rest) != own(new_rest) {
        Effect::Unknown
    } else {
        Effect::InPlace
    }
}

fn is_changed(from: &Value, to: &Value) -> bool {
    from != to && !is_same(from, to) && !is_same(to, from)
}

fn of_interface<'a>(from: &'a Value, to: &'a Value) -> impl Iterator<Item = Effect> {
    let changed = entries(from).chain(entries(to)).map(|(name, _)| name.as_str());
    changed.filter(|name| is_changed(&from[name], &to[name])).map(|name| {
        let rest = |card: &Value| pruned(&without(&card[name][0], &["name", "natIP", "type"]));
        match OF_INTERFACE.iter().find(|(known, _)| *known == name) {
            Some((_, effect)) => *effect,
            None if name == "accessConfigs" && (rest(from) == rest(to) || to[name].is_null()) => Effect::InPlace,
            None if ["nicType", "queueCount"].contains(&name) => Effect::Replace,
            None => Effect::Unknown,
        }
    })
}

pub fn observe(asked: &Asked, found: &mut Value) {
    let Asked { sent, wanted, .. } = *asked;
    let is_ours = |tag: &&Value| [sent, wanted].iter().any(|body| items(&body["tags"]["items"]).contains(tag));
    found["tags"] = json!({"items": items(&found["tags"]["items"]).iter().filter(is_ours).collect::<Vec<_>>()});

    let (old, new, mut metadata) = (by_key(&sent["metadata"]), by_key(&wanted["metadata"]), by_key(&found["metadata"]));
    metadata.retain(|key, _| old.contains_key(key) || new.contains_key(key));
    if let Some(keys) = metadata.get_mut(SSH_KEYS) {
        let (present, ours) = (text(keys), [&old, &new].map(|metadata| lines(metadata.get(SSH_KEYS))).concat());
        let ours: indexmap::IndexSet<_> =
            ours.into_iter().filter(|key| present.lines().any(|one| one == key)).collect();
        *keys = Vec::from_iter(ours).join("\n").into();
    }
    found["metadata"] = json!({"items": as_items(metadata)});

    if wanted["serviceAccounts"][0]["email"] == "default"
        && let Some(email) = found.pointer_mut("/serviceAccounts/0/email")
        && text(email).ends_with("-compute@developer.gserviceaccount.com")
    {
        *email = "default".into();
    }
    found["disks"] = observed_disks(asked, found).into();
    found["networkInterfaces"] = observed_interfaces(asked, found).into();
}

fn lines(keys: Option<&Value>) -> Vec<String> {
    keys.and_then(Value::as_str).unwrap_or_default().lines().map(String::from).collect()
}

/// The disk of a machine that `asked` stands for.
fn attached<'a>(machine: &'a Value, asked: &Value) -> Option<&'a Value> {
    let id = ["source", "deviceName", "boot"].into_iter().find(|id| asked[id].is_string() || asked[id] == true)?;
    items(&machine["disks"]).iter().find(|disk| is_same(&disk[id], &asked[id]))
}

/// Google does not give back how a disk was made, so each that is there is taken to be as it was asked for.
fn observed_disks(asked: &Asked, found: &Value) -> Vec<Value> {
    let sent = items(&asked.sent["disks"]);
    let is_new = |disk: &&Value| disk["source"].is_string() && sent.iter().all(|old| old["source"] != disk["source"]);
    let observe = |disk: &Value| {
        let mut observed = disk.clone();
        match attached(found, disk) {
            Some(actual) if !disk["autoDelete"].is_null() => {
                observed["autoDelete"] = (actual["autoDelete"] == true).into()
            }
            None if disk["source"].is_string() => return None,
            _ => {}
        }
        Some(observed)
    };
    sent.iter().chain(items(&asked.wanted["disks"]).iter().skip(1).filter(is_new)).filter_map(observe).collect()
}

fn observed_interfaces(asked: &Asked, found: &Value) -> Vec<Value> {
    let observe = |(card, sent): (&Value, &Value)| {
        let mut card = card.clone();
        match card.pointer_mut("/accessConfigs/0") {
            // An address that was put back by hand has another name, which makes no difference.
            Some(access) => overlay(access, &pick(&fields(&sent["accessConfigs"][0]), &["name"]).into()),
            None if sent["accessConfigs"].is_array() && parts::is_access_removed(asked.gcp) => {
                overlay(&mut card, &json!({"accessConfigs": sent["accessConfigs"]}));
            }
            None => {}
        }
        card
    };
    items(&found["networkInterfaces"]).iter().zip(items(&asked.sent["networkInterfaces"])).map(observe).collect()
}

/// Entries and SSH keys that others have added stay.
fn set_metadata(edit: &Edit<'_>) -> Vec<Request> {
    let (old, new) = (by_key(&edit.old["metadata"]), by_key(&edit.new["metadata"]));
    let mut metadata = by_key(&edit.current["metadata"]);
    let (ours, mut keys) = (lines(new.get(SSH_KEYS)), lines(metadata.get(SSH_KEYS)));
    keys.retain(|key| !ours.contains(key) && !lines(old.get(SSH_KEYS)).contains(key));
    metadata.retain(|key, _| !old.contains_key(key));
    metadata.extend(new);
    if !keys.is_empty() {
        metadata.insert(SSH_KEYS.into(), [ours, keys].concat().join("\n").into());
    }
    let body = json!({"items": as_items(metadata), "fingerprint": edit.current["metadata"]["fingerprint"]});
    vec![Request::verb(edit.path, "setMetadata").body(body)]
}

fn set_deletion_protection(edit: &Edit<'_>) -> Vec<Request> {
    let is_protected = edit.new["deletionProtection"] == true;
    vec![Request::verb(edit.path, "setDeletionProtection").query("deletionProtection", is_protected.to_string())]
}

fn set_platform(edit: &Edit<'_>) -> Vec<Request> {
    let platform = edit.new["minCpuPlatform"].as_str().unwrap_or("Automatic");
    vec![Request::verb(edit.path, "setMinCpuPlatform").body(json!({"minCpuPlatform": platform}))]
}

fn set_account(edit: &Edit<'_>) -> Vec<Request> {
    vec![Request::verb(edit.path, "setServiceAccount").body(pruned(&edit.new["serviceAccounts"][0]))]
}

/// For a method that takes the edit's one field as a merge patch.
fn patch(edit: &Edit<'_>, verb: &'static str) -> Vec<Request> {
    let request = |field: &&str| Request::verb(edit.path, verb).by(Method::PATCH).body(edit.merge_patch_of(field));
    edit.fields.iter().map(request).collect()
}

/// `update` takes the whole machine. It must not restart one by itself.
fn put(edit: &Edit<'_>) -> Vec<Request> {
    let mut machine = edit.current.clone();
    for field in &edit.fields {
        let new = if edit.new[field].is_object() { edit.whole(field) } else { edit.new[field].clone() };
        set_at(&mut machine, field, new);
    }
    vec![Request::new(Method::PUT, edit.path).query("mostDisruptiveAllowedAction", "REFRESH").body(machine)]
}

fn parts_of(body: &Value, field: &str) -> Vec<Part> {
    let access = |(position, card): (usize, &Value)| {
        let access = card["accessConfigs"].get(0)?;
        let name = access["name"].as_str().unwrap_or("external-nat").into();
        Some(Part::Access { name, interface: format!("nic{position}"), address: access.get("natIP").map(text) })
    };
    match field {
        "tags" => texts(&body[field]["items"]).into_iter().map(Part::Tag).collect(),
        "disks" => {
            let with_source = items(&body[field]).iter().skip(1).filter(|disk| disk["source"].is_string());
            with_source.map(|disk| Part::Disk(without(disk, &["autoDelete"]))).collect()
        }
        _ => items(&body[field]).iter().enumerate().filter_map(access).collect(),
    }
}

/// What relationships have added stays.
async fn exchange_parts(edit: &Edit<'_>) -> Result<()> {
    if edit.has("networkInterfaces") {
        edit.perform_all(update_interfaces(edit)).await?;
    }
    for field in &edit.fields {
        let (old, new) = (parts_of(edit.old, field), parts_of(&edit.new, field));
        for part in old.iter().filter(|part| !new.contains(part)) {
            parts::set(edit.gcp, edit.path, part, false).await?;
        }
        for part in &new {
            if !matches!(part, Part::Access { .. }) || !parts::is_access_removed(edit.gcp) {
                parts::set(edit.gcp, edit.path, part, true).await?;
            }
        }
    }
    if edit.has("disks") { update_disks(edit).await } else { Ok(()) }
}

fn update_interfaces(edit: &Edit<'_>) -> Vec<Request> {
    let update = |(position, new): (usize, &Value)| {
        let [old, current] = [edit.old, &edit.current].map(|body| &body["networkInterfaces"][position]);
        let differs = |name: &&str| match &new[name] {
            Value::Null => *name == "aliasIpRanges" && !old[name].is_null(),
            new => is_changed(&current[name], new),
        };
        let names = OF_INTERFACE.map(|(name, _)| name);
        let is_moved = ["network", "subnetwork"].iter().any(differs);
        let sent = names.iter().filter(|name| differs(name) || is_moved && !new[**name].is_null());
        let mut body: Value = sent.map(|name| (*name, new.get(name).cloned().unwrap_or(json!([])))).collect();
        entries(&body).next()?;
        overlay(&mut body, &pick(&fields(current), &["fingerprint"]).into());
        let request = Request::verb(edit.path, "updateNetworkInterface").by(Method::PATCH);
        Some(request.query("networkInterface", format!("nic{position}")).body(body))
    };
    items(&edit.new["networkInterfaces"]).iter().enumerate().filter_map(update).collect()
}

async fn update_disks(edit: &Edit<'_>) -> Result<()> {
    let machine = edit.gcp.google().get(edit.path).await?;
    for disk in items(&edit.new["disks"]) {
        let Some(actual) = attached(&machine, disk) else { continue };
        if let Some(deletes) = disk["autoDelete"].as_bool().filter(|deletes| (actual["autoDelete"] == true) != *deletes)
        {
            let request = Request::verb(edit.path, "setDiskAutoDelete").query("autoDelete", deletes.to_string());
            edit.perform(request.query("deviceName", text(&actual["deviceName"]))).await?;
        }
        let size = &disk["initializeParams"]["diskSizeGb"];
        if !size.is_null()
            && let Some(path) = ResourcePath::of_reference(&text(&actual["source"]), edit.path.project())
            && gigabytes(&edit.gcp.google().get(&path).await?["sizeGb"]) < gigabytes(size)
        {
            edit.perform(resizing(&path, size)).await?;
        }
    }
    Ok(())
}
