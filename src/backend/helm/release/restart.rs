//! A release whose first install never ended well. To Helm a second try is an upgrade, which runs none of the install
//! hooks. So its history is dropped, and it is installed again over the objects that hold data.

use serde::Deserialize;

use super::Release;
use super::state::ReleaseState;
use super::status::{Phase, Status};
use crate::client::kubernetes::{Address, Method, is_terminating};
use crate::engine::Level;
use crate::sdk::Result;
use crate::sdk::encoding::escape;
use crate::sdk::environment::variable;
use crate::sdk::json::{items_at, text_at};
use crate::sdk::wait::Interval;

/// A revision, as `helm history` lists it.
#[derive(Deserialize)]
pub(super) struct Past {
    pub revision: u64,
    pub status: Phase,
}

/// The objects in which Helm keeps revisions, by their plural. `None` if it is told to use a database.
fn storage() -> Option<&'static str> {
    match variable("HELM_DRIVER").as_deref() {
        None | Some("secret" | "secrets") => Some("secrets"),
        Some("configmap" | "configmaps") => Some("configmaps"),
        _ => None,
    }
}

/// A generated password may be what opens a claim's data.
fn is_kept(address: &Address) -> bool {
    address.holds_data() || address.kind == "Secret"
}

impl Release {
    pub(super) async fn has_never_deployed(&self, state: &ReleaseState, status: &Status) -> Result<bool> {
        if state.left.is_some() || !matches!(status.phase, Phase::Failed | Phase::PendingInstall) || storage().is_none()
        {
            return Ok(false);
        }
        let history: Vec<Past> = self.command("history").json().await?;
        Ok(history.iter().all(|past| !matches!(past.status, Phase::Deployed | Phase::Superseded)))
    }

    /// Afterwards Helm knows no such release. What is kept stays in `state`, and Helm adopts it.
    pub(super) async fn restart(&self, state: &mut ReleaseState, status: &Status) -> Result<()> {
        let message = format!("{} has never been deployed, so it is installed again, with its hooks", self.place);
        self.context().log(Level::Info, message);
        self.track(state, Some(status)).await?;
        self.claim_as_busy(state).await?;
        let mut going = state.addresses.clone();
        going.retain(|address| !is_kept(address));
        for address in &going {
            self.delete_if_own(address).await?;
        }
        // A hook's Job that failed would be in the way of its next run.
        let mut hooks = status.hooks();
        hooks.retain(|hook| ["Job", "Pod"].contains(&hook.kind()));
        for hook in self.objects(hooks).await? {
            if let Some((address, live)) = hook.address.zip(hook.live)
                && live["metadata"]["annotations"]["helm.sh/hook"].is_string()
            {
                self.delete(&address, &live).await?;
                going.push(address);
            }
        }
        let mut poll = self.context().poll(Interval::millis(50, 1000), Some(self.helm.limit));
        for address in going {
            while self.cluster.read(&address).await?.is_some_and(|live| is_terminating(&live)) {
                poll.wait(format!("waiting for {address} to go")).await?;
            }
        }
        self.drop_history().await?;
        self.claim(state).await
    }

    async fn drop_history(&self) -> Result<()> {
        let Some(plural) = storage() else { return Ok(()) };
        let collection = format!("/api/v1/namespaces/{}/{plural}", escape(&self.place.namespace));
        let selector = escape(&format!("owner=helm,name={}", self.place.name));
        let listed = self.cluster.send(Method::GET, &format!("{collection}?labelSelector={selector}"), None).await;
        for revision in items_at(&listed.map_err(|error| error.cannot("read", &self.place))?, "/items") {
            let path = format!("{collection}/{}", escape(text_at(revision, "/metadata/name")));
            match self.cluster.send(Method::DELETE, &path, None).await {
                Err(error) if error.code() != Some(404) => return Err(error.cannot("drop the history of", &self.place)),
                _ => {}
            }
        }
        Ok(())
    }
}
