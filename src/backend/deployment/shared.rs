//! `SharedResource`: a deployment that is used and not owned, and the relationships that run its workflows.

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::claim::DeploymentClaim;
use super::config::{self, Config};
use super::publish;
use crate::blueprint::names::MAKE_DEPLOYMENTS;
use crate::engine::{ChildOptions, Context, FieldDiff, Handler, NodeInstance, Preview, Reconciler};
use crate::sdk::{Error, Result};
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
    config.deployment.naming.id.clone().ok_or_else(|| Error::fatal("`resource_config.deployment.id` is empty"))
}

/// Fails if the deployment will not be there to use, as far as can be known before the run.
pub fn validate_use(context: &Context) -> Result<()> {
    let written = config::setting(context, "resource_config")?;
    let Some(id) = written["deployment"]["id"].as_str().map(DeploymentId::from) else { return Ok(()) };
    context.deployments.check_use(context.deployment_id(), &id)?;
    let is_maker = |instance: &NodeInstance| {
        instance.node() != context.this().node() && MAKE_DEPLOYMENTS.iter().any(|name| instance.types().includes(name))
    };
    match publish::summary(context, &id)? {
        _ if DeploymentClaim::of(context.this())?.is_some_and(|claim| claim.id == id) => Ok(()),
        Some(summary) if is_of_kind(&summary, ON_DEMAND) => Ok(()),
        _ if context.instances().iter().any(is_maker) => Ok(()),
        _ => require_installed(context, &id),
    }
}

fn require_installed(context: &Context, id: &DeploymentId) -> Result<()> {
    let state = publish::summary(context, id)?.ok_or_else(|| publish::missing(id))?.state;
    let has_started = || -> Result<bool> {
        let instances = context.deployments.values(id)?.map(|published| published.instances).unwrap_or_default();
        Ok(instances.iter().any(|record| record.state == InstanceState::Started))
    };
    if state == DeploymentState::Installed || state == DeploymentState::Partial && has_started()? {
        return Ok(());
    }
    Err(Error::fatal(format!("deployment `{id}` is not installed"))
        .advise(format!("`ctl install -d {id}` finishes that")))
}

/// Claims the use of the deployment, and shows what it publishes.
pub struct Connect;

#[async_trait]
impl Handler for Connect {
    async fn run(&self, context: &Context) -> Result<Value> {
        let config = Config::of(context)?;
        claim_use(context, &config).await?;
        publish::renew(context, context.this(), &config)?;
        Ok(Value::Null)
    }

    fn validate(&self, context: &Context) -> Result<()> {
        config::refuse_other_managers(context)?;
        validate_use(context)
    }

    fn reconciler(&self) -> Option<&dyn Reconciler> {
        Some(self)
    }
}

#[async_trait]
impl Reconciler for Connect {
    async fn diff(&self, context: &Context) -> Result<Option<Preview>> {
        let config = Config::of(context)?;
        let id = named(&config)?;
        let mut preview = Preview { summary: format!("uses deployment {id}"), ..Preview::default() };
        let Some(claim) = DeploymentClaim::of(context.this())? else { return Ok(Some(preview)) };
        if claim.id == id {
            preview.diffs = publish::changes(context, &config)?;
            preview.change = if preview.diffs.is_empty() { Change::None } else { Change::InPlace };
        } else {
            preview.diffs = FieldDiff::between("deployment", Some(&json!(claim.id)), Some(&json!(id)));
            preview.change = Change::Replace;
        }
        Ok(Some(preview))
    }
}

/// Records the use, which keeps the deployment from being uninstalled.
pub async fn claim_use(context: &Context, config: &Config) -> Result<()> {
    let id = named(config)?;
    let _guard = context.lock(id.identity()).await?;
    let summary = publish::summary(context, &id)?.ok_or_else(|| publish::missing(&id))?;
    context.deployments.check_use(context.deployment_id(), &id)?;
    let is_on_demand = is_of_kind(&summary, ON_DEMAND);
    let must_be_installed = !is_on_demand && !config.reexecute && DeploymentClaim::of(context.this())?.is_none();
    let claim = DeploymentClaim { id: id.clone(), naming: config.deployment.naming.clone(), is_owned: false };
    // The use is recorded before the look, so an uninstall that has not begun yet will see it.
    claim.record(context).await?;
    if must_be_installed && let Err(error) = require_installed(context, &id) {
        claim.release(context)?;
        return Err(error);
    }
    if is_on_demand && summary.state != DeploymentState::Installed {
        run(context, &id, "install", Values::new(), ChildOptions::default()).await?;
    }
    Ok(())
}

pub async fn check_status(context: &Context) -> Result<()> {
    require_installed(context, &DeploymentClaim::require(context.this())?.id)
}

pub async fn disconnect(context: &Context) -> Result<()> {
    let Some(claim) = DeploymentClaim::of(context.this())? else { return Ok(()) };
    let _guard = context.lock(claim.id.identity()).await?;
    let summary = publish::summary(context, &claim.id)?;
    let may_go =
        summary.is_some_and(|summary| is_of_kind(&summary, ON_DEMAND) && !is_of_kind(&summary, STAYS_INSTALLED));
    if may_go
        && !context.leave_to_others(&claim.id.identity()).await?
        && context.deployments.consumers(&claim.id)?.iter().all(|user| user == context.deployment_id())
    {
        run(context, &claim.id, "uninstall", Values::new(), ChildOptions::default()).await?;
    }
    claim.release(context)
}

pub async fn run_workflow(context: &Context) -> Result<()> {
    #[derive(Deserialize)]
    struct Inputs {
        workflow_id: String,
        parameters: Option<Values>,
    }
    let (inputs, target) = (context.inputs_as::<Inputs>()?, context.target().unwrap_or(context.this()));
    // A target that never connected has nothing to undo.
    if context.operation() == crate::workflow::operation::UNLINK && DeploymentClaim::of(target)?.is_none() {
        return Ok(());
    }
    let id = DeploymentClaim::require(target)?.id;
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
    options: ChildOptions,
) -> Result<bool> {
    context.progress(format!("running {workflow} on {id}"));
    Ok(context.run_other(options, |others| async move { others.run_workflow(id, workflow, parameters).await }).await?)
}
