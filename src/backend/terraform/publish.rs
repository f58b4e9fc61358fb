//! A Module's runtime properties, and the secrets that it stores.

use serde_json::{Value, json};

use super::diffs;
use super::settings::Settings;
use super::state::{State, address};
use crate::engine::{Context, Level};
use crate::sdk::Result;
use crate::sdk::json::text_at;
use crate::sdk::secrets::{self, Worth};
use crate::topology::Values;

const OBFUSCATED: &str = "**********";

pub fn state(context: &Context, settings: &Settings, state: Option<&State>) -> Result<()> {
    let output = |(name, output): (&String, &Value)| {
        let is_sensitive = output["sensitive"] == true;
        let is_kept_out =
            is_sensitive && (settings.obfuscate_sensitive || settings.store_output_secrets.contains_key(name));
        let whole = json!({"sensitive": is_sensitive, "type": output["type"], "value": output["value"]});
        (name.clone(), if is_kept_out { OBFUSCATED.into() } else { whole })
    };
    let outputs: Values = state.into_iter().flat_map(State::outputs).map(output).collect();
    let mut resources = Values::new();
    for resource in state.map_or(&[][..], State::resources) {
        // The last of a name has it, as in Cloudify. The others are found by their addresses.
        if let Some(earlier) = resources.insert(text_at(resource, "/name").into(), resource.clone()) {
            resources.insert(address(&earlier), earlier);
        }
    }
    let published = [("outputs", outputs), ("state", resources.clone()), ("resources", resources)];
    let published = published.map(|(name, value)| (name.to_string(), value.into()));
    Ok(context.this().update_runtime_properties(|properties| properties.extend(published))?)
}

/// `shown` is a plan that has changes.
pub fn drift(context: &Context, shown: Option<&Value>) -> Result<()> {
    let changes = shown.into_iter().flat_map(diffs::resource_changes);
    let mut drifts = Values::new();
    for resource in changes {
        let name = text_at(resource, "/name");
        let key = if drifts.contains_key(name) { text_at(resource, "/address") } else { name };
        drifts.insert(key.into(), resource["change"].clone());
    }
    context.this().set_runtime_property("is_drifted", shown.is_some())?;
    Ok(context.this().set_runtime_property("drifts", drifts)?)
}

pub async fn secrets(context: &Context, settings: &Settings, state: Option<&State>) -> Result<()> {
    let names: Vec<_> = settings.store_output_secrets.values().cloned().collect();
    if names.is_empty() && secrets::claimed(context)?.is_empty() {
        return Ok(());
    }
    let _guard = secrets::lock(context).await?;
    for (output, secret) in &settings.store_output_secrets {
        match state
            .into_iter()
            .flat_map(State::outputs)
            .find(|(name, _)| *name == output)
            .map(|(_, found)| &found["value"])
        {
            Some(Value::String(text)) => secrets::overwrite(context, secret, text, Worth::Repeatable).await?,
            Some(other) => {
                secrets::overwrite(context, secret, &crate::topology::python::json(other), Worth::Repeatable).await?
            }
            None => {
                context.log(Level::Warning, format!("the module has no output `{output}` for the secret `{secret}`"))
            }
        }
    }
    secrets::delete_all_but(context, &names).await
}
