//! Follows `imports` breadth-first, and gives every file's tree with its namespace applied.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use url::Url;

use super::bridged::{self, AddedDefinitions, FindAdded, PluginImport};
use super::names::{NAMESPACE_DELIMITER, OWN_PLUGIN, PREFIX, ROOT};
use super::version::{self, Version};
use super::{
    CORE_TYPES, Diagnostic, Location, Report, Source, SourceFile, builtin, namespace, plugins, source, versions,
};
use crate::yaml::{self, FileId, Node, Span};

const MAX_IMPORTS: usize = 1000;
const MAX_TOTAL_BYTES: usize = 32 << 20;
pub const CORE_TYPES_PATH: &str = "cloudify/types/types.yaml";

pub(super) struct File {
    pub root: Node,
    pub is_core_types: bool,
    location: Location,
    namespace: Option<String>,
}

pub(super) struct Loaded {
    pub version: Version,
    /// The main file first.
    pub files: Vec<File>,
    /// `plugin:` imports that have no definitions here, with the versions that they allow. Only using one is an error.
    pub missing_plugins: IndexMap<String, (Span, String)>,
    /// The files that are a plugin's definitions.
    pub plugin_imports: IndexMap<FileId, PluginImport>,
    /// The folders of `NS--blueprint:ID` imports, by namespace.
    pub mounts: IndexMap<String, PathBuf>,
    pub has_own_plugin: bool,
}

/// Gives `None` when a file could not be read: what it defines would be reported missing.
pub(super) fn load(main: &Path, source: &dyn Source, added: FindAdded<'_>, report: &mut Report) -> Option<Loaded> {
    let loaded = Loaded {
        version: Version::LATEST,
        files: vec![],
        missing_plugins: IndexMap::new(),
        plugin_imports: IndexMap::new(),
        mounts: IndexMap::new(),
        has_own_plugin: false,
    };
    let mut loader = Loader { source, added, report, loaded, seen: HashMap::new(), bytes: 0 };
    let location = Location::File(source::normalized(main));
    let root = loader.read(&location, None)?;
    loader.main_version(&root);
    loader.add(root, location, None);

    let mut is_complete = true;
    let mut next = 0;
    while let Some(file) = loader.loaded.files.get(next) {
        let imports = file.root.at("imports").clone();
        is_complete &= loader.check_list(&imports);
        for entry in imports.items() {
            if loader.loaded.files.len() > MAX_IMPORTS || loader.bytes > MAX_TOTAL_BYTES {
                let limit = format!("{MAX_IMPORTS} files or {} MiB", MAX_TOTAL_BYTES >> 20);
                loader.fail(format!("the imports pass the limit of {limit}"), entry.span, "one too many");
                return None;
            }
            is_complete &= loader.import(next, entry).is_some();
        }
        next += 1;
    }
    is_complete.then_some(loader.loaded)
}

struct Loader<'a> {
    source: &'a dyn Source,
    added: FindAdded<'a>,
    report: &'a mut Report,
    loaded: Loaded,
    /// Whether each loaded file is a core types file.
    seen: HashMap<(Location, Option<String>), bool>,
    bytes: usize,
}

