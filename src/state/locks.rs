//! Locks by which steps change a resource one at a time, whichever deployment and process they belong to.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard};

use super::{Digest, Identity, Result, Store, lock};

/// The lock of each resource that a step of this process holds or waits for.
#[derive(Default)]
pub(crate) struct ResourceLocks(Mutex<HashMap<Identity, Weak<AsyncMutex<()>>>>);

impl ResourceLocks {
    pub fn of(&self, identity: Identity) -> Arc<AsyncMutex<()>> {
        let mut locks = lock(&self.0);
        if let Some(found) = locks.get(&identity).and_then(Weak::upgrade) {
            return found;
        }
        // Sweeping only when the table would grow keeps the cost of each lock constant.
        if locks.len() == locks.capacity() {
            locks.retain(|_, lock| lock.strong_count() > 0);
            let in_use = locks.len();
            locks.reserve(in_use);
        }
        let made = Arc::default();
        locks.insert(identity, Arc::downgrade(&made));
        made
    }
}

/// Keeps other steps from a resource until it is dropped. Other processes get it only once the writes that were made
/// under it are durable.
pub(crate) struct ResourceGuard {
    /// The store in which it has been asked for, and under which name.
    shared: Option<(Store, Digest)>,
    _in_this_process: OwnedMutexGuard<()>,
}

impl From<OwnedMutexGuard<()>> for ResourceGuard {
    fn from(guard: OwnedMutexGuard<()>) -> Self {
        ResourceGuard { shared: None, _in_this_process: guard }
    }
}

impl ResourceGuard {
    /// Extends the lock to every process that uses the store. False if another one has it now.
    pub async fn try_exclude_other_runs(&mut self, store: &Store, identity: &Identity) -> Result<bool> {
        let name = Digest::of(identity.as_str().as_bytes());
        // This comes first, so that the lock is given back even if the wait for the answer is dropped.
        self.shared = Some((store.clone(), name.clone()));
        store.writer().lock_resource(name).await
    }
}

impl Drop for ResourceGuard {
    fn drop(&mut self) {
        if let Some((store, name)) = self.shared.take() {
            store.writer().unlock_resource(name);
        }
    }
}
