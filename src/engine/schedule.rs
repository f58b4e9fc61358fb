//! Walks a task graph. One loop owns the tasks' states; a failure stops its dependents and nothing else.

use std::collections::{HashSet, VecDeque};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use async_trait::async_trait;
use futures::FutureExt;
use indexmap::IndexMap;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use super::slot::until_first_slot;
use super::{EventKind, Failure, Result, Session};
use crate::topology::InstanceId;
use crate::workflow::{InstanceSpec, Step, Task, TaskGraph, Verb, Work};

/// How many tasks may have been started and still wait for their first slot. One that has not been started takes no memory.
const MOST_QUEUED: usize = 128;
/// Tasks without operations never wait for the store, and would otherwise pile their writes up in memory.
const STARTED_BETWEEN_FLUSHES: usize = 4096;

/// Chooses the steps of a `Work::Decide` task.
#[async_trait]
pub trait Decider: Send + Sync {
    async fn decide(&self, definition: &InstanceSpec) -> Result<(Verb, Vec<Step>)>;
}

/// How the tasks of one or more graphs ended.
#[derive(Clone, Debug, Default)]
pub struct RunSummary {
    /// The last thing that was done to each instance.
    pub done: IndexMap<InstanceId, Verb>,
    pub failed: HashSet<InstanceId>,
    pub skipped: HashSet<InstanceId>,
    pub is_interrupted: bool,
}

impl RunSummary {
    pub fn is_ok(&self) -> bool {
        self.failed.is_empty() && !self.is_interrupted
    }

    pub fn add(&mut self, later: RunSummary) {
        for (id, verb) in later.done {
            if verb != Verb::KEEP || !self.done.contains_key(&id) {
                self.done.insert(id, verb);
            }
        }
        self.failed.extend(later.failed);
        self.skipped.extend(later.skipped);
        self.is_interrupted |= later.is_interrupted;
    }

    pub fn counts(&self) -> IndexMap<&'static str, usize> {
        let mut counts = IndexMap::new();
        let done = self.done.iter().filter(|(id, _)| !self.failed.contains(*id) && !self.skipped.contains(*id));
        done.for_each(|(_, verb)| *counts.entry(verb.done).or_default() += 1);
        counts.sort_by_key(|word, _| (*word == Verb::KEEP.done, *word));
        counts.extend(
            [("failed", self.failed.len()), ("skipped", self.skipped.len())]
                .into_iter()
                .filter(|(_, count)| *count > 0),
        );
        counts
    }
}

/// What a running task tells the loop. The number is its position in the graph.
enum News {
    /// Lets those start that wait for only one operation of the task.
    Passed(usize, Passed),
    Ended(usize, Result<Verb>),
}

/// The operations of a task that are behind it.
enum Passed {
    Operation(String),
    AllBut(HashSet<String>),
}

/// A task that waits for another.
#[derive(Clone)]
struct Waiter {
    task: usize,
    /// The other's operation that is enough, if its end is not needed.
    operation: Option<String>,
}

/// The loop's view of a graph: which tasks wait, and which may start.
struct Walk {
    tasks: Arc<[Task]>,
    /// For each task, those that wait for it.
    waiters: Vec<Vec<Waiter>>,
    /// For each task, how many it still waits for.
    unmet: Vec<usize>,
    is_skipped: Vec<bool>,
    ready: VecDeque<usize>,
}

impl Walk {
    fn release(&mut self, task: usize, is_met: impl Fn(Option<&String>) -> bool) {
        for Waiter { task: waiter, .. } in self.waiters[task].extract_if(.., |waiter| is_met(waiter.operation.as_ref()))
        {
            self.unmet[waiter] -= 1;
            if self.unmet[waiter] == 0 {
                self.ready.push_back(waiter);
            }
        }
    }

    /// The tasks that can never start, now that `task` has failed.
    fn skip_after(&mut self, task: usize) -> Vec<usize> {
        let (mut pending, mut skipped) = (vec![task], Vec::new());
        while let Some(task) = pending.pop() {
            for Waiter { task: waiter, .. } in std::mem::take(&mut self.waiters[task]) {
                if !std::mem::replace(&mut self.is_skipped[waiter], true) {
                    pending.push(waiter);
                    skipped.push(waiter);
                }
            }
        }
        skipped
    }
}

