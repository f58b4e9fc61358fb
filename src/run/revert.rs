//! `revert`: an ordinary install, of the checkpoint of an earlier run.

use std::sync::Arc;

use super::checkpoint::Wanted;
use super::history::{Story, numbered_run};
use super::plan::{Selection, Use};
use super::stage::Staged;
use super::{Error, Result, Runner};
use crate::engine::{Frozen, OpenDeployment};
use crate::state::{DeploymentId, PastRun, Store};

const DATA_STAYS_LOST: &str = "what was deleted is made anew, and its data does not come back";

/// By default the last successful install if the newest has failed, and otherwise the one before it.
fn target(store: &Store, id: &DeploymentId, number: Option<u64>) -> Result<PastRun> {
    let Some(number) = number else {
        let mut installs: Vec<_> = store.history(id)?.into_iter().filter(PastRun::is_install).collect();
        installs.pop();
        let none = || Error::refused(format!("deployment `{id}` has no earlier successful install to go back to"));
        return installs.into_iter().rfind(PastRun::is_done).ok_or_else(none);
    };
    match numbered_run(store, id, number)? {
        run if run.is_install() && run.is_done() => Ok(run),
        _ => Err(Error::refused(format!("run {number} is not a successful install"))),
    }
}

impl Runner {
    /// With the story of the run that would apply it.
    pub(super) fn stage_revert(&self, id: &DeploymentId, number: Option<u64>) -> Result<(Staged, Selection, Story)> {
        let (store, deployment) = (&self.environment.store, self.require(id)?);
        let run = target(store, id, number)?;
        let number = run.facts.number.unwrap_or_default();
        let checkpoint = store.checkpoint(id, &run.record.id)?.ok_or_else(|| {
            Error::refused(format!(
                "what run {number} installed is not stored: it was uninstalled since, or an earlier ctl made it"
            ))
        })?;
        let selection = Selection { exclude: checkpoint.excluded.clone(), ..Selection::default() };
        let mut revision = checkpoint.read_revision(&deployment.content(&checkpoint.revision)?)?;
        // What is in the folder now is newer, and must not be mixed in by this run or a later one.
        revision.folder = None;
        deployment.freeze(Frozen::Revert);
        let staged = self.stage_checkpoint(deployment, checkpoint, (revision.id(), revision), Wanted::AsNow)?;
        self.user.note(&format!("Going back to run {number}; {DATA_STAYS_LOST}"));
        Ok((staged, selection, Story { commit: run.facts.commit, reverts_to: Some(number), ..Story::default() }))
    }

    pub(crate) async fn revert(&self, id: &DeploymentId, number: Option<u64>) -> Result<Arc<OpenDeployment>> {
        let _lock = self.lock(id, "revert").await?;
        self.revert_under_lock(id, number).await
    }

    async fn revert_under_lock(&self, id: &DeploymentId, number: Option<u64>) -> Result<Arc<OpenDeployment>> {
        self.catch_up_on_checkpoint(id)?;
        let (staged, selection, story) = self.stage_revert(id, number)?;
        let (run, plan) = self.checked_plan(&staged, &selection, Use::ToApply).await?;
        self.carry_out(&staged, &selection, run, plan, story).await?;
        Ok(staged.deployment)
    }

    /// `--revert-on-failure`, for an install that still has its lock. Its own failure stays the outcome.
    pub(super) async fn revert_after(&self, failed: &Staged, failure: Error) -> Error {
        if !failed.deployment.is_writable() || !matches!(failure, Error::Steps(_) | Error::Failed(_)) {
            return failure;
        }
        let mut plain = self.clone();
        (plain.environment.settings.refresh, plain.environment.settings.replace) = (false, Vec::new());
        match plain.revert_under_lock(&failed.deployment.id, None).await {
            Ok(_) => failure,
            Err(Error::Interrupted) => Error::Interrupted,
            Err(second) => Error::Failed(format!("the install has failed ({failure}), and was not reverted: {second}")),
        }
    }
}
