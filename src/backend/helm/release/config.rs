//! What a Release node says: its name, chart, values and flags, and its cluster.

use serde::Deserialize;
use serde_json::Value;

use super::record::Place;
use crate::backend::helm::flags::{self, Flags};
use crate::backend::helm::values::SetValue;
use crate::backend::helm::{Task, chart, properties, steps};
use crate::client::kubernetes::{self, Cluster, Options};
use crate::engine::{Context, Failure, Result};
use crate::workflow::operation;

const CREDENTIALS: [&str; 3] = ["kubeconfig", "kube-token", "kube-apiserver"];

#[derive(Deserialize)]
struct Properties {
    #[serde(default)]
    use_external_resource: bool,
    client_config: Option<Value>,
    resource_config: Config,
}

/// The inputs of `upgrade_release` have the same shape.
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
    pub is_external: bool,
    #[serde(skip)]
    client: Option<Value>,
}

impl Config {
    /// As it is installed: with the flags of the install step, whichever step is running.
    pub fn of(context: &Context) -> Result<Config> {
        let Properties { use_external_resource, client_config, resource_config: own } = properties(context)?;
        let installs = |step: &Context| Task::of(step.task()) == Some(Task::InstallRelease);
        let step = Some(context.clone()).filter(installs);
        let step = step.or_else(|| steps::of(context, context.this(), operation::START).filter(installs));
        let flags = own.flags.then(step.as_ref().map(Flags::of_operation).transpose()?.unwrap_or_default());
        if own.name.is_empty() {
            return Err(Failure::Fatal("the release's `name` is empty".into()));
        }
        Ok(Config { flags, is_external: use_external_resource, client: client_config, ..own })
    }

    /// Lays an operation's inputs over it. Those that are empty change nothing.
    pub(super) fn overridden(mut self, given: Config) -> Config {
        if !given.chart.is_empty() && given.chart != self.chart {
            (self.chart, self.flags) = (given.chart, self.flags.without(&[flags::CHART_CHOICE]));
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
        self.flags.iter().try_for_each(|flag| check_flag(&flag.name))?;
        let mut client = self.client.clone();
        let authority = self.flags.given("kube-ca-file").map(|path| ("ssl_ca_cert", Value::from(path)));
        let insecure = self.flags.is_on("kube-insecure-skip-tls-verify").then(|| ("verify_ssl", false.into()));
        let api = client.as_mut().and_then(|client| client.pointer_mut("/configuration/api_options")?.as_object_mut());
        if let Some(api) = api {
            api.extend(authority.into_iter().chain(insecure).map(|(name, value)| (name.into(), value)));
        }
        let options =
            Options { overrides_kubeconfig: true, context: self.flags.given("kube-context").map(String::from) };
        kubernetes::connect(context, client.as_ref(), &options).await
    }
}

fn check_flag(name: &str) -> Result<()> {
    let why = match name {
        _ if CREDENTIALS.contains(&name) => "the cluster comes from `client_config`",
        "dry-run" => "`ctl plan` shows what would change",
        "generate-name" | "name-template" => "the release's name is `resource_config.name`",
        _ => return Ok(()),
    };
    Err(Failure::Fatal(format!("a release cannot have the flag `{name}`: {why}")))
}

/// Before a run, as far as the blueprint spells things out. A file outside the blueprint may be made on the way.
pub fn check(context: &Context) -> Result<()> {
    let properties = Value::from(context.this().properties()?);
    let config = &properties["resource_config"];
    let lists = [config.get("flags"), context.inputs().get("flags")];
    let flags = lists.into_iter().flatten().filter_map(Value::as_array).flatten();
    flags.filter_map(|flag| flag["name"].as_str()).try_for_each(check_flag)?;
    if properties["use_external_resource"] != false {
        return Ok(());
    }
    let values_file = config["values_file"].as_str().filter(|file| !file.is_empty() && !file.starts_with('/'));
    values_file.map_or(Ok(()), |file| context.require_file(file))?;
    config["chart"].as_str().map_or(Ok(()), |reference| chart::check(context, reference))
}
