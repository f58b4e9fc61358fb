//! `ctl run-workflow`

use clap::Args;
use serde_json::{Value, json};

use super::{App, Ending, arguments, options};
use crate::blueprint::{Declaration, Implementation, Report};
use crate::run::{Result, RunWorkflow, UPDATE, unavailable};
use crate::ui::table;

const CONVERGES: &str = "Makes the world match the stored blueprint, with any new inputs";
/// The language gives a workflow no description.
const DESCRIPTIONS: [(&str, &str); 19] = [
    ("install", CONVERGES),
    (UPDATE, CONVERGES),
    ("uninstall", "Removes the instances, and keeps the deployment"),
    ("reinstall", "Uninstalls and installs the instances, with their contents"),
    ("start", "Starts the instances"),
    ("stop", "Stops the instances, dependents first"),
    ("restart", "Gives workloads new pods, and stops and starts other instances"),
    ("pull", "Refreshes runtime properties from the world"),
    ("execute_operation", "Runs one operation wherever it is mapped"),
    ("check_status", "Records each instance's health, and fails if one is unhealthy"),
    ("check_drift", "Finds what was changed by something else"),
    ("heal", "Repairs or reinstalls what is unhealthy"),
    ("scale", "Adds or removes instances of a node or a group"),
    ("rollback", "Takes unfinished instances back to their last whole state"),
    ("discover_and_deploy", "Installs a blueprint once for each GKE cluster of the project"),
    ("update_resource_definition", "Merges changes into a Kubernetes object"),
    ("refresh_and_store_token", "Renews a cluster's kubeconfig and a service account's token, and stores them"),
    ("update_repositories", "Reads the index of each Helm repository again"),
    ("upgrade_release", "Upgrades a Helm release to the newest chart, or to other values"),
];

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
        let description = describe(name, &workflow.implementation);
        let available = why_not.is_none();
        listed.push(json!({"name": name, "available": available, "parameters": workflow.parameters, "description": description}));
        lines.push(format!(
            "{}{}  {description}",
            console::style(name).bold(),
            why_not.map(|why| format!("  (not available: {why})")).unwrap_or_default()
        ));
        let rows = workflow.parameters.iter().map(|(name, declared)| {
            vec![String::new(), name.clone(), declared.type_name.clone().unwrap_or_default(), need(declared)]
        });
        lines.extend((!workflow.parameters.is_empty()).then(|| table::render(&[], rows)));
    }
    if !declared.contains_key(UPDATE) {
        listed.push(json!({"name": UPDATE, "available": true, "parameters": {}, "description": CONVERGES}));
        lines.push(format!("{}  {CONVERGES}", console::style(UPDATE).bold()));
    }
    if app.printer.is_json {
        app.printer.json(&Value::from(listed))
    } else {
        app.printer.data(&lines.join("\n"))
    }
    Ok(())
}

fn describe(name: &str, implementation: &Implementation) -> String {
    let built_in = DESCRIPTIONS.iter().find(|(known, _)| *known == name);
    match (implementation, built_in) {
        (Implementation::Script(path), _) => format!("Runs {path}"),
        (Implementation::Inline(_), _) => "Runs a script of the blueprint".into(),
        (Implementation::Plugin { .. }, Some((_, description))) => (*description).into(),
        (Implementation::Plugin { task, .. }, None) => format!("Runs {task}"),
    }
}

pub fn need(declared: &Declaration) -> String {
    match &declared.default {
        Some(default) => format!("= {}", crate::topology::python::json(&default.to_value())),
        None if declared.required => "required".into(),
        None => "optional".into(),
    }
}
