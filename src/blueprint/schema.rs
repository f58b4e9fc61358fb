//! Declarations of properties, inputs and parameters, and the checking of values against them.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Constraint, Diagnostic, Function, Report};
use crate::yaml::{Key, Kind, Map, Node, Span};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Declaration {
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub type_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item_type: Option<String>,
    /// `Some` of null is a default too.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    pub default: Option<Node>,
    pub required: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub constraints: Vec<Constraint>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(skip)]
    pub span: Span,
}

fn present<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Node>, D::Error> {
    Node::deserialize(deserializer).map(Some)
}

pub type Schema = IndexMap<String, Declaration>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Primitive {
    /// Accepts any value: plugins rely on that.
    Text,
    /// The id of something that a Manager holds. Not looked up.
    Entity {
        since: u8,
    },
    Integer,
    Float,
    Boolean,
    List,
    Dict,
    Regex,
}

impl Primitive {
    pub const ALL: [(&str, Primitive); 17] = [
        ("string", Primitive::Text),
        ("textarea", Primitive::Text),
        ("integer", Primitive::Integer),
        ("float", Primitive::Float),
        ("boolean", Primitive::Boolean),
        ("list", Primitive::List),
        ("dict", Primitive::Dict),
        ("regex", Primitive::Regex),
        ("blueprint_id", Primitive::Entity { since: 4 }),
        ("deployment_id", Primitive::Entity { since: 4 }),
        ("capability_value", Primitive::Entity { since: 4 }),
        ("scaling_group", Primitive::Entity { since: 4 }),
        ("node_id", Primitive::Entity { since: 4 }),
        ("node_type", Primitive::Entity { since: 4 }),
        ("node_instance", Primitive::Entity { since: 4 }),
        ("secret_key", Primitive::Entity { since: 4 }),
        ("operation_name", Primitive::Entity { since: 5 }),
    ];

    pub fn named(name: &str) -> Option<Primitive> {
        Self::ALL.iter().find(|(known, _)| *known == name).map(|(_, primitive)| *primitive)
    }

    pub fn admits(self, node: &Node) -> bool {
        match (self, &node.kind) {
            (Primitive::Integer, Kind::Number(number)) => !number.is_f64(),
            (Primitive::Regex, Kind::Text(text)) => super::constraint::compile(text).is_ok(),
            (Primitive::Text | Primitive::Entity { .. }, _)
            | (Primitive::Float, Kind::Number(_))
            | (Primitive::Boolean, Kind::Bool(_))
            | (Primitive::List, Kind::List(_))
            | (Primitive::Dict, Kind::Map(_)) => true,
            _ => false,
        }
    }
}

/// Every data type's fields, inherited ones included.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DataTypes(pub IndexMap<String, Schema>);

/// Checks values against declarations, and fills in defaults.
pub struct Resolver<'a> {
    pub types: &'a DataTypes,
    pub report: &'a mut Report,
    /// What the values belong to, such as "node `web`".
    pub owner: &'a dyn std::fmt::Display,
    /// Where to report a missing value. `None` allows it, as in a default that a template completes.
    pub complete_at: Option<Span>,
}

