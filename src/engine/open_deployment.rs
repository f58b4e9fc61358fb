//! One deployment in memory. Every change is queued for the store as it is made.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use jiff::Timestamp;
use tokio::sync::watch;

use super::foresight::Foresight;
use super::outside::Outside;
use super::records::{Records, Relations};
use super::{Frozen, WatchedTree, lock};
use crate::blueprint::NodeId;
use crate::state::{
    Amendment, Deployment, DeploymentId, Digest, Identity, InstanceRecord, Mask, Resource, Result, Revision,
    RevisionId, Store, Stored,
};
use crate::topology::{Instance, InstanceId};
use crate::workflow::{DeploymentSnapshot, InstanceSpec};

/// A deployment that has been loaded from the store, to be read or changed by many steps at once.
pub struct OpenDeployment {
    pub id: DeploymentId,
    pub(super) store: Store,
    pub(crate) mask: Mask,
    /// A later run of it changes the stored time.
    pub(super) updated_when_loaded: Timestamp,
    state: Mutex<State>,
    pub(super) outside: Outside,
    pub(super) frozen: OnceLock<Frozen>,
    /// Its newest revision has just been read from where the user keeps the blueprint.
    pub(crate) is_from_disk: AtomicBool,
    /// `Some` while a plan is being made.
    pub(super) foresight: Mutex<Option<Foresight>>,
    /// A step has changed something that an instance which does not depend on it may read.
    has_side_effects: AtomicBool,
    pub(super) contents: Mutex<HashMap<Digest, Arc<[u8]>>>,
    /// The blueprint's files and folders that operations have asked for, with what each file held.
    pub(super) asked: Mutex<HashMap<String, Option<Digest>>>,
    /// What instances read from the disk alone, by its root.
    pub(crate) trees: watch::Sender<HashMap<(InstanceId, PathBuf), Arc<WatchedTree>>>,
}

/// All that changes together, under one lock.
struct State {
    deployment: Deployment,
    records: Records,
    /// What the newest revision asks for, during a run that converges.
    wanted: Option<HashMap<InstanceId, Arc<Instance>>>,
    /// Until a run begins, changes stay in memory: planning leaves no trace.
    is_writable: bool,
    unsaved: HashSet<InstanceId>,
    /// Those whose stored record lacks only the newest revision.
    moved: HashSet<InstanceId>,
}

impl OpenDeployment {
    pub fn load(store: &Store, mask: &Mask, id: &DeploymentId) -> Result<Option<OpenDeployment>> {
        let Some(Stored { deployment, mut records, revisions }) = store.load(id)? else { return Ok(None) };
        tracing::debug!("loaded deployment `{id}`");
        let mut indexed = Records::default();
        indexed.snapshot.revisions.extend(revisions.into_iter().map(|(name, revision)| (name, revision.into())));
        let nodes = &indexed.snapshot.revisions[&deployment.revision].topology.blueprint.nodes;
        records.sort_by_key(|record| (nodes.get_index_of(&record.instance.node), record.instance.index));
        let mut former = Vec::new();
        for record in &records {
            let names = record.former_nodes().into_iter().filter(|name| !nodes.contains_key(name));
            former.extend(names.map(|name| (name, record.instance.id.clone())));
        }
        former.iter().for_each(|(name, id)| indexed.index_under(name, id));
        for record in records {
            indexed.insert(record);
        }
        let open = OpenDeployment::new(store, mask, deployment, indexed);
        open.teach_mask()?;
        Ok(Some(open))
    }

    /// A deployment that does not exist yet.
    pub fn blank(store: &Store, mask: &Mask, id: &DeploymentId) -> OpenDeployment {
        OpenDeployment::new(store, mask, Deployment::new(id.clone()), Records::default())
    }

    fn new(store: &Store, mask: &Mask, deployment: Deployment, records: Records) -> OpenDeployment {
        mask.never_hide([deployment.summary.id.as_str()]);
        let (unsaved, moved) = Default::default();
        OpenDeployment {
            id: deployment.summary.id.clone(),
            store: store.clone(),
            mask: mask.clone(),
            updated_when_loaded: deployment.summary.updated,
            state: Mutex::new(State { deployment, records, wanted: None, is_writable: false, unsaved, moved }),
            outside: Outside::default(),
            frozen: OnceLock::new(),
            is_from_disk: AtomicBool::new(false),
            foresight: Mutex::default(),
            has_side_effects: AtomicBool::new(false),
            contents: Mutex::default(),
            asked: Mutex::default(),
            trees: watch::Sender::default(),
        }
    }

