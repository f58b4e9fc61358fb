//! The script plugin: shell, inline and Python scripts, run here or on a Compute host.

mod agent;

use std::time::Duration;

use async_trait::async_trait;

use super::shared::script::{Language, Script as Loaded, local, require_python};
use crate::blueprint::Implementation;
use crate::engine::{Backend, Context, Failure, Outcome, Session};

const WORKFLOW_TASK: &str = "script_runner.tasks.execute_workflow";

pub struct Script;

#[async_trait]
impl Backend for Script {
    fn handles(&self, task: &str) -> bool {
        [Implementation::SCRIPT_TASK, WORKFLOW_TASK].contains(&task)
    }

    fn check(&self, context: &Context) -> Outcome<()> {
        let path = Loaded::path(context);
        path.map_or(Ok(()), |path| context.require_file(path))?;
        if let Some(host) = context.place()? {
            return agent::check(&host);
        }
        if path.is_some_and(|path| path.ends_with(".py")) && context.inputs().get("process").is_none() {
            require_python()?;
        }
        Ok(())
    }

    async fn run(&self, context: &Context) -> Outcome {
        let script = Loaded::of(context).await?;
        match context.place()? {
            Some(host) => agent::run(context, &host, script).await,
            None => local::run_operation(context, &script).await,
        }
    }

    fn is_credential(&self, path: &[&str]) -> bool {
        matches!(path, [property, "key" | "password"] if agent::PROPERTIES.contains(property))
    }

    fn default_timeout(&self) -> Option<Duration> {
        None
    }

    fn stops_itself(&self) -> bool {
        true
    }

    async fn run_workflow(&self, implementation: &Implementation, session: &Session) -> Outcome<()> {
        let named = session.parameters.get("script_path").and_then(|path| path.as_str());
        let script = match (implementation, named) {
            (Implementation::Inline(text), _) => Loaded::inline(text),
            (Implementation::Script(path), _) => Loaded::file(path, &session.read_file(path).await?),
            (_, Some(path)) => Loaded::file(path, &session.read_file(path).await?),
            (_, None) => return Err(Failure::Fatal("the workflow has no `script_path`".into())),
        };
        local::run_workflow(session, &Loaded { language: Language::Python, ..script }).await
    }
}
