//! Compares one instance with what was last applied, asks its back ends, and decides what to do.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use futures::future::BoxFuture;
use serde_json::Value;

use super::Entry;
use super::differ::Differ;
use crate::blueprint::Implementation;
use crate::engine::baseline::{self, Unknown};
use crate::engine::{self, Context, EventKind, Failure, FieldDiff, Mode, Preview, Reconciler, Session};
use crate::state::{InstanceRecord, InstanceState};
use crate::topology::InstanceId;
use crate::topology::python::is_truthy;
use crate::workflow::converge::{self, Action, Change, Decision};
use crate::workflow::{Call, DeploymentSnapshot, InstanceSpec, Step, install, operation};

/// How long a back end has to say what would change, unless `--timeout` gives another limit.
const PREVIEW_TIMEOUT: Duration = Duration::from_secs(120);
/// The same once the instance's turn has come.
const DUE_TIMEOUT: Duration = Duration::from_secs(15 * 60);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// The question of what to do with one instance.
pub(super) struct Comparison<'a> {
    pub session: &'a Session,
    pub wanted: &'a InstanceSpec,
    /// The instances whose attributes are about to change.
    pub pending: Arc<HashSet<InstanceId>>,
    pub is_forced: bool,
    /// Something that it depends on has yet to run, so its back end may be unable to look.
    pub is_downstream: bool,
    /// Whether to ask back ends about an instance that is only to be created.
    pub previews_creation: bool,
    /// Its new container holds the old one's resources.
    pub keeps_place: bool,
    /// Its turn has come, so a server's passing trouble is waited out as by a step.
    pub is_due: bool,
}

/// The answer to a `Comparison`.
pub(super) struct Verdict {
    pub entry: Entry,
    /// For a replacement, those that follow the teardown.
    pub steps: Vec<Step>,
}

/// The steps that an entry's findings call for.
pub(super) fn decide(
    entry: &Entry,
    snapshot: &DeploymentSnapshot,
    record: &InstanceRecord,
    wanted: &InstanceSpec,
) -> Decision {
    if !entry.keeps_place {
        return converge::decide(snapshot, record, wanted, &entry.differences);
    }
    let mut placed = record.clone();
    Arc::make_mut(&mut placed.instance).container.clone_from(&wanted.instance.container);
    converge::decide(snapshot, &placed, wanted, &entry.differences)
}

impl<'a> Comparison<'a> {
    /// For an instance whose turn has come.
    pub fn now(session: &'a Session, wanted: &'a InstanceSpec) -> Self {
        Comparison {
            session,
            wanted,
            pending: Arc::default(),
            is_forced: false,
            is_downstream: false,
            previews_creation: false,
            keeps_place: false,
            is_due: true,
        }
    }

