//! `PasswordSecret`. A password is generated once: a new `secret_name` only moves it.

use rand::seq::{IndexedRandom, SliceRandom};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::blueprint::Function;
use crate::engine::{Context, Failure, Level, Result};
use crate::sdk::secrets::{self, Worth};
use crate::topology::has_calls;

const LENGTHS: std::ops::RangeInclusive<usize> = 6..=4096;
/// Blueprints paste passwords into commands and URLs unquoted.
const SYMBOLS: &str = "-_.+=,~";

/// Each class has its least count, and a negative one forbids it.
#[derive(Deserialize)]
struct Settings {
    length: usize,
    uppercase: i64,
    lowercase: i64,
    digits: i64,
    symbols: i64,
    secret_name: Option<String>,
    use_secret_if_exists: bool,
}

impl Settings {
    fn of(context: &Context) -> Result<Settings> {
        let settings: Settings = context.this().properties_as()?;
        let least = settings.classes().iter().fold(0, |sum, (_, least)| least.saturating_add(sum));
        let problem = match settings.length {
            length if !LENGTHS.contains(&length) => {
                format!("`length` must be from {} to {}", LENGTHS.start(), LENGTHS.end())
            }
            length if least > length => format!("the password needs {least} characters, but its `length` is {length}"),
            _ if settings.classes().is_empty() => "every class of characters is forbidden".into(),
            _ => return Ok(settings),
        };
        Err(Failure::Fatal(problem))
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

pub fn check(context: &Context) -> Result<()> {
    if has_calls(&context.this().properties()?.into()) { Ok(()) } else { Settings::of(context).map(drop) }
}

pub fn secret_names(context: &Context) -> Result<Vec<String>> {
    Ok(context.this().properties()?.get("secret_name").and_then(Value::as_str).map(String::from).into_iter().collect())
}

/// An instance that came from Cloudify holds nothing yet.
async fn take_over_imported(context: &Context) -> Result<()> {
    let stored = Value::from(context.this().runtime_properties());
    match stored["secret_name"].as_str().filter(|_| context.this().is_imported()) {
        Some(name) if !Settings::of(context)?.use_secret_if_exists => {
            secrets::hold(context, name, Worth::Generated).await
        }
        _ => Ok(()),
    }
}

pub async fn create(context: &Context) -> Result<()> {
    let settings = Settings::of(context)?;
    let default = || format!("ps_{}_{}", context.deployment_id(), context.this().id());
    let name = settings.secret_name.clone().filter(|name| !name.is_empty()).unwrap_or_else(default);
    take_over_imported(context).await?;
    let _turn = secrets::TURN.lock().await;
    let held = secrets::held(context).iter().map(|name| context.secret(name)).collect::<Result<Vec<_>>>()?;
    match held.into_iter().flatten().next() {
        _ if settings.use_secret_if_exists && context.secret(&name)?.is_some() => {
            secrets::share(context, &name, Worth::Generated).await?
        }
        kept => {
            if kept.as_ref().is_some_and(|password| password.chars().count() != settings.length) {
                let node = context.this().node();
                context.log(Level::Warning, format!("the password stays as it is; `--replace {node}` makes another"));
            }
            let password = kept.unwrap_or_else(|| settings.generate());
            secrets::create(context, &name, &password, Worth::Generated, "set `use_secret_if_exists`").await?;
        }
    }
    secrets::delete_all_but(context, std::slice::from_ref(&name)).await?;
    context.this().set_runtime_property("password", json!({ Function::GetSecret.name(): name }))?;
    context.this().set_runtime_property("secret_name", name)
}

pub async fn delete(context: &Context) -> Result<()> {
    take_over_imported(context).await?;
    secrets::delete_all_but(context, &[]).await?;
    context.this().update_runtime_properties(|properties| {
        properties.retain(|name, _| name != "password" && name != "secret_name")
    })
}
