//! What a back end is: the code behind some implementation strings.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Context, Session};
use crate::blueprint::{Definitions, Implementation};
use crate::state::{self, Identity};
use crate::topology::{Fault, Values};
use crate::workflow::converge::Change;

/// How an attempt failed, which decides whether there is another.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    /// Never retried.
    #[error("{0}")]
    Fatal(String),
    /// Retried only if `max_retries` or `--retries` says so, as for a script's non-zero exit.
    #[error("{0}")]
    Failed(String),
    /// A lost connection or a busy server: retried with back-off until the deadline.
    #[error("{0}")]
    Transient(String),
    /// The operation asks to be run again, up to its `max_retries`.
    #[error("{message}")]
    Retry { message: String, after: Option<Duration> },
    #[error("interrupted")]
    Interrupted,
}

impl Failure {
    /// For a loss of data that is found only once the run has begun.
    pub fn needs_consent(losses: &[String]) -> Failure {
        Failure::Fatal(format!("this change would destroy {}; run again with `--yes` to allow that", losses.join(", ")))
    }
}

pub type Outcome<T = Value> = Result<T, Failure>;

impl From<state::Error> for Failure {
    fn from(error: state::Error) -> Self {
        Failure::Fatal(error.to_string())
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Failure::Fatal(fault.to_string())
    }
}

/// Reads typed arguments. The error names the field, under `what`.
pub fn decode<T: DeserializeOwned>(what: &str, value: &Value) -> Outcome<T> {
    serde_path_to_error::deserialize(value).map_err(|error| match error.path().iter().next() {
        Some(_) => Failure::Fatal(format!("`{}` in {what}: {}", error.path(), error.inner())),
        None => Failure::Fatal(format!("{what}: {}", error.inner())),
    })
}

/// What running an install step would do, found without changing anything.
#[derive(Clone, Debug, Default)]
pub struct Preview {
    /// Judged against the world where the back end can see it, so drift counts.
    pub change: Change,
    /// What the step works on, such as `Deployment shop/web`.
    pub summary: String,
    pub diffs: Vec<FieldDiff>,
    /// What it would hold afterwards. A removed node hands these over rather than deleting them.
    pub resources: Vec<Identity>,
    /// Descriptions of what holds data, and would be lost even though the change is in place.
    pub destroys: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FieldDiff {
    pub path: String,
    pub old: Option<Value>,
    pub new: Option<Value>,
}

impl FieldDiff {
    /// The smallest parts in which two values differ.
    pub fn between(path: &str, old: Option<&Value>, new: Option<&Value>) -> Vec<FieldDiff> {
        match (old, new) {
            _ if old == new => vec![],
            (Some(Value::Object(old)), Some(Value::Object(new))) => FieldDiff::of_fields(path, old, new),
            (Some(Value::Array(old)), Some(Value::Array(new))) => {
                let item = |at| FieldDiff::between(&format!("{path}[{at}]"), old.get(at), new.get(at));
                (0..old.len().max(new.len())).flat_map(item).collect()
            }
            _ => vec![FieldDiff { path: path.into(), old: old.cloned(), new: new.cloned() }],
        }
    }

    pub fn of_fields(path: &str, old: &Values, new: &Values) -> Vec<FieldDiff> {
        let keys = old.keys().chain(new.keys().filter(|key| !old.contains_key(*key)));
        let dot = if path.is_empty() { "" } else { "." };
        keys.flat_map(|key| FieldDiff::between(&format!("{path}{dot}{key}"), old.get(key), new.get(key))).collect()
    }
}

/// One value serves every run in the process, children and `--watch` included. What must not outlive
/// a run goes in `Session::cache`.
#[async_trait]
pub trait Backend: Send + Sync {
    /// The plugin definitions that it brings.
    fn definitions(&self) -> &'static [Definitions] {
        &[]
    }

    /// `task` is an implementation string less its plugin's name, of an operation or a workflow.
    fn handles(&self, task: &str) -> bool;

    /// Runs one attempt. The value is the operation's result; a truthy one from `check_drift` is drift.
    async fn run(&self, context: &Context) -> Outcome;

    /// Reports what is sure to fail, before anything runs. Run-time functions are still calls here.
    fn check(&self, _context: &Context) -> Outcome<()> {
        Ok(())
    }

    /// As `check`, for what must be fetched or parsed. It is also asked about children that are yet to be installed,
    /// whose session's workflow is `check`.
    async fn check_ahead(&self, _context: &Context) -> Outcome<()> {
        Ok(())
    }

    /// The secrets that the operation would store, which therefore need not exist before the run.
    fn secrets_written(&self, _context: &Context) -> Vec<String> {
        Vec::new()
    }

    /// Whether running this install step again brings its resource up to date, in place of a replacement.
    /// For an `update` task: whether that makes it needless.
    fn converges(&self, _task: &str) -> bool {
        false
    }

    /// Asked of each install step that `converges`. `None` leaves the verdict to the other steps, or
    /// else to the comparison of the definitions.
    async fn preview(&self, _context: &Context) -> Outcome<Option<Preview>> {
        Ok(None)
    }

    /// Whether the property or input at `path` is a credential: never compared, and always the newest.
    fn is_credential(&self, _path: &[&str]) -> bool {
        false
    }

    /// How the tokens that it makes begin. They are not compared, whichever node reads them.
    fn token_prefix(&self) -> Option<&'static str> {
        None
    }

    /// Applies unless the operation or `--timeout` gives another.
    fn default_timeout(&self) -> Option<Duration> {
        Some(Duration::from_secs(30 * 60))
    }

    /// Whether `run` flushes before each of its effects, which spares the engine a commit before the step.
    fn flushes_itself(&self, _context: &Context) -> bool {
        false
    }

    /// Whether `run` watches `Context::cancelled` to stop a process. Otherwise its future is dropped.
    fn stops_itself(&self) -> bool {
        false
    }

    /// Whether the workflow runs whatever its `node_types_required` says.
    fn ignores_required_types(&self, _task: &str) -> bool {
        false
    }

    async fn run_workflow(&self, implementation: &Implementation, _session: &Session) -> Outcome<()> {
        Err(Failure::Fatal(format!("`{}` is an operation, not a workflow", implementation.task())))
    }
}

/// The login to a host is a credential whichever back end makes the machine.
pub(super) fn is_credential(backend: &dyn Backend, path: &[&str]) -> bool {
    matches!(path, ["agent_config" | "cloudify_agent", "key" | "password"]) || backend.is_credential(path)
}

#[derive(Clone, Default)]
pub struct Registry(pub Vec<Arc<dyn Backend>>);

impl Registry {
    pub fn find(&self, task: &str) -> Option<&Arc<dyn Backend>> {
        self.0.iter().find(|backend| backend.handles(task))
    }

    pub fn require(&self, task: &str) -> Outcome<&Arc<dyn Backend>> {
        self.find(task).ok_or_else(|| Failure::Fatal(format!("ctl does not support the implementation `{task}`")))
    }

    pub fn definitions(&self) -> impl Iterator<Item = Definitions> {
        self.0.iter().flat_map(|backend| backend.definitions()).copied().chain([crate::blueprint::CORE_TYPES])
    }
}
