//! Paths into values: text selects a key, and an integer an index, counted from the end if negative.

use serde_json::Value;

use crate::blueprint::{dotted, suggestion};

/// Where `index` points in a list of `length`.
pub fn position(index: i64, length: usize) -> Option<usize> {
    let position = if index < 0 { index.checked_add(length as i64)? } else { index };
    usize::try_from(position).ok().filter(|position| *position < length)
}

pub fn step<'a>(value: &'a Value, key: &Value) -> Option<&'a Value> {
    match value {
        Value::Object(entries) => entries.get(&dotted(key)),
        Value::Array(items) => items.get(position(key.as_i64()?, items.len())?),
        _ => None,
    }
}

pub fn step_mut<'a>(value: &'a mut Value, key: &Value) -> Option<&'a mut Value> {
    match value {
        Value::Object(entries) => entries.get_mut(&dotted(key)),
        Value::Array(items) => position(key.as_i64()?, items.len()).map(|at| &mut items[at]),
        _ => None,
    }
}

/// Follows a path that must exist. The error says what the value lacks, to follow its name.
pub fn require<'a>(value: &'a Value, path: &[Value]) -> Result<&'a Value, String> {
    path.iter().try_fold(value, |value, key| step(value, key).ok_or_else(|| lacks(value, key)))
}

pub(super) fn lacks(value: &Value, key: &Value) -> String {
    let name = dotted(key);
    match value {
        Value::Object(entries) => match suggestion(&name, entries.keys().map(String::as_str)) {
            Some(suggestion) => format!("has no key `{name}`; {suggestion}"),
            None => format!("has no key `{name}`"),
        },
        Value::Array(items) if key.is_i64() => format!("has no index {name}: the list's length is {}", items.len()),
        Value::Array(_) => format!("is a list where the path has `{name}`, which is not an index"),
        _ => format!("is not a mapping or a list where the path has `{name}`"),
    }
}

/// Follows a path into runtime properties. Kubernetes objects are stored in snake_case, and are read
/// in either spelling.
pub fn attribute<'a>(properties: &'a super::Values, path: &[Value]) -> Result<Option<&'a Value>, String> {
    let Some((first, rest)) = path.split_first() else { return Ok(None) };
    let is_loose = first == "kubernetes" || first == "objects";
    let folded = |key: &str| key.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_lowercase();
    let mut found = properties.get(&dotted(first));
    for key in rest {
        let Some(value) = found else { break };
        found = match (step(value, key), value) {
            (None, Value::Array(_)) if !key.is_i64() => return Err(lacks(value, key)),
            (None, Value::Object(entries)) if is_loose => {
                let wanted = folded(&dotted(key));
                entries.iter().find(|(name, _)| folded(name) == wanted).map(|(_, value)| value)
            }
            (next, _) => next,
        };
    }
    Ok(found.filter(|value| !value.is_null()))
}
