//! What a create step would do. It compares with what was last sent, and so asks Google nothing.

use super::update::{changed_fields, fixed_fields};
use super::{Kind, ResourceState, Wanted, claimed};
use crate::backend::gcp::api::ResourcePath;
use crate::backend::gcp::context::GcpContext;
use crate::engine::{FieldDiff, Preview};
use crate::sdk::Result;
use crate::workflow::converge::Change;

pub fn preview(gcp: &GcpContext, kind: &Kind) -> Result<Option<Preview>> {
    let before = claimed(gcp, kind)?;
    before.iter().try_for_each(|state| state.require_same_project(gcp, gcp.context.may_move()))?;
    let paths = kind.paths(gcp)?;
    let summary = paths.iter().map(|path| kind.describe(path)).collect::<Vec<_>>().join(", ");
    let mut preview =
        Preview { summary, resources: paths.iter().map(ResourcePath::identity).collect(), ..Preview::default() };

    let record = gcp.this().record();
    let applied = record.applied.steps.get(&gcp.context.call().key);
    let is_rebound = applied.is_some_and(|applied| applied.implementation != gcp.context.task());
    let dropped: Vec<_> = before.iter().filter(|state| !paths.contains(&state.path)).collect();
    let is_moved = !dropped.is_empty() && (kind.several.is_none() || gcp.is_external());
    let name = |path: &ResourcePath| Some(path.to_string().into());
    let added = paths.iter().filter(|path| !before.is_empty() && before.iter().all(|state| state.path != **path));
    let mut added = added.map(name);
    for old in dropped.iter().map(|state| name(&state.path)) {
        preview.diffs.push(FieldDiff { path: kind.label.into(), old, new: added.next().flatten() });
    }
    preview.diffs.extend(added.map(|new| FieldDiff { path: kind.label.into(), old: None, new }));
    if is_rebound || is_moved {
        return Ok(Some(Preview { change: Change::Replace, ..preview }));
    }
    if !preview.diffs.is_empty() {
        preview.change = Change::InPlace;
    }
    if gcp.is_external() {
        return Ok(Some(preview));
    }
    if awaits_a_new_resource(gcp) {
        return Ok((!record.state.exists()).then_some(preview));
    }
    for wanted in kind.wanted(gcp)? {
        if let Some(state) = before.iter().find(|state| state.path == wanted.path) {
            preview.change = preview.change.max(change(kind, state, &wanted));
            preview.diffs.extend(FieldDiff::between("", Some(&state.body), Some(&wanted.body)));
        } else if ResourceState::of_predecessor(gcp, kind, &wanted.path)?
            .is_some_and(|state| change(kind, &state, &wanted) == Change::Replace)
        {
            // It cannot be taken over as it is, so it has to go with the node that is leaving.
            preview.resources.retain(|identity| *identity != wanted.path.identity());
        }
    }
    Ok(Some(preview))
}

fn change(kind: &Kind, state: &ResourceState, wanted: &Wanted) -> Change {
    let fields = changed_fields(kind, state, wanted, false);
    match fixed_fields(kind, state, wanted, &fields).is_empty() {
        false => Change::Replace,
        true if fields.is_empty() && state.intent.is_none() => Change::None,
        true => Change::InPlace,
    }
}

/// The body may come to name a related resource that has yet to be made. A guess could replace for nothing,
/// so the verdict waits until that node has run.
pub(super) fn awaits_a_new_resource(gcp: &GcpContext) -> bool {
    gcp.this().relationships().iter().map(|related| &related.target).any(|target| {
        let mut operations = target.definition.template().operations.values();
        target.is_pending()
            && !target.record().runtime_properties.contains_key("name")
            && operations.any(|operation| (gcp.tasks.is_operation)(operation.implementation.task()))
    })
}
