//! The objects that a node describes, and the request that each becomes.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::files::{self, Origin};
use super::setup::Source;
use super::spec::{Spec, is_default_false};
use super::{account, fitting, paths};
use crate::client::kubernetes::images::{built_images, put_images};
use crate::client::kubernetes::{Address, SET_BY_SERVER, is_account_token, is_built_in};
use crate::engine::Context;
use crate::sdk::json::{fields, text_at};
use crate::sdk::{Error, Result};
use crate::state::Digest;
use crate::topology::Values;
use crate::topology::python::is_truthy;

const AUTOMOUNT: &str = "automountServiceAccountToken";
/// Type defaults put these, empty, on kinds that have no such field.
const DEFAULTED: [&str; 11] = [
    "spec",
    "data",
    "stringData",
    "type",
    "rules",
    "roleRef",
    "subjects",
    "parameters",
    "provisioner",
    "secrets",
    "imagePullSecrets",
];

/// Where among the runtime properties an object is stored.
#[derive(Clone, PartialEq)]
pub(super) enum StoredAt {
    Property(&'static str),
    /// Under this key of `kubernetes`.
    Document(String),
    /// Under this key of `objects`.
    Object(String),
    Nowhere,
}

pub(super) const PROPERTY: &str = "kubernetes";
pub(super) const OBJECTS: &str = "objects";

/// One object, as the blueprint describes it.
#[derive(Clone)]
pub(super) struct Manifest {
    /// A mapping with a name, as written.
    body: Value,
    pub stored_at: StoredAt,
    pub namespace: String,
    /// Empty if the cluster's preferred version is meant, should the core group lack the kind.
    pub api_version: String,
    /// The kind, or the resource's plural.
    pub kind: String,
    pub is_external: bool,
    /// The token Secret that a ServiceAccount is stored as listing.
    pub token_secret: Option<String>,
    /// For one from a file.
    pub origin: Option<Origin>,
}

pub(super) async fn load(context: &Context, spec: &Spec) -> Result<Vec<Manifest>> {
    let mut manifests = match spec.setup.source {
        Source::Token => return account::shared_cluster_manifests(context, spec),
        Source::Inline | Source::Mapped => vec![inline(context, spec)?],
        Source::File | Source::Files => from_files(context, spec).await?,
        Source::Paths => paths::manifests(context, spec).await?,
        Source::Namespace => Vec::new(),
    };
    let images = built_images(context);
    manifests.iter_mut().for_each(|manifest| put_images(&mut manifest.body, &images));
    account::add_expected_secrets(context, spec, &mut manifests)?;
    Ok(manifests)
}

fn inline(context: &Context, spec: &Spec) -> Result<Manifest> {
    let given = spec.property("definition").as_object();
    let mut body = given.cloned().ok_or_else(|| Error::fatal("the definition must be a mapping"))?;
    if !spec.is_overridden && is_default_false(context, &["definition", AUTOMOUNT]) {
        body.shift_remove(AUTOMOUNT);
    }
    let manifest = Manifest::new(body.into(), StoredAt::Property(PROPERTY), spec, "the definition");
    let mut manifest = manifest.map_err(|error| error.at_word("metadata"))?;
    if manifest.api_version == "v1" {
        manifest.api_version.clear();
    }
    if manifest.kind.is_empty() {
        // `V1Secret` and `V1beta1Ingress` are a version and a kind.
        let payload = text_at(spec.property("api_mapping"), "/create/payload").strip_prefix('V');
        let of_payload = payload.map(|class| class.trim_start_matches(|c: char| !c.is_ascii_uppercase()));
        // A blueprint's own type names the kind only where the built-in type that it derives from does not.
        let types = context.this().types();
        let built_in = types.0.iter().rev().find(|name| name.contains(".kubernetes.resources."));
        let names = built_in.map(String::as_str).into_iter().chain([types.name()]);
        let of_type = names.filter_map(|name| name.rsplit('.').next()).find(|kind| !kind.contains("Defined"));
        let missing = || Error::fatal("the definition needs a `kind`");
        manifest.kind = of_payload.or(of_type).ok_or_else(missing)?.into();
    }
    Ok(manifest)
}

async fn from_files(context: &Context, spec: &Spec) -> Result<Vec<Manifest>> {
    let mut manifests = Vec::new();
    for file in spec.files()? {
        let path = file.resource_path.require("resource_path")?;
        let objects = files::objects_in(context, path, &file.template_variables.unwrap_or_default()).await?;
        let is_numbered = spec.setup.source == Source::File || objects.len() > 1;
        for (at, (body, origin)) in objects.into_iter().enumerate() {
            let key = if is_numbered { format!("{path}#{at}") } else { path.clone() };
            let manifest = Manifest::new(body, StoredAt::Document(key.clone()), spec, &format!("`{key}`"));
            let manifest = manifest.map_err(|error| origin.blame(error, Some("metadata")))?;
            manifests.push(Manifest { origin: Some(origin), ..manifest });
        }
    }
    Ok(manifests)
}

/// `what` names the object in errors.
pub(super) fn require_name(body: &Value, what: &str) -> Result<()> {
    match body["metadata"]["name"].as_str() {
        None | Some("") => Err(Error::fatal(format!("{what} needs text as its `metadata.name`"))),
        Some(name) if name.contains(['/', '%']) || name == "." || name == ".." => {
            Err(Error::fatal(format!("{what} has the name `{name}`, which no object can have")))
        }
        Some(_) => Ok(()),
    }
}

impl Manifest {
    /// `what` names it in errors.
    pub fn new(body: Value, stored_at: StoredAt, spec: &Spec, what: &str) -> Result<Manifest> {
        require_name(&body, what)?;
        let hint = |part: &str, option: &Option<String>| {
            body["metadata"]["annotations"][format!("cloudify-crd-{part}")]
                .as_str()
                .map(String::from)
                .or(option.clone())
        };
        let options = &spec.options;
        let hinted = hint("group", &options.group).zip(hint("version", &options.version));
        let (stated, kind) = (text_at(&body, "/apiVersion"), text_at(&body, "/kind"));
        let (api_version, kind) = match hinted.zip(hint("plural", &options.plural)) {
            Some(((group, version), plural)) if !stated.contains('/') => (format!("{group}/{version}"), plural),
            Some((_, plural)) if kind.is_empty() => (stated.into(), plural),
            _ => (stated.into(), kind.into()),
        };
        let namespace = match &body["metadata"]["namespace"] {
            Value::String(own) if !own.is_empty() => own.clone(),
            own if !is_truthy(own) => spec.namespace().into(),
            _ => return Err(Error::fatal(format!("{what} needs text as its `metadata.namespace`"))),
        };
        let is_external = spec.flags.is_external;
        Ok(Manifest { body, stored_at, namespace, api_version, kind, is_external, token_secret: None, origin: None })
    }

