//! The `create` of a `Component` or a `DeploymentProxy`: which child it is, and whether that is up to date.

use async_trait::async_trait;
use serde_json::{Value, json};

use super::claim::DeploymentClaim;
use super::config::{self, Blueprint, Config, Naming};
use super::{blueprint, child_id, component, publish, shared};
use crate::blueprint::Function;
use crate::engine::{ChildInstall, Context, FieldDiff, Handler, Preview, Provides, Purpose, Reconciler};
use crate::sdk::{Error, Result, json};
use crate::state::{DeploymentId, Labels};
use crate::topology::Values;
use crate::workflow::converge::Change;

/// Claims the child, which `start` then installs. Its checks and its diff speak for the whole node.
pub struct CreateChild;

#[async_trait]
impl Handler for CreateChild {
    async fn run(&self, context: &Context) -> Result<Value> {
        component::claim_child(context).await?;
        Ok(Value::Null)
    }

    fn validate(&self, context: &Context) -> Result<()> {
        config::refuse_other_managers(context)?;
        let written = config::setting(context, "resource_config")?;
        if written["deployment"]["external_resource"] == true {
            // With `reexecute`, this node is the one to install it.
            return if written["reexecute"] == true { Ok(()) } else { shared::validate_use(context) };
        }
        for name in ["node_ids", "node_instance_ids", "type_names"] {
            if written["executions_start_args"]["parameters"].get(name).is_some() {
                return Err(Error::fatal(format!(
                    "ctl does not support `{name}` for a child, which is installed whole"
                )));
            }
        }
        // The id may be a function call still.
        if let Ok(naming) = config::read::<Naming>(written["deployment"].clone())
            && DeploymentClaim::of(context.this())?.is_none_or(|claim| claim.naming != naming)
        {
            child_id::choose(context, &naming)?;
        }
        Ok(())
    }

    /// Reads the child's blueprint, if it is known which that is.
    async fn validate_ahead(&self, context: &Context) -> Result<()> {
        if context.purpose == Purpose::Import {
            return Ok(());
        }
        let written = config::setting(context, "resource_config")?;
        let deployment = &written["deployment"];
        let is_call = |value: &Value| Function::called_by_value(value).is_some();
        if [&written, deployment, &deployment["inputs"]].into_iter().any(is_call)
            || deployment["external_resource"] != false
        {
            return Ok(());
        }
        let mut source = written["blueprint"].clone();
        // An id plays no part in finding a blueprint that has an archive.
        if source["external_resource"] == false && source["blueprint_archive"] != "" {
            source["id"].take();
        }
        let Ok(source) = config::read::<Blueprint>(source) else { return Ok(()) };
        let Some(blueprint) = blueprint::find_ahead(context, &source).await? else { return Ok(()) };
        let id = match (deployment["id"].as_str(), DeploymentClaim::of(context.this())?) {
            (Some(id), _) if !id.is_empty() && deployment["auto_inc_suffix"] != true => id.into(),
            (_, Some(claim)) => claim.id,
            // Until a child has an id, its blueprint stands for it, so that one that holds itself is a cycle.
            _ => format!("{} in {}", blueprint.main_file.as_deref().unwrap_or_default(), blueprint.place.display())
                .into(),
        };
        let inputs = json::fields(&deployment["inputs"]);
        let child = ChildInstall { id, blueprint, inputs, references: Values::new(), labels: Labels::new() };
        Ok(context.deployments.check(child).await?)
    }

    fn provides(&self, context: &Context) -> Provides {
        config::provided_secrets(context)
    }

    fn reconciler(&self) -> Option<&dyn Reconciler> {
        Some(self)
    }
}

#[async_trait]
impl Reconciler for CreateChild {
    async fn diff(&self, context: &Context) -> Result<Option<Preview>> {
        let config = Config::of(context)?;
        let naming = &config.deployment.naming;
        let claim = DeploymentClaim::of(context.this())?;
        if let Some(claim) = claim.as_ref().filter(|claim| claim.naming != *naming) {
            return Ok(Some(Preview {
                change: Change::Replace,
                summary: format!("deployment {}", claim.id),
                diffs: FieldDiff::between("deployment", Some(&json!(claim.naming)), Some(&json!(naming))),
                ..Preview::default()
            }));
        }
        if naming.external_resource {
            return shared::Connect.diff(context).await;
        }
        let id = match &claim {
            Some(claim) => claim.id.clone(),
            None => child_id::choose(context, naming)?,
        };
        let exists = publish::summary(context, &id)?.is_some();
        if !exists && context.this().is_imported() {
            return Ok(None);
        }
        // The child may need what is not there until this node, or one before it, has run.
        let is_ready = has_its_secrets(context)? && exists;
        let planned = plan_child(context, &config, &id).await;
        let mut preview =
            if is_ready { planned? } else { Preview { change: Change::InPlace, ..planned.unwrap_or_default() } };
        if preview.change == Change::None {
            preview.diffs = if claim.is_some() { publish::changes(context, &config)? } else { vec![] };
            preview.diffs.extend(environment_changes(context, &id)?);
            if !preview.diffs.is_empty() {
                preview.change = Change::InPlace;
            }
        }
        Ok(Some(Preview { summary: format!("deployment {id}"), resources: vec![id.identity()], ..preview }))
    }
}

fn has_its_secrets(context: &Context) -> Result<bool> {
    let mut are_stored = true;
    for (name, value) in config::secrets(context)? {
        are_stored &= context.secret(&name)? == Some(value);
    }
    Ok(are_stored)
}

async fn plan_child(context: &Context, config: &Config, id: &DeploymentId) -> Result<Preview> {
    let request = component::request(context, config, id.clone()).await?;
    // The child's comparisons take slots of their own.
    Ok(context.without_slot(context.deployments.preview(request)).await?)
}

/// A child's plan sees this deployment's capabilities as they are stored, and not as they are about to be.
fn environment_changes(context: &Context, child: &DeploymentId) -> Result<Vec<FieldDiff>> {
    let own = context.deployment_id();
    if !publish::summary(context, child)?.is_some_and(|child| child.uses.contains(own)) {
        return Ok(vec![]);
    }
    let stored = context.deployments.values(own)?.map(|stored| stored.capabilities).unwrap_or_default();
    Ok(FieldDiff::of_fields("environment", &stored, &context.capabilities()))
}
