//! `ctl plan`

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::install::{CHOICES_OF_AN_INSTALL, Target};
use super::{App, Ending};
use crate::run::{Outline, PlanOf, Result};
use crate::ui::{markdown, plan};

#[derive(Args)]
pub struct Arguments {
    /// Exit with status 3 if there is anything to do
    #[arg(long)]
    check: bool,
    /// Also save it, sealed, for `install --plan`
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// How to print it
    #[arg(long, value_enum, default_value_t, conflicts_with = "json")]
    format: Format,
    /// Have Ansible check what each playbook that is to run would change on its hosts
    #[arg(long, conflicts_with_all = ["out", "uninstall", "revert"])]
    playbooks: bool,
    /// Show what `uninstall` would delete, keep and release
    #[arg(long, conflicts_with_all = CHOICES_OF_AN_INSTALL, conflicts_with_all = ["out", "revert"])]
    uninstall: bool,
    /// Show what `revert` would do
    #[arg(long, value_name = "N", num_args = 0..=1, conflicts_with_all = CHOICES_OF_AN_INSTALL)]
    revert: Option<Option<u64>>,
    #[command(flatten)]
    pub target: Target,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    #[default]
    Text,
    /// For a pull request
    Markdown,
}

async fn outline(app: &App, arguments: &Arguments) -> Result<Outline> {
    let (target, out) = (&arguments.target, arguments.out.as_deref());
    let planned = if arguments.uninstall || arguments.revert.is_some() {
        let store = app.store_to_read()?;
        let (id, runner) = (app.deployment(&store)?, target.runner(app, store)?);
        let Some(number) = arguments.revert else { return runner.plan_removal(&id, app.printer.censor()) };
        runner.plan_of(PlanOf::Revert(&id, number), out).await?
    } else {
        let request = target.request(app)?;
        // A saved plan is sealed under the store's key, so there must be a store.
        let store = if out.is_some() { app.store()? } else { app.store_to_read()? };
        let runner = target.runner_with(app, store, |remote| remote.checks_playbooks = arguments.playbooks)?;
        runner.plan_of(PlanOf::Install(&request, &target.options(app)), out).await?
    };
    Ok(Outline::of(&planned, app.printer.censor(), usize::MAX))
}

pub(super) async fn run(app: &App, arguments: Arguments) -> Result<Ending> {
    app.printer.keep_events_off_stdout();
    let outline = outline(app, &arguments).await?;
    match arguments.format {
        Format::Markdown => app.printer.unmasked(&markdown::of_plan(&outline)),
        Format::Text => plan::show_outline(&app.printer, &outline),
    }
    if let Some(file) = &arguments.out {
        app.printer.note(&format!("Saved the plan; `ctl install --plan {}` applies it", file.display()));
    }
    Ok(if arguments.check && outline.has_work() { Ending::Found } else { Ending::Done })
}
