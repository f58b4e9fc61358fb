//! Past runs and their logs. They outlive their deployment, and are capped.

use std::collections::HashSet;

use indexmap::IndexSet;
use jiff::Timestamp;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use super::database::{Address, Change, Keys, Kind, Query};
use super::store::{put_clear, read_clear};
use super::{DeploymentId, Result, Store};
use crate::blueprint::NodeId;
use crate::topology::InstanceId;

const RUNS_KEPT: usize = 100;
/// Those that did nothing are not in the history, but have logs.
const IDLE_RUNS_KEPT: usize = 20;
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

/// The commit that a blueprint's folder was at.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Commit {
    pub id: String,
    /// A tracked file had been changed since.
    pub is_dirty: bool,
}

/// What format 2 adds to a run's record, in clear.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct RunFacts {
    /// `None` for a run that did nothing.
    pub number: Option<u64>,
    pub user: Option<String>,
    pub host: Option<String>,
    pub commit: Option<Commit>,
    /// The number of the run that this install went back to.
    pub reverts_to: Option<u64>,
}

/// A run, with its place in the history.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PastRun {
    #[serde(flatten)]
    pub record: RunRecord,
    /// Absent from a row of format 1.
    #[serde(default)]
    pub facts: RunFacts,
}

impl PastRun {
    pub fn is_install(&self) -> bool {
        self.record.workflow == "install"
    }

    pub fn is_done(&self) -> bool {
        self.record.outcome == Some(RunOutcome::Done)
    }

    fn address(&self) -> Address {
        Address::new(Kind::Run, &self.record.deployment, &self.record.id)
    }
}

/// Whether a row has facts.
#[derive(Deserialize)]
struct HasFacts {
    facts: Option<IgnoredAny>,
}

impl Store {
    /// Oldest first, of one deployment or of all.
    pub fn runs(&self, id: Option<&DeploymentId>) -> Result<Vec<RunRecord>> {
        let query = Query { scope: id.map(ToString::to_string), ..Query::all(Kind::Run).clear_only() };
        self.rows(query)?.iter().map(read_clear).collect()
    }

    /// Each with whether it is of format 1. Those are numbered in their order.
    fn stored_runs(&self, id: &DeploymentId) -> Result<Vec<(PastRun, bool)>> {
        let (mut runs, mut last) = (Vec::new(), 0);
        for row in self.rows(Query::all(Kind::Run).within(id).clear_only())? {
            let (mut run, is_old): (PastRun, _) = (read_clear(&row)?, read_clear::<HasFacts>(&row)?.facts.is_none());
            if is_old {
                run.facts.number = Some(last + 1);
            }
            last = last.max(run.facts.number.unwrap_or(0));
            runs.push((run, is_old));
        }
        Ok(runs)
    }

    /// The runs that changed something or failed, by number: the clocks of a team's machines may disagree.
    pub(crate) fn history(&self, id: &DeploymentId) -> Result<Vec<PastRun>> {
        let mut runs: Vec<_> = self.stored_runs(id)?.into_iter().map(|(run, _)| run).collect();
        runs.retain(|run| run.facts.number.is_some());
        runs.sort_by_key(|run| run.facts.number);
        Ok(runs)
    }

    /// For a run that has the deployment's lock. The numbers of format 1's runs are stored, so that pruning moves none.
    pub(crate) fn next_run_number(&self, id: &DeploymentId) -> Result<u64> {
        let runs = self.stored_runs(id)?;
        let old = runs.iter().filter(|(_, is_old)| *is_old);
        self.write(old.map(|(run, _)| put_clear(run.address(), run)).collect::<Result<_>>()?);
        Ok(runs.iter().filter_map(|(run, _)| run.facts.number).max().unwrap_or(0) + 1)
    }

    pub fn save_run(&self, run: &RunRecord) -> Result<()> {
        self.write(vec![put_clear(Address::new(Kind::Run, &run.deployment, &run.id), run)?]);
        Ok(())
    }

    /// `details` are sealed.
    pub(crate) fn save_past_run(&self, run: &PastRun, details: &impl Serialize) -> Result<()> {
        self.write(vec![self.put(run.address(), run, details)?]);
        Ok(())
    }

    /// A run of format 1 has none.
    pub(crate) fn run_details<T: DeserializeOwned + Default>(&self, run: &PastRun) -> Result<T> {
        let row = self.rows(Query::one(&run.address()))?.pop().filter(|row| !row.sealed.is_empty());
        Ok(row.map(|row| self.unseal(&row)).transpose()?.unwrap_or_default())
    }

    /// The last successful install stays however many failures follow it, since `revert` goes back to it.
    pub fn prune_runs(&self, id: &DeploymentId) -> Result<()> {
        let runs = self.stored_runs(id)?.into_iter().map(|(run, _)| run);
        let (mut listed, idle): (Vec<_>, Vec<_>) = runs.partition(|run| run.facts.number.is_some());
        listed.sort_by_key(|run| run.facts.number);
        let last_good = listed.iter().rfind(|run| run.is_install() && run.is_done()).map(|run| run.record.id.clone());
        let old = listed.into_iter().rev().skip(RUNS_KEPT).chain(idle.into_iter().rev().skip(IDLE_RUNS_KEPT));
        let mut old: Vec<_> = old.map(|run| run.record).filter(|run| Some(&run.id) != last_good.as_ref()).collect();
        if self.rows(Query::all(Kind::Deployment).within(id).clear_only())?.is_empty() {
            old.extend(self.runs_of_long_gone()?);
        }
        let from = |run: RunRecord| {
            [Kind::Run, Kind::Log, Kind::Checkpoint].map(|kind| Address::new(kind, &run.deployment, &run.id))
        };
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
