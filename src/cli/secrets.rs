//! `ctl secrets`

use std::collections::BTreeMap;
use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};

use clap::Subcommand;
use serde_json::json;

use super::{App, arguments};
use crate::blueprint::{and_suggestion, counted, quoted};
use crate::engine::OpenDeployment;
use crate::run::import::{ExportedSecret, Passphrase};
use crate::run::{Error, Result};
use crate::state::{DeploymentId, SecretRecord, Store};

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
    /// Store the secrets in a file from `cfy secrets export`. If it is encrypted, stdin gives the passphrase
    #[command(after_help = "Example:\n  ctl secrets import secrets.json")]
    Import {
        file: PathBuf,
        /// Only the secrets of this tenant
        #[arg(long, value_name = "NAME")]
        tenant: Option<String>,
        /// Replace secrets that have another value already
        #[arg(long, alias = "override-collisions")]
        overwrite: bool,
    },
}

/// The deployment whose own secrets are meant. A variable that is left set must not change whose they are.
fn owner(app: &App) -> Result<Option<DeploymentId>> {
    let is_named = app.typed.deployment || app.typed.environment && app.environment.is_some();
    Ok(app.named_deployment()?.filter(|_| is_named))
}

fn whose(owner: Option<&DeploymentId>) -> String {
    owner.map(|id| format!(" of deployment {id}")).unwrap_or_default()
}

pub async fn run(app: &App, command: Command) -> Result<()> {
    let owner = owner(app)?;
    let owner = owner.as_ref();
    match command {
        Command::Set { name, value, file } => {
            let value = match (value, file) {
                (Some(value), _) => value,
                (None, Some(file)) => arguments::read_file(&file)?,
                (None, None) => read_value(&name)?,
            };
            check_name(&name)?;
            let store = app.store()?;
            set(app, &store, owner, &name, &value)?;
            store.flush().await?;
            app.printer.note(&format!("Stored the secret {name}{}", whose(owner)));
        }
        Command::Get { name } => {
            let store = app.store_to_read()?;
            let line = line_of(app, &store, owner)?;
            let value = store.find_secret(&line, &name)?.ok_or_else(|| unknown(&store, &line, &name))?;
            let text = if app.printer.is_json { json!({"name": name, "value": value}).to_string() } else { value };
            app.printer.unmasked(text.strip_suffix('\n').unwrap_or(&text));
        }
        Command::List => list(app, owner)?,
        Command::Delete { name } => {
            let store = app.store_to_read()?;
            let has_it = |owner| -> Result<_> { Ok(store.secrets_in(owner)?.iter().any(|secret| secret.name == name)) };
            match owner {
                _ if has_it(owner)? => {}
                Some(id) if has_it(None)? => {
                    return Err(Error::refused(format!(
                        "deployment `{id}` has no secret `{name}` of its own; the store's is deleted with no `-d` or `-e`"
                    )));
                }
                _ => return Err(unknown(&store, &Vec::from_iter(owner.cloned()), &name)),
            }
            if owner.is_none() {
                warn_of_users(app, &store, &name, "deleting")?;
            }
            store.delete_secret_in(owner, &name);
            store.flush().await?;
            app.printer.note(&format!("Deleted the secret {name}{}", whose(owner)));
        }
        Command::Import { file, tenant, overwrite } => {
            import(app, owner, exported(app, &file, tenant)?, overwrite).await?
        }
    }
    Ok(())
}

/// The deployment and its ancestors. It need not be installed.
fn line_of(app: &App, store: &Store, owner: Option<&DeploymentId>) -> Result<Vec<DeploymentId>> {
    let Some(id) = owner else { return Ok(Vec::new()) };
    let found = OpenDeployment::load(store, &app.mask, id)?;
    Ok(found.map_or_else(|| Ok([id.clone()].into()), |found| found.line())?.to_vec())
}

/// A deployment's own come first.
fn list(app: &App, owner: Option<&DeploymentId>) -> Result<()> {
    let store = app.store_to_read()?;
    let own = owner.map(|id| store.secrets_in(Some(id))).transpose()?.unwrap_or_default();
    let all =
        own.into_iter().map(|secret| (secret, owner)).chain(store.secrets()?.into_iter().map(|secret| (secret, None)));
    if app.printer.is_json {
        let describe = |(secret, owner): (SecretRecord, _)| json!({"name": secret.name, "updated": secret.updated, "deployment": owner});
        app.printer.json(&all.map(describe).collect::<Vec<_>>());
    } else {
        all.for_each(|(secret, owner)| app.printer.data(&format!("{}{}", secret.name, whose(owner))));
    }
    Ok(())
}

