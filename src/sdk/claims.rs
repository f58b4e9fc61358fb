//! Who owns a resource. An instance claims what it makes, a renamed node inherits its predecessor's claims,
//! and only the last owner deletes.

use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Error, Result};
use crate::engine::{Context, Dispute, Level, NodeInstance, ResourceGuard, Rival, decode};
use crate::state::{Claim, Identity, Resource};

/// What a back end keeps of one resource, to find it again. It is stored, so it is part of the state format.
pub(crate) trait Managed: Serialize + DeserializeOwned + Send + Sync {
    /// How the identities of its resources begin, such as `helm:`.
    const SCHEME: &'static str;

    /// Whether a successor may carry on from this state as if it were its own.
    fn is_inheritable(&self) -> bool {
        true
    }
}

/// One claim of an instance.
pub(crate) struct Claimed<T> {
    pub identity: Identity,
    pub state: T,
}

/// What the engine is told of a resource, whatever its back end.
#[derive(Default)]
pub(crate) struct Description {
    /// For people: `Deployment shop/web`.
    pub name: String,
    /// Removing it loses data, so an install asks first.
    pub holds_data: bool,
    /// What it lives inside, and goes with.
    pub within: Vec<Identity>,
    /// Other identities by which its contents name it, such as a cluster's API server.
    pub also_known_as: Vec<Identity>,
}

impl Description {
    pub fn named(name: impl Into<String>) -> Description {
        Description { name: name.into(), ..Description::default() }
    }
}

/// Who has the best claim on a resource, as one instance sees it.
pub(crate) enum Owner<T> {
    This(T),
    /// An instance of this deployment that is leaving the blueprint, as when its node was renamed.
    Predecessor(T),
    Other(Claim),
    Nobody,
}

/// Compares what an instance gives a resource with what another holder has on record.
pub(crate) trait Differing<T>: Sync {
    /// Those to which the two give different values.
    fn fields(&self, theirs: &T) -> impl Future<Output = Result<Vec<String>>> + Send;
}

/// The claims of one operation's instance on resources of one scheme.
pub(crate) struct Claims<'a, T> {
    context: &'a Context,
    state: PhantomData<fn() -> T>,
}

fn state_of<T: Managed>(identity: &Identity, resource: &Resource) -> Result<T> {
    Ok(decode(&format!("the record of `{identity}`"), &resource.handle)?)
}

impl NodeInstance {
    /// Its claims under `T`'s scheme, oldest first. One that does not decode is an error, never a resource forgotten.
    pub(crate) fn claimed<T: Managed>(&self) -> Result<Vec<Claimed<T>>> {
        let mut claimed = Vec::new();
        for (identity, resource) in &self.record().resources {
            if identity.as_str().starts_with(T::SCHEME) {
                claimed.push(Claimed { identity: identity.clone(), state: state_of(identity, resource)? });
            }
        }
        Ok(claimed)
    }

    pub(crate) fn claim_on<T: Managed>(&self, identity: &Identity) -> Result<Option<T>> {
        self.record().resources.get(identity).map(|resource| state_of(identity, resource)).transpose()
    }
}

impl Context {
    pub(crate) fn claims<T: Managed>(&self) -> Claims<'_, T> {
        Claims { context: self, state: PhantomData }
    }

    /// Whether another instance, of any deployment, claims the resource and is not leaving this run's blueprint.
    pub(crate) fn has_staying_owner(&self, identity: &Identity) -> Result<bool> {
        let stays = |claim: &Claim| claim.deployment != *self.deployment_id() || !self.is_leaving(&claim.instance);
        Ok(self.other_owners(identity)?.iter().any(stays))
    }
}

