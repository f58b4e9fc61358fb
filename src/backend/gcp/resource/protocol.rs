//! The calls that read, create and delete a resource. Most kinds share them.

use async_trait::async_trait;
use http::Method;
use serde_json::Value;

use super::Wanted;
use crate::backend::gcp::api::{Link, Request, RequestId, Result};
use crate::backend::gcp::step::Step;

#[async_trait]
pub trait Protocol: Sync {
    /// `None` only if it is definitely not there.
    async fn read(&self, step: &Step, link: &Link) -> Result<Option<Value>> {
        step.google().find(link).await
    }

    async fn insert(&self, step: &Step, wanted: &Wanted, id: &RequestId) -> Result;

    async fn delete(&self, step: &Step, link: &Link) -> Result {
        step.google().perform(Request::new(Method::DELETE, link)).await.map(drop)
    }
}

/// Whether a create is a POST to the collection, or a PUT to the resource.
pub enum Rest {
    Post,
    Put,
}

#[async_trait]
impl Protocol for Rest {
    async fn insert(&self, step: &Step, wanted: &Wanted, id: &RequestId) -> Result {
        let request = match self {
            Rest::Post => Request::post(&wanted.link.up(1)),
            Rest::Put => Request::new(Method::PUT, &wanted.link),
        };
        step.google().perform(request.body(wanted.body.clone()).id(id)).await.map(drop)
    }
}
