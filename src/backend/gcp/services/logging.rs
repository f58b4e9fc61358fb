//! Cloud Logging sinks, exclusions and metrics.

use async_trait::async_trait;
use serde_json::json;

use crate::backend::gcp::api::{Api, ApiResult, Request, RequestId, ResourcePath};
use crate::backend::gcp::context::GcpContext;
use crate::backend::gcp::resource::{ANY, Kind, Naming, Precedence, Protocol, Update, Wanted, in_place};
use crate::backend::gcp::values::text;
use crate::sdk::{Error, Result};

const LOGGING: Kind = Kind {
    publish: |_, path, found| {
        *found = json!({"name": path.to_string(), "writerIdentity": found["writerIdentity"]});
        Ok(())
    },
    changes: &[in_place(ANY, Update::Masked)],
    ..Kind::PLAIN
};

pub const SINK: Kind = Kind {
    label: "log sink",
    collection: |gcp| under_parent(gcp, "sinks"),
    naming: Naming::Own(|gcp| name_in(gcp, "log_sink")),
    settings: ("log_sink", Precedence::Under),
    protocol: &Sink,
    changes: &[in_place(ANY, Update::Requests(|edit| vec![with_identity(edit.gcp, edit.masked(edit.path))]))],
    ..LOGGING
};

pub const EXCLUSION: Kind = Kind {
    label: "log exclusion",
    collection: |gcp| under_parent(gcp, "exclusions"),
    naming: Naming::Own(|gcp| name_in(gcp, "log_exclusion")),
    settings: ("log_exclusion", Precedence::Under),
    ..LOGGING
};

pub const METRIC: Kind = Kind {
    label: "log metric",
    collection: |gcp| under_parent(gcp, "metrics"),
    naming: Naming::Own(|gcp| name_in(gcp, "log_metric")),
    settings: ("log_metric", Precedence::Under),
    changes: &[in_place(ANY, Update::Whole)],
    ..LOGGING
};

/// `parent` is such as `projects/P` or `folders/F`.
fn under_parent(gcp: &GcpContext, collection: &str) -> Result<ResourcePath> {
    Ok(ResourcePath::of_name(Api::Logging, &gcp.required("parent")?).join(&[collection]))
}

fn name_in(gcp: &GcpContext, input: &str) -> Result<String> {
    gcp.mapping(input)?.get("name").map(text).ok_or_else(|| Error::fatal(format!("`{input}` needs a `name`")))
}

/// An update has to repeat this, or Google refuses it.
fn with_identity(gcp: &GcpContext, request: Request) -> Request {
    request.query("uniqueWriterIdentity", (gcp.properties["unique_writer_identity"] == true).to_string())
}

/// A sink's create also says which identity writes to its destination.
struct Sink;

#[async_trait]
impl Protocol for Sink {
    async fn insert(&self, gcp: &GcpContext, wanted: &Wanted, _: &RequestId) -> ApiResult<()> {
        let request = Request::post(&wanted.path.up(1)).body(wanted.body.clone());
        gcp.google().send(&with_identity(gcp, request)).await.map(drop)
    }
}
