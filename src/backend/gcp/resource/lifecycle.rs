//! Creates resources and brings them up to date. Any step may be killed and run again.

use std::time::Duration;

use serde_json::Value;

use super::compare::{Asked, Comparison, deviations};
use super::status::{self, settled};
use super::{Existing, Kind, ResourceState, Wanted, claimed, holders, remove_one, update};
use crate::backend::gcp::api::{ApiError, Cause, RequestId, ResourcePath};
use crate::backend::gcp::context::{GcpContext, store};
use crate::backend::gcp::values::at;
use crate::engine::Level;
use crate::sdk::changes::Effect;
use crate::sdk::{Error, Result};
use crate::state::Claim;

/// How long to wait for a new resource to show.
const DEADLINE: Duration = Duration::from_secs(30);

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
            gcp.announce(&path);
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
        |state: &&ResourceState| kind.drops_in_place() && all.iter().all(|wanted| wanted.path != state.path);
    for state in claimed(gcp, kind)?.iter().filter(is_dropped) {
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
    gcp.announce(path);
    let _guard = gcp.lock(path).await?;
    holders::join(gcp, kind, wanted).await?;
    // Under `--take-over` the instance has just been given another's claim.
    let state = state.or(gcp.claims().get(&path.identity())?.filter(|taken| taken.kind == kind.label));
    let state = state.or(ResourceState::of_predecessor(gcp, kind, path)?);
    if state.as_ref().is_some_and(|state| !state.changing.is_empty()) {
        gcp.google().wait_until_idle(&gcp.context, path).await?;
    }
    let is_unapplied =
        kind.existing == Existing::Overwrite && state.as_ref().is_none_or(|state| state.intent.is_some());
    let mut current = if is_unapplied { None } else { kind.protocol.read(gcp, path).await? };
    if state.is_some() && current.as_ref().is_some_and(status::is_under_way) {
        current = status::steady(gcp, kind, path).await?;
    }
    let mut done = ResourceState::new(gcp, kind, wanted);
    let found = match (state, current) {
        (state, None) => {
            create(gcp, kind, wanted, state).await?;
            with_labels(gcp, kind, &done, wanted).await?
        }
        (Some(state), Some(current)) => return bring_up_to_date(gcp, kind, wanted, state, current, rewrites).await,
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
            readable(gcp, kind, path).await?
        }
    };
    done.accept(gcp, kind, &found);
    done.record(gcp, kind, &found).await?;
    status::require_working(gcp, kind, path, &found)?;
    Ok(found)
}

/// One that does not work is changed too, since that may be what mends it.
async fn bring_up_to_date(
    gcp: &GcpContext,
    kind: &Kind,
    wanted: &Wanted,
    mut state: ResourceState,
    mut found: Value,
    rewrites: bool,
) -> Result<Value> {
    let (path, what) = (&wanted.path, kind.describe(&wanted.path));
    state.catch_up(gcp, kind, &found);
    let mut comparison = Comparison::of(gcp, kind, &state, wanted, Some(&found));
    comparison.never_replace_for_drift();
    comparison.require_in_place(gcp, &what)?;
    if !comparison.losses().is_empty() && !gcp.context.has_consent() {
        return Err(Error::needs_consent(&comparison.losses()));
    }
    let mut changes: Vec<_> = comparison.changes.iter().map(|change| (change.field.clone(), change.effect)).collect();
    if rewrites {
        let mut rest = kind.fields_in(&[&wanted.body]);
        rest.retain(|field| kind.usual_effect(field) == Effect::InPlace && changes.iter().all(|(one, _)| one != field));
        changes.extend(rest.into_iter().map(|field| (field, Effect::InPlace)));
    }
    if !changes.is_empty() || kind.protocol.is_stopped(&found) {
        state.begin_update(changes.iter().map(|(field, _)| field.clone()).collect(), wanted);
        state.record(gcp, kind, &Value::Null).await?;
        let outcome = update::apply(gcp, kind, &state, wanted, &changes).await;
        // A machine runs again, even if Google has refused the change.
        outcome.and(kind.protocol.start(gcp, path).await)?;
        found = readable(gcp, kind, path).await?;
    }
    let mut done = ResourceState { is_shared: state.is_shared, ..ResourceState::new(gcp, kind, wanted) };
    done.accept(gcp, kind, &found);
    if let (Some(now), Some(before), None) = (&mut done.accepted, &state.accepted, &state.intent) {
        // What was not sent just now is no more accepted than it was.
        let is_sent = |field: &String| changes.iter().any(|(sent, _)| sent == field);
        let is_unedited = |field: &String| at(&state.body, field) == at(&wanted.body, field);
        now.retain(|field, _| is_sent(field) || !is_unedited(field));
        let kept = before.iter().filter(|(field, _)| !is_sent(field) && is_unedited(field));
        now.extend(kept.map(|(field, value)| (field.clone(), value.clone())));
    }
    done.record(gcp, kind, &found).await?;
    status::require_working(gcp, kind, path, &found)?;
    if state.intent.is_some() { with_labels(gcp, kind, &done, wanted).await } else { Ok(found) }
}

/// Reads a new resource. Some kinds ignore the labels of a create, and get them afterwards.
async fn with_labels(gcp: &GcpContext, kind: &Kind, state: &ResourceState, wanted: &Wanted) -> Result<Value> {
    let found = readable(gcp, kind, &wanted.path).await?;
    let actual = kind.observed(&Asked { gcp, sent: &wanted.body, wanted: &wanted.body }, &found);
    if !deviations(kind, &wanted.body, &actual).contains_key("labels") || kind.usual_effect("labels") != Effect::InPlace
    {
        return Ok(found);
    }
    update::apply(gcp, kind, state, wanted, &[("labels".into(), Effect::InPlace)]).await?;
    readable(gcp, kind, &wanted.path).await
}

/// Some APIs show a new resource only after a moment.
async fn readable(gcp: &GcpContext, kind: &Kind, path: &ResourcePath) -> Result<Value> {
    let mut poll = gcp.poll();
    loop {
        if let Some(found) = status::steady(gcp, kind, path).await? {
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
    gcp.context.forget_vanished(&wanted.path.identity());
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
