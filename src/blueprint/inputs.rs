//! Binds given values to the declared inputs of a blueprint, or the parameters of a workflow.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{DataTypes, Declaration, Diagnostic, Function, Primitive, Report, Resolver, Schema};
use crate::yaml::{self, FileId, Key, Node, Span};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Given {
    Value(Node),
    /// The text of `name=value`, which the declared type gives its meaning.
    Text(String),
}

/// Later values replace earlier ones. The span is where the name was written.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Arguments {
    pub values: IndexMap<String, Given>,
    #[serde(skip)]
    spans: IndexMap<String, Span>,
    /// Those that were given to an earlier version of the blueprint, which may have dropped them since.
    #[serde(skip)]
    stored: HashSet<String>,
    /// Those that will be given, with values that are not known yet.
    #[serde(skip)]
    unknown: HashSet<String>,
}

impl Arguments {
    pub fn set(&mut self, name: &Key, given: Given) {
        self.values.insert(name.to_string(), given);
        self.spans.insert(name.to_string(), name.span);
    }

    /// Where a name was written.
    pub(crate) fn span_of(&self, name: &str) -> Option<Span> {
        self.spans.get(name).copied()
    }

    pub fn mark_stored(&mut self) {
        self.stored = self.values.keys().cloned().collect();
    }

    /// Binding leaves this name without a value, and whatever reads it unevaluated.
    pub(crate) fn mark_unknown(&mut self, name: &str) {
        self.unknown.insert(name.into());
    }

    /// As they were given, with no conversion.
    pub fn to_values(&self) -> serde_json::Map<String, serde_json::Value> {
        let value = |given: &Given| match given {
            Given::Value(node) => node.to_value(),
            Given::Text(text) => text.as_str().into(),
        };
        self.values.iter().map(|(name, given)| (name.clone(), value(given))).collect()
    }

    pub fn extend(&mut self, later: Arguments) {
        self.stored.retain(|name| !later.values.contains_key(name));
        self.values.extend(later.values);
        self.spans.extend(later.spans);
    }
}

