//! Runs one operation to its end: attempts, retries, the time-out, and what is recorded around them.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures::FutureExt;
use serde_json::Value;
use tokio::time::Instant;

use super::{Backend, Context, Failure, Mode, Outcome, Session, What, baseline, process};
use crate::state::Health;
use crate::topology::python::is_truthy;
use crate::workflow::{Call, Tolerance, operation};

const LONGEST_PAUSE: Duration = Duration::from_secs(15);
/// How long a server may keep failing when the operation has no time-out.
const TRANSIENT_DEADLINE: Duration = Duration::from_secs(10 * 60);

fn seconds(value: Option<f64>) -> Option<Duration> {
    Duration::try_from_secs_f64(value?).ok()
}

fn back_off(first: Duration, retries: u32) -> Duration {
    first.saturating_mul(1 << retries.min(16)).min(LONGEST_PAUSE)
}

/// An operation that has succeeded. The caller may record more before `report_done`, to share its commit.
#[must_use]
pub(super) struct Done<'a> {
    call: &'a Call,
    value: Value,
    seconds: f64,
}

impl Session {
    /// `prepare` runs once the call has a slot, just before its first attempt.
    pub(super) async fn call<'a>(
        &self,
        call: &'a Call,
        prepare: &(dyn Fn() -> Outcome<()> + Sync),
    ) -> Outcome<Done<'a>> {
        let backend = self.environment.backends.require(call.operation.implementation.task())?.as_ref();
        let timeout = seconds(call.operation.timeout).or(self.settings().timeout).or(backend.default_timeout());
        let timeout = timeout.filter(|timeout| !timeout.is_zero());
        let (mut retries, mut transient) = (0, 0);
        let mut began = None;
        loop {
            let stop = &self.signals().stop;
            let slot =
                stop.run_until_cancelled(self.environment.slots.clone().acquire_owned()).await.and_then(Result::ok);
            let slot = slot.filter(|_| !stop.is_cancelled()).ok_or(Failure::Interrupted)?;
            if retries + transient == 0 {
                prepare()?;
            }
            let started = *began.get_or_insert_with(Instant::now);
            let context = Context::new(self, call, Mode::Run { attempt: retries })?;
            context.set_slot(Some(slot));
            context.tell(What::OperationStarted { attempt: retries + transient });
            let outcome = self.attempt(backend, &context, started, timeout).await;
            let failure = match outcome {
                Ok(value) => return Ok(Done { call, value, seconds: started.elapsed().as_secs_f64() }),
                Err(failure) => failure,
            };

            let within = |most: i64| most < 0 || i64::from(retries) < most;
            let interval = seconds(call.operation.retry_interval).or(self.settings().retry_interval);
            let interval = interval.unwrap_or_else(|| back_off(Duration::from_secs(1), retries));
            let allowed =
                call.operation.max_retries.or(self.settings().retries).filter(|_| call.tolerance == Tolerance::Strict);
            let pause = match &failure {
                Failure::Failed(_) if allowed.is_some_and(within) => interval,
                Failure::Retry { after, .. } if within(context.max_retries()) => after.unwrap_or(interval),
                Failure::Retry { message, .. } => {
                    return Err(Failure::Fatal(format!("{message} (still so after {} attempts)", retries + 1)));
                }
                Failure::Transient(_) => {
                    let pause = back_off(Duration::from_millis(100), transient).mul_f64(rand::random_range(0.75..1.25));
                    if started.elapsed() + pause >= timeout.unwrap_or(TRANSIENT_DEADLINE) {
                        return Err(failure);
                    }
                    pause
                }
                _ => return Err(failure),
            };
            // Each retry of the operation's own has the whole time-out; a server's troubles do not renew it.
            match failure {
                Failure::Transient(_) => transient += 1,
                _ => (retries, began) = (retries + 1, None),
            }
            context.tell(What::Retrying { message: failure.to_string(), seconds: pause.as_secs_f64() });
            let pause = self.signals().outdated.run_until_cancelled(tokio::time::sleep(pause));
            stop.run_until_cancelled(pause).await.flatten().ok_or(Failure::Interrupted)?;
        }
    }

    async fn attempt(
        &self,
        backend: &dyn Backend,
        context: &Context,
        started: Instant,
        timeout: Option<Duration>,
    ) -> Outcome {
        let call = context.call();
        let id = call.definition.id();
        self.live.update(id, |record| record.running.push((call.key.clone(), None)))?;
        if !backend.flushes_itself(context) {
            self.flush().await?;
        }
        let outcome = supervise(backend, context, started, timeout).await;
        context.set_slot(None);

        let outcome = outcome.and_then(|value| match call.key.operation.as_str() {
            operation::HOST_STATE if !value.is_null() && !is_truthy(&value) => {
                Err(Failure::Transient("the host is not up yet".into()))
            }
            _ => Ok(value),
        });
        let is_done = outcome.is_ok() && operation::is_run_by_install(&call.key.operation);
        let applied = is_done.then(|| baseline::of_step(self, call, context.files_used(), None));
        self.live.update(id, |record| {
            // An interrupted step stays on record, so that the next run can say that it repeats it.
            if !matches!(outcome, Err(Failure::Interrupted)) {
                record.running.retain(|(key, _)| *key != call.key);
            }
            if let Some(applied) = applied.filter(|_| record.state.exists()) {
                record.applied.steps.insert(call.key.clone(), applied);
            }
            match (call.key.operation.rsplit('.').next(), &outcome) {
                (_, Err(Failure::Interrupted)) => {}
                (Some("check_status"), _) => {
                    record.health = Some(Health { is_ok: outcome.is_ok(), checked: jiff::Timestamp::now() })
                }
                (Some("check_drift"), Ok(found)) if is_truthy(found) => record.drift = found.clone(),
                _ => {}
            }
        })?;
        if outcome.is_err() {
            self.flush().await?;
        }
        outcome
    }

    /// Says that an operation is done, once that is durable.
    pub(super) async fn report_done(&self, done: Done<'_>) -> Outcome {
        self.flush().await?;
        let who = self.who(&done.call.definition.instance, Some(&done.call.key.operation));
        self.emit(Some(who), What::OperationFinished { seconds: done.seconds });
        Ok(done.value)
    }

    /// Runs a call that a workflow made up, outside any task graph.
    pub async fn execute_call(&self, call: Call) -> Outcome {
        let who = || Some(self.who(&call.definition.instance, None));
        let started = Instant::now();
        self.emit(who(), What::Started { action: "running" });
        let outcome = async { self.report_done(self.call(&call, &|| Ok(())).await?).await }.await;
        match &outcome {
            Ok(_) => self.emit(who(), What::Finished { action: "done", seconds: started.elapsed().as_secs_f64() }),
            Err(failure) => self.report_failure(&call.definition, Some(&call.key.operation), failure),
        }
        outcome
    }
}

