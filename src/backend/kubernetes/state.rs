//! The record of the objects that an instance made or adopted, which is all that it ever deletes.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::context::KubeContext;
use super::holders::descends_from;
use super::manifest::{Manifest, PROPERTY};
use crate::client::kubernetes::{self, Address, Readiness, is_built_in};
use crate::engine::{Context, ResourceGuard};
use crate::sdk::Result;
use crate::sdk::claims::{Claims, Description, Managed};
use crate::sdk::json::{entries, get, text_at};
use crate::state::{Digest, Identity};

pub(super) const MANAGER: &str = "ctl";

/// What is kept of one object. It is stored, so it is part of the state format.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ObjectState {
    pub address: Address,
    /// The operation that applies it.
    pub step: String,
    /// The field manager that it is applied as.
    pub manager: String,
    /// It holds data, and was there before any deployment.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_adopted: bool,
    /// For a token's Secret, the ServiceAccount that it goes with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    /// `None` while a write is under way, since that may make a new object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub written: Option<Written>,
}

/// What the last write sent and returned. While neither has changed, no dry run is needed.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Written {
    pub uid: String,
    pub version: u64,
    pub manifest: Digest,
    pub content: Digest,
    /// What `update` merged into the manifest, which lasts until that is edited.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub additions: Value,
    /// The manifest's own count, which an autoscaler may have changed since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replicas: Option<i64>,
    /// It is a Job, and was seen to complete.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_completed: bool,
}

impl Written {
    pub fn new(manifest: &Manifest, additions: Value, object: &Value) -> Written {
        let (uid, version) = (kubernetes::uid(object).into(), kubernetes::version(object));
        let (content, replicas) = (content_digest(object), manifest.replicas());
        Written { uid, version, manifest: manifest.digest(), content, additions, replicas, has_completed: false }
    }

    pub fn matches(&self, object: &Value) -> bool {
        self.uid == kubernetes::uid(object)
            && (self.version == kubernetes::version(object) || self.content == content_digest(object))
    }
}

fn content_digest(object: &Value) -> Digest {
    let mut content = Value::from(kubernetes::content(object));
    content.sort_all_objects();
    Digest::of(content.to_string().as_bytes())
}

impl Managed for ObjectState {
    const SCHEME: &'static str = "kubernetes:";
}

impl ObjectState {
    /// An object of which nothing is known but where it is.
    pub fn at(address: Address) -> ObjectState {
        ObjectState {
            address,
            step: String::new(),
            manager: MANAGER.into(),
            is_adopted: false,
            account: None,
            written: None,
        }
    }

    /// The last write, if it was of this very manifest.
    pub fn written_from(&self, manifest: &Manifest) -> Option<&Written> {
        self.written.as_ref().filter(|written| written.manifest == manifest.digest())
    }
}

/// Whether it came from Cloudify, and its objects are not on record yet.
pub(super) fn is_imported(context: &Context) -> bool {
    context.this().is_imported() && !kubernetes::is_pinned(context.this())
}

