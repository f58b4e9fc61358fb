//! Writes to runtime properties by scripts that run at once. Writes to different keys merge. One is stale if its
//! key has changed since the script read it.

use serde::Deserialize;
use serde_json::Value;

use super::server::Script;
use crate::engine::{Level, NodeInstance, Result};
use crate::topology::Values;

/// The changes that a Python script has made to its copy.
#[derive(Deserialize)]
pub(super) struct Changes {
    set: Values,
    delete: Vec<String>,
    /// What the script last saw under each of these keys. One that it saw nothing under is left out.
    seen: Values,
    if_stale: IfStale,
}

impl Changes {
    /// What makes `after` of `before`, which is what the script was given.
    pub fn between(before: &Values, after: &Values, if_stale: IfStale) -> Changes {
        let copy = |(name, value): (&String, &Value)| (name.clone(), value.clone());
        Changes {
            set: after.iter().filter(|(name, value)| before.get(*name) != Some(value)).map(copy).collect(),
            delete: before.keys().filter(|name| !after.contains_key(*name)).cloned().collect(),
            seen: before.iter().filter(|(name, value)| after.get(*name) != Some(value)).map(copy).collect(),
            if_stale,
        }
    }
}

/// What to do about the stale keys among some changes.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum IfStale {
    /// Write the others. The script may yet give an `on_conflict` for these.
    HoldBack,
    /// Write nothing, so that `on_conflict` can start again from what is stored.
    Refuse,
    Overwrite,
}

/// Gives the stale keys that were not written.
pub(super) fn store(script: &Script, instance: &NodeInstance, changes: Changes) -> Result<Vec<String>> {
    let Changes { set, delete, seen, if_stale } = changes;
    let set = set.into_iter().map(|(name, value)| (name, Some(value)));
    let writes: Vec<(String, Option<Value>)> = delete.into_iter().map(|name| (name, None)).chain(set).collect();
    let names: Vec<_> = writes.iter().map(|(name, _)| name.clone()).collect();
    let stale = instance.update_named_properties(&names, |stored| {
        let is_stale =
            |(name, new): &&(String, Option<Value>)| ![seen.get(name), new.as_ref()].contains(&stored.get(name));
        let stale: Vec<_> = writes.iter().filter(is_stale).map(|(name, _)| name.clone()).collect();
        if if_stale == IfStale::Refuse && !stale.is_empty() {
            return stale;
        }
        for (name, value) in
            writes.into_iter().filter(|(name, _)| if_stale == IfStale::Overwrite || !stale.contains(name))
        {
            match value {
                Some(value) => stored.insert(name, value),
                None => stored.shift_remove(&name),
            };
        }
        stale
    })?;
    if if_stale != IfStale::Overwrite {
        return Ok(stale);
    }
    for name in &stale {
        warn_of_overwrite(script, instance, name);
    }
    Ok(Vec::new())
}

pub(super) fn warn_of_overwrite(script: &Script, instance: &NodeInstance, name: &str) {
    let node = instance.node();
    let message =
        format!("overwriting the runtime property `{name}` of `{node}`, which has changed since this script read it");
    script.log(Level::Warning, message);
}
