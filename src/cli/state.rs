//! `ctl state`: back up, move and re-seal deployments.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use serde_json::json;

use super::app::{key_file, key_source, raise_open_file_limit, working_directory};
use super::{App, arguments, options, secrets};
use crate::blueprint::{Report, counted, quoted};
use crate::run::import::Installed;
use crate::run::{Error, Install, Result};
use crate::state::{Backup, Contents, KeySource, Store};

#[derive(Subcommand)]
pub enum Command {
    /// Write the state to a file, sealed under its key; with -d, one deployment, its children and their secrets
    #[command(after_help = "Example:\n  ctl state export backup.json")]
    Export { file: PathBuf },
    /// Add what an exported file holds, or take over a deployment from Cloudify
    #[command(
        after_help = "Example:\n  ctl state import backup.json\n  ctl state import --from-cfy ~/.cloudify blueprint.yaml"
    )]
    Import(Import),
    /// Seal the state under a new key: CTL_NEW_KEY, else a random one in the key file, else one read from stdin
    #[command(after_help = "Example:\n  ctl state rekey")]
    Rekey,
}

#[derive(Args)]
pub struct Import {
    /// A file from `ctl state export`; with --from-cfy, the blueprint that Cloudify installed
    #[arg(required_unless_present = "from_cfy")]
    file: Option<PathBuf>,
    /// Holds the key of the exported state, if that is not this one's
    #[arg(long, value_name = "FILE", conflicts_with = "from_cfy")]
    key_file: Option<PathBuf>,
    /// Replace deployments, secrets and blueprint names that exist already
    #[arg(long, conflicts_with = "from_cfy")]
    overwrite: bool,
    /// cfy's local storage, or a folder with a Manager's JSON for a deployment and its node instances
    #[arg(long, value_name = "DIR")]
    from_cfy: Option<PathBuf>,
    /// The main file, if the blueprint is a folder or an archive
    #[arg(short = 'n', long, value_name = "NAME", requires = "from_cfy")]
    main_file: Option<String>,
    /// Inputs that Cloudify's files lack, as for `install`
    #[arg(short, long, requires = "from_cfy")]
    inputs: Vec<String>,
    /// Label the deployment
    #[arg(long, alias = "labels", value_name = "KEY=VALUE", requires = "from_cfy")]
    label: Vec<String>,
}

pub async fn run(app: &App, command: Command) -> Result<()> {
    match command {
        Command::Export { file } => export(app, &file),
        Command::Import(import) => match &import.from_cfy {
            Some(folder) => adopt(app, folder, &import).await,
            None => restore(app, &import).await,
        },
        Command::Rekey => rekey(app).await,
    }
}

fn existing_store(app: &App) -> Result<Store> {
    let store = app.store_to_read()?;
    if store.is_new()? { Err(Error::refused(format!("there is no state in {}", app.location()?))) } else { Ok(store) }
}

fn narrow(app: &App, backup: &mut Backup) -> Result<()> {
    match app.named_deployment()? {
        Some(id) if backup.contents().deployments.contains(&id) => Ok(backup.narrow_to(&id)?),
        Some(id) => Err(Error::refused(format!("there is no deployment `{id}`"))),
        None => Ok(()),
    }
}

fn report(app: &App, verb: &str, contents: &Contents, rest: &str) {
    let (deployments, secrets) = (contents.deployments.len(), contents.secrets.len());
    app.printer.note(&format!(
        "{verb} {} and {} {rest}",
        counted(deployments, "deployment"),
        counted(secrets, "secret")
    ));
    if app.printer.is_json {
        app.printer.json(contents);
    }
}

fn export(app: &App, file: &Path) -> Result<()> {
    let store = existing_store(app)?;
    let mut backup = store.export()?;
    narrow(app, &mut backup)?;
    backup.write(file).map_err(|error| Error::Failed(format!("cannot write `{}`: {error}", file.display())))?;
    let rest = format!("to {}, which opens only with the key in {}", file.display(), store.key_source());
    report(app, "Exported", &backup.contents(), &rest);
    Ok(())
}

