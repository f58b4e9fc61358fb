//! Flattens data, node and relationship types down their hierarchies.

use std::collections::HashMap;

use indexmap::IndexMap;
use petgraph::graph::DiGraph;

use super::plugins;
use super::{Constraint, Declaration, Diagnostic, Hierarchy, Parser, Primitive, Resolver, Schema, cycle, inputs};
use crate::yaml::{FileId, Key, Map, Node, Span};

const MAX_HIERARCHY: usize = 100;
/// Data types that each hold two of the next would double at every level.
const MAX_EXPANDED_FIELDS: usize = 10_000;

/// An operation as a type declares it.
#[derive(Clone)]
pub(super) struct Mapped {
    pub implementation: Node,
    pub inputs: Schema,
    pub settings: Node,
}

impl Mapped {
    pub fn input_types(&self) -> Vec<(String, String)> {
        self.inputs.iter().filter_map(|(name, declared)| Some((name.clone(), declared.type_name.clone()?))).collect()
    }
}

pub(super) type Interfaces = IndexMap<String, Mapped>;

#[derive(Clone, Default)]
pub struct Type {
    pub hierarchy: Hierarchy,
    pub properties: Schema,
    pub runtime_properties: Schema,
    /// By the key that holds them: `interfaces`, `source_interfaces` or `target_interfaces`.
    pub(super) interfaces: HashMap<&'static str, Interfaces>,
}

#[derive(Clone)]
pub(super) enum Flattened {
    Usable(std::rc::Rc<Type>),
    /// An ancestor belongs to this unsupported plugin.
    Needs(String),
    /// Already reported.
    Broken,
}

pub(super) type Types = IndexMap<String, Flattened>;

