//! Which instances are replaced: those that `--replace` takes down, and those that a plan finds.

use std::collections::HashSet;
use std::sync::{Mutex, OnceLock};

use super::{Context, NodeInstance, Session, lock};
use crate::topology::InstanceId;

/// Found once for each run, since the records that say what is inside what are cleared as the run goes on.
#[derive(Default)]
struct Replaced(OnceLock<HashSet<InstanceId>>);

impl Context {
    /// Whether `--replace` names this instance's node, or one that it is inside. Ask before deleting anything.
    pub(crate) fn is_being_replaced(&self) -> bool {
        let find = || {
            self.deployment.with_snapshot(|snapshot| {
                let instances = snapshot.records.values().map(|record| &record.instance);
                let named = instances.filter(|instance| self.settings().replace.contains(&instance.node));
                snapshot.with_contents(named.map(|instance| instance.id.clone()))
            })
        };
        self.cache::<Replaced>().0.get_or_init(find).contains(self.this().id())
    }
}

/// The instances that the plan being made replaces, as far as it has got.
#[derive(Default)]
struct Planned(Mutex<HashSet<InstanceId>>);

impl Session {
    pub(crate) fn note_planned_replacement(&self, id: &InstanceId, is_replaced: bool) {
        let planned = self.cache::<Planned>();
        let mut planned = lock(&planned.0);
        if is_replaced {
            planned.insert(id.clone())
        } else {
            planned.remove(id)
        };
    }
}

impl NodeInstance {
    /// While planning: whether this instance is about to be made anew, and so to get other ids.
    pub(crate) fn is_about_to_be_replaced(&self) -> bool {
        self.is_pending() && lock(&self.session.cache::<Planned>().0).contains(self.id())
    }
}
