//! Works out which secrets and relationships' runtime properties a plan's steps will write.

use std::collections::HashSet;

use crate::engine::{Context, Mode, Session, SideEffect, Writers};
use crate::topology::InstanceId;
use crate::workflow::converge::Action;
use crate::workflow::{Call, DeploymentSnapshot, InstanceSpec, Step, operation};

/// Notes what the steps of one instance are expected to write.
pub(super) fn of_steps(session: &Session, spec: &InstanceSpec, action: Action, steps: &[Step], writers: &mut Writers) {
    let record = session.deployment.record(spec.id());
    for call in steps.iter().flat_map(Step::calls) {
        let mut secrets = provided_secrets(session, call, action);
        let reads = record.as_ref().and_then(|record| record.reads_of(&call.key));
        secrets.extend(reads.into_iter().flat_map(|reads| reads.secrets_written));
        for effect in secrets.into_iter().map(SideEffect::Secret) {
            add(writers, effect, spec);
        }
        if let Some(target) = call.key.target() {
            add(writers, SideEffect::Links(target.clone()), spec);
        }
    }
}

fn provided_secrets(session: &Session, call: &Call, action: Action) -> Vec<String> {
    let Some(resolved) = session.environment.backends.operation(&call.operation.implementation) else { return vec![] };
    let Ok(context) = Context::new(session, call, Mode::Check) else { return vec![] };
    let provides = resolved.handler.provides(&context);
    if action == Action::Update { provides.changed_secrets } else { provides.secrets }
}

/// Notes the relationships that are undone, and perhaps established again, because one of their ends is `removed`.
pub(super) fn of_removals(snapshot: &DeploymentSnapshot, removed: &HashSet<InstanceId>, writers: &mut Writers) {
    if removed.is_empty() {
        return;
    }
    for (id, record) in snapshot.records.iter().filter(|(_, record)| record.state.exists()) {
        let spec = snapshot.definition(record);
        let calls =
            |name| Call::of_links(&spec, name, |link, _| removed.contains(id) || removed.contains(&link.target));
        for call in [operation::UNLINK, operation::ESTABLISH].into_iter().flat_map(calls).flatten() {
            for end in call.key.target().into_iter().chain([id]) {
                add(writers, SideEffect::Links(end.clone()), &spec);
            }
        }
    }
}

fn add(writers: &mut Writers, effect: SideEffect, spec: &InstanceSpec) {
    let known = writers.entry(effect).or_default();
    if known.last().is_none_or(|(last, _)| last != spec.id()) {
        known.push((spec.id().clone(), spec.instance.node.clone()));
    }
}
