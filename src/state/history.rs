//! Past runs and their logs. They outlive their deployment, and are capped.

use std::collections::HashSet;

use indexmap::IndexSet;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::database::{Address, Change, Keys, Kind, Query};
use super::store::{put_clear, read_clear};
use super::{DeploymentId, Result, Store};
use crate::blueprint::NodeId;
use crate::topology::InstanceId;

const RUNS_KEPT: usize = 20;
/// How many of the deployments that are gone keep their history.
const UNINSTALLED_KEPT: usize = 50;

crate::id_type! {
    /// Sorts by the time that the run began.
    RunId
}

/// One past or present run of a workflow.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunRecord {
    pub id: RunId,
    pub deployment: DeploymentId,
    pub workflow: String,
    pub started: Timestamp,
    /// `None` while it runs, and for ever if it was killed.
    pub outcome: Option<RunOutcome>,
}

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunOutcome {
    Done,
    Failed,
    Interrupted,
}

impl std::fmt::Display for RunOutcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl RunRecord {
    pub fn begin(deployment: &DeploymentId, workflow: &str) -> RunRecord {
        let started = Timestamp::now();
        let id = started.strftime("%Y%m%d-%H%M%S-%6f").to_string().into();
        RunRecord { id, deployment: deployment.clone(), workflow: workflow.into(), started, outcome: None }
    }
}

/// Where a line of the log came from, or how much it matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Debug,
    /// A line that a program wrote.
    Stdout,
    Stderr,
    Info,
    #[serde(alias = "warn")]
    Warning,
    #[serde(alias = "critical", alias = "exception")]
    Error,
}

impl std::fmt::Display for Level {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// One line of a run's log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LogLine {
    pub time: Timestamp,
    pub node: Option<NodeId>,
    pub instance: Option<InstanceId>,
    pub operation: Option<String>,
    pub level: Level,
    pub message: String,
}

impl Store {
    /// Oldest first, of one deployment or of all.
    pub fn runs(&self, id: Option<&DeploymentId>) -> Result<Vec<RunRecord>> {
        let query = Query { scope: id.map(ToString::to_string), ..Query::all(Kind::Run) };
        self.rows(query)?.iter().map(read_clear).collect()
    }

    pub fn save_run(&self, run: &RunRecord) -> Result<()> {
        self.write(vec![put_clear(Address::new(Kind::Run, &run.deployment, &run.id), run)?]);
        Ok(())
    }

    pub fn prune_runs(&self, id: &DeploymentId) -> Result<()> {
        let mut old: Vec<_> = self.runs(Some(id))?.into_iter().rev().skip(RUNS_KEPT).collect();
        if self.rows(Query::all(Kind::Deployment).within(id).clear_only())?.is_empty() {
            old.extend(self.runs_of_long_gone()?);
        }
        let from = |run: RunRecord| [Kind::Run, Kind::Log].map(|kind| Address::new(kind, &run.deployment, &run.id));
        self.write(old.into_iter().flat_map(from).map(Change::DeleteFrom).collect());
        Ok(())
    }

    fn runs_of_long_gone(&self) -> Result<Vec<RunRecord>> {
        let mut runs = self.runs(None)?;
        let installed: HashSet<_> = self.summaries()?.into_iter().map(|summary| summary.id).collect();
        runs.retain(|run| !installed.contains(&run.deployment));
        runs.sort_by_key(|run| std::cmp::Reverse(run.started));
        let mut latest: IndexSet<_> = runs.iter().map(|run| run.deployment.clone()).collect();
        latest.truncate(UNINSTALLED_KEPT);
        runs.retain(|run| !latest.contains(&run.deployment));
        Ok(runs)
    }

    pub fn append_log(&self, run: &RunRecord, chunk: usize, lines: &[LogLine]) -> Result<()> {
        let address = Address::new(Kind::Log, &run.deployment, format!("{}/{chunk:08}", run.id));
        self.write(vec![self.put(address, &(), &lines)?]);
        Ok(())
    }

    pub fn log(&self, run: &RunRecord) -> Result<Vec<LogLine>> {
        let query =
            Query { keys: Keys::StartingWith(run.id.to_string()), ..Query::all(Kind::Log).within(&run.deployment) };
        Ok(self.list::<Vec<LogLine>>(query)?.concat())
    }
}
