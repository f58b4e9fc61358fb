//! Learns which values are secret, and hides them in text that is shown or logged.

mod escapes;
mod literals;
mod parts;

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use serde_json::Value;

use self::literals::Literals;
pub(crate) use self::parts::assigned_credentials;
use super::Revision;
use crate::topology::Values;

/// Shorter values would hide ordinary words and numbers.
const SHORTEST: usize = 5;
const SHORTEST_IN_A_KEY: usize = 12;
const PRIVATE_KEY: &str = "PRIVATE KEY-----";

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
    let mut name = name.to_ascii_lowercase();
    let is_abbreviated = ["_pass", "-pass", "_pwd"].iter().any(|end| name.ends_with(end));
    name.retain(|c| c.is_ascii_alphanumeric());
    let stem = CONTENTS.iter().find_map(|end| name.strip_suffix(end)).unwrap_or(&name);
    is_abbreviated || WORDS.iter().any(|word| stem.ends_with(word))
}

/// `get_secret` holds a secret's name.
fn holds_credential(key: &str) -> bool {
    key != "get_secret" && is_sensitive_name(key)
}

fn is_credential(key: &str, value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.len() >= SHORTEST && holds_credential(key))
}

/// A YAML document, with its place in a text.
type Document = (Range<usize>, Value);

/// A kind of object whose contents are secret, whatever its fields are called. Back ends declare these.
#[derive(Clone, Copy)]
pub struct SecretShape {
    /// If a mapping is such an object, its fields whose values are hidden where they stand.
    pub secret_parts: fn(&Values) -> &'static [&'static str],
    /// The texts in those fields, each with whether it is hidden everywhere else too.
    pub values_in: fn(&Values) -> Vec<(String, bool)>,
    /// The YAML documents of a text that hold such objects.
    pub objects_in: fn(&str) -> Vec<Document>,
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
    literals: Literals,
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

    /// A mask that has learnt nothing, for another deployment's secrets.
    pub(crate) fn apart(&self) -> Mask {
        Mask { known: Arc::default(), shapes: self.shapes.clone() }
    }

    pub(crate) fn add_literals(&self, revision: &Arc<Revision>) {
        self.known().literals.add(revision);
    }

    /// Whether a blueprint spells out just this text, and not as a private key or under a sensitive name.
    pub(crate) fn is_literal(&self, text: &str) -> bool {
        self.known().literals.has(text)
    }

    /// Hides `secret` from now on: whole, by its lines and fields, escaped, and as base64.
    pub fn learn(&self, secret: &str) {
        let secret = secret.trim();
        if secret.len() < SHORTEST || !self.known().learnt.insert(secret.into()) {
            return;
        }
        self.known().fresh.extend(parts::forms(secret));
        for password in parts::url_passwords(secret).map(|place| &secret[place]) {
            self.learn(password);
            self.learn(&percent_encoding::percent_decode_str(password).decode_utf8_lossy());
        }
        match serde_json::from_str(secret) {
            Ok(parsed) if parts::is_credentials_file(&parsed) => self.learn_named(&parsed),
            Ok(parsed @ (Value::Object(_) | Value::Array(_))) => self.learn_all(&parsed),
            _ => assigned_credentials(secret).for_each(|value| self.learn(value)),
        }
    }

    /// Hides what another deployment's mask hides in a value that this one reads from it.
    pub(crate) fn learn_from(&self, theirs: &Mask, value: &Value) {
        let mut found = BTreeSet::new();
        theirs.learn_named(value);
        theirs.find_in(value, &mut found);
        found.iter().for_each(|text| self.learn(text));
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
            Value::String(text) => self.learn_within(text),
            Value::Array(items) => items.iter().for_each(|item| self.learn_named(item)),
            Value::Object(entries) => self.learn_fields(entries),
            _ => {}
        }
    }

    fn learn_within(&self, text: &str) {
        for (_, object) in self.objects_in(text) {
            self.learn_named(&object);
        }
        if text.contains(PRIVATE_KEY) {
            parts::private_keys(text).for_each(|key| self.learn(key));
        }
    }

    pub fn learn_fields(&self, fields: &serde_json::Map<String, Value>) {
        for (text, is_sensitive) in self.shapes().iter().flat_map(|shape| (shape.values_in)(fields)) {
            if is_sensitive { self.learn(&text) } else { self.learn_within(&text) }
        }
        fields.iter().for_each(|(name, value)| self.learn_field(name, value));
    }

    pub(crate) fn learn_field(&self, name: &str, value: &Value) {
        match value {
            Value::String(_) | Value::Number(_) if holds_credential(name) => self.learn_all(value),
            _ => self.learn_named(value),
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

    fn objects_in(&self, text: &str) -> Vec<(Range<usize>, Value)> {
        self.shapes().iter().flat_map(|shape| (shape.objects_in)(text)).collect()
    }

    /// The parts of `text` that are to be hidden, in order. Matches that overlap or touch are one part.
    fn find(&self, text: &str, shortest: usize) -> Vec<Range<usize>> {
        let Some(matchers) = self.known().matchers() else { return Vec::from_iter(Some(0..text.len())) };
        if matchers.is_empty() {
            return Vec::new();
        }
        let search = |bytes: &[u8]| -> Vec<_> {
            let found = matchers.iter().flat_map(|matcher| matcher.find_overlapping_iter(bytes));
            found.filter(|part| part.len() >= shortest).map(|part| (part.start(), part.end())).collect()
        };
        let mut found = search(text.as_bytes());
        for reading in escapes::readings(text) {
            let in_text = |(start, end): (usize, usize)| (reading.origins[start], reading.origins[end]);
            found.extend(search(&reading.bytes).into_iter().map(in_text));
        }
        found.retain(|&(start, end)| {
            let mut known = self.known();
            text.get(start..end).is_some()
                && !known.is_public(text, (start, end))
                && !known.literals.surround(text, start..end)
        });
        found.sort_unstable();
        let mut parts = Vec::<Range<usize>>::new();
        for (start, end) in found {
            match parts.last_mut() {
                Some(last) if start <= last.end => last.end = last.end.max(end),
                _ => parts.push(start..end),
            }
        }
        parts
    }

    /// Gathers the texts in `value` that would be hidden.
    pub(crate) fn find_in(&self, value: &Value, found: &mut BTreeSet<String>) {
        match value {
            Value::String(text) => found.extend(self.find(text, SHORTEST).into_iter().map(|part| text[part].into())),
            Value::Number(number) => found.extend(self.known().learnt.get(&number.to_string()).cloned()),
            Value::Array(items) => items.iter().for_each(|item| self.find_in(item, found)),
            Value::Object(entries) => entries.values().for_each(|item| self.find_in(item, found)),
            _ => {}
        }
    }

    fn hide<'t>(&self, text: &'t str, shortest: usize) -> Cow<'t, str> {
        let hidden = |parts: Vec<Range<usize>>| parts.into_iter().map(|part| (part, Self::HIDDEN.into())).collect();
        let masked = replace(text, hidden(self.find(text, shortest)));
        // A URL's password is hidden there even if it was never learnt, and may be an ordinary word elsewhere.
        let is_written = |part: &Range<usize>| self.known().literals.surround(&masked, part.clone());
        let passwords: Vec<_> = parts::url_passwords(&masked).filter(|part| !is_written(part)).collect();
        if passwords.is_empty() { masked } else { replace(&masked, hidden(passwords)).into_owned().into() }
    }

    /// Puts what `hide` gives in place of each value of the secret objects in `value`, those in manifests included.
    pub(crate) fn hide_secret_parts(&self, value: &mut Value, hide: fn(&Value) -> Value) {
        match value {
            Value::String(text) => {
                let rewrite = |(place, mut object): (Range<usize>, Value)| {
                    self.hide_secret_parts(&mut object, hide);
                    (place, serde_yaml::to_string(&object).unwrap_or_default())
                };
                if let Cow::Owned(new) = replace(text, self.objects_in(text).into_iter().map(rewrite).collect()) {
                    *text = new;
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_secret_parts(item, hide)),
            Value::Object(object) => {
                let parts: Vec<_> = self.shapes().iter().flat_map(|shape| (shape.secret_parts)(object)).collect();
                for (name, inner) in object {
                    match inner {
                        Value::Object(values) if parts.contains(&&name.as_str()) => {
                            values.values_mut().for_each(|value| *value = hide(value));
                        }
                        other => self.hide_secret_parts(other, hide),
                    }
                }
            }
            _ => {}
        }
    }

    /// Masks the text in `value`, having learnt from its names.
    pub fn apply_to_value(&self, value: &Value) -> Value {
        self.learn_named(value);
        let mut value = value.clone();
        self.hide_secret_parts(&mut value, |_| Self::HIDDEN.into());
        self.masked(&value)
    }

    /// As `apply_to_value`, for a value whose name may mark it as a credential.
    pub(crate) fn apply_to_field(&self, name: &str, value: &Value) -> Value {
        self.learn_field(name, value);
        if is_credential(name, value) { Self::HIDDEN.into() } else { self.apply_to_value(value) }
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
        let masked = if is_credential(key, value) { Self::HIDDEN.into() } else { self.masked(value) };
        (self.hide(key, SHORTEST_IN_A_KEY).into(), masked)
    }
}

