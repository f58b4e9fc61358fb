//! Takes one instance through its steps, and keeps its record true at each.

use std::sync::Mutex;

use tokio::time::Instant;

use super::attempt::Done;
use super::{Error, EventKind, Level, Result, Session, baseline, lock};
use crate::state::{Applied, InstanceRecord, InstanceState, StepKey};
use crate::topology::InstanceId;
use crate::workflow::{Call, InstanceSpec, Step, Tolerance, Verb, install, operation};

/// A failure, with the operation that it came from.
type Failed<'a> = (Option<&'a str>, Error);

impl Session {
    /// Reports the start and the end, unless the verb says that nothing happens. `passed` hears of each operation that is done.
    pub(super) async fn run_steps(
        &self,
        definition: &InstanceSpec,
        verb: Verb,
        steps: &[Step],
        passed: &(dyn Fn(&str) + Sync),
    ) -> Result<()> {
        let task = Task {
            session: self,
            definition,
            verb,
            deferred: Mutex::default(),
            began: Mutex::default(),
            ignored: Mutex::default(),
        };
        if let Err((operation, failure)) = task.run(steps, passed).await {
            let is_untouched = lock(&task.began).is_none() && failure.is_interrupted();
            if !is_untouched {
                self.report_failure(definition, operation, &failure);
            }
            return Err(failure.into());
        }
        if verb != Verb::KEEP {
            let seconds = lock(&task.began).map_or(0.0, |began| began.elapsed().as_secs_f64());
            self.emit(
                Some(self.source_of(&definition.instance, None)),
                EventKind::Finished { action: verb.done, seconds },
            );
        }
        Ok(())
    }

    pub(super) fn report_failure(&self, definition: &InstanceSpec, operation: Option<&str>, failure: &Error) {
        self.record_failure(definition, operation, failure);
        self.emit_failure(self.source_of(&definition.instance, operation), failure);
    }

    fn record_failure(&self, definition: &InstanceSpec, operation: Option<&str>, failure: &Error) {
        let message = self.mask().apply(&failure.to_string()).into_owned();
        // If the store itself has failed, the run says so at its end.
        let _ = self.deployment.update(definition.id(), |record| {
            (record.error, record.failed_operation) = (Some(message), operation.map(String::from))
        });
    }

    /// Takes the baseline of an instance's finished steps again, or with `all` of every step.
    pub async fn renew_baseline(&self, definition: &InstanceSpec, all: bool) -> Result<()> {
        let Some(record) = self.deployment.record(definition.id()) else { return Ok(()) };
        let mut applied = Applied {
            properties: baseline::of_properties(self, definition, None),
            steps: Default::default(),
            ..record.applied.clone()
        };
        for call in install::calls(definition) {
            let before = record.applied.steps.get(&call.key);
            let files = match before {
                _ if all => baseline::current_files(self, &call, before).await,
                Some(before) => before.files.clone(),
                None => continue,
            };
            applied.steps.insert(call.key.clone(), baseline::of_step(self, &call, files, None));
        }
        if applied != record.applied {
            self.deployment.update(definition.id(), |record| record.applied = applied)?;
        }
        Ok(())
    }
}

struct Task<'a> {
    session: &'a Session,
    definition: &'a InstanceSpec,
    verb: Verb,
    /// Changes to the record wait until the next call has its slot: an instance that is only queued
    /// must not look as if it had begun.
    deferred: Mutex<Vec<&'a Step>>,
    began: Mutex<Option<Instant>>,
    /// Whether a failure was ignored on the way.
    ignored: Mutex<bool>,
}

