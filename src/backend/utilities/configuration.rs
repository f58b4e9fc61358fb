//! `ConfigurationLoader`, and the relationship that hands its parameters on.

use serde_json::Value;

use super::node;
use crate::engine::Context;
use crate::sdk::{Error, Result, json};
use crate::topology::Values;
use crate::topology::python::is_truthy;

pub async fn load(context: &Context) -> Result<()> {
    let given = match context.inputs().get("parameters").filter(|given| is_truthy(given)) {
        Some(Value::String(text)) => serde_json::from_str(text).ok(),
        Some(other) => other.as_object().cloned(),
        None => Some(Values::new()),
    };
    let given = given.ok_or_else(|| Error::fatal("`parameters` must be a mapping, or one written as JSON"))?;
    let mut params = node::stored_mapping(context, "params");
    merge(&mut params, given, context.inputs().get("merge_dicts").is_some_and(is_truthy));
    Ok(context.this().set_runtime_property("params", params)?)
}

fn merge(into: &mut Values, from: Values, is_deep: bool) {
    for (name, value) in from {
        match (into.get_mut(&name), value) {
            (Some(Value::Object(into)), Value::Object(from)) if is_deep => merge(into, from, true),
            (_, value) => {
                into.insert(name, value);
            }
        }
    }
}

pub async fn pass_on(context: &Context) -> Result<()> {
    let properties = context.this().properties()?;
    let mut before = node::stored_mapping(context, "params");
    before.retain(|name, _| name != "old_params" && name != "diff_params");
    let listed = properties.get("params_list").and_then(Value::as_array);
    let mut params = json::fields(json::get(context.inputs(), "source_config"));
    params.retain(|name, _| listed.into_iter().flatten().any(|listed| listed == name));
    params.extend(json::fields(json::get(&properties, "params")));
    let changed = params.iter().filter(|(name, value)| before.get(*name) != Some(value));
    let changed: Value = changed.map(|(name, _)| name.as_str()).collect();
    params.extend([("old_params".into(), before.into()), ("diff_params".into(), changed)]);
    Ok(context.this().set_runtime_property("params", params)?)
}
