//! The operations of a Module that workflows run.

use std::path::Path;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::lifecycle::{self, destroy_all, open, refresh};
use super::messages::Action;
use super::module::Module;
use super::plan::Goal;
use super::record::Record;
use super::settings::refuse_unsupported;
use super::site::Site;
use super::workspace::Workspace;
use super::{adopt, diffs, publish};
use crate::engine::{Context, Handler, Level, Reconciler};
use crate::sdk::json::{entries, get, is_blank, text, text_at};
use crate::sdk::{Error, NoVerdict, Result};
use crate::state::Digest;

/// The note of what the last `plan` operation found, which the next reload must do exactly.
const REVIEWED: &str = "terraform.reviewed";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Inputs {
    destroy_previous: bool,
    force: bool,
    resource_address: String,
    resource_id: Value,
}

/// The module as it stands, with what the operation's inputs change.
async fn changed_module(context: &Context) -> Result<(Record, Module)> {
    let record = Record::of(context)?;
    let module = Module::standing(context, &record).await?.with_inputs(context).await?;
    Ok((record, module))
}

/// Of what a plan does.
fn digest(shown: &Value) -> Value {
    let changes = diffs::resource_changes(shown)
        .map(|one| json!([one["address"], one["change"]["actions"], one["change"]["after"]]));
    Digest::of(changes.collect::<Value>().to_string().as_bytes()).as_str().into()
}

pub async fn reload(context: &Context) -> Result<()> {
    let inputs: Inputs = context.inputs_as()?;
    let (mut record, module) = changed_module(context).await?;
    if inputs.destroy_previous {
        if let Some(id) = context.unconfirmed() {
            return Err(
                Error::fatal(format!("deployment `{id}` is protected")).advise(format!("pass `--confirm {id}`"))
            );
        }
        let standing = Module::standing(context, &record).await?;
        let mut workspace = open(context, record, standing).await?;
        destroy_all(&mut workspace).await?;
        record = workspace.site.record;
    }
    let mut workspace = open(context, record, module).await?;
    let plan = workspace.plan(Goal::Build).await?;
    let is_guarded =
        !inputs.force && !inputs.destroy_previous && context.operation() != crate::workflow::operation::HEAL;
    if let Some(reviewed) = context.this().note(REVIEWED).filter(|_| is_guarded)
        && reviewed != digest(&workspace.show(&plan).await?)
    {
        return Err(Error::fatal("the reload would not do what `terraform_plan` last showed")
            .advise("run that again with the same parameters, or pass `-p force=true`"));
    }
    workspace.require_consent(plan.losses()).await?;
    context.this().set_note(REVIEWED, None)?;
    workspace.converge(&plan).await
}

/// Shows and stores a plan. What its inputs change is only tried.
pub struct Plan;

#[async_trait]
impl Handler for Plan {
    async fn run(&self, context: &Context) -> Result<Value> {
        let (record, module) = changed_module(context).await?;
        let workspace = open(context, record, module).await?;
        let plan = workspace.plan(Goal::Build).await?;
        let (shown, in_words) = (workspace.show(&plan).await?, workspace.show_as_text(&plan).await?);
        workspace.warn_of(&plan);
        if workspace.module.settings.log_stdout != Some(false) {
            context.log(Level::Stdout, in_words.trim());
        }
        let this = context.this();
        this.set_note(REVIEWED, Some(digest(&shown)))?;
        publish::drift(context, plan.has_changes.then_some(&shown))?;
        this.set_runtime_property("plain_text_plan", in_words)?;
        this.set_runtime_property("plan", shown)?;
        Ok(Value::Null)
    }

    fn validate(&self, context: &Context) -> Result<()> {
        refuse_unsupported(&context.this().properties()?)
    }

    async fn validate_ahead(&self, context: &Context) -> Result<()> {
        lifecycle::validate_ahead(context).await
    }

    fn reconciler(&self) -> Option<&dyn Reconciler> {
        Some(&NoVerdict)
    }

    /// It has made nothing, but a reload may have.
    async fn adopt(&self, context: &Context, folder: &Path, _has_run: bool) -> Result<()> {
        adopt::run(context, folder, !is_blank(get(&context.this().runtime_properties(), "resources"))).await
    }
}

async fn look(context: &Context) -> Result<Workspace<'_>> {
    let record = Record::of(context)?;
    let module = Module::standing(context, &record).await?;
    Workspace::open(context, Site::enter(context, record).await?, module).await
}

/// Gives what would be done to each address, which is nothing if there is no drift.
pub async fn check_drift(context: &Context) -> Result<Value> {
    let workspace = look(context).await?;
    let plan = workspace.plan(Goal::Build).await?;
    if !plan.has_changes {
        return Ok(Value::Null);
    }
    let shown = workspace.show(&plan).await?;
    let of_resources =
        diffs::resource_changes(&shown).map(|one| (text_at(one, "/address").to_string(), json!(diffs::verb(one))));
    let outputs = entries(&shown["output_changes"]).filter(|(_, change)| change["actions"][0] != "no-op");
    Ok(of_resources
        .chain(outputs.map(|(name, change)| (format!("output.{name}"), change["actions"][0].clone())))
        .collect())
}

pub async fn check_status(context: &Context) -> Result<()> {
    let missing = look(context).await?.plan(Goal::Build).await?.addresses(&[Action::Create]);
    if missing.is_empty() { Ok(()) } else { Err(Error::fatal(format!("the module lacks {}", missing.join(", ")))) }
}

pub async fn import(context: &Context) -> Result<()> {
    let Inputs { resource_address, resource_id, .. } = context.inputs_as()?;
    let Some(id) = text(&resource_id).filter(|_| !resource_address.is_empty()) else {
        return Err(Error::fatal("give both `resource_address` and `resource_id`"));
    };
    let (record, module) = changed_module(context).await?;
    let before = record.clone();
    let mut workspace = open(context, record, module).await?;
    workspace.require_own_state().await?;
    workspace.claim().await?;
    let options =
        ["import", "-input=false", "-no-color"].map(String::from).into_iter().chain(workspace.variable_options());
    let arguments = options.chain(["--".into(), resource_address.clone(), id]);
    if let Err(error) = workspace.write(workspace.invocation(arguments)).await {
        // Nothing was imported, so what the inputs changed does not stand either.
        if !error.is_interrupted() && before.reload.as_ref().is_none_or(|reload| reload.location.is_none()) {
            before.amend(context)?;
        }
        return Err(error);
    }
    context.log(Level::Info, format!("imported {resource_address}"));
    workspace.settle().await?;
    refresh(&mut workspace).await
}
