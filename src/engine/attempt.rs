//! Runs one operation to its end: attempts, retries, the time-out, and what is recorded around them.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use futures::FutureExt;
use serde_json::Value;
use tokio::time::Instant;

use super::baseline::Reader;
use super::{
    Commit, Context, Error, EventKind, Failure, Handler, Mode, Policy, Result, Session, Slot, Stop, Stopwatch, lock,
    process,
};
use crate::state::{Health, InstanceRecord};
use crate::topology::python::is_truthy;
use crate::workflow::{Call, Tolerance, operation};

const LONGEST_PAUSE: Duration = Duration::from_secs(15);
/// How long a server may keep failing when the operation has no time-out.
const TRANSIENT_DEADLINE: Duration = Duration::from_secs(10 * 60);

fn seconds(value: Option<f64>) -> Option<Duration> {
    Duration::try_from_secs_f64(value?).ok()
}

/// An operation that has succeeded. The caller may record more before `report_done`, to share its commit.
#[must_use]
pub(super) struct Done<'a> {
    call: &'a Call,
    value: Value,
    seconds: f64,
}

/// The failed attempts of one call, which decide whether there is another, and when.
struct Retries {
    /// Those that the operation or its `max_retries` asked for.
    own: u32,
    own_pauses: ExponentialBackoff,
    /// Those after a server's passing trouble.
    transient: u32,
    transient_pauses: ExponentialBackoff,
}

impl Retries {
    fn new() -> Retries {
        let pauses = ExponentialBuilder::new().with_max_delay(LONGEST_PAUSE).without_max_times();
        Retries {
            own: 0,
            own_pauses: pauses.with_min_delay(Duration::from_secs(1)).build(),
            transient: 0,
            transient_pauses: pauses.with_min_delay(Duration::from_millis(70)).with_jitter().build(),
        }
    }

    fn total(&self) -> u32 {
        self.own + self.transient
    }

    /// The pause before the next attempt, or the error to end with. `time_left` is of the operation's time-out.
    fn after(&mut self, error: &Error, context: &Context, time_left: Duration) -> Result<Duration, Error> {
        if let Failure::Transient(_) = error.failure {
            self.transient += 1;
            let pause = self.transient_pauses.next().unwrap_or(LONGEST_PAUSE);
            return if pause < time_left { Ok(pause) } else { Err(error.clone()) };
        }
        let (call, settings) = (context.call(), context.settings());
        let usual = self.own_pauses.next().unwrap_or(LONGEST_PAUSE);
        let interval = seconds(call.operation.retry_interval).or(settings.retry_interval).unwrap_or(usual);
        let is_within = |most: i64| most < 0 || i64::from(self.own) < most;
        let may_repeat_failure = call.tolerance == Tolerance::Strict
            && call.operation.max_retries.or(settings.retries).is_some_and(is_within);
        let pause = match error.failure {
            Failure::Failed(_) if may_repeat_failure => interval,
            Failure::Retry { after, .. } if is_within(context.max_retries()) => after.unwrap_or(interval),
            Failure::Retry { .. } => {
                return Err(Error::fatal(format!("{error} (still so after {} attempts)", self.own + 1)));
            }
            _ => return Err(error.clone()),
        };
        self.own += 1;
        Ok(pause)
    }
}

