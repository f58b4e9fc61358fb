//! Sends requests, and repeats those that a busy server or a lost connection let down.

use std::sync::Arc;
use std::time::Duration;

use http::header::{CONTENT_LENGTH, CONTENT_TYPE, RETRY_AFTER};
use http::{Method, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::error::Refusal;
use super::{Api, Cause, Error, Link, Result, absent_if_not_found};
use crate::client::gcp::Credentials;
use crate::engine::{self, Context, Failure, Remote, Session, explain};

/// After these the step fails as transient, and the engine goes on until its deadline.
const MOST_TRIES: u32 = 8;
const LONGEST_RETRY_AFTER_IN_SECONDS: u64 = 60;
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(3600);

/// Compute carries out a request only once, however often it arrives with the same id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RequestId(String);

impl RequestId {
    /// A version 4 UUID.
    pub fn random() -> RequestId {
        let (a, b, c, d, e): (u32, u16, u16, u16, u64) = rand::random();
        RequestId(format!("{a:08x}-{b:04x}-4{:03x}-{:04x}-{:012x}", c >> 4, 0x8000 | (d >> 2), e >> 16))
    }
}

pub struct Request {
    method: Method,
    pub(super) link: Link,
    verb: Option<&'static str>,
    query: Vec<(&'static str, String)>,
    body: Option<Value>,
    upload: Option<Arc<[u8]>>,
    id: Option<RequestId>,
    is_repeatable: bool,
}

impl Request {
    pub fn new(method: Method, link: &Link) -> Request {
        let (verb, query, body, upload, id) = Default::default();
        Request { method, link: link.clone(), verb, query, body, upload, id, is_repeatable: true }
    }

    pub fn get(link: &Link) -> Request {
        Request::new(Method::GET, link)
    }

    pub fn post(link: &Link) -> Request {
        Request::new(Method::POST, link)
    }

    /// A custom method of a resource, such as `setTags`.
    pub fn verb(link: &Link, verb: &'static str) -> Request {
        Request { verb: Some(verb), ..Request::post(link) }
    }

    pub fn query(mut self, name: &'static str, value: impl Into<String>) -> Request {
        self.query.push((name, value.into()));
        self
    }

    pub fn body(self, body: Value) -> Request {
        Request { body: Some(body), ..self }
    }

    pub fn upload(self, bytes: Arc<[u8]>) -> Request {
        Request { upload: Some(bytes), ..self }
    }

    pub fn id(self, id: &RequestId) -> Request {
        Request { id: Some(id.clone()), ..self }
    }

    /// For a create that would make a second resource if it were sent again after a lost reply.
    pub fn once(self) -> Request {
        Request { is_repeatable: false, ..self }
    }
}

impl std::fmt::Display for Request {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.verb {
            Some(verb) => write!(f, "{verb} on {}", self.link),
            None => write!(f, "{} {}", self.method, self.link),
        }
    }
}

/// Pauses that grow, with jitter.
pub struct Pauses(Duration);

impl Pauses {
    const LONGEST: Duration = Duration::from_secs(5);

    pub fn new() -> Pauses {
        Pauses(Duration::from_millis(50))
    }

    pub async fn take(&mut self) {
        tokio::time::sleep(self.0.mul_f64(rand::random_range(0.75..1.25))).await;
        self.0 = (self.0 * 2).min(Pauses::LONGEST);
    }
}

#[derive(Clone)]
pub struct Client {
    pub session: Session,
    /// The operation that hears of progress. A workflow has none.
    pub operation: Option<Context>,
    pub credentials: engine::Result<Credentials>,
}

impl Client {
    pub fn progress(&self, message: impl Into<String>) {
        self.operation.as_ref().inspect(|operation| operation.progress(message));
    }

    pub async fn get(&self, link: &Link) -> Result<Value> {
        self.send(&Request::get(link)).await
    }

    pub async fn find(&self, link: &Link) -> Result<Option<Value>> {
        absent_if_not_found(self.get(link).await)
    }

    /// The items under `field` of every page.
    pub async fn list(&self, mut request: Request, field: &str) -> Result<Vec<Value>> {
        let (mut items, own_parameters) = (Vec::new(), request.query.len());
        loop {
            let page = self.send(&request).await?;
            items.extend(page[field].as_array().into_iter().flatten().cloned());
            let Some(token) = page["nextPageToken"].as_str().filter(|token| !token.is_empty()) else {
                return Ok(items);
            };
            request.query.truncate(own_parameters);
            request = request.query("pageToken", token);
        }
    }

    /// Sends a change, and waits for the operation that it starts, if any.
    pub async fn perform(&self, mut request: Request) -> Result<Value> {
        if request.link.api == Api::Compute {
            let id = request.id.take().unwrap_or_else(RequestId::random);
            request = request.query("requestId", id.0);
        }
        let reply = self.send(&request).await?;
        self.finish(&request, reply).await
    }

    pub async fn send(&self, request: &Request) -> Result<Value> {
        let (mut pauses, mut tries, mut is_in_doubt) = (Pauses::new(), 0, false);
        loop {
            tries += 1;
            let (error, asked_pause) = match self.exchange(request).await {
                Ok((status, _, reply)) if status.is_success() => return Ok(reply),
                Ok((status, asked_pause, reply)) => {
                    is_in_doubt |= status.is_server_error();
                    let refusal = Refusal::new(&request.to_string(), status.as_u16().into(), &reply["error"]);
                    (Error::Refused(Refusal { is_clean: !is_in_doubt, ..refusal }), asked_pause)
                }
                Err(failure) => {
                    is_in_doubt = true;
                    (failure.into(), Duration::ZERO)
                }
            };
            let may_repeat = tries < MOST_TRIES && (request.is_repeatable || !is_in_doubt);
            match &error {
                Error::Refused(Refusal { cause: Cause::Busy, message, .. })
                | Error::Other(Failure::Transient(message))
                    if may_repeat =>
                {
                    self.progress(format!("trying again: {message}"));
                }
                _ => return Err(error),
            }
            let pause = futures::future::join(pauses.take(), tokio::time::sleep(asked_pause));
            self.session.signals().stop.run_until_cancelled(pause).await.ok_or(Failure::Interrupted)?;
        }
    }

    /// The status, the pause that the server asks for, and the body.
    async fn exchange(&self, request: &Request) -> engine::Result<(StatusCode, Duration, Value)> {
        let lost = |error: reqwest::Error| {
            let message = format!("no answer to {request}: {}", explain(&error));
            if error.is_builder() { Failure::Fatal(message) } else { Failure::Transient(message) }
        };
        let http = match request.upload {
            Some(_) => Remote::builder().read_timeout(UPLOAD_TIMEOUT).build().map_err(lost)?,
            None => self.session.remote().client()?.clone(),
        };
        let mut builder = http.request(request.method.clone(), request.link.url(request.verb)?).query(&request.query);
        if request.link.api.emulator().is_none() {
            let credentials = self.credentials.as_ref().map_err(Failure::clone)?;
            builder = builder.bearer_auth(credentials.token(&self.session).await?);
            if let Some(project) = &credentials.quota_project_id {
                builder = builder.header("x-goog-user-project", project);
            }
        }
        let builder = match (&request.body, &request.upload) {
            (Some(body), _) => builder.json(body),
            (_, Some(bytes)) => builder.header(CONTENT_TYPE, "application/octet-stream").body(bytes.to_vec()),
            // Google answers 411 to a POST that states no length.
            _ if request.method == Method::POST => builder.header(CONTENT_LENGTH, 0),
            _ => builder,
        };
        let response = builder.send().await.map_err(lost)?;
        let status = response.status();
        let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse::<u64>().ok());
        let pause = Duration::from_secs(seconds.unwrap_or(0).min(LONGEST_RETRY_AFTER_IN_SECONDS));
        let bytes = response.bytes().await.map_err(lost)?;
        let reply = match serde_json::from_slice(&bytes) {
            Ok(fields) => fields,
            Err(_) if !status.is_success() || bytes.is_empty() && request.method != Method::GET => Default::default(),
            Err(why) => return Err(Failure::Fatal(format!("the answer to {request} is not Google's JSON: {why}"))),
        };
        Ok((status, pause, Value::Object(reply)))
    }
}
