//! Runs a Python function on this machine, and does over SSH what it asks of the `fabric` package.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::inputs::{self, Inputs};
use crate::client::ssh::{Host, Job};
use crate::engine::{Context, Handler, decode};
use crate::scripting::ctx::Extension;
use crate::scripting::script::{Language, Script, local, require_python, variables};
use crate::sdk::Result;
use crate::topology::Values;

const MODULES: &[(&str, &str)] = crate::python_files![
    "fabric/__init__.py",
    "fabric/_run.py",
    "fabric/api.py",
    "fabric/connection.py",
    "fabric/contrib/__init__.py",
    "fabric/contrib/files.py",
];

/// One call of the `fabric` package.
#[derive(Deserialize)]
struct Request {
    /// The task's own `fabric_env`, which it may have changed.
    settings: Value,
    #[serde(flatten)]
    action: Action,
}

/// What a call asks for.
#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
enum Action {
    Run(Run),
    Put { local: PathBuf, remote: String },
    Get { remote: String, local: PathBuf },
}

/// A call of `run` or `sudo`.
#[derive(Deserialize)]
struct Run {
    command: String,
    /// The command as the task wrote it.
    name: String,
    variables: Values,
    sudo: bool,
    pty: Option<bool>,
    hides_stdout: bool,
    hides_stderr: bool,
}

/// `run_task` and `run_module_task`, which differ in where the function is.
pub enum RunFunction {
    FromFile,
    FromModule,
}

impl RunFunction {
    fn required_inputs(&self) -> &'static [&'static str] {
        match self {
            RunFunction::FromFile => &["tasks_file", "task_name"],
            RunFunction::FromModule => &["task_mapping"],
        }
    }
}

#[async_trait]
impl Handler for RunFunction {
    async fn run(&self, context: &Context) -> Result<Value> {
        let inputs = Arc::new(Inputs::of(context, self.required_inputs())?);
        let name = ["task_name", "task_mapping"].iter().find_map(|input| context.inputs().get(*input)?.as_str());
        let script = Script {
            name: name.unwrap_or("task").into(),
            language: Language::Python,
            ..Script::inline("from fabric._run import main; main()")
        };
        let own_context = context.clone();
        let extension: Extension = Box::new(move |request| {
            let (context, inputs) = (own_context.clone(), inputs.clone());
            Box::pin(async move { Ok(answer(&context, &inputs, decode("the call", &request)?).await?) })
        });
        local::run_extended(context, &script, MODULES, extension).await
    }

    fn validate(&self, context: &Context) -> Result<()> {
        Inputs::validate(context, self.required_inputs())?;
        if let RunFunction::FromFile = self {
            inputs::require_file(context, "tasks_file")?;
        }
        Ok(require_python()?)
    }
}

async fn answer(context: &Context, inputs: &Inputs, request: Request) -> Result<Value> {
    let host = inputs::host(context, &request.settings).await?;
    match request.action {
        Action::Put { local, remote } => Ok(host.put(&local, &remote).await?.into()),
        Action::Get { remote, local } => Ok(host.get(&remote, &local).await?.into()),
        Action::Run(run) => run_command(&host, inputs, run).await,
    }
}

async fn run_command(host: &Host, inputs: &Inputs, run: Run) -> Result<Value> {
    let mut job = inputs.job(host, Job::command(&run.command))?;
    job.name = if inputs.hides_commands() { "a command".into() } else { Job::command(&run.name).name };
    job.variables.extend(variables(&run.variables)?);
    job.uses_sudo = run.sudo;
    job.uses_terminal = run.pty.unwrap_or(job.uses_terminal);
    job.captures = true;
    job.shown.stdout &= !run.hides_stdout;
    job.shown.stderr &= !run.hides_stderr;
    let ended = host.execute(job).await?;
    let [stdout, stderr] = [&ended.stdout, &ended.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    Ok(json!({
        "status": ended.status,
        "stdout": stdout,
        "stderr": stderr,
        "explanation": ended.explanation,
        "is_tolerated": host.settings.warn_only,
        "is_final": inputs.is_final(ended.status),
    }))
}
