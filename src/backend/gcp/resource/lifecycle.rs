//! Creates, brings up to date and deletes resources. Any step may be killed and run again.

use std::time::Duration;

use serde_json::Value;

use super::{Existing, Kind, ResourceState, Wanted, claimed, holders, update};
use crate::backend::gcp::api::{ApiError, Cause, RequestId, ResourcePath};
use crate::backend::gcp::context::{GcpContext, store};
use crate::backend::gcp::values::text;
use crate::engine::Level;
use crate::sdk::{Error, Result};
use crate::state::Claim;

/// How long to wait for a new resource to show, or for whatever uses an old one to let go.
const DEADLINE: Duration = Duration::from_secs(30);
const UNDER_WAY: [&str; 6] = ["PENDING", "PROVISIONING", "STAGING", "CREATING", "RESERVING", "RESTORING"];
const BROKEN: [&str; 2] = ["ERROR", "FAILED"];

/// Makes the node's resources match its inputs.
pub async fn converge(gcp: &GcpContext, kind: &Kind) -> Result<()> {
    converge_all(gcp, kind, false).await
}

/// As `converge`, but fields that look unchanged are sent too.
pub async fn rewrite(gcp: &GcpContext, kind: &Kind) -> Result<()> {
    converge_all(gcp, kind, true).await
}

async fn converge_all(gcp: &GcpContext, kind: &Kind, rewrites: bool) -> Result<()> {
    let before = claimed(gcp, kind)?;
    before.iter().try_for_each(|state| state.require_same_project(gcp, gcp.context.may_move()))?;
    if gcp.is_external() {
        for path in kind.paths(gcp)? {
            let found = settled(gcp, kind, &path).await?.ok_or_else(|| {
                Error::fatal(format!("`use_external_resource` is set, but there is no {} `{path}`", kind.label))
            })?;
            gcp.claims().release(&path.identity())?;
            store(gcp.this(), &serde_json::json!({"resource_id": path.name()}))?;
            publish(gcp, kind, &path, found)?;
        }
        return Ok(());
    }
    let all = kind.wanted(gcp)?;
    for wanted in &all {
        let state = before.iter().find(|state| state.path == wanted.path).cloned();
        publish(gcp, kind, &wanted.path, converge_one(gcp, kind, wanted, state, rewrites).await?)?;
    }
    let is_dropped =
        |state: &&ResourceState| kind.several.is_some() && all.iter().all(|wanted| wanted.path != state.path);
    for state in before.iter().filter(is_dropped) {
        remove_one(gcp, kind, state).await?;
    }
    Ok(())
}

/// Makes one resource, whatever else the node claims, and sets no runtime properties.
pub async fn ensure(gcp: &GcpContext, kind: &Kind, wanted: &Wanted) -> Result<()> {
    let state = claimed(gcp, kind)?.into_iter().find(|state| state.path == wanted.path);
    converge_one(gcp, kind, wanted, state, false).await.map(drop)
}

fn publish(gcp: &GcpContext, kind: &Kind, path: &ResourcePath, mut found: Value) -> Result<()> {
    (kind.publish)(gcp, path, &mut found)?;
    store(gcp.this(), &found)
}

