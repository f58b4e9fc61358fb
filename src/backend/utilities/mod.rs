//! The utilities plugin, less its deployment proxy, and the Diamond plugin.

mod cloud_config;
mod configuration;
mod file;
mod key;
mod key_file;
mod key_settings;
mod node;
mod rest;
mod secrets;

use crate::blueprint::Definitions;
use crate::engine::{Backend, Context, Credentials, Handler, Level};
use crate::sdk::{Result, handler, repeatable};

const DEFINITIONS: &[Definitions] = &[
    Definitions { name: "cloudify-utilities-plugin", text: include_str!("definitions.yaml") },
    Definitions { name: "cloudify-diamond-plugin", text: include_str!("diamond.yaml") },
];

pub struct Utilities;

impl Backend for Utilities {
    fn definitions(&self) -> &'static [Definitions] {
        DEFINITIONS
    }

    fn operation(&self, _plugin: &str, task: &str) -> Option<Box<dyn Handler>> {
        Some(match task.rsplit_once('.')? {
            ("cloudify_ssh_key.operations", "create") => Box::new(key::Create),
            ("cloudify_ssh_key.operations", "delete") => handler(key::delete),
            ("cloudify_cloudinit.tasks", "update") => repeatable(cloud_config::write),
            ("cloudify_cloudinit.tasks", "delete") => handler(cloud_config::delete),
            ("cloudify_secrets.tasks", "create") => Box::new(secrets::Write::Create),
            ("cloudify_secrets.tasks", "update") => Box::new(secrets::Write::Update),
            ("cloudify_secrets.tasks", "delete") => handler(secrets::delete),
            ("cloudify_secrets.tasks", "read") => Box::new(secrets::Read),
            ("cloudify_files.tasks", "create") => Box::new(file::Create),
            ("cloudify_files.tasks", "delete") => handler(file::delete),
            ("cloudify_rest.tasks", "execute" | "bunch_execute" | "execute_as_relationship") => {
                Box::new(rest::SendRequests)
            }
            ("cloudify_configuration.tasks", "load_configuration") => handler(configuration::load),
            ("cloudify_configuration.tasks", "load_configuration_to_runtime_properties") => {
                handler(configuration::pass_on)
            }
            (
                "diamond_agent.tasks",
                "install" | "start" | "stop" | "uninstall" | "add_collectors" | "del_collectors",
            ) => handler(skip_diamond),
            _ => return None,
        })
    }

    /// `auth` and `cert` are REST's. Diamond's settings count too: they have no effect, and must not replace a host.
    fn credentials(&self) -> Credentials {
        Credentials {
            is_field: |path| matches!(path, ["diamond_config" | "collectors_config" | "auth" | "cert"]),
            ..Credentials::NONE
        }
    }
}

async fn skip_diamond(context: &Context) -> Result<()> {
    context.say_once(Level::Info, "skipping the Diamond operations, which only fed a Manager's metrics");
    Ok(())
}
