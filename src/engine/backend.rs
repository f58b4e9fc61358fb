//! What a back end is: a table from implementation strings to handlers.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;

use super::adapter::{self, operation_of};
use super::{Commit, Context, Credentials, Failure, Handler, Policy, Preview, Result, Session, Stop, WorkflowHandler};
use crate::blueprint::{Definitions, Implementation};
use crate::state::Mask;

/// One value serves every run in the process, children and `--watch` included. What must not outlive
/// a run goes in `Session::cache`.
///
/// ctl's own back ends implement the hidden methods. One outside the crate implements the deprecated ones, whose
/// defaults ask the handlers.
#[async_trait]
pub trait Backend: Send + Sync {
    /// The plugin definitions that it brings.
    fn definitions(&self) -> &'static [Definitions] {
        &[]
    }

    /// The one place that reads an operation's implementation string. `task` is that string less `plugin`.
    #[doc(hidden)]
    fn operation(&self, _plugin: &str, _task: &str) -> Option<Box<dyn Handler>> {
        None
    }

    #[doc(hidden)]
    fn workflow(&self, _task: &str) -> Option<Box<dyn WorkflowHandler>> {
        None
    }

    #[doc(hidden)]
    fn credentials(&self) -> Credentials {
        Credentials::NONE
    }

    /// How its operations are run, unless their handler says otherwise.
    #[doc(hidden)]
    fn usual_policy(&self) -> Policy {
        Policy::DEFAULT
    }

    /// `task` is an implementation string less its plugin's name, of an operation or a workflow.
    #[deprecated = "ctl's own back ends give a handler for each task"]
    fn handles(&self, task: &str) -> bool {
        self.operation("", task).is_some() || self.workflow(task).is_some()
    }

    /// Runs one attempt. The value is the operation's result; a truthy one from `check_drift` is drift.
    #[deprecated = "ctl's own back ends give a handler for each task"]
    async fn run(&self, context: &Context) -> Result<Value> {
        let Some(handler) = operation_of(self, context.implementation()) else {
            return Err(Failure::Fatal(format!("`{}` is a workflow, not an operation", context.task())));
        };
        Ok(handler.run(context).await?)
    }

    /// Reports what is sure to fail, before anything runs. Run-time functions are still calls here.
    #[deprecated = "ctl's own back ends give a handler for each task"]
    fn check(&self, context: &Context) -> Result<()> {
        let Some(handler) = operation_of(self, context.implementation()) else { return Ok(()) };
        Ok(handler.validate(context)?)
    }

    /// As `check`, for what must be fetched or parsed. It is also asked about children that are yet to be installed,
    /// whose session's workflow is `check`.
    #[deprecated = "ctl's own back ends give a handler for each task"]
    async fn check_ahead(&self, context: &Context) -> Result<()> {
        let Some(handler) = operation_of(self, context.implementation()) else { return Ok(()) };
        Ok(handler.validate_ahead(context).await?)
    }

    /// The secrets that the operation would store, which therefore need not exist before the run.
    #[deprecated = "ctl's own back ends give a handler for each task"]
    fn secrets_written(&self, context: &Context) -> Vec<String> {
        operation_of(self, context.implementation())
            .map(|handler| handler.provides(context).secrets)
            .unwrap_or_default()
    }

    /// Whether running this install step again brings its resource up to date, in place of a replacement.
    /// For an `update` task: whether that makes it needless.
    #[deprecated = "ctl's own back ends give a handler for each task"]
    fn converges(&self, task: &str) -> bool {
        self.operation("", task).is_some_and(|handler| handler.reconciler().is_some())
    }

    /// Asked of each install step that `converges`. `None` leaves the verdict to the other steps, or
    /// else to the comparison with the baseline.
    #[deprecated = "ctl's own back ends give a handler for each task"]
    async fn preview(&self, context: &Context) -> Result<Option<Preview>> {
        let handler = operation_of(self, context.implementation());
        let Some(reconciler) = handler.as_ref().and_then(|handler| handler.reconciler()) else { return Ok(None) };
        Ok(reconciler.diff(context).await?)
    }

    /// Whether the property or input at `path` is a credential: never compared, and always the newest.
    #[deprecated = "ctl's own back ends declare their credentials together"]
    fn is_credential(&self, path: &[&str]) -> bool {
        (self.credentials().is_field)(path)
    }

    /// How the tokens that it makes begin. They are not compared, whichever node reads them.
    #[deprecated = "ctl's own back ends declare their credentials together"]
    fn token_prefix(&self) -> Option<&'static str> {
        self.credentials().token_prefix
    }

    /// Applies unless the operation or `--timeout` gives another.
    #[deprecated = "ctl's own back ends declare a policy"]
    fn default_timeout(&self) -> Option<Duration> {
        self.usual_policy().timeout
    }

    /// Whether `run` flushes before each of its effects, which spares the engine a commit before the step.
    #[deprecated = "ctl's own back ends declare a policy"]
    fn flushes_itself(&self, context: &Context) -> bool {
        operation_of(self, context.implementation())
            .is_some_and(|handler| handler.policy(context, self.usual_policy()).commit == Commit::ByHandler)
    }

    /// Whether `run` watches `Context::cancelled` to stop a process. Otherwise its future is dropped.
    #[deprecated = "ctl's own back ends declare a policy"]
    fn stops_itself(&self) -> bool {
        self.usual_policy().stop == Stop::ByItself
    }

    /// Whether the workflow runs whatever its `node_types_required` says.
    #[deprecated = "ctl's own back ends give a handler for each task"]
    fn ignores_required_types(&self, task: &str) -> bool {
        self.workflow(task).is_some_and(|workflow| workflow.ignores_required_types())
    }

    #[deprecated = "ctl's own back ends give a handler for each task"]
    async fn run_workflow(&self, implementation: &Implementation, session: &Session) -> Result<()> {
        let Some(workflow) = self.workflow(implementation.task()) else {
            return Err(Failure::Fatal(format!("`{}` is an operation, not a workflow", implementation.task())));
        };
        Ok(workflow.run(session, implementation).await?)
    }
}

