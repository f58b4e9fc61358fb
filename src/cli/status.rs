//! `ctl status`

use clap::Args;
use serde_json::json;

use super::App;
use crate::run::Result;
use crate::state::{InstanceRecord, InstanceState};
use crate::topology::python::is_truthy;
use crate::ui::table;
use crate::workflow::operation;

#[derive(Args)]
pub struct Arguments {}

fn health(record: &InstanceRecord) -> Option<&'static str> {
    match &record.health {
        Some(health) if !health.is_ok => Some("unhealthy"),
        _ if is_truthy(&record.drift) => Some("drifted"),
        Some(_) => Some("healthy"),
        None => None,
    }
}

fn resources(record: &InstanceRecord) -> Vec<&str> {
    record.resources.values().map(|resource| resource.description.as_str()).collect()
}

pub fn run(app: &App, _arguments: &Arguments) -> Result<()> {
    let (runner, deployment) = app.read_deployment()?;
    let store = &runner.environment.store;
    let summary = deployment.read(|stored| stored.summary.clone());
    let (state, holder) = (super::deployments::state(store, &summary)?, store.holder(&summary.id)?);
    let snapshot = deployment.snapshot();
    if app.printer.is_json {
        let describe = |record: &InstanceRecord| {
            let (instance, checked) = (&record.instance, record.health.as_ref().map(|health| health.checked));
            let (error, operation) = (&record.error, &record.failed_operation);
            json!({
                "id": instance.id, "node": instance.node, "state": record.state, "health": health(record), "checked": checked,
                "error": app.printer.shown(&json!(error)), "failed_operation": operation, "resources": app.printer.shown(&json!(resources(record))),
            })
        };
        let instances: Vec<_> = snapshot.records.values().map(|record| describe(record)).collect();
        let (id, blueprint, parent) = (&summary.id, &summary.blueprint, summary.parent());
        app.printer.json_as_it_is(&json!({"id": id, "state": state, "blueprint": blueprint, "parent": parent, "labels": app.printer.shown(&json!(summary.labels)), "running": holder, "instances": instances}));
        return Ok(());
    }

    app.printer.unmasked(&format!(
        "{}: {state}, from {}",
        console::style(&summary.id).bold(),
        summary.blueprint.display()
    ));
    holder.inspect(|holder| app.printer.unmasked(&format!("In use by {holder}")));
    let row = |record: &InstanceRecord| {
        let step =
            record.failed_operation.as_deref().map(|name| format!("{}: ", operation::short(name))).unwrap_or_default();
        let error = record.error.as_ref().map(|error| format!("{step}{error}"));
        let left = (record.state == InstanceState::Deleting && !record.resources.is_empty())
            .then(|| format!("left over: {}", resources(record).join(", ")));
        let remarks = app.mask.apply(&error.into_iter().chain(left).collect::<Vec<_>>().join("\n")).into_owned();
        vec![
            record.instance.node.to_string(),
            record.instance.id.to_string(),
            record.state.to_string(),
            health(record).unwrap_or("-").into(),
            remarks,
        ]
    };
    app.printer.unmasked(&table::render(
        &["NODE", "INSTANCE", "STATE", "HEALTH", "LAST ERROR"],
        snapshot.records.values().map(|record| row(record)),
    ));
    Ok(())
}
