//! The Helm plugin, on the user's `helm` program, version 3 or 4.

mod binary;
mod chart;
mod download;
mod files;
mod flags;
mod mirror;
mod program;
mod registry;
mod release;
mod repository;
mod steps;
mod transfer;
mod values;
mod workflows;

use std::time::Duration;

use async_trait::async_trait;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::blueprint::{Definitions, Implementation};
use crate::client::kubernetes;
use crate::engine::{Backend, Context, Failure, Preview, Result, Session, decode};

pub struct Helm;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Task {
    InstallBinary,
    CheckStatusBinary,
    UninstallBinary,
    InjectEnvProperties,
    AddRepo,
    RemoveRepo,
    UpdateRepo,
    RepoList,
    RepoCheckDrift,
    RegistryLogin,
    RegistryLogout,
    InstallRelease,
    UpgradeRelease,
    UninstallRelease,
    CheckReleaseStatus,
    CheckReleaseDrift,
    PullChart,
    PushChart,
}

impl Task {
    fn of(task: &str) -> Option<Task> {
        Task::deserialize(Value::from(task.strip_prefix("cloudify_helm.tasks.")?)).ok()
    }
}

#[async_trait]
impl Backend for Helm {
    fn definitions(&self) -> &'static [Definitions] {
        &[Definitions { name: "cloudify-helm-plugin", text: include_str!("definitions.yaml") }]
    }

    fn handles(&self, task: &str) -> bool {
        Task::of(task).is_some() || workflows::Workflow::of(task).is_some()
    }

    async fn run(&self, context: &Context) -> Result<Value> {
        let not_an_operation = || Failure::Fatal(format!("`{}` is a workflow, not an operation", context.task()));
        match Task::of(context.task()).ok_or_else(not_an_operation)? {
            Task::InstallBinary => binary::install(context).await?,
            Task::CheckStatusBinary => binary::check_status(context)?,
            Task::UninstallBinary => binary::uninstall(context).await?,
            Task::InjectEnvProperties => binary::share(context)?,
            Task::AddRepo => repository::add(context).await?,
            Task::RemoveRepo => repository::remove(context).await?,
            Task::UpdateRepo => repository::update(context).await?,
            Task::RepoList => return repository::check_status(context).await,
            Task::RepoCheckDrift => return repository::check_drift(context).await,
            Task::RegistryLogin => registry::log_in(context).await?,
            Task::RegistryLogout => registry::log_out(context).await?,
            Task::InstallRelease => release::install(context).await?,
            Task::UpgradeRelease => release::upgrade(context).await?,
            Task::UninstallRelease => release::uninstall(context).await?,
            Task::CheckReleaseStatus => return release::check_status(context).await,
            Task::CheckReleaseDrift => return release::check_drift(context).await,
            Task::PullChart => transfer::pull(context).await?,
            Task::PushChart => transfer::push(context).await?,
        }
        Ok(Value::Null)
    }

    fn check(&self, context: &Context) -> Result<()> {
        match Task::of(context.task()) {
            Some(Task::InstallBinary | Task::AddRepo | Task::RegistryLogin) => binary::check(context),
            Some(Task::InstallRelease) => binary::check(context).and_then(|()| release::check(context)),
            _ => Ok(()),
        }
    }

    fn converges(&self, task: &str) -> bool {
        use Task::*;
        let repeatable = [InstallBinary, CheckStatusBinary, AddRepo, RegistryLogin, InstallRelease, CheckReleaseStatus];
        Task::of(task).is_some_and(|task| repeatable.contains(&task))
    }

    async fn preview(&self, context: &Context) -> Result<Option<Preview>> {
        match Task::of(context.task()) {
            Some(Task::InstallRelease) => release::preview(context).await.map(Some),
            _ => Ok(None),
        }
    }

    fn is_credential(&self, path: &[&str]) -> bool {
        kubernetes::is_credential(path)
    }

    /// Each node has `max_sleep_time`.
    fn default_timeout(&self) -> Option<Duration> {
        None
    }

    fn stops_itself(&self) -> bool {
        true
    }

    async fn run_workflow(&self, implementation: &Implementation, session: &Session) -> Result<()> {
        match workflows::Workflow::of(implementation.task()) {
            Some(workflow) => workflow.run(session).await,
            None => Err(Failure::Fatal(format!("`{}` is an operation, not a workflow", implementation.task()))),
        }
    }
}

/// The node's properties, in which a `resource_config` that a script has stored takes the place of the blueprint's.
fn properties<T: DeserializeOwned>(context: &Context) -> Result<T> {
    const CONFIG: &str = "resource_config";
    let this = context.this();
    let mut properties = this.properties()?;
    if let Some(stored @ Value::Object(_)) =
        this.record().runtime_properties.get(CONFIG).filter(|_| !this.is_imported())
    {
        properties.insert(CONFIG.into(), stored.clone());
    }
    decode(&format!("the properties of `{}`", this.node()), &properties.into())
}
