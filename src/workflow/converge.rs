//! What `install` does to one instance, given how it differs from what was last applied.

use std::collections::HashSet;

use super::operation::{self, ESTABLISH, LINK_UPDATE, STARTING, UPDATE, UPDATE_APPLY, UPDATE_CONFIG, UPDATING};
use super::{Call, DeploymentSnapshot, InstanceSpec, Step, Tolerance, Verb, install, uninstall};
use crate::blueprint::Relationship;
use crate::state::{InstanceRecord, InstanceState, StepKey};
use crate::topology::Link;

/// What a back end would have to do to match a definition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    #[default]
    None,
    InPlace,
    Replace,
}

#[derive(Clone, Debug, Default)]
pub struct Differences {
    pub properties: bool,
    /// Finished install steps whose implementation, inputs or files differ now, or that are gone.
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Keep,
    Create,
    Resume,
    Start,
    Update,
    Replace,
    Delete,
}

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

pub fn create(wanted: &InstanceSpec, action: Action) -> Decision {
    let adopt = Step::Adopt { definition: wanted.clone(), repeat: vec![], is_update: false };
    Decision { action, steps: [vec![adopt], install::steps(wanted, true, |_| true), vec![Step::Settle]].concat() }
}

/// `model` must hold the instance's record and those of its old targets.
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
    let case = Case { snapshot, record, old: &old, wanted, found, calls: install::calls(wanted) };
    let has_operations = !old.template().operations.is_empty() || !wanted.template().operations.is_empty();
    let has_moved = old.instance.container != wanted.instance.container;
    let must_replace = found.is_forced
        || has_moved
        || found.previewed == Some(Change::Replace)
        || has_operations && case.changes_kind();
    match record.state {
        _ if must_replace => create(wanted, Action::Replace),
        InstanceState::Deleting => create(wanted, Action::Replace),
        InstanceState::Started | InstanceState::Stopping | InstanceState::Stopped => case.installed(),
        _ => case.unfinished(),
    }
}

struct Case<'a> {
    snapshot: &'a DeploymentSnapshot,
    record: &'a InstanceRecord,
    old: &'a InstanceSpec,
    wanted: &'a InstanceSpec,
    found: &'a Differences,
    calls: Vec<Call>,
}

