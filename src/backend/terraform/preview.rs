//! Asks Terraform what an install would change, and keeps its plan for the step that applies it.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::Ordering;

use async_trait::async_trait;

use super::diffs;
use super::module::Module;
use super::plan::{Goal, Plan, describe_untracked};
use super::record::{Record, identity};
use super::site::Site;
use super::state::State;
use super::workspace::Workspace;
use crate::engine::{Context, FieldDiff, Level, Preview, Reconciler, lock};
use crate::sdk::Result;
use crate::state::Digest;
use crate::topology::InstanceId;
use crate::workflow::converge::Change;

/// The plans that a run has shown, each with what it was made from.
#[derive(Default)]
struct Shown(Mutex<HashMap<InstanceId, ([Digest; 2], Plan)>>);

fn basis(workspace: &Workspace) -> [Digest; 2] {
    [workspace.module.fingerprint(), State::digest(workspace.site.held.as_ref())]
}

/// The plan that the run has shown for the instance, unless something has changed since. It is given only once.
pub fn take_shown(workspace: &Workspace) -> Option<Plan> {
    let context = workspace.context;
    let (made_from, plan) = lock(&context.cache::<Shown>().0).remove(context.this().id())?;
    (made_from == basis(workspace)).then_some(plan)
}

pub struct Compare;

#[async_trait]
impl Reconciler for Compare {
    async fn diff(&self, context: &Context) -> Result<Option<Preview>> {
        let outcome = compare(context).await;
        // The engine says nothing of why it cannot see into something new.
        if let Some(error) = outcome.as_ref().err().filter(|error| !error.is_interrupted())
            && !context.this().record().state.exists()
            && context.this().properties().is_ok()
        {
            context.log(Level::Warning, format!("cannot list what the module would make: {error}"));
        }
        outcome.map(Some)
    }

    fn judges_files(&self) -> bool {
        true
    }

    fn takes_long(&self) -> bool {
        true
    }
}

async fn compare(context: &Context) -> Result<Preview> {
    let record = Record::of(context)?;
    let module = Module::wanted(context, &record).await?;
    let mut preview = Preview { summary: module.describe(), resources: vec![identity(context)], ..Preview::default() };
    let drops_reload = record.reload.is_some() && module.reload.is_none();
    let is_as_applied = record.applied == Some(module.fingerprint()) && !drops_reload && !context.settings().refresh;
    if is_as_applied && (context.skips_drift() || context.remote().is_later_round.load(Ordering::Relaxed)) {
        return Ok(preview);
    }

    let mut workspace = Workspace::open(context, Site::enter(context, record).await?, module).await?;
    let remark = |text: &str| FieldDiff { path: text.into(), old: None, new: None };
    if workspace.has_state_to_hand_back() {
        let diffs =
            vec![remark("the backend is given the state that it failed to take, and the module is planned then")];
        return Ok(Preview { change: Change::InPlace, diffs, ..preview });
    }
    let plan = workspace.plan(Goal::Build).await?;
    if plan.has_changes {
        preview.diffs = diffs::of(&plan, &workspace.show(&plan).await?);
    }
    preview.destroys = plan.losses();
    preview.destroys.extend(describe_untracked(&workspace.untracked().await?));
    let (record, held) = (&workspace.site.record, State::digest(workspace.site.held.as_ref()));
    let is_recorded = record.program.is_some();
    let has_other_providers =
        record.providers.is_some() && pins(&record.providers) != pins(&workspace.initialized.providers);
    let remarks = [
        (drops_reload, "what a workflow gave the module is dropped"),
        (is_recorded && record.backend.as_deref() != workspace.backend(), "the state is kept elsewhere now"),
        (
            is_recorded && workspace.backend().is_none() && record.published != Some(held),
            "the state is newer than the outputs",
        ),
        (
            has_other_providers && record.program.as_ref().is_some_and(|last| last.name() == workspace.program.name()),
            "the providers are other versions",
        ),
    ];
    preview.diffs.extend(remarks.into_iter().filter(|(holds, _)| *holds).map(|(_, text)| remark(text)));

    if plan.has_changes || !preview.diffs.is_empty() || !preview.destroys.is_empty() {
        preview.change = Change::InPlace;
        workspace.note_providers()?;
    } else if is_recorded && !is_as_applied {
        // No step runs for an edit that changes nothing. This is stored if the record is, and spares later looks.
        workspace.site.record.applied = Some(workspace.module.fingerprint());
        workspace.site.record.amend(context)?;
    }
    if workspace.site.folder.is_lasting {
        lock(&context.cache::<Shown>().0).insert(context.this().id().clone(), (basis(&workspace), plan));
    }
    Ok(preview)
}

/// The lines of a lock file that name a provider or its version. Its checksums differ from machine to machine.
fn pins(lock_file: &Option<String>) -> Vec<&str> {
    let lines = lock_file.iter().flat_map(|text| text.lines()).map(str::trim);
    lines
        .filter(|line| line.starts_with("provider ") || line.starts_with("version "))
        .map(|line| line.rsplit(' ').find(|word| word.starts_with('"')).unwrap_or(line))
        .collect()
}
