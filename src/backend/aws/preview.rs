//! What an install step would change: the blueprint against the record, and the record against AWS.

use serde_json::{Value, json};

use super::held::{Made, Stage};
use super::kinds::Kind;
use super::links::{self, Link, Links, Listings};
use super::made::identity;
use super::node::{ID, LATER, Node};
use super::resource::{self, Type, Wanted};
use super::steps::{self, Step};
use super::values::text;
use super::{kinds, updates};
use crate::engine::{FieldDiff, Preview, Result};
use crate::state::InstanceState;
use crate::workflow::converge::Change;

pub async fn of(node: &Node) -> Result<Option<Preview>> {
    // The engine redoes a relationship whose definition or target changes, and replaces a node of another type.
    if node.context.target().is_some() || has_new_type(node)? {
        return Ok(None);
    }
    let mut whole = None::<Preview>;
    for step in steps::of(node) {
        let part = match step {
            _ if whole.as_ref().is_some_and(|whole| whole.change == Change::Replace) => break,
            Step::Create(node_type) if node.is_external() => of_external(node, node_type.kind).await?,
            Step::Create(node_type) => of_resource(node, node_type).await?,
            Step::Join(set) => of_links(node, set).await?,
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

fn has_new_type(node: &Node) -> Result<bool> {
    if !exists(node) {
        return Ok(false);
    }
    let (new, recorded) = (node.this().types(), node.context.named(node.this().id().as_str())?);
    Ok(recorded.iter().any(|old| !old.types().includes(new.name()) && !new.includes(old.types().name())))
}

fn exists(node: &Node) -> bool {
    node.this().record().state.exists()
}

fn diff(path: &str, old: impl Into<Value>, new: impl Into<Value>) -> FieldDiff {
    let given = |value: Value| Some(value).filter(|value| !value.is_null());
    FieldDiff { path: path.into(), old: given(old.into()), new: given(new.into()) }
}

fn replacing(preview: Preview, why: FieldDiff) -> Preview {
    Preview { change: Change::Replace, diffs: vec![why], ..preview }
}

async fn of_external(node: &Node, kind: &Kind) -> Result<Preview> {
    let mut preview = Preview { summary: format!("external {}", kind.noun), ..Preview::default() };
    let Some(old) = text(&node.stored(ID)).filter(|_| exists(node)) else { return Ok(preview) };
    let mut new = steps::external_id(node, kind)?;
    if new != old {
        new = kind.id_in(&steps::describe(node, kind, &new).await?).unwrap_or(new);
    }
    preview.summary = format!("{} {new}", preview.summary);
    Ok(if new == old { preview } else { replacing(preview, diff(ID, old, new)) })
}

async fn of_resource(node: &Node, node_type: &Type) -> Result<Preview> {
    let (kind, wanted) = (node_type.kind, Wanted::of(node, node_type)?);
    let mut preview = Preview { summary: kind.noun.into(), ..Preview::default() };
    if !exists(node) {
        // Only the heir of a renamed node needs an identity, and a plan for new nodes needs no credentials.
        if !kind.unique.is_empty() && node.context.instances().iter().any(|instance| !instance.resources().is_empty()) {
            preview.resources.extend(identity(&node.cloud().await?.place, kind, &wanted.parameters));
        }
        return Ok(preview);
    }
    let Some(mut made) = Made::of(node, kind).await? else {
        let was_external = node.this().record().state == InstanceState::Started;
        return Ok(if was_external { replacing(preview, diff(ID, node.stored(ID), LATER)) } else { preview });
    };
    (preview.summary, preview.resources) = (made.description(kind), vec![made.identity.clone()]);
    if let Some(region) = node.cloud().await?.new_region.clone().filter(|_| *kind != kinds::ROLE) {
        return Ok(replacing(preview, diff("region", made.place.region, region)));
    }
    if made.is_taken_over {
        let creates = |step: &Step| matches!(step, Step::Create(_));
        let old = steps::installers(node)?.into_iter().find(|old| steps::of(old).iter().any(creates));
        if old.as_ref().is_some_and(Node::is_external) {
            return Ok(replacing(preview, diff(ID, made.id, LATER)));
        }
        let old = Wanted::of(old.as_ref().unwrap_or(node), node_type)?;
        (made.parameters, made.tags) = (old.parameters, old.tags);
    }
    if let Some(id) = made.id.as_ref().filter(|_| made.is_seen) {
        let found = resource::describe(node.cloud().await?, kind, id, &made.parameters).await?;
        if found.as_ref().is_none_or(|found| kind.is_lost(found)) {
            let state = found.as_ref().map_or("deleted", |found| kind.state(found));
            return Ok(replacing(
                preview,
                diff("state", state, kind.states.ready.first().copied().unwrap_or("present")),
            ));
        }
    }
    preview.diffs = FieldDiff::of_fields("", &made.parameters, &wanted.parameters);
    preview.diffs.extend(FieldDiff::between("tags", Some(&json!(made.tags)), Some(&json!(wanted.tags))));
    preview.change = match updates::between(kind, &made.parameters, &wanted.parameters) {
        Err(_) => Change::Replace,
        Ok(_) if preview.diffs.is_empty() => Change::None,
        Ok(_) => Change::InPlace,
    };
    Ok(preview)
}

async fn of_links(node: &Node, set: &Links) -> Result<Preview> {
    let wanted = (set.wanted)(node)?;
    let mut preview = Preview { summary: set.name.into(), ..Preview::default() };
    if !exists(node) || wanted.is_empty() && links::recorded_in(node, set.name).is_empty() {
        return Ok(preview);
    }
    let (cloud, held) = (node.cloud().await?, links::recorded_in(node, set.name));
    let is_same = |one: &Link, other: &Link| one.identity(&cloud.place) == other.identity(&cloud.place);
    for stale in held.iter().filter(|held| !wanted.iter().any(|link| is_same(link, &held.link))) {
        preview.diffs.push(diff(set.name, stale.link.description(), Value::Null));
    }
    let mut listings = Listings::new(cloud);
    for link in &wanted {
        let is_unlisted = held.iter().any(|held| held.stage == Stage::Answered && is_same(link, &held.link));
        if link.mentions(LATER) || !is_unlisted && listings.find(link).await?.is_none() {
            preview.diffs.push(diff(set.name, Value::Null, link.description()));
        }
    }
    preview.change = if preview.diffs.is_empty() { Change::None } else { Change::InPlace };
    Ok(preview)
}
