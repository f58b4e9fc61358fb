//! `check_status` and `check_drift` for types that map neither, where their back end has checks of its own.

use std::collections::HashSet;

use crate::blueprint::{Implementation, Operation};
use crate::engine::{RunSummary, Session};
use crate::state::StepKey;
use crate::topology::InstanceId;
use crate::workflow::{Call, InstanceSpec, TaskGraph, Tolerance, Verb, Work, install};

/// The call that a back end makes for the check `name`, unless the node maps that itself.
pub(super) fn built_in(session: &Session, spec: &InstanceSpec, name: &str) -> Option<Call> {
    if Call::of_node(spec, name).is_some() {
        return None;
    }
    install::calls(spec).into_iter().filter(|call| call.link.is_none()).find_map(|call| {
        let resolved = session.environment.backends.operation(&call.operation.implementation)?;
        let task = resolved.handler.reconciler()?.check_task(name)?;
        let Implementation::Plugin { plugin, .. } = &call.operation.implementation else { return None };
        let operation = Operation {
            written: format!("{plugin}.{task}"),
            implementation: Implementation::Plugin { plugin: plugin.clone(), task: task.into() },
            inputs: Default::default(),
            ..call.operation.clone()
        };
        Some(Call { key: StepKey { operation: name.into(), link: None }, name: name.into(), operation, ..call })
    })
}

/// Gives the built-in check `name` to each selected instance for which the graph has none.
pub(super) fn complete(
    session: &Session,
    mut graph: TaskGraph,
    selected: &HashSet<InstanceId>,
    name: &str,
    tolerance: Tolerance,
) -> TaskGraph {
    for task in &mut graph.tasks {
        let id = task.definition.id();
        if matches!(task.work, Work::None)
            && selected.contains(id)
            && session.deployment.exists(id)
            && let Some(call) = built_in(session, &task.definition, name)
        {
            task.work = Work::Steps(Verb::CHECK, vec![call.tolerating(tolerance).into()]);
        }
    }
    graph
}

/// Runs a graph of checks, which share what they read.
pub(super) async fn run(session: &Session, graph: TaskGraph) -> RunSummary {
    let _reading = session.begin_reading();
    session.run_graph(graph, None).await
}
