//! The HTTP server behind `CTX_SOCKET_URL`. An unguessable path names the operation, and ends with it.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path};
use axum::http::StatusCode;
use axum::{Json, Router, routing};
use futures::future::BoxFuture;
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use tokio_util::task::TaskTracker;

use super::{calls, rest, words};
use crate::engine::{Context, Failure, Level, Result, Session, decode, lock};
use crate::sdk;
use crate::state::Digest;
use crate::topology::InstanceId;

const MAX_REQUEST_BYTES: usize = 64 << 20;

static PORT: OnceCell<u16> = OnceCell::const_new();
static OPEN: LazyLock<Mutex<HashMap<String, Arc<Script>>>> = LazyLock::new(Mutex::default);

/// What a script runs for.
pub enum Subject {
    Operation(Context),
    Workflow(Session),
}

/// Where the script runs, which decides who writes the files that it downloads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Location {
    Local,
    Remote,
}

/// Answers the calls of a back end's own Python modules.
pub type Extension = Box<dyn Fn(Value) -> BoxFuture<'static, Result<Value>> + Send + Sync>;

/// An instance, and a path into its runtime properties.
type PropertyPath = (InstanceId, Vec<Value>);

/// One running script, as its calls see it.
pub(super) struct Script {
    pub subject: Subject,
    pub location: Location,
    pub extension: Option<Extension>,
    /// The operations that a workflow's script has started. They go on if it dies.
    pub operations: TaskTracker,
    /// What the `ctx` command last gave the script for each runtime property that it asked for.
    pub seen: Mutex<HashMap<PropertyPath, Option<Value>>>,
    /// What the REST routes remember between requests.
    pub rest: Mutex<rest::Memory>,
    verdict: Mutex<Verdict>,
}

/// What a script has said about its own result.
#[derive(Default)]
struct Verdict {
    /// From `returns`, `abort_operation` or `retry_operation`. It holds whatever the exit status.
    said: Option<Result<Value>>,
    /// From `operation retry`, which holds only if the script then exits with 0.
    retry: Option<Failure>,
}

pub(super) enum Reply {
    Result(Value),
    Stop(String),
    /// For a remote script to write: the file's name, where to if it said, and its contents.
    File {
        name: String,
        target: Option<String>,
        bytes: Arc<[u8]>,
    },
}

impl Script {
    pub fn session(&self) -> &Session {
        match &self.subject {
            Subject::Operation(context) => context,
            Subject::Workflow(session) => session,
        }
    }

    pub fn context(&self) -> Result<&Context> {
        match &self.subject {
            Subject::Operation(context) => Ok(context),
            Subject::Workflow(_) => Err(Failure::Fatal("this is for an operation, not a workflow".into())),
        }
    }

    pub fn log(&self, level: Level, message: String) {
        match &self.subject {
            Subject::Operation(context) => context.log(level, message),
            Subject::Workflow(session) => session.say(level, message),
        }
    }

    /// An operation writes only to its own instance, and to the other end of its relationship.
    pub fn may_write(&self, instance: &InstanceId) -> bool {
        let Subject::Operation(context) = &self.subject else { return true };
        context.this().id() == instance || context.target().is_some_and(|target| target.id() == instance)
    }

    pub fn secret(&self, name: &str) -> Result<Option<String>> {
        match &self.subject {
            Subject::Operation(context) => context.read_secret(name),
            Subject::Workflow(session) => session.secret(name),
        }
    }

    pub async fn set_secret(&self, name: &str, value: Option<&str>) -> Result<()> {
        match &self.subject {
            Subject::Operation(context) => context.write_secret(name, value).await,
            Subject::Workflow(session) => session.set_secret(name, value).await,
        }
    }

    pub fn conclude(&self, outcome: Result<Value>) -> Result<()> {
        let mut verdict = lock(&self.verdict);
        if verdict.said.replace(outcome).is_none() {
            return Ok(());
        }
        let twice = Failure::Fatal(
            "a script may call only one of `returns`, `abort_operation` and `retry_operation`, once".into(),
        );
        verdict.said = Some(Err(twice.clone()));
        Err(twice)
    }

