//! The requests that stay open: a pod's log, a command in a container, and a connection to a pod's port.

use std::time::Duration;

use futures::{AsyncBufRead, SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;

use super::{Address, ApiError, Cluster};
use crate::engine::Level;
use crate::sdk::console::{Console, Input, Size, UNREAD};
use crate::sdk::encoding::escape;
use crate::sdk::json::{items_at, text_at};
use crate::sdk::{Error, Result};

const OPEN_TIMEOUT: Duration = Duration::from_secs(20);

/// The first byte of each message says what it is part of.
mod channel {
    pub const STDIN: u8 = 0;
    pub const STDOUT: u8 = 1;
    pub const STDERR: u8 = 2;
    pub const STATUS: u8 = 3;
    pub const RESIZE: u8 = 4;
    /// Its second byte is a channel that has ended.
    pub const CLOSE: u8 = 255;
    /// Those of a forwarded port.
    pub const DATA: u8 = 0;
}

pub(crate) trait Transport: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Transport for T {}

fn message(channel: u8, bytes: &[u8]) -> Message {
    Message::binary([&[channel], bytes].concat())
}

impl Cluster {
    async fn opened<T>(&self, path: &str, open: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
        tracing::debug!("GET {}{:.200}", self.server(), path);
        match tokio::time::timeout(OPEN_TIMEOUT, open).await {
            Ok(opened) => opened.map_err(|error| self.api().failed(error)),
            Err(_) => Err(self.api().unanswered(&format!("no answer within {}s", OPEN_TIMEOUT.as_secs()))),
        }
    }

    /// `query` is escaped already.
    pub(crate) async fn open_log(&self, pod: &Address, query: &str) -> Result<impl AsyncBufRead + use<>, ApiError> {
        let path = format!("{}/log?{query}", pod.path());
        let open = async { self.api().client.request_stream(request(&path)?).await };
        self.opened(&path, open).await
    }

    /// Also tells whether the server can be told that the input has ended, as it can from Kubernetes 1.30.
    async fn open_socket(&self, path: &str) -> Result<(WebSocketStream<impl Transport + use<>>, bool), ApiError> {
        let connection = self.opened(path, async { self.api().client.connect(request(path)?).await }).await?;
        let can_close = connection.supports_stream_close();
        Ok((connection.into_stream(), can_close))
    }

    /// Gives the command's exit status.
    pub(crate) async fn exec(
        &self,
        pod: &Address,
        container: &str,
        command: &[String],
        console: Console<'_>,
    ) -> Result<u8> {
        let Console { mut input, terminal, output } = console;
        let words: String = command.iter().map(|word| format!("&command={}", escape(word))).collect();
        let last = if terminal.is_some() { "tty" } else { "stderr" };
        let path =
            format!("{}/exec?container={}&stdin=true&stdout=true&{last}=true{words}", pod.path(), escape(container));
        let (socket, can_close) =
            self.open_socket(&path).await.map_err(|error| error.cannot("run a command in", pod))?;
        let (mut sink, mut stream) = socket.split();
        let resize = |size: Size| {
            message(channel::RESIZE, json!({"Width": size.columns, "Height": size.rows}).to_string().as_bytes())
        };
        let send = async {
            if let Some(size) = terminal {
                sink.send(resize(size)).await?;
            }
            while let Some(next) = input.recv().await {
                sink.send(match next {
                    Input::Bytes(bytes) => message(channel::STDIN, &bytes),
                    Input::Resize(size) => resize(size),
                })
                .await?;
            }
            if can_close { sink.send(message(channel::CLOSE, &[channel::STDIN])).await } else { Ok(()) }
        };
        let receive = async {
            let mut status = Vec::new();
            while let Some(Ok(received)) = stream.next().await {
                let Message::Binary(bytes) = received else { continue };
                let is_read = match bytes.split_first() {
                    Some((&channel::STDOUT, bytes)) => output(Level::Stdout, bytes),
                    Some((&channel::STDERR, bytes)) => output(Level::Stderr, bytes),
                    Some((&channel::STATUS, bytes)) => {
                        status.extend_from_slice(bytes);
                        true
                    }
                    _ => true,
                };
                if !is_read {
                    return Ok(UNREAD);
                }
            }
            exit_status(pod, &status)
        };
        tokio::select! {
            status = receive => status,
            // A failure to send shows in how the command ends.
            never = async { send.await.ok(); std::future::pending().await } => never,
        }
    }

    pub(crate) async fn open_port(&self, pod: &Address, port: u16) -> Result<Tunnel<impl Transport + use<>>, ApiError> {
        let (socket, _) = self.open_socket(&format!("{}/portforward?ports={port}", pod.path())).await?;
        Ok(Tunnel::new(socket))
    }
}

fn request(path: &str) -> kube::Result<http::Request<Vec<u8>>> {
    http::Request::get(path).body(Vec::new()).map_err(kube::Error::HttpError)
}

fn exit_status(pod: &Address, status: &[u8]) -> Result<u8> {
    let Ok(status) = serde_json::from_slice::<Value>(status) else {
        return Err(Error::transient(format!("the connection to {pod} was lost")));
    };
    let code = items_at(&status, "/details/causes").iter().find(|cause| cause["reason"] == "ExitCode");
    match code.map(|cause| text_at(cause, "/message").parse()) {
        _ if status["status"] == "Success" => Ok(0),
        Some(code) => Ok(code.unwrap_or(u8::MAX)),
        None => {
            // Each layer between the server and the runtime has put its own words before the cause.
            let cause = text_at(&status, "/message").rsplit("unable to start container process: ").next();
            Err(Error::fatal(format!("cannot run the command in {pod}")).because(cause.unwrap_or_default()))
        }
    }
}

/// One connection to a port of a pod.
pub(crate) struct Tunnel<S> {
    pub sender: TunnelSender<S>,
    pub receiver: TunnelReceiver<S>,
}

pub(crate) struct TunnelSender<S>(futures::stream::SplitSink<WebSocketStream<S>, Message>);

pub(crate) struct TunnelReceiver<S> {
    stream: futures::stream::SplitStream<WebSocketStream<S>>,
    /// Whether the data and the errors have each had their first message, which only repeats the port.
    has_begun: [bool; 2],
}

impl<S: Transport> Tunnel<S> {
    fn new(socket: WebSocketStream<S>) -> Tunnel<S> {
        let (sink, stream) = socket.split();
        Tunnel { sender: TunnelSender(sink), receiver: TunnelReceiver { stream, has_begun: [false; 2] } }
    }
}

impl<S: Transport> TunnelSender<S> {
    /// Tells whether the tunnel is still open.
    pub async fn send(&mut self, bytes: &[u8]) -> bool {
        self.0.send(message(channel::DATA, bytes)).await.is_ok()
    }
}

impl<S: Transport> TunnelReceiver<S> {
    /// `None` once the pod has closed the connection. The error is the kubelet's.
    pub async fn receive(&mut self) -> Option<Result<Vec<u8>, String>> {
        loop {
            let Message::Binary(bytes) = self.stream.next().await?.ok()? else { continue };
            let Some((&channel, bytes)) = bytes.split_first() else { continue };
            let is_data = channel == channel::DATA;
            if std::mem::replace(&mut self.has_begun[usize::from(is_data)], true) && !bytes.is_empty() {
                return Some(if is_data { Ok(bytes.into()) } else { Err(String::from_utf8_lossy(bytes).into()) });
            }
        }
    }
}