impl KubeContext<'_> {
    pub fn claims(&self) -> Claims<'_, ObjectState> {
        self.context.claims()
    }

    /// An adopted object goes by another identity, so that whoever shares it next can tell that ctl did not make it.
    pub fn identity(&self, address: &Address, is_adopted: bool) -> Identity {
        let namespace = address.namespace.as_deref().unwrap_or_default();
        let identity = self.cluster.identity(address.group(), &address.kind, namespace, &address.name);
        if is_adopted { identity.adopted() } else { identity }
    }

    pub fn identity_of(&self, state: &ObjectState) -> Identity {
        self.identity(&state.address, state.is_adopted)
    }

    /// All that the instance claims in this cluster.
    pub fn claimed(&self) -> Result<Vec<ObjectState>> {
        let mut claimed = self.claims().all()?;
        claimed.retain(|claim| claim.identity == self.identity_of(&claim.state));
        Ok(claimed.into_iter().map(|claim| claim.state).collect())
    }

    /// The instance's claim on an object, whether it made the object or adopted it.
    pub fn state_at(&self, address: &Address) -> Result<Option<ObjectState>> {
        match self.claims().get(&self.identity(address, false))? {
            None => self.claims().get(&self.identity(address, true)),
            made => Ok(made),
        }
    }

    pub fn has_other_owner(&self, state: &ObjectState) -> Result<bool> {
        Ok(self.claims().other_owner(&self.identity_of(state))?.is_some())
    }

    /// The intent to write an object, given what is there now if that was looked at.
    pub fn intent(&self, address: &Address, before: Option<&ObjectState>, live: Option<&Value>) -> Result<ObjectState> {
        let is_adopted = match live {
            Some(live) if address.holds_data() => self.is_adopted(address, before, live)?,
            _ => false,
        };
        let manager = match before {
            Some(before) => before.manager.clone(),
            None => self.new_manager(&self.identity(address, is_adopted))?,
        };
        Ok(ObjectState {
            step: self.context.operation().into(),
            manager,
            is_adopted,
            ..ObjectState::at(address.clone())
        })
    }

    /// Whether no deployment made the object that is there now.
    fn is_adopted(&self, address: &Address, before: Option<&ObjectState>, live: &Value) -> Result<bool> {
        if let Some(before) = before
            && before.written.as_ref().is_none_or(|last| descends_from(live, &last.uid))
        {
            return Ok(before.is_adopted);
        }
        Ok(self.claims().other_owner(&self.identity(address, false))?.is_none())
    }

    /// An apply removes the fields that its manager set before, so nodes that share an object cannot share a manager.
    /// But a node carries on as the one that it succeeds, and as its own other instances.
    fn new_manager(&self, identity: &Identity) -> Result<String> {
        let this = self.context.this();
        for (peer, state) in self.claims().peers(identity)? {
            // An instance that is leaving is not enough: the other instances of its node may still use its manager.
            let has_node_left = this.definition.revision.topology.node(peer.node()).is_none();
            if peer.node() == this.node() || has_node_left || self.context.is_moving(peer.id(), identity) {
                return Ok(state.manager);
            }
        }
        Ok(match self.claims().other_owner(identity)? {
            Some(_) => self.own_manager(),
            None => MANAGER.into(),
        })
    }

    /// For an object that others hold already.
    pub fn own_manager(&self) -> String {
        format!("{MANAGER}:{:.50}:{:.50}", self.context.deployment_id(), self.context.this().node())
    }

    /// Durable after `flush`.
    pub fn record(&self, state: &ObjectState) -> Result<()> {
        let address = &state.address;
        let mut within = self.cluster.within(address.namespace.as_deref());
        if !is_built_in(&address.api_version) {
            let definition = format!("{}.{}", address.plural, address.group());
            within.push(self.cluster.identity("apiextensions.k8s.io", "CustomResourceDefinition", "", &definition));
        }
        if let Some((namespace, account)) = address.namespace.as_ref().zip(state.account.as_ref()) {
            within.push(self.cluster.identity("", "ServiceAccount", namespace, account));
        }
        let mut also_known_as = Vec::new();
        if address.holds_data() {
            // What lives inside it may have been made by a user who knows the cluster by another name.
            also_known_as = self.context.spellings(&self.identity(address, false));
            also_known_as.retain(|name| *name != self.identity_of(state));
        }
        let description =
            Description { name: address.to_string(), holds_data: address.holds_data(), within, also_known_as };
        self.claims().amend(&self.identity_of(state), state, description)?;
        let outdated = self.identity(address, !state.is_adopted);
        if self.claims().get(&outdated)?.is_some() {
            self.claims().release(&outdated)?;
        }
        Ok(())
    }

    pub fn release(&self, state: &ObjectState) -> Result<()> {
        self.claims().release(&self.identity_of(state))
    }

    /// What this step applied once, and no manifest names now.
    pub fn dropped(&self, wanted: &[Option<Address>]) -> Result<Vec<ObjectState>> {
        let call = self.context.call();
        if call.link.is_some() || !call.extra_inputs.is_empty() {
            return Ok(Vec::new());
        }
        let is_own = |step: &str| {
            step == call.key.operation || !self.spec.setup.has_writing_step(self.context, |name| name == step)
        };
        let mut dropped = self.claimed()?;
        dropped.retain(|state| !wanted.iter().flatten().any(|one| one.is_same(&state.address)) && is_own(&state.step));
        Ok(dropped)
    }

    /// Keeps one node from deleting an object just as another takes it over.
    pub async fn lock(&self, address: &Address) -> Result<ResourceGuard> {
        Ok(self.context.lock(self.identity(address, false)).await?)
    }

    fn removal_note(&self, address: &Address) -> String {
        format!("removed {}", self.identity(address, false))
    }

    /// Whether an install step deleted it, as a blueprint does with a smoke test.
    pub fn is_removed_on_purpose(&self, address: &Address) -> bool {
        self.context.deployment_note(&self.removal_note(address)).is_some()
    }

    pub async fn set_removed_on_purpose(&self, address: &Address, is_so: bool) -> Result<()> {
        if self.is_removed_on_purpose(address) == is_so {
            return Ok(());
        }
        Ok(self.context.set_deployment_note(&self.removal_note(address), is_so.then_some(true.into())).await?)
    }

    /// Whether it is a Job that has run, and so is not missed once it is gone.
    pub fn is_spent(&self, manifest: &Manifest, state: Option<&ObjectState>) -> bool {
        let is_complete = || {
            let stored = self.stored(manifest);
            stored.is_object() && kubernetes::readiness(&stored) == Readiness::Ready
        };
        let written = state.filter(|state| state.address.kind == "Job").and_then(|state| state.written_from(manifest));
        written.is_some_and(|written| !self.spec.flags.awaits_readiness || written.has_completed || is_complete())
    }

    /// A Job may be gone before the node's other objects are ready, and must not run twice for that.
    pub fn note_completion(&self, address: &Address) -> Result<()> {
        let Some(mut state) = self.state_at(address)?.filter(|_| address.kind == "Job") else { return Ok(()) };
        state.written.iter_mut().for_each(|written| written.has_completed = true);
        self.record(&state)
    }

    /// Puts on record, as the deployment's own, the objects that Cloudify stored.
    pub async fn claim_imported(&self) -> Result<()> {
        if !is_imported(self.context) || self.spec.flags.is_external {
            return Ok(());
        }
        let properties = self.context.this().runtime_properties();
        let stored = properties.iter().filter(|(name, _)| *name == PROPERTY || name.ends_with("_response"));
        let documents = entries(get(&properties, PROPERTY));
        for (_, object) in stored.chain(documents).filter(|(_, object)| object["metadata"]["name"].is_string()) {
            let api_version = [text_at(object, "/api_version"), text_at(object, "/apiVersion")].concat();
            let kind = text_at(object, "/kind");
            let (namespace, name) = (text_at(object, "/metadata/namespace"), text_at(object, "/metadata/name"));
            if let Some(address) = self.cluster.resolve(&api_version, kind, namespace, name).await?
                && self.state_at(&address)?.is_none()
            {
                self.record(&ObjectState::at(address))?;
            }
        }
        Ok(())
    }
}
