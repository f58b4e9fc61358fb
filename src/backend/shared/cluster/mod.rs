//! A Kubernetes cluster, for the Kubernetes and Helm back ends: how it is reached, and what its objects say.
//! Objects are untyped JSON throughout, so every kind takes the same path.

mod access;
mod address;
mod api;
mod azure;
mod connect;
mod discovery;
mod forms;
mod mirror;
mod pods;
mod readiness;
mod settings;

pub use address::{Address, group_of, holds_data, is_built_in};
pub use api::{ApiError, Applied, Apply};
pub use connect::{Cluster, connect, is_settled, server_identity};
pub use forms::{SET_BY_SERVER, content, diffs, stored_form};
pub use http::Method;
pub use readiness::{Readiness, is_account_token, readiness};
use serde_json::Value;
pub use settings::{Options, is_credential};

/// The text at a JSON pointer, which is empty if there is none.
pub fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// The list at a JSON pointer, which is empty if there is none.
pub fn items<'a>(object: &'a Value, pointer: &str) -> &'a [Value] {
    object.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// An object's `resourceVersion`, which grows with each write to its kind.
pub fn version(object: &Value) -> u64 {
    text(object, "/metadata/resourceVersion").parse().unwrap_or(0)
}

pub fn uid(object: &Value) -> &str {
    text(object, "/metadata/uid")
}

pub fn is_terminating(object: &Value) -> bool {
    !text(object, "/metadata/deletionTimestamp").is_empty()
}
