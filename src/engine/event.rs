//! What a run tells its watchers. With `--json` each event is a line, so these shapes are public.

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::Serialize;

use super::Error;
use crate::blueprint::NodeId;
use crate::state::{DeploymentId, Level, RunOutcome};
use crate::topology::InstanceId;

/// One thing that happened in a run.
#[derive(Clone, Debug, Serialize)]
pub struct Event {
    pub time: Timestamp,
    pub deployment: DeploymentId,
    /// How many deployments are waiting for this one.
    pub depth: usize,
    #[serde(flatten)]
    pub who: Option<EventSource>,
    #[serde(flatten)]
    pub what: EventKind,
}

/// The instance, and perhaps the operation, that an event is about.
#[derive(Clone, Debug, Serialize)]
pub struct EventSource {
    pub node: NodeId,
    pub instance: InstanceId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operation: Option<String>,
    /// Whether the node's name is enough to tell which instance this is.
    #[serde(skip)]
    pub is_only: bool,
}

impl EventSource {
    pub fn name(&self) -> &str {
        if self.is_only { self.node.as_str() } else { self.instance.as_str() }
    }
}

/// What happened.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum EventKind {
    RunStarted {
        workflow: String,
        /// The longest name of an instance, for lining up columns.
        #[serde(skip)]
        width: usize,
    },
    /// An instance that has work to do, once these have finished.
    Queued {
        waits_for: Vec<String>,
    },
    Started {
        action: &'static str,
    },
    OperationStarted {
        attempt: u32,
    },
    /// What an operation is waiting for, or busy with.
    Progress {
        message: String,
    },
    Log {
        level: Level,
        message: String,
    },
    Retrying {
        message: String,
        seconds: f64,
    },
    OperationFinished {
        seconds: f64,
    },
    Finished {
        action: &'static str,
        seconds: f64,
    },
    Failed {
        message: String,
    },
    Skipped {
        message: String,
    },
    RunFinished {
        workflow: String,
        outcome: RunOutcome,
        seconds: f64,
        counts: IndexMap<&'static str, usize>,
    },
}

/// Whoever hears of a run's events.
pub trait Sink: Send + Sync {
    fn emit(&self, event: &Event);

    /// The event of a failed step, with the error whose parts its message joins.
    #[doc(hidden)]
    fn emit_failure(&self, event: &Event, _error: &Error) {
        self.emit(event);
    }

    /// The event of a finished instance, with a few words on what came of it.
    #[doc(hidden)]
    fn emit_finished(&self, event: &Event, _detail: &str) {
        self.emit(event);
    }

    /// An event that is for the user's eyes, and for no log.
    #[doc(hidden)]
    fn emit_unrecorded(&self, event: &Event) {
        self.emit(event);
    }
}
