//! Multiplies nodes into instances through containers and scaling groups, keeping the ids that exist.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use indexmap::IndexMap;

use super::{GroupSlot, Instance, InstanceId, Link, Topology};
use crate::blueprint::{Diagnostic, NodeId, Relationship};

pub const MAX_INSTANCES: usize = 100_000;
const MAX_LINKS: usize = 1_000_000;

pub struct Expansion<'a> {
    pub topology: &'a Topology,
    /// Where there are more than the count allows, the earlier ones stay.
    pub existing: &'a [Arc<Instance>],
    /// Counts that `scale` has set.
    pub scaled: &'a HashMap<NodeId, usize>,
    /// Gives the random part of a new id.
    pub suffix: &'a mut dyn FnMut() -> String,
}

/// An instance of a node or a group, seen from what it holds.
#[derive(Clone, Default)]
struct Place {
    id: Option<InstanceId>,
    groups: Vec<GroupSlot>,
    /// The position of the nearest node instance, from this one outwards.
    nearest: Option<usize>,
}

impl Expansion<'_> {
    /// The instances, in the order of their templates.
    pub fn run(self) -> Result<Vec<Instance>, Diagnostic> {
        let parents = self.parents();
        let mut children = HashMap::<Option<&NodeId>, Vec<&NodeId>>::new();
        parents.iter().for_each(|(element, parent)| children.entry(parent.as_ref()).or_default().push(element));
        let mut pool = Pool::new(self.existing);
        let (mut instances, mut outer) = (Vec::new(), Vec::new());
        let mut total = 0usize;

        let mut queue = VecDeque::from([(None, vec![Place::default()])]);
        while let Some((parent, places)) = queue.pop_front() {
            for &element in children.get(&parent).into_iter().flatten() {
                let count = self.scaled.get(element).copied().unwrap_or(self.topology.count(element).default);
                total = total.saturating_add(count.saturating_mul(places.len()));
                let template = self.topology.node(element);
                if total > MAX_INSTANCES {
                    let span = template.map(|node| node.span).or(self
                        .topology
                        .blueprint
                        .groups
                        .get(element)
                        .map(|group| group.span));
                    let error = Diagnostic::error(format!(
                        "`{element}` takes the deployment past the limit of {MAX_INSTANCES} instances"
                    ));
                    return Err(error.at(span.unwrap_or_default(), "too many"));
                }
                let mut inner = Vec::new();
                for (place, id) in pool.assign(element, &places, count, self.suffix) {
                    let mut made = Place { id: Some(id.clone()), ..place.clone() };
                    if template.is_some() {
                        made.nearest = Some(instances.len());
                        outer.push(place.nearest);
                        instances.push(pool.instance(element, id, place));
                    } else {
                        made.groups.push(GroupSlot { group: element.clone(), id, parent: place.id.clone() });
                    }
                    inner.push(made);
                }
                queue.push_back((Some(element), inner));
            }
        }
        self.connect(&mut instances, &outer)?;
        instances.sort_by_cached_key(|instance| {
            (self.topology.blueprint.nodes.get_index_of(&instance.node), instance.index)
        });
        Ok(instances)
    }

    /// The forest of nodes and groups. A group sits between its members and their container.
    fn parents(&self) -> IndexMap<NodeId, Option<NodeId>> {
        let blueprint = &self.topology.blueprint;
        let memberships =
            blueprint.groups.iter().flat_map(|(name, group)| group.members.iter().map(move |member| (member, name)));
        let group_of: HashMap<_, _> = memberships.collect();
        let mut parents: IndexMap<_, _> =
            blueprint.nodes.iter().map(|(name, node)| (name.clone(), node.container().cloned())).collect();
        let depth =
            |node: &&NodeId| std::iter::successors(Some(*node), |node| blueprint.nodes.get(*node)?.container()).count();
        for name in blueprint.groups.keys() {
            let (mut inside, mut containers) = (vec![name], Vec::new());
            while let Some(element) = inside.pop() {
                inside.extend(blueprint.groups.get(element).into_iter().flat_map(|group| &group.members));
                containers.extend(blueprint.nodes.get(element).and_then(|node| node.container()));
            }
            parents.insert(name.clone(), containers.into_iter().max_by_key(depth).cloned());
        }
        parents.extend(group_of.into_iter().map(|(member, group)| (member.clone(), Some(group.clone()))));
        parents
    }

    /// `outer` gives the position of the node instance around each one, which comes earlier.
    fn connect(&self, instances: &mut [Instance], outer: &[Option<usize>]) -> Result<(), Diagnostic> {
        // A node's instances, all together and by each group instance that holds them.
        let mut by_place = HashMap::<(NodeId, Option<InstanceId>), Vec<usize>>::new();
        for (position, instance) in instances.iter().enumerate() {
            for slot in instance.groups.iter().map(|slot| Some(slot.id.clone())).chain([None]) {
                by_place.entry((instance.node.clone(), slot)).or_default().push(position);
            }
        }
        let existing = self.existing.iter().flat_map(|old| old.links.iter().map(|link| (&old.node, &link.target)));
        let was_target: HashSet<_> = existing.collect();
        let mut total = 0;
        for position in 0..instances.len() {
            let source = &instances[position];
            let Some(template) = self.topology.node(&source.node) else { continue };
            let reachable = |node: &NodeId| {
                let all = by_place.get(&(node.clone(), None)).map_or(&[][..], Vec::as_slice);
                let slot = all.first().and_then(|first| source.slot_shared_with(&instances[*first]));
                let within = slot
                    .map(|slot| by_place.get(&(node.clone(), Some(slot.id.clone()))).map_or(&[][..], Vec::as_slice));
                (within.unwrap_or(all), slot)
            };
            let (mut links, mut container) = (Vec::new(), None);
            for (number, relationship) in template.relationships.iter().enumerate() {
                let (targets, slot) = reachable(&relationship.target);
                let targets = targets.iter().copied();
                let targets: Vec<usize> = if relationship.is_containment() {
                    let around = std::iter::successors(outer[position], |inner| outer[*inner]);
                    container = around.chain(targets).find(|other| instances[*other].node == relationship.target);
                    container.into_iter().collect()
                } else if relationship.is_all_to_one() {
                    if let Some(slot) = slot {
                        return Err(all_to_one_in_group(&source.node, relationship, &slot.group));
                    }
                    let id = |target: &usize| &instances[*target].id;
                    targets
                        .min_by_key(|target| (!was_target.contains(&(&source.node, id(target))), id(target)))
                        .into_iter()
                        .collect()
                } else {
                    targets.collect()
                };
                links.extend(
                    targets
                        .into_iter()
                        .map(|target| Link { relationship: number, target: instances[target].id.clone() }),
                );
            }
            let read = self.topology.after.get(&source.node).into_iter().flatten().flat_map(|node| reachable(node).0);
            let after: Vec<_> = read.map(|other| instances[*other].id.clone()).collect();
            total += links.len() + after.len();
            if total > MAX_LINKS {
                let message = format!(
                    "`{}` takes the deployment past the limit of {MAX_LINKS} connections between instances",
                    source.node
                );
                return Err(Diagnostic::error(message).at(template.span, "too many"));
            }
            let host = match template.host.as_ref() == Some(&source.node) {
                true => Some(source.id.clone()),
                false => container.and_then(|container| instances[container].host.clone()),
            };
            let container = container.map(|container| instances[container].id.clone());
            let instance = &mut instances[position];
            (instance.links, instance.after, instance.container, instance.host) = (links, after, container, host);
        }
        Ok(())
    }
}