    /// Makes `revision` the newest, with a record for each of its `instances` that has none.
    pub fn stage(&self, id: RevisionId, revision: Arc<Revision>, instances: Vec<Instance>) {
        let mut state = lock(&self.state);
        state.deployment.revision = id.clone();
        state.records.snapshot.revisions.insert(id.clone(), revision);
        let instances: Vec<Arc<Instance>> = instances.into_iter().map(Arc::new).collect();
        for instance in &instances {
            match state.records.snapshot.records.get(&instance.id) {
                Some(record) if record.instance.node == instance.node => {}
                Some(_) if state.records.of_node(&instance.node).any(|known| known.instance.id == instance.id) => {}
                Some(_) => state.records.index_under(&instance.node, &instance.id),
                None => {
                    // During a run, its first step saves it.
                    state.unsaved.insert(instance.id.clone());
                    state.records.insert(InstanceRecord::new(instance.clone(), id.clone()));
                }
            }
        }
        state.wanted = Some(instances.into_iter().map(|instance| (instance.id.clone(), instance)).collect());
        drop(state);
        self.teach_revisions();
    }

    /// Saves what was staged, in an order that leaves the store whole at any point, and every change from now on.
    pub fn begin_writing(&self, is_new_revision: bool) -> Result<()> {
        let stored = self.store.stored_files(&self.id)?;
        let mut state = lock(&self.state);
        for (digest, bytes) in lock(&self.contents).iter().filter(|(digest, _)| !stored.contains(*digest)) {
            self.store.save_file(&self.id, digest, bytes)?;
        }
        if is_new_revision && let Some(revision) = state.records.snapshot.revisions.get(&state.deployment.revision) {
            self.store.save_revision(&self.id, &state.deployment.revision, revision)?;
        }
        let unsaved = std::mem::take(&mut state.unsaved);
        let unsaved = unsaved.iter().filter_map(|id| state.records.snapshot.records.get(id)).map(|record| &**record);
        self.store.save_deployment_with(&state.deployment, unsaved)?;
        state.is_writable = true;
        Ok(())
    }

    pub fn is_writable(&self) -> bool {
        lock(&self.state).is_writable
    }

    /// Reads the deployment's own record. `read` must not call back into this deployment.
    pub(crate) fn read<T>(&self, read: impl FnOnce(&Deployment) -> T) -> T {
        read(&lock(&self.state).deployment)
    }

    pub fn update_deployment(&self, change: impl FnOnce(&mut Deployment)) -> Result<()> {
        let mut state = lock(&self.state);
        change(&mut state.deployment);
        state.deployment.summary.updated = Timestamp::now();
        if state.is_writable { self.store.save_deployment(&state.deployment) } else { Ok(()) }
    }

    pub fn newest(&self) -> (RevisionId, Arc<Revision>) {
        let state = lock(&self.state);
        let id = state.deployment.revision.clone();
        (id.clone(), state.records.snapshot.revisions.get(&id).cloned().unwrap_or_default())
    }

    /// Costs time for each instance, so it is for a whole run, not for one step.
    pub(crate) fn snapshot(&self) -> DeploymentSnapshot {
        self.with_snapshot(DeploymentSnapshot::clone)
    }

    /// `read` must not call back into this deployment.
    pub(crate) fn with_snapshot<T>(&self, read: impl FnOnce(&DeploymentSnapshot) -> T) -> T {
        read(&lock(&self.state).records.snapshot)
    }

    /// `read` must not call back into this deployment.
    pub(crate) fn with_relations<T>(&self, read: impl FnOnce(&DeploymentSnapshot, &Relations) -> T) -> T {
        lock(&self.state).records.with_relations(read)
    }

    pub fn record(&self, id: &InstanceId) -> Option<Arc<InstanceRecord>> {
        self.with_snapshot(|snapshot| snapshot.records.get(id).cloned())
    }

    pub(crate) fn exists(&self, id: &InstanceId) -> bool {
        self.with_snapshot(|snapshot| snapshot.exists(id))
    }

    /// The spec that the instance runs now.
    pub fn definition(&self, id: &InstanceId) -> Option<InstanceSpec> {
        self.with_snapshot(|snapshot| Some(snapshot.definition(snapshot.records.get(id)?)))
    }

    /// The spec that this run means to give the instance, or `None` if it is to go.
    pub fn wanted(&self, id: &InstanceId) -> Option<InstanceSpec> {
        let instance = lock(&self.state).wanted.as_ref().map(|wanted| wanted.get(id).cloned());
        let Some(instance) = instance else { return self.definition(id) };
        let (revision_id, revision) = self.newest();
        Some(InstanceSpec { instance: instance?, revision_id, revision })
    }

    /// A node's instances: those that are wanted, or for a teardown those that exist, or failing that all.
    pub(super) fn instances_of(&self, node: &NodeId, for_teardown: bool) -> Vec<Arc<Instance>> {
        let state = lock(&self.state);
        let records = state.records.of_node(node);
        let pick = |record: &Arc<InstanceRecord>| match &state.wanted {
            Some(_) if for_teardown => record.state.exists().then(|| record.instance.clone()),
            Some(wanted) => wanted.get(&record.instance.id).cloned(),
            None => Some(record.instance.clone()),
        };
        let mut picked: Vec<_> = records.clone().filter_map(pick).collect();
        if picked.is_empty() && for_teardown {
            picked = records.map(|record| record.instance.clone()).collect();
        }
        // A revision from before or after a renaming finds the instances under its own name for them.
        picked.iter().map(|instance| Instance::known_as(instance, node)).collect()
    }

