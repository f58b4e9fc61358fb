//! Carries connections from a port of this machine to a pod. The pod is chosen anew for each, so a forward outlives it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::{Member, News, Observer, Pod};
use crate::client::kubernetes::workloads::is_ready_pod;
use crate::client::kubernetes::{Transport, Tunnel};
use crate::sdk::json::{items_at, text_at};
use crate::sdk::wait::{Backoff, Interval};

/// How long a connection waits for a pod to be ready.
const LONGEST_HOLD: Duration = Duration::from_secs(600);
/// How long a ready pod may refuse a connection. Without a probe it counts as ready before it listens.
const LONGEST_REFUSAL: Duration = Duration::from_secs(10);
const WHILE_REFUSED: Interval = Interval::millis(50, 500);
/// The tunnel cannot say that one side has finished, so after that it is closed once the pod has been silent so long.
const AFTER_LAST_REQUEST: Duration = Duration::from_secs(30);
/// How much of what a client has sent is kept, to send it to another pod if the first never took the connection.
const MOST_KEPT: usize = 256 << 10;
/// What a kubelet says when it could not connect at all.
const NEVER_CONNECTED: [&str; 5] =
    ["connection refused", "failed to connect", "not found", "network namespace", "not running"];

/// Where a forward leads.
#[derive(Clone)]
pub(crate) struct Destination {
    /// With only the objects whose pods are meant.
    pub member: Member,
    /// A Service's own port if the only object is one, and else a port of the pods.
    pub port: u16,
}

impl std::fmt::Display for Destination {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.member.objects[..] {
            [only] => write!(f, "{}/{}:{}", only.kind.to_lowercase(), only.name, self.port),
            _ => write!(f, "{}:{}", self.member.who.name(), self.port),
        }
    }
}

pub(crate) fn container_ports(pod: &Value) -> impl Iterator<Item = &Value> {
    let containers = items_at(pod, "/spec/containers").iter().chain(items_at(pod, "/spec/initContainers"));
    containers.flat_map(|container| items_at(container, "/ports"))
}

impl Destination {
    /// The newest pod that is ready, with its own port.
    fn choose(&self, observer: &Observer) -> Option<(Pod, u16)> {
        let target = match &self.member.objects[..] {
            [address] if address.is_service() => {
                let service = observer.get(&self.member.site, address)??;
                let ports = super::services::tcp_ports(&service);
                let target = ports.into_iter().find(|port| port["port"] == self.port)?["targetPort"].clone();
                if target.is_null() { self.port.into() } else { target }
            }
            _ => self.port.into(),
        };
        let with_port = |pod: Pod| {
            let named =
                container_ports(&pod.object).find(|port| port["name"] == target).map(|port| &port["containerPort"]);
            let port = named.unwrap_or(&target).as_u64()?.try_into().ok()?;
            Some((pod, port))
        };
        let ready =
            observer.pods(std::slice::from_ref(&self.member)).into_iter().filter(|pod| is_ready_pod(&pod.object));
        let rank = |(pod, port): &(Pod, u16)| {
            let declares_it = container_ports(&pod.object).any(|declared| declared["containerPort"] == *port);
            (declares_it, text_at(&pod.object, "/metadata/creationTimestamp").to_string())
        };
        ready.filter_map(with_port).max_by_key(rank)
    }
}

/// Never ends. Its connections end when it is dropped.
pub(crate) async fn serve(observer: Arc<Observer>, listener: TcpListener, destination: Destination) {
    let (mut connections, has_warned) = (JoinSet::new(), Arc::new(AtomicBool::new(false)));
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            Some(_) = connections.join_next() => continue,
        };
        let Ok((client, _)) = accepted else {
            // There may be no file to spare for now.
            Backoff::new(WHILE_REFUSED).pause().await;
            continue;
        };
        let (observer, destination, has_warned) = (observer.clone(), destination.clone(), has_warned.clone());
        connections.spawn(async move {
            let outcome = carry(&observer, client, &destination).await;
            if let (false, Err(why)) = (has_warned.swap(outcome.is_err(), Ordering::Relaxed), outcome) {
                (observer.tell)(
                    Some(&destination.member.who),
                    News::warning(format!("cannot connect to {destination}: {why}")),
                );
            }
        });
    }
}

/// A connection to this machine, with what it has sent that no pod is known to have taken.
struct Client {
    stream: TcpStream,
    /// `None` once it cannot be sent again.
    kept: Option<Vec<u8>>,
    has_finished: bool,
}

async fn carry(observer: &Observer, stream: TcpStream, destination: &Destination) -> Result<(), String> {
    // Without it, the connection is only slower.
    stream.set_nodelay(true).ok();
    let mut client = Client { stream, kept: Some(Vec::new()), has_finished: false };
    let (mut changes, mut backoff) = (observer.changes(), Backoff::new(WHILE_REFUSED));
    let (deadline, mut first_refused) = (Instant::now() + LONGEST_HOLD, None);
    loop {
        let Some((pod, port)) = destination.choose(observer).filter(|(pod, _)| !pod.site.is_lost()) else {
            first_refused = None;
            tokio::time::timeout_at(deadline, changes.next()).await.map_err(|_| "no pod is ready")?;
            continue;
        };
        let why = match pod.site.cluster().await.open_port(&pod.address, port).await {
            Ok(tunnel) => match client.relay(tunnel).await {
                Err(why) if client.kept.is_some() && NEVER_CONNECTED.iter().any(|sign| why.contains(sign)) => why,
                // A pod that resets a connection is its client's affair.
                _ => return Ok(()),
            },
            Err(error) => crate::sdk::Error::from(error).to_string(),
        };
        if first_refused.get_or_insert_with(Instant::now).elapsed() > LONGEST_REFUSAL {
            let is_refused = why.contains(NEVER_CONNECTED[0]);
            return Err(if is_refused { format!("nothing listens on port {port} of {}", pod.address) } else { why });
        }
        backoff.pause().await;
    }
}

impl Client {
    /// Until either side has closed. The error is the kubelet's.
    async fn relay(&mut self, Tunnel { mut sender, mut receiver }: Tunnel<impl Transport>) -> Result<(), String> {
        let Client { stream, kept, has_finished } = self;
        let (mut reading, mut writing) = stream.split();
        let (has_answered, is_active) = (AtomicBool::new(false), tokio::sync::Notify::new());
        let upward = async {
            let mut buffer = vec![0; 16 << 10];
            let mut is_open = match kept.as_deref() {
                Some(earlier @ [_, ..]) => sender.send(earlier).await,
                _ => true,
            };
            while is_open && !*has_finished {
                let Ok(count) = reading.read(&mut buffer).await else { return };
                *has_finished = count == 0;
                kept.take_if(|kept| has_answered.load(Ordering::Relaxed) || kept.len() + count > MOST_KEPT);
                kept.iter_mut().for_each(|kept| kept.extend_from_slice(&buffer[..count]));
                is_open = count == 0 || sender.send(&buffer[..count]).await;
            }
            while tokio::time::timeout(AFTER_LAST_REQUEST, is_active.notified()).await.is_ok() {}
        };
        let downward = async {
            while let Some(bytes) = receiver.receive().await.transpose()? {
                has_answered.store(true, Ordering::Relaxed);
                if writing.write_all(&bytes).await.is_err() {
                    break;
                }
                is_active.notify_one();
            }
            Ok(())
        };
        let outcome = tokio::select! {
            outcome = downward => outcome,
            () = upward => Ok(()),
        };
        kept.take_if(|_| has_answered.load(Ordering::Relaxed));
        outcome
    }
}
