//! `ctl install`

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use clap::Args;

use super::app::{App, working_directory};
use super::{options, outputs};
use crate::blueprint::names::PARENT_LABEL;
use crate::blueprint::{NodeId, Report};
use crate::engine::Remote;
use crate::run::{Error, Install, InstallOptions, Result, Runner, SavedPlan};
use crate::state::Store;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    pub target: Target,
    /// Stay, and install again each time that a file which the blueprint uses is saved
    #[arg(short, long, help_heading = None)]
    watch: bool,
    /// Apply a file from `plan --out`, and nothing else. It is refused if anything has changed since
    #[arg(long, value_name = "FILE", help_heading = None, conflicts_with = "watch", conflicts_with_all = CHOICES_OF_AN_INSTALL)]
    plan: Option<PathBuf>,
    /// If the install fails, go back to the last one that did not. The status is still 1
    #[arg(long, help_heading = None, conflicts_with = "watch")]
    revert_on_failure: bool,
}

/// The options that a saved plan, a revert or an uninstall has no use for.
pub const CHOICES_OF_AN_INSTALL: [&str; 12] = [
    "path",
    "main_file",
    "inputs",
    "unset",
    "label",
    "parent",
    "only",
    "exclude",
    "replace",
    "take_over",
    "bridge",
    "refresh",
];

/// What `install` and `plan` are asked to reach.
#[derive(Args, Clone)]
pub struct Target {
    #[command(flatten)]
    pub blueprint: options::Blueprint,
    #[command(flatten)]
    pub inputs: options::Inputs,
    /// Drop this stored input, so that its default holds
    #[arg(long, value_name = "NAME")]
    unset: Vec<String>,
    /// Label the deployment
    #[arg(long, alias = "labels", value_name = "KEY=VALUE")]
    label: Vec<String>,
    /// The deployment that `get_environment_capability` reads
    #[arg(long, value_name = "ID")]
    parent: Option<String>,
    /// Only this node, with what it depends on
    #[arg(long, value_name = "NODE")]
    only: Vec<String>,
    /// Leave out this node, and what depends on it
    #[arg(long, value_name = "NODE")]
    exclude: Vec<String>,
    /// Uninstall and install this node again, changed or not
    #[arg(long, value_name = "NODE")]
    replace: Vec<String>,
    /// Let this node take its resources from another deployment that gives them other values
    #[arg(long, value_name = "NODE")]
    take_over: Vec<String>,
    /// Let this real plugin run new nodes, even those that ctl has a back end for
    #[arg(long, value_name = "PLUGIN")]
    bridge: Vec<String>,
    /// Fetch remote imports, scripts, archives and chart versions again, and take the newest added plugins
    #[arg(long)]
    refresh: bool,
    /// Do not ask servers and clouds about nodes that are as they were last installed
    #[arg(long)]
    pub(super) no_drift: bool,
    #[command(flatten)]
    pub(super) run: options::Run,
}

fn nodes(names: &[String]) -> Vec<NodeId> {
    names.iter().map(|name| name.as_str().into()).collect()
}

/// An install of all of a blueprint, with no option but these.
pub fn request(app: &App, blueprint: &options::Blueprint, inputs: &options::Inputs) -> Result<Install> {
    let (origin, named) = (blueprint.find(app)?, app.named_deployment()?);
    let id = match (&named, &origin) {
        (Some(id), _) => id.clone(),
        (None, Some(origin)) => app.default_id(&origin.path)?,
        (None, None) => return Err(options::Blueprint::missing()),
    };
    let mut report = Report::default();
    let inputs = inputs.read(app, &mut report)?;
    let directory = working_directory();
    Ok(Install { origin, is_default_id: named.is_none(), inputs, report, directory, ..Install::again(id) })
}

impl Target {
    pub fn runner(&self, app: &App, store: Store) -> Result<Runner> {
        self.runner_with(app, store, |_| {})
    }

    pub fn runner_with(&self, app: &App, store: Store, adjust: impl FnOnce(&mut Remote)) -> Result<Runner> {
        let mut runner = app.runner_with(store, &self.run, |remote| {
            remote.skips_drift = self.no_drift;
            remote.bridged.clone_from(&self.bridge);
            adjust(remote);
        })?;
        (runner.environment.settings.refresh, runner.environment.settings.replace) =
            (self.refresh, nodes(&self.replace));
        Ok(runner)
    }

    pub fn options(&self, app: &App) -> InstallOptions {
        let (take_over, unset) = (nodes(&self.take_over), self.unset.clone());
        InstallOptions { take_over, unset, has_all_inputs: app.environment.is_some(), ..InstallOptions::default() }
    }

    pub fn request(&self, app: &App) -> Result<Install> {
        let whole = request(app, &self.blueprint, &self.inputs)?;
        let mut labels = options::labels(&self.label)?;
        labels.extend(self.parent.clone().map(|parent| (PARENT_LABEL.into(), vec![parent])));
        Ok(Install { labels, only: nodes(&self.only), exclude: nodes(&self.exclude), ..whole })
    }
}

pub async fn run(app: &App, arguments: Arguments) -> Result<()> {
    if arguments.watch {
        return super::watch::run(app, &arguments.target).await;
    }
    let mut options =
        InstallOptions { reverts_on_failure: arguments.revert_on_failure, ..arguments.target.options(app) };
    if let Some(file) = &arguments.plan {
        return apply(app, file, &arguments.target, &options).await;
    }
    let request = arguments.target.request(app)?;
    if let Some(origin) = request.origin.as_ref().filter(|_| app.location().is_ok_and(|location| !location.exists())) {
        // A first attempt with a broken blueprint should not leave a store and a key behind.
        let loaded = app.loader()?.load_without_store(origin, request.inputs.clone(), request.report.clone()).await?;
        options.loaded = Mutex::new(loaded).into();
    }
    let runner = arguments.target.runner(app, app.store()?)?;
    let deployment = runner.install_with(request, &options).await?;
    outputs::summarize(app, &deployment);
    // The process is about to end, which frees thousands of records sooner than dropping each.
    std::mem::forget(deployment.snapshot());
    Ok(())
}

async fn apply(app: &App, file: &Path, target: &Target, options: &InstallOptions) -> Result<()> {
    let store = app.store_to_read()?;
    let saved = SavedPlan::read(&store, file)?;
    if let Some(named) = app.named_deployment()?.filter(|named| named != saved.deployment()) {
        return Err(Error::refused(format!(
            "the plan is for another deployment: `{}`, and not `{named}`",
            saved.deployment()
        )));
    }
    let runner = target.runner_with(app, store, |remote| remote.skips_drift = saved.skips_drift)?;
    let deployment = runner.install_saved(saved, working_directory(), options).await?;
    outputs::summarize(app, &deployment);
    Ok(())
}
