//! `ctl inputs`

use serde_json::json;

use super::App;
use crate::run::{INPUT_SOURCES, Result};
use crate::state::Deployment;
use crate::ui::table;

fn source_of(stored: &Deployment, name: &str) -> String {
    let noted = stored.notes.get(INPUT_SOURCES).and_then(|sources| sources[name].as_str());
    match (stored.overrides.contains_key(name), stored.inputs.values.contains_key(name)) {
        (true, _) => "a workflow's `-i`",
        (false, true) => noted.unwrap_or("an earlier install"),
        (false, false) => "the default",
    }
    .into()
}

pub fn run(app: &App) -> Result<()> {
    let (_, deployment) = app.read_deployment()?;
    let (revision, stored) = (deployment.newest().1, deployment.read(Deployment::clone));
    let listed = revision.topology.inputs.iter().map(|(name, value)| {
        let value = stored.overrides.get(name).unwrap_or(value).to_value();
        let shown = if app.printer.shows_secrets { value } else { app.mask.apply_to_field(name, &value) };
        (name, shown, source_of(&stored, name))
    });
    if app.printer.is_json {
        app.printer.json_as_it_is(
            &listed.map(|(name, value, source)| json!({"name": name, "value": value, "source": source})).collect(),
        );
    } else if revision.topology.inputs.is_empty() {
        app.printer.note("The blueprint has no inputs");
    } else {
        let rows =
            listed.map(|(name, value, source)| vec![name.clone(), table::bare(&value).replace('\n', "\\n"), source]);
        app.printer.unmasked(&table::render(&["INPUT", "VALUE", "FROM"], rows));
    }
    Ok(())
}
