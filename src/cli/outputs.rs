//! `ctl outputs` and `ctl capabilities`

use clap::Args;
use serde_json::Value;

use super::App;
use crate::blueprint::and_suggestion;
use crate::engine::{OpenDeployment, View};
use crate::run::{Error, Result};
use crate::topology::Values;
use crate::ui::table::bare;

#[derive(Args)]
pub struct Arguments {
    /// Print just this one; text is printed bare
    name: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Section {
    Outputs,
    Capabilities,
}

pub fn run(app: &App, arguments: &Arguments, section: Section) -> Result<()> {
    let (_, deployment) = app.read_deployment()?;
    let revision = deployment.newest().1;
    let (noun, declared) = match section {
        Section::Outputs => ("output", &revision.topology.blueprint.outputs),
        Section::Capabilities => ("capability", &revision.topology.blueprint.capabilities),
    };
    let view = View::of(&deployment);
    let evaluate = |name: &String| view.value(&declared[name]).map_err(|error| format!("{noun} `{name}`: {error}"));
    let Some(name) = &arguments.name else {
        // One that cannot be evaluated is left out, and does not keep the others from being read.
        let values = declared
            .keys()
            .filter_map(|name| Some((name.clone(), evaluate(name).inspect_err(|why| app.printer.warning(why)).ok()?)));
        let values = app.printer.shown(&values.collect());
        match app.printer.is_json {
            true => app.printer.json(&values),
            false => lines(&values).iter().for_each(|line| app.printer.data(line)),
        }
        return Ok(());
    };
    if !declared.contains_key(name) {
        let help = and_suggestion(name, declared.keys().map(String::as_str));
        return Err(Error::refused(format!("deployment `{}` has no {noun} `{name}`{help}", deployment.id)));
    }
    // Under its name, which may mark it as a credential.
    let named = app.printer.shown(&Values::from_iter([(name.clone(), evaluate(name).map_err(Error::Failed)?)]).into());
    match &named[name] {
        Value::String(text) if !app.printer.is_json => app.printer.data(text),
        value => app.printer.json(value),
    }
    Ok(())
}

fn lines(values: &Value) -> Vec<String> {
    values.as_object().into_iter().flatten().map(|(name, value)| format!("{name} = {}", bare(value))).collect()
}

/// The outputs under an install's summary, where long ones would be in the way.
pub fn summarize(app: &App, deployment: &OpenDeployment) {
    const LONGEST: usize = 200;
    if app.printer.is_json {
        return;
    }
    let values = View::of(deployment).values(&deployment.newest().1.topology.blueprint.outputs);
    for line in lines(&app.mask.apply_to_value(&values.into())) {
        app.printer.note(&format!("  {}", console::truncate_str(&line.replace('\n', "\\n"), LONGEST, "…")));
    }
}
