//! The values of a Secret are hidden where they stand. Elsewhere only those are whose key looks sensitive, since a
//! Secret also holds host names and the like.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use crate::sdk::json::{entries, get};
use crate::state::{SecretShape, is_sensitive_name};
use crate::topology::Values;

pub(crate) const SECRET_SHAPE: SecretShape = SecretShape { secret_parts, values_in, objects_in, is_secret_path };

fn secret_parts(object: &Values) -> &'static [&'static str] {
    if get(object, "kind") == "Secret" { &["data", "stringData", "string_data"] } else { &[] }
}

/// In a Secret these words are enough, although elsewhere a `key` may be any name.
fn is_sensitive_key(key: &str) -> bool {
    const WORDS: [&str; 7] = ["key", "pass", "auth", "credential", "dockerc", "kubeconfig", "dsn"];
    is_sensitive_name(key) || WORDS.iter().any(|word| key.to_ascii_lowercase().contains(word))
}

fn values_in(object: &Values) -> Vec<(String, bool)> {
    let mut values = Vec::new();
    for part in secret_parts(object) {
        // A value that is not text is a function that has yet to be evaluated.
        for (key, text) in entries(get(object, part)).filter_map(|(key, value)| Some((key, value.as_str()?))) {
            let decoded = STANDARD.decode(text).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            let texts = std::iter::once(text.to_string()).chain(decoded.filter(|_| *part == "data"));
            values.extend(texts.map(|text| (text, is_sensitive_key(key))));
        }
    }
    values
}

/// The documents of a manifest that have a Secret, less their opening comments.
fn objects_in(text: &str) -> Vec<(Range<usize>, Value)> {
    if !text.contains("Secret") || !text.contains("kind") {
        return Vec::new();
    }
    let mut documents: Vec<Range<usize>> = vec![Range::default()];
    for line in text.split_inclusive('\n') {
        let Some(last) = documents.last_mut() else { break };
        let end = last.end + line.len();
        if line.starts_with("---") {
            documents.push(end..end);
        } else if last.start == last.end && line.starts_with('#') {
            *last = end..end;
        } else {
            last.end = end;
        }
    }
    let parse = |range: Range<usize>| {
        let document = Some(&text[range.clone()]).filter(|document| document.contains("Secret"))?;
        let object: Value = serde_yaml::from_str(document).ok()?;
        let mut all = std::iter::once(&object).chain(object["items"].as_array().into_iter().flatten());
        all.any(|one| one["kind"] == "Secret").then_some((range, object))
    };
    documents.into_iter().filter_map(parse).collect()
}

fn is_secret_path(path: &str) -> bool {
    path.split('.').any(|step| step == "stringData")
}
