//! Works out what an install would do to every instance, before it does anything.

pub(super) mod apply;
mod compare;
pub(super) mod preflight;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::StreamExt;
use indexmap::{IndexMap, IndexSet};

use self::compare::Comparison;
use super::{Error, Result};
use crate::blueprint::{Implementation, NodeId, and_suggestion, quoted};
use crate::engine::{FieldDiff, Session};
use crate::state::{DeploymentId, Identity, InstanceRecord};
use crate::topology::{Dag, InstanceId};
use crate::workflow::converge::{Action, Decision};
use crate::workflow::{Call, DeploymentSnapshot, InstanceSpec, operation};

const COMPARED_AT_ONCE: usize = 32;
const HOLD_DATA: [&str; 4] = [
    crate::blueprint::names::COMPUTE,
    crate::standard!("nodes.Volume"),
    crate::standard!("nodes.DBMS"),
    crate::standard!("nodes.Database"),
];

pub struct Planned {
    pub definition: InstanceSpec,
    pub(in crate::run) decision: Decision,
    /// False if it depends on values that are known only once `waits_for` have run.
    pub is_certain: bool,
    pub waits_for: IndexSet<String>,
    /// What it works on: scripts, objects, releases.
    pub summary: IndexSet<String>,
    pub diffs: Vec<FieldDiff>,
    /// What holds data, and would be lost.
    pub destroys: Vec<String>,
    /// The nodes that stay, and run their relationships to it again.
    pub relinks: IndexSet<NodeId>,
    /// Why it could not be compared.
    pub error: Option<String>,
    pub(in crate::run) definition_diffs: Vec<FieldDiff>,
    pub(in crate::run) resources: Vec<Identity>,
    /// Its back end could not say which resources it will hold.
    pub(in crate::run) is_opaque: bool,
    /// Something that it depends on changes first, so it is compared again when its turn comes.
    pub(in crate::run) is_downstream: bool,
}

impl Planned {
    pub(in crate::run) fn new(definition: InstanceSpec, is_downstream: bool) -> Planned {
        let (waits_for, summary, diffs, destroys, error, definition_diffs, resources) = Default::default();
        let decision = Decision { action: Action::Delete, steps: vec![] };
        Planned {
            definition,
            decision,
            is_certain: true,
            waits_for,
            summary,
            diffs,
            destroys,
            relinks: IndexSet::new(),
            error,
            definition_diffs,
            resources,
            is_opaque: false,
            is_downstream,
        }
    }

    pub fn action(&self) -> Action {
        self.decision.action
    }
}

pub struct Plan {
    pub deployment: DeploymentId,
    /// Removals first, then the selected instances, each after its dependencies.
    pub entries: IndexMap<InstanceId, Planned>,
    /// Whether outputs, capabilities or labels differ, which no instance shows.
    pub has_new_values: bool,
    /// What the blueprint asks for, selected or not.
    pub(in crate::run) wanted: IndexMap<InstanceId, InstanceSpec>,
    /// Removals that wait until the rest has run.
    pub(in crate::run) late: HashSet<InstanceId>,
}

#[derive(Clone, Default)]
pub(in crate::run) struct Selection {
    pub only: Vec<NodeId>,
    pub exclude: Vec<NodeId>,
    pub replace: Vec<NodeId>,
}

impl Plan {
    pub fn changes(&self) -> impl Iterator<Item = &Planned> {
        self.entries.values().filter(|planned| planned.action() != Action::Keep)
    }

    pub(in crate::run) fn having(&self, test: impl Fn(&Planned) -> bool) -> HashSet<InstanceId> {
        self.entries.iter().filter(|(_, planned)| test(planned)).map(|(id, _)| id.clone()).collect()
    }

