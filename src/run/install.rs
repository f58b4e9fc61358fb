//! `install` and `plan`: read the blueprint, compare it with the deployment, and make the world match.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use rand::seq::IndexedRandom;

use super::drive::{Ending, Run};
use super::plan::apply;
use super::plan::preflight::Preflight;
use super::plan::{Plan, Selection};
use super::{Error, Origin, Result, Runner, revision};
use crate::blueprint::{Arguments, NodeId, Report, dotted};
use crate::engine::OpenDeployment;
use crate::state::{Deployment, DeploymentId, DeploymentState, Labels, Revision};
use crate::topology::{Evaluator, Expansion, Instance, Need, Scope, Topology, Values, has_calls};
use crate::workflow::converge::Action;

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
        let (inputs, report, labels, only, exclude, directory) = Default::default();
        Install {
            id,
            origin: None,
            is_default_id: false,
            inputs,
            drops_stored_inputs: false,
            report,
            labels,
            only,
            exclude,
            directory,
        }
    }
}

/// Hears of the deployment once it has its new revision, and of the files that this was parsed from.
type Staged<'a> = &'a (dyn Fn(&Arc<OpenDeployment>, &[PathBuf]) + Sync);

struct Prepared {
    run: Run,
    plan: Plan,
    selection: Selection,
    is_new_revision: bool,
}

impl Runner {
    pub async fn plan(&self, request: Install) -> Result<Plan> {
        self.check_lineage(&request.id)?;
        let plan = self.prepare_install(request, true, &|_, _| {}).await?.plan;
        // What does not exist yet is created whatever its back end can see of it now.
        let problems = plan.entries.values().filter(|planned| planned.action() != Action::Create);
        let problems: Vec<_> = problems
            .filter_map(|planned| Some(format!("`{}`: {}", planned.definition.instance.node, planned.error.as_ref()?)))
            .take(5)
            .collect();
        if problems.is_empty() {
            Ok(plan)
        } else {
            Err(Error::Failed(format!("cannot compare {}", problems.join("; "))))
        }
    }

    pub async fn install(&self, request: Install) -> Result<Arc<OpenDeployment>> {
        self.install_watched(request, &|_, _| {}).await
    }

    pub(super) async fn install_watched(&self, request: Install, staged: Staged<'_>) -> Result<Arc<OpenDeployment>> {
        let _lock = self.lock(&request.id, "install").await?;
        let Prepared { run, plan, selection, is_new_revision } = self.prepare_install(request, false, staged).await?;
        self.get_consent(&run, &plan).await?;
        run.begin(Some(DeploymentState::Installing), is_new_revision).await?;
        let summary = apply::converge(&run.session, plan, &selection).await?;
        let outcome = run.outcome(&summary);
        let deployment = run.session.deployment.clone();
        run.finish(&summary, outcome, Ending::Keep).await.map(|()| deployment)
    }

    async fn prepare_install(&self, request: Install, is_shown: bool, staged: Staged<'_>) -> Result<Prepared> {
        let environment = &self.environment;
        let existing = self.find(&request.id)?;
        let origin = match (request.origin.clone(), &existing) {
            (Some(origin), _) => origin,
            (None, Some(deployment)) => Origin::stored(deployment)?,
            (None, None) => return Err(self.unknown(&request.id)),
        };
        let deployment = existing
            .clone()
            .unwrap_or_else(|| OpenDeployment::blank(&environment.store, &environment.mask, &request.id).into());
        let before = deployment.read(Deployment::clone);
        if request.is_default_id && existing.is_some() && before.summary.blueprint != origin.path {
            let (id, from) = (&request.id, before.summary.blueprint.display());
            return Err(Error::refused(format!(
                "deployment `{id}` was installed from {from}; pass `-d {id}` to update it from here, or `-d` with another name"
            )));
        }
        if environment.settings.refresh {
            deployment.update_deployment(|stored| stored.pins.clear())?;
        }

        let mut inputs = if request.drops_stored_inputs { Arguments::default() } else { before.inputs.clone() };
        inputs.mark_stored();
        inputs.extend(request.inputs.clone());
        environment.mask.learn_fields(&inputs.to_values());
        let mut loaded =
            self.loader.load(&origin, Some(inputs.clone()), request.report.clone(), Some(deployment.clone())).await?;
        inputs.values.retain(|name, _| loaded.topology.inputs.contains_key(name));
        let scaled =
            before.scaled.iter().filter(|(name, scaled)| loaded.topology.count(name).default == scaled.declared);
        let scaled: Vec<_> = scaled.map(|(name, scaled)| (name.clone(), *scaled)).collect();
        let existing: Vec<_> = deployment
            .with_snapshot(|snapshot| snapshot.records.values().map(|record| record.instance.clone()).collect());
        let instances = match expand(
            &loaded.topology,
            &existing,
            &scaled.iter().map(|(name, scaled)| (name.clone(), scaled.current)).collect(),
        ) {
            Ok(instances) => instances,
            Err(error) => {
                loaded.report.add(error);
                return Err(Error::Blueprint(loaded.report.into()));
            }
        };
        self.user.warn(&loaded.report);

        let shown_before = shown_values(&deployment.newest().1);
        let revision = Arc::new(revision::take(&deployment, &origin, loaded.topology, &loaded.read)?);
        let revision_id = revision.id();
        let is_new_revision = revision_id != before.revision;
        deployment.stage(revision_id, revision.clone(), instances);
        staged(&deployment, &loaded.read);
        deployment.update_deployment(|stored| {
            (stored.inputs, stored.excluded, stored.scaled) =
                (inputs, request.exclude.clone(), scaled.into_iter().collect());
            stored.overrides.clear();
            stored.given_labels.retain(|_, _| !request.drops_stored_inputs);
            stored.given_labels.extend(request.labels.clone());
            stored.summary.blueprint = origin.path;
            if request.origin.is_some() {
                stored.summary.installed_in = request.directory;
            }
            describe(stored, &revision.topology, is_new_revision);
        })?;
        self.check_parent(&deployment)?;
        for used in deployment.read(|stored| stored.summary.uses.clone()) {
            self.refuse_cycle(&deployment.id, &used)?;
        }

        let run = self.prepare(deployment.clone(), "install", Values::new());
        let selection =
            Selection { only: request.only, exclude: request.exclude, replace: environment.settings.replace.clone() };
        let mut plan = Plan::make(&run.session, &selection, is_shown).await?;
        plan.has_new_values =
            shown_before != shown_values(&revision) || before.summary.labels != run.session.summary().labels;
        let is_changing = |planned: &&super::Planned| {
            planned.error.is_some() || !matches!(planned.action(), Action::Keep | Action::Delete)
        };
        let changing = plan.entries.values().filter(is_changing).map(|planned| &planned.definition).collect();
        Preflight::of_install(&run.session, changing).await?;
        Ok(Prepared { run, plan, selection, is_new_revision })
    }

