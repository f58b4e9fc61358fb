//! Which instances `--replace` takes down.

use std::collections::HashSet;
use std::sync::OnceLock;

use super::Context;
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
