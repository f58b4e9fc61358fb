//! What a blueprint holds for the Python plugins that ctl runs as they are: their definitions, where their code is,
//! and which operations are theirs.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::names::{DECLARED_PLUGINS, NAMESPACE_DELIMITER};
use super::{Blueprint, Implementation};
use crate::yaml::{FileId, Node, Span};

/// How the description of a built-in type begins if ctl cannot run it.
const REFUSED: &str = "Not supported";
/// The sections that an added plugin adds to the built-in definitions of the same plugin.
const MERGED: [&str; 5] = ["plugins", "data_types", "node_types", "relationships", "workflows"];

/// What an import asks for.
#[derive(Clone)]
pub(crate) struct PluginImport {
    pub name: String,
    pub versions: String,
}

/// One file of the definitions of a plugin that `ctl plugins add` has recorded.
pub(crate) struct AddedDefinitions {
    /// For messages.
    pub label: String,
    pub text: String,
}

/// Finds them for an import, and for the minor version of the blueprint's language.
pub(crate) type FindAdded<'a> = &'a dyn Fn(&PluginImport, u8) -> Result<Option<AddedDefinitions>, String>;

/// Leaves in `added` what `built_in` lacks, and takes from `built_in` what it holds only to refuse it.
pub(super) fn complement(built_in: &mut Node, added: &mut Node) {
    let Some(sections) = added.entries_mut() else { return };
    sections.retain(|name, _| MERGED.contains(&name.as_str()));
    for (name, section) in sections {
        let own = built_in.entries_mut().and_then(|sections| sections.get_mut(name)?.entries_mut());
        let Some((own, theirs)) = own.zip(section.entries_mut()) else { continue };
        let is_refused = |body: &Node| body.at("description").as_str().is_some_and(|text| text.starts_with(REFUSED));
        own.retain(|name, body| !(is_refused(body) && theirs.contains_key(name)));
        theirs.retain(|name, _| !own.contains_key(name));
    }
}

/// One entry of `plugins`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct DeclaredPlugin {
    pub package: Option<String>,
    /// Those that the blueprint allows. Empty allows any.
    pub versions: String,
    /// A folder under `plugins/`, or an archive's URL.
    pub source: Option<String>,
    pub install_arguments: Vec<String>,
    /// The version of the added plugin that runs it, which beats `source`.
    pub added: Option<String>,
}

/// By the names with which implementations begin.
pub(crate) type DeclaredPlugins = IndexMap<String, DeclaredPlugin>;

impl DeclaredPlugin {
    /// Where the plugin that is declared as `name` is among the blueprint's files, if it is.
    pub fn folder(&self, name: &str) -> Option<String> {
        let source = self.source.as_ref().filter(|source| !source.contains("://") && self.added.is_none())?;
        let namespace = name.rfind(NAMESPACE_DELIMITER).map_or("", |at| &name[..at + NAMESPACE_DELIMITER.len()]);
        Some(format!("{namespace}plugins/{}", source.trim_matches('/')))
    }

    pub fn has_code(&self) -> bool {
        self.added.is_some() || self.source.is_some()
    }

    /// For people.
    pub fn describe(&self, name: &str) -> String {
        match (&self.package, &self.added) {
            (Some(package), Some(version)) => format!("{package} {version}"),
            _ => format!("the plugin {name}"),
        }
    }
}

/// `imports` has the files that came from a plugin's import.
pub(super) fn declared(plugins: &Node, imports: &IndexMap<FileId, PluginImport>) -> DeclaredPlugins {
    let read = |(name, body): (&crate::yaml::Key, &Node)| {
        let text =
            |field| Some(body.at(field)).filter(|node| !node.is_null()).map(|node| super::dotted(&node.to_value()));
        let text = |field| text(field).filter(|text| !text.is_empty());
        let (package, versions) = match imports.get(&name.span.file) {
            Some(import) => (Some(import.name.clone()), import.versions.clone()),
            None => (text("package_name"), text("package_version").unwrap_or_default()),
        };
        let source = text("source").filter(|_| body.at("install").as_bool() != Some(false));
        let install_arguments =
            text("install_arguments").unwrap_or_default().split_whitespace().map(String::from).collect();
        (name.to_string(), DeclaredPlugin { package, versions, source, install_arguments, added: None })
    };
    plugins.entries().iter().map(read).collect()
}

impl Blueprint {
    pub(crate) fn declared_plugins(&self) -> DeclaredPlugins {
        let stored = self.plugin_properties.get(DECLARED_PLUGINS).map(Node::to_value);
        stored.and_then(|value| serde_json::from_value(value).ok()).unwrap_or_default()
    }

    pub(crate) fn set_declared_plugins(&mut self, plugins: &DeclaredPlugins) {
        self.plugin_properties.shift_remove(DECLARED_PLUGINS);
        if !plugins.is_empty() {
            self.plugin_properties
                .insert(DECLARED_PLUGINS.into(), Node::from_value(&serde_json::json!(plugins), Span::NONE));
        }
    }
}

/// Why a Python plugin runs a task. It is stored as the start of the task's name, which no other back end then knows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Bridging {
    /// ctl had no back end for it.
    Needed,
    /// `--bridge`
    Chosen,
}

impl Bridging {
    pub fn mark(self) -> &'static str {
        match self {
            Bridging::Needed => "python:",
            Bridging::Chosen => "python!:",
        }
    }

    /// With the task's own name.
    pub fn of(task: &str) -> Option<(Bridging, &str)> {
        [Bridging::Needed, Bridging::Chosen].into_iter().find_map(|why| Some((why, task.strip_prefix(why.mark())?)))
    }
}

impl Implementation {
    /// The plugin's name in the blueprint, if a Python plugin runs this.
    pub(crate) fn bridged_plugin(&self) -> Option<&str> {
        match self {
            Implementation::Plugin { plugin, task } => Bridging::of(task).map(|_| plugin.as_str()),
            _ => None,
        }
    }
}
