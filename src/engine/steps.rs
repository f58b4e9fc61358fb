//! Takes one instance through its steps, and keeps its record true at each.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};

use tokio::time::Instant;

use super::attempt::Done;
use super::conclusion::Conclusion;
use super::instance::LAST_CHANGE;
use super::masking::keep_secret_texts;
use super::rebase::Accepted;
use super::{Error, EventKind, Failure, Level, Result, Session, lock};
use crate::blueprint::Side;
use crate::state::{Applied, Digest, InstanceRecord, InstanceState, StepKey};
use crate::workflow::{Call, InstanceSpec, Step, Tolerance, Verb, operation};

/// Why an instance's steps ended early.
struct StepError<'a> {
    /// The operation that failed, if it was one.
    operation: Option<&'a str>,
    error: Error,
}

impl From<Failure> for StepError<'_> {
    fn from(failure: Failure) -> Self {
        StepError { operation: None, error: failure.into() }
    }
}

impl Session {
    /// Reports the start and the end, unless the verb says that nothing happens. `passed` hears of each operation
    /// that is done. Gives the verb that the instance is counted under.
    pub(super) async fn run_steps(
        &self,
        spec: &InstanceSpec,
        verb: Verb,
        steps: &[Step],
        passed: &(dyn Fn(&str) + Sync),
    ) -> Result<Verb> {
        let walk = StepWalk {
            session: self,
            spec,
            verb,
            deferred: Mutex::default(),
            began: OnceLock::new(),
            has_ignored_failure: AtomicBool::new(false),
        };
        if let Err(StepError { operation, error }) = walk.run(steps, passed).await {
            let is_untouched = !walk.has_begun() && error.is_interrupted();
            if !is_untouched {
                self.report_failure(spec, operation, &error);
            }
            return Err(error.into());
        }
        if verb == Verb::KEEP {
            return Ok(verb);
        }
        let seconds = walk.began.get().map_or(0.0, |began| began.elapsed().as_secs_f64());
        // Only a restart has no other step that could have done something.
        let is_whole_truth = |conclusion: &Conclusion| conclusion.action != Verb::KEEP.done || verb == Verb::RESTART;
        let conclusion = self.take_conclusion(spec.id()).filter(is_whole_truth);
        let Conclusion { action, detail } =
            conclusion.unwrap_or(Conclusion { action: verb.done, detail: String::new() });
        self.emit_finished(self.source_of(&spec.instance, None), EventKind::Finished { action, seconds }, &detail);
        Ok(if action == Verb::KEEP.done { Verb::KEEP } else { verb })
    }

    pub(super) fn report_failure(&self, spec: &InstanceSpec, operation: Option<&str>, error: &Error) {
        self.record_failure(spec, operation, error);
        self.emit_failure(self.source_of(&spec.instance, operation), error);
    }

    fn record_failure(&self, spec: &InstanceSpec, operation: Option<&str>, error: &Error) {
        let message = self.mask().apply(&error.to_string()).into_owned();
        let recorded = self.deployment.update(spec.id(), |record| {
            record.error = Some(message);
            record.failed_operation = operation.map(String::from);
        });
        // If the store itself has failed, the run says so at its end.
        recorded.ok();
    }
}

/// One instance on its way through a list of steps.
struct StepWalk<'a> {
    session: &'a Session,
    spec: &'a InstanceSpec,
    verb: Verb,
    /// Changes to the record wait until the next call has its slot: an instance that is only queued
    /// must not look as if it had begun.
    deferred: Mutex<Vec<&'a Step>>,
    /// When its first call got a slot.
    began: OnceLock<Instant>,
    has_ignored_failure: AtomicBool,
}

impl<'a> StepWalk<'a> {
    fn has_begun(&self) -> bool {
        self.began.get().is_some()
    }

