//! `ctl types`

use clap::Args;
use console::style;
use indexmap::IndexMap;

use super::App;
use super::run_workflow::need;
use crate::blueprint::{Catalog, Described, Schema, quoted, suggestion};
use crate::run::{Error, Result};
use crate::ui::table;
use crate::workflow::operation;

#[derive(Args)]
pub struct Arguments {
    /// A type, or the end of its name; or a plugin, to list only its types
    name: Option<String>,
}

/// The core types and each built-in plugin's, by the name that imports them.
pub fn catalogs(app: &App) -> Result<IndexMap<&'static str, Catalog>> {
    let loader = app.loader()?;
    let core_first = loader.builtins.last().into_iter().chain(&loader.builtins);
    let names: indexmap::IndexSet<_> = core_first.map(|definitions| definitions.name).collect();
    names.into_iter().map(|name| Ok((name, loader.catalog(name)?))).collect()
}

pub fn run(app: &App, arguments: &Arguments) -> Result<()> {
    let mut catalogs = catalogs(app)?;
    let is_plugin = |name: &str, plugin: &str| plugin == name || plugin.split('-').nth(1) == Some(name);
    match arguments.name.as_deref() {
        Some(name) if !catalogs.keys().any(|plugin| is_plugin(name, plugin)) => return explain(app, &catalogs, name),
        Some(name) => catalogs.retain(|plugin, _| is_plugin(name, plugin)),
        None => {}
    }
    if app.printer.is_json {
        app.printer.unmasked(&format!("{:#}", serde_json::json!(catalogs)));
        return Ok(());
    }
    for (plugin, catalog) in &catalogs {
        let types = catalog.node_types.iter().chain(&catalog.relationships).filter(|(_, found)| !found.is_alias);
        let rows = types.map(|(name, found)| vec![String::new(), name.clone(), summary(&found.description)]);
        app.printer.data(&format!("{}\n{}", style(import_of(plugin)).bold(), table::render(&[], rows)));
    }
    Ok(())
}

fn import_of(plugin: &str) -> String {
    match plugin == crate::blueprint::CORE_TYPES.name {
        true => crate::blueprint::CORE_TYPES_PATH.into(),
        false => format!("plugin:{plugin}"),
    }
}

fn summary(description: &Option<String>) -> String {
    description.as_deref().and_then(|text| text.lines().next()).unwrap_or_default().into()
}

fn explain(app: &App, catalogs: &IndexMap<&str, Catalog>, wanted: &str) -> Result<()> {
    let all = catalogs.iter().flat_map(|(plugin, catalog)| catalog.types().map(move |found| (*plugin, found)));
    let all: IndexMap<&str, (&str, &Described)> =
        all.map(|(plugin, (name, found))| (name.as_str(), (plugin, found))).collect();
    let ending = format!(".{}", wanted.to_lowercase());
    let matches: Vec<_> = match all.get_key_value(wanted) {
        Some(exact) => vec![exact],
        None => {
            all.iter().filter(|(name, (_, found))| name.to_lowercase().ends_with(&ending) && !found.is_alias).collect()
        }
    };
    let (name, (plugin, found)) = match matches[..] {
        [only] => only,
        [] => {
            let help = suggestion(wanted, all.keys().copied()).unwrap_or_else(|| "`ctl types` lists them".into());
            return Err(Error::refused(format!("there is no built-in type `{wanted}`; {help}")));
        }
        _ => {
            return Err(Error::refused(format!(
                "`{wanted}` could be {}",
                quoted(matches.iter().map(|(name, _)| name))
            )));
        }
    };
    if app.printer.is_json {
        app.printer.unmasked(&format!("{:#}", serde_json::json!({ *name: found })));
        return Ok(());
    }

    let mut lines = vec![style(name).bold().to_string()];
    lines.extend(found.description.clone());
    lines.push(format!("Import: {}", import_of(plugin)));
    lines.extend(found.type_hierarchy.0.iter().rev().nth(1).map(|parent| format!("Derived from: {parent}")));
    let declarations = |schema: &Schema, is_given: bool| rows_of(schema, is_given, &all, 0);
    let operations = found.operations.iter().map(|(name, mapped)| {
        let (side, name) = name.rsplit_once(' ').unwrap_or(("", name));
        let name = format!("{side} {}", operation::short(name));
        vec![String::new(), name.trim().into(), mapped.implementation.as_str().unwrap_or_default().into()]
    });
    for (title, rows) in [
        ("Properties", declarations(&found.properties, true)),
        ("Runtime properties", declarations(&found.runtime_properties, false)),
        ("Operations", operations.collect()),
    ] {
        lines.extend((!rows.is_empty()).then(|| format!("\n{}\n{}", style(title).bold(), table::render(&[], rows))));
    }
    app.printer.unmasked(&lines.join("\n"));
    Ok(())
}

/// A row for each declaration, and under it the fields of its data type.
fn rows_of(
    schema: &Schema,
    is_given: bool,
    all: &IndexMap<&str, (&str, &Described)>,
    depth: usize,
) -> Vec<Vec<String>> {
    // A data type may hold itself.
    const DEEPEST: usize = 4;
    let mut rows = Vec::new();
    for (name, declared) in schema {
        let fields = declared.type_name.as_deref().and_then(|name| all.get(name)).map(|(_, found)| &found.properties);
        let need = if is_given && fields.is_none() { need(declared) } else { String::new() };
        let (name, type_name) =
            (format!("{}{name}", "  ".repeat(depth)), declared.type_name.clone().unwrap_or_default());
        rows.push(vec![String::new(), name, type_name, need, summary(&declared.description)]);
        if let Some(fields) = fields.filter(|_| depth < DEEPEST) {
            rows.extend(rows_of(fields, is_given, all, depth + 1));
        }
    }
    rows
}
