//! Credentials and transport for each kind of server. Nothing here knows a plugin's types or tasks.

pub mod aws;
pub mod gcp;
pub mod kubernetes;
pub(crate) mod pods;
pub mod ssh;
