use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::blueprint::Definitions;
use crate::engine::{Backend, Context, Handler, Preview, Reconciler};
use crate::sdk::claims::{Claimed, Description, Managed, Owner};
use crate::sdk::{self, Deferred, Error, Result};
use crate::workflow::converge::Change;

pub struct Notes;

impl Backend for Notes {
    fn definitions(&self) -> &'static [Definitions] {
        &[Definitions { name: "notes", text: include_str!("definitions.yaml") }]
    }

    fn operation(&self, _plugin: &str, task: &str) -> Option<Box<dyn Handler>> {
        match task {
            "note_tasks.write" => Some(Box::new(Write)),
            "note_tasks.delete" => Some(sdk::handler(delete)),
            _ => None,
        }
    }
}

#[derive(Deserialize)]
struct NoteSettings {
    path: Deferred<String>,
    text: Deferred<String>,
}

#[derive(Serialize, Deserialize)]
struct NoteState {
    path: String,
}

impl Managed for NoteState {
    const SCHEME: &'static str = "note:";
}

struct Write;

#[async_trait]
impl Handler for Write {
    fn validate(&self, context: &Context) -> Result<()> {
        match context.this().properties_as::<NoteSettings>()?.path.known() {
            Some(path) if !path.starts_with('/') => Err(Error::fatal("`path` must start with `/`")),
            _ => Ok(()),
        }
    }

    async fn run(&self, context: &Context) -> Result<Value> {
        self.validate(context)?;
        let settings: NoteSettings = context.this().properties_as()?;
        let (path, text) = (settings.path.require("path")?, settings.text.require("text")?);
        let (claims, identity) = (context.claims(), format!("note:{path}").into());
        let (guard, owner) = claims.lock(&identity).await?;
        match owner {
            Owner::This(_) | Owner::Predecessor(_) => {}
            Owner::Nobody if std::fs::symlink_metadata(path).is_err() => {}
            _ => return Err(Error::fatal(format!("{path} is not this node's")).advise("name another path")),
        }
        claims.record(&identity, &NoteState { path: path.clone() }, Description::named(path)).await?;
        std::fs::write(path, text).map_err(|error| Error::fatal(format!("cannot write {path}")).because(error))?;
        drop(guard);
        claims.prune(|note| note.identity == identity, remove).await?;
        Ok(Value::Null)
    }

    fn reconciler(&self) -> Option<&dyn Reconciler> {
        Some(self)
    }
}

#[async_trait]
impl Reconciler for Write {
    async fn diff(&self, context: &Context) -> Result<Option<Preview>> {
        let settings: NoteSettings = context.this().properties_as()?;
        let (path, text) = (settings.path.require("path")?, settings.text.require("text")?);
        let identity = format!("note:{path}").into();
        let is_claimed = context.claims::<NoteState>().get(&identity)?.is_some();
        let is_written = std::fs::read_to_string(path).is_ok_and(|found| found == *text);
        let change = if is_claimed && is_written { Change::None } else { Change::InPlace };
        Ok(Some(Preview { change, summary: path.clone(), resources: vec![identity], ..Preview::default() }))
    }
}

async fn delete(context: &Context) -> Result<()> {
    context.claims().remove_all(remove).await
}

async fn remove(note: Claimed<NoteState>) -> Result<()> {
    match std::fs::remove_file(&note.state.path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
        removed => removed.map_err(|error| Error::fatal(format!("cannot remove {}", note.state.path)).because(error)),
    }
}
