//! Reads a node's properties, as they are in a run and as far as they are known before one.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::blueprint::Function;
use crate::engine::{Context, decode};
use crate::sdk::Result;
use crate::topology::Values;

const CONFIG: &str = "resource_config";

/// The node's properties, in which a `resource_config` that a script has stored takes the place of the blueprint's.
pub fn read<T: DeserializeOwned>(context: &Context) -> Result<T> {
    let this = context.this();
    let mut properties = this.properties()?;
    if !this.is_imported()
        && let Some(stored @ Value::Object(_)) = this.record().runtime_properties.get(CONFIG)
    {
        properties.insert(CONFIG.into(), stored.clone());
    }
    Ok(decode(&format!("the properties of `{}`", this.node()), &properties.into())?)
}

/// The blueprint's own properties before a run. What is still a call in `resource_config` reads as not given.
/// `None` if they do not decode, which is for the run to report: a script may yet store others.
pub fn read_ahead<T: DeserializeOwned>(mut properties: Values) -> Option<T> {
    if let Some(config) = properties.get_mut(CONFIG) {
        *config = without_calls(config);
    }
    T::deserialize(Value::from(properties)).ok()
}

/// A call is left out of a list, and is null anywhere else.
pub fn without_calls(value: &Value) -> Value {
    let is_call = |value: &Value| Function::called_by_value(value).is_some();
    match value {
        _ if is_call(value) => Value::Null,
        Value::Array(items) => items.iter().filter(|item| !is_call(item)).map(without_calls).collect(),
        Value::Object(entries) => entries.iter().map(|(key, value)| (key.clone(), without_calls(value))).collect(),
        _ => value.clone(),
    }
}
