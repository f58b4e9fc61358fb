//! Spells values, keys and names as the plugin does.

use serde_json::Value;

use crate::sdk::json::{entries, fields, items, without_blanks};
pub use crate::topology::python::display as text;

const LONGEST_NAME: usize = 63;
/// A long name keeps its end, which is what tells instances apart.
const KEPT_END: usize = 6;

pub fn texts(value: &Value) -> Vec<String> {
    items(value).iter().map(text).collect()
}

/// A mapping without its blank entries.
pub fn pruned(value: &Value) -> Value {
    without_blanks(fields(value)).into()
}

pub fn with_camel_case_keys(value: &Value) -> Value {
    entries(value).map(|(key, value)| (camel_case(key), value.clone())).collect()
}

/// Only a letter after `_` changes. heck would also lower the acronyms in Google's fields, such as `enableCDN`.
fn camel_case(key: &str) -> String {
    let mut words = key.split('_');
    let mut camel = words.next().unwrap_or_default().to_string();
    for word in words {
        camel.extend(word.chars().take(1).flat_map(char::to_uppercase));
        camel.extend(word.chars().skip(1));
    }
    camel
}

pub fn last_segment(url: &str) -> &str {
    url.rsplit('/').next().unwrap_or(url)
}

/// `europe-west1` of `europe-west1-b`. A region is its own.
pub fn region_of(location: &str) -> String {
    location.split('-').take(2).collect::<Vec<_>>().join("-")
}

/// Whether Google's `actual` is its way of writing what was `asked`: a number as text, or a reference in full.
pub fn is_same(actual: &Value, asked: &Value) -> bool {
    if actual.is_object() || actual.is_array() || actual.is_null() {
        return false;
    }
    let (actual, asked) = (text(actual), text(asked));
    let (whole, part) = (reference(&actual), reference(&asked));
    actual == asked || whole.starts_with("projects/") && (whole == part || whole.ends_with(&format!("/{part}")))
}

/// One of Google's URLs from `projects/` on. Any other text is given back.
fn reference(text: &str) -> &str {
    let start = text.find("/projects/").filter(|start| text[..*start].contains(".googleapis.com/"));
    start.map_or(text, |start| &text[start + 1..])
}

/// The value of a field such as `config.labels`, or null.
pub fn at<'a>(body: &'a Value, field: &str) -> &'a Value {
    field.split('.').fold(body, |value, name| &value[name])
}

/// Sets a field such as `config.labels`. A null removes it.
pub fn set_at(body: &mut Value, field: &str, value: Value) {
    if body.is_null() && !value.is_null() {
        *body = Value::Object(Default::default());
    }
    let Some(fields) = body.as_object_mut() else { return };
    match field.split_once('.') {
        Some((outer, _)) if value.is_null() && !fields.contains_key(outer) => {}
        Some((outer, inner)) => set_at(fields.entry(outer).or_insert(Value::Null), inner, value),
        None if value.is_null() => _ = fields.shift_remove(field),
        None => _ = fields.insert(field.into(), value),
    }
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

#[cfg(test)]
mod tests {
    use super::camel_case;

    #[test]
    fn camel_case_keeps_acronyms_digits_and_keys_that_are_camel_case_already() {
        let keys = ["check_interval_sec", "enable_CDN", "IPProtocol", "timeoutSec", "http2_health_check"];
        let expected = ["checkIntervalSec", "enableCDN", "IPProtocol", "timeoutSec", "http2HealthCheck"];
        assert_eq!(keys.map(camel_case), expected);
    }
}
