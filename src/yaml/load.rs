//! Builds trees from parser events: anchors, merge keys, repeated keys and the limits.

use std::borrow::Cow;
use std::collections::HashMap;

use granit_parser::{ErrorKind, Event, Options, Parser, ScalarStyle, ScanError, Tag};

use super::{FileId, Key, Kind, Map, Node, Span, scalar};

pub const MAX_FILE_BYTES: usize = 16 << 20;
pub const MAX_DEPTH: usize = 100;
/// Both count an alias as a copy of its anchor.
const MAX_VALUES: usize = 1_000_000;
const MAX_TEXT_BYTES: usize = 64 << 20;
/// Each repair parses the file again, so their total work is bounded.
const MAX_REPARSED_BYTES: usize = 16 << 20;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub message: String,
    pub span: Span,
    pub help: Option<&'static str>,
}

#[derive(Debug)]
pub struct Document {
    pub root: Node,
    /// Keys written twice in one mapping: the earlier, and the later one that wins.
    pub repeated_keys: Vec<(Key, Key)>,
}

/// Loads a file that holds one document at most.
pub fn load(text: &str, file: FileId) -> Result<Document, Error> {
    let mut documents = load_all(text, file)?.into_iter();
    let empty = || Document { root: Node::null(Span { file, start: 0, end: 0 }), repeated_keys: vec![] };
    let first = documents.next().unwrap_or_else(empty);
    match documents.find(|document| !document.root.is_null()) {
        None => Ok(first),
        Some(second) => Err(Error {
            message: "the file holds more than one YAML document".into(),
            span: second.root.span,
            help: Some("remove the `---` line above, or move the rest to a file of its own"),
        }),
    }
}

pub fn load_all(text: &str, file: FileId) -> Result<Vec<Document>, Error> {
    if text.len() > MAX_FILE_BYTES {
        let message = format!("the file is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
        return Err(Error { message, span: Span { file, start: 0, end: 0 }, help: None });
    }
    // PyYAML accepts `{key:[1]}` and `"a"#note`. A space makes them valid for this parser too.
    let mut text = Cow::Borrowed(text);
    let mut spaces = Vec::new();
    let mut reparsed = 0;
    loop {
        let mut builder = Builder { file, spaces: &spaces, tree: Tree::default() };
        let error = match builder.build(&text) {
            Ok(()) => return Ok(builder.tree.documents),
            Err(Failure::Refused(error)) => return Err(error),
            Err(Failure::Syntax(error)) => error,
        };
        let at = error.marker().byte_offset().unwrap_or(0);
        let gap = match error.kind() {
            ErrorKind::FlowMappingValueAdjacentCollection => Some(at + 1),
            ErrorKind::CommentNotSeparated => Some(at),
            _ => None,
        };
        reparsed += at + 1;
        match gap.filter(|gap| text.is_char_boundary(*gap) && reparsed < MAX_REPARSED_BYTES) {
            Some(gap) => {
                text.to_mut().insert(gap, ' ');
                spaces.push(gap);
            }
            None => return Err(explain(&error, &text, builder.span(at..at))),
        }
    }
}

fn explain(error: &ScanError, text: &str, span: Span) -> Error {
    let line = text.lines().nth(error.marker().line().saturating_sub(1)).unwrap_or_default();
    let indent = &line[..line.len() - line.trim_start().len()];
    // The parser often stumbles a line after the cause.
    let before = text.lines().take(error.marker().line()).filter(|line| !line.trim().is_empty());
    let near: Vec<_> = before.collect::<Vec<_>>().into_iter().rev().take(2).collect();
    let any_near = |test: fn(&str) -> bool| near.iter().any(|line| test(line));
    let invalid = || format!("invalid YAML: {}", error.info());
    let (message, help) = match error.kind() {
        _ if any_near(|line| line.contains(":\u{a0}") || line.trim_start_matches([' ', '-']).starts_with('\u{a0}')) => {
            (invalid(), Some("this line or the one before has a no-break space, as copied from a web page: retype it"))
        }
        _ if line.starts_with("```") => (invalid(), Some("this is a Markdown fence: remove it, and the closing one")),
        _ if any_near(|line| line.trim_start().starts_with("//")) => {
            (invalid(), Some("a comment starts with `#`, not `//`"))
        }
        _ if indent.contains('\t') => {
            ("a tab is used for indentation".into(), Some("YAML indents with spaces only: replace the tab"))
        }
        ErrorKind::RecursionLimitExceeded => (too_deep(), None),
        ErrorKind::PlainScalarStartsWithDashFlowIndicator | ErrorKind::BlockEntryInFlowCollection => {
            (invalid(), Some("quote a lone dash: '-'"))
        }
        ErrorKind::UnknownAnchor => (
            "this alias names no anchor".into(),
            Some("set the anchor (`&name`) earlier in the same file, or quote text that starts with `*`"),
        ),
        ErrorKind::MappingValueNotAllowed => (invalid(), Some("check the indentation, and quote text that holds `: `")),
        _ => (invalid(), None),
    };
    Error { message, span, help }
}

fn too_deep() -> String {
    format!("values are nested deeper than the limit of {MAX_DEPTH} levels")
}

enum Failure {
    Syntax(ScanError),
    Refused(Error),
}

fn refuse<T>(message: impl Into<String>, span: Span) -> Result<T, Failure> {
    Err(Failure::Refused(Error { message: message.into(), span, help: None }))
}

/// The size of a value with its aliases expanded.
#[derive(Clone, Copy, Default)]
struct Weight {
    values: usize,
    bytes: usize,
    depth: usize,
}

/// A list or mapping whose end has not come yet. A mapping's children alternate key and value.
struct Open {
    children: Vec<Node>,
    span: Span,
    anchor: usize,
    total_before: Weight,
    depth: usize,
}

#[derive(Default)]
struct Tree {
    open: Vec<Open>,
    anchors: HashMap<usize, (Node, Weight)>,
    total: Weight,
    repeated_keys: Vec<(Key, Key)>,
    documents: Vec<Document>,
}

struct Builder<'a> {
    file: FileId,
    /// Where spaces were inserted, ascending, so that spans can refer to the text as written.
    spaces: &'a [usize],
    tree: Tree,
}

