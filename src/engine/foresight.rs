//! What steps write outside their own instance: secrets, and the runtime properties that relationships store.
//! No relationship need order their readers after them, so a plan has to find out who those are.

use std::collections::{HashMap, HashSet};

use super::{OpenDeployment, lock};
use crate::blueprint::NodeId;
use crate::topology::{Instance, InstanceId};

/// Something that one instance's step may write and another instance read.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum SideEffect {
    Secret(String),
    /// The runtime properties that relationships write on this instance.
    Links(InstanceId),
}

/// The instances that are expected to have each side effect, with their nodes.
pub(crate) type Writers = HashMap<SideEffect, Vec<(InstanceId, NodeId)>>;

/// What is known while a plan is being made.
#[derive(Default)]
pub(super) struct Foresight {
    writers: Writers,
    readers: HashMap<SideEffect, HashSet<InstanceId>>,
}

impl Foresight {
    /// A writer takes its own result for granted, and those of the others that write with it.
    fn writers_before(&self, effect: &SideEffect, reader: &InstanceId) -> &[(InstanceId, NodeId)] {
        match self.writers.get(effect) {
            Some(writers) if writers.iter().all(|(writer, _)| writer != reader) => writers,
            _ => &[],
        }
    }
}

impl OpenDeployment {
    pub(crate) fn begin_foreseeing(&self) {
        *lock(&self.foresight) = Some(Foresight::default());
    }

    /// Notes a read, while planning. Gives a node that is expected to write the value first.
    pub(crate) fn foresee_read(&self, effect: SideEffect, reader: &Instance) -> Option<NodeId> {
        let mut foresight = lock(&self.foresight);
        let foresight = foresight.as_mut()?;
        let writer = foresight.writers_before(&effect, &reader.id).first().map(|(_, node)| node.clone());
        foresight.readers.entry(effect).or_default().insert(reader.id.clone());
        writer
    }

    /// Tells whether any of the effects is new and has a reader, who must then be compared again.
    pub(crate) fn expect_writes(&self, writers: Writers) -> bool {
        let mut foresight = lock(&self.foresight);
        let Some(foresight) = foresight.as_mut() else { return false };
        let mut is_read = false;
        for (effect, writers) in writers {
            if !foresight.writers.contains_key(&effect) {
                foresight.writers.insert(effect.clone(), writers);
                let mut readers = foresight.readers.get(&effect).into_iter().flatten();
                is_read |= readers.any(|reader| !foresight.writers_before(&effect, reader).is_empty());
            }
        }
        is_read
    }

    /// Gives each reader with the writers that it should come after.
    pub(crate) fn end_foreseeing(&self) -> HashMap<InstanceId, Vec<InstanceId>> {
        let foresight = lock(&self.foresight).take().unwrap_or_default();
        let mut follows = HashMap::<_, Vec<_>>::new();
        for (effect, readers) in &foresight.readers {
            for reader in readers {
                for (writer, _) in foresight.writers_before(effect, reader) {
                    follows.entry(reader.clone()).or_default().push(writer.clone());
                }
            }
        }
        follows
    }
}
