//! `ctl completions` and `ctl man`

use std::path::PathBuf;

use clap::{Args, CommandFactory};

use super::{App, Cli};
use crate::run::{Error, Result};

#[derive(Args)]
pub struct Completions {
    shell: clap_complete::Shell,
}

#[derive(Args)]
pub struct Man {
    /// The folder to write them into
    folder: PathBuf,
}

pub fn completions(app: &App, arguments: &Completions) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut Cli::command(), "ctl", &mut script);
    app.printer.unmasked(String::from_utf8_lossy(&script).trim_end());
    Ok(())
}

pub fn man(app: &App, Man { folder }: &Man) -> Result<()> {
    let written = std::fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(Cli::command(), folder));
    written.map_err(|error| Error::Failed(format!("cannot write into `{}`: {error}", folder.display())))?;
    app.printer.note(&format!("Wrote the man pages into {}", folder.display()));
    Ok(())
}
