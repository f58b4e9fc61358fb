//! `RSAKey`. A key is generated once: later changes only move it to other secrets and files.

use rsa::pkcs1::{DecodeRsaPrivateKey, EncodeRsaPrivateKey, LineEnding};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{key_file, local_path, resource_configs};
use crate::engine::{Context, Failure, Level, Result, decode};
use crate::sdk::secrets::{self, Worth};
use crate::state::{Identity, Resource};
use crate::topology::{Values, has_calls};

const NOTE: &str = "key";
const BITS: std::ops::RangeInclusive<usize> = 1024..=8192;
/// The published definitions give this default, which on a laptop is the user's own key.
const PERSONAL_KEY: &str = "~/.ssh/id_rsa.pub";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Settings {
    key_name: Option<String>,
    algorithm: Option<String>,
    bits: Option<usize>,
    openssh_format: Option<bool>,
    private_key_path: Option<String>,
    public_key_path: Option<String>,
    use_secret_store: bool,
    use_secrets_if_exist: bool,
    store_public_key_material: Option<bool>,
    store_private_key_material: bool,
}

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

#[derive(Serialize, Deserialize)]
struct Generated {
    pair: Pair,
    bits: usize,
}

/// The settings from all their places, as one mapping.
fn written(context: &Context) -> Result<Values> {
    let properties = context.this().properties()?;
    let mut given =
        resource_configs(context, &properties).into_iter().rfind(|config| !config.is_empty()).unwrap_or_default();
    let switches = properties.iter().chain(context.inputs());
    for (name, value) in switches.filter(|(name, _)| name.starts_with("use_secret") || name.starts_with("store_")) {
        if given.get(name) != Some(&Value::Bool(true)) {
            given.insert(name.clone(), value.clone());
        }
    }
    given.retain(|name, value| !value.is_null() && value != "" && (name != "public_key_path" || value != PERSONAL_KEY));
    Ok(given)
}

impl Settings {
    fn read(written: Values) -> Result<Settings> {
        let settings: Settings = decode("the key's settings", &written.into())?;
        let is_kept = settings.private_key_path.is_some() || settings.store_private_key_material;
        let problem = match &settings {
            Settings { algorithm: Some(other), .. } if other != "RSA" => format!("`algorithm` must be RSA, not {other}"),
            Settings { openssh_format: Some(false), .. } => "`openssh_format` must be true".into(),
            _ if !BITS.contains(&settings.bits()) => format!("`bits` must be from {} to {}", BITS.start(), BITS.end()),
            Settings { use_secret_store: false, use_secrets_if_exist: true, .. } => {
                "`use_secrets_if_exist` needs `use_secret_store`".into()
            }
            Settings { use_secret_store: false, .. } if !is_kept => {
                "the private key would be lost: set `use_secret_store`, `private_key_path` or `store_private_key_material`".into()
            }
            _ => return Ok(settings),
        };
        Err(Failure::Fatal(problem))
    }

    fn bits(&self) -> usize {
        self.bits.unwrap_or(2048)
    }

    fn name(&self, context: &Context) -> String {
        self.key_name.clone().unwrap_or_else(|| format!("{}-{}", context.deployment_id(), context.this().id()))
    }
}

fn names_of(key_name: &str) -> [String; 2] {
    ["private", "public"].map(|half| format!("{key_name}_{half}"))
}

fn identity(context: &Context) -> Identity {
    format!("key:{}/{}", context.deployment_id(), context.this().id()).into()
}

pub fn secret_names(context: &Context) -> Result<Vec<String>> {
    let written = Value::from(written(context)?);
    let name = written["key_name"].as_str().filter(|_| written["use_secret_store"] != false);
    Ok(name.into_iter().flat_map(names_of).collect())
}

pub fn check(context: &Context) -> Result<()> {
    let written = written(context)?;
    for path in ["private_key_path", "public_key_path"].iter().filter_map(|name| written.get(*name)?.as_str()) {
        // A file that holds a key from the store is compared with it later.
        if written.get("use_secrets_if_exist") == Some(&Value::Bool(false)) && !super::is_imported(context) {
            key_file::check(context, &local_path(path)?)?;
        }
    }
    if written.values().any(has_calls) { Ok(()) } else { Settings::read(written).map(drop) }
}

pub async fn create(context: &Context) -> Result<()> {
    let settings = Settings::read(written(context)?)?;
    take_over_imported(context).await?;
    let mut shown = Values::new();
    let mut names = vec![];
    let pair = if settings.use_secret_store {
        let name = settings.name(context);
        let pair = store(context, &settings, &name).await?;
        let is_owner = generated(context).is_some_and(|own| own.pair.private == pair.private);
        shown.extend([("secret_key_name".into(), json!(name)), ("secrets_key_owner".into(), is_owner.into())]);
        names.extend(names_of(&name));
        pair
    } else {
        own_pair(context, settings.bits()).await?
    };

    let mut paths = vec![];
    for (property, path, text, mode) in [
        ("private_key_path", &settings.private_key_path, &pair.private, 0o600),
        ("public_key_path", &settings.public_key_path, &pair.public, 0o644),
    ] {
        let Some(path) = path.as_deref().map(local_path).transpose()? else { continue };
        key_file::write(context, &path, text, mode).await?;
        shown.insert(property.into(), path.to_string_lossy().into());
        paths.push(path);
    }
    secrets::delete_all_but(context, &names).await?;
    key_file::delete_all_but(context, &paths).await?;

    if settings.store_public_key_material != Some(false) {
        shown.insert("public_key_export".into(), pair.public.into());
    }
    if settings.store_private_key_material {
        shown.insert("private_key_export".into(), pair.private.into());
    }
    show(context, shown)
}

