//! Starts, stops and resizes a virtual machine.

use serde_json::{Value, json};

use super::instance::{self, INSTANCE};
use super::zonal;
use crate::backend::gcp::api::{Request, ResourcePath};
use crate::backend::gcp::context::{GcpContext, is_a, store};
use crate::backend::gcp::resource::claimed;
use crate::backend::gcp::values::{last_segment, text};
use crate::sdk::{Error, Result};

const IN_BETWEEN: [&str; 6] = ["PENDING", "PROVISIONING", "STAGING", "PENDING_STOP", "STOPPING", "SUSPENDING"];

/// The machine that an operation means. The `name` of a node whose create failed may be someone else's,
/// so an Instance goes by its record.
fn subject(gcp: &GcpContext) -> Result<Option<ResourcePath>> {
    if !is_a(gcp.this().types(), "Instance") {
        return Ok(Some(zonal(gcp, "instances")?.join(&[&gcp.required("name")?])));
    }
    if gcp.is_external() {
        return Ok(ResourcePath::of_reference(&text(&gcp.stored("selfLink")), ""));
    }
    let Some(state) = claimed(gcp, &INSTANCE)?.pop() else { return Ok(None) };
    state.require_same_project(gcp, gcp.may_leave_project())?;
    Ok(Some(state.path))
}

fn required_subject(gcp: &GcpContext) -> Result<ResourcePath> {
    subject(gcp)?.ok_or_else(|| Error::fatal("the instance has not been created"))
}

/// The machine, once it is running or at rest.
async fn steady(gcp: &GcpContext, path: &ResourcePath) -> Result<Value> {
    let mut poll = gcp.poll();
    loop {
        let found = gcp.google().get(path).await?;
        let Some(status) = found["status"].as_str().filter(|status| IN_BETWEEN.contains(status)) else {
            return Ok(found);
        };
        poll.wait(format!("instance {} is in state {status}", path.name())).await?;
    }
}

async fn switch(gcp: &GcpContext, path: &ResourcePath, runs: bool) -> Result<()> {
    let verb = match (steady(gcp, path).await?["status"].as_str(), runs) {
        (Some("RUNNING"), true) | (Some("TERMINATED" | "STOPPED"), false) => return Ok(()),
        (Some("SUSPENDED"), true) => "resume",
        (_, true) => "start",
        (_, false) => "stop",
    };
    Ok(gcp.perform(Request::verb(path, verb)).await?)
}

/// An ephemeral address is new after each start, so it is read last.
async fn publish(gcp: &GcpContext, path: &ResourcePath) -> Result<()> {
    let mut found = steady(gcp, path).await?;
    instance::describe(gcp.this(), &mut found)?;
    store(gcp.this(), &found)
}

pub async fn start(gcp: &GcpContext) -> Result<()> {
    let path = required_subject(gcp)?;
    let _guard = gcp.lock(&path).await?;
    if !gcp.is_external() {
        switch(gcp, &path, true).await?;
    }
    publish(gcp, &path).await
}

pub async fn stop(gcp: &GcpContext) -> Result<()> {
    let Some(path) = subject(gcp)? else { return Ok(()) };
    if gcp.is_external() {
        return Ok(());
    }
    let _guard = gcp.lock(&path).await?;
    if gcp.claims().other_owner(&path.identity())?.is_some() || gcp.google().find(&path).await?.is_none() {
        return Ok(());
    }
    switch(gcp, &path, false).await
}

pub async fn resize(gcp: &GcpContext) -> Result<()> {
    let path = required_subject(gcp)?;
    let _guard = gcp.lock(&path).await?;
    let outcome = set_machine_type(gcp, &path, &instance::machine_type(&path, &gcp.required("machine_type")?)).await;
    outcome.and(publish(gcp, &path).await)
}

/// The machine runs again afterwards, even if Google refuses the type.
pub async fn set_machine_type(gcp: &GcpContext, path: &ResourcePath, machine_type: &Value) -> Result<()> {
    let current = text(&steady(gcp, path).await?["machineType"]);
    let mut outcome = Ok(());
    if last_segment(&current) != last_segment(&text(machine_type)) {
        switch(gcp, path, false).await?;
        let request = Request::verb(path, "setMachineType").body(json!({"machineType": machine_type}));
        outcome = gcp.perform(request).await.map_err(Error::from);
    }
    outcome.and(switch(gcp, path, true).await)
}
