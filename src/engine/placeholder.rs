//! How a value that is secret or unknown is written where only JSON will do: in a stored baseline and in a diff.

use serde_json::Value;

use crate::blueprint::NodeId;
use crate::state::Digest;

/// Begins the text of each placeholder. This is part of the state format.
const MARK: char = '\u{f8ff}';

/// Why a function has no value yet.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Unknown {
    /// It reads an attribute of this node, which has yet to run.
    Later(NodeId),
    /// With the reason.
    Unevaluable(String),
}

impl Unknown {
    pub fn placeholder(&self) -> Value {
        match self {
            Unknown::Later(node) => format!("{MARK}later {node}").into(),
            Unknown::Unevaluable(reason) => format!("{MARK}error {reason}").into(),
        }
    }
}

/// What stands in a baseline or a diff for a value that is not there.
#[derive(Debug, PartialEq)]
pub enum Placeholder<'a> {
    Secret,
    /// With the node that it waits for.
    Later(&'a str),
    /// With the reason.
    Unevaluable(&'a str),
}

impl Placeholder<'_> {
    pub fn of(value: &Value) -> Option<Placeholder<'_>> {
        match value.as_str()?.strip_prefix(MARK)?.split_once(' ')? {
            ("secret", _) => Some(Placeholder::Secret),
            ("later", node) => Some(Placeholder::Later(node)),
            ("error", reason) => Some(Placeholder::Unevaluable(reason)),
            _ => None,
        }
    }

    /// Every placeholder inside `value`.
    pub fn within(value: &Value) -> Vec<Placeholder<'_>> {
        match value {
            Value::Array(items) => items.iter().flat_map(Placeholder::within).collect(),
            Value::Object(entries) => entries.values().flat_map(Placeholder::within).collect(),
            _ => Placeholder::of(value).into_iter().collect(),
        }
    }

    /// What a back end puts in a `FieldDiff` in place of a value that must not be shown.
    pub fn hide(value: &Value) -> Value {
        format!("{MARK}secret {}", Digest::of(value.to_string().as_bytes())).into()
    }
}
