//! What a Module has on record beside its state. It is stored with the claim, so it is part of the state format.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::program::Program;
use super::settings::Backend;
use crate::engine::Context;
use crate::sdk::claims::{Description, Managed};
use crate::sdk::{Error, Result};
use crate::state::{Digest, Identity};
use crate::topology::Values;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub folder: Option<PathBuf>,
    pub program: Option<Program>,
    /// Terraform's lock file, which pins the providers.
    pub providers: Option<String>,
    /// The type of the user's own backend that has the state. `None` means that ctl has it.
    pub backend: Option<String>,
    /// The state's lineage and serial when it was last read.
    pub seen: Option<(String, u64)>,
    /// The addresses of the managed resources. `None` while a command may be adding to them.
    pub resources: Option<Vec<String>>,
    /// The module's fingerprint when Terraform last had nothing more to do.
    pub applied: Option<Digest>,
    /// Of the state that the runtime properties were taken from.
    pub published: Option<Digest>,
    pub reload: Option<Reload>,
    pub migration: Option<Migration>,
}

/// What workflows have laid over the blueprint's module.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Reload {
    /// Of the blueprint's module at the time. Once that changes, this is dropped.
    pub over: Option<Digest>,
    /// Where other files came from. They are attached to the instance.
    pub location: Option<String>,
    pub source_path: Option<String>,
    pub variables: Values,
    pub environment_variables: Values,
}

/// Where `migrate_state` has moved the state. It holds for as long as the blueprint declares the same backend.
#[derive(Clone, Serialize, Deserialize)]
pub struct Migration {
    pub declared: Backend,
    pub backend: Backend,
}

impl Managed for Record {
    const SCHEME: &'static str = "terraform:";
}

pub fn identity(context: &Context) -> Identity {
    format!("{}{}/{}", Record::SCHEME, context.deployment_id(), context.this().id()).into()
}

impl Record {
    /// `None` until the first command that could make something.
    pub fn find(context: &Context) -> Result<Option<Record>> {
        context.claims().get(&identity(context))
    }

    /// One with no claim has made nothing.
    pub fn of(context: &Context) -> Result<Record> {
        match Record::find(context)? {
            Some(record) => Ok(record),
            None if context.this().is_imported() => Err(Error::fatal(
                "Cloudify applied this module, and ctl has no state of it",
            )
            .advise("drop the deployment with `ctl uninstall --forget`, and import it with its `INSTANCE.tfstate`")),
            None => Ok(Record { resources: Some(Vec::new()), ..Record::default() }),
        }
    }

    pub fn may_have_resources(&self) -> bool {
        self.resources.as_ref().is_none_or(|resources| !resources.is_empty())
    }

    /// It is durable when this returns.
    pub async fn save(&self, context: &Context) -> Result<()> {
        self.amend(context)?;
        Ok(context.flush().await?)
    }

    pub fn amend(&self, context: &Context) -> Result<()> {
        const MOST_NAMED: usize = 4;
        let name = match self.resources.as_deref() {
            None => "what Terraform has made".into(),
            Some([]) => "an empty Terraform state".into(),
            Some(all) if all.len() <= MOST_NAMED => all.join(", "),
            Some(all) => format!("{} and {} more", all[..MOST_NAMED].join(", "), all.len() - MOST_NAMED),
        };
        let description = Description { holds_data: self.may_have_resources(), ..Description::named(name) };
        context.claims().amend(&identity(context), self, description)
    }
}
