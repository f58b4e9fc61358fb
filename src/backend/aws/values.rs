//! Small readers of the loosely typed values that pass between blueprints and the API.

use serde_json::Value;

use crate::topology::Values;

/// The entries of a mapping. Anything else has none.
pub fn fields(value: &Value) -> Values {
    value.as_object().cloned().unwrap_or_default()
}

/// The items of a list. A single value counts as a list of one.
pub fn list(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        single => std::slice::from_ref(single),
    }
}

/// A scalar as text, unless it is empty.
pub fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()).filter(|text| !text.is_empty()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

pub fn get<'a>(values: &'a Values, name: &str) -> &'a Value {
    values.get(name).unwrap_or(&Value::Null)
}

pub fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => entries.is_empty(),
        _ => false,
    }
}

pub fn without_blanks(mut values: Values) -> Values {
    values.retain(|_, value| !is_blank(value));
    values
}

/// The named entries, where there are such.
pub fn pick(values: &Values, names: &[&str]) -> Values {
    names.iter().filter_map(|name| Some((name.to_string(), values.get(*name)?.clone()))).collect()
}

pub fn omit(mut values: Values, names: &[&str]) -> Values {
    values.retain(|name, _| !names.contains(&name.as_str()));
    values
}

/// Sets an entry that is not set yet.
pub fn fill(values: &mut Values, name: &str, value: impl Into<Value>) {
    let value = value.into();
    if is_blank(get(values, name)) && !is_blank(&value) {
        values.insert(name.into(), value);
    }
}

/// Adds to a list the items that it lacks.
pub fn append<T: Into<Value>>(values: &mut Values, name: &str, more: impl IntoIterator<Item = T>) {
    let all = list(get(values, name)).iter().cloned().chain(more.into_iter().map(Into::into));
    let all: indexmap::IndexSet<Value> = all.collect();
    if !all.is_empty() {
        values.insert(name.into(), all.into_iter().collect());
    }
}

/// Every piece of text in `value`.
pub fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(entries) => entries.values().flat_map(strings).collect(),
        _ => vec![],
    }
}

/// The `subnet` of `subnet-0a1b2c3d`, if the text is an EC2 id.
pub fn id_prefix(text: &str) -> Option<&str> {
    let (prefix, number) = text.split_once('-')?;
    (number.len() >= 8 && number.chars().all(|c| c.is_ascii_hexdigit())).then_some(prefix)
}

/// Whether what AWS describes has all that was asked for. It adds fields, and names things by more than their id.
pub fn satisfies(actual: &Value, asked: &Value) -> bool {
    match (actual, asked) {
        (Value::Array(_), _) | (_, Value::Array(_)) => {
            let (actual, asked) = (list(actual), list(asked));
            actual.len() == asked.len() && asked.iter().all(|item| actual.iter().any(|found| satisfies(found, item)))
        }
        (_, Value::Object(asked)) => asked.iter().all(|(name, value)| satisfies(&actual[name], value)),
        (Value::Object(entries), _) => entries.values().any(|value| value == asked),
        _ => text(actual) == text(asked),
    }
}
