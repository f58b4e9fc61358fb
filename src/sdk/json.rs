//! Readers of the loosely typed values that pass between blueprints and servers.

use serde_json::Value;

use crate::topology::Values;

/// Plugins' defaults write "not given" as null, `''`, `[]` or `{}`, whatever the declared type.
pub(crate) fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => entries.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// A list's items. Anything else that is not blank is a list of one.
pub(crate) fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        blank if is_blank(blank) => &[],
        single => std::slice::from_ref(single),
    }
}

/// A mapping's entries. Anything else has none.
pub(crate) fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// A copy of a mapping. Anything else is an empty one.
pub(crate) fn fields(value: &Value) -> Values {
    value.as_object().cloned().unwrap_or_default()
}

/// A scalar as text, unless it is empty.
pub(crate) fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// The text at a JSON pointer, which is empty if there is none.
pub fn text_at<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// The list at a JSON pointer, which is empty if there is none.
pub fn items_at<'a>(object: &'a Value, pointer: &str) -> &'a [Value] {
    object.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// An entry, or null.
pub(crate) fn get<'a>(values: &'a Values, name: &str) -> &'a Value {
    values.get(name).unwrap_or(&Value::Null)
}

pub(crate) fn without_blanks(mut values: Values) -> Values {
    values.retain(|_, value| !is_blank(value));
    values
}

/// The named entries, where there are such.
pub(crate) fn pick(values: &Values, names: &[&str]) -> Values {
    names.iter().filter_map(|name| Some((name.to_string(), values.get(*name)?.clone()))).collect()
}

pub(crate) fn omit(mut values: Values, names: &[&str]) -> Values {
    values.retain(|name, _| !names.contains(&name.as_str()));
    values
}

/// Sets an entry that is not set yet.
pub(crate) fn fill(values: &mut Values, name: &str, value: impl Into<Value>) {
    let value = value.into();
    if is_blank(get(values, name)) && !is_blank(&value) {
        values.insert(name.into(), value);
    }
}

/// Adds to a list the items that it lacks.
pub(crate) fn append<T: Into<Value>>(values: &mut Values, name: &str, more: impl IntoIterator<Item = T>) {
    let all = items(get(values, name)).iter().cloned().chain(more.into_iter().map(Into::into));
    let all: indexmap::IndexSet<Value> = all.collect();
    if !all.is_empty() {
        values.insert(name.into(), all.into_iter().collect());
    }
}

/// Lays the entries of `over` on those of `base`.
pub(crate) fn overlay(base: &mut Value, over: &Value) {
    if let Some(base) = base.as_object_mut() {
        base.extend(entries(over).map(|(key, value)| (key.clone(), value.clone())));
    }
}

/// Every piece of text in `value`.
pub(crate) fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(entries) => entries.values().flat_map(strings).collect(),
        _ => vec![],
    }
}
