//! Pure builders of task graphs, one file for each workflow. Nothing here touches the world.

pub mod converge;
pub mod execute;
mod graph;
mod index;
pub mod install;
pub mod operation;
mod snapshot;
mod spec;
mod step;
pub mod uninstall;

pub use graph::{Dependency, Task, TaskGraph, Verb, Work};
pub(crate) use index::{ContentsIndex, DependentsIndex};
pub(crate) use snapshot::DeploymentSnapshot;
pub use snapshot::Filter;
pub(crate) use spec::{InstanceSpec, LinkSet};
pub use step::{Call, Step, Tolerance};

pub use crate::compat::workflow::*;
