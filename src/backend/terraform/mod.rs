//! The Terraform plugin, on the user's `terraform` or `tofu`. `docs/terraform.md` says why a keeper runs it.

mod adopt;
mod apply;
mod command;
mod configuration;
mod diffs;
mod download;
mod flags;
mod folder;
mod init;
mod invocation;
mod keeper;
mod lifecycle;
mod messages;
mod migrate;
mod module;
mod operations;
mod own_state;
mod plan;
mod preview;
mod program;
mod program_node;
mod publish;
mod record;
mod settings;
mod site;
mod state;
mod state_server;
mod workspace;

pub(crate) use self::command::run as run_command;
pub(crate) use self::keeper::{FLAG as KEEPER_FLAG, main as keep};
use crate::blueprint::Definitions;
use crate::engine::{Backend, Credentials, Handler, Policy, WorkflowHandler};
use crate::sdk;
use crate::sdk::selection::OnEach;
use crate::workflow::operation;

const TASKS: &str = "cloudify_tf.tasks.";

/// Whether the task is one by which a node installs a module.
pub(crate) fn is_module_task(task: &str) -> bool {
    matches!(task.strip_prefix(TASKS), Some("apply" | "plan"))
}

/// The back end of `cloudify-terraform-plugin`.
pub struct Terraform;

impl Backend for Terraform {
    fn definitions(&self) -> &'static [Definitions] {
        &[Definitions { name: "cloudify-terraform-plugin", text: include_str!("definitions.yaml") }]
    }

    fn operation(&self, _plugin: &str, task: &str) -> Option<Box<dyn Handler>> {
        Some(match task.strip_prefix(TASKS)? {
            "install" => Box::new(program_node::Install),
            "uninstall" => sdk::handler(program_node::uninstall),
            "set_directory_config" => sdk::repeatable_check(program_node::share),

            "setup_linters" => sdk::repeatable_check(lifecycle::check_settings),
            "apply" => Box::new(lifecycle::Apply),
            "state_pull" => sdk::repeatable(lifecycle::pull),
            "destroy" => sdk::handler(lifecycle::destroy),

            "reload_template" => sdk::repeatable(operations::reload),
            "plan" => Box::new(operations::Plan),
            "check_drift" => sdk::handler(operations::check_drift),
            "check_status" => sdk::handler(operations::check_status),
            "import_resource" => sdk::handler(operations::import),
            "migrate_state" => sdk::handler(migrate::run),
            _ => return None,
        })
    }

    fn workflow(&self, task: &str) -> Option<Box<dyn WorkflowHandler>> {
        let on_modules = |operation| OnEach { types: &[settings::MODULE_TYPE], operation };
        Some(Box::new(match task.strip_prefix("cloudify_tf.workflows.")? {
            "refresh_resources" => on_modules("terraform.refresh"),
            "terraform_plan" => on_modules("terraform.plan"),
            "reload_resources" => on_modules("terraform.reload"),
            "import_resource" => on_modules("terraform.import_resource"),
            "migrate_state" => on_modules("terraform.migrate_state"),
            "update_terraform_binary" => OnEach { types: &[program::TYPE], operation: operation::CREATE },
            _ => return None,
        }))
    }

    fn credentials(&self) -> Credentials {
        Credentials { is_field: settings::is_credential, ..Credentials::NONE }
    }

    fn usual_policy(&self) -> Policy {
        Policy::PROGRAM
    }
}
