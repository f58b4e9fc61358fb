//! What a Module node says, and what of that ctl refuses.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::flags::Flags;
use crate::engine::{Context, decode};
use crate::sdk::json::{entries, fields, get, is_blank, items};
use crate::sdk::source::Location;
use crate::sdk::{Error, Result};
use crate::state::is_sensitive_name;
use crate::topology::{Values, has_calls};

pub const MODULE_TYPE: &str = crate::standard!("nodes.terraform.Module");
const TOOLS: [&str; 5] = ["tflint", "tfsec", "infracost", "terratag", "opa"];

/// A Module's `resource_config`.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub source: Source,
    pub source_path: String,
    pub variables: Values,
    pub environment_variables: Values,
    pub tfvars: Option<String>,
    pub backend: Backend,
    pub provider: Providers,
    pub required_providers: RequiredProviders,
    pub flags_override: Vec<Value>,
    pub log_stdout: Option<bool>,
    pub obfuscate_sensitive: bool,
    pub store_output_secrets: indexmap::IndexMap<String, String>,
    /// The node's own property of that name.
    #[serde(skip)]
    pub provider_upgrade: bool,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Source {
    pub location: String,
    pub username: Option<String>,
    pub password: Option<String>,
    pub source_path: Option<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Backend {
    pub name: String,
    pub options: Values,
    pub credentials: Values,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Providers {
    pub filename: Option<String>,
    pub providers: Vec<Provider>,
}

#[derive(Clone, Deserialize)]
pub struct Provider {
    pub name: String,
    #[serde(default)]
    pub options: Option<Values>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct RequiredProviders {
    pub filename: Option<String>,
    pub required_providers: Values,
}

/// Blueprints write "not given" in several ways. Users' own mappings lie deeper, and are kept whole.
pub fn without_blanks(value: &Value) -> Value {
    if value.is_object() { crate::sdk::json::without_blanks(fields(value)).into() } else { value.clone() }
}

impl Settings {
    pub fn of(context: &Context) -> Result<Settings> {
        let properties = context.this().properties()?;
        refuse_unsupported(&properties)?;
        let mut config = fields(&without_blanks(get(&properties, "resource_config")));
        for name in ["source", "backend", "provider", "required_providers"] {
            config.entry(name).and_modify(|inner| *inner = without_blanks(inner));
        }
        let what = format!("the `resource_config` of `{}`", context.this().node());
        let settings: Settings = decode(&what, &config.into())?;
        context.mask().learn_all(&settings.backend.credentials.clone().into());
        Ok(Settings { provider_upgrade: get(&properties, "provider_upgrade") == true, ..settings })
    }

    /// Before the run, when only the source need be known. `None` if it is not.
    pub fn of_source_alone(context: &Context) -> Result<Option<Settings>> {
        let config = fields(&without_blanks(get(&context.this().properties()?, "resource_config")));
        let mut config = crate::sdk::json::pick(&config, &["source", "source_path", "tfvars"]);
        config.entry("source").and_modify(|inner| *inner = without_blanks(inner));
        let config = Value::from(config);
        Ok(if has_calls(&config) || config["source"].is_null() {
            None
        } else {
            Some(decode("`resource_config`", &config)?)
        })
    }

    pub fn folder_in_source(&self) -> &str {
        self.source.source_path.as_deref().unwrap_or(&self.source_path)
    }
}

impl Source {
    /// A workflow takes a mapping, a location, or a mapping as JSON text.
    pub fn parse(value: &Value) -> Result<Source> {
        let mapping = match value {
            Value::String(text) => match serde_json::from_str(text) {
                Ok(mapping @ Value::Object(_)) => mapping,
                _ => return Ok(Source { location: text.clone(), ..Source::default() }),
            },
            other => other.clone(),
        };
        Ok(decode("`source`", &without_blanks(&mapping))?)
    }

    pub fn location(&self) -> Location<'_> {
        let login = self.username.as_deref().map(|user| (user, self.password.as_deref().unwrap_or_default()));
        Location { text: &self.location, login, is_afresh: false }
    }
}

/// `properties` may still hold function calls.
pub fn refuse_unsupported(properties: &Values) -> Result<()> {
    for tool in TOOLS {
        let name = format!("{tool}_config");
        if get(properties, &name)["enable"] == true {
            return Err(Error::fatal(format!("ctl does not support `{name}.enable`, since it does not run {tool}"))
                .advise("turn it off, and run that tool before ctl")
                .at_word(&name));
        }
    }
    let config = get(properties, "resource_config");
    if entries(&config["environment_variables"]).any(|(name, value)| name == "TF_DATA_DIR" && !is_blank(value)) {
        return Err(Error::fatal("ctl does not support `TF_DATA_DIR`, since it keeps that folder free of secrets"));
    }
    let flags = config["flags_override"].as_array().map(|_| items(&config["flags_override"])).unwrap_or_default();
    let known: Vec<_> =
        flags.iter().filter(|flag| crate::blueprint::Function::called_by_value(flag).is_none()).cloned().collect();
    Flags::read(&known).map(drop)
}

/// Whether an environment variable is part of a login.
pub fn is_login_variable(name: &str) -> bool {
    const ENDINGS: [&str; 5] = ["ACCESS_KEY_ID", "ACCESS_KEY", "CREDENTIALS", "CLIENT_ID", "USERNAME"];
    !name.starts_with("TF_VAR_") && (is_sensitive_name(name) || ENDINGS.iter().any(|end| name.ends_with(end)))
}

pub fn is_credential(path: &[&str]) -> bool {
    match path {
        ["resource_config", "source", "username" | "password"] | ["resource_config", "backend", "credentials"] => true,
        ["resource_config", "environment_variables", name] => is_login_variable(name),
        ["resource_config", "backend", "options", name] => is_sensitive_name(name) || *name == "access_key",
        _ => false,
    }
}
