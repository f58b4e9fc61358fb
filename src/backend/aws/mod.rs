//! AWS: EC2, IAM roles and EKS, for both generations of the plugin.
//!
//! `tasks` maps each implementation string to an `Operation`, whose substeps `handler` runs. `legacy` and `current`
//! turn a node into the API's parameters, and from there on the generations share one path: `resource` for what has
//! an id, and `links` for what associates two things.

mod associations;
mod changes;
mod cloud;
mod context;
mod current;
mod groups;
mod handler;
mod health;
mod holders;
mod keys;
mod kinds;
mod legacy;
mod lifecycle;
mod links;
mod machine;
mod operation;
mod peering;
mod preview;
mod resource;
mod resource_state;
mod state;
mod tags;
mod tasks;
mod updates;
mod values;

use crate::blueprint::Definitions;
use crate::client::aws::{TOKEN_PREFIX, is_credential};
use crate::engine::{Backend, Credentials, Handler};

const DEFINITIONS: &str = concat!(
    include_str!("definitions/data_types.yaml"),
    "node_types:\n",
    include_str!("definitions/legacy_nodes.yaml"),
    include_str!("definitions/nodes.yaml"),
    include_str!("definitions/refused_nodes.yaml"),
    include_str!("definitions/relationships.yaml"),
);

/// The back end of `cloudify-aws-plugin`.
pub struct Aws;

impl Backend for Aws {
    fn definitions(&self) -> &'static [Definitions] {
        &[Definitions { name: "cloudify-aws-plugin", text: DEFINITIONS }]
    }

    fn operation(&self, _plugin: &str, task: &str) -> Option<Box<dyn Handler>> {
        Some(Box::new(tasks::operation(task)?))
    }

    fn credentials(&self) -> Credentials {
        Credentials { is_field: is_credential, token_prefix: Some(TOKEN_PREFIX), ..Credentials::NONE }
    }
}
