//! What is recorded of each resource, so that it is found again whatever happens to the run.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Kind, Wanted};
use crate::backend::gcp::api::{Api, Link, RequestId};
use crate::backend::gcp::step::Step;
use crate::backend::gcp::tasks::{self, Action};
use crate::backend::gcp::values::{entries, is_set};
use crate::client::kubernetes::server_identity;
use crate::engine::baseline::Placeholder;
use crate::engine::{Failure, NodeInstance, Result};
use crate::state::Resource;

/// A disk outlives the image that it was made from.
const ONLY_COPIED: [&str; 3] = ["sourceImage", "sourceSnapshot", "sourceDisk"];

#[derive(Clone, Serialize, Deserialize)]
pub struct Held {
    pub kind: String,
    pub link: Link,
    /// What was last asked of Google, which the next install is compared with.
    pub body: Value,
    /// The configured project, if the resource is in it.
    pub project: Option<String>,
    /// The id of a create whose outcome is not known yet.
    pub intent: Option<RequestId>,
    /// The fields of an update that began and did not end.
    pub changing: Vec<String>,
    /// Another node made it.
    pub is_shared: bool,
}

impl Held {
    pub(super) fn new(step: &Step, kind: &Kind, wanted: &Wanted) -> Held {
        let project = step.config.project.clone().ok().filter(|project| project == wanted.link.project());
        let (link, body) = (wanted.link.clone(), wanted.body.clone());
        Held { kind: kind.label.into(), link, body, project, intent: None, changing: vec![], is_shared: false }
    }

    fn all(instance: &NodeInstance, kind: &Kind) -> impl Iterator<Item = Held> {
        let handles = instance.resources().into_values().map(|resource| resource.handle);
        handles.filter_map(|handle| serde_json::from_value(handle).ok()).filter(|held: &Held| held.kind == kind.label)
    }

    /// The record of a node that is leaving the blueprint while this one names the same resource.
    pub(super) fn of_predecessor(step: &Step, kind: &Kind, link: &Link) -> Result<Option<Held>> {
        let claims = step.context.other_owners(&link.identity())?.into_iter();
        let own = claims.filter(|claim| claim.deployment == *step.context.deployment_id());
        let leaving = own
            .filter_map(|claim| step.this().other(&claim.instance))
            .filter(|other| other.definition.revision_id != step.this().definition.revision_id);
        let mut records = leaving.flat_map(|other| Held::all(&other, kind).collect::<Vec<_>>());
        Ok(records.find(|held| held.link == *link && !held.is_shared))
    }

    /// Durably. `found` is the resource as Google has it, or null.
    pub(super) async fn record(&self, step: &Step, kind: &Kind, found: &Value) -> Result<()> {
        let known_as = match self.link.api {
            Api::Container => found["endpoint"].as_str().map(server_identity),
            Api::Monitoring => found["name"].as_str().map(|name| Link::of_name(Api::Monitoring, name).identity()),
            _ => None,
        };
        let identity = self.link.identity();
        let before = step.this().record().resources.get(&identity).map(|resource| resource.also_known_as.clone());
        let resource = Resource {
            description: kind.describe(&self.link),
            handle: serde_json::to_value(self).unwrap_or_default(),
            holds_data: kind.holds_data,
            within: self.surroundings().iter().map(Link::identity).collect(),
            also_known_as: known_as.map(|identity| vec![identity]).or(before).unwrap_or_default(),
        };
        step.context.claim(&identity, resource).await
    }

    /// What cannot be deleted, or is of no use, while this resource is there.
    fn surroundings(&self) -> Vec<Link> {
        let (link, project) = (&self.link, self.link.project());
        let named = |field: &str| self.body[field].as_str().filter(|name| !name.is_empty());
        let mut around = vec![Link::new(Api::ResourceManager, &["projects", project]), link.up(2), link.up(3)];
        around.extend(self.is_shared.then(|| link.clone()));
        match link.api {
            Api::Compute => references(&self.body, project, &mut around),
            Api::Container => {
                let location = link.after("locations").unwrap_or_default();
                let region = location.split('-').take(2).collect::<Vec<_>>().join("-");
                let places =
                    [("network", "global/networks".into()), ("subnetwork", format!("regions/{region}/subnetworks"))];
                around.extend(places.iter().filter_map(|(field, collection): &(_, String)| {
                    let name = named(field)?;
                    Link::of_reference(name, project).or(Link::of_reference(&format!("{collection}/{name}"), project))
                }));
            }
            api => around.extend(named("topic").or(named("parentName")).map(|name| Link::of_name(api, name))),
        }
        around
    }

    /// A key that was swapped for another project's must not make its resources look deleted.
    pub fn require_same_project(&self, step: &Step, may_move: bool) -> Result<()> {
        match (&self.project, &step.config.project) {
            (Some(recorded), Ok(now)) if recorded != now && !may_move => Err(Failure::Fatal(format!(
                "{} {} is in project `{recorded}`, but the configuration now names `{now}`; \
                 put it back, or move the node with `ctl install --replace {}`",
                self.kind,
                self.link.name(),
                step.this().node()
            ))),
            _ => Ok(()),
        }
    }
}

fn references(value: &Value, project: &str, found: &mut Vec<Link>) {
    match value {
        Value::String(reference) => found.extend(Link::of_reference(reference, project)),
        Value::Array(items) => items.iter().for_each(|item| references(item, project, found)),
        _ => entries(value)
            .filter(|(field, _)| *field != "metadata" && !ONLY_COPIED.contains(&field.as_str()))
            .for_each(|(_, value)| references(value, project, found)),
    }
}

/// The instance's resources of one kind.
pub fn held(step: &Step, kind: &Kind) -> Result<Vec<Held>> {
    let recorded: Vec<_> = Held::all(step.this(), kind).collect();
    if recorded.is_empty() && step.this().is_imported() && !step.is_external() {
        inherited(step, kind)
    } else {
        Ok(recorded)
    }
}

/// What Cloudify made of the inputs that the instance was imported with.
fn inherited(step: &Step, kind: &Kind) -> Result<Vec<Held>> {
    let record = step.this().record();
    let makes_it = |task: &str| matches!(tasks::find(task), Some(Action::Create(made)) if made.label == kind.label);
    let mut old = step.clone();
    let baseline = record.applied.steps.values().find(|applied| makes_it(&applied.implementation));
    // A baseline holds only digests of secrets, and none at all of a step that was undone.
    let is_known = |value: &Value| Placeholder::within(value).is_empty();
    let known = baseline.into_iter().flat_map(|applied| &applied.inputs).filter(|(_, value)| is_known(value));
    let mut inputs = step.properties.as_object().cloned().unwrap_or_default();
    inputs.extend(entries(&step.inputs).chain(known).map(|(name, value)| (name.clone(), value.clone())));
    inputs.retain(|_, value| is_set(value));
    old.inputs = inputs.into();

    let mut links = kind.links(&old)?;
    if let ([link], Some(own)) = (links.as_mut_slice(), step.stored("selfLink").as_str()) {
        let stored = Link::of_reference(own, link.project()).filter(|_| link.api == Api::Compute);
        *link = stored.unwrap_or(link.clone());
    }
    // A delete has not read the files that a body may need, and needs no body.
    let bodies = kind.wanted(&old).unwrap_or_default().into_iter().map(|wanted| wanted.body);
    let bodies = bodies.chain(std::iter::repeat(Value::Null));
    Ok(links.into_iter().zip(bodies).map(|(link, body)| Held::new(step, kind, &Wanted { link, body })).collect())
}
