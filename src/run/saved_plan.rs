//! A plan that is saved for review, and applied later. Applying it plans again from its checkpoint, and goes ahead only
//! if that finds the same.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

use super::checkpoint::{Taken, Wanted};
use super::history::{RunDetails, Story};
use super::plan::{Entry, Plan, Selection, Use};
use super::stage::Staged;
use super::{Error, InstallOptions, Result, Runner};
use crate::blueprint::NodeId;
use crate::engine::baseline::written_script;
use crate::engine::{FieldDiff, Frozen, OpenDeployment, Session, lock};
use crate::state::{Checkpoint, Commit, DeploymentId, Digest, Labels, PlanFileError, Scaled, SecretRead};
use crate::topology::{Instance, InstanceId};
use crate::workflow::install;

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedPlan {
    plan: Plan,
    checkpoint: Checkpoint,
    /// Those of the checkpoint, in base64.
    contents: BTreeMap<Digest, String>,
    instances: Vec<Instance>,
    scaled: BTreeMap<NodeId, Scaled>,
    labels: Labels,
    selection: Selection,
    commit: Option<Commit>,
    reverts_to: Option<u64>,
    context: Option<String>,
    protect: Option<bool>,
    pub skips_drift: bool,
    /// The newest run of the deployment, and of each descendant that was looked at.
    last_runs: BTreeMap<DeploymentId, Option<u64>>,
    secrets: Vec<SecretRead>,
    /// The diffs whose new side is different each time, as a chart's random password is.
    unsteady: BTreeSet<(InstanceId, String)>,
}

fn stale(why: impl std::fmt::Display) -> Error {
    Error::refused(format!("the plan is stale: {why}"))
}

fn unsteady(first: &Plan, second: &Plan) -> BTreeSet<(InstanceId, String)> {
    let pairs = first.entries.iter().filter_map(|(id, entry)| Some((id, entry, second.entries.get(id)?)));
    let differing = pairs.flat_map(|(id, first, second)| {
        first.diffs.iter().filter(|diff| !second.diffs.contains(diff)).map(move |diff| (id.clone(), diff.path.clone()))
    });
    differing.collect()
}

/// Planning reads only the scripts that have run before. The others must be those that were reviewed too.
async fn pin_scripts(session: &Session) {
    let ids: Vec<_> = session.deployment.with_snapshot(|snapshot| snapshot.records.keys().cloned().collect());
    let calls = ids.iter().filter_map(|id| session.deployment.wanted(id)).flat_map(|spec| install::calls(&spec));
    let scripts: BTreeSet<_> = calls.filter_map(|call| Some(written_script(session, &call)?.path)).collect();
    for script in scripts {
        // A step of the run may be what serves it.
        session.read_file(&script).await.ok();
    }
}

impl SavedPlan {
    pub fn deployment(&self) -> &DeploymentId {
        &self.plan.deployment
    }

    pub fn read(store: &crate::state::Store, path: &Path) -> Result<SavedPlan> {
        store.read_plan(path).map_err(|error| match error {
            PlanFileError::State(error @ crate::state::Error::Key(_)) => {
                Error::refused(format!("cannot open the plan `{}`: {error}", path.display()))
            }
            PlanFileError::State(error) => error.into(),
            error => Error::refused(format!("cannot apply the plan `{}`: {error}", path.display())),
        })
    }

