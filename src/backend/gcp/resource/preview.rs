//! What a create step would do: the blueprint against the record, and both against Google.

use super::compare::Comparison;
use super::listing::if_readable;
use super::{Existing, Kind, ResourceState, Wanted, claimed, status};
use crate::backend::gcp::api::{Api, ResourcePath};
use crate::backend::gcp::context::GcpContext;
use crate::engine::{FieldDiff, Preview};
use crate::sdk::Result;
use crate::sdk::changes::{Effect, remark};
use crate::state::InstanceState;
use crate::workflow::converge::Change;

pub async fn preview(gcp: &GcpContext, kind: &Kind) -> Result<Option<Preview>> {
    let before = claimed(gcp, kind)?;
    before.iter().try_for_each(|state| state.require_same_project(gcp, gcp.context.may_move()))?;
    let paths = kind.paths(gcp)?;
    paths.iter().for_each(|path| gcp.announce(path));
    let mut preview = of_names(gcp, kind, &before, &paths);
    if preview.change == Change::Replace || gcp.is_external() || gcp.context.is_being_replaced() {
        return Ok(Some(preview));
    }
    if awaits_a_new_resource(gcp) {
        return Ok((!gcp.this().record().state.exists()).then_some(preview));
    }
    let has_run = gcp.this().record().applied.steps.contains_key(&gcp.context.call().key);
    for wanted in kind.wanted(gcp)? {
        if let Some(state) = before.iter().find(|state| state.path == wanted.path) {
            of_claimed(gcp, kind, state, &wanted, &mut preview).await?;
        } else if let Some(state) = ResourceState::of_predecessor(gcp, kind, &wanted.path)? {
            if Comparison::of(gcp, kind, &state, &wanted, None).effect() == Some(Effect::Replace) {
                // It cannot be taken over as it is, so it has to go with the node that is leaving.
                preview.resources.retain(|identity| *identity != wanted.path.identity());
            }
        } else if has_run && (before.is_empty() || kind.existing == Existing::Leave) {
            // An operation has deleted it, or it was there before ctl came.
            let found = if_readable(gcp, kind.label, kind.protocol.look(gcp, &wanted.path)).await?;
            let is_setting = kind.existing == Existing::Overwrite;
            if found.map_or(kind.existing != Existing::Leave, |found| found.is_none() || is_setting) {
                note_missing(kind, &wanted.path, &mut preview);
            }
        }
    }
    Ok(Some(preview))
}

/// What follows from the names alone.
fn of_names(gcp: &GcpContext, kind: &Kind, before: &[ResourceState], paths: &[ResourcePath]) -> Preview {
    let summary = paths.iter().map(|path| kind.describe(path)).collect::<Vec<_>>().join(", ");
    let mut preview =
        Preview { summary, resources: paths.iter().map(ResourcePath::identity).collect(), ..Preview::default() };
    let record = gcp.this().record();
    let applied = record.applied.steps.get(&gcp.context.call().key);
    let is_rebound = applied.is_some_and(|applied| applied.implementation != gcp.context.task());
    let dropped: Vec<_> = before.iter().filter(|state| !paths.contains(&state.path)).collect();
    let is_moved = !dropped.is_empty() && (!kind.drops_in_place() || gcp.is_external());
    let name = |path: &ResourcePath| Some(path.to_string().into());
    // A grant that was there before ctl came has no claim, and is not new.
    let is_new = |path: &&ResourcePath| {
        let is_known = kind.existing == Existing::Leave && dropped.is_empty();
        !before.is_empty() && !is_known && before.iter().all(|state| state.path != **path)
    };
    let mut added = paths.iter().filter(is_new).map(name);
    for old in dropped.iter().map(|state| name(&state.path)) {
        preview.diffs.push(FieldDiff { path: kind.label.into(), old, new: added.next().flatten() });
    }
    preview.diffs.extend(added.map(|new| FieldDiff { path: kind.label.into(), old: None, new }));
    if is_rebound || is_moved {
        preview.change = Change::Replace;
    } else if !preview.diffs.is_empty() {
        preview.change = Change::InPlace;
    }
    preview
}

