//! Builds the node templates: properties, operations, relationships and hosts.

use std::rc::Rc;

use indexmap::IndexMap;
use petgraph::graph::DiGraph;

use super::names::{self, NodeId};
use super::types::{Flattened, Type, Types};
use super::{Diagnostic, Executor, Parser, Relationship, Resolver, Template, cycle};
use crate::yaml::{Key, Map, Node};

impl Parser<'_> {
    pub(super) fn read_templates(
        &mut self,
        node_types: &Types,
        relationship_types: &Types,
    ) -> IndexMap<NodeId, Template> {
        let written = self.root.at("node_templates").entries();
        let mut nodes = IndexMap::with_capacity(written.len());
        for (name, body) in written {
            let relationships = body.at("relationships").items().iter();
            let relationships: Vec<_> =
                relationships.filter_map(|body| self.relationship(name, body, relationship_types)).collect();
            self.check_relationships(name, &relationships);
            let mut template = Template {
                types: Default::default(),
                properties: body.at("properties").clone(),
                operations: Default::default(),
                relationships,
                host: None,
                scaling: self.scaling(name, body),
                switched_off: Vec::new(),
                span: name.span,
            };
            if let Some(of_type) = self.usable_type(name, body.at("type"), "node type", "node_types", node_types) {
                let owner = format_args!("node `{name}`");
                let mut resolver = Resolver {
                    types: &self.data_types,
                    report: self.report,
                    owner: &owner,
                    complete_at: Some(name.span),
                };
                template.types = of_type.hierarchy.clone();
                template.properties = resolver.fields(&of_type.properties, body.at("properties"));
                template.switched_off = self.switched_off(&template.properties);
                template.operations =
                    self.operations(name, of_type.interfaces.get("interfaces"), body.at("interfaces"));
            }
            nodes.insert(name.as_str().into(), template);
        }
        self.assign_hosts(&mut nodes);
        nodes
    }

    fn switched_off(&self, properties: &Node) -> Vec<String> {
        let is_off = |node: &Node| node.as_bool() == Some(false) && !self.report.is_builtin(node.span);
        let mut paths = Vec::new();
        for (name, value) in properties.entries() {
            paths.extend(is_off(value).then(|| name.to_string()));
            paths.extend(
                value.entries().iter().filter(|(_, inner)| is_off(inner)).map(|(key, _)| format!("{name}.{key}")),
            );
        }
        paths
    }

    fn usable_type(
        &mut self,
        node: &Key,
        reference: &Node,
        what: &str,
        section: &str,
        types: &Types,
    ) -> Option<Rc<Type>> {
        let found = types.get(reference.as_str()?).cloned();
        match found.unwrap_or_else(|| self.unknown_type(what, reference, self.root.at(section))) {
            Flattened::Usable(of_type) => return Some(of_type),
            Flattened::Needs(plugin) => self.missing_plugins.needed_by(&plugin, node.as_str()),
            Flattened::Broken => {}
        }
        None
    }

    fn scaling(&mut self, name: &Key, body: &Node) -> Node {
        let (old, new) = (body.at("instances"), body.at("capabilities"));
        if !old.is_null() && !new.is_null() {
            let error = Diagnostic::error(format!("node `{name}` has both `instances` and `capabilities`"));
            self.report.add(
                error.at(old.span, "the older form").help("keep `capabilities.scalable.properties.default_instances`"),
            );
        }
        match old.get("deploy") {
            Some(count) => Node::map(Map::from([("default_instances".into(), count.clone())]), old.span),
            None => new.at("scalable").at("properties").clone(),
        }
    }

    fn relationship(&mut self, node: &Key, body: &Node, types: &Types) -> Option<Relationship> {
        let of_type = self.usable_type(node, body.at("type"), "relationship type", "relationships", types);
        let (target, span) = (body.at("target").as_str()?, body.at("target").span);
        let templates = self.root.at("node_templates");
        let Some(target_body) = templates.get(target) else {
            let error = Diagnostic::error(format!("node `{node}` has a relationship to unknown node `{target}`"));
            let others = templates.entries().keys().map(Key::as_str).filter(|name| *name != node.as_str());
            self.report.add(error.at(span, "not in `node_templates`").suggest(target, others));
            return None;
        };
        if target == node.as_str() {
            self.report
                .add(Diagnostic::error(format!("node `{node}` has a relationship to itself")).at(span, "its own name"));
            return None;
        }
        let of_type = of_type?;
        let owner = format_args!("the relationship from `{node}` to `{target}`");
        let mut resolver =
            Resolver { types: &self.data_types, report: self.report, owner: &owner, complete_at: Some(span) };
        let properties = resolver.fields(&of_type.properties, body.at("properties"));
        let mut side = |key| self.operations(node, of_type.interfaces.get(key), body.at(key));
        let relationship = Relationship {
            types: of_type.hierarchy.clone(),
            target: target.into(),
            properties,
            source_operations: side("source_interfaces"),
            target_operations: side("target_interfaces"),
            span,
        };
        self.check_relationship(&relationship, body, target_body);
        Some(relationship)
    }

    fn check_relationship(&mut self, relationship: &Relationship, body: &Node, target: &Node) {
        let types = &relationship.types;
        let is_connection =
            types.includes(names::DEPENDS_ON) || types.includes(crate::standard!("relationships.connected_to"));
        if !is_connection && !relationship.is_containment() {
            let error = Diagnostic::error(format!(
                "the relationship type `{}` does not derive from `{}`",
                types.name(),
                names::DEPENDS_ON
            ));
            self.report.add(error.at(body.at("type").span, "orders nothing"));
        }
        let connection = relationship.properties.at("connection_type");
        if is_connection
            && !relationship.is_containment()
            && !matches!(connection.as_str(), Some("all_to_all" | "all_to_one"))
        {
            let span = if connection.is_null() { relationship.span } else { connection.span };
            self.report
                .add(Diagnostic::error("`connection_type` must be `all_to_all` or `all_to_one`").at(span, "here"));
        }
        if let Some(operation) = relationship.starts_after()
            && target.at("interfaces").at(names::LIFECYCLE).get(operation).is_none()
        {
            let error = Diagnostic::error(format!("node `{}` does not itself map `{operation}`", relationship.target));
            let help = format!("write it under `{}` in that node's template", names::LIFECYCLE);
            self.report.add(error.at(relationship.properties.at("operation").span, "waited for here").help(help));
        }
    }

    fn check_relationships(&mut self, node: &Key, relationships: &[Relationship]) {
        let mut containers = relationships.iter().filter(|relationship| relationship.is_containment());
        if let (Some(first), Some(second)) = (containers.next(), containers.next()) {
            let error = Diagnostic::error(format!("node `{node}` is contained in more than one node"));
            self.report.add(error.at(second.span, "and in this one").at(first.span, "in this one"));
        }
        let mut targets = std::collections::HashMap::new();
        for relationship in relationships.iter().filter(|_| relationships.len() > 1) {
            if let Some(first) = targets.insert(&relationship.target, relationship.span) {
                let warning =
                    Diagnostic::warning(format!("node `{node}` has two relationships to `{}`", relationship.target));
                let warning = warning.at(relationship.span, "the second").at(first, "the first");
                self.report.add(warning.help("ctl runs the operations of both; Cloudify runs only those of the last"));
            }
        }
    }

    fn assign_hosts(&mut self, nodes: &mut IndexMap<NodeId, Template>) {
        let mut graph = DiGraph::with_capacity(nodes.len(), nodes.len());
        nodes.keys().for_each(|name| _ = graph.add_node(name.as_str()));
        for (from, template) in nodes.values().enumerate() {
            for relationship in &template.relationships {
                let Some(to) = nodes.get_index_of(&relationship.target) else { continue };
                let verb = if relationship.is_containment() { "is contained in" } else { "depends on" };
                graph.add_edge((from as u32).into(), (to as u32).into(), (relationship.span, verb));
            }
        }
        let order = cycle::dependencies_first(&graph, "relationships", self.report);
        // Hosts are unknown past a cycle or an unknown type, and would be reported missing.
        let is_sound = order.len() == nodes.len() && nodes.values().all(|template| !template.types.0.is_empty());
        for index in order {
            let Some((name, template)) = nodes.get_index(index) else { continue };
            let host = match template.types.includes(names::COMPUTE) {
                true => Some(name.clone()),
                false => template.container().and_then(|container| nodes.get(container)?.host.clone()),
            };
            let on_host = template.operations.iter().find(|(_, operation)| operation.executor == Executor::Host);
            if let Some((operation_name, operation)) = on_host.filter(|_| host.is_none() && is_sound) {
                let error = Diagnostic::error(format!(
                    "`{operation_name}` of node `{name}` is for a host agent, but the node has no host"
                ));
                let help = "contain the node in a Compute node, or set `executor: central_deployment_agent`";
                self.report.add(
                    error.at(template.span, "not in a Compute node").at(operation.span, "runs on the host").help(help),
                );
            }
            nodes[index].host = host;
        }
    }
}
