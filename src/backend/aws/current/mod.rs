//! The current plugin's types, whose parameters have the API's names, and which find missing ids by their targets' types.

mod links;
mod types;

pub use links::*;
pub use types::*;

use serde_json::Value;

use super::context::AwsContext;
use crate::sdk::Result;
use crate::sdk::json::{fields, fill, without_blanks};
use crate::topology::Values;

macro_rules! ec2 {
    ($name:literal) => {
        concat!(crate::standard!("nodes.aws.ec2."), $name)
    };
}
use ec2;

const EKS_CLUSTER: &str = crate::standard!("nodes.aws.eks.Cluster");

/// A `resource_config`, with its `kwargs` laid over it.
pub fn flattened(config: &Value) -> Values {
    let mut parameters = fields(config);
    let more = parameters.shift_remove("kwargs").unwrap_or_default();
    parameters.extend(fields(&more));
    without_blanks(parameters)
}

/// The operation's `resource_config`, or else the node's.
pub fn parameters(aws: &AwsContext) -> Values {
    let given = Some(flattened(&aws.inputs["resource_config"])).filter(|given| !given.is_empty());
    given.unwrap_or_else(|| flattened(&aws.properties["resource_config"]))
}

/// The parameters, with each missing id taken from the first target of a type.
fn completed(aws: &AwsContext, ids: &[(&str, &str)]) -> Result<Values> {
    let mut parameters = parameters(aws);
    for (name, node_type) in ids {
        if !parameters.contains_key(*name)
            && let Some(target) = aws.linked_to(node_type).first()
        {
            fill(&mut parameters, name, aws.id_of(target)?);
        }
    }
    Ok(parameters)
}
