//! Carries a plan out: takes down what goes or is replaced, builds the rest, then removes what had to wait.

use std::collections::HashSet;
use std::sync::Arc;

use super::replace::Replanner;
use super::teardown::tear_down;
use super::{Entry, Plan, Selection, Use, wanted_specs};
use crate::blueprint::quoted;
use crate::engine::{Accepted, EventKind, RunSummary, Session};
use crate::run::{Error, Result};
use crate::state::InstanceState;
use crate::topology::{Dag, InstanceId};
use crate::workflow::converge::{self, Action};
use crate::workflow::{DeploymentSnapshot, InstanceSpec, TaskGraph, Tolerance, Verb, Work, install};

/// A replacement that is found mid-run can take down instances that have had their turn.
const MAX_ROUNDS: usize = 3;

/// Applies `plan`, and plans again for as long as that replaces instances mid-run.
pub(in crate::run) async fn converge(session: &Session, mut plan: Plan, selection: &Selection) -> Result<RunSummary> {
    plan.require_fresh(&session.deployment)?;
    for (id, _) in plan.entries.iter().filter(|(_, entry)| entry.is_downstream || entry.is_late) {
        session.assume_lookups(id)?;
    }
    let selection = Selection { replace: Vec::new(), ..selection.clone() };
    let mut run = Converging { session, summary: RunSummary::default(), unlinked: HashSet::new() };
    for round in 1.. {
        let has_replaced_mid_run = run.round(&plan).await?;
        if !run.summary.is_ok() || !has_replaced_mid_run {
            break;
        }
        plan = match Plan::make(session, &selection, Use::ToApply).await {
            Err(Error::Interrupted) => return Ok(RunSummary { is_interrupted: true, ..run.summary }),
            planned => planned?,
        };
        if round >= MAX_ROUNDS && plan.changes().next().is_some() {
            let nodes: indexmap::IndexSet<_> = plan.changes().map(|(_, entry)| &entry.node).collect();
            return Err(Error::Failed(format!("{} still had changes after {MAX_ROUNDS} rounds", quoted(nodes))));
        }
    }
    run.report_unlinked(&plan);
    Ok(run.summary)
}

/// An install, through all its rounds.
struct Converging<'a> {
    session: &'a Session,
    summary: RunSummary,
    /// The replaced instances that dependents outside the selection have yet to be linked to again.
    unlinked: HashSet<InstanceId>,
}

