//! Moves a module's state to another backend. `init -migrate-state` would need the options on its command line, and
//! would overwrite whatever is there.

use super::configuration::LOCAL;
use super::lifecycle::open;
use super::module::Module;
use super::record::{Migration, Record};
use super::settings::{Backend, without_blanks};
use super::state::State;
use super::workspace::Workspace;
use crate::engine::{Context, Level, decode};
use crate::sdk::json::{fields, get};
use crate::sdk::{Error, Result};

pub async fn run(context: &Context) -> Result<()> {
    let mut backend: Backend = decode("`backend`", &without_blanks(get(context.inputs(), "backend")))?;
    backend.options.extend(fields(get(context.inputs(), "backend_config")));
    context.mask().learn_all(&backend.credentials.clone().into());
    if backend.name.is_empty() {
        return Err(Error::fatal("`backend` needs a `name`").advise(format!("`{LOCAL}` means ctl's own store")));
    }
    let record = Record::of(context)?;
    let mut module = Module::standing(context, &record).await?;
    let (state, site) = {
        let from = open(context, record, module.clone()).await?;
        (from.state().await?, from.site)
    };

    module.backend = Some(backend.clone());
    let mut to = Workspace::open(context, site, module).await?;
    let there = to.state().await?;
    let is_there_already =
        there.as_ref().zip(state.as_ref()).is_some_and(|(there, state)| there.version() == state.version());
    match state {
        _ if is_there_already => {}
        Some(state) if state.follows(there.as_ref()) && to.backend().is_some() => to.push(&state, &["-force"]).await?,
        Some(state) if state.follows(there.as_ref()) => to.site.hold(context, Some(state)).await?,
        Some(_) => return Err(Error::fatal(format!("the backend `{}` has another state there already", backend.name))),
        None => context.log(Level::Warning, "there was no state to move"),
    }
    let moved = to.state().await?;
    to.site.record.migration = Some(Migration { declared: to.module.settings.backend.clone(), backend });
    to.site.record.seen = moved.as_ref().map(State::version);
    to.settle().await?;
    context.flush().await?;
    if let Some(name) = to.backend().map(String::from) {
        to.site.hold(context, None).await?;
        context.log(Level::Info, format!("the state is in the backend `{name}` now"));
    }
    to.settle().await.map(drop)
}
