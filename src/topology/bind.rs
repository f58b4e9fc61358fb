//! Binds inputs, and finds every mistake that evaluating the static functions can show.

use indexmap::{IndexMap, IndexSet};
use petgraph::algo::{DfsSpace, has_path_connecting, kosaraju_scc};
use petgraph::graph::{DiGraph, NodeIndex};
use serde_json::Value;

use super::{Count, EvalError, Evaluator, Need, Scope, Subject, Topology};
use crate::blueprint::{
    self, Arguments, Blueprint, Declaration, Diagnostic, Function, NodeId, Report, Role, Side, Template,
};
use crate::yaml::{Node, Span};

/// With `given` absent, as for `validate`, an input with no default stays unknown rather than missing.
pub fn bind(blueprint: Blueprint, given: Option<&Arguments>, report: &mut Report) -> Topology {
    let was_sound = !report.has_errors();
    let mut ignored = Report::default();
    let (arguments, input_report) = match given {
        Some(given) => (given, &mut *report),
        None => (&Arguments::default(), &mut ignored),
    };
    let mut inputs = blueprint::bind(&blueprint.inputs, &blueprint.data_types, arguments, Role::Input, input_report);
    if given.is_none() {
        let has_default = |declared: &Declaration| declared.default.as_ref().is_some_and(|default| !default.is_null());
        inputs.retain(|name, _| blueprint.inputs.get(name).is_some_and(has_default));
    }
    let mut topology = Topology { blueprint, inputs, ..Topology::default() };
    let mut checker =
        Checker { topology: &topology, report, was_sound, is_complete: given.is_some(), found: Found::default() };
    checker.check();
    let Found { counts, reads, needs } = checker.found;
    (topology.counts, topology.needs) = (counts, needs);
    order_reads(&mut topology, reads, report);
    topology
}

#[derive(Default)]
struct Found {
    counts: IndexMap<NodeId, Count>,
    /// Reader and read, with where it reads.
    reads: IndexMap<(NodeId, NodeId), Span>,
    needs: IndexMap<NodeId, IndexSet<Need>>,
}

struct Checker<'a> {
    topology: &'a Topology,
    report: &'a mut Report,
    was_sound: bool,
    is_complete: bool,
    found: Found,
}

