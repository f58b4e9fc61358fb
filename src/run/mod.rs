//! Drives a command: takes the lock, checks what can be known, then runs task graphs in sequence.

pub(crate) mod archive;
mod bridge;
mod checkpoint;
mod checks;
mod children;
mod consent;
mod drive;
pub(crate) mod folders;
mod heal;
mod history;
pub(crate) mod import;
mod inputs;
mod install;
mod journal;
mod load;
mod look;
pub(crate) mod mistakes;
mod own_command;
mod plan;
mod protection;
mod renames;
mod restart;
mod revert;
mod revision;
mod saved_plan;
mod saves;
mod scale;
mod secrets;
mod settings;
mod stage;
mod uninstall;
mod users;
mod watch;
mod workflows;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use history::{RunDetails, numbered_run};
pub(crate) use inputs::INPUT_SOURCES;
pub use install::Install;
pub(crate) use install::{InstallOptions, PlanOf};
pub use load::{Loaded, Loader, Origin};
pub(crate) use look::Finding;
pub(crate) use plan::outline::{Censor, Change, Outline, ShownDiff};
pub use plan::{Planned, ShownPlan as Plan};
pub(crate) use saved_plan::SavedPlan;
pub use stage::expand;
pub use uninstall::Uninstall;
pub(crate) use watch::Developed;
pub use watch::Watched;
pub use workflows::{RunWorkflow, UPDATE, unavailable};

use crate::blueprint::Report;
pub use crate::compat::run::*;
use crate::engine::{self, Environment, Failure, Sink};
use crate::state::{self, DeploymentId};

/// Why a command did not succeed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The blueprint or its inputs are wrong. Nothing was changed.
    #[error("{}", summary(.0))]
    Blueprint(Box<Report>),
    /// Each reason why the command cannot be carried out. Nothing was changed.
    #[error("{}", .0.join("; "))]
    Refused(Vec<String>),
    #[error(transparent)]
    State(#[from] state::Error),
    #[error("{0}")]
    Failed(String),
    /// Steps failed, and have been reported one by one. The text sums them up.
    #[error("{0}")]
    Steps(String),
    #[error("interrupted")]
    Interrupted,
}

/// What a command gives.
pub type Result<T, E = Error> = std::result::Result<T, E>;

fn summary(report: &Report) -> String {
    let errors = report.sorted().into_iter().filter(|found| found.severity == crate::blueprint::Severity::Error);
    let line = |found: &crate::blueprint::Diagnostic| match found
        .labels
        .first()
        .and_then(|(span, _)| report.position(*span))
    {
        Some(position) => format!("{position}: {}", found.message),
        None => found.message.clone(),
    };
    errors.map(line).collect::<Vec<_>>().join("; ")
}

impl Error {
    /// A refusal promises that nothing was changed, so one that comes later is a failure.
    fn after_changes(self) -> Error {
        match self {
            Error::Refused(_) => Error::Failed(self.to_string()),
            other => other,
        }
    }

    pub fn refused(reason: impl Into<String>) -> Error {
        Error::Refused(vec![reason.into()])
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Error {
        match failure {
            Failure::Interrupted => Error::Interrupted,
            other => Error::Failed(other.to_string()),
        }
    }
}

impl From<engine::Error> for Error {
    fn from(error: engine::Error) -> Error {
        Failure::from(error).into()
    }
}

/// The person at the terminal, or their stand-in.
pub trait User: Sink {
    /// Shows a blueprint's warnings.
    fn warn(&self, report: &Report);
    /// `None` when there is nobody to ask.
    fn confirm(&self, question: &str) -> Option<bool>;

    /// The line that is typed in answer. `None` when there is nobody to ask.
    #[doc(hidden)]
    fn ask(&self, _question: &str) -> Option<String> {
        None
    }

    /// Says something that belongs to no run.
    #[doc(hidden)]
    fn note(&self, _text: &str) {}
}

/// Runs commands on the deployments of one store.
#[derive(Clone)]
pub struct Runner {
    pub environment: Environment,
    pub user: Arc<dyn User>,
    pub loader: Loader,
    /// How long to wait for another run's lock.
    pub lock_wait: Duration,
    /// The deployments that are waiting for this run, outermost first.
    pub lineage: Vec<DeploymentId>,
}
