//! The Kubernetes plugin. Every node stands for a list of manifests, which take one path whatever their kind:
//! server-side apply, a wait by watch, and deletion of what is on record.

mod account;
mod apply;
mod held;
mod manifest;
mod node;
mod preview;
mod remove;
mod spec;
mod wait;
mod workflows;

use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;

use self::node::Node;
use self::spec::Spec;
use crate::blueprint::{Definitions, Implementation, Operation};
use crate::client::kubernetes;
use crate::engine::{Backend, Context, Credentials, Failure, Preview, Result, Session};

pub struct Kubernetes;

/// Where an operation's manifests come from.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Inline,
    /// Inline, with an `api_mapping`.
    Mapped,
    File,
    Files,
    /// A SharedCluster's account, binding and token.
    Token,
}

#[derive(Clone, Copy, PartialEq)]
enum Verb {
    Create,
    Read,
    Update,
    Delete,
    CheckStatus,
    CheckDrift,
}

#[derive(Clone, Copy, PartialEq)]
enum Task {
    Objects(Source, Verb),
    RefreshConfig,
    UpdateDefinition,
    RefreshToken,
}

impl Task {
    fn named(task: &str) -> Option<Task> {
        use {Source::*, Verb::*};
        const VERBS: [(&str, Verb); 4] = [("create", Create), ("read", Read), ("update", Update), ("delete", Delete)];
        const CHECKS: [(&str, Verb); 2] = [("check_status", CheckStatus), ("check_drift", CheckDrift)];
        /// How the names of each source's verbs begin, and those of its checks.
        const FAMILIES: [(Source, &str, &str); 4] = [
            (Inline, "resource_", "resource_read_"),
            (Mapped, "custom_resource_", "custom_"),
            (File, "file_resource_", "file_resource_"),
            (Files, "multiple_file_resource_", "multiple_file_resource_"),
        ];
        Some(match task.strip_prefix("cloudify_kubernetes.")?.split_once('.')? {
            ("workflows", "update_resource_definition") => Task::UpdateDefinition,
            ("workflows", "refresh_and_store_token") => Task::RefreshToken,
            ("tasks", "refresh_config") => Task::RefreshConfig,
            ("tasks", "create_token") => Task::Objects(Token, Create),
            ("tasks", "read_token") => Task::Objects(Token, Read),
            ("tasks", "get_token_status") => Task::Objects(Token, CheckStatus),
            ("tasks", "delete_token") => Task::Objects(Token, Delete),
            ("tasks", name) => FAMILIES.iter().find_map(|(source, of_verbs, of_checks)| {
                let find = |start, ends: &[(&str, Verb)]| {
                    ends.iter().find(|(end, _)| name.strip_prefix(start) == Some(*end)).map(|(_, verb)| *verb)
                };
                Some(Task::Objects(*source, find(*of_verbs, &VERBS).or_else(|| find(*of_checks, &CHECKS))?))
            })?,
            _ => return None,
        })
    }

    fn of(operation: &Operation) -> Option<Task> {
        Task::named(operation.implementation.task())
    }
}

#[async_trait]
impl Backend for Kubernetes {
    fn definitions(&self) -> &'static [Definitions] {
        &[Definitions { name: "cloudify-kubernetes-plugin", text: include_str!("types.yaml") }]
    }

    fn handles(&self, task: &str) -> bool {
        Task::named(task).is_some()
    }

    fn check(&self, context: &Context) -> Result<()> {
        match Task::named(context.task()) {
            Some(Task::Objects(source, Verb::Create)) => spec::check(context, source),
            _ => Ok(()),
        }
    }

    async fn run(&self, context: &Context) -> Result<Value> {
        let (spec, verb) = match Task::named(context.task()) {
            Some(Task::Objects(source, verb)) => (Spec::of(context, source)?, verb),
            Some(Task::RefreshConfig) => return account::refresh_config(context).await.map(|()| Value::Null),
            _ => return Err(Failure::Fatal(format!("`{}` is a workflow, not an operation", context.task()))),
        };
        if verb == Verb::Delete && remove::has_nothing_to_do(context, &spec) {
            return Ok(Value::Null);
        }
        let node = Node::open(context, spec).await?;
        match verb {
            Verb::Create => node.create().await?,
            Verb::Read => node.read().await?,
            Verb::Update => node.update().await?,
            Verb::Delete => node.delete().await?,
            Verb::CheckStatus => node.check_status().await?,
            Verb::CheckDrift => return node.drift().await,
        }
        Ok(Value::Null)
    }

    fn converges(&self, _task: &str) -> bool {
        true
    }

    async fn preview(&self, context: &Context) -> Result<Option<Preview>> {
        let Some(Task::Objects(source, verb @ (Verb::Create | Verb::Update))) = Task::named(context.task()) else {
            return Ok(None);
        };
        let node = Node::open(context, Spec::of(context, source)?).await?;
        if verb == Verb::Create { node.preview().await.map(Some) } else { node.preview_update().await }
    }

    fn flushes_itself(&self, context: &Context) -> bool {
        matches!(Task::named(context.task()), Some(Task::Objects(_, Verb::Create | Verb::Read)))
    }

    fn credentials(&self) -> Credentials {
        Credentials {
            is_field: kubernetes::is_credential,
            secret_shape: Some(kubernetes::SECRET_SHAPE),
            ..Credentials::NONE
        }
    }

    fn default_timeout(&self) -> Option<Duration> {
        Some(Duration::from_secs(15 * 60))
    }

    /// The plugin's rule asks for a SharedCluster, which no blueprint that the workflow is meant for has.
    fn ignores_required_types(&self, task: &str) -> bool {
        Task::named(task) == Some(Task::RefreshToken)
    }

    async fn run_workflow(&self, implementation: &Implementation, session: &Session) -> Result<()> {
        match Task::named(implementation.task()) {
            Some(Task::UpdateDefinition) => workflows::update_resource_definition(session).await,
            Some(Task::RefreshToken) => workflows::refresh_and_store_token(session).await,
            _ => Err(Failure::Fatal(format!("`{}` is an operation, not a workflow", implementation.task()))),
        }
    }
}
