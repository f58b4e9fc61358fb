//! Lets one struct read a handler's settings both before the run and during it.

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{Error, Result};
use crate::blueprint::Function;
use crate::topology::has_calls;

/// A setting that may still be a function call while the blueprint is validated.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Deferred<T> {
    Known(T),
    Later,
}

impl<T> Deferred<T> {
    pub fn known(&self) -> Option<&T> {
        match self {
            Deferred::Known(value) => Some(value),
            Deferred::Later => None,
        }
    }

    /// The value during a run, by when every function has been evaluated. `name` is for the error.
    pub fn require(&self, name: &str) -> Result<&T> {
        self.known().ok_or_else(|| Error::fatal(format!("`{name}` is a function call, where a value is needed")))
    }
}

impl<T: Default> Default for Deferred<T> {
    fn default() -> Self {
        Deferred::Known(T::default())
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Deferred<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        if Function::called_by_value(&value).is_some() {
            return Ok(Deferred::Later);
        }
        match T::deserialize(&value) {
            Ok(known) => Ok(Deferred::Known(known)),
            Err(_) if has_calls(&value) => Ok(Deferred::Later),
            Err(error) => Err(D::Error::custom(error)),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_call_is_known_later_and_a_wrong_value_is_an_error_now() {
        let read = |value| serde_json::from_value::<Deferred<Vec<u16>>>(value).ok();
        assert_eq!(read(json!([80])), Some(Deferred::Known(vec![80])));
        assert_eq!(read(json!({"get_secret": "ports"})), Some(Deferred::Later));
        assert_eq!(read(json!([{"get_attribute": ["web", "port"]}])), Some(Deferred::Later));
        assert_eq!(read(json!(["http"])), None);
    }
}