fn all_to_one_in_group(source: &NodeId, relationship: &Relationship, group: &NodeId) -> Diagnostic {
    let message = format!(
        "`{source}` and `{}` scale together in `{group}`, so they cannot be connected `all_to_one`",
        relationship.target
    );
    Diagnostic::error(message).at(relationship.span, "this relationship")
}

/// The ids that exist already, waiting to be placed again.
struct Pool {
    by_element: HashMap<NodeId, IndexMap<InstanceId, Option<InstanceId>>>,
    indexes: HashMap<InstanceId, usize>,
    last_index: HashMap<NodeId, usize>,
    taken: HashSet<InstanceId>,
}

impl Pool {
    fn new(existing: &[Arc<Instance>]) -> Pool {
        let mut pool = Pool {
            by_element: HashMap::new(),
            indexes: HashMap::new(),
            last_index: HashMap::new(),
            taken: HashSet::new(),
        };
        for instance in existing {
            let slots = instance.groups.iter().map(|slot| (&slot.group, &slot.id, &slot.parent));
            for (element, id, parent) in slots.chain([(&instance.node, &instance.id, &instance.parent)]) {
                pool.by_element.entry(element.clone()).or_default().insert(id.clone(), parent.clone());
                pool.taken.insert(id.clone());
            }
            pool.indexes.insert(instance.id.clone(), instance.index);
            let last = pool.last_index.entry(instance.node.clone()).or_default();
            *last = instance.index.max(*last);
        }
        pool
    }

    /// `count` ids for each place: those that were there, then those that lost their place, then new ones.
    fn assign<'p>(
        &mut self,
        element: &NodeId,
        places: &'p [Place],
        count: usize,
        suffix: &mut dyn FnMut() -> String,
    ) -> Vec<(&'p Place, InstanceId)> {
        let mut kept: HashMap<_, Vec<InstanceId>> = places.iter().map(|place| (&place.id, Vec::new())).collect();
        let mut displaced = VecDeque::new();
        for (id, parent) in self.by_element.remove(element).unwrap_or_default() {
            match kept.get_mut(&parent) {
                Some(ids) => ids.push(id),
                None => displaced.push_back(id),
            }
        }
        let mut fresh = || loop {
            let id = InstanceId::from(format!("{element}_{}", suffix()));
            if self.taken.insert(id.clone()) {
                break id;
            }
        };
        let mut assigned = Vec::new();
        for place in places {
            let mut own = kept.remove(&place.id).unwrap_or_default().into_iter();
            assigned.extend(
                (0..count).map(|_| (place, own.next().or_else(|| displaced.pop_front()).unwrap_or_else(&mut fresh))),
            );
        }
        assigned
    }

    fn instance(&mut self, node: &NodeId, id: InstanceId, place: &Place) -> Instance {
        let index = self.indexes.get(&id).copied().unwrap_or_else(|| {
            let last = self.last_index.entry(node.clone()).or_default();
            *last += 1;
            *last
        });
        let (parent, groups) = (place.id.clone(), place.groups.clone());
        Instance {
            id,
            node: node.clone(),
            index,
            parent,
            groups,
            container: None,
            host: None,
            links: vec![],
            after: vec![],
        }
    }
}
