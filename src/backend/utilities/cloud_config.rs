//! `CloudConfig`: user data for cloud-init, kept in runtime properties.

use base64::Engine;
use serde::Deserialize;
use serde_json::Value;

use super::node::{self, resource_configs};
use crate::engine::{Context, decode};
use crate::sdk::{Error, Result, json, template};
use crate::topology::{Values, python};
use crate::workflow::operation;

/// The entries of the stored configuration that came from the blueprint, and not from a script.
const NOTE: &str = "cloud_config";

/// A `content` of `write_files` that stands for a file of the blueprint.
#[derive(Deserialize)]
struct FileResource {
    resource_name: String,
    template_variables: Option<Values>,
}

pub async fn write(context: &Context) -> Result<()> {
    if context.operation() == operation::STOP && json::fields(json::get(context.inputs(), "resource_config")).is_empty()
    {
        return Ok(());
    }
    let properties = context.this().properties()?;
    let [mut config, stored, given] = resource_configs(context, &properties);
    let before = context.this().note(NOTE).unwrap_or_default();
    let is_from_script = |name: &String, value: &Value| before.get(name) != Some(value);
    // An update begins with `create`, and must not find the old blueprint's entries on top of the new.
    let is_fresh = context.operation() == operation::CREATE;
    config.extend(stored.clone().into_iter().filter(|(name, value)| !is_fresh || is_from_script(name, value)));
    config.extend(given);
    let files = config.get_mut("write_files").and_then(Value::as_array_mut);
    for content in files.into_iter().flatten().filter_map(|file| file.get_mut("content")) {
        if content.get("resource_type").is_some_and(|kind| kind == "file_resource") {
            *content = read(context, decode("a `content` of `write_files`", content)?).await?.into();
        }
    }
    let mut own = config.clone();
    own.retain(|name, value| stored.get(name) != Some(value) || !is_from_script(name, value));
    context.this().set_note(NOTE, Some(own.into()))?;

    let (config, text) = (Value::from(config.clone()), user_data(&properties, &config)?);
    context.this().set_runtime_property("json_config", python::json(&config))?;
    context.this().set_runtime_property("resource_config", config)?;
    Ok(context.this().set_runtime_property("cloud_config", text)?)
}

pub async fn delete(context: &Context) -> Result<()> {
    node::clear_runtime_properties(context)
}

async fn read(context: &Context, file: FileResource) -> Result<String> {
    match file.template_variables.filter(|variables| !variables.is_empty()) {
        Some(variables) => Ok(template::render_file(context, &file.resource_name, &variables).await?),
        None => Ok(context.text_file(&file.resource_name).await?),
    }
}

fn user_data(properties: &Values, config: &Values) -> Result<String> {
    let setting = |name| properties.get(name).filter(|value| python::is_truthy(value));
    // A key or a command stays on its line.
    let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX };
    let body = serde_saphyr::to_string_with_options(config, options)
        .map_err(|error| Error::fatal("cannot write the configuration as YAML").because(error))?;
    let text = setting("header").map(|header| python::display(header) + "\n").unwrap_or_default() + &body;
    Ok(if setting("encode_base64").is_some() { base64::engine::general_purpose::STANDARD.encode(text) } else { text })
}
