//! A workflow that is a script.

use async_trait::async_trait;
use serde_json::Value;

use crate::blueprint::Implementation;
use crate::engine::{Session, WorkflowHandler};
use crate::scripting::script::{Language, Script, local};
use crate::sdk::{Error, Result};

/// Runs the script on this machine, as Python whatever its name.
pub struct RunWorkflow;

#[async_trait]
impl WorkflowHandler for RunWorkflow {
    async fn run(&self, session: &Session, implementation: &Implementation) -> Result<()> {
        let named = session.parameters.get("script_path").and_then(Value::as_str);
        let script = match (implementation, named) {
            (Implementation::Inline(text), _) => Script::inline(text),
            (Implementation::Script(path), _) => Script::file(path, &session.read_file(path).await?),
            (_, Some(path)) => Script::file(path, &session.read_file(path).await?),
            (_, None) => return Err(Error::fatal("the workflow has no `script_path`")),
        };
        local::run_workflow(session, &Script { language: Language::Python, ..script }).await
    }
}
