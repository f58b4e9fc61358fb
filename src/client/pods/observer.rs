//! Keeps up with the objects of a deployment's instances, by one watch for each kind and namespace.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::{News, Site, Teller, Who};
use crate::client::kubernetes::workloads::{name_of, selects};
use crate::client::kubernetes::{Address, Cluster, ClusterNode, Update, collection_path, uid};
use crate::engine::{Context, Failure, lock};
use crate::sdk::wait::{Backoff, Interval};
use crate::sdk::{Error, Result};

const WHILE_LOST: Interval = Interval::millis(200, 2000);
/// Between attempts at what the server has refused.
const WHILE_REFUSED: Duration = Duration::from_secs(30);
/// The least time between two looks of one loop, so that a busy cluster does not keep it spinning.
const BREATH: Duration = Duration::from_millis(20);

type Object = Arc<Value>;

/// An instance that has objects in a cluster.
#[derive(Clone)]
pub(crate) struct Member {
    pub who: Who,
    pub site: Arc<Site>,
    pub objects: Vec<Address>,
}

/// A pod, with the instance that it counts for.
#[derive(Clone)]
pub(crate) struct Pod {
    pub who: Who,
    pub site: Arc<Site>,
    pub address: Address,
    pub object: Object,
}

/// What one watch knows.
enum Known {
    NotYet,
    /// By name. They stay as they were while the cluster is out of reach.
    Objects(BTreeMap<String, Object>),
    Refused(Error),
}

struct Feed {
    known: Known,
    like: Address,
    _task: AbortOnDropHandle<()>,
}

/// A site's key, and the path that lists the objects.
type FeedKey = (Arc<str>, String);

pub(crate) struct Observer {
    pub tell: Teller,
    members: Mutex<Arc<[Member]>>,
    sites: Mutex<HashMap<Arc<str>, Weak<Site>>>,
    feeds: Mutex<HashMap<FeedKey, Feed>>,
    changed: watch::Sender<()>,
    this: Weak<Observer>,
}

/// Wakes one loop when there may be something new to see.
pub(crate) struct Changes {
    receiver: watch::Receiver<()>,
    last: tokio::time::Instant,
}

impl Changes {
    /// Safe to cancel.
    pub async fn next(&mut self) {
        tokio::time::sleep_until(self.last + BREATH).await;
        // The observer outlives the loops that look at it.
        self.receiver.changed().await.ok();
        self.last = tokio::time::Instant::now();
    }
}

impl Observer {
    pub fn new(tell: Teller) -> Arc<Observer> {
        Arc::new_cyclic(|this| Observer {
            tell,
            members: Mutex::default(),
            sites: Mutex::default(),
            feeds: Mutex::default(),
            changed: watch::Sender::default(),
            this: this.clone(),
        })
    }

    /// `context` is that of the step that installs the instance's objects.
    pub async fn member(&self, who: Who, context: Context, node: Arc<dyn ClusterNode>) -> Result<Member> {
        let cluster = node.connect(&context).await?;
        let objects = node.objects(&context, &cluster).await?;
        Ok(Member { who, site: self.site(cluster, context, node), objects })
    }

    fn site(&self, cluster: Cluster, context: Context, node: Arc<dyn ClusterNode>) -> Arc<Site> {
        let mut sites = lock(&self.sites);
        if let Some(known) = sites.get(&cluster.settings_key).and_then(Weak::upgrade) {
            known.renew(cluster, context, node);
            return known;
        }
        let site = Arc::new(Site::new(cluster, context, node));
        sites.retain(|_, site| site.strong_count() > 0);
        sites.insert(site.key.clone(), Arc::downgrade(&site));
        site
    }

    pub fn members(&self) -> Arc<[Member]> {
        lock(&self.members).clone()
    }

    /// Ends the watches that none of them needs.
    pub fn set_members(&self, members: Vec<Member>) {
        let mut needed = HashSet::new();
        for Member { site, objects, .. } in &members {
            let beside = objects.iter().flat_map(|one| ["Pod", "Event"].map(|kind| one.beside(kind, "")));
            needed.extend(objects.iter().cloned().chain(beside).map(|one| (site.key.clone(), collection_path(&one))));
        }
        lock(&self.feeds).retain(|(site, _), feed| needed.contains(&(site.clone(), collection_path(&feed.like))));
        *lock(&self.members) = members.into();
        self.wake();
    }

    pub fn wake(&self) {
        self.changed.send_replace(());
    }

    pub fn changes(&self) -> Changes {
        Changes { receiver: self.changed.subscribe(), last: tokio::time::Instant::now() - BREATH }
    }

    /// Begins the watch if there is none. `None` until it has listed.
    fn read<T>(&self, site: &Arc<Site>, like: &Address, read: impl FnOnce(&Known) -> Option<T>) -> Option<T> {
        let only_warnings = if like.kind == "Event" { "fieldSelector=type%3DWarning&" } else { "" };
        let key = (site.key.clone(), collection_path(like) + only_warnings);
        let mut feeds = lock(&self.feeds);
        let feed = feeds.entry(key).or_insert_with_key(|key| {
            let task = tokio::spawn(feed(self.this.clone(), key.clone(), site.clone(), like.clone()));
            Feed { known: Known::NotYet, like: like.clone(), _task: AbortOnDropHandle::new(task) }
        });
        read(&feed.known)
    }

    /// The objects of the same kind and namespace as `like`. `None` if they are not known.
    pub fn all(&self, site: &Arc<Site>, like: &Address) -> Option<Vec<Object>> {
        self.read(site, like, |known| match known {
            Known::Objects(objects) => Some(objects.values().cloned().collect()),
            _ => None,
        })
    }

