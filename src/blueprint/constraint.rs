//! Constraints on inputs and workflow parameters.

use serde::{Deserialize, Serialize};

use super::version::Version;
use super::{Diagnostic, Function, Report};
use crate::yaml::{Kind, Node};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Operator {
    Equal,
    GreaterThan,
    GreaterOrEqual,
    LessThan,
    LessOrEqual,
    InRange,
    ValidValues,
    Length,
    MinLength,
    MaxLength,
    Pattern,
    /// Narrows a Manager's list of entities, so there is nothing to check here.
    Lookup,
}

type Fits = fn(&Node) -> bool;
const NUMBER: (&str, Fits) = ("a number", |node| node.as_f64().is_some());
const LIST: (&str, Fits) = ("a list", |node| node.as_list().is_some());
const TEXT: (&str, Fits) = ("text", |node| node.as_str().is_some());
const SCALAR: (&str, Fits) = ("a number or text", |node| NUMBER.1(node) || TEXT.1(node));
const RANGE: (&str, Fits) = ("[LOW, HIGH]", |node| node.items().len() == 2 && node.items().iter().all(NUMBER.1));
const REGEX: (&str, Fits) =
    ("a valid regular expression", |node| node.as_str().is_some_and(|text| compile(text).is_ok()));

const OPERATORS: [(&str, Operator, (&str, Fits)); 16] = [
    ("equal", Operator::Equal, SCALAR),
    ("greater_than", Operator::GreaterThan, NUMBER),
    ("greater_or_equal", Operator::GreaterOrEqual, NUMBER),
    ("less_than", Operator::LessThan, NUMBER),
    ("less_or_equal", Operator::LessOrEqual, NUMBER),
    ("in_range", Operator::InRange, RANGE),
    ("valid_values", Operator::ValidValues, LIST),
    ("length", Operator::Length, NUMBER),
    ("min_length", Operator::MinLength, NUMBER),
    ("max_length", Operator::MaxLength, NUMBER),
    ("pattern", Operator::Pattern, REGEX),
    ("filter_id", Operator::Lookup, TEXT),
    ("labels", Operator::Lookup, LIST),
    ("tenants", Operator::Lookup, LIST),
    ("name_pattern", Operator::Lookup, ("a mapping", |node| node.as_map().is_some())),
    ("deployment_id", Operator::Lookup, TEXT),
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Constraint {
    operator: Operator,
    argument: Node,
    error_message: Option<String>,
}

/// Compiles a Python pattern. Its `\Z` is `\z` here.
pub(super) fn compile(pattern: &str) -> Result<fancy_regex::Regex, Box<fancy_regex::Error>> {
    fancy_regex::Regex::new(&pattern.replace("\\Z", "\\z")).map_err(Box::new)
}

impl Constraint {
    pub(super) fn read(node: &Node, version: Version, report: &mut Report) -> Option<Constraint> {
        let entries = node.as_map()?;
        if let Some((key, _)) = entries.get_key_value("error_message") {
            version.require(5, "`error_message`", key.span, report);
        }
        let mut operators = entries.iter().filter(|(key, _)| key.as_str() != "error_message");
        let (Some((key, argument)), None) = (operators.next(), operators.next()) else {
            let error = Diagnostic::error("a constraint has exactly one operator").at(node.span, "here");
            report.add(error.help("give each operator a list item of its own"));
            return None;
        };
        let Some((_, operator, (expected, fits))) = OPERATORS.iter().find(|(name, ..)| *name == key.as_str()) else {
            let error = Diagnostic::error(format!("there is no constraint `{key}`")).at(key.span, "unknown constraint");
            report.add(error.suggest(key.as_str(), OPERATORS.iter().map(|(name, ..)| *name)));
            return None;
        };
        if !fits(argument) && Function::called_by(argument).is_none() {
            report.add(
                Diagnostic::error(format!("the constraint `{key}` takes {expected}"))
                    .at(argument.span, format!("expected {expected}")),
            );
            return None;
        }
        let error_message = node.at("error_message").as_str().map(String::from);
        Some(Constraint { operator: *operator, argument: argument.clone(), error_message })
    }

    pub(super) fn check(&self, subject: &dyn std::fmt::Display, value: &Node, report: &mut Report) {
        if self.operator == Operator::Lookup || Function::called_by(&self.argument).is_some() {
            return;
        }
        let error = if Function::called_by(value).is_some() {
            Diagnostic::error(format!("{subject} has constraints, so its value cannot be a function"))
        } else if self.holds(value) == Some(true) {
            return;
        } else {
            let name =
                OPERATORS.iter().find(|(_, operator, _)| *operator == self.operator).map_or("", |(name, ..)| name);
            Diagnostic::error(format!("{subject} breaks its constraint `{name}: {}`", self.argument.to_value()))
        };
        let help = self.error_message.clone().or_else(|| report.retyping(value));
        report.add(Diagnostic { help, ..error.at(value.span, "this value").at(self.argument.span, "the constraint") });
    }

    /// `None` when the value is not of a kind that the operator can judge.
    fn holds(&self, value: &Node) -> Option<bool> {
        let same = |other: &Node| other == value || other.as_f64().is_some() && other.as_f64() == value.as_f64();
        let length = match &value.kind {
            Kind::Text(text) => Some(text.chars().count() as f64),
            Kind::List(items) => Some(items.len() as f64),
            Kind::Map(entries) => Some(entries.len() as f64),
            _ => None,
        };
        let (bound, items) = (self.argument.as_f64(), self.argument.items());
        Some(match self.operator {
            Operator::Equal => same(&self.argument),
            Operator::GreaterThan => value.as_f64()? > bound?,
            Operator::GreaterOrEqual => value.as_f64()? >= bound?,
            Operator::LessThan => value.as_f64()? < bound?,
            Operator::LessOrEqual => value.as_f64()? <= bound?,
            Operator::InRange => (items.first()?.as_f64()?..=items.last()?.as_f64()?).contains(&value.as_f64()?),
            Operator::ValidValues => items.iter().any(same),
            Operator::Length => length? == bound?,
            Operator::MinLength => length? >= bound?,
            Operator::MaxLength => length? <= bound?,
            Operator::Pattern => {
                let pattern = compile(self.argument.as_str()?).ok()?;
                let matches = |text: &str| pattern.find(text).ok().flatten().is_some_and(|found| found.start() == 0);
                // Python's `$` also matches before a final newline.
                let text = value.as_str()?;
                matches(text) || self.argument.as_str()?.ends_with('$') && text.strip_suffix('\n').is_some_and(matches)
            }
            Operator::Lookup => true,
        })
    }
}
