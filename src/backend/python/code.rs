//! Finds the code behind an implementation, and has it ready once in each run.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::OnceCell;

use super::environment::{Builder, Environment, Progress, interpreter, interpreter_for};
use super::fork::Server;
use super::package::{BUILD_FILES, Package, not_a_package};
use crate::blueprint::{Bridging, DeclaredPlugin, DeclaredPlugins, Implementation, official};
use crate::engine::{Context, Level, Session, lock};
use crate::sdk::source::Content;
use crate::sdk::{Error, Result};
use crate::state::{AddedPlugin, Revision, RunId};

pub struct Ready {
    pub environment: Environment,
    pub server: OnceCell<Server>,
}

type Builds = HashMap<(RunId, String), Arc<OnceCell<Result<Arc<Ready>>>>>;

/// A build that failed is not tried again by each instance.
#[derive(Default)]
struct Built(Mutex<Builds>);

/// One task of a plugin.
pub struct Code {
    revision: Arc<Revision>,
    declared: DeclaredPlugins,
    /// The plugin's name in the blueprint.
    pub plugin: String,
    /// A module and a function in it.
    pub task: String,
}

impl Code {
    pub fn of(revision: Arc<Revision>, implementation: &Implementation) -> Result<Code> {
        let (declared, task) = (revision.topology.blueprint.declared_plugins(), implementation.task());
        let known =
            implementation.bridged_plugin().filter(|plugin| declared.contains_key(*plugin)).zip(Bridging::of(task));
        let (plugin, (_, task)) =
            known.ok_or_else(|| Error::fatal(format!("ctl does not support the implementation `{task}`")))?;
        Ok(Code { revision, plugin: plugin.into(), task: task.into(), declared })
    }

    /// An edit to a blueprint's own plugin holds for old instances too, which is how a broken `delete` is mended.
    pub fn of_operation(context: &Context) -> Result<Code> {
        let own = Code::of(context.call().definition.revision.clone(), context.implementation())?;
        let newest = Code::of(context.deployment.newest().1, context.implementation()).ok();
        let is_same = |newest: &Code| {
            newest.declaration().source == own.declaration().source
                && newest.declaration().package == own.declaration().package
        };
        Ok(newest.filter(|newest| is_same(newest) && newest.places().next().is_some()).unwrap_or(own))
    }

    pub fn declaration(&self) -> &DeclaredPlugin {
        &self.declared[&self.plugin]
    }

    pub fn module(&self) -> &str {
        self.task.rsplit_once('.').map_or("", |(module, _)| module)
    }

    /// The plugin itself, or if it has `install: false`, each of the others.
    fn places(&self) -> impl Iterator<Item = (&String, &DeclaredPlugin)> {
        let may_be_any = self.declaration().package.is_none() && self.declaration().source.is_none();
        self.declared.iter().filter(move |(name, plugin)| plugin.has_code() && (may_be_any || **name == self.plugin))
    }

    /// Runs none of the code.
    pub fn check(&self, context: &Context) -> Result<()> {
        for (name, plugin) in self.places() {
            match added(context, plugin)? {
                Some(added) => interpreter_for(added.interpreter.as_deref(), &added.python)?,
                None => interpreter(None)?,
            };
            if let Some(folder) = plugin.folder(name) {
                let files = context.plugin_files(&self.revision, &folder)?;
                if !files.iter().any(|file| BUILD_FILES.contains(&file.path.as_str())) {
                    return Err(not_a_package(&folder));
                }
                context.watch_folder(&folder);
            }
        }
        Ok(())
    }

    pub async fn ready(&self, session: &Session) -> Result<Arc<Ready>> {
        let top_module = self.task.split('.').next().unwrap_or_default();
        let mut last = Err(Error::fatal(format!("there is no code for the plugin `{}`", self.plugin)));
        for (name, plugin) in self.places() {
            let key = (session.run_id.clone(), format!("{name} {plugin:?}"));
            let cell = {
                let cache = session.cache::<Built>();
                let mut builds = lock(&cache.0);
                // `--watch` keeps its caches from round to round, and the code may have been edited.
                builds.retain(|(run, _), _| *run == session.run_id);
                builds.entry(key).or_default().clone()
            };
            let build = async || {
                let environment = self.build(session, name, plugin).await?;
                Ok(Arc::new(Ready { environment, server: OnceCell::new() }))
            };
            let ready = cell.get_or_init(build).await.clone()?;
            if ready.environment.has_module(top_module) {
                return Ok(ready);
            }
            last = Ok(ready);
        }
        last
    }

    async fn build(&self, session: &Session, name: &str, plugin: &DeclaredPlugin) -> Result<Environment> {
        let say = |text: String| session.say(Level::Info, format!("{}: {text}", plugin.describe(name)));
        let progress = Progress { say: &say, cancel: &session.signals().stop };
        if let Some(added) = added(session, plugin)? {
            let builder = Builder::new(interpreter_for(added.interpreter.as_deref(), &added.python)?, progress).await?;
            let load = || {
                Ok(Package {
                    file_name: added.file_name.clone(),
                    bytes: session.environment.store.plugin_source(&added)?,
                })
            };
            return builder.rebuild(&added, load).await;
        }
        let package = match (plugin.folder(name), plugin.source.as_deref().unwrap_or_default()) {
            (Some(folder), _) => {
                let files = session.plugin_files(&self.revision, &folder)?.into_iter();
                Package::of_files(
                    files
                        .map(|file| (file.path, Content { bytes: file.bytes, is_executable: file.is_executable }))
                        .collect(),
                )?
            }
            (None, url) => Package::downloaded(url, session.read_file(url).await?.to_vec()),
        };
        Builder::new(interpreter(None)?, progress).await?.build(&package, &[], &plugin.install_arguments).await
    }
}

/// `None` for a plugin that the blueprint brings itself.
fn added(session: &Session, plugin: &DeclaredPlugin) -> Result<Option<AddedPlugin>> {
    let Some((name, version)) = plugin.package.as_ref().zip(plugin.added.as_ref()) else { return Ok(None) };
    let missing = || {
        Error::fatal(format!("the plugin {name} {version} has been removed"))
            .advise(official::how_to_add(name, version))
    };
    session.environment.store.plugin(name, version)?.map(Some).ok_or_else(missing)
}
