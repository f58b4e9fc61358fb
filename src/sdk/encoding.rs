//! Keeps users' text whole on its way to a server or a program.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'*').remove(b'-').remove(b'.').remove(b'_');

/// Makes text one segment of a URL's path, or one value of its query.
pub fn escape(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

/// JSON that is also YAML, which refuses or folds some characters that JSON leaves bare.
pub fn json_for_yaml(value: &Value) -> String {
    let is_special =
        |c: char| matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    let json = value.to_string();
    if !json.contains(is_special) {
        return json;
    }
    json.chars().map(|c| if is_special(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() }).collect()
}

#[cfg(test)]
mod tests {
    use super::escape;

    #[test]
    fn text_is_escaped_as_in_a_form_except_that_a_space_is_never_a_plus() {
        assert_eq!(escape("a b+c/~*-._é"), "a%20b%2Bc%2F%7E*-._%C3%A9");
        let text: String = ('\0'..='\u{100}').collect();
        let in_a_form: String = url::form_urlencoded::byte_serialize(text.as_bytes()).collect();
        assert_eq!(escape(&text), in_a_form.replace('+', "%20"));
    }
}
