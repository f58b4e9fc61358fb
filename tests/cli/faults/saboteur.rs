//! Loopback proxies in front of the APIs, which do one harm to a run at a chosen request.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, Method, Response, Uri, header};
use rustix::process::{Pid, Signal, kill_process};

use crate::support::cluster::trusting_client;
use crate::support::{Server, eventually};

#[derive(Clone, Copy, Debug)]
pub enum Harm {
    /// The request never arrives.
    KillBefore,
    /// The request has its effect, and ctl never hears of it.
    KillAfter,
    /// Some time after the request, whatever ctl is doing then.
    KillLater(Duration),
    /// Some time after the run starts, whatever its requests.
    KillAt(Duration),
    DropReply,
    Stall,
    Refuse(u16),
}

#[derive(Default)]
struct Plan {
    /// The harm, and how many changing requests pass first.
    next: Option<(Harm, usize)>,
    victim: Option<Pid>,
    /// What was done, to which request.
    done: Option<String>,
    exposed: Vec<String>,
}

#[derive(Clone)]
pub struct Saboteur {
    plan: Arc<Mutex<Plan>>,
    in_flight: Arc<AtomicUsize>,
    /// What must be in no process's arguments.
    secret: Arc<str>,
    client: reqwest::Client,
}

impl Saboteur {
    pub fn new(secret: &str) -> Saboteur {
        let client = trusting_client();
        Saboteur { plan: Arc::default(), in_flight: Arc::default(), secret: secret.into(), client }
    }

    /// Clients send no token over plain HTTP, so the proxy adds `token`.
    pub fn before(&self, upstream: &str, token: Option<String>) -> Server {
        let (saboteur, upstream) = (self.clone(), upstream.to_string());
        let handle = move |method, uri: Uri, headers: HeaderMap, body: Bytes| {
            let line = describe(&method, &uri, &body);
            let request = saboteur.client.request(method, format!("{upstream}{uri}")).headers(headers).body(body);
            let request = token.iter().fold(request, |request, token| {
                let (client, mut request) = request.build_split();
                let headers = request.as_mut().unwrap().headers_mut();
                headers.insert(header::AUTHORIZATION, format!("Bearer {token}").parse().unwrap());
                reqwest::RequestBuilder::from_parts(client, request.unwrap())
            });
            // A request that was sent has its effect whether or not its sender still lives.
            let relayed = tokio::spawn(saboteur.clone().relay(line, request));
            async { relayed.await.unwrap() }
        };
        Server::start(axum::Router::new().fallback(handle))
    }

    pub fn arm(&self, harm: Harm, after: usize) {
        self.plan.lock().unwrap().next = Some((harm, after));
    }

    pub fn aim_at(&self, victim: Pid) {
        let mut plan = self.plan.lock().unwrap();
        plan.victim = Some(victim);
        if let Some((harm @ Harm::KillAt(pause), _)) = plan.next {
            (plan.next, plan.done) = (None, Some(format!("{harm:?}")));
            self.kill_after(pause, Some(victim));
        }
    }

    fn kill_after(&self, pause: Duration, victim: Option<Pid>) {
        let saboteur = self.clone();
        std::thread::spawn(move || {
            std::thread::sleep(pause);
            saboteur.kill(victim);
        });
    }

    /// Once the run has ended: what was done to it, if anything.
    pub fn disarm(&self) -> Option<String> {
        let (done, exposed) = {
            let mut plan = self.plan.lock().unwrap();
            let Plan { done, exposed, .. } = std::mem::take(&mut *plan);
            (done, exposed)
        };
        assert_eq!(exposed, [""; 0], "a secret is among a process's arguments");
        eventually("the requests in flight have landed", || self.in_flight.load(Ordering::SeqCst) == 0);
        done
    }

    fn kill(&self, expected: Option<Pid>) {
        let plan = self.plan.lock().unwrap();
        plan.victim.filter(|_| plan.victim == expected).inspect(|victim| _ = kill_process(*victim, Signal::KILL));
    }

    async fn relay(self, line: Option<String>, request: reqwest::RequestBuilder) -> Response<Body> {
        let (harm, victim) = line.map_or((None, None), |line| self.judge(line));
        self.in_flight.fetch_add(1, Ordering::SeqCst);
        let answer = match harm {
            Some(Harm::KillBefore) => None,
            Some(Harm::Refuse(status)) => Some(refusal(status)),
            _ => {
                tokio::time::sleep(Duration::from_millis(if matches!(harm, Some(Harm::Stall)) { 1500 } else { 0 }))
                    .await;
                Some(Response::from(request.send().await.unwrap()).map(Body::new))
            }
        };
        self.in_flight.fetch_sub(1, Ordering::SeqCst);
        match harm {
            Some(Harm::KillBefore | Harm::KillAfter) => self.kill(victim),
            Some(Harm::KillLater(pause)) => self.kill_after(pause, victim),
            _ => {}
        }
        // A body that fails closes the connection.
        let broken = Body::from_stream(futures::stream::iter([Err::<Bytes, _>(std::io::Error::other("dropped"))]));
        answer.filter(|_| !matches!(harm, Some(Harm::KillAfter | Harm::DropReply))).unwrap_or(Response::new(broken))
    }

    fn judge(&self, line: String) -> (Option<Harm>, Option<Pid>) {
        let mut plan = self.plan.lock().unwrap();
        plan.exposed.extend(command_lines().filter(|arguments| arguments.contains(&*self.secret)));
        match plan.next.take() {
            Some((harm, 0)) => {
                plan.done = Some(format!("{harm:?} at {line}"));
                return (Some(harm), plan.victim);
            }
            later => plan.next = later.map(|(harm, after)| (harm, after - 1)),
        }
        (None, None)
    }
}

/// `None` for a request that changes nothing.
fn describe(method: &Method, uri: &Uri, body: &[u8]) -> Option<String> {
    let action = url::form_urlencoded::parse(body).find(|(name, _)| name == "Action").map(|(_, action)| action);
    let action = action.unwrap_or_default();
    let is_read = method == Method::GET
        || uri.query().is_some_and(|query| query.contains("dryRun"))
        || uri.path().ends_with("/token")
        || ["Describe", "Get"].iter().any(|verb| action.starts_with(verb));
    (!is_read).then(|| format!("{method} {} {action}", uri.path()))
}

fn refusal(status: u16) -> Response<Body> {
    Response::builder().status(status).header(header::RETRY_AFTER, "0").body("try again later".into()).unwrap()
}

fn command_lines() -> impl Iterator<Item = String> {
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    processes.filter_map(|process| std::fs::read_to_string(process.path().join("cmdline")).ok())
}
