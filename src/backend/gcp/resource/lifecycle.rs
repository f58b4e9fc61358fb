//! Creates, brings up to date and deletes resources. Any step may be killed and run again.

use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::held::Held;
use super::{Existing, Kind, Wanted, held, update};
use crate::backend::gcp::api::{Cause, Error, Link, Pauses, RequestId, Result};
use crate::backend::gcp::step::{Step, store};
use crate::backend::gcp::values::text;
use crate::engine::{Failure, Level};

/// How long to wait for a new resource to show, or for whatever uses an old one to let go.
const PATIENCE: Duration = Duration::from_secs(30);
const UNDER_WAY: [&str; 6] = ["PENDING", "PROVISIONING", "STAGING", "CREATING", "RESERVING", "RESTORING"];
const BROKEN: [&str; 2] = ["ERROR", "FAILED"];

/// Makes the node's resources match its inputs. With `rewrites`, fields that look unchanged are sent too.
pub async fn apply(step: &Step, kind: &Kind, rewrites: bool) -> Result {
    let before = held(step, kind)?;
    before.iter().try_for_each(|held| held.require_same_project(step, step.context.may_move()))?;
    if step.is_external() {
        for link in kind.links(step)? {
            let found = settled(step, kind, &link).await?.ok_or_else(|| {
                Error::fatal(format!("`use_external_resource` is set, but there is no {} `{link}`", kind.label))
            })?;
            step.context.release(&link.identity())?;
            store(step.this(), &serde_json::json!({"resource_id": link.name()}))?;
            publish(step, kind, &link, found)?;
        }
        return Ok(());
    }
    let all = kind.wanted(step)?;
    for wanted in &all {
        let held = before.iter().find(|held| held.link == wanted.link).cloned();
        publish(step, kind, &wanted.link, converge(step, kind, wanted, held, rewrites).await?)?;
    }
    let is_dropped = |held: &&Held| kind.several.is_some() && all.iter().all(|wanted| wanted.link != held.link);
    for held in before.iter().filter(is_dropped) {
        remove_one(step, kind, held).await?;
    }
    Ok(())
}

/// Makes one resource, whatever else the node holds, and sets no runtime properties.
pub async fn ensure(step: &Step, kind: &Kind, wanted: &Wanted) -> Result {
    let held = held(step, kind)?.into_iter().find(|held| held.link == wanted.link);
    converge(step, kind, wanted, held, false).await.map(drop)
}

fn publish(step: &Step, kind: &Kind, link: &Link, mut found: Value) -> Result {
    (kind.publish)(step, link, &mut found)?;
    Ok(store(step.this(), &found)?)
}

async fn converge(step: &Step, kind: &Kind, wanted: &Wanted, held: Option<Held>, rewrites: bool) -> Result<Value> {
    let link = &wanted.link;
    let _turn = step.turn(link).await;
    let held = held.or(Held::of_predecessor(step, kind, link)?);
    let is_unapplied = kind.existing == Existing::Overwrite && held.as_ref().is_none_or(|held| held.intent.is_some());
    let current = if is_unapplied { None } else { kind.protocol.read(step, link).await? };
    let mut done = Held::new(step, kind, wanted);
    match (held, current) {
        (held, None) => create(step, kind, wanted, held).await?,
        (Some(held), Some(current)) => {
            done.is_shared = held.is_shared;
            let fields = update::changed_fields(kind, &held, wanted, rewrites);
            if fields.is_empty() && is_ready(&current) {
                done.record(step, kind, &current).await?;
                return Ok(current);
            }
            settled(step, kind, link).await?;
            update::apply(step, kind, held, wanted, fields).await?;
        }
        (None, Some(current)) => {
            let what = kind.describe(link);
            let Some(holder) = step.context.other_owners(&link.identity())?.into_iter().next() else {
                if kind.existing == Existing::Leave {
                    step.context.log(Level::Info, format!("{what} is there already, and will be left there"));
                    return Ok(current);
                }
                return Err(Error::fatal(format!(
                    "{what} already exists, and ctl did not make it; choose another name, or set `use_external_resource`"
                )));
            };
            let (instance, deployment) = (holder.instance, holder.deployment);
            step.context.log(Level::Info, format!("using {what}, which `{instance}` of `{deployment}` holds"));
            done.is_shared = true;
        }
    }
    let found = readable(step, kind, link).await?;
    done.record(step, kind, &found).await?;
    Ok(found)
}

