//! One list and one watch for each kind and namespace, which all reads and waits of a run share.
//! Where listing or watching is refused, objects are read one by one.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::StreamExt;
use kube::core::WatchEvent;
use serde_json::Value;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::api::{Api, drop_managed_fields};
use super::{Address, Cluster, version};
use crate::engine::{Result, lock};
use crate::sdk::encoding::escape;
use crate::sdk::json::text_at;

/// More objects than this are not worth mirroring.
const MOST_OBJECTS: usize = 10_000;
/// How often a wait looks up from its watch.
const TICK: Duration = Duration::from_millis(500);
/// How long a watch is trusted while it says nothing, since a proxy may hold its events back.
const LONGEST_SILENCE: Duration = Duration::from_secs(10);

type Object = Arc<Value>;

/// By the path that lists each.
pub(super) type Mirrors = Mutex<HashMap<String, (watch::Receiver<State>, AbortOnDropHandle<()>)>>;

pub(super) enum State {
    Listing,
    OpenDeployment { version: u64, objects: HashMap<String, Object> },
    Unavailable,
}

impl State {
    /// `None` if the mirror cannot tell, or has yet to reach the version `since`.
    fn find(&self, name: &str, since: u64) -> Option<Option<Object>> {
        match self {
            State::OpenDeployment { version, objects } if *version >= since => Some(objects.get(name).cloned()),
            _ => None,
        }
    }
}

impl Cluster {
    fn mirror(&self, address: &Address) -> watch::Receiver<State> {
        // A cluster's CRDs can run to many megabytes.
        let selector = match address.kind.as_str() {
            "CustomResourceDefinition" => format!("fieldSelector=metadata.name%3D{}&", escape(&address.name)),
            _ => String::new(),
        };
        let mut mirrors = lock(&self.connection.mirrors);
        let mirror = mirrors.entry(format!("{}?{selector}", address.collection())).or_insert_with_key(|path| {
            let (sender, receiver) = watch::channel(State::Listing);
            let task = Reflector { api: self.api().clone(), path: path.clone(), like: address.clone(), sender };
            (receiver, AbortOnDropHandle::new(tokio::spawn(task.run())))
        });
        mirror.0.clone()
    }

    async fn listed<T>(&self, address: &Address, read: impl FnOnce(&State) -> Option<T>) -> Option<T> {
        read(&*self.mirror(address).wait_for(|state| !matches!(state, State::Listing)).await.ok()?)
    }

    /// The object as of the version `since` or later.
    pub async fn look(&self, address: &Address, since: u64) -> Result<Option<Object>> {
        match self.listed(address, |state| state.find(&address.name, since)).await {
            Some(found) => Ok(found),
            None => self.get(address).await,
        }
    }

    /// The objects of the same kind and namespace as `like` that pass a test. None, if they cannot be watched.
    pub(super) async fn select(&self, like: &Address, test: impl Fn(&Value) -> bool) -> Vec<Object> {
        let read = |state: &State| match state {
            State::OpenDeployment { objects, .. } => {
                Some(objects.values().filter(|object| test(object)).cloned().collect())
            }
            _ => None,
        };
        self.listed(like, read).await.unwrap_or_default()
    }

    /// Shows `judge` the object, starting from `last`, at each change and each tick until it gives a result.
    pub async fn follow<T, Verdict: Future<Output = Result<Option<T>>>>(
        &self,
        address: &Address,
        mut last: Option<Object>,
        mut replanner: impl FnMut(Option<Object>) -> Verdict,
    ) -> Result<T> {
        let mut heard = Instant::now();
        loop {
            if let Some(result) = replanner(last.clone()).await? {
                return Ok(result);
            }
            let (mut mirror, seen) = (self.mirror(address), last.as_deref().map(version));
            let news = |state: &State| {
                state.find(&address.name, seen.unwrap_or(0)).filter(|now| now.as_deref().map(version) != seen)
            };
            let changed = async { news(&*mirror.wait_for(|state| news(state).is_some()).await.ok()?) };
            let changed = tokio::time::timeout(TICK, changed).await.ok().flatten();
            let is_blind = matches!(*mirror.borrow(), State::Unavailable) || heard.elapsed() > LONGEST_SILENCE;
            (last, heard) = match changed {
                Some(now) => (now, Instant::now()),
                None if is_blind => (self.get(address).await?, Instant::now()),
                None => continue,
            };
        }
    }
}

struct Reflector {
    api: Api,
    /// Ends where another parameter can follow.
    path: String,
    like: Address,
    sender: watch::Sender<State>,
}

impl Reflector {
    async fn run(self) {
        while let Some(listed) = self.list().await
            && self.watch(&listed).await.is_some()
        {
            tokio::time::sleep(TICK).await;
        }
        self.sender.send_replace(State::Unavailable);
        // A closed channel would end each wait on it at once, where it should last a tick.
        std::future::pending().await
    }

    /// Gives the version to watch from.
    async fn list(&self) -> Option<String> {
        let listed = self.api.get(&format!("{}limit={MOST_OBJECTS}", self.path)).await.ok();
        let mut listed = listed.filter(|listed| text_at(listed, "/metadata/continue").is_empty())?;
        let items = listed.get_mut("items").and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default();
        let objects = items.into_iter().map(|item| self.entry(item)).collect();
        self.sender.send_replace(State::OpenDeployment { version: version(&listed), objects });
        Some(text_at(&listed, "/metadata/resourceVersion").into())
    }

    /// Ends with its stream. `None` if it could not begin.
    async fn watch(&self, since: &str) -> Option<()> {
        let request = http::Request::get(format!("{}watch=true&resourceVersion={}", self.path, escape(since)));
        let events = self.api.client.request_events::<Value>(request.body(vec![]).ok()?).await.ok()?;
        let mut events = std::pin::pin!(events);
        while let Some(Ok(event)) = events.next().await {
            let (object, is_present) = match event {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => (object, true),
                WatchEvent::Deleted(object) => (object, false),
                WatchEvent::Bookmark(_) => continue,
                WatchEvent::Error(_) => break,
            };
            let (name, object) = self.entry(object);
            self.sender.send_modify(|state| {
                if let State::OpenDeployment { version: reached, objects } = state {
                    *reached = version(&object).max(*reached);
                    _ = if is_present { objects.insert(name, object) } else { objects.remove(&name) };
                }
            });
        }
        Some(())
    }

    /// The items of a list do not state their kind.
    fn entry(&self, mut object: Value) -> (String, Object) {
        drop_managed_fields(&mut object);
        if let Some(fields) = object.as_object_mut() {
            fields.insert("apiVersion".into(), self.like.api_version.as_str().into());
            fields.insert("kind".into(), self.like.kind.as_str().into());
        }
        (text_at(&object, "/metadata/name").into(), object.into())
    }
}
