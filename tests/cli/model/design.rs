//! What one deployment is meant to be: random edits of it, its blueprint, and the world that a fresh install would make.

use std::collections::BTreeMap;

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, IteratorRandom};
use serde_json::{Value, json};

use super::objects::Objects;

pub const MOST_NODES: usize = 6;
/// The node numbers under which the steps of a child and of the on-demand deployment are logged.
pub const CHILD: usize = 100;
pub const POOL: usize = 101;
const LIFECYCLE: &str = "cloudify.interfaces.lifecycle";

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Its resource is named after its value, and so is replaced when that changes.
    Plain,
    /// The same, and it holds data.
    Data,
    /// It maps `update`, and has one name for good.
    Updated,
}

/// Where a node's value comes from, besides its version.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Nothing,
    Input,
    Capability,
    Attribute(usize),
}

/// Each number that it names is that of an earlier node, so there is no cycle.
#[derive(Clone)]
struct Node {
    kind: Kind,
    renamings: u32,
    version: u32,
    source: Source,
    count: usize,
    container: Option<usize>,
    link: Option<usize>,
    reads_secret: bool,
}

#[derive(Clone)]
pub struct Design {
    pub id: &'static str,
    nodes: BTreeMap<usize, Node>,
    /// By number, for good: a script's `update` cannot take over what has another name.
    kinds: [Kind; MOST_NODES],
    input: u32,
    /// The version of its Component's input.
    child: Option<u32>,
    pub uses_pool: bool,
    pub objects: Option<Objects>,
}

/// Only these have several instances. The others can be read by `get_attribute`, and contain nodes.
fn is_scalable(number: usize) -> bool {
    number % 3 == 2
}

fn operation(step: &str, inputs: &Value) -> Value {
    let mut inputs = inputs.clone();
    inputs["step"] = step.into();
    json!({"implementation": "step.sh", "inputs": inputs})
}

fn blueprint(imports: &[&str], mut body: Value) -> String {
    body["tosca_definitions_version"] = "cloudify_dsl_1_5".into();
    body["imports"] = json!([&["cloudify/types/types.yaml"], imports].concat());
    format!("{body:#}")
}

/// A blueprint of one resource that is named by the input `name`, which is also its capability.
pub fn single(number: usize) -> String {
    let name = json!({"get_input": "name"});
    let inputs = json!({"number": number, "name": name, "id": "only", "value": "-"});
    let operations = json!({"create": operation("create", &inputs), "delete": operation("delete", &inputs)});
    let node = json!({"type": "cloudify.nodes.Root", "interfaces": {LIFECYCLE: operations}});
    blueprint(
        &[],
        json!({"inputs": {"name": {}}, "node_templates": {"only": node}, "capabilities": {"name": {"value": name}}}),
    )
}

impl Design {
    pub fn new(id: &'static str, objects: Option<Objects>, random: &mut StdRng) -> Design {
        let kinds = [(); _].map(|()| *[Kind::Plain, Kind::Data, Kind::Updated].choose(random).unwrap());
        Design { id, nodes: BTreeMap::new(), kinds, input: 0, child: None, uses_pool: false, objects }
    }