    /// How `now` differs from what was saved for that instance, if it does.
    fn difference(&self, id: &InstanceId, then: &Entry, now: &Entry) -> Option<String> {
        let is_same = |one: &FieldDiff, other: &FieldDiff| {
            one.path == other.path
                && one.old == other.old
                && (one.new == other.new || self.unsteady.contains(&(id.clone(), one.path.clone())))
        };
        let extra = |some: &'_ Entry, others: &Entry| {
            some.diffs
                .iter()
                .find(|one| !others.diffs.iter().any(|other| is_same(one, other)))
                .map(|diff| diff.path.clone())
        };
        let node = &now.node;
        if then.record != now.record {
            Some(format!("the record of `{node}` has changed"))
        } else if let Some(error) = now.error.as_ref().filter(|_| then.error.is_none()) {
            Some(format!("`{node}` can no longer be compared: {error}"))
        } else if let Some(path) = extra(now, then).or_else(|| extra(then, now)) {
            Some(format!("`{node}` is not as the plan saw it: {path}"))
        } else if let Some(other) = now.summary.difference(&then.summary).next() {
            Some(format!("`{node}` is not as the plan saw it: it would now work on {other}"))
        } else {
            let gist = |entry: &Entry| {
                (entry.action, entry.is_certain, entry.destroys.clone(), entry.resources.clone(), entry.summary.clone())
            };
            (gist(then) != gist(now)).then(|| format!("`{node}` is not as the plan saw it"))
        }
    }

    fn require_same(&self, now: &Plan) -> Result<()> {
        let is_in_both =
            |(id, _): &(&InstanceId, &Entry)| self.plan.entries.contains_key(*id) && now.entries.contains_key(*id);
        if let Some((_, entry)) = now.entries.iter().chain(&self.plan.entries).find(|entry| !is_in_both(entry)) {
            return Err(stale(format!("`{}` has other instances now", entry.node)));
        }
        let found = now.entries.iter().find_map(|(id, entry)| self.difference(id, &self.plan.entries[id], entry));
        found.map_or(Ok(()), |why| Err(stale(why)))
    }
}

impl Runner {
    fn last_run(&self, id: &DeploymentId) -> Result<Option<u64>> {
        Ok(self.environment.store.history(id)?.pop().and_then(|run| run.facts.number))
    }

    /// Call it before the deployment is read for a plan that is to be saved. A run that is under way would change it.
    pub(super) fn begin_saving(&self, id: &DeploymentId) -> Result<Option<u64>> {
        *lock(&self.environment.remote.team.seen_children) = Some(Vec::new());
        let last = self.last_run(id)?;
        match self.environment.store.holder(id)? {
            Some(holder) => Err(crate::state::Error::Locked { id: id.clone(), holder }.into()),
            None => Ok(last),
        }
    }

    /// `last_run` is from `begin_saving`.
    pub(super) async fn save_plan(
        &self,
        staged: &Staged,
        selection: Selection,
        plan: &Plan,
        story: Story,
        last_run: Option<u64>,
        path: &Path,
    ) -> Result<()> {
        let (store, team, deployment) = (&self.environment.store, &self.environment.remote.team, &staged.deployment);
        let mut unsteady = BTreeSet::new();
        if plan
            .entries
            .values()
            .any(|entry| entry.differences.previewed.is_some() && entry.diffs.iter().any(|diff| diff.new.is_some()))
        {
            unsteady = self::unsteady(plan, &self.checked_plan(staged, &selection, Use::ToShow).await?.1);
        }
        let children = lock(&team.seen_children).take().unwrap_or_default();
        let mut last_runs = BTreeMap::from([(deployment.id.clone(), last_run)]);
        for child in &children {
            last_runs.insert(child.id.clone(), self.last_run(&child.id)?);
        }
        for one in children.iter().chain([deployment]) {
            pin_scripts(&self.look_at(one.clone())).await;
        }
        let taken = Taken::of(deployment, &children)?;
        let encode = |digest: &Digest| Ok((digest.clone(), STANDARD.encode(taken.content(digest)?)));
        let ids: Vec<_> = deployment.with_snapshot(|snapshot| snapshot.records.keys().cloned().collect());
        let saved = SavedPlan {
            plan: plan.clone(),
            contents: taken.checkpoint.digests().map(encode).collect::<Result<_>>()?,
            checkpoint: taken.checkpoint.clone(),
            instances: ids.iter().filter_map(|id| Some(Instance::clone(&deployment.wanted(id)?.instance))).collect(),
            scaled: deployment.read(|stored| stored.scaled.clone()),
            labels: deployment.read(|stored| stored.given_labels.clone()),
            selection,
            commit: story.commit,
            reverts_to: story.reverts_to,
            context: self.look_at(deployment.clone()).kube_context(),
            protect: lock(&team.protect).as_ref().map(|(_, protect)| *protect),
            skips_drift: self.environment.remote.skips_drift,
            last_runs,
            secrets: store.secret_reads(),
            unsteady,
        };
        store
            .write_plan(path, &saved)
            .map_err(|error| Error::Failed(format!("cannot write `{}`: {error}", path.display())))?;
        Ok(store.flush().await?)
    }