async fn restore(app: &App, import: &Import) -> Result<()> {
    let file = import.file.clone().unwrap_or_default();
    // State that moves to PostgreSQL was sealed with the key file, and is about to be with CTL_KEY.
    let keys = match &import.key_file {
        Some(path) => vec![KeySource::Text(arguments::read_file(path)?)],
        None => [key_source(), key_file().map(KeySource::File)].into_iter().flatten().collect(),
    };
    let unreadable = |why| Error::refused(format!("cannot import `{}`: {why}", file.display()));
    let mut backup = Backup::read(&file, &keys).map_err(unreadable)?;
    narrow(app, &mut backup)?;

    let (store, contents) = (app.store()?, backup.contents());
    raise_open_file_limit();
    let _locks = contents.deployments.iter().map(|id| store.lock(id, "state import")).collect::<Result<Vec<_>, _>>()?;
    let taken = store.collisions(&backup)?;
    let reasons = [
        ("the state already has the deployment", quoted(&taken.deployments)),
        ("the state has another value for the secret", quoted(&taken.secrets)),
        ("the state has another path for the blueprint", quoted(&taken.blueprints)),
    ];
    let reasons = reasons.into_iter().filter(|(_, names)| !names.is_empty() && !import.overwrite);
    let reasons: Vec<_> = reasons.map(|(what, names)| format!("{what} {names}; `--overwrite` replaces it")).collect();
    if !reasons.is_empty() {
        return Err(Error::Refused(reasons));
    }
    taken.secrets.iter().try_for_each(|name| secrets::warn_of_users(app, &store, name, "overwriting"))?;
    store.import(backup)?;
    store.flush().await?;
    report(app, "Imported", &contents, &format!("from {}", file.display()));
    Ok(())
}

async fn adopt(app: &App, folder: &Path, import: &Import) -> Result<()> {
    let named = app.named_deployment()?;
    let installed = Installed::read(folder, named.as_ref())?;
    for file in &installed.skipped {
        app.printer
            .warning(&format!("skipping `{}`: it holds no deployment, instance, inputs or labels", file.display()));
    }
    let origin = options::Blueprint { path: import.file.clone(), main_file: import.main_file.clone() }.require(app)?;
    let mut report = Report::default();
    let inputs = options::Inputs { inputs: import.inputs.clone() }.read(app, &mut report)?;
    let (id, labels) = (named.unwrap_or_else(|| installed.id.clone()), options::labels(&import.label)?);
    let directory = working_directory();
    let request = Install { origin: Some(origin), inputs, report, labels, directory, ..Install::again(id.clone()) };

    let adopted = app.reader(app.store()?)?.import(request, installed).await?;
    if adopted.lacks_inputs {
        app.printer.warning("Cloudify's files give no inputs, so the blueprint's defaults are taken as installed");
    }
    if !adopted.unfinished.is_empty() {
        let nodes = quoted(&adopted.unfinished);
        app.printer.warning(&format!("Cloudify has not started every instance of {nodes}; `ctl install` would"));
    }
    let instances = counted(adopted.instances, "instance");
    app.printer.note(&format!("Imported {id} with {instances}; run no more of its workflows in Cloudify"));
    if app.printer.is_json {
        app.printer.json(&json!({"deployments": [id]}));
    }
    Ok(())
}

async fn rekey(app: &App) -> Result<()> {
    let store = existing_store(app)?;
    let source = store.key_source().clone();
    let new_key = match (std::env::var("CTL_NEW_KEY"), &source) {
        (Ok(key), _) => Some(key),
        (_, KeySource::Text(_)) => Some(secrets::read_hidden("New key")?),
        _ => None,
    };
    if new_key.as_ref().is_some_and(|key| key.trim().is_empty()) {
        return Err(Error::refused("there is no new key; give it in CTL_NEW_KEY, or on stdin"));
    }
    store.rekey(new_key.as_deref()).await?;
    app.printer.note(&match new_key {
        Some(_) => "Sealed the state under the new key; set CTL_KEY to it from now on".into(),
        None => format!("Sealed the state under a new key in {source}; back that file up"),
    });
    Ok(())
}
