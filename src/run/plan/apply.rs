//! Carries a plan out: takes down what goes or is replaced, builds the rest, then removes what had to wait.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::differ::Differ;
use super::replace::Replanner;
use super::teardown::{self, tear_down};
use super::{Entry, Plan, Selection, Use, compare, wanted_specs};
use crate::blueprint::quoted;
use crate::engine::{Accepted, EventKind, RunSummary, Session};
use crate::run::drive::Run;
use crate::run::{Error, Result};
use crate::state::InstanceState;
use crate::topology::{Dag, InstanceId};
use crate::workflow::converge::{self, Action};
use crate::workflow::{Dependency, DeploymentSnapshot, InstanceSpec, TaskGraph, Tolerance, Verb, Work, install};

/// A replacement that is found mid-run can take down instances that have had their turn.
const MAX_ROUNDS: usize = 3;

/// Applies `plan`, and plans again for as long as that changes what it was made from.
pub(in crate::run) async fn converge(run: &Run, mut plan: Plan, selection: &Selection) -> Result<RunSummary> {
    let session = &run.session;
    plan.require_fresh(&session.deployment)?;
    for (id, _) in plan.entries.iter().filter(|(_, entry)| entry.is_downstream || entry.is_late) {
        session.assume_lookups(id)?;
    }
    let selection = Selection { replace: Vec::new(), ..selection.clone() };
    let mut rounds = Converging {
        session,
        reviewed: selection.reviewed.clone(),
        summary: RunSummary::default(),
        unlinked: HashSet::new(),
    };
    for round in 1.. {
        let has_replaced_mid_run = rounds.round(&plan).await?;
        let is_unsettled = has_replaced_mid_run | session.has_new_stale_readers();
        if !rounds.summary.is_ok() || !is_unsettled && !rounds.has_outdated_readers(&plan).await {
            break;
        }
        plan = match Plan::make(session, &selection, Use::ToApply).await {
            Err(Error::Interrupted) => return Ok(RunSummary { is_interrupted: true, ..rounds.summary }),
            planned => planned?,
        };
        if round >= MAX_ROUNDS && plan.changes().next().is_some() {
            let nodes: indexmap::IndexSet<_> = plan.changes().map(|(_, entry)| &entry.node).collect();
            return Err(Error::Failed(format!("{} still had changes after {MAX_ROUNDS} rounds", quoted(nodes))));
        }
        if let Some(reviewed) = &selection.reviewed
            && let Some((_, entry)) = plan.changes().find(|(id, entry)| !reviewed.allows(id, entry))
        {
            let (node, done) = (&entry.node, entry.verb().done);
            return Err(Error::Failed(format!(
                "`{node}` would have to be {done}, which the saved plan does not list; plan again"
            )));
        }
        run.get_consent_to_plan(&plan).await?;
    }
    rounds.report_unlinked(&plan);
    Ok(rounds.summary)
}

/// An install, through all its rounds.
struct Converging<'a> {
    session: &'a Session,
    reviewed: Option<Arc<Plan>>,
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

        let replanner = Arc::new(Replanner::new(session, plan, self.reviewed.clone()));
        let mut graph = self.building_graph(plan, &replaced, &mut summary);
        put_readers_after_writers(&mut graph, plan);
        for (id, entry) in &plan.entries {
            entry.hands_over.iter().for_each(|(identity, taker)| session.expect_move(id, identity, taker));
        }
        if !summary.is_interrupted {
            summary.add(session.run_graph(graph, Some(replanner.clone())).await);
        }
        session.finish_moves()?;
        let replaced_mid_run = replanner.replaced();
        self.unlinked.extend(replaced.into_iter().chain(replaced_mid_run.iter().cloned()));
        if !summary.is_interrupted {
            let relinked = self.relink(plan, &summary).await;
            summary.add(relinked);
        }
        if summary.is_ok() {
            summary.add(self.remove_late(plan, &late, &gone).await);
        } else {
            summary.skipped.extend(late);
        }
        self.summary.add(summary);
        self.rebase(plan)?;
        Ok(!replaced_mid_run.is_empty())
    }

    /// The old name of a renamed node deletes nothing, and is not counted.
    async fn remove_late(&self, plan: &Plan, late: &HashSet<InstanceId>, gone: &HashSet<InstanceId>) -> RunSummary {
        if late.is_empty() {
            return RunSummary::default();
        }
        let mut graph =
            teardown::graph(self.session, &self.session.deployment.snapshot(), late, gone, Tolerance::Strict);
        let renamed = plan.having(|entry| entry.renamed_to.is_some());
        for task in graph.tasks.iter_mut().filter(|task| renamed.contains(task.definition.id())) {
            if let Work::Steps(verb, _) = &mut task.work {
                *verb = Verb::HAND_OVER;
            }
        }
        let mut summary = self.session.run_graph(graph, None).await;
        summary.done.retain(|_, verb| *verb != Verb::HAND_OVER);
        summary
    }

    /// Whether a step has written a secret, or another instance's attribute, that an instance which was kept reads.
    async fn has_outdated_readers(&self, plan: &Plan) -> bool {
        let (deployment, nothing_pending) = (&self.session.deployment, HashSet::new());
        if !deployment.take_side_effects() {
            return false;
        }
        for (id, _) in
            self.summary.done.iter().filter(|(id, verb)| **verb == Verb::KEEP && plan.entries.contains_key(*id))
        {
            let Some((record, wanted)) = deployment.record(id).zip(deployment.wanted(id)) else { continue };
            let differ = Differ::new(self.session, &record, &wanted, &nothing_pending);
            let found = differ.compare(&install::calls(&wanted)).await;
            if found.unknowns.is_empty() && (found.differences.properties || !found.differences.steps.is_empty()) {
                return true;
            }
        }
        false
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
                && (*verb != Verb::CREATE || self.session.may_read_others(&spec))
            {
                self.session.rebase(&spec, Accepted::default())?;
            }
        }
        Ok(())
    }
}

/// An instance that any writer depends on keeps its place, so no cycle can arise. A later round catches it up.
fn put_readers_after_writers(graph: &mut TaskGraph, plan: &Plan) {
    let writers: HashSet<_> = plan.entries.values().flat_map(|entry| &entry.follows).collect();
    if writers.is_empty() {
        return;
    }
    let specs = graph.tasks.iter().map(|task| &task.definition);
    let position: HashMap<_, _> = specs.clone().map(|spec| spec.id().clone()).zip(0..).collect();
    let first = Dag::new(specs.map(|spec| &*spec.instance)).with_dependencies(writers);
    for task in graph.tasks.iter_mut().filter(|task| !first.contains(task.definition.id())) {
        let follows = plan.entries.get(task.definition.id()).into_iter().flat_map(|entry| &entry.follows);
        let tasks = follows.filter_map(|writer| position.get(writer));
        task.after.extend(tasks.map(|task| Dependency { task: *task, operation: None }));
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
        _ => compare::decide(entry, snapshot, &snapshot.records[wanted.id()], wanted),
    };
    Work::Steps(entry.verb(), decision.steps)
}
