//! Terraform's `http` backend, on loopback and behind a random password.

use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, header};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;

use crate::engine::lock;
use crate::sdk::{Error, Result};
use crate::state::Digest;

const USER: &str = "ctl";

/// A state that Terraform has posted. It is answered once `saved` says whether that is durable.
pub struct Posted {
    pub state: Arc<[u8]>,
    pub saved: oneshot::Sender<bool>,
}

/// It serves until it is dropped.
pub struct StateServer {
    /// For Terraform's environment.
    pub variables: Vec<(String, String)>,
    shared: Arc<Shared>,
    _task: AbortOnDropHandle<()>,
}

struct Shared {
    /// Of the whole header, so that comparing takes no longer for a nearer guess.
    authorization: Digest,
    state: Mutex<Option<Arc<[u8]>>>,
    /// `None` if it only reads.
    posts: Option<mpsc::UnboundedSender<Posted>>,
}

impl StateServer {
    pub async fn start(state: Option<Arc<[u8]>>, posts: Option<mpsc::UnboundedSender<Posted>>) -> Result<StateServer> {
        let unusable = |error| Error::fatal("cannot serve Terraform's state on loopback").because(error);
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.map_err(unusable)?;
        let (address, password) = (listener.local_addr().map_err(unusable)?, Digest::random());
        let authorization = Digest::of(format!("Basic {}", STANDARD.encode(format!("{USER}:{password}"))).as_bytes());
        let shared = Arc::new(Shared { authorization, state: Mutex::new(state), posts });
        let routes = axum::Router::new().fallback(answer).with_state(shared.clone());
        let variables =
            [("ADDRESS", format!("http://{address}/")), ("USERNAME", USER.into()), ("PASSWORD", password.to_string())];
        Ok(StateServer {
            variables: variables.map(|(name, value)| (format!("TF_HTTP_{name}"), value)).into(),
            shared,
            _task: AbortOnDropHandle::new(tokio::spawn(async move { drop(axum::serve(listener, routes).await) })),
        })
    }

    pub fn serve(&self, state: Option<Arc<[u8]>>) {
        *lock(&self.shared.state) = state;
    }
}

async fn answer(State(shared): State<Arc<Shared>>, request: axum::extract::Request) -> (StatusCode, Bytes) {
    let only = |status| (status, Bytes::new());
    if !is_authorized(request.headers(), &shared) {
        return only(StatusCode::UNAUTHORIZED);
    }
    match (request.method().clone(), &shared.posts) {
        (Method::GET, _) => match lock(&shared.state).clone() {
            Some(state) => (StatusCode::OK, Bytes::from_owner(state)),
            None => only(StatusCode::NOT_FOUND),
        },
        (Method::POST, Some(posts)) => {
            let Ok(body) = axum::body::to_bytes(request.into_body(), usize::MAX).await else {
                return only(StatusCode::BAD_REQUEST);
            };
            let (state, (saved, outcome)) = (Arc::<[u8]>::from(&*body), oneshot::channel());
            *lock(&shared.state) = Some(state.clone());
            let is_saved = posts.send(Posted { state, saved }).is_ok() && outcome.await == Ok(true);
            only(if is_saved { StatusCode::OK } else { StatusCode::INSUFFICIENT_STORAGE })
        }
        _ => only(StatusCode::METHOD_NOT_ALLOWED),
    }
}

fn is_authorized(headers: &HeaderMap, shared: &Shared) -> bool {
    headers.get(header::AUTHORIZATION).is_some_and(|given| Digest::of(given.as_bytes()) == shared.authorization)
}
