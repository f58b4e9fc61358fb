//! `ctl history`

use clap::Args;
use serde_json::{Value, json};

use super::App;
use crate::run::{Error, Result, RunDetails, numbered_run};
use crate::state::{DeploymentId, PastRun, RunOutcome, Store};
use crate::ui::{plan, table};

/// Of the changes in one line of the list.
const LONGEST_LINE: usize = 100;

#[derive(Args)]
pub struct Arguments {
    /// Show this run's plan
    #[arg(value_name = "N")]
    number: Option<u64>,
}

/// Newest first, less one that is still under way.
pub fn ended_runs(store: &Store, id: &DeploymentId) -> Result<Vec<PastRun>> {
    let mut runs = store.history(id)?;
    if store.holder(id)?.is_some() {
        runs.pop_if(|run| run.record.outcome.is_none());
    }
    runs.reverse();
    Ok(runs)
}

/// A run with its details, as it is shown.
struct Told {
    run: PastRun,
    details: RunDetails,
}

impl Told {
    fn workflow(&self) -> &str {
        if self.run.facts.reverts_to.is_some() { "revert" } else { &self.run.record.workflow }
    }

    /// One that was killed has none on record.
    fn outcome(&self) -> RunOutcome {
        self.run.record.outcome.unwrap_or(RunOutcome::Interrupted)
    }

    /// What matters most comes first.
    fn changes(&self, app: &App) -> Vec<String> {
        let RunDetails { inputs, failures, done, .. } = &self.details;
        let target = self.run.facts.reverts_to.map(|number| format!("back to run {number}"));
        target
            .iter()
            .chain(inputs)
            .chain(failures)
            .chain(done)
            .map(|line| app.mask.apply(line).replace(char::is_control, " "))
            .collect()
    }

    fn as_json(&self, app: &App) -> Value {
        let (facts, commit) = (&self.run.facts, self.run.facts.commit.as_ref());
        json!({
            "number": facts.number, "time": self.run.record.started, "user": facts.user, "host": facts.host,
            "commit": commit.map(|commit| &commit.id), "dirty": commit.map(|commit| commit.is_dirty),
            "workflow": self.workflow(), "outcome": self.outcome(), "changes": self.changes(app),
        })
    }

    fn as_row(&self, app: &App) -> Vec<String> {
        let (facts, started) = (&self.run.facts, self.run.record.started);
        let is_this_week = jiff::Timestamp::now().duration_since(started).as_hours() < 6 * 24;
        let time =
            started.to_zoned(jiff::tz::TimeZone::system()).strftime(if is_this_week { "%a %H:%M" } else { "%Y-%m-%d" });
        let commit = facts
            .commit
            .as_ref()
            .map(|commit| format!("{:.7}{}", commit.id, if commit.is_dirty { "-dirty" } else { "" }));
        vec![
            facts.number.unwrap_or_default().to_string(),
            time.to_string(),
            facts.user.as_deref().unwrap_or("-").replace(char::is_control, " "),
            commit.unwrap_or_else(|| "-".into()),
            self.workflow().into(),
            self.outcome().to_string(),
            console::truncate_str(&self.changes(app).join("; "), LONGEST_LINE, "…").into(),
        ]
    }
}

pub fn run(app: &App, arguments: &Arguments) -> Result<()> {
    let store = app.store_to_read()?;
    let id = super::logs::deployment(app, &store)?;
    // A line may have been stored before its text became a secret. Loading the deployment teaches the mask.
    if app.reader(store.clone())?.find(&id)?.is_none() && store.runs(Some(&id))?.is_empty() {
        return Err(Error::refused(format!("there is no history of a deployment `{id}`")));
    }
    let tell = |run: PastRun| -> Result<_> { Ok(Told { details: store.run_details(&run)?, run }) };
    let Some(number) = arguments.number else {
        let all = ended_runs(&store, &id)?.into_iter().map(tell).collect::<Result<Vec<_>>>()?;
        if app.printer.is_json {
            app.printer.json_as_it_is(&all.iter().map(|told| told.as_json(app)).collect());
        } else if all.is_empty() {
            app.printer.note("No run has changed anything");
        } else {
            app.printer.unmasked(&table::render(&[], all.iter().map(|told| told.as_row(app))));
        }
        return Ok(());
    };
    let mut told = tell(numbered_run(&store, &id, number)?)?;
    told.details.plan.iter_mut().for_each(|outline| outline.mask_again(&app.mask));
    if app.printer.is_json {
        let mut whole = told.as_json(app);
        whole["plan"] = told.details.plan.as_ref().map(plan::as_json).into();
        app.printer.json_as_it_is(&whole);
        return Ok(());
    }
    let mut heading = told.as_row(app);
    heading.pop();
    let lines = [heading.join("  ")].into_iter().chain(told.changes(app).into_iter().map(|line| format!("  {line}")));
    app.printer.unmasked(&lines.chain(told.details.plan.as_ref().map(plan::as_text)).collect::<Vec<_>>().join("\n"));
    Ok(())
}
