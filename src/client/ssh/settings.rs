//! What a blueprint says about reaching a host, in any of its spellings.

use std::fmt::Display;
use std::str::FromStr;

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::engine::{Result, decode};
use crate::topology::Values;

/// Each setting that has other spellings, with the places to look, first to last.
const SPELLINGS: [(&str, &[&str]); 12] = [
    ("host", &["/host", "/host_string"]),
    ("key", &["/connect_kwargs/pkey", "/pkey", "/key"]),
    ("key_filename", &["/connect_kwargs/key_filename", "/key_filename"]),
    ("password", &["/connect_kwargs/password", "/password"]),
    ("passphrase", &["/connect_kwargs/passphrase", "/passphrase"]),
    ("allow_agent", &["/connect_kwargs/allow_agent"]),
    ("sudo_password", &["/sudo_password", "/sudo/password"]),
    ("connect_timeout", &["/connect_timeout", "/timeout", "/timeouts/connect", "/connect_kwargs/timeout"]),
    ("command_timeout", &["/command_timeout", "/timeouts/command", "/run/timeout"]),
    ("always_use_pty", &["/always_use_pty", "/run/pty"]),
    ("warn_only", &["/warn_only", "/run/warn"]),
    ("shell_env", &["/shell_env", "/run/env", "/env"]),
];

/// A `fabric_env`, an `agent_config` or a gateway's mapping, with each setting under one name.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct SshSettings {
    /// `[USER@]HOST[:PORT]`
    pub host: Option<String>,
    #[serde(deserialize_with = "lenient")]
    pub user: Option<String>,
    #[serde(deserialize_with = "lenient")]
    pub port: Option<u16>,
    pub key: Option<String>,
    #[serde(deserialize_with = "one_or_many")]
    pub key_filename: Vec<String>,
    #[serde(deserialize_with = "lenient")]
    pub password: Option<String>,
    #[serde(deserialize_with = "lenient")]
    pub passphrase: Option<String>,
    #[serde(deserialize_with = "lenient")]
    pub sudo_password: Option<String>,
    /// A host, a mapping of settings, or a command.
    pub gateway: Option<Value>,
    #[serde(deserialize_with = "lenient")]
    pub connect_timeout: Option<f64>,
    #[serde(deserialize_with = "lenient")]
    pub command_timeout: Option<f64>,
    pub always_use_pty: Option<bool>,
    pub forward_agent: bool,
    pub no_agent: bool,
    pub allow_agent: Option<bool>,
    pub warn_only: bool,
    pub use_ssh_config: Option<bool>,
    pub ssh_config_path: Option<String>,
    pub shell_env: Values,
    pub executable_temp_path: Option<String>,
}

impl SshSettings {
    /// `what` names the mapping in messages. Null and empty text are as good as absent.
    pub fn read(what: &str, given: &Value) -> Result<SshSettings> {
        let is_set = |value: &&Value| !value.is_null() && *value != "";
        let fields: Values = if is_set(&given) { decode(what, given)? } else { Values::new() };
        let plain = fields.iter().filter(|(_, value)| is_set(value)).map(|(name, value)| (name.as_str(), value));
        let respelled = SPELLINGS.iter().filter_map(|(name, places)| {
            Some((*name, places.iter().find_map(|place| given.pointer(place).filter(is_set))?))
        });
        decode(what, &plain.chain(respelled).map(|(name, value)| (name, value.clone())).collect())
    }
}

/// A secret is always text, and YAML makes a number of a password such as `1234`.
fn lenient<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(deserializer: D) -> Result<Option<T>, D::Error> {
    let text = match Value::deserialize(deserializer)? {
        Value::String(text) => text,
        Value::Number(number) => number.to_string(),
        _ => return Err(serde::de::Error::custom("expected text or a number")),
    };
    text.parse().map(Some).map_err(serde::de::Error::custom)
}

fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(one) => Ok(vec![one]),
        many => Vec::deserialize(many).map_err(serde::de::Error::custom),
    }
}
