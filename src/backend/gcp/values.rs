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
