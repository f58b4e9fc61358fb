//! Which kinds a cluster serves. Only the groups that are needed are asked for, so a broken one does no harm.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::address::version_path;
use super::{Address, Cluster, is_built_in};
use crate::engine::lock;
use crate::sdk::Result;
use crate::sdk::json::{items_at, text_at};

/// The resources of each group and version.
pub(super) type Catalog = Mutex<HashMap<String, Arc<OnceCell<Vec<APIResource>>>>>;

impl Cluster {
    /// Where a manifest goes, or `None` if its kind is not served. `namespace` applies if it states none.
    pub(crate) async fn address_of(&self, manifest: &Value, namespace: &str) -> Result<Option<Address>> {
        let namespace = manifest["metadata"]["namespace"].as_str().filter(|own| !own.is_empty()).unwrap_or(namespace);
        let (api_version, kind) = (text_at(manifest, "/apiVersion"), text_at(manifest, "/kind"));
        self.resolve(api_version, kind, namespace, text_at(manifest, "/metadata/name")).await
    }

    /// `kind` may also be the resource's plural.
    pub(crate) async fn resolve(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Address>> {
        let catalog = &self.connection.catalog;
        let cell = lock(catalog).entry(api_version.into()).or_default().clone();
        let resources = cell.get_or_try_init(|| self.resources(api_version)).await?;
        let found = resources.iter().find(|resource| resource.kind == kind || resource.name == kind);
        // Its CRD may be on the way.
        if found.is_none() && !is_built_in(api_version) {
            lock(catalog).remove(api_version);
        }
        Ok(found.map(|resource| Address {
            api_version: api_version.into(),
            kind: resource.kind.clone(),
            plural: resource.name.clone(),
            namespace: resource.namespaced.then(|| namespace.into()),
            name: name.into(),
        }))
    }

    async fn resources(&self, api_version: &str) -> Result<Vec<APIResource>> {
        let listed = match self.api().get(&version_path(api_version)).await {
            Ok(listed) => listed,
            // Every cluster has the core group, so a server that lacks it is no cluster.
            Err(error) if error.code() == Some(404) && api_version != "v1" => return Ok(vec![]),
            Err(error) => {
                return Err(error.cannot("discover the kinds of", &format!("`{api_version}` at {}", self.server())));
            }
        };
        let resources = items_at(&listed, "/resources").iter().filter_map(|entry| APIResource::deserialize(entry).ok());
        Ok(resources.filter(|resource| !resource.name.contains('/')).collect())
    }

    /// Looks for a kind in the groups that `is_wanted` passes, by each one's most preferred version that has it.
    pub(crate) async fn find_kind(
        &self,
        is_wanted: impl Fn(&str) -> bool,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Address>> {
        let known: Vec<String> = lock(&self.connection.preferred).get(kind).cloned().into_iter().collect();
        let mut versions: Vec<String> = known.into_iter().filter(|version| is_wanted(version)).collect();
        if versions.is_empty() {
            let groups = self.api().get("/apis").await.map_err(|error| error.cannot("list", &"the API groups"))?;
            let served = items_at(&groups, "/groups").iter().flat_map(|group| items_at(group, "/versions"));
            let served = ["v1"].into_iter().chain(served.map(|version| text_at(version, "/groupVersion")));
            versions = served.filter(|version| is_wanted(version)).map(String::from).collect();
        }
        let mut trouble = None;
        for version in versions {
            match self.resolve(&version, kind, namespace, name).await {
                Ok(None) => {}
                Ok(found) => {
                    lock(&self.connection.preferred).insert(kind.into(), version);
                    return Ok(found);
                }
                Err(failure) => trouble = Some(failure),
            }
        }
        trouble.map_or(Ok(None), Err)
    }
}
