//! One workflow on one deployment: what its operations share, and what a back end's workflow can do.

use std::any::{Any, TypeId};
use std::collections::{HashMap, HashSet};
use std::ops::Deref;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use tokio::sync::{OnceCell, OwnedMutexGuard, Semaphore};
use tokio_util::sync::CancellationToken;

use super::scratch::Scratch;
use super::{Deployments, Event, Failure, Level, Live, Outcome, Party, Registry, Remote, Sink, View, What, Who, lock};
use crate::blueprint::{NodeId, quoted};
use crate::state::{DeploymentId, Identity, Mask, RunId, Store, Summary};
use crate::topology::{Instance, InstanceId, Values};
use crate::workflow::Call;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub retries: Option<i64>,
    pub retry_interval: Option<Duration>,
    pub timeout: Option<Duration>,
    /// `--yes`: data may be destroyed without asking.
    pub has_consent: bool,
    /// `--refresh`: what was pinned at its first use is looked up again.
    pub refresh: bool,
    /// `--no-wait-address`
    pub skips_address_wait: bool,
    /// The nodes of `--replace`.
    pub replace: Vec<NodeId>,
}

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

#[derive(Clone)]
pub struct Session(Arc<Shared>);

pub struct Shared {
    pub(crate) live: Arc<Live>,
    pub(crate) environment: Environment,
    pub workflow: String,
    pub parameters: Values,
    pub run_id: RunId,
    pub deployments: Arc<dyn Deployments>,
    sink: Arc<dyn Sink>,
    depth: usize,
    /// The instances whose data the user agreed to lose.
    consented: Mutex<HashSet<InstanceId>>,
    said: Mutex<HashSet<String>>,
    caches: Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>,
    pub(super) scratch: [OnceCell<Scratch>; 2],
}

impl Deref for Session {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

/// How a session reports, and reaches other deployments.
pub struct Surroundings {
    pub environment: Environment,
    pub sink: Arc<dyn Sink>,
    pub deployments: Arc<dyn Deployments>,
    pub depth: usize,
    pub run_id: RunId,
}

impl Session {
    pub fn new(live: Arc<Live>, workflow: &str, parameters: Values, around: Surroundings) -> Session {
        let Surroundings { environment, sink, deployments, depth, run_id } = around;
        environment.mask.learn_fields(&parameters);
        let (consented, said, caches, scratch) = Default::default();
        let workflow = workflow.into();
        Session(Arc::new(Shared {
            live,
            environment,
            workflow,
            parameters,
            run_id,
            deployments,
            sink,
            depth,
            consented,
            said,
            caches,
            scratch,
        }))
    }

    pub fn deployment_id(&self) -> &DeploymentId {
        &self.live.id
    }

    pub fn summary(&self) -> Summary {
        self.live.deployment(|deployment| deployment.summary.clone())
    }

    /// Whether a workflow was given inputs since the last install.
    pub fn has_newer_inputs(&self) -> bool {
        self.live.deployment(|deployment| !deployment.overrides.is_empty())
    }

