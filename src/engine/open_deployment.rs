//! One deployment in memory. Every change is queued for the store as it is made.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use super::lock;
use crate::blueprint::NodeId;
use crate::state::{
    Deployment, DeploymentId, Digest, Identity, InstanceRecord, Mask, Resource, Result, Revision, RevisionId,
    SECRET_VARIABLE, Store, Stored,
};
use crate::topology::{Instance, InstanceId};
use crate::workflow::{DeploymentSnapshot, InstanceSpec};

pub struct OpenDeployment {
    pub id: DeploymentId,
    pub(super) store: Store,
    pub(super) mask: Mask,
    state: Mutex<State>,
    /// Read once, so that one run sees one value.
    secrets: Mutex<HashMap<String, String>>,
    pub(super) contents: Mutex<HashMap<Digest, Arc<[u8]>>>,
    /// The blueprint's files and folders that operations have asked for, with what each file held.
    pub(super) asked: Mutex<HashMap<String, Option<Digest>>>,
}

struct State {
    deployment: Deployment,
    snapshot: DeploymentSnapshot,
    /// What the newest revision asks for, during a run that converges.
    wanted: Option<HashMap<InstanceId, Arc<Instance>>>,
    by_node: HashMap<NodeId, Vec<InstanceId>>,
    owners: HashMap<Identity, HashSet<InstanceId>>,
    /// Until a run begins, changes stay in memory: planning leaves no trace.
    is_writable: bool,
    unsaved: HashSet<InstanceId>,
}

impl OpenDeployment {
    pub fn load(store: &Store, mask: &Mask, id: &DeploymentId) -> Result<Option<OpenDeployment>> {
        let Some(Stored { deployment, mut records, revisions }) = store.load(id)? else { return Ok(None) };
        let mut snapshot = DeploymentSnapshot::default();
        snapshot.revisions.extend(revisions.into_iter().map(|(name, revision)| (name, revision.into())));
        let nodes = &snapshot.revisions[&deployment.revision].topology.blueprint.nodes;
        records.sort_by_key(|record| (nodes.get_index_of(&record.instance.node), record.instance.index));
        let deployment = OpenDeployment::with(store, mask, deployment, snapshot);
        deployment.learn_secrets();
        let mut state = lock(&deployment.state);
        for record in records {
            mask.learn_fields(&record.runtime_properties);
            state.insert(record);
        }
        drop(state);
        Ok(Some(deployment))
    }

    /// A deployment that does not exist yet.
    pub fn blank(store: &Store, mask: &Mask, id: &DeploymentId) -> OpenDeployment {
        OpenDeployment::with(store, mask, Deployment::new(id.clone()), DeploymentSnapshot::default())
    }

    fn with(store: &Store, mask: &Mask, deployment: Deployment, snapshot: DeploymentSnapshot) -> OpenDeployment {
        let id = deployment.summary.id.clone();
        mask.never_hide([id.as_str()]);
        let (by_node, owners, unsaved) = Default::default();
        let state = State { deployment, snapshot, wanted: None, by_node, owners, is_writable: false, unsaved };
        OpenDeployment {
            id,
            store: store.clone(),
            mask: mask.clone(),
            state: state.into(),
            secrets: Default::default(),
            contents: Default::default(),
            asked: Default::default(),
        }
    }

    fn learn_secrets(&self) {
        let state = lock(&self.state);
        let inputs = state
            .snapshot
            .revisions
            .values()
            .flat_map(|revision| &revision.topology.inputs)
            .chain(&state.deployment.overrides);
        for (name, value) in inputs {
            self.mask.learn_named(&serde_json::json!({ name: value }));
        }
        for revision in state.snapshot.revisions.values() {
            self.mask.never_hide(revision.topology.blueprint.nodes.keys().map(NodeId::as_str));
        }
    }

