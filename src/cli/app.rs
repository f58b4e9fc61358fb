//! Wires the store, the back ends and the printer together, and finds the deployment that is meant.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use tokio::sync::Semaphore;

use super::options::{Global, Run, Typed};
use crate::blueprint::quoted;
use crate::engine::{Environment, Registry, Remote, Settings, Signals};
use crate::run::{Error, Loader, Result, Runner};
use crate::state::{self, DeploymentId, KeySource, Mask, Server, Store, StoreLocation, Summary};
use crate::ui::{Printer, Verbosity};

pub struct App {
    pub global: Global,
    pub typed: Typed,
    pub environment: Option<super::environment::Environment>,
    pub printer: Arc<Printer>,
    pub mask: Mask,
    pub backends: Registry,
    remote: Arc<Remote>,
    /// Opened once, when it exists.
    store: OnceLock<Store>,
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn own_folder(xdg_variable: &str, under_home: &str) -> Result<PathBuf> {
    let base = variable(xdg_variable)
        .filter(|path| path.is_absolute())
        .or_else(|| Some(std::env::home_dir()?.join(under_home)));
    Ok(base
        .ok_or_else(|| Error::refused(format!("there is no home directory; set HOME or {xdg_variable}")))?
        .join("ctl"))
}

pub fn key_file() -> Result<PathBuf> {
    Ok(own_folder("XDG_CONFIG_HOME", ".config")?.join("key"))
}

pub fn key_source() -> Result<KeySource> {
    match std::env::var("CTL_KEY") {
        Ok(key) if !key.trim().is_empty() => Ok(KeySource::Text(key)),
        Err(std::env::VarError::NotUnicode(_)) => Err(Error::refused("CTL_KEY is not UTF-8 text")),
        _ => Ok(KeySource::File(key_file()?)),
    }
}

fn location(given: Option<&str>) -> Result<StoreLocation> {
    match given.filter(|given| !given.is_empty()) {
        Some(url) if url.starts_with("postgres://") || url.starts_with("postgresql://") => match Server::parse(url) {
            Ok(server) => Ok(StoreLocation::Postgres(server.into())),
            Err(why) => Err(Error::refused(format!("cannot read the URL of the state: {why}"))),
        },
        Some(given) if given.contains("://") => Err(Error::refused("`--state` takes a folder, or a `postgres://` URL")),
        Some(given) => Ok(StoreLocation::Folder(std::path::absolute(given).unwrap_or_else(|_| given.into()))),
        None => Ok(StoreLocation::Folder(own_folder("XDG_STATE_HOME", ".local/state")?)),
    }
}

fn open_to_read(state: Option<&str>) -> Result<Store> {
    Ok(Store::open_to_read(&location(state)?, key_source()?)?)
}

impl App {
    pub fn new(global: Global, typed: Typed, environment: Option<super::environment::Environment>) -> App {
        let mask = Mask::default();
        let backends = crate::backend::registry();
        backends.teach(&mask);
        for key in ["CTL_KEY", "CTL_NEW_KEY"].into_iter().filter_map(std::env::var_os) {
            mask.learn(&key.to_string_lossy());
        }
        // With its user, since a password such as `postgres` is an ordinary word.
        let login = global.state.as_deref().and_then(|url| url.split_once("://")?.1.rsplit_once('@'));
        login.iter().filter(|(login, _)| login.contains(':')).for_each(|(login, _)| mask.learn(login));
        let verbosity = if global.quiet {
            Verbosity::Quiet
        } else if global.verbose {
            Verbosity::Verbose
        } else {
            Verbosity::Normal
        };
        let printer = Arc::new(Printer::new(mask.clone(), global.json, global.show_secrets, verbosity));
        let (mut remote, state) = (Remote::new(global.map.clone()), global.state.clone());
        remote.open_store = Some(Box::new(move || open_to_read(state.as_deref()).map_err(|error| error.to_string())));
        App { remote: remote.into(), global, typed, environment, printer, mask, backends, store: OnceLock::new() }
    }

    pub fn location(&self) -> Result<StoreLocation> {
        location(self.global.state.as_deref())
    }

