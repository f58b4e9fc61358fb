//! A deployment's Kubernetes objects: its own, one that all deployments may share, and their namespace.

use std::collections::BTreeMap;

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use serde_json::{Value, json};

pub const SHARED: &str = "shared";
/// Its value is the same for all, so that they agree.
pub const COMMON_KEY: &str = "common";
const FILES: usize = 2;

#[derive(Clone)]
pub struct Objects {
    owner: &'static str,
    namespace: String,
    /// Whether it holds the namespace too, and has its other nodes inside that one.
    holds_namespace: bool,
    /// Of each file's node, and last of the namespace's.
    renamings: [u32; FILES + 1],
    /// The file that each object is in, by its name.
    places: BTreeMap<String, usize>,
    version: u32,
    pub common: &'static str,
}

pub fn space(namespace: &str) -> Value {
    let definition = json!({"metadata": {"name": namespace}});
    json!({"type": "cloudify.nodes.kubernetes.resources.Namespace", "properties": {"definition": definition}})
}

impl Objects {
    pub fn new(owner: &'static str, namespace: &str, random: &mut StdRng) -> Objects {
        let (namespace, holds_namespace) = (namespace.into(), random.random());
        Objects {
            owner,
            namespace,
            holds_namespace,
            renamings: [0; _],
            places: BTreeMap::new(),
            version: 0,
            common: "agreed",
        }
    }

    pub fn edit(&mut self, random: &mut StdRng) {
        let names = ["a", "b", "claim"].map(|name| format!("{}-{name}", self.owner));
        let name = if random.random_bool(0.35) { SHARED.into() } else { names.choose(random).unwrap().clone() };
        match random.random_range(0..7) {
            0 | 1 => _ = self.places.remove(&name),
            2 => self.version += 1,
            3 => self.rename(random),
            _ => _ = self.places.insert(name, random.random_range(0..FILES)),
        }
    }

    pub fn rename(&mut self, random: &mut StdRng) {
        self.renamings[random.random_range(0..=FILES)] += 1;
    }

    pub fn shares(&self) -> bool {
        self.places.contains_key(SHARED)
    }

    /// The data of each object by its name, which for a claim is null. The shared one may have more.
    pub fn expected(&self) -> BTreeMap<String, Value> {
        let anchors = (0..FILES).map(|file| self.anchor(file));
        anchors
            .chain(self.places.keys().cloned())
            .map(|name| (name.clone(), self.manifest(&name)["data"].clone()))
            .collect()
    }

    /// No file may be empty, so each has an object that stays in it.
    fn anchor(&self, file: usize) -> String {
        format!("{}-file{file}", self.owner)
    }

    fn manifest(&self, name: &str) -> Value {
        let (metadata, version) = (json!({"name": name}), self.version.to_string());
        if name.ends_with("claim") {
            let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}});
            return json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec});
        }
        let data = json!({self.owner: version, COMMON_KEY: if name == SHARED { self.common } else { "own" }});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
    }

    /// Adds its nodes, and gives their files.
    pub fn add_to(&self, nodes: &mut Value) -> Vec<(String, String)> {
        let container = format!("space{}", self.renamings[FILES]);
        let mut relationships = Vec::new();
        if self.holds_namespace {
            nodes[&container] = space(&self.namespace);
            relationships.push(json!({"type": "cloudify.relationships.contained_in", "target": container}));
        }
        let mut files = Vec::new();
        for file in 0..FILES {
            let path = format!("file{file}.yaml");
            nodes[format!("file{file}x{}", self.renamings[file])] = json!({
                "type": "cloudify.nodes.kubernetes.resources.FileDefinedResource",
                "properties": {"options": {"namespace": self.namespace}, "file": {"resource_path": path}},
                "relationships": relationships,
            });
            let names = self.places.iter().filter(|(_, place)| **place == file).map(|(name, _)| name.clone());
            files.push((
                path,
                names.chain([self.anchor(file)]).map(|name| format!("---\n{}\n", self.manifest(&name))).collect(),
            ));
        }
        files
    }
}