impl Loader<'_> {
    fn fail(&mut self, message: String, span: Span, label: &str) {
        self.report.add(Diagnostic::error(message).at(span, label));
    }

    fn main_version(&mut self, root: &Node) {
        match root.get(version::KEY) {
            Some(node) => self.loaded.version = Version::read(node, self.report).unwrap_or(Version::LATEST),
            None => {
                let error = Diagnostic::error(format!("the main file has no `{}`", version::KEY));
                let help = format!("begin it with `{}: {}`", version::KEY, Version::LATEST);
                self.report.add(error.at(Span { end: root.span.start, ..root.span }, "expected here").help(help));
            }
        }
    }

    fn check_list(&mut self, imports: &Node) -> bool {
        if !imports.is_null() && imports.as_list().is_none() {
            self.fail(
                format!("`imports` must be a list, but is {}", imports.describe()),
                imports.span,
                "expected a list",
            );
            return false;
        }
        let mut written = HashSet::new();
        for (name, span) in imports.items().iter().filter_map(import_name) {
            if !written.insert(name) {
                self.fail(format!("`{name}` is imported twice"), span, "the second time");
            }
        }
        true
    }

    fn import(&mut self, importer: usize, entry: &Node) -> Option<()> {
        let Some((written, span)) = import_name(entry) else {
            let message = "an import is a path, a URL, or one `plugin:NAME` key with its properties";
            self.fail(message.into(), entry.span, &format!("found {}", entry.describe()));
            return None;
        };
        let (own_namespace, name) = self.split_namespace(written, span)?;
        let inherited = self.loaded.files[importer].namespace.clone();
        let namespace = match (inherited, own_namespace) {
            (Some(outer), Some(inner)) => Some(format!("{outer}{NAMESPACE_DELIMITER}{inner}")),
            (outer, inner) => outer.or(inner.map(String::from)),
        };
        let properties = entry.entries().values().next();
        if let Some(properties) = properties {
            self.loaded.version.require(5, "an import with properties", span, self.report);
            plugins::check_properties(properties, self.report);
        }
        let is_by_name = name.starts_with("plugin:");
        let plugin = self.plugin_named_by(name);
        self.loaded.has_own_plugin |= is_by_name && plugin.as_ref().is_some_and(|plugin| plugin.name == OWN_PLUGIN);
        let known = plugin.as_ref().and_then(|plugin| self.source.definitions(&plugin.name));
        let added = match plugin
            .as_ref()
            .filter(|plugin| plugin.name != OWN_PLUGIN && !matches!(known, Some(Location::File(_))))
        {
            Some(plugin) => {
                (self.added)(plugin, self.loaded.version.0).map_err(|why| self.fail(why, span, "imported here")).ok()?
            }
            None => None,
        };
        let is_only_added = known.is_none();
        let location =
            if let Some(location) = known.or(added.as_ref().map(|added| Location::File(added.label.clone().into()))) {
                location
            } else if let Some(plugin) = plugin.as_ref().filter(|_| is_by_name) {
                self.loaded.missing_plugins.entry(plugin.name.clone()).or_insert((span, plugin.versions.clone()));
                return Some(());
            } else if let Some(id) = name.strip_prefix("blueprint:") {
                self.mount(id.trim(), own_namespace.and(namespace.as_deref()), span)?
            } else {
                self.locate(importer, name, span)?
            };

        let known = |namespace| self.seen.get(&(location.clone(), namespace)).copied();
        let is_core_types = match known(None).filter(|is_core| *is_core).or(known(namespace.clone())) {
            Some(is_core_types) => is_core_types,
            None => {
                let (mut root, more) = match added {
                    Some(added) if is_only_added => (self.read_added(added, span)?, None),
                    added => (self.read(&location, Some(span))?, added),
                };
                self.check_version(&root);
                if let Some(more) = more {
                    let place = Location::File(more.label.clone().into());
                    let mut more = self.read_added(more, span)?;
                    bridged::complement(&mut root, &mut more);
                    self.loaded.plugin_imports.extend(plugin.clone().map(|plugin| (more.span.file, plugin)));
                    self.add(more, place, namespace.clone());
                }
                self.loaded.plugin_imports.extend(plugin.map(|plugin| (root.span.file, plugin)));
                if let Some(sections) = root.entries_mut().filter(|_| is_by_name) {
                    sections.retain(|key, _| !matches!(key.as_str(), "labels" | "blueprint_labels" | "resource_tags"));
                }
                if let Some(properties) = properties {
                    plugins::set_properties(&mut root, properties, self.report);
                }
                self.add(root, location, namespace)
            }
        };
        if is_core_types && own_namespace.is_some() {
            self.fail("the core types cannot be imported under a namespace".into(), span, "remove the namespace");
        }
        Some(())
    }

    /// By `plugin:NAME`, or by one of Cloudify's own URLs that the user has not pointed elsewhere.
    fn plugin_named_by(&self, import: &str) -> Option<PluginImport> {
        if let Some((name, versions)) = import.strip_prefix("plugin:").map(versions::split_import) {
            return Some(PluginImport { name: name.into(), versions: versions.into() });
        }
        let url = Url::parse(import)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https") && !self.source.is_mapped(url))?;
        Some(PluginImport {
            name: standard_name(&url).filter(|name| name != CORE_TYPES.name)?,
            versions: String::new(),
        })
    }

    fn read_added(&mut self, added: AddedDefinitions, imported_at: Span) -> Option<Node> {
        self.bytes += added.text.len();
        self.report
            .load_added(SourceFile { imported_at: Some(imported_at), ..SourceFile::new(added.label, added.text) })
    }

    fn split_namespace<'t>(&mut self, written: &'t str, span: Span) -> Option<(Option<&'t str>, &'t str)> {
        // A `--` further on belongs to the path or the URL.
        let head = &written[..written.find(['/', ':']).unwrap_or(written.len())];
        let Some(at) = head.rfind(NAMESPACE_DELIMITER) else { return Some((None, written)) };
        let namespace = &written[..at];
        if namespace.contains(NAMESPACE_DELIMITER) {
            self.fail(format!("the namespace `{namespace}` holds the delimiter `--`"), span, "one `--` too many");
            return None;
        }
        Some((Some(namespace).filter(|name| !name.is_empty()), &written[at + NAMESPACE_DELIMITER.len()..]))
    }

    fn mount(&mut self, id: &str, namespace: Option<&str>, span: Span) -> Option<Location> {
        let Some(namespace) = namespace else {
            let error = Diagnostic::error("a `blueprint:` import needs a namespace").at(span, "no namespace");
            self.report.add(error.help(format!("write `NAME--blueprint:{id}`")));
            return None;
        };
        let main = self.source.registered(id).map_err(|why| self.fail(why, span, "imported here")).ok()?;
        if self.loaded.mounts.insert(namespace.into(), main.parent()?.into()).is_some() {
            self.fail(format!("the namespace `{namespace}` already serves a blueprint"), span, "used again");
        }
        Some(Location::File(main))
    }

    fn locate(&mut self, importer: usize, name: &str, span: Span) -> Option<Location> {
        if let Some(url) = Url::parse(name).ok().filter(|url| matches!(url.scheme(), "http" | "https")) {
            let standard = standard_name(&url).filter(|_| !self.source.is_mapped(&url));
            return standard.and_then(|name| self.source.definitions(&name)).or(Some(Location::Url(url)));
        }
        let file_url = Url::parse(name).ok().and_then(|url| url.to_file_path().ok());
        let importer = &self.loaded.files[importer].location;
        let location = file_url.map(Location::File).or_else(|| importer.join(name));
        let is_local = matches!(&location, Some(Location::File(path)) if self.source.is_file(path));
        if is_core_types_path(name) && !is_local {
            return self.source.definitions(CORE_TYPES.name);
        }
        if location.is_none() {
            self.fail(format!("cannot import `{name}`"), span, "not a path or a URL");
        }
        location
    }

    fn read(&mut self, location: &Location, imported_at: Option<Span>) -> Option<Node> {
        let decode = |bytes: Vec<u8>| yaml::decode(&bytes).ok_or("it is not UTF-8 or UTF-16 text".to_string());
        let text = match location {
            Location::File(path) => self.source.read(path).map_err(|error| error.to_string()).and_then(decode),
            Location::Url(url) => self.source.fetch(url).and_then(decode),
            Location::Builtin(definitions) => Ok(definitions.text.replace("$.", PREFIX)),
        };
        let text = text.map_err(|why| self.unreadable(location, &why, imported_at)).ok()?;
        self.bytes += text.len();
        let is_builtin = matches!(location, Location::Builtin(_));
        let mut root =
            self.report.load(SourceFile { imported_at, is_builtin, ..SourceFile::new(location.to_string(), text) })?;
        if root.as_map().is_none() && !root.is_null() {
            self.fail(
                format!("a blueprint file must be a mapping, but this is {}", root.describe()),
                root.span,
                "expected sections",
            );
            return None;
        }
        if is_builtin {
            builtin::expand_aliases(&mut root);
        }
        Some(root)
    }

    fn unreadable(&mut self, location: &Location, why: &str, imported_at: Option<Span>) {
        let mut error = Diagnostic::error(format!("cannot read `{location}`: {why}"));
        error = error.at(imported_at.unwrap_or(Span::NONE), "imported here");
        match location {
            Location::File(path) if !self.source.is_file(path) => error.help = source::near_file(self.source, path),
            Location::Url(url) => error = error.help(format!("to use a local copy, pass `--map {url}=PATH`")),
            _ => {}
        }
        self.report.add(error);
    }

    fn check_version(&mut self, root: &Node) {
        let Some(node) = root.get(version::KEY) else { return };
        if let Some(version) = Version::read(node, self.report) {
            self.loaded.version.require(version.0, "this imported file", node.span, self.report);
        }
    }

    /// Tells whether the file holds the core types, which no namespace touches.
    fn add(&mut self, mut root: Node, location: Location, namespace: Option<String>) -> bool {
        let is_core_types = root.at("node_types").get(ROOT).is_some();
        let namespace = namespace.filter(|_| !is_core_types);
        if let Some(namespace) = &namespace {
            namespace::apply(&mut root, namespace);
        }
        if let Some(file) = self.report.file_mut(root.span.file) {
            file.namespace.clone_from(&namespace);
        }
        self.seen.insert((location.clone(), namespace.clone()), is_core_types);
        self.loaded.files.push(File { root, is_core_types, location, namespace });
        is_core_types
    }
}