    /// For a command that changes nothing. It makes no store where there is none.
    pub fn store_to_read(&self) -> Result<Store> {
        if let Some(store) = self.store.get() {
            return Ok(store.clone());
        }
        let store = self.with_secrets(Store::open_to_read(&self.location()?, key_source()?)?)?;
        Ok(if store.is_new()? { store } else { self.store.get_or_init(|| store).clone() })
    }

    pub fn store(&self) -> Result<Store> {
        if let Some(store) = self.store.get() {
            return Ok(store.clone());
        }
        let location = self.location()?;
        let store = self.with_secrets(Store::open(&location, key_source()?)?)?;
        if store.is_new()? {
            self.printer.note(&format!("Keeping state in {location}"));
            if variable("CI").is_some() && matches!(location, StoreLocation::Folder(_)) {
                self.printer.warning(
                    "a CI runner's disk may not last, and ctl would lose track of what it made; \
                     point `--state` at a `postgres://` URL, or at a folder that lasts",
                );
            }
        }
        Ok(self.store.get_or_init(|| store).clone())
    }

    fn with_secrets(&self, store: Store) -> Result<Store> {
        let chosen = self.environment.as_ref().zip(self.named_deployment()?);
        if let Some(secrets) = chosen.and_then(|(environment, id)| environment.secrets_for(id)) {
            store.use_secret_source(Arc::new(secrets));
        }
        Ok(store)
    }

    /// What holds for every run of this command.
    fn new_remote(&self) -> Result<Remote> {
        let (mut remote, environment) = (Remote::new(self.global.map.clone()), self.environment.as_ref());
        let given = self.global.context.clone().or(environment.and_then(|environment| environment.context.clone()));
        remote.is_verbose = self.global.verbose;
        remote.team.context = given.map(|name| Some(name).filter(|name| !name.is_empty())).into();
        remote.team.state =
            self.global.state.clone().filter(|place| !place.is_empty()).map(|place| match self.location() {
                Ok(StoreLocation::Folder(folder)) => folder.to_string_lossy().into(),
                _ => place,
            });
        remote.team.protect =
            self.named_deployment()?.zip(environment.and_then(|environment| environment.protect)).into();
        Ok(remote)
    }

    /// A run that the store's failure has stopped ends with that, not as if it were interrupted.
    pub fn root_cause(&self, error: Error) -> Error {
        self.store.get().and_then(|store| store.failure().get().cloned()).map_or(error, Error::State)
    }

    pub fn loader(&self) -> Result<Loader> {
        if let Some(folder) = self.global.plugin_dir.iter().find(|folder| !folder.is_dir()) {
            return Err(Error::refused(format!("`--plugin-dir` is `{}`, which is not a folder", folder.display())));
        }
        let state = self.global.state.clone();
        let registered = Arc::new(move || Ok(open_to_read(state.as_deref())?.blueprints()?));
        Ok(Loader {
            plugin_folders: self.global.plugin_dir.clone(),
            builtins: self.backends.definitions().collect(),
            remote: self.remote.clone(),
            registered,
        })
    }

    /// A runner for reading deployments.
    pub fn reader(&self, store: Store) -> Result<Runner> {
        let (mask, backends, remote) = (self.mask.clone(), self.backends.clone(), self.new_remote()?.into());
        let environment = Environment {
            store,
            mask,
            backends,
            remote,
            settings: Settings::default(),
            signals: Signals::default(),
            slots: Semaphore::new(1).into(),
        };
        Ok(Runner {
            environment,
            user: self.printer.clone(),
            loader: self.loader()?,
            lock_wait: Default::default(),
            lineage: vec![],
        })
    }

    pub fn runner(&self, store: Store, options: &Run) -> Result<Runner> {
        self.runner_with(store, options, |_| {})
    }

    /// `adjust` adds what only some commands say to their runs.
    pub fn runner_with(&self, store: Store, options: &Run, adjust: impl FnOnce(&mut Remote)) -> Result<Runner> {
        let (mut runner, mut remote) = (self.reader(store)?, self.new_remote()?);
        remote.team.allowed_losses = options.allow_loss.iter().map(|node| node.as_str().into()).collect();
        remote.team.confirmed = Mutex::new(options.confirm.iter().map(|id| id.as_str().into()).collect());
        adjust(&mut remote);
        runner.environment.remote = remote.into();
        runner.lock_wait = options.wait_lock.unwrap_or_default();
        runner.environment.settings = options.settings();
        runner.environment.backends = crate::backend::registry_with(options.address_wait());
        runner.environment.slots = Semaphore::new(options.jobs.into()).into();
        super::signals::listen(runner.environment.signals.clone(), self.printer.clone())?;
        stop_with_the_store(&runner.environment);
        raise_open_file_limit();
        Ok(runner)
    }

