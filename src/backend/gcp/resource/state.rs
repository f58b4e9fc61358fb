//! What is recorded of each resource, so that it is found again whatever happens to the run.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::compare::{Asked, deviations};
use super::{Kind, Wanted};
use crate::backend::gcp::api::{Api, RequestId, ResourcePath, SCHEME};
use crate::backend::gcp::context::GcpContext;
use crate::backend::gcp::values::{at, is_same, region_of, set_at};
use crate::client::kubernetes::server_identity;
use crate::engine::baseline::Placeholder;
use crate::sdk::changes::with_additions;
use crate::sdk::claims::{Claims, Description, Managed, Owner};
use crate::sdk::json::{entries, fields, without_blanks};
use crate::sdk::{Error, Result};
use crate::topology::Values;

/// A disk outlives the image that it was made from.
const ONLY_COPIED: [&str; 3] = ["sourceImage", "sourceSnapshot", "sourceDisk"];
/// The fields that can use a reserved address by its number.
const ADDRESSES: [&str; 3] = ["IPAddress", "natIP", "networkIP"];

/// One resource that an instance claims. It is stored, so it is part of the state format.
#[derive(Clone, Serialize, Deserialize)]
pub struct ResourceState {
    /// The label of its `Kind`.
    pub kind: String,
    #[serde(rename = "link")]
    pub path: ResourcePath,
    /// What was last asked of Google, which the next install is compared with.
    pub body: Value,
    /// The configured project, if the resource is in it.
    pub project: Option<String>,
    /// The id of a create whose outcome is not known yet.
    pub intent: Option<RequestId>,
    /// The fields of an update that began and did not end.
    pub changing: Vec<String>,
    /// Those fields, as that update was sending them. ctl 0.1.0 stored none.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub sending: Value,
    /// Another node made it.
    pub is_shared: bool,
    /// The fields of `body` that Google showed otherwise once they had been sent, with what it showed. While they stay
    /// so, they have not drifted. ctl 0.1.0 stored none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accepted: Option<Values>,
    /// False if ctl 0.1.0 or Cloudify made it. They sent some settings otherwise, and the resource stays as they made it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_sent_as_written: bool,
}

impl Managed for ResourceState {
    const SCHEME: &'static str = SCHEME;

    /// The body of a shared resource was never sent, so it says nothing of what Google has.
    fn is_inheritable(&self) -> bool {
        !self.is_shared
    }
}

impl GcpContext {
    pub fn claims(&self) -> Claims<'_, ResourceState> {
        self.context.claims()
    }
}

impl ResourceState {
    pub(super) fn new(gcp: &GcpContext, kind: &Kind, wanted: &Wanted) -> ResourceState {
        ResourceState {
            kind: kind.label.into(),
            path: wanted.path.clone(),
            body: wanted.body.clone(),
            project: gcp.config.project.clone().ok().filter(|project| project == wanted.path.project()),
            intent: None,
            changing: vec![],
            sending: Value::Null,
            is_shared: false,
            accepted: Some(Values::new()),
            is_sent_as_written: !ResourceState::predates_settings(gcp, &wanted.path),
        }
    }

    /// Whether the resource at `path` is one of which `is_sent_as_written` is false.
    pub fn predates_settings(gcp: &GcpContext, path: &ResourcePath) -> bool {
        ResourceState::earlier(gcp, path).map_or(gcp.this().is_imported(), |state| !state.is_sent_as_written)
    }

    /// The instance's own record of a resource, or the one that it is about to inherit.
    pub fn earlier(gcp: &GcpContext, path: &ResourcePath) -> Option<ResourceState> {
        match gcp.claims().owner(&path.identity()) {
            Ok(Owner::This(state) | Owner::Predecessor(state)) => Some(state),
            _ => None,
        }
    }

