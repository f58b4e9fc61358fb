//! The one path by which every kind of link is made and undone. A link that was there before is left alone.

use serde_json::{Value, json};

use super::cloud::{Cloud, Pace};
use super::held::{Held, Joined, Place, Stage, mentioned};
use super::joints::{self, Joint, SOURCES};
use super::node::Node;
use super::values::{fields, list, omit, pick, strings, text, without_blanks};
use crate::client::aws::Request;
use crate::engine::{Failure, Result};
use crate::state::{Digest, Identity, Resource};
use crate::topology::Values;

/// The codes with which AWS says that the very link is there already.
const DUPLICATE: [&str; 1] = ["InvalidPermission.Duplicate"];
/// Those with which it says that some link is in the way, which is the same one if it was asked for before.
const TAKEN: [&str; 2] = ["Resource.AlreadyAssociated", "RouteAlreadyExists"];

/// The links that one step keeps in place.
pub struct Links {
    pub name: &'static str,
    pub wanted: fn(&Node) -> Result<Vec<Link>>,
    /// Stores the runtime properties that tell of the links in place, which after undoing are none.
    pub publish: fn(&Node, &[Link]) -> Result<()>,
}

#[derive(Clone)]
pub struct Link {
    pub joint: &'static Joint,
    pub parameters: Values,
    pub id: Option<String>,
}

impl Link {
    pub fn new(joint: &'static Joint, parameters: impl Into<Value>) -> Link {
        Link { joint, parameters: without_blanks(fields(&parameters.into())), id: None }
    }

    /// A link for each source of a permission, so that each can be added and removed by itself.
    pub fn rules(joint: &'static Joint, group: &str, permission: &Value) -> Result<Vec<Link>> {
        let traffic = omit(fields(permission), &SOURCES.map(|(name, _)| name));
        let sources = SOURCES.iter().flat_map(|(name, _)| list(&permission[name]).iter().map(move |one| (name, one)));
        let rule = |(name, source): (&&str, &Value)| {
            let mut permission = traffic.clone();
            permission.insert(name.to_string(), json!([source]));
            Link::new(joint, json!({"GroupId": group, "IpPermissions": [permission]}))
        };
        let sourceless =
            || Failure::Fatal(format!("a rule names no address range or group: {}", Value::from(traffic.clone())));
        Some(sources.map(rule).collect::<Vec<_>>()).filter(|rules| !rules.is_empty()).ok_or_else(sourceless)
    }

    pub fn identity(&self, place: &Place) -> Identity {
        let digest = Digest::of(Value::from(self.parameters.clone()).to_string().as_bytes());
        place.identity(format!("{}/{digest}", self.joint.make))
    }

    pub fn description(&self) -> String {
        fn words(value: &Value) -> Vec<String> {
            match value {
                Value::Object(entries) => entries.values().flat_map(words).collect(),
                Value::Array(items) => items.iter().flat_map(words).collect(),
                scalar => text(scalar).into_iter().collect(),
            }
        }
        format!("{} {}", self.joint.noun, words(&self.parameters.clone().into()).join(" "))
    }

    pub fn mentions(&self, word: &str) -> bool {
        self.parameters.values().flat_map(strings).any(|text| text == word)
    }

    fn record(&self, node: &Node, place: &Place, set: &str, stage: Stage) -> Resource {
        let (joint, parameters, id) = (self.joint.make.into(), self.parameters.clone(), self.id.clone());
        let joined = Joined { place: place.clone(), joint, set: set.into(), slot: node.slot(), parameters, stage, id };
        let within = mentioned(&pick(&self.parameters, self.joint.pins).into());
        Resource { within, ..Held::Joined(joined).described(self.description()) }
    }
}

pub struct Recorded {
    pub identity: Identity,
    pub link: Link,
    pub stage: Stage,
}

/// The links that the instance holds, of those that `selects` picks.
pub fn recorded(node: &Node, selects: impl Fn(&Joined) -> bool) -> Vec<Recorded> {
    let read = |(identity, held)| {
        let Held::Joined(joined) = held else { return None };
        let joint = joints::ALL.into_iter().find(|joint| joint.make == joined.joint).filter(|_| selects(&joined))?;
        Some(Recorded {
            identity,
            link: Link { joint, parameters: joined.parameters, id: joined.id },
            stage: joined.stage,
        })
    };
    Held::by(node.this()).filter_map(read).collect()
}

pub fn recorded_in(node: &Node, set: &str) -> Vec<Recorded> {
    recorded(node, |joined| joined.set == set && joined.slot == node.slot())
}

/// Reads each list of links once.
pub struct Listings<'a> {
    cloud: &'a Cloud,
    read: Vec<(Request, Value)>,
}

impl<'a> Listings<'a> {
    pub fn new(cloud: &'a Cloud) -> Self {
        Listings { cloud, read: Vec::new() }
    }

