//! The script plugin: shell, inline and Python scripts, run here or on a Compute host.

use serde_json::Value;

use std::time::Duration;

use async_trait::async_trait;

use crate::blueprint::Implementation;
use crate::client::ssh::{Ended, Host, Job};
use crate::engine::{Backend, Context, Failure, Result, Session};
use crate::scripting::script::{Language, Script as Loaded, local, require_python, variables};

const WORKFLOW_TASK: &str = "script_runner.tasks.execute_workflow";

pub struct Script;

#[async_trait]
impl Backend for Script {
    fn handles(&self, task: &str) -> bool {
        [Implementation::SCRIPT_TASK, WORKFLOW_TASK].contains(&task)
    }

    fn check(&self, context: &Context) -> Result<()> {
        Loaded::check(context)?;
        if let Some(host) = context.agent_host()? {
            return Host::check_agent(&host);
        }
        if Loaded::path(context).is_some_and(|path| path.ends_with(".py")) && context.inputs().get("process").is_none()
        {
            require_python()?;
        }
        Ok(())
    }

    async fn run(&self, context: &Context) -> Result<Value> {
        let script = Loaded::of(context).await?;
        let Some(host) = context.agent_host()? else { return local::run_operation(context, &script).await };
        let host = Host::of_agent(context, &host).await?;
        let variables = variables(host.settings.shell_env.iter().chain(script.assignments(context.inputs())))?;
        host.run_script(&script, Job { variables, ..Job::default() }, Ended::success).await
    }

    fn default_timeout(&self) -> Option<Duration> {
        None
    }

    /// A local script is held back until its process is on record.
    fn flushes_itself(&self, context: &Context) -> bool {
        matches!(context.agent_host(), Ok(None))
    }

    fn stops_itself(&self) -> bool {
        true
    }

    async fn run_workflow(&self, implementation: &Implementation, session: &Session) -> Result<()> {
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
