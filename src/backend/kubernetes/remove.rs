//! Deletes objects: all of an instance's, or those that have left its manifests.

use futures::future::join_all;
use serde_json::json;

use super::account;
use super::apply::AT_ONCE;
use super::context::{KubeContext, Object};
use super::holders::descends_from;
use super::manifest::{OBJECTS, PROPERTY, rank};
use super::spec::Spec;
use super::state::{ObjectState, is_imported};
use crate::client::kubernetes::{Method, group_of, is_built_in, is_terminating, uid};
use crate::engine::{Context, Level};
use crate::sdk::{Error, Result};
use crate::workflow::operation::{DELETE, is_run_by_install};

/// The API server refuses to delete these namespaces.
const PERMANENT: [&str; 3] = ["default", "kube-system", "kube-public"];

/// Whether the operation goes by its manifests rather than by the record: it is part of installing, it names
/// objects of its own, or the node has no step that would have recorded any.
fn goes_by_name(context: &Context, spec: &Spec) -> bool {
    !spec.flags.is_external
        && (is_run_by_install(context.operation())
            || spec.is_overridden && context.operation() != DELETE
            || !spec.setup.writes_at_install(context))
}

/// Spares an uninstall a cluster in which there is nothing to delete, and which may be gone.
pub(super) fn has_nothing_to_do(context: &Context, spec: &Spec) -> Result<bool> {
    let has_imported_objects = is_imported(context) && !spec.flags.is_external;
    Ok(!has_imported_objects && !goes_by_name(context, spec) && context.claims::<ObjectState>().all()?.is_empty())
}

impl KubeContext<'_> {
    pub async fn delete(&self) -> Result<()> {
        self.cluster.pin_identity(self.context)?;
        self.pass_on(None);
        let is_installing = is_run_by_install(self.context.operation());
        if !goes_by_name(self.context, &self.spec) {
            self.remove(self.claimed()?).await?;
            self.context.this().update_runtime_properties(|properties| {
                properties
                    .retain(|name, _| ![PROPERTY, OBJECTS].contains(&name.as_str()) && !account::is_published(name));
            })?;
            return Ok(());
        }
        let mut named = Vec::new();
        for address in self.addresses(&self.manifests().await?).await?.into_iter().flatten() {
            self.set_removed_on_purpose(&address, is_installing).await?;
            named.push(self.state_at(&address)?.unwrap_or(ObjectState::at(address)));
        }
        self.remove(named).await
    }

    pub async fn prune(&self, dropped: Vec<ObjectState>) -> Result<()> {
        let identities: Vec<_> = dropped.iter().map(|state| self.identity_of(state)).collect();
        self.claims().require_consent(&identities)?;
        for state in &dropped {
            self.context.log(Level::Info, format!("removing {}, which is no longer in the blueprint", state.address));
        }
        if !dropped.is_empty() {
            self.context.flush().await?;
        }
        self.remove(dropped).await
    }

    /// Those that hold data, and that nothing else would keep.
    pub fn losses(&self, dropped: &[ObjectState]) -> Result<Vec<String>> {
        let mut losses = Vec::new();
        for state in dropped.iter().filter(|state| state.address.holds_data()) {
            if !self.has_other_owner(state)? {
                losses.push(state.address.to_string());
            }
        }
        Ok(losses)
    }

    /// Each rank is gone before the next begins, so that an operator outlives the objects whose finalizers it clears.
    async fn remove(&self, mut doomed: Vec<ObjectState>) -> Result<()> {
        let rank = |state: &ObjectState| rank(&state.address.api_version, &state.address.kind);
        doomed.sort_by_key(rank);
        doomed.reverse();
        let ranks: Vec<_> = doomed.chunk_by(|one, other| rank(one) == rank(other)).collect();
        for peers in ranks {
            let mut dying = Vec::new();
            for batch in peers.chunks(AT_ONCE) {
                for (state, sent) in batch.iter().zip(join_all(batch.iter().map(|state| self.let_go(state))).await) {
                    dying.extend(sent?.map(|object| (state, object)));
                }
            }
            self.until_gone(dying.iter().map(|(state, object)| (state.address.clone(), object.clone())).collect())
                .await?;
            dying.iter().try_for_each(|(state, _)| self.release(state))?;
        }
        Ok(())
    }

    /// Deletes it if it is this instance's to delete. Gives the object if it has yet to go, and else releases it.
    async fn let_go(&self, state: &ObjectState) -> Result<Option<Object>> {
        let address = &state.address;
        let _guard = self.lock(address).await?;
        self.introduce_to_others(state).await?;
        if self.context.leave_to_others(&self.identity_of(state)).await? {
            return Ok(None);
        }
        if address.kind == "Namespace" && PERMANENT.contains(&address.name.as_str()) {
            self.context.log(Level::Info, format!("keeping {address}, which is part of the cluster"));
        } else if state.is_adopted && !self.context.has_consent() {
            let message = format!("keeping {address}, which was adopted and holds data; `--yes` would have deleted it");
            self.context.log(Level::Warning, message);
        } else if let Some(dying) = self.send_delete(state).await? {
            return Ok(Some(dying));
        }
        self.release(state).map(|()| None)
    }

    /// Gives the object if it has yet to go.
    pub async fn send_delete(&self, state: &ObjectState) -> Result<Option<Object>> {
        let (options, own_uid) = (&self.spec.options, state.written.as_ref().map(|written| &written.uid));
        let mut body = json!({
            "apiVersion": "v1",
            "kind": "DeleteOptions",
            "preconditions": {"uid": own_uid},
            "gracePeriodSeconds": options.grace_period_seconds,
            // The server's own default would leave the pods of a Job or a ReplicationController behind.
            "propagationPolicy": options.propagation_policy.as_deref().filter(|policy| !policy.is_empty()).unwrap_or("Background"),
        });
        let mut address = state.address.clone();
        loop {
            let error = match self.cluster.send(Method::DELETE, &address.path(), Some(&body)).await {
                Ok(object) => return Ok(is_terminating(&object).then(|| object.into())),
                Err(error) if error.missing().is_some() => return Ok(None),
                Err(error) => error,
            };
            match error.code() {
                // The path is not served. The object is gone with its kind, unless only the version has changed.
                Some(404) => {
                    let namespace = address.namespace.as_deref().unwrap_or_default();
                    let is_in_group = |version: &str| group_of(version) == address.group();
                    match self.cluster.find_kind(is_in_group, &address.kind, namespace, &address.name).await? {
                        Some(moved) if moved != address => address = moved,
                        Some(_) if is_built_in(&address.api_version) => {
                            return Err(error.cannot("delete", &address));
                        }
                        _ => return Ok(None),
                    }
                }
                Some(409) => match self.cluster.read(&address).await? {
                    Some(live) if own_uid.is_some_and(|own| !descends_from(&live, own)) => {
                        let message =
                            format!("keeping {address}: something else has made it anew since it was installed");
                        self.context.log(Level::Warning, message);
                        return Ok(None);
                    }
                    Some(live) if own_uid.is_some() && body["preconditions"]["uid"] != uid(&live) => {
                        body["preconditions"]["uid"] = uid(&live).into();
                    }
                    Some(live) if !is_terminating(&live) => return Err(Error::transient(error.message())),
                    live => return Ok(live),
                },
                _ => return Err(error.cannot("delete", &address)),
            }
        }
    }
}
