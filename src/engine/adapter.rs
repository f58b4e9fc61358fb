//! Makes handlers of a back end that has only the deprecated methods of `Backend`. Nothing else calls those.

#![allow(deprecated)]

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

use super::{
    Backend, Commit, Context, Error, Failure, Handler, Policy, Preview, Provides, Reconciler, Registry, Result,
    Session, Stop, WorkflowHandler,
};
use crate::blueprint::Implementation;

/// One task of such a back end.
struct Adapter {
    backend: Arc<dyn Backend>,
    task: String,
}

impl Adapter {
    fn new(backend: &Arc<dyn Backend>, task: &str) -> Option<Box<Adapter>> {
        backend.handles(task).then(|| Box::new(Adapter { backend: backend.clone(), task: task.into() }))
    }
}

pub(super) fn operation(backend: &Arc<dyn Backend>, task: &str) -> Option<Box<dyn Handler>> {
    Some(Adapter::new(backend, task)?)
}

pub(super) fn workflow(backend: &Arc<dyn Backend>, task: &str) -> Option<Box<dyn WorkflowHandler>> {
    Some(Adapter::new(backend, task)?)
}

/// The back end's own handler, with no adapter.
pub(super) fn operation_of<B: Backend + ?Sized>(
    backend: &B,
    implementation: &Implementation,
) -> Option<Box<dyn Handler>> {
    match implementation {
        Implementation::Plugin { plugin, task } => backend.operation(plugin, task),
        Implementation::Script(_) | Implementation::Inline(_) => backend.operation("script", implementation.task()),
    }
}

pub(super) fn is_credential(backend: &dyn Backend, path: &[&str]) -> bool {
    backend.is_credential(path)
}

pub(super) fn token_prefix(backend: &dyn Backend) -> Option<&'static str> {
    backend.token_prefix()
}

pub(super) fn unsupported(task: &str) -> Failure {
    Failure::Fatal(format!("ctl does not support the implementation `{task}`"))
}

impl Registry {
    #[deprecated = "ctl's own back ends give a handler for each task"]
    pub fn find(&self, task: &str) -> Option<&Arc<dyn Backend>> {
        self.0.iter().find(|backend| backend.handles(task))
    }

    #[deprecated = "ctl's own back ends give a handler for each task"]
    pub fn require(&self, task: &str) -> Result<&Arc<dyn Backend>> {
        self.find(task).ok_or_else(|| unsupported(task))
    }
}

#[async_trait]
impl Handler for Adapter {
    async fn run(&self, context: &Context) -> Result<Value, Error> {
        Ok(self.backend.run(context).await?)
    }

    fn validate(&self, context: &Context) -> Result<(), Error> {
        Ok(self.backend.check(context)?)
    }

    async fn validate_ahead(&self, context: &Context) -> Result<(), Error> {
        Ok(self.backend.check_ahead(context).await?)
    }

    fn provides(&self, context: &Context) -> Provides {
        let secrets = self.backend.secrets_written(context);
        Provides { changed_secrets: secrets.clone(), secrets }
    }

    fn reconciler(&self) -> Option<&dyn Reconciler> {
        self.backend.converges(&self.task).then_some(self)
    }

    fn policy(&self, context: &Context, _usual: Policy) -> Policy {
        Policy {
            timeout: self.backend.default_timeout(),
            commit: if self.backend.flushes_itself(context) { Commit::ByHandler } else { Commit::ByEngine },
            stop: if self.backend.stops_itself() { Stop::ByItself } else { Stop::ByDropping },
        }
    }
}

#[async_trait]
impl Reconciler for Adapter {
    async fn diff(&self, context: &Context) -> Result<Option<Preview>, Error> {
        // It may plan another deployment, whose comparisons take slots of their own.
        Ok(context.without_slot(self.backend.preview(context)).await?)
    }
}

#[async_trait]
impl WorkflowHandler for Adapter {
    async fn run(&self, session: &Session, implementation: &Implementation) -> Result<(), Error> {
        Ok(self.backend.run_workflow(implementation, session).await?)
    }

    fn ignores_required_types(&self) -> bool {
        self.backend.ignores_required_types(&self.task)
    }
}
