//! A plan as data: what was found, and what is to be done. The steps are derived from it when it is applied.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use crate::blueprint::NodeId;
use crate::engine::{FieldDiff, OpenDeployment};
use crate::run::{Error, Result};
use crate::state::{DeploymentId, Digest, Identity, InstanceRecord, RevisionId};
use crate::topology::InstanceId;
use crate::workflow::Verb;
use crate::workflow::converge::{Action, Change, Differences};

/// What an install would do to a deployment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::run) struct Plan {
    pub deployment: DeploymentId,
    /// The revision that it converges on.
    pub revision: RevisionId,
    /// Removals first, then the selected instances, each after its dependencies.
    pub entries: IndexMap<InstanceId, Entry>,
}

/// What an install would do to one instance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::run) struct Entry {
    pub node: NodeId,
    pub action: Action,
    /// What the action follows from.
    pub differences: Differences,
    /// The record that was compared, for a plan that is not applied at once.
    pub record: Option<Digest>,
    /// False if it depends on values that are known only once `waits_for` have run.
    pub is_certain: bool,
    pub waits_for: IndexSet<NodeId>,
    /// What it works on: scripts, objects, releases.
    pub summary: IndexSet<String>,
    pub diffs: Vec<FieldDiff>,
    /// What holds data, and would be lost.
    pub destroys: Vec<String>,
    /// The nodes that stay, and run their relationships to it again.
    pub relinks: IndexSet<NodeId>,
    /// Why it could not be compared.
    pub error: Option<String>,
    /// What it will claim.
    pub resources: Vec<Identity>,
    /// Its back end could not say which resources it will claim.
    pub is_opaque: bool,
    /// Something that it depends on changes first, so it is compared again when its turn comes.
    pub is_downstream: bool,
    /// A removal that waits until the rest has run.
    pub is_late: bool,
    /// The name that its node had, or that of the node whose resources it takes over.
    pub renamed_from: Option<NodeId>,
    /// For a removal: the node that takes all its resources over.
    pub renamed_to: Option<NodeId>,
    /// Its new container holds the old one's resources, so it stays where it is.
    pub keeps_place: bool,
    /// The resources that it gives up, each with the instance that takes it on.
    pub hands_over: Vec<(Identity, InstanceId)>,
    /// The instances that write what it reads, although it does not depend on them.
    pub follows: Vec<InstanceId>,
}

impl Entry {
    pub fn new(node: &NodeId, action: Action) -> Entry {
        Entry {
            node: node.clone(),
            action,
            differences: Differences::default(),
            record: None,
            is_certain: true,
            waits_for: IndexSet::new(),
            summary: IndexSet::new(),
            diffs: Vec::new(),
            destroys: Vec::new(),
            relinks: IndexSet::new(),
            error: None,
            resources: Vec::new(),
            is_opaque: false,
            is_downstream: false,
            is_late: false,
            renamed_from: None,
            renamed_to: None,
            keeps_place: false,
            hands_over: Vec::new(),
            follows: Vec::new(),
        }
    }

    pub fn verb(&self) -> Verb {
        match self.action {
            Action::Keep | Action::Create if self.renamed_from.is_some() => Verb::RENAME,
            action => action.verb(),
        }
    }

    /// Whether it is taken down before anything is built.
    pub fn is_sure_replacement(&self) -> bool {
        self.action == Action::Replace && self.is_certain && self.error.is_none()
    }

    /// Whether it has nothing to do but establish relationships again.
    fn only_relinks(&self) -> bool {
        let Differences { properties, steps, previewed, .. } = &self.differences;
        self.action == Action::Update
            && !properties
            && steps.iter().all(|step| step.link.is_some())
            && matches!(previewed, None | Some(Change::None))
    }

    /// Whether nothing that runs before it can change what is to be done.
    pub fn is_final(&self) -> bool {
        let was_compared_for_good = self.is_certain && self.error.is_none() && !self.is_downstream;
        self.action == Action::Create || self.is_sure_replacement() || was_compared_for_good
    }
}

/// Less what a check, or an install with nothing to do, writes.
fn digest_of(record: &InstanceRecord) -> Option<Digest> {
    let steady = InstanceRecord { revision: "".into(), health: None, drift: Default::default(), ..record.clone() };
    Some(Digest::of(&serde_json::to_vec(&steady).ok()?))
}

impl Plan {
    pub fn changes(&self) -> impl Iterator<Item = (&InstanceId, &Entry)> + Clone {
        self.entries.iter().filter(|(_, entry)| entry.action != Action::Keep)
    }

    pub fn having(&self, test: impl Fn(&Entry) -> bool) -> HashSet<InstanceId> {
        self.entries.iter().filter(|(_, entry)| test(entry)).map(|(id, _)| id.clone()).collect()
    }

    /// Whether what is `now` to be done to an instance is within this plan. One that is known later may come to anything.
    pub fn allows(&self, id: &InstanceId, now: &Entry) -> bool {
        now.action == Action::Keep
            || self.entries.get(id).is_some_and(|entry| match entry.action {
                _ if !entry.is_certain => true,
                // Its links to what is replaced are part of that replacement.
                Action::Keep => entry.is_downstream && now.only_relinks(),
                Action::Create | Action::Replace | Action::Delete => true,
                // A step may have to be done again once a later one has written what it reads.
                Action::Update | Action::Resume | Action::Start => now.action != Action::Replace,
            })
    }

    /// Notes which records it was made from, so that it is refused once they have changed.
    pub fn bind_to_records(&mut self, deployment: &OpenDeployment) {
        for (id, entry) in &mut self.entries {
            entry.record = deployment.record(id).and_then(|record| digest_of(&record));
        }
    }

    pub fn require_fresh(&self, deployment: &OpenDeployment) -> Result<()> {
        if self.deployment != deployment.id || self.revision != deployment.newest().0 {
            return Err(Error::refused("the plan is for another deployment or blueprint"));
        }
        for (id, entry) in self.entries.iter().filter(|(_, entry)| entry.record.is_some()) {
            if entry.record != deployment.record(id).and_then(|record| digest_of(&record)) {
                return Err(Error::refused(format!("`{}` has changed since the plan was made", entry.node)));
            }
        }
        Ok(())
    }
}
