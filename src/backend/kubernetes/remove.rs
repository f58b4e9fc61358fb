//! Deletes objects: all of an instance's, or those that have left its manifests.

use futures::future::join_all;
use serde_json::json;

use super::account;
use super::apply::AT_ONCE;
use super::held::{Held, has_writing_step, is_imported};
use super::manifest::{PROPERTY, rank};
use super::node::{Node, Object};
use super::spec::Spec;
use crate::client::kubernetes::{Method, group_of, is_built_in, is_terminating, uid};
use crate::engine::{Context, Failure, Level, Result};
use crate::workflow::operation::{DELETE, is_run_by_install};

/// The API server refuses to delete these namespaces.
const PERMANENT: [&str; 3] = ["default", "kube-system", "kube-public"];

/// Whether the operation goes by its manifests rather than by the record: it is part of installing, it names
/// objects of its own, or the node has no step that would have recorded any.
fn goes_by_name(context: &Context, spec: &Spec) -> bool {
    !spec.flags.is_external
        && (is_run_by_install(context.operation())
            || spec.is_overridden && context.operation() != DELETE
            || !has_writing_step(context, None))
}

/// Spares an uninstall a cluster in which there is nothing to delete, and which may be gone.
pub(super) fn has_nothing_to_do(context: &Context, spec: &Spec) -> bool {
    let is_inherited = is_imported(context) && !spec.flags.is_external;
    !is_inherited
        && !goes_by_name(context, spec)
        && context.this().record().resources.keys().all(|identity| !identity.as_str().starts_with("kubernetes:"))
}

impl Node<'_> {
    pub async fn delete(&self) -> Result<()> {
        self.cluster.pin_identity(self.context)?;
        self.pass_on(None);
        let is_installing = is_run_by_install(self.context.operation());
        if !goes_by_name(self.context, &self.spec) {
            self.remove(self.held()).await?;
            return self.context.this().update_runtime_properties(|properties| {
                properties.retain(|name, _| name != PROPERTY && !account::is_published(name));
            });
        }
        let mut named = Vec::new();
        for address in self.addresses(&self.manifests().await?).await?.into_iter().flatten() {
            self.set_removed_on_purpose(&address, is_installing).await?;
            named.push(self.held_at(&address).unwrap_or(Held::at(address)));
        }
        self.remove(named).await
    }

    pub async fn prune(&self, dropped: Vec<Held>) -> Result<()> {
        let losses = self.losses(&dropped)?;
        if !losses.is_empty() && !self.context.has_consent() {
            return Err(Failure::needs_consent(&losses));
        }
        for held in &dropped {
            self.context.log(Level::Info, format!("removing {}, which is no longer in the blueprint", held.address));
        }
        if !dropped.is_empty() {
            self.context.flush().await?;
        }
        self.remove(dropped).await
    }

    /// Those that hold data, and that nothing else would keep.
    pub fn losses(&self, dropped: &[Held]) -> Result<Vec<String>> {
        let mut losses = Vec::new();
        for held in dropped.iter().filter(|held| held.address.holds_data()) {
            if self.context.other_owners(&self.identity_of(held))?.is_empty() {
                losses.push(held.address.to_string());
            }
        }
        Ok(losses)
    }

    /// Each rank is gone before the next begins, so that an operator outlives the objects whose finalizers it clears.
    async fn remove(&self, mut doomed: Vec<Held>) -> Result<()> {
        let rank = |held: &Held| rank(&held.address.api_version, &held.address.kind);
        doomed.sort_by_key(rank);
        doomed.reverse();
        let ranks: Vec<_> = doomed.chunk_by(|one, other| rank(one) == rank(other)).collect();
        for peers in ranks {
            let mut dying = Vec::new();
            for batch in peers.chunks(AT_ONCE) {
                for (held, sent) in batch.iter().zip(join_all(batch.iter().map(|held| self.let_go(held))).await) {
                    dying.extend(sent?.map(|object| (held, object)));
                }
            }
            self.until_gone(dying.iter().map(|(held, object)| (held.address.clone(), object.clone())).collect())
                .await?;
            dying.iter().try_for_each(|(held, _)| self.release(held))?;
        }
        Ok(())
    }

    /// Deletes it if it is this instance's to delete. Gives the object if it has yet to go, and else releases it.
    async fn let_go(&self, held: &Held) -> Result<Option<Object>> {
        let address = &held.address;
        let _turn = self.turn(address).await;
        if self.context.leave_to_others(&self.identity_of(held)).await? {
            return Ok(None);
        }
        if address.kind == "Namespace" && PERMANENT.contains(&address.name.as_str()) {
            self.context.log(Level::Info, format!("keeping {address}, which is part of the cluster"));
        } else if held.is_adopted && !self.context.has_consent() {
            let message = format!("keeping {address}, which was adopted and holds data; `--yes` would have deleted it");
            self.context.log(Level::Warning, message);
        } else if let Some(dying) = self.send_delete(held).await? {
            return Ok(Some(dying));
        }
        self.release(held).map(|()| None)
    }

    /// Gives the object if it has yet to go.
    pub async fn send_delete(&self, held: &Held) -> Result<Option<Object>> {
        let (options, own_uid) = (&self.spec.options, held.written.as_ref().map(|written| &written.uid));
        let body = json!({
            "apiVersion": "v1",
            "kind": "DeleteOptions",
            "preconditions": {"uid": own_uid},
            "gracePeriodSeconds": options.grace_period_seconds,
            // The server's own default would leave the pods of a Job or a ReplicationController behind.
            "propagationPolicy": options.propagation_policy.as_deref().filter(|policy| !policy.is_empty()).unwrap_or("Background"),
        });
        let mut address = held.address.clone();
        loop {
            let error = match self.cluster.send(Method::DELETE, &address.path(), Some(&body)).await {
                Ok(object) => return Ok(is_terminating(&object).then(|| object.into())),
                Err(error) if error.missing().is_some() => return Ok(None),
                Err(error) => error,
            };
            match error.code() {
                // The path is not served. The object is gone with its kind, unless only the version has changed.
                Some(404) => {
                    let named = (
                        address.kind.as_str(),
                        address.namespace.as_deref().unwrap_or_default(),
                        address.name.as_str(),
                    );
                    match self.cluster.search(|version| group_of(version) == address.group(), named).await? {
                        Some(moved) if moved != address => address = moved,
                        Some(_) if is_built_in(&address.api_version) => {
                            return Err(error.during("delete", &address));
                        }
                        _ => return Ok(None),
                    }
                }
                Some(409) => {
                    return match self.cluster.get(&address).await? {
                        Some(live) if own_uid.is_some_and(|own| own != uid(&live)) => {
                            let message =
                                format!("keeping {address}: something else has made it anew since it was installed");
                            self.context.log(Level::Warning, message);
                            Ok(None)
                        }
                        Some(live) if !is_terminating(&live) => Err(Failure::Transient(error.message().into())),
                        live => Ok(live),
                    };
                }
                _ => return Err(error.during("delete", &address)),
            }
        }
    }
}
