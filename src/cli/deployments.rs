//! `ctl deployments`. It needs no key.

use clap::Args;
use serde_json::json;

use super::{App, options};
use crate::run::Result;
use crate::state::{DeploymentState, Store, Summary};
use crate::ui::table;

#[derive(Args)]
pub struct Arguments {
    /// Only those with this label
    #[arg(long, alias = "labels", value_name = "KEY=VALUE")]
    label: Vec<String>,
}

/// A run that was killed could not record that it had ended.
pub fn state(store: &Store, summary: &Summary) -> Result<DeploymentState> {
    let is_running = matches!(summary.state, DeploymentState::Installing | DeploymentState::Uninstalling);
    Ok(if is_running && store.holder(&summary.id)?.is_none() { DeploymentState::Interrupted } else { summary.state })
}

pub fn run(app: &App, arguments: &Arguments) -> Result<()> {
    let store = app.store_to_read()?;
    let wanted = options::labels(&arguments.label)?;
    let mut all = store.summaries()?;
    all.retain(|summary| {
        wanted.iter().all(|(key, values)| {
            summary.labels.get(key).is_some_and(|own| values.iter().all(|value| own.contains(value)))
        })
    });
    // Sorting by the path from the root puts children under their parents.
    let lineage = |summary: &Summary| {
        let parent = |child: &&Summary| all.iter().find(|other| Some(&other.id) == child.parent().as_ref());
        let mut ids: Vec<_> =
            std::iter::successors(Some(summary), parent).take(all.len()).map(|ancestor| ancestor.id.clone()).collect();
        ids.reverse();
        ids
    };
    let mut listed = all
        .iter()
        .map(|summary| Ok((lineage(summary), summary, state(&store, summary)?)))
        .collect::<Result<Vec<_>>>()?;
    listed.sort_by(|a, b| a.0.cmp(&b.0));

    if app.printer.is_json {
        let describe = |(_, summary, state): &(_, &Summary, _)| json!({"id": summary.id, "state": state, "blueprint": summary.blueprint, "parent": summary.parent(), "labels": summary.labels, "updated": summary.updated});
        app.printer.json(&listed.iter().map(describe).collect::<Vec<_>>());
    } else if listed.is_empty() {
        app.printer.note("No deployments");
    } else {
        let rows = listed.iter().map(|(lineage, summary, state)| {
            let updated = summary.updated.to_zoned(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M").to_string();
            vec![
                format!("{}{}", "  ".repeat(lineage.len() - 1), summary.id),
                state.to_string(),
                updated,
                summary.blueprint.display().to_string(),
            ]
        });
        app.printer.data(&table::render(&["ID", "STATE", "UPDATED", "BLUEPRINT"], rows));
    }
    Ok(())
}
