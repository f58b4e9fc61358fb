//! The one place that prints, and masks. Data goes to stdout, and everything else to stderr.

mod diagnostics;
mod events;
mod footer;
pub mod graph;
mod live;
pub(crate) mod markdown;
mod news;
pub mod plan;
mod printer;
pub mod table;
pub(crate) mod trace;

pub(crate) use footer::FooterRow;
pub(crate) use news::Stream;
pub use printer::{Printer, Verbosity};