/// `parts` are in order, and do not overlap.
fn replace(text: &str, parts: Vec<(Range<usize>, String)>) -> Cow<'_, str> {
    if parts.is_empty() {
        return text.into();
    }
    let (mut replaced, mut done) = (String::new(), 0);
    for (part, new) in parts {
        replaced.extend([text.get(done..part.start).unwrap_or_default(), &new]);
        done = part.end;
    }
    (replaced + &text[done..]).into()
}

#[cfg(test)]
mod tests {
    use base64::Engine;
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
    fn a_secret_is_hidden_however_it_is_escaped() {
        let mask = Mask::default();
        mask.learn("a<b>'c\"\\ é/😀!");
        let spellings = [
            r#"a\u003cb\u003e'c\"\\ é/😀!"#,
            r#"a<b>'c\"\\ \u00e9/\ud83d\ude00!"#,
            r#"a<b>\'c"\\ \xc3\xa9/\xf0\x9f\x98\x80!"#,
            r#"a<b>\'c"\\ \xe9/\U0001f600!"#,
            r#"a\<b\>\'c\"\\\ \303\251/😀\!"#,
            r#"a<b>'c\\\"\\\\ \\u00e9/😀!"#,
            "a%3cb%3E'c%22%5C%20%C3%A9/%F0%9F%98%80%21",
        ];
        for spelling in spellings {
            assert_eq!(mask.apply(&format!(r"50% \q [{spelling}] \")), r"50% \q [***] \", "{spelling}");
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
