//! The options that several commands share.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::parser::ValueSource;
use clap::{ArgMatches, Args};

use super::environment::Environment;
use super::{App, arguments};
use crate::blueprint::{Arguments, Report};
use crate::client::kubernetes::AddressWait;
use crate::engine::Settings;
use crate::run::{Error, Origin, Result};

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// Where the state is kept [default: the XDG state directory]
    #[arg(long, global = true, env = "CTL_STATE", value_name = "PLACE", hide_env_values = true)]
    pub state: Option<String>,
    /// Print data as JSON, and a run's events as one JSON object a line
    #[arg(long, global = true)]
    pub json: bool,
    /// Do not mask secrets in the data that a command prints
    #[arg(long, global = true)]
    pub show_secrets: bool,
    /// Read `plugin:NAME` imports from DIR/NAME.yaml, ahead of the built-in definitions
    #[arg(long, global = true, value_name = "DIR")]
    pub plugin_dir: Vec<PathBuf>,
    /// Get what starts with URL from a mirror or a local path
    #[arg(long, global = true, value_name = "URL=OTHER", value_parser = mapping)]
    pub map: Vec<(String, String)>,
    /// Show only failures and the summary
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    pub quiet: bool,
    /// Show debug logs too
    #[arg(short, long, global = true)]
    pub verbose: bool,
    /// The deployment [default: for `install`, from the blueprint's folder; else the one installed from, or in, this folder]
    #[arg(
        short,
        long,
        short_alias = 'b',
        alias = "deployment-id",
        global = true,
        env = "CTL_DEPLOYMENT",
        value_name = "ID"
    )]
    pub deployment: Option<String>,
    /// Take the options of this environment of ctl.yaml. Only its inputs and this command's then hold
    #[arg(short, long = "env", global = true, env = "CTL_ENV", value_name = "NAME")]
    pub environment: Option<String>,
    /// The kubeconfig context of nodes with no client configuration [default: the last install's, else the current one]
    #[arg(long, global = true, value_name = "NAME")]
    pub context: Option<String>,
}

/// Which options were on the command line, and not taken from a variable.
#[derive(Clone, Copy, Default)]
pub struct Typed {
    pub state: bool,
    pub deployment: bool,
    pub environment: bool,
}

impl Typed {
    pub fn of(matches: &ArgMatches) -> Typed {
        let is_typed = |id| matches.value_source(id) == Some(ValueSource::CommandLine);
        Typed { state: is_typed("state"), deployment: is_typed("deployment"), environment: is_typed("environment") }
    }
}

impl Global {
    /// The command line beats the environment, and that beats a variable. `blueprint` is the one that the command names.
    pub fn take_environment(&mut self, typed: Typed, blueprint: Option<&Path>) -> Result<Option<Environment>> {
        let Some(name) = self.environment.as_deref().filter(|name| !name.is_empty()) else { return Ok(None) };
        let environment = Environment::find(name)?;
        if !typed.deployment {
            self.deployment = Some(environment.deployment.clone().unwrap_or_else(|| environment.default_id(blueprint)));
        }
        if !typed.state && environment.state.is_some() {
            self.state.clone_from(&environment.state);
        }
        // Of two for the same URL, the first counts.
        self.map.extend(environment.map.iter().cloned());
        Ok(Some(environment))
    }
}

#[derive(Args, Clone)]
pub struct Blueprint {
    /// A file, a folder, or a zip or tar archive [default: blueprint.yaml]
    #[arg(value_name = "BLUEPRINT")]
    pub path: Option<PathBuf>,
    /// The main file within a folder or an archive
    #[arg(short = 'n', long, alias = "blueprint-filename", value_name = "NAME")]
    pub main_file: Option<String>,
}

impl Blueprint {
    /// `None` when none was named, and this folder has none.
    pub fn find(&self, app: &App) -> Result<Option<Origin>> {
        let of_environment = app.environment.as_ref().and_then(|environment| environment.blueprint.clone());
        match (self.path.clone().or(of_environment), &self.main_file) {
            (None, None) => Origin::here().transpose(),
            (path, main_file) => Origin::find(path.as_deref().unwrap_or(".".as_ref()), main_file.as_deref()).map(Some),
        }
    }

