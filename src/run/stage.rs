//! Reads a blueprint, and makes it a deployment's newest revision. Nothing is stored until a run begins.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use rand::seq::IndexedRandom;

use super::{Error, Install, Loaded, Origin, Result, Runner, renames, revision};
use crate::blueprint::{Arguments, NodeId, Report, dotted};
use crate::engine::OpenDeployment;
use crate::state::{Deployment, DeploymentId, Revision, Scaled, Summary};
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
}

impl Runner {
    pub(super) async fn stage(&self, request: &Install) -> Result<Staged> {
        let (deployment, origin) = self.open_for(request)?;
        let before = deployment.read(Deployment::clone);
        if self.environment.settings.refresh {
            deployment.update_deployment(|stored| stored.pins.clear())?;
        }

        let mut inputs = if request.drops_stored_inputs { Arguments::default() } else { before.inputs };
        inputs.mark_stored();
        inputs.extend(request.inputs.clone());
        self.environment.mask.learn_fields(&inputs.to_values());
        let loading = self.loader.load(&origin, Some(inputs.clone()), request.report.clone(), Some(deployment.clone()));
        let mut loaded = loading.await?;
        refuse_stranger(&deployment, &origin, &loaded.topology)?;
        inputs.values.retain(|name, _| loaded.topology.inputs.contains_key(name));
        // What `scale` set holds until the blueprint's own count changes.
        let renames = renames::find(&deployment, &loaded.topology);
        let rename = |(name, scaled)| (renames.get(&name).cloned().unwrap_or(name), scaled);
        let mut scaled: BTreeMap<_, Scaled> = before.scaled.into_iter().map(rename).collect();
        scaled.retain(|name, scaled| loaded.topology.count(name).default == scaled.declared);
        let instances = instances_for(&deployment, &mut loaded, &scaled, &renames)?;

        let shown_before = shown_values(&deployment.newest().1);
        let revision =
            Arc::new(revision::take(&deployment, &origin, loaded.topology, &loaded.read, &mut loaded.report)?);
        self.user.warn(&loaded.report);
        let revision_id = revision.id();
        let is_new_revision = revision_id != before.revision;
        deployment.stage(revision_id, revision.clone(), instances);
        deployment.update_deployment(|stored| {
            stored.inputs = inputs;
            stored.scaled = scaled;
            stored.summary.blueprint = origin.path;
            record_request(stored, request);
            describe(stored, &revision.topology, is_new_revision);
        })?;
        deployment.note_secret_inputs()?;
        let has_new_labels = deployment.read(|stored| stored.summary.labels != before.summary.labels);
        let has_new_values = has_new_labels || shown_before != shown_values(&revision);
        let needed = |summary: &Summary| summary.uses.iter().cloned().chain(summary.parent()).collect::<Vec<_>>();
        let mut new_uses = deployment.read(|stored| needed(&stored.summary));
        new_uses.retain(|id| !needed(&before.summary).contains(id));
        Ok(Staged {
            deployment,
            sources: loaded.read,
            report: loaded.report,
            is_new_revision,
            has_new_values,
            new_uses,
        })
    }

    /// The deployment that a request is about, which may be a new one, and where its blueprint is.
    fn open_for(&self, request: &Install) -> Result<(Arc<OpenDeployment>, Origin)> {
        let id = &request.id;
        let Some(deployment) = self.find(id)? else {
            let origin = request.origin.clone().ok_or_else(|| self.unknown(id))?;
            return Ok((OpenDeployment::blank(&self.environment.store, &self.environment.mask, id).into(), origin));
        };
        let origin = match &request.origin {
            Some(origin) => origin.clone(),
            None => Origin::stored(&deployment)?,
        };
        let from = deployment.read(|stored| stored.summary.blueprint.clone());
        if request.is_default_id && from != origin.path {
            return Err(Error::refused(format!(
                "deployment `{id}` was installed from {}; pass `-d {id}` to update it from here, or `-d` with another name",
                from.display()
            )));
        }
        Ok((deployment, origin))
    }

    /// Refuses a deployment that would come to depend on itself, as a child or as a reader.
    pub(super) fn refuse_cycles(&self, deployment: &OpenDeployment) -> Result<()> {
        self.check_parent(deployment)?;
        for used in deployment.read(|stored| stored.summary.uses.clone()) {
            self.refuse_cycle(&deployment.id, &used)?;
        }
        Ok(())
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
}

/// A blueprint that only happens to be in the current folder must not take the place of a deployment's own.
fn refuse_stranger(deployment: &OpenDeployment, origin: &Origin, topology: &Topology) -> Result<()> {
    let (id, from) = (&deployment.id, deployment.read(|stored| stored.summary.blueprint.clone()));
    let installed = deployment.newest().1;
    let nodes = &installed.topology.blueprint.nodes;
    if origin.is_named
        || from == origin.path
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

/// The instances that the blueprint asks for, under the ids of those that exist.
fn instances_for(
    deployment: &OpenDeployment,
    loaded: &mut Loaded,
    scaled: &BTreeMap<NodeId, Scaled>,
    renames: &HashMap<NodeId, NodeId>,
) -> Result<Vec<Instance>> {
    let renamed =
        |instance: &Arc<Instance>| Instance::known_as(instance, renames.get(&instance.node).unwrap_or(&instance.node));
    let existing: Vec<_> = deployment
        .with_snapshot(|snapshot| snapshot.records.values().map(|record| renamed(&record.instance)).collect());
    let counts = scaled.iter().map(|(name, scaled)| (name.clone(), scaled.current)).collect();
    expand(&loaded.topology, &existing, &counts).map_err(|error| {
        loaded.report.add(error);
        Error::Blueprint(loaded.report.clone().into())
    })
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
