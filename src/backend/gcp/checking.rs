//! `check_status` and `check_drift`, which the plugin's types do not map. Both see what a plan would.

use async_trait::async_trait;
use serde_json::{Value, json};

use super::context::{GcpContext, TaskIndex};
use super::resource;
use crate::engine::{Context, FieldDiff, Handler, Mode, Preview};
use crate::sdk::{Error, Result};
use crate::workflow::converge::Change;
use crate::workflow::{install, operation};

pub const STATUS: &str = "cloudify_gcp.checks.check_status";
pub const DRIFT: &str = "cloudify_gcp.checks.check_drift";

/// The task for the operation `name`.
pub fn task_for(name: &str) -> Option<&'static str> {
    [(operation::CHECK_STATUS, STATUS), (operation::CHECK_DRIFT, DRIFT)]
        .into_iter()
        .find_map(|(operation, task)| (operation == name).then_some(task))
}

/// Either check.
pub struct Check(pub TaskIndex);

#[async_trait]
impl Handler for Check {
    async fn run(&self, context: &Context) -> Result<Value> {
        let Preview { change, mut diffs, .. } = self.preview(context).await?;
        diffs.retain(|diff| diff.old.is_some() || diff.new.is_some());
        if context.task() == DRIFT {
            let sides = |diff: FieldDiff| (diff.path, json!({"expected": diff.new, "actual": diff.old}));
            return Ok(if diffs.is_empty() { Value::Null } else { diffs.into_iter().map(sides).collect() });
        }
        if change == Change::None {
            return Ok(Value::Null);
        }
        let describe = |diff: &FieldDiff| match diff.old.as_ref().and_then(Value::as_str) {
            Some("(missing)") => format!("{} is missing", diff.path),
            Some(status) if diff.path == "status" => format!("it is in state {status}"),
            _ => format!("`{}` differs", diff.path),
        };
        let error = Error::fatal("it is not as the blueprint has it").advise("`ctl plan` shows how");
        Err(if diffs.is_empty() {
            error
        } else {
            error.because(diffs.iter().map(describe).collect::<Vec<_>>().join(", "))
        })
    }
}

impl Check {
    /// Of all the instance's own steps and links that have run.
    async fn preview(&self, context: &Context) -> Result<Preview> {
        let (record, mut whole) = (context.this().record(), Preview::default());
        for call in install::calls(&context.call().definition) {
            let task = call.operation.implementation.task();
            let Some(handler) = (self.0.handler)(task) else { continue };
            let reconciler = if call.link.is_some() { handler.link_check() } else { handler.reconciler() };
            let Some(reconciler) = reconciler.filter(|_| record.applied.steps.contains_key(&call.key)) else {
                continue;
            };
            let step = Context::new(context, &call, Mode::Preview(Default::default()))?;
            let mut preview = reconciler.diff(&step).await?.unwrap_or_default();
            if let Some(kind) = (self.0.creates)(task) {
                resource::check_external(&GcpContext::new(&step, self.0).await?, kind, &mut preview).await?;
            }
            whole.change = whole.change.max(preview.change);
            whole.diffs.extend(preview.diffs);
            if whole.change == Change::Replace {
                break;
            }
        }
        Ok(whole)
    }
}
