//! Changes a resource in place.

use futures::future::BoxFuture;
use http::Method;
use indexmap::IndexSet;
use serde_json::{Value, json};

use super::{Kind, ResourceState, Wanted};
use crate::backend::gcp::api::{Request, RequestId, ResourcePath};
use crate::backend::gcp::context::GcpContext;
use crate::blueprint::quoted;
use crate::sdk::json::entries;
use crate::sdk::{Error, Result};

/// In place of a list of fields: all but the name.
pub const ANY: &[&str] = &[];

/// The call by which some fields change in place.
pub enum Update {
    /// PATCH as a JSON merge patch, with the resource's fingerprint if it has one.
    Merge,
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
    Own(for<'a> fn(&'a Edit<'a>) -> BoxFuture<'a, Result<()>>),
}

/// A change to those fields of a resource that one `Update` covers.
pub struct Edit<'a> {
    pub gcp: &'a GcpContext,
    pub path: &'a ResourcePath,
    pub fields: Vec<&'a str>,
    /// The body that was last sent, and the one that is wanted.
    pub old: &'a Value,
    pub new: &'a Value,
    /// The resource as Google has it.
    pub current: Value,
}

fn update_of(kind: &Kind, field: &str) -> Option<usize> {
    kind.updates.iter().position(|(fields, _)| *fields == ANY && field != "name" || fields.contains(&field))
}

pub(super) fn changed_fields(kind: &Kind, state: &ResourceState, wanted: &Wanted, rewrites: bool) -> Vec<String> {
    let all: IndexSet<_> = entries(&state.body).chain(entries(&wanted.body)).map(|(field, _)| field).collect();
    let is_changed =
        |field: &&String| state.body[*field] != wanted.body[*field] || rewrites && update_of(kind, field).is_some();
    let changed: IndexSet<_> = all.into_iter().filter(is_changed).chain(&state.changing).collect();
    changed.into_iter().cloned().collect()
}

/// Those of `fields` that only a new resource can have.
pub(super) fn fixed_fields<'a>(
    kind: &Kind,
    state: &ResourceState,
    wanted: &Wanted,
    fields: &'a [String],
) -> Vec<&'a String> {
    let admits = |field: &str| (kind.admits)(field, &state.body[field], &wanted.body[field]);
    fields.iter().filter(|field| update_of(kind, field).is_none() || !admits(field)).collect()
}

pub(super) async fn apply(
    gcp: &GcpContext,
    kind: &Kind,
    mut state: ResourceState,
    wanted: &Wanted,
    fields: Vec<String>,
) -> Result<()> {
    let fixed = fixed_fields(kind, &state, wanted, &fields);
    if !fixed.is_empty() {
        let (what, node) = (kind.describe(&state.path), gcp.this().node());
        let message = format!("{} of {what} cannot change in place", quoted(fixed));
        return Err(Error::fatal(message).advise(format!("run `ctl install --replace {node}`")));
    }
    state.changing = fields;
    state.record(gcp, kind, &Value::Null).await?;
    for (at, (_, update)) in kind.updates.iter().enumerate() {
        let own = state.changing.iter().map(String::as_str).filter(|field| update_of(kind, field) == Some(at));
        let fields: Vec<_> = own.collect();
        if fields.is_empty() {
            continue;
        }
        let current = kind.protocol.read(gcp, &state.path).await?.unwrap_or_default();
        let edit = Edit { gcp, path: &state.path, fields, old: &state.body, new: &wanted.body, current };
        match update {
            Update::Merge => edit.perform(Request::new(Method::PATCH, edit.path).body(edit.merge_patch())).await,
            Update::Masked => edit.perform(edit.masked(edit.path)).await,
            Update::Whole => edit.perform(Request::new(Method::PUT, edit.path).body(edit.new.clone())).await,
            Update::Verb { verb, sends, fingerprint } => {
                let value = edit.fields.iter().find_map(|field| edit.new.get(field)).map(|value| (*sends, value));
                let guard = fingerprint.and_then(|name| Some((name, edit.current.get(name)?)));
                let body = value.into_iter().chain(guard).map(|(name, value)| (name, value.clone())).collect();
                edit.perform(Request::verb(edit.path, verb).body(body)).await
            }
            Update::Again => kind.protocol.insert(gcp, wanted, &RequestId::random()).await.map_err(Error::from),
            Update::Own(run) => run(&edit).await,
        }?;
    }
    Ok(())
}

impl Edit<'_> {
    pub async fn perform(&self, request: Request) -> Result<()> {
        Ok(self.gcp.perform(request).await?)
    }

    pub fn masked(&self, path: &ResourcePath) -> Request {
        Request::new(Method::PATCH, path).query("updateMask", self.fields.join(",")).body(self.new.clone())
    }

    fn merge_patch(&self) -> Value {
        let patch = |field: &&str| (field.to_string(), merge_patch(&self.old[*field], &self.new[*field]));
        let guard = self.current.get("fingerprint").map(|fingerprint| ("fingerprint".into(), fingerprint.clone()));
        self.fields.iter().map(patch).chain(guard).collect()
    }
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
