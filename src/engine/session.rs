//! One workflow on one deployment: what its operations share, and what a back end's workflow can do.

use std::any::{Any, TypeId};
use std::collections::{HashMap, HashSet};
use std::ops::Deref;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use serde_json::Value;
use tokio::sync::{OnceCell, OwnedMutexGuard, Semaphore};
use tokio_util::sync::CancellationToken;

use super::instance::set_entry;
use super::planned::Planned;
use super::scratch::Scratch;
use super::team::Inherited;
use super::vanished::Vanished;
use super::{
    Deployments, Error, Event, EventKind, EventSource, Failure, Level, NodeInstance, Opaque, OpenDeployment, Registry,
    Remote, Result, Sink, Slot, View, lock,
};
use crate::blueprint::names::OWN_PLUGIN;
use crate::blueprint::{NodeId, quoted};
use crate::state::{DeploymentId, Identity, Mask, RunId, Store, Summary};
use crate::topology::{Instance, InstanceId, Values};
use crate::workflow::Call;

/// What the command line says about a run.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub retries: Option<i64>,
    pub retry_interval: Option<Duration>,
    pub timeout: Option<Duration>,
    /// `--yes`: data may be destroyed without asking.
    pub has_consent: bool,
    /// `--refresh`: what was pinned at its first use is looked up again.
    pub refresh: bool,
    /// `--no-wait-address`, for a caller outside the crate.
    #[deprecated = "ctl gives this choice to the back ends that wait"]
    pub skips_address_wait: bool,
    /// The nodes of `--replace`.
    pub replace: Vec<NodeId>,
}

/// The ways in which a run is told to end early.
#[derive(Clone, Default)]
pub struct Signals {
    /// Start nothing new.
    pub stop: CancellationToken,
    /// Stop what is running.
    pub abort: CancellationToken,
    /// Give up waits, but let scripts end: the blueprint has been saved again.
    pub outdated: CancellationToken,
}

/// What every run of this process shares.
#[derive(Clone)]
pub struct Environment {
    pub store: Store,
    pub mask: Mask,
    pub backends: Registry,
    pub remote: Arc<Remote>,
    pub settings: Settings,
    pub signals: Signals,
    /// One for each operation that may run at once.
    pub slots: Arc<Semaphore>,
}

/// Why a session exists, which decides what its checks may assume.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// To plan or run an install, which knows every step beforehand.
    Install,
    /// To run any other workflow.
    Workflow,
    /// To record what Cloudify installed. Its children are imported by themselves.
    Import,
    /// To validate a child before its parent has run, when some of its inputs are not known yet.
    CheckChild,
    /// To show what would be sent. A value that cannot be had yet is put in words.
    Render,
}

/// One workflow on one deployment. Its clones are the same session.
#[derive(Clone)]
pub struct Session(Opaque<Shared>);

/// What a session's clones share.
pub struct Shared {
    pub(crate) deployment: Arc<OpenDeployment>,
    pub(crate) environment: Environment,
    pub workflow: String,
    pub parameters: Values,
    pub(crate) purpose: Purpose,
    pub run_id: RunId,
    pub deployments: Arc<dyn Deployments>,
    sink: Arc<dyn Sink>,
    pub(crate) depth: usize,
    /// The instances whose data the user agreed to lose.
    consented: Mutex<HashSet<InstanceId>>,
    /// The nodes of `--take-over`.
    taking_over: Mutex<HashSet<NodeId>>,
    said: Mutex<HashSet<String>>,
    /// The names of the parameters that the user gave, where the others have their defaults.
    pub(crate) given_parameters: OnceLock<HashSet<String>>,
    pub(super) inherited: OnceLock<Inherited>,
    pub(super) planned: Mutex<Planned>,
    pub(super) vanished: Mutex<Vanished>,
    caches: Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>,
    /// The step that runs this deployment as its child.
    parent_slot: Option<Arc<Slot>>,
    pub(super) plan_scratch: OnceCell<Scratch>,
    pub(super) run_scratch: OnceCell<Scratch>,
}

impl Deref for Session {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

/// How a session reports, and reaches other deployments.
pub struct SessionOptions {
    pub environment: Environment,
    pub sink: Arc<dyn Sink>,
    pub deployments: Arc<dyn Deployments>,
    pub depth: usize,
    pub run_id: RunId,
}

impl Session {
    pub fn new(
        deployment: Arc<OpenDeployment>,
        workflow: &str,
        parameters: Values,
        options: SessionOptions,
    ) -> Session {
        Session::for_purpose(Purpose::Workflow, deployment, workflow, parameters, options)
    }

    pub(crate) fn for_purpose(
        purpose: Purpose,
        deployment: Arc<OpenDeployment>,
        workflow: &str,
        parameters: Values,
        options: SessionOptions,
    ) -> Session {
        let SessionOptions { environment, sink, deployments, depth, run_id } = options;
        environment.backends.teach(&environment.mask);
        environment.mask.learn_fields(&parameters);
        Session(Opaque::new(Shared {
            deployment,
            environment,
            workflow: workflow.into(),
            parameters,
            purpose,
            run_id,
            deployments,
            sink,
            depth,
            consented: Mutex::default(),
            taking_over: Mutex::default(),
            said: Mutex::default(),
            given_parameters: OnceLock::new(),
            inherited: OnceLock::new(),
            planned: Mutex::default(),
            vanished: Mutex::default(),
            caches: Mutex::default(),
            parent_slot: Slot::parent_of_this_task(),
            plan_scratch: OnceCell::new(),
            run_scratch: OnceCell::new(),
        }))
    }

