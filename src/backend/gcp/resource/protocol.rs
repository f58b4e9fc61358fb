//! The calls that read, create and delete a resource. Most kinds share them.

use async_trait::async_trait;
use http::Method;
use serde_json::Value;

use super::{Wanted, listing};
use crate::backend::gcp::api::{ApiResult, Request, RequestId, ResourcePath};
use crate::backend::gcp::context::GcpContext;
use crate::sdk::Result;

/// How one kind of resource is read, created and deleted.
#[async_trait]
pub trait Protocol: Sync {
    /// `None` only if it is definitely not there.
    async fn read(&self, gcp: &GcpContext, path: &ResourcePath) -> ApiResult<Option<Value>> {
        gcp.google().find(path).await
    }

    /// As `read`, for a plan or a check. It stores nothing, and takes what it can from a listing.
    async fn look(&self, gcp: &GcpContext, path: &ResourcePath) -> ApiResult<Option<Value>> {
        match listing::listed(gcp, &path.up(1), path.name()).await? {
            None => self.read(gcp, path).await,
            found => Ok(found),
        }
    }

    async fn insert(&self, gcp: &GcpContext, wanted: &Wanted, id: &RequestId) -> ApiResult<()>;

    /// Sends a request that changes the resource.
    async fn perform(&self, gcp: &GcpContext, _path: &ResourcePath, request: Request) -> ApiResult<()> {
        gcp.perform(request).await
    }

    /// These three are for a machine. The last two do nothing to one that is in that state already.
    fn is_stopped(&self, _found: &Value) -> bool {
        false
    }

    async fn stop(&self, _gcp: &GcpContext, _path: &ResourcePath) -> Result<()> {
        Ok(())
    }

    async fn start(&self, _gcp: &GcpContext, _path: &ResourcePath) -> Result<()> {
        Ok(())
    }

    async fn delete(&self, gcp: &GcpContext, path: &ResourcePath) -> ApiResult<()> {
        gcp.perform(Request::new(Method::DELETE, path)).await
    }
}

/// Whether a create is a POST to the collection, or a PUT to the resource.
pub enum Rest {
    Post,
    Put,
}

#[async_trait]
impl Protocol for Rest {
    async fn insert(&self, gcp: &GcpContext, wanted: &Wanted, id: &RequestId) -> ApiResult<()> {
        let request = match self {
            Rest::Post => Request::post(&wanted.path.up(1)),
            Rest::Put => Request::new(Method::PUT, &wanted.path),
        };
        gcp.perform(request.body(wanted.body.clone()).id(id)).await
    }
}
