//! The one path by which every kind of resource is created, found again, awaited and deleted.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::changes::{self, Changes};
use super::cloud::{Cloud, POLL_INTERVAL, PROPAGATION, age};
use super::context::{AwsContext, ID};
use super::kinds::{self, Kind};
use super::resource_state::identity;
use super::state::{AccountRegion, ClaimState, ResourceState};
use super::tags::{self, Tags};
use super::values::id_prefix;
use super::{groups, holders, keys};
use crate::client::aws::Service;
use crate::engine::Level;
use crate::sdk::changes::broken;
use crate::sdk::json::{fill, items, pick, text, without_blanks};
use crate::sdk::wait::Backoff;
use crate::sdk::{Error, Result};
use crate::topology::Values;

/// How long after a request that got no answer its resource may still turn up.
const DOUBT: Duration = Duration::from_secs(5);
/// How often a new resource is looked for again, which takes about a second.
const SECOND_LOOKS: u32 = 4;
const NAME_TAKEN: [&str; 4] =
    ["EntityAlreadyExists", "InvalidGroup.Duplicate", "InvalidKeyPair.Duplicate", "ResourceInUseException"];

/// A node type: its kind, and how one generation speaks of it.
pub struct NodeType {
    pub kind: &'static Kind,
    /// The parameters of `Kind::create`.
    pub parameters: fn(&AwsContext) -> Result<Values>,
    /// Runtime properties besides the common ones, from the resource as AWS describes it.
    pub publishes: fn(&Value) -> Value,
}

/// A resource as the blueprint asks for it.
pub struct Wanted {
    pub kind: &'static Kind,
    pub parameters: Values,
    pub tags: Tags,
}

impl Wanted {
    pub fn of(aws: &AwsContext, node_type: &NodeType) -> Result<Wanted> {
        let mut parameters = without_blanks((node_type.parameters)(aws)?);
        let tags = tags::take(aws, node_type.kind, &mut parameters)?;
        Ok(Wanted { kind: node_type.kind, parameters, tags })
    }
}

/// In any state. `scope` holds the name of a node group's cluster.
pub async fn describe(cloud: &Cloud, kind: &Kind, id: &str, scope: &Values) -> Result<Option<Value>> {
    let reply = cloud.read(&kind.request(kind.describe, kind.lookup.0, id, scope)).await?;
    if kind.service != Service::Ec2 && !reply.is_null() && reply[kind.lookup.1].is_null() {
        return Err(Error::transient(format!("the reply to {} lacks the {}", kind.describe, kind.noun)));
    }
    Ok(kind.found_in(&reply).into_iter().find(|found| text(&found[kind.id]).as_deref() == Some(id)))
}

/// For one that AWS has listed before. While it is new, another of AWS's servers may not have heard of it.
pub async fn describe_again(aws: &AwsContext, kind: &Kind, id: &str, state: &ResourceState) -> Result<Option<Value>> {
    let is_new = !state.is_adopted && age(state.asked_at) < PROPAGATION;
    let mut backoff = Backoff::new(POLL_INTERVAL);
    for _ in 0..if is_new { SECOND_LOOKS } else { 0 } {
        match describe(aws.cloud().await?, kind, id, &state.parameters).await? {
            None => backoff.pause().await,
            found => return Ok(found),
        }
    }
    describe(aws.cloud().await?, kind, id, &state.parameters).await
}

pub async fn search(cloud: &Cloud, kind: &Kind, filter: &str, value: &str) -> Result<Vec<Value>> {
    let request = kind.service.request(kind.describe, json!({"Filters": [{"Name": filter, "Values": [value]}]}));
    Ok(kind.found_in(&cloud.read(&request).await?))
}

async fn bearing_token(cloud: &Cloud, kind: &Kind, state: &ResourceState) -> Result<Vec<Value>> {
    let mut found = search(cloud, kind, &format!("tag:{}", tags::TOKEN), &state.token).await?;
    found.retain(|resource| tags::of_resource(resource).get(tags::TOKEN) == Some(&state.token));
    Ok(found)
}

/// Finds what is on record, allowing for the time that AWS takes to list something new. Learns its id.
async fn locate(aws: &AwsContext, kind: &Kind, state: &mut ResourceState) -> Result<Option<Value>> {
    let cloud = aws.cloud().await?;
    let mut poll = aws.poll();
    loop {
        let age = age(state.asked_at);
        let found = match state.id.clone().or_else(|| kind.chosen_name(&state.parameters)) {
            Some(id) if state.is_seen => describe_again(aws, kind, &id, state).await?,
            Some(id) => describe(cloud, kind, &id, &state.parameters).await?,
            None => bearing_token(cloud, kind, state).await?.into_iter().next(),
        };
        if let Some(resource) = &found {
            state.id = kind.id_in(resource);
            state.is_seen = true;
        }
        let deadline = if state.id.is_some() { PROPAGATION } else { DOUBT };
        if state.is_seen || age > deadline {
            return Ok(found);
        }
        poll.wait(format!("AWS does not list the {} yet", state.name(kind))).await?;
    }
}

