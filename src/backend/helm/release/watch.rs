//! Looks on while helm waits: says what for, and gives up once a pod cannot start.

use std::collections::HashMap;
use std::sync::Mutex;

use serde_json::Value;

use super::Release;
use super::manifest::Document;
use super::status::Status;
use crate::backend::helm::program::is_fatal;
use crate::client::kubernetes::{self, Address, AddressWait, Readiness, Waiter};
use crate::engine::lock;
use crate::sdk::json::items_at;
use crate::sdk::wait::{Backoff, Interval};
use crate::sdk::{Error, Result};

/// Between looks at the watch caches.
const LOOKS: Interval = Interval::millis(500, 500);
/// Between questions to helm or to the server, which cost more.
const QUESTIONS: Interval = Interval::millis(1000, 1000);
/// The kinds that `--wait` waits for.
const AWAITED: [&str; 8] = [
    "Deployment",
    "StatefulSet",
    "DaemonSet",
    "ReplicaSet",
    "ReplicationController",
    "Pod",
    "Service",
    "PersistentVolumeClaim",
];

/// Follows the objects of one change to a release.
pub struct Watch<'a> {
    release: &'a Release,
    before: Option<&'a Status>,
    /// The generation of each object, by uid, before helm began. Its trouble may be what the change mends.
    untouched: HashMap<String, Value>,
    reason: Mutex<Option<String>>,
}

fn awaited(status: &Status) -> (Vec<Document>, Vec<Document>) {
    let (mut objects, mut hooks) = (status.documents(), status.hooks());
    objects.retain(|document| AWAITED.contains(&document.kind()));
    hooks.retain(|document| ["Job", "Pod"].contains(&document.kind()));
    (objects, hooks)
}

impl<'a> Watch<'a> {
    pub async fn new(release: &'a Release, before: Option<&'a Status>) -> Result<Watch<'a>> {
        let (objects, hooks) = before.map(awaited).unwrap_or_default();
        let found = release.objects(objects.into_iter().chain(hooks).collect()).await?;
        let live = found.iter().filter_map(|object| object.live.as_deref());
        let untouched =
            live.map(|live| (kubernetes::uid(live).into(), live["metadata"]["generation"].clone())).collect();
        Ok(Watch { release, before, untouched, reason: Mutex::default() })
    }

    /// Adds what was being waited for to a failure, as helm's time-out does not say.
    pub fn explain(&self, error: Error) -> Error {
        match lock(&self.reason).take() {
            Some(reason) if is_fatal(&error) => match (error.cause.clone(), &error.advice) {
                (Some(cause), None) => error.because(format!("{cause}\n{reason}")),
                _ => Error::fatal(format!("{error}\n{reason}")),
            },
            _ => error,
        }
    }

    fn say(&self, reason: Option<String>) {
        reason.iter().for_each(|reason| self.release.context().progress(reason));
        *lock(&self.reason) = reason;
    }

    /// Ends only if the new revision is bound to fail.
    pub async fn rollout(&self) -> Error {
        let is_new = |status: &Status| self.before.is_none_or(|before| status.revision > before.revision);
        // The step keeps its slot, since helm is running.
        let mut backoff = Backoff::new(QUESTIONS);
        let status = loop {
            backoff.pause().await;
            if let Some(status) = self.release.newest_stored().await.ok().flatten().filter(is_new) {
                break status;
            }
        };
        let (objects, hooks) = awaited(&status);
        let is_repeat = self.before.is_some_and(|before| before.manifest() == status.manifest());
        let mut backoff = Backoff::new(LOOKS);
        loop {
            match (self.pending(&hooks, false).await, self.pending(&objects, is_repeat).await) {
                (Err(failure), _) | (_, Err(failure)) => {
                    self.say(None);
                    return failure;
                }
                (Ok(hook), Ok(object)) => self.say(object.or(hook)),
            }
            backoff.pause().await;
        }
    }

    /// The wait itself, for when helm cannot do it.
    pub async fn until_ready(&self, status: &Status) -> Result<()> {
        let (context, mut objects) = (self.release.context(), awaited(status).0);
        // A claim may stay pending until a pod needs it, and that pod is waited for.
        objects.retain(|document| document.kind() != "PersistentVolumeClaim");
        let limit = self.release.helm.limit;
        let mut poll = context.poll(LOOKS, None);
        let wait = async {
            // The watch caches must have heard of the change.
            let settle = async {
                Backoff::new(LOOKS).pause_at_least(LOOKS.first).await;
                Ok(())
            };
            context.idle(settle).await?;
            while let Some(reason) = self.pending(&objects, true).await? {
                self.say(Some(reason.clone()));
                poll.wait(reason).await?;
            }
            Ok(())
        };
        let stopwatch = context.stopwatch();
        tokio::select! {
            biased;
            () = context.cancelled().cancelled() => Err(Error::interrupted()),
            outcome = wait => outcome,
            () = stopwatch.reach(Some(limit)) => {
                Err(self.explain(Error::fatal(format!("not ready within {}s", limit.as_secs()))))
            }
        }
    }

    /// Never ends: helm decides when a removal has failed.
    pub async fn removal(&self) -> Error {
        let mut backoff = Backoff::new(QUESTIONS);
        loop {
            backoff.pause().await;
            let found = self.release.objects(self.before.map(Status::documents).unwrap_or_default()).await;
            let stuck = found.unwrap_or_default().into_iter().find_map(|object| {
                let (address, live) = object.address.zip(object.live)?;
                let names: Vec<_> = items_at(&live, "/metadata/finalizers").iter().flat_map(Value::as_str).collect();
                let is_stuck = kubernetes::is_terminating(&live) && !names.is_empty();
                is_stuck.then(|| format!("waiting for {address} to go: it has the finalizers {}", names.join(", ")))
            });
            if stuck.is_some() {
                self.say(stuck);
            }
        }
    }

    /// Why the first object that is not ready is not.
    async fn pending(&self, documents: &[Document], blames_untouched: bool) -> Result<Option<String>> {
        let Release { cluster, place, .. } = self.release;
        let mut reasons = Vec::new();
        for document in documents {
            let Ok(Some(address)) = cluster.address_of(&document.body, &place.namespace).await else { continue };
            let Ok(Some(live)) = cluster.read_cached(&address, 0).await else { continue };
            let is_untouched = self.untouched.get(kubernetes::uid(&live)) == Some(&live["metadata"]["generation"]);
            let waiter = Waiter::of(self.release.context());
            let waiter = Waiter { has_deadline: waiter.has_deadline || self.release.has_deadline, ..waiter };
            match cluster.health_for(&live, Some(waiter)).await {
                Readiness::Failed(why) if blames_untouched || !is_untouched => {
                    return Err(Error::fatal(address.to_string()).because(why));
                }
                health => reasons.extend(self.reason(&address, &live, health)),
            }
        }
        Ok(reasons.into_iter().next())
    }

    fn reason(&self, address: &Address, live: &Value, health: Readiness) -> Option<String> {
        let why = match health {
            Readiness::Waiting(why) | Readiness::Failed(why) => why.lines().next()?.to_string(),
            Readiness::Unaddressed(why) if self.release.address_wait == AddressWait::Wait => {
                format!("{why}; on a cluster that gives none, pass `--no-wait-address`")
            }
            _ if address.kind == "PersistentVolumeClaim" && live["status"]["phase"] == "Pending" => "not bound".into(),
            _ => return None,
        };
        Some(format!("waiting for {address}: {why}"))
    }
}
