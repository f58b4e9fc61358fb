//! Serves a local folder as a chart repository for the length of a run: helm reads repositories only over HTTP.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use axum::extract;
use axum::http::StatusCode;
use tokio_util::task::AbortOnDropHandle;

use super::program::cannot;
use crate::engine::{Context, Mapped};
use crate::sdk::Result;
use crate::state::Digest;

type Server = AbortOnDropHandle<std::io::Result<()>>;

/// By folder, each with its URL.
#[derive(Default)]
struct Servers(tokio::sync::Mutex<HashMap<PathBuf, (String, Server)>>);

/// Where helm finds the repository at `url`, given `--map`.
pub async fn locate(context: &Context, url: &str) -> Result<String> {
    let folder = match context.remote().locate(url) {
        Mapped::Path(folder) if url.contains("://") => std::path::absolute(&folder).unwrap_or(folder),
        Mapped::Path(_) => return Ok(url.into()),
        Mapped::Url(url) => return Ok(url),
    };
    let servers = context.cache::<Servers>();
    let mut servers = servers.0.lock().await;
    if let Some((url, _)) = servers.get(&folder) {
        return Ok(url.clone());
    }
    let index = folder.join("index.yaml");
    index.metadata().map_err(cannot("read", &index))?;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.map_err(cannot("serve", &folder))?;
    // Other users of the machine can reach the port, but cannot guess the path.
    let secret = Digest::random();
    let url = format!("http://{}/{secret}", listener.local_addr().map_err(cannot("serve", &folder))?);
    let route = axum::Router::new().route(&format!("/{secret}/{{*path}}"), axum::routing::get(read));
    let server = tokio::spawn(axum::serve(listener, route.with_state(folder.clone())).into_future());
    servers.insert(folder, (url.clone(), AbortOnDropHandle::new(server)));
    Ok(url)
}

async fn read(folder: extract::State<PathBuf>, path: extract::Path<String>) -> Result<Vec<u8>, StatusCode> {
    if !Path::new(&path.0).components().all(|part| matches!(part, Component::Normal(_))) {
        return Err(StatusCode::NOT_FOUND);
    }
    tokio::fs::read(folder.join(path.0)).await.map_err(|_| StatusCode::NOT_FOUND)
}
