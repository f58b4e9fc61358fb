//! Runs task graphs: order, limits, retries, time-outs, cancellation and durability.
//! It defines what a back end is, and knows none.

mod adapter;
mod attempt;
mod backend;
pub mod baseline;
mod begun;
mod context;
mod credentials;
mod deployments;
mod disputes;
mod error;
pub(crate) mod event;
mod files;
mod foresight;
mod handler;
mod instance;
mod masking;
mod neighbours;
mod netrc;
mod open_deployment;
mod outside;
mod ownership;
mod placeholder;
mod planned;
mod preview;
pub mod process;
mod reading;
mod reads;
mod rebase;
mod records;
mod remote;
mod replaced;
mod schedule;
mod scratch;
mod session;
mod slot;
mod steps;
mod synonyms;
mod tokens;
mod vanished;
mod view;

pub(crate) use backend::Resolved;
pub use backend::{Backend, Registry};
pub use context::{Context, Mode};
pub(crate) use deployments::ChildOptions;
pub use deployments::{ChildBlueprint, ChildFiles, ChildInstall, Deployments, Published};
pub(crate) use disputes::{Dispute, Intent, Rival, disputed_fields};
pub(crate) use error::{Error, Result};
pub use error::{Failure, decode, explain};
pub use event::{Event, Sink};
pub(crate) use event::{EventKind, EventSource};
pub use files::BlueprintFile;
pub(crate) use foresight::{SideEffect, Writers};
pub(crate) use handler::{
    Commit, Credentials, Handler, Holder, Policy, Provides, Reconciler, ScriptFile, Stop, Survey, WorkflowHandler,
};
pub(crate) use instance::NodeInstance;
pub use instance::Related;
pub(crate) use neighbours::Tenants;
pub(crate) use open_deployment::OpenDeployment;
pub use preview::{FieldDiff, Preview};
pub(crate) use rebase::Accepted;
pub(crate) use records::Relations;
pub use remote::{Mapped, Remote};
pub use schedule::Decider;
pub(crate) use schedule::RunSummary;
pub use session::{Environment, Session, Settings, Signals};
pub(crate) use session::{Purpose, SessionOptions};
pub(crate) use slot::{Slot, Stopwatch};
pub use view::View;

pub use crate::compat::engine::*;
pub(crate) use crate::state::ResourceGuard;
pub use crate::state::{Level, lock};
