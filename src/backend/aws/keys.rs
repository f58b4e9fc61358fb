//! The private half of a key pair that AWS generates. AWS gives it once, in the reply to the creation.

use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::current;
use super::held::{Held, Made};
use super::kinds::{KEY_PAIR, Kind};
use super::node::Node;
use super::values::{fields, get, text};
use crate::engine::{Failure, Level, NodeInstance, Result};
use crate::sdk::environment::expand_home;
use crate::state::Identity;
use crate::topology::Values;

pub const PUBLIC_KEY: &str = "PublicKeyMaterial";
const NOTE: &str = "aws_private_key";

/// Whether the resource is of no use if the reply to its creation was lost.
pub fn is_only_in_reply(kind: &Kind, parameters: &Values) -> bool {
    *kind == KEY_PAIR && !parameters.contains_key(PUBLIC_KEY)
}

pub fn remember(node: &Node, reply: &Value) -> Result<()> {
    let Some(key) = text(&reply["KeyMaterial"]) else { return Ok(()) };
    node.context.mask().learn(&key);
    node.this().set_note(NOTE, Some(key.into()))
}

fn remembered(instance: &NodeInstance) -> Option<String> {
    text(&instance.note(NOTE)?)
}

pub fn secret_name(node: &Node) -> Option<String> {
    let name = || text(&node.properties["secret_name"]).or_else(|| Some(current::key_name(node)));
    node.is_set("create_secret").then(name).flatten()
}

fn path_in(value: &Value) -> Option<PathBuf> {
    std::path::absolute(expand_home(text(value)?)).ok()
}

/// Where the blueprint wants the key, unless something else is there.
fn destination(node: &Node) -> Result<Option<(Identity, Held)>> {
    let (name, held, is_taken) = match (path_in(&node.properties["private_key_path"]), secret_name(node)) {
        (Some(path), _) => {
            (format!("file {}", path.display()), Held::KeyFile(path.clone()), path.symlink_metadata().is_ok())
        }
        (_, Some(name)) => {
            let is_taken = node.context.secret(&name)?.is_some() && !node.is_set("update_existing_secret");
            (format!("secret `{name}`"), Held::Secret(name), is_taken)
        }
        _ => return Ok(None),
    };
    let identity = format!("aws:private key in {name}").as_str().into();
    if is_taken && !node.this().resources().contains_key(&identity) {
        return Err(Failure::Fatal(format!("the {name} exists already, and ctl does not write a private key over it")));
    }
    Ok(Some((identity, held)))
}

pub fn reserve(node: &Node) -> Result<()> {
    let is_generated =
        !node.is_external() && !node.is_imported() && !current::parameters(node).contains_key(PUBLIC_KEY);
    if is_generated && Made::on_record(node, &KEY_PAIR).is_none() { destination(node).map(drop) } else { Ok(()) }
}

pub async fn store(node: &Node) -> Result<()> {
    let Some(key) = remembered(node.this()) else { return Ok(()) };
    if node.is_set("store_in_runtime_properties") {
        let mut response = fields(&node.stored("create_response"));
        response.insert("KeyMaterial".into(), key.as_str().into());
        node.publish(json!({"create_response": response}))?;
    }
    let destination = destination(node)?;
    if let Some((identity, held)) = &destination {
        node.context.claim(identity, held.described(identity.as_str().trim_start_matches("aws:").into())).await?;
        match held {
            Held::KeyFile(path) if !holds(path, &key) => write(path, &key).map_err(|error| {
                Failure::Fatal(format!("cannot write the private key to {}: {error}", path.display()))
            })?,
            Held::Secret(name) => node.context.set_secret(name, Some(&key)).await?,
            _ => {}
        }
    }
    discard(node, destination.map(|(identity, _)| identity)).await
}

/// Removes the node's copies of the key, but for `kept`. One that holds something else by now stays.
pub async fn discard(node: &Node, kept: Option<Identity>) -> Result<()> {
    let key = remembered(node.this()).unwrap_or_default();
    for (identity, held) in Held::by(node.this()).filter(|(identity, _)| Some(identity) != kept.as_ref()) {
        match held {
            Held::Made(_) | Held::Joined(_) => continue,
            Held::KeyFile(path) if holds(&path, &key) => std::fs::remove_file(&path)
                .map_err(|error| Failure::Fatal(format!("cannot remove {}: {error}", path.display())))?,
            Held::KeyFile(path) if path.exists() => {
                node.context
                    .log(Level::Warning, format!("keeping {}: it is no longer the key that ctl wrote", path.display()));
            }
            Held::Secret(name) if node.context.secret(&name)?.as_ref() == Some(&key) => {
                node.context.set_secret(&name, None).await?;
            }
            Held::KeyFile(_) | Held::Secret(_) => {}
        }
        node.context.release(&identity)?;
    }
    Ok(())
}

fn holds(path: &Path, key: &str) -> bool {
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
pub fn of_machine(node: &Node) -> Result<String> {
    let mut given = vec![node.inputs["private_key_path"].clone()];
    for related in node.this().relationships() {
        given.push(remembered(&related.target).into());
        if related.target.types().includes(crate::standard!("aws.nodes.KeyPair")) {
            given.push(get(&related.target.properties()?, "private_key_path").clone());
        }
    }
    given.push(node.properties["agent_config"]["key"].clone());
    let given = given.iter().find_map(text).ok_or_else(|| {
        Failure::Fatal(
            "`use_password` needs a private key: relate the VM to a key pair, or set `agent_config.key`".into(),
        )
    })?;
    let Some(path) = path_in(&given.as_str().into()).filter(|_| !given.contains("PRIVATE KEY")) else {
        return Ok(given);
    };
    std::fs::read_to_string(&path).map_err(|error| Failure::Fatal(format!("cannot read {}: {error}", path.display())))
}
