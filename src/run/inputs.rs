//! The inputs of one install: the stored ones that still hold, and those that are given now, each with where it is from.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use super::revision::relative_to;
use super::{Error, Install, InstallOptions, Origin, Result};
use crate::blueprint::{Arguments, Diagnostic, Report, and_suggestion};
use crate::state::Deployment;
use crate::topology::Topology;

/// The deployment's note that has each given input's file, from the blueprint's folder, or else `COMMAND_LINE`.
pub(crate) const INPUT_SOURCES: &str = "input sources";
const COMMAND_LINE: &str = "the command line";
const PARENT: &str = "its parent";

pub(super) struct GivenInputs {
    pub arguments: Arguments,
    sources: BTreeMap<String, String>,
    /// The stored ones whose file has been given again without them.
    left_behind: Vec<String>,
    /// Those of `--unset` that were not stored.
    not_stored: Vec<String>,
}

pub(super) fn set_input_sources(stored: &mut Deployment, sources: Value) {
    stored.notes.insert(INPUT_SOURCES.into(), sources);
}

impl GivenInputs {
    pub fn of(before: &Deployment, request: &Install, options: &InstallOptions, origin: &Origin) -> GivenInputs {
        let keeps_stored = !request.drops_stored_inputs && !options.has_all_inputs;
        let mut arguments = if keeps_stored { before.inputs.clone() } else { Arguments::default() };
        let mut not_stored = options.unset.clone();
        not_stored.retain(|name| !before.inputs.values.contains_key(name));
        arguments.values.retain(|name, _| !options.unset.contains(name));
        arguments.mark_stored();

        let folder = origin.path.parent().unwrap_or(&origin.path);
        let source_named = |name: &str| match Path::new(name).canonicalize() {
            Ok(file) => relative_to(folder, &file).display().to_string(),
            Err(_) => COMMAND_LINE.into(),
        };
        let stored = before.notes.get(INPUT_SOURCES).and_then(|note| serde_json::from_value(note.clone()).ok());
        let mut sources: BTreeMap<String, String> = stored.unwrap_or_default();
        let files: Vec<_> = request.report.file_names().map(source_named).filter(|name| name != COMMAND_LINE).collect();
        let is_left_behind = |name: &&String| {
            !request.inputs.values.contains_key(*name)
                && sources.get(*name).is_some_and(|source| files.contains(source))
        };
        let left_behind = arguments.values.keys().filter(is_left_behind).cloned().collect();
        for name in request.inputs.values.keys() {
            let file = request.inputs.span_of(name).and_then(|span| request.report.line(span));
            let otherwise = if request.drops_stored_inputs { PARENT } else { COMMAND_LINE };
            sources.insert(name.clone(), file.map_or(otherwise.into(), |(file, _)| source_named(file)));
        }
        arguments.extend(request.inputs.clone());
        GivenInputs { arguments, sources, left_behind, not_stored }
    }

    /// Those that the blueprint declares, and the note on their sources.
    pub fn for_blueprint(mut self, topology: &Topology, report: &mut Report) -> Result<(Arguments, Value)> {
        let declared = &topology.inputs;
        if let Some(name) = self.not_stored.iter().find(|name| !topology.blueprint.inputs.contains_key(*name)) {
            let help = and_suggestion(name, declared.keys().map(String::as_str));
            return Err(Error::refused(format!("there is no input `{name}` to unset{help}")));
        }
        for name in self.left_behind.iter().filter(|name| declared.contains_key(*name)) {
            let message =
                format!("the input `{name}` has left `{}`, but its stored value still holds", self.sources[name]);
            report.add(Diagnostic::warning(message).help(format!("`--unset {name}` drops it")));
        }
        self.arguments.values.retain(|name, _| declared.contains_key(name));
        self.sources.retain(|name, _| self.arguments.values.contains_key(name));
        Ok((self.arguments, json!(self.sources)))
    }
}
