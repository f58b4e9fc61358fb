//! `ctl terraform`

use clap::Args;

use super::{App, options, terminal};
use crate::backend::{is_module_task, run_terraform};
use crate::engine::{Context, Mode};
use crate::run::{Error, Result};
use crate::workflow::install;

#[derive(Args)]
pub struct Arguments {
    /// A Module, or an instance of one
    node: String,
    /// The command for Terraform or OpenTofu, with its arguments
    #[arg(last = true, required = true, value_name = "ARGS")]
    arguments: Vec<String>,
    #[command(flatten)]
    run: options::Run,
}

/// Gives the command's status.
pub async fn run(app: &App, Arguments { node, arguments, run }: Arguments) -> Result<u8> {
    app.printer.keep_events_off_stdout();
    let store = app.store_to_read()?;
    let (id, runner) = (app.deployment(&store)?, app.runner(store, &run)?);
    let find = |session: &crate::engine::Session| {
        let instances = session.named(&node).map_err(|failure| Error::refused(failure.to_string()))?;
        let [instance] = instances.as_slice() else {
            return Err(Error::refused(format!("`{node}` has {} instances; name one of them", instances.len())));
        };
        let mut calls = install::calls(&instance.definition).into_iter();
        match calls.find(|call| is_module_task(call.operation.implementation.task())) {
            Some(call) if instance.record().state.exists() => Ok(call),
            Some(_) => Err(Error::refused(format!("`{node}` is not installed"))),
            None => Err(Error::refused(format!("`{node}` is not a Terraform module"))),
        }
    };
    let work = async |session: &crate::engine::Session, call| {
        let context = Context::new(session, &call, Mode::Run { attempt: 0 })?;
        Ok(terminal::pass_through(async |console| run_terraform(&context, &arguments, console).await).await?)
    };
    runner.run_own_command(&id, "terraform", find, work).await
}
