//! Google Cloud, by direct REST calls. Each kind of resource is a row (`resource::Kind`) in `compute` or
//! `services`, and `tasks` says which implementation string does what to which.

mod api;
mod checking;
mod checks;
mod compute;
mod config;
mod context;
mod handlers;
mod resource;
mod services;
mod tasks;
mod values;

use crate::blueprint::Definitions;
use crate::engine::{Backend, Credentials, Handler, WorkflowHandler};

/// The back end of `cloudify-gcp-plugin`.
pub struct Gcp;

const DEFINITIONS: &[Definitions] = &[Definitions {
    name: "cloudify-gcp-plugin",
    text: concat!(
        include_str!("types/plugin.yaml"),
        include_str!("types/compute.yaml"),
        include_str!("types/balancing.yaml"),
        include_str!("types/dns_and_gke.yaml"),
        include_str!("types/services.yaml"),
        include_str!("types/relationships.yaml"),
    ),
}];

impl Backend for Gcp {
    fn definitions(&self) -> &'static [Definitions] {
        DEFINITIONS
    }

    fn operation(&self, _plugin: &str, task: &str) -> Option<Box<dyn Handler>> {
        tasks::operation(task)
    }

    fn workflow(&self, task: &str) -> Option<Box<dyn WorkflowHandler>> {
        tasks::workflow(task)
    }

    fn credentials(&self) -> Credentials {
        Credentials {
            is_field: |path| matches!(path, [property, "auth"] if config::PROPERTIES.contains(property)),
            token_prefix: Some("ya29."),
            ..Credentials::NONE
        }
    }
}
