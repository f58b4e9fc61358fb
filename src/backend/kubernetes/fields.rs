//! Applies a request so that the manifest is the truth for the fields that it sets, and for no others.

use serde_json::Value;

use super::apply::{UPDATE_MANAGER, fields};
use super::context::{KubeContext, Object};
use super::fitting::Leftover;
use super::holders::FORMER_UIDS;
use super::manifest::{self, Manifest};
use super::spec::Spec;
use super::state::ObjectState;
use crate::blueprint::quoted;
use crate::client::kubernetes::{Address, ApiError, Applied, Apply, Managers};
use crate::engine::Level;
use crate::sdk::Result;

const REPLICAS: &str = "/spec/replicas";

/// The managers that a conflict names, as in `conflict with "kubectl-edit" using v1`.
fn rivals(conflict: &ApiError) -> String {
    let names = conflict.causes().iter().filter_map(|cause| cause.message.split('"').nth(1));
    quoted(names.collect::<indexmap::IndexSet<_>>())
}

impl KubeContext<'_> {
    /// Tells the managers of the object's other holders, and ctl's own helpers.
    fn fellows(&self, state: &ObjectState) -> Result<impl Fn(&str) -> bool + Sync + use<>> {
        let others = self.claims().of_others(&self.identity_of(state))?;
        let names: Vec<_> = others.into_iter().map(|other| other.manager).chain([FORMER_UIDS.into()]).collect();
        Ok(move |name: &str| name.starts_with(UPDATE_MANAGER) || names.iter().any(|fellow| fellow == name))
    }

    /// Gives the object, if there is one.
    pub async fn manage_alone(&self, state: &ObjectState) -> Result<Option<Object>> {
        let managers = Managers { own: &state.manager, is_fellow: &self.fellows(state)? };
        match self.cluster.manage_alone(&state.address, managers).await {
            Ok(object) => Ok(object.map(Object::new)),
            // The apply can still work for a user who may not read the object, or past a webhook that refuses this.
            Err(error) if error.is_refusal() => Ok(None),
            Err(error) => Err(error.cannot("take over the fields of", &state.address)),
        }
    }

    /// Cloudify made the object from the imported blueprint. Its fields must be ctl's before an edit can remove one.
    pub async fn apply_as_imported(&self, state: &ObjectState) {
        for earlier in self.context.under_earlier_revisions() {
            let Ok(spec) = Spec::of(&earlier, self.spec.setup) else { continue };
            let manifests = manifest::load(&earlier, &spec).await.unwrap_or_default();
            for manifest in manifests.iter().filter(|manifest| manifest.name() == state.address.name) {
                if self.locate(manifest).await.ok().flatten().is_some_and(|address| address.is_same(&state.address))
                    && let Ok(request) = manifest.request(&state.address)
                    && let Ok(Some(_)) = self.cluster.read(&state.address).await
                {
                    // After a conflict, the object is no longer as Cloudify made it, and its fields stay others'.
                    let how = Apply { manager: &state.manager, force: false, dry_run: false };
                    self.cluster.apply(&state.address, &request, how).await.ok();
                }
            }
        }
    }

    /// What is applied to a `live` object. An autoscaler's count of replicas stands, until the manifest's own is edited.
    pub async fn request_over(
        &self,
        manifest: &Manifest,
        address: &Address,
        before: Option<&ObjectState>,
        live: Option<&Value>,
    ) -> Result<Value> {
        let mut request = manifest.request(address)?;
        let last = before.and_then(|before| before.written.as_ref()?.replicas);
        if let Some((wanted, live)) = request.pointer_mut(REPLICAS).zip(live)
            && let Some(now) = live.pointer(REPLICAS).filter(|now| *now != wanted)
            && last.is_none_or(|last| *wanted == last)
            && self.cluster.is_autoscaled(live).await
        {
            wanted.clone_from(now);
        }
        Ok(request)
    }

    /// Takes the fields that others have set, and says which.
    pub async fn apply(&self, address: &Address, request: &Value, manager: &str) -> Result<Applied, ApiError> {
        match self.apply_over_conflicts(address, request, manager).await {
            Err(error) if error.code() == Some(422) => {
                let live = self.cluster.read(address).await.ok().flatten().unwrap_or_default();
                let leftovers = Leftover::blamed_by(&error, request, &live);
                if leftovers.is_empty() {
                    return Err(error);
                }
                for leftover in leftovers {
                    self.cluster.merge(address, &leftover.removal(request), manager).await?;
                }
                self.apply_over_conflicts(address, request, manager).await
            }
            applied => applied,
        }
    }

    async fn apply_over_conflicts(
        &self,
        address: &Address,
        request: &Value,
        manager: &str,
    ) -> Result<Applied, ApiError> {
        let how = Apply { manager, force: false, dry_run: false };
        match self.cluster.apply(address, request, how).await {
            Err(conflict) if conflict.is_field_conflict() => {
                let applied = self.cluster.apply(address, request, Apply { force: true, ..how }).await?;
                let (fields, rivals) = (fields(&conflict), rivals(&conflict));
                if rivals != quoted([manager]) {
                    self.context
                        .log(Level::Warning, format!("overwrote {fields} of {address}, which {rivals} had set"));
                }
                Ok(applied)
            }
            applied => applied,
        }
    }

    /// What `apply` would make of the object. The inner error is the server's.
    pub async fn dry_run(
        &self,
        state: &ObjectState,
        request: &Value,
        live: Option<&Value>,
    ) -> Result<Result<Object, ApiError>> {
        let (address, how) = (&state.address, Apply { manager: &state.manager, force: true, dry_run: true });
        let (error, live) = match (self.cluster.apply(address, request, how).await, live) {
            (Err(error), Some(live)) if error.code() == Some(422) && !super::apply::is_immutable(&error) => {
                (error, live)
            }
            (applied, _) => return Ok(applied.map(|applied| applied.object)),
        };
        // A dry run cannot follow another, so what must come before the apply is worked out here.
        let leftovers = Leftover::blamed_by(&error, request, live);
        if !leftovers.is_empty() {
            let swap = |into: &mut Value, from: &Value| {
                for Leftover { parent, .. } in &leftovers {
                    if let Some((place, value)) = into.pointer_mut(parent).zip(from.pointer(parent)) {
                        place.clone_from(value);
                    }
                }
            };
            let mut rest = request.clone();
            swap(&mut rest, live);
            return Ok(self.cluster.apply(address, &rest, how).await.map(|applied| {
                let mut object = Object::unwrap_or_clone(applied.object);
                swap(&mut object, request);
                object.into()
            }));
        }
        let managers = Managers { own: &state.manager, is_fellow: &self.fellows(state)? };
        if !self.cluster.has_shared_fields(address, managers).await {
            return Ok(Err(error));
        }
        let mut object = live.clone();
        manifest::merge(&mut object, request, usize::MAX);
        Ok(Ok(object.into()))
    }
}
