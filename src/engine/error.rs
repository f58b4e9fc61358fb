//! How an attempt at an operation fails.

use std::fmt;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::state;
use crate::topology::EvalError;

/// What the engine's functions give.
pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

/// How an attempt failed, which decides whether there is another.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    /// Never retried.
    #[error("{0}")]
    Fatal(String),
    /// Retried only if `max_retries` or `--retries` says so, as for a script's non-zero exit.
    #[error("{0}")]
    Failed(String),
    /// A lost connection or a busy server: retried with back-off until the deadline.
    #[error("{0}")]
    Transient(String),
    /// The operation asks to be run again, up to its `max_retries`.
    #[error("{message}")]
    Retry { message: String, after: Option<Duration> },
    #[error("interrupted")]
    Interrupted,
}

impl Failure {
    /// For a loss of data that is found only once the run has begun.
    pub fn needs_consent(losses: &[String]) -> Failure {
        Error::needs_consent(losses).into()
    }

    fn with_message(self, message: String) -> Failure {
        match self {
            Failure::Fatal(_) => Failure::Fatal(message),
            Failure::Failed(_) => Failure::Failed(message),
            Failure::Transient(_) => Failure::Transient(message),
            Failure::Retry { after, .. } => Failure::Retry { message, after },
            Failure::Interrupted => Failure::Interrupted,
        }
    }
}

/// A failure with its cause and its advice kept apart, so that each can be shown in its place.
/// On one line it reads `message: cause; advice`.
#[derive(Clone, Debug)]
pub struct Error {
    /// Its message says what could not be done.
    pub(crate) failure: Failure,
    /// Why not, in the words of the server or program.
    pub(crate) cause: Option<String>,
    /// What the user can do about it.
    pub(crate) advice: Option<String>,
    pub(crate) place: Option<Box<Place>>,
}

/// Where the user has made a mistake.
#[derive(Clone, Debug)]
pub(crate) enum Place {
    /// A file, and a line of it from 1.
    Line(String, usize),
    /// A key or a text among the node's properties or inputs.
    Word(String),
}

impl Error {
    pub(crate) fn fatal(message: impl Into<String>) -> Error {
        Failure::Fatal(message.into()).into()
    }

    pub(crate) fn failed(message: impl Into<String>) -> Error {
        Failure::Failed(message.into()).into()
    }

    pub(crate) fn transient(message: impl Into<String>) -> Error {
        Failure::Transient(message.into()).into()
    }

    pub(crate) fn interrupted() -> Error {
        Failure::Interrupted.into()
    }

    /// For a loss of data that is found only once the run has begun.
    pub(crate) fn needs_consent(losses: &[String]) -> Error {
        Error::fatal(format!("this change would destroy {}", losses.join(", ")))
            .advise("run again with `--yes` to allow that")
    }

    pub(crate) fn because(self, cause: impl fmt::Display) -> Error {
        Error { cause: Some(cause.to_string()), ..self }
    }

    pub(crate) fn advise(self, advice: impl Into<String>) -> Error {
        Error { advice: Some(advice.into()), ..self }
    }

    pub(crate) fn at_line(self, file: &str, line: usize) -> Error {
        Error { place: Some(Place::Line(file.into(), line).into()), ..self }
    }

    pub(crate) fn at_word(self, word: &str) -> Error {
        Error { place: Some(Place::Word(word.into()).into()), ..self }
    }

    pub(crate) fn without_place(self) -> Error {
        Error { place: None, ..self }
    }

    pub(crate) fn line(&self) -> Option<(&str, usize)> {
        if let Place::Line(file, line) = self.place.as_deref()? { Some((file, *line)) } else { None }
    }

    pub(crate) fn word(&self) -> Option<&str> {
        if let Place::Word(word) = self.place.as_deref()? { Some(word) } else { None }
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        matches!(self.failure, Failure::Interrupted)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((file, line)) = self.line() {
            write!(f, "{file}:{line}: ")?;
        }
        write!(f, "{}", self.failure)?;
        if let Some(cause) = &self.cause {
            write!(f, ": {cause}")?;
        }
        if let Some(advice) = &self.advice {
            write!(f, "; {advice}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Error {}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Error {
        Error { failure, cause: None, advice: None, place: None }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        let message = error.to_string();
        error.failure.with_message(message)
    }
}

impl From<state::Error> for Failure {
    fn from(error: state::Error) -> Failure {
        Failure::Fatal(error.to_string())
    }
}

impl From<state::Error> for Error {
    fn from(error: state::Error) -> Error {
        Failure::from(error).into()
    }
}

impl From<EvalError> for Failure {
    fn from(error: EvalError) -> Failure {
        Failure::Fatal(error.to_string())
    }
}

impl From<EvalError> for Error {
    fn from(error: EvalError) -> Error {
        Failure::from(error).into()
    }
}

/// Reads typed arguments. The error names the field, under `what`.
pub fn decode<T: DeserializeOwned>(what: &str, value: &Value) -> Result<T> {
    serde_path_to_error::deserialize(value).map_err(|error| match error.path().iter().next() {
        Some(_) => Failure::Fatal(format!("`{}` in {what}: {}", error.path(), error.inner())),
        None => Failure::Fatal(format!("{what}: {}", error.inner())),
    })
}

/// An error with its causes, which is where libraries put the reason.
pub fn explain(error: &(dyn std::error::Error + 'static)) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
