//! The one path by which every kind of resource is created, found again, awaited and deleted.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::cloud::{Cloud, PROPAGATION, Pace, age};
use super::held::{Held, Made, Place};
use super::kinds::{self, Kind};
use super::made::identity;
use super::node::{ID, Node};
use super::tags::{self, Tags};
use super::values::{fill, get, id_prefix, list, pick, text, without_blanks};
use super::{keys, updates};
use crate::client::aws::Service;
use crate::engine::{Failure, Level, Result};
use crate::topology::Values;

/// How long after a request that got no answer its resource may still turn up.
const DOUBT: Duration = Duration::from_secs(5);
const NAME_TAKEN: [&str; 4] =
    ["EntityAlreadyExists", "InvalidGroup.Duplicate", "InvalidKeyPair.Duplicate", "ResourceInUseException"];

/// A node type: its kind, and how one generation speaks of it.
pub struct Type {
    pub kind: &'static Kind,
    /// The parameters of `Kind::create`.
    pub parameters: fn(&Node) -> Result<Values>,
    /// Runtime properties besides the common ones, from the resource as AWS describes it.
    pub publishes: fn(&Value) -> Value,
}

pub struct Wanted {
    pub kind: &'static Kind,
    pub parameters: Values,
    pub tags: Tags,
}

impl Wanted {
    pub fn of(node: &Node, node_type: &Type) -> Result<Wanted> {
        let mut parameters = without_blanks((node_type.parameters)(node)?);
        let tags = tags::take(node, node_type.kind, &mut parameters)?;
        Ok(Wanted { kind: node_type.kind, parameters, tags })
    }
}

/// In any state. `scope` holds the name of a node group's cluster.
pub async fn describe(cloud: &Cloud, kind: &Kind, id: &str, scope: &Values) -> Result<Option<Value>> {
    let reply = cloud.read(&kind.request(kind.describe, kind.lookup.0, id, scope)).await?;
    if kind.service != Service::Ec2 && !reply.is_null() && reply[kind.lookup.1].is_null() {
        return Err(Failure::Transient(format!("the reply to {} lacks the {}", kind.describe, kind.noun)));
    }
    Ok(kind.found_in(&reply).into_iter().find(|found| text(&found[kind.id]).as_deref() == Some(id)))
}

pub async fn search(cloud: &Cloud, kind: &Kind, filter: &str, value: &str) -> Result<Vec<Value>> {
    let request = kind.service.request(kind.describe, json!({"Filters": [{"Name": filter, "Values": [value]}]}));
    Ok(kind.found_in(&cloud.read(&request).await?))
}

async fn bearing_token(cloud: &Cloud, kind: &Kind, made: &Made) -> Result<Vec<Value>> {
    let mut found = search(cloud, kind, &format!("tag:{}", tags::TOKEN), &made.token).await?;
    found.retain(|resource| tags::of_resource(resource).get(tags::TOKEN) == Some(&made.token));
    Ok(found)
}

/// Finds what is on record, allowing for the time that AWS takes to list something new. Learns its id.
async fn locate(node: &Node, kind: &Kind, made: &mut Made) -> Result<Option<Value>> {
    let (cloud, pace) = (node.cloud().await?, Pace::new(&node.context));
    loop {
        let name = text(get(&made.parameters, kind.id)).filter(|_| kind.is_named_by_caller());
        let age = age(made.asked_at);
        let found = match made.id.clone().or(name) {
            Some(id) => describe(cloud, kind, &id, &made.parameters).await?,
            None => bearing_token(cloud, kind, made).await?.into_iter().next(),
        };
        if let Some(resource) = &found {
            (made.id, made.is_seen) = (kind.id_in(resource), true);
        }
        if made.is_seen || age > if made.id.is_some() { PROPAGATION } else { DOUBT } {
            return Ok(found);
        }
        pace.wait(format!("AWS does not list the {} yet", made.description(kind))).await?;
    }
}

/// Waits for a resource that AWS has listed before.
pub async fn await_ready(node: &Node, kind: &Kind, mut resource: Value, scope: &Values) -> Result<Value> {
    let (id, pace) = (kind.id_in(&resource).unwrap_or_default(), Pace::new(&node.context));
    while !kind.is_ready(&resource) {
        if kind.is_lost(&resource) {
            return Err(Failure::Fatal(kind.status(&resource)));
        }
        pace.wait(kind.status(&resource)).await?;
        resource = require(node, kind, &id, scope).await?;
    }
    Ok(resource)
}

