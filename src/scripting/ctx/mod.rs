//! The `ctx` that scripts call: a loopback server that answers each operation at an address of its own,
//! the `ctx` command, and the Python `cloudify` package.

mod calls;
pub mod client;
pub mod package;
mod rest;
mod server;
mod words;
mod writes;

pub use server::{Endpoint, Extension, Location, Subject};
