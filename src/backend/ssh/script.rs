//! `run_script`: a script of the blueprint, run on a host.

use async_trait::async_trait;
use serde_json::Value;

use super::inputs::{self, Inputs};
use crate::client::ssh::Job;
use crate::engine::{Context, Handler, ScriptFile};
use crate::scripting::script::{Language, Script, variables};
use crate::sdk::Result;
use crate::topology::{Values, python};

const REQUIRED: &[&str] = &["script_path"];

pub struct RunScript;

#[async_trait]
impl Handler for RunScript {
    async fn run(&self, context: &Context) -> Result<Value> {
        let inputs = Inputs::of(context, REQUIRED)?;
        // Here a Python script is a program like any other, with its inputs in the environment.
        let script = Script { language: Language::Other, ..Script::of(context).await? };
        let host = inputs::host(context, &inputs.fabric_env).await?;
        let mut job = inputs.job(&host, Job::default())?;
        for (name, value) in script.assignments(context.inputs()) {
            if inputs::RESERVED.contains(&name.as_str()) {
                continue;
            }
            // Unlike the script plugin, this one spells booleans as Python does.
            let value = if value.is_boolean() { python::display(value).into() } else { value.clone() };
            job.variables.extend(variables([(name, &value)])?);
        }
        job.variables.insert("CTX_DOTTED_KEYS".into(), "1".into());
        host.execute_script(&script, job, |ended| Ok(inputs.judge(context, &host, ended)?)).await
    }

    fn validate(&self, context: &Context) -> Result<()> {
        Inputs::validate(context, REQUIRED)?;
        inputs::require_file(context, "script_path")
    }

    fn script(&self, inputs: &Values) -> Option<ScriptFile> {
        Script::named_by(inputs)
    }
}
