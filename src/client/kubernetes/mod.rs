//! A Kubernetes cluster, for the Kubernetes and Helm back ends: how it is reached, and what its objects say.
//! Objects are untyped JSON throughout, so every kind takes the same path.

mod access;
mod address;
mod address_wait;
mod api;
mod autoscaling;
mod azure;
mod connect;
mod discovery;
mod exec;
mod forms;
mod health;
pub(crate) mod images;
mod locality;
mod managers;
mod node;
mod oidc;
mod pods;
mod proxy;
mod readers;
mod readiness;
mod releases;
mod restart;
mod secret;
mod settings;
mod streams;
mod transport;
mod watch_cache;
pub(crate) mod workloads;

pub use address::{Address, group_of, holds_data, is_built_in};
pub(crate) use address_wait::AddressWait;
pub use api::{ApiError, Applied, Apply};
pub(crate) use connect::open;
pub use connect::{Cluster, connect, is_pinned, server_identity};
pub(crate) use forms::{FREE_FORM, without_copy_of_secret};
pub use forms::{SET_BY_SERVER, content, diffs, stored_form};
pub(crate) use health::Waiter;
pub use http::Method;
pub(crate) use locality::{Locality, destination};
pub(crate) use managers::Managers;
pub(crate) use node::ClusterNode;
pub(crate) use pods::worst_trouble;
pub(crate) use readers::{Stale, has_other_data};
pub use readiness::{Readiness, is_account_token, readiness};
pub(crate) use releases::quote_release;
pub(crate) use secret::SECRET_SHAPE;
use serde_json::Value;
pub(crate) use settings::is_address;
pub use settings::{Options, is_credential};
pub(crate) use streams::{Transport, Tunnel};
pub(crate) use watch_cache::{Update, collection_path};

use crate::sdk::json::text_at;

/// An object's `resourceVersion`, which grows with each write to its kind.
pub fn version(object: &Value) -> u64 {
    text_at(object, "/metadata/resourceVersion").parse().unwrap_or(0)
}

pub fn uid(object: &Value) -> &str {
    text_at(object, "/metadata/uid")
}

pub fn is_terminating(object: &Value) -> bool {
    !text_at(object, "/metadata/deletionTimestamp").is_empty()
}