    fn require_no_newer_run(&self, saved: &SavedPlan) -> Result<()> {
        let store = &self.environment.store;
        for (id, last) in &saved.last_runs {
            let Some(newer) = store.history(id)?.into_iter().find(|run| run.facts.number > *last) else { continue };
            let details: RunDetails = store.run_details(&newer)?;
            let first = details.done.iter().chain(&details.failures).find_map(|line| line.split_once(": "));
            let what = first
                .filter(|_| id == saved.deployment())
                .map_or_else(|| format!("deployment `{id}`"), |(node, _)| format!("`{node}`"));
            return Err(stale(format!("{what} was changed by run {}", newer.facts.number.unwrap_or_default())));
        }
        Ok(())
    }

    fn require_same_secrets(&self, saved: &SavedPlan) -> Result<()> {
        for SecretRead { line, name, digest } in &saved.secrets {
            let now = self.environment.store.find_secret(line, name);
            self.require_secrets()?;
            match now?.map(|value| Digest::of(value.as_bytes())) {
                now if now == *digest => {}
                None => {
                    return Err(stale(format!(
                        "there is no secret `{name}` any more; if it came from an environment, give `-e`"
                    )));
                }
                Some(_) => return Err(stale(format!("the secret `{name}` has changed"))),
            }
        }
        Ok(())
    }

    /// `directory` is the working directory of the user who applies it.
    pub(crate) async fn install_saved(
        &self,
        saved: SavedPlan,
        directory: PathBuf,
        options: &InstallOptions,
    ) -> Result<Arc<OpenDeployment>> {
        let (id, team) = (saved.deployment().clone(), &self.environment.remote.team);
        lock(&team.context).get_or_insert(saved.context.clone());
        if let Some(protect) = saved.protect {
            lock(&team.protect).get_or_insert((id.clone(), protect));
        }
        let _lock = self.lock(&id, "install").await?;
        self.require_no_newer_run(&saved)?;
        self.require_same_secrets(&saved)?;
        self.catch_up_on_checkpoint(&id)?;

        let deployment = self.find(&id)?.unwrap_or_else(|| self.blank(&id));
        for text in saved.contents.values() {
            deployment.keep(STANDARD.decode(text).map_err(|error| Error::Failed(error.to_string()))?.into())?;
        }
        deployment.freeze(if saved.reverts_to.is_some() { Frozen::Revert } else { Frozen::Plan });
        let revision = saved.checkpoint.read_revision(&deployment.content(&saved.checkpoint.revision)?)?;
        let wanted = Wanted::AsPlanned {
            instances: saved.instances.clone(),
            scaled: saved.scaled.clone(),
            labels: saved.labels.clone(),
            directory,
        };
        let staged = self.stage_checkpoint(
            deployment,
            saved.checkpoint.clone(),
            (saved.plan.revision.clone(), revision),
            wanted,
        )?;
        let mut runner = self.clone();
        runner.environment.settings.replace.clone_from(&saved.selection.replace);
        let (run, plan) = runner.checked_plan(&staged, &saved.selection, Use::ToShow).await?;
        saved.require_same(&plan)?;

        // Where the id must be given, that is the consent.
        if run.session.unconfirmed().is_none() {
            run.session.consent_to(plan.having(|entry| !entry.destroys.is_empty()));
        }
        let selection = Selection { reviewed: Some(plan.clone().into()), ..saved.selection };
        let story = Story { commit: saved.commit, reverts_to: saved.reverts_to, ..Story::default() };
        match runner.carry_out(&staged, &selection, run, plan, story).await {
            Err(failure) if options.reverts_on_failure => Err(self.revert_after(&staged, failure).await),
            outcome => outcome.map(|()| staged.deployment),
        }
    }
}
