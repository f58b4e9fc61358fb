//! What relationships add to a resource and take out again: tags, disks, addresses, members and backends.

use http::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::instance::{self, ACCESS_NAME};
use super::{global, regional, zonal};
use crate::backend::gcp::api::{Link, Request, Result, absent_if_not_found};
use crate::backend::gcp::step::{Step, is_a, store, stored};
use crate::backend::gcp::values::{is_set, items, normalized, pruned, text, texts};
use crate::engine::{self, Failure};

/// Reads from a relationship's operation which resource gets which parts.
pub type Parts = fn(&Step) -> engine::Result<(Link, Vec<Part>)>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Tag(String),
    /// In the form that `attachDisk` takes.
    Disk(Value),
    /// With no `address`, an ephemeral one.
    Access {
        name: String,
        interface: String,
        address: Option<String>,
    },
    Member(String),
    Backend(String),
}

impl Part {
    pub fn access(address: Option<String>) -> Part {
        Part::Access { name: ACCESS_NAME.into(), interface: "nic0".into(), address }
    }

    /// The requests that put it into `owner` or take it out: none if that is so already.
    async fn requests(&self, step: &Step, owner: &Link, is_wanted: bool) -> Result<Vec<Request>> {
        let current = step.google().get(owner).await?;
        let resolve = |url: &str| Link::of_reference(url, owner.project());
        let is_same = |url: &Value, other: &str| {
            *url == other || resolve(other).is_some_and(|link| resolve(&text(url)) == Some(link))
        };
        // The list with the item put in or taken out, if that changes it.
        let edited = |list: &Value, item: Value, is_it: &dyn Fn(&Value) -> bool| {
            let others = items(list).iter().filter(|other| !is_it(other)).cloned();
            let edited: Vec<_> = others.chain(is_wanted.then_some(item)).collect();
            (items(list).iter().any(is_it) != is_wanted).then_some(edited)
        };
        Ok(Vec::from_iter(match self {
            Part::Tag(tag) => {
                edited(&current["tags"]["items"], tag.as_str().into(), &|other| other == tag).map(|tags| {
                    let body = json!({"items": tags, "fingerprint": current["tags"]["fingerprint"]});
                    Request::verb(owner, "setTags").body(body)
                })
            }
            Part::Backend(group) => {
                let is_it = |backend: &Value| is_same(&backend["group"], group);
                edited(&current["backends"], json!({"group": group}), &is_it).map(|backends| {
                    let body = json!({"backends": backends, "fingerprint": current["fingerprint"]});
                    Request::new(Method::PATCH, owner).body(body)
                })
            }
            Part::Disk(disk) => {
                let is_it = |other: &&Value| match disk["source"].as_str() {
                    Some(source) => is_same(&other["source"], source),
                    None => other["deviceName"] == disk["deviceName"],
                };
                match (items(&current["disks"]).iter().find(is_it), is_wanted) {
                    (None, true) => Some(Request::verb(owner, "attachDisk").body(disk.clone())),
                    (Some(attached), false) => {
                        Some(Request::verb(owner, "detachDisk").query("deviceName", text(&attached["deviceName"])))
                    }
                    _ => None,
                }
            }
            Part::Member(instance) => {
                let listing = Request::verb(owner, "listInstances").body(json!({"instanceState": "ALL"}));
                let members = step.google().list(listing, "items").await?;
                let verb = if is_wanted { "addInstances" } else { "removeInstances" };
                (members.iter().any(|member| is_same(&member["instance"], instance)) != is_wanted)
                    .then(|| Request::verb(owner, verb).body(json!({"instances": [{"instance": instance}]})))
            }
            Part::Access { name, interface, address } => {
                let card = items(&current["networkInterfaces"]).iter().find(|card| card["name"] == *interface);
                let present = card.and_then(|card| card["accessConfigs"].get(0));
                let request = |verb| Request::verb(owner, verb).query("networkInterface", interface);
                let delete =
                    |access: &Value| request("deleteAccessConfig").query("accessConfig", text(&access["name"]));
                let add = pruned(&json!({"name": name, "type": "ONE_TO_ONE_NAT", "natIP": address}));
                let fits = |access: &Value| address.as_ref().is_none_or(|address| access["natIP"] == *address);
                match present {
                    _ if !is_wanted => present.filter(|access| access["name"] == *name && fits(access)).map(delete),
                    Some(access) if fits(access) => None,
                    // An interface has room for one address only.
                    _ => {
                        return Ok(present
                            .map(delete)
                            .into_iter()
                            .chain([request("addAccessConfig").body(add)])
                            .collect());
                    }
                }
            }
        }))
    }
}

/// The caller has the turn of `owner`.
pub async fn set(step: &Step, owner: &Link, part: &Part, is_wanted: bool) -> Result {
    perform_all(step, part.requests(step, owner, is_wanted).await?).await
}

async fn perform_all(step: &Step, requests: Vec<Request>) -> Result {
    for request in requests {
        step.google().perform(request).await?;
    }
    Ok(())
}

/// Under which the source remembers what this relationship really added.
fn note_key(step: &Step) -> String {
    let link = step.context.call().key.link.as_ref();
    link.map_or_else(|| "gcp parts".into(), |(_, name, target)| format!("gcp parts of {name} {target}"))
}

fn noted(step: &Step) -> Option<Vec<(Link, Part)>> {
    serde_json::from_value(step.this().note(&note_key(step))?).ok()
}

