//! All that an install converges on, kept so that it can be converged on later: by `revert`, or from a saved plan.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::database::{Address, Kind, Query};
use super::store::from_json;
use super::{DeploymentId, Digest, Files, Result, Revision, RunId, Store};
use crate::blueprint::{Arguments, NodeId, normalized};

/// What each remote or uncopied file held, and what back ends chose.
pub(crate) type Pins = BTreeMap<String, Digest>;

/// It names its contents by digest, so checkpoints share what has not changed.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    /// The revision is kept as a file, so that loading the deployment does not read it.
    pub revision: Digest,
    /// The revision's own files.
    pub files: BTreeSet<Digest>,
    pub blueprint: PathBuf,
    pub inputs: Arguments,
    /// The note on where they came from.
    pub input_sources: Value,
    pub pins: Pins,
    pub excluded: Vec<NodeId>,
    pub children: Vec<ChildCopy>,
}

/// The blueprint of a descendant, which need not be among its parent's files.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ChildCopy {
    /// Its main file or its archive.
    pub path: PathBuf,
    pub main_file: String,
    pub files: Files,
    pub pins: Pins,
}

impl ChildCopy {
    /// `place` is a file, a folder or an archive.
    pub fn is_at(&self, place: &Path, main_file: Option<&str>) -> bool {
        match main_file.filter(|name| *name != "blueprint.yaml") {
            Some(name) if self.path == place => Path::new(name).ends_with(&self.main_file),
            Some(name) => {
                self.path == normalized(&place.join(name)) || self.path == normalized(&place.with_file_name(name))
            }
            None => self.path == place || self.path.parent() == Some(place),
        }
    }
}

impl Checkpoint {
    pub fn digests(&self) -> impl Iterator<Item = &Digest> {
        let of_children = self
            .children
            .iter()
            .flat_map(|child| child.files.values().map(|file| &file.digest).chain(child.pins.values()));
        [&self.revision].into_iter().chain(&self.files).chain(self.pins.values()).chain(of_children)
    }

    pub fn read_revision(&self, bytes: &[u8]) -> Result<Revision> {
        from_json(&Address::new(Kind::File, "", &self.revision), bytes)
    }
}

impl Store {
    /// Its files must have been saved.
    pub(crate) fn save_checkpoint(&self, id: &DeploymentId, run: &RunId, checkpoint: &Checkpoint) -> Result<()> {
        self.write(vec![self.put(Address::new(Kind::Checkpoint, id, run), &(), checkpoint)?]);
        Ok(())
    }

    pub(crate) fn checkpoint(&self, id: &DeploymentId, run: &RunId) -> Result<Option<Checkpoint>> {
        self.get(&Address::new(Kind::Checkpoint, id, run))
    }

    pub(crate) fn has_checkpoints(&self, id: &DeploymentId) -> Result<bool> {
        Ok(!self.rows(Query::all(Kind::Checkpoint).within(id).clear_only())?.is_empty())
    }

    pub(crate) fn files_of_checkpoints(&self, id: &DeploymentId) -> Result<HashSet<Digest>> {
        let mut files = HashSet::new();
        for row in self.rows(Query::all(Kind::Checkpoint).within(id))? {
            files.extend(self.unseal::<Checkpoint>(&row)?.digests().cloned());
        }
        Ok(files)
    }
}
