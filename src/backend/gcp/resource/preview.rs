//! What a create step would do. It compares with what was last sent, and so asks Google nothing.

use super::held::Held;
use super::update::{changed_fields, fixed_fields};
use super::{Kind, Wanted, held};
use crate::backend::gcp::api::Link;
use crate::backend::gcp::step::Step;
use crate::backend::gcp::tasks;
use crate::engine::{FieldDiff, Preview, Result};
use crate::workflow::converge::Change;

pub fn preview(step: &Step, kind: &Kind) -> Result<Option<Preview>> {
    let held = held(step, kind)?;
    held.iter().try_for_each(|held| held.require_same_project(step, step.context.may_move()))?;
    let links = kind.links(step)?;
    let summary = links.iter().map(|link| kind.describe(link)).collect::<Vec<_>>().join(", ");
    let mut preview = Preview { summary, resources: links.iter().map(Link::identity).collect(), ..Preview::default() };

    let record = step.this().record();
    let applied = record.applied.steps.get(&step.context.call().key);
    let is_rebound = applied.is_some_and(|applied| applied.implementation != step.context.task());
    let dropped: Vec<_> = held.iter().filter(|held| !links.contains(&held.link)).collect();
    let is_moved = !dropped.is_empty() && (kind.several.is_none() || step.is_external());
    let name = |link: &Link| Some(link.to_string().into());
    let added = links.iter().filter(|link| !held.is_empty() && held.iter().all(|held| held.link != **link));
    let mut added = added.map(name);
    for old in dropped.iter().map(|held| name(&held.link)) {
        preview.diffs.push(FieldDiff { path: kind.label.into(), old, new: added.next().flatten() });
    }
    preview.diffs.extend(added.map(|new| FieldDiff { path: kind.label.into(), old: None, new }));
    if is_rebound || is_moved {
        return Ok(Some(Preview { change: Change::Replace, ..preview }));
    }
    if !preview.diffs.is_empty() {
        preview.change = Change::InPlace;
    }
    if step.is_external() {
        return Ok(Some(preview));
    }
    if awaits_a_new_resource(step) {
        return Ok((!record.state.exists()).then_some(preview));
    }
    for wanted in kind.wanted(step)? {
        if let Some(held) = held.iter().find(|held| held.link == wanted.link) {
            preview.change = preview.change.max(change(kind, held, &wanted));
            preview.diffs.extend(FieldDiff::between("", Some(&held.body), Some(&wanted.body)));
        } else if Held::of_predecessor(step, kind, &wanted.link)?
            .is_some_and(|held| change(kind, &held, &wanted) == Change::Replace)
        {
            // It cannot be taken over as it is, so it has to go with the node that is leaving.
            preview.resources.retain(|identity| *identity != wanted.link.identity());
        }
    }
    Ok(Some(preview))
}

fn change(kind: &Kind, held: &Held, wanted: &Wanted) -> Change {
    let fields = changed_fields(kind, held, wanted, false);
    match fixed_fields(kind, held, wanted, &fields).is_empty() {
        false => Change::Replace,
        true if fields.is_empty() && held.intent.is_none() => Change::None,
        true => Change::InPlace,
    }
}

/// The body may come to name a related resource that has yet to be made. A guess could replace for nothing,
/// so the verdict waits until that node has run.
fn awaits_a_new_resource(step: &Step) -> bool {
    step.this().relationships().iter().map(|related| &related.target).any(|target| {
        let mut operations = target.definition.template().operations.values();
        target.is_pending()
            && !target.record().runtime_properties.contains_key("name")
            && operations.any(|operation| tasks::find(operation.implementation.task()).is_some())
    })
}
