//! What every run does around its task graphs: the lock, recovery from a crash, and the closing record.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::history::{MOST_CHANGES, Story};
use super::journal::Journal;
use super::{Error, Result, Runner, User};
use super::{checkpoint, secrets};
use crate::blueprint::{and_suggestion, quoted};
use crate::engine::lock;
use crate::engine::{EventKind, Level, OpenDeployment, Purpose, RunSummary, Session, SessionOptions, process};
use crate::state::{
    self, DeploymentId, DeploymentState, InstanceState, Lock, ProcessGroup, RunOutcome, RunRecord, StepKey,
};
use crate::topology::{Instance, Values};
use crate::workflow::operation;

const MAX_NESTING: usize = 16;

/// One workflow on one deployment, from `begin` to `finish`.
pub(super) struct Run {
    pub session: Session,
    pub user: Arc<dyn User>,
    journal: Arc<Journal>,
    pub story: Mutex<Story>,
    has_new_revision: AtomicBool,
    started: Instant,
}

impl Runner {
    pub(super) fn check_lineage(&self, id: &DeploymentId) -> Result<()> {
        let chain = || quoted(self.lineage.iter().chain([id])).replace(", ", " → ");
        if self.lineage.contains(id) {
            return Err(Error::refused(format!("the deployments form a cycle: {}", chain())));
        }
        if self.lineage.len() >= MAX_NESTING {
            return Err(Error::refused(format!(
                "deployments are nested past the limit of {MAX_NESTING}, as in a cycle: {}",
                chain()
            )));
        }
        Ok(())
    }

    pub(super) async fn lock(&self, id: &DeploymentId, command: &str) -> Result<Lock> {
        self.check_lineage(id)?;
        let started = Instant::now();
        loop {
            match self.environment.store.lock(id, command) {
                // Neither kind of lock can be waited for with a deadline.
                Err(state::Error::Locked { .. }) if started.elapsed() < self.lock_wait => {
                    let pause = tokio::time::sleep(Duration::from_millis(50));
                    self.environment.signals.stop.run_until_cancelled(pause).await.ok_or(Error::Interrupted)?;
                }
                other => return Ok(other?),
            }
        }
    }

    pub fn find(&self, id: &DeploymentId) -> Result<Option<Arc<OpenDeployment>>> {
        self.environment.backends.teach(&self.environment.mask);
        Ok(OpenDeployment::load(&self.environment.store, &self.environment.mask, id)?.map(Arc::new))
    }

    /// For a deployment that is not on record.
    pub(super) fn blank(&self, id: &DeploymentId) -> Arc<OpenDeployment> {
        OpenDeployment::blank(&self.environment.store, &self.environment.mask, id).into()
    }

    pub fn require(&self, id: &DeploymentId) -> Result<Arc<OpenDeployment>> {
        self.find(id)?.ok_or_else(|| self.unknown(id))
    }

    pub(super) fn unknown(&self, id: &DeploymentId) -> Error {
        let known = self.environment.store.summaries().unwrap_or_default();
        let help = and_suggestion(id.as_str(), known.iter().map(|summary| summary.id.as_str()));
        Error::refused(format!("there is no deployment `{id}`{help}"))
    }

    /// Nothing is stored until `Run::begin`.
    pub(super) fn prepare(
        &self,
        purpose: Purpose,
        deployment: Arc<OpenDeployment>,
        workflow: &str,
        parameters: Values,
    ) -> Run {
        let environment = self.environment.clone();
        let journal = Journal::new(
            self.user.clone(),
            &environment.store,
            &environment.mask,
            RunRecord::begin(&deployment.id, workflow),
        );
        let mut for_children = self.clone();
        for_children.lineage.push(deployment.id.clone());
        for_children.environment.settings.replace.clear();
        let options = SessionOptions {
            environment,
            sink: journal.clone(),
            deployments: Arc::new(for_children),
            depth: self.lineage.len(),
            run_id: journal.run.id.clone(),
        };
        Run {
            session: Session::for_purpose(purpose, deployment, workflow, parameters, options),
            user: self.user.clone(),
            journal,
            story: Mutex::default(),
            has_new_revision: false.into(),
            started: Instant::now(),
        }
    }
}

impl Run {
    /// Everything before this changed nothing.
    pub async fn begin(&self, state: Option<DeploymentState>, is_new_revision: bool) -> Result<()> {
        let session = &self.session;
        let deployment = &session.deployment;
        self.require_known_names()?;
        if session.purpose == Purpose::Workflow {
            secrets::fetch_for_family(session)?;
        }
        secrets::require_fetched(&session.environment.store)?;
        deployment.update_deployment(|stored| stored.summary.state = state.unwrap_or(stored.summary.state))?;
        deployment.begin_writing(is_new_revision)?;
        self.has_new_revision.store(is_new_revision, Ordering::Relaxed);
        self.journal.open(&lock(&self.story))?;
        let snapshot = deployment.snapshot();
        let width = snapshot
            .records
            .values()
            .map(|record| session.source_of(&record.instance, None).name().chars().count())
            .max()
            .unwrap_or(0);
        session.emit(None, EventKind::RunStarted { workflow: session.workflow.clone(), width });

        let mut orphans = Vec::new();
        for record in snapshot.records.values() {
            for (key, group) in &record.running {
                orphans.extend(group.as_ref().map(|group| self.stop_orphan(&record.instance, key, group)));
            }
        }
        futures::future::join_all(orphans).await;
        deployment.clean_scratch(false);
        session.clean_planning_scratch();
        Ok(())
    }