impl Session {
    pub async fn run_graph(&self, graph: TaskGraph, decider: Option<Arc<dyn Decider>>) -> RunSummary {
        let tasks: Arc<[Task]> = graph.tasks.into();
        let mut waiters = vec![Vec::new(); tasks.len()];
        for (position, task) in tasks.iter().enumerate() {
            for before in &task.after {
                waiters[before.task].push(Waiter { task: position, operation: before.operation.clone() });
            }
            self.announce(task, &tasks);
        }
        let unmet: Vec<usize> = tasks.iter().map(|task| task.after.len()).collect();
        let mut ready: VecDeque<_> = (0..tasks.len()).filter(|task| unmet[*task] == 0).collect();
        if ready.len() > STARTED_BETWEEN_FLUSHES {
            // Records are stored by id. In any other order, each commit would rewrite pages all over the store.
            ready.make_contiguous().sort_by_key(|task| tasks[*task].definition.id().as_str());
        }
        let mut walk = Walk { is_skipped: vec![false; tasks.len()], tasks, waiters, unmet, ready };

        let (sender, mut news) = mpsc::unbounded_channel();
        let mut summary = RunSummary::default();
        let (mut running, mut started) = (0, 0);
        let places = Arc::new(Semaphore::new(MOST_QUEUED));
        loop {
            while let Some(task) = walk.ready.pop_front() {
                if matches!(walk.tasks[task].work, Work::None) {
                    walk.release(task, |_| true);
                } else if self.signals().stop.is_cancelled() {
                    summary.is_interrupted = true;
                } else if let Ok(place) = places.clone().acquire_owned().await {
                    running += 1;
                    started += 1;
                    if started % STARTED_BETWEEN_FLUSHES == 0 {
                        // If the store has failed, the run says so at its end.
                        self.flush().await.ok();
                    }
                    self.spawn(&walk, task, place, decider.clone(), sender.clone());
                }
            }
            if running == 0 {
                return summary;
            }
            let Some(heard) = news.recv().await else { return summary };
            match heard {
                News::Passed(task, Passed::Operation(name)) => walk.release(task, |operation| operation == Some(&name)),
                News::Passed(task, Passed::AllBut(names)) => {
                    walk.release(task, |operation| operation.is_some_and(|name| !names.contains(name)))
                }
                News::Ended(task, outcome) => {
                    running -= 1;
                    self.ended(&mut walk, task, outcome, &mut summary);
                }
            }
        }
    }

    fn announce(&self, task: &Task, tasks: &[Task]) {
        let has_calls = |task: &Task| matches!(&task.work, Work::Steps(_, steps) if steps.iter().any(|step| !step.calls().is_empty()));
        let before = task.after.iter().map(|before| &tasks[before.task]).filter(|before| has_calls(before));
        let waits_for: Vec<_> =
            before.map(|before| self.source_of(&before.definition.instance, None).name().to_string()).collect();
        if has_calls(task) && !waits_for.is_empty() {
            self.emit(Some(self.source_of(&task.definition.instance, None)), EventKind::Queued { waits_for });
        }
    }

    fn spawn(
        &self,
        walk: &Walk,
        position: usize,
        place: OwnedSemaphorePermit,
        decider: Option<Arc<dyn Decider>>,
        news: mpsc::UnboundedSender<News>,
    ) {
        let (session, tasks, sender) = (self.clone(), walk.tasks.clone(), news.clone());
        let is_awaited_early = walk.waiters[position].iter().any(|waiter| waiter.operation.is_some());
        let work = Box::pin(async move {
            let Task { definition, work, .. } = &tasks[position];
            let decided;
            let (verb, steps) = match (work, decider) {
                (Work::Steps(verb, steps), _) => (*verb, steps),
                (_, Some(decider)) => {
                    decided = decider
                        .decide(definition)
                        .await
                        .inspect_err(|failure| session.report_failure(definition, None, &failure.clone().into()))?;
                    (decided.0, &decided.1)
                }
                (_, None) => return Ok(Verb::KEEP),
            };
            let tell = |passed| {
                if is_awaited_early {
                    // The loop listens until every task has ended.
                    sender.send(News::Passed(position, passed)).ok();
                }
            };
            tell(Passed::AllBut(steps.iter().flat_map(Step::calls).map(|call| call.key.operation.clone()).collect()));
            session.run_steps(definition, verb, steps, &|name| tell(Passed::Operation(name.into()))).await
        });
        tokio::spawn(async move {
            let outcome = AssertUnwindSafe(until_first_slot(place, work)).catch_unwind().await;
            let outcome = outcome.unwrap_or_else(|_| Err(Failure::Fatal("ctl failed unexpectedly".into())));
            news.send(News::Ended(position, outcome)).ok();
        });
    }

    fn ended(&self, walk: &mut Walk, task: usize, outcome: Result<Verb>, summary: &mut RunSummary) {
        let instance = walk.tasks[task].definition.instance.clone();
        match outcome {
            Ok(verb) => {
                summary.done.insert(instance.id.clone(), verb);
                walk.release(task, |_| true);
            }
            Err(Failure::Interrupted) => summary.is_interrupted = true,
            Err(_) => {
                summary.failed.insert(instance.id.clone());
                let message = format!("`{}` failed", self.source_of(&instance, None).name());
                for skipped in walk.skip_after(task) {
                    let skipped = &walk.tasks[skipped];
                    if !matches!(skipped.work, Work::None | Work::Steps(Verb::KEEP, _)) {
                        summary.skipped.insert(skipped.definition.id().clone());
                        self.emit(
                            Some(self.source_of(&skipped.definition.instance, None)),
                            EventKind::Skipped { message: message.clone() },
                        );
                    }
                }
            }
        }
    }
}
