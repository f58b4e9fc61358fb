//! What relationships add to a resource and take out again: tags, disks, addresses, members and backends.

use http::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::instance::{self, ACCESS_NAME};
use super::{global, regional, zonal};
use crate::backend::gcp::api::{ApiResult, Request, ResourcePath, absent_if_not_found};
use crate::backend::gcp::context::{GcpContext, is_a, store, stored, targets};
use crate::backend::gcp::resource::listing;
use crate::backend::gcp::values::{last_segment, normalized, pruned, text, texts};
use crate::engine::{FieldDiff, NodeInstance, Preview};
use crate::sdk::json::{is_blank, items};
use crate::sdk::{Error, Result};
use crate::workflow::converge::Change;

/// Reads from a relationship's operation which resource gets which parts.
pub type Parts = fn(&GcpContext) -> Result<(ResourcePath, Vec<Part>)>;

/// One thing that is put into a resource. It is stored in a note, so it is part of the state format.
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

    fn describe(&self) -> String {
        match self {
            Part::Tag(tag) => format!("tag {tag}"),
            Part::Disk(disk) => format!("disk {}", text(&disk["deviceName"])),
            Part::Access { address, .. } => format!("address {}", address.as_deref().unwrap_or("(ephemeral)")),
            Part::Member(instance) => format!("member {}", last_segment(instance)),
            Part::Backend(group) => format!("backend {}", last_segment(group)),
        }
    }

    /// What tells whether `resource` has it: the members of a group, and otherwise the resource itself.
    async fn read(&self, gcp: &GcpContext, resource: &ResourcePath) -> ApiResult<Value> {
        if !matches!(self, Part::Member(_)) {
            return gcp.google().get(resource).await;
        }
        let listing = Request::verb(resource, "listInstances").body(json!({"instanceState": "ALL"}));
        Ok(gcp.google().list(listing, "items").await?.into())
    }

    /// As `read`, for a plan or a check. `None` if the resource is gone.
    async fn look(&self, gcp: &GcpContext, resource: &ResourcePath) -> ApiResult<Option<Value>> {
        if !matches!(self, Part::Member(_)) {
            return listing::look_up(gcp, resource).await;
        }
        match &*listing::shared(gcp, format!("members of {resource}"), self.read(gcp, resource)).await? {
            Value::Null => absent_if_not_found(self.read(gcp, resource).await),
            members => Ok(Some(members.clone())),
        }
    }

    /// The requests that put it into `resource` or take it out: none if that is so already. `current` is from `read`.
    fn requests(&self, resource: &ResourcePath, current: &Value, is_wanted: bool) -> Vec<Request> {
        let resolve = |url: &str| ResourcePath::of_reference(url, resource.project());
        let is_same = |url: &Value, other: &str| {
            *url == other || resolve(other).is_some_and(|path| resolve(&text(url)) == Some(path))
        };
        // The list with the item put in or taken out, if that changes it.
        let edited = |list: &Value, item: Value, is_it: &dyn Fn(&Value) -> bool| {
            let others = items(list).iter().filter(|other| !is_it(other)).cloned();
            let edited: Vec<_> = others.chain(is_wanted.then_some(item)).collect();
            (items(list).iter().any(is_it) != is_wanted).then_some(edited)
        };
        Vec::from_iter(match self {
            Part::Tag(tag) => {
                edited(&current["tags"]["items"], tag.as_str().into(), &|other| other == tag).map(|tags| {
                    let body = json!({"items": tags, "fingerprint": current["tags"]["fingerprint"]});
                    Request::verb(resource, "setTags").body(body)
                })
            }
            Part::Backend(group) => {
                let is_it = |backend: &Value| is_same(&backend["group"], group);
                edited(&current["backends"], json!({"group": group}), &is_it).map(|backends| {
                    let body = json!({"backends": backends, "fingerprint": current["fingerprint"]});
                    Request::new(Method::PATCH, resource).body(body)
                })
            }
            Part::Disk(disk) => {
                let is_it = |other: &&Value| match disk["source"].as_str() {
                    Some(source) => is_same(&other["source"], source),
                    None => other["deviceName"] == disk["deviceName"],
                };
                match (items(&current["disks"]).iter().find(is_it), is_wanted) {
                    (None, true) => Some(Request::verb(resource, "attachDisk").body(disk.clone())),
                    (Some(attached), false) => {
                        Some(Request::verb(resource, "detachDisk").query("deviceName", text(&attached["deviceName"])))
                    }
                    _ => None,
                }
            }
            Part::Member(instance) => {
                let verb = if is_wanted { "addInstances" } else { "removeInstances" };
                (items(current).iter().any(|member| is_same(&member["instance"], instance)) != is_wanted)
                    .then(|| Request::verb(resource, verb).body(json!({"instances": [{"instance": instance}]})))
            }
            Part::Access { name, interface, address } => {
                let card = items(&current["networkInterfaces"]).iter().find(|card| card["name"] == *interface);
                let present = card.and_then(|card| card["accessConfigs"].get(0));
                let request = |verb| Request::verb(resource, verb).query("networkInterface", interface);
                let delete =
                    |access: &Value| request("deleteAccessConfig").query("accessConfig", text(&access["name"]));
                let add = pruned(&json!({"name": name, "type": "ONE_TO_ONE_NAT", "natIP": address}));
                let fits = |access: &Value| address.as_ref().is_none_or(|address| access["natIP"] == *address);
                match present {
                    _ if !is_wanted => present.filter(|access| access["name"] == *name && fits(access)).map(delete),
                    Some(access) if fits(access) => None,
                    // An interface has room for one address only.
                    _ => {
                        return present.map(delete).into_iter().chain([request("addAccessConfig").body(add)]).collect();
                    }
                }
            }
        })
    }
}

