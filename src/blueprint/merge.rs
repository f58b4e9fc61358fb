//! Pools the sections of every file into one tree.

use super::imports::Loaded;
use super::names::PREFIX;
use super::version::{self, Version};
use super::{Diagnostic, Report};
use crate::yaml::{Key, Map, Node, Span};

enum Rule {
    /// Only the main file's counts.
    MainOnly,
    FirstWins,
    ByKey {
        since: u8,
    },
    OneFile,
}

fn rule(section: &str) -> Rule {
    match section {
        version::KEY | "imports" | "dsl_definitions" => Rule::MainOnly,
        "description" | "metadata" => Rule::FirstWins,
        "inputs" | "node_templates" | "outputs" | "capabilities" | "labels" | "blueprint_labels" | "resource_tags" => {
            Rule::ByKey { since: 3 }
        }
        "policies" | "deployment_settings" => Rule::OneFile,
        _ => Rule::ByKey { since: 0 },
    }
}

pub(super) fn pool(loaded: &Loaded, report: &mut Report) -> Node {
    let mut sections = Map::new();
    for (position, file) in loaded.files.iter().enumerate() {
        for (name, body) in file.root.entries() {
            let rule = rule(name.as_str());
            if body.is_null() && sections.contains_key(name) || matches!(rule, Rule::MainOnly) && position > 0 {
                continue;
            }
            let Some((_, earlier, pooled)) = sections.get_full_mut(name).filter(|(_, _, pooled)| !pooled.is_null())
            else {
                sections.insert(name.clone(), body.clone());
                continue;
            };
            match rule {
                Rule::MainOnly | Rule::FirstWins => {}
                Rule::OneFile => report.add(clash(format!("only one file may have `{name}`"), name.span, earlier.span)),
                Rule::ByKey { since } => {
                    let feature = format!("having `{name}` in several files");
                    Version::require(loaded.version, since, &feature, name.span, report);
                    match (pooled.entries_mut(), body.as_map()) {
                        (Some(pooled), Some(entries)) => add_entries(name, pooled, entries, file.is_core_types, report),
                        // The shape check reports whichever is not a mapping.
                        (Some(_), None) => *pooled = body.clone(),
                        (None, _) => {}
                    }
                }
            }
        }
    }
    Node::map(sections, loaded.files.first().map_or(Span::NONE, |main| main.root.span))
}

fn clash(message: String, later: Span, earlier: Span) -> Diagnostic {
    Diagnostic::error(message).at(later, "again here").at(earlier, "first here")
}

fn add_entries(section: &Key, pooled: &mut Map, entries: &Map, is_core_types: bool, report: &mut Report) {
    for (name, body) in entries {
        let Some((_, earlier, kept)) = pooled.get_full_mut(name) else {
            pooled.insert(name.clone(), body.clone());
            continue;
        };
        match section.as_str() {
            _ if is_core_types || name.as_str().starts_with(PREFIX) => *kept = body.clone(),
            "labels" | "blueprint_labels" | "resource_tags" => {}
            "workflows" => fill_in(kept, body),
            "node_templates" if extends(kept, body) => join_relationships(kept, body),
            _ => report.add(clash(format!("`{name}` is in the `{section}` of two files"), name.span, earlier.span)),
        }
    }
}

fn fill_in(kept: &mut Node, later: &Node) {
    if let Some(fields) = kept.entries_mut() {
        for (field, value) in later.entries() {
            fields.entry(field.clone()).or_insert_with(|| value.clone());
        }
    }
}

/// A template that holds only `relationships` adds them to the full one of the same name.
fn extends(earlier: &Node, later: &Node) -> bool {
    let is_extension = |template: &Node| template.entries().len() == 1 && template.get("relationships").is_some();
    earlier.get("relationships").is_some()
        && (is_extension(later) || is_extension(earlier) && later.get("type").is_some())
}

fn join_relationships(kept: &mut Node, later: &Node) {
    let first = kept.at("relationships");
    let joined = Node::list([first.items(), later.at("relationships").items()].concat(), first.span);
    fill_in(kept, later);
    if let Some(fields) = kept.entries_mut() {
        fields.insert("relationships".into(), joined);
    }
}
