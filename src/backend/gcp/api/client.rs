//! Sends requests, and repeats those that a busy server or a lost connection let down.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, RETRY_AFTER};
use http::{Method, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::error::Refusal;
use super::{Api, ApiError, ApiResult, Cause, ResourcePath, absent_if_not_found};
use crate::client::gcp::{Credentials, send_logged};
use crate::engine::{Context, Failure, Remote, Session, explain};
use crate::sdk::wait::{Backoff, Interval};
use crate::sdk::{Error, Result};
use crate::state::tls::Authorities;

/// The pauses between two polls, and between two tries of one request.
pub const INTERVAL: Interval = Interval::millis(50, 5000);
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

/// One call of Google's REST API, which can be sent more than once.
pub struct Request {
    method: Method,
    pub(super) path: ResourcePath,
    verb: Option<&'static str>,
    query: Vec<(&'static str, String)>,
    body: Option<Value>,
    upload: Option<Arc<[u8]>>,
    id: Option<RequestId>,
    is_repeatable: bool,
}

impl Request {
    pub fn new(method: Method, path: &ResourcePath) -> Request {
        Request {
            method,
            path: path.clone(),
            verb: None,
            query: vec![],
            body: None,
            upload: None,
            id: None,
            is_repeatable: true,
        }
    }

    pub fn get(path: &ResourcePath) -> Request {
        Request::new(Method::GET, path)
    }

    pub fn post(path: &ResourcePath) -> Request {
        Request::new(Method::POST, path)
    }

    /// A custom method of a resource, such as `setTags`.
    pub fn verb(path: &ResourcePath, verb: &'static str) -> Request {
        Request { verb: Some(verb), ..Request::post(path) }
    }

    /// For a custom method that is not a POST.
    pub fn by(self, method: Method) -> Request {
        Request { method, ..self }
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

    /// Only Compute takes an id, and not for a global resource's labels. A change that was given none gets a new one.
    pub(super) fn with_id_in_query(mut self) -> Request {
        if self.path.api != Api::Compute || self.verb == Some("setLabels") && self.path.up(2).name() == "global" {
            return self;
        }
        let id = self.id.take().unwrap_or_else(RequestId::random);
        self.query("requestId", id.0)
    }
}

impl std::fmt::Display for Request {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.verb {
            Some(verb) => write!(f, "{verb} on {}", self.path),
            None => write!(f, "{} {}", self.method, self.path),
        }
    }
}

/// What came back for one try of a request.
struct Reply {
    status: StatusCode,
    /// The pause that the server asks for before another try.
    retry_after: Duration,
    body: Value,
}

/// Calls Google with one node's credentials.
#[derive(Clone)]
pub struct Client {
    pub session: Session,
    /// The operation that hears of progress. A workflow has none.
    pub operation: Option<Context>,
    pub credentials: Result<Credentials>,
}

impl Client {
    pub async fn get(&self, path: &ResourcePath) -> ApiResult<Value> {
        self.send(&Request::get(path)).await
    }

    pub async fn find(&self, path: &ResourcePath) -> ApiResult<Option<Value>> {
        absent_if_not_found(self.get(path).await)
    }

    /// The items under `field` of every page.
    pub async fn list(&self, mut request: Request, field: &str) -> ApiResult<Vec<Value>> {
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

    pub async fn send(&self, request: &Request) -> ApiResult<Value> {
        let mut backoff = Backoff::new(INTERVAL);
        let mut tries = 0;
        // Whether an earlier try may have been carried out.
        let mut is_in_doubt = false;
        loop {
            tries += 1;
            let (error, retry_after) = match self.exchange(request).boxed().await {
                Ok(reply) if reply.status.is_success() => return Ok(reply.body),
                Ok(Reply { status, retry_after, body }) => {
                    is_in_doubt |= status.is_server_error();
                    let mut refusal = Refusal::new(request, status.as_u16().into(), &body["error"]);
                    refusal.is_clean = !is_in_doubt;
                    (ApiError::Refused(refusal), retry_after)
                }
                Err(error) => {
                    is_in_doubt = true;
                    (error.into(), Duration::ZERO)
                }
            };
            let may_pass = match &error {
                ApiError::Refused(refusal) => refusal.cause == Cause::Busy,
                ApiError::Other(error) => matches!(error.failure, Failure::Transient(_)),
            };
            let may_repeat = tries < MOST_TRIES && (request.is_repeatable || !is_in_doubt);
            if !may_pass || !may_repeat {
                return Err(error);
            }
            if let Some(operation) = &self.operation {
                operation.progress(format!("trying again: {}", Error::from(error)));
            }
            let pause = backoff.pause_at_least(retry_after);
            self.session.signals().stop.run_until_cancelled(pause).await.ok_or_else(Error::interrupted)?;
        }
    }

    async fn exchange(&self, request: &Request) -> Result<Reply> {
        let lost = |error: reqwest::Error| {
            let message = format!("no answer to {request}");
            let lost = if error.is_builder() { Error::fatal(message) } else { Error::transient(message) };
            lost.because(explain(&error))
        };
        let http = match request.upload {
            Some(_) => Remote::trusting(Authorities::SystemAnd(Vec::new()), None)
                .map_err(crate::engine::Failure::Fatal)?
                .read_timeout(UPLOAD_TIMEOUT)
                .build()
                .map_err(lost)?,
            None => self.session.remote().client()?.clone(),
        };
        let mut builder = http.request(request.method.clone(), request.path.url(request.verb)?).query(&request.query);
        if request.path.api.emulator().is_none() {
            let credentials = self.credentials.as_ref().map_err(Error::clone)?;
            builder = builder.bearer_auth(credentials.cached_token(&self.session).await?);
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
        let response = send_logged(builder).await.map_err(lost)?;
        let status = response.status();
        let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse::<u64>().ok());
        let retry_after = Duration::from_secs(seconds.unwrap_or(0).min(LONGEST_RETRY_AFTER_IN_SECONDS));
        let bytes = response.bytes().await.map_err(lost)?;
        let fields = match serde_json::from_slice(&bytes) {
            Ok(fields) => fields,
            Err(_) if !status.is_success() || bytes.is_empty() && request.method != Method::GET => Default::default(),
            Err(why) => return Err(Error::fatal(format!("the answer to {request} is not Google's JSON")).because(why)),
        };
        Ok(Reply { status, retry_after, body: Value::Object(fields) })
    }
}
