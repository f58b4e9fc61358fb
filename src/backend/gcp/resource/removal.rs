//! Deletes resources. Any step may be killed and run again.

use std::time::Duration;

use super::{Existing, Kind, ResourceState, Wanted, claimed};
use crate::backend::gcp::api::{ApiError, Cause};
use crate::backend::gcp::context::GcpContext;
use crate::sdk::Result;

/// How long to wait for whatever uses a resource to let go.
const DEADLINE: Duration = Duration::from_secs(30);

/// Deletes what the instance claims of this kind.
pub async fn remove(gcp: &GcpContext, kind: &Kind) -> Result<()> {
    for state in claimed(gcp, kind)?.iter().rev() {
        remove_one(gcp, kind, state).await?;
    }
    Ok(())
}

pub async fn remove_one(gcp: &GcpContext, kind: &Kind, state: &ResourceState) -> Result<()> {
    state.require_same_project(gcp, gcp.may_leave_project())?;
    gcp.claims().remove(&state.path.identity(), delete(gcp, kind, state)).await
}

/// Ends once the resource is definitely gone.
async fn delete(gcp: &GcpContext, kind: &Kind, state: &ResourceState) -> Result<()> {
    if state.intent.is_some() && kind.appears_late && !catch_up(gcp, kind, state).await? {
        return Ok(());
    }
    let path = &state.path;
    let mut poll = gcp.poll();
    while let Err(error) = kind.protocol.delete(gcp, path).await {
        match error {
            error if error.is(Cause::NotFound) => break,
            ApiError::Refused(refusal) if refusal.cause == Cause::InUse && poll.elapsed() < DEADLINE => {
                poll.wait(refusal.to_string()).await?;
            }
            ApiError::Refused(refusal) if refusal.is_clean || refusal.cause == Cause::InUse => {
                gcp.context.note_delete_refused()?;
                return Err(ApiError::Refused(refusal).into());
            }
            error => return Err(error.into()),
        }
    }
    while kind.existing == Existing::Refuse && kind.protocol.read(gcp, path).await?.is_some() {
        poll.wait(format!("waiting for {} to go", kind.describe(path))).await?;
    }
    Ok(())
}

/// A create that was cut off may still be under way. Sending it again under the same id is the only sure
/// way to learn its outcome. Tells whether there is anything to delete.
async fn catch_up(gcp: &GcpContext, kind: &Kind, state: &ResourceState) -> Result<bool> {
    let ResourceState { path, body, intent: Some(id), .. } = state else { return Ok(true) };
    if kind.protocol.read(gcp, path).await?.is_some() {
        return Ok(true);
    }
    match kind.protocol.insert(gcp, &Wanted { path: path.clone(), body: body.clone() }, id).await {
        Err(ApiError::Refused(refusal))
            if refusal.is_final || !matches!(refusal.cause, Cause::Busy | Cause::Forbidden) =>
        {
            Ok(kind.protocol.read(gcp, path).await?.is_some())
        }
        Err(error) => Err(error.into()),
        Ok(()) => Ok(true),
    }
}
