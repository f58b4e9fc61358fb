//! The settings of an `RSAKey`, which a blueprint may write in several places.

use serde::Deserialize;
use serde_json::Value;

use super::node::resource_configs;
use crate::engine::{Context, decode};
use crate::sdk::Deferred::{self, Known};
use crate::sdk::{Error, Result};

const BITS: std::ops::RangeInclusive<usize> = 1024..=8192;
const USUAL_BITS: usize = 2048;
/// The published definitions give this default, which on a laptop is the user's own key.
const PERSONAL_KEY: &str = "~/.ssh/id_rsa.pub";

/// The `resource_config`, with the switches that stand beside it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct KeySettings {
    pub key_name: Deferred<Option<String>>,
    algorithm: Deferred<Option<String>>,
    bits: Deferred<Option<usize>>,
    openssh_format: Deferred<Option<bool>>,
    pub private_key_path: Deferred<Option<String>>,
    pub public_key_path: Deferred<Option<String>>,
    pub use_secret_store: Deferred<bool>,
    pub use_secrets_if_exist: Deferred<bool>,
    pub store_public_key_material: Deferred<Option<bool>>,
    pub store_private_key_material: Deferred<bool>,
}

impl KeySettings {
    /// The last `resource_config` that is not empty counts. A switch is on if it is on anywhere.
    pub fn of(context: &Context) -> Result<KeySettings> {
        let properties = context.this().properties()?;
        let mut given =
            resource_configs(context, &properties).into_iter().rfind(|config| !config.is_empty()).unwrap_or_default();
        for (name, value) in properties.iter().chain(context.inputs()) {
            let is_switch = name.starts_with("use_secret") || name.starts_with("store_");
            if is_switch && given.get(name) != Some(&Value::Bool(true)) {
                given.insert(name.clone(), value.clone());
            }
        }
        given.retain(|name, value| {
            !value.is_null() && value != "" && (name != "public_key_path" || value != PERSONAL_KEY)
        });
        Ok(decode("the key's settings", &given.into())?)
    }

    /// Judges the settings that are known.
    pub fn validate(&self) -> Result<()> {
        if let Known(Some(algorithm)) = &self.algorithm
            && algorithm != "RSA"
        {
            return Err(Error::fatal(format!("`algorithm` must be RSA, not {algorithm}")));
        }
        if self.openssh_format == Known(Some(false)) {
            return Err(Error::fatal("`openssh_format` must be true"));
        }
        if let Known(Some(bits)) = &self.bits
            && !BITS.contains(bits)
        {
            return Err(Error::fatal(format!("`bits` must be from {} to {}", BITS.start(), BITS.end())));
        }
        if self.use_secret_store == Known(false) {
            if self.use_secrets_if_exist == Known(true) {
                return Err(Error::fatal("`use_secrets_if_exist` needs `use_secret_store`"));
            }
            if self.private_key_path == Known(None) && self.store_private_key_material == Known(false) {
                return Err(Error::fatal(
                    "the private key would be lost: set `use_secret_store`, `private_key_path` or `store_private_key_material`",
                ));
            }
        }
        Ok(())
    }

    pub fn bits(&self) -> Result<usize> {
        Ok(self.bits.require("bits")?.unwrap_or(USUAL_BITS))
    }

    /// What the names of its secrets begin with.
    pub fn name(&self, context: &Context) -> Result<String> {
        let given = self.key_name.require("key_name")?.clone();
        Ok(given.unwrap_or_else(|| format!("{}-{}", context.deployment_id(), context.this().id())))
    }
}
