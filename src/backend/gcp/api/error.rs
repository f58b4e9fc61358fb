//! Google's refusals, and what to do about each.

use serde_json::Value;

use super::Request;
use crate::engine::Failure;
use crate::sdk::Error;

/// For a caller that acts on why Google refused. For any other, `?` makes an `sdk::Error` of it.
pub type ApiResult<T> = Result<T, ApiError>;

/// How a request failed.
pub enum ApiError {
    Refused(Refusal),
    /// Google gave no verdict, so a change may or may not have been made.
    Other(Error),
}

/// The reasons for a refusal that ctl tells apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    NotFound,
    Exists,
    Forbidden,
    InUse,
    /// A fingerprint or an etag is out of date.
    Stale,
    /// A rate limit, a resource that is not ready, or a server's trouble.
    Busy,
    /// A role or an account that Google does not know, which is so for a while after it is made.
    TooNew,
    Other,
}

/// Google's answer that it did not do what was asked.
pub struct Refusal {
    pub cause: Cause,
    /// What was asked.
    action: String,
    /// Google's own words, with its codes.
    explanation: String,
    advice: Option<&'static str>,
    /// Whether nothing can have come of the request. Not so after a lost reply, nor for an operation that began.
    pub is_clean: bool,
    /// It ended an operation, so the request's id is spent.
    pub is_final: bool,
}

/// Reasons in lower case without `_`, since replies and operations spell them differently.
const REASONS: &[(&str, Cause)] = &[
    ("resourceinusebyanotherresource", Cause::InUse),
    ("conditionnotmet", Cause::Stale),
    ("aborted", Cause::Stale),
    ("ratelimitexceeded", Cause::Busy),
    ("userratelimitexceeded", Cause::Busy),
    ("resourceoperationrateexceeded", Cause::Busy),
    ("resourcenotready", Cause::Busy),
    ("clusteralreadyhasoperation", Cause::Busy),
    ("resourcealreadyexists", Cause::Exists),
    ("resourcenotfound", Cause::NotFound),
];

impl Refusal {
    /// `error` is that field of a reply or of an operation.
    pub(super) fn new(request: &Request, status: u64, error: &Value) -> Refusal {
        let details = ["errors", "details"].into_iter().filter_map(|list| error[list].as_array()).flatten();
        let parts: Vec<_> = details.chain([error]).collect();
        let texts = |keys: &[&str]| -> indexmap::IndexSet<&str> {
            parts.iter().flat_map(|part| keys.iter().filter_map(|key| part[*key].as_str())).collect()
        };
        let reasons = texts(&["reason", "code", "status"]);
        let said = Vec::from_iter(texts(&["message"])).join("; ");
        let has = |wanted: &str| reasons.iter().any(|reason| reason.to_lowercase().replace('_', "") == wanted);
        let says = |words: &str| said.to_lowercase().contains(words);
        let is_exhausted = reasons.iter().any(|reason| reason.starts_with("ZONE_RESOURCE_POOL_EXHAUSTED"));
        let is_of_pool = request.path.name() == "nodePools" || request.path.after("nodePools").is_some();
        let cause = match (REASONS.iter().find(|(reason, _)| has(reason)), status) {
            _ if is_exhausted => Cause::Other,
            (Some((_, cause)), _) => *cause,
            (_, 429 | 500 | 502 | 503 | 504) => Cause::Busy,
            (_, 403) if says("per minute") => Cause::Busy,
            (_, 400) if says("operation") && (says("in progress") || has("failedprecondition")) => Cause::Busy,
            (_, 400) if says("currently being created, deleted, updated or repaired") => Cause::Busy,
            // GKE has many words for a cluster that is not ready for a change to its pools.
            _ if has("failedprecondition") && is_of_pool => Cause::Busy,
            (_, 400) if says("does not exist") && (says("role (") || says("service account")) => Cause::TooNew,
            (_, 403) => Cause::Forbidden,
            // A proxy's own page says nothing about the resource.
            (_, 404) if error.is_object() => Cause::NotFound,
            (_, 409) => Cause::Exists,
            (_, 412) => Cause::Stale,
            _ => Cause::Other,
        };
        let codes =
            (status > 0).then(|| status.to_string()).into_iter().chain(reasons.first().map(ToString::to_string));
        let codes = codes.collect::<Vec<_>>().join(" ");
        let codes = if codes.is_empty() { codes } else { format!(" ({codes})") };
        let said = if said.is_empty() { "it gave no reason" } else { &said };
        Refusal {
            cause,
            action: request.to_string(),
            explanation: format!("{said}{codes}"),
            advice: is_exhausted.then_some("try another zone"),
            is_clean: false,
            is_final: false,
        }
    }

    /// `failure` decides whether the step is tried again, as `Failure::Transient` does.
    pub fn to_error(&self, failure: fn(String) -> Failure) -> Error {
        let error = Error::from(failure(format!("Google refused {}", self.action))).because(&self.explanation);
        match self.advice {
            Some(advice) => error.advise(advice),
            None => error,
        }
    }
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.to_error(Failure::Fatal).fmt(f)
    }
}

impl ApiError {
    pub fn is(&self, cause: Cause) -> bool {
        matches!(self, ApiError::Refused(refusal) if refusal.cause == cause)
    }

    /// For the failure of a further request, which is no verdict on the change that the caller asked for.
    pub fn without_verdict(self) -> ApiError {
        ApiError::Other(self.into())
    }
}

pub fn absent_if_not_found<T>(result: ApiResult<T>) -> ApiResult<Option<T>> {
    match result {
        Err(error) if error.is(Cause::NotFound) => Ok(None),
        result => result.map(Some),
    }
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        ApiError::Other(error)
    }
}

impl From<Failure> for ApiError {
    fn from(failure: Failure) -> Self {
        ApiError::Other(failure.into())
    }
}

/// Every step reads before it writes, so running it again is how a stale fingerprint is renewed.
impl From<ApiError> for Error {
    fn from(error: ApiError) -> Self {
        match error {
            ApiError::Refused(refusal) => match refusal.cause {
                Cause::Busy | Cause::Stale => refusal.to_error(Failure::Transient),
                _ => refusal.to_error(Failure::Fatal),
            },
            ApiError::Other(error) => error,
        }
    }
}
