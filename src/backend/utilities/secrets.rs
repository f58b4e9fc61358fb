//! The secrets `Writer` and `Reader`.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::engine::baseline::Placeholder;
use crate::engine::{Context, Failure, FieldDiff, Preview, Result, decode};
use crate::sdk::secrets::{self, Worth};
use crate::topology::Values;
use crate::workflow::converge::Change;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Settings {
    entries: Values,
    keys: Vec<String>,
    variant: Option<String>,
    separator: Option<String>,
    do_not_delete: bool,
    update_if_exists: bool,
}

impl Settings {
    fn of(context: &Context) -> Result<Settings> {
        let given = context.this().properties()?.into_iter().chain(context.inputs().clone());
        decode("the secrets' settings", &given.filter(|(_, value)| !value.is_null() && value != "").collect())
    }

    fn name(&self, key: &str) -> String {
        match &self.variant {
            Some(variant) => format!("{key}{}{variant}", self.separator.as_deref().unwrap_or("__")),
            None => key.into(),
        }
    }

    fn names(&self) -> Vec<String> {
        self.entries.keys().map(|key| self.name(key)).collect()
    }
}

pub fn names(context: &Context) -> Result<Vec<String>> {
    Ok(Settings::of(context)?.names())
}

async fn take_over_imported(context: &Context) -> Result<()> {
    if super::is_imported(context) {
        let data = super::mapping(&context.this().runtime_properties(), "data");
        for name in data.values().filter_map(|record| record["key"].as_str()).collect::<Vec<_>>() {
            secrets::hold(context, name, Worth::Repeatable).await?;
        }
    }
    Ok(())
}

pub async fn write(context: &Context, is_update: bool) -> Result<()> {
    take_over_imported(context).await?;
    let settings = Settings::of(context)?;
    context.this().set_runtime_property("do_not_delete", settings.do_not_delete)?;
    // An update may name only some of the entries.
    let mut data = if is_update { super::mapping(&context.this().runtime_properties(), "data") } else { Values::new() };
    for (key, value) in &settings.entries {
        let (name, text) = (settings.name(key), secrets::text(value));
        if is_update || settings.update_if_exists {
            secrets::overwrite(context, &name, &text, Worth::Repeatable).await?;
        } else {
            secrets::create(context, &name, &text, Worth::Repeatable, "set `update_if_exists`").await?;
        }
        data.insert(key.clone(), json!({"key": name, "value": text}));
    }
    context.this().set_runtime_property("data", data)?;
    if is_update { Ok(()) } else { drop_all_but(context, &settings.names()).await }
}

pub async fn delete(context: &Context) -> Result<()> {
    take_over_imported(context).await?;
    drop_all_but(context, &[]).await?;
    super::clear_runtime_properties(context)
}

async fn drop_all_but(context: &Context, kept: &[String]) -> Result<()> {
    let stored = context.this().runtime_properties();
    match context.inputs().get("do_not_delete").or(stored.get("do_not_delete")) {
        Some(Value::Bool(true)) => secrets::release_all_but(context, kept),
        _ => secrets::delete_all_but(context, kept).await,
    }
}

fn current(context: &Context) -> Result<Values> {
    let settings = Settings::of(context)?;
    let read = |key: &String| {
        let name = settings.name(key);
        let missing = || Failure::Fatal(format!("there is no secret `{name}`; set it with `ctl secrets set {name}`"));
        let text = context.secret(&name)?.ok_or_else(missing)?;
        let value: Value = serde_json::from_str(&text).unwrap_or_else(|_| text.into());
        Ok((key.clone(), json!({"key": name, "value": value})))
    };
    settings.keys.iter().map(read).collect()
}

pub fn read(context: &Context) -> Result<()> {
    context.this().set_runtime_property("data", current(context)?)
}

/// A secret that has changed is read again.
pub fn preview_read(context: &Context) -> Option<Preview> {
    let hidden =
        |data: Values| data.into_iter().map(|(key, record)| (key, Placeholder::hide(&record["value"]))).collect();
    let before = hidden(super::mapping(&context.this().runtime_properties(), "data"));
    let diffs = FieldDiff::of_fields("data", &before, &hidden(current(context).ok()?));
    (!diffs.is_empty()).then(|| Preview { change: Change::InPlace, diffs, ..Preview::default() })
}