impl<'a> Task<'a> {
    async fn run(&self, steps: &'a [Step], passed: &(dyn Fn(&str) + Sync)) -> Result<(), Failed<'a>> {
        let plain = |failure: super::Failure| (None, Error::from(failure));
        // It is reported after the changes of state that follow it, so that one commit serves both.
        let mut unreported = None;
        for step in steps {
            match step {
                Step::Calls(calls) => {
                    self.report(unreported.take()).await?;
                    if let [call] = &calls[..] {
                        unreported = self.call(call).await?;
                    } else {
                        let run = |call| async move { self.report(self.call(call).await?).await };
                        futures::future::join_all(calls.iter().map(run))
                            .await
                            .into_iter()
                            .collect::<Result<(), _>>()?;
                    }
                    calls.iter().for_each(|call| passed(&call.key.operation));
                }
                Step::Settle => self.settle().await.map_err(plain)?,
                Step::Linked(definition, targets) => {
                    lock(&self.deferred).push(step);
                    self.take_links_as_done(definition, targets).await.map_err(plain)?;
                }
                // These say that something has ended, which is so whether or not anything follows.
                Step::State(InstanceState::Created | InstanceState::Configured | InstanceState::Stopped)
                | Step::Unlinked(..) => {
                    lock(&self.deferred).push(step);
                    if lock(&self.began).is_some() {
                        self.catch_up().map_err(plain)?;
                    }
                }
                _ => lock(&self.deferred).push(step),
            }
        }
        self.catch_up().map_err(plain)?;
        if unreported.is_none() && lock(&self.began).is_some() {
            self.session.flush().await.map_err(plain)?;
        }
        self.report(unreported).await
    }

    async fn report(&self, done: Option<Done<'a>>) -> Result<(), Failed<'a>> {
        let Some(done) = done else { return Ok(()) };
        self.session.report_done(done).await.map(drop).map_err(|failure: super::Failure| (None, Error::from(failure)))
    }

    /// Gives `None` for a failure that is ignored.
    async fn call(&self, call: &'a Call) -> Result<Option<Done<'a>>, Failed<'a>> {
        let name = call.key.operation.as_str();
        match self.session.call(call, &|| self.begin(call)).await {
            Ok(done) => Ok(Some(done)),
            Err(failure) if call.tolerance == Tolerance::Ignore && !failure.is_interrupted() => {
                *lock(&self.ignored) = true;
                self.session.record_failure(self.definition, Some(name), &failure);
                let message = format!("{} failed, which is ignored: {failure}", operation::short(name));
                self.session.emit(
                    Some(self.session.source_of(&self.definition.instance, Some(name))),
                    EventKind::Log { level: Level::Warning, message },
                );
                Ok(None)
            }
            Err(failure) => Err((Some(name), failure)),
        }
    }

    fn begin(&self, call: &Call) -> Result<()> {
        let session = self.session;
        let who = || Some(session.source_of(&self.definition.instance, None));
        if lock(&self.began).is_none() {
            *lock(&self.began) = Some(Instant::now());
            session.emit(who(), EventKind::Started { action: self.verb.doing });
        }
        let is_this = |(key, _): &(StepKey, _)| *key == call.key;
        if session.deployment.record(self.definition.id()).is_some_and(|record| record.running.iter().any(is_this)) {
            session
                .deployment
                .update(self.definition.id(), |record| record.running.retain(|running| !is_this(running)))?;
            let message = format!(
                "repeating {}, which an earlier run began and did not finish",
                operation::short(&call.key.operation)
            );
            session.emit(who(), EventKind::Log { level: Level::Warning, message });
        }
        self.catch_up()
    }

    /// Applies the deferred steps.
    fn catch_up(&self) -> Result<()> {
        let (deployment, id) = (&self.session.deployment, self.definition.id());
        let mut deferred = lock(&self.deferred);
        let steps = std::mem::take(&mut *deferred);
        if steps.is_empty() {
            return Ok(());
        }
        let adopted = steps.iter().find_map(|step| match step {
            Step::Adopt { definition, .. } => Some(baseline::of_properties(self.session, definition, None)),
            _ => None,
        });
        let has_ignored = *lock(&self.ignored);
        deployment.update(id, |record| {
            steps.iter().for_each(|step| apply(step, record, has_ignored));
            if let Some(properties) = adopted {
                record.applied.properties = properties;
            }
        })?;
        let Some(record) = deployment.record(id).filter(|record| !record.state.exists()) else { return Ok(()) };
        // A blueprint may switch `delete` off in order to leave something behind.
        for (identity, resource) in &record.resources {
            let message = format!("leaving {}: no operation of the node deletes it", resource.description);
            self.session.emit(
                Some(self.session.source_of(&record.instance, None)),
                EventKind::Log { level: Level::Warning, message },
            );
            deployment.set_resource(id, identity, None)?;
        }
        if steps.iter().any(|step| matches!(step, Step::Forget)) {
            deployment.forget(id);
        }
        Ok(())
    }

    async fn take_links_as_done(&self, definition: &InstanceSpec, targets: &[InstanceId]) -> Result<()> {
        let is_linked = |call: &Call| call.link.as_ref().is_some_and(|(link, _)| targets.contains(&link.target));
        let mut done = Vec::new();
        for call in install::calls(definition).into_iter().filter(is_linked) {
            let files = baseline::current_files(self.session, &call, None).await;
            done.push((call.key.clone(), baseline::of_step(self.session, &call, files, None)));
        }
        Ok(self.session.deployment.update(definition.id(), |record| {
            let steps = &mut record.applied.steps;
            steps.retain(|key, _| {
                key.link
                    .as_ref()
                    .is_none_or(|(.., target)| definition.instance.links.iter().any(|link| link.target == *target))
            });
            done.into_iter().for_each(|(key, applied)| _ = steps.entry(key).or_insert(applied));
        })?)
    }

    async fn settle(&self) -> Result<()> {
        let (deployment, id) = (&self.session.deployment, self.definition.id());
        let is_settled = |record: &InstanceRecord| {
            let has_news = record.error.is_some() || record.may_move || !record.applied.unlinked.is_empty();
            record.revision == self.definition.revision_id && record.instance == self.definition.instance && !has_news
        };
        if self.verb == Verb::KEEP && deployment.record(id).is_some_and(|record| is_settled(&record)) {
            lock(&self.deferred).clear();
            return Ok(());
        }
        self.catch_up()?;
        if self.verb != Verb::KEEP {
            self.session.renew_baseline(self.definition, true).await?;
        }
        Ok(deployment.update(id, |record| apply(&Step::Settle, record, false))?)
    }
}

fn apply(step: &Step, record: &mut InstanceRecord, has_ignored: bool) {
    match step {
        Step::State(state) => record.state = *state,
        Step::Adopt { definition, repeat, is_update } => {
            (record.instance, record.revision) = (definition.instance.clone(), definition.revision_id.clone());
            if !record.state.exists() {
                // What a deleted instance had stored would be mistaken for the new one's.
                record.runtime_properties.clear();
                (record.state, record.applied) = (InstanceState::Initializing, Applied::default());
            }
            record.applied.steps.retain(|key, _| !repeat.contains(key));
            record.applied.is_dirty |= is_update;
            record.applied.unlinked.clear();
        }
        Step::Undo(names) => record.applied.steps.retain(|key, _| !names.contains(&key.operation.as_str())),
        Step::Unlinked(type_name, target) => {
            let is_this =
                |key: &StepKey| key.link.as_ref().is_some_and(|(_, name, other)| name == type_name && other == target);
            record.applied.steps.retain(|key, _| key.operation != operation::ESTABLISH || !is_this(key));
            record.applied.unlinked.push((type_name.clone(), target.clone()));
        }
        Step::Settle => {
            (record.state, record.error, record.failed_operation) = (InstanceState::Started, None, None);
            (record.applied.is_dirty, record.may_move) = (false, false);
            record.running.clear();
        }
        // What could not be deleted stays on record as left over.
        Step::Cleared(_) if has_ignored && is_left_over(record) => record.state = InstanceState::Deleting,
        Step::Cleared(state) => {
            let (runtime_properties, resources) =
                (std::mem::take(&mut record.runtime_properties), std::mem::take(&mut record.resources));
            let (error, failed_operation) =
                if has_ignored { (record.error.take(), record.failed_operation.take()) } else { (None, None) };
            let fresh = InstanceRecord::new(record.instance.clone(), record.revision.clone());
            *record = InstanceRecord {
                state: *state,
                runtime_properties,
                resources,
                error,
                failed_operation,
                may_move: record.may_move,
                ..fresh
            };
        }
        Step::Linked(definition, _) => {
            record.instance = definition.instance.clone();
            record.applied.unlinked.clear();
        }
        Step::Calls(_) | Step::Forget => {}
    }
}

fn is_left_over(record: &InstanceRecord) -> bool {
    !record.resources.is_empty()
        || matches!(record.failed_operation.as_deref(), Some(operation::DELETE | operation::POSTDELETE))
}
