//! SSH key pairs, which are local, and how their public halves reach a machine's `ssh_keys`.

use std::io::Write;
use std::path::Path;

use serde_json::{Value, json};
use ssh_key::PrivateKey;
use ssh_key::private::RsaKeypair;

use crate::backend::gcp::context::{GcpContext, store, stored};
use crate::engine::{Context, Level, NodeInstance};
use crate::sdk::environment::expand_home;
use crate::sdk::json::items;
use crate::sdk::{Error, Result};
use crate::state::Digest;

const BITS: usize = 2048;

pub async fn create(gcp: &GcpContext) -> Result<()> {
    let (private, public) = if gcp.is_external() {
        let read = async |input| -> Result<String> { Ok(gcp.context.text_file(&gcp.required(input)?).await?) };
        (read("private_key_path").await?, read("public_key_path").await?)
    } else {
        gcp.required("user")?;
        let private = match gcp.input("private_key_path") {
            Some(path) => key_in(gcp, &expand_home(path)).await?,
            None => own_key(gcp).await?,
        };
        let key = russh::keys::decode_secret_key(&private, None).map_err(|why| {
            Error::fatal("the file at `private_key_path` is not a usable key, and was left alone").because(why)
        })?;
        let public = key.public_key().to_openssh().map_err(|why| Error::fatal(why.to_string()))?;
        (private, public)
    };
    store(gcp.this(), &json!({"user": gcp.input("user"), "gcp_private_key": private, "gcp_public_key": public}))
}

/// The instance's key, made at the first call.
async fn own_key(gcp: &GcpContext) -> Result<String> {
    if let Value::String(key) = gcp.stored("gcp_private_key") {
        return Ok(key);
    }
    let generate = || -> std::result::Result<String, Box<dyn std::error::Error + Send + Sync>> {
        let mut pem = Vec::new();
        russh::keys::encode_pkcs8_pem(&PrivateKey::from(RsaKeypair::random(&mut rand::rng(), BITS)?), &mut pem)?;
        Ok(String::from_utf8(pem)?.replace('\r', "").replace("\n\n", "\n"))
    };
    let key = tokio::task::spawn_blocking(generate).await.unwrap_or_else(|why| Err(why.into()));
    key.map_err(|why| Error::fatal("cannot generate a key").because(why))
}

/// A key that is there may open other machines, so only `--replace` overwrites it, and only if ctl wrote it.
async fn key_in(gcp: &GcpContext, path: &Path) -> Result<String> {
    let (context, note) = (&gcp.context, format!("gcp key {}", path.display()));
    let trouble = |why: std::io::Error| Error::fatal(path.display().to_string()).because(why);
    let digest = |key: &str| Some(Digest::of(key.as_bytes()).as_str().into());
    match std::fs::read_to_string(path) {
        Ok(key) if context.deployment_note(&note) != digest(&key) => {
            context.log(Level::Info, format!("using the key that is already in {}", path.display()));
            return Ok(key);
        }
        Ok(key) if !context.settings().replace.contains(gcp.this().node()) => return Ok(key),
        Err(why) if why.kind() != std::io::ErrorKind::NotFound => return Err(trouble(why)),
        _ => {}
    }
    let key = own_key(gcp).await?;
    context.set_deployment_note(&note, digest(&key)).await?;
    write_privately(path, &key).map_err(trouble)?;
    Ok(key)
}

/// Whole or not at all, with mode 0600.
fn write_privately(path: &Path, contents: &str) -> std::io::Result<()> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().unwrap_or(&path);
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(contents.as_bytes())?;
    file.persist(&path).map(drop).map_err(|error| error.error)
}

fn target(context: &Context) -> Result<&NodeInstance> {
    context.target().ok_or_else(|| Error::fatal(format!("`{}` is for a relationship", context.task())))
}

/// Lets the target's key into the source.
pub fn authorize(context: &Context) -> Result<()> {
    let pair = target(context)?;
    let (Value::String(public), Value::String(user)) = (stored(pair, "gcp_public_key"), stored(pair, "user")) else {
        return Err(Error::fatal(format!("`{}` has no public key or no `user`", pair.node())));
    };
    let key = public.split_whitespace().take(2).collect::<Vec<_>>().join(" ");
    let line = Value::from(format!("{user}:{key} {user}"));
    Ok(context.this().update_runtime_properties(|properties| {
        let keys = properties.entry("ssh_keys").or_insert(Value::Null);
        *keys = items(keys).iter().filter(|other| **other != line).chain([&line]).cloned().collect();
    })?)
}

pub fn inherit(context: &Context) -> Result<()> {
    store(context.this(), &json!({"ssh_keys": items(&stored(target(context)?, "ssh_keys"))}))
}
