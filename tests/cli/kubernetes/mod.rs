//! The Kubernetes back end, against the lab's cluster.

mod clients;
mod configurations;
mod converge;
mod faults;
mod like_kubectl;
mod mistakes;
mod objects;
mod operations;
mod ownership;
pub mod proxy;
mod reference;
mod sharing;
mod tokens;
mod truth;
mod waiting;
mod with_pods;

use std::ops::{Deref, DerefMut};

use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::support::cluster::{Namespace, kubectl, use_own_kubeconfig};

const NONE: [&str; 0] = [];

/// A sandbox whose own kubeconfig is the lab's, and a namespace.
struct Dev {
    sandbox: Sandbox,
    ns: Namespace,
}

impl Dev {
    fn new() -> Dev {
        Dev::within(Namespace::new())
    }

    fn within(ns: Namespace) -> Dev {
        let mut sandbox = Sandbox::new();
        use_own_kubeconfig(&mut sandbox);
        Dev { sandbox, ns }
    }

    fn with_nodes(nodes: &str) -> Dev {
        let dev = Dev::new();
        dev.nodes(nodes);
        dev
    }

    /// Writes a blueprint of these node templates, with the abbreviations of `expand`.
    fn nodes(&self, nodes: &str) {
        self.sandbox.blueprint(&self.expand(&format!("- plugin:cloudify-kubernetes-plugin\nnode_templates:\n{nodes}")));
    }

    fn manifest(&self, name: &str, text: &str) {
        self.file(name, &self.expand(text));
    }

    fn expand(&self, text: &str) -> String {
        text.replace("$K.", "cloudify.nodes.kubernetes.resources.")
            .replace("$TASKS", "kubernetes.cloudify_kubernetes.tasks")
            .replace("$LIFECYCLE", "cloudify.interfaces.lifecycle")
            .replace("$AFTER", "type: cloudify.relationships.depends_on, target")
            .replace("$HERE", "options: {namespace: $NS}")
            .replace("$NS", &self.ns.name)
    }

    /// Checks that `plan` says `changes`, installs, and checks that nothing is then left to do.
    #[track_caller]
    fn converge(&self, changes: &[&str]) -> crate::support::Ran {
        assert_eq!(self.plan(""), changes);
        let ran = self.ctl("install").success();
        self.ctl("plan --check").success();
        ran
    }

    #[track_caller]
    fn field(&self, object: &str, pointer: &str) -> Value {
        let found = self.ns.get(object).unwrap_or_else(|| panic!("there is no {object}"));
        found.pointer(pointer).cloned().unwrap_or_default()
    }

    #[track_caller]
    fn patch(&self, object: &str, patch: Value) {
        self.ns.kubectl(&["patch", object, "--type=merge", "-p", &patch.to_string()]);
    }
}

impl Deref for Dev {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl DerefMut for Dev {
    fn deref_mut(&mut self) -> &mut Sandbox {
        &mut self.sandbox
    }
}

/// A node template on one line, which is indented like those in the tests.
fn node(name: &str, kind: &str, properties: &str, rest: &str) -> String {
    format!("\n        {name}: {{type: $K.{kind}, properties: {{$HERE, {properties}}}, {rest}}}")
}

/// A ConfigMap that is named after its node, and has the one key `key`.
fn config_map(name: &str, value: &str, properties: &str) -> String {
    let definition = json!({"metadata": {"name": name}, "data": {"key": value}});
    node(name, "ConfigMap", &format!("definition: {definition}, {properties}"), "")
}

fn config_map_document(name: &str, value: &str) -> String {
    format!(
        "---\n{}\n",
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"key": value}})
    )
}

/// A pod's spec that no node fits, so that the test alone sets its status.
const UNSCHEDULED: &str = "nodeSelector: {fits: none}, containers: [{name: main, image: lab.invalid/none:1}]";

/// The definition of a Deployment or the like, whose pods are never scheduled.
fn workload(name: &str, replicas: u32) -> String {
    let template = format!("{{metadata: {{labels: {{app: {name}}}}}, spec: {{{UNSCHEDULED}}}}}");
    let spec = format!("{{replicas: {replicas}, selector: {{matchLabels: {{app: {name}}}}}, template: {template}}}");
    format!("definition: {{metadata: {{name: {name}}}, spec: {spec}}}")
}

/// An object of the cluster's scope, `KIND/NAME`, that is deleted even if its test fails.
struct Global(String);

impl Drop for Global {
    fn drop(&mut self) {
        kubectl(&["delete", &self.0, "--ignore-not-found", "--wait=false"]);
    }
}