impl Converging<'_> {
    /// Tells whether anything was replaced that the plan had not been sure of.
    async fn round(&mut self, plan: &Plan) -> Result<bool> {
        let session = self.session;
        let gone = plan.having(|entry| entry.action == Action::Delete);
        let late = plan.having(|entry| entry.is_late);
        let replaced = plan.having(Entry::is_sure_replacement);
        let first = gone.difference(&late).chain(&replaced).cloned().collect();
        let mut summary = tear_down(session, &first, &gone, Tolerance::Strict).await?;

        let replanner = Arc::new(Replanner::new(session, plan.entries.keys().cloned().collect()));
        let graph = self.building_graph(plan, &replaced, &mut summary);
        if !summary.is_interrupted {
            summary.add(session.run_graph(graph, Some(replanner.clone())).await);
        }
        let replaced_mid_run = replanner.replaced();
        self.unlinked.extend(replaced.into_iter().chain(replaced_mid_run.iter().cloned()));
        if !summary.is_interrupted {
            let relinked = self.relink(plan, &summary).await;
            summary.add(relinked);
        }
        if summary.is_ok() {
            summary.add(tear_down(session, &late, &gone, Tolerance::Strict).await?);
        } else {
            summary.skipped.extend(late);
        }
        self.summary.add(summary);
        self.rebase(plan)?;
        Ok(!replaced_mid_run.is_empty())
    }

    /// Notes in `summary` the instances that must be left out.
    fn building_graph(&self, plan: &Plan, replaced: &HashSet<InstanceId>, summary: &mut RunSummary) -> TaskGraph {
        let snapshot = self.session.deployment.snapshot();
        let wanted = wanted_specs(self.session, &snapshot);
        // What could not be taken down cannot be built again, nor can what depends on it.
        let stuck: Vec<_> = replaced.iter().filter(|id| snapshot.exists(id)).collect();
        let mut blocked = HashSet::new();
        if !stuck.is_empty() {
            blocked = Dag::new(wanted.values().map(|spec| &*spec.instance)).with_dependents(stuck);
        }
        let skipped = blocked.iter().filter(|id| !summary.failed.contains(*id) && plan.entries.contains_key(*id));
        summary.skipped.extend(skipped.cloned().collect::<Vec<_>>());
        TaskGraph::targets_first(wanted.into_iter().map(|(id, spec)| {
            let work = match plan.entries.get(&id) {
                Some(entry) if !blocked.contains(&id) => work_of(entry, &snapshot, &spec),
                _ => Work::None,
            };
            (spec, work)
        }))
    }

    /// Has the instances outside the selection establish their relationships to the replaced ones that are back.
    async fn relink(&mut self, plan: &Plan, summary: &RunSummary) -> RunSummary {
        if self.unlinked.is_empty() {
            return RunSummary::default();
        }
        let snapshot = self.session.deployment.snapshot();
        let is_back = |id: &InstanceId| {
            let is_started = snapshot.records.get(id).is_some_and(|record| record.state == InstanceState::Started);
            is_started && !summary.failed.contains(id) && !summary.skipped.contains(id)
        };
        let arrivals: HashSet<_> = self.unlinked.extract_if(is_back).collect();
        let graph = TaskGraph::targets_first(self.relinks(plan, &snapshot, &arrivals));
        self.session.run_graph(graph, None).await
    }

    fn relinks(
        &self,
        plan: &Plan,
        snapshot: &DeploymentSnapshot,
        targets: &HashSet<InstanceId>,
    ) -> Vec<(InstanceSpec, Work)> {
        let outside =
            snapshot.records.iter().filter(|(id, record)| record.state.exists() && !plan.entries.contains_key(*id));
        let relink = |(_, record): (_, &Arc<_>)| {
            let spec = snapshot.definition(record);
            let work = install::establish(record, &spec, targets);
            (spec, work)
        };
        outside.map(relink).collect()
    }

    /// Says which instances outside the selection stay without a link, since its target has not come back.
    fn report_unlinked(&mut self, plan: &Plan) {
        if self.unlinked.is_empty() || self.summary.is_interrupted {
            return;
        }
        for (spec, work) in self.relinks(plan, &self.session.deployment.snapshot(), &self.unlinked) {
            if matches!(work, Work::Steps(Verb::LINK, _)) {
                let message = "what it is linked to was not installed again".into();
                self.session.emit(Some(self.session.source_of(&spec.instance, None)), EventKind::Skipped { message });
                self.summary.skipped.insert(spec.id().clone());
            }
        }
    }

    /// Relationship operations and later steps may have written what earlier ones had read. An instance outside the
    /// selection keeps its baseline, so that a later install still finds what has changed for it.
    fn rebase(&self, plan: &Plan) -> Result<()> {
        let deployment = &self.session.deployment;
        for (id, verb) in &self.summary.done {
            let has_run =
                *verb != Verb::KEEP && !self.summary.failed.contains(id) && !self.summary.skipped.contains(id);
            if has_run
                && plan.entries.contains_key(id)
                && deployment.exists(id)
                && let Some(spec) = deployment.definition(id)
            {
                self.session.rebase(&spec, Accepted::default())?;
            }
        }
        Ok(())
    }
}

/// Derives an entry's steps, unless they must wait for its dependencies.
fn work_of(entry: &Entry, snapshot: &DeploymentSnapshot, wanted: &InstanceSpec) -> Work {
    if !entry.is_final() {
        return Work::Decide;
    }
    let decision = match entry.action {
        Action::Create | Action::Replace => converge::create(wanted, entry.action),
        Action::Keep => converge::keep(wanted),
        _ => converge::decide(snapshot, &snapshot.records[wanted.id()], wanted, &entry.differences),
    };
    Work::Steps(entry.action.verb(), decision.steps)
}
