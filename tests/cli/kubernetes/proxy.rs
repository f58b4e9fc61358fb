//! A plain-HTTP proxy in front of the lab's API server, which logs requests and lets a test interfere.

use std::sync::{Arc, Mutex};

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, Method, Response, Uri, header};
use serde_json::{Value, json};

use crate::support::cluster::{kubeconfig, trusting_client};
use crate::support::{Sandbox, Server, lab};

pub struct Seen {
    /// The method and the path with its query.
    pub line: String,
    pub token: String,
    pub body: Value,
}

pub enum Reply {
    Forward,
    With(u16, Value),
    /// Forwards the request, and never answers.
    Withheld,
}

pub fn refusal(code: u16, message: &str) -> Reply {
    Reply::With(code, json!({"kind": "Status", "status": "Failure", "code": code, "message": message}))
}

type Rule = Box<dyn FnMut(&Seen) -> Reply + Send>;

struct State {
    client: reqwest::Client,
    rule: Mutex<Rule>,
    log: Mutex<Vec<String>>,
}

/// It accepts any token, and forwards as the administrator.
pub struct Proxy {
    server: Server,
    state: Arc<State>,
}

impl Proxy {
    /// Also makes it the cluster of the sandbox's own kubeconfig.
    pub fn before(sandbox: &mut Sandbox) -> Proxy {
        let client = trusting_client();
        let state = Arc::new(State { client, rule: Mutex::new(Box::new(|_| Reply::Forward)), log: Mutex::default() });
        let shared = state.clone();
        let handle = move |method, uri, headers, body| relay(shared.clone(), method, uri, headers, body);
        let proxy = Proxy { server: Server::start(axum::Router::new().fallback(handle)), state };
        proxy.issue(sandbox, "first-credential");
        sandbox.set("KUBECONFIG", sandbox.outside("kubeconfig"));
        proxy
    }

    /// Writes the sandbox's kubeconfig with this token.
    pub fn issue(&self, sandbox: &Sandbox, token: &str) {
        std::fs::write(sandbox.outside("kubeconfig"), kubeconfig(&self.server.url, token).to_string()).unwrap();
    }

    pub fn rule(&self, rule: impl FnMut(&Seen) -> Reply + Send + 'static) {
        *self.state.rule.lock().unwrap() = Box::new(rule);
    }

    pub fn lift(&self) {
        self.rule(|_| Reply::Forward);
    }

    /// The requests that have been dealt with since the last call.
    pub fn requests(&self) -> Vec<String> {
        std::mem::take(&mut self.state.log.lock().unwrap())
    }

    /// What was written since the last call, sorted, as `PATCH configmaps/a`.
    pub fn writes(&self) -> Vec<String> {
        let short = |line: &String| {
            let (method, path) = line.split('?').next()?.split_once(' ')?;
            let steps: Vec<_> = path.split('/').collect();
            (method != "GET" && !line.contains("dryRun"))
                .then(|| format!("{method} {}", steps[steps.len() - 2..].join("/")))
        };
        let writes: std::collections::BTreeSet<_> = self.requests().iter().filter_map(short).collect();
        writes.into_iter().collect()
    }

    pub fn wait_for(&self, start: &str, part: &str) {
        crate::support::eventually(&format!("ctl sends {start} {part}"), || {
            self.state.log.lock().unwrap().iter().any(|line| line.starts_with(start) && line.contains(part))
        });
    }
}

async fn relay(state: Arc<State>, method: Method, uri: Uri, headers: HeaderMap, body: Bytes) -> Response<Body> {
    let header = |name| headers.get(name).map_or("", |value| value.to_str().unwrap());
    let seen = Seen {
        line: format!("{method} {uri}"),
        token: header(header::AUTHORIZATION).trim_start_matches("Bearer ").into(),
        body: serde_json::from_slice(&body).unwrap_or_default(),
    };
    let reply = state.rule.lock().unwrap()(&seen);
    let (status, body) = match &reply {
        Reply::With(code, body) => (*code, Body::from(body.to_string())),
        _ => {
            let request = state.client.request(method, format!("{}{uri}", lab("LAB_KUBE_SERVER")));
            let request =
                request.bearer_auth(lab("LAB_KUBE_TOKEN")).header("content-type", header(header::CONTENT_TYPE));
            let answer = request.body(body).send().await.unwrap();
            (answer.status().as_u16(), Body::from_stream(answer.bytes_stream()))
        }
    };
    state.log.lock().unwrap().push(seen.line);
    if matches!(reply, Reply::Withheld) {
        std::future::pending::<()>().await;
    }
    Response::builder().status(status).body(body).unwrap()
}
