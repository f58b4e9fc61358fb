//! `Component` and `DeploymentProxy`: a child deployment that is installed, updated and removed with its node.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::{Value, json};

use super::config::{self, Blueprint, Config, Naming};
use super::publish::{self, Held};
use super::{blueprint, references, shared};
use crate::engine::{ChildInstall, ChildOptions, Context, Failure, FieldDiff, Preview, Result};
use crate::sdk::secrets;
use crate::state::{Claim, DeploymentId, DeploymentState, InstanceRecord, Summary};
use crate::topology::Values;
use crate::workflow::converge::Change;

pub fn check(context: &Context) -> Result<()> {
    let written = config::setting(context, "resource_config")?;
    if written["deployment"]["external_resource"] == true {
        return if written["reexecute"] == true {
            config::refuse_other_managers(context)
        } else {
            shared::check(context)
        };
    }
    config::refuse_other_managers(context)?;
    let is_filter = |name: &&&str| written["executions_start_args"]["parameters"].get(**name).is_some();
    if let Some(name) = ["node_ids", "node_instance_ids", "type_names"].iter().find(is_filter) {
        return Err(Failure::Fatal(format!("ctl does not support `{name}` for a child, which is installed whole")));
    }
    match config::read::<Naming>(written["deployment"].clone()) {
        Ok(naming) if Held::by(context.this()).is_none_or(|held| held.naming != naming) => {
            choose_id(context, &naming).map(drop)
        }
        _ => Ok(()),
    }
}

pub async fn check_blueprint(context: &Context) -> Result<()> {
    let written = config::setting(context, "resource_config")?;
    let (deployment, inputs) = (&written["deployment"], &written["deployment"]["inputs"]);
    let is_unknown = |value: &Value| crate::blueprint::Function::called_by_value(value).is_some();
    if [&written, deployment, inputs].into_iter().any(is_unknown) || deployment["external_resource"] != false {
        return Ok(());
    }
    let mut source = written["blueprint"].clone();
    // An id plays no part in finding a blueprint that has an archive.
    if source["external_resource"] == false && source["blueprint_archive"] != "" {
        source["id"].take();
    }
    let Ok(source) = config::read::<Blueprint>(source) else { return Ok(()) };
    let Some(blueprint) = blueprint::find_ahead(context, &source).await? else { return Ok(()) };
    let fixed = deployment["id"].as_str().filter(|id| !id.is_empty() && deployment["auto_inc_suffix"] != true);
    // Until a child has an id, its blueprint stands for it, so that one that holds itself is a cycle.
    let stand_in =
        || format!("{} in {}", blueprint.main_file.as_deref().unwrap_or_default(), blueprint.place.display());
    let id = fixed
        .map(DeploymentId::from)
        .or_else(|| Some(Held::by(context.this())?.id))
        .unwrap_or_else(|| stand_in().into());
    let (inputs, (references, labels)) = (inputs.as_object().cloned().unwrap_or_default(), Default::default());
    context.deployments.check(ChildInstall { id, blueprint, inputs, references, labels }).await
}

/// A child that this deployment is letting go of, or has forgotten, may be taken over.
fn is_free(context: &Context, id: &DeploymentId, existing: &[Summary]) -> Result<bool> {
    let own = context.deployment_id();
    let holders = context.other_owners(&id.identity())?;
    let is_leaving = |claim: &Claim| claim.deployment == *own && context.is_leaving(&claim.instance);
    Ok(match existing.iter().find(|summary| summary.id == *id) {
        None => holders.iter().all(is_leaving),
        Some(found) if found.parent().as_ref() != Some(own) => false,
        Some(found) if holders.iter().all(|claim| claim.deployment != *own) => {
            found.installed_in.as_os_str().is_empty()
        }
        Some(_) => holders.iter().any(is_leaving) || context.this().resources().contains_key(&id.identity()),
    })
}