/// Names and values, all checked before any is stored.
fn exported(app: &App, file: &Path, tenant: Option<String>) -> Result<BTreeMap<String, String>> {
    let mut secrets = ExportedSecret::read_all(file)?;
    secrets.retain(|secret| tenant.is_none() || secret.tenant_name == tenant);
    if let Some(tenant) = tenant.filter(|_| secrets.is_empty()) {
        return Err(Error::refused(format!("`{}` has no secret of the tenant `{tenant}`", file.display())));
    }
    let is_encrypted = secrets.iter().any(|secret| secret.encrypted);
    let passphrase = is_encrypted.then(|| read_hidden("Passphrase")).transpose()?;
    if passphrase.as_deref() == Some("") {
        return Err(Error::refused(format!("`{}` is encrypted; give its passphrase on stdin", file.display())));
    }
    let (passphrase, mut values) = (passphrase.as_deref().map(Passphrase::new), BTreeMap::new());
    for secret in &secrets {
        let name = &secret.key;
        check_name(name)?;
        let Some(value) = secret.value(passphrase.as_ref())? else {
            app.printer.warning(&format!("skipping `{name}`: the file has no value for it"));
            continue;
        };
        if values.insert(name.clone(), value.clone()).is_some_and(|other| other != value) {
            return Err(Error::refused(format!("several tenants have a secret `{name}`; choose one with `--tenant`")));
        }
    }
    Ok(values)
}

async fn import(
    app: &App,
    owner: Option<&DeploymentId>,
    values: BTreeMap<String, String>,
    overwrite: bool,
) -> Result<()> {
    let store = app.store()?;
    let mut count = 0;
    for (name, value) in values {
        if !overwrite && store.secret_in(owner, &name)?.is_some_and(|before| before != value) {
            app.printer.warning(&format!("keeping the other value that `{name}` has here; `--overwrite` replaces it"));
            continue;
        }
        set(app, &store, owner, &name, &value)?;
        count += 1;
    }
    store.flush().await?;
    app.printer.note(&format!("Imported {}", counted(count, "secret")));
    Ok(())
}

fn check_name(name: &str) -> Result<()> {
    if name.is_empty() || name.chars().any(char::is_control) {
        return Err(Error::refused("a secret's name cannot be empty, or hold a control character"));
    }
    Ok(())
}

fn set(app: &App, store: &Store, owner: Option<&DeploymentId>, name: &str, value: &str) -> Result<()> {
    if owner.is_some_and(|id| store.is_external_secret(std::slice::from_ref(id), name)) {
        app.printer.warning(&format!("the environment gives `{name}` itself, so this value is read only without `-e`"));
    }
    if owner.is_none() && store.secret(name)?.is_some_and(|before| before != value) {
        warn_of_users(app, store, name, "overwriting")?;
    }
    Ok(store.save_secret_in(owner, name, value)?)
}

fn read_value(name: &str) -> Result<String> {
    let missing =
        || Error::refused(format!("stdin gave no value; for an empty secret, run `ctl secrets set {name} ''`"));
    Some(read_hidden(&format!("Value of {name}"))?).filter(|text| !text.is_empty()).ok_or_else(missing)
}

/// From stdin, and at a terminal without an echo.
pub fn read_hidden(prompt: &str) -> Result<String> {
    let read = if std::io::stdin().is_terminal() {
        let terminal = console::Term::stderr();
        terminal.write_str(&format!("{prompt}: ")).and_then(|()| terminal.read_secure_line())
    } else {
        let mut bytes = Vec::new();
        let not_text = || std::io::Error::other("it is not UTF-8 or UTF-16 text");
        std::io::stdin().read_to_end(&mut bytes).and_then(|_| crate::yaml::decode(&bytes).ok_or_else(not_text))
    };
    let text = read.map_err(|error| Error::refused(format!("cannot read stdin: {error}")))?;
    Ok(without_line_end(&text).into())
}

/// A key or a certificate needs its final newline; a password that was echoed does not.
pub fn without_line_end(text: &str) -> &str {
    let line = text.strip_suffix('\n').map(|line| line.strip_suffix('\r').unwrap_or(line));
    line.filter(|line| !line.contains('\n')).unwrap_or(text)
}

pub fn warn_of_users(app: &App, store: &Store, name: &str, verb: &str) -> Result<()> {
    let users = store.secret_users(name)?;
    if !users.is_empty() {
        app.printer.warning(&format!("{verb} the secret `{name}`, which is used by {}", quoted(users)));
    }
    Ok(())
}

fn unknown(store: &Store, line: &[DeploymentId], name: &str) -> Error {
    let known = store.secret_names_for(line).unwrap_or_default();
    let help = and_suggestion(name, known.iter().map(String::as_str));
    Error::refused(format!("there is no secret `{name}`{help}"))
}