    /// Takes `found` for what Google makes of `body`.
    pub(super) fn accept(&mut self, gcp: &GcpContext, kind: &Kind, found: &Value) {
        let actual = kind.observed(&Asked { gcp, sent: &self.body, wanted: &self.body }, found);
        self.accepted = Some(deviations(kind, &self.body, &actual));
    }

    /// For an update of `fields` that is about to be sent.
    pub(super) fn begin_update(&mut self, fields: Vec<String>, wanted: &Wanted) {
        self.sending = Value::Null;
        fields.iter().for_each(|field| set_at(&mut self.sending, field, at(&wanted.body, field).clone()));
        self.changing = fields;
    }

    /// Takes into `body` what an update that did not end has added to `found`.
    pub(super) fn catch_up(&mut self, gcp: &GcpContext, kind: &Kind, found: &Value) {
        if self.sending.is_null() {
            return;
        }
        let mut unfinished = self.body.clone();
        self.changing.iter().for_each(|field| set_at(&mut unfinished, field, at(&self.sending, field).clone()));
        let actual = kind.observed(&Asked { gcp, sent: &self.body, wanted: &unfinished }, found);
        self.body = with_additions(&self.body, &self.sending, &actual, is_same);
    }

    /// For an operation that changes a field apart from the blueprint: its value in `found` holds until the blueprint's own changes.
    pub async fn hold(mut self, gcp: &GcpContext, kind: &Kind, field: &str, found: &Value) -> Result<()> {
        if self.accepted.is_none() {
            self.accept(gcp, kind, found);
        }
        self.accepted.get_or_insert_default().insert(field.into(), found[field].clone());
        self.record(gcp, kind, found).await
    }

    /// The state of a node that is leaving the blueprint while this one names the same resource.
    pub(super) fn of_predecessor(gcp: &GcpContext, kind: &Kind, path: &ResourcePath) -> Result<Option<ResourceState>> {
        let inherited = gcp.claims().predecessor(&path.identity())?;
        Ok(inherited.filter(|state| state.kind == kind.label && state.path == *path))
    }

    /// Durably. `found` is the resource as Google has it, or null.
    pub(super) async fn record(&self, gcp: &GcpContext, kind: &Kind, found: &Value) -> Result<()> {
        let known_as = match self.path.api {
            Api::Container => found["endpoint"].as_str().map(server_identity),
            Api::Monitoring => {
                found["name"].as_str().map(|name| ResourcePath::of_name(Api::Monitoring, name).identity())
            }
            Api::Compute if kind.label == "address" => {
                found["address"].as_str().map(|number| address_path(self.path.project(), number).identity())
            }
            _ => None,
        };
        let identity = self.path.identity();
        let before = gcp.this().record().resources.get(&identity).map(|resource| resource.also_known_as.clone());
        let description = Description {
            name: kind.describe(&self.path),
            holds_data: kind.holds_data,
            within: self.surroundings().iter().map(ResourcePath::identity).collect(),
            also_known_as: known_as.map(|identity| vec![identity]).or(before).unwrap_or_default(),
        };
        gcp.claims().record(&identity, self, description).await
    }

    /// What cannot be deleted, or is of no use, while this resource is there.
    fn surroundings(&self) -> Vec<ResourcePath> {
        let (path, project) = (&self.path, self.path.project());
        let named = |field: &str| self.body[field].as_str().filter(|name| !name.is_empty());
        let mut around = vec![ResourcePath::new(Api::ResourceManager, &["projects", project]), path.up(2), path.up(3)];
        if self.is_shared {
            around.push(path.clone());
        }
        match path.api {
            Api::Compute => references(&self.body, project, &mut around),
            Api::Container => {
                let region = region_of(path.after("locations").unwrap_or_default());
                let places =
                    [("network", "global/networks".into()), ("subnetwork", format!("regions/{region}/subnetworks"))];
                around.extend(places.iter().filter_map(|(field, collection): &(_, String)| {
                    let name = named(field)?;
                    ResourcePath::of_reference(name, project)
                        .or(ResourcePath::of_reference(&format!("{collection}/{name}"), project))
                }));
            }
            api => around.extend(named("topic").or(named("parentName")).map(|name| ResourcePath::of_name(api, name))),
        }
        around
    }

