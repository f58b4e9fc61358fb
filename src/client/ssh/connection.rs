//! One SSH connection: reaching the host, checking its key, logging in, and carrying `ctx` calls back.

use std::io::ErrorKind;
use std::net::Ipv4Addr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::future::BoxFuture;
use russh::client::{self, ChannelOpenHandle, Handle, Msg};
use russh::keys::{PublicKey, PublicKeyOrCertificate};
use russh::{Channel, ChannelOpenFailure};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, UnixStream};
use tokio::sync::OnceCell;
use tokio::time::timeout;

use super::login::{Login, Route};
use super::proxy_command::ProxyCommand;
use super::{credentials, host_key};
use crate::engine::{Context, explain};
use crate::sdk::Error;

/// Three of these without an answer mean that the connection is lost.
const KEEPALIVE: Duration = Duration::from_secs(15);
/// An agent may be waiting for a touch.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(60);

/// Why there is no connection.
#[derive(Clone, Debug)]
pub(super) enum Obstacle {
    /// As while the host boots.
    Unreachable(String),
    /// The host turned the credentials down.
    Refused(Error),
    Fatal(Error),
}

impl From<russh::Error> for Obstacle {
    fn from(error: russh::Error) -> Obstacle {
        match error {
            russh::Error::NoCommonAlgo { .. } => {
                Obstacle::Fatal(Error::fatal("the host's SSH server is too old or too strict").because(error))
            }
            _ => Obstacle::Unreachable(format!("the connection was closed before the login ({})", explain(&error))),
        }
    }
}

trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

/// A host that has been logged in to. Many sessions share it.
pub(super) struct Connection {
    pub handle: Handle<Client>,
    learnt: Arc<Learnt>,
    /// The host's loopback port that leads to the `ctx` server, if it allows one.
    forwarded: OnceCell<Option<u16>>,
    _gateway: Option<Box<Connection>>,
}

/// What a connection and its handler tell each other.
#[derive(Default)]
struct Learnt {
    host_key: OnceLock<PublicKey>,
    ctx_port: OnceLock<u16>,
}

/// Answers what the host asks of this side.
pub(super) struct Client {
    learnt: Arc<Learnt>,
    forwards_agent: bool,
}

impl Connection {
    pub fn open<'a>(context: &'a Context, login: &'a Login) -> BoxFuture<'a, Result<Connection, Obstacle>> {
        Box::pin(async move {
            let gateway = match &login.route {
                Route::Gateway(gateway) => match Connection::open_gateway(context, gateway).await {
                    Err(Obstacle::Unreachable(why)) => Err(Obstacle::Unreachable(format!("gateway {gateway}: {why}"))),
                    opened => opened.map(|gateway| Some(Box::new(gateway))),
                }?,
                _ => None,
            };
            tracing::debug!("ssh: connecting to {login}");
            let silent =
                |waited: Duration| Obstacle::Unreachable(format!("no answer within {}s", waited.as_secs_f64()));
            let learnt = Arc::new(Learnt::default());
            let client = Client { learnt: learnt.clone(), forwards_agent: login.forwards_agent };
            let mut proxy = None;
            let greeting = async {
                let stream = reach(login, gateway.as_deref(), &mut proxy).await?;
                Ok::<_, Obstacle>(client::connect_stream(configuration(context, login).into(), stream, client).await?)
            };
            let greeted = timeout(login.connect_timeout, greeting).await;
            let mut handle = match (greeted.unwrap_or_else(|_| Err(silent(login.connect_timeout))), proxy) {
                (Err(obstacle), Some(proxy)) => return Err(proxy.explain(obstacle).await),
                (greeted, _) => greeted?,
            };

            let key = learnt.host_key.get().ok_or(russh::Error::UnknownKey)?;
            host_key::verify(context, login, key).map_err(|failure| Obstacle::Fatal(failure.into()))?;
            timeout(LOGIN_TIMEOUT, log_in(&mut handle, login)).await.map_err(|_| silent(LOGIN_TIMEOUT))??;
            host_key::remember(context, login, key).await.map_err(|failure| Obstacle::Fatal(failure.into()))?;
            Ok(Connection { handle, learnt, forwarded: OnceCell::new(), _gateway: gateway })
        })
    }

    async fn open_gateway(context: &Context, login: &Login) -> Result<Connection, Obstacle> {
        let opened = Connection::open(context, login).await;
        if let (Err(Obstacle::Refused(_)), Some(user)) = (&opened, &login.other_user)
            && let Ok(connection) = Connection::open(context, &Login { user: user.clone(), ..login.clone() }).await
        {
            return Ok(connection);
        }
        opened
    }

