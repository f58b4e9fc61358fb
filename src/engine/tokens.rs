//! Finds the short-lived tokens that back ends make, which are left out of every comparison.

use serde_json::Value;

use super::{Registry, adapter};

/// Which text after a token's prefix is left out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TokenRule {
    /// Only what has the shape of a token.
    Shaped,
    /// Any. Baselines that ctl 0.1.0 stored were taken so.
    Any,
}

impl Registry {
    /// Cuts each token in `value` back to its prefix. A token may be anywhere in a text, as in a kubeconfig.
    pub(super) fn strip_tokens(&self, value: &mut Value) {
        self.strip_tokens_by(TokenRule::Shaped, value);
    }

    pub(super) fn strip_tokens_by(&self, rule: TokenRule, value: &mut Value) -> Found {
        let mut found = Found::default();
        for prefix in self.0.iter().filter_map(|backend| adapter::token_prefix(backend.as_ref())) {
            strip(value, prefix, rule, &mut found);
        }
        found
    }
}

/// What followed the prefixes in a value.
#[derive(Clone, Copy, Default)]
pub(super) struct Found {
    pub has_token: bool,
    /// Text on which the two rules disagree.
    pub has_look_alike: bool,
}

fn strip(value: &mut Value, prefix: &str, rule: TokenRule, found: &mut Found) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| strip(item, prefix, rule, found)),
        Value::Object(entries) => entries.values_mut().for_each(|item| strip(item, prefix, rule, found)),
        Value::String(text) if text.contains(prefix) => *text = strip_text(text, prefix, rule, found),
        _ => {}
    }
}

fn is_in_token(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_.-".contains(character)
}

fn strip_text(text: &str, prefix: &str, rule: TokenRule, found: &mut Found) -> String {
    let mut pieces = text.split(prefix);
    let mut kept = pieces.next().unwrap_or_default().to_string();
    for piece in pieces {
        let rest = piece.trim_start_matches(is_in_token);
        let is_token = is_shaped(&piece[..piece.len() - rest.len()], !kept.ends_with(is_in_token));
        found.has_token |= is_token;
        found.has_look_alike |= !is_token;
        kept.push_str(prefix);
        kept.push_str(if is_token || rule == TokenRule::Any { rest } else { piece });
    }
    kept
}

/// Tells a token's `body` from the rest of a host's or a file's name, whose parts are short, the last above all.
fn is_shaped(body: &str, starts_word: bool) -> bool {
    const LONGEST_LABEL: usize = 63;
    const SHORTEST_TOKEN: usize = 16;
    let last = body.trim_end_matches('.').rsplit('.').next().unwrap_or_default();
    body.split('.').any(|part| part.len() > LONGEST_LABEL) || starts_word && last.len() >= SHORTEST_TOKEN
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_cut_and_a_name_that_holds_its_prefix_is_not() {
        let long = "a0AfB_x".repeat(20);
        for (text, kept) in [
            (format!("ya29.{long}"), "ya29."),
            (format!("token: ya29.c.{long}\nuser: me"), "token: ya29.\nuser: me"),
            (format!(r"\nya29.{long}"), r"\nya29."),
            ("maya29.staging.example.com".into(), "maya29.staging.example.com"),
            ("https://ya29.my-long-staging-name.example.com/".into(), "https://ya29.my-long-staging-name.example.com/"),
            ("libya29.so-of-the-second-build".into(), "libya29.so-of-the-second-build"),
        ] {
            assert_eq!(strip_text(&text, "ya29.", TokenRule::Shaped, &mut Found::default()), kept);
        }
    }
}
