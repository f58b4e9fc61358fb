//! `install` and `plan`: read the blueprint, compare it with the deployment, and make the world match.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::drive::{Ending, Run};
use super::history::{MOST_CHANGES, Story, commit_of};
use super::plan::outline::{Censor, Outline};
use super::plan::preflight::Preflight;
use super::plan::{Entry, Plan, Selection, ShownPlan, Use, apply, survey};
use super::stage::Staged;
use super::{Error, Loaded, Origin, Result, Runner, secrets};
use crate::blueprint::{Arguments, NodeId, Report};
use crate::engine::{DevLoop, OpenDeployment, Purpose, Session, lock};
use crate::state::{DeploymentId, DeploymentState, Labels};
use crate::topology::Values;
use crate::workflow::converge::Action;

/// A request to install a blueprint, or to plan that.
#[derive(Clone)]
pub struct Install {
    pub id: DeploymentId,
    /// `None` takes the deployment's stored copy.
    pub origin: Option<Origin>,
    /// The id was not asked for, so it must not take over a deployment that came from elsewhere.
    pub is_default_id: bool,
    pub inputs: Arguments,
    /// Whether `inputs` and `labels` are all that is given, rather than additions to the stored ones.
    pub drops_stored_inputs: bool,
    /// Holds the files that `inputs` were read from.
    pub report: Report,
    pub labels: Labels,
    pub only: Vec<NodeId>,
    pub exclude: Vec<NodeId>,
    /// The working directory of the user who asks. A child deployment has none.
    pub directory: PathBuf,
}

impl Install {
    /// Converges on the stored copy, with nothing new.
    pub fn again(id: DeploymentId) -> Install {
        Install {
            id,
            origin: None,
            is_default_id: false,
            inputs: Arguments::default(),
            drops_stored_inputs: false,
            report: Report::default(),
            labels: Labels::new(),
            only: Vec::new(),
            exclude: Vec::new(),
            directory: PathBuf::new(),
        }
    }
}

/// What the command line adds to an `Install`.
#[derive(Clone, Default)]
pub(crate) struct InstallOptions {
    /// The nodes that may take resources from other deployments.
    pub take_over: Vec<NodeId>,
    /// The stored inputs to drop.
    pub unset: Vec<String>,
    /// No stored input holds, as under `-e`.
    pub has_all_inputs: bool,
    pub reverts_on_failure: bool,
    /// The blueprint, if `Loader::load_without_store` has read it with the request's inputs. The install takes it.
    pub loaded: Arc<Mutex<Option<Loaded>>>,
}

/// What a plan is of.
pub(crate) enum PlanOf<'a> {
    Install(&'a Install, &'a InstallOptions),
    /// With the number of the run to go back to, if it was given.
    Revert(&'a DeploymentId, Option<u64>),
}

impl Runner {
    pub async fn plan(&self, request: Install) -> Result<ShownPlan> {
        self.plan_of(PlanOf::Install(&request, &InstallOptions::default()), None).await
    }

    /// With `out`, it is also saved in that file.
    pub(crate) async fn plan_of(&self, subject: PlanOf<'_>, out: Option<&Path>) -> Result<ShownPlan> {
        let (PlanOf::Install(Install { id, .. }, _) | PlanOf::Revert(id, _)) = subject;
        self.check_lineage(id)?;
        let last_run = out.map(|_| self.begin_saving(id)).transpose()?;
        let (staged, selection, story) = match subject {
            PlanOf::Install(request, options) => {
                let commit =
                    request.origin.as_ref().filter(|_| out.is_some()).and_then(|origin| commit_of(&origin.path));
                let selection = self.selection(request, &options.take_over);
                (self.stage_with(request, options).await?, selection, Story { commit, ..Story::default() })
            }
            PlanOf::Revert(id, number) => self.stage_revert(id, number)?,
        };
        let plan = self.plan_to_show(&staged, &selection).await?;
        if let Some((path, last_run)) = out.zip(last_run) {
            self.save_plan(&staged, selection, &plan, story, last_run, path).await?;
        }
        Ok(ShownPlan::new(plan, &staged.deployment, staged.has_new_values))
    }

    pub(super) async fn plan_to_show(&self, staged: &Staged, selection: &Selection) -> Result<Plan> {
        const MOST_PROBLEMS: usize = 5;
        let (_, plan) = self.checked_plan(staged, selection, Use::ToShow).await?;
        // What does not exist yet is created whatever its back end can see of it now.
        let existing = plan.entries.values().filter(|entry| entry.action != Action::Create);
        let problems = existing.filter_map(|entry| Some(format!("`{}`: {}", entry.node, entry.error.as_ref()?)));
        let problems: Vec<_> = problems.take(MOST_PROBLEMS).collect();
        if !problems.is_empty() {
            return Err(Error::Failed(format!("cannot compare {}", problems.join("; "))));
        }
        Ok(plan)
    }

    pub async fn install(&self, request: Install) -> Result<Arc<OpenDeployment>> {
        self.install_with(request, &InstallOptions::default()).await
    }

    pub(crate) async fn install_with(&self, request: Install, options: &InstallOptions) -> Result<Arc<OpenDeployment>> {
        self.install_watched(request, options, &|_| {}).await
    }

