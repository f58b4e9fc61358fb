//! An operation that is a script.

use async_trait::async_trait;
use serde_json::Value;

use crate::client::ssh::{Ended, Host, Job};
use crate::engine::{Commit, Context, Handler, Policy, ScriptFile};
use crate::scripting::script::{Script, local, require_python, variables};
use crate::sdk::Result;
use crate::topology::Values;

/// Runs the script where Cloudify would have: on the host that has an agent, or else on this machine.
pub struct RunScript;

#[async_trait]
impl Handler for RunScript {
    async fn run(&self, context: &Context) -> Result<Value> {
        let script = Script::of(context).await?;
        let Some(host) = context.agent_host()? else { return local::run_operation(context, &script).await };
        let host = Host::of_agent(context, &host).await?;
        let variables = variables(host.settings.shell_env.iter().chain(script.assignments(context.inputs())))?;
        host.execute_script(&script, Job { variables, ..Job::default() }, Ended::success).await
    }

    fn validate(&self, context: &Context) -> Result<()> {
        Script::check(context)?;
        let is_python_file = Script::path(context).is_some_and(|path| path.ends_with(".py"));
        if let Some(host) = context.agent_host()? {
            Host::check_agent(&host)?;
        } else if is_python_file && !context.inputs().contains_key("process") {
            require_python()?;
        }
        Ok(())
    }

    fn policy(&self, context: &Context, usual: Policy) -> Policy {
        match context.agent_host() {
            // A local script is held back until its process is on record.
            Ok(None) => Policy { commit: Commit::ByHandler, ..usual },
            _ => usual,
        }
    }

    fn script(&self, inputs: &Values) -> Option<ScriptFile> {
        Script::named_by(inputs)
    }
}
