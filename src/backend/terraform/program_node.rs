//! The node that stands for the program. Each module finds that anew, so this only says what it is.

use async_trait::async_trait;
use serde_json::{Value, json};

use super::program::{self, Program, UPDATE, Update, Wish};
use crate::engine::{Context, Handler, Level, Reconciler};
use crate::sdk::json::{get, pick, text};
use crate::sdk::{NoVerdict, Result};

const LAST: &str = "terraform.program";
const EXECUTABLE_PATH: &str = "executable_path";

fn last(context: &Context) -> Option<Program> {
    serde_json::from_value(context.this().note(LAST)?).ok()
}

/// Sets the runtime properties that say which program an instance runs.
pub fn publish(context: &Context, program: &Program) -> Result<()> {
    context.this().set_runtime_property(EXECUTABLE_PATH, program.path.to_string_lossy())?;
    Ok(context.this().set_runtime_property("terraform_version", program.version.as_str())?)
}

pub struct Install;

#[async_trait]
impl Handler for Install {
    async fn run(&self, context: &Context) -> Result<Value> {
        let this = context.this();
        let before = this.note(UPDATE);
        let given = text(get(context.inputs(), "installation_source"));
        if let Some((source, wish)) = given.clone().zip(Wish::of(context)?) {
            this.set_note(UPDATE, Some(json!(Update { declared: wish.declared_source, source })))?;
        }
        let last = last(context).filter(|_| given.is_none());
        let program = match program::find(context, last.as_ref()).await {
            Ok(program) => program,
            Err(error) => {
                return this.set_note(UPDATE, before).map_or_else(|failure| Err(failure.into()), |()| Err(error));
            }
        };
        context.log(Level::Info, format!("using {}", program.describe()));
        this.set_note(LAST, Some(json!(program)))?;
        publish(context, &program).map(|()| Value::Null)
    }

    fn validate(&self, context: &Context) -> Result<()> {
        Wish::of(context).map(drop)
    }

    async fn validate_ahead(&self, context: &Context) -> Result<()> {
        program::require(context, last(context).as_ref()).await
    }

    fn is_bookkeeping(&self) -> bool {
        true
    }

    fn reconciler(&self) -> Option<&dyn Reconciler> {
        Some(&NoVerdict)
    }
}

/// The program is the user's own, or is in a cache that other deployments share. So it stays.
pub async fn uninstall(context: &Context) -> Result<()> {
    Ok(context.this().set_note(LAST, None)?)
}

/// Hands the program's path to the source of the relationship, whose scripts may read it.
pub async fn share(context: &Context) -> Result<()> {
    let shared = context.target().map(|target| pick(&target.runtime_properties(), &[EXECUTABLE_PATH]));
    Ok(context.this().update_runtime_properties(|properties| properties.extend(shared.unwrap_or_default()))?)
}
