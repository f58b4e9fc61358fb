//! `ctl plan`

use clap::Args;

use super::install::Target;
use super::{App, Ending};
use crate::run::Result;

#[derive(Args)]
pub struct Arguments {
    /// Exit with status 3 if there is anything to do
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    target: Target,
}

pub(super) async fn run(app: &App, arguments: Arguments) -> Result<Ending> {
    app.printer.keep_events_off_stdout();
    let request = arguments.target.request(app)?;
    let plan = arguments
        .target
        .runner(app, app.store_to_read()?)?
        .plan_taking_over(request, &arguments.target.take_over())
        .await?;
    crate::ui::plan::show(&app.printer, &plan);
    let has_work = plan.changes().next().is_some() || plan.has_new_values;
    Ok(if arguments.check && has_work { Ending::Found } else { Ending::Done })
}
