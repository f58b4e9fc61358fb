//! Google's refusals, and what to do about each.

use serde_json::Value;

use crate::engine::Failure;

pub type Result<T = ()> = std::result::Result<T, Error>;

pub enum Error {
    Refused(Refusal),
    /// Google gave no verdict, so a change may or may not have been made.
    Other(Failure),
}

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
    Other,
}

pub struct Refusal {
    pub cause: Cause,
    pub message: String,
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
    /// `error` is that field of a reply or of an operation; `action` says what was asked.
    pub(super) fn new(action: &str, status: u64, error: &Value) -> Refusal {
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
        let cause = match (REASONS.iter().find(|(reason, _)| has(reason)), status) {
            _ if is_exhausted => Cause::Other,
            (Some((_, cause)), _) => *cause,
            (_, 429 | 500 | 502 | 503 | 504) => Cause::Busy,
            (_, 403) if says("per minute") => Cause::Busy,
            (_, 400) if says("operation") && (says("in progress") || has("failedprecondition")) => Cause::Busy,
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
        let advice = if is_exhausted { "; try another zone" } else { "" };
        let message = format!("Google refused {action}: {said}{codes}{advice}");
        Refusal { cause, message, is_clean: false, is_final: false }
    }
}

impl Error {
    pub fn fatal(message: impl Into<String>) -> Error {
        Error::Other(Failure::Fatal(message.into()))
    }

    pub fn is(&self, cause: Cause) -> bool {
        matches!(self, Error::Refused(refusal) if refusal.cause == cause)
    }
}

pub fn absent_if_not_found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is(Cause::NotFound) => Ok(None),
        result => result.map(Some),
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Error::Other(failure)
    }
}

/// Every step reads before it writes, so running it again is how a stale fingerprint is renewed.
impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(Refusal { cause: Cause::Busy | Cause::Stale, message, .. }) => Failure::Transient(message),
            Error::Refused(refusal) => Failure::Fatal(refusal.message),
            Error::Other(failure) => failure,
        }
    }
}
