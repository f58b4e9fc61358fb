//! The keeper: a second ctl process, which runs each command that writes state and outlives the run.
//!
//! Terraform saves its state only every 20 s and at its end, and dies when its reader does. So the only safe end of an
//! apply is to let it finish, with something alive to receive the state.

mod client;
mod custody;
mod journal;
mod process;

use serde::{Deserialize, Serialize};

pub use self::client::{Listener, run};
pub use self::custody::{rescued, take_rescued};
pub use self::journal::Journal;
pub use self::process::main;
use super::folder::Folder;
use super::invocation::{Invocation, in_base64};
use crate::state::Ticket;

/// As ctl's first argument, it makes the process a keeper.
pub const FLAG: &str = "--keep-terraform";

/// One command, with all that it needs.
#[derive(Serialize, Deserialize)]
pub struct Job {
    pub invocation: Invocation,
    pub folder: Folder,
    /// Whether ctl holds the state, rather than a backend of the user's.
    pub serves_state: bool,
    /// For an apply: what it is to create.
    pub journal: Option<Journal>,
}

/// A line from ctl to the keeper.
#[derive(Serialize, Deserialize)]
enum Order {
    Take(Box<(Ticket, Job)>),
    /// The answer to `Ready`. A ctl that dies before it has sent this has started nothing, so the next run need not wait.
    Go,
    Input(#[serde(with = "in_base64")] Vec<u8>),
    EndOfInput,
    Interrupt,
}

/// A line from the keeper to ctl.
#[derive(Serialize, Deserialize)]
enum Report {
    /// It has the instance's lock.
    Ready,
    Stdout(#[serde(with = "in_base64")] Vec<u8>),
    Stderr(#[serde(with = "in_base64")] Vec<u8>),
    /// Terraform has exited, with this status unless a signal ended it, and the state is in the store.
    Ended(Option<i32>),
    Failed(String),
}

fn line(message: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(message).unwrap_or_default();
    line.push(b'\n');
    line
}
