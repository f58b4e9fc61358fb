//! The one path by which every kind of link is made and undone. A link that was there before is left alone.

use serde_json::{Value, json};

use super::associations::{self, Association, SOURCES};
use super::cloud::Cloud;
use super::context::AwsContext;
use super::state::{AccountRegion, ClaimState, LinkState, Stage, mentioned};
use crate::client::aws::Request;
use crate::sdk::claims::{Claimed, Description};
use crate::sdk::json::{fields, items, omit, pick, strings, text, without_blanks};
use crate::sdk::{Error, Result};
use crate::state::{Digest, Identity};
use crate::topology::Values;

/// The codes with which AWS says that the very link is there already.
const DUPLICATE: [&str; 1] = ["InvalidPermission.Duplicate"];
/// Those with which it says that some link is in the way, which is the same one if it was asked for before.
const TAKEN: [&str; 2] = ["Resource.AlreadyAssociated", "RouteAlreadyExists"];

/// The links that one step keeps in place.
pub struct LinkSet {
    pub name: &'static str,
    pub wanted: fn(&AwsContext) -> Result<Vec<Link>>,
    /// Stores the runtime properties that tell of the links in place, which after undoing are none.
    pub publish: fn(&AwsContext, &[Link]) -> Result<()>,
}

/// One association between particular resources, such as one route.
#[derive(Clone)]
pub struct Link {
    pub association: &'static Association,
    pub parameters: Values,
    pub id: Option<String>,
}

impl Link {
    pub fn new(association: &'static Association, parameters: impl Into<Value>) -> Link {
        Link { association, parameters: without_blanks(fields(&parameters.into())), id: None }
    }

    /// A link for each source of a permission, so that each can be added and removed by itself.
    pub fn rules(association: &'static Association, group: &str, permission: &Value) -> Result<Vec<Link>> {
        let traffic = omit(fields(permission), &SOURCES.map(|(name, _)| name));
        let sources = SOURCES.iter().flat_map(|(name, _)| items(&permission[name]).iter().map(move |one| (name, one)));
        let rule = |(name, source): (&&str, &Value)| {
            let mut permission = traffic.clone();
            permission.insert(name.to_string(), json!([source]));
            Link::new(association, json!({"GroupId": group, "IpPermissions": [permission]}))
        };
        let rules: Vec<_> = sources.map(rule).collect();
        if rules.is_empty() {
            return Err(Error::fatal("a rule names no address range or group").because(Value::from(traffic)));
        }
        Ok(rules)
    }

    pub fn identity(&self, location: &AccountRegion) -> Identity {
        let digest = Digest::of(Value::from(self.parameters.clone()).to_string().as_bytes());
        location.identity(format!("{}/{digest}", self.association.make))
    }

    pub fn description(&self) -> String {
        fn words(value: &Value) -> Vec<String> {
            match value {
                Value::Object(entries) => entries.values().flat_map(words).collect(),
                Value::Array(items) => items.iter().flat_map(words).collect(),
                scalar => text(scalar).into_iter().collect(),
            }
        }
        format!("{} {}", self.association.noun, words(&self.parameters.clone().into()).join(" "))
    }

    pub fn mentions(&self, word: &str) -> bool {
        self.parameters.values().flat_map(strings).any(|text| text == word)
    }

    /// Its id, from its entry in a listing.
    fn id_in(&self, listed: &Value) -> Option<String> {
        let (_, field) = self.association.id?;
        text(&listed[field])
    }

    fn state(&self, aws: &AwsContext, location: &AccountRegion, set: &str, stage: Stage) -> ClaimState {
        ClaimState::Link(LinkState {
            location: location.clone(),
            association: self.association.make.into(),
            set: set.into(),
            target_id: aws.target_id(),
            parameters: self.parameters.clone(),
            stage,
            id: self.id.clone(),
        })
    }

    fn claim_description(&self) -> Description {
        let within = mentioned(&pick(&self.parameters, self.association.pins).into());
        Description { within, ..Description::named(self.description()) }
    }
}

/// A link that the instance claims.
pub struct Recorded {
    pub identity: Identity,
    pub link: Link,
    pub stage: Stage,
}

/// The links that the instance claims, of those that `selects` picks.
pub fn recorded(aws: &AwsContext, selects: impl Fn(&LinkState) -> bool) -> Result<Vec<Recorded>> {
    let mut links = Vec::new();
    for Claimed { identity, state } in aws.claims().all()? {
        if let ClaimState::Link(state) = state
            && selects(&state)
            && let Some(association) = associations::ALL.into_iter().find(|known| known.make == state.association)
        {
            let link = Link { association, parameters: state.parameters, id: state.id };
            links.push(Recorded { identity, link, stage: state.stage });
        }
    }
    Ok(links)
}

pub fn recorded_in(aws: &AwsContext, set: &str) -> Result<Vec<Recorded>> {
    recorded(aws, |state| state.set == set && state.target_id == aws.target_id())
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
        let request = link.association.listing(&link.parameters);
        if self.read.iter().all(|(sent, _)| *sent != request) {
            let reply = self.cloud.read(&request).await?;
            self.read.push((request.clone(), reply));
        }
        let listing = self.read.iter().find(|(sent, _)| *sent == request);
        Ok(listing.and_then(|(_, listing)| link.association.find(listing, &link.parameters)).cloned())
    }
}

