//! `ctl state`: back up, move and re-seal deployments.

use super::App;
use crate::run::Result;

#[derive(clap::Subcommand)]
pub enum Command {}

pub async fn run(_app: &App, command: Command) -> Result<()> {
    match command {}
}