impl From<&serde_json::Map<String, serde_json::Value>> for Arguments {
    fn from(values: &serde_json::Map<String, serde_json::Value>) -> Self {
        let values = values.iter().map(|(name, value)| (name.clone(), Given::Value(value.into()))).collect();
        Arguments { values, ..Arguments::default() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Input,
    /// Unlike an input, it takes `default: null` as a default.
    Parameter {
        allow_custom: bool,
    },
}

/// Gives every declared name its value, and reports what is missing, unknown or wrong.
pub fn bind(
    schema: &Schema,
    types: &DataTypes,
    given: &Arguments,
    role: Role,
    report: &mut Report,
) -> IndexMap<String, Node> {
    let (noun, flag) = if role == Role::Input { ("input", "-i") } else { ("parameter", "-p") };
    let mut bound = IndexMap::new();
    for (name, declared) in schema.iter().filter(|(name, _)| !given.unknown.contains(*name)) {
        let subject = format!("{noun} `{name}`");
        let default = declared.default.as_ref().filter(|default| role != Role::Input || !default.is_null());
        let value = match given.values.get(name) {
            Some(value) => check(&subject, declared, &value.convert(declared), types, report),
            None => match default.cloned().or_else(|| complete_defaults(declared, types)) {
                Some(default) => default,
                None if declared.required => {
                    let error = Diagnostic::error(format!("{subject} needs a value"))
                        .at(declared.span, "required, and has no default");
                    report.add(error.help(format!("pass `{flag} {name}=VALUE`")));
                    continue;
                }
                None => Node::null(declared.span),
            },
        };
        bound.insert(name.clone(), value);
    }
    for (name, value) in
        given.values.iter().filter(|(name, _)| !schema.contains_key(*name) && !given.stored.contains(*name))
    {
        if role == (Role::Parameter { allow_custom: true }) {
            bound.insert(name.clone(), value.convert(&Declaration::default()));
            continue;
        }
        let mut error = Diagnostic::error(format!("there is no {noun} `{name}`"));
        error = error.at(given.spans.get(name).copied().unwrap_or_default(), "not declared");
        if role != Role::Input {
            error = error.help("to pass it anyway, add `--allow-custom-parameters`");
        }
        report.add(error.suggest(name, schema.keys().map(String::as_str)));
    }
    bound
}

/// Checks a value against its type and constraints, and completes it with a data type's defaults.
pub(super) fn check(
    subject: &str,
    declared: &Declaration,
    value: &Node,
    types: &DataTypes,
    report: &mut Report,
) -> Node {
    let span = if value.span.file == FileId::NONE { declared.span } else { value.span };
    let value = Node { span, ..value.clone() };
    let mut resolver = Resolver { types, report, owner: &subject, complete_at: Some(span) };
    let value = resolver.value(declared.type_name.as_deref(), &value, &Node::default());
    let item_type = declared.item_type.as_deref().filter(|_| Function::called_by(&value).is_none());
    let item = format!("an item of {subject}");
    let (owner, checked) = match item_type {
        Some(_) => (item.as_str(), value.items()),
        None => (subject, std::slice::from_ref(&value)),
    };
    for checked in checked {
        Resolver { types, report, owner: &owner, complete_at: Some(span) }.value(item_type, checked, &Node::default());
        // A value of the wrong type would break its constraints too, which says nothing new.
        if item_type
            .or(declared.type_name.as_deref())
            .and_then(Primitive::named)
            .is_none_or(|wanted| wanted.admits(checked))
            || Function::called_by(checked).is_some()
        {
            declared.constraints.iter().for_each(|constraint| constraint.check(&owner, checked, report));
        }
    }
    value
}

/// The defaults of a data type make a value when nothing required is missing.
fn complete_defaults(declared: &Declaration, types: &DataTypes) -> Option<Node> {
    let schema = types.0.get(declared.type_name.as_ref()?)?;
    let mut report = Report::default();
    let mut resolver = Resolver { types, report: &mut report, owner: &"", complete_at: Some(declared.span) };
    let value = resolver.fields(schema, &Node::null(declared.span));
    (!report.has_errors() && !value.entries().is_empty()).then_some(value)
}

impl Given {
    fn convert(&self, declared: &Declaration) -> Node {
        let text = match self {
            Given::Value(value) => return value.clone(),
            Given::Text(text) => text.as_str(),
        };
        let as_text = Node::text(text, Span::NONE);
        let as_yaml = || yaml::load(text, FileId::NONE).ok().map(|document| document.root);
        let as_number = |number: Option<serde_json::Number>| Some(Node::from(&number?.into()));
        let converted = match declared.type_name.as_deref().map(Primitive::named) {
            // Decimal, so that `010` is not 8.
            Some(Some(Primitive::Integer)) => as_number(text.trim().parse::<i64>().ok().map(Into::into)),
            Some(Some(Primitive::Float)) => as_number(text.trim().parse().ok().and_then(serde_json::Number::from_f64)),
            Some(Some(Primitive::List)) if !text.trim_start().starts_with(['[', '{']) => {
                let item = Declaration { type_name: declared.item_type.clone(), ..Declaration::default() };
                let items = text.split(',').map(str::trim).filter(|part| !part.is_empty());
                Some(Node::list(items.map(|part| Given::Text(part.into()).convert(&item)).collect(), Span::NONE))
            }
            Some(Some(Primitive::Boolean | Primitive::List | Primitive::Dict) | None) => as_yaml(),
            Some(Some(_)) => None,
            // With no declared type, the default shows what kind of value is meant.
            None => {
                let like = |value: &Node| {
                    declared.default.as_ref().is_some_and(|default| default.describe() == value.describe())
                };
                as_yaml().filter(|value| value.as_str().is_none() && !value.is_null() && like(value))
            }
        };
        converted.unwrap_or(as_text)
    }
}
