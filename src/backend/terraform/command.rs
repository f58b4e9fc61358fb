//! A command of the user's own, such as `state rm`, on a module as it stands.

use super::keeper::Listener;
use super::lifecycle::open;
use super::module::Module;
use super::publish;
use super::record::Record;
use crate::engine::{Context, Level};
use crate::sdk::console::Console;
use crate::sdk::{Error, Result};

/// The commands that take variables.
const WITH_VARIABLES: [&str; 6] = ["plan", "apply", "destroy", "import", "refresh", "console"];

struct Relay<'a>(&'a mut (dyn FnMut(Level, &[u8]) -> bool + Send));

impl Listener for Relay<'_> {
    /// A reader that has gone must not cut the command short.
    fn output(&mut self, level: Level, bytes: &[u8]) {
        (self.0)(level, bytes);
    }
}

/// Gives its exit status.
pub async fn run(context: &Context, arguments: &[String], console: Console<'_>) -> Result<u8> {
    let record = Record::of(context)?;
    let module = Module::standing(context, &record).await?;
    let mut workspace = open(context, record, module).await?;
    let mut arguments = arguments.to_vec();
    if arguments.first().is_some_and(|command| WITH_VARIABLES.contains(&command.as_str())) {
        arguments.splice(1..1, workspace.variable_options());
    }
    let (before, applied) = (workspace.site.record.published.clone(), workspace.site.record.applied.clone());
    workspace.claim().await?;
    let invocation = workspace.invocation(arguments);
    let status = workspace.keep(invocation, None, Some(console.input), &mut Relay(console.output)).await?;
    let state = workspace.settle().await?;
    if workspace.site.record.published == before {
        workspace.site.record.applied = applied;
        workspace.site.record.amend(context)?;
    } else {
        publish::secrets(context, &workspace.module.settings, state.as_ref()).await?;
    }
    status.and_then(|status| status.try_into().ok()).ok_or_else(|| Error::failed("a signal ended Terraform"))
}
