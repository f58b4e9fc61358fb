//! REST `Requests` and `BunchRequests`: templates of HTTP calls, whose answers become runtime properties.

mod answer;
mod request;
mod xml;

use std::time::Duration;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::node;
use crate::engine::{Context, Failure, Handler, Level, decode};
use crate::sdk::{Deferred, Error, Result, json, template};
use crate::topology::python::is_truthy;
use crate::topology::{Values, path};
use crate::workflow::operation::{DELETE, START, STOP};

const FINISHED: &str = "_finished_operations";

/// The operation's inputs, or one item of `templates`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Template {
    template_file: Deferred<String>,
    params: Values,
    /// Paths into the runtime properties.
    params_attributes: indexmap::IndexMap<String, Deferred<Vec<Value>>>,
    #[serde(alias = "save_to")]
    save_path: Value,
    prerender: Deferred<bool>,
    remove_calls: Deferred<bool>,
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

/// Sends the calls of each template, in order.
pub struct SendRequests;

#[async_trait]
impl Handler for SendRequests {
    async fn run(&self, context: &Context) -> Result<Value> {
        send_all(context).await?;
        Ok(Value::Null)
    }

    fn validate(&self, context: &Context) -> Result<()> {
        for written in templates(context) {
            // Settings that cannot be read fail their own operation, which may be one that never runs.
            if let Ok(template) = Template::read(&written)
                && let Some(file) = template.template_file.known()
                && !file.is_empty()
            {
                context.require_file(file)?;
            }
        }
        Ok(())
    }
}

async fn send_all(context: &Context) -> Result<()> {
    let (this, operation) = (context.this(), context.operation());
    let mut finished = node::stored_mapping(context, FINISHED);
    // An install has its own record of what is done, and repeats only what must be.
    let is_repeat = context.workflow != "install" && finished.get(operation).is_some_and(is_truthy);
    if is_repeat && !context.inputs().get("force_rerun").is_some_and(is_truthy) {
        context.log(Level::Info, "its requests were sent before; the input `force_rerun` sends them again");
        return Ok(());
    }
    for written in templates(context) {
        Template::read(&written)?.run(context).await.map_err(|error| with_retry_sleep(context, error))?;
    }
    match operation {
        _ if context.target().is_some() => return Ok(()),
        DELETE => return node::clear_runtime_properties(context),
        START | STOP => finished.retain(|name, _| name != START && name != STOP),
        _ => {}
    }
    finished.insert(operation.into(), true.into());
    Ok(this.set_runtime_property(FINISHED, finished)?)
}

/// `retry_sleep` applies only when `retry_count` asks for more than one attempt.
fn with_retry_sleep(context: &Context, mut error: Error) -> Error {
    let number = |name| context.inputs().get(name).and_then(Value::as_f64);
    if let Failure::Retry { after, .. } = &mut error.failure
        && number("retry_count") > Some(1.0)
    {
        *after = number("retry_sleep").and_then(|sleep| Duration::try_from_secs_f64(sleep).ok());
    }
    error
}

impl Template {
    fn read(written: &Value) -> Result<Template> {
        Ok(decode("the template's settings", &without_nulls(decode::<Values>("a template", written)?))?)
    }

    async fn run(&self, context: &Context) -> Result<()> {
        let name = self.template_file.require("template_file")?;
        if name.is_empty() {
            return Ok(());
        }
        let prerenders = *self.prerender.require("prerender")?;
        let removes_calls = *self.remove_calls.require("remove_calls")?;
        let mut connection = context.target().unwrap_or(context.this()).properties()?;
        let mut text = context.text_file(name).await?;
        let mut variables = self.variables(context, &connection)?;
        if text.contains("ctx") {
            variables.insert("ctx".into(), template::ctx(context)?);
        }
        connection.shift_remove("params");
        connection.extend(json::fields(json::get(context.inputs(), "auth")));
        let mut jinja = template::environment();
        jinja.add_filter("toxml", |value: minijinja::value::Serde<Value>| xml::write(&value));
        if prerenders {
            text = template::render_with(&jinja, name, &text, &variables)?;
        }
        let parsed =
            crate::yaml::parse_value(&text).map_err(|error| Error::fatal(format!("`{name}`")).because(error))?;
        let written = parsed.get("rest_calls").and_then(Value::as_array);
        let written = written.ok_or_else(|| Error::fatal(format!("`{name}` has no list `rest_calls`")))?;

        let (mut kept, mut calls) = (json!({}), Vec::new());
        for (index, call) in written.iter().enumerate() {
            variables.extend(kept.as_object().cloned().unwrap_or_default());
            let fill = |text: &str| Ok(template::render_with(&jinja, name, text, &variables)?);
            let call = if prerenders { call.clone() } else { render(call, &fill)? };
            context.mask().learn_named(&call);
            let what = format!("call {} of `{name}`", index + 1);
            let settings = without_nulls(connection.clone().into_iter().chain(decode::<Values>(&what, &call)?));
            let answer = decode::<request::Request>(&what, &settings)?.send(context).await?;
            decode::<answer::Rules>(&what, &settings)?.apply(&answer, &mut kept)?;
            calls.push(call);
        }
        let result = if removes_calls { kept } else { json!({"result_properties": kept, "calls": calls}) };
        match (self.save_path.as_str().filter(|name| !name.is_empty()), result) {
            (Some(name), result) => context.this().set_runtime_property(name, result)?,
            (None, Value::Object(result)) => {
                context.this().update_runtime_properties(|stored| stored.extend(result))?
            }
            (None, _) => {}
        }
        Ok(())
    }

    fn variables(&self, context: &Context, properties: &Values) -> Result<Values> {
        let instances = context.target().into_iter().chain([context.this()]);
        let stored: Values = instances.flat_map(|instance| instance.runtime_properties()).collect();
        let mut variables = json::fields(json::get(properties, "params"));
        variables.extend(stored.clone().into_iter().chain(self.params.clone()));
        for (name, steps) in &self.params_attributes {
            let found = path::attribute(&stored, steps.require(name)?)
                .map_err(|lack| Error::fatal(format!("`{name}` {lack}")))?;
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
