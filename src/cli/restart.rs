//! `ctl restart`

use clap::Args;

use super::{App, options};
use crate::run::Result;

#[derive(Args)]
pub struct Arguments {
    /// Nodes or instances
    #[arg(required = true, value_name = "NODE")]
    nodes: Vec<String>,
    #[command(flatten)]
    run: options::Run,
}

pub async fn run(app: &App, arguments: Arguments) -> Result<()> {
    let store = app.store_to_read()?;
    let id = app.deployment(&store)?;
    app.runner(store, &arguments.run)?.restart(&id, &arguments.nodes).await
}
