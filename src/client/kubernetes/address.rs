//! Where an object is in the API.

use serde::{Deserialize, Serialize};

use crate::sdk::encoding::escape;

/// The groups that Kubernetes itself serves and that have a domain. Others under `k8s.io` come from CRDs.
const BUILT_IN_GROUPS: [&str; 15] = [
    "admissionregistration",
    "apiextensions",
    "apiregistration",
    "authentication",
    "authorization",
    "certificates",
    "coordination",
    "discovery",
    "events",
    "flowcontrol.apiserver",
    "networking",
    "node",
    "rbac.authorization",
    "scheduling",
    "storage",
];

pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

pub fn is_built_in(api_version: &str) -> bool {
    let group = group_of(api_version);
    !group.contains('.') || group.strip_suffix(".k8s.io").is_some_and(|name| BUILT_IN_GROUPS.contains(&name))
}

/// Whether deleting an object of this kind loses what no definition can bring back.
pub fn holds_data(kind: &str) -> bool {
    matches!(kind, "Namespace" | "PersistentVolumeClaim" | "PersistentVolume" | "CustomResourceDefinition")
}

pub(super) fn version_path(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", escape(group), escape(version)),
        None => format!("/api/{}", escape(api_version)),
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Address {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    /// `None` for a kind that has the cluster's scope.
    pub namespace: Option<String>,
    pub name: String,
}

impl Address {
    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    pub fn holds_data(&self) -> bool {
        holds_data(&self.kind)
    }

    /// Whether both lead to one object, if by different versions.
    pub fn is_same(&self, other: &Address) -> bool {
        (&self.name, &self.kind, &self.namespace, self.group())
            == (&other.name, &other.kind, &other.namespace, other.group())
    }

    pub(super) fn collection(&self) -> String {
        let namespace = self.namespace.as_ref().map(|name| format!("/namespaces/{}", escape(name)));
        format!("{}{}/{}", version_path(&self.api_version), namespace.unwrap_or_default(), escape(&self.plural))
    }

    pub fn path(&self) -> String {
        format!("{}/{}", self.collection(), escape(&self.name))
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind, self.name),
            None => write!(f, "{} {}", self.kind, self.name),
        }
    }
}
