//! Secrets that an instance makes, and that go with their last holder.

use serde_json::Value;

use crate::engine::{Context, Failure, Level, Result};
use crate::state::{Identity, Resource};
use crate::topology::python;

const KIND: &str = "secret:";

/// Taken around looking for a secret and making it, since nodes that run at once may name the same one.
pub static TURN: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

/// Whether an install must ask before it deletes the secret.
#[derive(Clone, Copy, PartialEq)]
pub enum Worth {
    Repeatable,
    Generated,
}

fn identity(name: &str) -> Identity {
    format!("{KIND}{name}").into()
}

/// Maps and lists are stored as JSON, and the rest as Python prints it.
pub fn text(value: &Value) -> String {
    match value {
        Value::Array(_) | Value::Object(_) => python::json(value),
        scalar => python::display(scalar),
    }
}

/// The names of those that the instance holds.
pub fn held(context: &Context) -> Vec<String> {
    let name = |identity: &Identity| identity.as_str().strip_prefix(KIND).map(String::from);
    context.this().resources().keys().filter_map(name).collect()
}

fn holds(context: &Context, name: &str) -> bool {
    context.this().record().resources.contains_key(&identity(name))
}

/// Whether an instance of any deployment made it, and not the user.
pub fn has_holder(context: &Context, name: &str) -> Result<bool> {
    Ok(holds(context, name) || !context.other_owners(&identity(name))?.is_empty())
}

fn is_foreign(context: &Context, name: &str) -> Result<bool> {
    Ok(!holds(context, name) && context.secret_names()?.iter().any(|stored| stored == name))
}

pub async fn hold(context: &Context, name: &str, worth: Worth) -> Result<()> {
    let (description, holds_data) = (format!("secret {name}"), worth == Worth::Generated);
    context.claim(&identity(name), Resource { description, holds_data, ..Resource::default() }).await
}

/// For a secret that is used as it is. One that another instance made stays until both are gone,
/// and one that the user set is never deleted.
pub async fn share(context: &Context, name: &str, worth: Worth) -> Result<()> {
    if context.other_owners(&identity(name))?.is_empty() { Ok(()) } else { hold(context, name, worth).await }
}

/// Never overwrites what the instance does not hold. `otherwise` ends the message of that refusal.
pub async fn create(context: &Context, name: &str, value: &str, worth: Worth, otherwise: &str) -> Result<()> {
    match is_foreign(context, name)? {
        false => overwrite(context, name, value, worth).await,
        true if context.secret(name)?.as_deref() == Some(value) => share(context, name, worth).await,
        true => Err(Failure::Fatal(format!(
            "the secret `{name}` exists already; remove it with `ctl secrets delete {name}`, or {otherwise}"
        ))),
    }
}

pub async fn overwrite(context: &Context, name: &str, value: &str, worth: Worth) -> Result<()> {
    if is_foreign(context, name)? {
        context.log(Level::Info, format!("adopting the secret `{name}`, which exists already"));
    }
    hold(context, name, worth).await?;
    context.set_secret(name, Some(value)).await
}

/// Deletes the secrets that the instance holds, but for `kept`, the newest first.
pub async fn delete_all_but(context: &Context, kept: &[String]) -> Result<()> {
    for name in held(context).iter().rev().filter(|name| !kept.contains(name)) {
        if !context.leave_to_others(&identity(name)).await? {
            context.set_secret(name, None).await?;
            context.release(&identity(name))?;
        }
    }
    Ok(())
}

/// Lets go of them, and leaves them in the store.
pub fn release_all_but(context: &Context, kept: &[String]) -> Result<()> {
    held(context).iter().filter(|name| !kept.contains(name)).try_for_each(|name| context.release(&identity(name)))
}
