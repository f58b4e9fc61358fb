//! What a back end is given for one attempt of one operation.

use std::collections::HashSet;
use std::ops::Deref;
use std::sync::{Arc, Mutex};

use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use super::instance::EvalMode;
use super::reads::ReadLog;
use super::{
    BlueprintFile, EventKind, Failure, Level, NodeInstance, Opaque, Result, Session, Slot, Stopwatch, decode, lock,
};
use crate::blueprint::{Executor, Implementation, Side, Template};
use crate::state::{Attachments, Digest, ProcessGroup};
use crate::topology::{InstanceId, Values};
use crate::workflow::{Call, InstanceSpec, operation};

/// What a back end is being asked to do.
#[derive(Clone)]
pub enum Mode {
    Run {
        attempt: u32,
    },
    /// Nothing may be changed. The attributes of these instances are not known yet.
    Preview(Arc<HashSet<InstanceId>>),
    /// Before the run: run-time functions are still calls.
    Check,
}

/// One attempt of one operation. It gives the whole `Session` too.
#[derive(Clone)]
pub struct Context(Opaque<Attempt>);

/// What a context's clones share.
struct Attempt {
    call: Call,
    mode: Mode,
    this: NodeInstance,
    target: Option<NodeInstance>,
    inputs: Values,
    cancel: CancellationToken,
    slot: Arc<Slot>,
    reads: Mutex<ReadLog>,
    progress: Mutex<String>,
    missing_file: Mutex<Option<String>>,
}

impl Deref for Context {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.0.this.session
    }
}

impl Context {
    /// Evaluates the operation's inputs.
    pub fn new(session: &Session, call: &Call, mode: Mode) -> Result<Context> {
        Context::in_slot(session.new_slot(), session, call, mode)
    }

    /// For a step that has a slot, which its waits give up and take back.
    pub(crate) fn in_slot(slot: Arc<Slot>, session: &Session, call: &Call, mode: Mode) -> Result<Context> {
        let eval_mode = EvalMode::for_call(session, call, &mode);
        let this = NodeInstance { definition: call.definition.clone(), session: session.clone(), mode: eval_mode };
        let find = |id| this.other(id).ok_or_else(|| Failure::Fatal(format!("instance `{id}` no longer exists")));
        let target = call.link.as_ref().map(|(link, _)| find(&link.target)).transpose()?;
        let scope = call.scope(target.as_ref().map(|target| &target.definition.instance));
        let mut inputs = this.evaluate(&call.operation.inputs, |newest| same_inputs(newest, call), &scope)?;
        inputs.extend(call.extra_inputs.clone());
        let cancel = session.signals().abort.child_token();
        Ok(Context(Opaque::new(Attempt {
            call: call.clone(),
            mode,
            this,
            target,
            inputs,
            cancel,
            slot,
            reads: Mutex::default(),
            progress: Mutex::default(),
            missing_file: Mutex::default(),
        })))
    }

    pub fn implementation(&self) -> &Implementation {
        &self.0.call.operation.implementation
    }

    pub fn task(&self) -> &str {
        self.implementation().task()
    }

    pub fn call(&self) -> &Call {
        &self.0.call
    }

    /// The operation's full name.
    pub fn operation(&self) -> &str {
        &self.0.call.key.operation
    }

    /// Whether this is a preview or a check, which must change nothing.
    pub fn is_preview(&self) -> bool {
        !matches!(self.0.mode, Mode::Run { .. })
    }

    /// Counts from 0.
    pub fn retry_number(&self) -> u32 {
        if let Mode::Run { attempt } = self.0.mode { attempt } else { 0 }
    }

    /// How many retries the operation may ask for. Negative is no limit.
    pub fn max_retries(&self) -> i64 {
        const DEFAULT: i64 = 60;
        self.0.call.operation.max_retries.or(self.settings().retries).unwrap_or(DEFAULT)
    }

    /// The instance whose step this is. For a relationship, that is its source.
    pub fn this(&self) -> &NodeInstance {
        &self.0.this
    }

    /// For a relationship's operation.
    pub fn target(&self) -> Option<&NodeInstance> {
        self.0.target.as_ref()
    }

    pub fn inputs(&self) -> &Values {
        &self.0.inputs
    }

    pub fn inputs_as<T: DeserializeOwned>(&self) -> Result<T> {
        decode(&format!("the inputs of `{}`", operation::short(self.operation())), &self.0.inputs.clone().into())
    }

    /// The Compute instance whose agent would have run this operation. `None` means this machine.
    pub(crate) fn agent_host(&self) -> Result<Option<NodeInstance>> {
        let call = &self.0.call;
        if call.operation.executor == Executor::Central {
            return Ok(None);
        }
        let instance = match (&call.link, self.target()) {
            (Some((_, Side::Target)), Some(target)) => target,
            _ => self.this(),
        };
        let Some(host) = instance.host() else { return Ok(None) };
        let is_own_step = host.id() == self.this().id();
        let is_early =
            [operation::PRECONFIGURE, operation::POSTCONFIGURE, operation::UNLINK].contains(&self.operation());
        if is_own_step && (is_early || operation::WITHOUT_HOST.contains(&self.operation())) {
            return Ok(None);
        }
        Ok(host.has_agent()?.then_some(host))
    }

    pub fn log(&self, level: Level, message: impl Into<String>) {
        self.tell(EventKind::Log { level, message: message.into() });
    }

    /// Says what the operation is waiting for. A time-out quotes the last of these.
    pub fn progress(&self, message: impl Into<String>) {
        let message = message.into();
        if std::mem::replace(&mut *lock(&self.0.progress), message.clone()) != message {
            self.tell(EventKind::Progress { message });
        }
    }