    pub fn deployment_id(&self) -> &DeploymentId {
        &self.deployment.id
    }

    pub fn summary(&self) -> Summary {
        self.deployment.read(|stored| stored.summary.clone())
    }

    /// Whether a workflow was given inputs since the last install.
    pub fn has_newer_inputs(&self) -> bool {
        self.deployment.read(|stored| !stored.overrides.is_empty())
    }

    /// Whether the blueprint that is being installed no longer has this instance.
    pub fn is_leaving(&self, instance: &InstanceId) -> bool {
        self.deployment.wanted(instance).is_none()
    }

    pub(crate) fn was_parameter_given(&self, name: &str) -> bool {
        self.given_parameters.get().is_none_or(|given| given.contains(name))
    }

    pub fn settings(&self) -> &Settings {
        &self.environment.settings
    }

    pub fn signals(&self) -> &Signals {
        &self.environment.signals
    }

    pub fn remote(&self) -> &Remote {
        &self.environment.remote
    }

    /// Teach it each credential that is made or read outside the secret store.
    pub fn mask(&self) -> &Mask {
        &self.environment.mask
    }

    /// This run's one value of type `T`, for clients, listings and the like.
    pub fn cache<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let found = lock(&self.caches).entry(TypeId::of::<T>()).or_insert_with(|| Arc::new(T::default())).clone();
        found.downcast().unwrap_or_default()
    }

    /// Drops every client and all else that `cache` holds. Call it only while no step runs.
    pub(crate) fn clear_caches(&self) {
        lock(&self.caches).clear();
    }

    /// Goes on with the clients of another session.
    pub(crate) fn take_caches_of(&self, other: &Session) {
        let theirs = lock(&other.caches).clone();
        *lock(&self.caches) = theirs;
    }

    /// Whether the newest blueprint imports `plugin:ctl`.
    pub(crate) fn imports_own_plugin(&self) -> bool {
        self.deployment.newest().1.topology.blueprint.plugin_properties.contains_key(OWN_PLUGIN)
    }

    /// Lets the steps of this process do one thing one at a time. `Context::lock` keeps other processes off too.
    pub(crate) async fn lock(&self, identity: Identity) -> OwnedMutexGuard<()> {
        self.environment.store.resource_locks().of(identity).lock_owned().await
    }

    /// A step's place in the queue for the `-j` slots.
    pub(crate) fn new_slot(&self) -> Arc<Slot> {
        Slot::new(&self.environment.slots, self.parent_slot.clone())
    }

    /// Whether the call's handler can run again to bring its resource up to date.
    pub(crate) fn can_reconcile(&self, call: &Call) -> bool {
        let resolved = self.environment.backends.operation(&call.operation.implementation);
        resolved.is_some_and(|resolved| resolved.handler.reconciler().is_some())
    }

    /// Waits until everything that was recorded so far is durable.
    pub async fn flush(&self) -> Result<()> {
        Ok(self.environment.store.flush().await?)
    }

    pub fn emit(&self, source: Option<EventSource>, kind: EventKind) {
        self.sink.emit(&self.event(source, kind));
    }

    pub(super) fn emit_failure(&self, source: EventSource, error: &Error) {
        self.sink.emit_failure(&self.event(Some(source), EventKind::Failed { message: error.to_string() }), error);
    }

    pub(super) fn emit_finished(&self, source: EventSource, finished: EventKind, detail: &str) {
        self.sink.emit_finished(&self.event(Some(source), finished), detail);
    }

    /// For what may hold a secret that the mask has never seen. It is left out of the stored log.
    pub(crate) fn show_unrecorded(&self, source: Option<EventSource>, level: Level, message: String) {
        self.sink.emit_unrecorded(&self.event(source, EventKind::Log { level, message }));
    }

    fn event(&self, who: Option<EventSource>, what: EventKind) -> Event {
        Event { time: jiff::Timestamp::now(), deployment: self.deployment.id.clone(), depth: self.depth, who, what }
    }

    pub(crate) fn source_of(&self, instance: &Instance, operation: Option<&str>) -> EventSource {
        let (node, is_only) = (instance.node.clone(), self.deployment.is_only_instance(&instance.node));
        EventSource { node, instance: instance.id.clone(), operation: operation.map(String::from), is_only }
    }

    /// Says something about the whole run, once however often it is asked.
    pub fn say_once(&self, level: Level, message: impl Into<String>) {
        let message = message.into();
        if lock(&self.said).insert(message.clone()) {
            self.say(level, message);
        }
    }

    pub fn say(&self, level: Level, message: impl Into<String>) {
        self.emit(None, EventKind::Log { level, message: message.into() });
    }

