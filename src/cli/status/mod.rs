//! `ctl status`

mod live;

use clap::Args;
use serde_json::json;

use super::App;
use crate::run::Result;
use crate::state::{InstanceRecord, InstanceState};
use crate::topology::python::is_truthy;
use crate::ui::table;
use crate::workflow::operation;

#[derive(Args)]
pub struct Arguments {
    /// Ask the back ends what is ready, missing or drifted. Nothing is stored
    #[arg(long)]
    live: bool,
}

fn health(record: &InstanceRecord) -> Option<&'static str> {
    match &record.health {
        Some(health) if !health.is_ok => Some("unhealthy"),
        _ if is_truthy(&record.drift) => Some("drifted"),
        Some(_) => Some("healthy"),
        None => None,
    }
}

/// With when that was found, since it may no longer be so.
fn dated_health(record: &InstanceRecord) -> String {
    let Some(word) = health(record) else { return "-".into() };
    let Some(health) = record.health.as_ref().filter(|_| word != "drifted") else { return word.into() };
    format!("{word} at {}", health.checked.to_zoned(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M"))
}

fn resources(record: &InstanceRecord) -> Vec<&str> {
    record.resources.values().map(|resource| resource.description.as_str()).collect()
}

pub async fn run(app: &App, arguments: &Arguments) -> Result<()> {
    let (runner, deployment) = app.read_deployment()?;
    let store = &runner.environment.store;
    let summary = deployment.read(|stored| stored.summary.clone());
    let (state, holder) = (super::deployments::state(store, &summary)?, store.holder(&summary.id)?);
    let snapshot = deployment.snapshot();
    let live = if arguments.live { Some(live::ask(&runner, deployment).await?) } else { None };
    if app.printer.is_json {
        let describe = |record: &InstanceRecord| {
            let (instance, checked) = (&record.instance, record.health.as_ref().map(|health| health.checked));
            let (error, operation) = (&record.error, &record.failed_operation);
            let mut described = json!({
                "id": instance.id, "node": instance.node, "state": record.state, "health": health(record), "checked": checked,
                "error": app.printer.shown(&json!(error)), "failed_operation": operation, "resources": app.printer.shown(&json!(resources(record))),
            });
            if let Some(live) = &live {
                described["live"] = app.printer.shown(&json!(live.get(&instance.id)));
            }
            described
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
        let found = live.as_ref().map(|live| live.get(&record.instance.id));
        let details = found.flatten().into_iter().flat_map(|found| found.details.clone());
        let remarks = app.mask.apply(&details.chain(error).chain(left).collect::<Vec<_>>().join("\n")).into_owned();
        vec![
            record.instance.node.to_string(),
            record.instance.id.to_string(),
            record.state.to_string(),
            match found {
                Some(found) => found.map_or("not checked".into(), |found| found.state.to_string()),
                None => dated_health(record),
            },
            remarks,
        ]
    };
    let [health, remarks] = if arguments.live { ["LIVE", "DETAILS"] } else { ["HEALTH", "LAST ERROR"] };
    app.printer.unmasked(&table::render(
        &["NODE", "INSTANCE", "STATE", health, remarks],
        snapshot.records.values().map(|record| row(record)),
    ));
    Ok(())
}
