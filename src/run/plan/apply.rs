//! Carries a plan out: takes down what goes or is replaced, builds the rest, then removes what had to wait.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;

use super::compare::Comparison;
use super::{Plan, Selection};
use crate::engine::{self, Decider, Failure, RunSummary, Session};
use crate::run::{Error, Result};
use crate::topology::{Dag, InstanceId};
use crate::workflow::converge::Action;
use crate::workflow::uninstall::Teardown;
use crate::workflow::{InstanceSpec, Step, TaskGraph, Tolerance, Verb, Work, install};

/// A replacement that is found mid-run can take down instances that have had their turn.
const MAX_ROUNDS: usize = 3;

pub(in crate::run) async fn converge(session: &Session, mut plan: Plan, selection: &Selection) -> Result<RunSummary> {
    let mut summary = RunSummary::default();
    for _ in 0..MAX_ROUNDS {
        let replanner = Arc::new(Replanner {
            session: session.clone(),
            selected: plan.having(|_| true),
            has_replaced: AtomicBool::new(false),
            turn: Default::default(),
        });
        summary.add(round(session, plan, &replanner).await?);
        // Relationship operations and later steps may have written what earlier ones had read.
        for (id, _) in summary.done.iter().filter(|(id, verb)| **verb != Verb::KEEP && !summary.failed.contains(*id)) {
            if let Some(definition) = session
                .deployment
                .definition(id)
                .filter(|_| session.deployment.with_snapshot(|snapshot| snapshot.exists(id)))
            {
                session.renew_baseline(&definition, false).await?;
            }
        }
        if !summary.is_ok() || !replanner.has_replaced.load(Ordering::Relaxed) {
            break;
        }
        plan = match Plan::make(session, &Selection { replace: vec![], ..selection.clone() }, false).await {
            Err(Error::Interrupted) => return Ok(RunSummary { is_interrupted: true, ..summary }),
            planned => planned.map_err(Error::after_changes)?,
        };
    }
    Ok(summary)
}

pub(in crate::run) async fn tear_down(
    session: &Session,
    selected: &HashSet<InstanceId>,
    leaving: &HashSet<InstanceId>,
    tolerance: Tolerance,
) -> Result<RunSummary> {
    if selected.is_empty() {
        return Ok(RunSummary::default());
    }
    let snapshot = session.deployment.snapshot();
    let returning = selected.iter().filter(|id| !leaving.contains(*id) && snapshot.exists(id));
    for id in snapshot.dag().with_dependents(returning).difference(selected).filter(|id| snapshot.exists(id)) {
        session.deployment.update(id, |record| record.may_move = true)?;
    }
    let graph =
        Teardown { snapshot: &snapshot, selected, leaving, tolerance, newest: &session.deployment.newest().1 }.graph();
    Ok(session.run_graph(graph, None).await)
}

async fn round(session: &Session, mut plan: Plan, replanner: &Arc<Replanner>) -> Result<RunSummary> {
    let gone = plan.having(|planned| planned.action() == Action::Delete);
    let replaced =
        plan.having(|planned| planned.action() == Action::Replace && planned.is_certain && planned.error.is_none());
    let first = gone.difference(&plan.late).chain(&replaced).cloned().collect();
    let mut summary = tear_down(session, &first, &gone, Tolerance::Strict).await?;

    // What could not be taken down cannot be built again, nor can what depends on it.
    let stuck = replaced.iter().filter(|id| session.deployment.with_snapshot(|snapshot| snapshot.exists(id)));
    let blocked = Dag::new(plan.wanted.values().map(|definition| &*definition.instance)).with_dependents(stuck);
    summary
        .skipped
        .extend(blocked.iter().filter(|id| !summary.failed.contains(*id) && plan.entries.contains_key(*id)).cloned());
    let snapshot = session.deployment.snapshot();
    let work = plan.wanted.iter().map(|(id, wanted)| match plan.entries.get_mut(id) {
        _ if blocked.contains(id) => (wanted.clone(), Work::None),
        None => {
            let definition = snapshot.definition(&snapshot.records[id]);
            let work = install::establish(&snapshot.records[id], &definition, &replaced);
            (definition, work)
        }
        Some(planned) => {
            let is_decided = planned.action() == Action::Create
                || replaced.contains(id)
                || !planned.is_downstream && planned.is_certain && planned.error.is_none();
            let work = if is_decided {
                Work::Steps(planned.action().verb(), std::mem::take(&mut planned.decision.steps))
            } else {
                Work::Decide
            };
            (wanted.clone(), work)
        }
    });
    let graph = TaskGraph::targets_first(work);
    drop(snapshot);
    if !summary.is_interrupted {
        summary.add(session.run_graph(graph, Some(replanner.clone())).await);
    }
    if summary.is_ok() {
        summary.add(tear_down(session, &plan.late, &gone, Tolerance::Strict).await?);
    } else {
        summary.skipped.extend(plan.late);
    }
    Ok(summary)
}

/// Compares an instance again once its dependencies have run.
struct Replanner {
    session: Session,
    selected: HashSet<InstanceId>,
    has_replaced: AtomicBool,
    /// Two teardowns at once could both unlink one dependent.
    turn: tokio::sync::Mutex<()>,
}

#[async_trait]
impl Decider for Replanner {
    async fn decide(&self, wanted: &InstanceSpec) -> engine::Result<(Verb, Vec<Step>)> {
        let session = &self.session;
        let planned = Comparison {
            session,
            wanted,
            pending: &Arc::default(),
            is_forced: false,
            is_downstream: false,
            previews_creation: false,
        }
        .run()
        .await;
        if session.signals().stop.is_cancelled() {
            return Err(Failure::Interrupted);
        }
        if let Some(error) = planned.error {
            return Err(Failure::Fatal(error));
        }
        if !planned.destroys.is_empty() && !session.has_consent_for(wanted.id()) {
            return Err(Failure::needs_consent(&planned.destroys));
        }
        if planned.action() == Action::Replace {
            self.take_down(wanted.id()).await?;
        }
        Ok((planned.action().verb(), planned.decision.steps))
    }
}

impl Replanner {
    async fn take_down(&self, id: &InstanceId) -> engine::Result<()> {
        let _turn = self.turn.lock().await;
        let snapshot = self.session.deployment.snapshot();
        let mut inside = snapshot.with_contents([id.clone()]);
        inside.retain(|id| snapshot.exists(id));
        if let Some(outside) = inside.iter().find(|id| !self.selected.contains(*id)) {
            return Err(Failure::Fatal(format!(
                "it must be replaced, but `{outside}` would go with it, and is outside the selection"
            )));
        }
        let unapproved = inside.iter().filter(|id| !self.session.has_consent_for(id));
        let losses: Vec<_> =
            unapproved.flat_map(|id| super::losses(&snapshot, &snapshot.records[id], &HashSet::new())).collect();
        if !losses.is_empty() {
            return Err(Failure::needs_consent(&losses));
        }
        self.has_replaced.store(true, Ordering::Relaxed);
        let summary = tear_down(&self.session, &inside, &HashSet::new(), Tolerance::Strict)
            .await
            .map_err(|error| Failure::Fatal(error.to_string()))?;
        match summary {
            _ if summary.is_interrupted => Err(Failure::Interrupted),
            _ if summary.is_ok() => Ok(()),
            _ => Err(Failure::Fatal("it must be replaced, but could not be removed".into())),
        }
    }
}