    /// Gives an error the place of the object, or of its `field`.
    pub fn blame(&self, error: Error, field: Option<&str>) -> Error {
        match &self.origin {
            Some(origin) => origin.blame(error, field),
            None => error.at_word(field.unwrap_or("definition")),
        }
    }

    pub fn name(&self) -> &str {
        text_at(&self.body, "/metadata/name")
    }

    /// Makes it the node's to create and delete, even if the node is external.
    pub fn owned(self) -> Manifest {
        Manifest { is_external: false, ..self }
    }

    /// The ServiceAccount whose token it is.
    pub fn account(&self) -> Option<String> {
        self.body["metadata"]["annotations"][account::ANNOTATION].as_str().map(String::from)
    }

    pub fn lists_secrets(&self) -> bool {
        is_truthy(&self.body["secrets"])
    }

    pub fn digest(&self) -> Digest {
        Digest::of(self.body.to_string().as_bytes())
    }

    /// Lower ranks are created first, and deleted last.
    pub fn rank(&self) -> u8 {
        if is_account_token(&self.body) { 2 } else { rank(&self.api_version, &self.kind) }
    }

    /// A ConfigMap or a Secret.
    pub fn is_configuration(&self) -> bool {
        is_built_in(&self.api_version) && matches!(self.kind.as_str(), "ConfigMap" | "Secret")
    }

