//! `RSAKey`. A key is generated once: later changes only move it to other secrets and files.

use async_trait::async_trait;
use rsa::pkcs1::{DecodeRsaPrivateKey, EncodeRsaPrivateKey, LineEnding};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::key_file;
use super::key_settings::KeySettings;
use super::node::{self, local_path};
use crate::engine::{Context, Handler, Level, Provides, Reconciler};
use crate::sdk::Deferred::Known;
use crate::sdk::claims::{Description, Managed};
use crate::sdk::secrets::{self, Worth};
use crate::sdk::{Error, NoVerdict, Result};
use crate::state::Identity;
use crate::topology::Values;

const NOTE: &str = "key";

/// A private key as PEM, and its public key as OpenSSH writes it.
#[derive(Clone, Serialize, Deserialize)]
struct Pair {
    private: String,
    public: String,
}

impl Pair {
    fn generate(bits: usize) -> Result<Pair, Box<dyn std::error::Error>> {
        Pair::of(rsa::PrivateKey::new(&mut rand::rng(), bits)?)
    }

    fn of(key: rsa::PrivateKey) -> Result<Pair, Box<dyn std::error::Error>> {
        let public = ssh_key::PublicKey::from(ssh_key::public::RsaPublicKey::try_from(key.as_public_key())?);
        Ok(Pair { private: key.to_pkcs1_pem(LineEnding::LF)?.to_string(), public: public.to_openssh()?.trim().into() })
    }
}

/// The instance's own key, as its note keeps it.
#[derive(Serialize, Deserialize)]
struct Generated {
    pair: Pair,
    bits: usize,
}

/// The claim on a generated key, which makes an install ask before it loses the key. The key is in the note.
#[derive(Serialize, Deserialize)]
struct KeyState;

impl Managed for KeyState {
    const SCHEME: &'static str = "key:";
}

fn names_of(key_name: &str) -> [String; 2] {
    ["private", "public"].map(|half| format!("{key_name}_{half}"))
}

fn identity(context: &Context) -> Identity {
    format!("{}{}/{}", KeyState::SCHEME, context.deployment_id(), context.this().id()).into()
}

/// Puts the key in the secrets, files and runtime properties that the settings name, and in no others.
pub struct Create;

#[async_trait]
impl Handler for Create {
    async fn run(&self, context: &Context) -> Result<Value> {
        create(context).await?;
        Ok(Value::Null)
    }

    fn validate(&self, context: &Context) -> Result<()> {
        let settings = KeySettings::of(context)?;
        // A file that holds a key from the store is compared with it later.
        if settings.use_secrets_if_exist == Known(false) && !node::is_imported(context) {
            for path in [&settings.private_key_path, &settings.public_key_path] {
                if let Known(Some(path)) = path {
                    key_file::require_free(context, &local_path(path)?)?;
                }
            }
        }
        settings.validate()
    }

    fn provides(&self, context: &Context) -> Provides {
        if let Ok(settings) = KeySettings::of(context)
            && let Known(Some(name)) = &settings.key_name
            && settings.use_secret_store != Known(false)
        {
            return secrets::provides_generated(context, names_of(name));
        }
        Provides::default()
    }

    fn reconciler(&self) -> Option<&dyn Reconciler> {
        Some(&NoVerdict)
    }
}

async fn create(context: &Context) -> Result<()> {
    let settings = KeySettings::of(context)?;
    settings.validate()?;
    take_over_imported(context).await?;
    let mut shown = Values::new();
    let mut names = vec![];
    let pair = if *settings.use_secret_store.require("use_secret_store")? {
        let name = settings.name(context)?;
        let pair = store(context, &settings, &name).await?;
        let is_owner = generated(context).is_some_and(|own| own.pair.private == pair.private);
        shown.extend([("secret_key_name".into(), json!(name)), ("secrets_key_owner".into(), is_owner.into())]);
        names.extend(names_of(&name));
        pair
    } else {
        own_pair(context, settings.bits()?).await?
    };

    let mut paths = vec![];
    for (property, path, text, mode) in [
        ("private_key_path", &settings.private_key_path, &pair.private, 0o600),
        ("public_key_path", &settings.public_key_path, &pair.public, 0o644),
    ] {
        let Some(path) = path.require(property)?.as_deref().map(local_path).transpose()? else { continue };
        key_file::write(context, &path, text, mode).await?;
        shown.insert(property.into(), path.to_string_lossy().into());
        paths.push(path);
    }
    secrets::delete_all_but(context, &names).await?;
    key_file::delete_all_but(context, &paths).await?;

    if *settings.store_public_key_material.require("store_public_key_material")? != Some(false) {
        shown.insert("public_key_export".into(), pair.public.into());
    }
    if *settings.store_private_key_material.require("store_private_key_material")? {
        shown.insert("private_key_export".into(), pair.private.into());
    }
    show(context, shown)
}

