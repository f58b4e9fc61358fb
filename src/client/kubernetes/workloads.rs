//! Which pods belong to an object, and which configuration they read. All of it is judged from the objects alone.

use serde_json::{Value, json};

use super::readiness::condition;
use super::{Address, is_built_in, is_terminating, uid};
use crate::sdk::json::{entries, items_at, text_at};
use crate::state::Digest;

/// The kinds whose pods run until they are replaced.
const LASTING: [&str; 6] = ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Pod"];

impl Address {
    fn is_one_of(&self, kinds: &[&str]) -> bool {
        is_built_in(&self.api_version) && kinds.contains(&self.kind.as_str())
    }

    /// Whether it keeps pods running, so that it can be restarted.
    pub(crate) fn is_workload(&self) -> bool {
        self.is_one_of(&LASTING)
    }

    pub(crate) fn has_pods(&self) -> bool {
        self.is_workload() || self.is_one_of(&["Job", "CronJob"])
    }

    pub(crate) fn is_service(&self) -> bool {
        self.is_one_of(&["Service"])
    }

    /// A ConfigMap or a Secret.
    pub(crate) fn is_configuration(&self) -> bool {
        self.is_one_of(&["ConfigMap", "Secret"])
    }

    /// An object of a kind of the core group, in the same namespace.
    pub(crate) fn beside(&self, kind: &str, name: &str) -> Address {
        let (plural, namespace) = (format!("{}s", kind.to_lowercase()), self.namespace.clone());
        Address { api_version: "v1".into(), kind: kind.into(), plural, namespace, name: name.into() }
    }

    /// By the pod's owner and not by a selector, since those of two workloads may overlap.
    pub(crate) fn owns_pod(&self, pod: &Value) -> bool {
        let is_owner = |owner: &Value| {
            let (kind, name) = (text_at(owner, "/kind"), text_at(owner, "/name"));
            let suffix = name.strip_prefix(&self.name).and_then(|rest| rest.strip_prefix('-'));
            match (self.kind.as_str(), kind, suffix) {
                ("Deployment", "ReplicaSet", Some(hash)) => pod["metadata"]["labels"]["pod-template-hash"] == hash,
                ("CronJob", "Job", Some(time)) => time.bytes().all(|byte| byte.is_ascii_digit()),
                _ => kind == self.kind && name == self.name,
            }
        };
        match self.kind.as_str() {
            "Pod" => name_of(pod) == self.name,
            _ => items_at(pod, "/metadata/ownerReferences").iter().any(is_owner),
        }
    }
}

pub(crate) fn name_of(object: &Value) -> &str {
    text_at(object, "/metadata/name")
}

/// A Service with no selector selects nothing.
pub(crate) fn selects(service: &Value, pod: &Value) -> bool {
    let mut wanted = entries(&service["spec"]["selector"]).peekable();
    wanted.peek().is_some() && wanted.all(|(label, value)| pod["metadata"]["labels"][label] == *value)
}

pub(crate) fn is_ready_pod(pod: &Value) -> bool {
    !is_terminating(pod) && condition(pod, "Ready", "True").is_some()
}

/// The ordinary ones first.
pub(crate) fn container_names(pod: &Value) -> impl Iterator<Item = &str> {
    let containers = items_at(pod, "/spec/containers").iter().chain(items_at(pod, "/spec/initContainers"));
    containers.map(|container| text_at(container, "/name"))
}

pub(crate) fn pod_spec(workload: &Value) -> &Value {
    if workload["kind"] == "Pod" { &workload["spec"] } else { &workload["spec"]["template"]["spec"] }
}

/// Stays the same until the workload is told to make new pods, by whomever.
pub(super) fn generation_of_pods(workload: &Value) -> Digest {
    let rolls = matches!(text_at(workload, "/kind"), "Deployment" | "StatefulSet" | "DaemonSet");
    let is_rolled = rolls && text_at(workload, "/spec/updateStrategy/type") != "OnDelete";
    let mut parts = json!([uid(workload), is_rolled.then(|| &workload["spec"]["template"])]);
    parts.sort_all_objects();
    Digest::of(parts.to_string().as_bytes())
}

/// How the workload's pods use a ConfigMap or a Secret, if they do: `mounts` or `reads`.
pub(super) fn use_of(workload: &Value, configuration: &Address) -> Option<&'static str> {
    let kind = if configuration.kind == "Secret" { "secret" } else { "configMap" };
    let names = |reference: &Value| {
        [&reference["name"], &reference["secretName"]].iter().any(|name| **name == *configuration.name)
    };
    let spec = pod_spec(workload);
    let volumes = items_at(spec, "/volumes").iter();
    let mut sources = volumes.flat_map(|volume| items_at(volume, "/projected/sources").iter().chain([volume]));
    if sources.any(|source| names(&source[kind])) {
        return Some("mounts");
    }
    let reads = |container: &Value| {
        items_at(container, "/envFrom").iter().any(|source| names(&source[format!("{kind}Ref")]))
            || items_at(container, "/env").iter().any(|variable| names(&variable["valueFrom"][format!("{kind}KeyRef")]))
    };
    items_at(spec, "/containers").iter().chain(items_at(spec, "/initContainers")).any(reads).then_some("reads")
}
