//! The APIs other than Compute Engine.

pub mod discovery;
pub mod dns;
pub mod gke;
pub mod iam;
pub mod logging;
pub mod monitoring;
pub mod pubsub;
