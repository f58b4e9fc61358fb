//! Runs a Python function on this machine, and does over SSH what it asks of the `fabric` package.

use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::inputs::{self, Inputs};
use crate::client::ssh::{Host, Job};
use crate::engine::{Context, Result, decode};
use crate::scripting::ctx::Extension;
use crate::scripting::script::{Language, Script, local, variables};
use crate::topology::Values;

const MODULES: &[(&str, &str)] = crate::python_files![
    "fabric/__init__.py",
    "fabric/_run.py",
    "fabric/api.py",
    "fabric/connection.py",
    "fabric/contrib/__init__.py",
    "fabric/contrib/files.py",
];

#[derive(Deserialize)]
struct Request {
    /// The task's own `fabric_env`, which it may have changed.
    settings: Value,
    #[serde(flatten)]
    action: Action,
}

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
enum Action {
    Run(Run),
    Put { local: PathBuf, remote: String },
    Get { remote: String, local: PathBuf },
}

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

pub(super) async fn run(context: &Context, inputs: Inputs) -> Result<Value> {
    let name = ["task_name", "task_mapping"].iter().find_map(|input| context.inputs().get(*input)?.as_str());
    let script = Script {
        name: name.unwrap_or("task").into(),
        language: Language::Python,
        ..Script::inline("from fabric._run import main; main()")
    };
    let shared = Arc::new((context.clone(), inputs));
    let extension: Extension = Box::new(move |request| {
        let shared = shared.clone();
        Box::pin(async move { answer(&shared.0, &shared.1, decode("the call", &request)?).await })
    });
    local::run_extended(context, &script, MODULES, extension).await
}

async fn answer(context: &Context, inputs: &Inputs, request: Request) -> Result<Value> {
    let host = Host::new(context, inputs::settings(context, &request.settings)?).await?;
    let run = match request.action {
        Action::Put { local, remote } => return host.put(&local, &remote).await.map(Value::from),
        Action::Get { remote, local } => return host.get(&remote, &local).await.map(|()| Value::Null),
        Action::Run(run) => run,
    };
    let mut job = inputs.job(&host, Job::command(&run.command))?;
    job.name = if inputs.hides_commands() { "a command".into() } else { Job::command(&run.name).name };
    job.variables.extend(variables(&run.variables)?);
    (job.uses_sudo, job.uses_terminal, job.captures) = (run.sudo, run.pty.unwrap_or(job.uses_terminal), true);
    job.shown.stdout &= !run.hides_stdout;
    job.shown.stderr &= !run.hides_stderr;
    let ended = host.run(job).await?;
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