impl Builder<'_> {
    fn span(&self, range: std::ops::Range<usize>) -> Span {
        let original = |at: usize| (at - self.spaces.partition_point(|space| *space < at)) as u32;
        Span { file: self.file, start: original(range.start), end: original(range.end) }
    }

    fn build(&mut self, text: &str) -> Result<(), Failure> {
        let mut options = Options::default();
        options.block_scalar_eof_without_line_feed = true;
        options.emit_comments = false;
        for event in Parser::new_from_str_with_options(text, options) {
            let (event, at) = event.map_err(Failure::Syntax)?;
            let span = self.span(at.byte_range().unwrap_or_default());
            self.tree.accept(event, span)?;
        }
        Ok(())
    }
}

impl Tree {
    fn accept(&mut self, event: Event<'_>, span: Span) -> Result<(), Failure> {
        match event {
            Event::Scalar(text, style, anchor, tag) => {
                let kind = typed(&text, style, tag.as_deref(), span)?;
                let weight = Weight { values: 1, bytes: text.len(), depth: 0 };
                self.count(weight, span)?;
                self.attach(Node { kind, span }, anchor, weight);
            }
            Event::Alias(anchor) => {
                let Some((node, weight)) = self.anchors.get(&anchor).cloned() else {
                    return refuse("this alias refers to the value that contains it", span);
                };
                self.count(weight, span)?;
                self.attach(node, 0, weight);
            }
            Event::SequenceStart(_, anchor, tag) | Event::MappingStart(_, anchor, tag) => {
                if let Some(tag) = tag.filter(|tag| !matches!(tag.core_suffix(), Some("map" | "seq"))) {
                    return unknown_tag(&tag, span);
                }
                let total_before = self.total;
                self.count(Weight { values: 1, bytes: 0, depth: 1 }, span)?;
                self.open.push(Open { children: Vec::new(), span, anchor, total_before, depth: 0 });
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let Some(open) = self.open.pop() else { return Ok(()) };
                // A block's end event sits at the next token, which may be lines away.
                let last = open.children.iter().map(|child| child.span.end).max().unwrap_or(0);
                let is_flow = open.span.end > open.span.start && span.end > span.start;
                let end = if is_flow { span.end } else { last.max(open.span.end) };
                let span = Span { end, ..open.span };
                let weight = Weight {
                    values: self.total.values - open.total_before.values,
                    bytes: self.total.bytes - open.total_before.bytes,
                    depth: open.depth + 1,
                };
                let node = match event {
                    Event::SequenceEnd => Node::list(open.children, span),
                    _ => Node::map(self.mapping(open.children)?, span),
                };
                self.attach(node, open.anchor, weight);
            }
            _ => {}
        }
        Ok(())
    }

    fn count(&mut self, weight: Weight, span: Span) -> Result<(), Failure> {
        self.total.values += weight.values;
        self.total.bytes += weight.bytes;
        if self.open.len() + weight.depth > MAX_DEPTH {
            return refuse(too_deep(), span);
        }
        if self.total.values > MAX_VALUES || self.total.bytes > MAX_TEXT_BYTES {
            let limit = format!("{MAX_VALUES} values or {} MiB of text", MAX_TEXT_BYTES >> 20);
            return refuse(format!("with its aliases expanded, the file passes the limit of {limit}"), span);
        }
        Ok(())
    }

