//! `ctl logs`

use clap::Args;
use serde_json::json;

use super::pods::{self, Looked};
use super::{App, history};
use crate::client::pods::{LogOptions, follow_logs, print_logs};
use crate::run::{Error, Result, numbered_run};
use crate::state::{DeploymentId, LogLine, RunId, RunRecord, Store};
use crate::workflow::operation;

#[derive(Args)]
pub struct Arguments {
    /// Only this node's lines, or this instance's
    node: Option<String>,
    /// Only the last N runs
    #[arg(long, value_name = "N", conflicts_with = "pods")]
    last: Option<usize>,
    /// Only this run of `ctl history`
    #[arg(long, value_name = "N", conflicts_with_all = ["pods", "last"])]
    run: Option<u64>,
    /// Only the last run that failed or was interrupted
    #[arg(long, conflicts_with_all = ["pods", "last", "run"])]
    failed: bool,
    /// Show what the pods have printed, and a crashed container's last lines
    #[arg(long)]
    pods: bool,
    /// Go on showing what the pods print, new ones too
    #[arg(short, long, requires = "pods")]
    follow: bool,
    /// How many past lines of each container
    #[arg(long, value_name = "N", default_value_t = 1000, requires = "pods")]
    tail: usize,
    /// Only the containers of this name
    #[arg(short, long, value_name = "NAME", requires = "pods")]
    container: Option<String>,
}

async fn of_pods(app: &App, arguments: &Arguments) -> Result<()> {
    let observer = Looked::at(app, arguments.node.as_deref())?.observe_pods(app).await?;
    let options = LogOptions { tail: arguments.tail, container: arguments.container.clone() };
    if let Some(name) = &options.container {
        pods::require_container(&observer.pods(&observer.members()), name)?;
    }
    if arguments.follow {
        return pods::until_interrupted(follow_logs(&observer, &options)).await;
    }
    if print_logs(&observer, &options).await? == 0 {
        app.printer.note("No container has run yet");
    }
    Ok(())
}

/// History outlives its deployment, so with none here the folder's usual id is tried.
pub fn deployment(app: &App, store: &Store) -> Result<DeploymentId> {
    app.deployment(store).or_else(|error| {
        let usual = DeploymentId::for_blueprint(&super::app::working_directory().join("blueprint.yaml"));
        let is_gone = store.summaries()?.iter().all(|summary| summary.id != usual);
        if is_gone && !store.runs(Some(&usual))?.is_empty() { Ok(usual) } else { Err(error) }
    })
}

/// The one that `--run` or `--failed` means.
fn only_run(store: &Store, id: &DeploymentId, arguments: &Arguments) -> Result<Option<RunId>> {
    if arguments.failed {
        let found = history::ended_runs(store, id)?.into_iter().find(|run| !run.is_done());
        return Ok(Some(
            found.ok_or_else(|| Error::refused(format!("no run of deployment `{id}` has failed")))?.record.id,
        ));
    }
    arguments.run.map(|number| Ok(numbered_run(store, id, number)?.record.id)).transpose()
}

pub async fn run(app: &App, arguments: &Arguments) -> Result<()> {
    if arguments.pods {
        return of_pods(app, arguments).await;
    }
    let store = app.store_to_read()?;
    let id = deployment(app, &store)?;
    let runs = store.runs(Some(&id))?;
    if runs.is_empty() {
        return Err(Error::refused(format!("there are no logs of a deployment `{id}`")));
    }
    let only = only_run(&store, &id, arguments)?;
    let is_running = store.holder(&id)?.is_some();
    let deployment = app.reader(store.clone())?.find(&id)?;
    let is_wanted = |line: &LogLine| {
        let names =
            line.node.iter().map(|node| node.as_str()).chain(line.instance.iter().map(|instance| instance.as_str()));
        arguments.node.as_deref().is_none_or(|wanted| names.into_iter().any(|name| name == wanted))
    };
    let mut has_lines = false;
    let mut listed = Vec::new();
    for (position, run) in runs.iter().enumerate().skip(runs.len().saturating_sub(arguments.last.unwrap_or(usize::MAX)))
    {
        if only.as_ref().is_some_and(|only| *only != run.id) {
            continue;
        }
        let mut lines: Vec<_> = store.log(run)?.into_iter().filter(is_wanted).collect();
        // A line may have been written before its text became a secret.
        lines.iter_mut().for_each(|line| line.message = app.mask.apply(&line.message).into());
        has_lines |= !lines.is_empty();
        let unended = if is_running && position + 1 == runs.len() { "running" } else { "killed" };
        let outcome = run.outcome.map_or(unended.into(), |outcome| outcome.to_string());
        if app.printer.is_json {
            listed.push(json!({"run": run.id, "workflow": run.workflow, "started": run.started, "outcome": outcome, "lines": lines}));
        } else if !lines.is_empty() || arguments.node.is_none() {
            print(app, run, &outcome, &lines);
        }
    }
    if let Some((name, deployment)) = arguments.node.as_ref().filter(|_| !has_lines).zip(deployment.as_ref()) {
        deployment.snapshot().named(name).map_err(Error::refused)?;
    }
    if app.printer.is_json {
        app.printer.json_as_it_is(&listed.into());
    }
    Ok(())
}

fn print(app: &App, run: &RunRecord, outcome: &str, lines: &[LogLine]) {
    let zone = jiff::tz::TimeZone::system();
    let started = run.started.to_zoned(zone.clone()).strftime("%Y-%m-%d %H:%M:%S");
    app.printer.unmasked(&console::style(format!("{} at {started}: {outcome}", run.workflow)).bold().to_string());
    for line in lines {
        let who = line
            .instance
            .iter()
            .map(|instance| instance.as_str())
            .chain(line.operation.as_deref().map(operation::short))
            .collect::<Vec<_>>()
            .join(" ");
        let time = line.time.to_zoned(zone.clone()).strftime("%H:%M:%S");
        app.printer.unmasked(&format!("  {time} {:<7} {who}  {}", line.level, line.message.replace('\n', "\n    ")));
    }
}
