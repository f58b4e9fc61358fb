//! A deployment's records in memory, with the indexes that spare a step from looking at them all.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::blueprint::NodeId;
use crate::state::{Identity, InstanceRecord, Resource};
use crate::topology::{Instance, InstanceId};
use crate::workflow::{ContentsIndex, DependentsIndex, DeploymentSnapshot};

/// The records, and their indexes. Whoever changes a record's instance or resources tells the indexes here.
#[derive(Default)]
pub(super) struct Records {
    pub snapshot: DeploymentSnapshot,
    by_node: HashMap<NodeId, NodeInstances>,
    owners: HashMap<Identity, HashSet<InstanceId>>,
    /// Made at the first removal, since most runs have none.
    relations: Option<Relations>,
}

/// One node's instances, in order. Taking one out of the middle is slow, so those that are gone are swept later.
#[derive(Default)]
struct NodeInstances {
    ids: Vec<InstanceId>,
    gone: HashSet<InstanceId>,
}

impl NodeInstances {
    fn sweep(&mut self) {
        if !self.gone.is_empty() {
            let gone = std::mem::take(&mut self.gone);
            self.ids.retain(|id| !gone.contains(id));
        }
    }
}

/// Who is inside whom, and who depends on whom.
pub(crate) struct Relations {
    pub contents: ContentsIndex,
    pub dependents: DependentsIndex,
}

impl Records {
    pub fn insert(&mut self, record: InstanceRecord) {
        let id = record.instance.id.clone();
        let of_node = self.by_node.entry(record.instance.node.clone()).or_default();
        of_node.sweep();
        of_node.ids.push(id.clone());
        for identity in record.resources.keys() {
            self.owners.entry(identity.clone()).or_default().insert(id.clone());
        }
        self.snapshot.records.insert(id, record.into());
        self.relations = None;
    }

    /// Has an instance found under a name that its node had, or is about to have.
    pub fn index_under(&mut self, node: &NodeId, id: &InstanceId) {
        self.by_node.entry(node.clone()).or_default().ids.push(id.clone());
    }

    /// Tells whether there was such a record.
    pub fn remove(&mut self, id: &InstanceId) -> bool {
        let Some(record) = self.snapshot.records.swap_remove(id) else { return false };
        let of_node = self.by_node.entry(record.instance.node.clone()).or_default();
        of_node.gone.insert(id.clone());
        if of_node.gone.len() * 2 > of_node.ids.len() {
            of_node.sweep();
        }
        if let Some(relations) = &mut self.relations {
            relations.dependents.remove(&record.instance);
        }
        true
    }

    pub fn of_node(&self, node: &NodeId) -> impl Iterator<Item = &Arc<InstanceRecord>> + Clone {
        let ids = self.by_node.get(node).into_iter().flat_map(|of_node| &of_node.ids);
        ids.filter_map(|id| self.snapshot.records.get(id))
    }

    pub fn count_of(&self, node: &NodeId) -> usize {
        self.by_node.get(node).map_or(0, |of_node| of_node.ids.len() - of_node.gone.len())
    }

    pub fn owners(&self, identity: &Identity) -> impl Iterator<Item = &InstanceId> {
        self.owners.get(identity).into_iter().flatten()
    }

    /// Notes a claim, or with `None` its end. Tells whether that changes who owns the resource.
    pub fn index_claim(&mut self, id: &InstanceId, identity: &Identity, resource: Option<&Resource>) -> bool {
        let owners = self.owners.entry(identity.clone()).or_default();
        let Some(resource) = resource else { return owners.remove(id) };
        if let Some(relations) = &mut self.relations {
            relations.contents.add_resource(id, resource);
        }
        owners.insert(id.clone())
    }

    /// Notes that a record's instance is no longer `before`, if it is not.
    pub fn index_change(&mut self, before: &Arc<Instance>) {
        if let Some(relations) = &mut self.relations
            && let Some(record) = self.snapshot.records.get(&before.id)
            && !Arc::ptr_eq(before, &record.instance)
        {
            relations.dependents.remove(before);
            relations.dependents.add(&record.instance);
            relations.contents.add_instance(&record.instance);
        }
    }

    pub fn with_relations<T>(&mut self, read: impl FnOnce(&DeploymentSnapshot, &Relations) -> T) -> T {
        let records = &self.snapshot.records;
        let relations = self.relations.get_or_insert_with(|| Relations {
            contents: ContentsIndex::of(records),
            dependents: DependentsIndex::of(records),
        });
        read(&self.snapshot, relations)
    }
}
