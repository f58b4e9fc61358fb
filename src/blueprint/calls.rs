//! Checks each function call where it is written: its arguments, and the names that it refers to.

use super::version::Version;
use super::{Blueprint, Diagnostic, Function, Report};
use crate::yaml::Node;

/// What `SELF`, `SOURCE` and `TARGET` can mean at a place.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Scope {
    Node,
    Relationship,
    Deployment,
}

pub(super) fn check(blueprint: &Blueprint, version: Version, report: &mut Report) {
    let mut checker = Checker { blueprint, version, report };
    for template in blueprint.nodes.values() {
        let inputs = template.operations.values().map(|operation| &operation.inputs);
        for fields in inputs.chain([&template.properties, &template.scaling]) {
            checker.fields(fields, Scope::Node);
        }
        for relationship in &template.relationships {
            for operation in relationship.source_operations.values().chain(relationship.target_operations.values()) {
                checker.fields(&operation.inputs, Scope::Relationship);
            }
        }
    }
    for group in blueprint.groups.values() {
        checker.fields(&group.scaling, Scope::Deployment);
    }
    let values =
        blueprint.outputs.values().chain(blueprint.capabilities.values()).chain(blueprint.labels.values().flatten());
    for value in values.chain([&blueprint.display_name]) {
        checker.value(value, Scope::Deployment);
    }
}

struct Checker<'a> {
    blueprint: &'a Blueprint,
    version: Version,
    report: &'a mut Report,
}

impl Checker<'_> {
    /// The keys of `fields` are names, even one that a function has too.
    fn fields(&mut self, fields: &Node, scope: Scope) {
        fields.entries().values().for_each(|value| self.value(value, scope));
    }

    fn value(&mut self, node: &Node, scope: Scope) {
        match Function::called_by(node) {
            Some((function, arguments)) => self.call(function, arguments, node, scope),
            None => self.warn_of_misspelling(node),
        }
        node.entries().values().chain(node.items()).for_each(|child| self.value(child, scope));
    }

    fn warn_of_misspelling(&mut self, node: &Node) {
        let Some((key, _)) =
            node.entries().first().filter(|(key, _)| node.entries().len() == 1 && key.as_str().starts_with("get"))
        else {
            return;
        };
        let help = match super::nearest(key.as_str(), Function::NAMES.iter().copied()) {
            _ if super::shorthand::file_argument(node).is_some() => "it is one once `plugin:ctl` is imported".into(),
            Some(near) => format!("did you mean `{near}`?"),
            None => return,
        };
        let warning = Diagnostic::warning(format!("`{key}` is not a function, so this is passed on as plain data"));
        self.report.add(warning.at(key.span, "not evaluated").help(help));
    }

    fn call(&mut self, function: Function, arguments: &Node, call: &Node, scope: Scope) {
        let name = function.name();
        if self.version < Version(function.since()) {
            self.version.require(function.since(), &format!("`{name}`"), call.span, self.report);
        }
        if !function.accepts(arguments) {
            let error = Diagnostic::error(format!("`{name}` takes {}", function.usage()));
            return self
                .report
                .add(error.at(if arguments.is_null() { call.span } else { arguments.span }, "these arguments"));
        }
        let first = arguments.items().first().unwrap_or(arguments);
        if Function::called_by(first).is_some() {
            return;
        }
        let named = super::dotted(&first.to_value());
        if function == Function::GetInput && !self.blueprint.inputs.contains_key(&named) {
            let error = Diagnostic::error(format!("there is no input `{named}`")).at(first.span, "not in `inputs`");
            self.report.add(error.suggest(&named, self.blueprint.inputs.keys().map(String::as_str)));
        } else if function.names_node() {
            self.node_reference(name, &named, first, scope);
        }
    }

    fn node_reference(&mut self, function: &str, named: &str, at: &Node, scope: Scope) {
        let (wanted, place) = match named {
            "SELF" => (Scope::Node, "a node's properties and operations"),
            "SOURCE" | "TARGET" => (Scope::Relationship, "a relationship's operations"),
            _ if self.blueprint.nodes.contains_key(named) => return,
            _ => {
                let error = Diagnostic::error(format!("`{function}` names the unknown node `{named}`"));
                let known = self.blueprint.nodes.keys().map(|node| node.as_str());
                return self.report.add(error.at(at.span, "not in `node_templates`").suggest(named, known));
            }
        };
        if scope != wanted {
            let error = Diagnostic::error(format!("`{named}` has no meaning here")).at(at.span, "name a node instead");
            self.report.add(error.help(format!("`{named}` is for {place}")));
        }
    }
}
