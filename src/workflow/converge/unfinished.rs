//! What `install` does to an instance whose last install did not end.

use std::collections::HashSet;

use super::{Action, Case, Change, Decision, create};
use crate::state::{BegunCreate, InstanceState, StepKey};
use crate::workflow::operation::{CREATE, ESTABLISH, PRECREATE, VALIDATE_CREATE};
use crate::workflow::{Call, LinkSet, Step, install};

impl Case<'_> {
    /// It resumes, unless something that it has made already was made with other values.
    pub(super) fn unfinished(&self) -> Decision {
        let found = self.found;
        let has_changed_step = found.steps.iter().any(|key| key.link.is_none());
        let is_redefined = found.properties || has_changed_step || self.record.applied.is_dirty;
        let is_outdated = is_redefined && self.has_made_something();
        let runs_update = is_outdated && self.runs_own_update() && !self.is_half_created();
        if is_outdated && !runs_update && !self.can_repeat_node_steps() {
            return create(self.wanted, Action::Replace);
        }

        let repeated = self.repeated_steps(runs_update);
        let mut steps = install::steps(self.wanted, true, |call| !self.is_done(call) || repeated.contains(&call.key));
        if self.record.state == InstanceState::Starting {
            // It may have started, so its state must go on saying that there is something to stop.
            steps.retain(|step| !matches!(step, Step::State(_)));
        }
        if runs_update {
            // The step that failed may need what the update mends.
            steps.splice(0..0, self.update_steps(true));
        }
        let established = repeated
            .iter()
            .chain(&found.steps)
            .filter(|key| key.operation == ESTABLISH && !found.repeatable.contains(*key));
        let established: LinkSet = established.filter_map(StepKey::relationship).collect();
        let action = if runs_update { Action::Update } else { Action::Resume };
        let redefinition = self.redefinition(repeated.iter().cloned().collect(), runs_update);
        self.decision(action, &established, redefinition, steps)
    }

    fn has_finished(&self, operation: &str) -> bool {
        self.record.applied.steps.contains_key(&StepKey { operation: operation.into(), link: None })
    }

    fn is_half_created(&self) -> bool {
        let has_begun = self.record.state != InstanceState::Initializing
            && self.record.begun_create() != Some(BegunCreate::Unreached);
        has_begun && self.old.template().operations.contains_key(CREATE) && !self.has_finished(CREATE)
    }

    /// A `delete` that ran for less could remove something that was there before.
    fn has_made_something(&self) -> bool {
        let makes = |key: &StepKey| key.link.is_none() && ![VALIDATE_CREATE, PRECREATE].contains(&&*key.operation);
        self.is_half_created() || self.record.applied.steps.keys().any(makes)
    }

    /// The finished steps that run again: the first that is out of date, and all that came after it.
    fn repeated_steps(&self, runs_update: bool) -> HashSet<StepKey> {
        let found = self.found;
        let is_reapplied = found.previewed == Some(Change::InPlace) || !found.steps.is_disjoint(&found.repeatable);
        let is_stale = |call: &Call| {
            if found.repeatable.contains(&call.key) {
                is_reapplied || found.properties
            } else if call.link.is_some() {
                found.steps.contains(&call.key)
            } else {
                // Any step may have read the properties.
                !runs_update && (found.properties || found.steps.contains(&call.key))
            }
        };
        let mut repeated = HashSet::new();
        let mut follows_a_repeat = false;
        for call in install::calls(self.wanted).into_iter().filter(|call| self.is_done(call)) {
            if follows_a_repeat || is_stale(&call) {
                // No link stands on another.
                follows_a_repeat |= call.key.operation != ESTABLISH;
                repeated.insert(call.key);
            }
        }
        repeated
    }
}
