//! Passes a run's events on, and keeps them as its log, masked and capped.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::history::Story;
use crate::engine::{Error, Event, EventKind, Level, Sink, lock};
use crate::state::{LogLine, Mask, PastRun, RunFacts, RunOutcome, RunRecord, Store};

const MAX_BYTES: usize = 4 << 20;
const SAVE_EVERY: Duration = Duration::from_millis(300);

/// The log of one run.
pub(super) struct Journal {
    next: Arc<dyn Sink>,
    store: Store,
    mask: Mask,
    pub run: RunRecord,
    state: Mutex<State>,
}

/// What a journal has gathered.
#[derive(Default)]
struct State {
    /// Once it is open.
    facts: Option<RunFacts>,
    unsaved: Vec<LogLine>,
    chunks: usize,
    bytes: usize,
    failures: Vec<(String, String)>,
}

impl Journal {
    pub fn new(next: Arc<dyn Sink>, store: &Store, mask: &Mask, run: RunRecord) -> Arc<Journal> {
        Arc::new(Journal { next, store: store.clone(), mask: mask.clone(), run, state: Mutex::default() })
    }

    /// Starts saving. Until then the run has changed nothing, and leaves no history.
    pub fn open(self: &Arc<Self>, story: &Story) -> crate::state::Result<()> {
        let facts = story.facts(self.store.next_run_number(&self.run.deployment)?);
        lock(&self.state).facts = Some(facts.clone());
        let journal = Arc::downgrade(self);
        tokio::spawn(async move {
            while journal.upgrade().map(|journal| journal.save()).is_some() {
                tokio::time::sleep(SAVE_EVERY).await;
            }
        });
        // It is in the history from the start, since a run that is killed may have changed something.
        self.store.save_past_run(&PastRun { record: self.run.clone(), facts }, &story.details)
    }

    pub fn close(&self, outcome: RunOutcome, story: &Story) -> crate::state::Result<()> {
        self.save();
        let mut facts = lock(&self.state).facts.clone().unwrap_or_default();
        facts.number = facts.number.filter(|_| story.is_change || outcome != RunOutcome::Done);
        let record = RunRecord { outcome: Some(outcome), ..self.run.clone() };
        self.store.save_past_run(&PastRun { record, facts }, &story.details)?;
        self.store.prune_runs(&self.run.deployment)
    }

    /// Each failed step's instance, with what went wrong.
    pub fn failures(&self) -> Vec<(String, String)> {
        lock(&self.state).failures.clone()
    }

    fn save(&self) {
        let mut state = lock(&self.state);
        if state.facts.is_some() && !state.unsaved.is_empty() {
            state.chunks += 1;
            // A store that cannot take this fails the run at its next step.
            self.store.append_log(&self.run, state.chunks, &std::mem::take(&mut state.unsaved)).ok();
        }
    }
}

impl Sink for Journal {
    fn emit(&self, event: &Event) {
        self.next.emit(event);
        self.keep(event);
    }

    fn emit_failure(&self, event: &Event, error: &Error) {
        self.next.emit_failure(event, error);
        self.keep(event);
    }

    fn emit_unrecorded(&self, event: &Event) {
        self.next.emit_unrecorded(event);
    }

    fn emit_finished(&self, event: &Event, detail: &str) {
        self.next.emit_finished(event, detail);
        self.keep(event);
    }
}

impl Journal {
    fn keep(&self, event: &Event) {
        let (level, message) = match &event.what {
            EventKind::OperationStarted { attempt: 0 } => (Level::Info, "started".into()),
            EventKind::Progress { message } => (Level::Info, message.clone()),
            EventKind::Log { level, message } => (*level, message.clone()),
            EventKind::Retrying { message, seconds } => {
                (Level::Warning, format!("{message}; retrying in {seconds:.1}s"))
            }
            EventKind::Finished { action, seconds } => (Level::Info, format!("{action} in {seconds:.1}s")),
            EventKind::Failed { message } => (Level::Error, message.clone()),
            EventKind::Skipped { message } => (Level::Warning, format!("skipped: {message}")),
            _ => return,
        };
        let mut state = lock(&self.state);
        let was_full = state.bytes > MAX_BYTES;
        state.bytes += message.len() + size_of::<LogLine>();
        let source = event.who.as_ref();
        let message = match &event.what {
            EventKind::Failed { .. } => {
                state.failures.push((source.map_or("", |source| source.name()).into(), message.clone()));
                message
            }
            _ if was_full => return,
            _ if state.bytes > MAX_BYTES => {
                format!("the log has passed its limit of {} MiB; from here on it keeps only failures", MAX_BYTES >> 20)
            }
            _ => message,
        };
        state.unsaved.push(LogLine {
            time: event.time,
            node: source.map(|source| source.node.clone()),
            instance: source.map(|source| source.instance.clone()),
            operation: source.and_then(|source| source.operation.clone()),
            level,
            message: self.mask.apply(&message).into_owned(),
        });
    }
}
