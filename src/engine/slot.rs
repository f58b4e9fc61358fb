//! A step's place among the `-j` that may work at once, and deadlines that leave out the wait for one.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::Instant;

use super::lock;

/// One step's hold on a slot, through all its attempts.
pub(crate) struct Slot {
    pool: Arc<Semaphore>,
    permit: Mutex<Option<OwnedSemaphorePermit>>,
    queueing: watch::Sender<Queueing>,
}

/// The time that a step has spent waiting for a slot.
#[derive(Clone, Copy, Default)]
struct Queueing {
    ended: Duration,
    /// Set while it waits.
    since: Option<Instant>,
}

impl Queueing {
    fn total(self) -> Duration {
        self.ended + self.since.map_or(Duration::ZERO, |since| since.elapsed())
    }
}

/// Ends a wait in the queue, also when its future is dropped.
struct InQueue<'a>(&'a watch::Sender<Queueing>);

impl Drop for InQueue<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|queueing| *queueing = Queueing { ended: queueing.total(), since: None });
    }
}

impl Slot {
    pub fn new(pool: &Arc<Semaphore>) -> Arc<Slot> {
        Arc::new(Slot { pool: pool.clone(), permit: Mutex::default(), queueing: watch::Sender::default() })
    }

    pub async fn acquire(&self) {
        self.queueing.send_modify(|queueing| queueing.since = Some(Instant::now()));
        let _in_queue = InQueue(&self.queueing);
        let permit = self.pool.clone().acquire_owned().await.ok();
        *lock(&self.permit) = permit;
    }

    /// Tells whether it held one.
    pub fn release(&self) -> bool {
        lock(&self.permit).take().is_some()
    }

    pub fn stopwatch(self: &Arc<Slot>) -> Stopwatch {
        Stopwatch { slot: self.clone(), began: Instant::now(), queued_before: self.queueing.borrow().total() }
    }
}

/// Measures a step's time, less what it spent waiting for a slot.
#[derive(Clone)]
pub(crate) struct Stopwatch {
    slot: Arc<Slot>,
    began: Instant,
    queued_before: Duration,
}

impl Stopwatch {
    pub fn elapsed(&self) -> Duration {
        let queued = self.slot.queueing.borrow().total().saturating_sub(self.queued_before);
        self.began.elapsed().saturating_sub(queued)
    }

    /// Ends once it shows `limit`. Without a limit, it never ends.
    pub async fn reach(&self, limit: Option<Duration>) {
        let Some(limit) = limit else { return std::future::pending().await };
        let mut queueing = self.slot.queueing.subscribe();
        while self.elapsed() < limit {
            tokio::time::sleep(limit.saturating_sub(self.elapsed())).await;
            // The sender lives as long as the slot, so this cannot fail.
            queueing.wait_for(|queueing| queueing.since.is_none()).await.ok();
        }
    }
}
