//! Hands a child references to secrets and capabilities, so that it reads their newest values.

use serde_json::{Value, json};

use crate::blueprint::Function;
use crate::engine::Context;
use crate::sdk::Result;
use crate::state::DeploymentId;
use crate::topology::Values;

/// `inputs` are the child's, evaluated.
pub fn of_inputs(context: &Context, inputs: &Values) -> Result<Values> {
    let written = |properties: Values| Value::from(properties)["resource_config"]["deployment"]["inputs"].clone();
    // The operation's inputs, or a script, may have given others.
    if written(context.this().properties()?).as_object() != Some(inputs) {
        return Ok(inputs.clone());
    }
    let is_kept = |function| {
        matches!(function, Function::GetSecret | Function::GetCapability | Function::GetEnvironmentCapability)
    };
    let (kept, parent) = (written(context.this().properties_keeping(is_kept)?), context.summary().parent());
    Ok(fields(&kept, inputs, parent.as_ref()))
}

fn fields(kept: &Value, evaluated: &Values, parent: Option<&DeploymentId>) -> Values {
    evaluated.iter().map(|(name, value)| (name.clone(), choose(&kept[name], value, parent))).collect()
}

/// Takes each call from `kept` if it can mean the same to the child, and else its value.
fn choose(kept: &Value, evaluated: &Value, parent: Option<&DeploymentId>) -> Value {
    match evaluated {
        _ if Function::called_by_value(kept).is_some() => portable(kept, parent).unwrap_or_else(|| evaluated.clone()),
        Value::Object(entries) => fields(kept, entries, parent).into(),
        Value::Array(items) => items.iter().enumerate().map(|(at, item)| choose(&kept[at], item, parent)).collect(),
        _ => evaluated.clone(),
    }
}

fn portable(value: &Value, parent: Option<&DeploymentId>) -> Option<Value> {
    match (Function::called_by_value(value), value) {
        // The child's environment is this deployment, and not this one's.
        (Some((Function::GetEnvironmentCapability, path)), _) => {
            let path = path.as_array().map_or(std::slice::from_ref(path), Vec::as_slice);
            portable(&json!({ Function::GetCapability.name(): ([&[json!(parent?)], path].concat()) }), parent)
        }
        (Some((Function::GetInput | Function::GetProperty, _)), _) => None,
        (Some((function, _)), _)
            if function.is_run_time() && ![Function::GetSecret, Function::GetCapability].contains(&function) =>
        {
            None
        }
        // The child's version of the language may not have it.
        (Some((Function::Merge, _)), _) => None,
        (_, Value::Object(entries)) => {
            entries.iter().map(|(key, item)| Some((key.clone(), portable(item, parent)?))).collect()
        }
        (_, Value::Array(items)) => items.iter().map(|item| portable(item, parent)).collect(),
        _ => Some(value.clone()),
    }
}