impl Case<'_> {
    /// Another plugin cannot take over what the old one made, and no type becomes an unrelated one.
    fn changes_kind(&self) -> bool {
        let (old, new) = (self.old.template(), self.wanted.template());
        let package = |template: &crate::blueprint::Template| {
            template
                .operations
                .get(operation::CREATE)
                .and_then(|create| create.implementation.task().split('.').next().map(String::from))
        };
        let are_related = old.types.includes(new.types.name()) || new.types.includes(old.types.name());
        package(old).is_some() && package(old) != package(new) || !are_related && self.found.previewed.is_none()
    }

    fn is_done(&self, call: &Call) -> bool {
        self.record.applied.steps.contains_key(&call.key)
    }

    fn unfinished(&self) -> Decision {
        // Any step may have read the properties, and a back end's later steps rely on its earlier ones.
        let is_stale = |key: &StepKey| {
            let is_reapplied = self.found.previewed == Some(Change::InPlace)
                || self.found.steps.iter().any(|step| self.found.repeatable.contains(step));
            self.found.properties
                || self.found.steps.contains(key)
                || is_reapplied && self.found.repeatable.contains(key)
        };
        let repeat: Vec<_> = self.record.applied.steps.keys().filter(|key| is_stale(key)).cloned().collect();
        let steps = install::steps(self.wanted, true, |call| !self.is_done(call) || repeat.contains(&call.key));
        self.decision(Action::Resume, repeat, steps)
    }

    fn installed(&self) -> Decision {
        let is_stopped = self.record.state != InstanceState::Started;
        let is_to_start = |call: &Call| is_stopped && STARTING.contains(&call.key.operation.as_str());
        let added = self.calls.iter().filter(|call| !self.is_done(call) && !is_to_start(call)).map(|call| &call.key);
        let changed: HashSet<&StepKey> =
            self.found.steps.iter().chain(added).filter(|key| key.link.is_none()).collect();
        let is_redefined = self.found.properties || !changed.is_empty() || self.record.applied.is_dirty;
        let is_reapplied =
            !self.found.repeatable.is_empty() && (is_redefined || self.found.previewed == Some(Change::InPlace));

        let template = self.wanted.template();
        let maps_update =
            [UPDATE, UPDATE_CONFIG, UPDATE_APPLY].iter().any(|name| template.operations.contains_key(*name));
        let runs_update = is_redefined && maps_update && !self.found.has_builtin_update;
        let has_effects = !template.operations.is_empty() || !self.old.template().operations.is_empty();
        if is_redefined && has_effects && !runs_update && !is_reapplied {
            return create(self.wanted, Action::Replace);
        }

        let is_repeated = |call: &Call| match &call.link {
            Some((link, _)) => self.is_link_step_due(call, link),
            None if self.found.repeatable.contains(&call.key) => is_reapplied,
            None => changed.contains(&call.key) && !runs_update,
        };
        let mut steps =
            install::steps(self.wanted, false, |call| is_repeated(call) || is_to_start(call) && !self.is_done(call));
        if is_redefined && has_effects {
            let names = UPDATING.iter().filter(|name| runs_update || **name != UPDATE);
            let updates = names.filter_map(|name| Call::of_node(self.wanted, name)).map(Step::from);
            let of_links = Call::of_links(self.wanted, LINK_UPDATE, |link, relationship| {
                self.old.has_link(relationship, &link.target)
            });
            // Updating comes after starting, and before new relationships are established.
            let is_establish = |step: &Step| step.calls().iter().any(|call| call.key.operation == ESTABLISH);
            let at = steps.iter().position(is_establish).unwrap_or(steps.len());
            steps.splice(at..at, updates.chain(of_links.into_iter().map(Step::Calls)));
        }
        let is_relinked = self.old.links().count() != self.wanted.links().count()
            || self.wanted.links().any(|(link, relationship)| !self.old.has_link(relationship, &link.target));
        let is_same = !is_redefined && !is_relinked && self.found.steps.is_empty();
        let action = match (is_stopped, is_same) {
            (true, true) => Action::Start,
            (false, true) if steps.is_empty() => Action::Keep,
            _ => Action::Update,
        };
        let repeat = self.found.steps.iter().filter(|key| key.link.is_some()).cloned().collect();
        let mut decision = self.decision(action, repeat, steps);
        if let Some(Step::Adopt { is_update, .. }) =
            decision.steps.iter_mut().find(|step| matches!(step, Step::Adopt { .. }))
        {
            *is_update = is_redefined || is_reapplied;
        }
        decision
    }

    /// A new instance of an old target is only established, as when scaling out.
    fn is_link_step_due(&self, call: &Call, link: &Link) -> bool {
        let Some(relationship) = self.wanted.template().relationships.get(link.relationship) else { return false };
        let is_same =
            |old: &Relationship| old.target == relationship.target && old.types.name() == relationship.types.name();
        let is_new_instance =
            !self.old.has_link(relationship, &link.target) && self.old.template().relationships.iter().any(is_same);
        match call.key.operation.as_str() {
            ESTABLISH => !self.is_done(call) || self.is_link_changed(link, relationship),
            _ => self.found.steps.contains(&call.key) || !self.is_done(call) && !is_new_instance,
        }
    }

    fn is_link_changed(&self, link: &Link, relationship: &Relationship) -> bool {
        let is_this = |key: &StepKey| {
            key.link
                .as_ref()
                .is_some_and(|(_, name, target)| *target == link.target && name == relationship.types.name())
        };
        self.found.steps.iter().any(is_this)
    }

    /// Undoes the relationships that went or changed, by their old definition, before `steps`.
    fn decision(&self, action: Action, repeat: Vec<StepKey>, steps: Vec<Step>) -> Decision {
        let is_undone = |link: &Link, relationship: &Relationship| {
            !self.wanted.has_link(relationship, &link.target)
                || action != Action::Resume && self.is_link_changed(link, relationship)
        };
        let unlink = uninstall::unlink(self.snapshot, self.record, Tolerance::Strict, is_undone);
        let adopt = Step::Adopt { definition: self.wanted.clone(), repeat, is_update: false };
        Decision { action, steps: [unlink, vec![adopt], steps, vec![Step::Settle]].concat() }
    }
}
