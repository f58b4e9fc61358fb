//! The back ends, a folder each. They know neither the store nor the terminal.

mod aws;
mod deployment;
#[cfg(test)]
mod example;
mod gcp;
mod helm;
mod kubernetes;
mod script;
mod ssh;
mod utilities;

use std::sync::Arc;

use crate::client::kubernetes::AddressWait;
use crate::engine::{Backend, Registry};

/// What the released back ends shared.
#[deprecated = "these are ctl's own helpers, which it keeps elsewhere"]
pub mod shared {
    pub use crate::compat::shared::*;
}

/// Every back end, with its defaults.
pub fn registry() -> Registry {
    registry_with(AddressWait::default())
}

/// A new back end is one more line here.
pub(crate) fn registry_with(address_wait: AddressWait) -> Registry {
    #[rustfmt::skip]
    let backends: Vec<Arc<dyn Backend>> = vec![
        Arc::new(script::Script),
        Arc::new(ssh::Ssh),
        Arc::new(kubernetes::Kubernetes { address_wait }),
        Arc::new(helm::Helm { address_wait }),
        Arc::new(gcp::Gcp),
        Arc::new(aws::Aws),
        Arc::new(utilities::Utilities),
        Arc::new(deployment::Deployment),
    ];
    Registry(backends)
}