/// Undoes the links of the set that are no longer wanted, and makes the missing ones. Gives them all, with their ids.
pub async fn converge(aws: &AwsContext, set: &str, mut wanted: Vec<Link>) -> Result<Vec<Link>> {
    if wanted.is_empty() && recorded_in(aws, set)?.is_empty() {
        return Ok(wanted);
    }
    let claims = aws.claims();
    let cloud = aws.cloud().await?;
    let location = &cloud.location;
    let amend = |link: &Link, stage| {
        claims.amend(&link.identity(location), &link.state(aws, location, set, stage), link.claim_description())
    };
    let is_wanted = |old: &Recorded| wanted.iter().any(|link| link.identity(location) == old.identity);
    let (kept, stale): (Vec<_>, Vec<_>) = recorded_in(aws, set)?.into_iter().partition(is_wanted);
    undo(aws, stale).await?;

    let mut listings = Listings::new(cloud);
    let mut answered = Vec::new();
    for link in &mut wanted {
        let identity = link.identity(location);
        let was_asked = kept.iter().any(|old| old.identity == identity);
        let is_own = was_asked || aws.is_imported() && !aws.is_external() || claims.other_owner(&identity)?.is_some();
        if let Some(found) = listings.find(link).await? {
            link.id = link.id_in(&found);
            if is_own {
                amend(link, Stage::Seen)?;
                await_state(aws, link, true).await?;
            }
            continue;
        }
        claims.record(&identity, &link.state(aws, location, set, Stage::Asked), link.claim_description()).await?;
        match cloud.change(&link.association.making(&link.parameters), &[]).await {
            Ok(reply) => link.id = link.association.id.and_then(|(name, _)| text(&reply[name])),
            Err(error) if error.is_in_doubt() => return Err(error.into()),
            Err(error) if DUPLICATE.contains(&error.code()) && !is_own => {
                claims.release(&identity)?;
                continue;
            }
            Err(error) if DUPLICATE.contains(&error.code()) => {}
            Err(error)
                if was_asked && TAKEN.contains(&error.code()) && Listings::new(cloud).find(link).await?.is_some() =>
            {
                return Err(error.into_transient());
            }
            Err(error) => {
                claims.release(&identity)?;
                return Err(error.into());
            }
        }
        amend(link, Stage::Answered)?;
        await_state(aws, link, true).await?;
        answered.push(link.clone());
    }
    let mut listings = Listings::new(cloud);
    for link in answered {
        if listings.find(&link).await?.is_some() {
            amend(&link, Stage::Seen)?;
        }
    }
    Ok(wanted)
}

/// Undoes the set's links, and those of `unrecorded` that are there.
pub async fn dissolve(aws: &AwsContext, set: &str, unrecorded: Vec<Link>) -> Result<()> {
    if unrecorded.is_empty() && recorded_in(aws, set)?.is_empty() {
        return Ok(());
    }
    let location = &aws.cloud().await?.location;
    let unrecorded =
        unrecorded.into_iter().map(|link| Recorded { identity: link.identity(location), link, stage: Stage::Asked });
    undo(aws, recorded_in(aws, set)?.into_iter().chain(unrecorded).collect()).await
}

async fn undo(aws: &AwsContext, links: Vec<Recorded>) -> Result<()> {
    let mut listings = Listings::new(aws.cloud().await?);
    for recorded in &links {
        aws.claims().remove(&recorded.identity, undo_one(aws, recorded, &mut listings)).await?;
    }
    Ok(())
}

async fn undo_one(aws: &AwsContext, recorded: &Recorded, listings: &mut Listings<'_>) -> Result<()> {
    let link = &recorded.link;
    // The interface that a VM was launched with goes only when the VM does.
    let found = listings.find(link).await?.filter(|found| found["DeviceIndex"] != 0);
    // A link that AWS has confirmed, and never listed, may be too new for that.
    if found.is_none() && recorded.stage != Stage::Answered {
        return Ok(());
    }
    let id = found.and_then(|found| link.id_in(&found)).or(link.id.clone());
    let mut request = link.association.undoing(&link.parameters, id.as_deref());
    if link.association.state.is_some() && aws.inputs["force"] == true {
        request.parameters.insert("Force".into(), true.into());
    }
    aws.cloud().await?.remove(&request, &["Gateway.NotAttached"]).await?;
    await_state(aws, link, false).await
}

async fn await_state(aws: &AwsContext, link: &Link, is_attached: bool) -> Result<()> {
    let Some(field) = link.association.state else { return Ok(()) };
    let mut poll = aws.poll();
    loop {
        let found = Listings::new(aws.cloud().await?).find(link).await?;
        match (found.map(|found| text(&found[field]).unwrap_or_default()).as_deref(), is_attached) {
            (None, false) | (Some("attached"), true) => return Ok(()),
            (state, _) => poll.wait(format!("{} is {}", link.description(), state.unwrap_or("not listed yet"))).await?,
        }
    }
}
