//! Decides on an instance once its dependencies have run, and takes it down if it must then be replaced.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use tokio::sync::OwnedMutexGuard;

use super::compare::{Comparison, Verdict};
use super::{Plan, losses, teardown};
use crate::engine::{Decider, Failure, Relations, Result, Session, lock};
use crate::topology::InstanceId;
use crate::workflow::converge::Action;
use crate::workflow::{DeploymentSnapshot, InstanceSpec, Step, Tolerance, Verb, Work};

/// Compares instances again, mid-run.
pub(super) struct Replanner {
    session: Session,
    selected: HashSet<InstanceId>,
    /// Those whose new container holds the old one's resources.
    in_place: HashSet<InstanceId>,
    reviewed: Option<Arc<Plan>>,
    /// The instances that it has begun to take down.
    replaced: Mutex<HashSet<InstanceId>>,
}

#[async_trait]
impl Decider for Replanner {
    async fn decide(&self, wanted: &InstanceSpec) -> Result<(Verb, Vec<Step>)> {
        let session = &self.session;
        let keeps_place = self.in_place.contains(wanted.id());
        let comparison = Comparison { keeps_place, ..Comparison::now(session, wanted) };
        let Verdict { entry, steps } = comparison.run().await;
        if session.signals().stop.is_cancelled() {
            return Err(Failure::Interrupted);
        }
        if let Some(error) = entry.error {
            return Err(Failure::Fatal(error));
        }
        if self.reviewed.as_ref().is_some_and(|reviewed| !reviewed.allows(wanted.id(), &entry)) {
            let done = entry.verb().done;
            return Err(Failure::Fatal(format!(
                "it would have to be {done}, which the saved plan does not list; plan again"
            )));
        }
        if !entry.destroys.is_empty() && !session.has_consent_for(wanted.id()) {
            return Err(Failure::needs_consent(&entry.destroys));
        }
        if entry.action == Action::Replace {
            self.take_down(wanted.id()).await?;
        }
        Ok((entry.verb(), steps))
    }
}

impl Replanner {
    pub fn new(session: &Session, plan: &Plan, reviewed: Option<Arc<Plan>>) -> Replanner {
        let (selected, in_place) = (plan.having(|_| true), plan.having(|entry| entry.keeps_place));
        Replanner { session: session.clone(), selected, in_place, reviewed, replaced: Mutex::default() }
    }

    pub fn replaced(&self) -> HashSet<InstanceId> {
        lock(&self.replaced).clone()
    }

    /// Other instances may be taken down meanwhile. One that two teardowns would touch is locked by each in turn.
    async fn take_down(&self, root: &InstanceId) -> Result<()> {
        let (session, deployment) = (&self.session, &self.session.deployment);
        let Subtree { mut inside, dependents } =
            deployment.with_relations(|snapshot, relations| Subtree::of(root, snapshot, relations));
        let (mut own_guards, mut dependents_guards) = (Vec::new(), Vec::new());
        // Every teardown takes its locks in the same order, so none waits for another for ever.
        for id in inside.iter().chain(&dependents).collect::<BTreeSet<_>>() {
            let guards = if inside.contains(id) { &mut own_guards } else { &mut dependents_guards };
            guards.push(self.lock(id).await);
        }
        inside.retain(|id| deployment.exists(id));
        let snapshot = deployment.with_snapshot(|whole| surroundings(whole, root, &inside, &dependents));
        self.require_allowed(&snapshot, &inside)?;

        lock(&self.replaced).extend(inside.iter().cloned());
        teardown::let_dependents_move(session, &inside, &HashSet::new())?;
        // A dependent that many replacements share is locked only while it lets go of this one.
        if !dependents.is_empty() {
            self.run_part(&snapshot, &inside, &dependents).await?;
        }
        drop(dependents_guards);
        self.run_part(&snapshot, &inside, &inside).await
    }

    async fn lock(&self, id: &InstanceId) -> OwnedMutexGuard<()> {
        self.session.lock(format!("instance:{}/{id}", self.session.deployment_id()).into()).await
    }

    fn require_allowed(&self, snapshot: &DeploymentSnapshot, inside: &HashSet<InstanceId>) -> Result<()> {
        if let Some(outside) = inside.iter().find(|id| !self.selected.contains(*id)) {
            return Err(Failure::Fatal(format!(
                "it must be replaced, but `{outside}` would go with it, and is outside the selection"
            )));
        }
        let unapproved = inside.iter().filter(|id| !self.session.has_consent_for(id));
        let losses: Vec<_> = unapproved
            .flat_map(|id| losses::of(&self.session, snapshot, &snapshot.records[id], &HashSet::new()))
            .collect();
        if losses.is_empty() { Ok(()) } else { Err(Failure::needs_consent(&losses)) }
    }

    /// Runs the tasks of `part` in the teardown of `inside`.
    async fn run_part(
        &self,
        snapshot: &DeploymentSnapshot,
        inside: &HashSet<InstanceId>,
        part: &HashSet<InstanceId>,
    ) -> Result<()> {
        let mut graph = teardown::graph(&self.session, snapshot, inside, &HashSet::new(), Tolerance::Strict);
        for task in graph.tasks.iter_mut().filter(|task| !part.contains(task.definition.id())) {
            task.work = Work::None;
        }
        let summary = self.session.run_graph(graph, None).await;
        if summary.is_interrupted {
            return Err(Failure::Interrupted);
        }
        if !summary.is_ok() {
            return Err(Failure::Fatal("it must be replaced, but could not be removed".into()));
        }
        Ok(())
    }
}

/// The instances that one replacement touches.
struct Subtree {
    /// The replaced instance and its contents.
    inside: HashSet<InstanceId>,
    /// Those that stay, and must let go of them.
    dependents: HashSet<InstanceId>,
}

impl Subtree {
    fn of(root: &InstanceId, snapshot: &DeploymentSnapshot, relations: &Relations) -> Subtree {
        let mut inside = relations.contents.with_contents(&snapshot.records, vec![root.clone()]);
        inside.retain(|id| snapshot.exists(id));
        let dependents = inside.iter().flat_map(|id| relations.dependents.dependents(id));
        let dependents = dependents.filter(|id| !inside.contains(*id) && snapshot.exists(id)).cloned().collect();
        Subtree { inside, dependents }
    }
}

/// The part of a deployment that the teardown of a subtree needs.
fn surroundings(
    whole: &DeploymentSnapshot,
    root: &InstanceId,
    inside: &HashSet<InstanceId>,
    dependents: &HashSet<InstanceId>,
) -> DeploymentSnapshot {
    let dependencies =
        |id: &InstanceId| whole.records.get(id).into_iter().flat_map(|record| record.instance.dependencies());
    // Contents may depend on the root, or on each other, by way of instances that stay. Those carry the order.
    let mut needed = HashSet::from([root]);
    let mut pending: Vec<_> = inside.iter().collect();
    while let Some(id) = pending.pop() {
        if needed.insert(id) {
            pending.extend(dependencies(id));
        }
    }
    needed.extend(dependencies(root).chain(dependents));
    let records = needed.into_iter().filter_map(|id| Some((id.clone(), whole.records.get(id)?.clone())));
    DeploymentSnapshot { records: records.collect(), revisions: whole.revisions.clone() }
}