    /// As `run`, for any thread.
    pub fn as_job(&self) -> BoxFuture<'static, Verdict> {
        let (session, wanted, pending) = (self.session.clone(), self.wanted.clone(), self.pending.clone());
        let Comparison { is_forced, is_downstream, previews_creation, keeps_place, is_due, .. } = *self;
        Box::pin(async move {
            let (session, wanted) = (&session, &wanted);
            Comparison { session, wanted, pending, is_forced, is_downstream, previews_creation, keeps_place, is_due }
                .run()
                .await
        })
    }

    pub async fn run(self) -> Verdict {
        let (deployment, wanted) = (&self.session.deployment, self.wanted);
        let blank = || InstanceRecord::new(wanted.instance.clone(), wanted.revision_id.clone()).into();
        let record = deployment.record(wanted.id()).unwrap_or_else(blank);
        let mut entry = Entry::new(&wanted.instance.node, Action::Keep);
        entry.is_downstream = self.is_downstream;
        entry.keeps_place = self.keeps_place;
        if record.instance.node != wanted.instance.node {
            entry.renamed_from = Some(record.instance.node.clone());
        }
        let mut baseline_diffs = Vec::new();
        let is_compared = record.state.exists() && !self.is_forced;
        if is_compared || self.previews_creation {
            let calls = install::calls(wanted);
            let mut skips_drift = false;
            if is_compared {
                let found = Differ::new(self.session, &record, wanted, &self.pending).compare(&calls).await;
                skips_drift = found.is_empty() && self.may_skip_drift(&record);
                entry.differences = found.differences;
                baseline_diffs = found.diffs;
                note_unknowns(&mut entry, found.unknowns);
            }
            self.preview(&calls, &mut entry, skips_drift).await;
            if skips_drift {
                entry.resources.extend(record.resources.keys().cloned());
            }
            if is_compared || self.session.remote().checks_playbooks {
                self.check_links(&calls, &record, &mut entry, skips_drift).await;
            }
        }
        if !self.is_due {
            self.note_restarts(&mut entry);
        }
        entry.differences.is_forced = self.is_forced;
        let decision = deployment.with_snapshot(|snapshot| decide(&entry, snapshot, &record, wanted));
        entry.action = decision.action;
        if entry.action == Action::Keep {
            entry.diffs.clear();
        } else if entry.differences.previewed.is_none() || entry.diffs.is_empty() {
            entry.diffs.extend(baseline_diffs);
        }
        if entry.action == Action::Create && self.previews_creation && entry.diffs.is_empty() {
            entry.diffs = self.settings();
        }
        Verdict { entry, steps: decision.steps }
    }

    /// The instance's own install step does the restart, once the change that calls for it has been made.
    fn note_restarts(&self, entry: &mut Entry) {
        for restart in self.session.foreseen_restarts(self.wanted.id()) {
            entry.differences.previewed = entry.differences.previewed.max(Some(Change::InPlace));
            entry.diffs.push(FieldDiff { path: restart.remark, old: None, new: None });
            entry.follows.push(restart.writer);
        }
    }

    /// The properties and inputs that a new instance is made with, less those that are empty or off.
    fn settings(&self) -> Vec<FieldDiff> {
        let pending = Some(&*self.pending);
        let mut values = baseline::of_properties(self.session, self.wanted, pending);
        for call in install::calls(self.wanted).iter().filter(|call| !self.session.can_reconcile(call)) {
            for (name, value) in baseline::of_step(self.session, call, Default::default(), pending).inputs {
                values.entry(name).or_insert(value);
            }
        }
        let mut values = Value::from(values);
        self.session.mask().hide_secret_parts(&mut values, baseline::Placeholder::hide);
        let mut diffs = Vec::new();
        add_leaves("", &values, &mut diffs);
        diffs
    }

    /// What an earlier step of this run does to an instance is not drift, so one whose turn has come is still asked about.
    fn may_skip_drift(&self, record: &InstanceRecord) -> bool {
        let is_settled = record.state == InstanceState::Started && !record.applied.is_dirty && !record.may_move;
        let is_settled = is_settled && !engine::has_stale_marks(record);
        self.session.skips_drift() && is_settled && !self.is_due && !self.session.settings().refresh
    }

    /// A link that someone has undone counts as a step that has changed.
    async fn check_links(&self, calls: &[Call], record: &InstanceRecord, entry: &mut Entry, skips_drift: bool) {
        let is_replaced = entry.differences.previewed == Some(Change::Replace);
        if is_replaced || entry.error.is_some() || !entry.waits_for.is_empty() {
            return;
        }
        for call in calls.iter().filter(|call| call.link.is_some()) {
            let resolved = self.session.environment.backends.operation(&call.operation.implementation);
            let Some(check) = resolved.as_ref().and_then(|resolved| resolved.handler.link_check()) else { continue };
            // Such a check compares the link's own files, and not the world.
            let is_in_place = entry.differences.repeatable.contains(&call.key);
            if !is_in_place && (skips_drift || !record.applied.steps.contains_key(&call.key)) {
                continue;
            }
            match self.ask(check, call).await {
                Ok(Some(preview)) if preview.change != Change::None => {
                    entry.summary.extend(is_in_place.then_some(preview.summary));
                    entry.differences.steps.insert(call.key.clone());
                    entry.diffs.extend(preview.diffs);
                }
                Err(error) if !self.is_downstream => entry.error = Some(error.to_string()),
                _ => {}
            }
        }
    }

    async fn preview(&self, calls: &[Call], entry: &mut Entry, skips_drift: bool) {
        entry.differences.has_builtin_update =
            Call::of_node(self.wanted, operation::UPDATE).is_some_and(|call| self.session.can_reconcile(&call));
        for call in calls {
            let resolved = self.session.environment.backends.operation(&call.operation.implementation);
            if call.link.is_some() && resolved.as_ref().is_some_and(|one| one.handler.updates_link_in_place()) {
                entry.differences.repeatable.insert(call.key.clone());
                continue;
            }
            let Some(reconciler) = resolved.as_ref().and_then(|resolved| resolved.handler.reconciler()) else {
                entry.summary.extend(script_name(self.session, call));
                continue;
            };
            if call.link.is_none() {
                entry.differences.repeatable.insert(call.key.clone());
            }
            if skips_drift && reconciler.asks_only_for_drift() {
                continue;
            }
            if !entry.waits_for.is_empty() || entry.error.is_some() {
                entry.is_opaque = true;
                continue;
            }
            match self.ask(reconciler, call).await {
                Ok(None) => {}
                Ok(Some(preview)) => note_preview(entry, preview),
                Err(_) if self.is_downstream => entry.is_opaque = true,
                Err(error) => {
                    entry.is_opaque = true;
                    entry.error = Some(error.to_string());
                }
            }
        }
    }

    /// Asks in a slot. While planning, a server that stays out of reach is left until the instance's turn.
    async fn ask(&self, reconciler: &dyn Reconciler, call: &Call) -> engine::Result<Option<Preview>, engine::Error> {
        let slot = self.session.new_slot();
        self.session.take_slot(&slot).await?;
        let stopwatch = slot.stopwatch();
        let own = call.operation.timeout.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let given =
            own.filter(|_| self.is_due).or(self.session.settings().timeout).filter(|timeout| !timeout.is_zero());
        let timeout = given.unwrap_or(if self.is_due { DUE_TIMEOUT } else { PREVIEW_TIMEOUT });
        let deadline = (given.is_some() || !reconciler.takes_long()).then_some(timeout);
        let attempts = async {
            let backoff = ExponentialBuilder::new().with_min_delay(Duration::from_millis(50)).with_factor(2.5);
            let retries = if self.is_due {
                usize::MAX
            } else if self.is_downstream {
                0
            } else {
                5
            };
            let mut pauses = backoff.with_max_delay(LONGEST_PAUSE).with_max_times(retries).build();
            loop {
                let context = Context::in_slot(slot.clone(), self.session, call, Mode::Preview(self.pending.clone()))?;
                let error = match reconciler.diff(&context).await {
                    Err(error) if matches!(error.failure, Failure::Transient(_)) => error,
                    outcome => return outcome,
                };
                let Some(pause) = pauses.next().filter(|pause| stopwatch.elapsed() + *pause < timeout) else {
                    return Err(error);
                };
                if self.is_due {
                    let source = self.session.source_of(&self.wanted.instance, Some(&call.key.operation));
                    let retrying = EventKind::Retrying { message: error.to_string(), seconds: pause.as_secs_f64() };
                    self.session.emit(Some(source), retrying);
                }
                let pause = self.session.signals().outdated.run_until_cancelled(tokio::time::sleep(pause));
                slot.lend(pause).await.ok_or_else(engine::Error::interrupted)?;
            }
        };
        tokio::select! {
            biased;
            outcome = attempts => outcome,
            () = self.session.signals().stop.cancelled() => Err(engine::Error::interrupted()),
            () = stopwatch.reach(deadline) => {
                Err(engine::Error::fatal(format!("no answer within {}s about what would change", timeout.as_secs())))
            }
        }
    }
}

