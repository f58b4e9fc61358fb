//! Handlers made of one async function, for operations that have nothing else to declare.

use async_trait::async_trait;
use serde_json::Value;

use super::Result;
use crate::engine::{Context, Handler, Preview, Reconciler};

/// An `async fn(&Context) -> Result<T>`. Its future borrows the context, which a plain `Fn` bound cannot say.
pub(crate) trait OperationFn<'a>: Send + Sync + 'static {
    fn call(&self, context: &'a Context) -> impl Future<Output = Result<Value>> + Send;
}

impl<'a, F, Running, T> OperationFn<'a> for F
where
    F: Fn(&'a Context) -> Running + Send + Sync + 'static,
    Running: Future<Output = Result<T>> + Send + 'a,
    T: Into<Value>,
{
    fn call(&self, context: &'a Context) -> impl Future<Output = Result<Value>> + Send {
        let running = self(context);
        async move { Ok(running.await?.into()) }
    }
}

struct Function<F> {
    run: F,
    is_repeatable: bool,
    is_bookkeeping: bool,
}

/// An operation that only runs.
pub(crate) fn handler(run: impl for<'a> OperationFn<'a>) -> Box<dyn Handler> {
    Box::new(Function { run, is_repeatable: false, is_bookkeeping: false })
}

/// An install step that may run again to update its node, and leaves it to others to say whether it must.
pub(crate) fn repeatable(run: impl for<'a> OperationFn<'a>) -> Box<dyn Handler> {
    Box::new(Function { run, is_repeatable: true, is_bookkeeping: false })
}

/// As `repeatable`, for a step that changes nothing in the world.
pub(crate) fn repeatable_check(run: impl for<'a> OperationFn<'a>) -> Box<dyn Handler> {
    Box::new(Function { run, is_repeatable: true, is_bookkeeping: true })
}

#[async_trait]
impl<F: for<'a> OperationFn<'a>> Handler for Function<F> {
    async fn run(&self, context: &Context) -> Result<Value> {
        self.run.call(context).await
    }

    fn is_bookkeeping(&self) -> bool {
        self.is_bookkeeping
    }

    fn reconciler(&self) -> Option<&dyn Reconciler> {
        self.is_repeatable.then_some(&NoVerdict)
    }
}

/// The reconciler of a step that can be repeated, and does not look at the world.
pub(crate) struct NoVerdict;

#[async_trait]
impl Reconciler for NoVerdict {
    async fn diff(&self, _context: &Context) -> Result<Option<Preview>> {
        Ok(None)
    }
}