/// The caller has locked `resource`.
pub async fn set(gcp: &GcpContext, resource: &ResourcePath, part: &Part, is_wanted: bool) -> ApiResult<()> {
    perform_all(gcp, part.requests(resource, &part.read(gcp, resource).await?, is_wanted)).await
}

async fn perform_all(gcp: &GcpContext, requests: Vec<Request>) -> ApiResult<()> {
    for request in requests {
        gcp.perform(request).await?;
    }
    Ok(())
}

/// Under which the source remembers what this relationship really added.
fn note_key(gcp: &GcpContext) -> String {
    let link = gcp.context.call().key.link.as_ref();
    link.map_or_else(|| "gcp parts".into(), |(_, name, target)| format!("gcp parts of {name} {target}"))
}

fn noted(gcp: &GcpContext) -> Option<Vec<(ResourcePath, Part)>> {
    serde_json::from_value(gcp.this().note(&note_key(gcp))?).ok()
}

pub async fn link(gcp: &GcpContext, read: Parts) -> Result<()> {
    let (resource, parts) = read(gcp)?;
    let _guard = gcp.lock(&resource).await?;
    let mut added = noted(gcp).unwrap_or_default();
    for part in parts {
        let requests = part.requests(&resource, &part.read(gcp, &resource).await?, true);
        let entry = (resource.clone(), part);
        if !requests.is_empty() && !added.contains(&entry) {
            added.push(entry);
        }
        gcp.this().set_note(&note_key(gcp), Some(json!(added)))?;
        gcp.context.flush().await?;
        perform_all(gcp, requests).await?;
    }
    Ok(refresh(gcp, &resource).await?)
}

/// Finds the parts that someone has taken out again.
pub async fn preview(gcp: &GcpContext, read: Parts) -> Result<Preview> {
    let ((resource, parts), mut preview) = (read(gcp)?, Preview::default());
    for part in parts {
        let Some(current) = listing::if_readable(gcp, "relationship", part.look(gcp, &resource)).await? else { break };
        let is_missing = current.is_none_or(|current| !part.requests(&resource, &current, true).is_empty());
        if is_missing && !(matches!(part, Part::Access { .. }) && is_access_removed(gcp)) {
            let path = format!("{} of {}", part.describe(), resource.name());
            preview.diffs.push(FieldDiff { path, old: Some("(missing)".into()), new: Some("(to be added)".into()) });
            preview.change = Change::InPlace;
        }
    }
    Ok(preview)
}

/// Whether an Access node takes this machine's external address away.
pub fn is_access_removed(gcp: &GcpContext) -> bool {
    let removers = gcp.context.instances().into_iter().filter(|other| other.record().state.exists());
    removers.flat_map(|other| targets(&other, "instance_remove_access_config")).any(|vm| vm.id() == gcp.this().id())
}

/// Takes out only what `link` put in.
pub async fn unlink(gcp: &GcpContext, read: Parts) -> Result<()> {
    let added = match noted(gcp) {
        None if gcp.this().is_imported() => {
            let (resource, parts) = read(gcp)?;
            parts.into_iter().map(|part| (resource.clone(), part)).collect()
        }
        noted => noted.unwrap_or_default(),
    };
    for (resource, part) in &added {
        let _guard = gcp.lock(resource).await?;
        absent_if_not_found(set(gcp, resource, part, false).await)?;
        absent_if_not_found(refresh(gcp, resource).await)?;
    }
    Ok(gcp.this().set_note(&note_key(gcp), None)?)
}