pub(super) fn script_name(session: &Session, call: &Call) -> Option<String> {
    match &call.operation.implementation {
        Implementation::Script(path) => Some(path.clone()),
        Implementation::Inline(_) => Some("inline script".into()),
        Implementation::Plugin { .. } => {
            crate::run::bridge::plugin_of(call).or_else(|| Some(baseline::written_script(session, call)?.path))
        }
    }
}

fn note_unknowns(entry: &mut Entry, unknowns: Vec<Unknown>) {
    for unknown in unknowns {
        match unknown {
            Unknown::Later(node) => {
                entry.waits_for.insert(node);
                entry.is_certain = false;
            }
            // A value that cannot be read is not a changed one: that would replace the instance.
            Unknown::Unevaluable(reason) => entry.error = Some(reason),
        }
    }
}

fn note_preview(entry: &mut Entry, preview: Preview) {
    entry.differences.previewed = entry.differences.previewed.max(Some(preview.change));
    if !preview.summary.is_empty() {
        entry.summary.insert(preview.summary);
    }
    if preview.change != Change::None {
        entry.diffs.extend(preview.diffs);
    }
    entry.resources.extend(preview.resources);
    entry.destroys.extend(preview.destroys);
}

fn add_leaves(path: &str, value: &Value, diffs: &mut Vec<FieldDiff>) {
    match value {
        Value::Object(entries) if baseline::Placeholder::of(value).is_none() => {
            let dot = if path.is_empty() { "" } else { "." };
            entries.iter().for_each(|(key, inner)| add_leaves(&format!("{path}{dot}{key}"), inner, diffs));
        }
        _ if is_truthy(value) => diffs.push(FieldDiff { path: path.into(), old: None, new: Some(value.clone()) }),
        _ => {}
    }
}
