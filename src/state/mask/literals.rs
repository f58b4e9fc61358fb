//! The text that a blueprint spells out. It is no secret, even where a secret happens to be a part of it.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Weak};

use super::{PRIVATE_KEY, SHORTEST, holds_credential};
use crate::state::Revision;
use crate::yaml::Node;

/// No literal has this in it.
const DIVIDER: char = '\0';

/// The literals of the revisions that are open.
#[derive(Default)]
pub(super) struct Literals {
    revisions: Vec<Weak<Revision>>,
    /// All of them, each between dividers. Made at first need, since most commands never meet a secret.
    joined: Option<String>,
    /// For a part of a secret, what comes before and after it in each literal that has it.
    surroundings: HashMap<String, Vec<(String, String)>>,
}

impl Literals {
    pub fn add(&mut self, revision: &Arc<Revision>) {
        if self.revisions.iter().all(|known| known.as_ptr() != Arc::as_ptr(revision)) {
            self.revisions.retain(|known| known.strong_count() > 0);
            self.revisions.push(Arc::downgrade(revision));
            self.joined = None;
            self.surroundings.clear();
        }
    }

    fn joined(&mut self) -> &str {
        self.joined.get_or_insert_with(|| {
            let mut joined = String::from(DIVIDER);
            self.revisions.iter().filter_map(Weak::upgrade).for_each(|revision| gather_all(&revision, &mut joined));
            joined
        })
    }

    pub fn has(&mut self, text: &str) -> bool {
        self.joined().contains(&format!("{DIVIDER}{text}{DIVIDER}"))
    }

    /// Whether `part` lies within a longer literal that `text` has whole. One that equals it may be the secret itself.
    pub fn surround(&mut self, text: &str, part: Range<usize>) -> bool {
        let (before, found, after) = (&text[..part.start], &text[part.clone()], &text[part.end..]);
        if !self.surroundings.contains_key(found) {
            let joined = self.joined();
            let around = |(at, _): (usize, &str)| {
                let before = joined[..at].rsplit(DIVIDER).next().unwrap_or_default();
                let after = joined[at + found.len()..].split(DIVIDER).next().unwrap_or_default();
                (!before.trim().is_empty() || !after.trim().is_empty()).then(|| (before.into(), after.into()))
            };
            let mut all: Vec<_> = joined.match_indices(found).filter_map(around).collect();
            all.sort_unstable();
            all.dedup();
            self.surroundings.insert(found.into(), all);
        }
        self.surroundings[found].iter().any(|(start, end)| before.ends_with(start) && after.starts_with(end))
    }
}

fn gather_all(revision: &Revision, joined: &mut String) {
    let blueprint = &revision.topology.blueprint;
    let defaults = blueprint.inputs.iter().filter_map(|(name, input)| Some((name, input.default.as_ref()?)));
    for (name, node) in defaults.chain(&blueprint.outputs).chain(&blueprint.capabilities) {
        gather(name, node, joined);
    }
    for template in blueprint.nodes.values() {
        gather("", &template.properties, joined);
        template.all_operations().for_each(|(_, operation)| gather("", &operation.inputs, joined));
    }
}

fn gather(name: &str, node: &Node, joined: &mut String) {
    if holds_credential(name) {
        return;
    }
    if let Some(text) = node.as_str().filter(|text| text.len() >= SHORTEST && !text.contains(PRIVATE_KEY)) {
        joined.push_str(text);
        joined.push(DIVIDER);
    }
    node.items().iter().for_each(|item| gather("", item, joined));
    node.entries().iter().for_each(|(key, item)| gather(key.as_str(), item, joined));
}