/// Waits for a resource that AWS has listed before.
pub async fn await_ready(aws: &AwsContext, kind: &Kind, mut resource: Value, scope: &Values) -> Result<Value> {
    let id = kind.id_in(&resource).unwrap_or_default();
    let mut poll = aws.poll();
    while !kind.is_ready(&resource) {
        if kind.is_lost(&resource) {
            return Err(kind.failure(&resource));
        }
        poll.wait(kind.status(&resource)).await?;
        resource = require(aws, kind, &id, scope).await?;
    }
    Ok(resource)
}

pub async fn require(aws: &AwsContext, kind: &Kind, id: &str, scope: &Values) -> Result<Value> {
    let cloud = aws.cloud().await?;
    let by_filter = match id_prefix(id) {
        None if *kind == kinds::GROUP && !id.starts_with("sg-") => Some(("group-name", "GroupName")),
        Some("eipalloc") => Some(("allocation-id", "AllocationId")),
        _ => None,
    };
    let mut found = match by_filter {
        Some((filter, field)) => {
            let mut found = search(cloud, kind, filter, id).await?;
            found.retain(|found| found[field] == id);
            // A group's name is unique only within a VPC.
            if *kind == kinds::GROUP
                && let Some(vpc) = related_vpc(aws)
            {
                found.retain(|found| found["VpcId"] == vpc);
            }
            found
        }
        None => match ResourceState::on_record(aws, kind)?.filter(|own| own.id.as_deref() == Some(id)) {
            Some(own) => Vec::from_iter(describe_again(aws, kind, id, &own).await?),
            None => Vec::from_iter(describe(cloud, kind, id, scope).await?),
        },
    };
    if found.len() == 1 {
        return Ok(found.remove(0));
    }
    let count = if found.is_empty() { "no" } else { "more than one" };
    let AccountRegion { account, region } = &cloud.location;
    Err(Error::fatal(format!("there is {count} {} `{id}` in {region} of account {account}", kind.noun)))
}

/// The id of the first VPC among the node's targets.
fn related_vpc(aws: &AwsContext) -> Option<String> {
    let mut ids = aws.this().relationships().into_iter().filter_map(|related| aws.id_of(&related.target).ok());
    ids.find(|id| id.starts_with("vpc-"))
}

/// Makes the resource, or finds the one that an earlier attempt made and brings it up to date.
pub async fn create(aws: &AwsContext, wanted: &Wanted) -> Result<Value> {
    let kind = wanted.kind;
    let cloud = aws.cloud().await?;
    let _guard = holders::join(aws, wanted).await?;
    let mut earlier = match ResourceState::of(aws, kind).await? {
        None => share_or_adopt(aws, wanted).await?,
        state => state,
    };
    let mut found = None;
    if let Some(state) = &mut earlier {
        let was_answered = state.id.is_some();
        found = locate(aws, kind, state).await?.filter(|resource| !kind.is_gone(resource));
        if !was_answered
            && keys::is_only_in_reply(kind, &state.parameters)
            && let Some(resource) = found.take()
        {
            destroy(aws, kind, &resource, &state.parameters).await?;
        }
    }
    let is_new = found.is_none();
    let (mut state, resource) = match (earlier, found) {
        (Some(state), Some(resource)) => (state, resource),
        (earlier, _) => ask(aws, wanted, earlier).await?,
    };
    state.amend(aws, kind, &resource)?;
    if aws.context.target().is_none() {
        aws.publish(json!({ID: state.id}))?;
    }
    cloud.note_as_new(&[state.id.clone(), text(&resource["AllocationId"]), tags::arn(&resource)], state.asked_at);

    let resource = await_ready(aws, kind, resource, &state.parameters).await?;
    let resource = bring_up_to_date(aws, wanted, &mut state, resource, is_new).await?;
    state.amend(aws, kind, &resource)?;
    if kind.is_degraded(&resource) {
        return Err(broken(kind.failure(&resource), aws.this().node()));
    }
    Ok(resource)
}

