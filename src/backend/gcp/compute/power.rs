//! Starts, stops and resizes a virtual machine.

use serde_json::{Value, json};

use super::instance::{self, INSTANCE};
use super::zonal;
use crate::backend::gcp::api::{Error, Link, Pauses, Request, Result};
use crate::backend::gcp::resource::held;
use crate::backend::gcp::step::{Step, is_a, store};
use crate::backend::gcp::values::{last_segment, text};
use crate::engine;

const IN_BETWEEN: [&str; 6] = ["PENDING", "PROVISIONING", "STAGING", "PENDING_STOP", "STOPPING", "SUSPENDING"];

/// The machine that an operation means. The `name` of a node whose create failed may be someone else's,
/// so an Instance goes by its record.
fn subject(step: &Step) -> engine::Result<Option<Link>> {
    if !is_a(step.this().types(), "Instance") {
        return Ok(Some(zonal(step, "instances")?.join(&[&step.required("name")?])));
    }
    if step.is_external() {
        return Ok(Link::of_reference(&text(&step.stored("selfLink")), ""));
    }
    let held = held(step, &INSTANCE)?.pop();
    held.as_ref().map_or(Ok(()), |held| held.require_same_project(step, step.may_leave_project()))?;
    Ok(held.map(|held| held.link))
}

fn required_subject(step: &Step) -> Result<Link> {
    subject(step)?.ok_or_else(|| Error::fatal("the instance has not been created"))
}

/// The machine, once it is running or at rest.
async fn steady(step: &Step, link: &Link) -> Result<Value> {
    let mut pauses = Pauses::new();
    loop {
        let found = step.google().get(link).await?;
        let Some(status) = found["status"].as_str().filter(|status| IN_BETWEEN.contains(status)) else {
            return Ok(found);
        };
        step.google().progress(format!("instance {} is in state {status}", link.name()));
        pauses.take().await;
    }
}

async fn switch(step: &Step, link: &Link, runs: bool) -> Result {
    let verb = match (steady(step, link).await?["status"].as_str(), runs) {
        (Some("RUNNING"), true) | (Some("TERMINATED" | "STOPPED"), false) => return Ok(()),
        (Some("SUSPENDED"), true) => "resume",
        (_, true) => "start",
        (_, false) => "stop",
    };
    step.google().perform(Request::verb(link, verb)).await.map(drop)
}

/// An ephemeral address is new after each start, so it is read last.
async fn publish(step: &Step, link: &Link) -> Result {
    let mut found = steady(step, link).await?;
    instance::describe(step.this(), &mut found)?;
    Ok(store(step.this(), &found)?)
}

pub async fn start(step: &Step) -> Result {
    let link = required_subject(step)?;
    let _turn = step.turn(&link).await;
    if !step.is_external() {
        switch(step, &link, true).await?;
    }
    publish(step, &link).await
}

pub async fn stop(step: &Step) -> Result {
    let Some(link) = subject(step)?.filter(|_| !step.is_external()) else { return Ok(()) };
    let _turn = step.turn(&link).await;
    if !step.context.other_owners(&link.identity())?.is_empty() || step.google().find(&link).await?.is_none() {
        return Ok(());
    }
    switch(step, &link, false).await
}

pub async fn resize(step: &Step) -> Result {
    let link = required_subject(step)?;
    let _turn = step.turn(&link).await;
    let outcome = set_machine_type(step, &link, &instance::machine_type(&link, &step.required("machine_type")?)).await;
    outcome.and(publish(step, &link).await)
}

/// The machine runs again afterwards, even if Google refuses the type.
pub async fn set_machine_type(step: &Step, link: &Link, machine_type: &Value) -> Result {
    let current = text(&steady(step, link).await?["machineType"]);
    let mut outcome = Ok(());
    if last_segment(&current) != last_segment(&text(machine_type)) {
        switch(step, link, false).await?;
        let request = Request::verb(link, "setMachineType").body(json!({"machineType": machine_type}));
        outcome = step.google().perform(request).await.map(drop);
    }
    outcome.and(switch(step, link, true).await)
}