/// Some APIs show a new resource only after a moment.
async fn readable(step: &Step, kind: &Kind, link: &Link) -> Result<Value> {
    let (mut pauses, began) = (Pauses::new(), Instant::now());
    loop {
        match settled(step, kind, link).await? {
            Some(found) => return Ok(found),
            None if began.elapsed() < PATIENCE => {
                step.google().progress(format!("waiting to see {}", kind.describe(link)))
            }
            None => return Err(Failure::Transient(format!("{} cannot be read yet", kind.describe(link))).into()),
        }
        pauses.take().await;
    }
}

/// `earlier` is the record of an attempt that may have made the resource, although it cannot be read.
async fn create(step: &Step, kind: &Kind, wanted: &Wanted, earlier: Option<Held>) -> Result {
    let id = earlier.as_ref().and_then(|held| held.intent.clone()).unwrap_or_else(RequestId::random);
    Held { intent: Some(id.clone()), ..Held::new(step, kind, wanted) }.record(step, kind, &Value::Null).await?;
    let refusal = match kind.protocol.insert(step, wanted, &id).await {
        Err(Error::Refused(refusal)) => refusal,
        outcome => return outcome,
    };
    let is_untouched = refusal.is_clean && earlier.is_none();
    let is_there = !is_untouched && kind.protocol.read(step, &wanted.link).await?.is_some();
    match refusal.cause {
        Cause::Exists if is_there => return Ok(()),
        // What a failed operation left behind stays on record, and so does a create that may yet arrive.
        _ if is_there => {}
        Cause::Busy | Cause::Exists if !is_untouched && !refusal.is_final => {}
        _ => step.context.release(&wanted.link.identity())?,
    }
    Err(Error::Refused(refusal))
}

fn is_ready(found: &Value) -> bool {
    found["status"].as_str().is_none_or(|status| !UNDER_WAY.contains(&status) && !BROKEN.contains(&status))
}

/// The resource, once it is no longer being made.
pub async fn settled(step: &Step, kind: &Kind, link: &Link) -> Result<Option<Value>> {
    let mut pauses = Pauses::new();
    loop {
        let found = match kind.protocol.read(step, link).await? {
            Some(found) if !is_ready(&found) => found,
            found => return Ok(found),
        };
        let status = text(&found["status"]);
        let reason = found["statusMessage"].as_str().or(found["conditions"][0]["message"].as_str());
        let reason = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
        let message = format!("{} is in state {status}{reason}", kind.describe(link));
        if BROKEN.contains(&status.as_str()) {
            return Err(Error::fatal(message));
        }
        step.google().progress(message);
        pauses.take().await;
    }
}

/// Deletes what the instance holds of this kind.
pub async fn remove(step: &Step, kind: &Kind) -> Result {
    for held in held(step, kind)?.iter().rev() {
        remove_one(step, kind, held).await?;
    }
    Ok(())
}

pub async fn remove_one(step: &Step, kind: &Kind, held: &Held) -> Result {
    held.require_same_project(step, step.may_leave_project())?;
    let link = &held.link;
    let _turn = step.turn(link).await;
    if step.context.leave_to_others(&link.identity()).await? {
        return Ok(());
    }
    if held.intent.is_some() && kind.appears_late && !catch_up(step, kind, held).await? {
        return Ok(step.context.release(&link.identity())?);
    }
    let (mut pauses, began) = (Pauses::new(), Instant::now());
    while let Err(error) = kind.protocol.delete(step, link).await {
        match error {
            error if error.is(Cause::NotFound) => break,
            Error::Refused(refusal) if refusal.cause == Cause::InUse && began.elapsed() < PATIENCE => {
                step.google().progress(refusal.message);
            }
            error => return Err(error),
        }
        pauses.take().await;
    }
    while kind.existing == Existing::Refuse && kind.protocol.read(step, link).await?.is_some() {
        step.google().progress(format!("waiting for {} to go", kind.describe(link)));
        pauses.take().await;
    }
    Ok(step.context.release(&link.identity())?)
}

/// A create that was cut off may still be under way. Sending it again under the same id is the only sure
/// way to learn its outcome. Tells whether there is anything to delete.
async fn catch_up(step: &Step, kind: &Kind, held: &Held) -> Result<bool> {
    let Held { link, body, intent: Some(id), .. } = held else { return Ok(true) };
    if kind.protocol.read(step, link).await?.is_some() {
        return Ok(true);
    }
    match kind.protocol.insert(step, &Wanted { link: link.clone(), body: body.clone() }, id).await {
        Err(Error::Refused(refusal))
            if refusal.is_final || !matches!(refusal.cause, Cause::Busy | Cause::Forbidden) =>
        {
            Ok(kind.protocol.read(step, link).await?.is_some())
        }
        outcome => outcome.map(|()| true),
    }
}
