//! REST `Requests` and `BunchRequests`: templates of HTTP calls, whose answers become runtime properties.

mod answer;
mod request;
mod xml;

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::mapping;
use crate::engine::{Context, Failure, Level, Result, decode};
use crate::sdk::template;
use crate::topology::python::is_truthy;
use crate::topology::{Values, path};
use crate::workflow::operation::{DELETE, START, STOP};

const FINISHED: &str = "_finished_operations";

/// The operation's inputs, or one item of `templates`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Template {
    template_file: String,
    params: Values,
    /// Paths into the runtime properties.
    params_attributes: indexmap::IndexMap<String, Vec<Value>>,
    #[serde(alias = "save_to")]
    save_path: Value,
    prerender: bool,
    remove_calls: bool,
}

fn templates(context: &Context) -> Vec<Value> {
    match context.inputs().get("templates") {
        Some(listed) => listed.as_array().cloned().unwrap_or_default(),
        None => vec![context.inputs().clone().into()],
    }
}

/// A field that is null counts as absent.
fn without_nulls(values: impl IntoIterator<Item = (String, Value)>) -> Value {
    values.into_iter().filter(|(_, value)| !value.is_null()).collect()
}

pub fn check(context: &Context) -> Result<()> {
    let templates = templates(context);
    let files = templates.iter().filter_map(|template| template["template_file"].as_str());
    files.filter(|file| !file.is_empty()).try_for_each(|file| context.require_file(file))
}

pub async fn execute(context: &Context) -> Result<()> {
    let (this, operation) = (context.this(), context.operation());
    let mut finished = mapping(&this.runtime_properties(), FINISHED);
    // An install has its own record of what is done, and repeats only what must be.
    let is_repeat = context.workflow != "install" && finished.get(operation).is_some_and(is_truthy);
    if is_repeat && !context.inputs().get("force_rerun").is_some_and(is_truthy) {
        context.log(Level::Info, "its requests were sent before; the input `force_rerun` sends them again");
        return Ok(());
    }
    for template in templates(context) {
        let template: Template =
            decode("the template's settings", &without_nulls(decode::<Values>("a template", &template)?))?;
        if !template.template_file.is_empty() {
            template.run(context).await.map_err(|failure| paced(context, failure))?;
        }
    }
    match operation {
        _ if context.target().is_some() => return Ok(()),
        DELETE => return super::clear_runtime_properties(context),
        START | STOP => finished.retain(|name, _| name != START && name != STOP),
        _ => {}
    }
    finished.insert(operation.into(), true.into());
    this.set_runtime_property(FINISHED, finished)
}

/// `retry_sleep` applies only when `retry_count` asks for more than one attempt.
fn paced(context: &Context, failure: Failure) -> Failure {
    let number = |name| context.inputs().get(name).and_then(Value::as_f64);
    match failure {
        Failure::Retry { message, .. } if number("retry_count") > Some(1.0) => Failure::Retry {
            message,
            after: number("retry_sleep").and_then(|sleep| Duration::try_from_secs_f64(sleep).ok()),
        },
        other => other,
    }
}

impl Template {
    async fn run(&self, context: &Context) -> Result<()> {
        let name = &self.template_file;
        let mut connection = context.target().unwrap_or(context.this()).properties()?;
        let mut text = context.text_file(name).await?;
        let mut variables = self.variables(context, &connection)?;
        if text.contains("ctx") {
            variables.insert("ctx".into(), template::ctx(context)?);
        }
        connection.shift_remove("params");
        connection.extend(mapping(context.inputs(), "auth"));
        let mut jinja = template::environment();
        jinja.add_filter("toxml", |value: minijinja::value::Serde<Value>| xml::write(&value));
        if self.prerender {
            text = template::render_with(&jinja, name, &text, &variables)?;
        }
        let parsed = crate::yaml::parse_value(&text).map_err(|error| Failure::Fatal(format!("`{name}`: {error}")))?;
        let written = parsed.get("rest_calls").and_then(Value::as_array);
        let written = written.ok_or_else(|| Failure::Fatal(format!("`{name}` has no list `rest_calls`")))?;

        let (mut kept, mut calls) = (json!({}), Vec::new());
        for (index, call) in written.iter().enumerate() {
            variables.extend(kept.as_object().cloned().unwrap_or_default());
            let fill = |text: &str| template::render_with(&jinja, name, text, &variables);
            let call = if self.prerender { call.clone() } else { render(call, &fill)? };
            context.mask().learn_named(&call);
            let what = format!("call {} of `{name}`", index + 1);
            let settings = without_nulls(connection.clone().into_iter().chain(decode::<Values>(&what, &call)?));
            let answer = decode::<request::Request>(&what, &settings)?.send(context).await?;
            decode::<answer::Rules>(&what, &settings)?.apply(&answer, &mut kept)?;
            calls.push(call);
        }
        let result = if self.remove_calls { kept } else { json!({"result_properties": kept, "calls": calls}) };
        match (self.save_path.as_str().filter(|name| !name.is_empty()), result) {
            (Some(name), result) => context.this().set_runtime_property(name, result),
            (None, Value::Object(result)) => context.this().update_runtime_properties(|stored| stored.extend(result)),
            (None, _) => Ok(()),
        }
    }

    fn variables(&self, context: &Context, properties: &Values) -> Result<Values> {
        let instances = context.target().into_iter().chain([context.this()]);
        let stored: Values = instances.flat_map(|instance| instance.runtime_properties()).collect();
        let mut variables = mapping(properties, "params");
        variables.extend(stored.clone().into_iter().chain(self.params.clone()));
        for (name, steps) in &self.params_attributes {
            let found = path::attribute(&stored, steps).map_err(|lack| Failure::Fatal(format!("`{name}` {lack}")))?;
            variables.insert(name.clone(), found.cloned().unwrap_or_default());
        }
        Ok(variables)
    }
}

/// Renders each text by itself, so that no value can change the shape of the call.
fn render(value: &Value, fill: &dyn Fn(&str) -> Result<String>) -> Result<Value> {
    match value {
        Value::Array(items) => items.iter().map(|item| render(item, fill)).collect(),
        Value::Object(entries) => entries.iter().map(|(key, item)| Ok((fill(key)?, render(item, fill)?))).collect(),
        // Text that is one whole block stands for the list or mapping that it writes.
        Value::String(text) if text.starts_with("{%") && text.ends_with("%}") => {
            let text = fill(text)?;
            let parsed = crate::yaml::parse_value(&text).ok().filter(|_| text.trim_start().starts_with(['[', '{']));
            Ok(parsed.unwrap_or_else(|| text.into()))
        }
        // Jinja drops one final line break.
        Value::String(text) => Ok(fill(&format!("{text}\n"))?.into()),
        other => Ok(other.clone()),
    }
}