    /// With `is_shown`, back ends are also asked about what is only to be created.
    pub(in crate::run) async fn make(session: &Session, selection: &Selection, is_shown: bool) -> Result<Plan> {
        let snapshot = session.deployment.snapshot();
        let wanted: IndexMap<_, _> =
            snapshot.records.keys().filter_map(|id| Some((id.clone(), session.deployment.wanted(id)?))).collect();
        let dag = Dag::new(wanted.values().map(|definition| &*definition.instance));
        let (selected, gone) = selection.apply(&snapshot, &wanted, &dag)?;
        let previews_creation = is_shown || gone.iter().any(|id| !snapshot.records[id].resources.is_empty());
        let order: Vec<_> = dag.order().into_iter().filter(|id| selected.contains(*id)).map(|id| &wanted[id]).collect();

        let is_named = |record: &&Arc<InstanceRecord>| {
            selection.replace.contains(&record.instance.node) && selected.contains(&record.instance.id)
        };
        let mut forced: HashSet<_> =
            snapshot.records.values().filter(is_named).map(|record| record.instance.id.clone()).collect();
        let compared = loop {
            let compared = compare_all(session, &order, &forced, &gone, previews_creation).await;
            let replaced = compared.iter().filter(|(_, planned)| {
                planned.action() == Action::Replace && planned.is_certain && planned.error.is_none()
            });
            let inside = snapshot.with_contents(replaced.map(|(id, _)| id.clone()));
            let outside =
                inside.iter().filter(|id| snapshot.exists(id) && !selected.contains(*id) && !gone.contains(*id));
            let outside: IndexSet<_> = outside.map(|id| &snapshot.records[id].instance.node).collect();
            if !outside.is_empty() {
                return Err(Error::refused(format!(
                    "{} would go with what is replaced, but is outside the selection",
                    quoted(outside)
                )));
            }
            let is_missed = |id: &InstanceId| {
                snapshot.exists(id)
                    && compared
                        .get(id)
                        .is_some_and(|planned| planned.action() != Action::Replace || !planned.is_certain)
            };
            let missed: Vec<_> = inside.into_iter().filter(|id| is_missed(id) && !forced.contains(id)).collect();
            if missed.is_empty() {
                break compared;
            }
            forced.extend(missed);
        };
        if session.signals().stop.is_cancelled() {
            return Err(Error::Interrupted);
        }

        let removal = |id: &InstanceId| {
            let record = &snapshot.records[id];
            let mut planned = Planned::new(snapshot.definition(record), false);
            planned.summary = record.resources.values().map(|resource| resource.description.clone()).collect();
            (id.clone(), planned)
        };
        let entries = snapshot.records.keys().filter(|id| gone.contains(*id)).map(removal).chain(compared).collect();
        let mut plan = Plan {
            deployment: session.deployment_id().clone(),
            entries,
            has_new_values: false,
            wanted,
            late: HashSet::new(),
        };
        plan.find_late_removals(&snapshot, &gone);
        plan.find_losses(&snapshot);
        plan.find_relinks(&snapshot);
        Ok(plan)
    }

    /// Removing comes first, so that a successor can take a name or a port. But a resource stays until
    /// the end if another instance may take it over, or if one that stays has yet to let go of it.
    fn find_late_removals(&mut self, snapshot: &DeploymentSnapshot, gone: &HashSet<InstanceId>) {
        if gone.is_empty() {
            return;
        }
        let old = snapshot.dag();
        let taken: HashSet<_> = self.changes().flat_map(|planned| &planned.resources).collect();
        let may_be_taken = self.changes().any(|planned| planned.is_opaque);
        let stays = |id: &InstanceId| {
            self.entries.get(id).is_some_and(|planned| matches!(planned.action(), Action::Update | Action::Resume))
        };
        let waits = |id: &&InstanceId| {
            let resources = &snapshot.records[*id].resources;
            !resources.is_empty()
                && (may_be_taken
                    || resources.keys().any(|identity| taken.contains(identity))
                    || old.dependents(id).any(stays))
        };
        let inside_replaced = snapshot.with_contents(self.having(|planned| planned.action() == Action::Replace));
        let late = old.with_dependencies(gone.iter().filter(waits));
        self.late = late.into_iter().filter(|id| gone.contains(id) && !inside_replaced.contains(id)).collect();
    }

