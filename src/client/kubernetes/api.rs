//! Requests to an API server, and what each way of failing means.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::FutureExt;
use http::{Method, Request, StatusCode, header};
use kube::client::AuthError;
use kube::core::Status;
use kube::core::response::StatusCause;
use serde_json::Value;

use super::transport::{self, Transport};
use super::{Address, Cluster};
use crate::engine::{Failure, explain};
use crate::sdk::encoding::{escape, json_for_yaml};
use crate::sdk::{Error, Result};

/// Longer than an admission webhook may take.
const REPLY_TIMEOUT: Duration = Duration::from_secs(35);
const LONGEST_RETRY_AFTER: u64 = 10;

/// A failed request: what the server said, if it said anything, and how the operation fails by it.
#[derive(Debug)]
pub struct ApiError {
    status: Option<Box<Status>>,
    error: Error,
}

impl ApiError {
    pub fn code(&self) -> Option<u16> {
        self.status.as_ref().map(|status| status.code)
    }

    pub fn message(&self) -> &str {
        self.status.as_ref().map_or("", |status| &status.message)
    }

    pub fn causes(&self) -> &[StatusCause] {
        self.status.as_ref().and_then(|status| status.details.as_ref()).map_or(&[], |details| &details.causes)
    }

    /// The resource, in the plural, of which a named object was not found. A path that is not served gives none.
    pub fn missing(&self) -> Option<&str> {
        let details = self.status.as_ref().filter(|status| status.code == 404)?.details.as_ref()?;
        (!details.name.is_empty()).then_some(details.kind.as_str())
    }

    /// Whether the server is known not to have carried the request out.
    pub fn is_refusal(&self) -> bool {
        self.status.is_some() && matches!(self.error.failure, Failure::Fatal(_))
    }

    /// Whether another manager has a field. Any other 409 is a race, such as for a quota, and passes.
    pub(crate) fn is_field_conflict(&self) -> bool {
        self.status.as_deref().is_some_and(is_field_conflict)
    }

    /// Whether the object does not fit its kind's schema.
    pub(crate) fn is_malformed(&self) -> bool {
        is_malformed(self.message())
    }

    /// Says what was being done, as in `cannot apply Service shop/web`.
    pub(crate) fn cannot(self, verb: &str, what: &dyn std::fmt::Display) -> Error {
        let message = format!("cannot {verb} {what}");
        let error = match self.error.failure {
            Failure::Transient(_) => Error::transient(message),
            _ => Error::fatal(message),
        };
        let mut cause = self.error;
        let advice = cause.advice.take();
        Error { advice, ..error.because(cause) }
    }
}

fn is_field_conflict(status: &Status) -> bool {
    status.details.iter().flat_map(|details| &details.causes).any(|cause| cause.reason == "FieldManagerConflict")
}

/// Server-side apply reports a field that the schema lacks as an error of the server's own.
fn is_malformed(said: &str) -> bool {
    ["typed patch", "decoding patch"].iter().any(|sign| said.contains(sign))
}

impl From<ApiError> for Error {
    fn from(failed: ApiError) -> Error {
        failed.error
    }
}

impl From<ApiError> for Failure {
    fn from(failed: ApiError) -> Failure {
        failed.error.into()
    }
}

/// A client of one API server, with one credential.
#[derive(Clone)]
pub(super) struct Api {
    pub client: kube::Client,
    pub server: String,
    proxy: Option<url::Url>,
    /// Whether a rejected credential is worth making again.
    pub may_renew: bool,
    was_rejected: Arc<AtomicBool>,
}

impl Api {
    /// `cluster` and `user` are those sections of a kubeconfig.
    pub async fn new(server: String, cluster: Value, user: Value) -> Result<Api> {
        let address = server.clone();
        let built = tokio::task::spawn_blocking(move || transport::build(&address, &cluster, &user));
        let Transport { client, proxy } = built
            .await
            .unwrap_or_else(|error| Err(error.to_string()))
            .map_err(|why| Error::fatal(format!("cannot use the client configuration for {server}")).because(why))?;
        Ok(Api { client, server, proxy, may_renew: false, was_rejected: Arc::default() })
    }

    pub fn was_rejected(&self) -> bool {
        self.was_rejected.load(Ordering::Relaxed)
    }

