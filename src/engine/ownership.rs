//! An operation's claims on resources, as the store keeps them. Back ends use these through `sdk::claims`.

use super::{Context, Level, NodeInstance, Result};
use crate::state::{Claim, Identity, Resource};

impl Context {
    /// Records the intent to make a resource. Call it before the request that does so: once it returns, a killed
    /// run cannot lose the resource.
    pub(crate) async fn claim(&self, identity: &Identity, resource: Resource) -> Result<()> {
        self.amend(identity, resource)?;
        self.flush().await
    }

    /// Records a claim without waiting: for details that are learnt after the resource was made.
    pub fn amend(&self, identity: &Identity, resource: Resource) -> Result<()> {
        if self.this().record().resources.get(identity) != Some(&resource) {
            self.deployment.set_resource(self.this().id(), identity, Some(resource))?;
        }
        Ok(())
    }

    /// Drops a claim, once the resource is definitely gone or is not this instance's to delete.
    pub fn release(&self, identity: &Identity) -> Result<()> {
        Ok(self.deployment.set_resource(self.this().id(), identity, None)?)
    }

    /// The other instances, of any deployment, that claim a resource.
    pub(crate) fn other_owners(&self, identity: &Identity) -> Result<Vec<Claim>> {
        let here = self.deployment.owners(identity).into_iter().filter(|owner| owner != self.this().id());
        let here = here.map(|instance| Claim { deployment: self.deployment_id().clone(), instance });
        Ok(here.chain(self.environment.store.claims_of_others(self.deployment_id(), identity)?).collect())
    }

    /// The other instances of this deployment that claim a resource.
    pub(crate) fn owners_here(&self, identity: &Identity) -> Vec<NodeInstance> {
        let others = self.deployment.owners(identity).into_iter().filter(|owner| owner != self.this().id());
        others.filter_map(|owner| self.this().other(&owner)).collect()
    }

    /// Call before deleting a resource. If another instance claims it too, this releases it, says so,
    /// and gives true. Of owners that leave at once, exactly one gets false.
    pub async fn leave_to_others(&self, identity: &Identity) -> Result<bool> {
        let Some(resource) = self.this().record().resources.get(identity).cloned() else { return Ok(false) };
        if self.other_owners(identity)?.is_empty() {
            return Ok(false);
        }
        // The caller may hold the resource's own lock already.
        let _guard = self.lock(format!("leaving:{identity}").into()).await;
        self.release(identity)?;
        self.flush().await?;
        // Another run may have let go in the meantime, counting on this one.
        let Some(Claim { deployment, instance }) = self.other_owners(identity)?.into_iter().next() else {
            self.claim(identity, resource).await?;
            return Ok(false);
        };
        let description = resource.description;
        self.log(Level::Info, format!("keeping {description}: `{instance}` of deployment `{deployment}` holds it too"));
        Ok(true)
    }

    /// Whether the user has agreed to lose this instance's data, with `--yes` or at the prompt.
    pub fn has_consent(&self) -> bool {
        self.has_consent_for(self.this().id())
    }

    /// Whether the instance may turn up in another cluster, project or account than the one on record:
    /// `--replace` names it, or this deployment has replaced something that it depends on.
    pub fn may_move(&self) -> bool {
        self.this().record().may_move || self.settings().replace.contains(self.this().node())
    }
}
