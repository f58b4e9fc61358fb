//! Reads a blueprint, and makes it a deployment's newest revision. Nothing is stored until a run begins.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use rand::seq::IndexedRandom;

use super::history::changed_inputs;
use super::inputs::{GivenInputs, set_input_sources};
use super::{Error, Install, InstallOptions, Loaded, Origin, Result, Runner, renames, revision};
use crate::blueprint::{NodeId, Report, dotted};
use crate::engine::{OpenDeployment, lock};
use crate::state::{Deployment, DeploymentId, Place, Revision, RevisionId, Scaled, Summary};
use crate::topology::{Evaluator, Expansion, Instance, Need, Scope, Topology, has_calls};

/// A deployment in memory, with the blueprint that it is to converge on.
pub(super) struct Staged {
    pub deployment: Arc<OpenDeployment>,
    /// The files on disk that the blueprint was parsed from.
    pub sources: Vec<PathBuf>,
    /// Has their text.
    pub report: Report,
    pub is_new_revision: bool,
    /// Whether outputs, capabilities or labels differ, which no instance shows.
    pub has_new_values: bool,
    /// The deployments that it comes to need with this install.
    pub new_uses: Vec<DeploymentId>,
    /// Such as `replicas: 2 -> 3`, masked.
    pub changed_inputs: Vec<String>,
    pub before: Summary,
    /// Where this machine has its blueprint, if the install says.
    pub place: Option<Place>,
}

impl Runner {
    pub(super) async fn stage(&self, request: &Install) -> Result<Staged> {
        self.stage_with(request, &InstallOptions::default()).await
    }

    pub(super) async fn stage_with(&self, request: &Install, options: &InstallOptions) -> Result<Staged> {
        let (deployment, origin) = self.open_for(request)?;
        let before = deployment.read(Deployment::clone);
        if self.environment.settings.refresh {
            deployment.update_deployment(|stored| stored.pins.clear())?;
        }
        if !self.lineage.is_empty() && request.origin.is_some() {
            self.enter_child(&deployment, &origin)?;
        }

        let given = GivenInputs::of(&before, request, options, &origin);
        self.environment.mask.learn_fields(&given.arguments.to_values());
        // Another run may have stored inputs since it was read.
        let already = lock(&options.loaded).take().filter(|_| before.inputs.values.is_empty());
        let Loaded { mut topology, mut report, read } = match already {
            Some(loaded) => loaded,
            None => {
                let inputs = Some(given.arguments.clone());
                self.loader.load(&origin, inputs, request.report.clone(), Some(deployment.clone())).await?
            }
        };
        self.refuse_stranger(&deployment, &origin, &topology)?;
        self.assign_to_plugins(&deployment, &mut topology)?;
        let (inputs, input_sources) = given.for_blueprint(&topology, &mut report)?;
        let (instances, scaled) = instances_for(&deployment, &topology, &mut report)?;

        let revision = revision::take(&deployment, &origin, topology, &read, &mut report)?;
        deployment.is_from_disk.store(request.origin.is_some(), std::sync::atomic::Ordering::Relaxed);
        super::bridge::mention_edits(&deployment.newest().1, &revision, &mut report);
        self.user.warn(&report);
        let staged = self.put_in_place(deployment, &before, (revision.id(), revision), instances, |stored| {
            stored.inputs = inputs;
            set_input_sources(stored, input_sources);
            stored.scaled = scaled;
            stored.summary.blueprint.clone_from(&origin.path);
            record_request(stored, request);
        })?;
        if !self.lineage.is_empty() {
            self.note_child(&staged.deployment);
        }
        let is_users = request.origin.is_some() && !request.directory.as_os_str().is_empty();
        Ok(Staged {
            sources: read,
            report,
            place: is_users.then(|| Place::here(&origin.path, &request.directory)),
            ..staged
        })
    }

