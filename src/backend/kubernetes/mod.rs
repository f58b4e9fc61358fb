//! The Kubernetes plugin. Every node stands for a list of manifests, which take one path whatever their kind:
//! server-side apply, a wait by watch, and deletion of what is on record.

mod account;
mod apply;
mod context;
mod fields;
mod files;
mod fitting;
mod holders;
mod kustomize;
mod manifest;
mod namespace;
mod node;
mod operations;
mod paths;
mod preview;
mod remove;
mod restart;
mod setup;
mod spec;
mod state;
mod survey;
mod wait;
mod workflows;

use std::time::Duration;

use self::setup::{Action, Setup, Source, Verb};
use crate::blueprint::Definitions;
use crate::client::kubernetes::{self, AddressWait, ClusterNode};
use crate::engine::{Backend, Credentials, Handler, Policy, WorkflowHandler};
use crate::sdk;

const TASKS: &str = "cloudify_kubernetes.tasks.";

/// The back end of `cloudify-kubernetes-plugin`.
pub struct Kubernetes {
    pub address_wait: AddressWait,
}

impl Backend for Kubernetes {
    fn definitions(&self) -> &'static [Definitions] {
        &[Definitions { name: "cloudify-kubernetes-plugin", text: include_str!("types.yaml") }]
    }

    fn operation(&self, _plugin: &str, task: &str) -> Option<Box<dyn Handler>> {
        if task.strip_prefix(TASKS)? == "refresh_config" {
            return Some(sdk::repeatable(account::refresh_config));
        }
        let Action { source, verb } = action_of(task)?;
        let setup = Setup { source, address_wait: self.address_wait, action_of };
        Some(match verb {
            Verb::Create => Box::new(operations::Create(setup)),
            Verb::Read => Box::new(operations::Read(setup)),
            Verb::Update => Box::new(operations::Update(setup)),
            Verb::Delete => Box::new(operations::Delete(setup)),
            Verb::CheckStatus => Box::new(operations::CheckStatus(setup)),
            Verb::CheckDrift => Box::new(operations::CheckDrift(setup)),
            Verb::Restart => Box::new(restart::Restart(setup)),
        })
    }

    fn workflow(&self, task: &str) -> Option<Box<dyn WorkflowHandler>> {
        match task.strip_prefix("cloudify_kubernetes.workflows.")? {
            "update_resource_definition" => Some(Box::new(workflows::UpdateDefinition)),
            "refresh_and_store_token" => Some(Box::new(workflows::RefreshToken)),
            _ => None,
        }
    }

    fn credentials(&self) -> Credentials {
        Credentials {
            is_field: kubernetes::is_credential,
            is_address: kubernetes::is_address,
            secret_shape: Some(kubernetes::SECRET_SHAPE),
            ..Credentials::NONE
        }
    }

    fn usual_policy(&self) -> Policy {
        Policy { timeout: Some(Duration::from_secs(15 * 60)), ..Policy::DEFAULT }
    }
}

/// `Some` for a task that installs or reads a node's objects.
pub(super) fn cluster_node(task: &str) -> Option<Box<dyn ClusterNode>> {
    let Action { source, verb } = action_of(task)?;
    let setup = Setup { source, address_wait: AddressWait::default(), action_of };
    let is_one = matches!(verb, Verb::Create | Verb::Read) && !matches!(source, Source::Token | Source::Namespace);
    is_one.then(|| Box::new(node::Objects(setup)) as _)
}

/// The table of the tasks that work on objects.
fn action_of(task: &str) -> Option<Action> {
    let (source, verb) = match task.strip_prefix(TASKS)? {
        "resource_create" => (Source::Inline, Verb::Create),
        "resource_read" => (Source::Inline, Verb::Read),
        "resource_update" => (Source::Inline, Verb::Update),
        "resource_delete" => (Source::Inline, Verb::Delete),
        "resource_read_check_status" => (Source::Inline, Verb::CheckStatus),
        "resource_read_check_drift" => (Source::Inline, Verb::CheckDrift),

        "custom_resource_create" => (Source::Mapped, Verb::Create),
        "custom_resource_read" => (Source::Mapped, Verb::Read),
        "custom_resource_update" => (Source::Mapped, Verb::Update),
        "custom_resource_delete" => (Source::Mapped, Verb::Delete),
        "custom_check_status" => (Source::Mapped, Verb::CheckStatus),
        "custom_check_drift" => (Source::Mapped, Verb::CheckDrift),

        "file_resource_create" => (Source::File, Verb::Create),
        "file_resource_read" => (Source::File, Verb::Read),
        "file_resource_update" => (Source::File, Verb::Update),
        "file_resource_delete" => (Source::File, Verb::Delete),
        "file_resource_check_status" => (Source::File, Verb::CheckStatus),
        "file_resource_check_drift" => (Source::File, Verb::CheckDrift),

        "multiple_file_resource_create" => (Source::Files, Verb::Create),
        "multiple_file_resource_read" => (Source::Files, Verb::Read),
        "multiple_file_resource_update" => (Source::Files, Verb::Update),
        "multiple_file_resource_delete" => (Source::Files, Verb::Delete),
        "multiple_file_resource_check_status" => (Source::Files, Verb::CheckStatus),
        "multiple_file_resource_check_drift" => (Source::Files, Verb::CheckDrift),

        "manifests_create" => (Source::Paths, Verb::Create),
        "manifests_read" => (Source::Paths, Verb::Read),
        "manifests_delete" => (Source::Paths, Verb::Delete),
        "manifests_check_status" => (Source::Paths, Verb::CheckStatus),
        "manifests_check_drift" => (Source::Paths, Verb::CheckDrift),

        "namespace_create" => (Source::Namespace, Verb::Create),
        "namespace_delete" => (Source::Namespace, Verb::Delete),

        "create_token" => (Source::Token, Verb::Create),
        "read_token" => (Source::Token, Verb::Read),
        "delete_token" => (Source::Token, Verb::Delete),
        "get_token_status" => (Source::Token, Verb::CheckStatus),

        "resource_restart" => (Source::Inline, Verb::Restart),
        "custom_resource_restart" => (Source::Mapped, Verb::Restart),
        "file_resource_restart" => (Source::File, Verb::Restart),
        "multiple_file_resource_restart" => (Source::Files, Verb::Restart),
        "manifests_restart" => (Source::Paths, Verb::Restart),
        _ => return None,
    };
    Some(Action { source, verb })
}
