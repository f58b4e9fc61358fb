//! `ctl instances`

use clap::Args;
use serde_json::{Value, json};

use super::App;
use crate::run::{Error, Result};
use crate::state::InstanceRecord;
use crate::ui::table::bare;

/// The most characters of a value on one line.
const WIDEST: usize = 120;

#[derive(Args)]
pub struct Arguments {
    /// Only this node's instances, or this instance
    node: Option<String>,
}

pub fn run(app: &App, arguments: &Arguments) -> Result<()> {
    let (_, deployment) = app.read_deployment()?;
    let snapshot = deployment.snapshot();
    let ids = match &arguments.node {
        Some(name) => snapshot.named(name).map_err(Error::refused)?,
        None => snapshot.records.keys().cloned().collect(),
    };
    let records = ids.iter().map(|id| &snapshot.records[id]);
    let shown = |record: &InstanceRecord| app.printer.shown(&record.runtime_properties.clone().into());
    if app.printer.is_json {
        let describe = |record: &std::sync::Arc<InstanceRecord>| {
            let instance = &record.instance;
            json!({"id": instance.id, "node": instance.node, "state": record.state, "index": instance.index, "runtime_properties": shown(record)})
        };
        app.printer.json_as_it_is(&records.map(describe).collect::<Value>());
        return Ok(());
    }
    for record in records {
        app.printer.unmasked(&format!(
            "{}  {}  {}",
            console::style(&record.instance.id).bold(),
            record.instance.node,
            record.state
        ));
        for (name, value) in shown(record).as_object().into_iter().flatten() {
            let text = readable(value);
            app.printer.unmasked(&format!("  {name} = {}", text.replace('\n', "\n    ")).replace(" \n", "\n"));
        }
    }
    Ok(())
}

/// A mapping or a list that is too long for a line is shown as YAML.
fn readable(value: &Value) -> String {
    let line = bare(value);
    if value.is_string() || line.len() <= WIDEST {
        return line;
    }
    serde_yaml::to_string(value).map_or(line, |yaml| format!("\n{}", yaml.trim_end()))
}
