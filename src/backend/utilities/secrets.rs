//! The secrets `Writer` and `Reader`.

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::node;
use crate::engine::baseline::Placeholder;
use crate::engine::{Context, FieldDiff, Handler, Preview, Provides, Reconciler, decode};
use crate::sdk::secrets::{self, Worth};
use crate::sdk::{Error, NoVerdict, Result};
use crate::topology::Values;
use crate::workflow::converge::Change;

/// The node's properties, with the operation's inputs laid over them.
#[derive(Default, Deserialize)]
#[serde(default)]
struct SecretSettings {
    entries: Values,
    keys: Vec<String>,
    variant: Option<String>,
    separator: Option<String>,
    do_not_delete: bool,
    update_if_exists: bool,
}

impl SecretSettings {
    fn of(context: &Context) -> Result<SecretSettings> {
        let given = context.this().properties()?.into_iter().chain(context.inputs().clone());
        Ok(decode("the secrets' settings", &given.filter(|(_, value)| !value.is_null() && value != "").collect())?)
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

async fn take_over_imported(context: &Context) -> Result<()> {
    if node::is_imported(context) {
        let data = node::stored_mapping(context, "data");
        for name in data.values().filter_map(|record| record["key"].as_str()).collect::<Vec<_>>() {
            secrets::claim(context, name, Worth::Repeatable).await?;
        }
    }
    Ok(())
}

/// Stores the entries as secrets.
#[derive(PartialEq)]
pub enum Write {
    /// Also drops the secrets that are no longer among the entries.
    Create,
    /// May name only some of the entries, and overwrites whatever exists.
    Update,
}

#[async_trait]
impl Handler for Write {
    async fn run(&self, context: &Context) -> Result<Value> {
        take_over_imported(context).await?;
        let settings = SecretSettings::of(context)?;
        context.this().set_runtime_property("do_not_delete", settings.do_not_delete)?;
        let mut data = if *self == Write::Update { node::stored_mapping(context, "data") } else { Values::new() };
        for (key, value) in &settings.entries {
            let (name, text) = (settings.name(key), secrets::text(value));
            if *self == Write::Update || settings.update_if_exists {
                secrets::overwrite(context, &name, &text, Worth::Repeatable).await?;
            } else {
                secrets::create(context, &name, &text, Worth::Repeatable, "set `update_if_exists`").await?;
            }
            data.insert(key.clone(), json!({"key": name, "value": text}));
        }
        context.this().set_runtime_property("data", data)?;
        if *self == Write::Create {
            drop_all_but(context, &settings.names()).await?;
        }
        Ok(Value::Null)
    }

    fn provides(&self, context: &Context) -> Provides {
        let settings = SecretSettings::of(context).unwrap_or_default();
        secrets::provides(
            context,
            settings.entries.iter().map(|(key, value)| (settings.name(key), secrets::text(value))),
        )
    }

    fn reconciler(&self) -> Option<&dyn Reconciler> {
        Some(&NoVerdict)
    }
}

pub async fn delete(context: &Context) -> Result<()> {
    take_over_imported(context).await?;
    drop_all_but(context, &[]).await?;
    node::clear_runtime_properties(context)
}

async fn drop_all_but(context: &Context, kept: &[String]) -> Result<()> {
    let stored = context.this().runtime_properties();
    match context.inputs().get("do_not_delete").or(stored.get("do_not_delete")) {
        Some(Value::Bool(true)) => secrets::release_all_but(context, kept),
        _ => secrets::delete_all_but(context, kept).await,
    }
}

fn current(context: &Context) -> Result<Values> {
    let settings = SecretSettings::of(context)?;
    let read = |key: &String| {
        let name = settings.name(key);
        let missing = || {
            Error::fatal(format!("there is no secret `{name}`")).advise(format!("set it with `ctl secrets set {name}`"))
        };
        let text = context.secret(&name)?.ok_or_else(missing)?;
        let value: Value = serde_json::from_str(&text).unwrap_or_else(|_| text.into());
        Ok((key.clone(), json!({"key": name, "value": value})))
    };
    settings.keys.iter().map(read).collect()
}

/// Copies secrets into the runtime property `data`.
pub struct Read;

#[async_trait]
impl Handler for Read {
    async fn run(&self, context: &Context) -> Result<Value> {
        context.this().set_runtime_property("data", current(context)?)?;
        Ok(Value::Null)
    }

    fn reconciler(&self) -> Option<&dyn Reconciler> {
        Some(self)
    }
}

#[async_trait]
impl Reconciler for Read {
    /// A secret that has changed is read again.
    async fn diff(&self, context: &Context) -> Result<Option<Preview>> {
        let Ok(now) = current(context) else { return Ok(None) };
        let hidden =
            |data: Values| data.into_iter().map(|(key, record)| (key, Placeholder::hide(&record["value"]))).collect();
        let diffs = FieldDiff::of_fields("data", &hidden(node::stored_mapping(context, "data")), &hidden(now));
        if diffs.is_empty() {
            return Ok(None);
        }
        Ok(Some(Preview { change: Change::InPlace, diffs, ..Preview::default() }))
    }
}
