//! Hears of changes on the disk. Folders are watched rather than files, so that a save by rename is seen.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use notify::event::ModifyKind;
use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::{Error, Result};
use crate::engine::{Listing, Tree};

/// Editors save in several steps, which follow each other closer than this.
const QUIET: Duration = Duration::from_millis(15);
const MOST_QUIET_WAITS: usize = 20;
/// How often a tree is listed again while folders keep appearing in it.
const MOST_LISTINGS: usize = 8;

/// Each path that has changed, and whether it is a new one.
pub(crate) type Changes = HashMap<PathBuf, bool>;

pub(crate) struct Folders {
    watcher: RecommendedWatcher,
    events: UnboundedReceiver<(PathBuf, bool)>,
    /// Those that have yet to be given out.
    pub changes: Changes,
    /// The system allows no more watches.
    pub is_exhausted: bool,
}

impl Folders {
    pub const EXHAUSTED: &str = "the system allows no more folders to be watched, so some saves will be missed; \
        raise `fs.inotify.max_user_watches`, or ignore more folders";

    pub fn new() -> Result<Folders> {
        let (sender, events) = unbounded_channel();
        let forward = move |event: notify::Result<notify::Event>| {
            let Some(event) = event.ok().filter(|event| !event.kind.is_access()) else { return };
            let is_new = matches!(event.kind, EventKind::Create(_) | EventKind::Modify(ModifyKind::Name(_)));
            // Once events have been lost, anything may have changed.
            let everything = event.need_rescan().then(|| PathBuf::from("/"));
            for path in event.paths.into_iter().chain(everything) {
                // Nobody listens once the watch has ended.
                sender.send((path, is_new)).ok();
            }
        };
        let watcher = notify::recommended_watcher(forward)
            .map_err(|error| Error::Failed(format!("cannot watch files: {error}")))?;
        Ok(Folders { watcher, events, changes: Changes::new(), is_exhausted: false })
    }

    fn watch(&mut self, folder: &Path) {
        // A folder that has just gone cannot be watched, and holds nothing to save.
        if let Err(error) = self.watcher.watch(folder, RecursiveMode::NonRecursive) {
            self.is_exhausted |= matches!(error.kind, notify::ErrorKind::MaxFilesWatch);
        }
    }

    /// Watches the nearest folder that exists, and for a link also its target's.
    pub fn watch_around(&mut self, path: &Path) {
        for path in [Some(path.into()), path.canonicalize().ok()].into_iter().flatten() {
            if let Some(folder) = path.ancestors().find(|folder| folder.is_dir()) {
                self.watch(folder);
            }
        }
    }

    /// What the tree holds now. Any later change will be heard of. `known` are folders that it is likely to have.
    pub fn follow(&mut self, tree: &Tree, known: &[PathBuf]) -> std::io::Result<Listing> {
        self.watch_around(tree.root.parent().unwrap_or(&tree.root));
        let (mut watched, mut found) = (HashSet::new(), known.to_vec());
        let mut listing = Listing::default();
        for _ in 0..MOST_LISTINGS {
            found.iter().for_each(|folder| self.watch(folder));
            watched.extend(found);
            listing = tree.list()?;
            found = listing.folders.iter().filter(|folder| !watched.contains(*folder)).cloned().collect();
            if found.is_empty() {
                break;
            }
        }
        Ok(listing)
    }

    pub fn forget_changes(&mut self) {
        self.changes.clear();
        while self.events.try_recv().is_ok() {}
    }

    /// A burst of changes, once it has ended. Safe to cancel: what has been heard is kept.
    pub async fn next_changes(&mut self) -> Changes {
        if self.changes.is_empty() {
            self.changes.extend(self.events.recv().await);
        }
        // A script that writes without pause must not hide a save.
        for _ in 0..MOST_QUIET_WAITS {
            let Ok(Some((path, is_new))) = tokio::time::timeout(QUIET, self.events.recv()).await else { break };
            *self.changes.entry(path).or_default() |= is_new;
        }
        std::mem::take(&mut self.changes)
    }
}

/// Whether one of the changes could have been to the tree.
pub(crate) fn may_touch(changes: &Changes, tree: &Tree) -> bool {
    let is_inside =
        |path: &Path| path.starts_with(&tree.root) && (tree.filter.admits(path) || tree.filter.enters(path));
    changes.keys().any(|path| tree.root.starts_with(path) || is_inside(path))
}
