//! Keeps a forward to each port of a deployment's Services.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;

use super::ports::{Remembered, bind};
use super::{Destination, Member, News, Observer, Who, serve};
use crate::engine::lock;
use crate::sdk::json::{entries, items_at};
use crate::state::DeploymentId;

/// `--forward LOCAL:SERVICE:PORT`
#[derive(Clone)]
pub(crate) struct PinnedPort {
    pub local: u16,
    pub service: String,
    /// Its number or its name.
    pub port: String,
}

impl std::fmt::Display for PinnedPort {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}:{}", self.local, self.service, self.port)
    }
}

/// None if it has no selector, and so no pods.
pub(super) fn tcp_ports(service: &Value) -> Vec<&Value> {
    let has_pods = entries(&service["spec"]["selector"]).next().is_some();
    let is_tcp = |port: &&Value| port["protocol"].as_str().is_none_or(|protocol| protocol == "TCP");
    items_at(service, "/spec/ports").iter().filter(|port| has_pods && is_tcp(port)).collect()
}

/// The number of the port that has this number or name.
pub(crate) fn service_port(service: &Value, wanted: &str) -> Option<u16> {
    let found = tcp_ports(service)
        .into_iter()
        .find(|port| port["name"] == wanted || port["port"].as_u64() == wanted.parse().ok())?;
    found["port"].as_u64()?.try_into().ok()
}

/// Which forward is meant: by namespace, Service and port, and by the local port if that is pinned.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key(String, Option<u16>);

struct Open {
    destination: Destination,
    url: String,
    _task: AbortOnDropHandle<()>,
}

pub(crate) struct Forwards {
    deployment: DeploymentId,
    pinned: Vec<PinnedPort>,
    /// Whether the ports that are not pinned are forwarded too.
    has_defaults: bool,
    open: Mutex<indexmap::IndexMap<Key, Open>>,
    /// Those that could not listen. They are told once, and tried again at each change.
    failed: Mutex<HashSet<Key>>,
}

fn service_name(namespace: Option<&str>, name: &str) -> String {
    format!("{}/{name}", namespace.unwrap_or_default())
}

impl Forwards {
    pub fn new(deployment: DeploymentId, pinned: Vec<PinnedPort>, has_defaults: bool) -> Forwards {
        Forwards { deployment, pinned, has_defaults, open: Mutex::default(), failed: Mutex::default() }
    }

    pub fn urls(&self, who: &Who) -> Vec<String> {
        lock(&self.open)
            .values()
            .filter(|open| open.destination.member.who.is(who))
            .map(|open| open.url.clone())
            .collect()
    }

    /// Those of `--forward` that name no port of any Service. `None` while that is not known.
    pub fn unmatched(&self, observer: &Observer) -> Option<Vec<PinnedPort>> {
        let (wanted, unknown) = self.wanted(observer);
        let is_unmatched = |pinned: &&PinnedPort| wanted.iter().all(|(Key(_, local), _)| *local != Some(pinned.local));
        unknown.is_empty().then(|| self.pinned.iter().filter(is_unmatched).cloned().collect())
    }

    /// Also gives the Services that cannot be seen just now, whose forwards stay as they are.
    fn wanted(&self, observer: &Observer) -> (Vec<(Key, Destination)>, HashSet<String>) {
        let (mut wanted, mut unknown) = (Vec::new(), HashSet::new());
        for member in observer.members().iter() {
            for address in member.objects.iter().filter(|address| address.is_service()) {
                let name = service_name(address.namespace.as_deref(), &address.name);
                let Some(Some(service)) = observer.get(&member.site, address) else {
                    unknown.insert(name);
                    continue;
                };
                for port in tcp_ports(&service).iter().filter_map(|port| u16::try_from(port["port"].as_u64()?).ok()) {
                    let is_meant = |pinned: &&PinnedPort| {
                        [&address.name, &name].contains(&&pinned.service)
                            && service_port(&service, &pinned.port) == Some(port)
                    };
                    let mut locals: Vec<_> =
                        self.pinned.iter().filter(is_meant).map(|pinned| Some(pinned.local)).collect();
                    if locals.is_empty() && self.has_defaults {
                        locals.push(None);
                    }
                    let destination =
                        Destination { member: Member { objects: vec![address.clone()], ..member.clone() }, port };
                    wanted.extend(
                        locals.into_iter().map(|local| (Key(format!("{name}:{port}"), local), destination.clone())),
                    );
                }
            }
        }
        (wanted, unknown)
    }

    /// Never ends.
    pub async fn follow(&self, observer: &Arc<Observer>) {
        let (mut changes, mut remembered) = (observer.changes(), Remembered::of(&self.deployment));
        let pinned: Vec<_> = self.pinned.iter().map(|pinned| pinned.local).collect();
        loop {
            let (wanted, unknown) = self.wanted(observer);
            let is_unknown = |name: &str| name.rsplit_once(':').is_some_and(|(service, _)| unknown.contains(service));
            let by_key: HashMap<_, _> = wanted.iter().map(|(key, destination)| (key, destination)).collect();
            let is_current = |key: &Key, open: &Open| match by_key.get(key) {
                Some(now) => {
                    Arc::ptr_eq(&now.member.site, &open.destination.member.site)
                        && now.member.who.is(&open.destination.member.who)
                }
                None => is_unknown(&key.0),
            };
            let closed: Vec<_> = lock(&self.open).extract_if(.., |key, open| !is_current(key, open)).collect();
            for (_, Open { _task: task, .. }) in closed {
                // Its port is free only once its task has ended.
                task.abort();
                task.await.ok();
            }
            for (key, destination) in wanted.iter().filter(|(key, _)| !lock(&self.open).contains_key(key)) {
                let is_spoken_for = |name: &str| is_unknown(name) || wanted.iter().any(|(key, _)| key.0 == name);
                let listener = match key.1 {
                    Some(local) => bind(local).await,
                    None => remembered.bind(&key.0, destination.port, is_spoken_for, &pinned).await,
                };
                self.begin(observer, key, destination, listener);
            }
            changes.next().await;
        }
    }

    fn begin(
        &self,
        observer: &Arc<Observer>,
        key: &Key,
        destination: &Destination,
        listener: std::io::Result<tokio::net::TcpListener>,
    ) {
        let who = Some(&destination.member.who);
        match listener.and_then(|listener| Ok((listener.local_addr()?, listener))) {
            Ok((address, listener)) => {
                let url = format!("http://{address}");
                let task = AbortOnDropHandle::new(tokio::spawn(serve(observer.clone(), listener, destination.clone())));
                lock(&self.failed).remove(key);
                lock(&self.open)
                    .insert(key.clone(), Open { destination: destination.clone(), url: url.clone(), _task: task });
                (observer.tell)(who, News::Forwarding { url, target: destination.to_string() });
                observer.wake();
            }
            Err(error) if lock(&self.failed).insert(key.clone()) => {
                let port = key.1.map_or("a port".into(), |local| format!("port {local}"));
                let message = format!("cannot forward {port} to {destination}: {error}; the next save tries again");
                (observer.tell)(who, News::warning(message));
            }
            Err(_) => {}
        }
    }
}
