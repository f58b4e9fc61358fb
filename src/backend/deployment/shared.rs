//! `SharedResource`: a deployment that is used and not owned, and the relationships that run its workflows.

use serde::Deserialize;
use serde_json::{Value, json};

use super::config::{self, Config};
use super::publish::{self, Held};
use crate::blueprint::names::MAKE_DEPLOYMENTS;
use crate::engine::{ChildOptions, Context, Failure, FieldDiff, NodeInstance, Preview, Result};
use crate::state::{DeploymentId, DeploymentState, InstanceState, Summary};
use crate::topology::Values;
use crate::workflow::converge::Change;

const KIND_LABEL: &str = "csys-obj-type";
const ON_DEMAND: &str = "on-demand-resource";
const STAYS_INSTALLED: &str = "on-demand-uninstall-off";

fn is_of_kind(summary: &Summary, kind: &str) -> bool {
    summary.labels.get(KIND_LABEL).is_some_and(|kinds| kinds.iter().any(|found| found == kind))
}

fn named(config: &Config) -> Result<DeploymentId> {
    config.deployment.naming.id.clone().ok_or_else(|| Failure::Fatal("`resource_config.deployment.id` is empty".into()))
}

pub fn check(context: &Context) -> Result<()> {
    config::refuse_other_managers(context)?;
    let written = config::setting(context, "resource_config")?;
    let Some(id) = written["deployment"]["id"].as_str().map(DeploymentId::from) else { return Ok(()) };
    context.deployments.check_use(context.deployment_id(), &id)?;
    let is_maker = |instance: &NodeInstance| {
        instance.node() != context.this().node() && MAKE_DEPLOYMENTS.iter().any(|name| instance.types().includes(name))
    };
    match publish::summary(context, &id)? {
        _ if Held::by(context.this()).is_some_and(|held| held.id == id) => Ok(()),
        Some(summary) if is_of_kind(&summary, ON_DEMAND) => Ok(()),
        _ if context.instances().iter().any(is_maker) => Ok(()),
        _ => require_installed(context, &id),
    }
}

pub fn require_installed(context: &Context, id: &DeploymentId) -> Result<()> {
    let state = publish::summary(context, id)?.ok_or_else(|| publish::missing(id))?.state;
    let has_started = || -> Result<bool> {
        let instances = context.deployments.values(id)?.map(|published| published.instances).unwrap_or_default();
        Ok(instances.iter().any(|record| record.state == InstanceState::Started))
    };
    if state == DeploymentState::Installed || state == DeploymentState::Partial && has_started()? {
        return Ok(());
    }
    Err(Failure::Fatal(format!("deployment `{id}` is not installed; `ctl install -d {id}` finishes that")))
}

pub fn preview(context: &Context) -> Result<Preview> {
    let config = Config::of(context)?;
    let id = named(&config)?;
    let (change, diffs) = match Held::by(context.this()) {
        Some(held) if held.id != id => {
            (Change::Replace, FieldDiff::between("deployment", Some(&json!(held.id)), Some(&json!(id))))
        }
        Some(_) => match publish::changes(context, &config)? {
            diffs if diffs.is_empty() => (Change::None, diffs),
            diffs => (Change::InPlace, diffs),
        },
        None => (Change::None, vec![]),
    };
    Ok(Preview { change, diffs, summary: format!("uses deployment {id}"), ..Preview::default() })
}

/// Records the use, which keeps the deployment from being uninstalled.
pub async fn hold(context: &Context, config: &Config) -> Result<()> {
    let id = named(config)?;
    let summary = publish::summary(context, &id)?.ok_or_else(|| publish::missing(&id))?;
    context.deployments.check_use(context.deployment_id(), &id)?;
    let is_on_demand = is_of_kind(&summary, ON_DEMAND);
    if !is_on_demand && !config.reexecute && Held::by(context.this()).is_none() {
        require_installed(context, &id)?;
    }
    Held { id: id.clone(), naming: config.deployment.naming.clone(), is_owned: false }.record(context).await?;
    if is_on_demand && summary.state != DeploymentState::Installed {
        run(context, &id, "install", Values::new(), ChildOptions::default()).await?;
    }
    Ok(())
}

pub async fn connect(context: &Context) -> Result<()> {
    let config = Config::of(context)?;
    hold(context, &config).await?;
    publish::renew(context, context.this(), &config)
}

pub async fn disconnect(context: &Context) -> Result<()> {
    let Some(held) = Held::by(context.this()) else { return Ok(()) };
    let summary = publish::summary(context, &held.id)?;
    let may_go =
        summary.is_some_and(|summary| is_of_kind(&summary, ON_DEMAND) && !is_of_kind(&summary, STAYS_INSTALLED));
    if may_go
        && !context.leave_to_others(&held.id.identity()).await?
        && context.deployments.consumers(&held.id)?.iter().all(|user| user == context.deployment_id())
    {
        run(context, &held.id, "uninstall", Values::new(), ChildOptions::default()).await?;
    }
    held.release(context)
}

pub async fn run_workflow(context: &Context) -> Result<()> {
    #[derive(Deserialize)]
    struct Inputs {
        workflow_id: String,
        parameters: Option<Values>,
    }
    let (inputs, target) = (context.inputs_as::<Inputs>()?, context.target().unwrap_or(context.this()));
    // A target that never connected has nothing to undo.
    if context.operation() == crate::workflow::operation::UNLINK && Held::by(target).is_none() {
        return Ok(());
    }
    let id = Held::require(target)?.id;
    run(context, &id, &inputs.workflow_id, inputs.parameters.unwrap_or_default(), ChildOptions::default()).await?;
    let config = config::read(Value::from(target.properties()?)["resource_config"].clone())?;
    publish::renew(context, target, &config)
}

/// Tells whether the workflow found drift.
pub async fn run(
    context: &Context,
    id: &DeploymentId,
    workflow: &str,
    parameters: Values,
    terms: ChildOptions,
) -> Result<bool> {
    context.progress(format!("running {workflow} on {id}"));
    context.run_other(terms, |others| async move { others.run_workflow(id, workflow, parameters).await }).await
}
