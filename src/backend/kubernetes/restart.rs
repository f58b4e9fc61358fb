//! Gives a node's workloads new pods: on request, or because their configuration has changed.

use async_trait::async_trait;
use serde_json::Value;

use super::context::{KubeContext, Object};
use super::manifest::Manifest;
use super::setup::{Setup, Source};
use super::spec::Spec;
use crate::client::kubernetes::{Address, Stale};
use crate::engine::{Context, Handler};
use crate::sdk::{Error, Result};

/// The task that restarts what comes from this source.
pub(super) fn task(source: Source) -> Option<&'static str> {
    match source {
        Source::Inline => Some("cloudify_kubernetes.tasks.resource_restart"),
        Source::Mapped => Some("cloudify_kubernetes.tasks.custom_resource_restart"),
        Source::File => Some("cloudify_kubernetes.tasks.file_resource_restart"),
        Source::Files => Some("cloudify_kubernetes.tasks.multiple_file_resource_restart"),
        Source::Paths => Some("cloudify_kubernetes.tasks.manifests_restart"),
        Source::Token | Source::Namespace => None,
    }
}

/// Restarts the node's own workloads, and waits for them. What is external is left alone.
pub(super) struct Restart(pub Setup);

#[async_trait]
impl Handler for Restart {
    async fn run(&self, context: &Context) -> Result<Value> {
        let kube = KubeContext::open(context, Spec::of(context, self.0)?).await?;
        let objects: Vec<_> = kube.claimed()?.into_iter().map(|state| state.address).collect();
        let pods: Vec<_> =
            objects.iter().filter(|address| address.is_workload() && address.kind == "Pod").cloned().collect();
        for address in &pods {
            let manifests = kube.wanted().await?;
            let (at, object) = kube.remake_pod(&manifests, address).await?;
            kube.store(&manifests[at..=at], &[object], false)?;
        }
        kube.cluster.restart_all(context, &objects, &pods).await?;
        Ok(Value::Null)
    }
}

impl KubeContext<'_> {
    /// The workloads beside a namespace's step are a chart's, and its own step sees to them.
    pub async fn stale_workloads(&self) -> Result<Vec<Stale>> {
        match self.spec.setup.source {
            Source::Namespace => Ok(Vec::new()),
            _ => self.cluster.stale_workloads(self.context).await,
        }
    }

    /// `objects` are those of the `manifests`, and are brought up to date. `is_all` if the step has changed nothing else.
    pub async fn restart_stale(
        &self,
        manifests: &[Manifest],
        objects: &mut [Option<Object>],
        is_all: bool,
    ) -> Result<()> {
        let all = self.stale_workloads().await?;
        Stale::report(&all, self.context, is_all);
        for stale in &all {
            if stale.address.kind == "Pod" {
                let (at, object) = self.remake_pod(manifests, &stale.address).await?;
                objects[at] = object;
                self.cluster.drop_marks(self.context.this(), std::slice::from_ref(&stale.address))?;
                continue;
            }
            self.cluster.restart_stale(self.context, stale).await?;
            // The next step must wait for the new pods, and not find the old ones ready.
            if let Some(at) = self.position(manifests, &stale.address).await? {
                objects[at] = self.cluster.read(&stale.address).await?;
            }
        }
        Ok(())
    }

    async fn position(&self, manifests: &[Manifest], address: &Address) -> Result<Option<usize>> {
        Ok(self.addresses(manifests).await?.iter().position(|one| one.as_ref().is_some_and(|one| one.is_same(address))))
    }

    /// No controller would replace a bare pod. Gives its position among the manifests, and the new pod.
    async fn remake_pod(&self, manifests: &[Manifest], address: &Address) -> Result<(usize, Option<Object>)> {
        let Some((at, mut state)) = self.position(manifests, address).await?.zip(self.state_at(address)?) else {
            return Err(
                Error::fatal(format!("cannot restart {address}")).because("the node's manifests do not have it")
            );
        };
        if let Some(dying) = self.send_delete(&state).await? {
            self.until_gone(vec![(address.clone(), dying)]).await?;
        }
        // The watch cache may still have the old pod, which must not be taken for the wanted one.
        state.written = None;
        self.record(&state)?;
        Ok((at, self.write(&manifests[at], None).await?))
    }
}
