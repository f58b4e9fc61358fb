//! Draws the nodes of a blueprint and what each comes after.

use std::collections::VecDeque;

use console::style;
use layout::backends::svg::SVGWriter;
use layout::core::base::Orientation;
use layout::core::style::{LineStyleKind, StyleAttr};
use layout::std_shapes::render::get_shape_size;
use layout::std_shapes::shapes::{Arrow, Element, ShapeKind};
use layout::topo::layout::VisualGraph;
use serde_json::{Value, json};

use crate::topology::{Instance, Topology};

/// Past these, laying out takes seconds.
const MOST_SVG_NODES: usize = 100;
const MOST_SVG_EDGES: usize = 200;
/// A deeper branch starts again at the margin.
const MOST_TREE_DEPTH: usize = 16;
/// The label of an edge that no relationship stands for.
const READS: &str = "reads";

pub struct Graph(Vec<Vertex>);

struct Vertex {
    name: String,
    type_name: String,
    instances: usize,
    /// Its container first.
    edges: Vec<Edge>,
}

struct Edge {
    target: usize,
    /// The relationship's type. `None` when the node only reads the target's attributes.
    type_name: Option<String>,
}

fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { ' ' } else { c }).collect()
}

fn last_part(name: &str) -> String {
    printable(name.rsplit('.').next().unwrap_or(name))
}

impl Vertex {
    fn title(&self) -> String {
        let count = if self.instances == 1 { String::new() } else { format!(" ×{}", self.instances) };
        format!("{}{count}", printable(&self.name))
    }
}

impl Edge {
    fn label(&self) -> String {
        self.type_name.as_deref().map_or_else(|| READS.into(), last_part)
    }
}

impl Graph {
    pub fn of(topology: &Topology, instances: &[Instance]) -> Graph {
        let nodes = &topology.blueprint.nodes;
        let mut vertices = Vec::with_capacity(nodes.len());
        for (name, template) in nodes {
            let mut relationships: Vec<_> = template.relationships.iter().collect();
            relationships.sort_by_key(|relationship| !relationship.is_containment());
            let related = relationships.iter().map(|found| (&found.target, Some(found.types.name().into())));
            let read = topology.after.get(name).into_iter().flatten().map(|target| (target, None));
            let edge = |(target, type_name)| Some(Edge { target: nodes.get_index_of(target)?, type_name });
            let edges = related.chain(read).filter_map(edge).collect();
            vertices.push(Vertex {
                name: name.to_string(),
                type_name: template.types.name().into(),
                instances: 0,
                edges,
            });
        }
        instances.iter().filter_map(|found| nodes.get_index_of(&found.node)).for_each(|at| vertices[at].instances += 1);
        Graph(vertices)
    }

    fn edges(&self) -> impl Iterator<Item = (usize, &Edge)> {
        self.0.iter().enumerate().flat_map(|(source, vertex)| vertex.edges.iter().map(move |edge| (source, edge)))
    }

    pub fn json(&self) -> Value {
        let node = |found: &Vertex| json!({"id": found.name, "type": found.type_name, "instances": found.instances});
        let edge = |(source, edge): (usize, &Edge)| json!({"source": self.0[source].name, "target": self.0[edge.target].name, "type": edge.type_name});
        json!({"nodes": self.0.iter().map(node).collect::<Value>(), "edges": self.edges().map(edge).collect::<Value>()})
    }

    /// One line for each node, under the target of its first edge, and naming the others.
    pub fn tree(&self) -> String {
        let mut children = vec![Vec::new(); self.0.len()];
        let mut roots = VecDeque::new();
        for (at, vertex) in self.0.iter().enumerate() {
            match vertex.edges.first() {
                Some(edge) => children[edge.target].push(at),
                None => roots.push_back(at),
            }
        }
        let mut lines = Vec::with_capacity(self.0.len());
        while let Some(root) = roots.pop_front() {
            let mut pending = vec![(root, String::new(), "", 0)];
            while let Some((at, indent, branch, depth)) = pending.pop() {
                lines.push(format!("{}{}", style(format!("{indent}{branch}")).dim(), self.line(at, depth > 0)));
                if depth == MOST_TREE_DEPTH {
                    roots.extend(&children[at]);
                    continue;
                }
                let indent = indent + branch.replace("├─", "│ ").replace("└─", "  ").as_str();
                for (position, child) in children[at].iter().rev().enumerate() {
                    pending.push((*child, indent.clone(), if position == 0 { "└─ " } else { "├─ " }, depth + 1));
                }
            }
        }
        lines.join("\n")
    }

