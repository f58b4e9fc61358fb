//! `run_commands`: shell commands, run on a host one after another.

use async_trait::async_trait;
use serde_json::Value;

use super::inputs::{self, Inputs};
use crate::client::ssh::Job;
use crate::engine::{Context, Handler, decode};
use crate::sdk::{Result, json};

const REQUIRED: &[&str] = &["commands"];

pub struct RunCommands;

#[async_trait]
impl Handler for RunCommands {
    async fn run(&self, context: &Context) -> Result<Value> {
        let inputs = Inputs::of(context, REQUIRED)?;
        let host = inputs::host(context, &inputs.fabric_env).await?;
        let commands: Vec<Value> = decode("the input `commands`", json::get(context.inputs(), "commands"))?;
        for (at, command) in commands.iter().enumerate() {
            let text = command.as_str().map_or_else(|| command.to_string(), String::from);
            let mut job = inputs.job(&host, Job::command(&text))?;
            job.uses_terminal = host.settings.always_use_pty != Some(false);
            if inputs.hides_commands() {
                job.name = format!("command {} of {}", at + 1, commands.len());
            }
            inputs.judge(context, &host, host.execute(job).await?)?;
        }
        Ok(Value::Null)
    }

    fn validate(&self, context: &Context) -> Result<()> {
        Inputs::validate(context, REQUIRED)
    }
}
