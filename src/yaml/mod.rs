//! YAML as PyYAML reads it (version 1.1), with spans and limits.

#[cfg(test)]
pub(crate) mod fuzz;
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

/// A script as it is run: without a byte-order mark, and with no carriage return at the end of any line.
pub(crate) fn with_unix_text(bytes: &[u8]) -> Vec<u8> {
    let bytes = decode(bytes).map_or_else(|| bytes.to_vec(), String::into_bytes);
    // A program, or a script with an archive at its end, is not text.
    if bytes.contains(&0) {
        return bytes;
    }
    let lines = bytes.split(|byte| *byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    lines.collect::<Vec<_>>().join(&b'\n')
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