fn choose_id(context: &Context, naming: &Naming) -> Result<DeploymentId> {
    let base = naming.id.clone().unwrap_or_else(|| context.this().id().as_str().into());
    let existing = context.deployments.summaries()?;
    if naming.auto_inc_suffix {
        let taken: HashSet<_> = existing.iter().map(|summary| &summary.id).collect();
        for id in
            (0_u64..).map(|number| DeploymentId::from(format!("{base}-{number}"))).filter(|id| !taken.contains(id))
        {
            if is_free(context, &id, &existing)? {
                return Ok(id);
            }
        }
    }
    let is_ancestor = std::iter::successors(Some(context.summary()), |child| {
        existing.iter().find(|other| Some(&other.id) == child.parent().as_ref()).cloned()
    })
    .take(existing.len() + 1)
    .any(|summary| summary.id == base);
    match is_free(context, &base, &existing)? {
        _ if is_ancestor => {
            Err(Failure::Fatal(format!("the deployments form a cycle: `{base}` would be its own child")))
        }
        true => Ok(base),
        false => Err(Failure::Fatal(format!(
            "deployment `{base}` exists already; give the child another id, or set `auto_inc_suffix` or `external_resource`"
        ))),
    }
}

/// The child is on record before it exists, so a killed run cannot lose it.
pub async fn name(context: &Context) -> Result<()> {
    static ONE_AT_A_TIME: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
    let config = Config::of(context)?;
    let naming = &config.deployment.naming;
    let held = Held::by(context.this());
    if held.as_ref().is_some_and(|held| held.naming != *naming) {
        return Err(Failure::Fatal("the child's id has changed; `ctl install` replaces it".into()));
    }
    config::store_secrets(context).await?;
    if naming.external_resource {
        return shared::hold(context, &config).await;
    }
    let _turn = ONE_AT_A_TIME.lock().await;
    let id = held.map_or_else(|| choose_id(context, naming), |held| Ok(held.id))?;
    Held { id, naming: naming.clone(), is_owned: true }.record(context).await
}

async fn request(context: &Context, config: &Config, id: DeploymentId) -> Result<ChildInstall> {
    let inputs = config.deployment.inputs.clone();
    Ok(ChildInstall {
        id,
        blueprint: blueprint::find(context, &config.blueprint).await?,
        references: references::of_inputs(context, &inputs)?,
        inputs,
        labels: config.deployment.labels(context.deployment_id()),
    })
}

