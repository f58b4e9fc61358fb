//! Loopback HTTP, both ends.

use std::io::{Read, Write};

/// Serves a router until it is dropped.
pub struct Server {
    pub url: String,
    _runtime: tokio::runtime::Runtime,
}

impl Server {
    pub fn start(router: axum::Router) -> Server {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(axum::serve(listener, router).into_future());
        Server { url, _runtime: runtime }
    }

    /// Serves the files under a folder.
    pub fn of_folder(folder: std::path::PathBuf) -> Server {
        let serve = move |uri: axum::http::Uri| {
            let found = std::fs::read(folder.join(uri.path().trim_start_matches('/')));
            std::future::ready(found.map_err(|_| axum::http::StatusCode::NOT_FOUND))
        };
        Server::start(axum::Router::new().fallback(serve))
    }
}

/// The whole reply to a GET of `http://HOST:PORT`, or `None` if nothing listens there.
pub fn get(url: &str) -> Option<String> {
    let mut stream = std::net::TcpStream::connect(url.trim().strip_prefix("http://").unwrap()).ok()?;
    stream.write_all(b"GET / HTTP/1.0\r\n\r\n").ok()?;
    let mut reply = String::new();
    stream.read_to_string(&mut reply).ok()?;
    Some(reply)
}