    fn attach(&mut self, node: Node, anchor: usize, weight: Weight) {
        if anchor != 0 {
            self.anchors.insert(anchor, (node.clone(), weight));
        }
        match self.open.last_mut() {
            Some(parent) => {
                parent.depth = parent.depth.max(weight.depth);
                parent.children.push(node);
            }
            None => {
                let repeated_keys = std::mem::take(&mut self.repeated_keys);
                self.documents.push(Document { root: node, repeated_keys });
            }
        }
    }

    fn mapping(&mut self, children: Vec<Node>) -> Result<Map, Failure> {
        let mut merged = Map::new();
        let mut own = Map::with_capacity(children.len() / 2);
        let mut children = children.into_iter();
        while let (Some(key), Some(value)) = (children.next(), children.next()) {
            let is_unquoted = key.span.end - key.span.start == 2;
            if key.as_str() == Some("<<") && is_unquoted {
                for source in value.as_list().unwrap_or(std::slice::from_ref(&value)).iter().rev() {
                    let Some(entries) = source.as_map() else {
                        return refuse("`<<` takes a mapping or a list of mappings", key.span);
                    };
                    overlay(&mut merged, entries.clone());
                }
                continue;
            }
            let key = key_of(key)?;
            if let Some((earlier, _)) = own.get_key_value(&key) {
                self.repeated_keys.push((earlier.clone(), key.clone()));
            }
            own.insert(key, value);
        }
        if merged.is_empty() {
            return Ok(own);
        }
        overlay(&mut merged, own);
        Ok(merged)
    }
}

/// Like `extend`, but the winning key's position is kept too.
fn overlay(base: &mut Map, top: Map) {
    for (key, value) in top {
        if let Some(index) = base.get_index_of(&key) {
            let _ = base.replace_index(index, key.clone());
        }
        base.insert(key, value);
    }
}

fn key_of(node: Node) -> Result<Key, Failure> {
    let text = match &node.kind {
        Kind::Text(text) => text.clone(),
        Kind::List(_) | Kind::Map(_) => {
            return Err(Failure::Refused(Error {
                message: format!("a key cannot be {}", node.describe()),
                span: node.span,
                help: Some("quote text that starts with `{` or `[`, such as '{{ name }}'"),
            }));
        }
        _ => node.to_value().to_string().into(),
    };
    Ok(Key { text, span: node.span })
}

fn typed(text: &str, style: ScalarStyle, tag: Option<&Tag>, span: Span) -> Result<Kind, Failure> {
    let Some(tag) = tag else {
        return Ok(if style == ScalarStyle::Plain { scalar::resolve(text) } else { Kind::Text(text.into()) });
    };
    match (tag.suffix_in_namespace("tag:yaml.org,2002:").as_deref(), scalar::resolve(text)) {
        (Some("str" | "binary" | "timestamp"), _) => Ok(Kind::Text(text.into())),
        (Some("null"), _) => Ok(Kind::Null),
        (Some("bool"), kind @ Kind::Bool(_)) | (Some("int"), kind @ Kind::Number(_)) => Ok(kind),
        (Some("float"), _) if let Some(number) = text.parse().ok().and_then(serde_json::Number::from_f64) => {
            Ok(Kind::Number(number))
        }
        (Some(name @ ("bool" | "int" | "float")), _) => refuse(format!("this is not a valid `!!{name}`"), span),
        _ => unknown_tag(tag, span),
    }
}

fn unknown_tag<T>(tag: &Tag, span: Span) -> Result<T, Failure> {
    Err(Failure::Refused(Error {
        message: format!("the YAML tag `{}` is not supported", tag.original()),
        span,
        help: Some("quote text that starts with `!`"),
    }))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::yaml::parse_value;

    #[test]
    fn own_keys_beat_merged_ones_and_earlier_sources_beat_later() {
        let value = parse_value("{<<: [{a: 1, b: 1}, {a: 2, c: 2}], b: 3, '<<': 4}").unwrap();
        assert_eq!(value, json!({"a": 1, "b": 3, "c": 2, "<<": 4}));
    }

    #[test]
    fn spans_refer_to_the_text_as_written_after_a_repair() {
        let text = "a: {concat:[x, y]}\nb: \"z\"#note\nc: last";
        let root = load(text, FileId(0)).unwrap().root;
        let span = root.at("c").span;
        assert_eq!(&text[span.start as usize..span.end as usize], "last");
        assert_eq!(root.at("a").to_value(), json!({"concat": ["x", "y"]}));
    }
}
