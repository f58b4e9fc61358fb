//! `Component` and `DeploymentProxy`: a child deployment that is installed, updated and removed with its node.

use std::time::Duration;

use serde_json::Value;

use super::claim::DeploymentClaim;
use super::config::{self, Config, Naming};
use super::{blueprint, child_id, publish, references, shared};
use crate::engine::{ChildInstall, ChildOptions, Context};
use crate::sdk::{Error, Result, secrets};
use crate::state::{DeploymentId, DeploymentState, InstanceRecord};
use crate::topology::Values;

/// The child is on record before it exists, so a killed run cannot lose it.
pub async fn claim_child(context: &Context) -> Result<()> {
    let config = Config::of(context)?;
    let naming = &config.deployment.naming;
    let claim = DeploymentClaim::of(context.this())?;
    if claim.as_ref().is_some_and(|claim| claim.naming != *naming) {
        return Err(Error::fatal("the child's id has changed").advise("`ctl install` replaces it"));
    }
    config::store_secrets(context).await?;
    if naming.external_resource {
        return shared::claim_use(context, &config).await;
    }
    let _guard = child_id::lock(context).await?;
    let id = match claim {
        Some(claim) => claim.id,
        None => child_id::choose(context, naming)?,
    };
    DeploymentClaim { id, naming: naming.clone(), is_owned: true }.record(context).await
}

pub async fn request(context: &Context, config: &Config, id: DeploymentId) -> Result<ChildInstall> {
    let inputs = config.deployment.inputs.clone();
    Ok(ChildInstall {
        id,
        blueprint: blueprint::find(context, &config.blueprint).await?,
        references: references::of_inputs(context, &inputs)?,
        inputs,
        labels: config.deployment.labels(context.deployment_id()),
    })
}

fn options(context: &Context, config: &Config) -> ChildOptions {
    let seconds = context.inputs().get("timeout").and_then(Value::as_f64).filter(|seconds| *seconds > 0.0);
    ChildOptions {
        has_consent: context.has_consent(),
        is_quiet: config.deployment.is_quiet(),
        timeout: seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
    }
}

pub async fn run(context: &Context) -> Result<()> {
    match context.inputs().get("workflow_id").and_then(Value::as_str).unwrap_or("install") {
        "install" => install(context).await,
        "uninstall" => uninstall(context).await,
        other => relay(context, other).await.map(drop),
    }
}

pub async fn update(context: &Context) -> Result<()> {
    claim_child(context).await?;
    install(context).await
}

async fn install(context: &Context) -> Result<()> {
    let (config, claim) = (Config::of(context)?, DeploymentClaim::require(context.this())?);
    if claim.is_owned {
        if context.this().is_imported() && publish::summary(context, &claim.id)?.is_none() {
            return Err(Error::fatal(format!("deployment `{}` is still Cloudify's", claim.id)).advise("import it too"));
        }
        context.progress(format!("installing {}", claim.id));
        let child = request(context, &config, claim.id).await?;
        context.run_other(options(context, &config), |others| async move { others.install(child).await }).await?;
    } else if config.reexecute {
        return relay(context, "install").await.map(drop);
    }
    publish::renew(context, context.this(), &config)
}

async fn uninstall(context: &Context) -> Result<()> {
    let Some(claim) = DeploymentClaim::of(context.this())? else { return Ok(()) };
    // The child has its own copy of what it needs, even if this node's properties can no longer be evaluated.
    let config = Config::of(context).unwrap_or_default();
    if !claim.is_owned {
        return if config.reexecute { relay(context, "uninstall").await.map(drop) } else { Ok(()) };
    }
    if is_taken_over(context, &claim.id)? {
        return Ok(());
    }
    let ignores = |parameters: &Values| parameters.get("ignore_failure") == Some(&Value::Bool(true));
    let ignore_failure = ignores(&context.parameters) || ignores(&config.executions_start_args.parameters);
    // Inputs that were given to this uninstall, such as a new credential, must reach the child's too.
    let mut inputs = if context.has_newer_inputs() { config.deployment.inputs.clone() } else { Values::new() };
    inputs.retain(|_, value| !value.is_null());
    claim.record(context).await?;
    context.this().set_note(InstanceRecord::IMPORTED, None)?;
    context.progress(format!("uninstalling {}", claim.id));
    let options = options(context, &config);
    context
        .run_other(options, |others| async move { others.uninstall(&claim.id, inputs, ignore_failure).await })
        .await?;
    Ok(())
}

/// As when the node was renamed.
fn is_taken_over(context: &Context, id: &DeploymentId) -> Result<bool> {
    if !context.is_leaving(context.this().id()) {
        return Ok(false);
    }
    for (peer, _) in context.claims::<Naming>().peers(&id.identity())? {
        if DeploymentClaim::of(&peer)?.is_some_and(|claim| claim.is_owned) {
            return Ok(true);
        }
    }
    Ok(false)
}

pub async fn delete(context: &Context) -> Result<()> {
    if let Some(claim) = DeploymentClaim::of(context.this())? {
        let state = || -> Result<_> { Ok(publish::summary(context, &claim.id)?.map(|summary| summary.state)) };
        if claim.is_owned && !is_taken_over(context, &claim.id)? {
            // `stop` may be switched off, or have been run by an earlier uninstall.
            let has_just_tried = context.parameters.get("ignore_failure") == Some(&Value::Bool(true));
            if state()?.is_some_and(|state| state != DeploymentState::LeftOver || !has_just_tried) {
                uninstall(context).await?;
            }
            if state()?.is_some() {
                return Err(Error::fatal(format!("deployment `{}` has something left over", claim.id)));
            }
        }
        if claim.is_owned { claim.release(context)? } else { shared::disconnect(context).await? }
    }
    secrets::delete_all_but(context, &[]).await
}

pub async fn heal(context: &Context) -> Result<()> {
    relay(context, "heal").await.map(drop)
}

pub async fn check_status(context: &Context) -> Result<()> {
    relay(context, "check_status").await.map(drop)
}

/// Runs a workflow in the child, and tells whether it found drift.
async fn relay(context: &Context, workflow: &str) -> Result<bool> {
    let (config, id) = (Config::of(context)?, DeploymentClaim::require(context.this())?.id);
    // The parameters are meant for the workflow that the operation names.
    let is_named = context.inputs().contains_key("workflow_id");
    let parameters = if is_named { config.executions_start_args.parameters.clone() } else { Values::new() };
    let has_drifted = shared::run(context, &id, workflow, parameters, options(context, &config)).await?;
    if !workflow.starts_with("check_") {
        publish::renew(context, context.this(), &config)?;
    }
    Ok(has_drifted)
}

/// Names what has drifted.
pub async fn check_drift(context: &Context) -> Result<Value> {
    let mut found: Vec<_> =
        publish::changes(context, &Config::of(context)?)?.into_iter().map(|diff| diff.path).collect();
    let claim = DeploymentClaim::require(context.this())?;
    if claim.is_owned && relay(context, "check_drift").await? {
        found.push(format!("deployment {}", claim.id));
    }
    Ok(found.join(", ").into())
}
