//! Objects that Helm loses track of. An upgrade compares only with the last revision that worked, and an uninstall reads
//! only the last one of all, so a revision that failed in between leaves objects behind.

use serde_json::{Value, json};

use super::Release;
use super::manifest::is_kept;
use super::state::ReleaseState;
use super::status::Status;
use crate::client::kubernetes::{self, Address, Method};
use crate::engine::Level;
use crate::sdk::Result;

impl Release {
    /// Notes the objects of a revision that is about to be superseded.
    pub(super) async fn track(&self, state: &mut ReleaseState, status: Option<&Status>) -> Result<()> {
        for document in status.map(Status::documents).unwrap_or_default() {
            let address = self.cluster.address_of(&document.body, &self.place.namespace).await?;
            let address = address.filter(|address| !address.name.is_empty() && !state.addresses.contains(address));
            state.addresses.extend(address);
        }
        Ok(())
    }

    /// Deletes what was noted, is not in the `current` revision, and is still the release's own.
    pub(super) async fn prune(&self, state: &mut ReleaseState, current: Option<&Status>) -> Result<()> {
        let mut kept = ReleaseState::default();
        self.track(&mut kept, current).await?;
        let current = kept.addresses;
        let strays = state.addresses.iter().filter(|noted| !current.iter().any(|kept| kept.is_same(noted)));
        let deletions: Vec<_> = strays.map(|stray| self.delete_stray(stray)).collect();
        futures::future::try_join_all(deletions).await?;
        state.addresses = current;
        Ok(())
    }

    async fn delete_stray(&self, address: &Address) -> Result<()> {
        if self.delete_if_own(address).await? {
            self.context().log(Level::Info, format!("deleting {address}, which a failed upgrade left behind"));
        }
        Ok(())
    }

    /// Tells whether it was.
    pub(super) async fn delete_if_own(&self, address: &Address) -> Result<bool> {
        let Some(live) = self.cluster.read(address).await? else { return Ok(false) };
        let marks = &live["metadata"]["annotations"];
        let is_own = marks["meta.helm.sh/release-name"] == *self.place.name
            && marks["meta.helm.sh/release-namespace"] == *self.place.namespace;
        if !is_own || is_kept(&live) || kubernetes::is_terminating(&live) {
            return Ok(false);
        }
        self.delete(address, &live).await.map(|()| true)
    }

    pub(super) async fn delete(&self, address: &Address, live: &Value) -> Result<()> {
        let options = json!({"propagationPolicy": "Background", "preconditions": {"uid": kubernetes::uid(live)}});
        match self.cluster.send(Method::DELETE, &address.path(), Some(&options)).await {
            Err(error) if error.code() != Some(404) => Err(error.cannot("delete", address)),
            _ => Ok(()),
        }
    }
}
