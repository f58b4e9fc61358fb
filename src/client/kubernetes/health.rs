//! Whether an object that is not ready can still become so, judged with its pods.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::pods::{REVISION_LABEL, Severity, Trouble, troubles};
use super::{Cluster, Readiness, readiness, uid};
use crate::engine::{Context, Level, lock};
use crate::sdk::json::text_at;

/// How long the events about a pod may take to arrive.
const GRACE: Duration = Duration::from_secs(5);
/// The kubelet's pauses before this restart add up to over a minute, in which what a container needs may come up.
const LAST_RESTART: i64 = 4;
const LAST_PULL: i64 = 2;
/// By then the kubelet has tried an image twice, whether or not its events can be read.
const TWO_PULLS: Duration = Duration::from_secs(45);
const EVENTS: usize = 5;

/// What a connection has seen of objects and pods that are not ready.
#[derive(Default)]
pub(super) struct Troubled {
    /// By uid and severity: when it was first seen so, and with how many restarts.
    first_seen: HashMap<(String, Severity), (Instant, i64)>,
    /// The uids of the workloads whose crash has been shown.
    shown: HashSet<String>,
}

/// A step that waits for an object.
#[derive(Clone, Copy)]
pub(crate) struct Waiter<'a> {
    pub context: &'a Context,
    /// The user has said how long to wait, so a container may crash until then.
    pub has_deadline: bool,
}

impl Waiter<'_> {
    pub fn of(context: &Context) -> Waiter<'_> {
        let given = context.call().operation.timeout.or(context.settings().timeout.map(|limit| limit.as_secs_f64()));
        Waiter { context, has_deadline: given.is_some_and(|seconds| seconds > 0.0) }
    }
}

impl Cluster {
    /// As `readiness`, with what the object's current pods add.
    pub async fn health(&self, object: &Value) -> Readiness {
        self.health_for(object, None).await
    }

    /// As `health`. A `waiter` is shown a crash's log as soon as there is one.
    pub(crate) async fn health_for(&self, object: &Value, waiter: Option<Waiter<'_>>) -> Readiness {
        let (progress, has_failed) = match readiness(object) {
            Readiness::Waiting(why) => (why, false),
            Readiness::Failed(why) => (why, true),
            settled => return settled,
        };
        let pods = self.pods(object).await;
        let rank = |trouble: &Trouble| (trouble.severity, trouble.restarts(), uid(&trouble.pod).to_string());
        let trouble = pods.iter().flat_map(troubles).max_by_key(rank);
        let (subject, severity) =
            trouble.as_ref().map_or((object, Severity::Starting), |one| (&*one.pod, one.severity));
        let why = trouble.as_ref().map_or(progress.clone(), |trouble| describe(trouble, object, &progress));
        let restarts = trouble.as_ref().map_or(0, Trouble::restarts);
        let first = (Instant::now(), restarts);
        let (since, restarts_then) =
            *lock(&self.connection.troubled).first_seen.entry((uid(subject).into(), severity)).or_insert(first);

        let is_hopeless = match severity {
            Severity::NoImage => since.elapsed() >= GRACE,
            Severity::BadImage => since.elapsed() >= TWO_PULLS || self.failed_pulls(subject).await >= LAST_PULL,
            // A Job has a limit of its own on failures.
            Severity::Crashing if object["kind"] == "Job" || waiter.is_some_and(|waiter| waiter.has_deadline) => false,
            Severity::Crashing if trouble.as_ref().is_some_and(|trouble| is_outdated(trouble, object)) => {
                since.elapsed() >= GRACE
            }
            // Restarts from before this run say nothing of what it has mended.
            Severity::Crashing => {
                let gets_a_try =
                    restarts == restarts_then && trouble.as_ref().is_some_and(Trouble::has_restart_to_come);
                restarts >= LAST_RESTART && !gets_a_try
            }
            _ => false,
        };
        if has_failed || is_hopeless {
            let events = self.warnings(subject).await.into_iter().rev().take(EVENTS).rev();
            let events: String = events.map(|event| format!("\n  event: {event}")).collect();
            let log = if let Some(trouble) = &trouble { self.log(trouble).await } else { String::new() };
            return Readiness::Failed(why + &events + &log);
        }
        if let Some((trouble, waiter)) = trouble.as_ref().zip(waiter)
            && matches!(severity, Severity::Exited | Severity::Crashing)
            && !lock(&self.connection.troubled).shown.contains(uid(object))
        {
            let log = self.log(trouble).await;
            // The kubelet may have yet to notice that there is a log.
            if (!log.is_empty() || since.elapsed() >= GRACE)
                && lock(&self.connection.troubled).shown.insert(uid(object).into())
            {
                waiter.context.log(Level::Warning, format!("{why}{log}"));
            }
        }
        // A volume that cannot be mounted, a failing probe and a refused pod show only in events.
        let is_slow = since.elapsed() >= GRACE && severity == Severity::Starting;
        let event = if is_slow { self.warnings(subject).await.pop() } else { None };
        Readiness::Waiting(event.map_or_else(|| why.clone(), |event| format!("{why} ({event})")))
    }
}

fn is_outdated(trouble: &Trouble, object: &Value) -> bool {
    object["kind"] == "StatefulSet"
        && trouble.pod["metadata"]["labels"][REVISION_LABEL] != object["status"]["updateRevision"]
}

/// The cause of a failure comes first.
fn describe(trouble: &Trouble, object: &Value, progress: &str) -> String {
    let advice = "; it is of an old revision, and holds up the rollout until it is ready or deleted";
    let advice = if is_outdated(trouble, object) { advice } else { "" };
    let (pod, reason) = (text_at(&trouble.pod, "/metadata/name"), &trouble.reason);
    if trouble.severity >= Severity::Exited {
        format!("{reason}, in pod {pod}{advice}; {progress}")
    } else {
        format!("{progress}; pod {pod} {reason}{advice}")
    }
}
