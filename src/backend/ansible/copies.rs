//! The runtime properties that the plugin sets. A Playbook copies its settings there, for its relationships to read.

use serde_json::{Value, json};

use super::settings::{self, SOURCES, TASKS};
use super::{compare, facts, hosts, program_node};
use crate::engine::{Context, Mode};
use crate::sdk::Result;
use crate::sdk::json::{fields, get, is_blank};
use crate::state::Digest;
use crate::topology::Values;
use crate::workflow::{Call, install};

pub const TASK: &str = "set_playbook_config";
/// The note of the digest of each value as the plugin stored it.
const STORED: &str = "ansible.stored";

fn digest(value: &Value) -> Value {
    Digest::of(value.to_string().as_bytes()).as_str().into()
}

/// The instance's install steps that have this task.
pub fn steps(context: &Context, task: &str) -> Vec<Call> {
    let mut calls = install::calls(&context.this().definition);
    calls.retain(|call| call.operation.implementation.task().strip_prefix(TASKS) == Some(task));
    calls
}

/// Sets runtime properties, and notes that nobody else has.
pub fn set(context: &Context, values: Values) -> Result<()> {
    let this = context.this();
    let mut stored = fields(&this.note(STORED).unwrap_or_default());
    stored.extend(values.iter().map(|(name, value)| (name.clone(), digest(value))));
    this.set_note(STORED, Some(stored.into()))?;
    Ok(this.update_runtime_properties(|properties| properties.extend(values))?)
}

pub async fn store(context: &Context) -> Result<()> {
    let mut inputs = context.inputs().clone();
    settings::teach(context.mask(), &inputs);
    // Relationships may have gathered hosts there, or a run has left its inventory.
    if is_blank(get(&inputs, SOURCES)) {
        inputs.shift_remove(SOURCES);
    }
    set(context, inputs)
}

/// Whether the input is written as the instance's own attribute of that name.
pub fn reads_own_attribute(context: &Context, name: &str) -> bool {
    is_written_as(context, name, "get_attribute")
}

/// Whether the input is a call of that function for the instance's own value of that name.
pub fn is_written_as(context: &Context, name: &str, function: &str) -> bool {
    let written = context.call().operation.inputs.get(name).map(|node| node.to_value());
    let is_own = |own| written == Some(json!({function: [own, name]}));
    !context.call().extra_inputs.contains_key(name) && ["SELF", "SOURCE"].into_iter().any(is_own)
}

/// The step's inputs, with today's setting in place of a copy. A copy is out of date while a plan is made, after a key
/// has changed, and once another relationship's run has stored its own inventory.
pub fn renewed_inputs(context: &Context) -> Result<Values> {
    let mut inputs = context.inputs().clone();
    let Some(call) = steps(context, TASK).pop().filter(|_| context.target().is_some()) else { return Ok(inputs) };
    let this = context.this();
    let (record, stored) = (this.record(), this.note(STORED).unwrap_or_default());
    let is_static = inputs.values().any(|value| value.get("get_attribute").is_some());
    let step = Context::new(context, &call, if is_static { Mode::Check } else { Mode::Preview(Default::default()) })?;
    for (name, today) in step.inputs() {
        let is_copy = record.runtime_properties.get(name).is_none_or(|found| digest(found) == stored[name]);
        if is_copy && reads_own_attribute(context, name) {
            inputs.insert(name.clone(), today.clone());
        }
    }
    Ok(inputs)
}

/// Runs no playbook.
pub async fn clean_up(context: &Context) -> Result<()> {
    let this = context.this();
    let stored = fields(&this.note(STORED).unwrap_or_default());
    let keeps_hosts = context.target().is_some() && hosts::are_gathered(context);
    let is_plugins = |name: &str| match name {
        SOURCES => !keeps_hosts,
        facts::PROPERTY | program_node::PROPERTY => true,
        _ => stored.contains_key(name),
    };
    this.update_runtime_properties(|properties| properties.retain(|name, _| !is_plugins(name)))?;
    this.set_note(STORED, None)?;
    compare::forget_link(context)
}
