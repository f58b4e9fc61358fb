//! The handlers of the operations on objects. Each may run again, so an edit never replaces the node.

use async_trait::async_trait;
use serde_json::Value;

use super::context::KubeContext;
use super::setup::{Setup, Source};
use super::spec::{self, Spec};
use super::{remove, restart, survey};
use crate::engine::{Commit, Context, Handler, Holder, Policy, Preview, Reconciler, Survey};
use crate::sdk::{NoVerdict, Result};
use crate::workflow::operation::RESTART;

async fn open(context: &Context, setup: Setup) -> Result<KubeContext<'_>> {
    KubeContext::open(context, Spec::of(context, setup)?).await
}

/// Applies the manifests, and deletes the objects that have left them.
pub(super) struct Create(pub Setup);

#[async_trait]
impl Handler for Create {
    async fn run(&self, context: &Context) -> Result<Value> {
        open(context, self.0).await?.create().await?;
        Ok(Value::Null)
    }

    fn validate(&self, context: &Context) -> Result<()> {
        spec::validate(context, self.0.source)
    }

    async fn check_files(&self, context: &Context) -> Result<()> {
        survey::check_files(context, self.0).await
    }

    fn reconciler(&self) -> Option<&dyn Reconciler> {
        Some(self)
    }

    fn policy(&self, _context: &Context, usual: Policy) -> Policy {
        Policy { commit: Commit::ByHandler, ..usual }
    }
}

#[async_trait]
impl Reconciler for Create {
    async fn diff(&self, context: &Context) -> Result<Option<Preview>> {
        open(context, self.0).await?.preview().await.map(Some)
    }

    fn asks_only_for_drift(&self) -> bool {
        true
    }

    fn judges_files(&self) -> bool {
        self.0.source == Source::Paths
    }

    fn check_task(&self, operation: &str) -> Option<&'static str> {
        restart::task(self.0.source).filter(|_| operation == RESTART)
    }

    fn holder(&self) -> Option<&dyn Holder> {
        Some(self)
    }
}

#[async_trait]
impl Holder for Create {
    fn finds_mistakes(&self) -> bool {
        true
    }

    async fn survey(&self, context: &Context) -> Result<Survey> {
        survey::survey(context, self.0).await
    }
}

/// Stores the objects as runtime properties, once they are ready if that is asked for.
pub(super) struct Read(pub Setup);

#[async_trait]
impl Handler for Read {
    async fn run(&self, context: &Context) -> Result<Value> {
        open(context, self.0).await?.read().await?;
        Ok(Value::Null)
    }

    fn reconciler(&self) -> Option<&dyn Reconciler> {
        Some(&NoVerdict)
    }

    fn policy(&self, _context: &Context, usual: Policy) -> Policy {
        Policy { commit: Commit::ByHandler, ..usual }
    }
}

/// Applies the manifests with `definitions_additions` merged in.
pub(super) struct Update(pub Setup);

#[async_trait]
impl Handler for Update {
    async fn run(&self, context: &Context) -> Result<Value> {
        open(context, self.0).await?.update().await?;
        Ok(Value::Null)
    }

    fn reconciler(&self) -> Option<&dyn Reconciler> {
        Some(self)
    }
}

#[async_trait]
impl Reconciler for Update {
    async fn diff(&self, context: &Context) -> Result<Option<Preview>> {
        open(context, self.0).await?.preview_update().await
    }

    fn asks_only_for_drift(&self) -> bool {
        true
    }
}

/// Deletes the objects, and waits until they are gone.
pub(super) struct Delete(pub Setup);

#[async_trait]
impl Handler for Delete {
    async fn run(&self, context: &Context) -> Result<Value> {
        let spec = Spec::of(context, self.0)?;
        if !remove::has_nothing_to_do(context, &spec)? {
            KubeContext::open(context, spec).await?.delete().await?;
        }
        Ok(Value::Null)
    }

    fn reconciler(&self) -> Option<&dyn Reconciler> {
        Some(&NoVerdict)
    }
}

/// Fails if an object is missing or unwell.
pub(super) struct CheckStatus(pub Setup);

#[async_trait]
impl Handler for CheckStatus {
    async fn run(&self, context: &Context) -> Result<Value> {
        open(context, self.0).await?.check_status().await?;
        Ok(Value::Null)
    }

    fn reconciler(&self) -> Option<&dyn Reconciler> {
        Some(&NoVerdict)
    }
}

/// Names the fields that were changed by something else.
pub(super) struct CheckDrift(pub Setup);

#[async_trait]
impl Handler for CheckDrift {
    async fn run(&self, context: &Context) -> Result<Value> {
        open(context, self.0).await?.drift().await
    }

    fn reconciler(&self) -> Option<&dyn Reconciler> {
        Some(&NoVerdict)
    }
}