    /// The outer `None` if it is not known whether there is one.
    pub fn get(&self, site: &Arc<Site>, address: &Address) -> Option<Option<Object>> {
        self.read(site, address, |known| match known {
            Known::Objects(objects) => Some(objects.get(&address.name).cloned()),
            _ => None,
        })
    }

    /// Those that the member's workloads own, in the workloads' order. With `by_services`, then those that its Services
    /// lead to.
    fn pods_by(&self, Member { who, site, objects }: &Member, by_services: bool) -> Vec<Pod> {
        let mut pods = Vec::new();
        for address in
            objects.iter().filter(|address| if by_services { address.is_service() } else { address.has_pods() })
        {
            let service = if by_services { self.get(site, address).flatten() } else { None };
            let belongs =
                |pod: &Object| service.as_ref().map_or_else(|| address.owns_pod(pod), |service| selects(service, pod));
            for object in self.all(site, &address.beside("Pod", "")).into_iter().flatten().filter(belongs) {
                pods.push(Pod {
                    who: who.clone(),
                    site: site.clone(),
                    address: address.beside("Pod", name_of(&object)),
                    object,
                });
            }
        }
        pods
    }

    /// Each pod once, for the member that owns it if one does.
    pub fn pods(&self, members: &[Member]) -> Vec<Pod> {
        let mut seen = HashSet::new();
        let all =
            [false, true].into_iter().flat_map(|by_services| members.iter().map(move |member| (member, by_services)));
        let all = all.flat_map(|(member, by_services)| self.pods_by(member, by_services));
        all.filter(|pod| seen.insert(uid(&pod.object).to_string())).collect()
    }

    /// Waits until the members' pods, workloads and Services are known, and fails if they cannot be.
    pub async fn until_pods_are_known(&self) -> Result<()> {
        let mut changes = self.changes();
        loop {
            let mut is_known = true;
            for Member { site, objects, .. } in self.members().iter() {
                let pods =
                    objects.iter().filter(|one| one.has_pods() || one.is_service()).map(|one| one.beside("Pod", ""));
                for like in pods.chain(objects.iter().filter(|one| one.is_workload() || one.is_service()).cloned()) {
                    let verdict = self.read(site, &like, |known| match known {
                        Known::NotYet if site.is_lost() => Some(Err(Error::fatal("the cluster is out of reach"))),
                        Known::NotYet => None,
                        Known::Objects(_) => Some(Ok(())),
                        Known::Refused(error) => Some(Err(error.clone())),
                    });
                    is_known &= verdict.transpose()?.is_some();
                }
            }
            if is_known {
                return Ok(());
            }
            changes.next().await;
        }
    }

    fn take(&self, key: &FeedKey, update: Update) {
        let mut feeds = lock(&self.feeds);
        let Some(Feed { known, like, .. }) = feeds.get_mut(key) else { return };
        // Of the other kinds it is enough to know that they are there.
        let is_kept_whole = like.has_pods() || like.is_service() || like.kind == "Event";
        let entry = |object: Value| {
            let name = name_of(&object).to_string();
            (name, Object::new(if is_kept_whole { object } else { json!({"metadata": {"uid": uid(&object)}}) }))
        };
        match (update, known) {
            (Update::All(all, _), known) => *known = Known::Objects(all.into_iter().map(entry).collect()),
            (Update::Changed(object), Known::Objects(objects)) => objects.extend([entry(object)]),
            (Update::Deleted(object), Known::Objects(objects)) => _ = objects.remove(name_of(&object)),
            _ => {}
        }
        drop(feeds);
        self.wake();
    }

    fn note_refusal(&self, key: &FeedKey, like: &Address, error: Error) {
        let error = Error::fatal(format!("cannot watch the {}", like.plural)).because(error);
        let Some(before) = lock(&self.feeds)
            .get_mut(key)
            .map(|feed| std::mem::replace(&mut feed.known, Known::Refused(error.clone())))
        else {
            return;
        };
        if like.kind == "Pod" && matches!(before, Known::Objects(_)) {
            (self.tell)(None, News::warning(error.to_string()));
        }
        self.wake();
    }
}

/// Keeps one feed up to date for as long as it is wanted.
async fn feed(observer: Weak<Observer>, key: FeedKey, site: Arc<Site>, like: Address) {
    let mut backoff = Backoff::new(WHILE_LOST);
    loop {
        let mut has_listed = false;
        let hear = |update| {
            let Some(observer) = observer.upgrade() else { return };
            has_listed = true;
            site.note_reached(&observer.tell);
            observer.take(&key, update);
        };
        let outcome = site.cluster().await.list_and_watch(&key.1, &like, hear).await;
        if has_listed {
            backoff = Backoff::new(WHILE_LOST);
        }
        let mut pause = Duration::ZERO;
        match (outcome, observer.upgrade()) {
            (_, None) => return,
            (Ok(()), _) => {}
            (Err(error), Some(observer)) if matches!(error.failure, Failure::Transient(_)) => {
                site.note_lost(&error, &observer.tell);
                observer.wake();
            }
            // A server that has only just started refuses everyone for a moment.
            (Err(_), Some(_)) if site.is_lost() => {}
            (Err(error), Some(observer)) => {
                observer.note_refusal(&key, &like, error);
                pause = WHILE_REFUSED;
            }
        }
        backoff.pause_at_least(pause).await;
    }
}
