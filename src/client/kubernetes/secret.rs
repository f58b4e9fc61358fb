//! The values of a Secret are secret whatever their names.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::sdk::json::{entries, get};
use crate::state::SecretShape;
use crate::topology::Values;

pub(crate) const SECRET_SHAPE: SecretShape = SecretShape { secrets_in, is_secret_path };

fn secrets_in(object: &Values) -> Vec<String> {
    if get(object, "kind") != "Secret" {
        return Vec::new();
    }
    // A value that is not text is a function that has yet to be evaluated.
    let texts = |part| entries(get(object, part)).filter_map(|(_, value)| value.as_str());
    let written = ["data", "stringData", "string_data"].into_iter().flat_map(texts).map(String::from);
    let decoded = texts("data").filter_map(|text| String::from_utf8(STANDARD.decode(text).ok()?).ok());
    written.chain(decoded).collect()
}

fn is_secret_path(path: &str) -> bool {
    path.split('.').any(|step| step == "stringData")
}
