//! Reads for plans and checks, which list each collection once rather than ask for every resource.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::backend::gcp::api::{Api, ApiError, ApiResult, Cause, Request, ResourcePath};
use crate::backend::gcp::context::GcpContext;
use crate::backend::gcp::values::{last_segment, text};
use crate::client::gcp::Credentials;
use crate::engine::{Failure, Level, lock};
use crate::sdk::{Error, Result};

/// The request that lists a collection in the largest pages, and the field of its reply that has the items.
fn listing_of(collection: &ResourcePath) -> (Request, &str) {
    let request = Request::get(collection);
    match (collection.api, collection.name()) {
        (Api::Compute, _) => (request.query("maxResults", "500"), "items"),
        (Api::Container | Api::Dns, name) => (request, name),
        (Api::Iam, name) => (request.query("view", "FULL").query("pageSize", "1000"), name),
        (_, "groups") => (request.query("pageSize", "1000"), "group"),
        (_, name) => (request.query("pageSize", "1000"), name),
    }
}

fn key_of(collection: &ResourcePath, item: &Value) -> String {
    let name = text(&item["name"]);
    match (collection.api, collection.name()) {
        (_, "rrsets") => format!("{name} {}", text(&item["type"])),
        // A metric's name may have slashes in it.
        (Api::Logging, _) => name,
        _ => last_segment(&name).into(),
    }
}

/// What `ask` gives, asked only once for each `question` while nothing is being changed. A refusal that will not pass
/// gives null, as does a time at which answers cannot be shared: the caller then reads what it needs by itself.
pub async fn shared(
    gcp: &GcpContext,
    question: String,
    ask: impl Future<Output = ApiResult<Value>>,
) -> ApiResult<Arc<Value>> {
    let caller = gcp.google().credentials.as_ref().map(Credentials::caller).ok();
    let ask = async {
        match ask.await {
            Err(ApiError::Refused(refusal)) if refusal.cause != Cause::Busy => Ok(Value::Null),
            outcome => Ok(outcome?),
        }
    };
    let answer = gcp.context.shared_answer(format!("{question} for {caller:?}"), ask).await;
    Ok(answer.transpose()?.unwrap_or_default())
}

/// A resource by its name. `None` proves nothing, since a listing may be refused, or lag.
pub async fn listed(gcp: &GcpContext, collection: &ResourcePath, name: &str) -> ApiResult<Option<Value>> {
    let list = async {
        let (request, field) = listing_of(collection);
        let items = gcp.google().list(request, field).await?;
        Ok(items.into_iter().map(|item| (key_of(collection, &item), item)).collect())
    };
    Ok(shared(gcp, collection.identity().to_string(), list).await?.get(name).cloned())
}

/// As `Client::find`, from a listing where there is one.
pub async fn look_up(gcp: &GcpContext, path: &ResourcePath) -> ApiResult<Option<Value>> {
    match listed(gcp, &path.up(1), path.name()).await? {
        None => gcp.google().find(path).await,
        found => Ok(found),
    }
}

/// What the run has warned that it cannot read.
#[derive(Default)]
struct Unreadable(Mutex<HashSet<&'static str>>);

/// Gives `None` under `--no-drift`, and with a warning if the credentials do not allow the read. `label` says of what.
pub async fn if_readable<T>(
    gcp: &GcpContext,
    label: &'static str,
    read: impl Future<Output = ApiResult<T>>,
) -> Result<Option<T>> {
    if gcp.context.skips_drift() {
        return Ok(None);
    }
    let error = match read.await {
        Ok(found) => return Ok(Some(found)),
        Err(error) => Error::from(error),
    };
    match error.failure {
        Failure::Fatal(_) => {
            if lock(&gcp.context.cache::<Unreadable>().0).insert(label) {
                let warning = format!("cannot read the {label}, so it is compared with what was last sent: {error}");
                gcp.context.say(Level::Warning, warning);
            }
            Ok(None)
        }
        Failure::Transient(_) => Err(error.advise("`--no-drift` plans without asking Google")),
        _ => Err(error),
    }
}