    pub fn named_deployment(&self) -> Result<Option<DeploymentId>> {
        match self.global.deployment.as_deref().filter(|id| !id.is_empty()) {
            Some(id) if id.chars().any(char::is_control) || id.len() > 255 => {
                Err(Error::refused("a deployment's id has at most 255 bytes, and no control character"))
            }
            id => Ok(id.map(DeploymentId::from)),
        }
    }

    /// What `install` and `plan` mean without `-d`. An import keeps Cloudify's id, and must not be installed twice.
    pub fn default_id(&self, blueprint: &Path) -> Result<DeploymentId> {
        let (usual, mut all) = (DeploymentId::for_blueprint(blueprint), self.store_to_read()?.summaries()?);
        all.retain(|summary| summary.blueprint == blueprint && (summary.is_imported || summary.id == usual));
        match all.as_slice() {
            [only] => Ok(only.id.clone()),
            [_, ..] if all.iter().all(|summary| summary.id != usual) => Err(Error::refused(format!(
                "several deployments were imported with this blueprint; name one with `-d`: {}",
                quoted(all.iter().map(|summary| &summary.id))
            ))),
            _ => Ok(usual),
        }
    }

    /// The one that `-d` names, or else the only one that was installed from, or in, this folder.
    pub fn deployment(&self, store: &Store) -> Result<DeploymentId> {
        if let Some(id) = self.named_deployment()? {
            return Ok(id);
        }
        let (all, here) = (store.summaries()?, working_directory());
        let mut settings = store.all_settings()?;
        let is_here = |summary: &&Summary| {
            let places = settings.remove(&summary.id).unwrap_or_default().places_of(summary);
            !summary.is_child()
                && places.iter().any(|place| place.installed_in == here || place.blueprint.parent() == Some(&here))
        };
        let ids = |summaries: Vec<&Summary>| quoted(summaries.into_iter().map(|summary| &summary.id));
        match all.iter().filter(is_here).collect::<Vec<_>>() {
            only if only.len() == 1 => Ok(only[0].id.clone()),
            _ if all.is_empty() => Err(Error::refused("nothing is installed")),
            none if none.is_empty() => Err(Error::refused(format!(
                "no deployment was installed from this folder; name one with `-d`: {}",
                ids(all.iter().collect())
            ))),
            several => Err(Error::refused(format!(
                "several deployments were installed from this folder; name one with `-d`: {}",
                ids(several)
            ))),
        }
    }

    /// The deployment that a reading command is about.
    pub fn read_deployment(&self) -> Result<(Runner, Arc<crate::engine::OpenDeployment>)> {
        let store = self.store_to_read()?;
        let id = self.deployment(&store)?;
        let runner = self.reader(store)?;
        let deployment = runner.require(&id)?;
        Ok((runner, deployment))
    }
}

pub fn working_directory() -> PathBuf {
    std::env::current_dir().unwrap_or_default()
}

/// Once nothing can be recorded, nothing new starts. Without its lock, a run must not even go on.
fn stop_with_the_store(environment: &Environment) {
    let (failure, signals) = (environment.store.failure(), environment.signals.clone());
    tokio::spawn(async move {
        let has_lost_lock = matches!(failure.wait().await, state::Error::Disconnected { .. });
        signals.stop.cancel();
        if has_lost_lock {
            signals.abort.cancel();
        }
    });
}

/// Each running script holds pipes, and macOS allows only 256 open files at first.
pub fn raise_open_file_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    const ENOUGH: u64 = 8192;
    let limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < ENOUGH) {
        let _ = setrlimit(
            Resource::Nofile,
            Rlimit { current: Some(limit.maximum.map_or(ENOUGH, |most| most.min(ENOUGH))), ..limit },
        );
    }
}
