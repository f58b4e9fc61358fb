//! How a back end reads or runs another deployment. Wait for a run inside `Context::without_slot`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;

use super::{Outcome, Preview};
use crate::state::{DeploymentId, InstanceRecord, Labels, Summary};
use crate::topology::Values;

pub struct ChildInstall {
    pub id: DeploymentId,
    /// A file, a folder or an archive. `None` takes the deployment's stored copy.
    pub blueprint: Option<PathBuf>,
    /// The main file within a folder or an archive.
    pub main_file: Option<String>,
    /// Shown as where the blueprint came from, when `blueprint` is a temporary copy.
    pub origin: Option<PathBuf>,
    /// Replace the stored ones, unless `None`. They may hold calls, such as `get_secret`.
    pub inputs: Option<Values>,
    pub labels: Labels,
    /// Whether the child may lose data: `Context::has_consent` of the node that owns it.
    pub has_consent: bool,
}

pub struct Published {
    pub outputs: Values,
    pub capabilities: Values,
    pub instances: Vec<Arc<InstanceRecord>>,
}

/// Running a deployment takes its lock, and refuses a cycle of deployments.
#[async_trait]
pub trait Deployments: Send + Sync {
    /// Every deployment, this one included.
    fn summaries(&self) -> Outcome<Vec<Summary>>;
    /// The deployments that read from `id`, or hold its identity.
    fn consumers(&self, id: &DeploymentId) -> Outcome<BTreeSet<DeploymentId>>;
    /// Its outputs and its capabilities, evaluated now. `None` if there is no such deployment.
    fn values(&self, id: &DeploymentId) -> Outcome<Option<Published>>;
    /// The path that `ctl blueprints add` gave this id.
    fn registered(&self, blueprint_id: &str) -> Outcome<Option<PathBuf>>;
    /// Names a blueprint, or with `None` removes the name.
    async fn register(&self, blueprint_id: &str, path: Option<&Path>) -> Outcome<()>;

    async fn install(&self, child: ChildInstall) -> Outcome<()>;
    /// What `install` would do, as one change.
    async fn preview(&self, child: ChildInstall) -> Outcome<Preview>;
    /// Removes what it made, and forgets it. One that does not exist is no error.
    async fn uninstall(&self, id: &DeploymentId, ignore_failure: bool) -> Outcome<()>;
    /// Tells whether the workflow found drift. `uninstall` run this way keeps the deployment's record.
    async fn run_workflow(&self, id: &DeploymentId, workflow: &str, parameters: Values) -> Outcome<bool>;
}
