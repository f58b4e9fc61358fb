//! Works out what an install would do to every instance, before it does anything, and then carries that out.

pub(super) mod apply;
mod batches;
mod compare;
mod data;
mod differ;
mod handover;
mod holders;
pub(super) mod losses;
pub(super) mod outline;
pub(super) mod preflight;
mod removal;
pub(super) mod repair;
mod replace;
mod select;
mod shown;
mod side_effects;
pub(super) mod survey;
pub(super) mod teardown;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use self::compare::{Comparison, Verdict};
pub(super) use self::data::{Entry, Plan};
use self::select::Selected;
pub(super) use self::select::Selection;
pub use self::shown::{Planned, ShownPlan};
use super::{Error, Result};
use crate::blueprint::{NodeId, quoted};
use crate::engine::{Session, SideEffect, Writers};
use crate::state::Identity;
use crate::topology::{Dag, InstanceId, Need};
use crate::workflow::converge::Action;
use crate::workflow::{Call, DeploymentSnapshot, InstanceSpec, Step, operation};

/// Comparisons that ask a back end also need a slot, so `-j` can lower this, or raise it.
const COMPARED_AT_ONCE: usize = 32;

/// What a plan is made for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    ToApply,
    /// Back ends are also asked about what is only to be created.
    ToShow,
}

/// The specs that the blueprint asks for, selected or not, in the order of their records.
fn wanted_specs(session: &Session, snapshot: &DeploymentSnapshot) -> IndexMap<InstanceId, InstanceSpec> {
    snapshot.records.keys().filter_map(|id| Some((id.clone(), session.deployment.wanted(id)?))).collect()
}

impl Plan {
    pub(super) async fn make(session: &Session, selection: &Selection, purpose: Use) -> Result<Plan> {
        let snapshot = session.deployment.snapshot();
        let wanted = wanted_specs(session, &snapshot);
        let dag = Dag::new(wanted.values().map(|spec| &*spec.instance));
        let selected = selection.select(&snapshot, &wanted, &dag);
        let order = dag.order().into_iter().filter(|id| selected.wanted.contains(*id)).map(|id| &wanted[id]);
        // What a new instance will claim decides whether an old one's resources are deleted.
        let may_hand_over = selected.gone.iter().any(|id| !snapshot.records[id].resources.is_empty());
        let mut planner = Planner {
            session,
            snapshot: &snapshot,
            selected: &selected,
            waves: in_waves(order),
            previews_creation: purpose == Use::ToShow || may_hand_over,
            doubtful: IndexMap::new(),
        };
        let named = select::wanted_of(&wanted, &selection.replace);
        let forced = named.into_iter().filter(|id| selected.wanted.contains(*id)).cloned().collect();
        session.note_selection(selected.wanted.iter().chain(&selected.gone));
        session.deployment.begin_foreseeing();
        session.forget_foreseen_restarts();
        let reading = session.begin_reading();
        let compared = planner.compare_until_stable(forced).await;
        drop(reading);
        let follows = session.deployment.end_foreseeing();
        let mut compared = compared?;
        for (reader, writers) in follows {
            compared.entry(reader).and_modify(|entry| entry.follows.extend(writers));
        }

        let mut plan = Plan {
            deployment: session.deployment_id().clone(),
            revision: session.deployment.newest().0,
            entries: planner.removals().chain(compared).collect(),
        };
        plan.find_late_removals(&snapshot, &selected.gone);
        plan.find_successors(&snapshot);
        plan.find_moves(&snapshot);
        plan.find_losses(session, &snapshot)?;
        plan.find_relinks(&snapshot, &wanted);
        if purpose == Use::ToShow {
            plan.bind_to_records(&session.deployment);
        }
        Ok(plan)
    }

    /// For `scale`, which makes instances and compares none.
    pub(super) fn of_arrivals(session: &Session, arrivals: &HashSet<InstanceId>) -> Plan {
        let wanted = wanted_specs(session, &session.deployment.snapshot());
        let dag = Dag::new(wanted.values().map(|spec| &*spec.instance));
        let entry = |id: &InstanceId| {
            let action = if arrivals.contains(id) { Action::Create } else { Action::Keep };
            (id.clone(), Entry::new(&wanted[id].instance.node, action))
        };
        let entries = dag.order().into_iter().map(entry).collect();
        Plan { deployment: session.deployment_id().clone(), revision: session.deployment.newest().0, entries }
    }

