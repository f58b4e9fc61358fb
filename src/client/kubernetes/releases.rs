//! Versions of Kubernetes, as blueprints write them.

use serde_json::Value;

/// YAML reads an unquoted `1.30` as the number 1.3, and no cloud offers a release with a one-digit minor version.
pub(crate) fn quote_release(version: &mut Value) {
    if let Some(number) = version.as_f64().filter(|_| version.is_f64()) {
        let text = number.to_string();
        let has_short_minor = text.split_once('.').is_some_and(|(_, minor)| minor.len() == 1);
        *version = if has_short_minor { format!("{text}0") } else { text }.into();
    }
}
