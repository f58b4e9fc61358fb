//! A node's objects, for the commands that look at them.

use async_trait::async_trait;
use serde_json::Value;

use super::context::KubeContext;
use super::manifest::{self, Manifest};
use super::setup::Setup;
use super::spec::Spec;
use crate::client::kubernetes::{self, Address, Cluster, ClusterNode};
use crate::engine::Context;
use crate::sdk::Result;

/// Beside those whose name begins with `Cluster`.
const WITHOUT_NAMESPACE: [&str; 12] = [
    "Namespace",
    "Node",
    "PersistentVolume",
    "StorageClass",
    "CustomResourceDefinition",
    "PriorityClass",
    "IngressClass",
    "RuntimeClass",
    "APIService",
    "CSIDriver",
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
];

pub(super) struct Objects(pub Setup);

#[async_trait]
impl ClusterNode for Objects {
    async fn connect(&self, context: &Context) -> Result<Cluster> {
        Ok(KubeContext::open(context, Spec::of(context, self.0)?).await?.cluster)
    }

    async fn objects(&self, context: &Context, cluster: &Cluster) -> Result<Vec<Address>> {
        let kube = KubeContext { context, spec: Spec::of(context, self.0)?, cluster: cluster.clone() };
        if kube.spec.flags.is_external {
            return Ok(kube.addresses(&kube.manifests().await?).await?.into_iter().flatten().collect());
        }
        let claimed = kube.claimed()?.into_iter().map(|state| state.address);
        Ok(claimed.filter(|address| !kube.is_removed_on_purpose(address)).collect())
    }

    async fn render(&self, context: &Context) -> Result<Vec<Value>> {
        let mut spec = Spec::of(context, self.0)?;
        if self.0.source.is_own() && spec.options.namespace.is_none() {
            let destination = kubernetes::destination(context, spec.properties.get("client_config")).await;
            spec.options.namespace = destination.ok().and_then(|found| found.namespace);
        }
        let manifests = manifest::load(context, &spec).await?;
        let sent = manifests.iter().filter(|manifest| !manifest.is_external || spec.flags.create_if_missing);
        sent.map(|manifest| manifest.with(&spec.additions).request(&likely_address(manifest))).collect()
    }
}

/// What the cluster would say of the kind.
fn likely_address(manifest: &Manifest) -> Address {
    let kind = manifest.kind.as_str();
    let api_version = match kind {
        _ if !manifest.api_version.is_empty() => &manifest.api_version,
        "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet" => "apps/v1",
        "Job" | "CronJob" => "batch/v1",
        "Role" | "RoleBinding" | "ClusterRole" | "ClusterRoleBinding" => "rbac.authorization.k8s.io/v1",
        "Ingress" | "NetworkPolicy" => "networking.k8s.io/v1",
        "StorageClass" => "storage.k8s.io/v1",
        "CustomResourceDefinition" => "apiextensions.k8s.io/v1",
        _ => "v1",
    };
    let has_namespace = !kind.starts_with("Cluster") && !WITHOUT_NAMESPACE.contains(&kind);
    Address {
        api_version: api_version.into(),
        kind: kind.into(),
        plural: String::new(),
        namespace: has_namespace.then(|| manifest.namespace.clone()),
        name: manifest.name().into(),
    }
}
