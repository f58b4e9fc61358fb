//! What importing `plugin:ctl` adds to the language. Each addition is rewritten into plain Cloudify before the
//! blueprint is checked, so no later pass knows of it.

use std::collections::HashMap;
use std::path::Path;

use super::imports::Loaded;
use super::names::{DEPENDS_ON, GET_FILE};
use super::{Diagnostic, Function, Report, Source, source};
use crate::yaml::{self, Map, Node};

pub(super) const DEPENDS_ON_KEY: &str = "depends_on";

/// The paths that `get_file` is given by another function. Only the inputs can tell them, so the caller works out
/// those that a first reading finds `wanted`, and reads the blueprint again.
#[derive(Default)]
pub(crate) struct ComputedPaths {
    pub wanted: Vec<Node>,
    /// By `key` of the call.
    pub known: HashMap<String, String>,
}

impl ComputedPaths {
    pub fn key(call: &Node) -> String {
        call.to_value().to_string()
    }
}

/// `folder` is the main file's.
pub(super) fn expand(
    loaded: &mut Loaded,
    folder: &Path,
    source: &dyn Source,
    paths: &mut ComputedPaths,
    report: &mut Report,
) {
    for file in &mut loaded.files {
        if report.is_builtin(file.root.span) {
            continue;
        }
        let Some(sections) = file.root.entries_mut() else { continue };
        for (name, section) in sections {
            if name.as_str() == "node_templates" {
                let templates = section.entries_mut().into_iter().flat_map(|templates| templates.values_mut());
                templates.for_each(|template| expand_depends_on(template, report));
            }
            if name.as_str() != "dsl_definitions" {
                Files { folder, source, paths, report }.expand(section);
            }
        }
    }
}

fn expand_depends_on(template: &mut Node, report: &mut Report) {
    let Some(fields) = template.entries_mut() else { return };
    let Some(targets) = fields.shift_remove(DEPENDS_ON_KEY).filter(|targets| !targets.is_null()) else { return };
    if targets.as_list().is_none_or(|names| names.iter().any(|name| name.as_str().is_none())) {
        let error = Diagnostic::error("`depends_on` must be a list of nodes' names");
        return report.add(error.at(targets.span, "expected `[NODE, ...]`"));
    }
    let written = fields.entry("relationships".into()).or_insert(Node::null(targets.span));
    if written.is_null() {
        *written = Node::list(Vec::new(), targets.span);
    }
    let Some(relationships) = written.items_mut() else { return };
    for target in targets.items() {
        if relationships.iter().all(|relationship| relationship.at("target").as_str() != target.as_str()) {
            let fields = [("type".into(), Node::text(DEPENDS_ON, target.span)), ("target".into(), target.clone())];
            relationships.push(Node::map(Map::from(fields), target.span));
        }
    }
}

/// The argument of a `{get_file: PATH}`.
pub(super) fn file_argument(node: &Node) -> Option<&Node> {
    node.get(GET_FILE).filter(|_| node.entries().len() == 1)
}

/// Puts each file's text in place of the call that names it.
struct Files<'a> {
    folder: &'a Path,
    source: &'a dyn Source,
    paths: &'a mut ComputedPaths,
    report: &'a mut Report,
}

impl Files<'_> {
    fn expand(&mut self, node: &mut Node) {
        if let Some(argument) = file_argument(node) {
            *node = Node::text(self.text(argument).unwrap_or_default(), node.span);
        } else if let Some(items) = node.items_mut() {
            items.iter_mut().for_each(|item| self.expand(item));
        } else if let Some(entries) = node.entries_mut() {
            entries.values_mut().for_each(|value| self.expand(value));
        }
    }

    fn text(&mut self, argument: &Node) -> Option<String> {
        let name = match argument.as_str() {
            Some(name) => name,
            None if Function::called_by(argument).is_none() => {
                self.report.add(Diagnostic::error("`get_file` takes a PATH").at(argument.span, "these arguments"));
                return None;
            }
            None if let Some(name) = self.paths.known.get(&ComputedPaths::key(argument)) => name,
            None => {
                self.paths.wanted.push(argument.clone());
                return None;
            }
        };
        let path = source::normalized(&self.folder.join(name));
        let why = match self.source.read(&path).map(|bytes| yaml::decode(&bytes)) {
            Ok(Some(text)) => return Some(text),
            Ok(None) => "it is not UTF-8 or UTF-16 text".into(),
            Err(error) => error.to_string(),
        };
        let mut error = Diagnostic::error(format!("cannot read `{name}`: {why}")).at(argument.span, "named here");
        if !self.source.is_file(&path) {
            error.help = source::near_file(self.source, &path);
        }
        self.report.add(error);
        None
    }
}