    /// `on_staged` hears of the deployment once it has its new revision.
    pub(super) async fn install_watched(
        &self,
        request: Install,
        options: &InstallOptions,
        on_staged: &(dyn Fn(&Staged) + Sync),
    ) -> Result<Arc<OpenDeployment>> {
        let _lock = self.lock(&request.id, "install").await?;
        // git takes a while in a large repository, so it works while the plan is made.
        let path = request.origin.as_ref().filter(|origin| origin.is_on_disk()).map(|origin| origin.path.clone());
        let commit = tokio::task::spawn_blocking(move || commit_of(&path?));
        self.catch_up_on_checkpoint(&request.id)?;
        let staged = self.stage_with(&request, options).await?;
        on_staged(&staged);
        let selection = self.selection(&request, &options.take_over);
        let (run, plan) = self.checked_plan(&staged, &selection, Use::ToApply).await?;
        let story = Story { commit: commit.await.ok().flatten(), ..Story::default() };
        match self.carry_out(&staged, &selection, run, plan, story).await {
            Err(failure) if options.reverts_on_failure => Err(Box::pin(self.revert_after(&staged, failure)).await),
            outcome => outcome.map(|()| staged.deployment),
        }
    }

    /// The one way from a checked plan to the end of its run, wherever the plan is from.
    pub(super) async fn carry_out(
        &self,
        staged: &Staged,
        selection: &Selection,
        run: Run,
        plan: Plan,
        mut story: Story,
    ) -> Result<()> {
        let deployment = &staged.deployment;
        run.get_consent_to_plan(&plan).await?;
        super::bridge::prepare(&run.session, &plan).await?;
        self.refuse_departing(staged)?;
        let censor = Censor { mask: &self.environment.mask, shows_secrets: false };
        story.set_plan(Outline::of_first(&plan, deployment, staged.has_new_values, censor, MOST_CHANGES));
        story.details.inputs.clone_from(&staged.changed_inputs);
        story.is_change = staged.has_new_values
            || !staged.changed_inputs.is_empty()
            || !self.has_last_install_succeeded(&deployment.id)?;
        *lock(&run.story) = story;
        let work = async {
            run.begin(Some(DeploymentState::Installing), staged.is_new_revision).await?;
            self.save_settings(staged, &run.session, &plan)?;
            // Its uses are on record now, so an uninstall that has not begun yet will see them.
            self.refuse_departing(staged)?;
            deployment.reread_outside()?;
            apply::converge(&run, plan, selection).await
        };
        let outcome = work.await;
        run.finish(outcome, Ending::Keep).await
    }

    /// If not, one with nothing left to do is still news, and something for `revert` to come back to.
    fn has_last_install_succeeded(&self, id: &DeploymentId) -> Result<bool> {
        let store = &self.environment.store;
        Ok(store.has_checkpoints(id)?
            && store.history(id)?.iter().rfind(|run| run.is_install()).is_some_and(|run| run.is_done()))
    }

    pub(super) fn selection(&self, request: &Install, take_over: &[NodeId]) -> Selection {
        let replace = self.environment.settings.replace.clone();
        Selection {
            only: request.only.clone(),
            exclude: request.exclude.clone(),
            replace,
            take_over: take_over.into(),
            reviewed: None,
        }
    }

    /// A plan in which nothing is sure to fail, with the run that would apply it.
    pub(super) async fn checked_plan(
        &self,
        staged: &Staged,
        selection: &Selection,
        purpose: Use,
    ) -> Result<(Run, Plan)> {
        let checked = self.make_and_check(staged, selection, purpose).await;
        // Whatever else went wrong may have for want of the secret.
        self.require_secrets()?;
        checked
    }

    async fn make_and_check(&self, staged: &Staged, selection: &Selection, purpose: Use) -> Result<(Run, Plan)> {
        let deployment = &staged.deployment;
        self.refuse_cycles(deployment)?;
        selection.require_known_nodes(deployment)?;
        let run = self.prepare(Purpose::Install, deployment.clone(), "install", Values::new());
        run.session.allow_taking_over(&selection.take_over);
        let mut plan = Plan::make(&run.session, selection, purpose).await?;
        refuse_foreign_cluster(&run.session)?;
        let going = plan.entries.iter().filter(|(_, entry)| matches!(entry.action, Action::Delete | Action::Replace));
        for old in going.filter_map(|(id, _)| deployment.definition(id)) {
            secrets::fetch_for(
                &self.environment.store,
                deployment,
                old.revision.topology.needs.get(&old.instance.node).into_iter().flatten(),
            )?;
        }
        let is_built = |entry: &Entry| entry.error.is_some() || !matches!(entry.action, Action::Keep | Action::Delete);
        let built = plan.entries.iter().filter(|(_, entry)| is_built(entry));
        let specs: Vec<_> = built.filter_map(|(id, _)| deployment.wanted(id)).collect();
        Preflight::of_install(&run.session, specs.iter().collect()).await?;
        survey::check(&run.session, &mut plan, &staged.report).await?;
        refuse_foreign_cluster(&run.session)?;
        Ok((run, plan))
    }
}

/// Planning passes over a cluster that it cannot reach, but not over one that `ctl dev` may not use.
fn refuse_foreign_cluster(session: &Session) -> Result<()> {
    session.dev_loop().and_then(DevLoop::refusal).map_or(Ok(()), |refusal| Err(Error::refused(refusal)))
}
