//! Learns which values are secret, and hides them in text that is shown or logged.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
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
    // As the ends of longer words, these would be `bypass` and the shell's `PWD`.
    let is_abbreviated = ["_pass", "-pass", "_pwd"].iter().any(|end| name.to_ascii_lowercase().ends_with(end));
    let name: String = name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
    let stem = CONTENTS.iter().find_map(|end| name.strip_suffix(end)).unwrap_or(&name);
    is_abbreviated || WORDS.iter().any(|word| stem.ends_with(word))
}

/// `get_secret` holds a secret's name.
fn holds_credential(key: &str) -> bool {
    key != "get_secret" && is_sensitive_name(key)
}

/// A kind of object whose contents are secret, whatever its fields are called. Back ends declare these.
#[derive(Clone, Copy)]
pub struct SecretShape {
    /// The secrets in a mapping, if it is such an object.
    pub secrets_in: fn(&serde_json::Map<String, Value>) -> Vec<String>,
    /// Whether a dotted path, as a plan shows it, leads into the secret part of one.
    pub is_secret_path: fn(&str) -> bool,
}

/// Hides the secrets that it has learnt. Its clones share what they know.
#[derive(Clone, Default)]
pub struct Mask {
    known: Arc<Mutex<Known>>,
    shapes: Arc<OnceLock<Vec<SecretShape>>>,
}

/// What a mask has learnt.
#[derive(Default)]
struct Known {
    learnt: HashSet<String>,
    /// Names that are never hidden, even if a secret has the same text.
    public: HashSet<String>,
    /// The patterns that no matcher has yet.
    fresh: Vec<String>,
    /// Each has over twice the patterns of the next, so that a run which keeps learning rebuilds little.
    matchers: Vec<(Vec<String>, Arc<AhoCorasick>)>,
}

impl Known {
    /// `None` if the patterns are too many to search for.
    fn matchers(&mut self) -> Option<Vec<Arc<AhoCorasick>>> {
        if !self.fresh.is_empty() {
            while let Some((smaller, _)) = self.matchers.pop_if(|(last, _)| last.len() <= 2 * self.fresh.len()) {
                self.fresh.extend(smaller);
            }
            let matcher =
                AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(&self.fresh).ok()?;
            self.matchers.push((std::mem::take(&mut self.fresh), matcher.into()));
        }
        Some(self.matchers.iter().map(|(_, matcher)| matcher.clone()).collect())
    }

    /// Whether a part of `text` lies within a public name, or within an instance's id, which adds a suffix to one.
    fn is_public(&self, text: &str, (start, end): (usize, usize)) -> bool {
        const LONGEST_ID: usize = 256;
        let is_inside = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
        let before = text.as_bytes()[..start].iter().rev().take(LONGEST_ID).take_while(is_inside).count();
        let after = text.as_bytes()[end..].iter().take(LONGEST_ID).take_while(is_inside).count();
        let word = &text[start - before..end + after];
        let node = word.rsplit_once('_').map(|(node, _)| node).filter(|node| node.len() >= before + end - start);
        [word, &text[start..end]].into_iter().chain(node).any(|name| self.public.contains(name))
    }
}

impl Mask {
    pub const HIDDEN: &str = "***";

    fn known(&self) -> MutexGuard<'_, Known> {
        super::lock(&self.known)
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
        let in_url: String = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
        forms.extend([in_url.replace('+', "%20"), in_url, secret.replace('\'', r"'\''")]);
        forms.extend([STANDARD_NO_PAD.encode(secret), URL_SAFE_NO_PAD.encode(secret)]);
        // Inside longer base64 text it can start at three alignments, and its edges mix with its neighbours.
        for skip in 0..3 {
            let aligned = secret.as_bytes().get(skip..).unwrap_or_default();
            let encoded = STANDARD_NO_PAD.encode(&aligned[..aligned.len() / 3 * 3]);
            // In parts, since tools break base64 into lines.
            let parts = encoded.as_bytes().chunks(16).filter(|part| part.len() == 16);
            let last = encoded.as_bytes().rchunks(16).take(1).filter(|part| part.len() >= 8);
            forms.extend(parts.chain(last).map(|part| String::from_utf8_lossy(part).into_owned()));
        }
        forms.sort_unstable();
        forms.dedup();
        self.known().fresh.extend(forms);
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
        for secret in self.shapes().iter().flat_map(|shape| (shape.secrets_in)(fields)) {
            self.learn(&secret);
        }
        for (name, value) in fields {
            match value {
                Value::String(_) | Value::Number(_) if holds_credential(name) => self.learn_all(value),
                _ => self.learn_named(value),
            }
        }
    }

    /// Only the first call counts, since a process has one set of back ends.
    pub(crate) fn learn_shapes(&self, shapes: impl Iterator<Item = SecretShape>) {
        self.shapes.get_or_init(|| shapes.collect());
    }

    fn shapes(&self) -> &[SecretShape] {
        self.shapes.get().map_or(&[], Vec::as_slice)
    }

    /// Whether a dotted path leads into the secret part of an object.
    pub(crate) fn is_secret_path(&self, path: &str) -> bool {
        self.shapes().iter().any(|shape| (shape.is_secret_path)(path))
    }

    pub fn apply<'t>(&self, text: &'t str) -> Cow<'t, str> {
        self.hide(text, SHORTEST)
    }

    fn hide<'t>(&self, text: &'t str, shortest: usize) -> Cow<'t, str> {
        let Some(matchers) = self.known().matchers() else { return Self::HIDDEN.into() };
        // Matches overlap and touch, and each run of them becomes one mark.
        let found = matchers.iter().flat_map(|matcher| matcher.find_overlapping_iter(text));
        let mut found: Vec<_> =
            found.filter(|part| part.len() >= shortest).map(|part| (part.start(), part.end())).collect();
        found.retain(|part| !self.known().is_public(text, *part));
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
            Value::Object(entries) => entries.iter().map(|(key, item)| self.masked_field(key, item)).collect(),
            other => other.clone(),
        }
    }

    /// A password is hidden even if a node has the same name. A short secret does not garble the keys that tools read.
    fn masked_field(&self, key: &str, value: &Value) -> (String, Value) {
        let is_credential = value.as_str().is_some_and(|text| text.len() >= SHORTEST && holds_credential(key));
        (self.hide(key, SHORTEST_PART).into(), if is_credential { Self::HIDDEN.into() } else { self.masked(value) })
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