impl Checker<'_> {
    fn check(&mut self) {
        let blueprint = &self.topology.blueprint;
        // A node of an unknown type has no properties to read, which would be reported again.
        if blueprint.nodes.values().any(|template| template.types.0.is_empty()) {
            return;
        }
        for (name, template) in &blueprint.nodes {
            self.node(name, template);
        }
        for (name, group) in &blueprint.groups {
            self.count(name, &group.scaling, &Scope::Deployment);
        }
        let values = blueprint
            .outputs
            .values()
            .chain(blueprint.capabilities.values())
            .chain(blueprint.labels.values().flatten());
        for value in values.chain([&blueprint.display_name]) {
            self.evaluate(value, &Scope::Deployment);
        }
    }

    fn node(&mut self, name: &NodeId, template: &Template) {
        let subject = |node: &NodeId| Subject { node: node.clone(), instance: None };
        let own = Scope::Node(subject(name));
        self.count(name, &template.scaling, &own);
        self.fields(name, &template.properties, &own);
        for operation in template.operations.values() {
            self.fields(name, &operation.inputs, &own);
        }
        for relationship in &template.relationships {
            let scope = Scope::Link { source: subject(name), target: subject(&relationship.target) };
            for operation in
                [Side::Source, Side::Target].iter().flat_map(|side| relationship.operations(*side).values())
            {
                self.fields(name, &operation.inputs, &scope);
            }
        }
    }

    fn fields(&mut self, owner: &NodeId, fields: &Node, scope: &Scope) {
        for node in fields.entries().values() {
            self.outermost_calls(owner, node, scope);
        }
    }

    fn outermost_calls(&mut self, owner: &NodeId, node: &Node, scope: &Scope) {
        if Function::called_by(node).is_none() {
            return node
                .entries()
                .values()
                .chain(node.items())
                .for_each(|child| self.outermost_calls(owner, child, scope));
        }
        if let Some(value) = self.evaluate(node, scope) {
            self.note_references(owner, &value, node.span, scope, 0);
        }
    }

    fn evaluate(&mut self, node: &Node, scope: &Scope) -> Option<Value> {
        let evaluator = Evaluator::without_state(self.topology);
        match evaluator.value(node, scope) {
            Ok(value) => {
                self.warn_of_null_in_concat(node, &evaluator, scope);
                return Some(value);
            }
            // Unknown names and wrong arguments were reported when the calls were checked.
            Err(EvalError::Invalid { .. }) if !self.was_sound => {}
            Err(EvalError::Invalid { message, span } | EvalError::NoProperty { message, span }) => {
                let span = if span == Span::NONE { node.span } else { span };
                self.report.add(Diagnostic::error(message).at(span, "cannot be evaluated"));
            }
            Err(EvalError::Later(_)) => {}
        }
        None
    }

    fn warn_of_null_in_concat(&mut self, node: &Node, evaluator: &Evaluator<'_>, scope: &Scope) {
        let Some((Function::Concat, items)) = Function::called_by(node) else { return };
        for item in items.items().iter().filter(|item| evaluator.value(item, scope).is_ok_and(|value| value.is_null()))
        {
            let warning = Diagnostic::warning("`concat` is given null, which it writes as `None`");
            self.report.add(warning.at(item.span, "this is null"));
        }
    }

    fn note_references(&mut self, owner: &NodeId, value: &Value, span: Span, scope: &Scope, depth: usize) {
        const MOST_SHORTENINGS: usize = 8;
        if let Some((function, arguments)) = Function::called_by_value(value) {
            // A path through a run-time call keeps this call too, which hides that one. A shorter path shows it.
            if let Some([shorter @ .., _]) = arguments.as_array().map(Vec::as_slice)
                && matches!((function, shorter.len()), (Function::GetInput, 1..) | (Function::GetProperty, 2..))
                && depth < MOST_SHORTENINGS
            {
                let call = Node::from(&serde_json::json!({ function.name(): shorter }));
                if let Ok(whole) = Evaluator::without_state(self.topology).value(&call, scope) {
                    self.note_references(owner, &whole, span, scope, depth + 1);
                }
            }
            let first = arguments.as_str().or(arguments[0].as_str());
            let need = match function {
                Function::GetSecret => first.map(|name| Need::Secret(name.into())),
                Function::GetCapability => first.map(|id| Need::Deployment(id.into())),
                Function::GetEnvironmentCapability => Some(Need::Parent),
                Function::GetGroupCapability => Some(Need::DeploymentGroup),
                _ => None,
            };
            if let Some(need) = need {
                self.found.needs.entry(owner.clone()).or_default().insert(need);
            }
            // An instance's id is known before it is installed.
            if let Some(node) = first.filter(|node| {
                function.reads_attributes() && *node != owner.as_str() && arguments[1] != "node_instance_id"
            }) {
                self.found.reads.entry((owner.clone(), node.into())).or_insert(span);
            }
        }
        let children = value.as_object().into_iter().flat_map(|entries| entries.values());
        for child in children.chain(value.as_array().into_iter().flatten()) {
            self.note_references(owner, child, span, scope, depth);
        }
    }

    fn count(&mut self, name: &NodeId, scaling: &Node, scope: &Scope) {
        if scaling.is_null() {
            return;
        }
        // The outer `None` is a value that is wrong, or not known yet; the inner one is no bound.
        let mut read = |field: &str, absent: Option<usize>| {
            let node = scaling.at(field);
            let value = if node.is_null() { return Some(absent) } else { self.evaluate(node, scope)? };
            let number = value.as_i64().or_else(|| value.as_str()?.trim().parse().ok());
            match number.map(usize::try_from) {
                _ if absent.is_none() && (number == Some(-1) || value == "UNBOUNDED") => return Some(None),
                Some(Ok(count)) if absent.is_some() || count > 0 => return Some(Some(count)),
                _ if super::has_calls(&value) && !self.is_complete || !self.was_sound => {}
                _ => {
                    let least = usize::from(absent.is_none());
                    let error = Diagnostic::error(format!(
                        "`{field}` of `{name}` must be a whole number from {least} up, known before the run"
                    ));
                    self.report.add(error.at(node.span, format!("this gives {value}")));
                }
            }
            None
        };
        let (default, min, max) =
            (read("default_instances", Some(1)), read("min_instances", Some(0)), read("max_instances", None));
        let (default, min, max) = (default.flatten(), min.flatten(), max.flatten());
        for ((low, lower), (high, higher)) in
            [((min, "min"), (default, "default")), ((default, "default"), (max, "max")), ((min, "min"), (max, "max"))]
        {
            if let Some((low, high)) = low.zip(high).filter(|(low, high)| low > high) {
                let message = format!("`{name}` has `{lower}_instances` {low}, above its `{higher}_instances` {high}");
                return self.report.add(Diagnostic::error(message).at(scaling.span, "here"));
            }
        }
        self.found.counts.insert(name.clone(), Count { default: default.unwrap_or(1), min: min.unwrap_or(0), max });
    }
}

