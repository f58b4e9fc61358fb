//! Whether the deployments that hold one object agree. The server knows who gave which field, so it is asked.

use serde_json::{Value, json};

use super::context::KubeContext;
use super::manifest::Manifest;
use super::state::ObjectState;
use crate::client::kubernetes::{Address, Apply, uid};
use crate::engine::Intent;
use crate::sdk::Result;
use crate::sdk::claims::Differing;

/// On an object that one holder made anew: the uids that its other holders still have on record.
pub(super) const FORMER_UIDS: &str = "ctl-former-uids";

/// Whether `live` is the object that had this uid, or one that a fellow holder has made in its place.
pub(super) fn descends_from(live: &Value, former: &str) -> bool {
    let noted = live["metadata"]["annotations"][FORMER_UIDS].as_str().unwrap_or_default();
    uid(live) == former || noted.split(',').any(|one| one == former)
}

/// What one instance would apply to an object.
struct Request<'a> {
    kube: &'a KubeContext<'a>,
    address: &'a Address,
    body: &'a Value,
}

impl Differing<ObjectState> for Request<'_> {
    async fn fields(&self, theirs: &ObjectState) -> Result<Vec<String>> {
        let own = self.kube.state_at(self.address)?;
        let manager = own.map_or_else(|| self.kube.own_manager(), |own| own.manager);
        let how = Apply { manager: &manager, force: false, dry_run: true };
        let conflict = match self.kube.cluster.apply(self.address, self.body, how).await {
            Err(error) if error.is_field_conflict() => error,
            Err(error) if !error.is_refusal() => return Err(error.cannot("compare", self.address)),
            // The real apply explains any other refusal.
            _ => return Ok(Vec::new()),
        };
        let with_them = format!("conflict with {:?}", theirs.manager);
        let causes = conflict.causes().iter().filter(|cause| cause.message.starts_with(&with_them));
        Ok(causes.map(|cause| cause.field.trim_start_matches('.').into()).collect())
    }
}

impl KubeContext<'_> {
    /// An object that holds data is claimed under one of two identities.
    fn identities(&self, address: &Address) -> Vec<crate::state::Identity> {
        let forms: &[bool] = if address.holds_data() { &[false, true] } else { &[false] };
        forms.iter().map(|is_adopted| self.identity(address, *is_adopted)).collect()
    }

    /// Call under the object's lock.
    pub async fn join(&self, manifest: &Manifest, address: &Address) -> Result<()> {
        let request = Request { kube: self, address, body: &manifest.request(address)? };
        for identity in self.identities(address) {
            self.claims().join(&identity, &request).await?;
        }
        Ok(())
    }

    /// Call under the object's lock, before leaving it. Holders that know it by an earlier uid would take it for a
    /// stranger's, and never delete it.
    pub async fn introduce_to_others(&self, state: &ObjectState) -> Result<()> {
        let (address, others) = (&state.address, self.claims().of_others(&self.identity_of(state))?);
        let own = state.written.as_ref().map(|written| &written.uid);
        let mut former: Vec<_> = others.into_iter().filter_map(|other| Some(other.written?.uid)).collect();
        former.retain(|theirs| Some(theirs) != own);
        if former.is_empty() {
            return Ok(());
        }
        let Some(live) = self.cluster.read(address).await? else { return Ok(()) };
        let is_own = own.is_none_or(|own| descends_from(&live, own));
        if !is_own || former.iter().all(|theirs| descends_from(&live, theirs)) {
            return Ok(());
        }
        let mut note = json!({"apiVersion": address.api_version, "kind": address.kind});
        note["metadata"] =
            json!({"name": address.name, "uid": uid(&live), "annotations": {FORMER_UIDS: former.join(",")}});
        let how = Apply { manager: FORMER_UIDS, force: true, dry_run: false };
        self.cluster.apply(address, &note, how).await.map_err(|error| error.cannot("hand over", address))?;
        Ok(())
    }

    /// `fields` are the request that the instance would apply.
    pub async fn intent_on(&self, address: &Address, fields: Value) -> Result<Intent> {
        let mut disputes = Vec::new();
        for identity in self.identities(address) {
            disputes.extend(self.claims().disputes(&identity, &Request { kube: self, address, body: &fields }).await?);
        }
        let identity = self.identity(address, self.state_at(address)?.is_some_and(|state| state.is_adopted));
        Ok(Intent { identity, name: address.to_string(), fields, is_exclusive: false, disputes })
    }
}
