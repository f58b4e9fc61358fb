//! `ctl validate`

use clap::Args;
use serde_json::json;

use super::{App, arguments, options};
use crate::blueprint::{Report, Severity, counted};
use crate::run::{Error, Loaded, Result, User, expand};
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
        let mut report = Report::default();
        let inputs = arguments::read("-i", &self.inputs.inputs, &mut report, &app.mask)?;
        let inputs = (needs_inputs || !self.inputs.inputs.is_empty()).then_some(inputs);
        let mut loaded = app.loader()?.load(&self.blueprint.require()?, inputs, report, None).await?;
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
    let (loaded, instances) = match arguments.load(app, false).await {
        Err(Error::Blueprint(report)) if app.printer.is_json => {
            print_json(app, &report);
            return Err(Error::Blueprint(report));
        }
        other => other?,
    };
    if app.printer.is_json {
        print_json(app, &loaded.report);
        return Ok(());
    }
    app.printer.warn(&loaded.report);
    let mut counts = vec![counted(loaded.topology.blueprint.nodes.len(), "node"), counted(instances.len(), "instance")];
    counts.extend(
        Some(loaded.report.count(Severity::Warning)).filter(|count| *count > 0).map(|count| counted(count, "warning")),
    );
    app.printer.note(&format!("The blueprint is valid: {}", counts.join(", ")));
    // Freeing a large tree takes a noticeable share of the run, and the process is about to end.
    std::mem::forget((loaded, instances));
    Ok(())
}

fn print_json(app: &App, report: &Report) {
    let describe = |found: &crate::blueprint::Diagnostic| {
        let place = found.labels.first().and_then(|(span, _)| report.line(*span));
        let severity = if found.severity == Severity::Error { "error" } else { "warning" };
        json!({"severity": severity, "message": found.message, "file": place.map(|(file, _)| file), "line": place.map(|(_, line)| line), "help": found.help})
    };
    app.printer.json(&json!({"valid": !report.has_errors(), "diagnostics": report.sorted().into_iter().map(describe).collect::<Vec<_>>()}));
}
