//! The kit that back ends are built from. A rule that two of them need lives here, once.

pub(crate) mod cache;
pub(crate) mod changes;
pub mod claims;
pub(crate) mod console;
mod deferred;
pub mod encoding;
pub mod environment;
pub mod facts;
pub(crate) mod files;
mod functions;
pub mod json;
pub(crate) mod kustomization;
pub mod lines;
pub(crate) mod memory_file;
mod percent;
pub mod process;
pub mod secrets;
pub(crate) mod selection;
pub(crate) mod source;
pub mod template;
pub mod wait;

pub(crate) use deferred::Deferred;
pub(crate) use functions::{NoVerdict, handler, repeatable, repeatable_check};

pub(crate) use crate::engine::Error;

/// What a back end's functions give. The crate's public functions give a `Failure`, which `?` converts.
pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;
