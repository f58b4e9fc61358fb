//! The states that a resource passes through, and those in which it does not work.

use serde_json::Value;

use super::Kind;
use crate::backend::gcp::api::{Api, ResourcePath};
use crate::backend::gcp::context::GcpContext;
use crate::backend::gcp::values::text;
use crate::sdk::changes::broken;
use crate::sdk::{Error, Result};

const UNDER_WAY: [&str; 8] =
    ["PENDING", "PROVISIONING", "STAGING", "CREATING", "RESERVING", "RESTORING", "STOPPING", "DELETING"];
const BROKEN: [&str; 4] = ["ERROR", "FAILED", "DEGRADED", "RUNNING_WITH_ERROR"];

pub(super) fn is_under_way(found: &Value) -> bool {
    found["status"].as_str().is_some_and(|status| UNDER_WAY.contains(&status))
}

pub(super) fn is_broken(found: &Value) -> bool {
    found["status"].as_str().is_some_and(|status| BROKEN.contains(&status))
}

/// GKE says `STOPPING` of what it is deleting.
pub(super) fn is_going(path: &ResourcePath, found: &Value) -> bool {
    found["status"] == if path.api == Api::Container { "STOPPING" } else { "DELETING" }
}

fn in_state(kind: &Kind, path: &ResourcePath, found: &Value) -> Error {
    let error = Error::fatal(format!("{} is in state {}", kind.describe(path), text(&found["status"])));
    match found["statusMessage"].as_str().or(found["conditions"][0]["message"].as_str()) {
        Some(reason) => error.because(reason),
        None => error,
    }
}

/// The resource, once it is no longer on its way in or out.
pub(super) async fn steady(gcp: &GcpContext, kind: &Kind, path: &ResourcePath) -> Result<Option<Value>> {
    let mut poll = gcp.poll();
    loop {
        match kind.protocol.read(gcp, path).await? {
            Some(found) if is_under_way(&found) => poll.wait(in_state(kind, path, &found).to_string()).await?,
            found => return Ok(found),
        }
    }
}

pub(super) fn require_working(gcp: &GcpContext, kind: &Kind, path: &ResourcePath, found: &Value) -> Result<()> {
    match is_broken(found) {
        false => Ok(()),
        true if gcp.is_external() => Err(in_state(kind, path, found)),
        true => Err(broken(in_state(kind, path, found), gcp.this().node())),
    }
}

/// As `steady`, but one that does not work is an error.
pub async fn settled(gcp: &GcpContext, kind: &Kind, path: &ResourcePath) -> Result<Option<Value>> {
    let found = steady(gcp, kind, path).await?;
    found.iter().try_for_each(|found| require_working(gcp, kind, path, found))?;
    Ok(found)
}
