//! Why a request failed.

use crate::engine::Failure;
use crate::sdk;

const THROTTLED: [&str; 5] =
    ["RequestLimitExceeded", "Throttling", "ThrottlingException", "RequestThrottled", "TooManyRequestsException"];
/// Besides the codes that end in `NotFound`.
const NOT_FOUND: [&str; 3] = ["NoSuchEntity", "ResourceNotFoundException", "InvalidAMIID.Unavailable"];

/// A request that AWS refused, that got no answer, or that was never sent.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{action} failed with {code}: {message}")]
    Answered { action: &'static str, status: u16, code: String, message: String },
    /// There is no telling whether the request arrived.
    #[error("{action} got no answer from {server}: {reason}")]
    Unanswered { action: &'static str, server: String, reason: String },
    #[error(transparent)]
    Unsent(#[from] Failure),
}

impl Error {
    pub fn code(&self) -> &str {
        if let Error::Answered { code, .. } = self { code } else { "" }
    }

    pub fn is_not_found(&self) -> bool {
        self.code().ends_with("NotFound") || NOT_FOUND.contains(&self.code())
    }

    pub fn is_throttled(&self) -> bool {
        THROTTLED.contains(&self.code()) || matches!(self, Error::Answered { status: 429, .. })
    }

    /// Whether the request may have had its effect all the same.
    pub fn is_in_doubt(&self) -> bool {
        matches!(self, Error::Unanswered { .. } | Error::Answered { status: 408 | 500.., .. }) && !self.is_throttled()
    }

    /// For a refusal that the caller knows the next attempt will get past.
    pub(crate) fn into_transient(self) -> sdk::Error {
        self.reported_as(Failure::Transient)
    }

    /// Keeps the server's words apart, as the cause.
    fn reported_as(self, failure: fn(String) -> Failure) -> sdk::Error {
        match self {
            Error::Answered { action, code, message, .. } => {
                sdk::Error::from(failure(format!("{action} failed with {code}"))).because(message)
            }
            Error::Unanswered { action, server, reason } => {
                sdk::Error::from(failure(format!("{action} got no answer from {server}"))).because(reason)
            }
            Error::Unsent(failure) => failure.into(),
        }
    }
}

impl From<Error> for sdk::Error {
    fn from(error: Error) -> sdk::Error {
        // A shortage in a zone comes as a server error, and lasts for hours.
        let is_shortage = error.code().starts_with("Insufficient");
        if !is_shortage && (error.is_throttled() || error.is_in_doubt()) {
            error.into_transient()
        } else {
            error.reported_as(Failure::Fatal)
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        sdk::Error::from(error).into()
    }
}
