//! Compares manifests with the cluster, changing nothing: for `plan`, for `install`, and for `check_drift`.

use serde_json::{Value, json};

use super::apply::{UPDATE_MANAGER, fields, is_disposable, is_immutable};
use super::context::{KubeContext, Object, stored_form};
use super::manifest::Manifest;
use super::state::ObjectState;
use crate::blueprint::quoted;
use crate::client::kubernetes::{self, Address, Apply, is_terminating, uid};
use crate::engine::{FieldDiff, Preview};
use crate::sdk::Result;
use crate::workflow::converge::Change;

/// How an object stands against its manifest.
enum Finding {
    Same,
    Missing,
    /// It is to be written. There are no diffs if it is only to be put on record.
    Differs(Vec<FieldDiff>),
    /// A Job or a Pod that is to be made anew, and why.
    Spoilt(String),
}

impl KubeContext<'_> {
    pub async fn preview(&self) -> Result<Preview> {
        let manifests = self.wanted().await?;
        let addresses = self.addresses(&manifests).await?;
        self.refuse_renaming(&addresses)?;
        let is_alone = manifests.len() == 1;
        let exists = self.context.this().record().state.exists();
        let mut preview = Preview::default();
        let mut changed = Vec::new();
        let mut all = Vec::new();
        let mut of_readers = Vec::new();
        for (manifest, address) in manifests.iter().zip(&addresses) {
            let name = address.as_ref().map_or_else(|| manifest.to_string(), Address::to_string);
            all.push(name.clone());
            let finding = match address {
                Some(address) => self.examine(manifest, address, &mut preview).await?,
                None => Finding::Missing,
            };
            let was_made = match address {
                Some(address) => self.state_at(address)?.is_some(),
                None => false,
            };
            if let (Finding::Differs(diffs), Some(address)) = (&finding, address)
                && address.is_configuration()
                && diffs.iter().any(|diff| ["data", "binaryData"].iter().any(|part| diff.path.starts_with(part)))
            {
                of_readers.extend(self.cluster.foresee_readers(self.context, address).await?);
            }
            let (change, diffs) = match finding {
                Finding::Same => continue,
                Finding::Missing if was_made => {
                    (Change::InPlace, vec![remark(&name, "is missing, and is created again")])
                }
                Finding::Missing if manifest.is_external && !self.spec.flags.create_if_missing => {
                    (Change::InPlace, vec![remark(&name, "is external, and is waited for")])
                }
                Finding::Missing if !exists && is_alone => (Change::InPlace, contents(manifest, address.as_ref())),
                Finding::Missing => (Change::InPlace, vec![remark(&name, "is created")]),
                Finding::Differs(mut diffs) if !was_made && !manifest.is_external => {
                    diffs.insert(0, remark(&name, "exists already, and is taken over"));
                    (Change::InPlace, diffs)
                }
                Finding::Differs(diffs) if is_alone => (Change::InPlace, diffs),
                Finding::Differs(diffs) => {
                    let named = |diff: FieldDiff| FieldDiff { path: format!("{name}: {}", diff.path), ..diff };
                    (Change::InPlace, diffs.into_iter().map(named).collect())
                }
                Finding::Spoilt(why) => {
                    let change = if is_alone { Change::Replace } else { Change::InPlace };
                    (change, vec![remark(&name, &format!("is replaced, since {why}"))])
                }
            };
            preview.change = preview.change.max(change);
            preview.diffs.extend(diffs);
            changed.push(name);
        }
        let dropped = self.dropped(&addresses)?;
        preview.destroys = self.losses(&dropped)?;
        for name in dropped.iter().map(|state| state.address.to_string()) {
            preview.change = preview.change.max(Change::InPlace);
            preview.diffs.push(remark(&name, "is deleted"));
            changed.push(name);
        }
        preview.diffs.extend(of_readers);
        for stale in self.stale_workloads().await? {
            preview.change = preview.change.max(Change::InPlace);
            preview.diffs.push(stale.remark());
            changed.extend(Some(stale.address.to_string()).filter(|name| !changed.contains(name)));
        }
        preview.summary = summary(if changed.is_empty() { &all } else { &changed });
        Ok(preview)
    }

    /// An `update` among the install steps. On an object of the node's own, `create` has judged it already.
    pub async fn preview_update(&self) -> Result<Option<Preview>> {
        let mut preview = Preview::default();
        let mut names = Vec::new();
        for manifest in self.wanted().await?.iter().filter(|manifest| manifest.is_external) {
            let Some(address) = self.locate(manifest).await? else { continue };
            let Some(live) = self.look(&address, None).await? else { continue };
            let written =
                self.cluster.preview_apply(&address, &manifest.request(&address)?, &self.update_manager()).await?;
            preview.diffs.extend(kubernetes::diffs("", &live, &written));
            names.push(address.to_string());
        }
        preview.change = if preview.diffs.is_empty() { Change::None } else { Change::InPlace };
        Ok((!names.is_empty()).then(|| Preview { summary: summary(&names), ..preview }))
    }

    /// What has changed since the objects were last read, and, unless they are external, against their manifests.
    pub async fn drift(&self) -> Result<Value> {
        let mut drift = Vec::new();
        for manifest in self.manifests().await? {
            let Some(address) = self.locate(&manifest).await? else {
                drift.push(format!("{manifest} is missing"));
                continue;
            };
            let state = self.state_at(&address)?;
            let live = self.look(&address, state.as_ref()).await?;
            let since_read =
                live.as_ref().map(|live| kubernetes::diffs("", &self.stored(&manifest), &stored_form(&manifest, live)));
            let is_set = |diff: &FieldDiff| diff.old.iter().chain(&diff.new).any(|value| !value.is_null());
            let since_read: Vec<_> = since_read.into_iter().flatten().filter(is_set).collect();
            let diffs = match self.compare(&manifest, &address, state.as_ref(), live.as_deref()).await? {
                Finding::Missing => {
                    drift.push(format!("{address} is missing"));
                    continue;
                }
                Finding::Differs(diffs) if !manifest.is_external && !since_read.is_empty() => diffs,
                Finding::Same | Finding::Differs(_) if !manifest.is_external => continue,
                _ => since_read,
            };
            if !diffs.is_empty() {
                drift.push(format!("{address} differs in {}", quoted(diffs.iter().map(|diff| &diff.path))));
            }
        }
        Ok(if drift.is_empty() { Value::Null } else { drift.join("; ").into() })
    }

    /// From the watch cache, but never older than this instance's last write.
    pub async fn look(&self, address: &Address, state: Option<&ObjectState>) -> Result<Option<Object>> {
        let written = state.and_then(|state| state.written.as_ref());
        self.cluster.read_cached(address, written.map_or(0, |written| written.version)).await
    }

    /// Also notes what the instance would claim.
    async fn examine(&self, manifest: &Manifest, address: &Address, preview: &mut Preview) -> Result<Finding> {
        let state = self.state_at(address)?;
        let live = self.look(address, state.as_ref()).await?.filter(|live| !is_terminating(live));
        if !manifest.is_external {
            let intent = self.intent(address, state.as_ref(), live.as_deref())?;
            if live.is_some() && state.is_none() {
                self.refuse_existing(&intent)?;
            }
            preview.resources.push(self.identity_of(&intent));
        }
        self.compare(manifest, address, state.as_ref(), live.as_deref()).await
    }

    async fn compare(
        &self,
        manifest: &Manifest,
        address: &Address,
        state: Option<&ObjectState>,
        live: Option<&Value>,
    ) -> Result<Finding> {
        if self.is_removed_on_purpose(address) && self.context.this().record().state.exists() {
            return Ok(Finding::Same);
        }
        let Some(live) = live else {
            return Ok(if self.is_spent(manifest, state) { Finding::Same } else { Finding::Missing });
        };
        if manifest.is_external {
            let is_known = state.is_none() && uid(&self.stored(manifest)) == uid(live);
            return Ok(if is_known { Finding::Same } else { Finding::Differs(vec![]) });
        }
        let is_renewable = state.is_some() && is_disposable(address);
        if is_renewable && self.has_failed(live) {
            return Ok(Finding::Spoilt("it has failed".into()));
        }
        let written = state.and_then(|state| state.written_from(manifest));
        if written.is_some_and(|written| written.matches(live)) {
            return Ok(Finding::Same);
        }

        let manifest = manifest.with(written.map_or(&Value::Null, |written| &written.additions));
        let request = self.request_over(&manifest, address, state, Some(live)).await?;
        let intent = self.intent(address, state, Some(live))?;
        let how = Apply { manager: &intent.manager, force: true, dry_run: true };
        let diffs = match self.dry_run(&intent, &request, Some(live)).await? {
            Ok(object) => kubernetes::diffs("", live, &object),
            Err(error) if is_renewable && is_immutable(&error) => {
                return Ok(Finding::Spoilt(format!("{} cannot be changed", fields(&error))));
            }
            Err(error) => return Err(self.rejection(address, error)),
        };
        let is_recorded = state.is_some_and(|state| state.written.as_ref().is_none_or(|last| last.uid == uid(live)));
        let is_same = diffs.is_empty() || written.is_some() && self.is_updated_by_nodes(address, &request, how).await;
        Ok(if is_same && is_recorded { Finding::Same } else { Finding::Differs(diffs) })
    }

    /// Whether the only fields in dispute are those that other nodes' `update` operations set.
    async fn is_updated_by_nodes(&self, address: &Address, request: &Value, how: Apply<'_>) -> bool {
        self.cluster.apply(address, request, Apply { force: false, ..how }).await.is_err_and(|error| {
            !error.causes().is_empty() && error.causes().iter().all(|cause| cause.message.contains(UPDATE_MANAGER))
        })
    }
}

/// The fields of an object that is to be created, less those that its name has said.
fn contents(manifest: &Manifest, address: Option<&Address>) -> Vec<FieldDiff> {
    let Some(request) = address.and_then(|address| manifest.request(address).ok()) else { return Vec::new() };
    let mut blank = json!({"apiVersion": request["apiVersion"], "kind": request["kind"], "spec": {}, "data": {}});
    blank["metadata"] = json!({"name": request["metadata"]["name"], "namespace": request["metadata"]["namespace"]});
    let mut diffs = kubernetes::diffs("", &blank, &request);
    diffs.retain(|diff| diff.new.is_some());
    diffs
}

/// A line of a plan about a whole object.
fn remark(name: &str, what: &str) -> FieldDiff {
    FieldDiff { path: format!("{name} {what}"), old: None, new: None }
}

fn summary(names: &[String]) -> String {
    const MOST: usize = 3;
    match names.split_at_checked(MOST).filter(|(_, more)| !more.is_empty()) {
        Some((first, more)) => format!("{} and {} more", first.join(", "), more.len()),
        None => names.join(", "),
    }
}
