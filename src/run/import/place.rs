//! Puts Cloudify's instances into the blueprint's containers and scaling groups, keeping ids and counts.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::source::{Found, Installed};
use crate::blueprint::{NodeId, quoted};
use crate::run::{Error, Result, expand};
use crate::state::Scaled;
use crate::topology::{GroupSlot, Instance, InstanceId, Link, Topology};

/// An element is a node or a scaling group.
struct Placement<'a> {
    topology: &'a Topology,
    /// The element that each one is directly in.
    parents: BTreeMap<NodeId, Option<NodeId>>,
    by_id: HashMap<&'a InstanceId, &'a Found>,
    /// The instances of each element, as far as Cloudify's files name them.
    ids: HashMap<&'a NodeId, BTreeSet<&'a InstanceId>>,
}

/// Also gives the counts that differ from the blueprint's. A node that Cloudify does not know gets new instances.
pub(super) fn place(topology: &Topology, installed: &Installed) -> Result<(Vec<Instance>, BTreeMap<NodeId, Scaled>)> {
    let found = &installed.instances;
    let strangers: BTreeSet<_> =
        found.iter().map(|one| &one.node_id).filter(|id| topology.node(id).is_none()).collect();
    if !strangers.is_empty() {
        return Err(Error::refused(format!(
            "Cloudify has instances of {}, but the blueprint has no such node; name the blueprint that it installed",
            quoted(strangers)
        )));
    }
    let placement = Placement::new(topology, found)?;
    let mut existing = placement.instances(found)?;
    let scaled = placement.counts(&installed.declared);
    existing.sort_by_key(|instance| instance.index);
    let counts = scaled.iter().map(|(element, scaled)| (element.clone(), scaled.current)).collect();
    let instances = expand(topology, &existing, &counts).map_err(|error| Error::refused(error.message))?;

    let parents: HashMap<_, _> = instances.iter().map(|instance| (&instance.id, &instance.parent)).collect();
    let is_in_place =
        |old: &Instance| parents.get(&old.id).is_some_and(|now| old.parent.is_none() || **now == old.parent);
    match existing.iter().find(|old| !is_in_place(old)) {
        Some(lost) => Err(Error::refused(format!(
            "`{}` does not fit the blueprint's containers and groups; name the blueprint that Cloudify installed",
            lost.id
        ))),
        None => Ok((instances, scaled)),
    }
}

/// Read off an expansion in which everything has one instance.
fn parents_in(topology: &Topology) -> Result<BTreeMap<NodeId, Option<NodeId>>> {
    let elements = topology.blueprint.nodes.keys().chain(topology.blueprint.groups.keys());
    let samples = expand(topology, &[], &elements.map(|element| (element.clone(), 1)).collect());
    let samples = samples.map_err(|error| Error::refused(error.message))?;
    let slots = samples.iter().flat_map(|sample| &sample.groups).map(|slot| (&slot.id, (&slot.group, &slot.parent)));
    let all: HashMap<_, _> = samples.iter().map(|one| (&one.id, (&one.node, &one.parent))).chain(slots).collect();
    let element_of = |id: &Option<InstanceId>| Some(all.get(id.as_ref()?)?.0.clone());
    Ok(all.values().map(|(element, parent)| ((*element).clone(), element_of(parent))).collect())
}

impl<'a> Placement<'a> {
    fn new(topology: &'a Topology, found: &'a [Found]) -> Result<Self> {
        let mut ids = HashMap::<_, BTreeSet<_>>::new();
        for one in found {
            let groups =
                one.scaling_groups.iter().flatten().filter_map(|group| Some((&group.name, group.id.as_ref()?)));
            for (element, id) in groups.chain([(&one.node_id, &one.id)]) {
                ids.entry(element).or_default().insert(id);
            }
        }
        let by_id = found.iter().map(|one| (&one.id, one)).collect();
        Ok(Placement { topology, parents: parents_in(topology)?, by_id, ids })
    }

    fn parent(&self, element: &NodeId) -> Option<&NodeId> {
        self.parents.get(element)?.as_ref()
    }

    fn children<'s>(&'s self, element: &'s NodeId) -> impl Iterator<Item = &'s NodeId> {
        self.parents.iter().filter(move |(_, parent)| parent.as_ref() == Some(element)).map(|(child, _)| child)
    }

    /// How many instances an element has in all. Those of a group may be known only by its members.
    fn total(&self, element: &NodeId) -> usize {
        match self.ids.get(element) {
            Some(ids) => ids.len(),
            None if self.topology.node(element).is_some() => 0,
            None => {
                let sets_of = |member| self.total(member).div_ceil(self.topology.count(member).default.max(1));
                self.children(element).map(sets_of).filter(|sets| *sets > 0).min().unwrap_or(0)
            }
        }
    }

