//! `PasswordSecret`. A password is generated once: a new `secret_name` only moves it.

use async_trait::async_trait;
use rand::seq::{IndexedRandom, SliceRandom};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::blueprint::Function;
use crate::engine::{Context, Handler, Level, Provides, Reconciler};
use crate::sdk::secrets::{self, Worth};
use crate::sdk::{Error, NoVerdict, Result};
use crate::topology::has_calls;

const LENGTHS: std::ops::RangeInclusive<usize> = 6..=4096;
/// Blueprints paste passwords into commands and URLs unquoted.
const SYMBOLS: &str = "-_.+=,~";

/// The node's properties. Each class of characters has its least count, and a negative one forbids it.
#[derive(Deserialize)]
struct PasswordSettings {
    length: usize,
    uppercase: i64,
    lowercase: i64,
    digits: i64,
    symbols: i64,
    secret_name: Option<String>,
    use_secret_if_exists: bool,
}

impl PasswordSettings {
    fn of(context: &Context) -> Result<PasswordSettings> {
        let settings: PasswordSettings = context.this().properties_as()?;
        let least = settings.classes().iter().fold(0, |sum, (_, least)| least.saturating_add(sum));
        let problem = match settings.length {
            length if !LENGTHS.contains(&length) => {
                format!("`length` must be from {} to {}", LENGTHS.start(), LENGTHS.end())
            }
            length if least > length => format!("the password needs {least} characters, but its `length` is {length}"),
            _ if settings.classes().is_empty() => "every class of characters is forbidden".into(),
            _ => return Ok(settings),
        };
        Err(Error::fatal(problem))
    }

    /// The characters of each class that is allowed, with how many must be used.
    fn classes(&self) -> Vec<(Vec<char>, usize)> {
        let classes = [
            (('A'..='Z').collect(), self.uppercase),
            (('a'..='z').collect(), self.lowercase),
            (('0'..='9').collect(), self.digits),
            (SYMBOLS.chars().collect(), self.symbols),
        ];
        classes.into_iter().filter_map(|(characters, least)| Some((characters, usize::try_from(least).ok()?))).collect()
    }

    fn generate(&self) -> String {
        let (classes, mut random) = (self.classes(), rand::rng());
        let any: Vec<char> = classes.iter().flat_map(|(characters, _)| characters).copied().collect();
        let required = classes.iter().flat_map(|(characters, least)| std::iter::repeat_n(characters, *least));
        let pools = required.chain(std::iter::repeat(&any)).take(self.length);
        let mut password: Vec<char> = pools.filter_map(|pool| pool.choose(&mut random).copied()).collect();
        password.shuffle(&mut random);
        // A leading dash would read as an option.
        let start = password.iter().position(char::is_ascii_alphanumeric).unwrap_or(0);
        password.rotate_left(start);
        password.into_iter().collect()
    }
}

fn validate(context: &Context) -> Result<()> {
    if !has_calls(&context.this().properties()?.into()) {
        PasswordSettings::of(context)?;
    }
    Ok(())
}

/// The operation `creation_validation`.
pub async fn check(context: &Context) -> Result<()> {
    validate(context)
}

/// Stores the password under the node's `secret_name`, and under no earlier one.
pub struct Create;

#[async_trait]
impl Handler for Create {
    async fn run(&self, context: &Context) -> Result<Value> {
        create(context).await?;
        Ok(Value::Null)
    }

    fn validate(&self, context: &Context) -> Result<()> {
        validate(context)
    }

    fn provides(&self, context: &Context) -> Provides {
        let properties = context.this().properties().unwrap_or_default();
        let name = properties.get("secret_name").and_then(Value::as_str);
        secrets::provides_generated(context, name.map(String::from))
    }

    fn reconciler(&self) -> Option<&dyn Reconciler> {
        Some(&NoVerdict)
    }
}

/// An instance that came from Cloudify claims nothing yet.
async fn take_over_imported(context: &Context) -> Result<()> {
    let stored = Value::from(context.this().runtime_properties());
    if context.this().is_imported()
        && let Some(name) = stored["secret_name"].as_str()
        && !PasswordSettings::of(context)?.use_secret_if_exists
    {
        secrets::claim(context, name, Worth::Generated).await?;
    }
    Ok(())
}

async fn create(context: &Context) -> Result<()> {
    let settings = PasswordSettings::of(context)?;
    let default = || format!("ps_{}_{}", context.deployment_id(), context.this().id());
    let name = settings.secret_name.clone().filter(|name| !name.is_empty()).unwrap_or_else(default);
    take_over_imported(context).await?;
    let _guard = secrets::lock(context).await?;
    let kept = stored_password(context)?;
    if settings.use_secret_if_exists && context.secret(&name)?.is_some() {
        secrets::share(context, &name, Worth::Generated).await?;
    } else {
        if kept.as_ref().is_some_and(|password| password.chars().count() != settings.length) {
            let node = context.this().node();
            context.log(Level::Warning, format!("the password stays as it is; `--replace {node}` makes another"));
        }
        let password = kept.unwrap_or_else(|| settings.generate());
        secrets::create(context, &name, &password, Worth::Generated, "set `use_secret_if_exists`").await?;
    }
    secrets::delete_all_but(context, std::slice::from_ref(&name)).await?;
    context.this().set_runtime_property("password", json!({ Function::GetSecret.name(): name }))?;
    Ok(context.this().set_runtime_property("secret_name", name)?)
}

/// The password that the instance has already, under whichever name.
fn stored_password(context: &Context) -> Result<Option<String>> {
    for name in secrets::claimed(context)? {
        if let Some(password) = context.secret(&name)? {
            return Ok(Some(password));
        }
    }
    Ok(None)
}

pub async fn delete(context: &Context) -> Result<()> {
    take_over_imported(context).await?;
    secrets::delete_all_but(context, &[]).await?;
    context.this().update_runtime_properties(|properties| {
        properties.retain(|name, _| name != "password" && name != "secret_name")
    })?;
    Ok(())
}
