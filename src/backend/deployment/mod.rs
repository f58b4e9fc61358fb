//! What a Manager itself implements: nodes that own or share other deployments, name blueprints, or make passwords.

mod blueprint;
mod component;
mod config;
mod password;
mod publish;
mod references;
mod shared;

use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;

use self::config::Config;
use crate::engine::{Backend, Context, Preview, Purpose, Result};

const PROXY: &str = "cloudify_deployment_proxy.tasks";

#[derive(Clone, Copy, PartialEq)]
enum Task {
    FindBlueprint,
    NameChild,
    RunChild,
    UpdateChild,
    HealChild,
    CheckChild,
    DeleteChild,
    Connect,
    RunShared,
    CheckShared,
    Disconnect,
    Refresh,
    CheckDrift,
    NameBlueprint,
    ForgetBlueprint,
    CheckPassword,
    CreatePassword,
    DeletePassword,
}

impl Task {
    fn named(task: &str) -> Option<Task> {
        let (module, function) = task.rsplit_once('.')?;
        let module = if module == PROXY { "component" } else { module.strip_prefix("cloudify_types.")? };
        Some(match (module, function) {
            ("component", "upload_blueprint") => Task::FindBlueprint,
            ("component", "create" | "create_deployment") => Task::NameChild,
            ("component", "execute_start") => Task::RunChild,
            ("component", "update") => Task::UpdateChild,
            ("component", "heal") => Task::HealChild,
            ("component", "check_status") => Task::CheckChild,
            ("component", "delete" | "delete_deployment") => Task::DeleteChild,
            ("shared_resource", "connect_deployment") => Task::Connect,
            ("shared_resource", "execute_workflow") => Task::RunShared,
            ("shared_resource", "check_status") => Task::CheckShared,
            ("shared_resource", "disconnect_deployment") => Task::Disconnect,
            ("component" | "shared_resource", "refresh") => Task::Refresh,
            ("component" | "shared_resource", "check_drift") => Task::CheckDrift,
            ("blueprint", "upload") => Task::NameBlueprint,
            ("blueprint", "delete") => Task::ForgetBlueprint,
            ("password_secret", "creation_validation") => Task::CheckPassword,
            ("password_secret", "create") => Task::CreatePassword,
            ("password_secret", "delete") => Task::DeletePassword,
            _ => return None,
        })
    }
}

pub struct Deployment;

#[async_trait]
impl Backend for Deployment {
    fn handles(&self, task: &str) -> bool {
        Task::named(task).is_some()
    }

    fn check(&self, context: &Context) -> Result<()> {
        match Task::named(context.task()) {
            Some(Task::NameChild) => component::check(context),
            Some(Task::Connect) => shared::check(context),
            Some(Task::NameBlueprint) => config::refuse_other_managers(context),
            Some(Task::CreatePassword) => password::check(context),
            _ => Ok(()),
        }
    }

    async fn check_ahead(&self, context: &Context) -> Result<()> {
        match Task::named(context.task()) {
            Some(Task::NameChild) if context.purpose != Purpose::Import => component::check_blueprint(context).await,
            _ => Ok(()),
        }
    }

    fn secrets_written(&self, context: &Context) -> Vec<String> {
        match Task::named(context.task()) {
            Some(Task::NameChild | Task::NameBlueprint) => {
                config::secrets(context).map(|all| all.into_keys().collect())
            }
            Some(Task::CreatePassword) => password::secret_names(context),
            _ => Ok(vec![]),
        }
        .unwrap_or_default()
    }

    fn converges(&self, task: &str) -> bool {
        use Task::*;
        matches!(
            Task::named(task),
            Some(
                FindBlueprint
                    | NameChild
                    | RunChild
                    | UpdateChild
                    | Connect
                    | NameBlueprint
                    | CheckPassword
                    | CreatePassword
            )
        )
    }

    async fn preview(&self, context: &Context) -> Result<Option<Preview>> {
        match Task::named(context.task()) {
            Some(Task::NameChild) => component::preview(context).await,
            Some(Task::Connect) => shared::preview(context).map(Some),
            Some(Task::NameBlueprint) => blueprint::preview(context),
            _ => Ok(None),
        }
    }

    /// The other deployment's operations have their own.
    fn default_timeout(&self) -> Option<Duration> {
        None
    }

    fn stops_itself(&self) -> bool {
        true
    }

    async fn run(&self, context: &Context) -> Result<Value> {
        match Task::named(context.task()) {
            Some(Task::FindBlueprint) => blueprint::show(context)?,
            Some(Task::NameChild) => component::name(context).await?,
            Some(Task::RunChild) => component::run(context).await?,
            Some(Task::UpdateChild) => component::update(context).await?,
            Some(Task::HealChild) => _ = component::relay(context, "heal").await?,
            Some(Task::CheckChild) => _ = component::relay(context, "check_status").await?,
            Some(Task::DeleteChild) => component::delete(context).await?,
            Some(Task::Connect) => shared::connect(context).await?,
            Some(Task::RunShared) => shared::run_workflow(context).await?,
            Some(Task::CheckShared) => shared::require_installed(context, &publish::Held::require(context.this())?.id)?,
            Some(Task::Disconnect) => shared::disconnect(context).await?,
            Some(Task::Refresh) => publish::renew(context, context.this(), &Config::of(context)?)?,
            Some(Task::CheckDrift) => return component::drift(context).await,
            Some(Task::NameBlueprint) => blueprint::name(context).await?,
            Some(Task::ForgetBlueprint) => blueprint::forget(context).await?,
            Some(Task::CheckPassword) => password::check(context)?,
            Some(Task::CreatePassword) => password::create(context).await?,
            Some(Task::DeletePassword) => password::delete(context).await?,
            None => {}
        }
        Ok(Value::Null)
    }
}
