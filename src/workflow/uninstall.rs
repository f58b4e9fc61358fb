//! The steps that take instances out of the world, dependents first.

use std::collections::HashSet;
use std::sync::Arc;

use super::operation::*;
use super::{Call, DeploymentSnapshot, InstanceSpec, LinkSet, Step, TaskGraph, Tolerance, Verb, Work};
use crate::blueprint::Relationship;
use crate::blueprint::names::COMPUTE;
use crate::state::InstanceState::*;
use crate::state::{InstanceRecord, Revision};
use crate::topology::{InstanceId, Link};

/// The removal of some instances. Those that stay let go of them first.
pub struct Teardown<'a> {
    pub model: &'a DeploymentSnapshot,
    pub selected: &'a HashSet<InstanceId>,
    /// Those of the selected instances that will not come back, and lose their record.
    pub leaving: &'a HashSet<InstanceId>,
    pub tolerance: Tolerance,
    /// The blueprint as it is now, in which an operation that failed may have been mended.
    pub newest: &'a Arc<Revision>,
}

impl Teardown<'_> {
    /// As in Cloudify, an instance that was caught on its way up is stopped too.
    pub fn graph(&self) -> TaskGraph {
        self.graph_stopping(|_| true)
    }

    /// Does not stop an instance whose `start` never began.
    pub(crate) fn graph_as_far_as_they_got(&self) -> TaskGraph {
        self.graph_stopping(|record| {
            let is_before_start = matches!(record.state, Initializing | Creating | Created | Configuring);
            !is_before_start || !self.model.definition(record).template().operations.contains_key(START)
        })
    }

    fn graph_stopping(&self, may_be_running: impl Fn(&InstanceRecord) -> bool) -> TaskGraph {
        self.graph_of(|record| {
            let is_leaving = self.leaving.contains(&record.instance.id);
            let mut steps = Vec::new();
            if record.state.exists() {
                if !matches!(record.state, Configured | Stopped | Deleting) && may_be_running(record) {
                    steps.extend(self.stop(record));
                    steps.push(Step::State(Stopped));
                }
                steps.extend(self.delete(record));
                steps.push(Step::Cleared(Deleted));
            }
            steps.extend(is_leaving.then_some(Step::Forget));
            Work::Steps(if record.state.exists() { Verb::DELETE } else { Verb::KEEP }, steps)
        })
    }

    /// Takes instances that were caught in the middle of a step back to their last whole state.
    pub fn rollback_graph(&self) -> TaskGraph {
        self.graph_of(|record| {
            let steps = match record.state {
                Starting => [self.stop(record), vec![Step::State(Configured)]],
                _ => [self.delete(record), vec![Step::Cleared(Uninitialized)]],
            };
            Work::Steps(Verb::ROLL_BACK, steps.concat())
        })
    }

    fn graph_of(&self, work: impl Fn(&InstanceRecord) -> Work) -> TaskGraph {
        if self.selected.is_empty() {
            return TaskGraph::default();
        }
        TaskGraph::sources_first(self.model.records.iter().map(|(id, record)| {
            let definition = self.model.definition(record);
            let work = if self.selected.contains(id) {
                work(record)
            } else {
                // What stays lets go of what is removed.
                let is_removed =
                    |link: &Link, _: &Relationship| record.state.exists() && self.selected.contains(&link.target);
                match unlink(self.model, record, self.tolerance, is_removed) {
                    steps if steps.is_empty() => Work::None,
                    steps if steps.iter().all(|step| step.calls().is_empty()) => Work::Steps(Verb::KEEP, steps),
                    steps => Work::Steps(Verb::UNLINK, steps),
                }
            };
            (definition, work)
        }))
    }

    fn node_steps(&self, record: &InstanceRecord, names: &[&str]) -> Vec<Step> {
        let definition = self.model.definition(record);
        let is_compute = definition.template().types.includes(COMPUTE);
        let names = names.iter().filter(|name| is_compute || ![MONITOR_STOP, MONITOR_UNINSTALL].contains(name));
        let calls = names.filter_map(|name| self.mended(record, Call::of_node(&definition, name)?));
        calls.map(|call| call.tolerating(self.tolerance).into()).collect()
    }

    fn stop(&self, record: &InstanceRecord) -> Vec<Step> {
        [vec![Step::State(Stopping), Step::Undo(&STARTING)], self.node_steps(record, &STOPPING)].concat()
    }

    fn delete(&self, record: &InstanceRecord) -> Vec<Step> {
        let unlinks = unlink_calls(self.model, record, |_, _| true).into_iter().map(|calls| {
            Step::Calls(
                calls
                    .into_iter()
                    .filter_map(|call| Some(self.mended(record, call)?.tolerating(self.tolerance)))
                    .collect(),
            )
        });
        let steps = [Step::Undo(&[ESTABLISH])].into_iter().chain(unlinks).chain([Step::State(Deleting)]);
        steps.chain(self.node_steps(record, &[DELETE, POSTDELETE])).collect()
    }

    /// An instance is removed by the spec that made it. Once a step of that has failed, its
    /// implementation comes from the newest blueprint, so that a broken script can be mended.
    fn mended(&self, record: &InstanceRecord, mut call: Call) -> Option<Call> {
        if record.failed_operation.as_ref() != Some(&call.key.operation) {
            return Some(call);
        }
        let Some(template) = self.newest.topology.node(&record.instance.node) else { return Some(call) };
        let operations = match &call.key.link {
            None => &template.operations,
            Some((side, type_name, _)) => {
                match template.relationships.iter().find(|found| found.types.name() == type_name) {
                    Some(relationship) => relationship.operations(*side),
                    None => return Some(call),
                }
            }
        };
        let mut operation = operations.get(&call.key.operation)?.clone();
        if let Some(inputs) = operation.inputs.entries_mut() {
            inputs.extend(call.operation.inputs.entries().clone());
        }
        call.operation = operation;
        call.files = self.newest.clone();
        Some(call)
    }
}

