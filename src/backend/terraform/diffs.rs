//! Turns a plan with its values into the lines of `ctl plan`.

use serde_json::Value;

use super::messages::Action;
use super::plan::Plan;
use crate::engine::FieldDiff;
use crate::engine::baseline::Placeholder;
use crate::sdk::json::{entries, fields, is_blank, items_at, text_at};
use crate::state::Mask;
use crate::topology::Values;

const UNKNOWN: &str = "(known after apply)";

/// The entries of `resource_changes` that change something.
pub fn resource_changes(shown: &Value) -> impl Iterator<Item = &Value> {
    items_at(shown, "/resource_changes").iter().filter(|one| verb(one).is_some())
}

/// `None` if nothing happens to it.
pub fn verb(resource: &Value) -> Option<&'static str> {
    let actions: Vec<_> = items_at(resource, "/change/actions").iter().filter_map(Value::as_str).collect();
    Some(match actions[..] {
        ["create"] => "create",
        ["update"] => "update",
        ["delete"] => "delete",
        ["forget"] => "forget",
        [_, _] => "replace",
        _ if resource["change"].get("importing").is_some() => "import",
        _ if resource.get("previous_address").is_some() => "move",
        _ => return None,
    })
}

/// Calls `change` on each part of `value` that is `true` in `marks`, which has the same shape.
fn each_marked(value: &mut Value, marks: &Value, change: &mut dyn FnMut(&mut Value)) {
    match (marks, value) {
        (Value::Bool(true), value) => change(value),
        (Value::Object(marks), Value::Object(inner)) => {
            for (name, mark) in marks.iter().filter(|(_, mark)| **mark != false && !is_blank(mark)) {
                each_marked(inner.entry(name).or_insert(Value::Null), mark, change);
            }
        }
        (Value::Array(marks), Value::Array(inner)) => {
            inner.iter_mut().zip(marks).for_each(|(item, mark)| each_marked(item, mark, change));
        }
        _ => {}
    }
}

/// Terraform prints secrets in clear, and only marks them.
pub fn teach(mask: &Mask, shown: &Value) {
    let of_resources = ["/resource_changes", "/resource_drift"].into_iter().flat_map(|list| items_at(shown, list));
    for change in of_resources.map(|one| &one["change"]).chain(entries(&shown["output_changes"]).map(|(_, one)| one)) {
        for side in ["before", "after"] {
            each_marked(&mut change[side].clone(), &change[format!("{side}_sensitive")], &mut |part| {
                mask.learn_all(part)
            });
        }
    }
    for (name, declared) in entries(&shown["configuration"]["root_module"]["variables"]) {
        if declared["sensitive"] == true {
            mask.learn_all(&shown["variables"][name]["value"]);
        }
    }
}

/// The value before and the value after, as they may be shown.
fn sides(change: &Value) -> [Value; 2] {
    let [before, mut after] = ["before", "after"].map(|side| {
        let mut value = change[side].clone();
        // What is sensitive on one side only must not show on the other.
        for marks in [&change["before_sensitive"], &change["after_sensitive"]] {
            each_marked(&mut value, marks, &mut |part| {
                if !part.is_null() && Placeholder::of(part).is_none() {
                    *part = Placeholder::hide(part);
                }
            });
        }
        value
    });
    each_marked(&mut after, &change["after_unknown"], &mut |part| *part = UNKNOWN.into());
    [before, after]
}

fn set_fields(value: &Value) -> Values {
    let mut fields = fields(value);
    fields.retain(|_, value| !is_blank(value));
    fields
}

/// A heading for each address, with its fields under it, and then the outputs.
pub fn of(plan: &Plan, shown: &Value) -> Vec<FieldDiff> {
    let mut diffs = Vec::new();
    for resource in resource_changes(shown) {
        let (address, verb) = (text_at(resource, "/address"), verb(resource).unwrap_or_default());
        let drift = plan.drift.iter().find(|drift| drift.resource.addr == address).map(|drift| drift.action);
        let mut heading = match drift {
            Some(Action::Delete) => format!("{address} is missing, which is drift: {verb}"),
            Some(_) => format!("{address} has drifted: {verb}"),
            None => format!("{address}: {verb}"),
        };
        heading.extend(resource["previous_address"].as_str().map(|old| format!(" (was {old})")));
        heading.extend((resource["action_reason"] == "replace_because_tainted").then_some(" (tainted)"));
        diffs.push(FieldDiff { path: heading, old: None, new: None });
        let [before, mut after] = sides(&resource["change"]).map(|side| set_fields(&side));
        if verb == "create" {
            after.retain(|_, value| value != UNKNOWN);
        }
        if !matches!(verb, "delete" | "forget") {
            let mut fields = FieldDiff::of_fields(address, &before, &after);
            // What has caused the change comes before what follows from it.
            fields.sort_by_key(|field| field.new.as_ref().is_none_or(|new| new == UNKNOWN));
            diffs.extend(fields);
        }
    }
    for (name, change) in entries(&shown["output_changes"]).filter(|(_, change)| change["actions"][0] != "no-op") {
        let [before, after] = sides(change).map(|side| Some(side).filter(|side| !side.is_null()));
        diffs.extend(FieldDiff::between(&format!("output.{name}"), before.as_ref(), after.as_ref()));
    }
    diffs
}
