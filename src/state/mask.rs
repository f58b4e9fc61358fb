//! Learns which values are secret, and hides them in text that is shown or logged.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use aho_corasick::AhoCorasick;
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde_json::Value;

/// Shorter values would hide ordinary words and numbers.
const SHORTEST: usize = 5;
const SHORTEST_PART: usize = 12;

/// Whether a key's name says that its value is a credential, rather than the name or place of one.
pub fn is_sensitive_name(name: &str) -> bool {
    const WORDS: [&str; 11] = [
        "password",
        "passwd",
        "passphrase",
        "secret",
        "token",
        "apikey",
        "privatekey",
        "secretkey",
        "secretaccesskey",
        "pkey",
        "clientkey",
    ];
    const CONTENTS: [&str; 5] = ["data", "content", "export", "value", "material"];
    let name: String = name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
    let stem = CONTENTS.iter().find_map(|end| name.strip_suffix(end)).unwrap_or(&name);
    WORDS.iter().any(|word| stem.ends_with(word))
}

#[derive(Clone, Default)]
pub struct Mask(Arc<Mutex<Known>>);

#[derive(Default)]
struct Known {
    learnt: HashSet<String>,
    patterns: HashSet<String>,
    /// Names that are never hidden, even if a secret has the same text.
    public: HashSet<String>,
    /// Built at first need after `patterns` changed.
    matcher: Option<Arc<AhoCorasick>>,
}

impl Mask {
    pub const HIDDEN: &str = "***";

    fn known(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn never_hide<'a>(&self, ids: impl IntoIterator<Item = &'a str>) {
        self.known().public.extend(ids.into_iter().map(String::from));
    }

    /// Hides `secret` from now on: whole, line by line, escaped, and as base64.
    pub fn learn(&self, secret: &str) {
        let secret = secret.trim();
        if secret.len() < SHORTEST || !self.known().learnt.insert(secret.into()) {
            return;
        }
        let lines =
            secret.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_PART && !line.starts_with("-----"));
        let mut forms: Vec<String> = lines.chain([secret]).map(String::from).collect();
        forms.push(Value::from(secret).to_string().trim_matches('"').into());
        forms.push(url::form_urlencoded::byte_serialize(secret.as_bytes()).collect());
        forms.push(STANDARD_NO_PAD.encode(secret));
        // Inside longer base64 text it can start at three alignments, and its edges mix with its neighbours.
        for skip in 0..3 {
            let aligned = secret.as_bytes().get(skip..).unwrap_or_default();
            let encoded = STANDARD_NO_PAD.encode(&aligned[..aligned.len() / 3 * 3]);
            let lines = encoded.as_bytes().chunks(32).filter(|part| part.len() >= 8);
            forms.extend(lines.map(|part| String::from_utf8_lossy(part).into_owned()));
        }
        let mut known = self.known();
        known.patterns.extend(forms);
        known.matcher = None;
        drop(known);
        if let Ok(parsed @ (Value::Object(_) | Value::Array(_))) = serde_json::from_str(secret) {
            self.learn_named(&parsed);
        }
    }

    /// Hides every piece of text in `value`.
    pub fn learn_all(&self, value: &Value) {
        match value {
            Value::String(text) => self.learn(text),
            Value::Number(number) => self.learn(&number.to_string()),
            Value::Array(items) => items.iter().for_each(|item| self.learn_all(item)),
            Value::Object(entries) => entries.values().for_each(|item| self.learn_all(item)),
            _ => {}
        }
    }

    /// Hides the private keys in `value`, and the text under names like `password`.
    pub fn learn_named(&self, value: &Value) {
        match value {
            Value::String(text) if text.contains("PRIVATE KEY-----") => self.learn(text),
            Value::Array(items) => items.iter().for_each(|item| self.learn_named(item)),
            Value::Object(entries) => self.learn_fields(entries),
            _ => {}
        }
    }

    pub fn learn_fields(&self, fields: &serde_json::Map<String, Value>) {
        for (name, value) in fields {
            match value {
                // `get_secret` holds a secret's name.
                Value::String(_) | Value::Number(_) if name != "get_secret" && is_sensitive_name(name) => {
                    self.learn_all(value)
                }
                _ => self.learn_named(value),
            }
        }
    }

    pub fn apply<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let mut known = self.known();
        if known.patterns.is_empty() {
            return text.into();
        }
        if known.matcher.is_none() {
            known.matcher = AhoCorasick::new(known.patterns.difference(&known.public)).ok().map(Arc::new);
        }
        let Some(matcher) = known.matcher.clone() else { return Self::HIDDEN.into() };
        drop(known);
        // Matches overlap and touch, and each run of them becomes one mark.
        let mut found: Vec<_> = matcher.find_overlapping_iter(text).map(|found| (found.start(), found.end())).collect();
        if found.is_empty() {
            return text.into();
        }
        found.sort_unstable();
        let (mut masked, mut done) = (String::new(), None);
        for (start, end) in found {
            if done.is_none_or(|done| start > done) {
                masked.extend([&text[done.unwrap_or(0)..start], Self::HIDDEN]);
            }
            done = done.max(Some(end));
        }
        (masked + &text[done.unwrap_or(0)..]).into()
    }

    /// Masks the text in `value`, having learnt from its names.
    pub fn apply_to_value(&self, value: &Value) -> Value {
        self.learn_named(value);
        self.masked(value)
    }

    fn masked(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.apply(text).into(),
            Value::Number(number) if self.known().learnt.contains(&number.to_string()) => Self::HIDDEN.into(),
            Value::Array(items) => items.iter().map(|item| self.masked(item)).collect(),
            Value::Object(entries) => entries.iter().map(|(key, item)| (key.clone(), self.masked(item))).collect(),
            other => other.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use base64::engine::general_purpose::STANDARD;

    use super::*;

    #[test]
    fn a_secret_is_hidden_inside_base64_at_any_alignment() {
        let mask = Mask::default();
        mask.learn("correct-horse-battery");
        assert_eq!(mask.apply("a correct-horse-battery b"), "a *** b");
        for prefix in ["", "u:", "us:", "use:"] {
            let encoded = STANDARD.encode(format!("{prefix}correct-horse-battery!"));
            assert!(mask.apply(&encoded).len() < 20, "{}", mask.apply(&encoded));
        }
    }

    #[test]
    fn names_of_credentials_are_told_from_names_of_their_places() {
        for name in
            ["db_password", "API-KEY", "client-key-data", "aws_secret_access_key", "private_key_export", "token"]
        {
            assert!(is_sensitive_name(name), "{name}");
        }
        for name in ["secret_name", "token_uri", "private_key_path", "key", "secretKeyRef", "aws_access_key_id"] {
            assert!(!is_sensitive_name(name), "{name}");
        }
    }
}
