//! The documents of a rendered manifest, and the live objects that they stand for.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::Release;
use crate::backend::helm::program::is_fatal;
use crate::client::kubernetes::Address;
use crate::sdk::Result;
use crate::sdk::json::text_at;

/// One object, as a chart renders it.
pub struct Document {
    /// Such as `demo/templates/service.yaml`.
    pub template: String,
    pub body: Value,
}

/// A document, with what the cluster has for it.
pub struct Object {
    pub document: Document,
    /// `None` if the cluster does not serve its kind.
    pub address: Option<Address>,
    pub live: Option<Arc<Value>>,
}

/// Each template's name with its documents, or `None` if they do not parse.
pub fn parts(manifest: &str) -> Vec<(String, Option<Vec<Value>>)> {
    let whole = format!("\n{manifest}");
    let parse = |(at, part): (usize, &str)| {
        let (template, part) = part.split_once('\n').filter(|_| at > 0).unwrap_or(("", part));
        // The line break that the split took may end a block of text.
        let part = format!("{part}\n");
        let strictly =
            serde_yaml::Deserializer::from_str(&part).map(|one| Value::deserialize(one).ok()).collect::<Option<_>>();
        // Helm reads YAML 1.1, with its tags and its looser indentation.
        (template.to_string(), strictly.or_else(|| crate::yaml::parse_values(&part).ok()))
    };
    whole.split("\n---\n# Source: ").enumerate().map(parse).collect()
}

pub fn read(manifest: &str) -> Vec<Document> {
    let mut documents = Vec::new();
    for (template, bodies) in parts(manifest) {
        for body in bodies.unwrap_or_default() {
            let bodies = match body["items"].as_array() {
                Some(items) if text_at(&body, "/kind").ends_with("List") => items.clone(),
                _ => vec![body],
            };
            let bodies = bodies.into_iter().filter(|body| body["kind"].is_string());
            documents.extend(bodies.map(|body| Document { template: template.clone(), body }));
        }
    }
    documents
}

/// Whether the chart asks that the object outlive its release.
pub fn is_kept(object: &Value) -> bool {
    object["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"
}

impl Document {
    pub fn kind(&self) -> &str {
        text_at(&self.body, "/kind")
    }

    /// `Deployment/web`, with the namespace only if it is not the release's own.
    pub fn label(&self, own_namespace: &str) -> String {
        let (kind, name) = (self.kind(), text_at(&self.body, "/metadata/name"));
        match text_at(&self.body, "/metadata/namespace") {
            namespace if namespace.is_empty() || namespace == own_namespace => format!("{kind}/{name}"),
            namespace => format!("{kind}/{namespace}/{name}"),
        }
    }
}

impl Release {
    pub(super) fn label(&self, document: &Document) -> String {
        document.label(&self.place.namespace)
    }

    /// Leaves out the objects that the credential may not read.
    pub(super) async fn objects(&self, documents: Vec<Document>) -> Result<Vec<Object>> {
        let found = futures::future::join_all(documents.into_iter().map(|document| self.object(document))).await;
        found.into_iter().filter(|object| !object.as_ref().is_err_and(is_fatal)).collect()
    }

    async fn object(&self, document: Document) -> Result<Object> {
        let address = self.cluster.address_of(&document.body, &self.place.namespace).await?;
        let live = match &address {
            Some(address) if !address.name.is_empty() => self.cluster.read(address).await?,
            _ => None,
        };
        Ok(Object { document, address, live })
    }
}
