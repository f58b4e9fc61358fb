//! Reads objects, and waits for them to appear, to be ready or to go. Every wait says what it is for.

use std::collections::BTreeMap;
use std::sync::Mutex;

use futures::future::try_join_all;
use serde_json::Value;

use super::context::{KubeContext, Object};
use super::manifest::Manifest;
use crate::blueprint::quoted;
use crate::client::kubernetes::{self, Address, Readiness, Waiter, is_account_token, uid};
use crate::engine::{Context, lock};
use crate::sdk::json::{items_at, text_at};
use crate::sdk::wait::Interval;
use crate::sdk::{Error, Result};

const LAST_WORD: std::time::Duration = std::time::Duration::from_secs(2);

/// One line of progress for several waits: the first one's reason, and how many more there are.
struct Board<'a> {
    context: &'a Context,
    reasons: Mutex<BTreeMap<usize, String>>,
}

impl Board<'_> {
    fn new(context: &Context) -> Board<'_> {
        Board { context, reasons: Mutex::default() }
    }

    fn post(&self, at: usize, reason: Option<String>) {
        let mut reasons = lock(&self.reasons);
        if let Some(reason) = reason {
            reasons.insert(at, reason);
        } else {
            reasons.remove(&at);
        }
        match (reasons.values().next(), reasons.len()) {
            (Some(first), 1) => self.context.progress(first),
            (Some(first), count) => self.context.progress(format!("{first} (and {} more)", count - 1)),
            (None, _) => {}
        }
    }
}

