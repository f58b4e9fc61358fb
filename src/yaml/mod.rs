//! YAML as PyYAML reads it (version 1.1), with spans and limits.

mod load;
mod scalar;
mod tree;

pub use load::{Document, Error, MAX_DEPTH, MAX_FILE_BYTES, load, load_all};
pub use tree::{FileId, Key, Kind, Map, Node, Span};

/// Decodes a file as editors save it: UTF-8, or whatever its byte-order mark names.
pub fn decode(bytes: &[u8]) -> Option<String> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    (!malformed).then(|| text.into_owned())
}

/// Reads one document whose positions are of no interest.
pub fn parse_value(text: &str) -> Result<serde_json::Value, Error> {
    Ok(load(text, FileId::NONE)?.root.to_value())
}

/// Reads every document of a stream whose positions are of no interest.
pub fn parse_values(text: &str) -> Result<Vec<serde_json::Value>, Error> {
    let documents = load_all(text, FileId::NONE)?;
    Ok(documents.iter().map(|document| document.root.to_value()).collect())
}
