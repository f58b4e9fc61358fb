//! What `install` does to one instance, given how it differs from what was last applied.

#[cfg(test)]
mod tests;
mod unfinished;

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::operation::{self, ESTABLISH, LINK_UPDATE, STARTING, UPDATE, UPDATING};
use super::{Call, DeploymentSnapshot, InstanceSpec, LinkSet, Step, Tolerance, Verb, install, uninstall};
use crate::blueprint::{Relationship, Template};
use crate::state::{InstanceRecord, InstanceState, StepKey};
use crate::topology::Link;

/// What a back end would have to do to match a spec.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    #[default]
    None,
    InPlace,
    Replace,
}

/// What a comparison found out about one instance.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Differences {
    pub properties: bool,
    /// Finished steps whose implementation, inputs, files or other reads differ now, or that are gone. Also a `create`
    /// that began with other inputs.
    pub steps: HashSet<StepKey>,
    /// The verdict of its back ends, drift included, if they gave one.
    pub previewed: Option<Change>,
    /// The install steps whose back end can run them again to bring a resource up to date.
    pub repeatable: HashSet<StepKey>,
    /// Its `update` operation is that back end's own, which repeating the install steps does better.
    pub has_builtin_update: bool,
    /// `--replace` names it, or it is inside something that is replaced.
    pub is_forced: bool,
}

/// What an install does to one instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Keep,
    Create,
    Resume,
    Start,
    Update,
    Replace,
    Delete,
}

/// An action, with the steps that carry it out.
#[derive(Clone)]
pub struct Decision {
    pub action: Action,
    /// For `Replace`, the steps that follow the teardown.
    pub steps: Vec<Step>,
}

impl Action {
    pub fn verb(self) -> Verb {
        match self {
            Action::Keep => Verb::KEEP,
            Action::Create => Verb::CREATE,
            Action::Resume => Verb::RESUME,
            Action::Start => Verb::START,
            Action::Update => Verb::UPDATE,
            Action::Replace => Verb::REPLACE,
            Action::Delete => Verb::DELETE,
        }
    }
}

/// Installs `wanted` from nothing.
pub fn create(wanted: &InstanceSpec, action: Action) -> Decision {
    let adopt = Step::Adopt { definition: wanted.clone(), repeat: vec![], is_update: false };
    let mut steps: Vec<_> =
        [adopt].into_iter().chain(install::steps(wanted, true, |_| true)).chain([Step::Settle]).collect();
    // A graph holds these for every instance at once.
    steps.shrink_to_fit();
    Decision { action, steps }
}

/// Runs nothing. The record only moves to the new revision.
pub(crate) fn keep(wanted: &InstanceSpec) -> Decision {
    let redefine = Step::Adopt { definition: wanted.clone(), repeat: vec![], is_update: false };
    Decision { action: Action::Keep, steps: vec![redefine, Step::Settle] }
}

/// `snapshot` must hold the instance's record and those of its old targets.
pub fn decide(
    snapshot: &DeploymentSnapshot,
    record: &InstanceRecord,
    wanted: &InstanceSpec,
    found: &Differences,
) -> Decision {
    if !record.state.exists() {
        return create(wanted, Action::Create);
    }
    let old = snapshot.definition(record);
    let case = Case {
        snapshot,
        record,
        old: &old,
        wanted,
        found,
        old_links: old.link_set(),
        changed_links: found.steps.difference(&found.repeatable).filter_map(StepKey::relationship).collect(),
    };
    if case.must_replace() {
        return create(wanted, Action::Replace);
    }
    match record.state {
        InstanceState::Started => case.installed(),
        InstanceState::Stopping | InstanceState::Stopped if case.was_configured() => case.installed(),
        _ => case.unfinished(),
    }
}

