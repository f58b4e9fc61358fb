//! Compute Engine.

pub mod balancing;
pub mod certificate;
pub mod instance;
mod instance_changes;
pub mod keypair;
pub mod network;
pub mod parts;
pub mod power;
pub mod storage;

use super::api::{Api, ResourcePath};
use super::context::GcpContext;
use super::resource::Kind;
use crate::sdk::Result;

const COMPUTE: Kind = Kind { appears_late: true, ..Kind::PLAIN };

fn global(gcp: &GcpContext, collection: &str) -> Result<ResourcePath> {
    gcp.in_project(Api::Compute, &["global", collection])
}

fn regional(gcp: &GcpContext, collection: &str) -> Result<ResourcePath> {
    gcp.in_project(Api::Compute, &["regions", &gcp.region()?, collection])
}

fn zonal(gcp: &GcpContext, collection: &str) -> Result<ResourcePath> {
    gcp.in_project(Api::Compute, &["zones", &gcp.zone()?, collection])
}
