//! `ctl exec`

use std::sync::Arc;

use clap::Args;

use super::pods::{self, Looked};
use super::{App, terminal};
use crate::backend::{fabric_host, is_fabric_task};
use crate::client::kubernetes::workloads::{container_names, is_ready_pod};
use crate::client::kubernetes::worst_trouble;
use crate::client::ssh::Host;
use crate::engine::{Context, Mode, NodeInstance};
use crate::run::{Error, Result};
use crate::workflow::{Call, install};

/// Names the container that kubectl takes when none is asked for.
const DEFAULT_CONTAINER: &str = "kubectl.kubernetes.io/default-container";

#[derive(Args)]
pub struct Arguments {
    /// A node or an instance
    node: String,
    /// The container [default: the pod's first]
    #[arg(short, long, value_name = "NAME")]
    container: Option<String>,
    /// The program and its arguments [default: a shell]
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

/// Gives the command's status.
pub async fn run(app: &App, arguments: Arguments) -> Result<u8> {
    let looked = Looked::at(app, Some(&arguments.node))?;
    if looked.is_in_a_cluster() {
        return in_pod(app, &looked, arguments).await;
    }
    let nowhere = || Error::refused(format!("{} has no pods, and is on no host that ctl reaches by SSH", looked.name));
    let host = host_of(looked.instances.first().ok_or_else(nowhere)?).await?.ok_or_else(nowhere)?;
    if arguments.container.is_some() {
        return Err(Error::refused(format!("{} is on a host, and has no containers", looked.name)));
    }
    terminal::attach(async |console| host.attach(&arguments.command, console).await).await
}

async fn in_pod(app: &App, looked: &Looked, Arguments { container, mut command, .. }: Arguments) -> Result<u8> {
    let observer = looked.observe_pods(app).await?;
    let mut all = observer.pods(&observer.members());
    if let Some(wanted) = &container {
        pods::require_container(&all, wanted)?;
        all.retain(|pod| container_names(&pod.object).any(|name| name == wanted));
    }
    let Some(pod) = all.iter().find(|pod| is_ready_pod(&pod.object)) else {
        let why = worst_trouble(all.iter().map(|pod| &pod.object)).map(|why| format!(": {why}")).unwrap_or_default();
        return Err(Error::Failed(format!("{} has no pod that is ready{why}", looked.name)));
    };
    let usual = pod.object["metadata"]["annotations"][DEFAULT_CONTAINER].as_str();
    let container = container.as_deref().or(usual).or(container_names(&pod.object).next()).unwrap_or_default();
    if command.is_empty() {
        command.push("sh".into());
    }
    let cluster = pod.site.cluster().await;
    terminal::attach(async |console| cluster.exec(&pod.address, container, &command, console).await).await
}

/// Where the instance's own steps run. Or else its Compute host, by its `agent_config` or as another instance on it
/// reaches it.
async fn host_of(instance: &NodeInstance) -> Result<Option<Host>> {
    let context_of = |call: &Call| Context::new(instance.session(), call, Mode::Preview(Arc::default()));
    let fabric_step = |instance: &NodeInstance| {
        let is_fabric = |call: &Call| call.link.is_none() && is_fabric_task(call.operation.implementation.task());
        install::calls(&instance.definition).into_iter().rfind(is_fabric)
    };
    let step = match (fabric_step(instance), instance.host()) {
        (None, Some(host)) if host.has_agent()? => {
            return Ok(Some(Host::of_agent(&context_of(&Call::idle(&instance.definition))?, &host).await?));
        }
        (None, Some(host)) => {
            let is_on_it = |other: &&NodeInstance| other.instance().host.as_ref() == Some(host.id());
            instance.session().instances().iter().filter(is_on_it).find_map(fabric_step)
        }
        (own, _) => own,
    };
    let Some(call) = step else { return Ok(None) };
    Ok(Some(fabric_host(&context_of(&call)?).await?))
}