    /// Removing comes first, so that a successor can take a name or a port. But a resource stays until
    /// the end if another instance may take it over, or if one that stays has yet to let go of it.
    fn find_late_removals(&mut self, snapshot: &DeploymentSnapshot, gone: &HashSet<InstanceId>) {
        if gone.is_empty() {
            return;
        }
        let old = snapshot.dag();
        let taken: HashSet<_> = self.changes().flat_map(|(_, entry)| &entry.resources).collect();
        let may_be_taken = self.changes().any(|(_, entry)| entry.is_opaque);
        let stays = |id: &InstanceId| {
            self.entries.get(id).is_some_and(|entry| match entry.action {
                Action::Replace => !entry.is_sure_replacement(),
                action => matches!(action, Action::Update | Action::Resume),
            })
        };
        let must_wait = |id: &&InstanceId| {
            let resources = &snapshot.records[*id].resources;
            let is_taken = may_be_taken || resources.keys().any(|identity| taken.contains(identity));
            !resources.is_empty() && (is_taken || old.dependents(id).any(stays))
        };
        let late = old.with_dependencies(gone.iter().filter(must_wait));
        let inside_replaced = snapshot.with_contents(self.having(|entry| entry.action == Action::Replace));
        for (id, entry) in &mut self.entries {
            entry.is_late = gone.contains(id) && late.contains(id) && !inside_replaced.contains(id);
        }
    }

    fn find_losses(&mut self, session: &Session, snapshot: &DeploymentSnapshot) -> Result<()> {
        let staying = self.entries.values().filter(|entry| entry.action != Action::Replace);
        let taken: HashSet<Identity> = staying.flat_map(|entry| entry.resources.clone()).collect();
        let replaced = snapshot.with_contents(self.having(|entry| entry.action == Action::Replace));
        let going = &self.having(|entry| entry.action == Action::Delete) | &replaced;
        let holds_anything = going.iter().any(|id| !snapshot.records[id].resources.is_empty());
        let tenants = if holds_anything { Some(session.tenants()?) } else { None };
        for (id, entry) in self.entries.iter_mut().filter(|(id, _)| going.contains(*id)) {
            let record = &snapshot.records[id];
            entry.destroys.extend(losses::of(session, snapshot, record, &taken));
            if let Some(tenants) = &tenants {
                entry
                    .destroys
                    .extend(losses::of_tenants(session, tenants, record, |identity| taken.contains(identity))?);
            }
        }
        Ok(())
    }

    fn find_relinks(&mut self, snapshot: &DeploymentSnapshot, wanted: &IndexMap<InstanceId, InstanceSpec>) {
        let replaced = self.having(|entry| entry.action == Action::Replace);
        if replaced.is_empty() {
            return;
        }
        for (id, record) in snapshot.records.iter().filter(|(id, _)| snapshot.exists(id) && !replaced.contains(*id)) {
            // An instance outside the selection keeps the relationships that it was made with.
            let spec =
                if self.entries.contains_key(id) { wanted.get(id).cloned() } else { Some(snapshot.definition(record)) };
            let Some(spec) = &spec else { continue };
            let to_replaced = |name| Call::of_links(spec, name, |link, _| replaced.contains(&link.target));
            for call in [operation::UNLINK, operation::ESTABLISH].into_iter().flat_map(to_replaced).flatten() {
                if let Some(entry) = call.key.target().and_then(|target| self.entries.get_mut(target)) {
                    entry.relinks.insert(spec.instance.node.clone());
                }
            }
        }
    }
}

/// Groups instances, given in order, so that each depends only on those of earlier waves.
fn in_waves<'a>(order: impl Iterator<Item = &'a InstanceSpec>) -> Vec<Vec<&'a InstanceSpec>> {
    let mut depths = HashMap::<&InstanceId, usize>::new();
    let mut waves = Vec::<Vec<&InstanceSpec>>::new();
    for spec in order {
        let deepest = spec.instance.dependencies().filter_map(|id| depths.get(id)).max();
        let depth = deepest.map_or(0, |deepest| deepest + 1);
        depths.insert(spec.id(), depth);
        waves.resize_with(waves.len().max(depth + 1), Vec::new);
        waves[depth].push(spec);
    }
    waves
}