    async fn run(&self, steps: &'a [Step], passed: &(dyn Fn(&str) + Sync)) -> Result<(), StepError<'a>> {
        let mut accepted = Accepted::default();
        if self.verb != Verb::KEEP && matches!(steps.last(), Some(Step::Settle)) {
            accepted = self.session.accept(self.spec, steps).await?;
        }
        // A call is reported after the changes of state that follow it, so that one commit serves both.
        let mut unreported = None;
        for (position, step) in steps.iter().enumerate() {
            match step {
                Step::Calls(calls) => {
                    self.report(unreported.take()).await?;
                    unreported = self.call_all(calls).await?;
                    for call in calls {
                        passed(&call.key.operation);
                    }
                }
                Step::Settle => self.finish_install(std::mem::take(&mut accepted))?,
                Step::Linked(spec, targets) => {
                    lock(&self.deferred).push(step);
                    self.session.rebase_links(spec, targets).await?;
                }
                _ => {
                    lock(&self.deferred).push(step);
                    if self.has_begun() && marks_an_end(step, steps.get(position + 1)) {
                        self.catch_up()?;
                    }
                }
            }
        }
        self.catch_up()?;
        if unreported.is_none() && self.has_begun() {
            self.session.flush().await?;
        }
        self.report(unreported).await
    }

    async fn report(&self, done: Option<Done<'a>>) -> Result<(), StepError<'a>> {
        if let Some(done) = done {
            self.session.report_done(done).await?;
        }
        Ok(())
    }

    /// Runs them at once. A call that is alone is given back unreported.
    async fn call_all(&self, calls: &'a [Call]) -> Result<Option<Done<'a>>, StepError<'a>> {
        if let [call] = calls {
            return self.call(call).await;
        }
        let run = |call| async move { self.report(self.call(call).await?).await };
        for outcome in futures::future::join_all(calls.iter().map(run)).await {
            outcome?;
        }
        Ok(None)
    }

    /// Gives `None` for a failure that is ignored.
    async fn call(&self, call: &'a Call) -> Result<Option<Done<'a>>, StepError<'a>> {
        let name = call.key.operation.as_str();
        match self.session.call(call, &|| self.begin(call)).await {
            Ok(done) => Ok(Some(done)),
            Err(error) if call.tolerance == Tolerance::Ignore && !error.is_interrupted() => {
                self.has_ignored_failure.store(true, Ordering::Relaxed);
                self.session.record_failure(self.spec, Some(name), &error);
                self.warn(Some(name), format!("{} failed, which is ignored: {error}", operation::short(name)));
                Ok(None)
            }
            Err(error) => Err(StepError { operation: Some(name), error }),
        }
    }

    fn warn(&self, operation: Option<&str>, message: String) {
        let source = self.session.source_of(&self.spec.instance, operation);
        self.session.emit(Some(source), EventKind::Log { level: Level::Warning, message });
    }

    fn begin(&self, call: &Call) -> Result<()> {
        let (deployment, id) = (&self.session.deployment, self.spec.id());
        if self.began.set(Instant::now()).is_ok() {
            let source = self.session.source_of(&self.spec.instance, None);
            self.session.emit(Some(source), EventKind::Started { action: self.verb.doing });
            let is_change = [Verb::CREATE, Verb::RESUME, Verb::UPDATE, Verb::REPLACE].contains(&self.verb);
            if is_change && self.session.imports_own_plugin() {
                deployment.update(id, |record| {
                    _ = record.notes.insert(LAST_CHANGE.into(), Digest::random().as_str().into())
                })?;
            }
        }
        let was_cut_off =
            deployment.record(id).is_some_and(|record| record.running.iter().any(|(key, _)| *key == call.key));
        if was_cut_off {
            deployment.update(id, |record| record.running.retain(|(key, _)| *key != call.key))?;
            let name = operation::short(&call.key.operation);
            // Under `ctl dev` a save supersedes a built-in step as a matter of course.
            if self.session.dev_loop().is_none() || !self.session.can_reconcile(call) {
                self.warn(None, format!("repeating {name}, which an earlier run began and did not finish"));
            }
        }
        if deployment.record(id).is_some_and(|record| record.was_delete_refused()) {
            // Whatever runs now may do what the delete did not.
            deployment.update(id, |record| record.set_delete_refused(false))?;
        }
        if call.key.operation == operation::UNLINK {
            // Once it has begun the link may be gone, so an install that keeps the link must establish it again.
            deployment.update(id, |record| forget_establish(record, &call.key))?;
        }
        if self.verb == Verb::UPDATE && operation::UPDATING.contains(&call.key.operation.as_str()) {
            // Once it has begun the old values may be gone, so going back to them is an update too.
            deployment.update(id, |record| record.applied.is_dirty = true)?;
        }
        self.catch_up()
    }

    /// Applies the deferred steps.
    fn catch_up(&self) -> Result<()> {
        let (deployment, id) = (&self.session.deployment, self.spec.id());
        let steps = std::mem::take(&mut *lock(&self.deferred));
        if steps.is_empty() {
            return Ok(());
        }
        let new_baseline = steps.iter().find_map(|step| {
            let Step::Adopt { definition, .. } = step else { return None };
            Some(self.session.baseline_on_adopting(definition))
        });
        let has_ignored_failure = self.has_ignored_failure.load(Ordering::Relaxed);
        deployment.update(id, |record| {
            for alike in steps.chunk_by(|a, b| matches!((a, b), (Step::Unlinked(..), Step::Unlinked(..)))) {
                apply(alike, record, has_ignored_failure);
            }
            if let Some((properties, lookups)) = new_baseline {
                record.applied.properties = properties;
                record.add_lookups(lookups);
            }
        })?;
        let Some(record) = deployment.record(id).filter(|record| !record.state.exists()) else { return Ok(()) };
        // A blueprint may switch `delete` off in order to leave something behind.
        for (identity, resource) in &record.resources {
            if !self.session.has_vanished(identity, resource) {
                self.warn(None, format!("leaving {}: no operation of the node deletes it", resource.description));
            }
            deployment.set_resource(id, identity, None)?;
        }
        if steps.iter().any(|step| matches!(step, Step::Forget)) {
            deployment.forget(id);
        }
        Ok(())
    }

    /// Marks the instance as started. One that is unchanged, and whose record says so already, is not written.
    fn finish_install(&self, accepted: Accepted) -> Result<()> {
        let (deployment, id) = (&self.session.deployment, self.spec.id());
        if self.verb == Verb::KEEP && deployment.record(id).is_some_and(|record| is_up_to_date(&record, self.spec)) {
            lock(&self.deferred).clear();
            return Ok(());
        }
        if self.verb == Verb::KEEP && self.lacks_only_revision() {
            lock(&self.deferred).clear();
            return Ok(deployment.move_to(self.spec)?);
        }
        self.catch_up()?;
        if self.verb != Verb::KEEP {
            self.session.rebase(self.spec, accepted)?;
        }
        Ok(deployment.update(id, |record| {
            record.state = InstanceState::Started;
            record.error = None;
            record.failed_operation = None;
            record.applied.is_dirty = false;
            record.may_move = false;
            record.running.clear();
        })?)
    }

    /// Whether taking on the spec would change nothing else in the record.
    fn lacks_only_revision(&self) -> bool {
        let only_adopts =
            matches!(lock(&self.deferred)[..], [Step::Adopt { repeat, is_update: false, .. }] if repeat.is_empty());
        let Some(record) = self.session.deployment.record(self.spec.id()).filter(|_| only_adopts) else { return false };
        let is_settled =
            record.state == InstanceState::Started && !record.applied.is_dirty && record.running.is_empty();
        let (properties, lookups) = self.session.baseline_on_adopting(self.spec);
        is_settled
            && !has_leftovers(&record)
            && record.instance == self.spec.instance
            && properties == record.applied.properties
            && record.includes_lookups(&lookups)
    }
}

/// Whether the step says that something has ended, which is so whether or not anything follows.
fn marks_an_end(step: &Step, next: Option<&Step>) -> bool {
    match step {
        Step::State(state) => {
            matches!(state, InstanceState::Created | InstanceState::Configured | InstanceState::Stopped)
        }
        Step::Adopt { .. } => true,
        Step::Unlinked(..) => !matches!(next, Some(Step::Unlinked(..))),
        _ => false,
    }
}

fn has_leftovers(record: &InstanceRecord) -> bool {
    record.error.is_some() || record.may_move || !record.applied.unlinked.is_empty()
}

fn is_up_to_date(record: &InstanceRecord, spec: &InstanceSpec) -> bool {
    record.revision == spec.revision_id && record.instance == spec.instance && !has_leftovers(record)
}

/// Changes the record by one step, or by a series of `Unlinked` steps, which may be thousands long.
fn apply(steps: &[&Step], record: &mut InstanceRecord, has_ignored_failure: bool) {
    let Some(first) = steps.first() else { return };
    match first {
        Step::State(state) => record.state = *state,
        Step::Adopt { definition, repeat, is_update } => redefine(record, definition, repeat, *is_update),
        Step::Undo(names) => record.applied.steps.retain(|key, _| !names.contains(&key.operation.as_str())),
        Step::Unlinked(..) => record_unlinks(record, steps),
        // What could not be deleted stays on record as left over.
        Step::Cleared(_) if has_ignored_failure && is_left_over(record) => record.state = InstanceState::Deleting,
        Step::Cleared(state) => clear(record, *state, has_ignored_failure),
        Step::Linked(spec, _) => {
            record.instance = spec.instance.clone();
            record.applied.unlinked.clear();
        }
        Step::Calls(_) | Step::Settle | Step::Forget => {}
    }
}

fn redefine(record: &mut InstanceRecord, spec: &InstanceSpec, repeat: &[StepKey], is_update: bool) {
    record.set_instance(&spec.instance);
    record.revision = spec.revision_id.clone();
    if !record.state.exists() {
        // What a deleted instance had stored would be mistaken for the new one's.
        record.runtime_properties.clear();
        record.state = InstanceState::Initializing;
        record.applied = Applied::default();
    }
    let repeat: HashSet<_> = repeat.iter().collect();
    record.applied.steps.retain(|key, _| !repeat.contains(key));
    record.applied.is_dirty |= is_update;
    record.applied.unlinked.clear();
}

/// `unlink` is a step of the same link.
fn forget_establish(record: &mut InstanceRecord, unlink: &StepKey) {
    let Some((_, type_name, target)) = &unlink.link else { return };
    for side in [Side::Source, Side::Target] {
        let link = Some((side, type_name.clone(), target.clone()));
        record.applied.steps.swap_remove(&StepKey { operation: operation::ESTABLISH.into(), link });
    }
}

fn record_unlinks(record: &mut InstanceRecord, steps: &[&Step]) {
    let mut undone = HashSet::new();
    for step in steps {
        if let Step::Unlinked(type_name, target) = step {
            undone.insert((type_name, target));
            record.applied.unlinked.push((type_name.clone(), target.clone()));
        }
    }
    record.applied.steps.retain(|key, _| {
        let is_undone = key.link.as_ref().is_some_and(|(_, type_name, target)| undone.contains(&(type_name, target)));
        key.operation != operation::ESTABLISH || !is_undone
    });
}

/// Leaves of a deleted instance what `status` and its successor need.
fn clear(record: &mut InstanceRecord, state: InstanceState, keeps_error: bool) {
    let fresh = InstanceRecord::new(record.instance.clone(), record.revision.clone());
    let before = std::mem::replace(record, fresh);
    record.state = state;
    record.runtime_properties = before.runtime_properties;
    record.notes = keep_secret_texts(before.notes);
    record.resources = before.resources;
    record.may_move = before.may_move;
    if keeps_error {
        record.error = before.error;
        record.failed_operation = before.failed_operation;
    }
}

fn is_left_over(record: &InstanceRecord) -> bool {
    !record.resources.is_empty()
        || matches!(record.failed_operation.as_deref(), Some(operation::DELETE | operation::POSTDELETE))
}
