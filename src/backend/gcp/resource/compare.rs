//! Finds the fields in which a resource is not as wanted.

use serde_json::Value;

use super::{Kind, Proposal, ResourceState, Wanted};
use crate::backend::gcp::api::ResourcePath;
use crate::backend::gcp::context::GcpContext;
use crate::backend::gcp::values::{at, is_same, set_at};
use crate::engine::{FieldDiff, Level};
use crate::sdk::changes::{Cause, Difference, Effect, Sides, as_asked, not_in_place};
use crate::sdk::{Error, Result};
use crate::topology::Values;

/// What a kind's `observe` has to go by.
pub struct Asked<'a> {
    pub gcp: &'a GcpContext,
    /// The body that was last sent.
    pub sent: &'a Value,
    pub wanted: &'a Value,
}

/// One field that is not as wanted.
pub struct FieldChange {
    pub field: String,
    pub difference: Difference,
    pub effect: Effect,
    /// What holds data and would go, although the resource itself stays.
    pub losses: Vec<String>,
}

/// How a resource differs from what is wanted.
#[derive(Default)]
pub struct Comparison {
    pub changes: Vec<FieldChange>,
    /// What others have changed, and only a loss could change back. That is for the user to ask for.
    pub stuck: Vec<FieldChange>,
}

/// The three bodies of a comparison, and `ResourceState::accepted`. `actual` has been through `Kind::observed`.
pub struct Bodies<'a> {
    pub path: &'a ResourcePath,
    pub sent: &'a Value,
    pub wanted: &'a Value,
    pub actual: Option<&'a Value>,
    pub accepted: &'a Values,
}

impl Kind {
    /// The resource as Google has it, in the form of a body.
    pub fn observed(&self, asked: &Asked, found: &Value) -> Value {
        let mut found = found.clone();
        if found.is_object() {
            (self.observe)(asked, &mut found);
        }
        for field in self.unread {
            set_at(&mut found, field, at(asked.sent, field).clone());
        }
        found
    }

    pub fn compare(&self, bodies: &Bodies) -> Comparison {
        let mut comparison = Comparison::default();
        for field in self.fields_in(&[bodies.sent, bodies.wanted]) {
            let sides = Sides {
                sent: at(bodies.sent, &field),
                wanted: at(bodies.wanted, &field),
                actual: bodies.actual.map(|actual| at(actual, &field)),
                accepted: bodies.accepted.get(&field),
            };
            let Some(difference) = sides.compare(is_same) else { continue };
            let mut from = bodies.sent.clone();
            if difference.cause == Cause::Drift {
                set_at(&mut from, &field, difference.from.clone());
            }
            let proposal = Proposal { path: bodies.path, field: &field, from: &from, to: bodies.wanted };
            let (effect, losses) = (self.effect(&proposal), (self.losses)(&proposal));
            let is_harmless = effect <= Effect::Stop && losses.is_empty();
            // Someone must have made it anew, as nothing else changes such a field.
            let is_another = !self.holds_data && self.usual_effect(&field) == Effect::Replace;
            let list = match difference.cause {
                Cause::Order if effect != Effect::InPlace => continue,
                Cause::Drift if !is_harmless && !is_another => &mut comparison.stuck,
                _ => &mut comparison.changes,
            };
            list.push(FieldChange { field, difference, effect, losses });
        }
        comparison
    }
}

impl Comparison {
    /// With no `found`, only what the blueprint has changed is seen.
    pub(super) fn of(
        gcp: &GcpContext,
        kind: &Kind,
        state: &ResourceState,
        wanted: &Wanted,
        found: Option<&Value>,
    ) -> Comparison {
        let asked = Asked { gcp, sent: &state.body, wanted: &wanted.body };
        let actual = found.map(|found| kind.observed(&asked, found));
        let accepted = match (&state.accepted, &actual) {
            // Nothing has been read yet of what a create made, so Google's own spelling is not known.
            (_, Some(actual)) if state.intent.is_some() => deviations(kind, &state.body, actual),
            (Some(accepted), _) => accepted.clone(),
            (None, _) => deviations(kind, &state.body, &kind.observed(&asked, &last_published(gcp))),
        };
        let (sent, actual) = (&state.body, actual.as_ref());
        let mut found =
            kind.compare(&Bodies { path: &state.path, sent, wanted: &wanted.body, actual, accepted: &accepted });
        if state.accepted.is_none() {
            found.never_replace_for_drift();
        }
        found
    }

    pub(super) fn never_replace_for_drift(&mut self) {
        let is_drift =
            |change: &mut FieldChange| change.difference.cause == Cause::Drift && change.effect > Effect::Stop;
        self.stuck.extend(self.changes.extract_if(.., is_drift));
    }

    /// That of the change which takes most.
    pub fn effect(&self) -> Option<Effect> {
        self.changes.iter().map(|change| change.effect).max()
    }

    pub(super) fn losses(&self) -> Vec<String> {
        let losses: indexmap::IndexSet<_> = self.changes.iter().flat_map(|change| &change.losses).collect();
        losses.into_iter().cloned().collect()
    }

    /// The error for the changes that no update can make.
    pub(super) fn require_in_place(&self, gcp: &GcpContext, what: &str) -> Result<(), Error> {
        let Some(effect) = self.effect().filter(|effect| *effect > Effect::Stop) else { return Ok(()) };
        let fixed = self.changes.iter().filter(|change| change.effect == effect);
        let fields: Vec<_> = fixed.map(|change| change.field.as_str()).collect();
        Err(not_in_place(&fields, effect, what, gcp.this().node()))
    }

    pub(super) fn warn_of_what_is_stuck(&self, gcp: &GcpContext, what: &str) {
        for FieldChange { field, .. } in &self.stuck {
            let node = gcp.this().node();
            let warning =
                format!("`{field}` of {what} was changed outside ctl, and only `--replace {node}` undoes that");
            gcp.context.say_once(Level::Warning, warning);
        }
    }
}

impl FieldChange {
    pub(super) fn shown(&self, wanted: &Value) -> Vec<FieldDiff> {
        self.difference.shown(&self.field, at(wanted, &self.field), self.effect)
    }
}

/// Each field of `sent` that is something else in `actual`, with that value.
pub(super) fn deviations(kind: &Kind, sent: &Value, actual: &Value) -> Values {
    let seen = |field: String| {
        let seen = as_asked(at(actual, &field), at(sent, &field), is_same);
        (seen != *at(sent, &field)).then_some((field, seen))
    };
    kind.fields_in(&[sent]).into_iter().filter_map(seen).collect()
}

/// For a record from before `accepted`: most nodes store the resource as it was when they last ran.
fn last_published(gcp: &GcpContext) -> Value {
    match gcp.stored("gcp_kubernetes_node_pool") {
        Value::Null => gcp.this().runtime_properties().into(),
        pool => pool,
    }
}
