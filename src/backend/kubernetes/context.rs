//! One operation on one instance: its cluster, its manifests, and the runtime properties that show its objects.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::account;
use super::manifest::{self, Manifest, OBJECTS, PROPERTY, StoredAt};
use super::setup::Source;
use super::spec::Spec;
use crate::client::kubernetes::{self, Address, AddressWait, Cluster, is_built_in};
use crate::engine::{Context, lock};
use crate::sdk::{Error, Result};
use crate::topology::InstanceId;
use crate::topology::python::is_truthy;

/// An object as the server gave it.
pub(super) type Object = Arc<Value>;

/// An operation's context, with what the node asks for and the cluster that it is in.
pub(super) struct KubeContext<'a> {
    pub context: &'a Context,
    pub spec: Spec,
    pub cluster: Cluster,
}

/// What each instance's last write returned, in the order of its manifests, so that its next step need not read it again.
#[derive(Default)]
struct Returned(Mutex<HashMap<InstanceId, Vec<Option<Object>>>>);

impl<'a> KubeContext<'a> {
    pub async fn open(context: &'a Context, mut spec: Spec) -> Result<KubeContext<'a>> {
        let cluster = kubernetes::open(context, spec.properties.get("client_config"), &Default::default()).await?;
        if spec.setup.source.is_own() {
            spec.options.namespace.get_or_insert_with(|| cluster.default_namespace().into());
        }
        let kube = KubeContext { context, spec, cluster };
        kube.claim_imported().await?;
        Ok(kube)
    }

    pub fn waits_for_address(&self) -> bool {
        let gets_none = self.spec.setup.source.is_own() && self.cluster.is_local();
        !gets_none && self.spec.setup.address_wait.under(self.context.settings()) == AddressWait::Wait
    }

    pub async fn manifests(&self) -> Result<Vec<Manifest>> {
        let mut manifests = manifest::load(self.context, &self.spec).await?;
        manifests.extend(self.implied_namespace(&manifests).await?);
        Ok(manifests)
    }

    /// `None` if the cluster does not serve its kind, or not yet.
    pub async fn locate(&self, manifest: &Manifest) -> Result<Option<Address>> {
        let Manifest { api_version, kind, namespace, .. } = manifest;
        let stated = if api_version.is_empty() { "v1" } else { api_version };
        match self.cluster.resolve(stated, kind, namespace, manifest.name()).await? {
            None if api_version.is_empty() => self.cluster.find_kind(|_| true, kind, namespace, manifest.name()).await,
            found => Ok(found),
        }
    }

    /// Why `locate` found nothing.
    pub async fn unserved(&self, manifest: &Manifest) -> Error {
        let Manifest { api_version, kind, .. } = manifest;
        let place = if api_version.is_empty() { String::new() } else { format!(" in `{api_version}`") };
        let error = Error::fatal(format!("the cluster does not serve the kind `{kind}`{place}"));
        match self.cluster.find_kind(|_| true, kind, "", "").await {
            Ok(Some(served)) => error.advise(format!("it is served in `{}`", served.api_version)),
            _ if is_built_in(api_version) && !api_version.is_empty() => error,
            _ => error.advise("is its CustomResourceDefinition installed?"),
        }
    }

    /// Offers the next step what a write returned, unless a script or another file could come in between.
    pub fn pass_on(&self, objects: Option<Vec<Option<Object>>>) {
        let this = self.context.this();
        let is_plain = !self.spec.is_overridden && self.spec.setup.has_only_plain_steps(self.context);
        let returned = self.context.cache::<Returned>();
        match objects {
            Some(objects) if is_plain => lock(&returned.0).insert(this.id().clone(), objects),
            _ => lock(&returned.0).remove(this.id()),
        };
    }

    pub fn take_returned(&self) -> Vec<Option<Object>> {
        lock(&self.context.cache::<Returned>().0).remove(self.context.this().id()).unwrap_or_default()
    }

    /// The object as it was last stored, or null.
    pub fn stored(&self, manifest: &Manifest) -> Value {
        let record = self.context.this().record();
        let found = match &manifest.stored_at {
            StoredAt::Property(name) => record.runtime_properties.get(*name),
            StoredAt::Document(key) => record.runtime_properties.get(PROPERTY).and_then(|documents| documents.get(key)),
            StoredAt::Object(key) => record.runtime_properties.get(OBJECTS).and_then(|objects| objects.get(key)),
            StoredAt::Nowhere => None,
        };
        found.cloned().unwrap_or_default()
    }

    /// Stores the objects that there are. With `is_all`, documents that have left their files are dropped.
    pub fn store(&self, manifests: &[Manifest], objects: &[Option<Object>], is_all: bool) -> Result<()> {
        let this = self.context.this();
        let mut properties = this.runtime_properties();
        let property = if self.spec.setup.source == Source::Paths { OBJECTS } else { PROPERTY };
        if let Some(Value::Object(documents)) = properties.get_mut(property)
            && is_all
            && matches!(self.spec.setup.source, Source::File | Source::Files | Source::Paths)
        {
            let is_kept = |key: &String, one: &Manifest| matches!(&one.stored_at, StoredAt::Document(own) | StoredAt::Object(own) if own == key);
            documents.retain(|key, _| manifests.iter().any(|manifest| is_kept(key, manifest)));
        }
        for (manifest, object) in manifests.iter().zip(objects) {
            let Some(object) = object else { continue };
            let stored = stored_form(manifest, object);
            match &manifest.stored_at {
                StoredAt::Property(name) => {
                    properties.insert((*name).into(), stored);
                }
                StoredAt::Document(key) | StoredAt::Object(key) => {
                    match properties.entry(property).or_insert(Value::Null) {
                        Value::Object(documents) => {
                            documents.insert(key.clone(), stored);
                        }
                        other => *other = json!({key: stored}),
                    }
                }
                StoredAt::Nowhere => {}
            }
            account::publish(self, object, &mut properties);
        }
        if properties != this.record().runtime_properties {
            this.update_runtime_properties(|old| old.extend(properties))?;
        }
        Ok(())
    }
}

pub(super) fn stored_form(manifest: &Manifest, object: &Value) -> Value {
    if matches!(manifest.stored_at, StoredAt::Object(_)) {
        return kubernetes::without_copy_of_secret(object.clone());
    }
    let mut stored = kubernetes::stored_form(object);
    if let Some((name, fields)) = manifest.token_secret.as_ref().zip(stored.as_object_mut())
        && !fields.get("secrets").is_some_and(is_truthy)
    {
        fields.insert("secrets".into(), json!([{"name": name}]));
    }
    stored
}