async fn bring_up_to_date(
    aws: &AwsContext,
    wanted: &Wanted,
    state: &mut ResourceState,
    mut resource: Value,
    is_new: bool,
) -> Result<Value> {
    let kind = wanted.kind;
    let mut actual = changes::catch_up(aws, state, wanted, &resource).await?;
    if state.is_adopted {
        // Nothing is on record of what it was made with, so whatever differs in AWS is changed.
        state.accepted = Some(Values::new());
        (state.parameters, state.tags) = (wanted.parameters.clone(), wanted.tags.clone());
    }
    let changes = Changes::between(aws, state, wanted, &actual)?;
    if !is_new && changes.effect().is_some() {
        state.sending = changes.wanted();
        state.record(aws, kind, &resource).await?;
        changes.apply(aws, state, wanted, &resource).await?;
        resource = require(aws, kind, state.id.as_deref().unwrap_or_default(), &wanted.parameters).await?;
        actual = changes::observe(aws, kind, &resource, &wanted.parameters).await?;
    }
    (state.parameters, state.tags, state.is_adopted) = (wanted.parameters.clone(), wanted.tags.clone(), false);
    state.accepted = Some(changes::deviations(state, &actual));
    state.sending.clear();
    Ok(resource)
}

/// For an operation that changes the resource apart from its parameters: what it has done is no drift.
pub async fn accept_as_it_is(aws: &AwsContext, kind: &Kind) -> Result<()> {
    let Some(mut state) = ResourceState::on_record(aws, kind)?.filter(|_| !kind.updates.is_empty()) else {
        return Ok(());
    };
    let Some(resource) = find(aws, kind).await? else { return Ok(()) };
    let actual = changes::observe(aws, kind, &resource, &state.parameters).await?;
    state.accepted = Some(changes::deviations(&state, &actual));
    state.amend(aws, kind, &resource)
}

/// The record for a resource that is there already: another node's, as after a renaming, or a node group.
async fn share_or_adopt(aws: &AwsContext, wanted: &Wanted) -> Result<Option<ResourceState>> {
    let kind = wanted.kind;
    let cloud = aws.cloud().await?;
    let Some(identity) = identity(&cloud.location, kind, &wanted.parameters) else { return Ok(None) };
    // Two nodes that both stay may name one resource, so any peer counts, and not only a predecessor.
    for (peer, state) in aws.claims().peers(&identity)? {
        if let ClaimState::Resource(state) = state {
            aws.context.log(Level::Info, format!("sharing {} with `{}`", state.name(kind), peer.id()));
            return Ok(Some(ResourceState { target_id: aws.target_id(), ..state }));
        }
    }
    let Some(name) = kind.chosen_name(&wanted.parameters) else { return Ok(None) };
    match describe(cloud, kind, &name, &wanted.parameters).await? {
        None => Ok(None),
        Some(_) if *kind == kinds::NODE_GROUP => {
            let node = aws.this().node();
            let is_held = aws.claims().other_owner(&identity)?.is_some();
            if !is_held && !aws.context.has_consent() && !aws.context.may_take_over(node) {
                return Err(Error::fatal(format!("the node group `{name}` exists already, and ctl did not make it"))
                    .advise(format!(
                        "choose another name, set `use_external_resource: true`, or adopt it with `--take-over {node}`"
                    )));
            }
            aws.context.log(Level::Warning, format!("adopting the node group {name}, which uninstall will delete"));
            let names = pick(&wanted.parameters, kind.unique);
            Ok(Some(ResourceState::new(aws, &cloud.location, kind, names).adopted(name)))
        }
        Some(_) => Err(Error::fatal(format!("the {} `{name}` exists already", kind.noun))
            .advise("choose another name, or set `use_external_resource: true`")),
    }
}

