//! The Release node: one release on one cluster, and helm as it is aimed at that.

mod apply;
mod chart_node;
mod checks;
mod config;
mod drift;
mod holders;
mod lifecycle;
mod manifest;
mod node;
mod preview;
mod restart;
mod state;
mod status;
mod storage;
mod strays;
mod survey;
mod watch;

pub use checks::{CheckDrift, CheckStatus};
pub use config::{Config, Setup};
pub use lifecycle::{Install, Uninstall, Upgrade};
pub use node::{Objects, Restart};
use tempfile::TempDir;

use self::state::{Place, ReleaseState};
use super::flags::{self, Flags};
use super::program::{Command, Program};
use super::{binary, files};
use crate::client::kubernetes::{AddressWait, Cluster};
use crate::engine::Context;
use crate::sdk::Result;

pub const TYPE: &str = crate::standard!("nodes.helm.Release");
/// The default of `max_sleep_time`.
const USUAL_LIMIT: std::time::Duration = std::time::Duration::from_secs(900);
const KUBECONFIG: &str = "kubeconfig";

/// One release, with the helm and the cluster that reach it.
struct Release {
    helm: Program,
    cluster: Cluster,
    place: Place,
    is_external: bool,
    address_wait: AddressWait,
    /// The blueprint says how long to wait.
    has_deadline: bool,
    /// Those that every command takes.
    flags: Flags,
    /// Holds the kubeconfig, so that no credential is on a command line, and the user's own plays no part.
    folder: TempDir,
}

impl Release {
    async fn open(context: &Context, config: &Config, cluster: Cluster, place: Place) -> Result<Release> {
        let (helm, folder) = (binary::program(context).await?, files::temporary(context).await?);
        files::write(&folder.path().join(KUBECONFIG), cluster.kubeconfig().as_bytes(), files::PRIVATE)?;
        let flags = config.flags.only(&[flags::GLOBAL]).without(&[&["namespace"]]).or("namespace", &place.namespace);
        let gets_no_address = config.is_chart_node && cluster.is_local();
        Ok(Release {
            has_deadline: config.flags.given("timeout").is_some() || helm.limit != USUAL_LIMIT,
            helm,
            cluster,
            place,
            is_external: config.is_external,
            address_wait: if gets_no_address { AddressWait::Skip } else { config.address_wait },
            flags,
            folder,
        })
    }

    /// The one on record, or else the one that the node names.
    async fn installed(context: &Context, config: &Config) -> Result<Release> {
        let cluster = config.connect(context).await?;
        let place = ReleaseState::of(context)?.map_or_else(|| config.place(&cluster), |state| state.place);
        Release::open(context, config, cluster, place).await
    }

    fn context(&self) -> &Context {
        &self.helm.context
    }

    fn command(&self, name: &'static str) -> Command<'_> {
        let command = self.helm.command(name).arg(&self.place.name).flags(&self.flags);
        command.arg("--kubeconfig").arg(self.folder.path().join(KUBECONFIG))
    }
}

impl Drop for Release {
    fn drop(&mut self) {
        self.cluster.keep_tokens_of(self.context(), &self.folder.path().join(KUBECONFIG));
    }
}