pub async fn require(node: &Node, kind: &Kind, id: &str, scope: &Values) -> Result<Value> {
    let cloud = node.cloud().await?;
    let by_filter = match id_prefix(id) {
        None if *kind == kinds::GROUP && !id.starts_with("sg-") => Some(("group-name", "GroupName")),
        Some("eipalloc") => Some(("allocation-id", "AllocationId")),
        _ => None,
    };
    let mut found = match by_filter {
        Some((filter, field)) => {
            let mut found = search(cloud, kind, filter, id).await?;
            // A group's name is unique only within a VPC.
            let targets =
                node.this().relationships().into_iter().filter_map(|related| node.id_of(&related.target).ok());
            let vpc = targets.into_iter().find(|id| id.starts_with("vpc-")).filter(|_| *kind == kinds::GROUP);
            found.retain(|found| found[field] == id && vpc.as_ref().is_none_or(|vpc| found["VpcId"] == **vpc));
            found
        }
        None => describe(cloud, kind, id, scope).await?.into_iter().collect(),
    };
    let count = if found.is_empty() { "no" } else { "more than one" };
    let Place { account, region } = &cloud.place;
    let failure = || Failure::Fatal(format!("there is {count} {} `{id}` in {region} of account {account}", kind.noun));
    found.pop().filter(|_| found.is_empty()).ok_or_else(failure)
}

/// Makes the resource, or finds the one that an earlier attempt made and brings it up to date.
pub async fn create(node: &Node, wanted: &Wanted) -> Result<Value> {
    let (kind, context, cloud) = (wanted.kind, &node.context, node.cloud().await?);
    let mut earlier = match Made::of(node, kind).await? {
        None => take_over(node, wanted).await?,
        made => made,
    };
    let mut found = None;
    if let Some(made) = &mut earlier {
        let was_answered = made.id.is_some();
        found = locate(node, kind, made).await?.filter(|resource| !kind.is_gone(resource));
        if let Some(resource) = found.take_if(|_| !was_answered && keys::is_only_in_reply(kind, &made.parameters)) {
            destroy(node, kind, &resource, &made.parameters).await?;
        }
    }
    let (mut made, resource) = match (earlier, found) {
        (Some(made), Some(resource)) => (made, resource),
        (earlier, _) => ask(node, wanted, earlier).await?,
    };
    context.amend(&made.identity, made.record(kind, &resource))?;
    if context.target().is_none() {
        node.publish(json!({ID: made.id}))?;
    }
    cloud.note_as_new(&[made.id.clone(), text(&resource["AllocationId"]), tags::arn(&resource)], made.asked_at);

    let mut resource = await_ready(node, kind, resource, &made.parameters).await?;
    if (&made.parameters, &made.tags) != (&wanted.parameters, &wanted.tags) {
        updates::apply(node, kind, &made, &resource, &wanted.parameters).await?;
        (made.parameters, made.is_taken_over) = (wanted.parameters.clone(), false);
        context.amend(&made.identity, made.record(kind, &resource))?;
        tags::update(cloud, kind, &resource, &made.tags, &wanted.tags).await?;
        made.tags = wanted.tags.clone();
        resource = require(node, kind, made.id.as_deref().unwrap_or_default(), &made.parameters).await?;
    }
    context.amend(&made.identity, made.record(kind, &resource))?;
    Ok(resource)
}

/// The record for a resource that is there already: another node's, as after a renaming, or a node group.
async fn take_over(node: &Node, wanted: &Wanted) -> Result<Option<Made>> {
    let (kind, context, cloud) = (wanted.kind, &node.context, node.cloud().await?);
    let Some(identity) = identity(&cloud.place, kind, &wanted.parameters) else { return Ok(None) };
    let holders = context.other_owners(&identity)?.into_iter();
    let holders = holders.filter(|holder| holder.deployment == *context.deployment_id());
    for holder in holders.filter_map(|holder| node.this().other(&holder.instance)) {
        if let Some((_, Held::Made(made))) = Held::by(&holder).find(|(held, _)| *held == identity) {
            context.log(Level::Info, format!("sharing {} with `{}`", made.description(kind), holder.id()));
            return Ok(Some(Made { slot: node.slot(), ..made }));
        }
    }
    let Some(name) = text(get(&wanted.parameters, kind.id)).filter(|_| kind.is_named_by_caller()) else {
        return Ok(None);
    };
    match describe(cloud, kind, &name, &wanted.parameters).await? {
        None => Ok(None),
        Some(_) if *kind == kinds::NODE_GROUP => {
            context.log(Level::Warning, format!("adopting the node group {name}, which uninstall will delete"));
            Ok(Some(Made::new(node, &cloud.place, kind, pick(&wanted.parameters, kind.unique)).taken_over(name)))
        }
        Some(_) => Err(Failure::Fatal(format!(
            "the {} `{name}` exists already; choose another name, or set `use_external_resource: true`",
            kind.noun
        ))),
    }
}

