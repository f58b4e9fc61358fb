//! The one way to wait for a server: pauses that grow, and a poll that frees its slot between them.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

use super::{Error, Result};
use crate::engine::{Context, Stopwatch};

/// The first pause of a wait, and the longest that its pauses grow to.
#[derive(Clone, Copy)]
pub(crate) struct Interval {
    pub first: Duration,
    pub longest: Duration,
}

impl Interval {
    pub const fn millis(first: u64, longest: u64) -> Interval {
        Interval { first: Duration::from_millis(first), longest: Duration::from_millis(longest) }
    }
}

/// Pauses that grow, with jitter. It keeps the step's slot, so it suits sending a request again.
pub(crate) struct Backoff {
    pauses: ExponentialBackoff,
    longest: Duration,
}

impl Backoff {
    pub fn new(interval: Interval) -> Backoff {
        // Jitter adds half a pause on average, which this allows for.
        let builder = ExponentialBuilder::new()
            .with_min_delay(interval.first * 2 / 3)
            .with_max_delay(interval.longest * 2 / 3)
            .with_factor(1.5)
            .with_jitter()
            .without_max_times();
        Backoff { pauses: builder.build(), longest: interval.longest }
    }

    pub async fn pause(&mut self) {
        self.pause_at_least(Duration::ZERO).await;
    }

    /// For a server that has said when to ask again.
    pub async fn pause_at_least(&mut self, asked: Duration) {
        tokio::time::sleep(self.pauses.next().unwrap_or(self.longest).max(asked)).await;
    }
}

/// One wait for something that cannot be watched. Look, and call `wait` until it is so.
pub(crate) struct Poll<'a> {
    context: &'a Context,
    backoff: Backoff,
    stopwatch: Stopwatch,
    deadline: Option<Duration>,
}

impl Context {
    /// Without a `deadline`, only the operation's time-out ends the wait.
    pub(crate) fn poll(&self, interval: Interval, deadline: Option<Duration>) -> Poll<'_> {
        Poll { context: self, backoff: Backoff::new(interval), stopwatch: self.stopwatch(), deadline }
    }
}

impl Poll<'_> {
    /// How long it has waited, less the time spent queueing for a slot.
    pub fn elapsed(&self) -> Duration {
        self.stopwatch.elapsed()
    }

    /// Reports `reason` as progress, and pauses without a slot. Fails once the deadline has passed, when the step
    /// is stopped, and at a new save under `--watch`.
    pub async fn wait(&mut self, reason: impl Into<String>) -> Result<()> {
        let reason = reason.into();
        if let Some(deadline) = self.deadline.filter(|deadline| self.elapsed() >= *deadline) {
            return Err(Error::fatal(format!("timed out after {}s", deadline.as_secs_f64())).because(reason));
        }
        self.context.progress(reason);
        let pause = self.context.idle(async {
            self.backoff.pause().await;
            Ok(())
        });
        Ok(self.context.cancelled().run_until_cancelled(pause).await.ok_or_else(Error::interrupted)??)
    }
}
