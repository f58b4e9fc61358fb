//! Cloud Logging sinks, exclusions and metrics.

use async_trait::async_trait;
use serde_json::json;

use crate::backend::gcp::api::{Api, Link, Request, RequestId, Result};
use crate::backend::gcp::resource::{ANY, Kind, Naming, Precedence, Protocol, Update, Wanted};
use crate::backend::gcp::step::Step;
use crate::backend::gcp::values::text;
use crate::engine::{self, Failure};

const LOGGING: Kind = Kind {
    publish: |_, link, found| {
        *found = json!({"name": link.to_string(), "writerIdentity": found["writerIdentity"]});
        Ok(())
    },
    updates: &[(ANY, Update::Masked)],
    ..Kind::PLAIN
};

pub const SINK: Kind = Kind {
    label: "log sink",
    collection: |step| under_parent(step, "sinks"),
    naming: Naming::Own(|step| name_in(step, "log_sink")),
    settings: ("log_sink", Precedence::Under),
    protocol: &Sink,
    updates: &[(ANY, Update::Own(|edit| Box::pin(edit.perform(with_identity(edit.step, edit.masked(edit.link))))))],
    ..LOGGING
};

pub const EXCLUSION: Kind = Kind {
    label: "log exclusion",
    collection: |step| under_parent(step, "exclusions"),
    naming: Naming::Own(|step| name_in(step, "log_exclusion")),
    settings: ("log_exclusion", Precedence::Under),
    ..LOGGING
};

pub const METRIC: Kind = Kind {
    label: "log metric",
    collection: |step| under_parent(step, "metrics"),
    naming: Naming::Own(|step| name_in(step, "log_metric")),
    settings: ("log_metric", Precedence::Under),
    updates: &[(ANY, Update::Whole)],
    ..LOGGING
};

/// `parent` is such as `projects/P` or `folders/F`.
fn under_parent(step: &Step, collection: &str) -> engine::Result<Link> {
    Ok(Link::of_name(Api::Logging, &step.required("parent")?).join(&[collection]))
}

fn name_in(step: &Step, input: &str) -> engine::Result<String> {
    step.mapping(input)?.get("name").map(text).ok_or_else(|| Failure::Fatal(format!("`{input}` needs a `name`")))
}

/// An update has to repeat this, or Google refuses it.
fn with_identity(step: &Step, request: Request) -> Request {
    request.query("uniqueWriterIdentity", (step.properties["unique_writer_identity"] == true).to_string())
}

struct Sink;

#[async_trait]
impl Protocol for Sink {
    async fn insert(&self, step: &Step, wanted: &Wanted, _: &RequestId) -> Result {
        let request = Request::post(&wanted.link.up(1)).body(wanted.body.clone());
        step.google().send(&with_identity(step, request)).await.map(drop)
    }
}
