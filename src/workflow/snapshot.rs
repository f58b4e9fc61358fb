//! A deployment's instances with their specs, as workflows see them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;
use serde::Deserialize;

use super::{ContentsIndex, InstanceSpec};
use crate::blueprint::and_suggestion;
use crate::state::{InstanceRecord, Revision, RevisionId};
use crate::topology::{Dag, InstanceId};

/// A deployment's records at one instant, with the revisions that they name.
#[derive(Clone, Default)]
pub struct DeploymentSnapshot {
    pub records: IndexMap<InstanceId, Arc<InstanceRecord>>,
    pub revisions: HashMap<RevisionId, Arc<Revision>>,
}

impl DeploymentSnapshot {
    /// The spec that the instance runs now.
    pub fn definition(&self, record: &InstanceRecord) -> InstanceSpec {
        let revision = self.revisions.get(&record.revision).cloned().unwrap_or_default();
        InstanceSpec { instance: record.instance.clone(), revision_id: record.revision.clone(), revision }
    }

    pub fn dag(&self) -> Dag {
        Dag::new(self.records.values().map(|record| &*record.instance))
    }

    pub fn exists(&self, id: &InstanceId) -> bool {
        self.records.get(id).is_some_and(|record| record.state.exists())
    }

    /// The instance with this id, or else the instances of the node with this name.
    pub fn named(&self, name: &str) -> Result<Vec<InstanceId>, String> {
        if let Some((id, _)) = self.records.get_key_value(name) {
            return Ok(vec![id.clone()]);
        }
        let instances = self.records.values().map(|record| &record.instance);
        let found: Vec<_> = instances
            .clone()
            .filter(|instance| instance.node.as_str() == name)
            .map(|instance| instance.id.clone())
            .collect();
        if !found.is_empty() {
            return Ok(found);
        }
        let nodes: indexmap::IndexSet<_> = instances.map(|instance| instance.node.as_str()).collect();
        let help = and_suggestion(name, nodes);
        Err(format!("there is no node or instance `{name}`{help}"))
    }

    /// `start` with everything that is contained in them, or that lives inside a resource of theirs.
    pub fn with_contents(&self, start: impl IntoIterator<Item = InstanceId>) -> HashSet<InstanceId> {
        let start: Vec<_> = start.into_iter().collect();
        if start.is_empty() {
            return HashSet::new();
        }
        ContentsIndex::of(&self.records).with_contents(&self.records, start)
    }
}

/// The parameters by which workflows select instances. They intersect, and an empty one passes all.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    pub node_ids: Vec<String>,
    /// A node's name stands for its instances.
    pub node_instance_ids: Vec<String>,
    pub type_names: Vec<String>,
}

impl Filter {
    pub fn is_empty(&self) -> bool {
        self.node_ids.is_empty() && self.node_instance_ids.is_empty() && self.type_names.is_empty()
    }

    pub fn select(&self, snapshot: &DeploymentSnapshot) -> HashSet<InstanceId> {
        let passes =
            |names: &[String], test: &dyn Fn(&str) -> bool| names.is_empty() || names.iter().any(|name| test(name));
        let selected = snapshot.records.iter().filter(|(id, record)| {
            let node = record.instance.node.as_str();
            passes(&self.node_ids, &|name| name == node)
                && passes(&self.node_instance_ids, &|name| name == node || name == id.as_str())
                && passes(&self.type_names, &|name| snapshot.definition(record).template().types.includes(name))
        });
        selected.map(|(id, _)| id.clone()).collect()
    }
}
