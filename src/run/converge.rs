//! Carries a plan out: takes down what goes or is replaced, builds the rest, then removes what had to wait.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;

use super::compare::Comparison;
use super::plan::{self, Plan, Selection};
use super::{Error, Result};
use crate::engine::{Decider, Failure, Outcome, Session, Tally};
use crate::topology::{Dag, InstanceId};
use crate::workflow::converge::Action;
use crate::workflow::uninstall::Teardown;
use crate::workflow::{Definition, Step, TaskGraph, Tolerance, Verb, Work, install};

/// A replacement that is found mid-run can take down instances that have had their turn.
const MAX_ROUNDS: usize = 3;

pub(super) async fn converge(session: &Session, mut plan: Plan, selection: &Selection) -> Result<Tally> {
    let mut tally = Tally::default();
    for _ in 0..MAX_ROUNDS {
        let judge = Arc::new(Judge {
            session: session.clone(),
            selected: plan.having(|_| true),
            has_replaced: AtomicBool::new(false),
            turn: Default::default(),
        });
        tally.add(round(session, plan, &judge).await?);
        // Relationship operations and later steps may have written what earlier ones had read.
        for (id, _) in tally.done.iter().filter(|(id, verb)| **verb != Verb::KEEP && !tally.failed.contains(*id)) {
            if let Some(definition) =
                session.live.definition(id).filter(|_| session.live.with_model(|model| model.exists(id)))
            {
                session.renew_baseline(&definition, false).await?;
            }
        }
        if !tally.is_ok() || !judge.has_replaced.load(Ordering::Relaxed) {
            break;
        }
        plan = match Plan::make(session, &Selection { replace: vec![], ..selection.clone() }, false).await {
            Err(Error::Interrupted) => return Ok(Tally { is_interrupted: true, ..tally }),
            planned => planned.map_err(Error::after_changes)?,
        };
    }
    Ok(tally)
}

pub(super) async fn tear_down(
    session: &Session,
    selected: &HashSet<InstanceId>,
    leaving: &HashSet<InstanceId>,
    tolerance: Tolerance,
) -> Result<Tally> {
    if selected.is_empty() {
        return Ok(Tally::default());
    }
    let model = session.live.model();
    let returning = selected.iter().filter(|id| !leaving.contains(*id) && model.exists(id));
    for id in model.dag().with_dependents(returning).difference(selected).filter(|id| model.exists(id)) {
        session.live.update(id, |record| record.may_move = true)?;
    }
    let graph = Teardown { model: &model, selected, leaving, tolerance, newest: &session.live.newest().1 }.graph();
    Ok(session.run_graph(graph, None).await)
}

async fn round(session: &Session, mut plan: Plan, judge: &Arc<Judge>) -> Result<Tally> {
    let gone = plan.having(|planned| planned.action() == Action::Delete);
    let replaced =
        plan.having(|planned| planned.action() == Action::Replace && planned.is_certain && planned.error.is_none());
    let first = gone.difference(&plan.late).chain(&replaced).cloned().collect();
    let mut tally = tear_down(session, &first, &gone, Tolerance::Strict).await?;

    // What could not be taken down cannot be built again, nor can what depends on it.
    let stuck = replaced.iter().filter(|id| session.live.with_model(|model| model.exists(id)));
    let blocked = Dag::new(plan.wanted.values().map(|definition| &*definition.instance)).with_dependents(stuck);
    tally
        .skipped
        .extend(blocked.iter().filter(|id| !tally.failed.contains(*id) && plan.entries.contains_key(*id)).cloned());
    let model = session.live.model();
    let work = plan.wanted.iter().map(|(id, wanted)| match plan.entries.get_mut(id) {
        _ if blocked.contains(id) => (wanted.clone(), Work::None),
        None => {
            let definition = model.definition(&model.records[id]);
            let work = install::establish(&model.records[id], &definition, &replaced);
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
    drop(model);
    if !tally.is_interrupted {
        tally.add(session.run_graph(graph, Some(judge.clone())).await);
    }
    if tally.is_ok() {
        tally.add(tear_down(session, &plan.late, &gone, Tolerance::Strict).await?);
    } else {
        tally.skipped.extend(plan.late);
    }
    Ok(tally)
}

/// Compares an instance again once its dependencies have run.
struct Judge {
    session: Session,
    selected: HashSet<InstanceId>,
    has_replaced: AtomicBool,
    /// Two teardowns at once could both unlink one dependent.
    turn: tokio::sync::Mutex<()>,
}

#[async_trait]
impl Decider for Judge {
    async fn decide(&self, wanted: &Definition) -> Outcome<(Verb, Vec<Step>)> {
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

impl Judge {
    async fn take_down(&self, id: &InstanceId) -> Outcome<()> {
        let _turn = self.turn.lock().await;
        let model = self.session.live.model();
        let mut inside = model.with_contents([id.clone()]);
        inside.retain(|id| model.exists(id));
        if let Some(outside) = inside.iter().find(|id| !self.selected.contains(*id)) {
            return Err(Failure::Fatal(format!(
                "it must be replaced, but `{outside}` would go with it, and is outside the selection"
            )));
        }
        let unapproved = inside.iter().filter(|id| !self.session.has_consent_for(id));
        let losses: Vec<_> =
            unapproved.flat_map(|id| plan::losses(&model, &model.records[id], &HashSet::new())).collect();
        if !losses.is_empty() {
            return Err(Failure::needs_consent(&losses));
        }
        self.has_replaced.store(true, Ordering::Relaxed);
        let tally = tear_down(&self.session, &inside, &HashSet::new(), Tolerance::Strict)
            .await
            .map_err(|error| Failure::Fatal(error.to_string()))?;
        match tally {
            _ if tally.is_interrupted => Err(Failure::Interrupted),
            _ if tally.is_ok() => Ok(()),
            _ => Err(Failure::Fatal("it must be replaced, but could not be removed".into())),
        }
    }
}
