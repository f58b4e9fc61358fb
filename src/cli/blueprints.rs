//! `ctl blueprints`

use std::path::PathBuf;

use clap::Subcommand;
use serde_json::json;

use super::App;
use crate::run::{Error, Result};
use crate::ui::table;

#[derive(Subcommand)]
pub enum Command {
    /// Name a blueprint's file, folder or archive. The path is read at each install
    #[command(after_help = "Example:\n  ctl blueprints add network ../network")]
    Add { id: String, path: PathBuf },
    /// List the names
    #[command(after_help = "Example:\n  ctl blueprints list --json")]
    List,
    /// Remove a name, and leave the files
    #[command(after_help = "Example:\n  ctl blueprints delete network")]
    Delete { id: String },
}

pub async fn run(app: &App, command: Command) -> Result<()> {
    match command {
        Command::Add { id, path } => {
            // Which file of a folder or an archive is the main one is for each Component to say.
            let unreadable = |error| Error::refused(format!("cannot read `{}`: {error}", path.display()));
            let path = path.metadata().and_then(|_| std::path::absolute(&path)).map_err(unreadable)?;
            let path = path.canonicalize().ok().filter(|_| !path.is_symlink()).unwrap_or(path);
            let store = app.store()?;
            store.name_blueprint(&id, Some(&path))?;
            store.flush().await?;
            app.printer.note(&format!("Named {} {id}", path.display()));
        }
        Command::List => {
            let named = app.store_to_read()?.blueprints()?;
            if app.printer.is_json {
                app.printer.json(&named.iter().map(|(id, path)| json!({"id": id, "path": path})).collect::<Vec<_>>());
            } else if !named.is_empty() {
                app.printer.data(&table::render(
                    &["ID", "PATH"],
                    named.into_iter().map(|(id, path)| vec![id, path.display().to_string()]),
                ));
            }
        }
        Command::Delete { id } => {
            app.loader()?.find_registered(&id)?;
            let store = app.store()?;
            store.name_blueprint(&id, None)?;
            store.flush().await?;
            app.printer.note(&format!("Removed the name {id}"));
        }
    }
    Ok(())
}
