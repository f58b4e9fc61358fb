//! The forms that an object takes outside the API: as a runtime property, and in a comparison.

use serde_json::Value;

use super::is_built_in;
use crate::engine::FieldDiff;
use crate::engine::baseline::Placeholder;
use crate::sdk::json::text_at;
use crate::topology::Values;

/// Mappings whose keys are the user's.
pub(crate) const FREE_FORM: [&str; 22] = [
    "labels",
    "annotations",
    "data",
    "binaryData",
    "stringData",
    "matchLabels",
    "nodeSelector",
    "limits",
    "requests",
    "capacity",
    "allocatable",
    "allocatedResources",
    "overhead",
    "hard",
    "used",
    "parameters",
    "volumeAttributes",
    "options",
    "min",
    "max",
    "defaultRequest",
    "maxLimitRequestRatio",
];

/// Where the Python client, whose spelling blueprints read, departs from its own rule.
const IRREGULAR: [(&str, &str); 12] = [
    ("clusterIPs", "cluster_i_ps"),
    ("externalIPs", "external_i_ps"),
    ("podIPs", "pod_i_ps"),
    ("podCIDRs", "pod_cid_rs"),
    ("nonResourceURLs", "non_resource_ur_ls"),
    ("targetWWNs", "target_ww_ns"),
    ("serverAddressByClientCIDRs", "server_address_by_client_cid_rs"),
    ("exec", "_exec"),
    ("from", "_from"),
    ("not", "_not"),
    ("except", "_except"),
    ("continue", "_continue"),
];

/// kubectl's copy of the whole object, a Secret's data included.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const COUNTERS: [&str; 2] = ["deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation"];
/// Fields of `metadata`.
pub const SET_BY_SERVER: [&str; 6] =
    ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"];

/// Built-in kinds are stored as the Python client gives them, and custom objects as the API does.
pub fn stored_form(object: &Value) -> Value {
    if !is_built_in(text_at(object, "/apiVersion")) {
        return object.clone();
    }
    let kind = text_at(object, "/kind");
    without_copy_of_secret(convert(object, matches!(kind, "Service" | "ReplicationController")))
}

pub(crate) fn without_copy_of_secret(mut object: Value) -> Value {
    let is_secret = object["kind"] == "Secret";
    if let Some(Value::Object(annotations)) = object.pointer_mut("/metadata/annotations").filter(|_| is_secret) {
        annotations.shift_remove(LAST_APPLIED);
    }
    object
}

fn convert(value: &Value, has_plain_selector: bool) -> Value {
    let inner = |value: &Value| convert(value, has_plain_selector);
    let field = |key: &str, value: &Value| match (key, value) {
        ("properties", Value::Object(schemas)) => {
            schemas.iter().map(|(name, one)| (name.clone(), inner(one))).collect()
        }
        ("selector", _) if has_plain_selector => value.clone(),
        (_, Value::Object(_)) if key == "default" || FREE_FORM.contains(&key) => value.clone(),
        (_, Value::String(time)) if ["Time", "Timestamp", "At"].iter().any(|end| key.ends_with(end)) => {
            time.strip_suffix('Z').map_or(value.clone(), |time| format!("{}+00:00", time.replace('T', " ")).into())
        }
        _ => inner(value),
    };
    match value {
        Value::Array(items) => items.iter().map(inner).collect(),
        Value::Object(fields) => fields.iter().map(|(key, value)| (snake_case(key), field(key, value))).collect(),
        other => other.clone(),
    }
}

fn snake_case(key: &str) -> String {
    if let Some((_, spelt)) = IRREGULAR.iter().find(|(name, _)| *name == key) {
        return (*spelt).into();
    }
    let mut spelt = String::with_capacity(key.len() + 4);
    let mut previous = '_';
    for (at, letter) in key.char_indices().filter(|(_, letter)| *letter != '$') {
        let begins_word = || key.bytes().skip(at + 1).take(2).filter(u8::is_ascii_lowercase).count() == 2;
        if letter.is_ascii_uppercase()
            && previous.is_ascii_alphanumeric()
            && (!previous.is_ascii_uppercase() || begins_word())
        {
            spelt.push('_');
        }
        spelt.push(if letter == '-' { '_' } else { letter.to_ascii_lowercase() });
        previous = letter;
    }
    spelt
}

/// An object, in either spelling, less its status, and less what the server and its controllers keep count of.
pub fn content(object: &Value) -> Values {
    let fields = object.as_object().into_iter().flatten().filter(|(key, _)| *key != "status");
    let mut content: Values = fields.map(|(key, value)| (key.clone(), value.clone())).collect();
    if let Some(Value::Object(metadata)) = content.get_mut("metadata") {
        if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
            annotations.retain(|key, _| key != LAST_APPLIED && !COUNTERS.contains(&key.as_str()));
        }
        let is_empty = |value: &Value| value.is_null() || value.as_object().is_some_and(Values::is_empty);
        let is_servers =
            |key: &str| SET_BY_SERVER.iter().any(|name| *name == key || key.contains('_') && snake_case(name) == key);
        metadata.retain(|key, value| !is_servers(key) && !is_empty(value));
    }
    content
}

/// How the content of two versions of an object differs, under the path `prefix`. A Secret's values are hidden.
pub fn diffs(prefix: &str, old: &Value, new: &Value) -> Vec<FieldDiff> {
    let shown = |object: &Value| {
        let mut content = content(object);
        for (_, values) in content.iter_mut().filter(|(key, _)| *key == "data" || *key == "stringData") {
            let values = values.as_object_mut().filter(|_| object["kind"] == "Secret");
            values.into_iter().flat_map(Values::values_mut).for_each(|value| *value = Placeholder::hide(value));
        }
        content
    };
    FieldDiff::of_fields(prefix, &shown(old), &shown(new))
}