    /// For a Python exception, which ends the script whatever it had said before.
    pub fn overrule(&self, failure: Failure) {
        lock(&self.verdict).said = Some(Err(failure));
    }

    pub fn retry_if_it_ends_well(&self, failure: Failure) {
        lock(&self.verdict).retry = Some(failure);
    }
}

pub(super) fn retry(message: String, seconds: Option<f64>) -> Failure {
    Failure::Retry { message, after: seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()) }
}

/// Answers until it is dropped.
pub struct Endpoint {
    /// On this machine's loopback address.
    pub port: u16,
    token: String,
    script: Arc<Script>,
}

impl Endpoint {
    pub async fn open(subject: Subject, location: Location, extension: Option<Extension>) -> Result<Endpoint> {
        let port = *PORT
            .get_or_try_init(listen)
            .await
            .map_err(|error| Failure::Fatal(format!("cannot listen on loopback for `ctx`: {error}")))?;
        let (token, (operations, verdict)) = (Digest::random().to_string(), Default::default());
        let script = Arc::new(Script {
            subject,
            location,
            extension,
            operations,
            seen: Mutex::default(),
            rest: Mutex::default(),
            verdict,
        });
        lock(&OPEN).insert(token.clone(), script.clone());
        Ok(Endpoint { port, token, script })
    }

    /// `port` is this endpoint's own, or one that is forwarded to it.
    pub fn url(&self, port: u16) -> String {
        format!("http://127.0.0.1:{port}/{}", self.token)
    }

    /// The result, given how the script's process ended.
    pub(crate) async fn close(self, ending: sdk::Result<()>) -> sdk::Result<Value> {
        self.script.operations.close();
        self.script.operations.wait().await;
        let verdict = std::mem::take(&mut *lock(&self.script.verdict));
        match (ending, verdict.said, verdict.retry) {
            (Err(error), ..) if error.is_interrupted() => Err(error),
            (_, Some(Err(failure)), _) | (Ok(()), _, Some(failure)) => Err(failure.into()),
            (Err(error), ..) => Err(error),
            (Ok(()), Some(Ok(result)), None) => Ok(result),
            (Ok(()), None, None) => Ok(Value::Null),
        }
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        lock(&OPEN).remove(&self.token);
    }
}

/// The script that a token belongs to, while it runs.
pub(super) fn find(token: &str) -> Option<Arc<Script>> {
    lock(&OPEN).get(token).cloned()
}

async fn listen() -> std::io::Result<u16> {
    let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let port = listener.local_addr()?.port();
    let router = Router::new()
        .route("/{token}", routing::post(answer).fallback(rest::serve))
        .fallback(rest::serve)
        .layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES));
    tokio::spawn(axum::serve(listener, router).into_future());
    Ok(port)
}

async fn dispatch(script: &Script, body: &[u8]) -> Result<Reply> {
    let request: Value =
        serde_json::from_slice(body).map_err(|why| Failure::Fatal(format!("not a `ctx` request: {why}")))?;
    // Cloudify's wire format has only `args`: the words of a `ctx` command.
    match request["args"].as_array() {
        Some(words) => words::answer(script, words).await,
        None => calls::answer(script, decode("the `ctx` request", &request)?).await,
    }
}

async fn answer(Path(token): Path<String>, body: Bytes) -> (StatusCode, Json<Value>) {
    let error =
        |message: String| json!({"type": "error", "payload": {"type": "Error", "message": message, "traceback": ""}});
    let Some(script) = find(&token) else {
        return (StatusCode::NOT_FOUND, Json(error("the operation that this `ctx` belonged to has ended".into())));
    };
    let reply = match dispatch(&script, &body).await {
        Ok(Reply::Result(value)) => json!({"type": "result", "payload": value}),
        Ok(Reply::Stop(message)) => json!({"type": "stop_operation", "payload": {"message": message}}),
        Ok(Reply::File { name, target, bytes }) => {
            json!({"type": "file", "payload": {"name": name, "target": target, "content": calls::encode(&bytes)}})
        }
        Err(failure) => error(failure.to_string()),
    };
    (StatusCode::OK, Json(reply))
}
