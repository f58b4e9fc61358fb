//! `install --watch`: converges again whenever a file that the blueprint uses is saved.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use notify::event::ModifyKind;
use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio_util::sync::CancellationToken;

use super::stage::Staged;
use super::{Error, Install, Result, Runner};
use crate::blueprint::{Implementation, NodeId, normalized};
use crate::engine::OpenDeployment;
use crate::state::Digest;

/// Editors save in several steps, which follow each other closer than this.
const QUIET: Duration = Duration::from_millis(15);
const MOST_QUIET_WAITS: usize = 20;

/// What the command line knows, and a round needs.
pub trait Watched {
    /// Asked afresh for each round, since the inputs' files may have changed.
    fn request(&self) -> Result<Install>;
    /// The main file and the inputs' files and folders, even if they cannot be read.
    fn named_paths(&self) -> Vec<PathBuf>;
    fn ended(&self, outcome: Result<Arc<OpenDeployment>>);
    fn saved(&self, path: &Path);
}

impl Runner {
    /// Ends only when it is interrupted.
    pub async fn watch(self, watched: &impl Watched) -> Result<()> {
        self.watch_taking_over(watched, Vec::new()).await
    }

    /// In the first round, the nodes in `take_over` may take resources from other deployments.
    pub(crate) async fn watch_taking_over(mut self, watched: &impl Watched, mut take_over: Vec<NodeId>) -> Result<()> {
        let mut files = Files::new()?;
        let stop = self.environment.signals.stop.clone();
        loop {
            self.environment.signals.outdated = CancellationToken::new();
            let (outcome, saved) = self.round(&mut files, watched, &std::mem::take(&mut take_over)).await;
            if stop.is_cancelled() {
                return Err(Error::Interrupted);
            }
            if let Err(Error::Blueprint(report)) = &outcome {
                files.add_sources(report.file_names().map(PathBuf::from));
                files.heeds_new_files = true;
            }
            watched.ended(outcome);
            let saved = match saved {
                Some(path) => path,
                None => stop.run_until_cancelled(files.next_save()).await.ok_or(Error::Interrupted)?,
            };
            watched.saved(&saved);
            // These are for one install, not for every save.
            let settings = &mut self.environment.settings;
            settings.replace.clear();
            settings.refresh = false;
        }
    }

    /// One install, and the first file that was saved during it.
    async fn round(
        &self,
        files: &mut Files,
        watched: &impl Watched,
        take_over: &[NodeId],
    ) -> (Result<Arc<OpenDeployment>>, Option<PathBuf>) {
        files.begin(watched.named_paths());
        let (sender, mut staged) = unbounded_channel();
        let tell = |staged: &Staged| {
            // The receiver outlives the install.
            sender.send((staged.deployment.clone(), staged.sources.clone())).ok();
        };
        let mut install = std::pin::pin!(async { self.install_watched(watched.request()?, take_over, &tell).await });
        let mut saved = None;
        let outcome = loop {
            tokio::select! {
                Some((deployment, read)) = staged.recv() => files.stage(deployment, &read),
                outcome = &mut install => break outcome,
                path = files.next_save(), if saved.is_none() && files.deployment.is_some() => {
                    saved = Some(path);
                    self.environment.signals.outdated.cancel();
                }
            }
        };
        if let Ok((deployment, read)) = staged.try_recv() {
            files.stage(deployment, &read);
        }
        (outcome, saved)
    }
}

fn full(path: &Path) -> PathBuf {
    let path = normalized(&std::path::absolute(path).unwrap_or_else(|_| path.into()));
    let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
    folder.zip(path.file_name()).map_or(path.clone(), |(folder, name)| folder.join(name))
}

fn digest_on_disk(path: &Path) -> Option<Digest> {
    std::fs::read(path).ok().map(|bytes| Digest::of(&bytes))
}

/// Folders are watched rather than files, so that a save by rename is seen.
struct Files {
    watcher: RecommendedWatcher,
    /// Each path that changed, and whether it is a new one.
    events: UnboundedReceiver<(PathBuf, bool)>,
    /// Changed paths that have yet to be judged.
    changed: HashMap<PathBuf, bool>,
    /// The blueprint's own files and the inputs', with what this round read in them.
    sources: BTreeMap<PathBuf, Option<Digest>>,
    deployment: Option<Arc<OpenDeployment>>,
    /// The blueprint could not be read, and any new file may be the missing piece.
    heeds_new_files: bool,
}

impl Files {
    fn new() -> Result<Files> {
        let (sender, events) = unbounded_channel();
        let forward = move |event: notify::Result<notify::Event>| {
            let Some(event) = event.ok().filter(|event| !event.kind.is_access()) else { return };
            let is_new = matches!(event.kind, EventKind::Create(_) | EventKind::Modify(ModifyKind::Name(_)));
            for path in event.paths {
                // Nobody listens once the watch has ended.
                sender.send((path, is_new)).ok();
            }
        };
        let watcher = notify::recommended_watcher(forward)
            .map_err(|error| Error::Failed(format!("cannot watch files: {error}")))?;
        Ok(Files {
            watcher,
            events,
            changed: HashMap::new(),
            sources: BTreeMap::new(),
            deployment: None,
            heeds_new_files: false,
        })
    }

    /// Watches the nearest folder that exists, and for a link also its target's.
    fn watch_around(&mut self, path: &Path) {
        for path in [Some(path.into()), path.canonicalize().ok()].into_iter().flatten() {
            if let Some(folder) = path.ancestors().find(|folder| folder.is_dir()) {
                // A folder that has just gone cannot be watched, and holds nothing to save.
                self.watcher.watch(folder, RecursiveMode::NonRecursive).ok();
            }
        }
    }

    fn begin(&mut self, named: Vec<PathBuf>) {
        self.deployment = None;
        self.heeds_new_files = false;
        self.changed.clear();
        self.sources.clear();
        while self.events.try_recv().is_ok() {}
        self.add_sources(named);
    }

    fn add_sources(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        for path in paths.into_iter().map(|path| full(&path)) {
            self.watch_around(&path);
            self.sources.entry(path).or_insert_with_key(|path| digest_on_disk(path));
        }
    }

    /// From here on the round's own copy tells what it has read.
    fn stage(&mut self, deployment: Arc<OpenDeployment>, read: &[PathBuf]) {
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
        one_of_each_folder.values().for_each(|path| self.watch_around(path));
        // A save may have come before its folder was watched.
        self.changed.extend(self.sources.keys().chain(copied.keys()).map(|path| (path.clone(), false)));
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
    async fn next_save(&mut self) -> PathBuf {
        loop {
            self.used().into_keys().filter(|path| !path.is_file()).for_each(|path| self.watch_around(&path));
            if self.changed.is_empty() {
                self.changed.extend(self.events.recv().await);
            }
            // A script that writes without pause must not hide a save.
            for _ in 0..MOST_QUIET_WAITS {
                let Ok(Some((path, is_new))) = tokio::time::timeout(QUIET, self.events.recv()).await else { break };
                *self.changed.entry(path).or_default() |= is_new;
            }
            let changed = std::mem::take(&mut self.changed);
            if let Some(path) = self.first_that_matters(&changed) {
                return path;
            }
        }
    }

    fn first_that_matters(&self, changed: &HashMap<PathBuf, bool>) -> Option<PathBuf> {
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
            is_heeded && !used.contains_key(*path) && (path.is_dir() && **is_new || digest_on_disk(path) != copied)
        };
        let found = used.iter().find(is_newer).map(|(path, _)| path);
        found.or_else(|| changed.iter().find(is_addition).map(|(path, _)| path)).cloned()
    }
}
