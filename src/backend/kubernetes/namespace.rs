//! The `namespace` of `plugin:ctl`'s types, which is made if it is absent. One that ctl has made belongs to every node
//! that names it, so the last of them deletes it. Any other is only used.

use serde_json::json;

use super::context::KubeContext;
use super::manifest::{Manifest, StoredAt};
use crate::client::kubernetes::{Method, is_terminating};
use crate::sdk::Result;

impl KubeContext<'_> {
    /// The namespace's manifest, if it is the node's to hold and is not among those that are `written`.
    pub async fn implied_namespace(&self, written: &[Manifest]) -> Result<Option<Manifest>> {
        let given = self.spec.property("namespace").as_str().filter(|name| !name.is_empty());
        let Some(name) = given.filter(|_| self.spec.setup.source.is_own()) else { return Ok(None) };
        if written.iter().any(|manifest| manifest.kind == "Namespace" && manifest.name() == name) {
            return Ok(None);
        }
        let body = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        let manifest = Manifest::new(body, StoredAt::Nowhere, &self.spec, "`namespace`")?;
        let Some(address) = self.locate(&manifest).await? else { return Ok(None) };
        if self.state_at(&address)?.is_some() {
            return Ok(Some(manifest));
        }
        let is_absent = match self.cluster.send(Method::GET, &address.path(), None).await {
            Ok(live) => is_terminating(&live),
            Err(error) if error.code() == Some(404) => true,
            // Whoever may not look at a namespace may not make it either.
            Err(error) if error.code() == Some(403) => return Ok(None),
            Err(error) => return Err(error.cannot("read", &address)),
        };
        // A namespace is claimed before it is made, so its maker is looked for last.
        let is_ours = is_absent || self.claims().other_owner(&self.identity(&address, false))?.is_some();
        Ok(is_ours.then_some(manifest))
    }
}
