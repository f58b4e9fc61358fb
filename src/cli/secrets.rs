//! `ctl secrets`

use std::io::IsTerminal;
use std::path::PathBuf;

use clap::Subcommand;
use serde_json::json;

use super::{App, arguments};
use crate::blueprint::{quoted, suggestion};
use crate::engine::Live;
use crate::run::{Error, Result};
use crate::state::Store;

#[derive(Subcommand)]
pub enum Command {
    /// Store a secret. Without VALUE or --file it is read from stdin; a single line loses its newline
    #[command(after_help = "Example:\n  ctl secrets set db_password < password.txt")]
    Set {
        name: String,
        /// Other users of this machine can see a value that is given here
        #[arg(conflicts_with = "file", allow_hyphen_values = true)]
        value: Option<String>,
        /// Take the value from a file, exactly
        #[arg(short, long)]
        file: Option<PathBuf>,
    },
    /// Print a secret
    #[command(after_help = "Example:\n  ctl secrets get db_password")]
    Get { name: String },
    /// List the secrets' names
    #[command(after_help = "Example:\n  ctl secrets list --json")]
    List,
    /// Delete a secret
    #[command(after_help = "Example:\n  ctl secrets delete db_password")]
    Delete { name: String },
}

pub async fn run(app: &App, command: Command) -> Result<()> {
    match command {
        Command::Set { name, value, file } => {
            let value = match (value, file) {
                (Some(value), _) => value,
                (None, Some(file)) => arguments::read_file(&file)?,
                (None, None) => read_stdin(&name)?,
            };
            let store = app.store()?;
            set(app, &store, &name, &value)?;
            store.flush().await?;
            app.printer.note(&format!("Stored the secret {name}"));
        }
        Command::Get { name } => {
            let store = app.store_to_read()?;
            let value =
                Live::blank(&store, &app.mask, &"".into()).secret(&name)?.ok_or_else(|| unknown(&store, &name))?;
            let text = if app.printer.is_json { json!({"name": name, "value": value}).to_string() } else { value };
            app.printer.unmasked(text.strip_suffix('\n').unwrap_or(&text));
        }
        Command::List if app.printer.is_json => app.printer.json(&app.store_to_read()?.secrets()?),
        Command::List => app.store_to_read()?.secrets()?.iter().for_each(|secret| app.printer.data(&secret.name)),
        Command::Delete { name } => {
            let store = app.store_to_read()?;
            if store.secrets()?.iter().all(|secret| secret.name != name) {
                return Err(unknown(&store, &name));
            }
            warn_of_users(app, &store, &name, "deleting")?;
            store.delete_secret(&name);
            store.flush().await?;
            app.printer.note(&format!("Deleted the secret {name}"));
        }
    }
    Ok(())
}

fn set(app: &App, store: &Store, name: &str, value: &str) -> Result<()> {
    if name.is_empty() || name.chars().any(char::is_control) {
        return Err(Error::refused("a secret's name cannot be empty, or hold a control character"));
    }
    if store.secret(name)?.is_some_and(|before| before != value) {
        warn_of_users(app, store, name, "overwriting")?;
    }
    Ok(store.save_secret(name, value)?)
}

fn read_stdin(name: &str) -> Result<String> {
    let read = if std::io::stdin().is_terminal() {
        let terminal = console::Term::stderr();
        terminal.write_str(&format!("Value of {name}: ")).and_then(|()| terminal.read_secure_line())
    } else {
        std::io::read_to_string(std::io::stdin())
    };
    let text = read.map_err(|error| Error::refused(format!("cannot read the value from stdin: {error}")))?;
    if text.is_empty() {
        return Err(Error::refused(format!(
            "stdin gave no value; for an empty secret, run `ctl secrets set {name} ''`"
        )));
    }
    // A key or a certificate needs its final newline; a password that was echoed does not.
    let line = text.strip_suffix('\n').map(|line| line.strip_suffix('\r').unwrap_or(line));
    Ok(line.filter(|line| !line.contains('\n')).unwrap_or(&text).into())
}

fn warn_of_users(app: &App, store: &Store, name: &str, verb: &str) -> Result<()> {
    let users = store.secret_users(name)?;
    if !users.is_empty() {
        app.printer.warning(&format!("{verb} the secret `{name}`, which is used by {}", quoted(users)));
    }
    Ok(())
}

fn unknown(store: &Store, name: &str) -> Error {
    let known = store.secrets().unwrap_or_default();
    let help = suggestion(name, known.iter().map(|secret| secret.name.as_str()));
    Error::refused(format!("there is no secret `{name}`{}", help.map(|help| format!("; {help}")).unwrap_or_default()))
}