    /// Makes `revision` the newest, with a record for each of its `instances` that has none.
    pub fn stage(&self, id: RevisionId, revision: Arc<Revision>, instances: Vec<Instance>) {
        let mut state = lock(&self.state);
        state.deployment.revision = id.clone();
        state.snapshot.revisions.insert(id.clone(), revision);
        let instances: Vec<Arc<Instance>> = instances.into_iter().map(Arc::new).collect();
        for instance in &instances {
            if !state.snapshot.records.contains_key(&instance.id) {
                // During a run, its first step saves it.
                state.unsaved.insert(instance.id.clone());
                state.insert(InstanceRecord::new(instance.clone(), id.clone()));
            }
        }
        state.wanted = Some(instances.into_iter().map(|instance| (instance.id.clone(), instance)).collect());
        drop(state);
        self.learn_secrets();
    }

    /// Saves what was staged, in an order that leaves the store whole at any point, and every change from now on.
    pub fn begin_writing(&self, is_new_revision: bool) -> Result<()> {
        let stored = self.store.stored_files(&self.id)?;
        let mut state = lock(&self.state);
        for (digest, bytes) in lock(&self.contents).iter().filter(|(digest, _)| !stored.contains(*digest)) {
            self.store.save_file(&self.id, digest, bytes)?;
        }
        if let Some(revision) = state.snapshot.revisions.get(&state.deployment.revision).filter(|_| is_new_revision) {
            self.store.save_revision(&self.id, &state.deployment.revision, revision)?;
        }
        let unsaved = std::mem::take(&mut state.unsaved);
        let unsaved = unsaved.iter().filter_map(|id| state.snapshot.records.get(id)).map(|record| &**record);
        self.store.save_deployment_with(&state.deployment, unsaved)?;
        state.is_writable = true;
        Ok(())
    }

    pub fn is_writable(&self) -> bool {
        lock(&self.state).is_writable
    }

    pub(crate) fn read<T>(&self, read: impl FnOnce(&Deployment) -> T) -> T {
        read(&lock(&self.state).deployment)
    }

    pub fn update_deployment(&self, change: impl FnOnce(&mut Deployment)) -> Result<()> {
        let mut state = lock(&self.state);
        change(&mut state.deployment);
        state.deployment.summary.updated = jiff::Timestamp::now();
        if state.is_writable { self.store.save_deployment(&state.deployment) } else { Ok(()) }
    }

    pub fn newest(&self) -> (RevisionId, Arc<Revision>) {
        let state = lock(&self.state);
        let id = state.deployment.revision.clone();
        (id.clone(), state.snapshot.revisions.get(&id).cloned().unwrap_or_default())
    }

    pub(crate) fn snapshot(&self) -> DeploymentSnapshot {
        lock(&self.state).snapshot.clone()
    }

    /// `read` must not call back into this deployment.
    pub(crate) fn with_snapshot<T>(&self, read: impl FnOnce(&DeploymentSnapshot) -> T) -> T {
        read(&lock(&self.state).snapshot)
    }

    pub fn record(&self, id: &InstanceId) -> Option<Arc<InstanceRecord>> {
        lock(&self.state).snapshot.records.get(id).cloned()
    }

    /// The definition that the instance runs now.
    pub fn definition(&self, id: &InstanceId) -> Option<InstanceSpec> {
        self.with_snapshot(|snapshot| Some(snapshot.definition(snapshot.records.get(id)?)))
    }

    /// The definition that this run means to give the instance, or `None` if it is to go.
    pub fn wanted(&self, id: &InstanceId) -> Option<InstanceSpec> {
        let instance = lock(&self.state).wanted.as_ref().map(|wanted| wanted.get(id).cloned());
        let Some(instance) = instance else { return self.definition(id) };
        let (revision_id, revision) = self.newest();
        Some(InstanceSpec { instance: instance?, revision_id, revision })
    }

    /// A node's instances: those that are wanted, or for a teardown those that exist, or failing that all.
    pub(super) fn instances_of(&self, node: &NodeId, for_teardown: bool) -> Vec<Arc<Instance>> {
        let state = lock(&self.state);
        let records = state.by_node.get(node).into_iter().flatten().filter_map(|id| state.snapshot.records.get(id));
        let pick = |record: &Arc<InstanceRecord>| match &state.wanted {
            Some(_) if for_teardown => record.state.exists().then(|| record.instance.clone()),
            Some(wanted) => wanted.get(&record.instance.id).cloned(),
            None => Some(record.instance.clone()),
        };
        let picked: Vec<_> = records.clone().filter_map(pick).collect();
        if picked.is_empty() && for_teardown { records.map(|record| record.instance.clone()).collect() } else { picked }
    }

