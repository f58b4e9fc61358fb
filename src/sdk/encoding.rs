//! Keeps users' text whole on its way to a server or a program.

use serde_json::Value;

/// Makes text one segment of a URL's path, or one value of its query.
pub fn escape(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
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