    pub async fn get(&self, path: &str) -> Result<Value, ApiError> {
        Ok(self.send(Method::GET, path, None).await?.1)
    }

    /// With its `managedFields`. `None` if there is no such object.
    pub async fn get_whole(&self, path: &str) -> Result<Option<Value>, ApiError> {
        match self.exchange(Method::GET, path, None).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            answered => self.parse(&answered?.1).map(Some),
        }
    }

    async fn send(&self, method: Method, path: &str, body: Option<&Value>) -> Result<(StatusCode, Value), ApiError> {
        let (code, bytes) = self.exchange(method, path, body).await?;
        let mut answer = self.parse(&bytes)?;
        drop_managed_fields(&mut answer);
        Ok((code, answer))
    }

    fn parse(&self, bytes: &[u8]) -> Result<Value, ApiError> {
        serde_json::from_slice(bytes).ok().filter(Value::is_object).ok_or_else(|| {
            let error = Error::fatal(format!("{} does not answer as a Kubernetes API server does", self.server));
            ApiError { status: None, error }
        })
    }

    /// A `PATCH` is a server-side apply.
    pub async fn exchange(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<(StatusCode, Vec<u8>), ApiError> {
        let media = if method == Method::PATCH { "application/apply-patch+yaml" } else { "application/json" };
        self.exchange_as(media, method, path, body).await
    }

    async fn exchange_as(
        &self,
        media: &str,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<(StatusCode, Vec<u8>), ApiError> {
        tracing::debug!("{method} {}{path}", self.server);
        let request = Request::builder().method(method).uri(path).header(header::CONTENT_TYPE, media);
        // An apply is read as YAML.
        let request = request.body(body.map(json_for_yaml).unwrap_or_default().into_bytes().into());
        let exchange = async {
            let (head, body) = self.client.send(request.map_err(kube::Error::HttpError)?).await?.into_parts();
            Ok::<_, kube::Error>((head, body.collect_bytes().await?))
        };
        let (head, bytes) = match tokio::time::timeout(REPLY_TIMEOUT, exchange).boxed().await {
            Ok(answered) => answered.map_err(|error| self.unanswered(&describe(&error)))?,
            Err(_) => return Err(self.unanswered(&format!("no answer within {}s", REPLY_TIMEOUT.as_secs()))),
        };
        if head.status.is_success() {
            return Ok((head.status, bytes.into()));
        }
        if let Some(seconds) = head.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok())
        {
            tokio::time::sleep(Duration::from_secs(LONGEST_RETRY_AFTER.min(seconds))).await;
        }
        let plain = || Status::failure(&format!("{:.200}", String::from_utf8_lossy(&bytes).trim()), "");
        Err(self.refused(head.status, serde_json::from_slice(&bytes).unwrap_or_else(|_| plain())))
    }

    /// For a request that the library has sent.
    pub fn failed(&self, error: kube::Error) -> ApiError {
        match error {
            kube::Error::Api(status) => {
                self.refused(StatusCode::from_u16(status.code).unwrap_or(StatusCode::BAD_GATEWAY), *status)
            }
            other => self.unanswered(&describe(&other)),
        }
    }

    pub fn unanswered(&self, why: &str) -> ApiError {
        let server = &self.server;
        let through = self.proxy.as_ref().map(|proxy| format!(" through the proxy {proxy}")).unwrap_or_default();
        let error = if ["certificate", "Certificate", "UnknownCA"].iter().any(|sign| why.contains(sign)) {
            Error::fatal(format!("cannot set up TLS with {server}")).because(why).advise(
                "the server's certificate must come from the authority in the client configuration, be X.509 v3, and \
                 list the host among its alternative names",
            )
        } else if ["auth provider", "corrupt message", "proxy authentication"].iter().any(|sign| why.contains(sign)) {
            Error::fatal(format!("cannot connect to {server}{through}")).because(why)
        } else {
            Error::transient(format!("cannot reach the cluster at {server}{through}")).because(why)
        };
        ApiError { status: None, error }
    }

    fn refused(&self, code: StatusCode, status: Status) -> ApiError {
        let (server, said) = (&self.server, &status.message);
        let error = match code.as_u16() {
            401 => {
                self.was_rejected.store(true, Ordering::Relaxed);
                let message = format!("{server} rejected the credential ({code})");
                let error = if self.may_renew { Error::transient(message) } else { Error::fatal(message) };
                error.because("it is wrong or has expired")
            }
            429 => Error::transient(format!("{server} is limiting requests ({code})")).because(said),
            409 if !is_field_conflict(&status) => Error::transient(format!("{said} ({code})")),
            403 if said.contains("status unknown for quota") => Error::transient(format!("{said} ({code})")),
            // What comes before the field at fault only repeats which object it is.
            _ if is_malformed(said) => Error::fatal(said.split_once("): ").map_or(said.as_str(), |(_, field)| field)),
            408 | 500.. => Error::transient(format!("{server} failed ({code})")).because(said),
            _ => Error::fatal(format!("{said} ({code})")),
        };
        ApiError { status: Some(status.with_code(code.as_u16()).boxed()), error }
    }
}