impl KubeContext<'_> {
    pub async fn read(&self) -> Result<()> {
        let manifests = self.manifests().await?;
        let mut returned = self.take_returned().into_iter();
        let mut objects = Vec::new();
        let mut awaited = Vec::new();
        for (at, manifest) in manifests.iter().enumerate() {
            let address = self.require(manifest).await?;
            let object = match returned.next().flatten() {
                Some(object) => Some(object),
                None => self.fetch(manifest, &address).await?,
            };
            let is_awaited = |object: &&Object| self.spec.flags.awaits_readiness || is_account_token(object);
            awaited.extend(object.as_ref().filter(is_awaited).map(|object| (at, (address, object.clone()))));
            objects.push(object);
        }
        let (places, awaited): (Vec<_>, Vec<_>) = awaited.into_iter().unzip();
        for (at, object) in places.into_iter().zip(self.until_ready(awaited).await?) {
            objects[at] = Some(object);
        }
        self.store(&manifests, &objects, false)
    }

    async fn require(&self, manifest: &Manifest) -> Result<Address> {
        match self.locate(manifest).await? {
            Some(address) => Ok(address),
            None => Err(self.unserved(manifest).await),
        }
    }

    async fn fetch(&self, manifest: &Manifest, address: &Address) -> Result<Option<Object>> {
        let state = self.state_at(address)?;
        match self.cluster.read(address).await? {
            None if self.is_removed_on_purpose(address) || self.is_spent(manifest, state.as_ref()) => Ok(None),
            None if let Some(written) = state.as_ref().and_then(|state| state.written_from(manifest))
                && address.kind == "Job" =>
            {
                self.require_completion(address, &written.uid).await.map(|()| None)
            }
            None if state.is_some() => {
                Err(Error::fatal(format!("{address} is missing")).advise("`ctl install` creates it again"))
            }
            None => self.until_it_exists(address).await.map(Some),
            found => Ok(found),
        }
    }

    /// Where readiness is not asked for, an object need only exist and not have failed.
    pub async fn check_status(&self) -> Result<()> {
        let mut problems = Vec::new();
        for manifest in self.manifests().await? {
            let address = self.require(&manifest).await?;
            let state = self.state_at(&address)?;
            let problem = match self.look(&address, state.as_ref()).await? {
                None if self.is_removed_on_purpose(&address) || self.is_spent(&manifest, state.as_ref()) => continue,
                None => "it is missing".into(),
                Some(object) => match self.cluster.health(&object).await {
                    Readiness::Failed(why) => why,
                    Readiness::Unaddressed(_) if !self.waits_for_address() => continue,
                    Readiness::Waiting(why) | Readiness::Unaddressed(why) if self.spec.flags.awaits_readiness => why,
                    _ => continue,
                },
            };
            problems.push(format!("{address} is not ready: {problem}"));
        }
        if problems.is_empty() { Ok(()) } else { Err(Error::failed(problems.join("; "))) }
    }

    /// Waits on a watch without a slot.
    async fn idle<T>(&self, wait: impl Future<Output = Result<T>>) -> Result<T> {
        self.context.idle(async { Ok(wait.await) }).await?
    }

    pub async fn until_it_exists(&self, address: &Address) -> Result<Object> {
        self.context.progress(format!("waiting for {address}, which is external, to exist"));
        self.idle(self.cluster.watch_until(address, None, |now| std::future::ready(Ok(now)))).await
    }

    /// Gives the objects as they are once ready. The first to fail ends the wait.
    pub async fn until_ready(&self, objects: Vec<(Address, Object)>) -> Result<Vec<Object>> {
        if objects.iter().all(|(_, object)| kubernetes::readiness(object) == Readiness::Ready) {
            objects.iter().try_for_each(|(address, _)| self.note_completion(address))?;
            return Ok(objects.into_iter().map(|(_, object)| object).collect());
        }
        let board = &Board::new(self.context);
        let waits = objects.iter().enumerate().map(|(at, (address, first))| {
            self.cluster.watch_until(address, Some(first.clone()), move |now| async move {
                let Some(now) = now.filter(|now| address.kind != "Job" || !kubernetes::is_terminating(now)) else {
                    board.post(at, None);
                    return self.vanished(address, first).await;
                };
                let reason = match self.cluster.health_for(&now, Some(Waiter::of(self.context))).await {
                    Readiness::Ready if self.cluster.is_unproven(&now).await => {
                        Some("a container with no readiness probe has only just started".into())
                    }
                    Readiness::Ready => self.note_completion(address).map(|()| None)?,
                    Readiness::Failed(why) => return Err(Error::fatal(format!("{address} failed")).because(why)),
                    Readiness::Waiting(why) => Some(why),
                    Readiness::Unaddressed(_) if !self.waits_for_address() => None,
                    Readiness::Unaddressed(why) => {
                        Some(format!("{why}; a local cluster gives none, and `--no-wait-address` skips this wait"))
                    }
                };
                let ready = reason.is_none().then_some(now);
                board.post(at, reason.map(|why| format!("waiting for {address}: {why}")));
                Ok(ready)
            })
        });
        self.idle(try_join_all(waits)).await
    }

    async fn vanished(&self, address: &Address, object: &Object) -> Result<Option<Object>> {
        if address.kind == "Job" {
            return self.require_completion(address, uid(object)).await.map(|()| Some(object.clone()));
        }
        let hint = if is_account_token(object) { ", as happens when its ServiceAccount does not exist" } else { "" };
        Err(Error::fatal(format!("{address} was deleted before it was ready{hint}")))
    }

    /// For a Job that has gone, as one with a `ttlSecondsAfterFinished` does however it ended.
    async fn require_completion(&self, address: &Address, uid: &str) -> Result<()> {
        // Its last event may come a moment after it has gone.
        let mut poll = self.context.poll(Interval::millis(100, 500), None);
        loop {
            match self.cluster.end_of_job(address, uid).await {
                Some(Readiness::Failed(why)) => return Err(Error::fatal(format!("{address} failed")).because(why)),
                Some(_) => return self.note_completion(address),
                None if poll.elapsed() < LAST_WORD => {
                    poll.wait(format!("waiting to learn how {address} ended")).await?
                }
                None => {
                    return Err(Error::fatal(format!("{address} was deleted before it was seen to complete"))
                        .advise("`ctl install` runs it again"));
                }
            }
        }
    }

    /// Waits for these very objects, since another may take the name.
    pub async fn until_gone(&self, objects: Vec<(Address, Object)>) -> Result<()> {
        if objects.is_empty() {
            return Ok(());
        }
        let board = &Board::new(self.context);
        let waits = objects.iter().enumerate().map(|(at, (address, dying))| {
            self.cluster.watch_until(address, Some(dying.clone()), move |now| {
                let now = now.filter(|now| uid(now) == uid(dying));
                board.post(at, now.as_ref().map(|now| format!("waiting for {address} to go{}", holdup(now))));
                std::future::ready(Ok(now.is_none().then_some(())))
            })
        });
        self.idle(try_join_all(waits)).await.map(drop)
    }
}

/// What keeps a deleted object in being.
fn holdup(object: &Value) -> String {
    let finalizers = items_at(object, "/metadata/finalizers").iter().chain(items_at(object, "/spec/finalizers"));
    let finalizers = quoted(finalizers.filter_map(Value::as_str));
    let named = (!finalizers.is_empty()).then(|| format!(": its finalizers are {finalizers}"));
    let conditions = items_at(object, "/status/conditions").iter().filter(|_| object["kind"] == "Namespace");
    let remaining =
        conditions.filter(|one| one["status"] == "True").map(|one| format!("; {}", text_at(one, "/message")));
    named.into_iter().chain(remaining).collect()
}