/// Its files were written by Cloudify, and are left alone.
async fn take_over_imported(context: &Context) -> Result<()> {
    let stored = Value::from(context.this().runtime_properties());
    if !super::is_imported(context) || stored["secrets_key_owner"] == false {
        return Ok(());
    }
    let names = stored["secret_key_name"].as_str().map(names_of);
    let half = |at: usize, half: &str| -> Result<_> {
        let in_store = names.as_ref().map(|names| context.secret(&names[at])).transpose()?.flatten();
        let in_file = || std::fs::read_to_string(stored[format!("{half}_key_path")].as_str()?).ok();
        Ok(in_store.or_else(|| stored[format!("{half}_key_export")].as_str().map(String::from)).or_else(in_file))
    };
    if let Some((private, public)) = half(0, "private")?.zip(half(1, "public")?) {
        let bits = Settings::read(written(context)?)?.bits();
        context.this().set_note(NOTE, Some(json!(Generated { pair: Pair { private, public }, bits })))?;
    }
    for name in names.iter().flatten() {
        secrets::hold(context, name, Worth::Repeatable).await?;
    }
    Ok(())
}

pub async fn delete(context: &Context) -> Result<()> {
    take_over_imported(context).await?;
    secrets::delete_all_but(context, &[]).await?;
    key_file::delete_all_but(context, &[]).await?;
    context.this().set_note(NOTE, None)?;
    context.release(&identity(context))?;
    show(context, Values::new())
}

fn show(context: &Context, shown: Values) -> Result<()> {
    let is_own = |name: &str| {
        ["private_key_", "public_key_", "secret_key_", "secrets_key_"].iter().any(|start| name.starts_with(start))
    };
    context.this().update_runtime_properties(|properties| {
        properties.retain(|name, _| !is_own(name));
        properties.extend(shown);
    })
}

/// The pair that is in the secrets afterwards.
async fn store(context: &Context, settings: &Settings, key_name: &str) -> Result<Pair> {
    let _turn = secrets::TURN.lock().await;
    let [private, public] = names_of(key_name);
    let stored = |name: &str| -> Result<_> { Ok(context.secret(name)?.filter(|value| !value.is_empty())) };
    match (stored(&private)?, stored(&public)?) {
        _ if !settings.use_secrets_if_exist => {}
        (Some(private_text), Some(public_text)) => {
            secrets::share(context, &private, Worth::Generated).await?;
            secrets::share(context, &public, Worth::Repeatable).await?;
            return Ok(Pair { private: private_text, public: public_text });
        }
        // A run was killed between the two.
        (Some(private_text), None) if secrets::has_holder(context, &private)? => {
            let unusable = |error| Failure::Fatal(format!("the secret `{private}` is not an RSA key: {error}"));
            let pair = rsa::PrivateKey::from_pkcs1_pem(&private_text)
                .map_err(Into::into)
                .and_then(Pair::of)
                .map_err(unusable)?;
            secrets::share(context, &private, Worth::Generated).await?;
            secrets::overwrite(context, &public, &pair.public, Worth::Repeatable).await?;
            return Ok(pair);
        }
        (Some(_), None) | (None, Some(_)) if !secrets::has_holder(context, &private)? => {
            return Err(Failure::Fatal(format!(
                "only one of the secrets `{private}` and `{public}` exists; set the other, or delete it"
            )));
        }
        _ => {}
    }
    let pair = own_pair(context, settings.bits()).await?;
    for (name, text) in [(&private, &pair.private), (&public, &pair.public)] {
        secrets::create(context, name, text, Worth::Repeatable, "set `use_secrets_if_exist`").await?;
    }
    Ok(pair)
}

fn generated(context: &Context) -> Option<Generated> {
    serde_json::from_value(context.this().note(NOTE)?).ok()
}

/// It is on record before it is written anywhere, so a repeated step writes the same one.
async fn own_pair(context: &Context, bits: usize) -> Result<Pair> {
    let own = match generated(context) {
        Some(own) => own,
        None => {
            let failed = |why: String| Failure::Fatal(format!("cannot generate a key: {why}"));
            let pair =
                tokio::task::spawn_blocking(move || Pair::generate(bits).map_err(|error| error.to_string())).await;
            let own = Generated { pair: pair.map_err(|error| failed(error.to_string()))?.map_err(failed)?, bits };
            context.this().set_note(NOTE, Some(json!(own)))?;
            own
        }
    };
    context.mask().learn(&own.pair.private);
    let resource = Resource { description: "a generated key".into(), holds_data: true, ..Resource::default() };
    context.claim(&identity(context), resource).await?;
    if own.bits != bits {
        let node = context.this().node();
        context.log(Level::Warning, format!("the key keeps its {} bits; `--replace {node}` makes another", own.bits));
    }
    Ok(own.pair)
}
