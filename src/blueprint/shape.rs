//! Checks a tree against the grammar. Later passes read a misshapen value as absent, and say nothing more.

use super::version::Version;
use super::{Diagnostic, Report, quoted};
use crate::yaml::{Kind, Node, Span};

pub enum Shape {
    Any,
    Text,
    Boolean,
    Integer,
    Number,
    Mapping,
    Function,
    OneOf(&'static [&'static str]),
    AtLeast(&'static Shape, i32),
    ListOf(&'static Shape),
    MapOf(&'static Shape),
    Record(&'static [Field]),
    Either(&'static [Shape]),
}

pub struct Field {
    pub name: &'static str,
    pub shape: &'static Shape,
    pub is_required: bool,
    since: u8,
}

pub(crate) const fn field(name: &'static str, shape: &'static Shape) -> Field {
    Field { name, shape, is_required: false, since: 0 }
}

impl Field {
    pub(super) const fn required(self) -> Field {
        Field { is_required: true, ..self }
    }

    pub(super) const fn since(self, since: u8) -> Field {
        Field { since, ..self }
    }
}

impl Shape {
    /// Whether `node` is the right kind of value, whatever is inside it.
    fn admits(&self, node: &Node) -> bool {
        match self {
            Shape::Any => true,
            Shape::Text | Shape::OneOf(_) => node.as_str().is_some(),
            Shape::Boolean => node.as_bool().is_some(),
            Shape::Integer => node.as_i64().is_some(),
            Shape::Number => matches!(node.kind, Kind::Number(_)),
            Shape::Function => super::Function::called_by(node).is_some(),
            Shape::AtLeast(shape, _) => shape.admits(node),
            Shape::ListOf(_) => node.as_list().is_some(),
            Shape::Mapping | Shape::MapOf(_) | Shape::Record(_) => node.as_map().is_some(),
            Shape::Either(shapes) => shapes.iter().any(|shape| shape.admits(node)),
        }
    }

    fn describe(&self) -> String {
        match self {
            Shape::Any => "a value".into(),
            Shape::Text => "text".into(),
            Shape::Boolean => "a boolean".into(),
            Shape::Integer => "an integer".into(),
            Shape::Number => "a number".into(),
            Shape::Function => "a function".into(),
            Shape::OneOf(words) => quoted(*words).replace(", ", " or "),
            Shape::AtLeast(shape, _) => shape.describe(),
            Shape::ListOf(_) => "a list".into(),
            Shape::Mapping | Shape::MapOf(_) | Shape::Record(_) => "a mapping".into(),
            Shape::Either(shapes) => shapes.iter().map(Shape::describe).collect::<Vec<_>>().join(" or "),
        }
    }
}

/// What a value is called in a message, and where that name is written.
#[derive(Clone, Copy)]
struct Subject<'a> {
    name: &'a str,
    span: Span,
    is_item: bool,
}

impl std::fmt::Display for Subject<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (self.name, self.is_item) {
            ("", _) => f.write_str("the blueprint"),
            (name, true) => write!(f, "an item of `{name}`"),
            (name, false) => write!(f, "`{name}`"),
        }
    }
}

pub(super) fn check(root: &Node, shape: &Shape, version: Version, report: &mut Report) {
    Checker { version, report }.check(root, shape, Subject { name: "", span: root.span, is_item: false });
}

/// For a file that is no blueprint, and has no versions.
pub(crate) fn check_file(name: &str, root: &Node, shape: &Shape, report: &mut Report) {
    Checker { version: Version::LATEST, report }.check(root, shape, Subject { name, span: root.span, is_item: false });
}

struct Checker<'a> {
    version: Version,
    report: &'a mut Report,
}

impl Checker<'_> {
    fn check(&mut self, node: &Node, shape: &Shape, subject: Subject<'_>) {
        // An empty value is an absent one, but a record still needs its required keys.
        if node.is_null() && !subject.is_item {
            if let Shape::Record(fields) = shape {
                self.record(node, fields, subject);
            }
            return;
        }
        if !shape.admits(node) {
            let expected = shape.describe();
            let error = Diagnostic::error(format!("{subject} must be {expected}, but is {}", node.describe()));
            let help = self.report.retyping(node).or_else(|| declaration_help(shape, node));
            return self.report.add(Diagnostic { help, ..error.at(node.span, format!("expected {expected}")) });
        }
        match shape {
            Shape::OneOf(words) => {
                if let Some(word) = node.as_str().filter(|word| !words.contains(word)) {
                    let error =
                        Diagnostic::error(format!("{subject} cannot be `{word}`")).at(node.span, "unknown value");
                    self.report.add(error.suggest(word, words.iter().copied()));
                }
            }
            Shape::AtLeast(_, least) if node.as_f64().is_some_and(|number| number < f64::from(*least)) => {
                self.report
                    .add(Diagnostic::error(format!("{subject} must be at least {least}")).at(node.span, "too small"));
            }
            Shape::ListOf(item) => {
                for node in node.items() {
                    self.check(node, item, Subject { span: node.span, is_item: true, ..subject });
                }
            }
            Shape::MapOf(value) => {
                for (key, node) in node.entries() {
                    self.check(node, value, Subject { name: key.as_str(), span: key.span, is_item: false });
                }
            }
            Shape::Record(fields) => self.record(node, fields, subject),
            Shape::Either(shapes) => {
                if let Some(shape) = shapes.iter().find(|shape| shape.admits(node)) {
                    self.check(node, shape, subject);
                }
            }
            _ => {}
        }
    }

    fn record(&mut self, node: &Node, fields: &[Field], subject: Subject<'_>) {
        let mut misspelt = Vec::new();
        for (key, value) in node.entries() {
            let Some(field) = fields.iter().find(|field| field.name == key.as_str()) else {
                // Built-in types explain themselves, for `ctl types`.
                if key.as_str() == "description" && self.report.is_builtin(key.span) {
                    continue;
                }
                let names = || fields.iter().map(|field| field.name);
                misspelt.extend(super::nearest(key.as_str(), names()));
                let error =
                    Diagnostic::error(format!("{subject} cannot have the key `{key}`")).at(key.span, "unknown key");
                self.report.add(match key.as_str() {
                    super::shorthand::DEPENDS_ON_KEY => error.help("a node may have it once `plugin:ctl` is imported"),
                    other => error.suggest(other, names()),
                });
                continue;
            };
            if value.is_null() {
                continue;
            }
            if self.version < Version(field.since) {
                self.version.require(field.since, &format!("`{key}`"), key.span, self.report);
            }
            self.check(value, field.shape, Subject { name: field.name, span: key.span, is_item: false });
        }
        for field in fields.iter().filter(|field| field.is_required && !misspelt.contains(&field.name)) {
            if node.at(field.name).is_null() {
                let error = Diagnostic::error(format!("{subject} has no `{}`", field.name));
                self.report.add(error.at(subject.span, format!("needs `{}`", field.name)));
            }
        }
    }
}

/// A bare value where a declaration belongs is the commonest slip in a type.
fn declaration_help(shape: &Shape, node: &Node) -> Option<String> {
    let is_declaration = matches!(shape, Shape::Record(fields) if fields.iter().any(|field| field.name == "default"));
    (is_declaration && node.as_list().is_none()).then(|| "this is a declaration: put its value under `default`".into())
}
