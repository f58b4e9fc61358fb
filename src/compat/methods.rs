//! Methods under their released names, each of which calls the one that took its place.

use tokio::sync::OwnedMutexGuard;

use crate::client::kubernetes::Cluster;
use crate::engine::{Context, EventSource, NodeInstance, OpenDeployment, Result, Session};
use crate::run::import::{Imported, Installed};
use crate::run::{self, Install, Runner};
use crate::state::{Claim, Deployment, DeploymentId, Identity, Resource};
use crate::topology::Instance;
use crate::workflow::DeploymentSnapshot;

impl Context {
    /// Records durably the intent to make a resource. Call it before the request that does so.
    #[deprecated = "ctl calls this claiming"]
    pub async fn hold(&self, identity: &Identity, resource: Resource) -> Result<()> {
        self.claim(identity, resource).await
    }

    #[deprecated = "ctl calls this claiming"]
    pub async fn hold_all(&self, resources: impl IntoIterator<Item = (Identity, Resource)>) -> Result<()> {
        for (identity, resource) in resources {
            self.amend(&identity, resource)?;
        }
        self.flush().await
    }

    /// The other instances, of any deployment, that claim a resource.
    #[deprecated = "ctl calls these owners"]
    pub fn other_holders(&self, identity: &Identity) -> Result<Vec<Claim>> {
        self.other_owners(identity)
    }

    /// The Compute instance whose agent would have run this operation. `None` means this machine.
    #[deprecated = "ctl calls this the agent's host"]
    pub fn place(&self) -> Result<Option<NodeInstance>> {
        self.agent_host()
    }
}

impl Session {
    /// Lets steps change one resource one at a time.
    #[deprecated = "ctl calls this a lock"]
    pub async fn turn(&self, identity: Identity) -> OwnedMutexGuard<()> {
        self.lock(identity).await
    }

    #[deprecated = "ctl calls this an event's source"]
    pub fn who(&self, instance: &Instance, operation: Option<&str>) -> EventSource {
        self.source_of(instance, operation)
    }

    #[deprecated = "ctl calls these instances"]
    pub fn parties(&self) -> Vec<NodeInstance> {
        self.instances()
    }

    #[deprecated = "ctl calls these instances"]
    pub fn parties_of(&self, id: &DeploymentId) -> Result<Vec<NodeInstance>> {
        self.instances_of(id)
    }
}

impl OpenDeployment {
    #[deprecated = "ctl calls this reading the deployment"]
    pub fn deployment<T>(&self, read: impl FnOnce(&Deployment) -> T) -> T {
        self.read(read)
    }

    #[deprecated = "ctl calls this a snapshot"]
    pub fn model(&self) -> DeploymentSnapshot {
        self.snapshot()
    }

    /// `read` must not call back into this deployment.
    #[deprecated = "ctl calls this a snapshot"]
    pub fn with_model<T>(&self, read: impl FnOnce(&DeploymentSnapshot) -> T) -> T {
        self.with_snapshot(read)
    }
}

impl Runner {
    /// Takes over a deployment that Cloudify installed.
    #[deprecated = "ctl calls this importing"]
    pub async fn adopt(&self, request: Install, installed: Installed) -> run::Result<Imported> {
        self.import(request, installed).await
    }
}

impl Cluster {
    /// Records this as the instance's cluster, and drops its claims in another.
    #[deprecated = "ctl calls this pinning the cluster's identity"]
    pub fn settle(&self, context: &Context) -> Result<()> {
        self.pin_identity(context)
    }
}