    /// Makes `revision` the newest. `record` stores what else the install is given.
    pub(super) fn put_in_place(
        &self,
        deployment: Arc<OpenDeployment>,
        before: &Deployment,
        (revision_id, revision): (RevisionId, Revision),
        instances: Vec<Instance>,
        record: impl FnOnce(&mut Deployment),
    ) -> Result<Staged> {
        let (earlier, revision) = (deployment.newest().1, Arc::new(revision));
        let is_new_revision = revision_id != before.revision;
        deployment.stage(revision_id, revision.clone(), instances);
        deployment.update_deployment(|stored| {
            record(stored);
            describe(stored, &revision.topology, is_new_revision);
        })?;
        deployment.forget_line();
        deployment.note_secret_inputs()?;
        let has_new_labels = deployment.read(|stored| stored.summary.labels != before.summary.labels);
        let has_new_values = has_new_labels || shown_values(&earlier) != shown_values(&revision);
        let needed = |summary: &Summary| summary.uses.iter().cloned().chain(summary.parent()).collect::<Vec<_>>();
        let mut new_uses = deployment.read(|stored| needed(&stored.summary));
        new_uses.retain(|id| !needed(&before.summary).contains(id));
        Ok(Staged {
            deployment,
            sources: Vec::new(),
            report: Report::default(),
            is_new_revision,
            has_new_values,
            new_uses,
            changed_inputs: changed_inputs(&earlier, &revision, &self.environment.mask),
            before: before.summary.clone(),
            place: None,
        })
    }

    /// The deployment that a request is about, which may be a new one, and where its blueprint is.
    fn open_for(&self, request: &Install) -> Result<(Arc<OpenDeployment>, Origin)> {
        let id = &request.id;
        let Some(deployment) = self.find(id)? else {
            let origin = request.origin.clone().ok_or_else(|| self.unknown(id))?;
            return Ok((self.blank(id), origin));
        };
        let origin = match &request.origin {
            Some(origin) => origin.clone(),
            None => Origin::stored(&deployment)?,
        };
        let from = deployment.read(|stored| stored.summary.blueprint.clone());
        if request.is_default_id && !self.is_from(&deployment, &origin.path)? {
            return Err(Error::refused(format!(
                "deployment `{id}` was installed from {}; pass `-d {id}` to update it from here, or `-d` with another name",
                from.display()
            )));
        }
        Ok((deployment, origin))
    }

    /// A blueprint that only happens to be in the current folder must not take the place of a deployment's own.
    fn refuse_stranger(&self, deployment: &OpenDeployment, origin: &Origin, topology: &Topology) -> Result<()> {
        let (id, from) = (&deployment.id, deployment.read(|stored| stored.summary.blueprint.clone()));
        let installed = deployment.newest().1;
        let nodes = &installed.topology.blueprint.nodes;
        if origin.is_named
            || self.is_from(deployment, &origin.path)?
            || nodes.is_empty()
            || nodes.keys().any(|node| topology.node(node).is_some())
        {
            return Ok(());
        }
        Err(Error::refused(format!(
            "deployment `{id}` was installed from {}, and shares no node with the blueprint in this folder; \
         name the blueprint that you mean",
            from.display()
        )))
    }
}

/// The instances that the blueprint asks for, under the ids of those that exist. Also gives the counts of `scale` that
/// still hold.
pub(super) fn instances_for(
    deployment: &OpenDeployment,
    topology: &Topology,
    report: &mut Report,
) -> Result<(Vec<Instance>, BTreeMap<NodeId, Scaled>)> {
    let renames = renames::find(deployment, topology);
    let rename = |(name, scaled)| (renames.get(&name).cloned().unwrap_or(name), scaled);
    let mut scaled: BTreeMap<_, Scaled> =
        deployment.read(|stored| stored.scaled.clone()).into_iter().map(rename).collect();
    // What `scale` set holds until the blueprint's own count changes.
    scaled.retain(|name, scaled| topology.count(name).default == scaled.declared);
    let renamed =
        |instance: &Arc<Instance>| Instance::known_as(instance, renames.get(&instance.node).unwrap_or(&instance.node));
    let existing: Vec<_> = deployment
        .with_snapshot(|snapshot| snapshot.records.values().map(|record| renamed(&record.instance)).collect());
    let counts = scaled.iter().map(|(name, scaled)| (name.clone(), scaled.current)).collect();
    let instances = expand(topology, &existing, &counts).map_err(|error| {
        report.add(error);
        Error::Blueprint(report.clone().into())
    })?;
    Ok((instances, scaled))
}

fn record_request(stored: &mut Deployment, request: &Install) {
    stored.excluded = request.exclude.clone();
    stored.overrides.clear();
    if request.drops_stored_inputs {
        stored.given_labels.clear();
    }
    stored.given_labels.extend(request.labels.clone());
    if request.origin.is_some() {
        stored.summary.installed_in = request.directory.clone();
    }
}

/// Multiplies nodes into instances, with new random ids for those that are not among `existing`.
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
            Need::Secret(name) => summary.secrets.extend([name.clone()]),
            Need::Deployment(id) if id != summary.id.as_str() => summary.uses.extend([id.as_str().into()]),
            _ => {}
        }
    }
}