impl<T: Managed> Claims<'_, T> {
    /// Oldest first.
    pub fn all(&self) -> Result<Vec<Claimed<T>>> {
        self.context.this().claimed()
    }

    pub fn get(&self, identity: &Identity) -> Result<Option<T>> {
        self.context.this().claim_on(identity)
    }

    /// Another instance, of any deployment, that claims the resource.
    pub fn other_owner(&self, identity: &Identity) -> Result<Option<Claim>> {
        Ok(self.context.other_owners(identity)?.into_iter().next())
    }

    /// The other instances of this deployment that claim the resource, each with its state.
    pub fn peers(&self, identity: &Identity) -> Result<Vec<(NodeInstance, T)>> {
        let mut peers = Vec::new();
        for peer in self.context.owners_here(identity) {
            if let Some(state) = peer.claim_on(identity)? {
                peers.push((peer, state));
            }
        }
        Ok(peers)
    }

    /// What each other holder of the resource, in any deployment, has on record.
    pub fn of_others(&self, identity: &Identity) -> Result<Vec<T>> {
        let mut states: Vec<_> = self.peers(identity)?.into_iter().map(|(_, state)| state).collect();
        for rival in self.context.rivals(identity)? {
            states.push(state_of(&rival.identity, &rival.resource)?);
        }
        Ok(states)
    }

    /// The state of an owner that is leaving the blueprint, or giving the resource up, while this instance names it.
    pub fn predecessor(&self, identity: &Identity) -> Result<Option<T>> {
        // A peer that stays is seen under the newest revision, as this instance is.
        let own_revision = &self.context.this().definition.revision_id;
        let is_leaving = |peer: &NodeInstance| {
            peer.definition.revision_id != *own_revision || self.context.is_moving(peer.id(), identity)
        };
        let inherited =
            self.peers(identity)?.into_iter().find(|(peer, state)| is_leaving(peer) && state.is_inheritable());
        Ok(inherited.map(|(_, state)| state))
    }

    /// For a preview. A step that will change the resource uses `lock`.
    pub fn owner(&self, identity: &Identity) -> Result<Owner<T>> {
        if let Some(state) = self.get(identity)? {
            return Ok(Owner::This(state));
        }
        if let Some(state) = self.predecessor(identity)? {
            return Ok(Owner::Predecessor(state));
        }
        Ok(self.other_owner(identity)?.map_or(Owner::Nobody, Owner::Other))
    }

    /// Keeps other steps from the resource until the guard is dropped, and tells who owns it.
    pub async fn lock(&self, identity: &Identity) -> Result<(ResourceGuard, Owner<T>)> {
        let guard = self.context.lock(identity.clone()).await?;
        Ok((guard, self.owner(identity)?))
    }

    /// The holders in other deployments that contradict this instance. `differing` gives the fields in which one does.
    pub async fn disputes(&self, identity: &Identity, differing: &impl Differing<T>) -> Result<Vec<Dispute>> {
        let found = self.judge(self.context.rivals(identity)?, identity, differing).await?;
        Ok(found.into_iter().map(|(_, dispute)| dispute).collect())
    }

    async fn judge(
        &self,
        rivals: Vec<Rival>,
        identity: &Identity,
        differing: &impl Differing<T>,
    ) -> Result<Vec<(Rival, Dispute)>> {
        let mut disputes = Vec::new();
        for rival in rivals {
            let fields = differing.fields(&state_of(&rival.identity, &rival.resource)?).await?;
            if !fields.is_empty() {
                let dispute = self.context.dispute_with(&rival, identity, fields);
                disputes.push((rival, dispute));
            }
        }
        Ok(disputes)
    }

    /// Call under the resource's lock, before reading this instance's own claim. It fails if another deployment
    /// contradicts the instance. Under `--take-over` that one's claim becomes this instance's instead.
    pub async fn join(&self, identity: &Identity, differing: &impl Differing<T>) -> Result<()> {
        let (context, node) = (self.context, self.context.this().node());
        let rivals = context.rivals(identity)?;
        if rivals.is_empty() {
            return Ok(());
        }
        let disputes = self.judge(rivals, identity, differing).await?;
        if !context.may_take_over(node)
            && let Some((rival, dispute)) = disputes.iter().find(|(_, dispute)| !dispute.is_tolerated)
        {
            return Err(dispute.refusal(&rival.resource.description, node));
        }
        context.note_joining(identity)?;
        for (rival, dispute) in disputes {
            if context.may_take_over(node) {
                context.take_over(rival, identity).await?;
            } else {
                let problem = dispute.describe(&rival.resource.description);
                context.log(Level::Warning, format!("{problem}; each install overwrites the other's"));
            }
        }
        Ok(())
    }

    /// Records the intent to make or change a resource. Call it before the request that does so: once it returns,
    /// a killed run cannot lose the resource.
    pub async fn record(&self, identity: &Identity, state: &T, description: Description) -> Result<()> {
        self.amend(identity, state, description)?;
        Ok(self.context.flush().await?)
    }

    /// As `record`, without waiting: for details that are learnt after the request.
    pub fn amend(&self, identity: &Identity, state: &T, description: Description) -> Result<()> {
        let unstorable = |error| Error::fatal(format!("cannot record {}", description.name)).because(error);
        let handle: Value = serde_json::to_value(state).map_err(unstorable)?;
        let Description { name, holds_data, within, also_known_as } = description;
        Ok(self.context.amend(identity, Resource { description: name, handle, holds_data, within, also_known_as })?)
    }

    /// Drops a claim, once the resource is definitely gone or is not this instance's to delete.
    pub fn release(&self, identity: &Identity) -> Result<()> {
        Ok(self.context.release(identity)?)
    }

    /// Drops a claim. `delete` is run first, under the resource's lock, if this is its last owner.
    pub async fn remove(&self, identity: &Identity, delete: impl Future<Output = Result<()>>) -> Result<()> {
        let _guard = self.context.lock(identity.clone()).await?;
        if self.context.leave_to_others(identity).await? {
            return Ok(());
        }
        delete.await?;
        self.release(identity)
    }

    /// Removes every claim, the newest first. This is for a `delete` operation, so it asks for no consent.
    pub async fn remove_all<F>(&self, delete: impl Fn(Claimed<T>) -> F) -> Result<()>
    where
        F: Future<Output = Result<()>>,
    {
        self.remove_each(self.all()?, delete).await
    }

    /// Removes each claim that `keep` rejects, the newest first. Nothing is removed if that would lose data
    /// without consent.
    pub async fn prune<F>(&self, keep: impl Fn(&Claimed<T>) -> bool, delete: impl Fn(Claimed<T>) -> F) -> Result<()>
    where
        F: Future<Output = Result<()>>,
    {
        let mut dropped = self.all()?;
        dropped.retain(|claimed| !keep(claimed));
        self.require_consent(dropped.iter().map(|claimed| &claimed.identity))?;
        self.remove_each(dropped, delete).await
    }

    /// Fails if removing these claims would delete data that the user has not agreed to lose.
    pub fn require_consent<'i>(&self, identities: impl IntoIterator<Item = &'i Identity>) -> Result<()> {
        if self.context.has_consent() {
            return Ok(());
        }
        let record = self.context.this().record();
        let mut losses = Vec::new();
        for identity in identities {
            if let Some(resource) = record.resources.get(identity)
                && resource.holds_data
                && !self.context.is_moving(self.context.this().id(), identity)
                && self.other_owner(identity)?.is_none()
            {
                losses.push(resource.description.clone());
            }
        }
        if losses.is_empty() { Ok(()) } else { Err(Error::needs_consent(&losses)) }
    }

    async fn remove_each<F>(&self, claims: Vec<Claimed<T>>, delete: impl Fn(Claimed<T>) -> F) -> Result<()>
    where
        F: Future<Output = Result<()>>,
    {
        for claimed in claims.into_iter().rev() {
            let identity = claimed.identity.clone();
            self.remove(&identity, delete(claimed)).await?;
        }
        Ok(())
    }
}
