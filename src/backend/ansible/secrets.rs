//! Prepares the keys and secrets among an inventory's or a playbook's variables.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::inventory::KEYS;
use super::launch::Launch;
use crate::sdk::environment::expand_home;
use crate::sdk::files::{self, cannot};
use crate::sdk::memory_file::MemoryFile;
use crate::sdk::{Error, Result};

impl Launch<'_> {
    /// Puts each key in a file, and keeps Ansible from reading a secret as a template.
    pub async fn for_ansible(&mut self, name: &str, value: Value) -> Result<Value> {
        Ok(match value {
            Value::String(key) if KEYS.contains(&name) && !key.is_empty() && !key.contains("{{") => {
                json!(self.key_file(&key).await?)
            }
            Value::String(given) if name == "ansible_ssh_args" => json!(format!("{} {given}", self.host_key_options())),
            Value::String(secret)
                if ["{{", "{%", "{#"].iter().any(|mark| secret.contains(mark)) && self.holds_secret(&secret) =>
            {
                json!({"__ansible_unsafe": secret})
            }
            Value::Array(items) => {
                let mut all = Vec::new();
                for item in items {
                    all.push(Box::pin(self.for_ansible("", item)).await?);
                }
                all.into()
            }
            Value::Object(mut entries) => {
                for (name, inner) in &mut entries {
                    *inner = Box::pin(self.for_ansible(name, inner.take())).await?;
                }
                entries.into()
            }
            other => other,
        })
    }

    /// The mask also hides whatever is called a password, and that may be a template that the blueprint wrote.
    fn holds_secret(&self, text: &str) -> bool {
        let mask = self.context.mask();
        mask.apply(text) != text && !mask.is_literal(text)
    }

    async fn key_file(&mut self, given: &str) -> Result<PathBuf> {
        let key = match given.trim() {
            text if text.contains("PRIVATE KEY") => text.to_string(),
            path if self.context.has_file(path) && !path.starts_with('/') => {
                String::from_utf8_lossy(&self.context.credential_file(path).await?).into()
            }
            path if expand_home(path).exists() => {
                return std::path::absolute(expand_home(path)).map_err(cannot("read", path.as_ref()));
            }
            // It may be a key that was damaged, so it is not quoted.
            _ => return Err(Error::fatal(format!("`{}` is neither a file nor a private key", KEYS[0]))),
        };
        // ssh refuses a key whose last line does not end, or whose lines end as on Windows.
        let key = format!("{}\n", key.trim().replace("\r\n", "\n"));
        self.context.mask().learn(&key);
        let memory = MemoryFile::new(key.as_bytes())?;
        let path = match memory.path() {
            Some(path) => path,
            None => {
                let path = self.own(&format!("key-{}", self.keys.len()));
                files::write(&path, key.as_bytes(), files::PRIVATE).map(|()| path)?
            }
        };
        self.keys.push(memory);
        Ok(path)
    }
}
