//! The Kubernetes client's released methods, whose failures are one line of text, and the released way to skip a wait.

use std::sync::Arc;

use serde_json::Value;

use crate::client::kubernetes::{Address, AddressWait, ApiError, Cluster};
use crate::engine::{Failure, Result, Settings};

impl AddressWait {
    /// A caller outside the crate cannot give the back ends its choice, and makes it in the engine's settings.
    pub(crate) fn under(self, settings: &Settings) -> AddressWait {
        if settings.skips_address_wait { AddressWait::Skip } else { self }
    }
}

impl ApiError {
    /// Says what was being done, as in `cannot apply Service shop/web`.
    #[deprecated = "ctl keeps the cause of a failure apart"]
    pub fn during(self, verb: &str, what: &dyn std::fmt::Display) -> Failure {
        self.cannot(verb, what).into()
    }
}

impl Cluster {
    #[deprecated = "ctl keeps the cause of a failure apart"]
    pub async fn get(&self, address: &Address) -> Result<Option<Arc<Value>>> {
        Ok(self.read(address).await?)
    }

    /// The object as of the version `since` or later.
    #[deprecated = "ctl keeps the cause of a failure apart"]
    pub async fn look(&self, address: &Address, since: u64) -> Result<Option<Arc<Value>>> {
        Ok(self.read_cached(address, since).await?)
    }

    /// Shows `judge` the object, starting from `last`, at each change and each tick until it gives a result.
    #[deprecated = "ctl keeps the cause of a failure apart"]
    pub async fn follow<T, Verdict: Future<Output = Result<Option<T>>>>(
        &self,
        address: &Address,
        last: Option<Arc<Value>>,
        mut judge: impl FnMut(Option<Arc<Value>>) -> Verdict,
    ) -> Result<T> {
        let judge = move |now| futures::TryFutureExt::err_into(judge(now));
        Ok(self.watch_until(address, last, judge).await?)
    }

    /// What the object would be if `manager` applied this manifest by force.
    #[deprecated = "ctl keeps the cause of a failure apart"]
    pub async fn dry_run(&self, address: &Address, manifest: &Value, manager: &str) -> Result<Value> {
        Ok(self.preview_apply(address, manifest, manager).await?)
    }

    /// Where a manifest goes, or `None` if its kind is not served. `namespace` applies if it states none.
    #[deprecated = "ctl keeps the cause of a failure apart"]
    pub async fn locate(&self, manifest: &Value, namespace: &str) -> Result<Option<Address>> {
        Ok(self.address_of(manifest, namespace).await?)
    }

    /// `kind` may also be the resource's plural.
    #[deprecated = "ctl keeps the cause of a failure apart"]
    pub async fn address(&self, api_version: &str, kind: &str, namespace: &str, name: &str) -> Result<Option<Address>> {
        Ok(self.resolve(api_version, kind, namespace, name).await?)
    }

    /// Looks for a kind in the groups that `is_wanted` passes, by each one's most preferred version that has it.
    #[deprecated = "ctl keeps the cause of a failure apart"]
    pub async fn search(
        &self,
        is_wanted: impl Fn(&str) -> bool,
        (kind, namespace, name): (&str, &str, &str),
    ) -> Result<Option<Address>> {
        Ok(self.find_kind(is_wanted, kind, namespace, name).await?)
    }
}
