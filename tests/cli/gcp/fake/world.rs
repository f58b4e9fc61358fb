//! The fake's state, its traps, and the slow operations that all its APIs share.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering};

use axum::http::{HeaderMap, Method, Uri};
use serde_json::{Value, json};

use super::{PROJECT, auth, compute, gke, services};

/// By API and resource name, such as `pubsub/projects/P/topics/T`.
pub type Resources = BTreeMap<String, Value>;
pub type Reply<T = Value> = Result<T, Refusal>;
pub type Effect = Box<dyn Fn(&mut Resources) -> Reply<()> + Send>;

const POLLS_TO_FINISH: u32 = 2;
/// A server may give fewer items than were asked for.
const LARGEST_PAGE: usize = 30;

#[derive(Clone)]
pub struct Refusal {
    pub status: u16,
    pub reason: &'static str,
    pub message: String,
}

pub fn refuse<T>(status: u16, reason: &'static str, message: impl Into<String>) -> Reply<T> {
    Err(Refusal { status, reason, message: message.into() })
}

pub fn require(is_so: bool, message: impl Into<String>) -> Reply<()> {
    if is_so { Ok(()) } else { refuse(400, "invalid", message) }
}

pub fn find<'a>(resources: &'a mut Resources, key: &str) -> Reply<&'a mut Value> {
    resources.get_mut(key).map_or_else(|| refuse(404, "notFound", format!("{key} was not found")), Ok)
}

pub fn add(resources: &mut Resources, key: &str, resource: Value) -> Reply {
    if resources.contains_key(key) {
        return refuse(409, "alreadyExists", format!("{key} already exists"));
    }
    resources.insert(key.into(), resource.clone());
    Ok(resource)
}

pub fn children(resources: &Resources, collection: &str) -> Vec<Value> {
    let is_child = |key: &String| key.rsplit_once('/').is_some_and(|(parent, _)| parent == collection);
    resources.iter().filter(|(key, _)| is_child(key)).map(|(_, one)| one.clone()).collect()
}

pub fn list(value: &Value) -> Vec<Value> {
    value.as_array().cloned().unwrap_or_default()
}

pub fn serial() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// Valid base64, and never the same twice.
pub fn fingerprint() -> Value {
    format!("{:08}", serial()).into()
}

/// As a JSON merge patch. Like Google, it keeps no empty list.
pub fn merge(resource: &mut Value, patch: &Value) {
    for (field, value) in patch.as_object().into_iter().flatten() {
        match value {
            Value::Object(_) if resource[field].is_object() => merge(&mut resource[field], value),
            _ if value.is_null() || *value == json!([]) => _ = resource.as_object_mut().unwrap().remove(field),
            _ => resource[field] = value.clone(),
        }
    }
}

