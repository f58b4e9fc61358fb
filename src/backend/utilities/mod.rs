//! The utilities plugin, less its deployment proxy, and the Diamond plugin.

mod cloud_config;
mod configuration;
mod file;
mod key;
mod key_file;
mod rest;
mod secrets;

use std::path::PathBuf;

use async_trait::async_trait;
use serde_json::Value;

use crate::blueprint::Definitions;
use crate::engine::{Backend, Context, Failure, Level, Preview, Result};
use crate::sdk::environment::expand_home;
use crate::topology::Values;

const DEFINITIONS: &[Definitions] = &[
    Definitions { name: "cloudify-utilities-plugin", text: include_str!("definitions.yaml") },
    Definitions { name: "cloudify-diamond-plugin", text: include_str!("diamond.yaml") },
];

#[derive(Clone, Copy, PartialEq)]
enum Task {
    CreateKey,
    DeleteKey,
    WriteCloudConfig,
    ClearCloudConfig,
    CreateSecrets,
    UpdateSecrets,
    DeleteSecrets,
    ReadSecrets,
    CreateFile,
    DeleteFile,
    SendRequests,
    LoadConfiguration,
    PassConfiguration,
    Diamond,
}

impl Task {
    fn named(task: &str) -> Option<Task> {
        Some(match task.rsplit_once('.')? {
            ("cloudify_ssh_key.operations", "create") => Task::CreateKey,
            ("cloudify_ssh_key.operations", "delete") => Task::DeleteKey,
            ("cloudify_cloudinit.tasks", "update") => Task::WriteCloudConfig,
            ("cloudify_cloudinit.tasks", "delete") => Task::ClearCloudConfig,
            ("cloudify_secrets.tasks", "create") => Task::CreateSecrets,
            ("cloudify_secrets.tasks", "update") => Task::UpdateSecrets,
            ("cloudify_secrets.tasks", "delete") => Task::DeleteSecrets,
            ("cloudify_secrets.tasks", "read") => Task::ReadSecrets,
            ("cloudify_files.tasks", "create") => Task::CreateFile,
            ("cloudify_files.tasks", "delete") => Task::DeleteFile,
            ("cloudify_rest.tasks", "execute" | "bunch_execute" | "execute_as_relationship") => Task::SendRequests,
            ("cloudify_configuration.tasks", "load_configuration") => Task::LoadConfiguration,
            ("cloudify_configuration.tasks", "load_configuration_to_runtime_properties") => Task::PassConfiguration,
            (
                "diamond_agent.tasks",
                "install" | "start" | "stop" | "uninstall" | "add_collectors" | "del_collectors",
            ) => Task::Diamond,
            _ => return None,
        })
    }
}

pub struct Utilities;

#[async_trait]
impl Backend for Utilities {
    fn definitions(&self) -> &'static [Definitions] {
        DEFINITIONS
    }

    fn handles(&self, task: &str) -> bool {
        Task::named(task).is_some()
    }

    fn check(&self, context: &Context) -> Result<()> {
        match Task::named(context.task()) {
            Some(Task::CreateKey) => key::check(context),
            Some(Task::CreateFile) => file::check(context),
            Some(Task::SendRequests) => rest::check(context),
            _ => Ok(()),
        }
    }

    fn secrets_written(&self, context: &Context) -> Vec<String> {
        match Task::named(context.task()) {
            Some(Task::CreateKey) => key::secret_names(context),
            Some(Task::CreateSecrets | Task::UpdateSecrets) => secrets::names(context),
            _ => Ok(vec![]),
        }
        .unwrap_or_default()
    }

    fn converges(&self, task: &str) -> bool {
        use Task::*;
        matches!(
            Task::named(task),
            Some(CreateKey | WriteCloudConfig | CreateSecrets | UpdateSecrets | ReadSecrets | CreateFile)
        )
    }

    async fn preview(&self, context: &Context) -> Result<Option<Preview>> {
        match Task::named(context.task()) {
            Some(Task::ReadSecrets) => Ok(secrets::preview_read(context)),
            _ => Ok(None),
        }
    }

    /// `auth` and `cert` are REST's. Diamond's settings count too: they have no effect, and must not replace a host.
    fn is_credential(&self, path: &[&str]) -> bool {
        matches!(path, ["diamond_config" | "collectors_config" | "auth" | "cert"])
    }

    async fn run(&self, context: &Context) -> Result<Value> {
        match Task::named(context.task()) {
            Some(Task::CreateKey) => key::create(context).await?,
            Some(Task::DeleteKey) => key::delete(context).await?,
            Some(Task::WriteCloudConfig) => cloud_config::write(context).await?,
            Some(Task::ClearCloudConfig) => clear_runtime_properties(context)?,
            Some(task @ (Task::CreateSecrets | Task::UpdateSecrets)) => {
                secrets::write(context, task == Task::UpdateSecrets).await?
            }
            Some(Task::DeleteSecrets) => secrets::delete(context).await?,
            Some(Task::ReadSecrets) => secrets::read(context)?,
            Some(Task::CreateFile) => file::create(context).await?,
            Some(Task::DeleteFile) => file::delete(context).await?,
            Some(Task::SendRequests) => rest::execute(context).await?,
            Some(Task::LoadConfiguration) => configuration::load(context)?,
            Some(Task::PassConfiguration) => configuration::pass_on(context)?,
            Some(Task::Diamond) | None => {
                context.say_once(Level::Info, "skipping the Diamond operations, which only fed a Manager's metrics")
            }
        }
        Ok(Value::Null)
    }
}

fn clear_runtime_properties(context: &Context) -> Result<()> {
    context.this().update_runtime_properties(Values::clear)
}

/// An instance that came from Cloudify holds nothing at first, so what it made is found from its values.
fn is_imported(context: &Context) -> bool {
    context.this().is_imported() && context.this().resources().is_empty()
}

/// The entries of a field that is a mapping.
fn mapping(values: &Values, name: &str) -> Values {
    values.get(name).and_then(Value::as_object).cloned().unwrap_or_default()
}

/// `resource_config` among the properties, the runtime properties and the inputs, in that order.
fn resource_configs(context: &Context, properties: &Values) -> [Values; 3] {
    [properties, &context.this().runtime_properties(), context.inputs()]
        .map(|values| mapping(values, "resource_config"))
}

/// A full path on this machine, with `~` for the home folder.
fn local_path(written: &str) -> Result<PathBuf> {
    std::path::absolute(expand_home(written))
        .map_err(|error| Failure::Fatal(format!("cannot use the path `{written}`: {error}")))
}
