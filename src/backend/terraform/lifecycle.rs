//! Installing, refreshing and removing a Module.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Mutex;

use async_trait::async_trait;
use serde_json::Value;

use super::keeper::Journal;
use super::module::Module;
use super::plan::{Goal, describe_untracked};
use super::record::{Record, identity};
use super::settings::{Settings, refuse_unsupported};
use super::site::Site;
use super::state::State;
use super::workspace::Workspace;
use super::{adopt, own_state, preview, program, publish};
use crate::engine::{Context, Handler, Provides, Reconciler, lock};
use crate::sdk::json::{entries, text};
use crate::sdk::{Error, Result, secrets};
use crate::topology::InstanceId;

/// The instances whose state this run has just read.
#[derive(Default)]
struct JustApplied(Mutex<HashSet<InstanceId>>);

/// There is nothing to set up, since ctl runs no linters.
pub async fn check_settings(context: &Context) -> Result<()> {
    Settings::of(context).map(drop)
}

/// Before the run: fails if the module or its program cannot be had.
pub async fn validate_ahead(context: &Context) -> Result<()> {
    if let Some(settings) = Settings::of_source_alone(context)? {
        Module::read(context, settings).await?;
    }
    program::require(context, Record::find(context)?.and_then(|record| record.program).as_ref()).await
}

/// For a step that is to change or use the state.
pub async fn open(context: &Context, record: Record, module: Module) -> Result<Workspace<'_>> {
    let mut workspace = Workspace::open(context, Site::enter(context, record).await?, module).await?;
    workspace.hand_state_back().await?;
    Ok(workspace)
}

pub struct Apply;

#[async_trait]
impl Handler for Apply {
    async fn run(&self, context: &Context) -> Result<Value> {
        let record = Record::of(context)?;
        let module = Module::wanted(context, &record).await?;
        let mut workspace = open(context, record, module).await?;
        let plan = match preview::take_shown(&workspace) {
            Some(plan) => plan,
            None => workspace.plan(Goal::Build).await?,
        };
        workspace.converge(&plan).await?;
        lock(&context.cache::<JustApplied>().0).insert(context.this().id().clone());
        Ok(Value::Null)
    }

    fn validate(&self, context: &Context) -> Result<()> {
        refuse_unsupported(&context.this().properties()?)
    }

    async fn validate_ahead(&self, context: &Context) -> Result<()> {
        validate_ahead(context).await
    }

    async fn check_files(&self, context: &Context) -> Result<()> {
        let is_in_blueprint =
            |settings: &Settings| !settings.source.location().is_remote() && !settings.source.location.starts_with('/');
        match Settings::of_source_alone(context)?.filter(is_in_blueprint) {
            Some(settings) => Module::read(context, settings).await.map(drop),
            None => Ok(()),
        }
    }

    fn provides(&self, context: &Context) -> Provides {
        let config = context.this().property("resource_config").ok().flatten().unwrap_or_default();
        let secrets: Vec<_> = entries(&config["store_output_secrets"]).filter_map(|(_, name)| text(name)).collect();
        Provides { changed_secrets: secrets.clone(), secrets }
    }

    fn reconciler(&self) -> Option<&dyn Reconciler> {
        Some(&preview::Compare)
    }

    fn is_script(&self) -> bool {
        true
    }

    async fn adopt(&self, context: &Context, folder: &Path, has_run: bool) -> Result<()> {
        adopt::run(context, folder, has_run).await
    }
}

/// Straight after an apply there is nothing new to read.
pub async fn pull(context: &Context) -> Result<()> {
    let is_fresh = lock(&context.cache::<JustApplied>().0).remove(context.this().id());
    // A node that only plans has no state.
    let Some(record) = Record::find(context)?.filter(|_| !is_fresh) else { return Ok(()) };
    let module = Module::standing(context, &record).await?;
    refresh(&mut open(context, record, module).await?).await
}

/// Brings the state up to date with the world, and notes how that differs from the module.
pub async fn refresh(workspace: &mut Workspace<'_>) -> Result<()> {
    workspace.require_own_state().await?;
    let mut arguments: Vec<String> =
        ["apply", "-refresh-only", "-auto-approve", "-input=false", "-no-color"].map(String::from).into();
    arguments.extend([workspace.flags.plan_and_apply.clone(), workspace.variable_options()].concat());
    workspace.context.progress("refreshing");
    workspace.write(workspace.invocation(arguments)).await?;
    let state = workspace.settle().await?;
    publish::secrets(workspace.context, &workspace.module.settings, state.as_ref()).await?;
    let plan = workspace.plan(Goal::Build).await?;
    let shown = if plan.has_changes { Some(workspace.show(&plan).await?) } else { None };
    publish::drift(workspace.context, shown.as_ref())
}

pub async fn destroy(context: &Context) -> Result<()> {
    let mut site = Site::enter(context, Record::of(context)?).await?;
    let has_resources = site.held.iter().any(|state| !state.managed().is_empty());
    if has_resources || site.record.backend.is_some() && site.record.may_have_resources() {
        let module = Module::standing(context, &site.record).await?;
        let mut workspace = Workspace::open(context, site, module).await?;
        workspace.hand_state_back().await?;
        destroy_all(&mut workspace).await?;
        site = workspace.site;
    } else if let Some(journal) = Journal::find(&context.attachments())?
        && let Some(loss) = describe_untracked(&journal.lacking(site.held.as_ref())).filter(|_| !context.has_consent())
    {
        return Err(Error::needs_consent(&[loss]));
    }
    secrets::delete_all_but(context, &[]).await?;
    Journal::save(None, &context.attachments()).await?;
    site.hold(context, None).await?;
    Module::detach_files(context).await?;
    site.folder.remove()?;
    own_state::claim(context, None)?;
    context.claims::<Record>().release(&identity(context))
}

/// Whoever asked for this has agreed to the loss of what the state has.
pub async fn destroy_all(workspace: &mut Workspace<'_>) -> Result<()> {
    preview::take_shown(workspace);
    workspace.require_own_state().await?;
    workspace.require_consent(Vec::new()).await?;
    let plan = workspace.plan(Goal::Destroy).await?;
    workspace.apply(&plan).await?;
    let left: Vec<_> = workspace.settle().await?.iter().flat_map(State::managed).map(|one| one.address).collect();
    if left.is_empty() {
        Ok(())
    } else {
        Err(Error::failed(format!("Terraform has left {} in its state", left.join(", "))))
    }
}
