//! Waits for long-running operations, of which each API has its own kind.

use serde_json::Value;

use super::error::Refusal;
use super::{Api, ApiError, ApiResult, Cause, Client, INTERVAL, Request, ResourcePath};
use crate::engine::{Context, Failure};

/// Where to poll the operation that `reply` describes. It is built from the request, not read from
/// `selfLink`, so that the token never goes to an address that a reply names.
fn path_of(sent: &ResourcePath, reply: &Value) -> Option<ResourcePath> {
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
        Api::ResourceManager if name.starts_with("operations/") => Some(ResourcePath::of_name(sent.api, name)),
        _ => None,
    }
}

impl Client {
    /// Sends a change, and waits for the operation that it starts, if any.
    pub async fn perform(&self, context: &Context, request: Request) -> ApiResult<()> {
        let request = request.with_id_in_query();
        let mut reply = self.send(&request).await?;
        let Some(path) = path_of(&request.path, &reply) else { return Ok(()) };
        let mut poll = context.poll(INTERVAL, None);
        while reply["done"] != true && !matches!(reply["status"].as_str(), Some("DONE" | "done")) {
            let status = reply["status"].as_str().unwrap_or("running").to_lowercase();
            let percent = reply["progress"].as_u64().filter(|percent| *percent > 0);
            let detail = reply["detail"].as_str().map(String::from).or(percent.map(|percent| format!("{percent}%")));
            let detail = detail.map(|detail| format!(", {detail}")).unwrap_or_default();
            poll.wait(format!("waiting for {request}: {status}{detail}")).await?;
            // A poll that fails says nothing about the change itself.
            reply = self.get(&path).await.map_err(|error| match error {
                ApiError::Refused(refusal) if refusal.cause == Cause::NotFound => refusal.to_error(Failure::Transient),
                error => error.into(),
            })?;
        }
        if reply["error"].as_object().is_none_or(serde_json::Map::is_empty) {
            return Ok(());
        }
        let status = reply["httpErrorStatusCode"].as_u64().unwrap_or(0);
        let mut refusal = Refusal::new(&request, status, &reply["error"]);
        refusal.is_final = true;
        Err(ApiError::Refused(refusal))
    }

    /// Waits until no operation is under way on a resource. One that a killed run began may not show in the resource
    /// yet. Without the right to list operations, the resource's own state has to do.
    pub async fn wait_until_idle(&self, context: &Context, resource: &ResourcePath) -> ApiResult<()> {
        let mut poll = context.poll(INTERVAL, None);
        loop {
            let operation = match self.operation_on(resource).await {
                Err(error) if error.is(Cause::Forbidden) || error.is(Cause::NotFound) => None,
                found => found?,
            };
            let Some(operation) = operation else { return Ok(()) };
            let what = operation["operationType"].as_str().unwrap_or("operation");
            poll.wait(format!("waiting for an earlier {what} on {resource}")).await?;
        }
    }

    /// One that has not ended. The other APIs show a change as soon as they have accepted it.
    async fn operation_on(&self, resource: &ResourcePath) -> ApiResult<Option<Value>> {
        let operations_of = |place: ResourcePath| Request::get(&place.join(&["operations"]));
        let (subject, listed) = match resource.api {
            Api::Compute => {
                let request = operations_of(resource.up(2)).query("filter", "status != DONE");
                (resource.clone(), self.list(request, "items").await?)
            }
            // GKE runs one operation at a time on a cluster and its pools.
            Api::Container => (resource.cluster(), self.list(operations_of(resource.first(4)), "operations").await?),
            _ => return Ok(None),
        };
        // A link may have the project's number for its id, so only its end is compared.
        let link_end = format!("/{}/{}/", subject.up(1).name(), subject.name());
        Ok(listed.into_iter().find(|operation| {
            let target = operation["targetLink"].as_str().unwrap_or_default();
            operation["status"] != "DONE" && format!("{target}/").contains(&link_end)
        }))
    }
}