/// Runs the back end until it ends, times out or is aborted.
async fn supervise(
    backend: &dyn Backend,
    context: &Context,
    started: Instant,
    timeout: Option<Duration>,
) -> Outcome<Value> {
    let run = AssertUnwindSafe(backend.run(context)).catch_unwind();
    let mut run = std::pin::pin!(run.map(|result| {
        result.unwrap_or_else(|_| Err(Failure::Fatal("ctl failed unexpectedly; please report this".into())))
    }));
    let deadline = async {
        match timeout.and_then(|timeout| started.checked_add(timeout)) {
            Some(deadline) => tokio::time::sleep_until(deadline).await,
            None => std::future::pending().await,
        }
    };
    let failure = tokio::select! {
        biased;
        () = context.cancelled().cancelled() => Failure::Interrupted,
        outcome = &mut run => return outcome,
        () = deadline => {
            let waiting = Some(context.last_progress()).filter(|progress| !progress.is_empty());
            let message = format!("timed out after {}s{}", timeout.unwrap_or_default().as_secs_f64(), waiting.map(|why| format!(": {why}")).unwrap_or_default());
            if context.call().operation.timeout_recoverable == Some(true) { Failure::Retry { message, after: None } } else { Failure::Fatal(message) }
        }
    };
    context.cancelled().cancel();
    if backend.stops_itself() {
        let _ = tokio::time::timeout(2 * process::GRACE, run).await;
    }
    Err(failure)
}
