//! What ctl remembers: deployments, instances, files, secrets, claims and logs.
//!
//! Everything is a row in one table of a `Database`. `Store` types and seals the rows, and commits
//! them in groups. `docs/state.md` has the format.

mod attachments;
mod backup;
mod checkpoint;
mod database;
mod deployment;
mod draft;
mod files;
mod history;
mod instance;
mod key;
mod lock_file;
mod locks;
mod mask;
mod plan_file;
mod plugins;
mod postgres;
mod reads;
mod records;
mod seal;
mod secrets;
mod settings;
mod shared;
mod sqlite;
mod store;
pub(crate) mod tls;
mod writer;

pub(crate) use attachments::{Attachments, Ticket};
pub use backup::{Backup, Contents};
pub(crate) use checkpoint::{Checkpoint, ChildCopy, Pins};
pub use database::Holder;
pub use deployment::{
    Deployment, DeploymentId, DeploymentState, Labels, Revision, RevisionId, Scaled, Stored, Summary,
};
pub use files::{Digest, FileEntry, Files};
pub(crate) use history::{Commit, PastRun, RunFacts};
pub use history::{Level, LogLine, RunId, RunOutcome, RunRecord};
pub use instance::{
    Applied, Health, Identity, InstanceRecord, InstanceState, ProcessGroup, Resource, StepBaseline, StepKey,
};
pub use key::KeySource;
pub(crate) use key::{SECRET_VARIABLE, is_own_secret_variable};
pub(crate) use locks::ResourceGuard;
pub use mask::{Mask, is_sensitive_name};
pub(crate) use mask::{SecretShape, assigned_credentials};
pub(crate) use plan_file::{PlanFileError, is_plan_file};
pub(crate) use plugins::{AddedPlugin, package_key};
pub use postgres::Server;
pub(crate) use reads::{BegunCreate, Lookups, PropertyKind, PropertyRead, StepReads};
pub(crate) use reads::{LINK_WRITES, OWN_LINK_WRITES};
pub(crate) use records::Amendment;
pub use secrets::SecretRecord;
pub(crate) use secrets::{SecretRead, SecretSource};
pub(crate) use settings::{DeploymentSettings, Place, this_host};
pub use shared::Claim;
pub use store::{Lock, Store, StoreLocation};
pub use writer::Failure;
pub(crate) use writer::{BYTES_WRITTEN, ROWS_READ};

/// Evaluating and saving values recurses as deep as the limits allow, which needs more than the default stack unoptimised.
pub const STACK_BYTES: usize = 16 << 20;

/// A poisoned lock only means that another step panicked, which is reported as that step's failure.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// ctl's folder in one of the user's base directories.
pub(crate) fn xdg_folder(variable: &str, under_home: &str) -> std::path::PathBuf {
    let given = std::env::var_os(variable).map(std::path::PathBuf::from).filter(|path| path.is_absolute());
    given.unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(under_home)).join("ctl")
}

/// Why the state cannot be read or written.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use the state in {place}: {cause}")]
    Database { place: String, cause: String },
    #[error(
        "lost the connection to the state in {place} ({cause}), and any lock with it; once the server answers, run the command again"
    )]
    Disconnected { place: String, cause: String },
    #[error("another ctl has the state open; try again once it has ended")]
    Busy,
    #[error("the state in {place} has format {found}, but this ctl reads up to {supported}: upgrade ctl")]
    TooNew { place: String, found: u32, supported: u32 },
    #[error("{0}")]
    Key(String),
    #[error(
        "a stored record is damaged ({0}); restore the state from a backup, or drop what is damaged with `ctl uninstall --forget` or `ctl secrets delete`"
    )]
    Damaged(String),
    #[error("cannot record {place}: {cause}")]
    Unstorable { place: String, cause: String },
    #[error("deployment `{id}` is in use by {holder}")]
    Locked { id: DeploymentId, holder: Holder },
}

/// What the store's functions give.
pub type Result<T, E = Error> = std::result::Result<T, E>;
