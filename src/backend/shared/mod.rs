//! What more than one back end needs.

pub mod amazon;
pub mod cluster;
pub mod ctx;
pub mod encoding;
pub mod environment;
pub mod google;
pub mod process;
pub mod script;
pub mod secrets;
pub mod ssh;
pub mod template;
