//! How to read the ids and descriptions that AWS gives.

use serde_json::Value;

use crate::sdk::json::{items, text};

/// The `subnet` of `subnet-0a1b2c3d`, if the text is an EC2 id.
pub fn id_prefix(text: &str) -> Option<&str> {
    let (prefix, number) = text.split_once('-')?;
    (number.len() >= 8 && number.chars().all(|c| c.is_ascii_hexdigit())).then_some(prefix)
}

/// Whether what AWS describes has all that was asked for. It adds fields, and names things by more than their id.
pub fn satisfies(actual: &Value, asked: &Value) -> bool {
    match (actual, asked) {
        (Value::Array(_), _) | (_, Value::Array(_)) => {
            let (actual, asked) = (items(actual), items(asked));
            actual.len() == asked.len() && asked.iter().all(|item| actual.iter().any(|found| satisfies(found, item)))
        }
        (_, Value::Object(asked)) => asked.iter().all(|(name, value)| satisfies(&actual[name], value)),
        (Value::Object(entries), _) => entries.values().any(|value| value == asked),
        _ => text(actual) == text(asked),
    }
}
