//! Why a request failed.

use crate::engine::Failure;

const THROTTLED: [&str; 5] =
    ["RequestLimitExceeded", "Throttling", "ThrottlingException", "RequestThrottled", "TooManyRequestsException"];
/// Besides the codes that end in `NotFound`.
const NOT_FOUND: [&str; 3] = ["NoSuchEntity", "ResourceNotFoundException", "InvalidAMIID.Unavailable"];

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
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        match error {
            Error::Unsent(failure) => failure,
            // A shortage in a zone comes as a server error, and lasts for hours.
            _ if error.code().starts_with("Insufficient") => Failure::Fatal(error.to_string()),
            _ if error.is_throttled() || error.is_in_doubt() => Failure::Transient(error.to_string()),
            _ => Failure::Fatal(error.to_string()),
        }
    }
}
