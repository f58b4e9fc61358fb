//! The Helm plugin, on the user's `helm` program, version 3 or 4.

mod binary;
mod chart;
mod contents;
mod download;
mod files;
mod flags;
mod images;
mod mirror;
mod program;
mod properties;
mod registry;
mod release;
mod repository;
mod steps;
mod transfer;
mod user;
mod values;
mod workflows;

use self::release::Setup;
use self::workflows::Workflow;
use crate::blueprint::Definitions;
use crate::client::kubernetes::{self, AddressWait, ClusterNode};
use crate::engine::{Backend, Credentials, Handler, Policy, WorkflowHandler};
use crate::sdk;

const TASKS: &str = "cloudify_helm.tasks.";
const INSTALL_RELEASE: &str = "install_release";
const INSTALL_CHART: &str = "install_chart";
/// The tasks of a `ctl.nodes.Chart`, which has properties of its own.
const OF_CHART_NODE: [&str; 5] =
    [INSTALL_CHART, "uninstall_chart", "check_chart_status", "check_chart_drift", "restart_chart"];

fn setup(task: &str, address_wait: AddressWait) -> Setup {
    let is_install = |task: &str| matches!(task.strip_prefix(TASKS), Some(INSTALL_RELEASE | INSTALL_CHART));
    Setup { address_wait, is_install, is_chart_node: OF_CHART_NODE.contains(&task.strip_prefix(TASKS).unwrap_or(task)) }
}

/// `Some` for a task that installs a release.
pub(super) fn cluster_node(task: &str) -> Option<Box<dyn ClusterNode>> {
    let setup = setup(task, AddressWait::default());
    (setup.is_install)(task).then(|| Box::new(release::Objects(setup)) as _)
}

/// The back end of `cloudify-helm-plugin`.
pub struct Helm {
    pub address_wait: AddressWait,
}

impl Backend for Helm {
    fn definitions(&self) -> &'static [Definitions] {
        &[Definitions { name: "cloudify-helm-plugin", text: include_str!("definitions.yaml") }]
    }

    fn operation(&self, _plugin: &str, task: &str) -> Option<Box<dyn Handler>> {
        let setup = setup(task, self.address_wait);
        Some(match task.strip_prefix(TASKS)? {
            "install_binary" => Box::new(binary::Install),
            "check_status_binary" => sdk::repeatable_check(binary::check_status),
            "uninstall_binary" => sdk::handler(binary::uninstall),
            "inject_env_properties" => Box::new(binary::Share),

            "add_repo" => Box::new(repository::Add),
            "remove_repo" => sdk::handler(repository::remove),
            "update_repo" => sdk::handler(repository::update),
            "repo_list" => sdk::handler(repository::check_status),
            "repo_check_drift" => sdk::handler(repository::check_drift),

            "registry_login" => Box::new(registry::LogIn),
            "registry_logout" => sdk::handler(registry::log_out),

            INSTALL_RELEASE | INSTALL_CHART => Box::new(release::Install(setup)),
            "upgrade_release" => Box::new(release::Upgrade(setup)),
            "uninstall_release" | "uninstall_chart" => Box::new(release::Uninstall(setup)),
            "check_release_status" | "check_chart_status" => Box::new(release::CheckStatus(setup)),
            "check_release_drift" | "check_chart_drift" => Box::new(release::CheckDrift(setup)),
            "restart_release" | "restart_chart" => Box::new(release::Restart(setup)),
            "pull_chart" => Box::new(transfer::Pull(setup)),
            "push_chart" => Box::new(transfer::Push(setup)),
            _ => return None,
        })
    }

    fn workflow(&self, task: &str) -> Option<Box<dyn WorkflowHandler>> {
        Some(Box::new(match task.strip_prefix("cloudify_helm.workflows.")? {
            "update_repositories" => Workflow { type_name: repository::TYPE, operation: "helm.update_repo" },
            "upgrade_release" => Workflow { type_name: release::TYPE, operation: "helm.upgrade_release" },
            _ => return None,
        }))
    }

    fn credentials(&self) -> Credentials {
        Credentials { is_field: kubernetes::is_credential, is_address: kubernetes::is_address, ..Credentials::NONE }
    }

    /// There is no time-out, since each node has `max_sleep_time`.
    fn usual_policy(&self) -> Policy {
        Policy::PROGRAM
    }
}