    /// The port on the host's loopback address that leads to `ctx_port` on this machine's.
    pub async fn forward(&self, ctx_port: u16) -> Option<u16> {
        let request = || async {
            self.learnt.ctx_port.get_or_init(|| ctx_port);
            self.handle.tcpip_forward(Ipv4Addr::LOCALHOST.to_string(), 0).await.ok()?.try_into().ok()
        };
        *self.forwarded.get_or_init(request).await
    }
}

fn configuration(context: &Context, login: &Login) -> client::Config {
    let mut config = client::Config::default();
    config.preferred = login.algorithms.preferred();
    config.nodelay = true;
    config.keepalive_interval = Some(KEEPALIVE);
    // A host that has gained another kind of key has not changed the one on record.
    if let Some(known) = host_key::expected(context, login).map(|key| key.algorithm()) {
        let is_rsa = known.clone().is_rsa();
        config.preferred.key.to_mut().sort_by_key(|kind| *kind != known && !(is_rsa && kind.clone().is_rsa()));
    }
    config
}

/// `proxy` gets the command that the stream goes through, if there is one.
async fn reach(
    login: &Login,
    gateway: Option<&Connection>,
    proxy: &mut Option<ProxyCommand>,
) -> Result<Box<dyn Stream>, Obstacle> {
    let fatal = |message: String| Obstacle::Fatal(Error::fatal(message));
    if let Some(gateway) = gateway {
        let origin = Ipv4Addr::LOCALHOST.to_string();
        return match gateway.handle.channel_open_direct_tcpip(&login.host, login.port.into(), origin, 0).await {
            Ok(channel) => Ok(Box::new(channel.into_stream())),
            Err(russh::Error::ChannelOpenFailure(ChannelOpenFailure::AdministrativelyProhibited)) => {
                Err(fatal(format!("the gateway does not allow forwarding to {}", login.address())))
            }
            Err(_) => Err(Obstacle::Unreachable("the gateway finds the port closed".into())),
        };
    }
    if let Route::Command(line) = &login.route {
        let (command, stream) = ProxyCommand::start(line)?;
        *proxy = Some(command);
        return Ok(Box::new(stream));
    }
    match TcpStream::connect((login.host.as_str(), login.port)).await {
        Ok(stream) => {
            // Without it, the connection is only slower.
            stream.set_nodelay(true).ok();
            Ok(Box::new(stream))
        }
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => {
            Err(Obstacle::Unreachable("the port is closed (connection refused)".into()))
        }
        Err(error) => Err(Obstacle::Unreachable(error.to_string())),
    }
}

async fn log_in(handle: &mut Handle<Client>, login: &Login) -> Result<(), Obstacle> {
    let mut has_refused = false;
    for credential in &login.credentials {
        match credential.offer(handle, &login.user).await {
            Ok(true) => return Ok(()),
            Ok(false) if !handle.is_closed() => has_refused = true,
            // A server hangs up on a client that has tried too many keys.
            _ if has_refused || matches!(credential, credentials::Credential::Agent(_)) => break,
            outcome => return Err(outcome.err().unwrap_or(russh::Error::Disconnect).into()),
        }
    }
    let offered = credentials::describe(&login.credentials);
    Err(Obstacle::Refused(Error::failed("authentication failed").because(format!("{login} refused {offered}"))))
}

/// Joins a channel that the host opened to a local socket.
async fn splice(channel: Channel<Msg>, reply: ChannelOpenHandle, local: std::io::Result<impl Stream + 'static>) {
    if let Ok(mut local) = local {
        reply.accept().await;
        tokio::spawn(async move { tokio::io::copy_bidirectional(&mut channel.into_stream(), &mut local).await });
    }
}

impl client::Handler for Client {
    type Error = russh::Error;

    /// `Connection::open` judges the key, before it sends any credential.
    async fn check_server_key(&mut self, key: &PublicKeyOrCertificate) -> Result<bool, russh::Error> {
        Ok(self.learnt.host_key.set(key.public_key()).is_ok())
    }

    async fn server_channel_open_forwarded_tcpip(
        &mut self,
        channel: Channel<Msg>,
        _address: &str,
        _port: u32,
        _from_address: &str,
        _from_port: u32,
        reply: ChannelOpenHandle,
        _session: &mut client::Session,
    ) -> Result<(), russh::Error> {
        if let Some(port) = self.learnt.ctx_port.get() {
            splice(channel, reply, TcpStream::connect((Ipv4Addr::LOCALHOST, *port)).await).await;
        }
        Ok(())
    }

    async fn server_channel_open_agent_forward(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _session: &mut client::Session,
    ) -> Result<(), russh::Error> {
        if let Some(socket) = credentials::agent_socket().filter(|_| self.forwards_agent) {
            splice(channel, reply, UnixStream::connect(socket).await).await;
        }
        Ok(())
    }
}
