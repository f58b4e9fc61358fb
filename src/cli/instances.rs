//! `ctl instances`

use clap::Args;
use serde_json::{Value, json};

use super::App;
use crate::run::{Error, Result};
use crate::ui::table::bare;

#[derive(Args)]
pub struct Arguments {
    /// Only this node's instances, or this instance
    node: Option<String>,
}

pub fn run(app: &App, arguments: &Arguments) -> Result<()> {
    let snapshot = app.read_deployment()?.1.snapshot();
    let ids = match &arguments.node {
        Some(name) => snapshot.named(name).map_err(Error::refused)?,
        None => snapshot.records.keys().cloned().collect(),
    };
    let records = ids.iter().map(|id| &snapshot.records[id]);
    if app.printer.is_json {
        let describe = |record: &std::sync::Arc<crate::state::InstanceRecord>| {
            let instance = &record.instance;
            json!({"id": instance.id, "node": instance.node, "state": record.state, "index": instance.index, "runtime_properties": record.runtime_properties})
        };
        app.printer.json(&records.map(describe).collect::<Value>());
        return Ok(());
    }
    for record in records {
        app.printer.data(&format!(
            "{}  {}  {}",
            console::style(&record.instance.id).bold(),
            record.instance.node,
            record.state
        ));
        let shown = app.printer.shown(&record.runtime_properties.clone().into());
        for (name, value) in shown.as_object().into_iter().flatten() {
            app.printer.data(&format!("  {name} = {}", bare(value).replace('\n', "\n    ")));
        }
    }
    Ok(())
}
