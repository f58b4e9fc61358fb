//! The fabric plugin: scripts, commands and Python tasks over SSH.

mod commands;
mod inputs;
mod script;
mod tasks;

use crate::blueprint::Definitions;
use crate::client::ssh::Host;
use crate::engine::{Backend, Context, Credentials, Handler, Policy};
use crate::sdk::{Result, json};

const DEFINITIONS: Definitions = Definitions { name: "cloudify-fabric-plugin", text: include_str!("definitions.yaml") };
const TASKS: &str = "fabric_plugin.tasks.";
const CREDENTIALS: [&str; 7] =
    ["connect_kwargs", "key", "key_filename", "pkey", "password", "passphrase", "sudo_password"];

pub struct Ssh;

impl Backend for Ssh {
    fn definitions(&self) -> &'static [Definitions] {
        &[DEFINITIONS]
    }

    fn operation(&self, _plugin: &str, task: &str) -> Option<Box<dyn Handler>> {
        Some(match task.strip_prefix(TASKS)? {
            "run_script" => Box::new(script::RunScript),
            "run_commands" => Box::new(commands::RunCommands),
            "run_task" => Box::new(tasks::RunFunction::FromFile),
            "run_module_task" => Box::new(tasks::RunFunction::FromModule),
            _ => return None,
        })
    }

    fn credentials(&self) -> Credentials {
        Credentials { is_field: is_credential, is_address, ..Credentials::NONE }
    }

    fn usual_policy(&self) -> Policy {
        Policy::PROGRAM
    }
}

pub(crate) fn is_fabric_task(task: &str) -> bool {
    task.starts_with(TASKS)
}

/// The host that one of the plugin's steps works on.
pub(crate) async fn fabric_host(context: &Context) -> Result<Host> {
    inputs::host(context, json::get(context.inputs(), "fabric_env")).await
}

fn is_address(path: &[&str]) -> bool {
    matches!(path, ["fabric_env", "host" | "host_string" | "port" | "gateway"])
}

fn is_credential(path: &[&str]) -> bool {
    match path {
        ["fabric_env", "sudo", "password"] => true,
        ["fabric_env", name] | ["fabric_env", "gateway", name] => CREDENTIALS.contains(name),
        _ => false,
    }
}
