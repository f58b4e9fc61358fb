//! `install` and `plan`: read the blueprint, compare it with the deployment, and make the world match.

use std::path::PathBuf;
use std::sync::Arc;

use super::drive::{Ending, Run};
use super::plan::preflight::Preflight;
use super::plan::{Entry, Plan, Selection, ShownPlan, Use, apply, survey};
use super::stage::Staged;
use super::{Error, Origin, Result, Runner};
use crate::blueprint::{Arguments, NodeId, Report};
use crate::engine::{DevLoop, OpenDeployment, Purpose, Session};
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

impl Runner {
    pub async fn plan(&self, request: Install) -> Result<ShownPlan> {
        self.plan_taking_over(request, &[]).await
    }

    /// `take_over` are the nodes that may take resources from other deployments.
    pub(crate) async fn plan_taking_over(&self, request: Install, take_over: &[NodeId]) -> Result<ShownPlan> {
        self.check_lineage(&request.id)?;
        let staged = self.stage(&request).await?;
        self.plan_staged(&staged, &request, take_over).await
    }

    pub(super) async fn plan_staged(
        &self,
        staged: &Staged,
        request: &Install,
        take_over: &[NodeId],
    ) -> Result<ShownPlan> {
        const MOST_PROBLEMS: usize = 5;
        let (_, plan) = self.checked_plan(staged, &self.selection(request, take_over), Use::ToShow).await?;
        // What does not exist yet is created whatever its back end can see of it now.
        let existing = plan.entries.values().filter(|entry| entry.action != Action::Create);
        let problems = existing.filter_map(|entry| Some(format!("`{}`: {}", entry.node, entry.error.as_ref()?)));
        let problems: Vec<_> = problems.take(MOST_PROBLEMS).collect();
        if !problems.is_empty() {
            return Err(Error::Failed(format!("cannot compare {}", problems.join("; "))));
        }
        Ok(ShownPlan::new(plan, &staged.deployment, staged.has_new_values))
    }

    pub async fn install(&self, request: Install) -> Result<Arc<OpenDeployment>> {
        self.install_taking_over(request, &[]).await
    }

    /// `take_over` are the nodes that may take resources from other deployments.
    pub(crate) async fn install_taking_over(
        &self,
        request: Install,
        take_over: &[NodeId],
    ) -> Result<Arc<OpenDeployment>> {
        self.install_watched(request, take_over, &|_| {}).await
    }

    /// `on_staged` hears of the deployment once it has its new revision.
    pub(super) async fn install_watched(
        &self,
        request: Install,
        take_over: &[NodeId],
        on_staged: &(dyn Fn(&Staged) + Sync),
    ) -> Result<Arc<OpenDeployment>> {
        let _lock = self.lock(&request.id, "install").await?;
        let staged = self.stage(&request).await?;
        on_staged(&staged);
        let selection = self.selection(&request, take_over);
        let (run, plan) = self.checked_plan(&staged, &selection, Use::ToApply).await?;
        run.get_consent_to_plan(&plan).await?;
        self.refuse_departing(&staged)?;
        let work = async {
            run.begin(Some(DeploymentState::Installing), staged.is_new_revision).await?;
            // Its uses are on record now, so an uninstall that has not begun yet will see them.
            self.refuse_departing(&staged)?;
            staged.deployment.reread_outside()?;
            apply::converge(&run, plan, &selection).await
        };
        let outcome = work.await;
        run.finish(outcome, Ending::Keep).await?;
        Ok(staged.deployment)
    }

    fn selection(&self, request: &Install, take_over: &[NodeId]) -> Selection {
        let replace = self.environment.settings.replace.clone();
        Selection { only: request.only.clone(), exclude: request.exclude.clone(), replace, take_over: take_over.into() }
    }

    /// A plan in which nothing is sure to fail, with the run that would apply it.
    pub(super) async fn checked_plan(
        &self,
        staged: &Staged,
        selection: &Selection,
        purpose: Use,
    ) -> Result<(Run, Plan)> {
        let deployment = &staged.deployment;
        self.refuse_cycles(deployment)?;
        selection.require_known_nodes(deployment)?;
        let run = self.prepare(Purpose::Install, deployment.clone(), "install", Values::new());
        run.session.allow_taking_over(&selection.take_over);
        let mut plan = Plan::make(&run.session, selection, purpose).await?;
        refuse_foreign_cluster(&run.session)?;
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
