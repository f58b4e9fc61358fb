//! Takes a checkpoint of a deployment and its descendants, and puts one in place for a run to converge on.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::archive::{Content, Contents};
use super::inputs::{INPUT_SOURCES, set_input_sources};
use super::stage::{Staged, instances_for};
use super::{Error, Origin, Result, Runner};
use crate::blueprint::{NodeId, Report};
use crate::engine::{KeptChildren, OpenDeployment, lock};
use crate::state::{
    Checkpoint, ChildCopy, Deployment, DeploymentId, DeploymentState, Digest, FileEntry, Labels, Pins, Place, Revision,
    RevisionId, RunId, Scaled, Store,
};
use crate::topology::Instance;

/// A checkpoint that has yet to be stored or saved.
pub(super) struct Taken {
    pub checkpoint: Checkpoint,
    revision: Arc<[u8]>,
    /// Who has each of its other contents.
    holders: HashMap<Digest, Arc<OpenDeployment>>,
}

/// Less those of files that have since gone from the folder, which would count as there again.
fn current_pins(deployment: &OpenDeployment) -> Pins {
    let (mut pins, revision) = (deployment.read(|stored| stored.pins.clone()), deployment.newest().1);
    if let Some(folder) = revision.folder.as_ref().filter(|folder| folder.is_dir() && deployment.frozen().is_none()) {
        pins.retain(|name, _| name.strip_prefix("file:").is_none_or(|path| folder.join(path).exists()));
    }
    pins
}

impl Taken {
    pub fn of(deployment: &Arc<OpenDeployment>, descendants: &[Arc<OpenDeployment>]) -> Result<Taken> {
        let mut holders = HashMap::new();
        let mut copy_of = |one: &Arc<OpenDeployment>| {
            let (revision, path) = (one.newest().1, one.read(|stored| stored.summary.blueprint.clone()));
            let copy = ChildCopy {
                path,
                main_file: revision.main_file.clone(),
                files: revision.files.clone(),
                pins: current_pins(one),
            };
            let digests = copy.files.values().map(|file| &file.digest).chain(copy.pins.values());
            holders.extend(digests.map(|digest| (digest.clone(), one.clone())));
            copy
        };
        let mut children = Vec::<ChildCopy>::new();
        for copy in descendants.iter().map(&mut copy_of) {
            match children.iter_mut().find(|known| known.path == copy.path && known.main_file == copy.main_file) {
                Some(known) => known.pins.extend(copy.pins),
                None => children.push(copy),
            }
        }
        let own = copy_of(deployment);
        let revision = serde_json::to_vec(&*deployment.newest().1).map_err(|error| Error::Failed(error.to_string()))?;
        let checkpoint = deployment.read(|stored| Checkpoint {
            revision: Digest::of(&revision),
            files: own.files.into_values().map(|file| file.digest).collect(),
            blueprint: own.path,
            inputs: stored.inputs.clone(),
            input_sources: stored.notes.get(INPUT_SOURCES).cloned().unwrap_or_default(),
            pins: own.pins,
            excluded: stored.excluded.clone(),
            children,
        });
        Ok(Taken { checkpoint, revision: revision.into(), holders })
    }

    /// Of one of the checkpoint's digests.
    pub fn content(&self, digest: &Digest) -> Result<Arc<[u8]>> {
        self.holders.get(digest).map_or_else(|| Ok(self.revision.clone()), |holder| Ok(holder.content(digest)?))
    }
}

/// The deployment as it is now, for `revert` to come back to.
pub(super) fn store(store: &Store, deployment: &Arc<OpenDeployment>, run: &RunId) -> Result<()> {
    let (id, mut descendants) = (&deployment.id, Vec::new());
    let mut pending = vec![id.clone()];
    let mut summaries = store.summaries()?;
    summaries.retain(|summary| summary.is_child() && summary.id != *id);
    while let Some(parent) = pending.pop() {
        for child in summaries.extract_if(.., |summary| summary.parent().as_ref() == Some(&parent)) {
            descendants.extend(OpenDeployment::load(store, &deployment.mask.apart(), &child.id)?.map(Arc::new));
            pending.push(child.id);
        }
    }
    let (taken, stored) = (Taken::of(deployment, &descendants)?, store.stored_files(id)?);
    for digest in taken.checkpoint.digests().filter(|digest| !stored.contains(*digest)).collect::<BTreeSet<_>>() {
        store.save_file(id, digest, &taken.content(digest)?)?;
    }
    Ok(store.save_checkpoint(id, run, &taken.checkpoint)?)
}

