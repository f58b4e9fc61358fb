//! What the history tells of a run: who began it, from which commit, and what it changed.

use std::path::Path;
use std::process::{Command, Stdio};

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::plan::outline::{Censor, Outline};
use super::{Error, Result};
use crate::engine::{FieldDiff, RunSummary, Session};
use crate::state::{Commit, DeploymentId, Mask, PastRun, Revision, RunFacts, Store, this_host};
use crate::topology::python;
use crate::workflow::Verb;

/// Of a run's changes, and of the diffs of each.
pub(super) const MOST_CHANGES: usize = 200;
const MOST_DIFF_BYTES: usize = 1 << 20;
const LONGEST_VALUE: usize = 60;

/// The sealed part of a run's record, masked. It is part of the state format.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RunDetails {
    /// Such as `replicas: 2 -> 3`.
    pub inputs: Vec<String>,
    /// Such as `api: updated`.
    pub done: Vec<String>,
    pub failures: Vec<String>,
    pub plan: Option<Outline>,
}

/// What a command knows of its run before that begins.
#[derive(Default)]
pub(super) struct Story {
    pub commit: Option<Commit>,
    pub reverts_to: Option<u64>,
    /// It counts as a change even if no step has anything to do.
    pub is_change: bool,
    pub details: RunDetails,
}

impl Story {
    pub fn facts(&self, number: u64) -> RunFacts {
        let named =
            ["USER", "LOGNAME"].iter().filter_map(|name| std::env::var(name).ok()).find(|name| !name.is_empty());
        let user = named.or_else(|| whoami::username().ok());
        RunFacts {
            number: Some(number),
            user,
            host: Some(this_host()),
            commit: self.commit.clone(),
            reverts_to: self.reverts_to,
        }
    }

    pub fn set_plan(&mut self, mut plan: Outline) {
        let mut bytes = 0;
        for change in &mut plan.changes {
            change.diffs.truncate(MOST_CHANGES);
            for shown in &mut change.diffs {
                bytes += [&shown.diff.old, &shown.diff.new]
                    .into_iter()
                    .flatten()
                    .map(|side| side.to_string().len())
                    .sum::<usize>();
                if bytes > MOST_DIFF_BYTES {
                    (shown.diff.old, shown.diff.new) = (None, None);
                }
            }
        }
        self.details.plan = Some(plan);
    }

    pub fn note_work(&mut self, session: &Session, summary: &RunSummary) {
        let planned = self.details.plan.iter().flat_map(|plan| &plan.changes);
        let has_worked = |(id, verb): &(_, &Verb)| {
            ![Verb::KEEP, Verb::CHECK].contains(verb) && !summary.failed.contains(*id) && !summary.skipped.contains(*id)
        };
        let mut lines = IndexSet::new();
        for (id, verb) in summary.done.iter().filter(has_worked).take(MOST_CHANGES) {
            let node = session.deployment.record(id).map(|record| record.instance.node.to_string());
            let node = node.or_else(|| {
                planned.clone().find(|change| change.instance == *id).map(|change| change.node.to_string())
            });
            lines.insert(format!("{}: {}", node.unwrap_or_else(|| id.to_string()), verb.done));
        }
        self.is_change |= !lines.is_empty();
        self.details.done = lines.into_iter().collect();
    }
}

pub(crate) fn numbered_run(store: &Store, id: &DeploymentId, number: u64) -> Result<PastRun> {
    let found = store.history(id)?.into_iter().find(|run| run.facts.number == Some(number));
    found.ok_or_else(|| Error::refused(format!("deployment `{id}` has no run {number}; `ctl history` lists them")))
}

/// A line for each input that has another value than before.
pub(super) fn changed_inputs(before: &Revision, now: &Revision, mask: &Mask) -> Vec<String> {
    let show = |value: Option<serde_json::Value>| {
        let text =
            value.map(|value| value.as_str().map_or_else(|| python::json(&value), String::from)).unwrap_or_default();
        console::truncate_str(&text.replace(char::is_control, " "), LONGEST_VALUE, "…").into_owned()
    };
    let mut lines = Vec::new();
    for (name, new) in &now.topology.inputs {
        let (Some(old), new) = (before.topology.inputs.get(name).map(|old| old.to_value()), new.to_value()) else {
            continue;
        };
        if old != new {
            let shown = Censor { mask, shows_secrets: false }.diff(&FieldDiff {
                path: name.clone(),
                old: Some(old),
                new: Some(new),
            });
            lines.push(format!("{name}: {} -> {}", show(shown.diff.old), show(shown.diff.new)));
        }
    }
    lines
}

/// `None` outside a git repository, or with no git.
pub(super) fn commit_of(blueprint: &Path) -> Option<Commit> {
    let folder = blueprint.parent().filter(|folder| folder.ancestors().any(|above| above.join(".git").exists()))?;
    let mut git = Command::new("git");
    git.args([
        "--no-optional-locks",
        "status",
        "--porcelain=v2",
        "--branch",
        "--no-ahead-behind",
        "--untracked-files=no",
    ]);
    let output = git.current_dir(folder).stdin(Stdio::null()).output().ok()?;
    let status = String::from_utf8_lossy(&output.stdout);
    let id = status.lines().find_map(|line| line.strip_prefix("# branch.oid ")).filter(|id| *id != "(initial)")?;
    Some(Commit { id: id.into(), is_dirty: status.lines().any(|line| !line.starts_with('#')) })
}
