//! The steps that only see to it that there is an Ansible.

use async_trait::async_trait;
use serde_json::{Value, json};

use super::program::{ADDITIONS, Needs, Program};
use super::settings;
use crate::engine::{Context, Handler, Reconciler};
use crate::sdk::json::fields;
use crate::sdk::{NoVerdict, Result};

pub const PROPERTY: &str = "playbook_venv";

pub fn publish(context: &Context, program: &Program) -> Result<()> {
    match &program.environment {
        Some(folder) => Ok(context.this().set_runtime_property(PROPERTY, folder.to_string_lossy())?),
        None => Ok(context.this().update_runtime_properties(|properties| _ = properties.shift_remove(PROPERTY))?),
    }
}

pub struct Install;

#[async_trait]
impl Handler for Install {
    async fn run(&self, context: &Context) -> Result<Value> {
        publish(context, &Needs::require(context)?.provide(context).await?).map(|()| Value::Null)
    }

    fn validate(&self, context: &Context) -> Result<()> {
        settings::refuse_unsupported(&settings::values(context)?)?;
        Needs::of(context)?.map_or(Ok(()), |needs| needs.check())
    }

    fn is_bookkeeping(&self) -> bool {
        true
    }

    fn reconciler(&self) -> Option<&dyn Reconciler> {
        Some(&NoVerdict)
    }
}

/// What the inputs add holds from now on, for every playbook that is related to the node.
pub async fn update(context: &Context) -> Result<()> {
    publish(context, &Needs::require(context)?.provide(context).await?)?;
    let mut additions = Needs::read(&fields(&context.this().note(ADDITIONS).unwrap_or_default()))?.unwrap_or_default();
    additions.add(Needs::read(context.inputs())?.unwrap_or_default());
    Ok(context.this().set_note(ADDITIONS, Some(json!(additions)))?)
}
