//! The resources that this run has found to be deleted by someone else. Removing one loses nothing.

use std::collections::HashMap;

use super::{Context, Session, lock};
use crate::state::{Identity, InstanceRecord, Resource};

/// Each resource, with the names by which the contents that went with it knew it.
pub(super) type Vanished = HashMap<Identity, Vec<Identity>>;

impl Context {
    /// For a claimed resource that is definitely not there.
    pub(crate) fn note_vanished(&self, identity: &Identity) {
        lock(&self.vanished).insert(identity.clone(), Vec::new());
    }

    /// For one that took with it all that lived inside under its other names, as a cluster does.
    pub(crate) fn note_vanished_with_contents(&self, identity: &Identity) {
        let names = self.this().record().resources.get(identity).map(|resource| resource.also_known_as.clone());
        lock(&self.vanished).insert(identity.clone(), names.unwrap_or_default());
    }

    /// For a resource that is about to be made.
    pub(crate) fn forget_vanished(&self, identity: &Identity) {
        lock(&self.vanished).remove(identity);
    }
}

impl Session {
    pub(crate) fn has_anything_vanished(&self) -> bool {
        !lock(&self.vanished).is_empty()
    }

    pub(crate) fn has_vanished(&self, identity: &Identity, resource: &Resource) -> bool {
        let is_noted = lock(&self.vanished).contains_key(identity);
        is_noted || self.went_with_its_cluster(resource)
    }

    pub(crate) fn went_with_its_cluster(&self, resource: &Resource) -> bool {
        lock(&self.vanished).values().flatten().any(|name| resource.within.contains(name))
    }

    /// Whether the instance is no more than something on a machine that has vanished.
    pub(crate) fn went_with_its_host(&self, record: &InstanceRecord) -> bool {
        let host = record.instance.host.as_ref().filter(|host| **host != record.instance.id);
        let Some(host) = host.and_then(|host| self.deployment.record(host)) else { return false };
        let is_gone = |identity: &Identity| lock(&self.vanished).contains_key(identity);
        record.resources.is_empty() && !host.resources.is_empty() && host.resources.keys().all(is_gone)
    }
}
