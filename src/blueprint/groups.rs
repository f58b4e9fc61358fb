//! Groups, their policies, and which of them scale.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use petgraph::graph::DiGraph;

use super::names::{NodeId, SCALING_POLICY};
use super::{Diagnostic, Parser, Resolver, ScalingGroup, Schema, Template, cycle};
use crate::yaml::{Key, Node};

type Nodes = IndexMap<NodeId, Template>;
type Groups = IndexMap<NodeId, ScalingGroup>;

impl Parser<'_> {
    pub(super) fn read_groups(&mut self, nodes: &Nodes) -> Groups {
        let policy_types = self.policy_schemas("policy_types", "properties");
        let triggers = self.policy_schemas("policy_triggers", "parameters");
        for (name, group) in self.root.at("groups").entries() {
            self.check_members(name, group.at("members"), nodes);
            for (name, policy) in group.at("policies").entries() {
                self.check_policy("policy", name, policy, "properties", &policy_types);
                for (name, trigger) in policy.at("triggers").entries() {
                    self.check_policy("trigger", name, trigger, "parameters", &triggers);
                }
            }
        }
        let mut groups = self.scaling_groups();
        // What follows walks up containers and groups, so it needs both free of cycles.
        if let Some(group_of) = self.memberships(&groups).filter(|_| !self.report.has_errors()) {
            self.check_containment(&groups, &group_of, nodes);
            drop_contained_members(&mut groups, &group_of, nodes);
        }
        groups
    }

    fn policy_schemas(&mut self, section: &str, field: &str) -> IndexMap<String, Schema> {
        let declared = self.root.at(section).entries().iter();
        declared.map(|(name, body)| (name.to_string(), self.properties(Schema::new(), body.at(field), name))).collect()
    }

    fn check_members(&mut self, group: &Key, members: &Node, nodes: &Nodes) {
        if let Some(node) = nodes.get(group.as_str()) {
            let error = Diagnostic::error(format!("`{group}` names both a group and a node"));
            self.report.add(error.at(group.span, "the group").at(node.span, "the node"));
        }
        if members.as_list().is_some_and(<[_]>::is_empty) {
            self.report.add(Diagnostic::error(format!("group `{group}` has no members")).at(members.span, "empty"));
        }
        let groups = self.root.at("groups");
        for member in members.items() {
            if let Some(name) = member.as_str().filter(|name| !nodes.contains_key(*name) && groups.get(name).is_none())
            {
                let known = nodes.keys().map(NodeId::as_str).chain(groups.entries().keys().map(Key::as_str));
                let error = Diagnostic::error(format!("group `{group}` has the unknown member `{name}`"));
                self.report.add(error.at(member.span, "not a node or a group").suggest(name, known));
            }
        }
    }

    fn check_policy(&mut self, what: &str, name: &Key, body: &Node, field: &str, schemas: &IndexMap<String, Schema>) {
        let Some(type_name) = body.at("type").as_str() else { return };
        let Some(schema) = schemas.get(type_name) else {
            let error = Diagnostic::error(format!("there is no {what} type `{type_name}`"))
                .at(body.at("type").span, "unknown type");
            return self.report.add(error.suggest(type_name, schemas.keys().map(String::as_str)));
        };
        let owner = format_args!("{what} `{name}`");
        Resolver { types: &self.data_types, report: self.report, owner: &owner, complete_at: Some(name.span) }
            .fields(schema, body.at(field));
    }

    fn scaling_groups(&mut self) -> Groups {
        let declared = self.root.at("groups").entries();
        let mut groups = Groups::new();
        for (name, policy) in self.root.at("policies").entries() {
            if let Some(other) = policy.at("type").as_str().filter(|type_name| *type_name != SCALING_POLICY) {
                let error = Diagnostic::error(format!("policy `{name}` cannot have the type `{other}`"));
                self.report.add(error.at(policy.at("type").span, format!("expected `{SCALING_POLICY}`")));
            }
            let targets = policy.at("targets");
            if targets.as_list().is_some_and(<[_]>::is_empty) {
                self.report.add(Diagnostic::error(format!("policy `{name}` has no targets")).at(targets.span, "empty"));
            }
            for target in targets.items() {
                let Some(group) = target.as_str() else { continue };
                let Some((key, body)) = declared.get_key_value(group) else {
                    let error = Diagnostic::error(format!("policy `{name}` targets `{group}`, which is not a group"));
                    self.report
                        .add(error.at(target.span, "not in `groups`").suggest(group, declared.keys().map(Key::as_str)));
                    continue;
                };
                let members: indexmap::IndexSet<_> =
                    body.at("members").items().iter().filter_map(Node::as_str).collect();
                let members = members.into_iter().map(NodeId::from).collect();
                groups.insert(
                    group.into(),
                    ScalingGroup { members, scaling: policy.at("properties").clone(), span: key.span },
                );
            }
        }
        groups
    }

    /// The scaling group that each member belongs to directly, unless they form a cycle.
    fn memberships(&mut self, groups: &Groups) -> Option<HashMap<NodeId, NodeId>> {
        let mut graph = DiGraph::new();
        groups.keys().for_each(|name| _ = graph.add_node(name.as_str()));
        let mut group_of = HashMap::new();
        for (from, (name, group)) in groups.iter().enumerate() {
            for member in &group.members {
                if let Some(first) = group_of.insert(member.clone(), name.clone()) {
                    let error = Diagnostic::error(format!("`{member}` is a member of two scaling groups"));
                    self.report.add(error.at(group.span, "and of this one").at(groups[&first].span, "of this one"));
                }
                if let Some(to) = groups.get_index_of(member) {
                    graph.add_edge((from as u32).into(), (to as u32).into(), (group.span, "holds"));
                }
            }
        }
        (cycle::dependencies_first(&graph, "scaling groups", self.report).len() == groups.len()).then_some(group_of)
    }

    /// A group multiplies its members in one place, so they cannot live in unrelated containers.
    fn check_containment(&mut self, groups: &Groups, group_of: &HashMap<NodeId, NodeId>, nodes: &Nodes) {
        let mut members = IndexMap::<&NodeId, Vec<&NodeId>>::new();
        for node in nodes.keys() {
            enclosing(node, group_of).for_each(|group| members.entry(group).or_default().push(node));
        }
        for (group, members) in members {
            let inside: HashSet<_> = members.iter().copied().collect();
            let outermost =
                members.into_iter().filter(|node| !containers(node, nodes).any(|container| inside.contains(container)));
            let mut roots = outermost.map(|node| (node, containers(node, nodes).last()));
            let Some((first, root)) = roots.next() else { continue };
            if let Some((second, _)) = roots.find(|(_, other)| *other != root) {
                let error = Diagnostic::error(format!(
                    "`{first}` and `{second}` scale together in `{group}`, but share no container"
                ));
                self.report.add(error.at(groups[group].span, "this group").help("add their containers to the group"));
            }
        }
    }
}

fn containers<'a>(node: &'a NodeId, nodes: &'a Nodes) -> impl Iterator<Item = &'a NodeId> {
    std::iter::successors(Some(node), |node| nodes.get(*node)?.container()).skip(1)
}

/// The groups around a member, innermost first.
fn enclosing<'a>(member: &'a NodeId, group_of: &'a HashMap<NodeId, NodeId>) -> impl Iterator<Item = &'a NodeId> {
    std::iter::successors(Some(member), |member| group_of.get(*member)).skip(1)
}

/// A member whose container is in the same group is not multiplied a second time.
fn drop_contained_members(groups: &mut Groups, group_of: &HashMap<NodeId, NodeId>, nodes: &Nodes) {
    for node in nodes.keys().filter(|node| group_of.contains_key(*node)) {
        let around_containers: HashSet<_> =
            containers(node, nodes).flat_map(|container| enclosing(container, group_of)).collect();
        let chain: Vec<_> = std::iter::once(node).chain(enclosing(node, group_of)).collect();
        if let Some(&[member, group]) = chain.array_windows().find(|[_, group]| around_containers.contains(group)) {
            groups[group].members.retain(|kept| kept != member);
        }
    }
}
