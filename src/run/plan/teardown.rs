//! Takes instances down. Every removal and replacement goes this way, whenever it was decided.

use std::collections::HashSet;

use crate::engine::{self, Purpose, RunSummary, Session};
use crate::topology::InstanceId;
use crate::workflow::uninstall::Teardown;
use crate::workflow::{DeploymentSnapshot, TaskGraph, Tolerance, Work};

/// Removes the `selected` instances. Those that are `leaving` lose their records; the others are to come back.
pub(in crate::run) async fn tear_down(
    session: &Session,
    selected: &HashSet<InstanceId>,
    leaving: &HashSet<InstanceId>,
    tolerance: Tolerance,
) -> engine::Result<RunSummary> {
    if selected.is_empty() {
        return Ok(RunSummary::default());
    }
    let_dependents_move(session, selected, leaving)?;
    let graph = graph(session, &session.deployment.snapshot(), selected, leaving, tolerance);
    Ok(session.run_graph(graph, None).await)
}

/// `snapshot` must have the selected instances, their targets, and those that depend on them directly.
pub(super) fn graph(
    session: &Session,
    snapshot: &DeploymentSnapshot,
    selected: &HashSet<InstanceId>,
    leaving: &HashSet<InstanceId>,
    tolerance: Tolerance,
) -> TaskGraph {
    let teardown = Teardown { model: snapshot, selected, leaving, tolerance, newest: &session.deployment.newest().1 };
    let mut graph =
        if session.purpose == Purpose::Install { teardown.graph_as_far_as_they_got() } else { teardown.graph() };
    if session.has_anything_vanished() {
        spare_what_has_vanished(session, snapshot, selected, &mut graph);
    }
    graph
}

/// What was on a machine or in a cluster that is gone has nothing to remove, and its steps would wait for an answer.
fn spare_what_has_vanished(
    session: &Session,
    snapshot: &DeploymentSnapshot,
    selected: &HashSet<InstanceId>,
    graph: &mut TaskGraph,
) {
    for task in graph.tasks.iter_mut().filter(|task| selected.contains(task.definition.id())) {
        let (Some(record), Work::Steps(_, steps)) = (snapshot.records.get(task.definition.id()), &mut task.work) else {
            continue;
        };
        let was_in_cluster = !record.resources.is_empty()
            && record.resources.values().all(|resource| session.went_with_its_cluster(resource));
        if was_in_cluster || session.went_with_its_host(record) {
            steps.retain(|step| step.calls().is_empty());
        }
    }
}

/// What stands on an instance that comes back may then find itself in another cluster, project or account.
pub(super) fn let_dependents_move(
    session: &Session,
    selected: &HashSet<InstanceId>,
    leaving: &HashSet<InstanceId>,
) -> engine::Result<()> {
    let returning: Vec<_> = selected.difference(leaving).filter(|id| session.deployment.exists(id)).collect();
    if returning.is_empty() {
        return Ok(());
    }
    let marked = session.deployment.with_relations(|snapshot, relations| {
        let mut reached = HashSet::new();
        let mut pending: Vec<_> = returning.iter().flat_map(|id| relations.dependents.dependents(id)).collect();
        while let Some(id) = pending.pop() {
            // The dependents of one that is marked were marked with it.
            let is_marked = snapshot.records.get(id).is_some_and(|record| record.may_move);
            if !is_marked && reached.insert(id) {
                pending.extend(relations.dependents.dependents(id));
            }
        }
        reached.into_iter().filter(|id| !selected.contains(*id) && snapshot.exists(id)).cloned().collect::<Vec<_>>()
    });
    for id in &marked {
        session.deployment.update(id, |record| record.may_move = true)?;
    }
    Ok(())
}
