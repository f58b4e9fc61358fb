//! Google Cloud, by direct REST calls. Each kind of resource is a row (`resource::Kind`) in `compute` or
//! `services`, and `tasks` says which implementation string does what to which.

mod api;
mod checks;
mod compute;
mod config;
mod resource;
mod services;
mod step;
mod tasks;
mod values;

use async_trait::async_trait;
use serde_json::Value;

use self::step::Step;
use self::tasks::Action;
use crate::blueprint::{Definitions, Implementation};
use crate::engine::{Backend, Context, Failure, Preview, Result, Session};
use crate::workflow::operation;

pub struct Gcp;

const DEFINITIONS: &[Definitions] = &[Definitions {
    name: "cloudify-gcp-plugin",
    text: concat!(
        include_str!("types/plugin.yaml"),
        include_str!("types/compute.yaml"),
        include_str!("types/balancing.yaml"),
        include_str!("types/dns_and_gke.yaml"),
        include_str!("types/services.yaml"),
        include_str!("types/relationships.yaml"),
    ),
}];

#[async_trait]
impl Backend for Gcp {
    fn definitions(&self) -> &'static [Definitions] {
        DEFINITIONS
    }

    fn handles(&self, task: &str) -> bool {
        tasks::find(task).is_some()
    }

    async fn run(&self, context: &Context) -> Result<Value> {
        let (action, step) = (tasks::find(context.task()), Step::new(context));
        if !matches!(action, Some(Action::Delete(_))) {
            checks::of_inputs(context)?;
        }
        match action {
            Some(Action::Create(kind)) => resource::apply(&step.await?, kind, false).await?,
            Some(Action::Update(kind)) => resource::apply(&step.await?, kind, true).await?,
            Some(Action::Delete(kind)) => {
                resource::remove(&step.await?, kind).await?;
                if context.operation() != operation::STOP {
                    context.this().update_runtime_properties(|properties| properties.clear())?;
                }
            }
            Some(Action::Link(parts)) => compute::parts::link(&step.await?, parts).await?,
            Some(Action::Unlink(parts)) => compute::parts::unlink(&step.await?, parts).await?,
            Some(Action::Run(run) | Action::Refresh(run)) => run(&step.await?).await?,
            Some(Action::Local(run) | Action::Validate(run)) => run(context)?,
            Some(Action::Workflow) | None => {
                return Err(Failure::Fatal(format!("`{}` is not an operation", context.task())));
            }
        }
        Ok(Value::Null)
    }

    fn check(&self, context: &Context) -> Result<()> {
        match tasks::find(context.task()) {
            Some(Action::Validate(validate)) => validate(context),
            _ => checks::of_inputs(context).and(checks::of_files(context)),
        }
    }

    fn converges(&self, task: &str) -> bool {
        matches!(tasks::find(task), Some(Action::Create(_) | Action::Update(_) | Action::Refresh(_)))
    }

    async fn preview(&self, context: &Context) -> Result<Option<Preview>> {
        match tasks::find(context.task()) {
            Some(Action::Create(kind)) => resource::preview(&Step::new(context).await?, kind),
            _ => Ok(None),
        }
    }

    fn is_credential(&self, path: &[&str]) -> bool {
        matches!(path, [property, "auth"] if config::PROPERTIES.contains(property))
    }

    fn token_prefix(&self) -> Option<&'static str> {
        Some("ya29.")
    }

    async fn run_workflow(&self, implementation: &Implementation, session: &Session) -> Result<()> {
        match tasks::find(implementation.task()) {
            Some(Action::Workflow) => services::discovery::discover_and_deploy(session).await,
            _ => Err(Failure::Fatal(format!("`{}` is an operation, not a workflow", implementation.task()))),
        }
    }
}