    /// Whether `definitions_additions` are meant for it.
    pub fn takes(&self, additions: &Value) -> bool {
        match self.stored_at {
            StoredAt::Document(_) | StoredAt::Object(_) => {
                additions["kind"] == self.body["kind"] && additions["metadata"]["name"] == self.name()
            }
            StoredAt::Property(name) => name == PROPERTY && additions.is_object(),
            StoredAt::Nowhere => false,
        }
    }

    /// Inline, mappings merge at every depth. In a file, each top-level key is replaced.
    pub fn with(&self, additions: &Value) -> Cow<'_, Manifest> {
        let mut changed = Cow::Borrowed(self);
        if self.takes(additions) {
            merge(&mut changed.to_mut().body, additions, if self.origin.is_some() { 1 } else { usize::MAX });
        }
        changed
    }

    /// What is applied.
    pub fn request(&self, address: &Address) -> Result<Value> {
        if self.name() != address.name {
            return Err(Error::fatal(format!("`definitions_additions` cannot rename {address}")));
        }
        let mut fields = fields(&self.body);
        let has_defaults = is_built_in(&address.api_version) || self.origin.is_none();
        let is_default = |key: &str, value: &Value| has_defaults && DEFAULTED.contains(&key) && !is_truthy(value);
        fields.retain(|key, value| key != "status" && !value.is_null() && !is_default(key, value));
        fields.extend([("apiVersion".into(), json!(address.api_version)), ("kind".into(), json!(address.kind))]);
        if let Some(Value::Object(metadata)) = fields.get_mut("metadata") {
            // A manifest that was exported from a cluster has these, and an apply would take them for conditions.
            metadata
                .retain(|key, value| key != "namespace" && !value.is_null() && !SET_BY_SERVER.contains(&key.as_str()));
            metadata.extend(address.namespace.iter().map(|namespace| ("namespace".into(), json!(namespace))));
        }
        if address.kind == "Secret" && address.group().is_empty() {
            encode_string_data(&mut fields, address)?;
        }
        if is_built_in(&address.api_version) {
            fitting::fit(&mut fields);
        }
        Ok(fields.into())
    }

    /// The count that it asks for, if it does.
    pub fn replicas(&self) -> Option<i64> {
        self.body["spec"]["replicas"].as_i64()
    }
}

impl std::fmt::Display for Manifest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.body["kind"].as_str().unwrap_or(&self.kind), self.name())
    }
}

/// What others need comes first. Custom objects follow their operators, and webhooks what they would call.
pub(super) fn rank(api_version: &str, kind: &str) -> u8 {
    match kind {
        "Namespace" | "CustomResourceDefinition" => 0,
        "ValidatingWebhookConfiguration" | "MutatingWebhookConfiguration" => 3,
        _ if is_built_in(api_version) => 1,
        _ => 2,
    }
}

pub(super) fn merge(base: &mut Value, additions: &Value, depth: usize) {
    match (base, additions) {
        (Value::Object(base), Value::Object(additions)) if depth > 0 => {
            additions.iter().for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value, depth - 1));
        }
        (base, _) => base.clone_from(additions),
    }
}

/// The server would keep a key in `data` after it had left `stringData`.
fn encode_string_data(secret: &mut Values, address: &Address) -> Result<()> {
    let Some(Value::Object(clear)) = secret.get("stringData").cloned() else { return Ok(()) };
    secret.shift_remove("stringData");
    for (key, value) in clear {
        let not_text = || Error::fatal(format!("`stringData.{key}` of {address} must be text: put it in quotes"));
        let encoded = STANDARD.encode(value.as_str().or(value.is_null().then_some("")).ok_or_else(not_text)?);
        merge(secret.entry("data").or_insert(json!({})), &json!({key: encoded}), 1);
    }
    Ok(())
}
