//! The one thread that talks to the database. It commits everything that has queued up at once,
//! so durability costs a commit for each batch of steps rather than for each step.

use std::collections::HashSet;
use std::sync::mpsc;

use tokio::sync::oneshot;

use super::database::{Change, Database};
use super::{Error, Result};

type Job = Box<dyn FnOnce(&mut dyn Database) + Send>;

enum Request {
    /// Changes that are committed together.
    Write(Vec<Change>),
    Flush(oneshot::Sender<Result<()>>),
    /// Runs once the writes before it are committed.
    Call(Job),
    /// Runs at once, and may not see this process's latest writes.
    Peek(Job),
}

pub(super) struct Writer {
    requests: Option<mpsc::Sender<Request>>,
    thread: Option<std::thread::JoinHandle<()>>,
}

fn stopped() -> Error {
    Error::Database { place: "this run".into(), cause: "its writer has stopped".into() }
}

impl Writer {
    /// The database is opened on the writer's thread.
    pub fn start(open: impl FnOnce() -> Result<Box<dyn Database>> + Send + 'static) -> Result<Writer> {
        let (requests, queue) = mpsc::channel();
        let (opened, outcome) = mpsc::channel();
        let thread = std::thread::spawn(move || match open() {
            Ok(database) => {
                let _ = opened.send(Ok(()));
                serve(database, &queue);
            }
            Err(error) => _ = opened.send(Err(error)),
        });
        outcome.recv().map_err(|_| stopped())??;
        Ok(Writer { requests: Some(requests), thread: Some(thread) })
    }

    fn send(&self, request: Request) {
        // If the thread is gone, the next flush says so.
        let _ = self.requests.as_ref().map(|requests| requests.send(request));
    }

    pub fn write(&self, changes: Vec<Change>) {
        self.send(Request::Write(changes));
    }

    /// Waits until every earlier write is durable. After one commit has failed, this always fails.
    pub async fn flush(&self) -> Result<()> {
        let (done, outcome) = oneshot::channel();
        self.send(Request::Flush(done));
        outcome.await.map_err(|_| stopped())?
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
        self.send(request(Box::new(move |database| _ = done.send(job(database)))));
        outcome.recv().map_err(|_| stopped())?
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.requests = None;
        let _ = self.thread.take().map(std::thread::JoinHandle::join);
    }
}

fn serve(mut database: Box<dyn Database>, queue: &mpsc::Receiver<Request>) {
    // Nothing is written after a failed commit, so the store always holds a prefix of the writes.
    let mut health = Ok(());
    while let Ok(first) = queue.recv() {
        let (mut changes, mut waiting, mut jobs) = (Vec::new(), Vec::new(), Vec::new());
        for request in std::iter::once(first).chain(queue.try_iter()) {
            match request {
                Request::Write(more) => changes.extend(more),
                Request::Flush(done) => waiting.push(done),
                Request::Call(job) => jobs.push(job),
                Request::Peek(job) => job(database.as_mut()),
            }
        }
        if health.is_ok() && !changes.is_empty() {
            health = database.commit(&without_overwritten(changes));
        }
        waiting.into_iter().for_each(|done| _ = done.send(health.clone()));
        jobs.into_iter().for_each(|job| job(database.as_mut()));
    }
}

fn without_overwritten(changes: Vec<Change>) -> Vec<Change> {
    let mut later = HashSet::new();
    let is_last = |change: &Change| match change {
        Change::Put(row) => later.insert(row.address.clone()),
        Change::Delete(address) => later.insert(address.clone()),
        Change::DeleteFrom(_) => true,
    };
    let mut kept: Vec<_> = changes.into_iter().rev().filter(is_last).collect();
    kept.reverse();
    kept
}
