//! Compute Engine.

pub mod balancing;
pub mod instance;
pub mod keypair;
pub mod network;
pub mod parts;
pub mod power;
pub mod storage;

use super::api::{Api, Link};
use super::resource::Kind;
use super::step::Step;
use crate::engine::Result;

const COMPUTE: Kind = Kind { appears_late: true, ..Kind::PLAIN };

fn global(step: &Step, collection: &str) -> Result<Link> {
    step.in_project(Api::Compute, &["global", collection])
}

fn regional(step: &Step, collection: &str) -> Result<Link> {
    step.in_project(Api::Compute, &["regions", &step.region()?, collection])
}

fn zonal(step: &Step, collection: &str) -> Result<Link> {
    step.in_project(Api::Compute, &["zones", &step.zone()?, collection])
}
