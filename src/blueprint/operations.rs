//! Merges a template's operations with its type's, and works out what each implementation means.

use std::path::PathBuf;

use super::names::NAMESPACE_DELIMITER;
use super::types::{Interfaces, Mapped};
use super::{Diagnostic, Executor, Function, Implementation, Operation, Operations, Parser, source};
use crate::yaml::{Key, Map, Node};

/// The operations under an `interfaces` key, by full name.
pub(super) fn written(interfaces: &Node) -> impl Iterator<Item = (String, &Node)> {
    interfaces.entries().iter().flat_map(|(interface, operations)| {
        operations.entries().iter().map(move |(name, body)| (format!("{interface}.{name}"), body))
    })
}

impl Parser<'_> {
    pub(super) fn operations(&mut self, node: &Key, of_type: Option<&Interfaces>, interfaces: &Node) -> Operations {
        let mut own: indexmap::IndexMap<String, &Node> = written(interfaces).collect();
        let mut operations = Operations::new();
        let unmentioned = Node::default();
        for (name, mapped) in of_type.into_iter().flatten() {
            let operation = match own.shift_remove(name) {
                Some(body) => self.overriding(node, name, Some(mapped), body),
                None => self.operation(node, name, &mapped.implementation, Some(mapped), &unmentioned),
            };
            operations.extend(operation.map(|operation| (name.clone(), operation)));
        }
        for (name, body) in own {
            let operation = self.overriding(node, &name, None, body);
            operations.extend(operation.map(|operation| (name, operation)));
        }
        self.check_spelling(&operations);
        // Each of thousands of templates keeps these.
        operations.shrink_to_fit();
        operations
    }

    fn overriding(&mut self, node: &Key, name: &str, mapped: Option<&Mapped>, body: &Node) -> Option<Operation> {
        let own = body.get("implementation").unwrap_or(body);
        if own.as_str().is_some_and(|text| !text.is_empty()) {
            return self.operation(node, name, own, mapped.filter(|mapped| mapped.implementation == *own), body);
        }
        // An empty body switches the operation off.
        let mapped = mapped.filter(|_| !body.entries().is_empty())?;
        self.operation(node, name, &mapped.implementation, Some(mapped), body)
    }

    fn operation(
        &mut self,
        node: &Key,
        name: &str,
        written: &Node,
        mapped: Option<&Mapped>,
        body: &Node,
    ) -> Option<Operation> {
        let inputs = self.operation_inputs(node, name, mapped, body.at("inputs"));
        let implementation = self.implementation(written, node.as_str())?;
        self.check_script_inputs(&implementation, &inputs);
        let setting = |field| match (body.at(field), mapped) {
            (own, Some(mapped)) if own.is_null() => mapped.settings.at(field),
            (own, _) => own,
        };
        let plugin_executor = match &implementation {
            Implementation::Plugin { plugin, .. } => self.root.at("plugins").at(plugin).at("executor").as_str(),
            _ => None,
        };
        Some(Operation {
            written: written.as_str()?.into(),
            executor: match setting("executor").as_str().or(plugin_executor) {
                Some("host_agent") => Executor::Host,
                Some(_) => Executor::Central,
                None => Executor::Auto,
            },
            implementation,
            inputs,
            max_retries: setting("max_retries").as_i64(),
            retry_interval: setting("retry_interval").as_f64(),
            timeout: setting("timeout").as_f64(),
            timeout_recoverable: setting("timeout_recoverable").as_bool(),
            input_types: mapped.map(Mapped::input_types).unwrap_or_default(),
            span: written.span,
        })
    }

    fn operation_inputs(&mut self, node: &Key, operation: &str, mapped: Option<&Mapped>, given: &Node) -> Node {
        let mut inputs = Map::new();
        for (name, declared) in mapped.iter().flat_map(|mapped| &mapped.inputs) {
            match (given.get(name), &declared.default) {
                (Some(_), _) => {}
                (None, Some(default)) => _ = inputs.insert(name.as_str().into(), default.clone()),
                (None, None) if declared.required => {
                    let error = Diagnostic::error(format!("`{operation}` of node `{node}` needs the input `{name}`"));
                    self.report
                        .add(error.at(node.span, "gives it no value").at(declared.span, "declared with no default"));
                }
                (None, None) => {}
            }
        }
        inputs.extend(given.entries().clone());
        // A call carries the declared type, which `get_input` then insists on.
        for (name, declared) in mapped.iter().flat_map(|mapped| &mapped.inputs) {
            let call = inputs.get_mut(name.as_str()).filter(|value| Function::called_by(value).is_some());
            if let Some((call, type_name)) = call.and_then(Node::entries_mut).zip(declared.type_name.as_deref()) {
                call.insert("type".into(), Node::text(type_name, declared.span));
            }
        }
        Node::map(inputs, given.span)
    }

    /// As in Cloudify, a relationship type's implementations must exist whether or not it is used.
    pub(super) fn check_relationship_types(&mut self) {
        let types = self.root.at("relationships").entries().iter();
        for (name, body) in types.filter(|_| self.missing_plugins.hint().is_none()).collect::<Vec<_>>() {
            for (_, operation) in written(body.at("source_interfaces")).chain(written(body.at("target_interfaces"))) {
                let implementation = operation.get("implementation").unwrap_or(operation);
                if implementation.as_str().is_some_and(|text| !text.is_empty()) && !self.report.is_builtin(name.span) {
                    self.implementation(implementation, name.as_str());
                }
            }
        }
    }

    pub(super) fn check_script_inputs(&mut self, implementation: &Implementation, inputs: &Node) {
        let reserved = inputs.entries().keys().filter(|key| matches!(key.as_str(), "script_path" | "script_source"));
        for key in reserved.filter(|_| !matches!(implementation, Implementation::Plugin { .. })) {
            let error =
                Diagnostic::error(format!("`{key}` cannot be given when the implementation is itself a script"));
            self.report.add(error.at(key.span, "remove this"));
        }
    }

    /// `user` is the node or workflow to name if an unsupported plugin is needed.
    pub(super) fn implementation(&mut self, written: &Node, user: &str) -> Option<Implementation> {
        let key = (written.as_str()?.to_string(), written.span.file);
        if let Some(known) = self.implementations.get(&key) {
            return Some(known.clone());
        }
        let found = self.interpret(written, user)?;
        if !matches!(found, Implementation::Plugin { .. }) && self.root.at("plugins").get("script").is_none() {
            let declares_own = self.root.at("plugins").entries().keys().any(|name| name.as_str().ends_with("--script"));
            if !declares_own {
                let error = Diagnostic::error("a script needs the `script` plugin, which nothing declares")
                    .at(written.span, "a script");
                self.report.add(error.help("import the core types: add `cloudify/types/types.yaml` to `imports`"));
            }
        }
        self.implementations.insert(key, found.clone());
        Some(found)
    }

    fn interpret(&mut self, written: &Node, user: &str) -> Option<Implementation> {
        let text = written.as_str()?;
        let namespace = self.report.file(written.span.file).and_then(|file| file.namespace.clone());
        let in_namespace =
            |namespace: &String| text.strip_prefix(namespace.as_str())?.strip_prefix(NAMESPACE_DELIMITER);
        let bare = namespace.as_ref().and_then(in_namespace).unwrap_or(text);
        if bare.trim().contains('\n') {
            return Some(Implementation::Inline(bare.into()));
        }
        if bare.split_once("://").is_some_and(|(scheme, _)| matches!(scheme, "http" | "https" | "file" | "ftp")) {
            return Some(Implementation::Script(bare.trim().into()));
        }
        let (stored_as, path) = self.script_file(text, bare.trim(), namespace.as_deref());
        if self.source.is_file(&path) {
            return Some(Implementation::Script(stored_as));
        }

        // A namespaced file may use the plugins of the core types, which have no namespace.
        let plugins = self.root.at("plugins").entries();
        for candidate in [text, bare] {
            let mut matches = plugins
                .keys()
                .filter_map(|plugin| Some((plugin, candidate.strip_prefix(plugin.as_str())?.strip_prefix('.')?)));
            let Some((plugin, task)) = matches.next() else { continue };
            if let Some((other, _)) = matches.next() {
                let error =
                    Diagnostic::error(format!("`{text}` could belong to plugin `{plugin}` or to plugin `{other}`"));
                self.report.add(error.at(written.span, "ambiguous"));
            }
            return Some(Implementation::Plugin { plugin: plugin.to_string(), task: task.trim().into() });
        }
        // A one-line block scalar.
        if bare.ends_with('\n') && bare.trim().contains(' ') {
            return Some(Implementation::Inline(bare.into()));
        }

        let prefix = bare.split('.').next().unwrap_or(bare);
        if let Some(plugin) = self.missing_plugins.likely_source(prefix).filter(|_| !bare.contains('/')) {
            self.missing_plugins.needed_by(&plugin, user);
            return None;
        }
        let mut error =
            Diagnostic::error(format!("`{bare}` is neither a file of the blueprint nor a task of a declared plugin"));
        let near_plugin = super::nearest(prefix, plugins.keys().map(Key::as_str))
            .map(|near| format!("did you mean the plugin `{near}`?"));
        error.help = source::near_file(self.source, &path).or(near_plugin).or_else(|| self.missing_plugins.hint());
        error.help.get_or_insert_with(|| "a script's path is relative to the main blueprint's folder".into());
        self.report.add(error.at(written.span, "not found"));
        None
    }

    /// The name by which a deployment finds a script, and where it is now.
    fn script_file(&self, text: &str, bare: &str, namespace: Option<&str>) -> (String, PathBuf) {
        let is_within = |mount: &str| {
            namespace
                .and_then(|inner| inner.strip_prefix(mount))
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(NAMESPACE_DELIMITER))
        };
        for (mount, folder) in self.mounts.iter().rev() {
            // The main file names such a script `NS--path` itself.
            let named = text.strip_prefix(mount.as_str()).and_then(|rest| rest.strip_prefix(NAMESPACE_DELIMITER));
            if let Some(path) = if is_within(mount) { Some(bare) } else { named } {
                return (format!("{mount}{NAMESPACE_DELIMITER}{path}"), folder.join(path));
            }
        }
        (bare.into(), self.folder.join(bare))
    }
}