    pub fn edit(&mut self, random: &mut StdRng) {
        if let Some(objects) = self.objects.as_mut().filter(|_| random.random_bool(0.5)) {
            return objects.edit(random);
        }
        let number = random.random_range(0..MOST_NODES);
        let earlier = self.nodes.range(..number).map(|(number, _)| *number);
        let (any, single) =
            (earlier.clone().choose(random), earlier.filter(|other| !is_scalable(*other)).choose(random));
        let is_new = !self.nodes.contains_key(&number);
        let node = self.nodes.entry(number).or_insert_with(|| Node {
            kind: self.kinds[number],
            renamings: 0,
            version: 0,
            source: Source::Nothing,
            count: 1,
            container: None,
            link: None,
            reads_secret: random.random_bool(0.2),
        });
        match random.random_range(0..13) {
            0 if !is_new => _ = self.nodes.remove(&number),
            1 if is_scalable(number) => node.count = 3 - node.count.min(2),
            2 => node.container = single.filter(|_| node.container.is_none()),
            3 | 4 => node.link = any.filter(|_| node.link != any),
            5 | 6 => node.source = single.map_or(Source::Input, Source::Attribute),
            7 => node.source = *[Source::Input, Source::Capability, Source::Nothing].choose(random).unwrap(),
            8 => node.renamings += 1,
            9 => self.input += 1,
            10 => self.child = *[None, Some(0), Some(1)].choose(random).unwrap(),
            11 => self.uses_pool ^= true,
            _ => node.version += 1,
        }
        let present: Vec<_> = self.nodes.keys().copied().collect();
        for node in self.nodes.values_mut() {
            node.container = node.container.filter(|other| present.contains(other));
            node.link = node.link.filter(|other| present.contains(other));
            if matches!(node.source, Source::Attribute(other) if !present.contains(&other)) {
                node.source = Source::Nothing;
            }
        }
    }

    /// Gives some nodes other names, and changes nothing else.
    pub fn rename(&mut self, random: &mut StdRng) {
        self.nodes.values_mut().for_each(|node| node.renamings += u32::from(random.random_bool(0.5)));
        self.objects.iter_mut().for_each(|objects| objects.rename(random));
    }

    pub fn name(&self, number: usize) -> String {
        format!("n{number}x{}", self.nodes[&number].renamings)
    }

    /// The number of the node that has this name, or once had it.
    pub fn number_of(name: &str) -> Option<usize> {
        match name {
            "child" => Some(CHILD),
            "pool" => Some(POOL),
            _ => name.strip_prefix('n')?.split_once('x')?.0.parse().ok(),
        }
    }

    pub fn any_node(&self, random: &mut StdRng) -> Option<usize> {
        self.nodes.keys().copied().choose(random)
    }

    pub fn holds_data(&self, number: usize) -> bool {
        self.nodes[&number].kind == Kind::Data
    }

    pub fn any_scalable(&self, random: &mut StdRng) -> Option<usize> {
        self.nodes.keys().copied().filter(|number| is_scalable(*number)).choose(random)
    }

    fn value(&self, number: usize, capability: &str) -> String {
        let node = &self.nodes[&number];
        let read = match node.source {
            Source::Nothing => String::new(),
            Source::Input => format!("i{}", self.input),
            Source::Capability => capability.into(),
            Source::Attribute(other) => self.value(other, capability),
        };
        format!("v{}+{read}", node.version)
    }

    /// The start of the name of each resource of a node.
    pub fn prefix(&self, number: usize) -> String {
        format!("{}-n{number}-", self.id)
    }

    /// A line for each resource, without the instance's id. `more` instances of one node are added to its count.
    pub fn world(&self, capability: &str, more: Option<usize>) -> Vec<String> {
        let count = |number: usize| self.nodes[&number].count + usize::from(more == Some(number));
        let name = |number: usize| match self.nodes[&number].kind {
            Kind::Updated => self.prefix(number),
            _ => self.prefix(number) + &self.value(number, capability),
        };
        let mut lines = Vec::new();
        for (&number, node) in &self.nodes {
            let line = format!("{} configured=yes running=yes value={}", name(number), self.value(number, capability));
            lines.extend(vec![line; count(number)]);
            if let Some(target) = node.link {
                lines.extend(vec![format!("{}-link{number}to{target} linked", self.id); count(number) * count(target)]);
            }
        }
        lines.extend(self.child.map(|version| format!("{}-child{version} value=-", self.id)));
        crate::support::sorted(lines)
    }

