//! Reads a blueprint: imports, types, templates and function calls, with every problem reported.

mod bridged;
mod builtin;
mod calls;
mod catalog;
mod constraint;
mod cycle;
mod diagnostic;
mod function;
pub mod grammar;
mod groups;
mod imports;
mod inputs;
mod merge;
mod model;
pub mod names;
mod namespace;
pub(crate) mod official;
mod operations;
mod plugins;
mod schema;
mod sections;
pub mod shape;
mod shorthand;
mod source;
mod spelling;
mod stored_nodes;
mod templates;
mod types;
mod version;
pub(crate) mod versions;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

pub(crate) use bridged::{AddedDefinitions, Bridging, DeclaredPlugin, DeclaredPlugins, FindAdded, PluginImport};
pub use catalog::{Catalog, Described};
pub use constraint::Constraint;
pub use diagnostic::{Diagnostic, Report, Severity, SourceFile, and_suggestion, counted, nearest, quoted, suggestion};
pub use function::{Function, dotted};
pub use imports::CORE_TYPES_PATH;
pub use inputs::{Arguments, Given, Role, bind};
pub use model::*;
pub use names::NodeId;
pub use schema::{DataTypes, Declaration, Primitive, Resolver, Schema};
pub(crate) use shorthand::ComputedPaths;
pub use source::{CORE_TYPES, Definitions, Location, Source, normalized};
pub use version::VERSIONS;

use crate::yaml::{FileId, Node};

/// Reads the blueprint whose main file is `main`. A result with errors in `report` is incomplete,
/// and good only for finding more of them.
pub fn parse(main: &Path, source: &dyn Source, report: &mut Report) -> Option<Blueprint> {
    parse_with(main, source, &|_, _| Ok(None), &mut ComputedPaths::default(), report)
}

pub(crate) fn parse_with(
    main: &Path,
    source: &dyn Source,
    added: FindAdded<'_>,
    paths: &mut ComputedPaths,
    report: &mut Report,
) -> Option<Blueprint> {
    with_parser(main, source, added, paths, report, |parser| parser.blueprint())
}

/// What the last import of `main` declares.
pub fn catalog(main: &Path, source: &dyn Source, report: &mut Report) -> Option<Catalog> {
    with_parser(main, source, &|_, _| Ok(None), &mut ComputedPaths::default(), report, |parser| {
        let last_import = FileId(parser.root.at("imports").items().len() as u32);
        parser.catalog(last_import)
    })
}

fn with_parser<T>(
    main: &Path,
    source: &dyn Source,
    added: FindAdded<'_>,
    paths: &mut ComputedPaths,
    report: &mut Report,
    read: impl FnOnce(Parser) -> T,
) -> Option<T> {
    let mut loaded = imports::load(main, source, added, report)?;
    let folder = main.parent().unwrap_or(Path::new(""));
    if loaded.has_own_plugin {
        shorthand::expand(&mut loaded, folder, source, paths, report);
    }
    let root = merge::pool(&loaded, report);
    shape::check(&root, &grammar::BLUEPRINT, loaded.version, report);
    let parser = Parser {
        root: &root,
        version: loaded.version,
        source,
        folder,
        has_own_plugin: loaded.has_own_plugin,
        mounts: loaded.mounts,
        missing_plugins: plugins::MissingPlugins::new(loaded.missing_plugins),
        plugin_imports: loaded.plugin_imports,
        data_types: DataTypes::default(),
        implementations: HashMap::new(),
        report,
    };
    Some(read(parser))
}

/// What the passes over the pooled tree share. Each pass is an `impl` block in its own file.
struct Parser<'a> {
    root: &'a Node,
    version: version::Version,
    source: &'a dyn Source,
    /// The main file's folder, which script paths are relative to.
    folder: &'a Path,
    has_own_plugin: bool,
    mounts: IndexMap<String, PathBuf>,
    missing_plugins: plugins::MissingPlugins,
    plugin_imports: IndexMap<FileId, PluginImport>,
    data_types: DataTypes,
    /// Saves asking the file system once for each node.
    implementations: HashMap<(String, FileId), Implementation>,
    report: &'a mut Report,
}

impl Parser<'_> {
    /// The node types and the relationship types.
    fn read_all_types(&mut self) -> (types::Types, types::Types) {
        self.read_data_types();
        (
            self.read_types("node_types", "node type", &["interfaces"]),
            self.read_types("relationships", "relationship type", &["source_interfaces", "target_interfaces"]),
        )
    }

    fn blueprint(mut self) -> Blueprint {
        let (node_types, relationship_types) = self.read_all_types();
        self.check_relationship_types();
        let nodes = self.read_templates(&node_types, &relationship_types);
        self.check_schedules();
        let mut blueprint = Blueprint {
            inputs: self.parameters(self.root.at("inputs"), "input"),
            groups: self.read_groups(&nodes),
            nodes,
            outputs: self.read_values("outputs"),
            capabilities: self.read_values("capabilities"),
            labels: self.read_labels(),
            resource_tags: self.root.at("resource_tags").clone(),
            display_name: self.root.at("deployment_settings").at("display_name").clone(),
            workflows: self.read_workflows(),
            plugin_properties: plugins::read(self.root.at("plugins"), self.report),
            data_types: self.data_types,
            mounts: self.mounts,
        };
        if self.has_own_plugin {
            blueprint.plugin_properties.entry(names::OWN_PLUGIN.into()).or_default();
        }
        let groups = self.root.at("groups");
        if self.root.at("plugins").get("ansible").is_some() && !groups.entries().is_empty() {
            let members = groups.entries().iter().map(|(name, group)| (name.clone(), group.at("members").clone()));
            blueprint.plugin_properties.insert(names::GROUP_MEMBERS.into(), Node::map(members.collect(), groups.span));
        }
        blueprint.set_declared_plugins(&bridged::declared(self.root.at("plugins"), &self.plugin_imports));
        calls::check(&blueprint, self.version, self.report);
        self.missing_plugins.report(self.report);
        blueprint
    }
}
