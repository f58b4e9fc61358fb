//! `ctl validate`

use clap::Args;
use serde_json::json;

use super::{App, options};
use crate::blueprint::{Report, Severity, counted};
use crate::run::mistakes::has_files_to_check;
use crate::run::{Error, Loaded, Origin, Result, User, expand};
use crate::state::Store;
use crate::topology::Instance;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    pub blueprint: options::Blueprint,
    #[command(flatten)]
    pub inputs: options::Inputs,
}

impl Arguments {
    /// Reads the blueprint, with no state. Without `-i`, inputs may stay unknown unless `needs_inputs`.
    pub async fn load(&self, app: &App, needs_inputs: bool) -> Result<(Loaded, Vec<Instance>)> {
        self.load_from(app, &self.blueprint.require(app)?, needs_inputs).await
    }

    async fn load_from(&self, app: &App, origin: &Origin, needs_inputs: bool) -> Result<(Loaded, Vec<Instance>)> {
        let mut report = Report::default();
        let inputs = self.inputs.read(app, &mut report)?;
        let inputs = (needs_inputs || !self.inputs.inputs.is_empty() || app.environment.is_some()).then_some(inputs);
        let mut loaded = app.loader()?.load(origin, inputs, report, None).await?;
        match expand(&loaded.topology, &[], &Default::default()) {
            Ok(instances) => Ok((loaded, instances)),
            Err(error) => {
                loaded.report.add(error);
                Err(Error::Blueprint(loaded.report.into()))
            }
        }
    }
}

pub async fn run(app: &App, arguments: Arguments) -> Result<()> {
    let (report, mut counts) = match check(app, &arguments).await {
        Err(Error::Blueprint(report)) if app.printer.is_json => {
            print_json(app, &report);
            app.printer.note_failure_in_json();
            return Err(Error::Blueprint(report));
        }
        other => other?,
    };
    if app.printer.is_json {
        print_json(app, &report);
        return Ok(());
    }
    app.printer.warn(&report);
    counts.extend(
        Some(report.count(Severity::Warning)).filter(|count| *count > 0).map(|count| counted(count, "warning")),
    );
    app.printer.note(&format!("The blueprint is valid: {}", counts.join(", ")));
    Ok(())
}

/// Gives the warnings, and how many nodes and instances there are.
async fn check(app: &App, arguments: &Arguments) -> Result<(Report, Vec<String>)> {
    let origin = arguments.blueprint.require(app)?;
    let (mut loaded, instances) = arguments.load_from(app, &origin, false).await?;
    let counts = vec![counted(loaded.topology.blueprint.nodes.len(), "node"), counted(instances.len(), "instance")];
    if !has_files_to_check(&loaded) {
        let report = std::mem::take(&mut loaded.report);
        // Freeing a large tree takes a noticeable share of the run, and the process is about to end.
        std::mem::forget((loaded, instances));
        return Ok((report, counts));
    }
    let report = app.reader(Store::empty()?)?.check_files(&origin, loaded, instances).await?;
    if report.has_errors() { Err(Error::Blueprint(report.into())) } else { Ok((report, counts)) }
}

fn print_json(app: &App, report: &Report) {
    let describe = |found: &crate::blueprint::Diagnostic| {
        let place = found.labels.first().and_then(|(span, _)| report.line(*span));
        let severity = if found.severity == Severity::Error { "error" } else { "warning" };
        json!({"severity": severity, "message": found.message, "file": place.map(|(file, _)| file), "line": place.map(|(_, line)| line), "help": found.help})
    };
    app.printer.json(&json!({"valid": !report.has_errors(), "diagnostics": report.sorted().into_iter().map(describe).collect::<Vec<_>>()}));
}
