//! `restart`, and what keeps `stop` and `start` from claiming more than they did.

use std::collections::HashSet;

use super::drive::{Ending, Run};
use super::plan::preflight::Preflight;
use super::{Error, Result, Runner, checks};
use crate::engine::{EventKind, Level, Purpose, RunSummary, Session};
use crate::state::{DeploymentId, InstanceState};
use crate::topology::{InstanceId, Values};
use crate::workflow::execute::{Order, Sweep};
use crate::workflow::{Call, Step, TaskGraph, Verb, Work, operation};

/// Stops and starts the instances that can be, and gives new pods to those that have pods.
pub(super) struct Restart<'a> {
    pub selected: &'a HashSet<InstanceId>,
    /// Whether instances wait for each other.
    pub is_ordered: bool,
    pub stop_inputs: &'a Values,
    pub start_inputs: &'a Values,
}

impl Runner {
    /// `names` are nodes or instances. Unlike the workflow, this is there whatever the blueprint declares.
    pub(crate) async fn restart(&self, id: &DeploymentId, names: &[String]) -> Result<()> {
        let _lock = self.lock(id, "restart").await?;
        let deployment = self.require(id)?;
        let mut selected = HashSet::new();
        for name in names {
            let named = deployment.with_snapshot(|snapshot| snapshot.named(name)).map_err(Error::refused)?;
            if !named.iter().any(|id| deployment.exists(id)) {
                return Err(Error::refused(format!("`{name}` is not installed")));
            }
            selected.extend(named);
        }
        let parameters = Values::from_iter([("node_instance_ids".into(), names.into())]);
        let run = self.prepare(Purpose::Workflow, deployment, operation::RESTART, parameters);
        let none = &Values::new();
        let work = Restart { selected: &selected, is_ordered: true, stop_inputs: none, start_inputs: none };
        let work = work.run(&run).await;
        run.finish(work, Ending::Keep).await
    }
}

impl Restart<'_> {
    pub async fn run(&self, run: &Run) -> Result<RunSummary> {
        let session = &run.session;
        let stopping = self.sweep(session, Order::SourcesFirst, |sweep| sweep.stop(self.stop_inputs));
        Preflight::of_calls(session, stopping.calls())?;
        run.begin(None, false).await?;
        let mut summary = session.run_graph(stopping, None).await;
        if summary.is_ok() {
            let starting = self.sweep(session, Order::TargetsFirst, |sweep| sweep.start(self.start_inputs));
            summary.add(
                session.run_graph(self.with_new_pods(session, without_false_starts(session, starting)), None).await,
            );
        }
        Ok(summary)
    }

    fn sweep(&self, session: &Session, order: Order, graph: impl Fn(Sweep<'_>) -> TaskGraph) -> TaskGraph {
        let order = if self.is_ordered { order } else { Order::Any };
        graph(Sweep { model: &session.deployment.snapshot(), selected: self.selected, order })
    }

    fn with_new_pods(&self, session: &Session, mut graph: TaskGraph) -> TaskGraph {
        for task in &mut graph.tasks {
            let id = task.definition.id();
            if !self.selected.contains(id) || !session.deployment.exists(id) {
                continue;
            }
            let Some(call) = checks::built_in(session, &task.definition, operation::RESTART) else { continue };
            task.work = match std::mem::replace(&mut task.work, Work::None) {
                Work::Steps(Verb::START, steps) => Work::Steps(Verb::START, [steps, vec![call.into()]].concat()),
                // Its `start` would only find that it is installed.
                Work::Steps(Verb::CHECK, _) | Work::None | Work::Decide => {
                    Work::Steps(Verb::RESTART, vec![call.into()])
                }
                Work::Steps(_, steps) => Work::Steps(Verb::RESTART, [steps, vec![call.into()]].concat()),
            };
        }
        graph
    }
}

/// Where `start` only makes sure of a resource that was never stopped, as for a Helm release, it is a check.
pub(super) fn without_false_starts(session: &Session, mut graph: TaskGraph) -> TaskGraph {
    for task in &mut graph.tasks {
        let record = session.deployment.record(task.definition.id());
        let is_running = record.is_some_and(|record| record.state == InstanceState::Started);
        if let Work::Steps(verb, steps) = &mut task.work
            && is_running
            && Call::of_node(&task.definition, operation::STOP).is_none()
            && steps.iter().flat_map(Step::calls).all(|call| session.can_reconcile(call))
        {
            *verb = Verb::CHECK;
        }
    }
    graph
}

/// Pods are what a user would take to have stopped.
pub(super) fn warn_of_unstoppable(session: &Session, selected: &HashSet<InstanceId>) {
    for instance in session.instances().iter().filter(|instance| selected.contains(instance.id())) {
        let resources = instance.resources();
        if let Some((_, resource)) = resources.last()
            && Call::of_node(&instance.definition, operation::STOP).is_none()
            && checks::built_in(session, &instance.definition, operation::RESTART).is_some()
        {
            let more = if resources.len() > 1 { " and its other objects stay as they are" } else { " stays as it is" };
            let message = format!("it has no `stop` operation, so {}{more}", resource.description);
            session.emit(
                Some(session.source_of(instance.instance(), None)),
                EventKind::Log { level: Level::Warning, message },
            );
        }
    }
}