    pub(crate) fn is_only_instance(&self, node: &NodeId) -> bool {
        lock(&self.state).records.count_of(node) <= 1
    }

    pub fn update(&self, id: &InstanceId, change: impl FnOnce(&mut InstanceRecord)) -> Result<()> {
        self.change_record(&mut lock(&self.state), id, None, change)
    }

    /// As `update`, for a change to some runtime properties that says what it did.
    pub(super) fn amend(&self, id: &InstanceId, change: impl FnOnce(&mut InstanceRecord) -> Amendment) -> Result<()> {
        let state = &mut *lock(&self.state);
        match state.records.snapshot.records.get_mut(id) {
            Some(record) if state.is_writable => self.store.amend_instance(&self.id, record, change)?,
            Some(record) => _ = change(Arc::make_mut(record)),
            None => {}
        }
        Ok(())
    }

    /// Gives an unchanged instance the newest revision. In a large deployment that is stored only by `save_moves`, for
    /// all at once. A run that is killed before then leaves them with the old one, until the next install.
    pub(super) fn move_to(&self, spec: &InstanceSpec) -> Result<()> {
        const FEW_RECORDS: usize = 100;
        let mut state = lock(&self.state);
        let change = |record: &mut InstanceRecord| record.revision = spec.revision_id.clone();
        if state.records.snapshot.records.len() <= FEW_RECORDS || spec.revision_id != state.deployment.revision {
            return self.change_record(&mut state, spec.id(), None, change);
        }
        state.records.snapshot.records.get_mut(spec.id()).into_iter().map(Arc::make_mut).for_each(change);
        state.moved.insert(spec.id().clone());
        Ok(())
    }

    /// Call it only while no step runs.
    pub(crate) fn save_moves(&self) -> Result<()> {
        let moved = std::mem::take(&mut lock(&self.state).moved);
        if moved.is_empty() {
            return Ok(());
        }
        self.store.save_moves(&self.id, &self.snapshot().records, &moved, &self.newest().0)
    }

    /// `claimed` is the resource that the change claims or releases, if any.
    fn change_record(
        &self,
        state: &mut State,
        id: &InstanceId,
        claimed: Option<&Identity>,
        change: impl FnOnce(&mut InstanceRecord),
    ) -> Result<()> {
        let Some(record) = state.records.snapshot.records.get_mut(id) else { return Ok(()) };
        let before = record.instance.clone();
        if state.is_writable {
            self.store.update_instance(&self.id, record, claimed, change)?;
        } else {
            change(Arc::make_mut(record));
        }
        state.records.index_change(&before);
        Ok(())
    }

    pub(super) fn forget(&self, id: &InstanceId) {
        let mut state = lock(&self.state);
        if state.records.remove(id) {
            self.store.delete_instance(&self.id, id);
        }
    }

    /// Records an instance's claim on a resource, or with `None` drops it.
    pub(crate) fn set_resource(&self, id: &InstanceId, identity: &Identity, resource: Option<Resource>) -> Result<()> {
        let mut state = lock(&self.state);
        if !state.records.snapshot.records.contains_key(id) {
            return Ok(());
        }
        let changes_owners = state.records.index_claim(id, identity, resource.as_ref());
        self.change_record(&mut state, id, changes_owners.then_some(identity), |record| {
            match resource {
                Some(resource) => record.resources.insert(identity.clone(), resource),
                None => record.resources.shift_remove(identity),
            };
        })
    }

    pub(crate) fn owners(&self, identity: &Identity) -> Vec<InstanceId> {
        lock(&self.state).records.owners(identity).cloned().collect()
    }

    pub(super) fn note_side_effect(&self) {
        self.has_side_effects.store(true, Ordering::Relaxed);
    }

    /// Whether there have been any since this was last asked.
    pub(crate) fn take_side_effects(&self) -> bool {
        self.has_side_effects.swap(false, Ordering::Relaxed)
    }

    /// Drops the revisions that no instance runs any more, and the files that neither those nor a checkpoint has.
    pub fn prune(&self) -> Result<()> {
        // A stored record must never name a revision that has gone, whoever calls this.
        self.save_moves()?;
        let of_checkpoints = self.store.files_of_checkpoints(&self.id)?;
        let state = lock(&self.state);
        let snapshot = &state.records.snapshot;
        let used = snapshot.records.values().map(|record| &record.revision).chain([&state.deployment.revision]);
        let used: HashSet<&str> = used.map(RevisionId::as_str).collect();
        let revisions = used.iter().filter_map(|id| snapshot.revisions.get(*id));
        let files = revisions
            .flat_map(|revision| revision.files.values().map(|file| &file.digest))
            .chain(state.deployment.pins.values())
            .chain(&of_checkpoints);
        self.store.prune_attachments(&self.id, &snapshot.records.keys().map(InstanceId::as_str).collect())?;
        self.store.prune(&self.id, &used, &files.map(Digest::as_str).collect())
    }
}
