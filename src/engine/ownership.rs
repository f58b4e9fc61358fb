//! An operation's claims on resources, as the store keeps them. Back ends use these through `sdk::claims`.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use super::{Context, Failure, Level, NodeInstance, Result, Session, lock};
use crate::state::{Claim, Identity, Resource, ResourceGuard};
use crate::topology::InstanceId;

/// Between looks at a lock that another run has.
const LOCK_PAUSE: Duration = Duration::from_millis(40);

/// The resources that pass from one instance to another in this run, by their present holder.
#[derive(Default)]
struct Moves(Mutex<HashMap<(InstanceId, Identity), Move>>);

/// Where a resource is going.
struct Move {
    taker: InstanceId,
    /// The holder would have deleted it before the taker had claimed it.
    is_waiting: bool,
}

impl Session {
    /// Keeps `holder` from deleting a resource that `taker` is about to claim.
    pub(crate) fn expect_move(&self, holder: &InstanceId, identity: &Identity, taker: &InstanceId) {
        let expected = Move { taker: taker.clone(), is_waiting: false };
        lock(&self.cache::<Moves>().0).insert((holder.clone(), identity.clone()), expected);
    }

    pub(crate) fn is_moving(&self, holder: &InstanceId, identity: &Identity) -> bool {
        lock(&self.cache::<Moves>().0).contains_key(&(holder.clone(), identity.clone()))
    }

    /// Drops the claims that were kept only until their takers had come.
    pub(crate) fn finish_moves(&self) -> Result<()> {
        let moves = std::mem::take(&mut *lock(&self.cache::<Moves>().0));
        for ((holder, identity), Move { taker, is_waiting }) in moves {
            if is_waiting && self.deployment.owners(&identity).contains(&taker) {
                self.deployment.set_resource(&holder, &identity, None)?;
            }
        }
        Ok(())
    }
}

impl Context {
    /// Keeps every other step from a resource, in any deployment and any process. Take it before looking at who owns
    /// the resource, and keep it until the claim or the deletion is recorded. It waits without a slot, which the step
    /// that has the lock may need back.
    pub(crate) async fn lock(&self, identity: Identity) -> Result<ResourceGuard> {
        let identity = self.spellings(&identity).into_iter().next().unwrap_or(identity);
        let store = &self.environment.store;
        let in_this_process = store.resource_locks().of(identity.clone());
        let mut guard = ResourceGuard::from(match in_this_process.clone().try_lock_owned() {
            Ok(guard) => guard,
            Err(_) => self.without_slot(in_this_process.lock_owned()).await,
        });
        while !self.is_preview() && !guard.try_exclude_other_runs(store, &identity).await? {
            self.progress("waiting for another run that works on the same resource");
            let pause = self.without_slot(tokio::time::sleep(LOCK_PAUSE));
            self.cancelled().run_until_cancelled(pause).await.ok_or(Failure::Interrupted)?;
        }
        Ok(guard)
    }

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

    /// Says that a cloud has turned the delete down and left the resource whole, so that an install may keep it.
    pub(crate) fn note_delete_refused(&self) -> Result<()> {
        Ok(self.deployment.update(self.this().id(), |record| record.set_delete_refused(true))?)
    }

    /// The other instances, of any deployment, that claim a resource.
    pub(crate) fn other_owners(&self, identity: &Identity) -> Result<Vec<Claim>> {
        let spellings = self.spellings(identity);
        let here = spellings.iter().flat_map(|identity| self.deployment.owners(identity));
        let here = here.filter(|owner| owner != self.this().id());
        let here = here.map(|instance| Claim { deployment: self.deployment_id().clone(), instance });
        Ok(here.chain(self.environment.store.claims_on_any(self.deployment_id(), &spellings)?).collect())
    }

    /// The other instances of this deployment that claim a resource.
    pub(crate) fn owners_here(&self, identity: &Identity) -> Vec<NodeInstance> {
        let others = self.deployment.owners(identity).into_iter().filter(|owner| owner != self.this().id());
        others.filter_map(|owner| self.this().other(&owner)).collect()
    }

    /// Call before deleting a resource. If another instance claims it too, this releases it, says so,
    /// and gives true. Of owners that leave at once, exactly one gets false. It fails if what other deployments
    /// hold inside the resource would be lost without consent.
    pub async fn leave_to_others(&self, identity: &Identity) -> Result<bool> {
        let Some(resource) = self.this().record().resources.get(identity).cloned() else { return Ok(false) };
        if self.other_owners(identity)?.is_empty() {
            if let Some(expected) =
                lock(&self.cache::<Moves>().0).get_mut(&(self.this().id().clone(), identity.clone()))
            {
                expected.is_waiting = true;
                return Ok(true);
            }
            self.require_no_tenants(identity, &resource)?;
            return Ok(false);
        }
        // The caller may hold the resource's own lock already.
        let _guard = self.lock(format!("leaving:{identity}").into()).await?;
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

    /// A run asks about every container before it begins. This is for what has moved into one since.
    fn require_no_tenants(&self, identity: &Identity, resource: &Resource) -> Result<()> {
        if !resource.holds_data || identity.is_adopted() || self.has_consent() {
            return Ok(());
        }
        let tenants = self.tenants()?.inside(identity, resource);
        if tenants.is_empty() { Ok(()) } else { Err(Failure::needs_consent(&tenants)) }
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
