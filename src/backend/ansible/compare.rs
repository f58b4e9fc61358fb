//! What a playbook last ran with, beyond the inputs that the engine compares.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::inventory::Inventory;
use super::playbook::Playbook;
use super::{copies, settings};
use crate::engine::{Context, FieldDiff, baseline};
use crate::sdk::{Result, source};
use crate::state::Digest;
use crate::topology::Values;
use crate::workflow::operation;

const NOTE: &str = "ansible.run ";

/// It is kept in a note for each install step, so it is part of the state format.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct LastRun {
    files: BTreeMap<String, String>,
    inventory: Value,
    /// Of the settings that are not the step's own inputs.
    settings: Digest,
    is_unfinished: bool,
}

fn note_name(context: &Context, operation: &str) -> String {
    let link = context.call().key.relationship().map(|(type_name, target)| format!(" {type_name} {target}"));
    format!("{NOTE}{operation}{}", link.unwrap_or_default())
}

/// Whether the step is one that an install compares, with no inputs of a workflow's.
fn is_compared(context: &Context) -> bool {
    operation::is_run_by_install(context.operation()) && context.call().extra_inputs.is_empty()
}

fn inputs_of(context: &Context, call: &crate::workflow::Call) -> Values {
    baseline::of_step(context, call, Default::default(), None).inputs
}

impl LastRun {
    /// As a run now would be.
    pub async fn now(context: &Context, playbook: &Playbook, inventory: &Inventory) -> Result<LastRun> {
        let short = |(name, content): (&String, _)| (name.clone(), format!("sha256:{:.8}", source::digest(content)));
        let mut properties = Values::new();
        if !settings::properties(context)?.is_empty() {
            properties = baseline::of_properties(context, &context.this().definition, None);
            properties.retain(|name, _| !context.inputs().contains_key(name) && name != "log_stdout");
        }
        let mut copied =
            copies::steps(context, copies::TASK).pop().map(|call| inputs_of(context, &call)).unwrap_or_default();
        copied.retain(|name, _| copies::reads_own_attribute(context, name));
        let mut settings = json!([properties, copied]);
        settings.sort_all_objects();
        Ok(LastRun {
            files: playbook.compared().map(short).collect(),
            inventory: inventory.compared(context).await?,
            settings: Digest::of(settings.to_string().as_bytes()),
            is_unfinished: false,
        })
    }

    /// For while it is under way.
    pub fn unfinished(&self) -> LastRun {
        LastRun { is_unfinished: true, ..self.clone() }
    }

    fn find(context: &Context) -> Option<LastRun> {
        serde_json::from_value(context.this().note(&note_name(context, context.operation()))?).ok()
    }

    pub fn save(&self, context: &Context) -> Result<()> {
        if is_compared(context) {
            context.this().set_note(&note_name(context, context.operation()), Some(json!(self)))?;
        }
        Ok(())
    }

    /// `None` if the step has run just so. The diffs leave out those of a relationship's inputs, which the engine shows.
    pub fn changes(&self, context: &Context) -> Option<Vec<FieldDiff>> {
        let record = context.this().record();
        let Some((applied, last)) = record.applied.steps.get(&context.call().key).zip(LastRun::find(context)) else {
            return Some(Vec::new());
        };
        let inputs = inputs_of(context, context.call());
        if inputs == applied.inputs && last == *self {
            return None;
        }
        let mut diffs = Vec::new();
        if context.target().is_none() {
            // An input that only repeats a property is compared as a whole, and so hidden as a whole if it holds a secret.
            let properties = baseline::of_properties(context, &context.this().definition, None);
            diffs = FieldDiff::of_fields("", &record.applied.properties, &properties);
            let is_own = |name: &String| !copies::is_written_as(context, name, "get_property");
            let [old, new] = [&applied.inputs, &inputs]
                .map(|all| all.clone().into_iter().filter(|(name, _)| is_own(name)).collect());
            diffs.extend(FieldDiff::of_fields("", &old, &new));
        }
        let as_values =
            |run: &LastRun| run.files.iter().map(|(name, digest)| (name.clone(), json!(digest))).collect::<Values>();
        diffs.extend(FieldDiff::of_fields("", &as_values(&last), &as_values(self)));
        let [old, new] = [&last, self].map(|run| Some(&run.inventory).filter(|inventory| !inventory.is_null()));
        diffs.extend(FieldDiff::between("inventory", old, new));
        diffs.extend(last.is_unfinished.then(|| FieldDiff {
            path: "its last run did not finish".into(),
            old: None,
            new: None,
        }));
        Some(diffs)
    }
}

/// For an `unlink`.
pub fn forget_link(context: &Context) -> Result<()> {
    Ok(context.this().set_note(&note_name(context, operation::ESTABLISH), None)?)
}

/// Has each playbook run again that had gathered hosts.
pub fn forget_inventories(context: &Context) -> Result<()> {
    let this = context.this();
    for (name, note) in
        this.record().notes.iter().filter(|(name, note)| name.starts_with(NOTE) && note["inventory"].is_object())
    {
        let mut note = note.clone();
        note["inventory"] = Value::Null;
        this.set_note(name, Some(note))?;
    }
    Ok(())
}