    fn check_parent(&self, deployment: &OpenDeployment) -> Result<()> {
        let Some(mut parent) = deployment.read(|stored| stored.summary.parent()) else { return Ok(()) };
        let summaries = self.environment.store.summaries()?;
        for _ in 0..=summaries.len() {
            if parent == deployment.id {
                return Err(Error::refused(format!(
                    "the deployments form a cycle: `{}` would be its own ancestor",
                    deployment.id
                )));
            }
            match summaries.iter().find(|summary| summary.id == parent) {
                Some(summary) if let Some(next) = summary.parent() => parent = next,
                None if !self.lineage.contains(&parent) => return Err(self.unknown(&parent)),
                _ => break,
            }
        }
        Ok(())
    }

    async fn get_consent(&self, run: &Run, plan: &Plan) -> Result<()> {
        let at_stake = plan.entries.values().filter(|planned| !planned.destroys.is_empty() && planned.error.is_none());
        let line = |planned: &super::Planned| {
            let (name, verb) =
                (run.session.source_of(&planned.definition.instance, None), planned.action().verb().doing);
            format!(
                "{verb} `{}` {} {}",
                name.name(),
                if planned.is_certain { "destroys" } else { "may destroy" },
                planned.destroys.join(", ")
            )
        };
        let lines: Vec<_> = at_stake.clone().map(line).collect();
        if lines.is_empty() || self.environment.settings.has_consent {
            return Ok(());
        }
        let (user, question) =
            (self.user.clone(), format!("This install loses data:\n  {}\nGo ahead?", lines.join("\n  ")));
        let answer = tokio::task::spawn_blocking(move || user.confirm(&question));
        match self.environment.signals.stop.run_until_cancelled(answer).await.ok_or(Error::Interrupted)? {
            Ok(Some(true)) => run.session.consent_to(at_stake.map(|planned| planned.definition.id().clone())),
            Ok(Some(false)) => return Err(Error::refused("consent was not given")),
            _ => return Err(Error::refused(format!("{}; pass `--yes` to allow that", lines.join("; ")))),
        }
        Ok(())
    }
}

pub fn expand(
    topology: &Topology,
    existing: &[Arc<Instance>],
    scaled: &HashMap<NodeId, usize>,
) -> Result<Vec<Instance>, crate::blueprint::Diagnostic> {
    let mut random = rand::rng();
    let suffix = &mut || {
        (0..6)
            .filter_map(|_| b"abcdefghijklmnopqrstuvwxyz0123456789".choose(&mut random))
            .copied()
            .map(char::from)
            .collect()
    };
    Expansion { topology, existing, scaled, suffix }.run()
}

/// Outputs and capabilities, as far as they can be known without running anything.
fn shown_values(revision: &Revision) -> Vec<(String, Option<serde_json::Value>)> {
    let blueprint = &revision.topology.blueprint;
    let evaluate = |node| Evaluator::without_state(&revision.topology).value(node, &Scope::Deployment).ok();
    blueprint.outputs.iter().chain(&blueprint.capabilities).map(|(name, node)| (name.clone(), evaluate(node))).collect()
}

/// Fills in what other deployments and commands read without the key.
pub(super) fn describe(deployment: &mut Deployment, topology: &Topology, is_new_revision: bool) {
    let summary = &mut deployment.summary;
    // A label is stored in clear, so one that reads a secret is left out.
    let text = |node| {
        Evaluator::without_state(topology)
            .value(node, &Scope::Deployment)
            .ok()
            .filter(|value| !has_calls(value))
            .map(|value| dotted(&value))
    };
    summary.labels = topology
        .blueprint
        .labels
        .iter()
        .map(|(key, values)| (key.clone(), values.iter().filter_map(text).collect()))
        .collect();
    summary.labels.extend(deployment.given_labels.clone());
    if is_new_revision {
        summary.uses.clear();
    }
    let shown = topology.blueprint.outputs.values().chain(topology.blueprint.capabilities.values());
    let shown = shown.filter_map(|node| Evaluator::without_state(topology).value(node, &Scope::Deployment).ok());
    summary.uses.extend(shown.flat_map(|value| super::users::named_in(&value)).filter(|id| *id != summary.id));
    summary.secrets.clear();
    for need in topology.needs.values().flatten() {
        match need {
            Need::Secret(name) => _ = summary.secrets.insert(name.clone()),
            Need::Deployment(id) if id != summary.id.as_str() => _ = summary.uses.insert(id.as_str().into()),
            _ => {}
        }
    }
}