    pub fn consent_to(&self, instances: impl IntoIterator<Item = InstanceId>) {
        lock(&self.consented).extend(instances);
    }

    pub fn has_consent_for(&self, instance: &InstanceId) -> bool {
        let is_given = self.settings().has_consent || self.is_loss_allowed(instance);
        is_given && self.unconfirmed().is_none() || lock(&self.consented).contains(instance)
    }

    pub(crate) fn allow_taking_over(&self, nodes: &[NodeId]) {
        lock(&self.taking_over).extend(nodes.iter().cloned());
    }

    pub(crate) fn may_take_over(&self, node: &NodeId) -> bool {
        lock(&self.taking_over).contains(node)
    }

    pub fn secret(&self, name: &str) -> Result<Option<String>> {
        Ok(self.deployment.secret(name)?)
    }

    /// Stores a secret durably, or deletes it. Warns if that changes it for another deployment.
    pub async fn set_secret(&self, name: &str, value: Option<&str>) -> Result<()> {
        let store = &self.environment.store;
        value.inspect(|value| self.mask().learn(value));
        // It is written where this deployment reads it.
        let owner = store.owner_of_secret(&self.deployment.line()?, name)?;
        let before = store.secret_in(owner.as_ref(), name)?;
        if before.as_deref() == value {
            return Ok(());
        }
        let others: Vec<_> =
            store.secret_users(name)?.into_iter().filter(|user| user != self.deployment_id()).collect();
        if owner.is_none() && before.is_some() && !others.is_empty() {
            let verb = if value.is_some() { "overwriting" } else { "deleting" };
            self.say(Level::Warning, format!("{verb} the secret `{name}`, which is also used by {}", quoted(others)));
        }
        match value {
            Some(value) => store.save_secret_in(owner.as_ref(), name, value)?,
            None => store.delete_secret_in(owner.as_ref(), name),
        }
        self.deployment.reread_secrets();
        self.deployment.note_side_effect();
        self.flush().await
    }

    pub fn secret_names(&self) -> Result<Vec<String>> {
        Ok(self.environment.store.secret_names_for(&self.deployment.line()?)?)
    }

    /// What back ends keep for the whole deployment, sealed.
    pub fn deployment_note(&self, key: &str) -> Option<Value> {
        self.deployment.read(|stored| stored.notes.get(key).cloned())
    }

    pub async fn set_deployment_note(&self, key: &str, value: Option<Value>) -> Result<()> {
        self.deployment.update_deployment(|stored| set_entry(&mut stored.notes, key, value))?;
        self.flush().await
    }

    pub fn capabilities(&self) -> Values {
        View::of(&self.deployment).values(&self.deployment.newest().1.topology.blueprint.capabilities)
    }

    /// The blueprint's `resource_tags`, evaluated.
    pub fn resource_tags(&self) -> Result<Value> {
        Ok(View::of(&self.deployment).value(&self.deployment.newest().1.topology.blueprint.resource_tags)?)
    }

    /// The properties that the import of a plugin gave it, evaluated.
    pub fn plugin_properties(&self, plugin: &str) -> Result<Value> {
        let given = self.deployment.newest().1.topology.blueprint.plugin_properties.get(plugin).cloned();
        Ok(View::of(&self.deployment).value(&given.unwrap_or_default())?)
    }

    /// Every instance, for a workflow.
    pub(crate) fn instances(&self) -> Vec<NodeInstance> {
        self.deployment.with_snapshot(|snapshot| {
            snapshot.records.values().map(|record| NodeInstance::new(self, snapshot.definition(record))).collect()
        })
    }

    /// The instances of another deployment, to read from. None if there is no such deployment.
    pub(crate) fn instances_of(&self, id: &DeploymentId) -> Result<Vec<NodeInstance>> {
        let Some(deployment) = OpenDeployment::load(&self.environment.store, &self.mask().apart(), id)? else {
            return Ok(vec![]);
        };
        let options = SessionOptions {
            environment: self.environment.clone(),
            sink: self.sink.clone(),
            deployments: self.deployments.clone(),
            depth: self.depth,
            run_id: self.run_id.clone(),
        };
        Ok(Session::new(deployment.into(), &self.workflow, Values::new(), options).instances())
    }

    /// The instance with this id, or else the instances of the node with this name. Never empty.
    pub fn named(&self, name: &str) -> Result<Vec<NodeInstance>> {
        let ids = self.deployment.with_snapshot(|snapshot| snapshot.named(name)).map_err(Failure::Fatal)?;
        Ok(ids.iter().filter_map(|id| Some(NodeInstance::new(self, self.deployment.definition(id)?))).collect())
    }

    /// Runs an operation with its retries, for a workflow. One that is not mapped does nothing, and gives null.
    pub async fn execute(&self, instance: &NodeInstance, operation: &str, extra_inputs: Values) -> Result<Value> {
        match Call::of_node(&instance.definition, operation) {
            Some(call) => self.execute_call(Call { extra_inputs, ..call }).await,
            None => Ok(Value::Null),
        }
    }
}