/// A node comes after one whose attributes it reads, unless that would make a cycle.
fn order_reads(topology: &mut Topology, reads: IndexMap<(NodeId, NodeId), Span>, report: &mut Report) {
    let nodes = &topology.blueprint.nodes;
    let index = |node: &NodeId| nodes.get_index_of(node).map(NodeIndex::new);
    let mut graph = DiGraph::<(), ()>::new();
    for _ in nodes {
        graph.add_node(());
    }
    for (from, template) in nodes.values().enumerate() {
        graph.extend_with_edges(
            template.relationships.iter().filter_map(|r| Some((NodeIndex::new(from), index(&r.target)?))),
        );
    }
    let reads =
        reads.iter().filter_map(|((reader, read), span)| Some((index(reader)?, index(read)?, reader, read, *span)));
    let reads: Vec<_> = reads.filter(|(from, to, ..)| !graph.contains_edge(*from, *to)).collect();
    if reads.is_empty() {
        return;
    }

    // Only a read inside a strongly connected component can close a cycle, so only those are searched.
    let mut with_reads = graph.clone();
    with_reads.extend_with_edges(reads.iter().map(|(from, to, ..)| (*from, *to)));
    let mut component = vec![0; nodes.len()];
    for (number, members) in kosaraju_scc(&with_reads).into_iter().enumerate() {
        members.into_iter().for_each(|member| component[member.index()] = number);
    }
    const MOST_SEARCHES_FOR_WARNINGS: usize = 200;
    let written = graph.clone();
    let mut space = DfsSpace::new(&graph);
    for (position, (from, to, reader, read, span)) in reads.into_iter().enumerate() {
        let closes_cycle =
            component[from.index()] == component[to.index()] && has_path_connecting(&graph, to, from, Some(&mut space));
        let warning =
            Diagnostic::warning(format!("`{reader}` reads an attribute of `{read}`, but does not depend on it"))
                .at(span, "read here");
        if closes_cycle {
            topology.unordered_reads.entry(reader.clone()).or_default().insert(read.clone());
            report.add(warning.help(format!(
                "`{read}` is installed later, so until then this gives its property of that name, or null"
            )));
            continue;
        }
        graph.add_edge(from, to, ());
        topology.after.entry(reader.clone()).or_default().insert(read.clone());
        if position < MOST_SEARCHES_FOR_WARNINGS && !has_path_connecting(&written, from, to, Some(&mut space)) {
            report.add(
                warning.help(format!(
                    "ctl installs `{read}` first, but Cloudify would not: add a `depends_on` relationship"
                )),
            );
        }
    }
}
