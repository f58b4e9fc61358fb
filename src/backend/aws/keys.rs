//! The private half of a key pair that AWS generates. AWS gives it once, in the reply to the creation.

use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::context::AwsContext;
use super::current;
use super::kinds::{KEY_PAIR, Kind};
use super::state::{ClaimState, ResourceState, identity_of};
use crate::engine::{Level, NodeInstance};
use crate::sdk::claims::{Claimed, Description};
use crate::sdk::environment::expand_home;
use crate::sdk::json::{fields, get, text};
use crate::sdk::{Error, Result};
use crate::state::Identity;
use crate::topology::Values;

pub const PUBLIC_KEY: &str = "PublicKeyMaterial";
const NOTE: &str = "aws_private_key";

/// Whether the resource is of no use if the reply to its creation was lost.
pub fn is_only_in_reply(kind: &Kind, parameters: &Values) -> bool {
    *kind == KEY_PAIR && !parameters.contains_key(PUBLIC_KEY)
}

pub fn remember(aws: &AwsContext, reply: &Value) -> Result<()> {
    let Some(key) = text(&reply["KeyMaterial"]) else { return Ok(()) };
    aws.context.mask().learn(&key);
    Ok(aws.this().set_note(NOTE, Some(key.into()))?)
}

fn remembered(instance: &NodeInstance) -> Option<String> {
    text(&instance.note(NOTE)?)
}

pub fn secret_name(aws: &AwsContext) -> Option<String> {
    if !aws.is_set("create_secret") {
        return None;
    }
    Some(text(&aws.properties["secret_name"]).unwrap_or_else(|| current::key_name(aws)))
}

fn path_in(value: &Value) -> Option<PathBuf> {
    std::path::absolute(expand_home(text(value)?)).ok()
}

/// A file or a secret in which to keep the private key.
struct Destination {
    /// For people, as ``secret `shop` ``.
    name: String,
    state: ClaimState,
    /// Something is there already, which ctl may write over only if it is the node's own.
    is_taken: bool,
}

impl Destination {
    fn description(&self) -> Description {
        Description::named(format!("private key in {}", self.name))
    }

    fn identity(&self) -> Identity {
        identity_of(self.description().name)
    }
}

/// Where the blueprint wants the key. Fails if something else is there.
fn destination(aws: &AwsContext) -> Result<Option<Destination>> {
    let destination = if let Some(path) = path_in(&aws.properties["private_key_path"]) {
        Destination {
            name: format!("file {}", path.display()),
            is_taken: path.symlink_metadata().is_ok(),
            state: ClaimState::KeyFile(path),
        }
    } else if let Some(name) = secret_name(aws) {
        Destination {
            name: format!("secret `{name}`"),
            is_taken: aws.context.secret(&name)?.is_some() && !aws.is_set("update_existing_secret"),
            state: ClaimState::Secret(name),
        }
    } else {
        return Ok(None);
    };
    if destination.is_taken && aws.claims().get(&destination.identity())?.is_none() {
        let name = &destination.name;
        return Err(Error::fatal(format!("the {name} exists already, and ctl does not write a private key over it")));
    }
    Ok(Some(destination))
}

pub fn reserve(aws: &AwsContext) -> Result<()> {
    let is_generated = !aws.is_external() && !aws.is_imported() && !current::parameters(aws).contains_key(PUBLIC_KEY);
    if is_generated && ResourceState::on_record(aws, &KEY_PAIR)?.is_none() {
        destination(aws)?;
    }
    Ok(())
}

pub async fn store(aws: &AwsContext) -> Result<()> {
    let Some(key) = remembered(aws.this()) else { return Ok(()) };
    if aws.is_set("store_in_runtime_properties") {
        let mut response = fields(&aws.stored("create_response"));
        response.insert("KeyMaterial".into(), key.as_str().into());
        aws.publish(json!({"create_response": response}))?;
    }
    let Some(destination) = destination(aws)? else { return discard(aws, None).await };
    let identity = destination.identity();
    let stored = match &destination.state {
        ClaimState::KeyFile(path) if path.to_str().is_none() => &ClaimState::UnnamedKeyFile,
        state => state,
    };
    aws.claims().record(&identity, stored, destination.description()).await?;
    match &destination.state {
        ClaimState::KeyFile(path) if !has_key(path, &key) => write(path, &key).map_err(|error| {
            Error::fatal(format!("cannot write the private key to {}", path.display())).because(error)
        })?,
        ClaimState::Secret(name) => aws.context.set_secret(name, Some(&key)).await?,
        _ => {}
    }
    discard(aws, Some(&identity)).await
}

/// Removes the node's copies of the key, but for `kept`. One that holds something else by now stays.
pub async fn discard(aws: &AwsContext, kept: Option<&Identity>) -> Result<()> {
    let key = remembered(aws.this()).unwrap_or_default();
    for Claimed { identity, state } in aws.claims().all()? {
        if kept == Some(&identity) {
            continue;
        }
        match state {
            ClaimState::Resource(_) | ClaimState::Link(_) | ClaimState::UnnamedKeyFile => continue,
            ClaimState::KeyFile(path) if has_key(&path, &key) => std::fs::remove_file(&path)
                .map_err(|error| Error::fatal(format!("cannot remove {}", path.display())).because(error))?,
            ClaimState::KeyFile(path) if path.exists() => {
                aws.context
                    .log(Level::Warning, format!("keeping {}: it is no longer the key that ctl wrote", path.display()));
            }
            ClaimState::Secret(name) if aws.context.secret(&name)?.as_ref() == Some(&key) => {
                aws.context.set_secret(&name, None).await?;
            }
            ClaimState::KeyFile(_) | ClaimState::Secret(_) => {}
        }
        aws.claims().release(&identity)?;
    }
    Ok(())
}

fn has_key(path: &Path, key: &str) -> bool {
    std::fs::read_to_string(path).is_ok_and(|text| text == key)
}

/// Whole or not at all, readable by its owner alone, and never over another file.
fn write(path: &Path, key: &str) -> std::io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(key.as_bytes())?;
    file.persist_noclobber(path)?.sync_all()
}

/// The private key of a VM: the one that its operation names, that of its key pair, or its agent's.
pub fn of_machine(aws: &AwsContext) -> Result<String> {
    let mut given = vec![aws.inputs["private_key_path"].clone()];
    for related in aws.this().relationships() {
        given.push(remembered(&related.target).into());
        if related.target.types().includes(crate::standard!("aws.nodes.KeyPair")) {
            given.push(get(&related.target.properties()?, "private_key_path").clone());
        }
    }
    given.push(aws.properties["agent_config"]["key"].clone());
    let given = given.iter().find_map(text).ok_or_else(|| {
        Error::fatal("`use_password` needs a private key: relate the VM to a key pair, or set `agent_config.key`")
    })?;
    if given.contains("PRIVATE KEY") {
        return Ok(given);
    }
    let Some(path) = path_in(&given.as_str().into()) else { return Ok(given) };
    std::fs::read_to_string(&path)
        .map_err(|error| Error::fatal(format!("cannot read {}", path.display())).because(error))
}
