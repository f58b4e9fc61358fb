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
use super::workloads::name_of;
use super::{Address, Cluster, uid, version};
use crate::engine::lock;
use crate::sdk::encoding::escape;
use crate::sdk::json::text_at;
use crate::sdk::wait::{Backoff, Interval};
use crate::sdk::{Error, Result};

/// More objects than this are not worth caching.
const MOST_OBJECTS: usize = 10_000;
/// How often a wait looks up from its watch.
const TICK: Duration = Duration::from_millis(500);
/// How long a watch is trusted while it says nothing, since a proxy may hold its events back.
const LONGEST_SILENCE: Duration = Duration::from_secs(10);

type Object = Arc<Value>;

/// By the path that lists each.
pub(super) type WatchCaches = Mutex<HashMap<String, (watch::Receiver<State>, AbortOnDropHandle<()>)>>;

/// What one watch cache knows.
pub(super) enum State {
    Listing,
    Listed {
        version: u64,
        objects: HashMap<String, Object>,
        /// The last state of each Job that was deleted, by uid. One may go the moment that it ends.
        deleted: HashMap<String, Object>,
    },
    Unavailable,
}

impl State {
    fn take(&mut self, update: Update) {
        match (update, self) {
            (Update::All(all, version), state) => {
                let objects = all.into_iter().map(|object| (name_of(&object).into(), object.into())).collect();
                *state = State::Listed { version, objects, deleted: HashMap::new() };
            }
            (Update::Changed(object), State::Listed { version: reached, objects, .. }) => {
                *reached = version(&object).max(*reached);
                objects.insert(name_of(&object).into(), object.into());
            }
            (Update::Deleted(object), State::Listed { version: reached, objects, deleted }) => {
                *reached = version(&object).max(*reached);
                objects.remove(name_of(&object));
                deleted.extend((object["kind"] == "Job").then(|| (uid(&object).into(), object.into())));
            }
            _ => {}
        }
    }

    /// `None` if the cache cannot tell, or has yet to reach the version `since`.
    fn find(&self, name: &str, since: u64) -> Option<Option<Object>> {
        match self {
            State::Listed { version, objects, .. } if *version >= since => Some(objects.get(name).cloned()),
            _ => None,
        }
    }
}

impl Cluster {
    fn watch_cache(&self, address: &Address) -> watch::Receiver<State> {
        let mut watch_caches = lock(&self.connection.watch_caches);
        let cache = watch_caches.entry(collection_path(address)).or_insert_with_key(|path| {
            let (sender, receiver) = watch::channel(State::Listing);
            let task = Reflector { api: self.api().clone(), path: path.clone(), like: address.clone(), sender };
            (receiver, AbortOnDropHandle::new(tokio::spawn(task.run())))
        });
        cache.0.clone()
    }

    async fn listed<T>(&self, address: &Address, read: impl FnOnce(&State) -> Option<T>) -> Option<T> {
        read(&*self.watch_cache(address).wait_for(|state| !matches!(state, State::Listing)).await.ok()?)
    }

    /// The object as of the version `since` or later.
    pub(crate) async fn read_cached(&self, address: &Address, since: u64) -> Result<Option<Object>> {
        if address.kind == "Secret" {
            return self.read(address).await;
        }
        match self.listed(address, |state| state.find(&address.name, since)).await {
            Some(found) => Ok(found),
            None => self.read(address).await,
        }
    }

    /// A deleted Job as the watch last saw it.
    pub(super) async fn last_state(&self, address: &Address, uid: &str) -> Option<Value> {
        let read = |state: &State| match state {
            State::Listed { deleted, .. } => deleted.get(uid).map(|object| Value::clone(object)),
            _ => None,
        };
        self.listed(address, read).await
    }

    /// The objects of the same kind and namespace as `like` that pass a test. None, if they cannot be watched.
    pub(super) async fn select(&self, like: &Address, test: impl Fn(&Value) -> bool) -> Vec<Object> {
        let read = |state: &State| match state {
            State::Listed { objects, .. } => Some(objects.values().filter(|object| test(object)).cloned().collect()),
            _ => None,
        };
        self.listed(like, read).await.unwrap_or_default()
    }

