//! Finds the resources that pass from one instance to another, and so are neither deleted nor made.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::{Entry, Plan};
use crate::state::{Identity, InstanceRecord};
use crate::topology::InstanceId;
use crate::workflow::DeploymentSnapshot;
use crate::workflow::converge::Action;

/// Whether `entry` will hold all that `record` does, as a node does that was renamed and edited at once.
pub(super) fn succeeds(entry: &Entry, record: &InstanceRecord) -> bool {
    let takes_all = record.resources.keys().all(|identity| entry.resources.contains(identity));
    !record.resources.is_empty() && takes_all && entry.action != Action::Replace
}

/// What an instance that stays holds now, and is not to hold any more.
fn given_up<'a>(entry: &'a Entry, record: &'a InstanceRecord) -> impl Iterator<Item = &'a Identity> {
    let stays = matches!(entry.action, Action::Update | Action::Resume) && !entry.is_opaque;
    record.resources.keys().filter(move |identity| stays && !entry.resources.contains(identity))
}

/// Whether it matters what the new instances will hold.
pub(super) fn may_go_to_new(entries: &IndexMap<InstanceId, Entry>, snapshot: &DeploymentSnapshot) -> bool {
    entries.values().any(|entry| entry.action == Action::Create)
        && entries.iter().any(|(id, entry)| given_up(entry, &snapshot.records[id]).next().is_some())
}

impl Plan {
    /// For each resource, an instance that is to hold it.
    fn takers(&self) -> HashMap<Identity, InstanceId> {
        let held = |(id, entry): (&InstanceId, &Entry)| {
            entry.resources.iter().map(|identity| (identity.clone(), id.clone())).collect::<Vec<_>>()
        };
        self.changes().flat_map(held).collect()
    }

    /// Pairs each instance that goes with the new one that takes all its resources.
    pub(super) fn find_successors(&mut self, snapshot: &DeploymentSnapshot) {
        let gone = self.having(|entry| entry.action == Action::Delete);
        if gone.is_empty() {
            return;
        }
        let takers = self.takers();
        for (id, record) in snapshot.records.iter().filter(|(id, _)| gone.contains(*id)) {
            let Some(taker) = record.resources.keys().next().and_then(|identity| takers.get(identity)) else {
                continue;
            };
            let (old, new) = (&record.instance.node, &mut self.entries[taker]);
            if new.action == Action::Create && new.node != *old && new.renamed_from.is_none() && succeeds(new, record) {
                new.renamed_from = Some(old.clone());
                self.entries[id].renamed_to = Some(new.node.clone());
            }
        }
    }

    /// Finds what an instance that stays gives up, and another takes on.
    pub(super) fn find_moves(&mut self, snapshot: &DeploymentSnapshot) {
        if !self.entries.iter().any(|(id, entry)| given_up(entry, &snapshot.records[id]).next().is_some()) {
            return;
        }
        let takers = self.takers();
        for (id, entry) in &mut self.entries {
            let record = &snapshot.records[id];
            let moves =
                given_up(entry, record).filter_map(|identity| Some((identity.clone(), takers.get(identity)?.clone())));
            entry.hands_over = moves.collect();
            for (identity, taker) in &entry.hands_over {
                let name = &record.resources[identity].description;
                entry.destroys.retain(|lost| lost != name);
                for diff in entry.diffs.iter_mut().filter(|diff| diff.path == format!("{name} is deleted")) {
                    diff.path = format!("{name} moves to `{}`", snapshot.records[taker].instance.node);
                }
            }
        }
    }
}