    fn template(&self, number: usize) -> Value {
        let node = &self.nodes[&number];
        let id = |of: &str| json!({"get_attribute": [of, "node_instance_id"]});
        let read = match node.source {
            Source::Nothing => json!(""),
            Source::Input => json!({"get_input": "input"}),
            Source::Capability => json!({"get_capability": ["base", "name"]}),
            Source::Attribute(other) => json!({"get_attribute": [self.name(other), "made"]}),
        };
        let value = json!({"concat": [format!("v{}+", node.version), read]});
        let name = match node.kind {
            Kind::Updated => json!(self.prefix(number)),
            _ => json!({"concat": [self.prefix(number), value]}),
        };
        let mut inputs = json!({"number": number, "name": name, "id": id("SELF")});
        if node.kind == Kind::Data {
            inputs["holds_data"] = "yes".into();
        }
        let mut operations: Value =
            ["configure", "start", "stop", "delete"].iter().map(|step| (*step, operation(step, &inputs))).collect();
        let check = operation("check", &inputs);
        inputs["value"] = value;
        if !is_scalable(number) {
            inputs["is_read"] = "yes".into();
        }
        if node.reads_secret {
            inputs["word"] = json!({"get_secret": ["planted", "word"]});
        }
        operations["create"] = operation("create", &inputs);
        if node.kind == Kind::Updated {
            operations["update"] = operation("update", &inputs);
        }

        let contained =
            |container| json!({"type": "cloudify.relationships.contained_in", "target": self.name(container)});
        let linked = |target: usize| {
            let name = format!("{}-link{number}to{target}", self.id);
            let inputs = json!({"number": number, "name": name, "id": {"concat": [id("SOURCE"), id("TARGET")]}});
            let operations =
                json!({"establish": operation("establish", &inputs), "unlink": operation("unlink", &inputs)});
            json!({
                "type": "cloudify.relationships.connected_to",
                "target": self.name(target),
                "source_interfaces": {"cloudify.interfaces.relationship_lifecycle": operations},
            })
        };
        json!({
            "type": if node.kind == Kind::Data { "cloudify.nodes.Database" } else { "cloudify.nodes.Root" },
            "instances": {"deploy": node.count},
            "interfaces": {LIFECYCLE: operations, "cloudify.interfaces.validation": {"check_status": check}},
            "relationships": node.container.map(contained).into_iter().chain(node.link.map(linked)).collect::<Value>(),
        })
    }

    /// By their paths in the deployment's folder.
    pub fn files(&self) -> Vec<(String, String)> {
        let mut nodes = json!({"anchor": {"type": "cloudify.nodes.Root"}});
        for number in self.nodes.keys() {
            nodes[self.name(*number)] = self.template(*number);
        }
        if let Some(version) = self.child {
            let inputs = json!({"name": format!("{}-child{version}", self.id)});
            let config = json!({
                "blueprint": {"blueprint_archive": "child"},
                "deployment": {"id": "child", "auto_inc_suffix": true, "inputs": inputs},
            });
            nodes["child"] = json!({"type": "cloudify.nodes.Component", "properties": {"resource_config": config}});
        }
        if self.uses_pool {
            let config = json!({"deployment": {"id": "pool"}});
            nodes["pool"] = json!({"type": "cloudify.nodes.SharedResource", "properties": {"resource_config": config}});
        }
        let mut files = self.objects.as_ref().map(|objects| objects.add_to(&mut nodes)).unwrap_or_default();
        let imports: &[&str] = if self.objects.is_some() { &["plugin:cloudify-kubernetes-plugin"] } else { &[] };
        let body = json!({"inputs": {"input": {"default": format!("i{}", self.input)}}, "node_templates": nodes});
        files.push(("blueprint.yaml".into(), blueprint(imports, body)));
        files
    }
}

/// The blueprint of the deployment that holds the namespace and nothing in it.
pub fn landlord(namespace: &str) -> String {
    blueprint(
        &["plugin:cloudify-kubernetes-plugin"],
        json!({"node_templates": {"space": super::objects::space(namespace)}}),
    )
}