impl Session {
    /// `prepare` runs once the call has a slot, just before its first attempt.
    pub(super) async fn call<'a>(
        &self,
        call: &'a Call,
        prepare: &(dyn Fn() -> Result<()> + Sync),
    ) -> Result<Done<'a>, Error> {
        let resolved = self.environment.backends.require_operation(&call.operation.implementation)?;
        let slot = self.new_slot();
        let mut stopwatch = slot.stopwatch();
        let mut retries = Retries::new();
        loop {
            self.take_slot(&slot).await?;
            if retries.total() == 0 {
                prepare()?;
            }
            let context = Context::in_slot(slot.clone(), self, call, Mode::Run { attempt: retries.own })?;
            let policy = self.policy_for(call, resolved.policy(&context));
            context.tell(EventKind::OperationStarted { attempt: retries.total() });
            let earlier = if resolved.handler.reconciler().is_none() { context.record_begun()? } else { None };
            let outcome = self.attempt(resolved.handler.as_ref(), &context, policy, &stopwatch).await;
            slot.release();
            if outcome.is_err() {
                context.retract_begun(earlier)?;
            }
            let error = match self.record_attempt(&context, outcome).await {
                Ok(value) => return Ok(Done { call, value, seconds: stopwatch.elapsed().as_secs_f64() }),
                Err(error) => error,
            };

            let time_left = policy.timeout.unwrap_or(TRANSIENT_DEADLINE).saturating_sub(stopwatch.elapsed());
            let pause = retries.after(&error, &context, time_left)?;
            context.tell(EventKind::Retrying { message: error.to_string(), seconds: pause.as_secs_f64() });
            let pause = self.signals().outdated.run_until_cancelled(tokio::time::sleep(pause));
            self.signals().stop.run_until_cancelled(pause).await.flatten().ok_or(Failure::Interrupted)?;
            // Each retry of the operation's own has the whole time-out; a server's troubles do not renew it.
            if !matches!(error.failure, Failure::Transient(_)) {
                stopwatch = slot.stopwatch();
            }
        }
    }

    /// Waits for a slot, unless the run is told to start nothing new.
    pub(crate) async fn take_slot(&self, slot: &Slot) -> Result<()> {
        let stop = &self.signals().stop;
        stop.run_until_cancelled(slot.acquire()).await;
        if stop.is_cancelled() { Err(Failure::Interrupted) } else { Ok(()) }
    }

    /// The operation's own time-out beats `--timeout`, which beats the handler's. Zero means none.
    fn policy_for(&self, call: &Call, policy: Policy) -> Policy {
        let timeout = seconds(call.operation.timeout).or(self.settings().timeout).or(policy.timeout);
        Policy { timeout: timeout.filter(|timeout| !timeout.is_zero()), ..policy }
    }

    async fn attempt(
        &self,
        handler: &dyn Handler,
        context: &Context,
        policy: Policy,
        stopwatch: &Stopwatch,
    ) -> Result<Value, Error> {
        let call = context.call();
        self.deployment.update(call.definition.id(), |record| record.running.push((call.key.clone(), None)))?;
        if policy.commit == Commit::ByEngine {
            self.flush().await?;
        }
        let value = supervise(handler, context, policy, stopwatch).await?;
        if call.key.operation == operation::HOST_STATE && !value.is_null() && !is_truthy(&value) {
            return Err(Error::transient("the host is not up yet"));
        }
        Ok(value)
    }

    async fn record_attempt(&self, context: &Context, outcome: Result<Value, Error>) -> Result<Value, Error> {
        // An interrupted step stays on record, so that the next run can say that it repeats it.
        if !outcome.as_ref().is_err_and(Error::is_interrupted) {
            let call = context.call();
            let name = call.key.operation.as_str();
            let is_installed = outcome.is_ok() && operation::is_run_by_install(name);
            let is_updated = outcome.is_ok() && operation::UPDATES.contains(&name);
            let mut reader = Reader::new(self, &call.definition, None);
            let files = lock(context.read_log()).files.clone();
            // What an update looked up is what the instance now has, so it is evaluated too.
            let baseline = (is_installed || is_updated).then(|| reader.step(call, files, None));
            let applied = if is_installed { baseline } else { None };
            let reads = (is_installed || is_updated).then(|| context.step_reads());
            self.deployment.update(call.definition.id(), |record| {
                record.running.retain(|(key, _)| *key != call.key);
                if let Some(reads) = reads
                    && record.state.exists()
                {
                    record.applied.steps.extend(applied.map(|applied| (call.key.clone(), applied)));
                    record.set_reads(&call.key, &reads);
                    record.add_lookups(reader.lookups);
                    if name == operation::CREATE {
                        record.set_begun_create(None);
                    }
                }
                record_finding(record, name, &outcome);
            })?;
        }
        if outcome.is_err() {
            self.flush().await?;
        }
        outcome
    }

    /// Says that an operation is done, once that is durable.
    pub(super) async fn report_done(&self, done: Done<'_>) -> Result<Value> {
        self.flush().await?;
        let source = self.source_of(&done.call.definition.instance, Some(&done.call.key.operation));
        self.emit(Some(source), EventKind::OperationFinished { seconds: done.seconds });
        Ok(done.value)
    }

    /// Runs a call that a workflow made up, outside any task graph.
    pub async fn execute_call(&self, call: Call) -> Result<Value> {
        let source = self.source_of(&call.definition.instance, None);
        let started = Instant::now();
        self.emit(Some(source.clone()), EventKind::Started { action: "running" });
        let outcome = async { Ok(self.report_done(self.call(&call, &|| Ok(())).await?).await?) }.await;
        match &outcome {
            Ok(_) => self
                .emit(Some(source), EventKind::Finished { action: "done", seconds: started.elapsed().as_secs_f64() }),
            Err(error) => self.report_failure(&call.definition, Some(&call.key.operation), error),
        }
        Ok(outcome?)
    }
}

/// Keeps what a check found.
fn record_finding(record: &mut InstanceRecord, operation: &str, outcome: &Result<Value, Error>) {
    match (operation.rsplit('.').next(), outcome) {
        (Some("check_status"), _) => {
            record.health = Some(Health { is_ok: outcome.is_ok(), checked: jiff::Timestamp::now() });
        }
        (Some("check_drift"), Ok(found)) if is_truthy(found) => record.drift = found.clone(),
        _ => {}
    }
}

/// Runs the handler until it ends, times out or is aborted.
async fn supervise(
    handler: &dyn Handler,
    context: &Context,
    policy: Policy,
    stopwatch: &Stopwatch,
) -> Result<Value, Error> {
    let panicked = |_| Err(Error::fatal("ctl failed unexpectedly").advise("please report this"));
    let run = AssertUnwindSafe(handler.run(context)).catch_unwind();
    let mut run = std::pin::pin!(run.map(|result| result.unwrap_or_else(panicked)));
    let error = tokio::select! {
        biased;
        () = context.cancelled().cancelled() => Error::interrupted(),
        outcome = &mut run => return outcome,
        () = stopwatch.reach(policy.timeout) => timed_out(context, policy.timeout.unwrap_or_default()),
    };
    context.cancelled().cancel();
    if policy.stop == Stop::ByItself {
        // How it ends no longer matters.
        tokio::time::timeout(2 * process::GRACE, run).await.ok();
    }
    Err(error)
}

fn timed_out(context: &Context, limit: Duration) -> Error {
    let message = format!("timed out after {}s", limit.as_secs_f64());
    let error = match context.call().operation.timeout_recoverable {
        Some(true) => Failure::Retry { message, after: None }.into(),
        _ => Error::fatal(message),
    };
    let awaited = context.last_progress();
    if awaited.is_empty() { error } else { error.because(awaited) }
}
