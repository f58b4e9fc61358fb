//! Creates and updates objects, by server-side apply.

use std::time::Duration;

use futures::FutureExt;
use futures::future::join_all;
use serde_json::Value;

use super::context::{KubeContext, Object};
use super::manifest::Manifest;
use super::state::{MANAGER, ObjectState, Written};
use crate::blueprint::quoted;
use crate::client::kubernetes::{
    self, Address, ApiError, Applied, Apply, Readiness, is_account_token, is_built_in, is_terminating,
};
use crate::engine::Level;
use crate::sdk::wait::Interval;
use crate::sdk::{Error, Result};
use crate::state::Digest;

/// How many of one node's requests are in flight.
pub(super) const AT_ONCE: usize = 16;
/// How long a namespace or a kind may take to appear: blueprints often leave out the relationship that orders them.
const APPEARANCE_DEADLINE: Duration = Duration::from_secs(15);
/// Between attempts to write one object.
const PAUSES: Interval = Interval::millis(20, 1000);
/// Followed by a node's name, the manager of what `update` writes to an external object.
pub(super) const UPDATE_MANAGER: &str = "ctl-update-";

/// How one attempt to write an object ended.
enum Attempt {
    Done(Option<Object>),
    /// Something that it needs may be on the way.
    Lacks(String),
    /// Something is in the way, and is going.
    Blocked(String),
}

/// Whether the server refused to change a field that can only be set at creation.
pub(super) fn is_immutable(error: &ApiError) -> bool {
    const SIGNS: [&str; 4] = ["immutable", "may not change", "cannot change", "updates to "];
    error.code() == Some(422) && SIGNS.iter().any(|sign| error.message().contains(sign))
}

/// These run once and hold nothing, so an edit or a failure makes a new one.
pub(super) fn is_disposable(address: &Address) -> bool {
    is_built_in(&address.api_version) && matches!(address.kind.as_str(), "Job" | "Pod")
}

pub(super) fn fields(error: &ApiError) -> String {
    let fields = error.causes().iter().map(|cause| cause.field.trim_start_matches('.'));
    quoted(fields.collect::<indexmap::IndexSet<_>>())
}