pub enum Trap {
    Refuse(u16, &'static str),
    /// Refuses with a status, a reason and Google's own words.
    Say(u16, &'static str, &'static str),
    /// Starts an operation that ends with this code.
    FailOperation(&'static str),
    /// Does what is asked, and never answers.
    WithholdReply,
    /// Does what is asked, and answers 503.
    LoseReply,
    /// Someone else gets in first.
    Meddle(fn(&mut Resources)),
}

#[derive(Clone)]
pub struct Call {
    pub method: String,
    pub path: String,
    pub query: BTreeMap<String, String>,
    pub headers: HeaderMap,
    pub bytes: Vec<u8>,
    pub body: Value,
}

impl Call {
    pub fn new(method: &Method, uri: &Uri, headers: HeaderMap, bytes: &[u8]) -> Call {
        let query = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect();
        let body = serde_json::from_slice(bytes).unwrap_or_default();
        Call { method: method.to_string(), path: uri.path().into(), query, headers, bytes: bytes.into(), body }
    }

    pub fn matches(&self, method: &str, path_end: &str) -> bool {
        self.method == method && self.path.ends_with(path_end)
    }

    /// The API, and the path from the resource's name on.
    pub fn route(&self) -> (&'static str, &str) {
        let roots = [
            ("/compute/v1/", "compute"),
            ("/dns/v1/", "dns"),
            ("/upload/storage/v1/", "storage"),
            ("/storage/v1/", "storage"),
            ("/v2/", "logging"),
            ("/v3/", "monitoring"),
        ];
        let rooted = roots.into_iter().find_map(|(root, api)| Some((api, self.path.strip_prefix(root)?)));
        rooted.unwrap_or_else(|| {
            let api = match self.path.split('/').nth(4) {
                Some("topics" | "subscriptions") => "pubsub",
                Some("locations") => "container",
                Some("roles") => "iam",
                _ => "cloudresourcemanager",
            };
            (api, self.path.trim_start_matches("/v1/"))
        })
    }

    /// Up to `LARGEST_PAGE` items if a size is asked for. Otherwise one item a page, after an empty page.
    pub fn page(&self, field: &str, items: &[Value]) -> Value {
        let at: usize = self.query.get("pageToken").map_or(0, |token| token.parse().unwrap());
        let mut page = json!({});
        if self.query.contains_key("maxResults") || self.query.contains_key("pageSize") {
            let end = items.len().min(at + LARGEST_PAGE);
            merge(
                &mut page,
                &json!({field: items[at..end], "nextPageToken": (end < items.len()).then(|| end.to_string())}),
            );
            return page;
        }
        let item = at.checked_sub(1).and_then(|at| items.get(at)).map(|item| [item]);
        merge(&mut page, &json!({field: item, "nextPageToken": (at < items.len()).then(|| (at + 1).to_string())}));
        page
    }
}

pub struct Operation {
    /// The key of what it changes.
    pub target: String,
    pub request_id: Option<String>,
    pub outcome: Option<Reply<()>>,
    polls: u32,
    effect: Effect,
}

#[derive(Default)]
pub struct World {
    pub resources: Resources,
    pub operations: Vec<Operation>,
    pub token: String,
    pub cluster_server: (String, Vec<u8>),
    pub traps: Vec<(&'static str, &'static str, Trap)>,
    pub is_flaky: bool,
    pub forbidden: Option<Forbidden>,
    pub calls: Vec<Call>,
    /// Each request that an API took up, with its reply unless that was a refusal.
    pub answered: Vec<(Call, Option<Value>)>,
    doomed: Option<&'static str>,
}

impl World {
    pub fn new() -> World {
        let link = format!("https://www.googleapis.com/compute/v1/projects/{PROJECT}/global/networks/default");
        let network =
            json!({"kind": "compute#network", "name": "default", "autoCreateSubnetworks": true, "selfLink": link});
        let owner = json!({"role": "roles/owner", "members": ["user:owner@example.com"]});
        let resources = [
            (format!("compute/projects/{PROJECT}/global/networks/default"), network),
            (
                format!("cloudresourcemanager/projects/{PROJECT}"),
                json!({"projectId": PROJECT, "lifecycleState": "ACTIVE"}),
            ),
            (format!("policy/projects/{PROJECT}"), json!({"version": 1, "etag": "AAAA", "bindings": [owner]})),
        ];
        let cluster_server = ("127.0.0.1:1".into(), b"no authority".into());
        World {
            resources: resources.into(),
            token: "ya29.token-of-the-fake".into(),
            cluster_server,
            ..World::default()
        }
    }

    /// `None` is a reply that never comes.
    pub fn receive(&mut self, call: Call) -> Option<(u16, Value)> {
        self.calls.push(call.clone());
        let sprung = self.traps.iter().position(|(method, path_end, _)| call.matches(method, path_end));
        let trap = sprung.map(|at| self.traps.remove(at).2);
        let weather = [(429, "rateLimitExceeded"), (503, "backendError")].get(self.calls.len() % 7).copied();
        let refusal = match trap {
            Some(Trap::Refuse(status, reason) | Trap::Say(status, reason, _)) => Some((status, reason)),
            _ if self.forbidden.is_some_and(|(_, picks)| picks(&call)) => {
                self.forbidden.map(|(status, _)| (status, "no"))
            }
            _ => weather.filter(|_| self.is_flaky && trap.is_none()),
        };
        match trap {
            Some(Trap::FailOperation(code)) => self.doomed = Some(code),
            Some(Trap::Meddle(change)) => change(&mut self.resources),
            _ => {}
        }
        let reply = match refusal {
            Some((status, reason)) => {
                refuse(status, reason, if let Some(Trap::Say(.., words)) = trap { words } else { "the test says so" })
            }
            None if call.path.ends_with("/token") => return Some(auth::exchange(&call, &self.token)),
            None if call.path.ends_with(":generateAccessToken") => return Some(auth::impersonate(&call, &self.token)),
            None => self.answer(&call),
        };
        let reply = match trap {
            Some(Trap::WithholdReply) => return None,
            Some(Trap::LoseReply) => refuse(503, "backendError", "the reply was lost"),
            _ => reply,
        };
        Some(match reply {
            Ok(body) => (200, body),
            Err(Refusal { status, reason, message }) => {
                let errors = json!([{"reason": reason, "message": message}]);
                (status, json!({"error": {"code": status, "message": message, "errors": errors}}))
            }
        })
    }

    fn answer(&mut self, call: &Call) -> Reply {
        if call.headers.get("authorization").is_none_or(|given| *given != format!("Bearer {}", self.token)) {
            return refuse(401, "authError", "invalid credentials");
        }
        if call.method == "POST" && !call.headers.contains_key("content-length") {
            return refuse(411, "lengthRequired", "a POST needs a length");
        }
        let reply = match call.route() {
            ("compute", path) => compute::answer(self, call, path),
            ("container", path) => gke::answer(self, call, path),
            (api, path) => services::answer(self, call, api, path),
        };
        self.answered.push((call.clone(), reply.as_ref().ok().cloned()));
        reply
    }

    /// Refuses at once what is bound to fail. Otherwise nothing happens until the operation has been polled enough.
    pub fn begin(&mut self, call: &Call, target: &str, effect: Effect) -> Reply<usize> {
        effect(&mut self.resources.clone())?;
        let effect = match self.doomed.take() {
            Some(code) => Box::new(move |_: &mut Resources| refuse(503, code, "the operation failed")),
            None => effect,
        };
        let request_id = call.query.get("requestId").cloned();
        self.operations.push(Operation { target: target.into(), request_id, outcome: None, polls: 0, effect });
        Ok(self.operations.len() - 1)
    }

    pub fn poll(&mut self, at: usize) {
        let operation = &mut self.operations[at];
        operation.polls += 1;
        if operation.polls >= POLLS_TO_FINISH && operation.outcome.is_none() {
            operation.outcome = Some((operation.effect)(&mut self.resources));
        }
    }

    /// Whether an operation on `target` is still running. Asking lets time pass for it.
    pub fn is_busy(&mut self, target: &str) -> bool {
        let running = self.operations.iter().position(|one| one.outcome.is_none() && one.target == target);
        running.inspect(|at| self.poll(*at)).is_some()
    }

    pub fn finish_everything(&mut self) {
        for at in 0..self.operations.len() {
            (0..POLLS_TO_FINISH).for_each(|_| self.poll(at));
        }
    }
}

/// Operations are named `operation-INDEX`.
pub fn index_of(name: &str) -> usize {
    name.rsplit('-').next().unwrap().parse().unwrap()
}

/// An HTTP status, and the calls that get it.
type Forbidden = (u16, fn(&Call) -> bool);
