//! What more than one back end needs.

pub mod ctx;
pub mod process;
pub mod script;
pub mod template;
