//! The tree that a document loads into. Cloning a node is cheap, so an alias shares its anchor.

use std::borrow::Borrow;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock};

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Number, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileId(pub u32);

impl FileId {
    pub const NONE: FileId = FileId(u32::MAX);
}

/// A range of bytes in a file's decoded text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub file: FileId,
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// For values that were not read from a file.
    pub const NONE: Span = Span { file: FileId::NONE, start: 0, end: 0 };
}

impl Default for Span {
    fn default() -> Self {
        Span::NONE
    }
}

/// A mapping key, as JSON would write it. Its position plays no part in comparisons.
#[derive(Clone, Debug)]
pub struct Key {
    pub text: Arc<str>,
    pub span: Span,
}

impl Key {
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl From<&str> for Key {
    fn from(text: &str) -> Self {
        Key { text: text.into(), span: Span::NONE }
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Key {}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}

impl Borrow<str> for Key {
    fn borrow(&self) -> &str {
        &self.text
    }
}

impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.text)
    }
}

pub type Map = IndexMap<Key, Node>;

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Null,
    Bool(bool),
    Number(Number),
    Text(Arc<str>),
    List(Arc<Vec<Node>>),
    Map(Arc<Map>),
}

/// A value and where it was written. It serializes as the bare value.
#[derive(Clone, Debug)]
pub struct Node {
    pub kind: Kind,
    pub span: Span,
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind
    }
}

impl Default for Node {
    fn default() -> Self {
        Node::null(Span::NONE)
    }
}

static NO_ENTRIES: LazyLock<Arc<Map>> = LazyLock::new(Arc::default);
static ABSENT: Node = Node::null(Span::NONE);

impl Node {
    pub const fn null(span: Span) -> Node {
        Node { kind: Kind::Null, span }
    }

    pub fn text(text: impl Into<Arc<str>>, span: Span) -> Node {
        Node { kind: Kind::Text(text.into()), span }
    }

    pub fn list(items: Vec<Node>, span: Span) -> Node {
        Node { kind: Kind::List(Arc::new(items)), span }
    }

    pub fn map(entries: Map, span: Span) -> Node {
        Node { kind: Kind::Map(if entries.is_empty() { NO_ENTRIES.clone() } else { Arc::new(entries) }), span }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Null)
    }

    pub fn as_str(&self) -> Option<&str> {
        match &self.kind {
            Kind::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_bool(&self) -> Option<bool> {
        match self.kind {
            Kind::Bool(value) => Some(value),
            _ => None,
        }
    }

    pub fn as_i64(&self) -> Option<i64> {
        match &self.kind {
            Kind::Number(number) => number.as_i64(),
            _ => None,
        }
    }

    pub fn as_f64(&self) -> Option<f64> {
        match &self.kind {
            Kind::Number(number) => number.as_f64(),
            _ => None,
        }
    }

    pub fn as_list(&self) -> Option<&[Node]> {
        match &self.kind {
            Kind::List(items) => Some(items),
            _ => None,
        }
    }

    pub fn as_map(&self) -> Option<&Map> {
        match &self.kind {
            Kind::Map(entries) => Some(entries),
            _ => None,
        }
    }

    /// The items of a list, and none for anything else.
    pub fn items(&self) -> &[Node] {
        self.as_list().unwrap_or_default()
    }

    /// The entries of a mapping, and none for anything else.
    pub fn entries(&self) -> &Map {
        self.as_map().unwrap_or(&NO_ENTRIES)
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.as_map()?.get(key)
    }

    /// The value under `key`, where absence and null mean the same.
    pub fn at(&self, key: &str) -> &Node {
        self.get(key).unwrap_or(&ABSENT)
    }

    pub fn entries_mut(&mut self) -> Option<&mut Map> {
        match &mut self.kind {
            Kind::Map(entries) => Some(Arc::make_mut(entries)),
            _ => None,
        }
    }

    pub fn items_mut(&mut self) -> Option<&mut Vec<Node>> {
        match &mut self.kind {
            Kind::List(items) => Some(Arc::make_mut(items)),
            _ => None,
        }
    }

    /// What kind of value this is, to follow "is" or "found".
    pub fn describe(&self) -> &'static str {
        match &self.kind {
            Kind::Null => "null",
            Kind::Bool(_) => "a boolean",
            Kind::Number(number) if number.is_f64() => "a float",
            Kind::Number(_) => "an integer",
            Kind::Text(_) => "text",
            Kind::List(_) => "a list",
            Kind::Map(_) => "a mapping",
        }
    }

    pub fn to_value(&self) -> Value {
        match &self.kind {
            Kind::Null => Value::Null,
            Kind::Bool(value) => Value::Bool(*value),
            Kind::Number(number) => Value::Number(number.clone()),
            Kind::Text(text) => Value::String(text.to_string()),
            Kind::List(items) => items.iter().map(Node::to_value).collect(),
            Kind::Map(entries) => entries.iter().map(|(key, node)| (key.to_string(), node.to_value())).collect(),
        }
    }

    /// Builds a tree in which every node has the same `span`.
    pub fn from_value(value: &Value, span: Span) -> Node {
        let child = |value| Node::from_value(value, span);
        match value {
            Value::Null => Node::null(span),
            Value::Bool(value) => Node { kind: Kind::Bool(*value), span },
            Value::Number(number) => Node { kind: Kind::Number(number.clone()), span },
            Value::String(text) => Node::text(text.as_str(), span),
            Value::Array(items) => Node::list(items.iter().map(child).collect(), span),
            Value::Object(entries) => {
                let key = |text: &str| Key { text: text.into(), span };
                Node::map(entries.iter().map(|(k, v)| (key(k), child(v))).collect(), span)
            }
        }
    }
}

impl From<&Value> for Node {
    fn from(value: &Value) -> Self {
        Node::from_value(value, Span::NONE)
    }
}

impl Serialize for Node {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.kind {
            Kind::Null => serializer.serialize_unit(),
            Kind::Bool(value) => value.serialize(serializer),
            Kind::Number(number) => number.serialize(serializer),
            Kind::Text(text) => text.serialize(serializer),
            Kind::List(items) => items.serialize(serializer),
            Kind::Map(entries) => serializer.collect_map(entries.iter().map(|(key, node)| (key.as_str(), node))),
        }
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Node::from(&Value::deserialize(deserializer)?))
    }
}
