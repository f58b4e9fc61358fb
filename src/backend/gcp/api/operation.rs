//! Waits for long-running operations, of which each API has its own kind.

use serde_json::Value;

use super::error::Refusal;
use super::{Api, Cause, Client, Error, Link, Pauses, Request, Result};
use crate::engine::Failure;

/// Where to poll the operation that `reply` describes. It is built from the request, not read from
/// `selfLink`, so that the token never goes to an address that a reply names.
fn link_of(sent: &Link, reply: &Value) -> Option<Link> {
    let name = reply["name"].as_str().unwrap_or_default();
    let last = |field: &str| reply[field].as_str()?.rsplit('/').next();
    match sent.api {
        Api::Compute => Some(match (last("zone"), last("region")) {
            (Some(zone), _) => sent.first(2).join(&["zones", zone, "operations", name]),
            (_, Some(region)) => sent.first(2).join(&["regions", region, "operations", name]),
            _ => sent.first(2).join(&["global", "operations", name]),
        }),
        Api::Container => Some(sent.first(4).join(&["operations", name])),
        Api::Dns if sent.name() == "changes" => Some(sent.join(&[last("id").unwrap_or_default()])),
        Api::ResourceManager if name.starts_with("operations/") => Some(Link::of_name(sent.api, name)),
        _ => None,
    }
}

impl Client {
    /// Gives the finished operation, or `reply` itself if it is none.
    pub(super) async fn finish(&self, request: &Request, mut reply: Value) -> Result<Value> {
        let Some(link) = link_of(&request.link, &reply) else { return Ok(reply) };
        let mut pauses = Pauses::new();
        while reply["done"] != true && !matches!(reply["status"].as_str(), Some("DONE" | "done")) {
            let status = reply["status"].as_str().unwrap_or("running").to_lowercase();
            let percent = reply["progress"].as_u64().filter(|percent| *percent > 0);
            let detail = reply["detail"].as_str().map(String::from).or(percent.map(|percent| format!("{percent}%")));
            let detail = detail.map(|detail| format!(", {detail}")).unwrap_or_default();
            self.progress(format!("waiting for {request}: {status}{detail}"));
            pauses.take().await;
            // A poll that fails says nothing about the change itself.
            reply = self.get(&link).await.map_err(|error| match error {
                Error::Refused(refusal) if refusal.cause == Cause::NotFound => Failure::Transient(refusal.message),
                error => error.into(),
            })?;
        }
        if reply["error"].as_object().is_none_or(serde_json::Map::is_empty) {
            return Ok(reply);
        }
        let status = reply["httpErrorStatusCode"].as_u64().unwrap_or(0);
        Err(Error::Refused(Refusal { is_final: true, ..Refusal::new(&request.to_string(), status, &reply["error"]) }))
    }
}
