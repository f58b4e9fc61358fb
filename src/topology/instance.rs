//! One of a node's instances, and its place among the others.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::blueprint::NodeId;

crate::id_type! {
    /// `NODE_` and six random characters. An instance of a scaling group has one too.
    InstanceId
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Instance {
    pub id: InstanceId,
    pub node: NodeId,
    /// Counts from 1 among the node's instances.
    pub index: usize,
    /// The group instance or the container that it is directly in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<InstanceId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub container: Option<InstanceId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<InstanceId>,
    /// The scaling groups around it or its containers, outermost first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<GroupSlot>,
    /// In the template's order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<Link>,
    /// Instances that come first only because this one reads their attributes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<InstanceId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GroupSlot {
    pub group: NodeId,
    pub id: InstanceId,
    pub parent: Option<InstanceId>,
}

/// A relationship to one instance of its target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Link {
    /// Its position in the template's relationships.
    pub relationship: usize,
    pub target: InstanceId,
}

impl Instance {
    /// One that is in nothing, and depends on nothing.
    pub(crate) fn unrelated(id: InstanceId, node: &NodeId, index: usize) -> Instance {
        let (groups, links, after) = Default::default();
        Instance { id, node: node.clone(), index, parent: None, container: None, host: None, groups, links, after }
    }

    /// Everything that comes before this instance. One may be named twice.
    pub fn dependencies(&self) -> impl Iterator<Item = &InstanceId> {
        self.links.iter().map(|link| &link.target).chain(&self.after)
    }

    /// The instance as a revision sees it in which its node has this name.
    pub(crate) fn known_as(instance: &Arc<Instance>, node: &NodeId) -> Arc<Instance> {
        if instance.node == *node {
            instance.clone()
        } else {
            Instance { node: node.clone(), ..(**instance).clone() }.into()
        }
    }

    /// The innermost instance of a scaling group that also holds instances of `other`'s node.
    pub(super) fn slot_shared_with(&self, other: &Instance) -> Option<&GroupSlot> {
        self.groups.iter().rev().find(|slot| other.groups.iter().any(|theirs| theirs.group == slot.group))
    }

    /// The one of `candidates`, all of one node, that this instance means by that node's name.
    pub(super) fn pick<'a>(&self, candidates: &'a [Arc<Instance>], by_links: bool) -> Option<&'a Arc<Instance>> {
        let only = |test: &dyn Fn(&Instance) -> bool| {
            let mut found = candidates.iter().filter(|candidate| test(candidate));
            found.next().filter(|_| found.next().is_none())
        };
        let linked = || only(&|candidate| by_links && self.links.iter().any(|link| link.target == candidate.id));
        let grouped = || {
            let slot = self.slot_shared_with(candidates.first()?)?;
            only(&|candidate| candidate.groups.iter().any(|theirs| theirs.id == slot.id))
        };
        only(&|candidate| by_links && candidate.id == self.id).or_else(linked).or_else(grouped)
    }
}
