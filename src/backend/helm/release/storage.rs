//! Reads a release from the Secrets that helm keeps it in, so that following one helm needs no second one.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use super::Release;
use super::state::Place;
use super::status::Status;
use crate::client::kubernetes::{Cluster, Method};
use crate::sdk::Result;
use crate::sdk::encoding::escape;
use crate::sdk::environment::variable;
use crate::sdk::json::{items_at, text_at};

/// Helm writes a revision as JSON, gzipped and in base64, which the Secret puts in base64 again.
fn revision_in(secret: &Value) -> Option<Status> {
    let gzipped = STANDARD.decode(STANDARD.decode(text_at(secret, "/data/release")).ok()?).ok()?;
    Status::read(serde_json::from_reader(flate2::read::GzDecoder::new(gzipped.as_slice())).ok()?).ok()
}

/// Only helm can read the other places that it may be told to use.
pub(super) fn is_readable() -> bool {
    variable("HELM_DRIVER").is_none_or(|driver| driver == "secret" || driver == "secrets")
}

pub(super) async fn newest(cluster: &Cluster, place: &Place) -> Result<Option<Status>> {
    let selector = escape(&format!("owner=helm,name={},status notin (superseded,uninstalled)", place.name));
    let path = format!("/api/v1/namespaces/{}/secrets?labelSelector={selector}", escape(&place.namespace));
    let listed = cluster.send(Method::GET, &path, None).await.map_err(|error| error.cannot("read", place))?;
    let number = |secret: &&Value| text_at(secret, "/metadata/labels/version").parse::<u64>().ok();
    Ok(items_at(&listed, "/items").iter().max_by_key(number).and_then(revision_in))
}

impl Release {
    /// The newest revision, while helm is at work on the release.
    pub(super) async fn newest_stored(&self) -> Result<Option<Status>> {
        if is_readable() { newest(&self.cluster, &self.place).await } else { self.status().await }
    }
}