    fn counts(&self, declared: &BTreeSet<NodeId>) -> BTreeMap<NodeId, Scaled> {
        let count = |element: &NodeId| {
            let (total, places) = (self.total(element), self.parent(element).map_or(1, |parent| self.total(parent)));
            let current = (places > 0 && (total > 0 || declared.contains(element))).then(|| total.div_ceil(places))?;
            let declared = self.topology.count(element).default;
            (current != declared).then(|| (element.clone(), Scaled { declared, current }))
        };
        self.parents.keys().filter_map(count).collect()
    }

    /// By its relationships, or else as the only candidate on the same host.
    fn container(&self, inner: &Found) -> Option<&'a Found> {
        let relationships = &self.topology.node(&inner.node_id)?.relationships;
        let relationship = relationships.iter().find(|relationship| relationship.is_containment())?;
        let links = inner.relationships.iter().flatten();
        let links = links.filter(|link| link.type_name.as_deref().is_none_or(|name| name == relationship.types.name()));
        let mut targets = links.filter_map(|link| self.by_id.get(&link.target_id).copied());
        targets.find(|target| target.node_id == relationship.target).or_else(|| {
            let all = self.ids.get(&relationship.target)?.iter().filter_map(|id| self.by_id.get(id).copied());
            only(all.filter(|outer| outer.host_id == inner.host_id || Some(&outer.id) == inner.host_id.as_ref()))
        })
    }

    /// The instance of `element` that `inner` is in, if that is known.
    fn around(&self, inner: &'a Found, element: &NodeId) -> Option<InstanceId> {
        let named = std::iter::successors(Some(inner), |inner| self.container(inner)).find_map(|outer| {
            let group = outer.scaling_groups.iter().flatten().find(|group| group.name == *element);
            if outer.node_id == *element { Some(&outer.id) } else { group?.id.as_ref() }
        });
        named.or_else(|| only(self.ids.get(element)?.iter().copied())).cloned()
    }

    /// Whether it matters which instance of `element` something is in. A group with one member is that member.
    fn is_plural(&self, element: &NodeId) -> bool {
        let is_wrapper = self.topology.node(element).is_none() && only(self.children(element)).is_some();
        if is_wrapper {
            self.parent(element).is_some_and(|outer| self.is_plural(outer))
        } else {
            self.total(element) > 1
        }
    }

    /// As much of each instance as the expansion needs to keep it where it is.
    fn instances(&self, found: &'a [Found]) -> Result<Vec<Arc<Instance>>> {
        let outwards = |node| std::iter::successors(self.parent(node), |element| self.parent(element));
        let groups_of = |one: &'a Found| {
            let groups = outwards(&one.node_id).filter(|element| self.topology.node(element).is_none());
            groups.filter_map(move |group| Some((group, self.around(one, group)?)))
        };
        // Only some members of a group may be inside what the group is inside.
        let group_parents: HashMap<_, _> = found
            .iter()
            .flat_map(|one| groups_of(one).map(move |(group, id)| (one, group, id)))
            .filter_map(|(one, group, id)| Some((id, self.around(one, self.parent(group)?)?)))
            .collect();
        let mut last_index = HashMap::<&NodeId, usize>::new();
        let mut instances = Vec::new();
        for one in found {
            let outer = self.parent(&one.node_id);
            let parent = outer.and_then(|outer| self.around(one, outer));
            if let Some(outer) = outer.filter(|outer| parent.is_none() && self.is_plural(outer)) {
                return Err(Error::refused(format!(
                    "the files do not say which instance of `{outer}` holds `{}`; save the Manager's answer to \
                     `GET /api/v3.1/node-instances?deployment_id=ID` beside them",
                    one.id
                )));
            }
            let index = last_index.entry(&one.node_id).or_default();
            *index = one.index.unwrap_or_default().max(index.saturating_add(1));
            let slot = |(group, id): (&NodeId, InstanceId)| GroupSlot {
                group: group.clone(),
                parent: group_parents.get(&id).cloned(),
                id,
            };
            let links = one.relationships.iter().flatten();
            instances.push(Arc::new(Instance {
                id: one.id.clone(),
                node: one.node_id.clone(),
                index: *index,
                parent,
                container: None,
                host: None,
                groups: groups_of(one).map(slot).collect(),
                links: links.map(|link| Link { relationship: 0, target: link.target_id.clone() }).collect(),
                after: vec![],
            }));
        }
        Ok(instances)
    }
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    let first = items.next()?;
    items.next().is_none().then_some(first)
}
