//! Orders things that refer to each other, and shows a cycle edge by edge.

use std::collections::{HashMap, HashSet, VecDeque};

use petgraph::graph::{DiGraph, EdgeReference, NodeIndex};
use petgraph::visit::EdgeRef;

use super::{Diagnostic, Report};
use crate::yaml::Span;

/// Where a reference is written, and a verb for it.
type Edge<'a> = (Span, &'a str);

/// The graph's indexes, each after those that it points at. Members of a cycle are reported and left out.
pub(super) fn dependencies_first(graph: &DiGraph<&str, Edge<'_>>, what: &str, report: &mut Report) -> Vec<usize> {
    const MOST_LABELS: usize = 12;
    let mut order = Vec::with_capacity(graph.node_count());
    for component in petgraph::algo::kosaraju_scc(graph) {
        if let [only] = component[..]
            && !graph.contains_edge(only, only)
        {
            order.push(only.index());
            continue;
        }
        let edges = shortest_cycle(graph, &component);
        let mut names: Vec<&str> = edges.iter().take(MOST_LABELS).map(|edge| graph[edge.source()]).collect();
        if edges.len() > MOST_LABELS {
            names.push("…");
        }
        names.extend(names.first().copied());
        let mut error = Diagnostic::error(format!("the {what} form a cycle: {}", names.join(" → ")));
        for edge in edges.iter().take(MOST_LABELS) {
            let (span, verb) = edge.weight();
            error = error.at(*span, format!("`{}` {verb} `{}`", graph[edge.source()], graph[edge.target()]));
        }
        report.add(error.help("remove one of these references"));
    }
    order
}

fn shortest_cycle<'g, 'e>(
    graph: &'g DiGraph<&str, Edge<'e>>,
    component: &[NodeIndex],
) -> Vec<EdgeReference<'g, Edge<'e>>> {
    let members: HashSet<_> = component.iter().copied().collect();
    let Some(start) = component.iter().min().copied() else { return vec![] };
    let mut reached_by = HashMap::new();
    let mut queue = VecDeque::from([start]);
    while let Some(node) = queue.pop_front().filter(|_| !reached_by.contains_key(&start)) {
        for edge in graph.edges(node).filter(|edge| members.contains(&edge.target())) {
            reached_by.entry(edge.target()).or_insert_with(|| {
                queue.push_back(edge.target());
                edge
            });
        }
    }
    let before =
        |edge: &EdgeReference<'g, Edge<'e>>| reached_by.get(&edge.source()).copied().filter(|_| edge.source() != start);
    let mut edges: Vec<_> = std::iter::successors(reached_by.get(&start).copied(), before).collect();
    edges.reverse();
    edges
}