    /// A key that was swapped for another project's must not make its resources look deleted.
    pub fn require_same_project(&self, gcp: &GcpContext, may_move: bool) -> Result<()> {
        match (&self.project, &gcp.config.project) {
            (Some(recorded), Ok(now)) if recorded != now && !may_move => {
                let (kind, name, node) = (&self.kind, self.path.name(), gcp.this().node());
                let message =
                    format!("{kind} {name} is in project `{recorded}`, but the configuration now names `{now}`");
                Err(Error::fatal(message)
                    .advise(format!("put it back, or move the node with `ctl install --replace {node}`")))
            }
            _ => Ok(()),
        }
    }
}

fn references(value: &Value, project: &str, found: &mut Vec<ResourcePath>) {
    match value {
        Value::String(reference) => found.extend(ResourcePath::of_reference(reference, project)),
        Value::Array(items) => items.iter().for_each(|item| references(item, project, found)),
        _ => {
            for (field, value) in entries(value) {
                match value.as_str() {
                    _ if field == "metadata" || ONLY_COPIED.contains(&field.as_str()) => {}
                    Some(number) if ADDRESSES.contains(&field.as_str()) && number.parse::<IpAddr>().is_ok() => {
                        found.push(address_path(project, number));
                    }
                    _ => references(value, project, found),
                }
            }
        }
    }
}

/// How a reserved address is known to what has only its number.
fn address_path(project: &str, number: &str) -> ResourcePath {
    ResourcePath::new(Api::Compute, &["projects", project, "addressNumbers", number])
}

/// The instance's resources of one kind.
pub fn claimed(gcp: &GcpContext, kind: &Kind) -> Result<Vec<ResourceState>> {
    let all = gcp.claims().all()?.into_iter().map(|claimed| claimed.state);
    let recorded: Vec<_> = all.filter(|state| state.kind == kind.label).collect();
    if recorded.is_empty() && gcp.this().is_imported() && !gcp.is_external() {
        imported(gcp, kind)
    } else {
        Ok(recorded)
    }
}

/// What Cloudify made of the inputs that the instance was imported with.
fn imported(gcp: &GcpContext, kind: &Kind) -> Result<Vec<ResourceState>> {
    let record = gcp.this().record();
    let makes_it = |task: &str| (gcp.tasks.creates)(task).is_some_and(|made| made.label == kind.label);
    let mut old = gcp.clone();
    let baseline = record.applied.steps.values().find(|applied| makes_it(&applied.implementation));
    // A baseline holds only digests of secrets, and none at all of a step that was undone.
    let is_known = |value: &Value| Placeholder::within(value).is_empty();
    let known = baseline.into_iter().flat_map(|applied| &applied.inputs).filter(|(_, value)| is_known(value));
    let mut inputs = fields(&gcp.properties);
    inputs.extend(entries(&gcp.inputs).chain(known).map(|(name, value)| (name.clone(), value.clone())));
    old.inputs = without_blanks(inputs).into();

    let mut paths = kind.paths(&old)?;
    if let [path] = paths.as_mut_slice()
        && path.api == Api::Compute
        && let Some(url) = gcp.stored("selfLink").as_str()
        && let Some(stored) = ResourcePath::of_reference(url, path.project())
    {
        *path = stored;
    }
    // A delete has not read the files that a body may need, and needs no body.
    let bodies = kind.wanted(&old).unwrap_or_default().into_iter().map(|wanted| wanted.body);
    let bodies = bodies.chain(std::iter::repeat(Value::Null));
    Ok(paths
        .into_iter()
        .zip(bodies)
        .map(|(path, body)| ResourceState { accepted: None, ..ResourceState::new(gcp, kind, &Wanted { path, body }) })
        .collect())
}