/// Its files were written by Cloudify, and are left alone.
async fn take_over_imported(context: &Context) -> Result<()> {
    let stored = Value::from(context.this().runtime_properties());
    if !node::is_imported(context) || stored["secrets_key_owner"] == false {
        return Ok(());
    }
    let names = stored["secret_key_name"].as_str().map(names_of);
    let half = |at: usize, half: &str| -> Result<_> {
        let in_store = names.as_ref().map(|names| context.secret(&names[at])).transpose()?.flatten();
        let in_file = || std::fs::read_to_string(stored[format!("{half}_key_path")].as_str()?).ok();
        Ok(in_store.or_else(|| stored[format!("{half}_key_export")].as_str().map(String::from)).or_else(in_file))
    };
    if let Some((private, public)) = half(0, "private")?.zip(half(1, "public")?) {
        let settings = KeySettings::of(context)?;
        settings.validate()?;
        let bits = settings.bits()?;
        context.this().set_note(NOTE, Some(json!(Generated { pair: Pair { private, public }, bits })))?;
    }
    for name in names.iter().flatten() {
        secrets::claim(context, name, Worth::Repeatable).await?;
    }
    Ok(())
}

pub async fn delete(context: &Context) -> Result<()> {
    take_over_imported(context).await?;
    secrets::delete_all_but(context, &[]).await?;
    key_file::delete_all_but(context, &[]).await?;
    context.this().set_note(NOTE, None)?;
    context.claims::<KeyState>().release(&identity(context))?;
    show(context, Values::new())
}

fn show(context: &Context, shown: Values) -> Result<()> {
    let is_own = |name: &str| {
        ["private_key_", "public_key_", "secret_key_", "secrets_key_"].iter().any(|start| name.starts_with(start))
    };
    context.this().update_runtime_properties(|properties| {
        properties.retain(|name, _| !is_own(name));
        properties.extend(shown);
    })?;
    Ok(())
}

/// The pair that is in the secrets afterwards.
async fn store(context: &Context, settings: &KeySettings, key_name: &str) -> Result<Pair> {
    let _guard = secrets::lock(context).await?;
    let [private, public] = names_of(key_name);
    if *settings.use_secrets_if_exist.require("use_secrets_if_exist")?
        && let Some(pair) = use_stored(context, &private, &public).await?
    {
        return Ok(pair);
    }
    let pair = own_pair(context, settings.bits()?).await?;
    for (name, text) in [(&private, &pair.private), (&public, &pair.public)] {
        secrets::create(context, name, text, Worth::Repeatable, "set `use_secrets_if_exist`").await?;
    }
    Ok(pair)
}

/// Shares the pair in the secrets of these two names, if there is one.
async fn use_stored(context: &Context, private: &str, public: &str) -> Result<Option<Pair>> {
    let stored = |name: &str| -> Result<_> { Ok(context.secret(name)?.filter(|value| !value.is_empty())) };
    match (stored(private)?, stored(public)?) {
        (Some(private_text), Some(public_text)) => {
            secrets::share(context, private, Worth::Generated).await?;
            secrets::share(context, public, Worth::Repeatable).await?;
            Ok(Some(Pair { private: private_text, public: public_text }))
        }
        (Some(_), None) | (None, Some(_)) if !secrets::has_owner(context, private)? => {
            Err(Error::fatal(format!("only one of the secrets `{private}` and `{public}` exists"))
                .advise("set the other, or delete it"))
        }
        // A run was killed between the two.
        (Some(private_text), None) => {
            let pair = rsa::PrivateKey::from_pkcs1_pem(&private_text)
                .map_err(Into::into)
                .and_then(Pair::of)
                .map_err(|error| Error::fatal(format!("the secret `{private}` is not an RSA key")).because(error))?;
            secrets::share(context, private, Worth::Generated).await?;
            secrets::overwrite(context, public, &pair.public, Worth::Repeatable).await?;
            Ok(Some(pair))
        }
        (None, _) => Ok(None),
    }
}

fn generated(context: &Context) -> Option<Generated> {
    serde_json::from_value(context.this().note(NOTE)?).ok()
}

/// It is on record before it is written anywhere, so a repeated step writes the same one.
async fn own_pair(context: &Context, bits: usize) -> Result<Pair> {
    let own = match generated(context) {
        Some(own) => own,
        None => {
            let failed = |why: String| Error::fatal("cannot generate a key").because(why);
            let pair =
                tokio::task::spawn_blocking(move || Pair::generate(bits).map_err(|error| error.to_string())).await;
            let own = Generated { pair: pair.map_err(|error| failed(error.to_string()))?.map_err(failed)?, bits };
            context.this().set_note(NOTE, Some(json!(own)))?;
            own
        }
    };
    context.mask().learn(&own.pair.private);
    let description = Description { holds_data: true, ..Description::named("a generated key") };
    context.claims().record(&identity(context), &KeyState, description).await?;
    if own.bits != bits {
        let node = context.this().node();
        context.log(Level::Warning, format!("the key keeps its {} bits; `--replace {node}` makes another", own.bits));
    }
    Ok(own.pair)
}