impl KubeContext<'_> {
    pub async fn create(&self) -> Result<()> {
        let manifests = self.wanted().await?;
        self.cluster.pin_identity(self.context)?;
        if self.spec.flags.refuses_renaming {
            self.refuse_renaming(&self.addresses(&manifests).await?)?;
        }
        let before = self.versions()?;
        let mut objects = self.write_all(&manifests, None).await?;
        self.store(&manifests, &objects, !self.spec.is_overridden)?;
        self.prune(self.dropped(&self.addresses(&manifests).await?)?).boxed().await?;
        self.restart_stale(&manifests, &mut objects, before == self.versions()?).boxed().await?;
        self.pass_on(Some(objects));
        Ok(())
    }

    /// Changes with each object that is made, edited or deleted.
    fn versions(&self) -> Result<Vec<Option<Digest>>> {
        Ok(self.claimed()?.into_iter().map(|state| state.written.map(|written| written.manifest)).collect())
    }

    pub async fn update(&self) -> Result<()> {
        let (manifests, additions) = (self.manifests().await?, &self.spec.additions);
        if !additions.is_null() && !manifests.iter().any(|manifest| manifest.takes(additions)) {
            return Err(Error::fatal(
                "the changes must have the `kind` and `metadata.name` of one of the node's objects",
            ));
        }
        self.cluster.pin_identity(self.context)?;
        let objects = self.write_all(&manifests, Some(additions)).await?;
        self.store(&manifests, &objects, false)?;
        self.pass_on(Some(objects));
        Ok(())
    }

    /// The manifests of a `create`, whose additions are part of them.
    pub async fn wanted(&self) -> Result<Vec<Manifest>> {
        let mut manifests = self.manifests().await?;
        for manifest in manifests.iter_mut().filter(|manifest| manifest.takes(&self.spec.additions)) {
            *manifest = manifest.with(&self.spec.additions).into_owned();
        }
        Ok(manifests)
    }

    pub async fn addresses(&self, manifests: &[Manifest]) -> Result<Vec<Option<Address>>> {
        let mut addresses = Vec::with_capacity(manifests.len());
        for manifest in manifests {
            addresses.push(self.locate(manifest).await?);
        }
        Ok(addresses)
    }

    pub fn refuse_renaming(&self, wanted: &[Option<Address>]) -> Result<()> {
        if !self.spec.flags.refuses_renaming {
            return Ok(());
        }
        let Some(old) = self.dropped(wanted)?.into_iter().find(|state| state.written.is_some()) else { return Ok(()) };
        for new in wanted.iter().flatten() {
            if self.state_at(new)?.is_none() {
                let message = format!("{} would become {new}, but `allow_node_redefinition` is false", old.address);
                return Err(Error::fatal(message));
            }
        }
        Ok(())
    }

    /// By rank, then configuration before the pods that start with it, then in the order written. Neighbours of one
    /// kind go together. `additions` are those of an update.
    async fn write_all(&self, manifests: &[Manifest], additions: Option<&Value>) -> Result<Vec<Option<Object>>> {
        let mut order: Vec<_> = manifests.iter().enumerate().collect();
        order.sort_by_key(|(_, manifest)| (manifest.rank(), !manifest.is_configuration()));
        let alike = order.chunk_by(|(_, one), (_, other)| one.kind == other.kind && one.rank() == other.rank());
        let batches: Vec<_> = alike.flat_map(|run| run.chunks(AT_ONCE)).collect();
        let mut objects = vec![None; manifests.len()];
        for batch in batches {
            let written = join_all(batch.iter().map(|(_, manifest)| self.write(manifest, additions))).await;
            for ((at, _), object) in batch.iter().zip(written) {
                objects[*at] = object?;
            }
        }
        Ok(objects)
    }

    pub async fn write(&self, manifest: &Manifest, additions: Option<&Value>) -> Result<Option<Object>> {
        let mut poll = self.context.poll(PAUSES, None);
        let mut lacking_since = None;
        loop {
            let attempt = match self.locate(manifest).await? {
                Some(address) if manifest.is_external => {
                    self.write_external(manifest, &address, additions).boxed().await?
                }
                Some(address) => self.write_own(manifest, &address, additions).boxed().await?,
                None if manifest.api_version.is_empty() || !is_built_in(&manifest.api_version) => {
                    Attempt::Lacks(format!("the kind `{}`", manifest.kind))
                }
                None => return Err(self.unserved(manifest).await),
            };
            match attempt {
                Attempt::Done(object) => return Ok(object),
                Attempt::Lacks(what) => {
                    let since = *lacking_since.get_or_insert(poll.elapsed());
                    if poll.elapsed().saturating_sub(since) > APPEARANCE_DEADLINE {
                        return Err(match self.locate(manifest).await? {
                            Some(address) => Error::fatal(format!("cannot apply {address}"))
                                .because(format!("{what} does not exist")),
                            None => self.unserved(manifest).await,
                        });
                    }
                    poll.wait(format!("waiting for {what} to exist")).await?;
                }
                Attempt::Blocked(why) => poll.wait(why).await?,
            }
        }
    }

    async fn write_external(
        &self,
        manifest: &Manifest,
        address: &Address,
        additions: Option<&Value>,
    ) -> Result<Attempt> {
        if let Some(state) = self.state_at(address)? {
            self.release(&state)?;
        }
        let live = match self.cluster.read(address).await? {
            None if self.spec.flags.create_if_missing => None,
            None => Some(self.until_it_exists(address).await?),
            live => live,
        };
        let applied = match (live, additions) {
            (Some(live), None) => return self.settled(address, live).await,
            (Some(_), Some(additions)) => {
                let how = Apply { manager: &self.update_manager(), force: true, dry_run: false };
                self.cluster.apply(address, &manifest.with(additions).request(address)?, how).await
            }
            (None, _) => {
                self.context.flush().await?;
                self.apply(address, &manifest.request(address)?, MANAGER).await
            }
        };
        match applied {
            Ok(applied) => self.settled(address, applied.object).await,
            Err(error) => self.refused(address, error),
        }
    }

    pub fn update_manager(&self) -> String {
        format!("{UPDATE_MANAGER}{:.100}", self.context.this().node())
    }

    async fn write_own(&self, manifest: &Manifest, address: &Address, additions: Option<&Value>) -> Result<Attempt> {
        if additions.is_none()
            && let Some(before) = self.state_at(address)?
            && let Some(last) = before.written_from(manifest)
            && let Some(live) = self.look(address, Some(&before)).await?
            && last.matches(&live)
            && !self.has_failed(&live)
        {
            return self.settled(address, live).await;
        }
        let _guard = self.lock(address).await?;
        self.join(&manifest.with(additions.unwrap_or(&Value::Null)), address).await?;
        let before = self.state_at(address)?;
        let last = before.as_ref().and_then(|before| before.written_from(manifest));
        let is_spent = self.is_spent(manifest, before.as_ref());
        // The reply to an apply tells whether the object was new, so most are not read first.
        let must_look = is_spent || address.holds_data() || self.spec.flags.refuses_existing && before.is_none();
        let mut live = None;
        if let Some(before) = &before {
            if before.written.is_none() && self.context.this().is_imported() {
                self.apply_as_imported(before).await;
            }
            live = self.manage_alone(before).await?;
        }
        if live.is_none() && must_look {
            live = self.cluster.read(address).await?;
        }
        match &live {
            None if is_spent => return Ok(Attempt::Done(None)),
            Some(live) if is_terminating(live) => return self.outwait(address, live.clone()).await,
            _ => {}
        }
        let mut state = self.intent(address, before.as_ref(), live.as_deref())?;
        state.account = manifest.account();
        if live.is_some() && before.is_none() {
            self.refuse_existing(&state)?;
        }
        if let Some(before) = before.as_ref().filter(|before| additions.is_some() && !before.step.is_empty()) {
            state.step.clone_from(&before.step);
        }
        let additions = additions.or(last.map(|last| &last.additions)).filter(|additions| manifest.takes(additions));
        let additions = additions.cloned().unwrap_or_default();
        let request = self.request_over(&manifest.with(&additions), address, before.as_ref(), live.as_deref()).await?;
        // What is only put back as it was is nothing new to its readers.
        let is_restored = last.is_some_and(|last| last.additions == additions) && live.is_none();
        let changed = if is_restored { &[] } else { std::slice::from_ref(address) };
        let marked = self.cluster.mark_readers(self.context, changed).await?;
        let attempt = self.write_claimed(manifest, &request, state, before.as_ref(), additions).await?;
        self.cluster.confirm_readers(self.context, marked).await?;
        Ok(attempt)
    }

    /// Records the intent `state`, applies, and records the result. `before` is the record that it replaces.
    async fn write_claimed(
        &self,
        manifest: &Manifest,
        request: &Value,
        mut state: ObjectState,
        before: Option<&ObjectState>,
        additions: Value,
    ) -> Result<Attempt> {
        let address = &state.address.clone();
        self.set_removed_on_purpose(address, false).await?;
        self.record(&state)?;
        self.context.flush().await?;
        let applied = self.apply(address, request, &state.manager).await;
        let is_renewable = before.is_some() && is_disposable(address);
        let Applied { mut object, is_new } = match applied {
            Ok(applied) => applied,
            Err(error) if is_renewable && is_immutable(&error) => {
                return self.renew(state, &format!("{} cannot be changed", fields(&error))).await;
            }
            Err(error) => {
                match before {
                    Some(before) if error.is_refusal() => self.record(before)?,
                    None if error.is_refusal() => self.release(&state)?,
                    _ => {}
                }
                return self.refused(address, error);
            }
        };
        if is_terminating(&object) {
            return self.outwait(address, object).await;
        }
        if is_renewable && !is_new && self.has_failed(&object) {
            return self.renew(state, "it has failed").await;
        }
        if !is_new && before.is_none() && !self.has_other_owner(&state)? {
            let fate =
                if state.is_adopted { "only `ctl uninstall --yes` deletes it" } else { "uninstall will delete it" };
            self.context.log(Level::Warning, format!("adopted {address}, which already existed; {fate}"));
        }
        // An object that was there before, or has just been given new fields, may share some with their first author.
        if !is_new && let Some(now) = self.manage_alone(&state).await? {
            object = now;
        }
        let replicas = manifest.with(&additions).replicas();
        state.written = Some(Written { replicas, ..Written::new(manifest, additions, &object) });
        self.record(&state)?;
        self.settled(address, object).await
    }

    /// For an object that exists, and that this instance does not claim.
    pub fn refuse_existing(&self, intent: &ObjectState) -> Result<()> {
        if self.spec.flags.refuses_existing && self.claims().peers(&self.identity_of(intent))?.is_empty() {
            return Err(Error::fatal(format!("{} already exists, and `use_if_exists` is false", intent.address)));
        }
        Ok(())
    }

    pub fn has_failed(&self, object: &Value) -> bool {
        self.spec.flags.awaits_readiness && matches!(kubernetes::readiness(object), Readiness::Failed(_))
    }

    /// A CRD and a token are of no use until they are filled in, whether or not the node waits for readiness.
    async fn settled(&self, address: &Address, object: Object) -> Result<Attempt> {
        let is_awaited = address.kind == "CustomResourceDefinition" || is_account_token(&object);
        let object =
            if is_awaited { self.until_ready(vec![(address.clone(), object)]).await?.pop() } else { Some(object) };
        Ok(Attempt::Done(object))
    }

    async fn outwait(&self, address: &Address, dying: Object) -> Result<Attempt> {
        self.until_gone(vec![(address.clone(), dying)]).await?;
        Ok(Attempt::Blocked(format!("creating {address}")))
    }

    async fn renew(&self, state: ObjectState, why: &str) -> Result<Attempt> {
        let address = &state.address;
        self.context.log(Level::Info, format!("replacing {address}, since {why}"));
        match self.send_delete(&state).await? {
            Some(dying) => self.outwait(address, dying).await,
            None => Ok(Attempt::Blocked(format!("creating {address}"))),
        }
    }

    fn refused(&self, address: &Address, error: ApiError) -> Result<Attempt> {
        let namespace = format!("Namespace {}", address.namespace.as_deref().unwrap_or_default());
        Ok(match error.code() {
            Some(403) if error.causes().iter().any(|cause| cause.reason == "NamespaceTerminating") => {
                Attempt::Blocked(format!("waiting for {namespace}, which is being deleted"))
            }
            Some(403) if error.message().contains("error looking up service account") => {
                Attempt::Lacks("its ServiceAccount".into())
            }
            Some(404) if error.missing() == Some("namespaces") => Attempt::Lacks(namespace),
            Some(404 | 405) => Attempt::Lacks(format!("the kind `{}`", address.kind)),
            _ => return Err(self.rejection(address, error)),
        })
    }

    pub fn rejection(&self, address: &Address, error: ApiError) -> Error {
        if !is_immutable(&error) {
            return error.cannot("apply", address);
        }
        let loss = if address.holds_data() { ", and loses its data" } else { "" };
        // The server's message quotes values.
        let cause = if address.kind == "Secret" { "it cannot be changed" } else { error.message() };
        Error::fatal(format!("{} of {address} is immutable", fields(&error)))
            .because(format!("{cause:.400}"))
            .advise(format!("`ctl install --replace {}` makes it anew{loss}", self.context.this().node()))
    }
}
