//! Values written as Python writes them, which `concat`, `ctx` and scripts' variables promise.

use std::fmt::Write;

use serde_json::Value;

/// Python's `str()`.
pub fn display(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => repr(other),
    }
}

/// Python's `repr()`.
pub fn repr(value: &Value) -> String {
    match value {
        Value::Null => "None".into(),
        Value::Bool(true) => "True".into(),
        Value::Bool(false) => "False".into(),
        Value::Number(number) => number.as_f64().filter(|_| number.is_f64()).map_or_else(|| number.to_string(), float),
        Value::String(text) => quote(text),
        collection => join(collection, repr),
    }
}

/// Python's `json.dumps()`, but for leaving non-ASCII text as it is.
pub fn json(value: &Value) -> String {
    match value {
        Value::Array(_) | Value::Object(_) => join(value, json),
        scalar => scalar.to_string(),
    }
}

pub fn is_truthy(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(value) => *value,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(entries) => !entries.is_empty(),
    }
}

fn join(collection: &Value, write: fn(&Value) -> String) -> String {
    match collection {
        Value::Object(entries) => {
            let entry = |(key, value): (&String, &Value)| format!("{}: {}", write(&key.as_str().into()), write(value));
            format!("{{{}}}", entries.iter().map(entry).collect::<Vec<_>>().join(", "))
        }
        list => format!("[{}]", list.as_array().into_iter().flatten().map(write).collect::<Vec<_>>().join(", ")),
    }
}

/// Both languages switch to an exponent at the same sizes, but Python signs and pads it.
fn float(number: f64) -> String {
    let text = format!("{number:?}");
    match text.split_once('e').and_then(|(mantissa, exponent)| Some((mantissa, exponent.parse::<i32>().ok()?))) {
        Some((mantissa, exponent)) => format!("{mantissa}e{exponent:+03}"),
        None => text,
    }
}

fn quote(text: &str) -> String {
    let mark = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    let mut quoted = String::from(mark);
    for c in text.chars() {
        match c {
            '\n' => quoted.push_str("\\n"),
            '\r' => quoted.push_str("\\r"),
            '\t' => quoted.push_str("\\t"),
            _ if c == mark || c == '\\' => quoted.extend(['\\', c]),
            _ if c.is_control() => _ = write!(quoted, "\\x{:02x}", u32::from(c)),
            _ => quoted.push(c),
        }
    }
    quoted.push(mark);
    quoted
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn values_read_as_python_prints_them() {
        let value = json!({"a": [1, 2.0, 1e16, 1e-5, null, true], "it's": "a\n'\""});
        assert_eq!(super::repr(&value), r#"{'a': [1, 2.0, 1e+16, 1e-05, None, True], "it's": 'a\n\'"'}"#);
        assert_eq!(super::json(&json!({"k": [1, null]})), r#"{"k": [1, null]}"#);
    }
}
