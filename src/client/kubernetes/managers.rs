//! An object's `managedFields`. An apply removes only what no other manager has, so a field that someone set to the
//! same value before, as on an adopted object, must be taken from them.

use serde_json::{Value, json};

use super::forms::FREE_FORM;
use super::{Address, ApiError, Cluster, is_built_in};
use crate::sdk::json::items_at;
use crate::topology::Values;

/// In a set of fields, stands for the mapping or item itself.
const ITSELF: &str = ".";
/// A controller may write the object between the read and the patch.
const ATTEMPTS: usize = 8;

/// Whose fields are whose.
#[derive(Clone, Copy)]
pub(crate) struct Managers<'a> {
    pub own: &'a str,
    /// Tells those that keep what they share.
    pub is_fellow: &'a (dyn Fn(&str) -> bool + Sync),
}

impl Cluster {
    /// Leaves the own manager as the only one of the fields that it has applied. Gives the object, if there is one.
    pub(crate) async fn manage_alone(
        &self,
        address: &Address,
        managers: Managers<'_>,
    ) -> Result<Option<Value>, ApiError> {
        let mut attempt = 1;
        loop {
            let Some(mut object) = self.api().get_whole(&address.path()).await? else { return Ok(None) };
            let Some(entries) = without_shared_fields(&object, managers) else {
                super::api::drop_managed_fields(&mut object);
                return Ok(Some(object));
            };
            let version = &object["metadata"]["resourceVersion"];
            let patch = json!({"metadata": {"resourceVersion": version, "managedFields": entries}});
            match self.merge(address, &patch, managers.own).await {
                Err(error) if error.code() == Some(409) && attempt < ATTEMPTS => attempt += 1,
                patched => return patched.map(Some),
            }
        }
    }

    /// Whether `manage_alone` has anything to do.
    pub(crate) async fn has_shared_fields(&self, address: &Address, managers: Managers<'_>) -> bool {
        let found = self.api().get_whole(&address.path()).await;
        found.ok().flatten().is_some_and(|object| without_shared_fields(&object, managers).is_some())
    }
}

/// The new entries, or `None` if nothing is shared.
fn without_shared_fields(object: &Value, managers: Managers<'_>) -> Option<Vec<Value>> {
    let mut entries = items_at(object, "/metadata/managedFields").to_vec();
    let is_own = |entry: &Value| entry["manager"] == managers.own && entry["operation"] == "Apply";
    let own = entries.iter().find(|entry| is_own(entry))?["fieldsV1"].as_object()?.clone();
    let has_defaults = object["apiVersion"].as_str().is_some_and(is_built_in);
    let mut is_changed = false;
    for entry in &mut entries {
        let name = entry["manager"].as_str().unwrap_or_default();
        if is_own(entry) || entry["subresource"].is_string() || name != managers.own && (managers.is_fellow)(name) {
            continue;
        }
        if let Some(Value::Object(theirs)) = entry.get_mut("fieldsV1").filter(|theirs| shares_a_value(theirs, &own)) {
            subtract(theirs, &own, "", has_defaults);
            is_changed = true;
        }
    }
    entries.retain(|entry| entry["fieldsV1"] != json!({}));
    is_changed.then_some(entries)
}

fn shares_a_value(theirs: &Value, own: &Values) -> bool {
    own.iter().filter(|(key, _)| *key != ITSELF).any(|(key, inner)| match (inner.as_object(), theirs.get(key)) {
        (Some(inner), Some(found)) if inner.is_empty() => *found == json!({}),
        (Some(inner), Some(found)) => shares_a_value(found, inner),
        _ => false,
    })
}

/// Whoever created an object also has the server's defaults. One of those would keep a probe, say, from being removed.
/// With `has_defaults` they go too, which changes no value. Items and keys that are theirs alone stay theirs.
fn subtract(theirs: &mut Values, own: &Values, name: &str, has_defaults: bool) {
    let may_be_default = has_defaults && !name.is_empty() && name != "f:metadata" && !is_free_form(name);
    theirs.retain(|key, inner| match (inner.as_object_mut(), own.get(key).and_then(Value::as_object)) {
        _ if key == ITSELF => !name.starts_with("k:"),
        (Some(inner), Some(own)) => {
            subtract(inner, own, key, has_defaults);
            inner.keys().any(|key| key != ITSELF)
        }
        (Some(inner), None) => !may_be_default || has_choices(key, inner),
        (None, _) => true,
    });
}

fn is_free_form(key: &str) -> bool {
    key.strip_prefix("f:").is_some_and(|name| FREE_FORM.contains(&name))
}

/// Whether it is, or holds, an item of a list or a key of the user's.
fn has_choices(key: &str, inner: &Values) -> bool {
    let holds_one = inner.iter().any(|(key, value)| value.as_object().is_some_and(|value| has_choices(key, value)));
    key.starts_with("k:") || key.starts_with("v:") || is_free_form(key) && !inner.is_empty() || holds_one
}
