//! What `ctl_plugins.py` says of one run of `ansible-playbook`, and what that adds up to.

use std::collections::{BTreeMap, HashSet};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::engine::FieldDiff;

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    Start { version: String },
    Task { name: String },
    NoHosts,
    Result(TaskResult),
    Facts { facts: Value },
    Property { path: String, value: Value },
    Diff { host: String, path: String, before: Value, after: Value },
    Stats { hosts: BTreeMap<String, Counts> },
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    Changed,
    Skipped,
    /// It failed, and the playbook allows that.
    Ignored,
    Failed,
    Unreachable,
}

/// Of one task on one host.
#[derive(Clone, Deserialize)]
pub struct TaskResult {
    pub status: Status,
    pub host: String,
    pub task: String,
    /// The task's file and line.
    pub place: String,
    pub message: String,
    is_gathering: bool,
    /// It had to log in to the host.
    pub is_remote: bool,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Counts {
    pub ok: usize,
    pub changed: usize,
    pub skipped: usize,
    pub failures: usize,
    pub unreachable: usize,
}

#[derive(Default)]
pub struct Outcome {
    pub version: String,
    /// `None` if Ansible stopped before the playbook's end.
    pub counts: Option<BTreeMap<String, Counts>>,
    /// The last failure on each host. An earlier one was rescued.
    last_failures: IndexMap<String, TaskResult>,
    pub answered: HashSet<String>,
    pub has_results: bool,
    /// Of tasks other than the gathering of facts.
    pub has_own_results: bool,
    pub has_play_without_hosts: bool,
    pub facts: Option<Value>,
    /// Under `--check --diff`.
    pub diffs: Vec<FieldDiff>,
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Outcome {
    pub fn note(&mut self, event: Event) {
        match event {
            Event::Start { version } => self.version = version,
            Event::NoHosts => self.has_play_without_hosts = true,
            Event::Facts { facts } => self.facts = Some(facts),
            Event::Stats { hosts } => self.counts = Some(hosts),
            Event::Diff { host, path, before, after } => {
                let [before, after] =
                    [before, after].map(|side| Some(side).filter(|side| !side.is_null() && side != ""));
                self.diffs.extend(FieldDiff::between(&format!("{host}: {path}"), before.as_ref(), after.as_ref()));
            }
            Event::Result(result) => self.note_result(result),
            Event::Task { .. } | Event::Property { .. } => {}
        }
    }

    fn note_result(&mut self, result: TaskResult) {
        self.has_results = true;
        self.has_own_results |= !result.is_gathering;
        if result.is_remote && !matches!(result.status, Status::Unreachable | Status::Skipped) {
            self.answered.insert(result.host.clone());
        }
        match result.status {
            Status::Changed => self.diffs.push(FieldDiff {
                path: format!("{}: `{}` changes something", result.host, result.task),
                old: None,
                new: None,
            }),
            Status::Failed | Status::Unreachable => _ = self.last_failures.insert(result.host.clone(), result),
            _ => {}
        }
    }

    /// Those with this status that were neither rescued nor ignored.
    pub fn failures(&self, status: Status) -> Vec<&TaskResult> {
        let counts_as_one =
            |result: &&TaskResult| match self.counts.as_ref().and_then(|counts| counts.get(&result.host)) {
                Some(counts) => result.status == status && counts.failures + counts.unreachable > 0,
                None => false,
            };
        self.last_failures.values().filter(counts_as_one).collect()
    }

    /// Such as `4 ok, 2 changed on 1 host`.
    pub fn summary(&self) -> String {
        let hosts = self.counts.clone().unwrap_or_default();
        let total = |count: fn(&Counts) -> usize| hosts.values().map(count).sum::<usize>();
        let (ok, changed, skipped) = (total(|one| one.ok), total(|one| one.changed), total(|one| one.skipped));
        format!("{ok} ok, {changed} changed, {skipped} skipped on {}", crate::blueprint::counted(hosts.len(), "host"))
    }
}
