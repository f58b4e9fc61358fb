//! What a Release node says: its name, chart, values and flags, and its cluster.

use serde::Deserialize;
use serde_json::Value;

use super::chart_node;
use super::state::Place;
use crate::backend::helm::flags::{self, Flags};
use crate::backend::helm::values::SetValue;
use crate::backend::helm::{chart, properties, steps};
use crate::client::kubernetes::{self, AddressWait, Cluster, Options};
use crate::engine::Context;
use crate::sdk::json::get;
use crate::sdk::{Deferred, Error, Result};
use crate::topology::Values;
use crate::workflow::operation;

const CREDENTIALS: [&str; 3] = ["kubeconfig", "kube-token", "kube-apiserver"];

/// What the table of tasks gives the handlers of a Release node.
#[derive(Clone, Copy)]
pub struct Setup {
    pub address_wait: AddressWait,
    /// Whether a task is the one that installs a release. A blueprint may map `start` to another.
    pub is_install: fn(&str) -> bool,
    pub is_chart_node: bool,
}

#[derive(Deserialize)]
struct Properties {
    #[serde(default)]
    use_external_resource: Deferred<bool>,
    client_config: Option<Value>,
    resource_config: Config,
}

impl Properties {
    fn of_chart_node(context: &Context, mut given: chart_node::Properties) -> Properties {
        let client_config = given.client_config.take();
        Properties {
            use_external_resource: Deferred::Known(false),
            client_config,
            resource_config: given.config(context),
        }
    }
}

/// A node's `resource_config`. The inputs of `upgrade_release` have the same shape.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Config {
    #[serde(deserialize_with = "flags::word")]
    pub name: String,
    #[serde(deserialize_with = "flags::word")]
    pub chart: String,
    #[serde(deserialize_with = "flags::text")]
    pub values_file: String,
    pub set_values: Option<Vec<SetValue>>,
    pub flags: Flags,
    #[serde(skip)]
    pub values_files: Vec<String>,
    /// Laid over the files.
    #[serde(skip)]
    pub values: Values,
    #[serde(skip)]
    pub is_chart_node: bool,
    #[serde(skip)]
    pub is_external: bool,
    #[serde(skip)]
    client: Option<Value>,
    #[serde(skip)]
    pub address_wait: AddressWait,
}

impl Config {
    /// As it is installed: with the flags of the install step, whichever step is running.
    pub fn of(context: &Context, setup: Setup) -> Result<Config> {
        let Properties { use_external_resource, client_config, resource_config: own } = match setup.is_chart_node {
            true => Properties::of_chart_node(context, context.this().properties_as()?),
            false => properties::read(context)?,
        };
        let flags = own.flags.then(install_flags(context, setup)?);
        if own.name.is_empty() {
            return Err(Error::fatal("the release's `name` is empty"));
        }
        let is_external = *use_external_resource.require("use_external_resource")?;
        let address_wait = setup.address_wait.under(context.settings());
        Ok(Config {
            flags,
            is_external,
            client: client_config,
            address_wait,
            is_chart_node: setup.is_chart_node,
            ..own
        })
    }

    pub(super) fn client(&self) -> Option<&Value> {
        self.client.as_ref()
    }

    /// Lays an operation's inputs over it. Those that are empty change nothing.
    pub(super) fn overridden(mut self, given: Config) -> Config {
        if !given.chart.is_empty() && given.chart != self.chart {
            self.chart = given.chart;
            self.flags = self.flags.without(&[flags::CHART_CHOICE]);
        }
        if !given.values_file.is_empty() {
            self.values_file = given.values_file;
        }
        self.set_values.get_or_insert_default().extend(given.set_values.unwrap_or_default());
        Config { flags: self.flags.then(given.flags), ..self }
    }

    pub(super) fn place(&self, cluster: &Cluster) -> Place {
        let namespace = self.flags.given("namespace").unwrap_or(cluster.default_namespace());
        Place { name: self.name.clone(), namespace: namespace.into() }
    }

    pub(super) async fn connect(&self, context: &Context) -> Result<Cluster> {
        validate_flags(&self.flags)?;
        let mut client = self.client.clone();
        let authority = self.flags.given("kube-ca-file").map(|path| ("ssl_ca_cert", Value::from(path)));
        let insecure = self.flags.is_on("kube-insecure-skip-tls-verify").then(|| ("verify_ssl", false.into()));
        let api = client.as_mut().and_then(|client| client.pointer_mut("/configuration/api_options")?.as_object_mut());
        if let Some(api) = api {
            api.extend(authority.into_iter().chain(insecure).map(|(name, value)| (name.into(), value)));
        }
        // A Chart's namespace is the Kubernetes back end's, and both must find the same cluster.
        let options = Options {
            overrides_kubeconfig: !self.is_chart_node,
            context: self.flags.given("kube-context").map(String::from),
        };
        kubernetes::open(context, client.as_ref(), &options).await
    }
}

/// The `flags` input of the step that installs the release: this one, or else `start`.
fn install_flags(context: &Context, setup: Setup) -> Result<Flags> {
    if (setup.is_install)(context.task()) {
        return Flags::of_operation(context);
    }
    match steps::of(context, context.this(), operation::START) {
        Some(start) if (setup.is_install)(start.task()) => Flags::of_operation(&start),
        _ => Ok(Flags::default()),
    }
}

fn validate_flags(flags: &Flags) -> Result<()> {
    for flag in flags.iter() {
        let why = match flag.name.as_str() {
            name if CREDENTIALS.contains(&name) => "the cluster comes from `client_config`",
            "dry-run" => "`ctl plan` shows what would change",
            "generate-name" | "name-template" => "the release's name is `resource_config.name`",
            _ => continue,
        };
        return Err(Error::fatal(format!("a release cannot have the flag `{}`", flag.name)).because(why));
    }
    Ok(())
}

/// Before a run, as far as the blueprint spells things out. A file outside the blueprint may be made on the way.
pub(super) fn validate(context: &Context, setup: Setup) -> Result<()> {
    if let Ok(flags) = Flags::deserialize(properties::without_calls(get(context.inputs(), "flags"))) {
        validate_flags(&flags)?;
    }
    let written = context.this().properties()?;
    let known = match setup.is_chart_node {
        true => chart_node::Properties::deserialize(properties::without_calls(&written.into()))
            .ok()
            .map(|given| Properties::of_chart_node(context, given)),
        false => properties::read_ahead(written),
    };
    let Some(Properties { use_external_resource, resource_config: config, .. }) = known else { return Ok(()) };
    validate_flags(&config.flags)?;
    if use_external_resource != Deferred::Known(false) {
        return Ok(());
    }
    for file in [&config.values_file].into_iter().chain(&config.values_files) {
        if !file.is_empty() && !file.starts_with('/') {
            context.require_file(file)?;
        }
    }
    chart::validate(context, &config.chart)
}