    /// Shows `judge` the object, starting from `last`, at each change and each tick until it gives a result.
    pub(crate) async fn watch_until<T, Verdict: Future<Output = Result<Option<T>>>>(
        &self,
        address: &Address,
        mut last: Option<Object>,
        mut judge: impl FnMut(Option<Object>) -> Verdict,
    ) -> Result<T> {
        let mut heard = Instant::now();
        loop {
            if let Some(result) = judge(last.clone()).await? {
                return Ok(result);
            }
            let (mut cache, seen) = (self.watch_cache(address), last.as_deref().map(version));
            let news = |state: &State| {
                state.find(&address.name, seen.unwrap_or(0)).filter(|now| now.as_deref().map(version) != seen)
            };
            let changed = async { news(&*cache.wait_for(|state| news(state).is_some()).await.ok()?) };
            let changed = tokio::time::timeout(TICK, changed).await.ok().flatten();
            let is_blind = matches!(*cache.borrow(), State::Unavailable) || heard.elapsed() > LONGEST_SILENCE;
            (last, heard) = match changed {
                Some(now) => (now, Instant::now()),
                None if is_blind => (self.read(address).await?, Instant::now()),
                None => continue,
            };
        }
    }
}

/// The path that lists what is of the same kind and namespace as `like`. It ends where another parameter can follow.
pub(crate) fn collection_path(like: &Address) -> String {
    // A cluster's CRDs can run to many megabytes, and so can the Secrets of others, which are none of ctl's business.
    match like.kind.as_str() {
        "CustomResourceDefinition" | "Secret" => {
            format!("{}?fieldSelector=metadata.name%3D{}&", like.collection(), escape(&like.name))
        }
        _ => format!("{}?", like.collection()),
    }
}

/// What a list and its watch tell.
pub(crate) enum Update {
    /// With the version of the list.
    All(Vec<Value>, u64),
    Changed(Value),
    Deleted(Value),
}

impl Cluster {
    /// Lists `path`, and watches it until the server ends the watch.
    pub(crate) async fn list_and_watch(&self, path: &str, like: &Address, hear: impl FnMut(Update)) -> Result<()> {
        list_and_watch(self.api(), path, like, hear).await
    }
}

async fn list_and_watch(api: &Api, path: &str, like: &Address, mut hear: impl FnMut(Update)) -> Result<()> {
    // The items of a list do not state their kind.
    let complete = |mut object: Value| {
        drop_managed_fields(&mut object);
        if let Some(fields) = object.as_object_mut() {
            fields.insert("apiVersion".into(), like.api_version.as_str().into());
            fields.insert("kind".into(), like.kind.as_str().into());
        }
        object
    };
    let mut listed = api.get(&format!("{path}limit={MOST_OBJECTS}")).await?;
    if !text_at(&listed, "/metadata/continue").is_empty() {
        return Err(Error::fatal(format!("there are over {MOST_OBJECTS} {}", like.plural)));
    }
    let items = listed.get_mut("items").and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default();
    hear(Update::All(items.into_iter().map(complete).collect(), version(&listed)));

    let path = format!("{path}watch=true&resourceVersion={}", escape(text_at(&listed, "/metadata/resourceVersion")));
    tracing::debug!("GET {}{path}", api.server);
    let request = http::Request::get(path).body(vec![]).map_err(|error| Error::fatal(error.to_string()))?;
    let events = api.client.request_events::<Value>(request).await.map_err(|error| api.failed(error))?;
    let mut events = std::pin::pin!(events);
    while let Some(Ok(event)) = events.next().await {
        match event {
            WatchEvent::Added(object) | WatchEvent::Modified(object) => hear(Update::Changed(complete(object))),
            WatchEvent::Deleted(object) => hear(Update::Deleted(complete(object))),
            WatchEvent::Bookmark(_) => {}
            WatchEvent::Error(_) => break,
        }
    }
    Ok(())
}

/// The task that keeps one watch cache up to date.
struct Reflector {
    api: Api,
    path: String,
    like: Address,
    sender: watch::Sender<State>,
}

impl Reflector {
    async fn run(self) {
        let mut backoff = Backoff::new(Interval { first: TICK, longest: TICK });
        let hear = |update| self.sender.send_modify(|state| state.take(update));
        while list_and_watch(&self.api, &self.path, &self.like, hear).await.is_ok() {
            backoff.pause().await;
        }
        self.sender.send_replace(State::Unavailable);
        // A closed channel would end each wait on it at once, where it should last a tick.
        std::future::pending().await
    }
}
