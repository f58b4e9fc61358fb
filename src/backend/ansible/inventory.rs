//! The hosts that a playbook runs on.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::copies;
use super::hosts::{self, Gathered, Host, Naming};
use super::settings::{PLAYBOOK, RELOAD, SOURCES, Settings};
use crate::blueprint::names::COMPUTE;
use crate::engine::Context;
use crate::sdk::environment::expand_home;
use crate::sdk::files::cannot;
use crate::sdk::json::{get, is_blank};
use crate::sdk::source::Content;
use crate::sdk::{Error, Result};
use crate::state::Digest;

pub const KEYS: [&str; 2] = ["ansible_ssh_private_key_file", "ansible_private_key_file"];
pub const CREDENTIALS: [&str; 8] = [
    KEYS[0],
    KEYS[1],
    "ansible_password",
    "ansible_ssh_pass",
    "ansible_ssh_password",
    "ansible_become_pass",
    "ansible_become_password",
    "ansible_sudo_pass",
];
/// A one-line `sources` that ends so is meant as a file.
const OF_FILES: [&str; 4] = [".yaml", ".yml", ".ini", "hosts"];

pub fn is_host_variable(path: &[&str], names: &[&str]) -> bool {
    matches!(path, [SOURCES | "host_config" | "run_data", .., last] if names.contains(last))
}

pub struct Inventory {
    /// A mapping, or text, as the runtime property `sources` has it.
    pub sources: Value,
    /// The part that the step's inputs do not show, and that must be compared.
    pub derived: Value,
}

/// What Ansible is given.
pub enum Form {
    Mapping(Value),
    Text(String),
    /// A file of the blueprint, with its name.
    File(String, Content),
    OnThisMachine(PathBuf),
}

impl Inventory {
    /// `None` if nothing gives one.
    pub fn of(context: &Context, settings: &Settings) -> Result<Option<Inventory>> {
        let this = context.this();
        let (given, stored) = (&settings.sources, get(&this.runtime_properties(), SOURCES).clone());
        let plain = |sources: &Value| Some(Inventory { sources: sources.clone(), derived: Value::Null });
        let is_reloaded = context.operation() == RELOAD && this.types().includes(PLAYBOOK);
        if is_reloaded && !context.call().extra_inputs.contains_key(SOURCES) && !is_blank(&stored) {
            return Ok(plain(&stored));
        }
        let reads_own = copies::reads_own_attribute(context, SOURCES);
        let alone = context.target().or(Some(this).filter(|this| this.types().includes(COMPUTE)));
        if (reads_own || is_blank(given) && alone.is_none()) && hosts::are_gathered(context) {
            let gathered = Gathered::now(context)?;
            return Ok(Some(Inventory { sources: gathered.whole(context)?, derived: gathered.alone() }));
        }
        if !is_blank(given) {
            let is_from_script = reads_own && context.target().is_none();
            return Ok(Some(Inventory {
                sources: given.clone(),
                derived: if is_from_script { given.clone() } else { Value::Null },
            }));
        }
        let Some(instance) = alone else { return Ok(plain(&stored).filter(|_| !is_blank(&stored))) };
        let (host, mut derived) = (Host::of(context, instance, Naming::default())?, json!({}));
        let mut sources = if settings.remerge_sources && context.target().is_some() { stored } else { json!({}) };
        host.add_to(&mut derived);
        host.add_to(&mut sources);
        Ok(Some(Inventory { sources, derived }))
    }

    pub fn require(context: &Context, settings: &Settings) -> Result<Inventory> {
        Inventory::of(context, settings)?.ok_or_else(|| {
            Error::fatal("the playbook has no inventory")
                .advise("give `sources`, or a `connected_to_host` relationship")
        })
    }

    /// Sets the runtime property, unless a script or a relationship has set it to this.
    pub fn store(&self, context: &Context) -> Result<()> {
        if *get(&context.this().runtime_properties(), SOURCES) == self.sources {
            return Ok(());
        }
        copies::set(context, [(SOURCES.to_string(), self.sources.clone())].into_iter().collect())
    }

    pub async fn form(&self, context: &Context) -> Result<Form> {
        let text = match &self.sources {
            Value::Object(_) => return Ok(Form::Mapping(self.sources.clone())),
            Value::String(text) => text,
            _ => return Err(Error::fatal("`sources` must be a mapping or text")),
        };
        require_file(context, text)?;
        if let Some(path) = on_this_machine(text) {
            return Ok(Form::OnThisMachine(path));
        }
        if !context.has_file(text) {
            return Ok(Form::Text(text.clone()));
        }
        let is_executable =
            context.call().files.files.get(text.trim_start_matches("./")).is_some_and(|file| file.is_executable);
        let name = Path::new(text).file_name().unwrap_or_default().to_string_lossy();
        Ok(Form::File(name.into(), Content { bytes: context.file(text).await?, is_executable }))
    }

    /// What a change to the inventory would alter, less its credentials.
    pub async fn compared(&self, context: &Context) -> Result<Value> {
        let short = |bytes: &[u8]| json!(format!("sha256:{:.8}", Digest::of(bytes)));
        Ok(match self.form(context).await? {
            Form::File(_, content) => short(&content.bytes),
            Form::OnThisMachine(path) if path.is_file() => short(&std::fs::read(&path).map_err(cannot("read", &path))?),
            _ => without_credentials(&self.derived),
        })
    }
}

fn on_this_machine(text: &str) -> Option<PathBuf> {
    Some(expand_home(text)).filter(|path| path.is_absolute() && path.exists())
}

/// A mistyped path would be taken for an inventory with one odd host.
pub fn require_file(context: &Context, text: &str) -> Result<()> {
    let is_path = !text.contains('\n') && OF_FILES.iter().any(|end| text.ends_with(end));
    if is_path && on_this_machine(text).is_none() {
        context.require_file(text).map_err(|why| Error::fatal("`sources` names no file").because(why))?;
    }
    Ok(())
}

fn without_credentials(value: &Value) -> Value {
    let Value::Object(entries) = value else { return value.clone() };
    let kept = entries.iter().filter(|(name, _)| !CREDENTIALS.contains(&name.as_str()));
    kept.map(|(name, inner)| (name.clone(), without_credentials(inner))).collect()
}
