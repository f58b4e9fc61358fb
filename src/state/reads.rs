//! What an instance's steps read from outside it. It is kept among the record's notes, which every format 1 reader
//! carries along. A record without it has simply read nothing that is known.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Digest, InstanceRecord, StepKey};
use crate::blueprint::NodeId;
use crate::topology::{Instance, InstanceId, Values};

const STEP_READS: &str = "reads";
const LOOKUPS: &str = "lookups";
pub(crate) const LINK_WRITES: &str = "written by relationships";
pub(crate) const OWN_LINK_WRITES: &str = "written by own relationships";
const BEGUN_CREATE: &str = "begun create";
const DELETE_REFUSED: &str = "delete refused";

/// What one step read by itself, as a script does through `ctx`. Its files are in its baseline.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct StepReads {
    /// `None` for a secret that did not exist.
    pub secrets: BTreeMap<String, Option<Digest>>,
    pub properties: Vec<(PropertyRead, Digest)>,
    /// The secrets that it stored, and so is expected to store when it runs again.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub secrets_written: BTreeSet<String>,
}

/// What is known of a `create` that was tried and has not finished.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum BegunCreate {
    /// It never reached its host.
    Unreached,
    /// The inputs that it began with, as a baseline has them.
    With(Values),
}

/// A place in another instance's properties.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct PropertyRead {
    pub instance: InstanceId,
    pub kind: PropertyKind,
    /// Empty for a read of them all.
    pub path: Vec<Value>,
}

/// The two sets of properties that an instance has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PropertyKind {
    /// What the blueprint gives its node.
    Node,
    /// What operations have stored.
    Runtime,
}

/// The values that an instance's functions found in other instances and deployments, which is what it was made with.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Lookups(Values);

impl Lookups {
    /// Null stands for an attribute that was not set.
    pub fn add_attribute(&mut self, instance: &InstanceId, path: &[Value], value: Value) {
        self.0.insert(attribute_name(instance, path), value);
    }

    /// Notes whose instance it is, for a removal that comes after its own.
    pub fn add_instance(&mut self, instance: &Instance) {
        self.0.insert(json!([INSTANCE, instance.id]).to_string(), json!(instance.node));
    }

    pub fn add_capability(&mut self, deployment: &str, path: &[Value], value: Value) {
        self.0.insert(capability_name(deployment, path), value);
    }

    pub fn extend(&mut self, later: Lookups) {
        self.0.extend(later.0);
    }
}

const INSTANCE: &str = "instance";

fn attribute_name(instance: &InstanceId, path: &[Value]) -> String {
    json!(["attribute", instance, path]).to_string()
}

fn capability_name(deployment: &str, path: &[Value]) -> String {
    json!(["capability", deployment, path]).to_string()
}

fn step_name(key: &StepKey) -> String {
    json!(key).to_string()
}

impl InstanceRecord {
    pub(crate) fn reads_of(&self, key: &StepKey) -> Option<StepReads> {
        StepReads::deserialize(self.notes.get(STEP_READS)?.get(step_name(key))?).ok()
    }

    pub(crate) fn set_reads(&mut self, key: &StepKey, reads: &StepReads) {
        if *reads != StepReads::default() {
            self.extend_note(STEP_READS, [(step_name(key), json!(reads))]);
        } else if let Some(Value::Object(steps)) = self.notes.get_mut(STEP_READS) {
            steps.swap_remove(&step_name(key));
        }
    }

    pub(crate) fn all_reads(&self) -> Vec<(StepKey, StepReads)> {
        let steps = self.notes.get(STEP_READS).and_then(Value::as_object).into_iter().flatten();
        let decode = |(name, reads): (&String, &Value)| {
            Some((serde_json::from_str(name).ok()?, StepReads::deserialize(reads).ok()?))
        };
        steps.filter_map(decode).collect()
    }

    pub(crate) fn has_lookups(&self, lookups: &Lookups) -> bool {
        match self.notes.get(LOOKUPS).and_then(Value::as_object) {
            Some(stored) => *stored == lookups.0,
            None => lookups.0.is_empty(),
        }
    }