    pub(super) fn last_progress(&self) -> String {
        lock(&self.0.progress).clone()
    }

    pub(super) fn tell(&self, what: EventKind) {
        self.emit(Some(self.source_of(self.this().instance(), Some(self.operation()))), what);
    }

    /// Fires at a time-out or a second Ctrl-C.
    pub fn cancelled(&self) -> &CancellationToken {
        &self.0.cancel
    }

    /// Measures this step's time from now, less what it spends queueing for a slot.
    pub(crate) fn stopwatch(&self) -> Stopwatch {
        self.0.slot.stopwatch()
    }

    /// Waits for something without holding a `-j` slot. Under `--watch`, a new save ends the wait.
    pub async fn idle<T>(&self, wait: impl Future<Output = Result<T>>) -> Result<T> {
        self.without_slot(self.signals().outdated.run_until_cancelled(wait)).await.unwrap_or(Err(Failure::Interrupted))
    }

    /// For work that takes slots of its own, and must not be dropped half-way: a child deployment.
    pub async fn without_slot<T>(&self, work: impl Future<Output = T>) -> T {
        self.0.slot.lend(work).await
    }

    /// A file of the blueprint, or a URL. When its contents change, so has this step.
    pub async fn file(&self, name: &str) -> Result<Arc<[u8]>> {
        self.file_trusting(name, None).await
    }

    /// As `file`, with a certificate authority (PEM) for an `https` URL.
    pub async fn file_trusting(&self, name: &str, authority: Option<&str>) -> Result<Arc<[u8]>> {
        let digest = self.digest(&self.0.call.files, name, authority).await?;
        self.note_file(name, &digest);
        Ok(self.deployment.content(&digest)?)
    }

    pub async fn text_file(&self, name: &str) -> Result<String> {
        crate::yaml::decode(&self.file(name).await?)
            .ok_or_else(|| Failure::Fatal(format!("`{name}` is not UTF-8 or UTF-16 text")))
    }

    /// A file that is not compared, being a credential. It comes from the newest blueprint that has it.
    pub async fn credential_file(&self, name: &str) -> Result<Arc<[u8]>> {
        match self.read_file(name).await {
            Ok(bytes) => Ok(bytes),
            Err(_) => Ok(self.deployment.content(&self.digest(&self.0.call.files, name, None).await?)?),
        }
    }

    /// Every file under a folder of the blueprint; none if there is no such folder.
    pub async fn folder(&self, path: &str) -> Result<Vec<BlueprintFile>> {
        let name = format!("{}/", path.trim_end_matches('/'));
        let digest = self.digest(&self.0.call.files, &name, None).await?;
        self.note_file(&name, &digest);
        self.folder_in(&self.0.call.files, &name)
    }

    /// As `folder`, with only the files' paths from it. They are neither compared nor watched until they are read.
    pub(crate) fn names_under(&self, path: &str) -> Vec<String> {
        self.names_in(&self.0.call.files, path)
    }

    pub(crate) fn has_file(&self, path: &str) -> bool {
        self.is_file_of(&self.0.call.files, path)
    }

    /// For validation: fails if the blueprint lacks the file. A URL is not fetched.
    pub fn require_file(&self, name: &str) -> Result<()> {
        let found = self.has_file_in(&self.0.call.files, name);
        *lock(&self.0.missing_file) = found.is_err().then(|| name.into());
        found
    }

    /// The file that the last `require_file` did not find.
    pub(crate) fn missing_file(&self) -> Option<String> {
        lock(&self.0.missing_file).clone()
    }

    /// The same step under each other revision that the deployment still has, as a preview.
    pub(crate) fn under_earlier_revisions(&self) -> Vec<Context> {
        let own = &self.0.call.definition;
        let revisions = self.deployment.with_snapshot(|snapshot| snapshot.revisions.clone());
        let earlier = revisions
            .iter()
            .filter(|(id, revision)| **id != own.revision_id && revision.topology.node(&own.instance.node).is_some());
        let specs = earlier.map(|(id, revision)| InstanceSpec {
            revision_id: id.clone(),
            revision: revision.clone(),
            ..own.clone()
        });
        let calls = specs.filter_map(|spec| Call::of_node(&spec, self.operation()));
        calls.flat_map(|call| Context::new(self, &call, Mode::Preview(Arc::default()))).collect()
    }

    /// What is kept for the instance apart from its record.
    pub(crate) fn attachments(&self) -> Attachments {
        self.environment.store.attachments(self.deployment_id(), self.this().id())
    }

    pub(super) fn read_log(&self) -> &Mutex<ReadLog> {
        &self.0.reads
    }

    fn note_file(&self, name: &str, digest: &Digest) {
        lock(&self.0.reads).files.entry(name.into()).or_insert_with(|| digest.clone());
    }

    /// Records a script's process group durably, so that the next run can end it after a crash.
    pub async fn record_process(&self, group: Option<ProcessGroup>) -> Result<()> {
        self.deployment.update(self.this().id(), |record| {
            if let Some((_, process)) = record.running.iter_mut().find(|(key, _)| *key == self.0.call.key) {
                *process = group;
            }
        })?;
        self.flush().await
    }
}

/// The inputs of the same operation in another version of its node.
fn same_inputs<'t>(template: &'t Template, call: &Call) -> Option<&'t crate::yaml::Node> {
    let operations = match &call.key.link {
        None => &template.operations,
        Some((side, type_name, _)) => {
            template.relationships.iter().find(|found| found.types.name() == type_name)?.operations(*side)
        }
    };
    Some(&operations.get(&call.key.operation)?.inputs)
}
