//! The one place that prints, and masks. Data goes to stdout, and everything else to stderr.

mod diagnostics;
mod events;
pub mod graph;
mod live;
pub mod plan;
mod printer;
pub mod table;
pub(crate) mod trace;

pub use printer::{Printer, Verbosity};
