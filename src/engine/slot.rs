//! A step's place among the `-j` that may work at once, and a stopwatch that leaves out the wait for one.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::Instant;

use super::lock;

tokio::task_local! {
    /// The step on whose behalf this task runs another deployment.
    static PARENT: Arc<Slot>;
    /// This task's place among those that have been started, and have yet to get a slot.
    static PLACE: Mutex<Option<OwnedSemaphorePermit>>;
}

/// Runs `work`, and gives `place` up once that has a slot for the first time.
pub(super) fn until_first_slot<F: Future>(place: OwnedSemaphorePermit, work: F) -> impl Future<Output = F::Output> {
    PLACE.scope(Mutex::new(Some(place)), work)
}

/// One step's hold on a slot, through all its attempts.
pub(crate) struct Slot {
    pool: Arc<Semaphore>,
    permit: Mutex<Option<OwnedSemaphorePermit>>,
    queueing: watch::Sender<Queueing>,
    /// The step that runs this one's deployment, and so waits whenever this one does.
    parent: Option<Arc<Slot>>,
}

/// The time that a step has lost for want of a slot. The steps of a deployment that it runs count as its own.
#[derive(Clone, Copy, Default)]
struct Queueing {
    waiting: usize,
    working: usize,
    ended: Duration,
    /// Set while some wait and none works.
    since: Option<Instant>,
}

impl Queueing {
    fn total(self) -> Duration {
        self.ended + self.since.map_or(Duration::ZERO, |since| since.elapsed())
    }
}

/// Ends a wait in the queue, also when its future is dropped.
struct InQueue<'a>(&'a Slot);

impl Drop for InQueue<'_> {
    fn drop(&mut self) {
        self.0.count(|queueing| queueing.waiting -= 1);
    }
}

impl Slot {
    pub fn new(pool: &Arc<Semaphore>, parent: Option<Arc<Slot>>) -> Arc<Slot> {
        Arc::new(Slot { pool: pool.clone(), permit: Mutex::default(), queueing: watch::Sender::default(), parent })
    }

    /// For a session that is being made inside `lend`.
    pub fn parent_of_this_task() -> Option<Arc<Slot>> {
        PARENT.try_with(Arc::clone).ok()
    }

    pub async fn acquire(&self) {
        self.count(|queueing| queueing.waiting += 1);
        let _in_queue = InQueue(self);
        if let Ok(permit) = self.pool.clone().acquire_owned().await
            && lock(&self.permit).replace(permit).is_none()
        {
            self.count(|queueing| queueing.working += 1);
            PLACE.try_with(|place| lock(place).take()).ok();
        }
    }

    /// Tells whether it held one.
    pub fn release(&self) -> bool {
        let was_held = lock(&self.permit).take().is_some();
        if was_held {
            self.count(|queueing| queueing.working -= 1);
        }
        was_held
    }

    /// Leaves the slot to others while `work` runs, and then queues for it again.
    pub async fn lend<T>(self: &Arc<Slot>, work: impl Future<Output = T>) -> T {
        let was_held = self.release();
        let result = PARENT.scope(self.clone(), work).await;
        if was_held {
            self.acquire().await;
        }
        result
    }

    pub fn stopwatch(self: &Arc<Slot>) -> Stopwatch {
        Stopwatch { slot: self.clone(), began: Instant::now(), queued_before: self.queueing.borrow().total() }
    }

    fn count(&self, change: fn(&mut Queueing)) {
        for slot in std::iter::successors(Some(self), |slot| slot.parent.as_deref()) {
            slot.queueing.send_modify(|queueing| {
                change(queueing);
                queueing.ended = queueing.total();
                queueing.since = (queueing.waiting > 0 && queueing.working == 0).then(Instant::now);
            });
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.release();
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
            // The sender lives as long as the slot, so this cannot fail.
            queueing.wait_for(|queueing| queueing.since.is_none()).await.ok();
            tokio::time::sleep(limit.saturating_sub(self.elapsed())).await;
        }
    }
}
