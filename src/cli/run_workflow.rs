//! `ctl run-workflow`

use clap::Args;
use serde_json::{Value, json};

use super::{App, Ending, arguments, options};
use crate::blueprint::{Declaration, Report};
use crate::run::{Result, RunWorkflow, UPDATE, unavailable};
use crate::ui::table;

#[derive(Args)]
pub struct Arguments {
    /// The workflow; without it, they are listed
    name: Option<String>,
    /// The workflow's parameters, in any of the forms of `--inputs`
    #[arg(short, long, value_name = "PARAMETERS")]
    parameters: Vec<String>,
    /// Accept parameters that the workflow does not declare
    #[arg(long)]
    allow_custom_parameters: bool,
    #[command(flatten)]
    inputs: options::Inputs,
    #[command(flatten)]
    run: options::Run,
}

pub(super) async fn run(app: &App, arguments: Arguments) -> Result<Ending> {
    let Some(name) = arguments.name else { return list(app).map(|()| Ending::Done) };
    let store = app.store_to_read()?;
    let id = app.deployment(&store)?;
    let mut report = Report::default();
    let parameters = arguments::read("-p", &arguments.parameters, &mut report, &app.mask)?;
    let inputs = arguments::read("-i", &arguments.inputs.inputs, &mut report, &app.mask)?;
    let request = RunWorkflow { name, parameters, allow_custom: arguments.allow_custom_parameters, inputs, report };
    let has_drifted = app.runner(store, &arguments.run)?.run_workflow(&id, request).await?;
    Ok(if has_drifted { Ending::Found } else { Ending::Done })
}

fn list(app: &App) -> Result<()> {
    let (_, deployment) = app.read_deployment()?;
    let (revision, snapshot) = (deployment.newest().1, deployment.snapshot());
    let declared = &revision.topology.blueprint.workflows;
    let (mut listed, mut lines) = (Vec::new(), Vec::new());
    for (name, workflow) in declared {
        let why_not = unavailable(workflow, &snapshot, &app.backends);
        listed.push(json!({"name": name, "available": why_not.is_none(), "parameters": workflow.parameters}));
        lines.push(format!(
            "{}{}",
            console::style(name).bold(),
            why_not.map(|why| format!("  (not available: {why})")).unwrap_or_default()
        ));
        let rows = workflow.parameters.iter().map(|(name, declared)| {
            vec![String::new(), name.clone(), declared.type_name.clone().unwrap_or_default(), need(declared)]
        });
        lines.extend((!workflow.parameters.is_empty()).then(|| table::render(&[], rows)));
    }
    if !declared.contains_key(UPDATE) {
        listed.push(json!({"name": UPDATE, "available": true, "parameters": {}}));
        lines.push(console::style(UPDATE).bold().to_string());
    }
    if app.printer.is_json {
        app.printer.json(&Value::from(listed))
    } else {
        app.printer.data(&lines.join("\n"))
    }
    Ok(())
}

pub fn need(declared: &Declaration) -> String {
    match &declared.default {
        Some(default) => format!("= {}", crate::topology::python::json(&default.to_value())),
        None if declared.required => "required".into(),
        None => "optional".into(),
    }
}
