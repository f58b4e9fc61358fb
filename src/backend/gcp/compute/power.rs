//! Starts, stops and resizes a virtual machine.

use async_trait::async_trait;
use serde_json::{Value, json};

use super::instance::{self, INSTANCE};
use super::zonal;
use crate::backend::gcp::api::{ApiResult, Request, RequestId, ResourcePath};
use crate::backend::gcp::context::{GcpContext, is_a, store};
use crate::backend::gcp::resource::{Protocol, Rest, Wanted, claimed};
use crate::backend::gcp::values::{is_same, text};
use crate::sdk::json::items;
use crate::sdk::{Error, Result};
use crate::state::InstanceState;
use crate::workflow::{Call, operation};

const IN_BETWEEN: [&str; 6] = ["PENDING", "PROVISIONING", "STAGING", "PENDING_STOP", "STOPPING", "SUSPENDING"];
const STOPPED: [&str; 6] = ["PENDING_STOP", "STOPPING", "STOPPED", "TERMINATED", "SUSPENDING", "SUSPENDED"];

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
    gcp.google().wait_until_idle(&gcp.context, path).await?;
    let found = steady(gcp, path).await?;
    let verb = match (found["status"].as_str(), runs) {
        (Some("RUNNING"), true) | (Some("TERMINATED" | "STOPPED"), false) => return Ok(()),
        (Some("SUSPENDED"), true) => "resume",
        (_, true) => "start",
        (_, false) => "stop",
    };
    let mut request = Request::verb(path, verb);
    if !runs && items(&found["disks"]).iter().any(|disk| disk["type"] == "SCRATCH") {
        // Google must be told what becomes of a Local SSD.
        request = request.query("discardLocalSsd", is_about_to_be_deleted(gcp).to_string());
    }
    Ok(gcp.perform(request).await?)
}

/// Whether this is the `stop` of a teardown whose `delete` is the plugin's.
fn is_about_to_be_deleted(gcp: &GcpContext) -> bool {
    let delete = Call::of_node(&gcp.this().definition, operation::DELETE);
    gcp.this().record().state == InstanceState::Stopping
        && !matches!(gcp.context.workflow.as_str(), "stop" | "restart" | "execute_operation" | "rollback")
        && delete.is_some_and(|delete| (gcp.tasks.handler)(delete.operation.implementation.task()).is_some())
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
    if gcp.claims().other_owner(&path.identity())?.is_some() {
        return Ok(());
    }
    let Some(found) = gcp.google().find(&path).await? else { return Ok(()) };
    if found["deletionProtection"] == true && is_about_to_be_deleted(gcp) {
        return Err(Error::fatal(format!("instance {} is protected against deletion, and keeps running", path.name()))
            .advise("first install it with `deletionProtection: false`"));
    }
    switch(gcp, &path, false).await
}

/// The new type holds until the blueprint's own changes. The machine runs again, even if Google refuses the type.
pub async fn resize(gcp: &GcpContext) -> Result<()> {
    let path = required_subject(gcp)?;
    let machine_type = instance::machine_type(&path, &gcp.required("machine_type")?);
    let _guard = gcp.lock(&path).await?;
    let mut outcome = Ok(());
    if !is_same(&steady(gcp, &path).await?["machineType"], &machine_type) {
        switch(gcp, &path, false).await?;
        let request = Request::verb(&path, "setMachineType").body(json!({"machineType": machine_type}));
        outcome = gcp.perform(request).await.map_err(Error::from);
    }
    outcome.and(switch(gcp, &path, true).await).and(publish(gcp, &path).await)?;
    match claimed(gcp, &INSTANCE)?.pop() {
        Some(state) => state.hold(gcp, &INSTANCE, "machineType", &gcp.this().runtime_properties().into()).await,
        None => Ok(()),
    }
}

/// A machine, which some changes need stopped.
pub struct Machine;

#[async_trait]
impl Protocol for Machine {
    async fn insert(&self, gcp: &GcpContext, wanted: &Wanted, id: &RequestId) -> ApiResult<()> {
        Rest::Post.insert(gcp, wanted, id).await
    }

    fn is_stopped(&self, found: &Value) -> bool {
        found["status"].as_str().is_some_and(|status| STOPPED.contains(&status))
    }

    async fn stop(&self, gcp: &GcpContext, path: &ResourcePath) -> Result<()> {
        switch(gcp, path, false).await
    }

    async fn start(&self, gcp: &GcpContext, path: &ResourcePath) -> Result<()> {
        switch(gcp, path, true).await
    }
}
