//! The few forms that the plugin's operations take. `tasks` gives each its kind of resource, or its function.

use async_trait::async_trait;
use futures::future::BoxFuture;
use serde_json::Value;

use super::compute::parts::{self, Parts};
use super::context::{GcpContext, TaskIndex, clear_runtime_properties};
use super::resource::{self, Kind};
use super::services::{gke, pubsub};
use super::{checking, checks};
use crate::engine::{Context, Handler, Holder, Policy, Preview, Reconciler, Survey};
use crate::sdk::{NoVerdict, Result};
use crate::workflow::operation;

/// Makes the node's resources of one kind, or brings them up to date.
pub struct Create {
    pub kind: &'static Kind,
    pub tasks: TaskIndex,
}

#[async_trait]
impl Handler for Create {
    async fn run(&self, context: &Context) -> Result<Value> {
        checks::of_inputs(context)?;
        resource::converge(&GcpContext::new(context, self.tasks).await?, self.kind).await?;
        Ok(Value::Null)
    }

    fn validate(&self, context: &Context) -> Result<()> {
        checks::of_inputs_and_files(context)
    }

    fn reconciler(&self) -> Option<&dyn Reconciler> {
        Some(self)
    }

    fn makes_data(&self) -> bool {
        self.kind.holds_data
    }

    fn policy(&self, context: &Context, usual: Policy) -> Policy {
        gke::policy(context.task(), usual)
    }
}

#[async_trait]
impl Reconciler for Create {
    async fn diff(&self, context: &Context) -> Result<Option<Preview>> {
        resource::preview(&GcpContext::new(context, self.tasks).await?, self.kind).await
    }

    fn check_task(&self, operation: &str) -> Option<&'static str> {
        checking::task_for(operation)
    }

    fn holder(&self) -> Option<&dyn Holder> {
        Some(self)
    }
}

#[async_trait]
impl Holder for Create {
    async fn survey(&self, context: &Context) -> Result<Survey> {
        resource::survey(&GcpContext::new(context, self.tasks).await?, self.kind).await
    }
}

/// Deletes the node's resources of one kind. It goes by their records, so it runs whatever its inputs are.
pub struct Delete {
    pub kind: &'static Kind,
    pub tasks: TaskIndex,
}

#[async_trait]
impl Handler for Delete {
    async fn run(&self, context: &Context) -> Result<Value> {
        resource::remove(&GcpContext::new(context, self.tasks).await?, self.kind).await?;
        if context.operation() != operation::STOP {
            clear_runtime_properties(context)?;
        }
        Ok(Value::Null)
    }

    fn validate(&self, context: &Context) -> Result<()> {
        checks::of_inputs_and_files(context)
    }

    fn policy(&self, context: &Context, usual: Policy) -> Policy {
        gke::policy(context.task(), usual)
    }
}

/// An async function of one operation's context, in a form that a table can store.
pub type ActionFn = for<'a> fn(&'a GcpContext) -> BoxFuture<'a, Result<()>>;

/// Any other operation that needs the node's configuration.
pub struct Action {
    pub run: ActionFn,
    /// Whether running it again brings the node up to date.
    pub is_repeatable: bool,
    pub tasks: TaskIndex,
}

#[async_trait]
impl Handler for Action {
    async fn run(&self, context: &Context) -> Result<Value> {
        checks::of_inputs(context)?;
        (self.run)(&GcpContext::new(context, self.tasks).await?).await?;
        Ok(Value::Null)
    }

    fn validate(&self, context: &Context) -> Result<()> {
        checks::of_inputs_and_files(context)
    }

    fn reconciler(&self) -> Option<&dyn Reconciler> {
        self.is_repeatable.then_some(&NoVerdict)
    }

    fn policy(&self, context: &Context, usual: Policy) -> Policy {
        gke::policy(context.task(), usual)
    }
}

/// Puts parts into a resource, such as a tag on a machine.
pub struct Link {
    pub parts: Parts,
    pub tasks: TaskIndex,
}

#[async_trait]
impl Handler for Link {
    async fn run(&self, context: &Context) -> Result<Value> {
        checks::of_inputs(context)?;
        parts::link(&GcpContext::new(context, self.tasks).await?, self.parts).await?;
        Ok(Value::Null)
    }

    fn validate(&self, context: &Context) -> Result<()> {
        checks::of_inputs_and_files(context)
    }

    fn link_check(&self) -> Option<&dyn Reconciler> {
        Some(self)
    }
}

#[async_trait]
impl Reconciler for Link {
    async fn diff(&self, context: &Context) -> Result<Option<Preview>> {
        parts::preview(&GcpContext::new(context, self.tasks).await?, self.parts).await.map(Some)
    }
}

/// Sets the policy `of` a topic or a subscription.
pub struct SetPolicy {
    pub of: &'static str,
    pub tasks: TaskIndex,
}

#[async_trait]
impl Handler for SetPolicy {
    async fn run(&self, context: &Context) -> Result<Value> {
        checks::of_inputs(context)?;
        pubsub::set_policy(&GcpContext::new(context, self.tasks).await?, self.of).await?;
        Ok(Value::Null)
    }

    fn validate(&self, context: &Context) -> Result<()> {
        checks::of_inputs_and_files(context)
    }

    fn reconciler(&self) -> Option<&dyn Reconciler> {
        Some(self)
    }
}

#[async_trait]
impl Reconciler for SetPolicy {
    async fn diff(&self, context: &Context) -> Result<Option<Preview>> {
        pubsub::preview_policy(&GcpContext::new(context, self.tasks).await?, self.of).await
    }

    fn check_task(&self, operation: &str) -> Option<&'static str> {
        checking::task_for(operation)
    }
}

/// An operation that needs neither Google nor credentials.
pub struct Local(pub fn(&Context) -> Result<()>);

#[async_trait]
impl Handler for Local {
    async fn run(&self, context: &Context) -> Result<Value> {
        checks::of_inputs(context)?;
        self.0(context)?;
        Ok(Value::Null)
    }

    fn validate(&self, context: &Context) -> Result<()> {
        checks::of_inputs_and_files(context)
    }
}

/// One of the plugin's validations. It is also run before anything else is.
pub struct Validation(pub fn(&Context) -> Result<()>);

#[async_trait]
impl Handler for Validation {
    async fn run(&self, context: &Context) -> Result<Value> {
        Local(self.0).run(context).await
    }

    fn validate(&self, context: &Context) -> Result<()> {
        self.0(context)
    }

    fn is_bookkeeping(&self) -> bool {
        true
    }
}
