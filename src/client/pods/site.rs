//! A cluster that is kept in reach for hours: its credential is renewed, and an outage is told once.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::{News, Teller};
use crate::client::kubernetes::{Cluster, ClusterNode};
use crate::engine::{Context, Level, lock};
use crate::sdk::Error;

/// A connection, and the step whose settings make another.
#[derive(Clone)]
struct Reach {
    cluster: Cluster,
    context: Context,
    node: Arc<dyn ClusterNode>,
}

/// One cluster, by one client configuration.
pub(crate) struct Site {
    pub(super) key: Arc<str>,
    reach: Mutex<Reach>,
    is_lost: AtomicBool,
}

impl Site {
    pub(super) fn new(cluster: Cluster, context: Context, node: Arc<dyn ClusterNode>) -> Site {
        Site {
            key: cluster.settings_key.clone(),
            reach: Mutex::new(Reach { cluster, context, node }),
            is_lost: false.into(),
        }
    }

    /// An old context would keep its whole deployment in memory.
    pub(super) fn renew(&self, cluster: Cluster, context: Context, node: Arc<dyn ClusterNode>) {
        *lock(&self.reach) = Reach { cluster, context, node };
    }

    /// If a new connection cannot be made, as after a switch of the kubeconfig's context, the old one may still serve.
    pub async fn cluster(&self) -> Cluster {
        let Reach { cluster, context, node } = lock(&self.reach).clone();
        if cluster.needs_renewal()
            && let Ok(new) = node.connect(&context).await
        {
            lock(&self.reach).cluster = new.clone();
            return new;
        }
        cluster
    }

    pub fn is_lost(&self) -> bool {
        self.is_lost.load(Ordering::Relaxed)
    }

    pub(super) fn note_lost(&self, error: &Error, tell: &Teller) {
        if !self.is_lost.swap(true, Ordering::Relaxed) {
            tell(None, News::warning(format!("{error}; trying again")));
        }
    }

    pub(super) fn note_reached(&self, tell: &Teller) {
        if self.is_lost.swap(false, Ordering::Relaxed) {
            let message = format!("the cluster at {} is back", lock(&self.reach).cluster.server());
            tell(None, News::Log { level: Level::Info, message });
        }
    }
}
