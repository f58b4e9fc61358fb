//! `ctl uninstall`

use clap::Args;

use super::{App, arguments, options};
use crate::blueprint::Report;
use crate::run::{Error, Result, Uninstall};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    inputs: options::Inputs,
    /// Go on past failures; what could not be deleted stays listed as left over
    #[arg(long)]
    ignore_failure: bool,
    /// Drop the record, and touch nothing that the deployment made
    #[arg(long, conflicts_with = "ignore_failure")]
    forget: bool,
    #[command(flatten)]
    run: options::Run,
}

pub async fn run(app: &App, arguments: Arguments) -> Result<()> {
    let store = app.store_to_read()?;
    let id = app.deployment(&store)?;
    if arguments.forget {
        app.runner(store, &arguments.run)?.forget(&id).await?;
        app.printer.note(&format!("Forgot {id}; what it made is untouched"));
        return Ok(());
    }
    let mut report = Report::default();
    let inputs = arguments::read("-i", &arguments.inputs.inputs, &mut report, &app.mask)?;
    let request = Uninstall { id, inputs, report, ignore_failure: arguments.ignore_failure };
    let outcome = app.runner(store, &arguments.run)?.uninstall(request).await;
    if matches!(outcome, Err(Error::Steps(_))) && !arguments.ignore_failure {
        app.printer.note(
            "help: mend the cause, and run `ctl uninstall` again. `--ignore-failure` removes all that it can, and \
             `--forget` drops the record and touches nothing",
        );
    }
    outcome
}
