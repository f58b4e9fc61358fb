//! The record of the objects that an instance made or adopted, which is all that it ever deletes.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::OwnedMutexGuard;

use super::manifest::{Manifest, PROPERTY};
use super::node::Node;
use super::{Task, Verb};
use crate::client::kubernetes::{self, Address, Readiness, is_built_in};
use crate::engine::{Context, Result};
use crate::sdk::json::text_at;
use crate::state::{Digest, Identity, Resource};

pub(super) const MANAGER: &str = "ctl";

/// Stored as a resource's handle, so it is part of the state format.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Held {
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

/// What the last write sent and returned. While both still hold, no dry run is needed.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Written {
    pub uid: String,
    pub version: u64,
    pub manifest: Digest,
    pub content: Digest,
    /// What `update` merged into the manifest, which lasts until that is edited.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub additions: Value,
}

impl Written {
    pub fn new(manifest: Digest, additions: Value, object: &Value) -> Written {
        let (uid, version) = (kubernetes::uid(object).into(), kubernetes::version(object));
        Written { uid, version, manifest, content: content_digest(object), additions }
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

impl Held {
    /// An object of which nothing is known but where it is.
    pub fn at(address: Address) -> Held {
        Held { address, step: String::new(), manager: MANAGER.into(), is_adopted: false, account: None, written: None }
    }

    /// The last write, if it was of this very manifest.
    pub fn written_from(&self, manifest: &Manifest) -> Option<&Written> {
        self.written.as_ref().filter(|written| written.manifest == manifest.digest())
    }
}

/// Whether one of the node's operations by this name, or with `None` by any name, writes objects.
pub(super) fn has_writing_step(context: &Context, name: Option<&str>) -> bool {
    context.this().definition.template().all_operations().any(|(own, operation)| {
        name.map_or(crate::workflow::operation::is_run_by_install(own), |name| name == own)
            && matches!(Task::of(operation), Some(Task::Objects(_, Verb::Create | Verb::Update)))
    })
}

/// Whether it came from Cloudify, and its objects are not on record yet.
pub(super) fn is_imported(context: &Context) -> bool {
    context.this().is_imported() && !kubernetes::is_pinned(context.this())
}

impl Node<'_> {
    /// An adopted object goes by another identity, so that whoever shares it next can tell that ctl did not make it.
    pub fn identity(&self, address: &Address, is_adopted: bool) -> Identity {
        let namespace = address.namespace.as_deref().unwrap_or_default();
        let identity = self.cluster.identity(address.group(), &address.kind, namespace, &address.name);
        if is_adopted { format!("{identity}#adopted").into() } else { identity }
    }

    pub fn identity_of(&self, held: &Held) -> Identity {
        self.identity(&held.address, held.is_adopted)
    }

    /// All that the instance holds in this cluster.
    pub fn held(&self) -> Vec<Held> {
        let record = self.context.this().record();
        let read = |(identity, resource): (&Identity, &Resource)| {
            Held::deserialize(&resource.handle).ok().filter(|held| self.identity_of(held) == *identity)
        };
        record.resources.iter().filter_map(read).collect()
    }

    pub fn held_at(&self, address: &Address) -> Option<Held> {
        let record = self.context.this().record();
        let resource =
            [false, true].iter().find_map(|adopted| record.resources.get(&self.identity(address, *adopted)))?;
        Held::deserialize(&resource.handle).ok()
    }

    /// The intent to write an object, given what is there now if that was looked at.
    pub fn intent(&self, address: &Address, before: Option<&Held>, live: Option<&Value>) -> Result<Held> {
        let is_adopted = match (live.filter(|_| address.holds_data()), before) {
            (None, _) => false,
            (Some(live), Some(held)) if held.written.as_ref().is_none_or(|last| last.uid == kubernetes::uid(live)) => {
                held.is_adopted
            }
            (Some(_), _) => self.context.other_owners(&self.identity(address, false))?.is_empty(),
        };
        let manager = match before {
            Some(held) => held.manager.clone(),
            None => self.new_manager(&self.identity(address, is_adopted))?,
        };
        Ok(Held { step: self.context.operation().into(), manager, is_adopted, ..Held::at(address.clone()) })
    }

    /// An apply removes the fields that its manager set before, so nodes that share an object cannot share a manager.
    /// But a node carries on as the one that it succeeds, and as its own other instances.
    fn new_manager(&self, identity: &Identity) -> Result<String> {
        let (this, deployment) = (self.context.this(), self.context.deployment_id());
        let holders = self.context.other_owners(identity)?;
        let own = holders.iter().filter(|holder| holder.deployment == *deployment);
        let kin = own.filter_map(|holder| this.other(&holder.instance)).find(|other| {
            other.node() == this.node() || this.definition.revision.topology.node(other.node()).is_none()
        });
        Ok(match kin.and_then(|other| Held::deserialize(&other.record().resources.get(identity)?.handle).ok()) {
            Some(held) => held.manager,
            None if holders.is_empty() => MANAGER.into(),
            None => format!("{MANAGER}:{deployment:.50}:{:.50}", this.node()),
        })
    }

    /// Durable after `flush`.
    pub fn record(&self, held: &Held) -> Result<()> {
        let address = &held.address;
        let mut within = self.cluster.within(address.namespace.as_deref());
        if !is_built_in(&address.api_version) {
            let definition = format!("{}.{}", address.plural, address.group());
            within.push(self.cluster.identity("apiextensions.k8s.io", "CustomResourceDefinition", "", &definition));
        }
        if let Some((namespace, account)) = address.namespace.as_ref().zip(held.account.as_ref()) {
            within.push(self.cluster.identity("", "ServiceAccount", namespace, account));
        }
        let also_known_as = held.is_adopted.then(|| self.identity(address, false)).into_iter().collect();
        let (description, holds_data) = (address.to_string(), address.holds_data());
        let resource = Resource { description, handle: json!(held), holds_data, within, also_known_as };
        self.context.amend(&self.identity_of(held), resource)?;
        let other = self.identity(address, !held.is_adopted);
        if self.context.this().record().resources.contains_key(&other) { self.context.release(&other) } else { Ok(()) }
    }

    pub fn release(&self, held: &Held) -> Result<()> {
        self.context.release(&self.identity_of(held))
    }

    /// What this step applied once, and no manifest names now.
    pub fn dropped(&self, wanted: &[Option<Address>]) -> Vec<Held> {
        let call = self.context.call();
        let is_own = |step: &str| step == call.key.operation || !has_writing_step(self.context, Some(step));
        let mut held = if call.link.is_none() && call.extra_inputs.is_empty() { self.held() } else { vec![] };
        held.retain(|held| !wanted.iter().flatten().any(|one| one.is_same(&held.address)) && is_own(&held.step));
        held
    }

    /// Keeps one node from deleting an object just as another takes it over.
    pub async fn turn(&self, address: &Address) -> OwnedMutexGuard<()> {
        self.context.lock(self.identity(address, false)).await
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
        self.context.set_deployment_note(&self.removal_note(address), is_so.then_some(true.into())).await
    }

    /// Whether it is a Job that has run, and so is not missed once it is gone.
    pub fn is_spent(&self, manifest: &Manifest, held: Option<&Held>) -> bool {
        let is_complete = || {
            let stored = self.stored(manifest);
            stored.is_object() && kubernetes::readiness(&stored) == Readiness::Ready
        };
        held.is_some_and(|held| held.address.kind == "Job" && held.written_from(manifest).is_some())
            && (!self.spec.flags.awaits_readiness || is_complete())
    }

    /// Puts on record, as the deployment's own, the objects that Cloudify stored.
    pub async fn hold_imported(&self) -> Result<()> {
        if !is_imported(self.context) || self.spec.flags.is_external {
            return Ok(());
        }
        let properties = self.context.this().runtime_properties();
        let stored = properties.iter().filter(|(name, _)| *name == PROPERTY || name.ends_with("_response"));
        let documents = properties.get(PROPERTY).and_then(Value::as_object).into_iter().flatten();
        for (_, object) in stored.chain(documents).filter(|(_, object)| object["metadata"]["name"].is_string()) {
            let api_version = [text_at(object, "/api_version"), text_at(object, "/apiVersion")].concat();
            let named =
                (text_at(object, "/kind"), text_at(object, "/metadata/namespace"), text_at(object, "/metadata/name"));
            let address = self.cluster.address(&api_version, named.0, named.1, named.2).await?;
            if let Some(address) = address.filter(|address| self.held_at(address).is_none()) {
                self.record(&Held::at(address))?;
            }
        }
        Ok(())
    }
}