/// Brings up to date the runtime properties of whichever end of the relationship `resource` is.
async fn refresh(gcp: &GcpContext, resource: &ResourcePath) -> ApiResult<()> {
    let is_resource =
        |instance: &&_| ResourcePath::of_reference(&text(&stored(instance, "selfLink")), "").as_ref() == Some(resource);
    let Some(instance) = [gcp.this()].into_iter().chain(gcp.context.target()).find(is_resource) else { return Ok(()) };
    let mut found = gcp.google().get(resource).await?;
    match found["kind"].as_str() {
        Some("compute#instance") => instance::describe(instance, &mut found)?,
        // Google leaves out an empty list, and a null removes the old one.
        _ => found["backends"] = found["backends"].take(),
    }
    Ok(store(instance, &found)?)
}

/// The resource that an input names: an end of the relationship if one has that name, or else in `collection`.
fn named_resource(
    gcp: &GcpContext,
    input: &str,
    collection: Result<ResourcePath>,
    of_kind: &str,
) -> Result<ResourcePath> {
    let name = gcp.required(input)?;
    let mut ends = [gcp.this()].into_iter().chain(gcp.context.target());
    let end = ends.find(|end| stored(end, "name") == name.as_str() && stored(end, "kind") == of_kind);
    match end.and_then(|end| ResourcePath::of_reference(&text(&stored(end, "selfLink")), "")) {
        Some(path) => Ok(path),
        None => Ok(collection?.join(&[&name])),
    }
}

fn machine(gcp: &GcpContext) -> Result<ResourcePath> {
    named_resource(gcp, "instance_name", zonal(gcp, "instances"), "compute#instance")
}

pub fn tags(gcp: &GcpContext) -> Result<(ResourcePath, Vec<Part>)> {
    Ok((machine(gcp)?, texts(&gcp.inputs["tag"]).iter().map(|tag| Part::Tag(normalized(tag))).collect()))
}

pub fn disk(gcp: &GcpContext) -> Result<(ResourcePath, Vec<Part>)> {
    let disk = match gcp.input("disk_name") {
        Some(name) => json!({"deviceName": name}),
        None => gcp.required("disk").and(gcp.mapping("disk"))?,
    };
    Ok((machine(gcp)?, vec![Part::Disk(disk)]))
}

pub fn external_address(gcp: &GcpContext) -> Result<(ResourcePath, Vec<Part>)> {
    let is_address = |target: &&NodeInstance| ["Address", "ExternalIP"].iter().any(|name| is_a(target.types(), name));
    let target = gcp.context.target().filter(is_address);
    let target = target.ok_or_else(|| Error::fatal("the target must be an Address or an ExternalIP"))?;
    let properties = Value::from(target.properties()?);
    let address = match stored(target, "address") {
        Value::Null if properties["use_external_resource"] == true && is_blank(&properties["ip_address"]) => {
            return Err(Error::fatal(format!("`{}` is external, so it needs `ip_address`", target.node())));
        }
        Value::Null if properties["use_external_resource"] == true => Some(text(&properties["ip_address"])),
        address => address.as_str().map(String::from),
    };
    Ok((machine(gcp)?, vec![Part::access(address)]))
}

pub fn member(gcp: &GcpContext) -> Result<(ResourcePath, Vec<Part>)> {
    let group = named_resource(gcp, "instance_group_name", zonal(gcp, "instanceGroups"), "compute#instanceGroup")?;
    Ok((group, vec![Part::Member(gcp.required("instance_url")?)]))
}

pub fn backend(gcp: &GcpContext) -> Result<(ResourcePath, Vec<Part>)> {
    backend_in(gcp, global(gcp, "backendServices"))
}

pub fn region_backend(gcp: &GcpContext) -> Result<(ResourcePath, Vec<Part>)> {
    backend_in(gcp, regional(gcp, "backendServices"))
}

fn backend_in(gcp: &GcpContext, collection: Result<ResourcePath>) -> Result<(ResourcePath, Vec<Part>)> {
    let service = named_resource(gcp, "backend_service_name", collection, "compute#backendService")?;
    Ok((service, vec![Part::Backend(gcp.required("group_self_url")?)]))
}

pub async fn remove_access(gcp: &GcpContext) -> Result<()> {
    let resource = machine(gcp)?;
    let access =
        Part::Access { name: gcp.required("rule_name")?, interface: gcp.required("interface")?, address: None };
    let _guard = gcp.lock(&resource).await?;
    set(gcp, &resource, &access, false).await?;
    Ok(refresh(gcp, &resource).await?)
}