/// Records the intent, then sends the request. `earlier` is a record for which AWS has nothing to show.
async fn ask(aws: &AwsContext, wanted: &Wanted, earlier: Option<ResourceState>) -> Result<(ResourceState, Value)> {
    let kind = wanted.kind;
    let cloud = aws.cloud().await?;
    let mut state = ResourceState {
        tags: wanted.tags.clone(),
        ..ResourceState::new(aws, &cloud.location, kind, wanted.parameters.clone())
    };
    match earlier {
        Some(earlier)
            if earlier.id.is_none() && (&earlier.parameters, &earlier.tags) == (&state.parameters, &state.tags) =>
        {
            state = ResourceState { asked_at: state.asked_at, is_resent: true, ..earlier };
        }
        Some(earlier) => aws.claims().release(&earlier.identity)?,
        None => {}
    }
    let action = if state.parameters.contains_key(keys::PUBLIC_KEY) { "ImportKeyPair" } else { kind.create };
    let mut request = kind.service.request(action, state.parameters.clone());
    let mut tags = state.tags.clone();
    if !kind.is_named_by_caller() {
        tags.insert(tags::TOKEN.into(), state.token.clone());
    }
    tags::put(kind, &tags, &mut request.parameters);
    if let Some(name) = kind.token {
        fill(&mut request.parameters, name, state.token.as_str());
    }

    state.record(aws, kind, &Value::Null).await?;
    let outcome = cloud.change(&request, &NAME_TAKEN).await;
    state.asked_at = Timestamp::now();
    let reply = match outcome {
        Ok(reply) => reply,
        // The request that got no answer has had its effect after all, and the next attempt finds it.
        Err(error)
            if state.is_resent
                && NAME_TAKEN.contains(&error.code())
                && locate(aws, kind, &mut state.clone()).await?.is_some() =>
        {
            return Err(error.into_transient());
        }
        Err(error) if error.is_in_doubt() || state.is_resent && !NAME_TAKEN.contains(&error.code()) => {
            state.amend(aws, kind, &Value::Null)?;
            return Err(error.into());
        }
        Err(error) => {
            aws.claims().release(&state.identity)?;
            return Err(error.into());
        }
    };
    keys::remember(aws, &reply)?;
    state.id = kind.id_in(&reply);
    state.amend(aws, kind, &Value::Null)?;
    match locate(aws, kind, &mut state).await? {
        Some(resource) => Ok((state, resource)),
        None => Err(Error::fatal(format!("AWS made the {}, but does not list it", state.name(kind)))),
    }
}

/// The resource that the node made, unless it is gone.
pub async fn find(aws: &AwsContext, kind: &Kind) -> Result<Option<Value>> {
    let Some(mut state) = ResourceState::of(aws, kind).await? else { return Ok(None) };
    Ok(locate(aws, kind, &mut state).await?.filter(|resource| !kind.is_gone(resource)))
}

/// Lets go of a resource that the blueprint now calls external.
pub fn hand_over(aws: &AwsContext, kind: &Kind) -> Result<()> {
    let Some(state) = ResourceState::on_record(aws, kind)? else { return Ok(()) };
    aws.claims().release(&state.identity)
}

/// Drops the node's claim, and deletes the resource if that was the last.
pub async fn delete(aws: &AwsContext, kind: &Kind) -> Result<()> {
    let Some(state) = ResourceState::of(aws, kind).await? else { return Ok(()) };
    let identity = state.identity.clone();
    aws.claims().remove(&identity, destroy_with_twins(aws, kind, state)).await
}

/// A request that was sent twice may have made two resources.
async fn destroy_with_twins(aws: &AwsContext, kind: &Kind, mut state: ResourceState) -> Result<()> {
    let mut found = Vec::from_iter(locate(aws, kind, &mut state).await?);
    if state.is_resent && !kind.is_named_by_caller() {
        let twins = bearing_token(aws.cloud().await?, kind, &state).await?;
        found.extend(twins.into_iter().filter(|twin| kind.id_in(twin) != state.id));
    }
    for resource in found.iter().filter(|resource| !kind.is_gone(resource)) {
        destroy(aws, kind, resource, &state.parameters).await?;
    }
    Ok(())
}

async fn destroy(aws: &AwsContext, kind: &Kind, resource: &Value, scope: &Values) -> Result<()> {
    let (cloud, id) = (aws.cloud().await?, kind.id_in(resource).unwrap_or_default());
    if !kind.states.going.contains(&kind.state(resource)) {
        let key = kind.delete_by.unwrap_or(kind.id);
        let mut request = kind.request(kind.delete, key, &text(&resource[key]).unwrap_or(id.clone()), scope);
        if *kind == kinds::IMAGE && !items(&resource["BlockDeviceMappings"]).is_empty() {
            request.parameters.insert("DeleteAssociatedSnapshots".into(), true.into());
        }
        if *kind == kinds::GROUP && aws.context.workflow != "uninstall" {
            groups::release_members(aws, resource).await?;
        }
        match cloud.change(&request, &[]).await {
            Err(error) if !error.is_not_found() => {
                if !error.code().is_empty() && !error.is_in_doubt() {
                    aws.context.note_delete_refused()?;
                }
                return Err(error.into());
            }
            _ => {}
        }
    }
    let mut poll = aws.poll();
    while !kind.states.going.is_empty() {
        match describe(cloud, kind, &id, scope).await?.filter(|resource| !kind.is_gone(resource)) {
            Some(left) if kind.state(&left) == "DELETE_FAILED" => return Err(kind.failure(&left)),
            Some(left) => poll.wait(kind.status(&left)).await?,
            None => break,
        }
    }
    Ok(())
}