fn import_name(entry: &Node) -> Option<(&str, Span)> {
    match entry.entries().first() {
        Some((key, _)) if entry.entries().len() == 1 => Some((key.as_str(), key.span)),
        _ => Some((entry.as_str()?, entry.span)),
    }
}

/// The Manager's own copy, also in its spellings for one version, such as `types_1_4.yaml`.
fn is_core_types_path(name: &str) -> bool {
    name == CORE_TYPES_PATH || name.strip_prefix("cloudify/types/types_1_").is_some_and(|end| end.ends_with(".yaml"))
}

/// The definitions that one of Cloudify's own URLs stands for.
fn standard_name(url: &Url) -> Option<String> {
    let host = url.host_str()?;
    let parts: Vec<&str> = url.path_segments()?.collect();
    let is_cloudify =
        matches!(host.trim_start_matches("www."), "cloudify.co" | "getcloudify.org" | "repository.cloudifysource.org");
    let is_its_github = matches!(host, "github.com" | "raw.githubusercontent.com")
        && matches!(*parts.first()?, "cloudify-cosmo" | "cloudify-incubator");
    let file = parts.last().filter(|_| is_cloudify || is_its_github)?;
    if file.starts_with("types") && parts.contains(&"cloudify") {
        return Some(CORE_TYPES.name.into());
    }
    let plugin = parts.iter().find(|part| part.ends_with("-plugin")).filter(|_| file.contains("plugin"))?;
    Some(format!("cloudify-{}", plugin.trim_start_matches("cloudify-")))
}
