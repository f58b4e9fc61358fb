//! The DAG of a set of instances. An edge points from an instance to what it depends on.

use std::collections::{HashMap, HashSet};

use petgraph::Direction;
use petgraph::graph::{DiGraph, NodeIndex};

use super::{Instance, InstanceId};

pub struct Dag {
    graph: DiGraph<InstanceId, ()>,
    index: HashMap<InstanceId, NodeIndex>,
}

impl Dag {
    /// Dependencies on instances outside the set are left out.
    pub fn new<'a>(instances: impl IntoIterator<Item = &'a Instance> + Clone) -> Dag {
        let mut graph = DiGraph::new();
        let index: HashMap<_, _> = instances
            .clone()
            .into_iter()
            .map(|instance| (instance.id.clone(), graph.add_node(instance.id.clone())))
            .collect();
        for instance in instances {
            for target in instance.dependencies().filter_map(|target| index.get(target)) {
                graph.add_edge(index[&instance.id], *target, ());
            }
        }
        Dag { graph, index }
    }

    /// Every instance, after its dependencies. Instances of different revisions can form a cycle,
    /// whose members then come in any order.
    pub fn order(&self) -> Vec<&InstanceId> {
        let mut walk = petgraph::visit::DfsPostOrder::empty(&self.graph);
        let mut order = Vec::with_capacity(self.index.len());
        for start in self.graph.node_indices() {
            walk.move_to(start);
            order.extend(std::iter::from_fn(|| walk.next(&self.graph)).map(|index| &self.graph[index]));
        }
        order
    }

    pub fn dependents(&self, id: &InstanceId) -> impl Iterator<Item = &InstanceId> {
        let neighbours =
            self.index.get(id).into_iter().flat_map(|index| self.graph.neighbors_directed(*index, Direction::Incoming));
        neighbours.map(|index| &self.graph[index])
    }

    /// `start` and all that they depend on.
    pub fn with_dependencies<'a>(&self, start: impl IntoIterator<Item = &'a InstanceId>) -> HashSet<InstanceId> {
        self.reach(start, Direction::Outgoing)
    }

    /// `start` and all that depend on them.
    pub fn with_dependents<'a>(&self, start: impl IntoIterator<Item = &'a InstanceId>) -> HashSet<InstanceId> {
        self.reach(start, Direction::Incoming)
    }

    fn reach<'a>(&self, start: impl IntoIterator<Item = &'a InstanceId>, direction: Direction) -> HashSet<InstanceId> {
        let mut pending: Vec<_> = start.into_iter().filter_map(|id| self.index.get(id).copied()).collect();
        let mut reached = HashSet::new();
        while let Some(index) = pending.pop() {
            if reached.insert(self.graph[index].clone()) {
                pending.extend(self.graph.neighbors_directed(index, direction));
            }
        }
        reached
    }
}