    fn find_relinks(&mut self, snapshot: &DeploymentSnapshot) {
        let replaced = self.having(|planned| planned.action() == Action::Replace);
        let staying = self.wanted.iter().filter(|(id, _)| snapshot.exists(id) && !replaced.contains(*id));
        for (_, definition) in staying.filter(|_| !replaced.is_empty()) {
            let to_replaced = |name| Call::of_links(definition, name, |link, _| replaced.contains(&link.target));
            for call in [operation::UNLINK, operation::ESTABLISH].into_iter().flat_map(to_replaced).flatten() {
                if let Some(planned) = call.link.and_then(|(link, _)| self.entries.get_mut(&link.target)) {
                    planned.relinks.insert(definition.instance.node.clone());
                }
            }
        }
    }

    fn find_losses(&mut self, snapshot: &DeploymentSnapshot) {
        let taken: HashSet<Identity> = self
            .entries
            .values()
            .filter(|planned| planned.action() != Action::Replace)
            .flat_map(|planned| planned.resources.clone())
            .collect();
        let replaced = snapshot.with_contents(self.having(|planned| planned.action() == Action::Replace));
        for (id, planned) in
            self.entries.iter_mut().filter(|(id, planned)| planned.action() == Action::Delete || replaced.contains(*id))
        {
            planned.destroys.extend(losses(snapshot, &snapshot.records[id], &taken));
        }
    }
}

/// What holds data and goes with the instance, unless another takes it over.
pub(in crate::run) fn losses(
    snapshot: &DeploymentSnapshot,
    record: &InstanceRecord,
    taken: &HashSet<Identity>,
) -> Vec<String> {
    let definition = snapshot.definition(record);
    let template = definition.template();
    let lost = record.resources.iter().filter(|(identity, _)| !taken.contains(*identity)).map(|(_, resource)| resource);
    let is_all_kept = !record.resources.is_empty() && lost.clone().next().is_none();
    let mut losses: Vec<_> =
        lost.filter(|resource| resource.holds_data).map(|resource| resource.description.clone()).collect();
    let is_external = record.applied.properties.get("use_external_resource") == Some(&true.into());
    let has_effects = !template.operations.is_empty() && !is_external && !is_all_kept;
    if let Some(kind) = HOLD_DATA.iter().find(|kind| template.types.includes(kind) && has_effects && losses.is_empty())
    {
        losses.push(format!("a {}", kind.rsplit('.').next().unwrap_or(kind)));
    }
    // Nothing is on record of what a plugin made under Cloudify, so it may hold data.
    let uses_plugin =
        template.operations.values().any(|one| matches!(one.implementation, Implementation::Plugin { .. }));
    let is_unknown = uses_plugin && record.is_imported() && record.resources.is_empty();
    if is_unknown && has_effects && losses.is_empty() {
        losses.push("what Cloudify made for it".into());
    }
    if record.state.exists() { losses } else { vec![] }
}

