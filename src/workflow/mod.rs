//! Pure builders of task graphs, one file for each workflow. Nothing here touches the world.

pub mod converge;
pub mod execute;
mod graph;
pub mod install;
pub mod operation;
mod snapshot;
mod step;
pub mod uninstall;

pub use graph::{Dependency, Task, TaskGraph, Verb, Work};
pub use snapshot::Filter;
pub(crate) use snapshot::{DeploymentSnapshot, InstanceSpec};
pub use step::{Call, Step, Tolerance};

pub use crate::compat::workflow::*;
