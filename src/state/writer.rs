//! The one thread that talks to the database. It commits everything that has queued up at once,
//! so durability costs a commit for each batch of steps rather than for each step.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::{SetOnce, oneshot};

use super::database::{Batch, Database};
use super::draft::Draft;
use super::{Digest, Error, Result, STACK_BYTES, lock};

/// How long writes that nobody waits for may wait for company.
const LINGER: Duration = Duration::from_millis(50);
/// After a commit that many steps waited for, the next leaves this long for each to come back, up to the longest gap.
/// So a busy run makes fewer and larger commits, and a step that is alone never waits.
const GAP_FOR_EACH: Duration = Duration::from_micros(400);
const LONGEST_GAP: Duration = Duration::from_millis(6);

/// What this process has asked of its stores.
pub(crate) static ROWS_READ: AtomicUsize = AtomicUsize::new(0);
pub(crate) static BYTES_WRITTEN: AtomicUsize = AtomicUsize::new(0);

/// A commit that failed, or the loss of the connection. Nothing is written after it, so the store always
/// holds a prefix of the writes.
pub type Failure = Arc<SetOnce<Error>>;

/// Work to do on the writer's thread.
type Job = Box<dyn FnOnce(&mut dyn Database) + Send>;

/// What the writer's thread is asked to do.
enum Request {
    /// The draft has stopped being empty.
    Wake,
    Flush(oneshot::Sender<Result<()>>),
    /// Runs once the writes before it are committed.
    Call(Job),
    /// Runs at once, and may not see this process's latest writes.
    Peek(Job),
    LockResource(Digest, oneshot::Sender<Result<bool>>),
    /// Takes effect once the writes before it are committed.
    UnlockResource(Digest),
}

/// The handle on the writer's thread.
pub(super) struct Writer {
    pub failure: Failure,
    draft: Arc<Mutex<Draft>>,
    requests: Option<mpsc::Sender<Request>>,
    thread: Option<std::thread::JoinHandle<()>>,
}

fn stopped() -> Error {
    Error::Database { place: "this run".into(), cause: "its writer has stopped".into() }
}

impl Writer {
    /// The database is opened on the writer's thread.
    pub fn start(open: impl FnOnce(&Failure) -> Result<Box<dyn Database>> + Send + 'static) -> Result<Writer> {
        let (requests, queue) = mpsc::channel();
        let (opened, outcome) = mpsc::channel();
        let draft = Arc::<Mutex<Draft>>::default();
        let shared = draft.clone();
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
            let failure = Failure::default();
            match open(&failure) {
                Ok(database) => {
                    opened.send(Ok(failure.clone())).ok();
                    serve(database, &queue, &shared, &failure);
                }
                Err(error) => {
                    opened.send(Err(error)).ok();
                }
            }
        });
        let thread = thread.map_err(|_| stopped())?;
        let failure = outcome.recv().map_err(|_| stopped())??;
        Ok(Writer { failure, draft, requests: Some(requests), thread: Some(thread) })
    }

    fn send(&self, request: Request) {
        // If the thread is gone, the next flush says so.
        if let Some(requests) = &self.requests {
            requests.send(request).ok();
        }
    }

    /// What `edit` adds is committed together. It must not use the store.
    pub fn write<T>(&self, edit: impl FnOnce(&mut Draft) -> T) -> T {
        let mut draft = lock(&self.draft);
        if draft.is_empty() {
            self.send(Request::Wake);
        }
        edit(&mut draft)
    }

    /// Waits until every earlier write is durable. After a `Failure`, this always fails.
    pub async fn flush(&self) -> Result<()> {
        let (done, outcome) = oneshot::channel();
        self.send(Request::Flush(done));
        outcome.await.map_err(|_| stopped())?
    }

    pub async fn lock_resource(&self, name: Digest) -> Result<bool> {
        let (done, outcome) = oneshot::channel();
        self.send(Request::LockResource(name, done));
        outcome.await.map_err(|_| stopped())?
    }

    pub fn unlock_resource(&self, name: Digest) {
        self.send(Request::UnlockResource(name));
    }

    pub fn call<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut dyn Database) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.ask(Request::Call, job)
    }

    /// For reading what other runs wrote, without forcing a commit.
    pub fn peek<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut dyn Database) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.ask(Request::Peek, job)
    }

    fn ask<T: Send + 'static>(
        &self,
        request: fn(Job) -> Request,
        job: impl FnOnce(&mut dyn Database) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (done, outcome) = mpsc::channel();
        self.send(request(Box::new(move |database| {
            done.send(job(database)).ok();
        })));
        receive(&outcome).ok_or_else(stopped)?
    }
}

/// Waits for the writer's answer. If that is slow, as behind a commit, this worker's other tasks move to another thread.
fn receive<T>(answer: &mpsc::Receiver<T>) -> Option<T> {
    /// Moving the tasks costs more than a wait as short as this.
    const PROMPTLY: Duration = Duration::from_micros(500);
    if !Handle::try_current().is_ok_and(|runtime| runtime.runtime_flavor() == RuntimeFlavor::MultiThread) {
        return answer.recv().ok();
    }
    answer.recv_timeout(PROMPTLY).or_else(|_| tokio::task::block_in_place(|| answer.recv())).ok()
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.requests = None;
        if let Some(thread) = self.thread.take() {
            thread.join().ok();
        }
    }
}

fn count_bytes(batch: &Batch) {
    let sizes = batch.rows.values().flatten().map(|row| row.clear.len() + row.sealed.len());
    BYTES_WRITTEN.fetch_add(sizes.sum(), Ordering::Relaxed);
}

fn serve(mut database: Box<dyn Database>, queue: &mpsc::Receiver<Request>, draft: &Mutex<Draft>, failure: &Failure) {
    let mut not_before = Instant::now();
    while let Ok(first) = queue.recv() {
        let (mut waiting, mut jobs) = (Vec::new(), Vec::new());
        let mut unlocked = HashSet::new();
        let (mut next, mut deadline) = (Some(first), Instant::now() + LINGER);
        while let Some(request) = next {
            match request {
                Request::Wake => {}
                Request::Flush(done) => waiting.push(done),
                Request::Call(job) => jobs.push(job),
                Request::Peek(job) => job(database.as_mut()),
                Request::LockResource(name, done) => {
                    unlocked.remove(&name);
                    done.send(database.lock_resource(&name)).ok();
                }
                Request::UnlockResource(name) => _ = unlocked.insert(name),
            }
            if !jobs.is_empty() {
                deadline = deadline.min(Instant::now());
            } else if !waiting.is_empty() {
                deadline = deadline.min(not_before);
            }
            next = queue.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok();
        }
        let due = std::mem::take(&mut *lock(draft));
        if !failure.initialized()
            && !due.is_empty()
            && let Err(error) = due.seal().inspect(count_bytes).and_then(|batch| database.commit(&batch))
        {
            failure.set(error).ok();
        }
        let others = u32::try_from(waiting.len().saturating_sub(1)).unwrap_or(u32::MAX);
        not_before = Instant::now() + GAP_FOR_EACH.saturating_mul(others).min(LONGEST_GAP);
        for done in waiting {
            // A step that was dropped no longer waits.
            done.send(failure.get().cloned().map_or(Ok(()), Err)).ok();
        }
        // This fails only if the connection has gone, and the locks with it.
        database.unlock_resources(unlocked).ok();
        jobs.into_iter().for_each(|job| job(database.as_mut()));
    }
}
