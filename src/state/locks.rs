//! Locks by which the steps of one process, in any of its deployments, change a resource one at a time.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::Mutex as AsyncMutex;

use super::{Identity, lock};

/// The lock of each resource that a step holds or waits for.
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