    /// Whether the blueprint that is being installed no longer has this instance.
    pub fn is_leaving(&self, instance: &InstanceId) -> bool {
        self.live.wanted(instance).is_none()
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

    /// Lets the steps of this run change one resource one at a time.
    pub async fn turn(&self, identity: Identity) -> OwnedMutexGuard<()> {
        type Turns = Mutex<HashMap<Identity, Arc<tokio::sync::Mutex<()>>>>;
        let turn = lock(&self.cache::<Turns>()).entry(identity).or_default().clone();
        turn.lock_owned().await
    }

    /// Waits until everything that was recorded so far is durable.
    pub async fn flush(&self) -> Outcome<()> {
        Ok(self.environment.store.flush().await?)
    }

    pub fn emit(&self, who: Option<Who>, what: What) {
        self.sink.emit(&Event {
            time: jiff::Timestamp::now(),
            deployment: self.live.id.clone(),
            depth: self.depth,
            who,
            what,
        });
    }

    pub fn who(&self, instance: &Instance, operation: Option<&str>) -> Who {
        let (node, is_only) = (instance.node.clone(), self.live.is_only_instance(&instance.node));
        Who { node, instance: instance.id.clone(), operation: operation.map(String::from), is_only }
    }

    /// Says something about the whole run, once however often it is asked.
    pub fn say_once(&self, level: Level, message: impl Into<String>) {
        let message = message.into();
        if lock(&self.said).insert(message.clone()) {
            self.say(level, message);
        }
    }

    pub fn say(&self, level: Level, message: impl Into<String>) {
        self.emit(None, What::Log { level, message: message.into() });
    }

    pub fn consent_to(&self, instances: impl IntoIterator<Item = InstanceId>) {
        lock(&self.consented).extend(instances);
    }

    pub fn has_consent_for(&self, instance: &InstanceId) -> bool {
        self.settings().has_consent || lock(&self.consented).contains(instance)
    }

    pub fn secret(&self, name: &str) -> Outcome<Option<String>> {
        Ok(self.live.secret(name)?)
    }

    /// Stores a secret durably, or deletes it. Warns if that changes it for another deployment.
    pub async fn set_secret(&self, name: &str, value: Option<&str>) -> Outcome<()> {
        let store = &self.environment.store;
        value.inspect(|value| self.mask().learn(value));
        let before = store.secret(name)?;
        if before.as_deref() == value {
            return Ok(());
        }
        let others: Vec<_> =
            store.secret_users(name)?.into_iter().filter(|user| user != self.deployment_id()).collect();
        if before.is_some() && !others.is_empty() {
            let verb = if value.is_some() { "overwriting" } else { "deleting" };
            self.say(Level::Warning, format!("{verb} the secret `{name}`, which is also used by {}", quoted(others)));
        }
        match value {
            Some(value) => store.save_secret(name, value)?,
            None => store.delete_secret(name),
        }
        self.live.reread_secrets();
        self.flush().await
    }

    pub fn secret_names(&self) -> Outcome<Vec<String>> {
        Ok(self.environment.store.secrets()?.into_iter().map(|secret| secret.name).collect())
    }

    /// What back ends keep for the whole deployment, sealed.
    pub fn deployment_note(&self, key: &str) -> Option<Value> {
        self.live.deployment(|deployment| deployment.notes.get(key).cloned())
    }

    pub async fn set_deployment_note(&self, key: &str, value: Option<Value>) -> Outcome<()> {
        self.live.update_deployment(|deployment| match value {
            Some(value) => _ = deployment.notes.insert(key.into(), value),
            None => _ = deployment.notes.shift_remove(key),
        })?;
        self.flush().await
    }

    pub fn capabilities(&self) -> Values {
        View::of(&self.live).values(&self.live.newest().1.topology.blueprint.capabilities)
    }

    /// The blueprint's `resource_tags`, evaluated.
    pub fn resource_tags(&self) -> Outcome<Value> {
        Ok(View::of(&self.live).value(&self.live.newest().1.topology.blueprint.resource_tags)?)
    }

    /// The properties that the import of a plugin gave it, evaluated.
    pub fn plugin_properties(&self, plugin: &str) -> Outcome<Value> {
        let given = self.live.newest().1.topology.blueprint.plugin_properties.get(plugin).cloned();
        Ok(View::of(&self.live).value(&given.unwrap_or_default())?)
    }

    /// Every instance, for a workflow.
    pub fn parties(&self) -> Vec<Party> {
        self.live.with_model(|model| {
            model.records.values().map(|record| Party::new(self, model.definition(record))).collect()
        })
    }

    /// The instances of another deployment, to read from. None if there is no such deployment.
    pub fn parties_of(&self, id: &DeploymentId) -> Outcome<Vec<Party>> {
        let Some(live) = Live::load(&self.environment.store, self.mask(), id)? else { return Ok(vec![]) };
        let around = Surroundings {
            environment: self.environment.clone(),
            sink: self.sink.clone(),
            deployments: self.deployments.clone(),
            depth: self.depth,
            run_id: self.run_id.clone(),
        };
        Ok(Session::new(live.into(), &self.workflow, Values::new(), around).parties())
    }

    /// The instance with this id, or else the instances of the node with this name. Never empty.
    pub fn named(&self, name: &str) -> Outcome<Vec<Party>> {
        let ids = self.live.with_model(|model| model.named(name)).map_err(Failure::Fatal)?;
        Ok(ids.iter().filter_map(|id| Some(Party::new(self, self.live.definition(id)?))).collect())
    }

    /// Runs an operation with its retries, for a workflow. One that is not mapped does nothing, and gives null.
    pub async fn execute(&self, party: &Party, operation: &str, extra_inputs: Values) -> Outcome {
        match Call::of_node(&party.definition, operation) {
            Some(call) => self.execute_call(Call { extra_inputs, ..call }).await,
            None => Ok(Value::Null),
        }
    }
}