    pub fn require(&self, app: &App) -> Result<Origin> {
        self.find(app)?.ok_or_else(Blueprint::missing)
    }

    pub fn missing() -> Error {
        Error::refused("there is no `blueprint.yaml` here; name a blueprint's file, folder or archive")
    }
}

#[derive(Args, Clone)]
pub struct Inputs {
    /// A YAML or JSON file, a folder of them, inline YAML, or NAME=VALUE[;NAME=VALUE]. Later ones win
    #[arg(short, long, value_name = "INPUTS")]
    pub inputs: Vec<String>,
}

impl Inputs {
    /// The environment's, and then these.
    pub fn read(&self, app: &App, report: &mut Report) -> Result<Arguments> {
        let mut inputs =
            app.environment.as_ref().map(|environment| environment.inputs(report)).transpose()?.unwrap_or_default();
        app.mask.learn_fields(&inputs.to_values());
        inputs.extend(arguments::read("-i", &self.inputs, report, &app.mask)?);
        Ok(inputs)
    }
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Run options")]
pub struct Run {
    /// How many operations may run at once
    #[arg(short, long, alias = "task-thread-pool-size", default_value_t = 32, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub jobs: u16,
    /// Retry a failed operation up to N times, unless it has its own `max_retries`; -1 is no limit
    #[arg(long, alias = "task-retries", value_name = "N", allow_negative_numbers = true, value_parser = clap::value_parser!(i64).range(-1..))]
    pub retries: Option<i64>,
    /// Seconds between retries [default: 1, doubling up to 15]
    #[arg(long, alias = "task-retry-interval", value_name = "SECONDS", value_parser = seconds)]
    pub retry_interval: Option<Duration>,
    /// Seconds that each operation may take, unless it has its own `timeout`; 0 is no limit
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// Seconds to wait for another run on the same deployment to end
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub wait_lock: Option<Duration>,
    /// Do not ask before data is destroyed
    #[arg(short, long)]
    pub yes: bool,
    /// Do not ask before this node's data is destroyed
    #[arg(long, value_name = "NODE")]
    pub allow_loss: Vec<String>,
    /// Give a protected deployment's id, in place of typing it
    #[arg(long, value_name = "ID")]
    pub confirm: Vec<String>,
    /// Do not wait for a LoadBalancer or an Ingress to get an address
    #[arg(long)]
    pub no_wait_address: bool,
}

impl Run {
    pub fn settings(&self) -> Settings {
        let Run { retries, retry_interval, timeout, yes, .. } = *self;
        Settings { retries, retry_interval, timeout, has_consent: yes, ..Settings::default() }
    }

    pub(crate) fn address_wait(&self) -> AddressWait {
        if self.no_wait_address { AddressWait::Skip } else { AddressWait::Wait }
    }
}

fn seconds(text: &str) -> Result<Duration, String> {
    text.parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or_else(|| "expected a number of seconds".into())
}

/// The URL may have `=` in its query, so the last one that a URL or a path follows divides the two.
fn mapping(text: &str) -> Result<(String, String), String> {
    let mut divisions = text.match_indices('=').map(|(at, _)| (&text[..at], &text[at + 1..]));
    let is_url = |(_, other): &(&str, &str)| {
        ["http://", "https://", "oci://", "file://"].iter().any(|scheme| other.starts_with(scheme))
    };
    let found = divisions
        .clone()
        .find(is_url)
        .or(divisions.next_back())
        .filter(|(url, other)| !url.is_empty() && !other.is_empty());
    found.map(|(url, other)| (url.into(), other.into())).ok_or_else(|| "expected URL=OTHER".into())
}

/// `KEY=VALUE`, or cfy's `KEY:VALUE,KEY:VALUE`.
pub fn labels(texts: &[String]) -> Result<crate::state::Labels> {
    let mut labels = crate::state::Labels::new();
    for text in texts {
        let pairs: Option<Vec<_>> = text
            .split_once('=')
            .map(|pair| vec![pair])
            .or_else(|| text.split(',').map(|pair| pair.split_once(':')).collect());
        for (key, value) in pairs.ok_or_else(|| Error::refused(format!("the label `{text}` must be KEY=VALUE")))? {
            labels.entry(key.trim().into()).or_default().push(value.into());
        }
    }
    Ok(labels)
}
