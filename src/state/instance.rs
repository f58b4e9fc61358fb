//! What is known of each instance: its state, what it made, and what it was last installed with.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Digest, RevisionId};
use crate::blueprint::{NodeId, Side};
use crate::topology::{Instance, InstanceId, Values};

/// How far an instance has got, in Cloudify's words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InstanceState {
    #[default]
    Uninitialized,
    Initializing,
    Creating,
    Created,
    Configuring,
    Configured,
    Starting,
    Started,
    Stopping,
    Stopped,
    Deleting,
    Deleted,
}

impl InstanceState {
    /// Whether something of the instance may be out in the world.
    pub fn exists(self) -> bool {
        !matches!(self, InstanceState::Uninitialized | InstanceState::Deleted)
    }
}

impl std::fmt::Display for InstanceState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// All that is stored of one instance.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InstanceRecord {
    pub instance: Arc<Instance>,
    /// The revision whose definition and files this instance runs.
    pub revision: RevisionId,
    pub state: InstanceState,
    #[serde(default, skip_serializing_if = "Values::is_empty")]
    pub runtime_properties: Values,
    #[serde(default)]
    pub applied: Applied,
    /// Steps that began and have not ended, with their script's process group once it has one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub running: Vec<(StepKey, Option<ProcessGroup>)>,
    /// What it made or meant to make. Each is recorded before the call that makes it.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub resources: IndexMap<Identity, Resource>,
    /// What back ends keep for themselves, out of the blueprint's sight.
    #[serde(default, skip_serializing_if = "Values::is_empty")]
    pub notes: Values,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The full name of the operation that gave `error`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed_operation: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub health: Option<Health>,
    /// What `check_drift` last returned.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub drift: Value,
    /// Something that it depends on was replaced since it was last installed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_move: bool,
}

impl InstanceRecord {
    /// The note on an instance that Cloudify installed. What it made then is known only by its runtime properties.
    pub const IMPORTED: &str = "imported";
    const JOINED: &str = "joined";
    const FORMER_NODES: &str = "former nodes";

    pub fn new(instance: Arc<Instance>, revision: RevisionId) -> Self {
        InstanceRecord {
            instance,
            revision,
            state: InstanceState::Uninitialized,
            runtime_properties: Values::new(),
            applied: Applied::default(),
            running: Vec::new(),
            resources: IndexMap::new(),
            notes: Values::new(),
            error: None,
            failed_operation: None,
            health: None,
            drift: Value::Null,
            may_move: false,
        }
    }

    pub fn is_imported(&self) -> bool {
        self.notes.contains_key(Self::IMPORTED)
    }

    /// Whether it came to share the resource with other deployments by agreeing with them.
    pub(crate) fn has_joined(&self, identity: &Identity) -> bool {
        self.notes.get(Self::JOINED).is_some_and(|joined| joined.get(identity.as_str()).is_some())
    }

    pub(crate) fn set_joined(&mut self, identity: &Identity) {
        self.extend_note(Self::JOINED, [(identity.to_string(), Value::Bool(true))]);
    }

    /// The names that its node has had, by which older revisions still know it.
    pub(crate) fn former_nodes(&self) -> Vec<NodeId> {
        let names = self.notes.get(Self::FORMER_NODES).and_then(Value::as_object).into_iter().flatten();
        names.map(|(name, _)| name.as_str().into()).filter(|name| *name != self.instance.node).collect()
    }

    /// Gives it the place that a newer revision has for it, which may be under another node.
    pub(crate) fn set_instance(&mut self, instance: &Arc<Instance>) {
        if self.instance.node != instance.node {
            self.extend_note(Self::FORMER_NODES, [(self.instance.node.to_string(), Value::Bool(true))]);
        }
        self.instance = instance.clone();
    }
}

/// The baseline that the next install is compared with. It holds digests in place of secrets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Applied {
    #[serde(default, skip_serializing_if = "Values::is_empty")]
    pub properties: Values,
    /// The install steps that have finished.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty", with = "indexmap::map::serde_seq")]
    pub steps: IndexMap<StepKey, StepBaseline>,
    /// Relationships, by type and target, that were undone while the instance itself stayed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unlinked: Vec<(String, InstanceId)>,
    /// An update began and did not end, so neither the old nor the new values are known to hold.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_dirty: bool,
}

/// Names one of an instance's operations.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StepKey {
    /// The operation's full name.
    pub operation: String,
    /// For a relationship's operation: its side, type and target.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link: Option<(Side, String, InstanceId)>,
}

impl StepKey {
    /// For a relationship's operation, the instance at its other end.
    pub(crate) fn target(&self) -> Option<&InstanceId> {
        self.link.as_ref().map(|(_, _, target)| target)
    }

    /// For a relationship's operation, that relationship's type and target.
    pub(crate) fn relationship(&self) -> Option<(&str, &InstanceId)> {
        self.link.as_ref().map(|(_, type_name, target)| (type_name.as_str(), target))
    }
}

/// What one finished step was run with.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StepBaseline {
    pub implementation: String,
    #[serde(default, skip_serializing_if = "Values::is_empty")]
    pub inputs: Values,
    /// The files, folders (ending in `/`) and URLs that it read.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, Digest>,
}

/// A process id alone may have been reused, so it is signalled only if its start time matches too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProcessGroup {
    pub id: i32,
    pub started: String,
}

crate::id_type! {
    /// Names one thing in the world across all deployments, such as `kubernetes:SERVER/apps/Deployment/shop/web`.
    Identity
}

impl Identity {
    const ADOPTED: &str = "#adopted";

    /// For a resource that holds data, and was there before any deployment. Only consent deletes it.
    pub(crate) fn adopted(&self) -> Identity {
        format!("{self}{}", Self::ADOPTED).into()
    }

    pub(crate) fn is_adopted(&self) -> bool {
        self.as_str().ends_with(Self::ADOPTED)
    }
}

/// Something in the world that an instance claims.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Resource {
    /// For people: `Deployment shop/web`.
    pub description: String,
    /// What the back end needs to find it again.
    pub handle: Value,
    /// Removing it loses data, so an install asks first.
    pub holds_data: bool,
    /// What it lives inside, and goes with.
    pub within: Vec<Identity>,
    /// Other identities by which its contents name it, such as a cluster's API server.
    pub also_known_as: Vec<Identity>,
}

/// What `check_status` last found.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Health {
    pub is_ok: bool,
    pub checked: jiff::Timestamp,
}