    pub(super) fn is_only_instance(&self, node: &NodeId) -> bool {
        lock(&self.state).by_node.get(node).is_none_or(|ids| ids.len() <= 1)
    }

    pub fn update(&self, id: &InstanceId, change: impl FnOnce(&mut InstanceRecord)) -> Result<()> {
        self.change_record(&mut lock(&self.state), id, None, change)
    }

    fn change_record(
        &self,
        state: &mut State,
        id: &InstanceId,
        claimed: Option<&Identity>,
        change: impl FnOnce(&mut InstanceRecord),
    ) -> Result<()> {
        match state.snapshot.records.get_mut(id) {
            Some(record) if state.is_writable => self.store.update_instance(&self.id, record, claimed, change)?,
            Some(record) => change(Arc::make_mut(record)),
            None => {}
        }
        Ok(())
    }

    pub(super) fn forget(&self, id: &InstanceId) {
        let mut state = lock(&self.state);
        if let Some(record) = state.snapshot.records.swap_remove(id) {
            state.by_node.entry(record.instance.node.clone()).or_default().retain(|other| other != id);
            self.store.delete_instance(&self.id, id);
        }
    }

    /// Records or drops an instance's hold on a resource.
    pub(super) fn set_resource(&self, id: &InstanceId, identity: &Identity, resource: Option<Resource>) -> Result<()> {
        let mut state = lock(&self.state);
        if !state.snapshot.records.contains_key(id) {
            return Ok(());
        }
        let owners = state.owners.entry(identity.clone()).or_default();
        let is_news = if resource.is_some() { owners.insert(id.clone()) } else { owners.remove(id) };
        self.change_record(&mut state, id, is_news.then_some(identity), |record| match resource {
            Some(resource) => _ = record.resources.insert(identity.clone(), resource),
            None => _ = record.resources.shift_remove(identity),
        })
    }

    pub(super) fn owners(&self, identity: &Identity) -> Vec<InstanceId> {
        lock(&self.state).owners.get(identity).into_iter().flatten().cloned().collect()
    }

    /// Drops the revisions and files that no instance runs any more.
    pub fn prune(&self) -> Result<()> {
        let state = lock(&self.state);
        let used = state.snapshot.records.values().map(|record| &record.revision).chain([&state.deployment.revision]);
        let used: HashSet<&str> = used.map(RevisionId::as_str).collect();
        let revisions = used.iter().filter_map(|id| state.snapshot.revisions.get(*id));
        let files = revisions
            .flat_map(|revision| revision.files.values().map(|file| &file.digest))
            .chain(state.deployment.pins.values());
        self.store.prune(&self.id, &used, &files.map(Digest::as_str).collect())
    }

    /// `CTL_SECRET_<name>` beats the store. In the variable's name, `_` may stand for `-` and `.`.
    pub fn secret(&self, name: &str) -> Result<Option<String>> {
        if let Some(known) = lock(&self.secrets).get(name) {
            return Ok(Some(known.clone()));
        }
        let variable = |name: &str| std::env::var(format!("{SECRET_VARIABLE}{name}")).ok();
        let value = match variable(name).or_else(|| variable(&name.replace(['-', '.'], "_"))) {
            Some(value) => Some(value),
            None => self.store.secret(name)?,
        };
        if let Some(value) = &value {
            self.mask.learn(value);
            lock(&self.secrets).insert(name.into(), value.clone());
        }
        Ok(value)
    }

    /// Has the next read ask the store again, after this run or a child's has written there.
    pub fn reread_secrets(&self) {
        lock(&self.secrets).clear();
    }
}

impl State {
    fn insert(&mut self, record: InstanceRecord) {
        let id = record.instance.id.clone();
        self.by_node.entry(record.instance.node.clone()).or_default().push(id.clone());
        for identity in record.resources.keys() {
            self.owners.entry(identity.clone()).or_default().insert(id.clone());
        }
        self.snapshot.records.insert(id, record.into());
    }
}
