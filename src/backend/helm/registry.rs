//! The Registry node: a login to an OCI registry.

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::flags::{self, Flags};
use super::program::{Program, says};
use super::{binary, files, properties, steps, user};
use crate::engine::{Context, Handler, Reconciler, ResourceGuard};
use crate::sdk::{Error, NoVerdict, Result};
use crate::topology::Values;
use crate::topology::python::is_truthy;
use crate::workflow::operation;

const TYPE: &str = crate::standard!("nodes.helm.Registry");
/// Where newer and older versions keep logins, within a home.
const LOGINS: [&str; 2] = ["config/registry/config.json", "config/registry.json"];
/// The note of the host that the instance logged in to.
const LOGGED_IN: &str = "helm.registry";

#[derive(Deserialize)]
struct Properties {
    resource_config: Registry,
}

/// A registry, and the flags that log in to it.
#[derive(Deserialize)]
pub struct Registry {
    #[serde(default, deserialize_with = "flags::word")]
    pub host: String,
    #[serde(default)]
    pub flags: Flags,
}

/// Helm 4 takes neither a scheme nor a path.
fn host_of(address: &str) -> &str {
    address.split_once("://").map_or(address, |(_, rest)| rest).split('/').next().unwrap_or_default()
}

impl Registry {
    fn of(context: &Context) -> Result<Registry> {
        let Registry { host, flags } = properties::read::<Properties>(context)?.resource_config;
        Ok(Registry { host, flags: flags.then(Flags::of_operation(context)?) })
    }

    pub async fn log_in(&self, helm: &Program) -> Result<()> {
        if self.host.is_empty() || self.flags.given("password").is_none() {
            return Err(Error::fatal("a registry needs a `host`, and the flags `username` and `password`"));
        }
        let _guard = lock_logins(helm).await?;
        keep_logins_apart(helm)?;
        helm.command("registry login").arg(host_of(&self.host)).flags(&self.flags).run().await.map(drop)
    }
}

/// Logins share one file.
async fn lock_logins(helm: &Program) -> Result<ResourceGuard> {
    Ok(helm.context.lock("helm-logins".into()).await?)
}

/// While a file of logins is empty, helm takes the system's keychain in its place, where the user's own logins are.
fn keep_logins_apart(helm: &Program) -> Result<()> {
    for path in LOGINS.iter().chain(&["docker/config.json"]).map(|file| helm.home.join(file)) {
        let mut logins: Values =
            std::fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
        if !logins.get("auths").is_some_and(is_truthy) {
            logins.insert("auths".into(), json!({"none.invalid": {}}));
            logins.shift_remove("credsStore");
            files::write(&path, Value::from(logins).to_string().as_bytes(), files::PRIVATE)?;
        }
    }
    Ok(())
}

fn is_logged_in(helm: &Program, host: &str) -> bool {
    let logins = LOGINS.map(|file| helm.home.join(file));
    logins.iter().flat_map(std::fs::read_to_string).any(|logins| logins.contains(&format!("\"{host}\"")))
}

/// Logs in again to the registry of `reference`, if the blueprint has a login for it that helm has lost. If it has
/// none, this gives the flags by which a command reads the user's.
pub async fn restore(helm: &Program, reference: &str) -> Result<Flags> {
    let host = host_of(reference);
    let steps = steps::of_neighbours(helm, TYPE, operation::CREATE);
    match steps.iter().flat_map(Registry::of).find(|registry| host_of(&registry.host) == host) {
        Some(registry) if !is_logged_in(helm, host) => registry.log_in(helm).await.map(|()| Flags::default()),
        Some(_) => Ok(Flags::default()),
        None => Ok(user::logins()),
    }
}

/// Logs in, and out of the host that the node named before.
pub struct LogIn;

#[async_trait]
impl Handler for LogIn {
    async fn run(&self, context: &Context) -> Result<Value> {
        let (helm, registry) = (binary::program(context).await?, Registry::of(context)?);
        let host = host_of(&registry.host);
        if context.this().note(LOGGED_IN).is_some_and(|before| before != host) {
            leave(&helm, &registry.flags.only(&[flags::GLOBAL])).await?;
        }
        registry.log_in(&helm).await?;
        context.this().set_note(LOGGED_IN, Some(host.into()))?;
        Ok(Value::Null)
    }

    fn validate(&self, context: &Context) -> Result<()> {
        binary::validate(context, false)
    }

    fn is_bookkeeping(&self) -> bool {
        true
    }

    fn reconciler(&self) -> Option<&dyn Reconciler> {
        Some(&NoVerdict)
    }
}

pub async fn log_out(context: &Context) -> Result<()> {
    if context.this().note(LOGGED_IN).is_none() {
        return Ok(());
    }
    let flags = Registry::of(context)?.flags.only(&[flags::GLOBAL]).then(Flags::of_operation(context)?);
    leave(&binary::program(context).await?, &flags).await
}

async fn leave(helm: &Program, flags: &Flags) -> Result<()> {
    let host = helm.context.this().note(LOGGED_IN).unwrap_or_default();
    let _guard = lock_logins(helm).await?;
    keep_logins_apart(helm)?;
    if let Err(error) = helm.command("registry logout").args(host.as_str()).flags(flags).run().await
        && !says(&error, "not logged in")
    {
        return Err(error);
    }
    Ok(helm.context.this().set_note(LOGGED_IN, None)?)
}
