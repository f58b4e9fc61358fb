//! Tells a save that matters to the blueprint from any other change on the disk.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Result;
use super::folders::{Changes, Folders, may_touch};
use crate::blueprint::{Implementation, normalized};
use crate::engine::{OpenDeployment, WatchedTree, is_editor_file};
use crate::state::Digest;

fn full(path: &Path) -> PathBuf {
    let path = normalized(&std::path::absolute(path).unwrap_or_else(|_| path.into()));
    let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
    folder.zip(path.file_name()).map_or(path.clone(), |(folder, name)| folder.join(name))
}

fn digest_on_disk(path: &Path) -> Option<Digest> {
    std::fs::read(path).ok().map(|bytes| Digest::of(&bytes))
}

/// The files of one round after another.
pub(super) struct Files {
    pub folders: Folders,
    /// The blueprint's own files and the inputs', with what this round read in them.
    sources: BTreeMap<PathBuf, Option<Digest>>,
    pub deployment: Option<Arc<OpenDeployment>>,
    /// Those of the round's trees whose folders are being watched.
    trees: Vec<Arc<WatchedTree>>,
    /// The blueprint could not be read, and any new file may be the missing piece.
    pub heeds_new_files: bool,
}

impl Files {
    pub fn new() -> Result<Files> {
        let folders = Folders::new()?;
        Ok(Files { folders, sources: BTreeMap::new(), deployment: None, trees: Vec::new(), heeds_new_files: false })
    }

    pub fn begin(&mut self, named: Vec<PathBuf>) {
        self.deployment = None;
        self.heeds_new_files = false;
        self.sources.clear();
        self.folders.forget_changes();
        self.add_sources(named);
    }

    pub fn add_sources(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        for path in paths.into_iter().map(|path| full(&path)) {
            self.folders.watch_around(&path);
            self.sources.entry(path).or_insert_with_key(|path| digest_on_disk(path));
        }
    }

    /// From here on the round's own copy tells what it has read.
    pub fn stage(&mut self, deployment: Arc<OpenDeployment>, read: &[PathBuf]) {
        let revision = deployment.newest().1;
        let folder = revision.folder.clone().unwrap_or_default();
        let copied: BTreeMap<_, _> =
            revision.files.iter().map(|(name, file)| (normalized(&folder.join(name)), &file.digest)).collect();
        for path in read.iter().map(|path| full(path)) {
            let digest = copied.get(&path).copied().cloned().or_else(|| digest_on_disk(&path));
            self.sources.entry(path).or_insert(digest);
        }
        let one_of_each_folder: BTreeMap<_, _> = copied
            .keys()
            .chain(self.sources.keys())
            .map(|path| (path.parent().map(PathBuf::from), path.clone()))
            .collect();
        one_of_each_folder.values().for_each(|path| self.folders.watch_around(path));
        // A save may have come before its folder was watched.
        self.folders.changes.extend(self.sources.keys().chain(copied.keys()).map(|path| (path.clone(), false)));
        self.deployment = Some(deployment);
    }

    /// The files and folders that operations read, with the digest of each file as the round has it.
    fn used(&self) -> BTreeMap<PathBuf, Option<Digest>> {
        let mut used = self.sources.clone();
        let Some(deployment) = &self.deployment else { return used };
        let revision = deployment.newest().1;
        let Some(folder) = &revision.folder else { return used };
        let blueprint = &revision.topology.blueprint;
        let operations = blueprint.nodes.values().flat_map(|node| node.all_operations());
        let scripts = operations.filter_map(|(_, operation)| match &operation.implementation {
            Implementation::Script(path) => Some((path.clone(), Some(revision.files.get(path)?.digest.clone()))),
            _ => None,
        });
        used.extend(
            scripts.chain(deployment.files_asked_for()).map(|(name, digest)| (normalized(&folder.join(name)), digest)),
        );
        used
    }

    /// Safe to cancel: what has been heard is kept.
    pub async fn next_save(&mut self) -> PathBuf {
        let mut trees = self.deployment.as_ref().map(|deployment| deployment.trees.subscribe());
        loop {
            self.used().into_keys().filter(|path| !path.is_file()).for_each(|path| self.folders.watch_around(&path));
            self.follow_new_trees();
            let changed = tokio::select! {
                changed = self.folders.next_changes() => changed,
                Some(Ok(())) = async { Some(trees.as_mut()?.changed().await) } => continue,
            };
            if let Some(path) = self.first_that_matters(&changed).or_else(|| self.first_in_a_tree(&changed)) {
                return path;
            }
        }
    }

    /// A save may have come before a tree was watched, so each new one counts as touched.
    fn follow_new_trees(&mut self) {
        let trees = self.deployment.as_ref().map(|deployment| deployment.watched_trees()).unwrap_or_default();
        for new in trees.iter().filter(|tree| !self.trees.iter().any(|known| Arc::ptr_eq(known, tree))) {
            self.folders.changes.entry(new.tree.root.clone()).or_default();
        }
        self.trees = trees;
    }

    fn first_in_a_tree(&mut self, changed: &Changes) -> Option<PathBuf> {
        self.trees.iter().filter(|watched| may_touch(changed, &watched.tree)).find_map(|watched| {
            match self.folders.follow(&watched.tree, &watched.listing.folders) {
                Ok(now) => watched.listing.first_change(&now).cloned(),
                // The round says what cannot be read.
                Err(_) => Some(watched.tree.root.clone()),
            }
        })
    }

    fn first_that_matters(&self, changed: &Changes) -> Option<PathBuf> {
        let used = self.used();
        let is_newer = |(path, digest): &(&PathBuf, &Option<Digest>)| {
            let is_linked = || path.canonicalize().is_ok_and(|real| changed.contains_key(&real));
            (changed.contains_key(*path) || is_linked()) && digest_on_disk(path) != **digest
        };
        let revision = self.deployment.as_ref().map(|deployment| deployment.newest().1).unwrap_or_default();
        let is_addition = |(path, is_new): &(&PathBuf, &bool)| {
            let name = revision.folder.as_ref().and_then(|folder| path.strip_prefix(folder).ok()?.to_str());
            let copied = name.and_then(|name| revision.files.get(name)).map(|file| file.digest.clone());
            let is_in_used_folder = path.ancestors().skip(1).any(|folder| used.contains_key(folder));
            let is_heeded = is_in_used_folder || self.heeds_new_files && **is_new;
            is_heeded
                && !is_editor_file(path)
                && !used.contains_key(*path)
                && (path.is_dir() && **is_new || digest_on_disk(path) != copied)
        };
        let found = used.iter().find(is_newer).map(|(path, _)| path);
        found.or_else(|| changed.iter().find(is_addition).map(|(path, _)| path)).cloned()
    }
}
