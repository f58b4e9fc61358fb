//! The back ends, a folder each. They know neither the store nor the terminal.

mod ansible;
mod aws;
mod ctl;
mod deployment;
#[cfg(test)]
mod example;
mod gcp;
mod helm;
mod kubernetes;
pub(crate) mod python;
mod script;
mod ssh;
mod terraform;
mod utilities;

use std::sync::Arc;

pub(crate) use self::ssh::{fabric_host, is_fabric_task};
pub(crate) use self::terraform::{KEEPER_FLAG, is_module_task, keep as keep_terraform, run_command as run_terraform};
use crate::client::kubernetes::{AddressWait, ClusterNode};
use crate::engine::{Backend, Registry};
use crate::workflow::{Call, InstanceSpec, install};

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
        Arc::new(python::Python),
        Arc::new(script::Script),
        Arc::new(ssh::Ssh),
        Arc::new(kubernetes::Kubernetes { address_wait }),
        Arc::new(helm::Helm { address_wait }),
        Arc::new(gcp::Gcp),
        Arc::new(aws::Aws),
        Arc::new(terraform::Terraform),
        Arc::new(ansible::Ansible),
        Arc::new(utilities::Utilities),
        Arc::new(deployment::Deployment),
        Arc::new(ctl::Ctl { cluster_step }),
    ];
    Registry(backends)
}

/// The step that installs an instance's objects in a cluster, if it has one, and what tells of them.
pub(crate) fn cluster_step(spec: &InstanceSpec) -> Option<(Call, Box<dyn ClusterNode>)> {
    install::calls(spec).into_iter().filter(|call| call.link.is_none()).find_map(|call| {
        let task = call.operation.implementation.task();
        let node = kubernetes::cluster_node(task).or_else(|| helm::cluster_node(task))?;
        Some((call, node))
    })
}
