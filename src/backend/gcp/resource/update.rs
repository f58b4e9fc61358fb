//! Changes a resource in place.

use futures::future::BoxFuture;
use http::Method;
use serde_json::{Value, json};

use super::{Kind, ResourceState, Wanted};
use crate::backend::gcp::api::{Request, RequestId, ResourcePath};
use crate::backend::gcp::context::GcpContext;
use crate::backend::gcp::values::{at, set_at};
use crate::sdk::changes::Effect;
use crate::sdk::json::{entries, fields};
use crate::sdk::{Error, Result};

/// Mappings that are always sent whole, and to which others add.
const LABELS: [&str; 5] = ["labels", "resourceLabels", "userLabels", "config.labels", "config.resourceLabels"];

/// The call by which some fields change in place.
pub enum Update {
    /// PATCH as a JSON merge patch, with the resource's fingerprint if it has one.
    Merge,
    /// As `Merge`, for a resource that takes one field in a request.
    MergeEach,
    /// PATCH with an `updateMask`.
    Masked,
    /// PUT of the whole body.
    Whole,
    /// A custom method that takes the one field under this name, with this fingerprint of the resource.
    Verb {
        verb: &'static str,
        sends: &'static str,
        fingerprint: Option<&'static str>,
    },
    /// The call that created it.
    Again,
    /// Any other requests that follow from the edit alone.
    Requests(fn(&Edit<'_>) -> Vec<Request>),
    Own(for<'a> fn(&'a Edit<'a>) -> BoxFuture<'a, Result<()>>),
}

impl Update {
    /// A custom method that takes the field as `sends`.
    pub const fn verb(verb: &'static str, sends: &'static str) -> Update {
        Update::Verb { verb, sends, fingerprint: None }
    }
}

/// A change to those fields of a resource that one `Update` covers.
pub struct Edit<'a> {
    pub gcp: &'a GcpContext,
    pub kind: &'a Kind,
    pub path: &'a ResourcePath,
    pub fields: Vec<&'a str>,
    /// The body that was last sent.
    pub old: &'a Value,
    /// The body that is wanted, with the labels that others have added.
    pub new: Value,
    /// The resource as Google has it.
    pub current: Value,
}

/// Sends `changes`, none of which may need a replacement. The caller starts again what this has stopped.
pub(super) async fn apply(
    gcp: &GcpContext,
    kind: &Kind,
    state: &ResourceState,
    wanted: &Wanted,
    changes: &[(String, Effect)],
) -> Result<()> {
    let path = &state.path;
    for (position, row) in kind.changes.iter().enumerate() {
        let own: Vec<_> = changes.iter().filter(|(field, _)| kind.row_of(field) == Some(position)).collect();
        let Some(update) = row.update.as_ref().filter(|_| !own.is_empty()) else { continue };
        if own.iter().any(|(_, effect)| *effect == Effect::Stop) {
            kind.protocol.stop(gcp, path).await?;
        }
        for together in own.chunks(if matches!(update, Update::MergeEach) { 1 } else { own.len() }) {
            let gone = || Error::transient(format!("{} went while it was being changed", kind.describe(path)));
            let current = kind.protocol.read(gcp, path).await?.ok_or_else(gone)?;
            let fields = together.iter().map(|(field, _)| field.as_str()).collect();
            Edit::new(gcp, kind, path, fields, [&state.body, &wanted.body], current).send(update).await?;
        }
    }
    Ok(())
}

impl<'a> Edit<'a> {
    pub fn new(
        gcp: &'a GcpContext,
        kind: &'a Kind,
        path: &'a ResourcePath,
        fields: Vec<&'a str>,
        [old, wanted]: [&'a Value; 2],
        current: Value,
    ) -> Edit<'a> {
        let mut new = wanted.clone();
        for field in LABELS.into_iter().filter(|field| fields.contains(field)) {
            set_at(&mut new, field, merged(at(&current, field), at(old, field), at(wanted, field)));
        }
        Edit { gcp, kind, path, fields, old, new, current }
    }

    async fn send(&self, update: &Update) -> Result<()> {
        let requests = match update {
            Update::Merge | Update::MergeEach => vec![self.patch(self.path)],
            Update::Masked => vec![self.masked(self.path)],
            Update::Whole => vec![Request::new(Method::PUT, self.path).body(self.new.clone())],
            Update::Verb { verb, sends, fingerprint } => {
                let value = self.fields.iter().find_map(|field| self.new.get(field)).map(|value| (*sends, value));
                let guard = fingerprint.and_then(|name| Some((name, self.current.get(name)?)));
                let body = value.into_iter().chain(guard).map(|(name, value)| (name, value.clone())).collect();
                vec![Request::verb(self.path, verb).body(body)]
            }
            Update::Requests(requests) => requests(self),
            Update::Again => {
                let wanted = Wanted { path: self.path.clone(), body: self.new.clone() };
                return Ok(self.kind.protocol.insert(self.gcp, &wanted, &RequestId::random()).await?);
            }
            Update::Own(run) => return run(self).await,
        };
        self.perform_all(requests).await
    }

    pub async fn perform(&self, request: Request) -> Result<()> {
        Ok(self.kind.protocol.perform(self.gcp, self.path, request).await?)
    }

    pub async fn perform_all(&self, requests: Vec<Request>) -> Result<()> {
        for request in requests {
            self.perform(request).await?;
        }
        Ok(())
    }

    pub fn has(&self, field: &str) -> bool {
        self.fields.contains(&field)
    }

    /// A mapping as it is to be, for a method that takes it whole. What the blueprint never set stays.
    pub fn whole(&self, field: &str) -> Value {
        merged(at(&self.current, field), at(self.old, field), at(&self.new, field))
    }

    pub fn masked(&self, path: &ResourcePath) -> Request {
        Request::new(Method::PATCH, path).query("updateMask", self.fields.join(",")).body(self.new.clone())
    }

    pub fn merge_patch_of(&self, field: &str) -> Value {
        merge_patch(&self.old[field], &self.new[field])
    }

    /// A JSON merge patch.
    pub fn patch(&self, path: &ResourcePath) -> Request {
        let patch = |field: &&str| (field.to_string(), self.merge_patch_of(field));
        let guard = self.current.get("fingerprint").map(|fingerprint| ("fingerprint".into(), fingerprint.clone()));
        Request::new(Method::PATCH, path).body(self.fields.iter().map(patch).chain(guard).collect())
    }
}

/// `current`, with the entries of `new` in the place of those of `old`.
fn merged(current: &Value, old: &Value, new: &Value) -> Value {
    let mut all = fields(current);
    all.retain(|name, _| old.get(name).is_none());
    all.extend(fields(new));
    all.into()
}

/// A merge patch keeps what it does not mention, so what was taken out has to be cleared by name.
fn merge_patch(old: &Value, new: &Value) -> Value {
    match (old, new) {
        (Value::Object(_), Value::Object(_)) => {
            entries(old).chain(entries(new)).map(|(key, _)| (key.clone(), merge_patch(&old[key], &new[key]))).collect()
        }
        (Value::Array(_), Value::Null) => json!([]),
        _ => new.clone(),
    }
}