    /// The state that the instances add up to.
    fn state(&self, outcome: &Result<()>) -> DeploymentState {
        let is_whole = self.session.deployment.with_snapshot(|snapshot| {
            snapshot.records.values().all(|record| record.state == InstanceState::Started && !record.applied.is_dirty)
        });
        let was_changing = self
            .session
            .deployment
            .read(|stored| matches!(stored.summary.state, DeploymentState::Installing | DeploymentState::Uninstalling));
        match outcome {
            Err(Error::Interrupted) if was_changing || !is_whole => DeploymentState::Interrupted,
            Err(_) if was_changing || !is_whole => DeploymentState::Failed,
            _ if is_whole => DeploymentState::Installed,
            _ => DeploymentState::Partial,
        }
    }

    /// `Ok` if no step failed.
    pub fn verdict(&self, summary: &RunSummary) -> Result<()> {
        const MOST_FAILURES: usize = 5;
        if summary.is_interrupted || self.session.signals().abort.is_cancelled() {
            return Err(Error::Interrupted);
        }
        if summary.failed.is_empty() {
            return Ok(());
        }
        let failures = self.journal.failures().into_iter().take(MOST_FAILURES);
        Err(Error::Steps(failures.map(|(name, why)| format!("`{name}`: {why}")).collect::<Vec<_>>().join("; ")))
    }

    /// Every run ends here, however its work did, so that its record is closed and its watchers hear of it.
    pub async fn finish(self, work: Result<RunSummary>, ending: Ending) -> Result<()> {
        if !self.session.deployment.is_writable() {
            // It was refused before it began, and leaves no trace.
            return work.map(drop);
        }
        self.session.run_queued().await;
        self.session.warn_of_stale_readers();
        work.iter().for_each(|summary| lock(&self.story).note_work(&self.session, summary));
        let (outcome, counts) = match work {
            Ok(summary) => (self.verdict(&summary), summary.counts()),
            Err(error) => (Err(error.after_changes()), Default::default()),
        };
        let outcome = self.close(&outcome, ending).await.and(outcome);
        let (workflow, seconds) = (self.session.workflow.clone(), self.started.elapsed().as_secs_f64());
        self.session.emit(None, EventKind::RunFinished { workflow, outcome: recorded(&outcome), seconds, counts });
        outcome
    }

    async fn close(&self, outcome: &Result<()>, ending: Ending) -> Result<()> {
        let deployment = &self.session.deployment;
        deployment.clean_scratch(ending == Ending::Forget);
        let mut story = std::mem::take(&mut *lock(&self.story));
        story.is_change |= ending != Ending::Keep;
        story.details.failures = self.failure_lines(outcome);
        if ending == Ending::Forget {
            deployment.remove_work_folder();
            self.session.environment.store.forget_deployment(&deployment.id);
        } else {
            let state = if ending == Ending::LeftOver { DeploymentState::LeftOver } else { self.state(outcome) };
            deployment.save_moves()?;
            deployment.update_deployment(|stored| stored.summary.state = state)?;
            if outcome.is_ok() && story.is_change && self.session.purpose == Purpose::Install {
                checkpoint::store(&self.session.environment.store, deployment, &self.journal.run.id)?;
            }
        }
        self.journal.close(recorded(outcome), &story)?;
        // It reads every checkpoint, which a run that has stored nothing new need not pay for.
        if ending != Ending::Forget
            && (story.is_change || outcome.is_err() || self.has_new_revision.load(Ordering::Relaxed))
        {
            deployment.prune()?;
        }
        Ok(self.session.flush().await?)
    }

    /// For the history.
    fn failure_lines(&self, outcome: &Result<()>) -> Vec<String> {
        let of_steps =
            self.journal.failures().into_iter().take(MOST_CHANGES).map(|(name, why)| format!("{name}: {why}"));
        let of_run = outcome.as_ref().err().filter(|error| !matches!(error, Error::Steps(_) | Error::Interrupted));
        let lines = of_steps.chain(of_run.map(Error::to_string));
        lines.map(|text| self.session.mask().apply(&text).lines().next().unwrap_or_default().into()).collect()
    }

    /// Ends a step's process that a killed run left behind.
    async fn stop_orphan(&self, instance: &Instance, key: &StepKey, group: &ProcessGroup) {
        if process::terminate(group).await {
            let step = operation::short(&key.operation);
            let message = format!("stopped the {step} script that an earlier run left running");
            let source = self.session.source_of(instance, None);
            self.session.emit(Some(source), EventKind::Log { level: Level::Warning, message });
        }
    }
}

fn recorded(outcome: &Result<()>) -> RunOutcome {
    match outcome {
        Ok(()) => RunOutcome::Done,
        Err(Error::Interrupted) => RunOutcome::Interrupted,
        Err(_) => RunOutcome::Failed,
    }
}

/// What becomes of the deployment's record when a run ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Keep,
    /// It stays for what an uninstall could not delete.
    LeftOver,
    Forget,
}
