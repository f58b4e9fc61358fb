//! Instances that run with settings which another step has changed since, as pods do with a ConfigMap.
//!
//! Before the change, its step leaves a mark on the reader's record, so a killed run forgets nothing. The reader's own
//! install step acts on the mark, and removes it. What a mark holds is the back ends' affair.

use std::collections::HashMap;
use std::sync::Mutex;

use indexmap::IndexMap;
use serde_json::Value;

use super::{Context, Level, NodeInstance, Result, Session, lock};
use crate::state::InstanceRecord;
use crate::topology::InstanceId;

/// How the keys of marks begin, among a record's notes.
const MARK: &str = "stale ";

/// A restart that a plan has found a need for.
#[derive(Clone, PartialEq)]
pub(crate) struct ForeseenRestart {
    /// The instance whose change causes it.
    pub writer: InstanceId,
    /// For the plan.
    pub remark: String,
}

#[derive(Default)]
struct Staleness {
    foreseen: HashMap<InstanceId, Vec<ForeseenRestart>>,
    has_foreseen_more: bool,
    /// The marks whose change this run has made, each with what the user is told if it stays.
    caused: IndexMap<(InstanceId, String), String>,
    has_caused_more: bool,
}

pub(crate) fn has_stale_marks(record: &InstanceRecord) -> bool {
    record.notes.keys().any(|key| key.starts_with(MARK))
}

impl NodeInstance {
    /// By key.
    pub(crate) fn stale_marks(&self) -> IndexMap<String, Value> {
        let record = self.record();
        record.notes.iter().filter_map(|(key, mark)| Some((key.strip_prefix(MARK)?.into(), mark.clone()))).collect()
    }

    /// `None` removes the mark. It is durable after `flush`.
    pub(crate) fn set_stale_mark(&self, key: &str, mark: Option<Value>) -> Result<()> {
        self.set_note(&format!("{MARK}{key}"), mark)
    }
}

impl Context {
    /// For a preview: this instance's change will have `reader` restarted.
    pub(crate) fn foresee_restart(&self, reader: &InstanceId, remark: String) {
        let restart = ForeseenRestart { writer: self.this().id().clone(), remark };
        self.with_staleness(|staleness| {
            let known = staleness.foreseen.entry(reader.clone()).or_default();
            if !known.contains(&restart) {
                known.push(restart);
                staleness.has_foreseen_more = true;
            }
        });
    }

    /// The change that a mark of `reader` is about has been made.
    pub(crate) fn confirm_stale(&self, reader: &InstanceId, key: &str, warning: String) {
        self.with_staleness(|staleness| {
            staleness.caused.insert((reader.clone(), format!("{MARK}{key}")), warning);
            staleness.has_caused_more = true;
        });
    }
}

impl Session {
    fn with_staleness<T>(&self, work: impl FnOnce(&mut Staleness) -> T) -> T {
        work(&mut lock(&self.cache::<Mutex<Staleness>>()))
    }

    pub(crate) fn instances_with_marks(&self) -> Vec<NodeInstance> {
        self.instances().into_iter().filter(|instance| has_stale_marks(&instance.record())).collect()
    }

    /// Whether an install restarts what is stale, rather than only saying so.
    pub(crate) fn restarts_readers(&self) -> bool {
        self.dev_loop().is_some() || self.imports_own_plugin()
    }

    pub(crate) fn forget_foreseen_restarts(&self) {
        self.with_staleness(|staleness| staleness.foreseen.clear());
    }

    pub(crate) fn foreseen_restarts(&self, reader: &InstanceId) -> Vec<ForeseenRestart> {
        self.with_staleness(|staleness| staleness.foreseen.get(reader).cloned().unwrap_or_default())
    }

    /// Whether there are any since this was last asked.
    pub(crate) fn has_foreseen_more_restarts(&self) -> bool {
        self.with_staleness(|staleness| std::mem::take(&mut staleness.has_foreseen_more))
    }

    /// Whether an instance has become stale since this was last asked, and still awaits its restart.
    pub(crate) fn has_new_stale_readers(&self) -> bool {
        let is_new = self.with_staleness(|staleness| std::mem::take(&mut staleness.has_caused_more));
        is_new && self.restarts_readers() && !self.still_stale().is_empty()
    }

    pub(crate) fn warn_of_stale_readers(&self) {
        for warning in self.still_stale() {
            self.say(Level::Warning, warning);
        }
    }

    fn still_stale(&self) -> Vec<String> {
        let mut caused = self.with_staleness(|staleness| staleness.caused.clone());
        caused.retain(|(id, key), _| self.deployment.record(id).is_some_and(|record| record.notes.contains_key(key)));
        caused.into_values().collect()
    }
}
