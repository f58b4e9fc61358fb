//! Rewrites an imported file so that what it declares, and its references to that, start with `NS--`.

use super::names::{NAMESPACE_DELIMITER, PREFIX};
use super::{Function, Primitive};
use crate::yaml::{Key, Node};

const SECTIONS: [&str; 13] = [
    "inputs",
    "node_templates",
    "outputs",
    "capabilities",
    "data_types",
    "node_types",
    "relationships",
    "plugins",
    "workflows",
    "groups",
    "policies",
    "policy_types",
    "policy_triggers",
];

/// Paths to names, in which `*` is every key or item.
const TYPE_REFERENCES: [&str; 11] = [
    "inputs.*.type",
    "data_types.*.properties.*.type",
    "node_types.*.properties.*.type",
    "node_types.*.runtime_properties.*.type",
    "node_types.*.interfaces.*.*.inputs.*.type",
    "relationships.*.properties.*.type",
    "relationships.*.source_interfaces.*.*.inputs.*.type",
    "relationships.*.target_interfaces.*.*.inputs.*.type",
    "workflows.*.parameters.*.type",
    "policy_types.*.properties.*.type",
    "policy_triggers.*.parameters.*.type",
];
const REFERENCES: [&str; 14] = [
    "data_types.*.derived_from",
    "node_types.*.derived_from",
    "relationships.*.derived_from",
    "node_templates.*.type",
    "node_templates.*.relationships.*.type",
    "node_templates.*.relationships.*.target",
    "node_templates.*.depends_on.*",
    "groups.*.members.*",
    "groups.*.policies.*.type",
    "groups.*.policies.*.triggers.*.type",
    "policies.*.type",
    "policies.*.targets.*",
    "workflows.*",
    "workflows.*.mapping",
];
const OPERATIONS: [&str; 6] = [
    "node_types.*.interfaces.*.*",
    "node_templates.*.interfaces.*.*",
    "relationships.*.source_interfaces.*.*",
    "relationships.*.target_interfaces.*.*",
    "node_templates.*.relationships.*.source_interfaces.*.*",
    "node_templates.*.relationships.*.target_interfaces.*.*",
];

pub(super) fn apply(root: &mut Node, namespace: &str) {
    let rename = &mut |node: &mut Node| qualify_node(node, namespace);
    for path in TYPE_REFERENCES {
        visit(root, path, &mut |node| {
            if node.as_str().and_then(Primitive::named).is_none() {
                rename(node);
            }
        });
    }
    for path in REFERENCES {
        visit(root, path, rename);
    }
    for path in OPERATIONS {
        visit(root, path, rename);
        visit(root, &format!("{path}.implementation"), rename);
    }
    qualify_functions(root, namespace);
    for section in SECTIONS {
        visit(root, section, &mut |section| {
            let Some(entries) = section.entries_mut() else { return };
            let rekey = |key: Key| Key { text: qualified(key.as_str(), namespace).into(), span: key.span };
            *entries = entries.drain(..).map(|(key, body)| (rekey(key), body)).collect();
        });
    }
}

fn qualified(name: &str, namespace: &str) -> String {
    let is_exempt = name.is_empty() || name.starts_with(PREFIX) || matches!(name, "SELF" | "SOURCE" | "TARGET");
    if is_exempt { name.into() } else { format!("{namespace}{NAMESPACE_DELIMITER}{name}") }
}

fn qualify_node(node: &mut Node, namespace: &str) {
    if let Some(name) = node.as_str() {
        *node = Node::text(qualified(name, namespace), node.span);
    }
}

fn children(node: &mut Node) -> Vec<&mut Node> {
    if node.as_list().is_some() {
        return node.items_mut().into_iter().flatten().collect();
    }
    node.entries_mut().into_iter().flat_map(|entries| entries.values_mut()).collect()
}

fn visit(node: &mut Node, path: &str, action: &mut dyn FnMut(&mut Node)) {
    if path.is_empty() {
        return action(node);
    }
    let (step, rest) = path.split_once('.').unwrap_or((path, ""));
    if step == "*" {
        children(node).into_iter().for_each(|child| visit(child, rest, action));
    } else if let Some(child) = node.entries_mut().and_then(|entries| entries.get_mut(step)) {
        visit(child, rest, action);
    }
}

fn qualify_functions(node: &mut Node, namespace: &str) {
    let called = Function::called_by(node).map(|(function, _)| function);
    if let Some(function) = called.filter(|function| function.names_node() || *function == Function::GetInput) {
        visit(
            node,
            function.name(),
            &mut |arguments| match arguments.items_mut().and_then(|items| items.first_mut()) {
                Some(first) => qualify_node(first, namespace),
                None => qualify_node(arguments, namespace),
            },
        );
    }
    children(node).into_iter().for_each(|child| qualify_functions(child, namespace));
}