pub async fn link(step: &Step, read: Parts) -> Result {
    let (owner, parts) = read(step)?;
    let _turn = step.turn(&owner).await;
    let mut added = noted(step).unwrap_or_default();
    for part in parts {
        let requests = part.requests(step, &owner, true).await?;
        let entry = (owner.clone(), part);
        if !requests.is_empty() && !added.contains(&entry) {
            added.push(entry);
        }
        step.this().set_note(&note_key(step), Some(json!(added)))?;
        step.context.flush().await?;
        perform_all(step, requests).await?;
    }
    refresh(step, &owner).await
}

/// Takes out only what `link` put in.
pub async fn unlink(step: &Step, read: Parts) -> Result {
    let added = match noted(step) {
        None if step.this().is_imported() => {
            let (owner, parts) = read(step)?;
            parts.into_iter().map(|part| (owner.clone(), part)).collect()
        }
        noted => noted.unwrap_or_default(),
    };
    for (owner, part) in &added {
        let _turn = step.turn(owner).await;
        absent_if_not_found(set(step, owner, part, false).await)?;
        absent_if_not_found(refresh(step, owner).await)?;
    }
    Ok(step.this().set_note(&note_key(step), None)?)
}

/// Brings up to date the runtime properties of whichever end of the relationship `owner` is.
async fn refresh(step: &Step, owner: &Link) -> Result {
    let is_owner = |instance: &&_| Link::of_reference(&text(&stored(instance, "selfLink")), "").as_ref() == Some(owner);
    let Some(instance) = [step.this()].into_iter().chain(step.context.target()).find(is_owner) else { return Ok(()) };
    let mut found = step.google().get(owner).await?;
    match found["kind"].as_str() {
        Some("compute#instance") => instance::describe(instance, &mut found)?,
        // Google leaves out an empty list, and a null removes the old one.
        _ => found["backends"] = found["backends"].take(),
    }
    Ok(store(instance, &found)?)
}

/// The resource that an input names: an end of the relationship if one has that name, or else in `collection`.
fn owner(step: &Step, input: &str, collection: engine::Result<Link>, of_kind: &str) -> engine::Result<Link> {
    let name = step.required(input)?;
    let mut ends = [step.this()].into_iter().chain(step.context.target());
    let end = ends.find(|end| stored(end, "name") == name.as_str() && stored(end, "kind") == of_kind);
    match end.and_then(|end| Link::of_reference(&text(&stored(end, "selfLink")), "")) {
        Some(link) => Ok(link),
        None => Ok(collection?.join(&[&name])),
    }
}

fn machine(step: &Step) -> engine::Result<Link> {
    owner(step, "instance_name", zonal(step, "instances"), "compute#instance")
}

pub fn tags(step: &Step) -> engine::Result<(Link, Vec<Part>)> {
    Ok((machine(step)?, texts(&step.inputs["tag"]).iter().map(|tag| Part::Tag(normalized(tag))).collect()))
}

pub fn disk(step: &Step) -> engine::Result<(Link, Vec<Part>)> {
    let disk = match step.input("disk_name") {
        Some(name) => json!({"deviceName": name}),
        None => step.required("disk").and(step.mapping("disk"))?,
    };
    Ok((machine(step)?, vec![Part::Disk(disk)]))
}

pub fn external_address(step: &Step) -> engine::Result<(Link, Vec<Part>)> {
    let is_address =
        |target: &&crate::engine::NodeInstance| ["Address", "ExternalIP"].iter().any(|name| is_a(target.types(), name));
    let target = step.context.target().filter(is_address);
    let target = target.ok_or_else(|| Failure::Fatal("the target must be an Address or an ExternalIP".into()))?;
    let properties = Value::from(target.properties()?);
    let address = match stored(target, "address") {
        Value::Null if properties["use_external_resource"] == true && !is_set(&properties["ip_address"]) => {
            return Err(Failure::Fatal(format!("`{}` is external, so it needs `ip_address`", target.node())));
        }
        Value::Null if properties["use_external_resource"] == true => Some(text(&properties["ip_address"])),
        address => address.as_str().map(String::from),
    };
    Ok((machine(step)?, vec![Part::access(address)]))
}

pub fn member(step: &Step) -> engine::Result<(Link, Vec<Part>)> {
    let group = owner(step, "instance_group_name", zonal(step, "instanceGroups"), "compute#instanceGroup")?;
    Ok((group, vec![Part::Member(step.required("instance_url")?)]))
}

pub fn backend(step: &Step) -> engine::Result<(Link, Vec<Part>)> {
    backend_in(step, global(step, "backendServices"))
}

pub fn region_backend(step: &Step) -> engine::Result<(Link, Vec<Part>)> {
    backend_in(step, regional(step, "backendServices"))
}

fn backend_in(step: &Step, collection: engine::Result<Link>) -> engine::Result<(Link, Vec<Part>)> {
    let service = owner(step, "backend_service_name", collection, "compute#backendService")?;
    Ok((service, vec![Part::Backend(step.required("group_self_url")?)]))
}

pub async fn remove_access(step: &Step) -> Result {
    let owner = machine(step)?;
    let access =
        Part::Access { name: step.required("rule_name")?, interface: step.required("interface")?, address: None };
    let _turn = step.turn(&owner).await;
    set(step, &owner, &access, false).await?;
    refresh(step, &owner).await
}
