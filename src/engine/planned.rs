//! What back ends may know of the run's plan, about instances other than their own.

use std::collections::HashMap;

use super::{NodeInstance, Session, lock};
use crate::topology::InstanceId;

/// Each instance that the plan has in its selection, and whether it is to be replaced.
pub(super) type Planned = HashMap<InstanceId, bool>;

impl Session {
    pub(crate) fn note_selection<'a>(&self, selected: impl Iterator<Item = &'a InstanceId>) {
        *lock(&self.planned) = selected.map(|id| (id.clone(), false)).collect();
    }

    pub(crate) fn note_whether_replaced(&self, id: &InstanceId, is_replaced: bool) {
        lock(&self.planned).insert(id.clone(), is_replaced);
    }
}

impl NodeInstance {
    /// Whether this run brings the instance up to date, or removes it.
    pub(crate) fn is_in_plan(&self) -> bool {
        lock(&self.session.planned).contains_key(self.id())
    }

    /// While planning: whether this instance is about to be made anew, and so to get other ids.
    pub(crate) fn is_about_to_be_replaced(&self) -> bool {
        self.is_pending() && lock(&self.session.planned).get(self.id()) == Some(&true)
    }
}
