//! The Ansible plugin, on `ansible-playbook`, which always runs on this machine.

mod arguments;
mod attempts;
mod compare;
mod copies;
mod environment;
mod events;
mod facts;
mod hosts;
mod inventory;
mod launch;
mod playbook;
mod process;
mod program;
mod program_node;
mod run;
mod secrets;
mod settings;
mod vault;
mod virtualenv;

use crate::blueprint::Definitions;
use crate::engine::{Backend, Context, Credentials, Handler, Policy, WorkflowHandler};
use crate::sdk::selection::OnEach;
use crate::sdk::{self, Result};

/// The back end of `cloudify-ansible-plugin`.
pub struct Ansible;

impl Backend for Ansible {
    fn definitions(&self) -> &'static [Definitions] {
        &[Definitions { name: "cloudify-ansible-plugin", text: include_str!("definitions.yaml") }]
    }

    fn operation(&self, _plugin: &str, task: &str) -> Option<Box<dyn Handler>> {
        Some(match task.strip_prefix(settings::TASKS)? {
            "precreate" | "install" => Box::new(program_node::Install),
            "update_venv" => sdk::handler(program_node::update),
            // An environment is in a cache that other deployments share.
            "uninstall" | "configure" => sdk::repeatable_check(nothing),
            "run" => Box::new(run::Run),
            copies::TASK => sdk::repeatable_check(copies::store),
            "store_facts" => sdk::repeatable(facts::store),
            "cleanup" => sdk::handler(copies::clean_up),
            hosts::TASK => Box::new(hosts::Require),
            "ansible_remove_host" => sdk::handler(hosts::remove),
            _ => return None,
        })
    }

    fn workflow(&self, task: &str) -> Option<Box<dyn WorkflowHandler>> {
        Some(Box::new(match task.strip_prefix("cloudify_ansible.workflows.")? {
            "reload_playbook" => OnEach { types: &settings::TYPES, operation: settings::RELOAD },
            "update_playbook_venv" => OnEach { types: &[program::TYPE], operation: "ansible.update_venv" },
            _ => return None,
        }))
    }

    fn credentials(&self) -> Credentials {
        Credentials {
            is_field: |path| inventory::is_host_variable(path, &inventory::CREDENTIALS),
            is_address: |path| inventory::is_host_variable(path, &["ansible_host"]),
            ..Credentials::NONE
        }
    }

    fn usual_policy(&self) -> Policy {
        Policy::PROGRAM
    }
}

async fn nothing(_context: &Context) -> Result<()> {
    Ok(())
}
