//! A blueprint bound to its inputs: what its functions give, its instances, and their order.

mod bind;
pub(crate) mod evaluate;
mod expand;
mod graph;
mod instance;
pub mod path;
mod paths_of_files;
pub mod python;
mod text;

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

pub use bind::bind;
pub(crate) use evaluate::EvalError;
pub use evaluate::{Evaluator, Scope, Subject, World, has_calls};
pub use expand::{Expansion, MAX_INSTANCES};
pub use graph::Dag;
pub use instance::{GroupSlot, Instance, InstanceId, Link};
pub(crate) use paths_of_files::compute_paths;

use crate::blueprint::{Blueprint, NodeId, Template};
pub use crate::compat::topology::*;
use crate::yaml::Node;

pub type Values = serde_json::Map<String, serde_json::Value>;

/// Stored with each deployment, so its serialized form is part of the state format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Topology {
    pub blueprint: Blueprint,
    /// Every input whose value is known, which for a run is all of them. A value may itself call functions.
    pub inputs: IndexMap<String, Node>,
    /// For each node and scaling group that does not simply have one instance.
    pub counts: IndexMap<NodeId, Count>,
    /// The nodes that each waits for only because it reads their attributes.
    pub after: IndexMap<NodeId, IndexSet<NodeId>>,
    /// The nodes whose attributes each reads, but that cannot come before it.
    pub unordered_reads: IndexMap<NodeId, IndexSet<NodeId>>,
    pub needs: IndexMap<NodeId, IndexSet<Need>>,
}

/// Something outside the blueprint that a node's functions name outright.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Need {
    Secret(String),
    Deployment(String),
    Parent,
    DeploymentGroup,
}

/// How many instances there are in each instance of the container or group.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Count {
    pub default: usize,
    pub min: usize,
    pub max: Option<usize>,
}

impl Default for Count {
    fn default() -> Self {
        Count { default: 1, min: 0, max: None }
    }
}

/// What a topology knows of an input.
enum Input<'a> {
    Known(&'a Node),
    /// It is declared, and gets its value later: from the user after `validate`, or from a parent's run.
    Unknown,
    Undeclared,
}

/// Who brought a node's resource into being. Cloudify's plugins all say so by one property.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Provenance {
    Managed,
    /// It was there before, and stays afterwards.
    External,
}

impl Provenance {
    pub fn of(properties: &Values) -> Provenance {
        match properties.get("use_external_resource") {
            Some(serde_json::Value::Bool(true)) => Provenance::External,
            _ => Provenance::Managed,
        }
    }
}

impl Topology {
    fn input(&self, name: &str) -> Input<'_> {
        match self.inputs.get(name) {
            Some(value) => Input::Known(value),
            None if self.blueprint.inputs.contains_key(name) => Input::Unknown,
            None => Input::Undeclared,
        }
    }

    pub fn node(&self, id: &NodeId) -> Option<&Template> {
        self.blueprint.nodes.get(id)
    }

    pub fn count(&self, node_or_group: &NodeId) -> Count {
        self.counts.get(node_or_group).copied().unwrap_or_default()
    }
}
