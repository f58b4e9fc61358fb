//! What `ctl dev` shares with the runs that it starts. It outlasts each of them.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use indexmap::IndexSet;
use tokio::sync::watch;

use super::{EventSource, Listing, Session, Tree, lock};
use crate::state::{DeploymentId, Digest};
use crate::topology::InstanceId;

/// An instance, in any deployment.
pub(crate) type ImageKey = (DeploymentId, InstanceId);

/// One entry of an image's `sync`.
pub(crate) struct SyncRule {
    pub from: Tree,
    /// The absolute path in a container.
    pub to: PathBuf,
    /// What `from` held when the image was built.
    pub built: Listing,
}

/// An image whose running containers are kept up to date by copying, in place of a build.
pub(crate) struct SyncedImage {
    /// Tells the containers that were given files for this build from those of any earlier one.
    pub id: String,
    pub source: EventSource,
    /// How many deployments are above the image's own.
    pub depth: usize,
    pub reference: String,
    /// Of all that went into the build, less the files that are synced.
    pub rest: Digest,
    pub rules: Vec<SyncRule>,
}

/// The state of one `ctl dev`.
#[derive(Default)]
pub(crate) struct DevLoop {
    /// `--allow-context`
    pub allowed_contexts: Vec<String>,
    /// Those that runs have been let use.
    pub contexts: Mutex<IndexSet<String>>,
    /// Why a cluster was not, in the present round.
    pub refusal: Mutex<Option<String>>,
    pub synced: watch::Sender<HashMap<ImageKey, Arc<SyncedImage>>>,
}

impl DevLoop {
    pub fn synced_image(&self, key: &ImageKey) -> Option<Arc<SyncedImage>> {
        self.synced.borrow().get(key).cloned()
    }

    pub fn begin_syncing(&self, key: ImageKey, image: SyncedImage) {
        self.synced.send_modify(|all| _ = all.insert(key, image.into()));
    }

    /// The next round then builds the image, if any of its files has changed.
    pub fn stop_syncing(&self, key: &ImageKey) {
        self.synced.send_if_modified(|all| all.remove(key).is_some());
    }

    pub fn is_syncing(&self, id: &str) -> bool {
        self.synced.borrow().values().any(|image| image.id == id)
    }

    pub fn refusal(&self) -> Option<String> {
        lock(&self.refusal).clone()
    }
}

impl Session {
    /// `Some` under `ctl dev`.
    pub(crate) fn dev_loop(&self) -> Option<&DevLoop> {
        self.remote().dev_loop.as_deref()
    }
}
