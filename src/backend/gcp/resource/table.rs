//! What it takes to change each field of a kind of resource. `docs/gcp.md` shows the same tables.

use indexmap::IndexSet;
use serde_json::Value;

use super::{Kind, Update};
use crate::backend::gcp::api::ResourcePath;
use crate::sdk::changes::Effect;
use crate::sdk::json::entries;

/// In place of a list of fields: all that no other row has.
pub const ANY: &[&str] = &[];

/// Some fields, such as `labels` or `config.labels`, and how they change.
pub struct Row {
    pub fields: &'static [&'static str],
    pub effect: Effect,
    pub update: Option<Update>,
}

pub const fn in_place(fields: &'static [&'static str], update: Update) -> Row {
    Row { fields, effect: Effect::InPlace, update: Some(update) }
}

pub const fn stopped(fields: &'static [&'static str], update: Update) -> Row {
    Row { fields, effect: Effect::Stop, update: Some(update) }
}

pub const fn replaced(fields: &'static [&'static str]) -> Row {
    Row { fields, effect: Effect::Replace, update: None }
}

/// The change of one field, between two bodies.
pub struct Proposal<'a> {
    pub path: &'a ResourcePath,
    pub field: &'a str,
    pub from: &'a Value,
    pub to: &'a Value,
}

impl Kind {
    /// The position of a field's row.
    pub(in crate::backend::gcp) fn row_of(&self, field: &str) -> Option<usize> {
        let named = self.changes.iter().position(|row| row.fields.contains(&field));
        named.or_else(|| self.changes.iter().position(|row| row.fields == ANY && field != "name"))
    }

    /// What the table says, whatever the values.
    pub(in crate::backend::gcp) fn usual_effect(&self, field: &str) -> Effect {
        match self.row_of(field) {
            Some(position) => self.changes[position].effect,
            None if self.holds_data => Effect::Unknown,
            None => Effect::Replace,
        }
    }

    pub(super) fn effect(&self, proposal: &Proposal) -> Effect {
        (self.judge)(proposal).unwrap_or_else(|| self.usual_effect(proposal.field))
    }

    /// The fields that some of the bodies have. One whose parts have rows of their own is taken part by part.
    pub(super) fn fields_in(&self, bodies: &[&Value]) -> IndexSet<String> {
        let is_split = |field: &str| {
            let mut named = self.changes.iter().flat_map(|row| row.fields);
            named.any(|named| named.split_once('.').is_some_and(|(outer, _)| outer == field))
        };
        let mut fields = IndexSet::new();
        for (field, value) in bodies.iter().flat_map(|body| entries(body)) {
            if is_split(field) && value.is_object() {
                fields.extend(entries(value).map(|(part, _)| format!("{field}.{part}")));
            } else {
                fields.insert(field.clone());
            }
        }
        fields
    }
}
