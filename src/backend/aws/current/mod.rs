//! The current plugin's types, whose parameters have the API's names, and which find missing ids by their targets' types.

mod links;
mod types;

pub use links::*;
pub use types::*;

use serde_json::Value;

use super::node::Node;
use super::values::{fields, fill, get, without_blanks};
use crate::engine::{Failure, Result};
use crate::topology::Values;

macro_rules! ec2 {
    ($name:literal) => {
        concat!(crate::standard!("nodes.aws.ec2."), $name)
    };
}
use ec2;

pub const EKS_CLUSTER: &str = crate::standard!("nodes.aws.eks.Cluster");

/// A `resource_config`, with its `kwargs` laid over it.
pub fn flattened(config: &Value) -> Values {
    let mut parameters = fields(config);
    let more = parameters.shift_remove("kwargs").unwrap_or_default();
    parameters.extend(fields(&more));
    without_blanks(parameters)
}

/// The operation's `resource_config`, or else the node's.
pub fn parameters(node: &Node) -> Values {
    let given = Some(flattened(&node.inputs["resource_config"])).filter(|given| !given.is_empty());
    given.unwrap_or_else(|| flattened(&node.properties["resource_config"]))
}

/// The parameters, with each missing id taken from the first target of a type.
fn completed(node: &Node, ids: &[(&str, &str)]) -> Result<Values> {
    let mut parameters = parameters(node);
    for (name, node_type) in ids {
        if let Some(target) = node.linked_to(node_type).first().filter(|_| !parameters.contains_key(*name)) {
            fill(&mut parameters, name, node.id_of(target)?);
        }
    }
    Ok(parameters)
}

/// Refuses the settings that ctl does not act on.
pub fn check(node: &Node) -> Result<()> {
    if let Some(name) =
        ["use_unassociated_addresses", "attach_existing_address"].iter().find(|name| node.properties[**name] == true)
    {
        let help = "name the address in `resource_id`, with `use_external_resource: true`";
        return Err(Failure::Fatal(format!("ctl does not support `{name}`; {help}")));
    }
    let (parameters, legacy) = (parameters(node), [&node.properties["parameters"], &node.inputs["args"]]);
    let mut counts = [get(&parameters, "MaxCount")].into_iter().chain(legacy.map(|given| &given["max_count"]));
    if counts.any(|count| count.as_u64().is_some_and(|count| count > 1)) {
        return Err(Failure::Fatal(
            "ctl makes one VM for each instance; scale the node instead of raising its `MaxCount`".into(),
        ));
    }
    Ok(())
}