/// Which instances a checkpoint is to have.
pub(super) enum Wanted {
    /// As for any install.
    AsNow,
    AsPlanned {
        instances: Vec<Instance>,
        scaled: BTreeMap<NodeId, Scaled>,
        labels: Labels,
        /// The working directory of the user who applies the plan.
        directory: PathBuf,
    },
}

impl Runner {
    /// The deployment must be frozen, and have the checkpoint's contents. No blueprint is read.
    pub(super) fn stage_checkpoint(
        &self,
        deployment: Arc<OpenDeployment>,
        checkpoint: Checkpoint,
        revision: (RevisionId, Revision),
        wanted: Wanted,
    ) -> Result<Staged> {
        let before = deployment.read(Deployment::clone);
        let kept = KeptChildren { copies: checkpoint.children, holder: deployment.clone() };
        *lock(&self.environment.remote.team.kept_children) = Some(kept);
        self.environment.mask.learn_fields(&checkpoint.inputs.to_values());
        let mut place = None;
        let (instances, scaled, labels) = match wanted {
            Wanted::AsNow => {
                let (instances, scaled) = instances_for(&deployment, &revision.1.topology, &mut Report::default())?;
                (instances, scaled, before.given_labels.clone())
            }
            Wanted::AsPlanned { instances, scaled, labels, directory } => {
                place = before.revision.as_str().is_empty().then(|| Place::here(&checkpoint.blueprint, &directory));
                (instances, scaled, labels)
            }
        };
        let staged = self.put_in_place(deployment, &before, revision, instances, |stored| {
            (stored.inputs, stored.pins, stored.excluded) = (checkpoint.inputs, checkpoint.pins, checkpoint.excluded);
            (stored.scaled, stored.given_labels) = (scaled, labels);
            set_input_sources(stored, checkpoint.input_sources);
            stored.overrides.clear();
            stored.summary.blueprint = checkpoint.blueprint;
            place.iter().for_each(|place| stored.summary.installed_in.clone_from(&place.installed_in));
        })?;
        Ok(Staged { place, ..staged })
    }

    /// An earlier ctl took no checkpoints. What its last install made is still there to take one of, until this one.
    pub(super) fn catch_up_on_checkpoint(&self, id: &DeploymentId) -> Result<()> {
        let store = &self.environment.store;
        if store.has_checkpoints(id)? {
            return Ok(());
        }
        let Some(last) = store.history(id)?.into_iter().rfind(|run| run.is_install()).filter(|run| run.is_done())
        else {
            return Ok(());
        };
        match self.find(id)?.filter(|found| found.read(|stored| stored.summary.state == DeploymentState::Installed)) {
            Some(deployment) => self::store(store, &deployment, &last.record.id),
            None => Ok(()),
        }
    }

    /// A child's blueprint as the checkpoint that is being converged on has it.
    pub(super) fn kept_origin(&self, place: &Path, main_file: Option<&str>) -> Result<Option<Origin>> {
        let Some((copy, holder, _)) = self.environment.remote.team.kept_child(place, main_file) else {
            return Ok(None);
        };
        let read = |(name, file): (String, FileEntry)| -> Result<_> {
            Ok((name, Content { bytes: holder.content(&file.digest)?, is_executable: file.is_executable }))
        };
        let contents: Contents = copy.files.into_iter().map(read).collect::<Result<_>>()?;
        Ok(Some(Origin {
            main: copy.main_file.into(),
            path: copy.path,
            contents: Some(contents.into()),
            folder: None,
            is_named: true,
        }))
    }

    /// Call it before a child's blueprint is read.
    pub(super) fn enter_child(&self, child: &Arc<OpenDeployment>, origin: &Origin) -> Result<()> {
        let team = &self.environment.remote.team;
        child.set_installers(&self.lineage);
        if let Some((copy, holder, kind)) = team.kept_child(&origin.path, origin.main.to_str()) {
            for digest in copy.pins.values() {
                child.keep(holder.content(digest)?)?;
            }
            child.update_deployment(|stored| stored.pins = copy.pins)?;
            child.freeze(kind);
        }
        Ok(())
    }

    /// Call it once a child has been staged, so that a plan that is being saved has its blueprint too.
    pub(super) fn note_child(&self, child: &Arc<OpenDeployment>) {
        lock(&self.environment.remote.team.seen_children).iter_mut().for_each(|seen| seen.push(child.clone()));
    }
}