/// The `unlink` calls of the selected links that may still be in place, the last relationship first.
fn unlink_calls(
    snapshot: &DeploymentSnapshot,
    record: &InstanceRecord,
    select: impl Fn(&Link, &Relationship) -> bool,
) -> Vec<Vec<Call>> {
    let undone: LinkSet = record.applied.unlinked.iter().map(|(name, target)| (name.as_str(), target)).collect();
    let is_due = |link: &Link, relationship: &Relationship| {
        select(link, relationship) && snapshot.exists(&link.target) && !undone.has(link, relationship)
    };
    Call::of_links(&snapshot.definition(record), UNLINK, is_due).into_iter().rev().collect()
}

/// Undoes the selected relationships of an instance that itself stays, the last one first.
pub fn unlink(
    snapshot: &DeploymentSnapshot,
    record: &InstanceRecord,
    tolerance: Tolerance,
    select: impl Fn(&Link, &Relationship) -> bool,
) -> Vec<Step> {
    let groups = unlink_calls(snapshot, record, &select).into_iter();
    let calls = groups.map(|calls| Step::Calls(calls.into_iter().map(|call| call.tolerating(tolerance)).collect()));
    let definition = snapshot.definition(record);
    let undone = definition.links().filter(|(link, relationship)| select(link, relationship));
    calls
        .chain(undone.map(|(link, relationship)| Step::Unlinked(relationship.types.name().into(), link.target.clone())))
        .collect()
}

/// Every call that an uninstall of the instance may make.
pub fn calls(definition: &InstanceSpec) -> Vec<Call> {
    let own = STOPPING.iter().chain(&[DELETE, POSTDELETE]).filter_map(|name| Call::of_node(definition, name));
    own.chain(Call::of_links(definition, UNLINK, |_, _| true).into_iter().flatten()).collect()
}