    pub async fn find(&mut self, link: &Link) -> Result<Option<Value>> {
        let request = link.joint.listing(&link.parameters);
        if self.read.iter().all(|(sent, _)| *sent != request) {
            let reply = self.cloud.read(&request).await?;
            self.read.push((request.clone(), reply));
        }
        let listing = self.read.iter().find(|(sent, _)| *sent == request);
        Ok(listing.and_then(|(_, listing)| link.joint.find(listing, &link.parameters)).cloned())
    }
}

/// Undoes the links of the set that are no longer wanted, and makes the missing ones. Gives them all, with their ids.
pub async fn converge(node: &Node, set: &str, mut wanted: Vec<Link>) -> Result<Vec<Link>> {
    if wanted.is_empty() && recorded_in(node, set).is_empty() {
        return Ok(wanted);
    }
    let (context, cloud) = (&node.context, node.cloud().await?);
    let place = &cloud.place;
    let is_wanted = |held: &Recorded| wanted.iter().any(|link| link.identity(place) == held.identity);
    let (kept, stale): (Vec<_>, Vec<_>) = recorded_in(node, set).into_iter().partition(is_wanted);
    undo(node, stale).await?;

    let mut listings = Listings::new(cloud);
    let mut answered = Vec::new();
    for link in &mut wanted {
        let identity = link.identity(place);
        let was_asked = kept.iter().any(|held| held.identity == identity);
        let is_own =
            was_asked || node.is_imported() && !node.is_external() || !context.other_owners(&identity)?.is_empty();
        if let Some(found) = listings.find(link).await? {
            link.id = link.joint.id.and_then(|(_, name)| text(&found[name]));
            if is_own {
                context.amend(&identity, link.record(node, place, set, Stage::Seen))?;
                await_state(node, link, true).await?;
            }
            continue;
        }
        context.claim(&identity, link.record(node, place, set, Stage::Asked)).await?;
        match cloud.change(&link.joint.making(&link.parameters), &[]).await {
            Ok(reply) => link.id = link.joint.id.and_then(|(name, _)| text(&reply[name])),
            Err(error) if error.is_in_doubt() => return Err(error.into()),
            Err(error) if DUPLICATE.contains(&error.code()) && !is_own => {
                context.release(&identity)?;
                continue;
            }
            Err(error) if DUPLICATE.contains(&error.code()) => {}
            Err(error)
                if was_asked && TAKEN.contains(&error.code()) && Listings::new(cloud).find(link).await?.is_some() =>
            {
                return Err(Failure::Transient(error.to_string()));
            }
            Err(error) => return context.release(&identity).and(Err(error.into())),
        }
        context.amend(&identity, link.record(node, place, set, Stage::Answered))?;
        await_state(node, link, true).await?;
        answered.push(link.clone());
    }
    let mut listings = Listings::new(cloud);
    for link in answered {
        if listings.find(&link).await?.is_some() {
            context.amend(&link.identity(place), link.record(node, place, set, Stage::Seen))?;
        }
    }
    Ok(wanted)
}

/// Undoes the set's links, and those of `unrecorded` that are there.
pub async fn dissolve(node: &Node, set: &str, unrecorded: Vec<Link>) -> Result<()> {
    if unrecorded.is_empty() && recorded_in(node, set).is_empty() {
        return Ok(());
    }
    let place = &node.cloud().await?.place;
    let unrecorded =
        unrecorded.into_iter().map(|link| Recorded { identity: link.identity(place), link, stage: Stage::Asked });
    undo(node, recorded_in(node, set).into_iter().chain(unrecorded).collect()).await
}

async fn undo(node: &Node, links: Vec<Recorded>) -> Result<()> {
    let cloud = node.cloud().await?;
    let mut listings = Listings::new(cloud);
    for Recorded { identity, link, stage } in links {
        if node.context.leave_to_others(&identity).await? {
            continue;
        }
        // The interface that a VM was launched with goes only when the VM does.
        let found = listings.find(&link).await?.filter(|found| found["DeviceIndex"] != 0);
        // A link that AWS has confirmed, and never listed, may be too new for that.
        if found.is_some() || stage == Stage::Answered {
            let id = found.zip(link.joint.id).and_then(|(found, (_, name))| text(&found[name])).or(link.id.clone());
            let mut request = link.joint.undoing(&link.parameters, id.as_deref());
            if link.joint.state.is_some() && node.inputs["force"] == true {
                request.parameters.insert("Force".into(), true.into());
            }
            cloud.remove(&request, &["Gateway.NotAttached"]).await?;
            await_state(node, &link, false).await?;
        }
        node.context.release(&identity)?;
    }
    Ok(())
}

async fn await_state(node: &Node, link: &Link, is_attached: bool) -> Result<()> {
    let Some(field) = link.joint.state else { return Ok(()) };
    let pace = Pace::new(&node.context);
    loop {
        let found = Listings::new(node.cloud().await?).find(link).await?;
        match (found.map(|found| text(&found[field]).unwrap_or_default()).as_deref(), is_attached) {
            (None, false) | (Some("attached"), true) => return Ok(()),
            (state, _) => pace.wait(format!("{} is {}", link.description(), state.unwrap_or("not listed yet"))).await?,
        }
    }
}
