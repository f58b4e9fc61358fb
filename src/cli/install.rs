//! `ctl install`

use clap::Args;

use super::app::{App, working_directory};
use super::{arguments, options, outputs};
use crate::blueprint::names::PARENT_LABEL;
use crate::blueprint::{NodeId, Report};
use crate::engine::Remote;
use crate::run::{Install, Result, Runner};
use crate::state::Store;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    pub target: Target,
    /// Stay, and install again each time that a file which the blueprint uses is saved
    #[arg(short, long, help_heading = None)]
    watch: bool,
}

/// What `install` and `plan` are asked to reach.
#[derive(Args, Clone)]
pub struct Target {
    #[command(flatten)]
    pub blueprint: options::Blueprint,
    #[command(flatten)]
    pub inputs: options::Inputs,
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
    /// Fetch remote imports, scripts, archives and chart versions again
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
    let (origin, named) = (blueprint.find()?, app.named_deployment()?);
    let id = match (&named, &origin) {
        (Some(id), _) => id.clone(),
        (None, Some(origin)) => app.default_id(&origin.path)?,
        (None, None) => return Err(options::Blueprint::missing()),
    };
    let mut report = Report::default();
    let inputs = arguments::read("-i", &inputs.inputs, &mut report, &app.mask)?;
    let directory = working_directory();
    Ok(Install { origin, is_default_id: named.is_none(), inputs, report, directory, ..Install::again(id) })
}

impl Target {
    pub fn runner(&self, app: &App, store: Store) -> Result<Runner> {
        let mut runner = app.runner(store, &self.run)?;
        (runner.environment.settings.refresh, runner.environment.settings.replace) =
            (self.refresh, nodes(&self.replace));
        if self.no_drift {
            let mut remote = Remote::new(app.global.map.clone());
            remote.skips_drift = true;
            runner.environment.remote = remote.into();
        }
        Ok(runner)
    }

    pub fn take_over(&self) -> Vec<NodeId> {
        nodes(&self.take_over)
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
    let request = arguments.target.request(app)?;
    if let Some(origin) = request.origin.as_ref().filter(|_| app.location().is_ok_and(|location| !location.exists())) {
        // A first attempt with a broken blueprint should not leave a store and a key behind.
        app.loader()?.load(origin, Some(request.inputs.clone()), request.report.clone(), None).await?;
    }
    let runner = arguments.target.runner(app, app.store()?)?;
    let deployment = runner.install_taking_over(request, &arguments.target.take_over()).await?;
    outputs::summarize(app, &deployment);
    Ok(())
}