pub async fn preview(context: &Context) -> Result<Option<Preview>> {
    let config = Config::of(context)?;
    let naming = &config.deployment.naming;
    let held = Held::by(context.this());
    if let Some(held) = held.as_ref().filter(|held| held.naming != *naming) {
        let diffs = FieldDiff::between("deployment", Some(&json!(held.naming)), Some(&json!(naming)));
        return Ok(Some(Preview {
            change: Change::Replace,
            summary: format!("deployment {}", held.id),
            diffs,
            ..Preview::default()
        }));
    }
    if naming.external_resource {
        return shared::preview(context).map(Some);
    }
    let id = held.map_or_else(|| choose_id(context, naming), |held| Ok(held.id))?;
    let exists = publish::summary(context, &id)?.is_some();
    if !exists && context.this().is_imported() {
        return Ok(None);
    }
    // The child may need what is not there until this node, or one before it, has run.
    let mut is_ready = exists;
    for (name, value) in config::secrets(context)? {
        is_ready &= context.secret(&name)? == Some(value);
    }
    let previewed = async { context.deployments.preview(request(context, &config, id.clone()).await?).await }.await;
    let mut preview =
        if is_ready { previewed? } else { Preview { change: Change::InPlace, ..previewed.unwrap_or_default() } };
    if preview.change == Change::None {
        preview.diffs = if Held::by(context.this()).is_some() { publish::changes(context, &config)? } else { vec![] };
        preview.diffs.extend(environment_changes(context, &id)?);
        if !preview.diffs.is_empty() {
            preview.change = Change::InPlace;
        }
    }
    Ok(Some(Preview { summary: format!("deployment {id}"), resources: vec![id.identity()], ..preview }))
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

fn terms(context: &Context, config: &Config) -> ChildOptions {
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
    name(context).await?;
    install(context).await
}

async fn install(context: &Context) -> Result<()> {
    let (config, held) = (Config::of(context)?, Held::require(context.this())?);
    if held.is_owned {
        if context.this().is_imported() && publish::summary(context, &held.id)?.is_none() {
            return Err(Failure::Fatal(format!("deployment `{}` is still Cloudify's; import it too", held.id)));
        }
        context.progress(format!("installing {}", held.id));
        let child = request(context, &config, held.id).await?;
        context.run_other(terms(context, &config), |others| async move { others.install(child).await }).await?;
    } else if config.reexecute {
        return relay(context, "install").await.map(drop);
    }
    publish::renew(context, context.this(), &config)
}

async fn uninstall(context: &Context) -> Result<()> {
    let Some(held) = Held::by(context.this()) else { return Ok(()) };
    // The child has its own copy of what it needs, even if this node's properties can no longer be evaluated.
    let config = Config::of(context).unwrap_or_default();
    if !held.is_owned {
        return if config.reexecute { relay(context, "uninstall").await.map(drop) } else { Ok(()) };
    }
    if is_taken_over(context, &held.id)? {
        return Ok(());
    }
    let ignores = |parameters: &Values| parameters.get("ignore_failure") == Some(&Value::Bool(true));
    let ignore_failure = ignores(&context.parameters) || ignores(&config.executions_start_args.parameters);
    // Inputs that were given to this uninstall, such as a new credential, must reach the child's too.
    let mut inputs = if context.has_newer_inputs() { config.deployment.inputs.clone() } else { Values::new() };
    inputs.retain(|_, value| !value.is_null());
    held.record(context).await?;
    context.this().set_note(InstanceRecord::IMPORTED, None)?;
    context.progress(format!("uninstalling {}", held.id));
    let terms = terms(context, &config);
    context.run_other(terms, |others| async move { others.uninstall(&held.id, inputs, ignore_failure).await }).await
}

/// As when the node was renamed.
fn is_taken_over(context: &Context, id: &DeploymentId) -> Result<bool> {
    let holders =
        context.other_owners(&id.identity())?.into_iter().filter(|claim| claim.deployment == *context.deployment_id());
    let mut staying = holders.filter_map(|claim| context.this().other(&claim.instance));
    let is_leaving = context.is_leaving(context.this().id());
    Ok(is_leaving && staying.any(|other| Held::by(&other).is_some_and(|held| held.is_owned)))
}

pub async fn delete(context: &Context) -> Result<()> {
    if let Some(held) = Held::by(context.this()) {
        let state = || -> Result<_> { Ok(publish::summary(context, &held.id)?.map(|summary| summary.state)) };
        if held.is_owned && !is_taken_over(context, &held.id)? {
            // `stop` may be switched off, or have been run by an earlier uninstall.
            let has_just_tried = context.parameters.get("ignore_failure") == Some(&Value::Bool(true));
            if state()?.is_some_and(|state| state != DeploymentState::LeftOver || !has_just_tried) {
                uninstall(context).await?;
            }
            if state()?.is_some() {
                return Err(Failure::Fatal(format!("deployment `{}` has something left over", held.id)));
            }
        }
        if held.is_owned { held.release(context)? } else { shared::disconnect(context).await? }
    }
    secrets::delete_all_but(context, &[]).await
}

/// Runs a workflow in the child, and tells whether it found drift.
pub async fn relay(context: &Context, workflow: &str) -> Result<bool> {
    let (config, id) = (Config::of(context)?, Held::require(context.this())?.id);
    let mut parameters = config.executions_start_args.parameters.clone();
    parameters.retain(|_, _| context.inputs().contains_key("workflow_id"));
    let has_drifted = shared::run(context, &id, workflow, parameters, terms(context, &config)).await?;
    if !workflow.starts_with("check_") {
        publish::renew(context, context.this(), &config)?;
    }
    Ok(has_drifted)
}

pub async fn drift(context: &Context) -> Result<Value> {
    let mut found: Vec<_> =
        publish::changes(context, &Config::of(context)?)?.into_iter().map(|diff| diff.path).collect();
    let held = Held::require(context.this())?;
    if held.is_owned && relay(context, "check_drift").await? {
        found.push(format!("deployment {}", held.id));
    }
    Ok(found.join(", ").into())
}