/// An instance that exists, with all that bears on what to do with it.
struct Case<'a> {
    snapshot: &'a DeploymentSnapshot,
    record: &'a InstanceRecord,
    old: &'a InstanceSpec,
    wanted: &'a InstanceSpec,
    found: &'a Differences,
    old_links: LinkSet<'a>,
    /// Those that must be undone first, since a step has changed that cannot simply run again.
    changed_links: LinkSet<'a>,
}

/// The first part of the task that creates a node, which names its plugin's package.
fn package(template: &Template) -> Option<&str> {
    template.operations.get(operation::CREATE)?.implementation.task().split('.').next()
}

impl Case<'_> {
    fn has_operations(&self) -> bool {
        !self.old.template().operations.is_empty() || !self.wanted.template().operations.is_empty()
    }

    fn must_replace(&self) -> bool {
        self.found.is_forced
            || self.record.state == InstanceState::Deleting && !self.record.was_delete_refused()
            || self.old.instance.container != self.wanted.instance.container
            || self.found.previewed == Some(Change::Replace)
            || self.has_operations() && self.changes_kind()
    }

    /// Another plugin cannot take over what the old one made, and no type becomes an unrelated one.
    fn changes_kind(&self) -> bool {
        let (old, new) = (self.old.template(), self.wanted.template());
        let changes_plugin = package(old).is_some() && package(old) != package(new);
        let are_related = old.types.includes(new.types.name()) || new.types.includes(old.types.name());
        changes_plugin || !are_related && self.found.previewed.is_none()
    }

    fn is_done(&self, call: &Call) -> bool {
        self.record.applied.steps.contains_key(&call.key)
    }

    /// Whether the call has yet to run because the instance was stopped.
    fn is_due_to_start(&self, call: &Call) -> bool {
        self.record.state != InstanceState::Started
            && STARTING.contains(&call.key.operation.as_str())
            && !self.is_done(call)
    }

    /// A teardown that was cut off leaves even an unfinished instance stopped.
    fn was_configured(&self) -> bool {
        let is_before_start = |call: &&Call| call.link.is_none() && !STARTING.contains(&call.key.operation.as_str());
        install::calls(self.old).iter().filter(is_before_start).all(|call| self.is_done(call))
    }

    fn runs_own_update(&self) -> bool {
        self.wanted.maps_update() && !self.found.has_builtin_update
    }

    fn can_repeat_node_steps(&self) -> bool {
        self.found.repeatable.iter().any(|key| key.link.is_none())
    }

    fn installed(&self) -> Decision {
        let found = self.found;
        let changed = self.changed_node_steps();
        let is_redefined = found.properties || !changed.is_empty() || self.record.applied.is_dirty;
        let is_reapplied = self.can_repeat_node_steps() && (is_redefined || found.previewed == Some(Change::InPlace));
        let runs_update = is_redefined && self.runs_own_update();
        let has_work = is_redefined && self.has_operations();
        if has_work && !runs_update && !is_reapplied {
            return create(self.wanted, Action::Replace);
        }

        let is_repeated = |call: &Call| match &call.link {
            Some((link, _)) => self.is_link_step_due(call, link),
            None if found.repeatable.contains(&call.key) => is_reapplied,
            None => changed.contains(&call.key) && !runs_update,
        };
        let mut steps = install::steps(self.wanted, false, |call| is_repeated(call) || self.is_due_to_start(call));
        if let Some(at) = steps.iter().position(|step| step.calls().iter().any(|call| self.is_due_to_start(call))) {
            // A start that is cut off may have started it, so an uninstall must stop it.
            steps.insert(at, Step::State(InstanceState::Starting));
        }
        if has_work {
            // Updating comes after starting, and before new relationships are established.
            let at = steps.iter().position(|step| calls_any(step, &[ESTABLISH])).unwrap_or(steps.len());
            steps.splice(at..at, self.update_steps(runs_update));
        }
        let is_same = !is_redefined && !self.is_relinked() && found.steps.is_empty();
        let action = if is_same && self.record.state != InstanceState::Started {
            Action::Start
        } else if is_same && steps.is_empty() {
            Action::Keep
        } else {
            Action::Update
        };
        let repeat = found.steps.iter().filter(|key| key.link.is_some()).cloned().collect();
        self.decision(action, &self.changed_links, self.redefinition(repeat, is_redefined || is_reapplied), steps)
    }

    /// The node's own steps that differ, or that are new.
    fn changed_node_steps(&self) -> HashSet<StepKey> {
        let own = install::steps(self.wanted, false, |call| call.link.is_none());
        let added = own.iter().flat_map(Step::calls).filter(|call| !self.is_done(call) && !self.is_due_to_start(call));
        let changed = self.found.steps.iter().filter(|key| key.link.is_none());
        changed.chain(added.map(|call| &call.key)).cloned().collect()
    }

    fn update_steps(&self, runs_update: bool) -> Vec<Step> {
        let names = UPDATING.iter().filter(|name| runs_update || **name != UPDATE);
        let of_node = names.filter_map(|name| Call::of_node(self.wanted, name)).map(Step::from);
        let of_links =
            Call::of_links(self.wanted, LINK_UPDATE, |link, relationship| self.old_links.has(link, relationship));
        of_node.chain(of_links.into_iter().map(Step::Calls)).collect()
    }

    fn is_relinked(&self) -> bool {
        self.old.links().count() != self.wanted.links().count()
            || self.wanted.links().any(|(link, relationship)| !self.old_links.has(link, relationship))
    }

    /// A new instance of an old target is only established, as when scaling out.
    fn is_link_step_due(&self, call: &Call, link: &Link) -> bool {
        let Some(relationship) = self.wanted.template().relationships.get(link.relationship) else { return false };
        if call.key.operation == ESTABLISH {
            let found = self.found;
            let is_repeated =
                found.repeatable.contains(&call.key) && (found.properties || found.steps.contains(&call.key));
            return is_repeated || !self.is_done(call) || self.changed_links.has(link, relationship);
        }
        let is_same =
            |old: &Relationship| old.target == relationship.target && old.types.name() == relationship.types.name();
        let is_new_instance =
            !self.old_links.has(link, relationship) && self.old.template().relationships.iter().any(is_same);
        self.found.steps.contains(&call.key) || !self.is_done(call) && !is_new_instance
    }

    fn redefinition(&self, repeat: Vec<StepKey>, is_update: bool) -> Step {
        Step::Adopt { definition: self.wanted.clone(), repeat, is_update }
    }

    /// First undoes the relationships that went or are to be `relinked`, by their old spec. Then come `steps`.
    fn decision(&self, action: Action, relinked: &LinkSet, mut redefinition: Step, mut steps: Vec<Step>) -> Decision {
        let wanted_links = self.wanted.link_set();
        let is_undone = |link: &Link, relationship: &Relationship| {
            !wanted_links.has(link, relationship) || relinked.has(link, relationship)
        };
        // Until a script's update has succeeded, the old spec is the one that can remove the instance.
        let last_update = steps.iter().rposition(|step| calls_any(step, &operation::UPDATES));
        let at = match last_update {
            Some(last) if !self.can_repeat_node_steps() => last + 1,
            _ => 0,
        };
        if let Step::Adopt { repeat, .. } = &mut redefinition {
            let has_run: HashSet<_> = steps[..at].iter().flat_map(Step::calls).map(|call| &call.key).collect();
            repeat.retain(|key| !has_run.contains(key));
        }
        steps.insert(at, redefinition);

        let mut all = uninstall::unlink(self.snapshot, self.record, Tolerance::Strict, is_undone);
        all.extend(steps);
        all.push(Step::Settle);
        Decision { action, steps: all }
    }
}

fn calls_any(step: &Step, operations: &[&str]) -> bool {
    step.calls().iter().any(|call| operations.contains(&call.key.operation.as_str()))
}
