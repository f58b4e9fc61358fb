//! The ports of this machine that forwards listen on. They are on the loopback address only.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::path::PathBuf;

use tokio::net::TcpListener;

use crate::sdk::environment::cache_folder;
use crate::state::{DeploymentId, Digest};

const FIRST_UNPRIVILEGED: u16 = 1024;
/// Below the ports that systems give to outgoing connections, so one that is remembered is likely to stay free.
const SPARE: std::ops::Range<u16> = 20000..30000;
const TRIES: usize = 50;

pub(crate) async fn bind(port: u16) -> std::io::Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await
}

async fn bind_spare(is_allowed: impl Fn(u16) -> bool) -> std::io::Result<TcpListener> {
    for port in std::iter::repeat_with(|| rand::random_range(SPARE)).take(TRIES).filter(|port| is_allowed(*port)) {
        if let Ok(listener) = bind(port).await {
            return Ok(listener);
        }
    }
    bind(0).await
}

/// On the `remote` port's own number if that can be had, and else on any.
pub(crate) async fn bind_like(remote: u16) -> std::io::Result<TcpListener> {
    match remote {
        FIRST_UNPRIVILEGED.. if let Ok(listener) = bind(remote).await => Ok(listener),
        _ => bind_spare(|_| true).await,
    }
}

/// The port that each forward of a deployment had last. Ports belong to a machine, so they are not in the state, which
/// a team may share.
pub(super) struct Remembered {
    file: PathBuf,
    ports: BTreeMap<String, u16>,
}

impl Remembered {
    pub fn of(deployment: &DeploymentId) -> Remembered {
        let file = cache_folder().join(format!("ports/{:.16}.json", Digest::of(deployment.as_str().as_bytes())));
        let ports = std::fs::read(&file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
        Remembered { file, ports }
    }

    /// As `bind_like`, with the same spare port as last time. `is_spoken_for` tells the forwards that keep their port,
    /// and `pinned` are ports that the user has given to others.
    pub async fn bind(
        &mut self,
        name: &str,
        remote: u16,
        is_spoken_for: impl Fn(&str) -> bool,
        pinned: &[u16],
    ) -> std::io::Result<TcpListener> {
        let is_others = |port: u16| {
            self.ports.iter().any(|(other, theirs)| *theirs == port && other != name && is_spoken_for(other))
        };
        let is_allowed = |port: u16| port >= FIRST_UNPRIVILEGED && !pinned.contains(&port) && !is_others(port);
        let mut listener = None;
        for port in [remote].into_iter().chain(self.ports.get(name).copied()).filter(|port| is_allowed(*port)) {
            if listener.is_none() {
                listener = bind(port).await.ok();
            }
        }
        let listener = match listener {
            Some(listener) => listener,
            None => bind_spare(is_allowed).await?,
        };
        let port = listener.local_addr()?.port();
        if self.ports.insert(name.into(), port) != Some(port) {
            // Without the file, only the next session's ports may differ.
            let folder = self.file.parent().map_or(Ok(()), std::fs::create_dir_all);
            folder.and_then(|()| std::fs::write(&self.file, serde_json::to_vec(&self.ports)?)).ok();
        }
        Ok(listener)
    }
}
