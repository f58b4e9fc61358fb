//! Teaches the mask what one deployment has read, and nothing else.
//!
//! A secret may be changed or deleted while its old value is still in a runtime property or an input. So the texts that
//! were hidden there are noted beside them, sealed like them.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::OpenDeployment;
use crate::blueprint::NodeId;
use crate::state::{InstanceRecord, Mask, Result};
use crate::topology::Values;

/// Among a deployment's notes, a list. Among an instance's, a list for each runtime property.
pub(super) const SECRET_TEXTS: &str = "secret texts";

/// Call when these runtime properties have been set or removed.
pub(super) fn note_secret_texts(mask: &Mask, record: &mut InstanceRecord, changed: &[String]) {
    for name in changed {
        let mut found = BTreeSet::new();
        if let Some(value) = record.runtime_properties.get(name) {
            mask.learn_field(name, value);
            mask.find_in(value, &mut found);
        }
        if !found.is_empty() {
            record.notes.entry(SECRET_TEXTS).or_insert_with(|| json!({}))[name] = json!(found);
        } else if let Some(Value::Object(noted)) = record.notes.get_mut(SECRET_TEXTS) {
            noted.shift_remove(name);
        }
    }
}

/// For a record that is cleared, and keeps its runtime properties.
pub(super) fn keep_secret_texts(notes: Values) -> Values {
    notes.into_iter().filter(|(name, _)| name == SECRET_TEXTS).collect()
}

impl OpenDeployment {
    /// The inputs of every revision in use, and those given since, each under its name.
    fn inputs(&self) -> Vec<Value> {
        let revisions: Vec<_> = self.with_snapshot(|snapshot| snapshot.revisions.values().cloned().collect());
        let overrides = self.read(|stored| stored.overrides.clone());
        let inputs = revisions.iter().flat_map(|revision| &revision.topology.inputs).chain(&overrides);
        inputs.map(|(name, value)| json!({ name: value })).collect()
    }

    /// Call when a revision has been added.
    pub(super) fn teach_revisions(&self) {
        for revision in self.with_snapshot(|snapshot| snapshot.revisions.values().cloned().collect::<Vec<_>>()) {
            self.mask.never_hide(revision.topology.blueprint.nodes.keys().map(NodeId::as_str));
            self.mask.add_literals(&revision);
        }
        self.inputs().iter().for_each(|input| self.mask.learn_named(input));
    }

    /// Call once it is loaded.
    pub(super) fn teach_mask(&self) -> Result<()> {
        self.teach_revisions();
        let snapshot = self.snapshot();
        for record in snapshot.records.values() {
            self.mask.learn_fields(&record.runtime_properties);
            record.notes.get(SECRET_TEXTS).inspect(|texts| self.mask.learn_all(texts));
        }
        for name in self.read(|stored| stored.summary.secrets.clone()) {
            // One from a command is fetched only when something reads it.
            if !self.store.is_external_secret(&self.line()?, &name) {
                self.secret(&name)?;
            }
        }
        self.reread_secrets();
        match self.read(|stored| stored.notes.get(SECRET_TEXTS).cloned()) {
            Some(texts) => self.mask.learn_all(&texts),
            // An earlier ctl noted nothing, so each secret is looked for in what it stored.
            None => {
                let properties: Vec<_> = snapshot.records.values().map(|record| &record.runtime_properties).collect();
                let stored = json!([properties, self.inputs()]).to_string();
                for (_, secret) in self.store.secret_values()? {
                    if stored.contains(json!(secret.trim()).to_string().trim_matches('"')) {
                        self.mask.learn(&secret);
                    }
                }
            }
        }
        Ok(())
    }

    /// Notes the secret texts among the inputs, which a parent may have taken from its secrets.
    pub(crate) fn note_secret_inputs(&self) -> Result<()> {
        let mut found = BTreeSet::new();
        self.inputs().iter().for_each(|input| self.mask.find_in(input, &mut found));
        // This is also where those of the records stay that an earlier ctl wrote.
        if self.read(|stored| stored.notes.get(SECRET_TEXTS) != Some(&json!([]))) {
            for record in self.snapshot().records.values() {
                record.runtime_properties.values().for_each(|value| self.mask.find_in(value, &mut found));
            }
        }
        self.update_deployment(|stored| _ = stored.notes.insert(SECRET_TEXTS.into(), json!(found)))
    }
}
