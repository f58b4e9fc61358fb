//! Terraform's own plan: what it would do, and what of that loses something.

use indexmap::IndexSet;
use serde_json::Value;

use super::invocation::PLAN_FILE;
use super::keeper::Journal;
use super::messages::{Action, Change, Message};
use super::workspace::{Ran, Workspace};
use crate::engine::Level;
use crate::sdk::{Error, Result};

/// These stand for nothing outside the state.
const WITHOUT_DATA: [&str; 2] = ["terraform_data", "null_resource"];

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    Build,
    Destroy,
}

pub struct Plan {
    /// The saved plan.
    pub bytes: Vec<u8>,
    /// It may change only outputs.
    pub has_changes: bool,
    pub changes: Vec<Change>,
    pub drift: Vec<Change>,
    pub warnings: IndexSet<String>,
}

impl Plan {
    /// The addresses of what it deletes or replaces, and needs consent for.
    pub fn losses(&self) -> Vec<String> {
        let is_loss = |change: &&Change| {
            matches!(change.action, Action::Delete | Action::Replace)
                && change.reason.as_deref() != Some("tainted")
                && !WITHOUT_DATA.contains(&change.resource.resource_type.as_str())
        };
        self.changes.iter().filter(is_loss).map(|change| change.resource.addr.clone()).collect()
    }

    pub fn addresses(&self, actions: &[Action]) -> Vec<String> {
        let chosen = self.changes.iter().filter(|change| actions.contains(&change.action));
        chosen.map(|change| change.resource.addr.clone()).collect()
    }

    pub fn journal(&self) -> Journal {
        Journal::of_plan(self.addresses(&[Action::Create, Action::Replace]))
    }
}

impl Workspace<'_> {
    /// It takes no lock of a backend's, which a killed ctl would leave behind. The apply does, and refuses a stale plan.
    pub async fn plan(&self, goal: Goal) -> Result<Plan> {
        let mut arguments: Vec<String> =
            ["plan", "-json", "-input=false", "-detailed-exitcode", &format!("-out={PLAN_FILE}")]
                .map(String::from)
                .into();
        arguments.extend(if goal == Goal::Destroy { vec!["-destroy".into()] } else { self.flags.building.clone() });
        arguments.extend(
            [&self.flags.plan, &self.flags.plan_and_apply, &self.variable_options()].into_iter().flatten().cloned(),
        );
        arguments.push("-lock=false".into());
        let invocation = self.invocation(arguments).with_file(PLAN_FILE, Vec::new());
        if !self.context.is_preview() {
            self.context.progress("planning");
        }
        let Ran { output, files } = self.look(&invocation).await?;
        let has_changes = output.status.code() == Some(2);
        let mut plan = Plan {
            bytes: files.read(PLAN_FILE)?,
            has_changes,
            changes: vec![],
            drift: vec![],
            warnings: IndexSet::new(),
        };
        let mut errors = Vec::new();
        for message in output.stdout.split(|byte| *byte == b'\n').filter_map(Message::parse) {
            match message {
                Message::PlannedChange { change } => plan.changes.push(change),
                Message::ResourceDrift { change } => plan.drift.push(change),
                Message::Diagnostic { diagnostic } if diagnostic.is_error() => errors.push(diagnostic.describe()),
                Message::Diagnostic { diagnostic } => _ = plan.warnings.insert(diagnostic.describe()),
                _ => {}
            }
        }
        // A crash exits with 2 as well, and writes no plan.
        if !matches!(output.status.code(), Some(0 | 2)) || has_changes && plan.bytes.is_empty() {
            return Err(
                self.failure(&invocation, &[errors.join("\n").into_bytes(), b"\n".into(), output.stderr].concat())
            );
        }
        self.require_unclaimed_state().await?;
        if has_changes || self.site.record.backend.as_deref() != self.backend() {
            self.require_own_state().await?;
        }
        Ok(plan)
    }

    pub fn warn_of(&self, plan: &Plan) {
        plan.warnings.iter().for_each(|warning| self.context.log(Level::Warning, warning));
    }

    /// The plan with its values. The mask learns the sensitive ones.
    pub async fn show(&self, plan: &Plan) -> Result<Value> {
        let printed =
            self.read(&self.invocation(["show", "-json", PLAN_FILE]).with_file(PLAN_FILE, plan.bytes.clone())).await?;
        let shown = serde_json::from_slice(&printed)
            .map_err(|error| Error::fatal("cannot read Terraform's plan").because(error))?;
        super::diffs::teach(self.context.mask(), &shown);
        Ok(shown)
    }

    /// The plan as Terraform words it.
    pub async fn show_as_text(&self, plan: &Plan) -> Result<String> {
        let invocation = self.invocation(["show", "-no-color", PLAN_FILE]).with_file(PLAN_FILE, plan.bytes.clone());
        Ok(String::from_utf8_lossy(&self.read(&invocation).await?).into_owned())
    }

    /// What a Terraform that was killed with its keeper may have made, and the state lacks.
    pub async fn untracked(&self) -> Result<Vec<String>> {
        let Some(journal) = Journal::find(&self.context.attachments())? else { return Ok(Vec::new()) };
        Ok(journal.lacking(self.state().await?.as_ref()))
    }
}

/// As one of the things that a change destroys.
pub fn describe_untracked(addresses: &[String]) -> Option<String> {
    (!addresses.is_empty()).then(|| {
        format!(
            "the only record of {}, which a killed Terraform may have made and its state lacks \
             (`ctl run-workflow import_terraform_resource` takes each over)",
            addresses.join(", ")
        )
    })
}