/// Adds each instance's entry, and gives those of its steps that call something.
async fn compare_wave(
    comparisons: Vec<Comparison<'_>>,
    at_once: usize,
    entries: &mut IndexMap<InstanceId, Entry>,
) -> Vec<Vec<Step>> {
    let mut all_calls = Vec::with_capacity(comparisons.len());
    let jobs = (0..comparisons.len()).map(|at| comparisons[at].as_job());
    batches::run_in_order(jobs, at_once, |Verdict { entry, steps: mut calls }| {
        entries.insert(comparisons[all_calls.len()].wanted.id().clone(), entry);
        calls.retain(|step| !step.calls().is_empty());
        calls.shrink_to_fit();
        all_calls.push(calls);
    })
    .await;
    all_calls
}

/// Compares the selected instances of one deployment.
struct Planner<'a> {
    session: &'a Session,
    snapshot: &'a DeploymentSnapshot,
    selected: &'a Selected,
    waves: Vec<Vec<&'a InstanceSpec>>,
    previews_creation: bool,
    /// The contents of instances that may be replaced, each with the nodes whose values will decide that.
    doubtful: IndexMap<InstanceId, IndexSet<NodeId>>,
}

impl Planner<'_> {
    fn removals(&self) -> impl Iterator<Item = (InstanceId, Entry)> {
        self.snapshot.records.iter().filter(|(id, _)| self.selected.gone.contains(*id)).map(|(id, record)| {
            let summary = record.resources.values().map(|resource| resource.description.clone()).collect();
            (id.clone(), Entry { summary, ..Entry::new(&record.instance.node, Action::Delete) })
        })
    }

    /// One finding can change what follows for instances that were compared already: what is inside a replaced
    /// instance is `forced` to go too, and a step may write what an earlier instance reads. So this compares again
    /// until nothing more is found.
    async fn compare_until_stable(&mut self, mut forced: HashSet<InstanceId>) -> Result<IndexMap<InstanceId, Entry>> {
        loop {
            let mut writers = Writers::new();
            let compared = self.compare_all(&forced, &mut writers).await;
            if self.session.signals().stop.is_cancelled() {
                return Err(Error::Interrupted);
            }
            let replaced = compared.iter().filter(|(_, entry)| entry.is_sure_replacement());
            let mut inside = self.snapshot.with_contents(replaced.map(|(id, _)| id.clone()));
            inside.retain(|id| self.snapshot.exists(id));
            self.require_selected(&inside)?;
            let is_missed = |entry: &Entry| entry.action != Action::Replace || !entry.is_certain;
            inside.retain(|id| !forced.contains(id) && compared.get(id).is_some_and(is_missed));

            let replaced = compared.iter().filter(|(_, entry)| entry.action == Action::Replace).map(|(id, _)| id);
            side_effects::of_removals(
                self.snapshot,
                &replaced.chain(&self.selected.gone).cloned().collect(),
                &mut writers,
            );
            let has_new_readers = self.session.deployment.expect_writes(writers) | self.has_missed_restarts(&compared);
            let lacks_previews = !self.previews_creation && handover::may_go_to_new(&compared, self.snapshot);
            let has_new_doubts = self.find_doubtful(&compared);
            if inside.is_empty() && !has_new_doubts && !has_new_readers && !lacks_previews {
                return Ok(compared);
            }
            self.previews_creation |= lacks_previews;
            forced.extend(inside);
        }
    }

    /// Whether an instance was compared before the one whose change has it restarted.
    fn has_missed_restarts(&self, compared: &IndexMap<InstanceId, Entry>) -> bool {
        let is_missed = |(id, entry): (&InstanceId, &Entry)| {
            self.session.foreseen_restarts(id).iter().any(|restart| !entry.follows.contains(&restart.writer))
        };
        self.session.has_foreseen_more_restarts() && compared.iter().any(is_missed)
    }

    fn require_selected(&self, going: &HashSet<InstanceId>) -> Result<()> {
        let outside = going.iter().filter(|id| !self.selected.contains(id));
        let nodes: IndexSet<_> = outside.map(|id| &self.snapshot.records[id].instance.node).collect();
        if nodes.is_empty() {
            return Ok(());
        }
        Err(Error::refused(format!("{} would go with what is replaced, but is outside the selection", quoted(nodes))))
    }

    async fn compare_all(&self, forced: &HashSet<InstanceId>, writers: &mut Writers) -> IndexMap<InstanceId, Entry> {
        let at_once = COMPARED_AT_ONCE.max(self.session.environment.slots.available_permits());
        let mut entries = IndexMap::<InstanceId, Entry>::with_capacity(self.selected.wanted.len());
        let mut pending = Arc::new(HashSet::new());
        let is_first_install = !self.snapshot.records.values().any(|record| record.state.exists());
        for wave in &self.waves {
            let comparison = |wanted| Comparison {
                session: self.session,
                wanted,
                pending: pending.clone(),
                is_forced: forced.contains(InstanceSpec::id(wanted)),
                is_downstream: self.is_downstream(wanted, &entries),
                previews_creation: self.previews_creation,
                keeps_place: self.keeps_place(wanted, &entries),
                is_due: false,
            };
            let comparisons: Vec<_> = wave.iter().map(|wanted| comparison(*wanted)).collect();
            let all_calls = compare_wave(comparisons, at_once, &mut entries).await;
            for (wanted, calls) in wave.iter().zip(all_calls) {
                let entry = &mut entries[wanted.id()];
                let doubt = self.doubtful.get(wanted.id()).filter(|_| !entry.is_sure_replacement());
                if let Some(waits_for) = doubt {
                    entry.action = Action::Replace;
                    entry.is_certain = false;
                    entry.waits_for.extend(waits_for.iter().cloned());
                }
                if doubt.is_some() || !calls.is_empty() {
                    Arc::make_mut(&mut pending).insert(wanted.id().clone());
                    self.session.note_whether_replaced(wanted.id(), entry.action == Action::Replace);
                }
                if !is_first_install {
                    side_effects::of_steps(self.session, wanted, entry.action, &calls, writers);
                    self.foresee_needs(wanted, entry);
                }
            }
        }
        entries
    }

    /// An instance that is made anew is not compared, but it too must read a secret after it is written.
    fn foresee_needs(&self, wanted: &InstanceSpec, entry: &Entry) {
        if entry.action == Action::Keep {
            return;
        }
        for need in wanted.revision.topology.needs.get(&wanted.instance.node).into_iter().flatten() {
            if let Need::Secret(name) = need {
                self.session.deployment.foresee_read(SideEffect::Secret(name.clone()), &wanted.instance);
            }
        }
    }

    /// Notes what would go with an instance that may turn out to be replaced. Tells whether any of it is new.
    fn find_doubtful(&mut self, compared: &IndexMap<InstanceId, Entry>) -> bool {
        let known = self.doubtful.len();
        for (id, entry) in compared {
            if entry.action != Action::Replace || entry.is_sure_replacement() {
                continue;
            }
            let inside = self.session.deployment.with_relations(|snapshot, relations| {
                relations.contents.with_contents(&snapshot.records, vec![id.clone()])
            });
            let is_missed = |id: &InstanceId| compared.get(id).is_some_and(|inner| inner.action != Action::Replace);
            for inner in inside.into_iter().filter(|id| self.snapshot.exists(id) && is_missed(id)) {
                self.doubtful.entry(inner).or_default().extend(entry.waits_for.iter().cloned());
            }
        }
        self.doubtful.len() > known
    }

    fn keeps_place(&self, wanted: &InstanceSpec, entries: &IndexMap<InstanceId, Entry>) -> bool {
        let before = &self.snapshot.records[wanted.id()].instance;
        let (Some(old), Some(new)) = (&before.container, &wanted.instance.container) else { return false };
        let pair = entries.get(new).zip(self.snapshot.records.get(old));
        old != new && pair.is_some_and(|(entry, record)| handover::succeeds(entry, record))
    }

    /// Whether something that the instance depends on, or used to, is about to change.
    fn is_downstream(&self, wanted: &InstanceSpec, entries: &IndexMap<InstanceId, Entry>) -> bool {
        let is_changing = |id: &InstanceId| {
            self.selected.gone.contains(id)
                || entries.get(id).is_some_and(|entry| entry.action != Action::Keep || entry.is_downstream)
        };
        let before = &self.snapshot.records[wanted.id()].instance;
        wanted.instance.dependencies().chain(before.dependencies()).any(is_changing)
    }
}
