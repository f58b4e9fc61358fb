//! Google's REST APIs: addresses, requests, long-running operations and refusals.

mod client;
mod error;
mod operation;
mod path;

pub use client::{Client, INTERVAL, Request, RequestId};
pub use error::{ApiError, ApiResult, Cause, absent_if_not_found};
pub use path::{Api, ResourcePath, SCHEME};
