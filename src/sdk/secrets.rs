//! Secrets that an instance makes, and that go with their last owner.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::claims::{Description, Managed};
use super::{Error, Result};
use crate::engine::{Context, Level, Provides, ResourceGuard};
use crate::state::Identity;
use crate::topology::python;

/// Whether an install must ask before it deletes the secret.
#[derive(Clone, Copy, PartialEq)]
pub enum Worth {
    Repeatable,
    Generated,
}

/// A secret's identity is all that is needed to find it again.
#[derive(Serialize, Deserialize)]
struct SecretState;

impl Managed for SecretState {
    const SCHEME: &'static str = "secret:";
}

fn identity(name: &str) -> Identity {
    format!("{}{name}", SecretState::SCHEME).into()
}

/// Maps and lists are stored as JSON, and the rest as Python prints it.
pub fn text(value: &Value) -> String {
    match value {
        Value::Array(_) | Value::Object(_) => python::json(value),
        scalar => python::display(scalar),
    }
}

/// For a step that stores these values under these names.
pub(crate) fn provides(context: &Context, values: impl IntoIterator<Item = (String, String)>) -> Provides {
    let mut provides = Provides::default();
    for (name, value) in values {
        if context.secret(&name).ok().flatten() != Some(value) {
            provides.changed_secrets.push(name.clone());
        }
        provides.secrets.push(name);
    }
    provides
}

/// For a step that makes up a value once, and keeps it under these names.
pub(crate) fn provides_generated(context: &Context, names: impl IntoIterator<Item = String>) -> Provides {
    let secrets: Vec<_> = names.into_iter().collect();
    let is_new = |name: &&String| !is_claimed(context, name).unwrap_or(false);
    Provides { changed_secrets: secrets.iter().filter(is_new).cloned().collect(), secrets }
}

/// Take it around looking for a secret and making it, since nodes that run at once may name the same one.
/// It is one lock for all secrets, as a step may need several.
pub(crate) async fn lock(context: &Context) -> Result<ResourceGuard> {
    Ok(context.lock("secrets".into()).await?)
}

/// The names of those that the instance claims, oldest first.
pub(crate) fn claimed(context: &Context) -> Result<Vec<String>> {
    let claims = context.claims::<SecretState>().all()?;
    let names = claims.iter().filter_map(|claimed| claimed.identity.as_str().strip_prefix(SecretState::SCHEME));
    Ok(names.map(String::from).collect())
}

fn is_claimed(context: &Context, name: &str) -> Result<bool> {
    Ok(context.claims::<SecretState>().get(&identity(name))?.is_some())
}

fn has_other_owner(context: &Context, name: &str) -> Result<bool> {
    Ok(context.claims::<SecretState>().other_owner(&identity(name))?.is_some())
}

/// Whether an instance of any deployment made it, and not the user.
pub(crate) fn has_owner(context: &Context, name: &str) -> Result<bool> {
    Ok(is_claimed(context, name)? || has_other_owner(context, name)?)
}

/// Whether it exists, and this instance has no claim on it.
fn is_foreign(context: &Context, name: &str) -> Result<bool> {
    Ok(!is_claimed(context, name)? && context.secret_names()?.iter().any(|stored| stored == name))
}

pub(crate) async fn claim(context: &Context, name: &str, worth: Worth) -> Result<()> {
    let description =
        Description { holds_data: worth == Worth::Generated, ..Description::named(format!("secret {name}")) };
    context.claims().record(&identity(name), &SecretState, description).await
}

/// For a secret that is used as it is. One that another instance made stays until both are gone,
/// and one that the user set is never deleted.
pub(crate) async fn share(context: &Context, name: &str, worth: Worth) -> Result<()> {
    if has_other_owner(context, name)? {
        claim(context, name, worth).await?;
    }
    Ok(())
}

/// Never overwrites what the instance does not own. `otherwise` ends the advice of that refusal.
pub(crate) async fn create(context: &Context, name: &str, value: &str, worth: Worth, otherwise: &str) -> Result<()> {
    if !is_foreign(context, name)? {
        return overwrite(context, name, value, worth).await;
    }
    if context.secret(name)?.as_deref() == Some(value) {
        return share(context, name, worth).await;
    }
    Err(Error::fatal(format!("the secret `{name}` exists already"))
        .advise(format!("remove it with `ctl secrets delete {name}`, or {otherwise}")))
}

pub(crate) async fn overwrite(context: &Context, name: &str, value: &str, worth: Worth) -> Result<()> {
    if is_foreign(context, name)? {
        context.log(Level::Info, format!("adopting the secret `{name}`, which exists already"));
    }
    claim(context, name, worth).await?;
    Ok(context.set_secret(name, Some(value)).await?)
}

/// Deletes the secrets that the instance claims, but for `kept`, the newest first. It asks for no consent,
/// since a generated value that leaves one name has been stored under another.
pub(crate) async fn delete_all_but(context: &Context, kept: &[String]) -> Result<()> {
    for name in claimed(context)?.iter().rev() {
        if !kept.contains(name) {
            let delete = async { Ok(context.set_secret(name, None).await?) };
            context.claims::<SecretState>().remove(&identity(name), delete).await?;
        }
    }
    Ok(())
}

/// Drops the claims on them, and leaves them in the store.
pub(crate) fn release_all_but(context: &Context, kept: &[String]) -> Result<()> {
    for name in claimed(context)? {
        if !kept.contains(&name) {
            context.claims::<SecretState>().release(&identity(&name))?;
        }
    }
    Ok(())
}
