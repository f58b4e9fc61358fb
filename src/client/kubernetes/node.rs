//! A node whose objects are in a cluster, for the commands that work on them whichever back end made them.

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::Value;

use super::{Address, Cluster};
use crate::engine::{Context, NodeInstance};
use crate::sdk::Result;
use crate::sdk::json::items_at;
use crate::state::Resource;

/// The context is always that of the step that installs the objects.
#[async_trait]
pub(crate) trait ClusterNode: Send + Sync {
    async fn connect(&self, context: &Context) -> Result<Cluster>;

    /// What the instance has installed or is installing, and what it uses that is external.
    async fn objects(&self, context: &Context, cluster: &Cluster) -> Result<Vec<Address>>;

    /// The objects as they would be sent. It needs no cluster.
    async fn render(&self, context: &Context) -> Result<Vec<Value>>;
}

/// A claim on an object has its `address`, and one on a release has `addresses`. Both are part of the state format.
pub(super) fn all_claimed_objects(instance: &NodeInstance) -> impl Iterator<Item = (Resource, Address)> {
    instance.resources().into_values().flat_map(|mut resource| {
        let handle = resource.handle.take();
        let written = items_at(&handle, "/addresses").iter().chain([&handle["address"]]);
        written.filter_map(|one| Some((resource.clone(), Address::deserialize(one).ok()?))).collect::<Vec<_>>()
    })
}

/// Those that are in this cluster.
pub(crate) fn claimed_objects(instance: &NodeInstance, cluster: &Cluster) -> Vec<Address> {
    let here = cluster.within(None);
    let is_here = |resource: &Resource| resource.within.iter().any(|container| here.contains(container));
    all_claimed_objects(instance).filter(|(resource, _)| is_here(resource)).map(|(_, address)| address).collect()
}
