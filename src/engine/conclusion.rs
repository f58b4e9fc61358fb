//! What a handler says that it did, where "created" or "updated" would say less.

use std::collections::HashMap;
use std::sync::Mutex;

use super::{Context, Session, lock};
use crate::topology::InstanceId;

/// The last line about an instance.
pub(super) struct Conclusion {
    /// Such as `built`.
    pub action: &'static str,
    pub detail: String,
}

#[derive(Default)]
struct Conclusions(Mutex<HashMap<InstanceId, Conclusion>>);

impl Context {
    /// Words the line that reports the instance as done. The run's counts keep their usual words.
    pub(crate) fn conclude(&self, action: &'static str, detail: impl Into<String>) {
        let conclusion = Conclusion { action, detail: detail.into() };
        lock(&self.cache::<Conclusions>().0).insert(self.this().id().clone(), conclusion);
    }
}

impl Session {
    pub(super) fn take_conclusion(&self, instance: &InstanceId) -> Option<Conclusion> {
        lock(&self.cache::<Conclusions>().0).remove(instance)
    }
}
