//! A blueprint with its imports merged and its types applied. Functions are still unevaluated.
//!
//! These types are stored with each deployment, so their serialized form is part of the state format.

use std::path::PathBuf;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::names::{self, NodeId};
use super::{DataTypes, Schema};
use crate::yaml::{Node, Span};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Blueprint {
    pub inputs: Schema,
    pub data_types: DataTypes,
    #[serde(with = "super::stored_nodes")]
    pub nodes: IndexMap<NodeId, Template>,
    pub groups: IndexMap<NodeId, ScalingGroup>,
    pub outputs: IndexMap<String, Node>,
    pub capabilities: IndexMap<String, Node>,
    pub labels: IndexMap<String, Vec<Node>>,
    pub resource_tags: Node,
    pub display_name: Node,
    pub workflows: IndexMap<String, Workflow>,
    /// The values that imports gave to each plugin's properties. `ctl` is among them whenever it is imported.
    pub plugin_properties: IndexMap<String, Node>,
    /// The folders of blueprints that were imported by id, by namespace.
    #[serde(skip)]
    pub mounts: IndexMap<String, PathBuf>,
}

/// A type's name and those of its ancestors, the root first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Hierarchy(pub std::sync::Arc<[String]>);

impl Hierarchy {
    pub fn name(&self) -> &str {
        self.0.last().map_or("", String::as_str)
    }

    pub fn includes(&self, name: &str) -> bool {
        self.0.iter().any(|ancestor| ancestor == name)
    }
}

/// Mapped operations only, by `interface.operation`.
pub type Operations = IndexMap<String, Operation>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Template {
    pub types: Hierarchy,
    pub properties: Node,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub operations: Operations,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub relationships: Vec<Relationship>,
    /// The Compute node that this one is, or is inside.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<NodeId>,
    #[serde(default, skip_serializing_if = "Node::is_null")]
    pub scaling: Node,
    /// The dotted paths, two deep at most, of the properties that the blueprint itself sets to `false`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub switched_off: Vec<String>,
    #[serde(skip)]
    pub span: Span,
}

impl Template {
    pub fn container(&self) -> Option<&NodeId> {
        self.relationships.iter().find(|relationship| relationship.is_containment()).map(|found| &found.target)
    }

    /// The operations of the node and of its relationships.
    pub fn all_operations(&self) -> impl Iterator<Item = (&String, &Operation)> {
        let of_relationships =
            self.relationships.iter().flat_map(|r| r.source_operations.iter().chain(&r.target_operations));
        self.operations.iter().chain(of_relationships)
    }
}

/// Finds an operation by its full name, or by an ending that only one mapped operation has.
/// Where several do, that of the lifecycle interface is meant.
pub fn find_operation<'a>(operations: &'a Operations, name: &str) -> Option<(&'a String, &'a Operation)> {
    let ends_so = |full: &str| full.strip_suffix(name).is_some_and(|start| start.ends_with('.'));
    let mut matches = operations.iter().filter(|(full, _)| ends_so(full));
    operations.get_key_value(name).or_else(|| match (matches.next(), matches.next()) {
        (only, None) => only,
        _ => operations.get_key_value(&format!("{}.{name}", names::LIFECYCLE)),
    })
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Relationship {
    pub types: Hierarchy,
    pub target: NodeId,
    pub properties: Node,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub source_operations: Operations,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub target_operations: Operations,
    #[serde(skip)]
    pub span: Span,
}

/// Which end of a relationship an operation belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    Source,
    Target,
}

impl Relationship {
    pub fn is_containment(&self) -> bool {
        self.types.includes(names::CONTAINED_IN)
    }

    pub fn is_all_to_one(&self) -> bool {
        self.properties.at("connection_type").as_str() == Some("all_to_one")
    }

    /// The target's operation after which the source may begin, if it need not wait for them all.
    pub fn starts_after(&self) -> Option<&str> {
        self.properties.at("operation").as_str().filter(|_| self.types.includes(names::EARLY_START))
    }

    pub fn operations(&self, side: Side) -> &Operations {
        match side {
            Side::Source => &self.source_operations,
            Side::Target => &self.target_operations,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Operation {
    /// As written, with its namespace.
    pub written: String,
    pub implementation: Implementation,
    pub inputs: Node,
    pub executor: Executor,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_retries: Option<i64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_interval: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout_recoverable: Option<bool>,
    /// The inputs whose type the node's type declares, with that type. Only `inspect` needs them.
    #[serde(skip)]
    pub input_types: Vec<(String, String)>,
    #[serde(skip)]
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Implementation {
    /// A path in the blueprint's folder, or a URL.
    Script(String),
    Inline(String),
    Plugin {
        plugin: String,
        task: String,
    },
}

impl Implementation {
    pub const SCRIPT_TASK: &str = "script_runner.tasks.run";

    /// A script's path is short for the script plugin's task with this input.
    pub(crate) fn implied_input(&self) -> Option<(String, serde_json::Value)> {
        match self {
            Implementation::Script(path) => Some(("script_path".into(), path.as_str().into())),
            _ => None,
        }
    }

    /// What back ends dispatch on: the implementation string less its plugin's name.
    pub fn task(&self) -> &str {
        match self {
            Implementation::Script(_) | Implementation::Inline(_) => Self::SCRIPT_TASK,
            Implementation::Plugin { task, .. } => task,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Executor {
    Central,
    Host,
    /// On the host, if the node has one.
    Auto,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ScalingGroup {
    /// Nodes and groups, less those that are already multiplied through their container.
    pub members: Vec<NodeId>,
    pub scaling: Node,
    #[serde(skip)]
    pub span: Span,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Workflow {
    pub implementation: Implementation,
    pub parameters: Schema,
    pub availability: Availability,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Availability {
    pub available: Option<bool>,
    pub node_instances_active: Vec<Activity>,
    pub node_types_required: Vec<String>,
}

/// How much of a deployment is started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    All,
    Partial,
    None,
}
