//! `ctl revert`

use clap::Args;

use super::{App, options, outputs};
use crate::run::Result;

#[derive(Args)]
pub struct Arguments {
    /// A run of `ctl history` [default: the last successful install before the newest]
    #[arg(value_name = "N")]
    number: Option<u64>,
    #[command(flatten)]
    run: options::Run,
}

pub async fn run(app: &App, arguments: Arguments) -> Result<()> {
    let store = app.store_to_read()?;
    let id = app.deployment(&store)?;
    let deployment = app.runner(store, &arguments.run)?.revert(&id, arguments.number).await?;
    outputs::summarize(app, &deployment);
    Ok(())
}
