//! AWS: EC2, IAM roles and EKS, for both generations of the plugin.
//!
//! `tasks` maps each implementation string to steps. `legacy` and `current` turn a node into the API's parameters,
//! and from there on the generations share one path: `resource` for what has an id, `links` for what joins two things.

mod cloud;
mod current;
mod health;
mod held;
mod joints;
mod keys;
mod kinds;
mod legacy;
mod links;
mod machine;
mod made;
mod node;
mod peering;
mod preview;
mod resource;
mod steps;
mod tags;
mod tasks;
mod updates;
mod values;

use serde_json::Value;

use async_trait::async_trait;

use crate::blueprint::Definitions;
use crate::client::aws;
use crate::engine::{Backend, Context, Preview, Result};
use node::Node;

const DEFINITIONS: &str = concat!(
    include_str!("definitions/data_types.yaml"),
    "node_types:\n",
    include_str!("definitions/legacy_nodes.yaml"),
    include_str!("definitions/nodes.yaml"),
    include_str!("definitions/refused_nodes.yaml"),
    include_str!("definitions/relationships.yaml"),
);

pub struct Aws;

#[async_trait]
impl Backend for Aws {
    fn definitions(&self) -> &'static [Definitions] {
        &[Definitions { name: "cloudify-aws-plugin", text: DEFINITIONS }]
    }

    fn handles(&self, task: &str) -> bool {
        tasks::steps(task).is_some()
    }

    async fn run(&self, context: &Context) -> Result<Value> {
        steps::run(&Node::new(context)?).await
    }

    fn check(&self, context: &Context) -> Result<()> {
        current::check(&Node::new(context)?)
    }

    fn secrets_written(&self, context: &Context) -> Vec<String> {
        Node::new(context).ok().and_then(|node| keys::secret_name(&node)).into_iter().collect()
    }

    fn converges(&self, task: &str) -> bool {
        tasks::steps(task).is_some_and(|steps| steps.iter().all(steps::Step::is_repeatable))
    }

    async fn preview(&self, context: &Context) -> Result<Option<Preview>> {
        preview::of(&Node::new(context)?).await
    }

    fn is_credential(&self, path: &[&str]) -> bool {
        aws::is_credential(path)
    }

    fn token_prefix(&self) -> Option<&'static str> {
        Some(aws::TOKEN_PREFIX)
    }
}