async fn converge_one(
    gcp: &GcpContext,
    kind: &Kind,
    wanted: &Wanted,
    state: Option<ResourceState>,
    rewrites: bool,
) -> Result<Value> {
    let path = &wanted.path;
    let _guard = gcp.lock(path).await?;
    holders::join(gcp, kind, wanted).await?;
    // Under `--take-over` the instance has just been given another's claim.
    let state = state.or(gcp.claims().get(&path.identity())?.filter(|taken| taken.kind == kind.label));
    let state = state.or(ResourceState::of_predecessor(gcp, kind, path)?);
    let is_unapplied =
        kind.existing == Existing::Overwrite && state.as_ref().is_none_or(|state| state.intent.is_some());
    let current = if is_unapplied { None } else { kind.protocol.read(gcp, path).await? };
    let mut done = ResourceState::new(gcp, kind, wanted);
    match (state, current) {
        (state, None) => create(gcp, kind, wanted, state).await?,
        (Some(state), Some(current)) => {
            done.is_shared = state.is_shared;
            let fields = update::changed_fields(kind, &state, wanted, rewrites);
            if fields.is_empty() && is_ready(&current) {
                done.record(gcp, kind, &current).await?;
                return Ok(current);
            }
            settled(gcp, kind, path).await?;
            update::apply(gcp, kind, state, wanted, fields).await?;
        }
        (None, Some(current)) => {
            let what = kind.describe(path);
            let Some(Claim { instance, deployment }) = gcp.claims().other_owner(&path.identity())? else {
                if kind.existing == Existing::Leave {
                    gcp.context.log(Level::Info, format!("{what} is there already, and will be left there"));
                    return Ok(current);
                }
                return Err(Error::fatal(format!("{what} already exists, and ctl did not make it"))
                    .advise("choose another name, or set `use_external_resource`"));
            };
            gcp.context.log(Level::Info, format!("using {what}, which `{instance}` of `{deployment}` holds"));
            done.is_shared = true;
        }
    }
    let found = readable(gcp, kind, path).await?;
    done.record(gcp, kind, &found).await?;
    Ok(found)
}

/// Some APIs show a new resource only after a moment.
async fn readable(gcp: &GcpContext, kind: &Kind, path: &ResourcePath) -> Result<Value> {
    let mut poll = gcp.poll();
    loop {
        if let Some(found) = settled(gcp, kind, path).await? {
            return Ok(found);
        }
        if poll.elapsed() >= DEADLINE {
            return Err(Error::transient(format!("{} cannot be read yet", kind.describe(path))));
        }
        poll.wait(format!("waiting to see {}", kind.describe(path))).await?;
    }
}

/// `earlier` is the record of an attempt that may have made the resource, although it cannot be read.
async fn create(gcp: &GcpContext, kind: &Kind, wanted: &Wanted, earlier: Option<ResourceState>) -> Result<()> {
    let id = earlier.as_ref().and_then(|state| state.intent.clone()).unwrap_or_else(RequestId::random);
    ResourceState { intent: Some(id.clone()), ..ResourceState::new(gcp, kind, wanted) }
        .record(gcp, kind, &Value::Null)
        .await?;
    let refusal = match kind.protocol.insert(gcp, wanted, &id).await {
        Err(ApiError::Refused(refusal)) => refusal,
        outcome => return Ok(outcome?),
    };
    let is_untouched = refusal.is_clean && earlier.is_none();
    let is_there = !is_untouched && kind.protocol.read(gcp, &wanted.path).await?.is_some();
    match refusal.cause {
        Cause::Exists if is_there => return Ok(()),
        // What a failed operation left behind stays on record, and so does a create that may yet arrive.
        _ if is_there => {}
        Cause::Busy | Cause::Exists if !is_untouched && !refusal.is_final => {}
        _ => gcp.claims().release(&wanted.path.identity())?,
    }
    Err(ApiError::Refused(refusal).into())
}

fn is_ready(found: &Value) -> bool {
    found["status"].as_str().is_none_or(|status| !UNDER_WAY.contains(&status) && !BROKEN.contains(&status))
}

/// The resource, once it is no longer being made.
pub async fn settled(gcp: &GcpContext, kind: &Kind, path: &ResourcePath) -> Result<Option<Value>> {
    let mut poll = gcp.poll();
    loop {
        let found = match kind.protocol.read(gcp, path).await? {
            Some(found) if !is_ready(&found) => found,
            found => return Ok(found),
        };
        let status = text(&found["status"]);
        let mut error = Error::fatal(format!("{} is in state {status}", kind.describe(path)));
        if let Some(reason) = found["statusMessage"].as_str().or(found["conditions"][0]["message"].as_str()) {
            error = error.because(reason);
        }
        if BROKEN.contains(&status.as_str()) {
            return Err(error);
        }
        poll.wait(error.to_string()).await?;
    }
}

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
