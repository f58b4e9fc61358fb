//! Compares one instance with what was last applied, asks its back ends, and decides what to do.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

use super::Entry;
use super::differ::Differ;
use crate::blueprint::Implementation;
use crate::engine::baseline::{self, Unknown};
use crate::engine::{self, Context, Failure, Mode, Preview, Reconciler, Session};
use crate::state::InstanceRecord;
use crate::topology::InstanceId;
use crate::workflow::converge::{self, Action, Change, Decision};
use crate::workflow::{Call, DeploymentSnapshot, InstanceSpec, Step, install, operation};

/// How long a back end has to say what would change, unless `--timeout` gives another limit.
const PREVIEW_TIMEOUT: Duration = Duration::from_secs(120);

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
        }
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
            if is_compared {
                let found = Differ::new(self.session, &record, wanted, &self.pending).compare(&calls).await;
                entry.differences = found.differences;
                baseline_diffs = found.diffs;
                note_unknowns(&mut entry, found.unknowns);
            }
            self.preview(&calls, &mut entry).await;
        }
        entry.differences.is_forced = self.is_forced;
        let decision = deployment.with_snapshot(|snapshot| decide(&entry, snapshot, &record, wanted));
        entry.action = decision.action;
        if entry.action == Action::Keep {
            entry.diffs.clear();
        } else if entry.differences.previewed.is_none() || entry.diffs.is_empty() {
            entry.diffs.extend(baseline_diffs);
        }
        Verdict { entry, steps: decision.steps }
    }

    async fn preview(&self, calls: &[Call], entry: &mut Entry) {
        entry.differences.has_builtin_update =
            Call::of_node(self.wanted, operation::UPDATE).is_some_and(|call| self.session.can_reconcile(&call));
        for call in calls {
            let resolved = self.session.environment.backends.operation(&call.operation.implementation);
            let Some(reconciler) = resolved.as_ref().and_then(|resolved| resolved.handler.reconciler()) else {
                entry.summary.extend(self.script_name(call));
                continue;
            };
            if call.link.is_none() {
                entry.differences.repeatable.insert(call.key.clone());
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

    /// Asks in a slot. A server that stays out of reach is left for the step itself to wait for.
    async fn ask(&self, reconciler: &dyn Reconciler, call: &Call) -> engine::Result<Option<Preview>, engine::Error> {
        let slot = self.session.new_slot();
        self.session.take_slot(&slot).await?;
        let stopwatch = slot.stopwatch();
        let attempts = async {
            let backoff = ExponentialBuilder::new().with_min_delay(Duration::from_millis(50)).with_factor(2.5);
            let mut pauses = backoff.with_max_times(if self.is_downstream { 0 } else { 5 }).build();
            loop {
                let context = Context::in_slot(slot.clone(), self.session, call, Mode::Preview(self.pending.clone()))?;
                let outcome = reconciler.diff(&context).await;
                let is_transient = outcome.as_ref().is_err_and(|error| matches!(error.failure, Failure::Transient(_)));
                match pauses.next() {
                    Some(pause) if is_transient => slot.lend(tokio::time::sleep(pause)).await,
                    _ => return outcome,
                }
            }
        };
        let timeout = self.session.settings().timeout.filter(|timeout| !timeout.is_zero()).unwrap_or(PREVIEW_TIMEOUT);
        tokio::select! {
            biased;
            outcome = attempts => outcome,
            () = self.session.signals().stop.cancelled() => Err(engine::Error::interrupted()),
            () = stopwatch.reach(Some(timeout)) => {
                Err(engine::Error::fatal(format!("no answer within {}s about what would change", timeout.as_secs())))
            }
        }
    }

    fn script_name(&self, call: &Call) -> Option<String> {
        match &call.operation.implementation {
            Implementation::Script(path) => Some(path.clone()),
            Implementation::Inline(_) => Some("inline script".into()),
            Implementation::Plugin { .. } => Some(baseline::written_script(self.session, call)?.path),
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
