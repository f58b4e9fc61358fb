//! Google's REST APIs: addresses, requests, long-running operations and refusals.

mod client;
mod error;
mod link;
mod operation;

pub use client::{Client, Pauses, Request, RequestId};
pub use error::{Cause, Error, Result, absent_if_not_found};
pub use link::{Api, Link};