async fn of_claimed(
    gcp: &GcpContext,
    kind: &Kind,
    state: &ResourceState,
    wanted: &Wanted,
    preview: &mut Preview,
) -> Result<()> {
    let (path, what) = (&state.path, kind.describe(&state.path));
    let is_unfinished = state.intent.is_some() || !state.changing.is_empty();
    let found = match state.intent {
        None => if_readable(gcp, kind.label, kind.protocol.look(gcp, path)).await?,
        Some(_) => None,
    };
    if found.as_ref().is_some_and(|found| found.as_ref().is_none_or(|found| status::is_going(path, found))) {
        note_missing(kind, path, preview);
        match (kind.has_contents, path.api) {
            (true, Api::Container) => gcp.context.note_vanished_with_contents(&path.identity()),
            // A project that is deleted can be brought back with all that it holds.
            (_, Api::ResourceManager) => {}
            _ => gcp.context.note_vanished(&path.identity()),
        }
        if kind.has_contents {
            preview.change = Change::Replace;
        }
        return Ok(());
    }
    let found = found.flatten();
    let mut state = state.clone();
    found.iter().for_each(|found| state.catch_up(gcp, kind, found));
    let comparison = Comparison::of(gcp, kind, &state, wanted, found.as_ref());
    // ctl 0.1.0 stored bodies that were not polished.
    let mut sent = state.body.clone();
    (kind.polish)(&mut sent);
    let mut change = match comparison.effect() {
        Some(Effect::Replace) => Change::Replace,
        None if !is_unfinished && sent == wanted.body => Change::None,
        _ => comparison.require_in_place(gcp, &what).map(|()| Change::InPlace)?,
    };
    comparison.warn_of_what_is_stuck(gcp, &what);
    let mut diffs: Vec<_> = comparison.changes.iter().flat_map(|change| change.shown(&wanted.body)).collect();
    if change == Change::None {
        diffs.extend(comparison.stuck.iter().flat_map(|change| change.shown(&wanted.body)));
    }
    let is_started = gcp.this().record().state == InstanceState::Started;
    if let Some(found) = &found
        && (status::is_broken(found) || is_started && kind.protocol.is_stopped(found))
    {
        diffs.push(FieldDiff {
            path: "status".into(),
            old: Some(found["status"].clone()),
            new: Some("RUNNING".into()),
        });
        change = change.max(Change::InPlace);
    }
    if kind.several.is_some() && !diffs.is_empty() {
        preview.diffs.push(remark(format!("{what}:")));
    }
    preview.diffs.extend(diffs);
    preview.destroys.extend(comparison.losses());
    preview.change = preview.change.max(change);
    Ok(())
}

/// An install leaves an external resource alone, so only a check asks whether it is still there.
pub async fn check_external(gcp: &GcpContext, kind: &Kind, preview: &mut Preview) -> Result<()> {
    if gcp.is_external() {
        for path in kind.paths(gcp)? {
            if if_readable(gcp, kind.label, kind.protocol.look(gcp, &path)).await? == Some(None) {
                note_missing(kind, &path, preview);
            }
        }
    }
    Ok(())
}

fn note_missing(kind: &Kind, path: &ResourcePath, preview: &mut Preview) {
    let (old, new) = (Some("(missing)".into()), Some("(to be made)".into()));
    preview.diffs.push(FieldDiff { path: kind.describe(path), old, new });
    preview.change = preview.change.max(Change::InPlace);
}

/// The body may come to name a related resource that has yet to be made. A guess could replace for nothing,
/// so the verdict waits until that node has run.
pub(super) fn awaits_a_new_resource(gcp: &GcpContext) -> bool {
    gcp.this().relationships().iter().map(|related| &related.target).any(|target| {
        let mut operations = target.definition.template().operations.values();
        target.is_pending()
            && !target.record().runtime_properties.contains_key("name")
            && operations.any(|operation| (gcp.tasks.handler)(operation.implementation.task()).is_some())
    })
}
