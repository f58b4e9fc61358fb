//! What can come out of a secret: its lines, its fields, and its encodings.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use serde_json::Value;

use super::{PRIVATE_KEY, SHORTEST, is_sensitive_name};

/// The texts to search for. Escapes are not among them, since the search undoes those.
pub(super) fn forms(secret: &str) -> Vec<String> {
    let lines = secret.lines().map(str::trim).filter(|line| line.len() >= SHORTEST && !line.starts_with("-----"));
    let mut forms: Vec<String> = lines.chain([secret]).map(String::from).collect();
    forms.push(url::form_urlencoded::byte_serialize(secret.as_bytes()).collect());
    forms.extend([r"'\''", r#"'"'"'"#, "''"].map(|quote| secret.replace('\'', quote)));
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
    forms
}

/// Whether it is a cloud's key or a kubeconfig, whose other fields name projects, servers and users.
pub(super) fn is_credentials_file(parsed: &Value) -> bool {
    let is_googles =
        parsed["type"].is_string() && ["private_key", "refresh_token"].iter().any(|key| parsed[key].is_string());
    is_googles || parsed["clusters"].is_array()
}

/// The values of lines like `password: …` and `TOKEN=…`, as YAML, INI and environment files have them.
pub(crate) fn assigned_credentials(text: &str) -> impl Iterator<Item = &str> {
    // One line of YAML or JSON may hold several pairs.
    let pieces = text.lines().flat_map(|line| std::iter::once(line).chain(line.split([',', '{', '}'])));
    pieces.filter_map(|piece| {
        let (name, value) = piece.split_once([':', '='])?;
        let value = value.trim().trim_end_matches(',').trim_matches(['"', '\'']);
        let is_plain = !value.starts_with(['{', '[', '*', '&', '|', '>', '#']);
        (is_plain && is_sensitive_name(name) && !name.contains("get_secret")).then_some(value)
    })
}

/// Where in `text` the password of each URL is.
pub(super) fn url_passwords(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices("://").filter_map(|(at, mark)| {
        let start = at + mark.len();
        let authority = text[start..].split(|c: char| c.is_whitespace() || "/?#\"".contains(c)).next()?;
        let (user, password) = authority.rsplit_once('@')?.0.split_once(':')?;
        // A template or a shell has yet to fill such a one in.
        let is_open = password.is_empty() || password.starts_with(['{', '$']);
        let start = start + user.len() + 1;
        (!is_open).then(|| start..start + password.len())
    })
}

/// Each PEM block of a private key. One that is cut short lasts to the end.
pub(super) fn private_keys(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices("-----BEGIN").filter_map(|(start, _)| {
        let block = &text[start..];
        let end = block.match_indices(PRIVATE_KEY).nth(1).map_or(block.len(), |(at, _)| at + PRIVATE_KEY.len());
        block.lines().next()?.contains(PRIVATE_KEY).then(|| &block[..end])
    })
}