/// The back ends that a run can use. The first that knows a task gets it.
#[derive(Clone, Default)]
pub struct Registry(pub Vec<Arc<dyn Backend>>);

/// An operation's handler, with the back end that it came from.
pub(crate) struct Resolved {
    pub backend: Arc<dyn Backend>,
    pub handler: Box<dyn Handler>,
}

impl Resolved {
    pub fn policy(&self, context: &Context) -> Policy {
        self.handler.policy(context, self.backend.usual_policy())
    }
}

impl Registry {
    pub fn definitions(&self) -> impl Iterator<Item = Definitions> {
        self.0.iter().flat_map(|backend| backend.definitions()).copied().chain([crate::blueprint::CORE_TYPES])
    }

    pub(crate) fn operation(&self, implementation: &Implementation) -> Option<Resolved> {
        self.0.iter().find_map(|backend| {
            let handler = operation_of(backend.as_ref(), implementation)
                .or_else(|| adapter::operation(backend, implementation.task()))?;
            Some(Resolved { backend: backend.clone(), handler })
        })
    }

    pub(crate) fn require_operation(&self, implementation: &Implementation) -> Result<Resolved> {
        self.operation(implementation).ok_or_else(|| adapter::unsupported(implementation.task()))
    }

    pub(crate) fn workflow(&self, task: &str) -> Option<Box<dyn WorkflowHandler>> {
        self.0.iter().find_map(|backend| backend.workflow(task).or_else(|| adapter::workflow(backend, task)))
    }

    /// Tells a mask which objects hold secrets.
    pub(crate) fn teach(&self, mask: &Mask) {
        mask.learn_shapes(self.0.iter().filter_map(|backend| backend.credentials().secret_shape));
    }
}
