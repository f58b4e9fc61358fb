//! The `plugins` section, and plugins that are imported but have no definitions here.

use indexmap::{IndexMap, IndexSet};

use super::{Diagnostic, Function, Primitive, Report, official, quoted};
use crate::yaml::{Map, Node, Span};

/// Checks the form of the properties in `- plugin:NAME: {…}`.
pub(super) fn check_properties(given: &Node, report: &mut Report) {
    if given.as_map().is_none() && !given.is_null() {
        let error =
            Diagnostic::error(format!("the properties of an import must be a mapping, but are {}", given.describe()));
        return report.add(error.at(given.span, "expected a mapping"));
    }
    for value in
        given.entries().values().filter(|value| value.as_map().is_some() && Function::called_by(value).is_none())
    {
        report.add(
            Diagnostic::error("a plugin's property cannot be a mapping")
                .at(value.span, "expected a scalar, a list or a function"),
        );
    }
}

/// Applies them to the plugins that the imported file declares.
pub(super) fn set_properties(file: &mut Node, given: &Node, report: &mut Report) {
    let plugins = field_mut(file, "plugins").into_iter().flat_map(|plugins| plugins.values_mut());
    for declared in plugins.filter_map(|plugin| field_mut(plugin, "properties")) {
        for (name, value) in given.entries() {
            let Some(declaration) = declared.get_mut(name) else {
                let error =
                    Diagnostic::error(format!("the plugin has no property `{name}`")).at(name.span, "not declared");
                report.add(error.suggest(name.as_str(), declared.keys().map(|key| key.as_str())));
                continue;
            };
            let type_name = declaration.at("type").as_str().unwrap_or("string");
            let fits = match Primitive::named(type_name) {
                Some(Primitive::Text) => {
                    value.as_str().is_some() || value.as_i64().is_some() || value.as_bool().is_some()
                }
                other => other.is_some_and(|primitive| primitive.admits(value)),
            };
            if !fits && Function::called_by(value).is_none() {
                let message = format!(
                    "the plugin's property `{name}` must be of type `{type_name}`, but is {}",
                    value.describe()
                );
                report.add(Diagnostic::error(message).at(value.span, format!("expected `{type_name}`")));
            }
            declaration.entries_mut().map(|fields| fields.insert("value".into(), value.clone()));
        }
    }
}

fn field_mut<'a>(node: &'a mut Node, name: &str) -> Option<&'a mut Map> {
    node.entries_mut()?.get_mut(name)?.entries_mut()
}

/// Checks each plugin, and gives the values of the properties that have one.
pub(super) fn read(plugins: &Node, report: &mut Report) -> IndexMap<String, Node> {
    let mut properties = IndexMap::new();
    for (name, plugin) in plugins.entries() {
        let has = |field| plugin.at(field).as_str().is_some_and(|text| !text.is_empty());
        if plugin.at("install").as_bool() != Some(false) && !has("source") && !has("package_name") {
            let error = Diagnostic::error(format!("plugin `{name}` has neither `source` nor `package_name`"));
            report.add(error.at(name.span, "nothing to install it from").help("add one, or set `install: false`"));
        }
        let declared = plugin.at("properties").entries().iter();
        let values: Map =
            declared.filter_map(|(name, body)| Some((name.clone(), body.get("value")?.clone()))).collect();
        if !values.is_empty() {
            properties.insert(name.to_string(), Node::map(values, plugin.span));
        }
    }
    properties
}

/// Whether a type or an implementation has the plugin's short name in its own.
pub(super) fn is_named_after(name: &str, plugin: &str) -> bool {
    let short = plugin.trim_start_matches("cloudify-").trim_end_matches("plugin").trim_end_matches('-');
    name.split(['.', '-', '_']).any(|part| part.eq_ignore_ascii_case(short))
}

/// Turns what would be many unknown names into one error for each plugin that ctl lacks.
pub(super) struct MissingPlugins(IndexMap<String, ((Span, String), IndexSet<String>)>);

impl MissingPlugins {
    pub fn new(imports: IndexMap<String, (Span, String)>) -> Self {
        MissingPlugins(imports.into_iter().map(|(name, span)| (name, (span, IndexSet::new()))).collect())
    }

    /// The plugin that would have defined this type or implementation, to judge by its name.
    pub fn likely_source(&self, unknown: &str) -> Option<String> {
        self.0.keys().find(|plugin| is_named_after(unknown, plugin)).cloned()
    }

    pub fn needed_by(&mut self, plugin: &str, node: &str) {
        if let Some((_, nodes)) = self.0.get_mut(plugin) {
            nodes.insert(node.into());
        }
    }

    /// For an unknown name that no plugin's name gives away.
    pub fn hint(&self) -> Option<String> {
        let (first, ((_, versions), _)) = self.0.first()?;
        let advice = official::how_to_add(first, versions);
        Some(format!("it may come from {}, which ctl does not support; {advice}", quoted(self.0.keys())))
    }

    pub fn report(self, report: &mut Report) {
        for (plugin, ((span, versions), nodes)) in self.0 {
            report.add(if nodes.is_empty() {
                Diagnostic::warning(format!("ctl does not support the plugin `{plugin}`"))
                    .at(span, "this import is ignored")
            } else {
                let verb = if nodes.len() == 1 { "needs" } else { "need" };
                Diagnostic::error(format!(
                    "ctl does not support the plugin `{plugin}`, which {} {verb}",
                    quoted(&nodes)
                ))
                .at(span, "imported here")
                .help(official::how_to_add(&plugin, &versions))
            });
        }
    }
}