/// Records the intent, then sends the request. `earlier` is a record for which AWS has nothing to show.
async fn ask(node: &Node, wanted: &Wanted, earlier: Option<Made>) -> Result<(Made, Value)> {
    let (kind, context, cloud) = (wanted.kind, &node.context, node.cloud().await?);
    let mut made = Made { tags: wanted.tags.clone(), ..Made::new(node, &cloud.place, kind, wanted.parameters.clone()) };
    match earlier {
        Some(earlier)
            if earlier.id.is_none() && (&earlier.parameters, &earlier.tags) == (&made.parameters, &made.tags) =>
        {
            made = Made { asked_at: made.asked_at, is_resent: true, ..earlier };
        }
        Some(earlier) => context.release(&earlier.identity)?,
        None => {}
    }
    let action = if made.parameters.contains_key(keys::PUBLIC_KEY) { "ImportKeyPair" } else { kind.create };
    let mut request = kind.service.request(action, made.parameters.clone());
    let mut tags = made.tags.clone();
    if !kind.is_named_by_caller() {
        tags.insert(tags::TOKEN.into(), made.token.clone());
    }
    tags::put(kind, &tags, &mut request.parameters);
    if let Some(name) = kind.token {
        fill(&mut request.parameters, name, made.token.as_str());
    }

    context.claim(&made.identity, made.record(kind, &Value::Null)).await?;
    let outcome = cloud.change(&request, &NAME_TAKEN).await;
    made.asked_at = Timestamp::now();
    let reply = match outcome {
        Ok(reply) => reply,
        // The request that got no answer has had its effect after all, and the next attempt finds it.
        Err(error)
            if made.is_resent
                && NAME_TAKEN.contains(&error.code())
                && locate(node, kind, &mut made.clone()).await?.is_some() =>
        {
            return Err(Failure::Transient(error.to_string()));
        }
        Err(error) if error.is_in_doubt() || made.is_resent && !NAME_TAKEN.contains(&error.code()) => {
            context.amend(&made.identity, made.record(kind, &Value::Null))?;
            return Err(error.into());
        }
        Err(error) => return context.release(&made.identity).and(Err(error.into())),
    };
    keys::remember(node, &reply)?;
    made.id = kind.id_in(&reply);
    context.amend(&made.identity, made.record(kind, &Value::Null))?;
    let resource = locate(node, kind, &mut made).await?;
    let unlisted = || Failure::Fatal(format!("AWS made the {}, but does not list it", made.description(kind)));
    resource.ok_or_else(unlisted).map(|resource| (made, resource))
}

/// The resource that the node made, unless it is gone.
pub async fn find(node: &Node, kind: &Kind) -> Result<Option<Value>> {
    let Some(mut made) = Made::of(node, kind).await? else { return Ok(None) };
    Ok(locate(node, kind, &mut made).await?.filter(|resource| !kind.is_gone(resource)))
}

/// Lets go of a resource that the blueprint now calls external.
pub fn hand_over(node: &Node, kind: &Kind) -> Result<()> {
    Made::on_record(node, kind).map_or(Ok(()), |made| node.context.release(&made.identity))
}

pub async fn delete(node: &Node, kind: &Kind) -> Result<()> {
    let Some(mut made) = Made::of(node, kind).await? else { return Ok(()) };
    if node.context.leave_to_others(&made.identity).await? {
        return Ok(());
    }
    let mut found = Vec::from_iter(locate(node, kind, &mut made).await?);
    if made.is_resent && !kind.is_named_by_caller() {
        let twins = bearing_token(node.cloud().await?, kind, &made).await?;
        found.extend(twins.into_iter().filter(|twin| kind.id_in(twin) != made.id));
    }
    for resource in found.iter().filter(|resource| !kind.is_gone(resource)) {
        destroy(node, kind, resource, &made.parameters).await?;
    }
    node.context.release(&made.identity)
}

async fn destroy(node: &Node, kind: &Kind, resource: &Value, scope: &Values) -> Result<()> {
    let (cloud, id) = (node.cloud().await?, kind.id_in(resource).unwrap_or_default());
    if !kind.states.going.contains(&kind.state(resource)) {
        let key = kind.delete_by.unwrap_or(kind.id);
        let mut request = kind.request(kind.delete, key, &text(&resource[key]).unwrap_or(id.clone()), scope);
        if *kind == kinds::IMAGE && !list(&resource["BlockDeviceMappings"]).is_empty() {
            request.parameters.insert("DeleteAssociatedSnapshots".into(), true.into());
        }
        cloud.remove(&request, &[]).await?;
    }
    let pace = Pace::new(&node.context);
    while !kind.states.going.is_empty() {
        match describe(cloud, kind, &id, scope).await?.filter(|resource| !kind.is_gone(resource)) {
            Some(left) if kind.state(&left) == "DELETE_FAILED" => return Err(Failure::Fatal(kind.status(&left))),
            Some(left) => pace.wait(kind.status(&left)).await?,
            None => break,
        }
    }
    Ok(())
}
