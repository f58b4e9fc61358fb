//! Reads the plugin's loosely typed values, and spells names as it does.

use serde_json::Value;

pub use crate::topology::python::display as text;

const LONGEST_NAME: usize = 63;
/// A long name keeps its end, which is what tells instances apart.
const KEPT_END: usize = 6;

/// The plugin's defaults write "not given" as `''`, `[]` or `{}`, whatever the declared type.
pub fn is_set(value: &Value) -> bool {
    value.is_boolean() || value.is_number() || crate::topology::python::is_truthy(value)
}

/// A list's items. Anything else that is set is a list of one.
pub fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        single if is_set(single) => std::slice::from_ref(single),
        _ => &[],
    }
}

pub fn texts(value: &Value) -> Vec<String> {
    items(value).iter().map(text).collect()
}

pub fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Without the entries that are not set.
pub fn pruned(value: &Value) -> Value {
    entries(value).filter(|(_, value)| is_set(value)).map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// Lays the entries of `over` on those of `base`.
pub fn overlay(base: &mut Value, over: &Value) {
    if let Some(base) = base.as_object_mut() {
        base.extend(entries(over).map(|(key, value)| (key.clone(), value.clone())));
    }
}

pub fn with_camel_case_keys(value: &Value) -> Value {
    let capital = |word: &str| word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect();
    let camel = |key: &str| -> String {
        key.split('_').enumerate().map(|(at, word)| if at == 0 { word.to_string() } else { capital(word) }).collect()
    };
    entries(value).map(|(key, value)| (camel(key), value.clone())).collect()
}

pub fn last_segment(url: &str) -> &str {
    url.rsplit('/').next().unwrap_or(url)
}

/// Makes any text a valid name for Compute.
pub fn normalized(name: &str) -> String {
    let mut name = name.to_ascii_lowercase().replace('_', "-");
    name.retain(|c| c.is_ascii_alphanumeric() || c == '-');
    if !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
        name.insert(0, 'a');
    }
    if name.len() > LONGEST_NAME {
        name.drain(LONGEST_NAME - KEPT_END..name.len() - KEPT_END);
    }
    name.trim_end_matches('-').into()
}
