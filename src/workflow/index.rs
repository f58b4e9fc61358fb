//! Finds an instance's contents and dependents without a look at every record.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;

use crate::state::{Identity, InstanceRecord, Resource};
use crate::topology::{Instance, InstanceId};

/// A deployment's records, by their instances' ids.
type Records = IndexMap<InstanceId, Arc<InstanceRecord>>;

/// What an instance can live inside.
#[derive(PartialEq, Eq, Hash)]
enum Container {
    Instance(InstanceId),
    Resource(Identity),
}

impl Container {
    fn holds(&self, record: &InstanceRecord) -> bool {
        match self {
            Container::Instance(id) => record.instance.container.as_ref() == Some(id),
            Container::Resource(identity) => {
                record.resources.values().any(|resource| resource.within.contains(identity))
            }
        }
    }
}

/// The instances in each container. Entries are only ever added, so each is checked against its record when used.
#[derive(Default)]
pub(crate) struct ContentsIndex(HashMap<Container, HashSet<InstanceId>>);

impl ContentsIndex {
    pub fn of(records: &Records) -> ContentsIndex {
        let mut index = ContentsIndex::default();
        for (id, record) in records {
            index.add_instance(&record.instance);
            for resource in record.resources.values() {
                index.add_resource(id, resource);
            }
        }
        index
    }

    pub fn add_instance(&mut self, instance: &Instance) {
        if let Some(container) = &instance.container {
            self.0.entry(Container::Instance(container.clone())).or_default().insert(instance.id.clone());
        }
    }

    pub fn add_resource(&mut self, owner: &InstanceId, resource: &Resource) {
        for outer in &resource.within {
            self.0.entry(Container::Resource(outer.clone())).or_default().insert(owner.clone());
        }
    }

    /// `start` with everything that is contained in them, or that lives inside a resource of theirs.
    pub fn with_contents(&self, records: &Records, start: Vec<InstanceId>) -> HashSet<InstanceId> {
        let mut pending = start;
        let mut reached = HashSet::new();
        while let Some(id) = pending.pop() {
            let Some(record) = records.get(&id) else { continue };
            if !reached.insert(id.clone()) {
                continue;
            }
            let identities = record
                .resources
                .iter()
                .flat_map(|(identity, resource)| resource.also_known_as.iter().chain([identity]));
            for container in identities.cloned().map(Container::Resource).chain([Container::Instance(id)]) {
                let is_inside = |inner: &&InstanceId| records.get(*inner).is_some_and(|inner| container.holds(inner));
                pending.extend(self.0.get(&container).into_iter().flatten().filter(is_inside).cloned());
            }
        }
        reached
    }
}

/// The instances that depend directly on each.
#[derive(Default)]
pub(crate) struct DependentsIndex(HashMap<InstanceId, HashSet<InstanceId>>);

impl DependentsIndex {
    pub fn of(records: &Records) -> DependentsIndex {
        let mut index = DependentsIndex::default();
        for record in records.values() {
            index.add(&record.instance);
        }
        index
    }

    pub fn add(&mut self, instance: &Instance) {
        for target in instance.dependencies() {
            self.0.entry(target.clone()).or_default().insert(instance.id.clone());
        }
    }

    pub fn remove(&mut self, instance: &Instance) {
        for target in instance.dependencies() {
            if let Some(dependents) = self.0.get_mut(target) {
                dependents.remove(&instance.id);
            }
        }
    }

    pub fn dependents(&self, id: &InstanceId) -> impl Iterator<Item = &InstanceId> {
        self.0.get(id).into_iter().flatten()
    }
}