impl Parser<'_> {
    /// A section's entries, each after those that it refers to. Those in a cycle are left out.
    fn in_order<'n>(&mut self, section: &'n Node, what: &str, fields_count: bool) -> Vec<(&'n Key, &'n Node)> {
        let entries = section.entries();
        let mut graph = DiGraph::<&str, (Span, &str)>::new();
        entries.keys().for_each(|name| _ = graph.add_node(name.as_str()));
        for (from, body) in entries.values().enumerate() {
            let fields = body.at("properties").entries().values().filter(|_| fields_count);
            let references =
                fields.map(|field| (field.at("type"), "holds a")).chain([(body.at("derived_from"), "derives from")]);
            for (reference, verb) in references {
                if let Some(to) = reference.as_str().and_then(|name| entries.get_index_of(name)) {
                    graph.add_edge((from as u32).into(), (to as u32).into(), (reference.span, verb));
                }
            }
        }
        let order = cycle::dependencies_first(&graph, &format!("{what}s"), self.report);
        order.into_iter().filter_map(|index| entries.get_index(index)).collect()
    }

    pub(super) fn read_data_types(&mut self) {
        let section = self.root.at("data_types");
        let mut weights = HashMap::<&str, (usize, usize)>::new();
        for (name, body) in self.in_order(section, "data type", true) {
            if Primitive::named(name.as_str()).is_some() {
                self.report.add(
                    Diagnostic::error(format!("`{name}` is a built-in type")).at(name.span, "cannot be defined again"),
                );
                continue;
            }
            let parent = body.at("derived_from");
            if parent.as_str().is_some_and(|parent| section.get(parent).is_none()) {
                self.unknown_type("data type", parent, section);
            }
            let inherited =
                parent.as_str().and_then(|parent| self.data_types.0.get(parent)).cloned().unwrap_or_default();
            let fields = self.properties(inherited, body.at("properties"), name);
            let nested = fields.values().map(|field| {
                field.type_name.as_deref().and_then(|name| weights.get(name)).copied().unwrap_or_default()
            });
            let (size, depth) =
                nested.fold((0, 0), |(size, depth), field| (size + field.0 + 1, depth.max(field.1 + 1)));
            if size > MAX_EXPANDED_FIELDS || depth > crate::yaml::MAX_DEPTH / 4 {
                let limit = format!("{MAX_EXPANDED_FIELDS} fields or {} levels", crate::yaml::MAX_DEPTH / 4);
                self.report.add(
                    Diagnostic::error(format!("data type `{name}` passes the limit of {limit}"))
                        .at(name.span, "too large"),
                );
                continue;
            }
            weights.insert(name.as_str(), (size, depth));
            self.data_types.0.insert(name.to_string(), fields);
        }
    }

    /// Reads `node_types` or `relationships`.
    pub(super) fn read_types(&mut self, section: &str, what: &str, interfaces: &[&'static str]) -> Types {
        let section = self.root.at(section);
        let mut types: Types = section.entries().keys().map(|name| (name.to_string(), Flattened::Broken)).collect();
        for (name, body) in self.in_order(section, what, false) {
            let parent = body.at("derived_from");
            let inherited = match parent.as_str().map(|parent| types.get(parent)) {
                None => Flattened::Usable(Default::default()),
                Some(Some(found)) => found.clone(),
                Some(None) => self.unknown_type(what, parent, section),
            };
            let flattened = match inherited {
                Flattened::Usable(parent) if parent.hierarchy.0.len() >= MAX_HIERARCHY => {
                    let error = Diagnostic::error(format!("`{name}` passes the limit of {MAX_HIERARCHY} ancestors"));
                    self.report.add(error.at(name.span, "derived too deeply"));
                    Flattened::Broken
                }
                Flattened::Usable(parent) => Flattened::Usable(self.derive(&parent, name, body, interfaces).into()),
                unusable => unusable,
            };
            types.insert(name.to_string(), flattened);
        }
        types
    }

    fn derive(&mut self, parent: &Type, name: &Key, body: &Node, interfaces: &[&'static str]) -> Type {
        let mut derived = Type {
            hierarchy: Hierarchy(parent.hierarchy.0.iter().cloned().chain([name.to_string()]).collect()),
            properties: self.properties(parent.properties.clone(), body.at("properties"), name),
            runtime_properties: self.properties(parent.runtime_properties.clone(), body.at("runtime_properties"), name),
            interfaces: parent.interfaces.clone(),
        };
        for key in interfaces {
            let mapped = derived.interfaces.entry(key).or_default();
            for (operation, body) in super::operations::written(body.at(key)) {
                let implementation = body.get("implementation").unwrap_or(body).clone();
                let inputs = self.parameters(body.at("inputs"), "input");
                if implementation.as_str().is_some_and(|text| !text.is_empty()) {
                    mapped.insert(operation, Mapped { implementation, inputs, settings: body.clone() });
                } else {
                    mapped.shift_remove(&operation);
                }
            }
        }
        derived
    }

    /// Reports a reference to a type that `known` lacks, unless an unsupported plugin explains it.
    pub(super) fn unknown_type(&mut self, what: &str, reference: &Node, known: &Node) -> Flattened {
        let name = reference.as_str().unwrap_or_default();
        if let Some(plugin) = self.missing_plugins.likely_source(name) {
            return Flattened::Needs(plugin);
        }
        let mut error = Diagnostic::error(format!("there is no {what} `{name}`")).at(reference.span, "unknown type");
        error.help = self.missing_plugins.hint();
        if name.starts_with(super::names::PREFIX) && self.root.at("node_types").get(super::names::ROOT).is_none() {
            error = error.help("import the core types: add `cloudify/types/types.yaml` to `imports`");
        } else if let Some(advice) = self.how_to_get_type(name, known) {
            error = error.help(advice);
        } else if what == "type" {
            let primitives = Primitive::ALL.iter().map(|(name, _)| *name);
            error = error.suggest(name, primitives.chain(known.entries().keys().map(Key::as_str)));
        } else {
            error = error.suggest(name, known.entries().keys().map(Key::as_str));
        }
        self.report.add(error);
        Flattened::Broken
    }

    /// For a type that may be a real one of a plugin whose built-in definitions are only a part.
    fn how_to_get_type(&self, name: &str, known: &Node) -> Option<String> {
        const MOST_SLIPS: usize = 2;
        let imports = &self.plugin_imports;
        let is_built_in = |file: &FileId| self.report.file(*file).is_some_and(|file| file.is_builtin);
        let (_, plugin) =
            imports.iter().find(|(file, plugin)| is_built_in(file) && plugins::is_named_after(name, &plugin.name))?;
        let is_added = imports.iter().any(|(file, other)| other.name == plugin.name && !is_built_in(file));
        let is_slip =
            |other: &Key| strsim::osa_distance(&name.to_lowercase(), &other.as_str().to_lowercase()) <= MOST_SLIPS;
        if is_added || !name.starts_with(super::names::PREFIX) || known.entries().keys().any(is_slip) {
            return None;
        }
        let advice = super::official::how_to_add(&plugin.name, &plugin.versions);
        Some(format!("ctl's built-in types of `{}`, which `ctl types` lists, lack it; {advice}", plugin.name))
    }

    fn declaration(&mut self, name: &Key, body: &Node) -> Declaration {
        let data_types = self.root.at("data_types");
        for reference in [body.at("type"), body.at("item_type")] {
            match reference.as_str().map(|name| (name, Primitive::named(name))) {
                Some((name, Some(Primitive::Entity { since }))) => {
                    self.version.require(since, &format!("the type `{name}`"), reference.span, self.report);
                }
                Some((name, None)) if data_types.get(name).is_none() => {
                    _ = self.unknown_type("type", reference, data_types)
                }
                _ => {}
            }
        }
        let text = |field| body.at(field).as_str().map(String::from);
        let constraints = body.at("constraints").items().iter();
        Declaration {
            type_name: text("type"),
            item_type: text("item_type"),
            default: body.get("default").cloned(),
            required: body.at("required").as_bool().unwrap_or(true),
            constraints: constraints.filter_map(|node| Constraint::read(node, self.version, self.report)).collect(),
            description: text("description"),
            span: name.span,
        }
    }

    /// A property that is declared again replaces its parent's, but defaults of one data type add up.
    pub(super) fn properties(&mut self, mut schema: Schema, declared: &Node, owner: &Key) -> Schema {
        for (name, body) in declared.entries() {
            let mut declaration = self.declaration(name, body);
            let type_name = declaration.type_name.as_deref();
            let is_data_type = type_name.is_some_and(|name| self.data_types.0.contains_key(name));
            let inherited =
                schema.get(name.as_str()).filter(|parent| is_data_type && parent.type_name == declaration.type_name);
            let defaults = inherited.and_then(|parent| parent.default.clone()).unwrap_or_default();
            let own = declaration.default.clone().filter(|default| !default.is_null());
            if let Some(own) = own.or_else(|| is_data_type.then(|| Node::map(Map::new(), name.span))) {
                let owner = format_args!("the default of `{name}` in `{owner}`");
                let mut resolver =
                    Resolver { types: &self.data_types, report: self.report, owner: &owner, complete_at: None };
                declaration.default = Some(resolver.value(type_name, &own, &defaults));
            }
            schema.insert(name.to_string(), declaration);
        }
        schema
    }

    /// Reads the inputs of a blueprint or an operation, or the parameters of a workflow.
    pub(super) fn parameters(&mut self, declared: &Node, noun: &str) -> Schema {
        let mut schema = Schema::new();
        for (name, body) in declared.entries() {
            let mut declaration = self.declaration(name, body);
            self.check_display_and_items(name, body, &declaration);
            if let Some(default) = declaration.default.as_ref().filter(|default| !default.is_null()) {
                let subject = format!("the default of {noun} `{name}`");
                declaration.default =
                    Some(inputs::check(&subject, &declaration, default, &self.data_types, self.report));
            }
            schema.insert(name.to_string(), declaration);
        }
        schema
    }

    fn check_display_and_items(&mut self, name: &Key, body: &Node, declared: &Declaration) {
        let mut refuse = |key: &str, message: &str| {
            let span = body.entries().get_key_value(key).map_or(name.span, |(key, _)| key.span);
            self.report.add(Diagnostic::error(format!("`{name}` {message}")).at(span, "not allowed"));
        };
        let type_name = declared.type_name.as_deref();
        if !body.at("display").entries().is_empty() && type_name != Some("textarea") {
            refuse("display", "has `display`, which is for the type `textarea` only");
        }
        if body.at("hidden").as_bool() == Some(true) && declared.required && declared.default.is_none() {
            refuse("hidden", "is hidden and required, so it needs a default");
        }
        match declared.item_type.as_deref() {
            Some(_) if type_name != Some("list") => {
                refuse("item_type", "has `item_type`, which is for the type `list` only")
            }
            Some(item) if self.data_types.0.contains_key(item) => {
                refuse("item_type", "has a data type as `item_type`, which must be a built-in type")
            }
            _ => {}
        }
    }
}
