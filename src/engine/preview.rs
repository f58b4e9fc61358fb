//! What a back end says that a step would change.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::state::Identity;
use crate::topology::Values;
use crate::workflow::converge::Change;

/// What running an install step would do, found without changing anything.
#[derive(Clone, Debug, Default)]
pub struct Preview {
    /// Judged against the world where the back end can see it, so drift counts.
    pub change: Change,
    /// What the step works on, such as `Deployment shop/web`.
    pub summary: String,
    pub diffs: Vec<FieldDiff>,
    /// What it would claim afterwards. A removed node hands these over rather than deleting them.
    pub resources: Vec<Identity>,
    /// Descriptions of what holds data, and would be lost even though the change is in place.
    pub destroys: Vec<String>,
}

/// One field whose value differs. `None` means that the field is absent on that side.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FieldDiff {
    pub path: String,
    pub old: Option<Value>,
    pub new: Option<Value>,
}

impl FieldDiff {
    /// The smallest parts in which two values differ.
    pub fn between(path: &str, old: Option<&Value>, new: Option<&Value>) -> Vec<FieldDiff> {
        match (old, new) {
            _ if old == new => vec![],
            (Some(Value::Object(old)), Some(Value::Object(new))) => FieldDiff::of_fields(path, old, new),
            (Some(Value::Array(old)), Some(Value::Array(new))) => {
                let item = |at| FieldDiff::between(&format!("{path}[{at}]"), old.get(at), new.get(at));
                (0..old.len().max(new.len())).flat_map(item).collect()
            }
            _ => vec![FieldDiff { path: path.into(), old: old.cloned(), new: new.cloned() }],
        }
    }

    pub fn of_fields(path: &str, old: &Values, new: &Values) -> Vec<FieldDiff> {
        let keys = old.keys().chain(new.keys().filter(|key| !old.contains_key(*key)));
        let dot = if path.is_empty() { "" } else { "." };
        keys.flat_map(|key| FieldDiff::between(&format!("{path}{dot}{key}"), old.get(key), new.get(key))).collect()
    }
}
