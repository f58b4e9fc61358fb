//! The types and workflows that a plugin's definitions declare, with what they inherit.

use indexmap::IndexMap;
use serde::Serialize;

use super::types::{Flattened, Type};
use super::{Hierarchy, Parser, Schema, Workflow};
use crate::yaml::{FileId, Key, Node};

#[derive(Serialize)]
pub struct Catalog {
    pub node_types: IndexMap<String, Described>,
    pub relationships: IndexMap<String, Described>,
    pub data_types: IndexMap<String, Described>,
    pub workflows: IndexMap<String, Workflow>,
}

#[derive(Default, Serialize)]
pub struct Described {
    pub description: Option<String>,
    /// Another spelling of its parent, to which it adds nothing.
    pub is_alias: bool,
    pub type_hierarchy: Hierarchy,
    pub properties: Schema,
    pub runtime_properties: Schema,
    /// A relationship's start with `source ` or `target `.
    pub operations: IndexMap<String, DescribedOperation>,
}

#[derive(Serialize)]
pub struct DescribedOperation {
    pub implementation: Node,
    pub inputs: Schema,
}

impl Catalog {
    pub fn types(&self) -> impl Iterator<Item = (&String, &Described)> {
        self.node_types.iter().chain(&self.relationships).chain(&self.data_types)
    }
}

impl Parser<'_> {
    /// Leaves out what the files before `first` declare.
    pub(super) fn catalog(mut self, first: FileId) -> Catalog {
        let (node_types, relationships) = self.read_all_types();
        let mut workflows = self.read_workflows();
        let own = |section| self.root.at(section).entries().iter().filter(move |(name, _)| name.span.file >= first);
        workflows.retain(|name, _| own("workflows").any(|(own, _)| own.as_str() == name));
        let describe = |section, types: &IndexMap<String, Flattened>| {
            let usable = |(name, body): (&Key, &Node)| match types.get(name.as_str())? {
                Flattened::Usable(flattened) => Some((name.to_string(), Described::of(flattened, body))),
                _ => None,
            };
            own(section).filter_map(usable).collect()
        };
        let data_type = |(name, body): (&Key, &Node)| {
            let properties = self.data_types.0.get(name.as_str())?.clone();
            Some((name.to_string(), Described::of(&Type { properties, ..Type::default() }, body)))
        };
        Catalog {
            node_types: describe("node_types", &node_types),
            relationships: describe("relationships", &relationships),
            data_types: own("data_types").filter_map(data_type).collect(),
            workflows,
        }
    }
}

impl Described {
    fn of(flattened: &Type, body: &Node) -> Described {
        let mut operations = IndexMap::new();
        for (key, side) in [("interfaces", ""), ("source_interfaces", "source "), ("target_interfaces", "target ")] {
            for (name, mapped) in flattened.interfaces.get(key).into_iter().flatten() {
                let (implementation, inputs) = (mapped.implementation.clone(), mapped.inputs.clone());
                operations.insert(format!("{side}{name}"), DescribedOperation { implementation, inputs });
            }
        }
        let last_part = |name: &str| name.rsplit('.').next().map(str::to_lowercase);
        let is_named_like_parent =
            matches!(&flattened.hierarchy.0[..], [.., parent, own] if last_part(parent) == last_part(own));
        Described {
            description: body.at("description").as_str().map(|text| text.trim().into()),
            is_alias: body.entries().len() == 1 && is_named_like_parent,
            type_hierarchy: flattened.hierarchy.clone(),
            properties: flattened.properties.clone(),
            runtime_properties: flattened.runtime_properties.clone(),
            operations,
        }
    }
}
