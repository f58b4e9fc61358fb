//! For `heal`: has back ends put right in place what differs from an instance's own spec.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;

use super::compare::{Comparison, Verdict};
use crate::engine::{Decider, Result, Session, lock};
use crate::topology::InstanceId;
use crate::workflow::converge::{Action, Change};
use crate::workflow::{InstanceSpec, Step, TaskGraph, Verb, Work, install};

/// How the repairs went. An instance that is in neither set is as broken as it was.
#[derive(Default)]
pub(in crate::run) struct Repairs {
    pub repaired: HashSet<InstanceId>,
    /// Those whose back end says that the resource itself is beyond repair, or gone.
    pub lost: HashSet<InstanceId>,
    pub is_interrupted: bool,
}

/// Decides on each instance once its targets have been repaired.
struct Repairer {
    session: Session,
    lost: Mutex<HashSet<InstanceId>>,
}

#[async_trait]
impl Decider for Repairer {
    async fn decide(&self, spec: &InstanceSpec) -> Result<(Verb, Vec<Step>)> {
        let Verdict { entry, steps } = Comparison::now(&self.session, spec).run().await;
        if entry.differences.previewed == Some(Change::Replace) {
            lock(&self.lost).insert(spec.id().clone());
        }
        let is_in_place = matches!(entry.action, Action::Update | Action::Resume | Action::Start);
        let is_safe = entry.error.is_none() && entry.destroys.is_empty();
        Ok(if is_in_place && is_safe { (Verb::HEAL, steps) } else { (Verb::KEEP, Vec::new()) })
    }
}

pub(in crate::run) async fn repair(session: &Session, broken: &HashSet<InstanceId>) -> Repairs {
    let snapshot = session.deployment.snapshot();
    let graph = TaskGraph::targets_first(snapshot.records.iter().map(|(id, record)| {
        let spec = snapshot.definition(record);
        let has_reconciler = || install::calls(&spec).iter().any(|call| session.can_reconcile(call));
        let work = if broken.contains(id) && has_reconciler() { Work::Decide } else { Work::None };
        (spec, work)
    }));
    let repairer = Arc::new(Repairer { session: session.clone(), lost: Mutex::default() });
    let summary = session.run_graph(graph, Some(repairer.clone())).await;
    let repaired = summary.done.into_iter().filter(|(_, verb)| *verb == Verb::HEAL).map(|(id, _)| id).collect();
    let lost = lock(&repairer.lost).clone();
    Repairs { repaired, lost, is_interrupted: summary.is_interrupted }
}
