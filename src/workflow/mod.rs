//! Pure builders of task graphs, one file for each workflow. Nothing here touches the world.

pub mod converge;
pub mod execute;
mod graph;
pub mod install;
mod model;
pub mod operation;
mod step;
pub mod uninstall;

pub use graph::{Dependency, Task, TaskGraph, Verb, Work};
pub use model::{Definition, Filter, Model};
pub use step::{Call, Step, Tolerance};
