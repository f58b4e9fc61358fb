//! Which instances `--only`, `--exclude` and `--replace` mean.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use super::Plan;
use crate::blueprint::{NodeId, and_suggestion};
use crate::engine::OpenDeployment;
use crate::run::{Error, Result};
use crate::topology::{Dag, InstanceId};
use crate::workflow::{DeploymentSnapshot, InstanceSpec};

/// The nodes that the user named. With none, every instance is selected.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(in crate::run) struct Selection {
    pub only: Vec<NodeId>,
    pub exclude: Vec<NodeId>,
    pub replace: Vec<NodeId>,
    pub take_over: Vec<NodeId>,
    /// A saved plan, which the run must not go beyond.
    #[serde(skip)]
    pub reviewed: Option<Arc<Plan>>,
}

/// The instances that a run may touch.
pub(super) struct Selected {
    /// Those to converge.
    pub wanted: HashSet<InstanceId>,
    /// Those to remove.
    pub gone: HashSet<InstanceId>,
}

impl Selected {
    pub fn contains(&self, id: &InstanceId) -> bool {
        self.wanted.contains(id) || self.gone.contains(id)
    }
}

impl Selection {
    /// Asked once, before the run, which may well remove a node that is named.
    pub fn require_known_nodes(&self, deployment: &OpenDeployment) -> Result<()> {
        let mut named = self.only.iter().chain(&self.exclude).chain(&self.replace).chain(&self.take_over).peekable();
        if named.peek().is_none() {
            return Ok(());
        }
        let (snapshot, newest) = (deployment.snapshot(), deployment.newest().1);
        let recorded = snapshot.records.values().map(|record| &record.instance.node);
        let known: IndexSet<_> = recorded.chain(newest.topology.blueprint.nodes.keys()).map(NodeId::as_str).collect();
        let complain = |name: &NodeId| {
            format!("there is no node `{name}`{}", and_suggestion(name.as_str(), known.iter().copied()))
        };
        let complaints: Vec<_> = named.filter(|name| !known.contains(name.as_str())).map(complain).collect();
        if complaints.is_empty() { Ok(()) } else { Err(Error::Refused(complaints)) }
    }

    /// `dag` is that of the `wanted` instances.
    pub(super) fn select(
        &self,
        snapshot: &DeploymentSnapshot,
        wanted: &IndexMap<InstanceId, InstanceSpec>,
        dag: &Dag,
    ) -> Selected {
        let mut selected = Selected {
            wanted: wanted.keys().cloned().collect(),
            gone: snapshot.records.keys().filter(|id| !wanted.contains_key(*id)).cloned().collect(),
        };
        if self.only.is_empty() && self.exclude.is_empty() {
            return selected;
        }
        if !self.only.is_empty() {
            selected.wanted = dag.with_dependencies(wanted_of(wanted, &self.only));
        }
        let excluded = dag.with_dependents(wanted_of(wanted, &self.exclude));
        selected.wanted.retain(|id| !excluded.contains(id));
        self.narrow_removals(snapshot, &mut selected);
        selected
    }

    /// Nothing outside the selection is deleted.
    fn narrow_removals(&self, snapshot: &DeploymentSnapshot, selected: &mut Selected) {
        let old = snapshot.dag();
        let node_of = |id: &InstanceId| &snapshot.records[id].instance.node;
        let excluded = old.with_dependents(instances_of(snapshot, &self.exclude));
        let nodes: HashSet<_> = selected.wanted.iter().map(node_of).chain(&self.only).collect();
        selected.gone.retain(|id| !excluded.contains(id) && (self.only.is_empty() || nodes.contains(node_of(id))));
        // What is left alone keeps what it stands on.
        let untouched = snapshot.records.keys().filter(|id| snapshot.exists(id) && !selected.contains(id));
        let needed = old.with_dependencies(untouched);
        selected.gone.retain(|id| !needed.contains(id));
    }
}

pub(super) fn wanted_of<'a>(wanted: &'a IndexMap<InstanceId, InstanceSpec>, nodes: &[NodeId]) -> Vec<&'a InstanceId> {
    wanted.iter().filter(|(_, spec)| nodes.contains(&spec.instance.node)).map(|(id, _)| id).collect()
}

fn instances_of<'a>(snapshot: &'a DeploymentSnapshot, nodes: &[NodeId]) -> Vec<&'a InstanceId> {
    snapshot.records.iter().filter(|(_, record)| nodes.contains(&record.instance.node)).map(|(id, _)| id).collect()
}