impl Resolver<'_> {
    /// Each declared name takes its given value, else its default.
    pub fn fields(&mut self, schema: &Schema, given: &Node) -> Node {
        self.record(schema, given, &Node::default(), &mut Vec::new())
    }

    pub fn value(&mut self, type_name: Option<&str>, value: &Node, defaults: &Node) -> Node {
        self.typed(type_name, value, defaults, &mut Vec::new())
    }

    fn record<'s>(&mut self, schema: &'s Schema, given: &Node, defaults: &Node, path: &mut Vec<String>) -> Node {
        let dotted =
            |path: &[String], name: &str| path.iter().map(String::as_str).chain([name]).collect::<Vec<_>>().join(".");
        let mut misspelt = Vec::new();
        for key in given.entries().keys().filter(|key| !schema.contains_key(key.as_str())) {
            let names = || schema.keys().map(String::as_str);
            misspelt.extend(super::nearest(key.as_str(), names()));
            let error = Diagnostic::error(format!("{} has no property `{}`", self.owner, dotted(path, key.as_str())));
            self.report.add(error.at(key.span, "not declared by its type").suggest(key.as_str(), names()));
        }
        let default_of =
            |name: &str, declared: &'s Declaration| defaults.get(name).or(declared.default.as_ref()).cloned();
        let external = schema.get("use_external_resource").and_then(|declared| {
            given.get("use_external_resource").cloned().or(default_of("use_external_resource", declared))
        });
        // A function may turn out true, so it waives `required` too.
        let is_waived =
            external.is_some_and(|flag| flag.as_bool() == Some(true) || Function::called_by(&flag).is_some());

        let mut fields = Map::with_capacity(schema.len());
        for (name, declared) in schema {
            let default = default_of(name, declared);
            let written = given.entries().get_key_value(name.as_str());
            let Some(value) = written.map(|(_, value)| value).or(default.as_ref()) else {
                if let Some(span) =
                    self.complete_at.filter(|_| declared.required && !is_waived && !misspelt.contains(&name.as_str()))
                {
                    let error = Diagnostic::error(format!("{} needs a value for `{}`", self.owner, dotted(path, name)));
                    self.report.add(error.at(span, "missing here").help("it is required, and has no default"));
                }
                continue;
            };
            path.push(name.clone());
            let value = self.typed(declared.type_name.as_deref(), value, &default.clone().unwrap_or_default(), path);
            path.pop();
            fields.insert(written.map_or_else(|| Key::from(name.as_str()), |(key, _)| key.clone()), value);
        }
        // An unknown property has been reported, and stays so that the calls in it are checked too.
        let unknown = given.entries().iter().filter(|(key, _)| !schema.contains_key(key.as_str()));
        fields.extend(unknown.map(|(key, value)| (key.clone(), value.clone())));
        // Most nodes take the same defaults, and so can share them.
        let is_same = |((key, value), (given_key, given_value)): ((&Key, &Node), (&Key, &Node))| {
            key == given_key && std::ptr::eq(value.entries(), given_value.entries())
        };
        match given.as_map() {
            Some(entries) if entries.len() == fields.len() && fields.iter().zip(entries).all(is_same) => given.clone(),
            _ => Node::map(fields, given.span),
        }
    }

    fn typed(&mut self, type_name: Option<&str>, value: &Node, defaults: &Node, path: &mut Vec<String>) -> Node {
        let Some(type_name) = type_name.filter(|_| Function::called_by(value).is_none()) else { return value.clone() };
        let subject = |resolver: &Self| match path.as_slice() {
            [] => resolver.owner.to_string(),
            path => format!("`{}` of {}", path.join("."), resolver.owner),
        };
        let types = self.types;
        match (Primitive::named(type_name), types.0.get(type_name)) {
            (Some(Primitive::Text), _) => {
                if let Some(help) = self.report.retyping(value).filter(|_| !self.report.is_builtin(value.span)) {
                    let warning = Diagnostic::warning(format!("a `{type_name}` is given {}", value.describe()));
                    self.report.add(warning.at(value.span, "not read as text").help(help));
                }
            }
            (Some(primitive), _) if primitive.admits(value) => {}
            (None, Some(schema)) if value.as_map().is_some() => return self.record(schema, value, defaults, path),
            // Reported where it was declared.
            (None, None) => {}
            _ => {
                let found = if type_name == "regex" && value.as_str().is_some() {
                    "not a valid pattern"
                } else {
                    value.describe()
                };
                let error =
                    Diagnostic::error(format!("{} must be of type `{type_name}`, but is {found}", subject(self)));
                let help = self.report.retyping(value).or_else(|| unquoting(type_name, value));
                self.report.add(Diagnostic { help, ..error.at(value.span, format!("expected `{type_name}`")) });
            }
        }
        value.clone()
    }
}

/// Explains text that looks like the number or boolean that was wanted.
fn unquoting(type_name: &str, value: &Node) -> Option<String> {
    let text = value.as_str()?;
    let unquoted = crate::yaml::load(text, crate::yaml::FileId::NONE).ok()?.root;
    if Primitive::named(type_name)?.admits(&unquoted) && text.len() < 40 {
        return Some("quotes make it text: remove them".into());
    }
    let is_numeric = matches!(type_name, "integer" | "float") && text.parse::<f64>().is_ok();
    is_numeric
        .then(|| format!("YAML 1.1 reads `{text}` as text: drop a leading zero, and write an exponent as in `1.0e+3`"))
}
