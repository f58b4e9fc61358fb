//! Whether a cluster runs on the user's own machine, and by which tool. It is told from the kubeconfig alone.

use serde_json::Value;

use super::access::Access;
use super::settings::{ClientSettings, Options};
use crate::engine::{Context, lock};
use crate::sdk::json::items_at;
use crate::sdk::{Error, Result};

/// The contexts of the desktop tools whose cluster can run what their Docker engine has built.
const DESKTOPS: [&str; 4] = ["docker-desktop", "docker-for-desktop", "rancher-desktop", "orbstack"];

/// Each tool comes with its own name for the cluster.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Locality {
    Minikube(String),
    Kind(String),
    K3d(String),
    Desktop,
    /// MicroK8s, or any server on a loopback address.
    OtherLocal,
    Remote,
}

impl Access {
    pub(super) fn locality(&self) -> Locality {
        let is_minikubes = |extension: &Value| extension["extension"]["provider"] == "minikube.sigs.k8s.io";
        let (context, cluster) = (self.context.as_str(), self.cluster());
        let is_loopback = match url::Url::parse(&self.server()).as_ref().ok().and_then(url::Url::host) {
            Some(url::Host::Ipv4(address)) => address.is_loopback(),
            Some(url::Host::Ipv6(address)) => address.is_loopback(),
            Some(url::Host::Domain(name)) => name == "localhost",
            None => false,
        };
        if context == "minikube" || items_at(&cluster, "/extensions").iter().any(is_minikubes) {
            Locality::Minikube(context.into())
        } else if let Some(name) = context.strip_prefix("kind-") {
            Locality::Kind(name.into())
        } else if let Some(name) = context.strip_prefix("k3d-") {
            Locality::K3d(name.into())
        } else if DESKTOPS.contains(&context) {
            Locality::Desktop
        } else if context == "microk8s" || is_loopback {
            Locality::OtherLocal
        } else {
            Locality::Remote
        }
    }

    /// Under `ctl dev`, before anything is sent to the cluster. `is_named` if a kubeconfig gave the context its name.
    pub(super) fn require_allowed(&self, context: &Context, is_named: bool) -> Result<()> {
        let Some(dev) = context.dev_loop() else { return Ok(()) };
        let server = self.server();
        let name = if is_named { &self.context } else { &server };
        if self.locality() != Locality::Remote || dev.allowed_contexts.contains(name) {
            lock(&dev.contexts).insert(name.clone());
            return Ok(());
        }
        let place = if is_named { format!("the context `{name}` ({server})") } else { format!("the server {server}") };
        let error = Error::fatal(format!("{place} is not a local cluster, and `ctl dev` changes it at each save"))
            .advise(format!("pass `--allow-context {name}` if that is what you mean"));
        *lock(&dev.refusal) = Some(error.to_string());
        Err(error)
    }
}

/// Where a client configuration leads.
pub(crate) struct Destination {
    pub locality: Locality,
    /// The context's own, if it has one.
    pub namespace: Option<String>,
}

/// It does not connect. `client_config` is the node's own.
pub(crate) async fn destination(context: &Context, client_config: Option<&Value>) -> Result<Destination> {
    let access =
        Access::without_tokens(context, &ClientSettings::of(context, client_config, &Options::default()).await?)
            .await?;
    Ok(Destination { locality: access.locality(), namespace: access.namespace })
}