/// Compares in waves, each instance once those that it depends on have been.
async fn compare_all(
    session: &Session,
    order: &[&InstanceSpec],
    forced: &HashSet<InstanceId>,
    gone: &HashSet<InstanceId>,
    previews_creation: bool,
) -> IndexMap<InstanceId, Planned> {
    let mut depths = HashMap::<&InstanceId, usize>::new();
    let mut waves = Vec::<Vec<&InstanceSpec>>::new();
    for definition in order {
        let depth =
            definition.instance.dependencies().filter_map(|id| depths.get(id)).max().map_or(0, |deepest| deepest + 1);
        depths.insert(definition.id(), depth);
        waves.resize_with(waves.len().max(depth + 1), Vec::new);
        waves[depth].push(definition);
    }
    let mut compared = IndexMap::<InstanceId, Planned>::with_capacity(order.len());
    let mut pending = Arc::new(HashSet::new());
    for wave in waves {
        let compare = |wanted: &InstanceSpec| {
            let is_moving = |id: &InstanceId| {
                gone.contains(id)
                    || compared.get(id).is_some_and(|planned| planned.action() != Action::Keep || planned.is_downstream)
            };
            let before = session.deployment.record(wanted.id());
            let is_downstream = wanted
                .instance
                .dependencies()
                .chain(before.iter().flat_map(|record| record.instance.dependencies()))
                .any(is_moving);
            let (wanted, pending, is_forced) = (wanted.clone(), pending.clone(), forced.contains(wanted.id()));
            async move {
                Comparison { session, wanted: &wanted, pending: &pending, is_forced, is_downstream, previews_creation }
                    .run()
                    .await
            }
        };
        let comparisons: Vec<_> = wave.into_iter().map(compare).map(Box::pin).collect();
        for planned in futures::stream::iter(comparisons).buffered(COMPARED_AT_ONCE).collect::<Vec<_>>().await {
            let id = planned.definition.id().clone();
            if planned.decision.steps.iter().any(|step| !step.calls().is_empty()) {
                Arc::make_mut(&mut pending).insert(id.clone());
            }
            compared.insert(id, planned);
        }
    }
    compared
}

impl Selection {
    pub fn is_everything(&self) -> bool {
        self.only.is_empty() && self.exclude.is_empty()
    }

    /// The wanted instances to converge, and the unwanted ones to remove.
    fn apply(
        &self,
        snapshot: &DeploymentSnapshot,
        wanted: &IndexMap<InstanceId, InstanceSpec>,
        dag: &Dag,
    ) -> Result<(HashSet<InstanceId>, HashSet<InstanceId>)> {
        let newest = wanted.values().next().map(|definition| &definition.revision.topology.blueprint.nodes);
        let known = || {
            snapshot
                .records
                .values()
                .map(|record| &record.instance.node)
                .chain(newest.into_iter().flat_map(IndexMap::keys))
        };
        let unknown =
            self.only.iter().chain(&self.exclude).chain(&self.replace).filter(|name| known().all(|node| node != *name));
        let complain = |name: &NodeId| {
            let names: IndexSet<_> = known().map(NodeId::as_str).collect();
            format!("there is no node `{name}`{}", and_suggestion(name.as_str(), names))
        };
        let complaints: Vec<_> = unknown.map(complain).collect();
        if !complaints.is_empty() {
            return Err(Error::Refused(complaints));
        }

        let of_nodes = |nodes: &[NodeId]| -> Vec<&InstanceId> {
            snapshot
                .records
                .iter()
                .filter(|(_, record)| nodes.contains(&record.instance.node))
                .map(|(id, _)| id)
                .collect()
        };
        let mut selected = if self.only.is_empty() {
            wanted.keys().cloned().collect()
        } else {
            dag.with_dependencies(of_nodes(&self.only))
        };
        let excluded = dag.with_dependents(of_nodes(&self.exclude));
        selected.retain(|id| !excluded.contains(id));

        let mut gone: HashSet<_> = snapshot.records.keys().filter(|id| !wanted.contains_key(*id)).cloned().collect();
        if !self.is_everything() {
            let old = snapshot.dag();
            let excluded = old.with_dependents(of_nodes(&self.exclude));
            let nodes: HashSet<_> = selected.iter().map(|id| &wanted[id].instance.node).chain(&self.only).collect();
            gone.retain(|id| {
                !excluded.contains(id) && (self.only.is_empty() || nodes.contains(&snapshot.records[id].instance.node))
            });
            // What is left alone keeps what it stands on.
            let untouched = snapshot
                .records
                .keys()
                .filter(|id| snapshot.exists(id) && !selected.contains(*id) && !gone.contains(*id));
            let needed = old.with_dependencies(untouched);
            gone.retain(|id| !needed.contains(id));
        }
        Ok((selected, gone))
    }
}
