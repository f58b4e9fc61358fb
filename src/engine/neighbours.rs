//! What the other deployments of the store hold, as far as it bears on this one's resources.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use jiff::Timestamp;

use super::{Result, Session, lock};
use crate::state::{DeploymentId, DeploymentState, Identity, InstanceRecord, Resource, Summary};

/// Another deployment's records, as they were last read.
pub(crate) struct Neighbour {
    pub records: Vec<InstanceRecord>,
    updated: Timestamp,
    /// What it holds inside each container, for people.
    contents: HashMap<Identity, Vec<String>>,
}

/// Those that the run has read.
#[derive(Default)]
struct Neighbours(Mutex<HashMap<DeploymentId, Arc<Neighbour>>>);

/// The deployment that a user installed, of which this one is a Component at some depth, or which it is.
fn founder<'a>(mut id: &'a DeploymentId, all: &'a [Summary]) -> &'a DeploymentId {
    for _ in all {
        let own = all.iter().find(|own| own.id == *id && own.is_child());
        let Some(parent) = own.and_then(Summary::parent) else { break };
        let Some(parent) = all.iter().find(|other| other.id == parent) else { break };
        id = &parent.id;
    }
    id
}

impl Session {
    pub(crate) fn neighbours(&self) -> Result<Vec<Arc<Neighbour>>> {
        let all = self.environment.store.summaries()?;
        all.iter().filter(|other| other.id != *self.deployment_id()).map(|other| self.neighbour(other)).collect()
    }

    fn neighbour(&self, summary: &Summary) -> Result<Arc<Neighbour>> {
        let cache = self.cache::<Neighbours>();
        let is_changing = matches!(summary.state, DeploymentState::Installing | DeploymentState::Uninstalling);
        if let Some(known) = lock(&cache.0).get(&summary.id)
            && known.updated == summary.updated
            && !is_changing
        {
            return Ok(known.clone());
        }
        let records = self.environment.store.records(&summary.id)?;
        let mut contents = HashMap::<_, Vec<_>>::new();
        for resource in records.iter().flat_map(|record| record.resources.values()) {
            for container in &resource.within {
                let name = format!("{} of deployment `{}`", resource.description, summary.id);
                contents.entry(container.clone()).or_default().push(name);
            }
        }
        let neighbour = Arc::new(Neighbour { records, updated: summary.updated, contents });
        lock(&cache.0).insert(summary.id.clone(), neighbour.clone());
        Ok(neighbour)
    }

    /// What other deployments hold inside containers. A parent and its Components count as one deployment.
    pub(crate) fn tenants(&self) -> Result<Tenants<'_>> {
        self.tenants_among(|_| true)
    }

    /// Only of the deployments that `is_meant`, with their Components.
    pub(crate) fn tenants_among(&self, is_meant: impl Fn(&DeploymentId) -> bool) -> Result<Tenants<'_>> {
        let all = self.environment.store.summaries()?;
        let own = founder(self.deployment_id(), &all);
        let strangers = all.iter().filter(|other| {
            let theirs = founder(&other.id, &all);
            theirs != own && (is_meant(theirs) || is_meant(&other.id))
        });
        Ok(Tenants { session: self, strangers: strangers.map(|other| self.neighbour(other)).collect::<Result<_>>()? })
    }
}

/// Tells what of other deployments would go with a resource.
pub(crate) struct Tenants<'a> {
    session: &'a Session,
    strangers: Vec<Arc<Neighbour>>,
}

impl Tenants<'_> {
    pub fn inside(&self, identity: &Identity, resource: &Resource) -> Vec<String> {
        let mut found = indexmap::IndexSet::new();
        for stranger in &self.strangers {
            for name in resource.also_known_as.iter().chain([identity]).flat_map(|name| self.session.spellings(name)) {
                found.extend(stranger.contents.get(&name).into_iter().flatten().cloned());
            }
        }
        found.into_iter().collect()
    }
}
