//! `ctl plugins`

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::App;
use crate::backend::python::{self, Addition, Locked, Progress};
use crate::blueprint::quoted;
use crate::engine::{self, Remote, Signals, decode};
use crate::run::{Error, Result};
use crate::state::package_key;
use crate::ui::table;

#[derive(Subcommand)]
pub enum Command {
    /// Build a plugin's environment, and record it for every blueprint that imports it. This runs its code
    #[command(after_help = "Example:\n  ctl plugins add cloudify-aws-plugin==3.1.7 --yaml plugin.yaml")]
    Add(Add),
    /// List the added plugins, and the deployments that use each
    #[command(after_help = "Example:\n  ctl plugins list --json")]
    List,
    /// Remove a plugin that no deployment uses
    #[command(after_help = "Example:\n  ctl plugins remove cloudify-aws-plugin==3.1.7")]
    Remove {
        #[arg(value_name = "NAME[==VERSION]")]
        plugin: String,
    },
    /// Write every plugin's source and exact libraries to a file, for `plugins add --from`
    #[command(after_help = "Example:\n  ctl plugins lock")]
    Lock {
        #[arg(default_value = "ctl-plugins.lock")]
        file: PathBuf,
    },
}

#[derive(Args)]
pub struct Add {
    /// A folder; the path or URL of a zip, tar, wheel or wagon; or a PyPI requirement with a version
    #[arg(required_unless_present = "from")]
    source: Option<String>,
    /// Add exactly the plugins of a file from `plugins lock`
    #[arg(long, value_name = "FILE", conflicts_with_all = ["source", "yaml", "with"])]
    from: Option<PathBuf>,
    /// The plugin's definitions [default: each plugin*.yaml at the source's top]
    #[arg(long, value_name = "FILE_OR_URL")]
    yaml: Vec<String>,
    /// Replace the plugin's requirement of that name, or add one
    #[arg(long, value_name = "REQUIREMENT")]
    with: Vec<String>,
    /// The interpreter [default: CTL_PYTHON, else python3]
    #[arg(long, value_name = "PROGRAM")]
    python: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct LockFile {
    plugins: Vec<Locked>,
}

pub async fn run(app: &App, command: Command) -> Result<()> {
    match command {
        Command::Add(arguments) => add(app, arguments).await,
        Command::List => list(app),
        Command::Remove { plugin } => remove(app, &plugin).await,
        Command::Lock { file } => lock(app, &file),
    }
}

/// Nothing has been recorded when a build fails.
fn refusal(error: engine::Error) -> Error {
    if error.is_interrupted() { Error::Interrupted } else { Error::refused(error.to_string()) }
}

fn folder_of(file: &Path) -> PathBuf {
    let full = crate::blueprint::normalized(&super::app::working_directory().join(file));
    full.parent().unwrap_or(&full).into()
}

async fn add(app: &App, arguments: Add) -> Result<()> {
    let (signals, remote) = (Signals::default(), Remote::new(app.global.map.clone()));
    super::signals::listen(signals.clone(), app.printer.clone())?;
    let say = |text: String| app.printer.note(&text);
    let (progress, python) = (Progress { say: &say, cancel: &signals.stop }, arguments.python.as_deref());
    let mut additions = Vec::new();
    if let Some(source) = &arguments.source {
        additions.push(
            python::add(source, &arguments.yaml, &arguments.with, python, &remote, progress).await.map_err(refusal)?,
        );
    }
    if let Some(file) = &arguments.from {
        for locked in read_lock(file)?.plugins {
            additions
                .push(python::add_locked(locked, &folder_of(file), python, &remote, progress).await.map_err(refusal)?);
        }
    }
    let store = app.store()?;
    for Addition { plugin, source, warnings } in additions {
        store.save_plugin(&plugin, &source)?;
        store.flush().await?;
        warnings.iter().for_each(|warning| app.printer.warning(warning));
        app.printer.note(&format!("Added {} {}", plugin.name, plugin.version));
    }
    Ok(())
}

fn read_lock(file: &Path) -> Result<LockFile> {
    let unreadable = |why: String| Error::refused(format!("cannot read `{}`: {why}", file.display()));
    let bytes = std::fs::read(file).map_err(|error| unreadable(error.to_string()))?;
    let text = crate::yaml::decode(&bytes).ok_or_else(|| unreadable("it is not UTF-8 or UTF-16 text".into()))?;
    let value = serde_json::from_str(&text).map_err(|error| unreadable(error.to_string()))?;
    decode("the lock", &value).map_err(|failure| unreadable(failure.to_string()))
}

fn list(app: &App) -> Result<()> {
    let plugins = app.reader(app.store_to_read()?)?.plugins_in_use()?;
    if app.printer.is_json {
        let described = plugins.iter().map(|(plugin, users)| {
            json!({"name": plugin.name, "version": plugin.version, "source": plugin.source, "python": plugin.python, "deployments": users})
        });
        app.printer.json(&described.collect::<Vec<_>>());
    } else if !plugins.is_empty() {
        let rows = plugins.into_iter().map(|(plugin, users)| {
            let users: Vec<_> = users.iter().map(ToString::to_string).collect();
            vec![plugin.name, plugin.version, plugin.python, users.join(", "), plugin.source]
        });
        app.printer.data(&table::render(&["NAME", "VERSION", "PYTHON", "DEPLOYMENTS", "SOURCE"], rows));
    }
    Ok(())
}

async fn remove(app: &App, wanted: &str) -> Result<()> {
    let (name, version) = wanted.split_once("==").map_or((wanted, None), |(name, version)| (name, Some(version)));
    let mut plugins = app.reader(app.store_to_read()?)?.plugins_in_use()?;
    plugins.retain(|(plugin, _)| {
        package_key(&plugin.name) == package_key(name) && version.is_none_or(|own| own == plugin.version)
    });
    if plugins.is_empty() {
        return Err(Error::refused(format!("`{wanted}` has not been added; `ctl plugins list` shows what has")));
    }
    if let Some((plugin, users)) = plugins.iter().find(|(_, users)| !users.is_empty()) {
        return Err(Error::refused(format!(
            "{} {} is used by {}, which could not be uninstalled without it",
            plugin.name,
            plugin.version,
            quoted(users)
        )));
    }
    let store = app.store()?;
    for (plugin, _) in plugins {
        store.remove_plugin(&plugin.name, &plugin.version);
        store.flush().await?;
        app.printer.note(&format!("Removed {} {}", plugin.name, plugin.version));
    }
    Ok(())
}

fn lock(app: &App, file: &Path) -> Result<()> {
    let plugins: Vec<_> =
        app.store_to_read()?.plugins()?.into_iter().map(|plugin| Locked::of(plugin, &folder_of(file))).collect();
    // The wrong store would otherwise empty a team's file.
    if plugins.is_empty() {
        return Err(Error::refused("no plugin has been added, so there is nothing to lock"));
    }
    let text = format!("{:#}\n", json!(LockFile { plugins }));
    std::fs::write(file, text)
        .map_err(|error| Error::refused(format!("cannot write `{}`: {error}", file.display())))?;
    app.printer.note(&format!("Wrote {0}; `ctl plugins add --from {0}` adds the same", file.display()));
    Ok(())
}