    fn line(&self, at: usize, is_under_first: bool) -> String {
        let vertex = &self.0[at];
        let edges = vertex.edges.iter().enumerate().map(|(position, edge)| match position == 0 && is_under_first {
            true => edge.label(),
            false => format!("{} {}", edge.label(), printable(&self.0[edge.target].name)),
        });
        let remarks: Vec<_> = [last_part(&vertex.type_name)].into_iter().chain(edges).collect();
        format!("{}  {}", style(vertex.title()).bold(), style(remarks.join(", ")).dim())
    }

    pub fn dot(&self) -> String {
        let escaped = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"");
        let mut lines = vec!["digraph blueprint {".into(), "  rankdir=BT;".into(), "  node [shape=box];".to_string()];
        for vertex in &self.0 {
            let (title, type_name) = (escaped(&vertex.title()), escaped(&last_part(&vertex.type_name)));
            let label = format!("{title}\\n{type_name}").replace('&', "&amp;");
            lines.push(format!("  \"{}\" [label=\"{label}\"];", escaped(&vertex.name)));
        }
        for (source, edge) in self.edges() {
            let [source, target] = [source, edge.target].map(|at| escaped(&self.0[at].name));
            let dashed = if edge.type_name.is_none() { ", style=dashed" } else { "" };
            lines.push(format!("  \"{source}\" -> \"{target}\" [label=\"{}\"{dashed}];", escaped(&edge.label())));
        }
        lines.join("\n") + "\n}"
    }

    pub fn mermaid(&self) -> String {
        let escaped = |text: String| -> String {
            let is_plain = |c: char| c.is_alphanumeric() || " _-.×".contains(c);
            text.chars().map(|c| if is_plain(c) { c.into() } else { format!("#{};", u32::from(c)) }).collect()
        };
        let nodes = self.0.iter().enumerate().map(|(at, vertex)| {
            format!("  n{at}[\"{}<br>{}\"]", escaped(vertex.title()), escaped(last_part(&vertex.type_name)))
        });
        let edges = self.edges().map(|(source, edge)| {
            let arrow = if edge.type_name.is_none() { "-.->" } else { "-->" };
            format!("  n{source} {arrow}|\"{}\"| n{}", escaped(edge.label()), edge.target)
        });
        ["flowchart BT".into()].into_iter().chain(nodes).chain(edges).collect::<Vec<_>>().join("\n")
    }

    pub fn svg(&self) -> Result<String, String> {
        let (nodes, edges) = (self.0.len(), self.edges().count());
        if nodes > MOST_SVG_NODES || edges > MOST_SVG_EDGES {
            return Err(format!(
                "{nodes} nodes and {edges} edges pass the limit for SVG, of {MOST_SVG_NODES} and {MOST_SVG_EDGES}; \
                 give `--format dot` to Graphviz instead"
            ));
        }
        let mut picture = VisualGraph::new(Orientation::TopToBottom);
        let mut add = |vertex: &Vertex| {
            let shape = ShapeKind::new_box(&format!("{}\n{}", vertex.title(), last_part(&vertex.type_name)));
            let look = StyleAttr::simple();
            let size = get_shape_size(Orientation::LeftToRight, &shape, look.font_size, false);
            picture.add_node(Element::create(shape, look, Orientation::LeftToRight, size))
        };
        let handles: Vec<_> = self.0.iter().map(&mut add).collect();
        for (source, edge) in self.edges() {
            let mut arrow = Arrow::simple(&edge.label());
            if edge.type_name.is_none() {
                arrow.line_style = LineStyleKind::Dashed;
            }
            picture.add_edge(arrow, handles[source], handles[edge.target]);
        }
        let mut writer = SVGWriter::new();
        if nodes > 0 {
            picture.do_it(false, false, false, &mut writer);
        }
        Ok(writer.finalize())
    }
}
