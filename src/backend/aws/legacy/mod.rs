//! The 1.x plugin's types, whose parameters have boto 2's names and whose relationships say what is meant.

mod links;
mod types;

pub use links::*;
pub use types::*;

use serde_json::Value;

use super::context::AwsContext;
use crate::sdk::json::{fields, items, without_blanks};
use crate::sdk::{Error, Result};
use crate::topology::Values;

macro_rules! relationship {
    ($name:literal) => {
        concat!(crate::standard!("aws.relationships."), $name)
    };
}
use relationship;

/// Names that are not simply put in CamelCase. A dot nests.
const RENAMED: [(&str, &str); 11] = [
    ("instance_profile_arn", "IamInstanceProfile.Arn"),
    ("instance_profile_name", "IamInstanceProfile.Name"),
    ("interface_id", "NetworkInterfaceId"),
    ("monitoring_enabled", "Monitoring.Enabled"),
    ("name", "GroupName"),
    ("placement", "Placement.AvailabilityZone"),
    ("placement_group", "Placement.GroupName"),
    ("snapshot", "SnapshotId"),
    ("tenancy", "Placement.Tenancy"),
    ("zone", "AvailabilityZone"),
    ("ephemeral_name", "VirtualName"),
];

/// Changes only the first letter of each word. `heck` would also rewrite names such as `my-tag` and `CIDRBlock`.
fn camel_case(name: &str) -> String {
    let capitalised = |word: &str| {
        let mut letters = word.chars();
        letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).collect::<String>()
    };
    name.split('_').map(capitalised).collect()
}

/// Gives parameters the API's names, at any depth.
fn translated(given: Values) -> Values {
    fn within(value: &Value) -> Value {
        match value {
            Value::Object(entries) => translated(entries.clone()).into(),
            Value::Array(_) => items(value).iter().map(within).collect(),
            scalar => scalar.clone(),
        }
    }
    let mut parameters = Values::new();
    for (name, value) in without_blanks(given) {
        let renamed = RENAMED.iter().find(|(old, _)| *old == name).map(|(_, new)| *new);
        let (name, value) = match renamed.map(|new| (new, new.split_once('.'))) {
            Some((_, Some((outer, inner)))) => {
                let mut nested = parameters.get(outer).map(fields).unwrap_or_default();
                nested.insert(inner.into(), value);
                (outer.into(), nested.into())
            }
            Some((new, None)) => (new.into(), within(&value)),
            None => (camel_case(&name), within(&value)),
        };
        parameters.insert(name, value);
    }
    parameters
}

/// Lays the operation's `args` over what was computed.
fn with_args(aws: &AwsContext, computed: impl Into<Value>) -> Values {
    let mut parameters = fields(&computed.into());
    parameters.extend(fields(&aws.inputs["args"]));
    parameters
}

/// The id of the target of the one relationship of these types, if there is one.
fn sole_id(aws: &AwsContext, relationship_types: &[&str]) -> Result<Option<String>> {
    let targets: Vec<_> = relationship_types.iter().flat_map(|name| aws.linked_by(name)).collect();
    let mut ids: indexmap::IndexSet<_> = aws.ids_of(&targets)?.into_iter().collect();
    let id = ids.pop();
    if ids.is_empty() {
        return Ok(id);
    }
    Err(Error::fatal(format!("it may have only one relationship of type `{}`", relationship_types.join("` or `"))))
}