/// They are bulky, and only `managers.rs` reads them.
pub(super) fn drop_managed_fields(object: &mut Value) {
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.shift_remove("managedFields");
    }
}

pub(super) fn describe(error: &kube::Error) -> String {
    let mut chain = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    match chain.clone().find_map(|error| error.downcast_ref()) {
        // What it wrote to stdout may be a credential.
        Some(AuthError::AuthExecRun { cmd, out }) => {
            format!("the auth provider `{cmd}` failed ({}) {}", out.status, String::from_utf8_lossy(&out.stderr).trim())
        }
        _ => chain.nth(1).map_or_else(|| error.to_string(), explain),
    }
}

/// How a server-side apply is made.
#[derive(Clone, Copy)]
pub struct Apply<'a> {
    pub manager: &'a str,
    /// Takes fields from other managers, where otherwise that is a conflict.
    pub force: bool,
    pub dry_run: bool,
}

/// What a server-side apply returned.
pub struct Applied {
    pub object: Arc<Value>,
    pub is_new: bool,
}

impl Cluster {
    pub async fn send(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Value, ApiError> {
        Ok(self.api().send(method, path, body).await?.1)
    }

    /// The object as the server has it now, or `None` if there is none.
    pub(crate) async fn read(&self, address: &Address) -> Result<Option<Arc<Value>>> {
        match self.api().get(&address.path()).await {
            Ok(object) => Ok(Some(object.into())),
            Err(error) if error.code() == Some(404) => Ok(None),
            Err(error) => Err(error.cannot("read", address)),
        }
    }

    pub async fn apply(&self, address: &Address, manifest: &Value, how: Apply<'_>) -> Result<Applied, ApiError> {
        let force = if how.force { "&force=true" } else { "" };
        let dry_run = if how.dry_run { "&dryRun=All" } else { "" };
        let path = format!("{}?fieldManager={}{force}{dry_run}", address.path(), escape(how.manager));
        let (code, object) = self.api().send(Method::PATCH, &path, Some(manifest)).await?;
        Ok(Applied { object: object.into(), is_new: code == StatusCode::CREATED })
    }

    /// Sends a JSON merge patch.
    pub(crate) async fn merge(&self, address: &Address, patch: &Value, manager: &str) -> Result<Value, ApiError> {
        let path = format!("{}?fieldManager={}", address.path(), escape(manager));
        let (_, bytes) =
            self.api().exchange_as("application/merge-patch+json", Method::PATCH, &path, Some(patch)).await?;
        let mut object = self.api().parse(&bytes)?;
        drop_managed_fields(&mut object);
        Ok(object)
    }

    /// The objects of the same kind and namespace as `like`, past the watch cache. None, if they cannot be listed.
    pub(super) async fn list_now(&self, like: &Address, field_selector: &str) -> Vec<Value> {
        let listed = self.api().get(&format!("{}?fieldSelector={}", like.collection(), escape(field_selector))).await;
        listed
            .ok()
            .and_then(|mut listed| listed.get_mut("items")?.as_array_mut().map(std::mem::take))
            .unwrap_or_default()
    }

    /// What the object would be if `manager` applied this manifest by force.
    pub(crate) async fn preview_apply(&self, address: &Address, manifest: &Value, manager: &str) -> Result<Value> {
        let applied = self.apply(address, manifest, Apply { manager, force: true, dry_run: true }).await;
        Ok(Arc::unwrap_or_clone(applied.map_err(|error| error.cannot("apply", address))?.object))
    }
}
