//! The fabric plugin: scripts, commands and Python tasks over SSH.

mod inputs;
mod tasks;

use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;

use self::inputs::Inputs;
use crate::blueprint::Definitions;
use crate::client::ssh::{Host, Job};
use crate::engine::{Backend, Context, Failure, Result, decode};
use crate::scripting::script::{Language, Script, require_python, variables};
use crate::topology::python;

const DEFINITIONS: Definitions = Definitions { name: "cloudify-fabric-plugin", text: include_str!("definitions.yaml") };
const CREDENTIALS: [&str; 7] =
    ["connect_kwargs", "key", "key_filename", "pkey", "password", "passphrase", "sudo_password"];

#[derive(Clone, Copy, PartialEq)]
enum Task {
    Script,
    Commands,
    Function,
    ModuleFunction,
}

/// Each task, with the inputs that it needs.
const TASKS: [(&str, Task, &[&str]); 4] = [
    ("run_script", Task::Script, &["script_path"]),
    ("run_commands", Task::Commands, &["commands"]),
    ("run_task", Task::Function, &["tasks_file", "task_name"]),
    ("run_module_task", Task::ModuleFunction, &["task_mapping"]),
];

fn find(task: &str) -> Option<(Task, &'static [&'static str])> {
    let name = task.strip_prefix("fabric_plugin.tasks.")?;
    TASKS.iter().find(|(known, ..)| *known == name).map(|(_, task, needs)| (*task, *needs))
}

/// The operation's task, once it is seen to have the inputs that it needs.
fn task_of(context: &Context) -> Result<Task> {
    let name = context.task();
    let (task, needs) = find(name).ok_or_else(|| Failure::Fatal(format!("there is no task `{name}`")))?;
    match needs.iter().find(|input| context.inputs().get(**input).is_none_or(Value::is_null)) {
        Some(input) => Err(Failure::Fatal(format!("`{name}` needs the input `{input}`"))),
        None => Ok(task),
    }
}

pub struct Ssh;

#[async_trait]
impl Backend for Ssh {
    fn definitions(&self) -> &'static [Definitions] {
        &[DEFINITIONS]
    }

    fn handles(&self, task: &str) -> bool {
        find(task).is_some()
    }

    fn check(&self, context: &Context) -> Result<()> {
        let require =
            |input| context.inputs().get(input).and_then(Value::as_str).map(|path| context.require_file(path));
        inputs::check(context)?;
        match task_of(context)? {
            Task::Script => require("script_path").unwrap_or(Ok(())),
            Task::Commands => Ok(()),
            Task::Function => require("tasks_file").unwrap_or(Ok(())).and_then(|()| require_python()),
            Task::ModuleFunction => require_python(),
        }
    }

    async fn run(&self, context: &Context) -> Result<Value> {
        let (task, inputs) = (task_of(context)?, context.inputs_as::<Inputs>()?);
        match task {
            Task::Script => run_script(context, &inputs).await,
            Task::Commands => run_commands(context, &inputs).await,
            Task::Function | Task::ModuleFunction => tasks::run(context, inputs).await,
        }
    }

    fn is_credential(&self, path: &[&str]) -> bool {
        match path {
            ["fabric_env", "sudo", "password"] => true,
            ["fabric_env", name] | ["fabric_env", "gateway", name] => CREDENTIALS.contains(name),
            _ => false,
        }
    }

    fn default_timeout(&self) -> Option<Duration> {
        None
    }

    fn stops_itself(&self) -> bool {
        true
    }
}

async fn run_script(context: &Context, inputs: &Inputs) -> Result<Value> {
    // Here a Python script is a program like any other, with its inputs in the environment.
    let script = Script { language: Language::Other, ..Script::of(context).await? };
    let host = Host::new(context, inputs::settings(context, &inputs.fabric_env)?).await?;
    let mut job = inputs.job(&host, Job::default())?;
    let given = script.assignments(context.inputs()).filter(|(name, _)| !inputs::RESERVED.contains(&name.as_str()));
    // Unlike the script plugin, this one spells booleans as Python does.
    let spell = |value: &Value| if value.is_boolean() { python::display(value).into() } else { value.clone() };
    let given: Vec<_> = given.map(|(name, value)| (name, spell(value))).collect();
    job.variables.extend(variables(given.iter().map(|(name, value)| (*name, value)))?);
    job.variables.insert("CTX_DOTTED_KEYS".into(), "1".into());
    host.run_script(&script, job, |ended| inputs.judge(context, &host, ended)).await
}

async fn run_commands(context: &Context, inputs: &Inputs) -> Result<Value> {
    let host = Host::new(context, inputs::settings(context, &inputs.fabric_env)?).await?;
    let commands: Vec<Value> = decode("the input `commands`", context.inputs().get("commands").unwrap_or_default())?;
    for (at, command) in commands.iter().enumerate() {
        let text = command.as_str().map_or_else(|| command.to_string(), String::from);
        let mut job = inputs.job(&host, Job::command(&text))?;
        job.uses_terminal = host.settings.always_use_pty != Some(false);
        if inputs.hides_commands() {
            job.name = format!("command {} of {}", at + 1, commands.len());
        }
        inputs.judge(context, &host, host.run(job).await?)?;
    }
    Ok(Value::Null)
}
