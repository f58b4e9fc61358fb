//! What ctl remembers: deployments, instances, files, secrets, claims and logs.
//!
//! Everything is a row in one table of a `Database`. `Store` types and seals the rows, and commits
//! them in groups. `docs/state.md` has the format.

mod database;
mod deployment;
mod files;
mod history;
mod instance;
mod mask;
mod seal;
mod shared;
mod sqlite;
mod store;
mod writer;

pub use database::{Holder, Lock};
pub use deployment::{Deployment, DeploymentId, DeploymentState, Labels, Revision, RevisionId, Scaled, Summary};
pub use files::{Digest, FileEntry, Files};
pub use history::{LogLine, RunId, RunRecord};
pub use instance::{
    Applied, Health, Identity, InstanceRecord, InstanceState, ProcessGroup, Resource, StepBaseline, StepKey,
};
pub use mask::{Mask, is_sensitive_name};
pub use seal::KeySource;
pub use shared::{Claim, SecretRecord};
pub use store::{Store, StoreLocation};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use the state in {place}: {cause}")]
    Database { place: String, cause: String },
    #[error("the state in {place} has format {found}, but this ctl reads up to {supported}: upgrade ctl")]
    TooNew { place: String, found: u32, supported: u32 },
    #[error("{0}")]
    Key(String),
    #[error(
        "a stored record is damaged ({0}); restore the state from a backup, or drop the deployment with `ctl uninstall --forget`"
    )]
    Damaged(String),
    #[error("deployment `{id}` is in use by {holder}")]
    Locked { id: DeploymentId, holder: Holder },
}

pub type Result<T, E = Error> = std::result::Result<T, E>;