    /// Whether adding them would change nothing.
    pub(crate) fn includes_lookups(&self, lookups: &Lookups) -> bool {
        lookups.0.iter().all(|(name, value)| self.notes.get(LOOKUPS).and_then(|all| all.get(name)) == Some(value))
    }

    pub(crate) fn has_any_lookups(&self) -> bool {
        self.notes.contains_key(LOOKUPS)
    }

    /// The attribute as this instance's install found it.
    pub(crate) fn looked_up_attribute(&self, instance: &InstanceId, path: &[Value]) -> Option<&Value> {
        self.notes.get(LOOKUPS)?.get(attribute_name(instance, path))
    }

    /// The instances of a node whose attributes this instance's install read.
    pub(crate) fn looked_up_instances(&self, node: &NodeId) -> Vec<InstanceId> {
        let all = self.notes.get(LOOKUPS).and_then(Value::as_object).into_iter().flatten();
        let names = all.filter(|(_, value)| *value == node.as_str()).map(|(name, _)| name);
        let parsed = names.flat_map(|name| serde_json::from_str::<(String, InstanceId)>(name));
        parsed.filter(|(kind, _)| kind == INSTANCE).map(|(_, id)| id).collect()
    }

    /// The capability as this instance's install found it.
    pub(crate) fn looked_up_capability(&self, deployment: &str, path: &[Value]) -> Option<&Value> {
        self.notes.get(LOOKUPS)?.get(capability_name(deployment, path))
    }

    pub(crate) fn add_lookups(&mut self, lookups: Lookups) {
        self.extend_note(LOOKUPS, lookups.0);
    }

    pub(crate) fn set_lookups(&mut self, lookups: Lookups) {
        self.notes.shift_remove(LOOKUPS);
        self.add_lookups(lookups);
    }

    /// Whether another instance's relationship has written this runtime property, as members do on a balancer.
    pub(crate) fn is_written_by_link(&self, name: &str) -> bool {
        self.notes.get(LINK_WRITES).is_some_and(|names| names.get(name).is_some())
    }

    pub(crate) fn add_link_writes(&mut self, names: impl IntoIterator<Item = String>) {
        self.extend_note(LINK_WRITES, names.into_iter().map(|name| (name, Value::Bool(true))));
    }

    /// Whether a relationship of this instance has written this runtime property of its own.
    pub(crate) fn is_written_by_own_link(&self, name: &str) -> bool {
        self.notes.get(OWN_LINK_WRITES).is_some_and(|names| names.get(name).is_some())
    }

    pub(crate) fn add_own_link_writes(&mut self, names: impl IntoIterator<Item = String>) {
        self.extend_note(OWN_LINK_WRITES, names.into_iter().map(|name| (name, Value::Bool(true))));
    }

    pub(crate) fn begun_create(&self) -> Option<BegunCreate> {
        BegunCreate::deserialize(self.notes.get(BEGUN_CREATE)?).ok()
    }

    pub(crate) fn set_begun_create(&mut self, begun: Option<BegunCreate>) {
        match begun {
            Some(begun) => self.notes.insert(BEGUN_CREATE.into(), json!(begun)),
            None => self.notes.shift_remove(BEGUN_CREATE),
        };
    }

    /// Whether the instance's last step was a delete that a cloud turned down, so that its resource is whole.
    pub(crate) fn was_delete_refused(&self) -> bool {
        self.notes.contains_key(DELETE_REFUSED)
    }

    pub(crate) fn set_delete_refused(&mut self, is_so: bool) {
        if is_so {
            self.notes.insert(DELETE_REFUSED.into(), true.into());
        } else {
            self.notes.shift_remove(DELETE_REFUSED);
        }
    }

    pub(super) fn extend_note(&mut self, note: &str, entries: impl IntoIterator<Item = (String, Value)>) {
        for (name, value) in entries {
            if let Value::Object(stored) = self.notes.entry(note).or_insert_with(|| json!({})) {
                stored.insert(name, value);
            }
        }
    }
}
