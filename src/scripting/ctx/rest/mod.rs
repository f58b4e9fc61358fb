//! The few routes of a Manager's REST API that plugins and scripts use. Each is another shape of a `ctx` call.

mod deployments;
mod http;
mod instances;
mod secrets;

use std::collections::HashMap;

use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

pub(super) use self::http::serve;
use super::server::Script;
use crate::engine::{Failure, Level, decode};
use crate::topology::{InstanceId, Values};

/// The release of Cloudify whose API this is.
const VERSION: &str = "7.0.5";

#[derive(Deserialize)]
pub(super) struct Request {
    method: String,
    /// What follows `/api/v3.1`.
    path: Vec<String>,
    query: Vec<(String, String)>,
    body: Value,
}

/// What one script has been told.
#[derive(Default)]
pub(super) struct Memory {
    /// The runtime properties that each `version` stands for, less `instances::FIRST_VERSION`.
    served: Vec<(InstanceId, Values)>,
    /// The workflows that it has run, by id.
    executions: HashMap<String, Value>,
}

/// Never 403 or 5xx, which Cloudify's client tries again for minutes.
struct Refusal(StatusCode, String);

type Result<T> = std::result::Result<T, Refusal>;

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Refusal {
        Refusal(StatusCode::BAD_REQUEST, failure.to_string())
    }
}

impl Refusal {
    fn not_found(what: String) -> Refusal {
        Refusal(StatusCode::NOT_FOUND, format!("there is no {what}"))
    }

    fn reply(self) -> (StatusCode, Value) {
        let code = match self.0 {
            StatusCode::NOT_FOUND => "not_found_error",
            StatusCode::CONFLICT => "conflict_error",
            _ => "bad_parameters_error",
        };
        (self.0, json!({"message": self.1, "error_code": code}))
    }
}

impl Request {
    fn parameter(&self, name: &str) -> Option<&str> {
        self.query.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    /// Whether the query allows this value of a field. It may give several.
    fn allows(&self, field: &str, value: &str) -> bool {
        self.parameter(field).is_none() || self.query.iter().any(|(name, given)| name == field && given == value)
    }

    /// A filter that was passed over would give too much, and the caller may delete what it gets.
    fn require_only(&self, filters: &[&str]) -> Result<()> {
        let is_known =
            |name: &str| filters.contains(&name) || name.starts_with('_') && name != "_search" && name != "_filter_id";
        match self.query.iter().find(|(name, _)| {
            !is_known(name) && !["evaluate_functions", "sort", "is_descending"].contains(&name.as_str())
        }) {
            Some((name, _)) => {
                Err(Failure::Fatal(format!("ctl cannot filter `/{}` by `{name}`", self.path.join("/"))).into())
            }
            None => Ok(()),
        }
    }

    fn page(&self, items: Vec<Value>) -> Value {
        let number = |name| self.parameter(name).and_then(|text| text.parse().ok());
        let (total, offset) = (items.len(), number("_offset").unwrap_or(0));
        let size = number("_size").unwrap_or(total);
        let items: Vec<_> = items.into_iter().skip(offset).take(size).collect();
        json!({"items": items, "metadata": {"pagination": {"total": total, "size": size, "offset": offset}}})
    }
}

pub(super) async fn answer(script: &Script, request: Request) -> (StatusCode, Value) {
    route(script, &request).await.unwrap_or_else(Refusal::reply)
}

async fn route(script: &Script, request: &Request) -> Result<(StatusCode, Value)> {
    let path: Vec<_> = request.path.iter().map(String::as_str).collect();
    let body = match (request.method.as_str(), &path[..]) {
        ("GET", ["node-instances"]) => instances::list(script, request)?,
        ("GET", ["node-instances", id]) => instances::get(script, request, id)?,
        ("PATCH", ["node-instances", id]) => instances::update(script, request, &(*id).into()).await?,
        ("GET", ["nodes"]) => instances::list_nodes(script, request)?,
        ("GET", ["secrets"]) => secrets::list(script, request)?,
        ("GET", ["secrets", key]) => secrets::get(script, key)?,
        ("PUT" | "PATCH" | "DELETE", ["secrets", key]) => secrets::change(script, request, key).await?,
        ("GET", ["deployments"]) => deployments::list(script, request)?,
        ("GET", ["deployments", id]) => deployments::get(script, id)?,
        ("GET", ["deployments", id, section @ ("outputs" | "capabilities")]) => {
            deployments::values(script, id, section)?
        }
        ("GET", ["executions", id]) => deployments::execution(script, id)?,
        ("POST", ["executions"]) => return Ok((StatusCode::CREATED, deployments::execute(script, request).await?)),
        ("POST", ["events"]) => return log(script, &request.body).map(|()| (StatusCode::NO_CONTENT, Value::Null)),
        ("GET", ["blueprints", id]) => deployments::blueprint(script, id)?,
        ("GET", ["provider", "context"]) => json!({"name": "provider", "context": {"cloudify": {}}}),
        ("GET", ["config"]) => request.page(Vec::new()),
        ("GET", ["version"]) => json!({"version": VERSION, "edition": "community"}),
        (method, _) => {
            return Err(
                Failure::Fatal(format!("ctl is no Manager, and has no route `{method} /{}`", path.join("/"))).into()
            );
        }
    };
    Ok((StatusCode::OK, body))
}

fn log(script: &Script, body: &Value) -> Result<()> {
    #[derive(Deserialize)]
    struct Message {
        text: Option<String>,
    }
    #[derive(Deserialize)]
    struct Line {
        message: Message,
        #[serde(default)]
        level: Value,
        event_type: Option<String>,
    }
    #[derive(Deserialize)]
    struct Batch {
        logs: Option<Vec<Line>>,
        events: Option<Vec<Line>>,
    }
    let Batch { logs, events } = decode("the events", body)?;
    for line in [logs, events].into_iter().flatten().flatten() {
        // ctl reports each operation itself.
        let is_about_task = line.event_type.is_some_and(|kind| kind.contains("task"));
        let level = if is_about_task { Level::Debug } else { Level::deserialize(line.level).unwrap_or(Level::Info) };
        script.log(level, line.message.text.unwrap_or_default());
    }
    Ok(())
}
