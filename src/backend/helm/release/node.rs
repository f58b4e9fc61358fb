//! A release's objects, for the commands that look at them or restart them.

use async_trait::async_trait;
use serde_json::Value;

use super::state::ReleaseState;
use super::{Config, Release, Setup, manifest, storage, survey};
use crate::backend::helm::binary;
use crate::backend::helm::chart::Chart;
use crate::client::kubernetes::images::{built_images, put_images};
use crate::client::kubernetes::{self, Address, Cluster, ClusterNode};
use crate::engine::{Context, Handler};
use crate::sdk::Result;

pub struct Objects(pub Setup);

#[async_trait]
impl ClusterNode for Objects {
    async fn connect(&self, context: &Context) -> Result<Cluster> {
        Config::of(context, self.0)?.connect(context).await
    }

    async fn objects(&self, context: &Context, cluster: &Cluster) -> Result<Vec<Address>> {
        let config = Config::of(context, self.0)?;
        let place = match ReleaseState::of(context)? {
            Some(state) if state.applied.is_some() && !state.addresses.is_empty() => return Ok(state.addresses),
            Some(state) => state.place,
            None if config.is_external => config.place(cluster),
            None => return Ok(Vec::new()),
        };
        let status = match storage::is_readable() {
            true => storage::newest(cluster, &place).await?,
            false => Release::open(context, &config, cluster.clone(), place.clone()).await?.status().await?,
        };
        let mut addresses = Vec::new();
        for document in status.map(|status| status.documents()).unwrap_or_default() {
            addresses.extend(cluster.address_of(&document.body, &place.namespace).await?);
        }
        Ok(addresses)
    }

    async fn render(&self, context: &Context) -> Result<Vec<Value>> {
        let mut config = Config::of(context, self.0)?;
        if config.is_external {
            return Ok(Vec::new());
        }
        if let Some(namespace) =
            kubernetes::destination(context, config.client()).await.ok().and_then(|found| found.namespace)
        {
            config.flags = config.flags.or("namespace", namespace);
        }
        let helm = binary::program(context).await?;
        let chart = Chart::find(&helm, &config.chart, &config.flags).await?;
        let pin = ReleaseState::of(context)?.and_then(|state| state.pin);
        let printed = survey::render_without_cluster(&helm, &config, &chart, pin.as_ref()).await?;
        let mut objects: Vec<_> = manifest::read(&printed).into_iter().map(|document| document.body).collect();
        let images = built_images(context);
        objects.iter_mut().for_each(|object| put_images(object, &images));
        Ok(objects)
    }
}

/// Restarts the workloads of the node's own release, and waits for them.
pub struct Restart(pub Setup);

#[async_trait]
impl Handler for Restart {
    async fn run(&self, context: &Context) -> Result<Value> {
        let (node, config) = (Objects(self.0), Config::of(context, self.0)?);
        let cluster = config.connect(context).await?;
        let objects = if config.is_external { Vec::new() } else { node.objects(context, &cluster).await? };
        cluster.restart_all(context, &objects, &[]).await?;
        Ok(Value::Null)
    }
}
