//! Runs a blueprint's scripts, here or on a host, and answers their `ctx`.

pub mod ctx;
mod remote;
pub mod script;
