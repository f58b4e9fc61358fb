//! Runs Cloudify's Python plugins as they are, with the real `cloudify-common`, to which ctl poses as a small Manager.

mod add;
mod code;
mod environment;
mod fork;
mod job;
mod package;
mod requirements;

use async_trait::async_trait;
use serde_json::Value;

pub(crate) use self::add::{Addition, Locked, add, add_locked};
use self::code::Code;
pub(crate) use self::environment::Progress;
use self::job::Job;
use crate::blueprint::{Bridging, Implementation};
use crate::engine::{Backend, Commit, Context, Credentials, Handler, Policy, Session, WorkflowHandler};
use crate::sdk::{Error, Result};
use crate::state::is_sensitive_name;

pub struct Python;

/// It knows only the tasks that an install has marked as a Python plugin's.
impl Backend for Python {
    fn operation(&self, _plugin: &str, task: &str) -> Option<Box<dyn Handler>> {
        Bridging::of(task).map(|_| Box::new(RunTask) as _)
    }

    fn workflow(&self, task: &str) -> Option<Box<dyn WorkflowHandler>> {
        Bridging::of(task).map(|_| Box::new(RunTask) as _)
    }

    fn credentials(&self) -> Credentials {
        Credentials { is_field: is_credential, ..Credentials::NONE }
    }

    fn usual_policy(&self) -> Policy {
        Policy { commit: Commit::ByHandler, ..Policy::PROGRAM }
    }
}

/// What is under `resource_config` is the resource itself, so a password there is compared.
fn is_credential(path: &[&str]) -> bool {
    let [section, .., name] = path else { return false };
    let is_login = *section != "resource_config" && (section.ends_with("_config") || section.ends_with("_auth"));
    is_login && (is_sensitive_name(name) || ["key", "key_id"].iter().any(|end| name.to_lowercase().ends_with(end)))
}

struct RunTask;

#[async_trait]
impl Handler for RunTask {
    async fn run(&self, context: &Context) -> Result<Value> {
        let code = Code::of_operation(context)?;
        Job::of_operation(context, &code)?.run(code.ready(context).await?).await
    }

    fn validate(&self, context: &Context) -> Result<()> {
        if let Some(host) = context.agent_host()? {
            return Err(Error::fatal(format!(
                "ctl runs Python plugins on this machine, and `{}` is for the agent on `{}`",
                context.call().operation.written,
                host.node()
            ))
            .advise("if it can run here, give it `executor: central_deployment_agent`"));
        }
        Code::of_operation(context)?.check(context)
    }

    async fn prepare(&self, context: &Context) -> Result<()> {
        Code::of_operation(context)?.ready(context).await.map(drop)
    }
}

#[async_trait]
impl WorkflowHandler for RunTask {
    async fn run(&self, session: &Session, implementation: &Implementation) -> Result<()> {
        let code = Code::of(session.deployment.newest().1, implementation)?;
        Job::of_workflow(session, &code).run(code.ready(session).await?).await.map(drop)
    }
}
