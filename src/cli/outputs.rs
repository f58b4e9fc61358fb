//! `ctl outputs` and `ctl capabilities`

use clap::Args;
use indexmap::IndexMap;
use serde_json::Value;

use super::App;
use crate::blueprint::{Function, and_suggestion};
use crate::engine::{OpenDeployment, View};
use crate::run::{Error, Result};
use crate::state::{Mask, Revision, is_sensitive_name};
use crate::topology::{Evaluator, Scope, Values};
use crate::ui::table::bare;
use crate::yaml::Node;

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
        let values = shown(app, &revision, declared, values.collect(), app.printer.shows_secrets);
        match app.printer.is_json {
            true => app.printer.json_as_it_is(&values),
            false => lines(&values).iter().for_each(|line| app.printer.unmasked(line)),
        }
        return Ok(());
    };
    if !declared.contains_key(name) {
        let help = and_suggestion(name, declared.keys().map(String::as_str));
        return Err(Error::refused(format!("deployment `{}` has no {noun} `{name}`{help}", deployment.id)));
    }
    // Under its name, which may mark it as a credential.
    let values = Values::from_iter([(name.clone(), evaluate(name).map_err(Error::Failed)?)]);
    let named = shown(app, &revision, declared, values.clone(), app.printer.shows_secrets);
    if named[name] != values[name] {
        app.printer
            .warning(&format!("{noun} `{name}` holds a secret, which is masked; `--show-secrets` prints it whole"));
    }
    match &named[name] {
        Value::String(text) if !app.printer.is_json => app.printer.unmasked(text),
        value => app.printer.json_as_it_is(value),
    }
    Ok(())
}

/// The values as they may be shown. What the blueprint itself spells out stays, even if a secret has the same text.
fn shown(
    app: &App,
    revision: &Revision,
    declared: &IndexMap<String, Node>,
    values: Values,
    shows_secrets: bool,
) -> Value {
    if shows_secrets {
        return values.into();
    }
    app.mask.learn_fields(&values);
    let show = |(name, value): (String, Value)| {
        let mut masked = app.mask.apply_to_field(&name, &value);
        if let Ok(written) = Evaluator::without_state(&revision.topology).value(&declared[&name], &Scope::Deployment) {
            restore_literals(&app.mask, &name, &written, &mut masked);
        }
        (name, masked)
    };
    values.into_iter().map(show).collect()
}

/// `written` is the value with its run-time functions still as calls.
fn restore_literals(mask: &Mask, name: &str, written: &Value, masked: &mut Value) {
    match (written, masked) {
        _ if is_sensitive_name(name) || Function::called_by_value(written).is_some() || written["kind"] == "Secret" => {
        }
        (Value::String(text), masked) if mask.is_literal(text) => masked.clone_from(written),
        (Value::Array(items), Value::Array(masked)) => {
            items.iter().zip(masked).for_each(|(item, masked)| restore_literals(mask, "", item, masked));
        }
        (Value::Object(_), Value::Object(masked)) => {
            masked.iter_mut().for_each(|(key, masked)| restore_literals(mask, key, &written[key], masked));
        }
        _ => {}
    }
}

fn lines(values: &Value) -> Vec<String> {
    values.as_object().into_iter().flatten().map(|(name, value)| format!("{name} = {}", bare(value))).collect()
}

/// The outputs under an install's summary, where long ones would be in the way.
pub fn summary(app: &App, deployment: &OpenDeployment) -> Vec<String> {
    const LONGEST: usize = 200;
    if app.printer.is_json {
        return Vec::new();
    }
    let revision = deployment.newest().1;
    let declared = &revision.topology.blueprint.outputs;
    let lines = lines(&shown(app, &revision, declared, View::of(deployment).values(declared), false));
    lines.iter().map(|line| format!("  {}", console::truncate_str(&line.replace('\n', "\\n"), LONGEST, "…"))).collect()
}

pub fn summarize(app: &App, deployment: &OpenDeployment) {
    summary(app, deployment).iter().for_each(|line| app.printer.note_as_it_is(line));
}
