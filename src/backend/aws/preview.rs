//! What an install step would change: the blueprint against the record, and the record against AWS.

use serde_json::Value;

use super::changes::{self, Changes};
use super::context::{AwsContext, ID, LATER};
use super::kinds::Kind;
use super::links::{self, Link, LinkSet, Listings};
use super::operation::{Operation, Substep};
use super::resource::{self, NodeType, Wanted};
use super::resource_state::identity;
use super::state::{ResourceState, Stage};
use super::{kinds, lifecycle};
use crate::engine::{FieldDiff, Preview};
use crate::sdk::Result;
use crate::sdk::changes::Effect;
use crate::sdk::json::text;
use crate::state::InstanceState;
use crate::topology::Values;
use crate::workflow::converge::Change;

pub async fn of(aws: &AwsContext, operation: &Operation) -> Result<Option<Preview>> {
    // The engine redoes a relationship whose definition or target changes, and replaces a node of another type.
    if aws.context.target().is_some() || has_new_type(aws)? {
        return Ok(None);
    }
    let mut whole = None::<Preview>;
    for substep in operation.substeps_for(aws) {
        let part = match substep {
            _ if whole.as_ref().is_some_and(|whole| whole.change == Change::Replace) => break,
            Substep::Create(node_type) if aws.is_external() => of_external(aws, node_type.kind).await?,
            Substep::Create(node_type) => of_resource(aws, operation, node_type).await?,
            Substep::Associate(set) => of_links(aws, set).await?,
            _ => continue,
        };
        match &mut whole {
            None => whole = Some(part),
            Some(whole) => {
                whole.change = whole.change.max(part.change);
                whole.diffs.extend(part.diffs);
            }
        }
    }
    Ok(whole)
}

fn has_new_type(aws: &AwsContext) -> Result<bool> {
    if !exists(aws) {
        return Ok(false);
    }
    let (new, recorded) = (aws.this().types(), aws.context.named(aws.this().id().as_str())?);
    Ok(recorded.iter().any(|old| !old.types().includes(new.name()) && !new.includes(old.types().name())))
}

fn exists(aws: &AwsContext) -> bool {
    aws.this().record().state.exists()
}

fn diff(path: &str, old: impl Into<Value>, new: impl Into<Value>) -> FieldDiff {
    let given = |value: Value| Some(value).filter(|value| !value.is_null());
    FieldDiff { path: path.into(), old: given(old.into()), new: given(new.into()) }
}

fn replacing(preview: Preview, why: FieldDiff) -> Preview {
    Preview { change: Change::Replace, diffs: vec![why], ..preview }
}

async fn of_external(aws: &AwsContext, kind: &Kind) -> Result<Preview> {
    let mut preview = Preview { summary: format!("external {}", kind.noun), ..Preview::default() };
    if !exists(aws) {
        return Ok(preview);
    }
    let Some(old) = text(&aws.stored(ID)) else { return Ok(preview) };
    let mut new = lifecycle::external_id(aws, kind)?;
    if new != old {
        new = kind.id_in(&lifecycle::describe(aws, kind, &new).await?).unwrap_or(new);
    }
    preview.summary = format!("{} {new}", preview.summary);
    Ok(if new == old { preview } else { replacing(preview, diff(ID, old, new)) })
}

async fn of_resource(aws: &AwsContext, operation: &Operation, node_type: &NodeType) -> Result<Preview> {
    let (kind, wanted) = (node_type.kind, Wanted::of(aws, node_type)?);
    let mut preview = Preview { summary: kind.noun.into(), ..Preview::default() };
    if !exists(aws) {
        // Only the heir of a renamed node needs an identity, and a plan for new nodes needs no credentials.
        if !kind.unique.is_empty() && aws.context.instances().iter().any(|instance| !instance.resources().is_empty()) {
            preview.resources.extend(identity(&aws.cloud().await?.location, kind, &wanted.parameters));
        }
        return Ok(preview);
    }
    let Some(mut state) = ResourceState::of(aws, kind).await? else {
        let was_external = aws.this().record().state == InstanceState::Started;
        return Ok(if was_external { replacing(preview, diff(ID, aws.stored(ID), LATER)) } else { preview });
    };
    preview.summary = state.name(kind);
    preview.resources = vec![state.identity.clone()];
    if let Some(region) = aws.cloud().await?.new_region.clone()
        && *kind != kinds::ROLE
    {
        return Ok(replacing(preview, diff("region", state.location.region, region)));
    }
    if state.is_adopted {
        let old = operation.installer(aws, |substep| matches!(substep, Substep::Create(_)))?;
        if old.as_ref().is_some_and(AwsContext::is_external) {
            return Ok(replacing(preview, diff(ID, state.id, LATER)));
        }
        let old = Wanted::of(old.as_ref().unwrap_or(aws), node_type)?;
        state.parameters = old.parameters;
        state.tags = old.tags;
    }
    let (mut actual, mut health) = (Values::new(), None);
    if state.is_seen
        && let Some(id) = &state.id
    {
        let found = resource::describe_again(aws, kind, id, &state).await?;
        let ready = kind.states.ready.first().copied().unwrap_or("present");
        let Some(found) = found.as_ref().filter(|found| !kind.is_lost(found)) else {
            return Ok(replacing(
                preview,
                diff("state", found.as_ref().map_or("deleted", |found| kind.state(found)), ready),
            ));
        };
        health = kind.is_degraded(found).then(|| diff("state", kind.state(found), ready));
        actual = changes::catch_up(aws, &mut state, &wanted, found).await?;
    }
    state.is_adopted = false;
    let changes = Changes::between(aws, &state, &wanted, &actual)?;
    let is_recorded =
        (&state.parameters, &state.tags) == (&wanted.parameters, &wanted.tags) && state.sending.is_empty();
    preview.change = match changes.effect() {
        Some(Effect::Replace) => Change::Replace,
        None if is_recorded && health.is_none() => Change::None,
        _ if aws.context.is_being_replaced() => Change::Replace,
        _ => changes.require_in_place(aws, &preview.summary).map(|()| Change::InPlace)?,
    };
    preview.diffs = changes.shown().into_iter().chain(health).collect();
    Ok(preview)
}

async fn of_links(aws: &AwsContext, set: &LinkSet) -> Result<Preview> {
    let wanted = (set.wanted)(aws)?;
    let mut preview = Preview { summary: set.name.into(), ..Preview::default() };
    if !exists(aws) || wanted.is_empty() && links::recorded_in(aws, set.name)?.is_empty() {
        return Ok(preview);
    }
    let cloud = aws.cloud().await?;
    let recorded = links::recorded_in(aws, set.name)?;
    let is_same = |one: &Link, other: &Link| one.identity(&cloud.location) == other.identity(&cloud.location);
    for stale in recorded.iter().filter(|old| !wanted.iter().any(|link| is_same(link, &old.link))) {
        preview.diffs.push(diff(set.name, stale.link.description(), Value::Null));
    }
    let mut listings = Listings::new(cloud);
    for link in &wanted {
        let is_unlisted = recorded.iter().any(|old| old.stage == Stage::Answered && is_same(link, &old.link));
        if link.mentions(LATER) || !is_unlisted && listings.find(link).await?.is_none() {
            preview.diffs.push(diff(set.name, Value::Null, link.description()));
        }
    }
    preview.change = if preview.diffs.is_empty() { Change::None } else { Change::InPlace };
    Ok(preview)
}
