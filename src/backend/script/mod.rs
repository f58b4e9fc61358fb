//! The script plugin: shell, inline and Python scripts, run here or on a Compute host.

mod operation;
mod workflow;

use crate::blueprint::Implementation;
use crate::engine::{Backend, Handler, Policy, WorkflowHandler};

/// Either task may be mapped to an operation or to a workflow.
const TASKS: [&str; 2] = [Implementation::SCRIPT_TASK, "script_runner.tasks.execute_workflow"];

pub struct Script;

impl Backend for Script {
    fn operation(&self, _plugin: &str, task: &str) -> Option<Box<dyn Handler>> {
        if TASKS.contains(&task) { Some(Box::new(operation::RunScript)) } else { None }
    }

    fn workflow(&self, task: &str) -> Option<Box<dyn WorkflowHandler>> {
        if TASKS.contains(&task) { Some(Box::new(workflow::RunWorkflow)) } else { None }
    }

    fn usual_policy(&self) -> Policy {
        Policy::PROGRAM
    }
}
