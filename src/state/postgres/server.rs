//! A `postgres://` URL, read as libpq reads it, and the connection to the server that it names.

use std::time::Duration;

use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Config};

use super::options::Options;
use super::tls::Tls;
use crate::state::{Error, Failure, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// A server that has been silent for about half a minute is taken to be gone.
const KEEPALIVE: Duration = Duration::from_secs(6);
const KEEPALIVE_RETRIES: u32 = 4;

/// How to reach a PostgreSQL server.
pub struct Server {
    url: String,
    config: Config,
    tls: Tls,
}

/// The thread that carries a client's requests, and watches the connection between them.
pub(super) struct Driver {
    pub runtime: Runtime,
    task: JoinHandle<()>,
}

/// Dropped after its client, it has time to take its leave: the server logs an error for each connection that just ends.
impl Drop for Driver {
    fn drop(&mut self) {
        drop(within(&self.runtime, Duration::from_secs(1), &mut self.task));
    }
}

pub(super) fn within<T>(runtime: &Runtime, patience: Duration, work: impl Future<Output = T>) -> Result<T, String> {
    let answer = runtime.block_on(async { tokio::time::timeout(patience, work).await });
    answer.map_err(|_| format!("no answer within {}s", patience.as_secs()))
}

/// With no password.
impl std::fmt::Display for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let host = match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => name.clone(),
            Some(Host::Unix(folder)) => folder.display().to_string(),
            None => String::new(),
        };
        let port = self.config.get_ports().first().map(|port| format!(":{port}")).unwrap_or_default();
        write!(f, "postgres://{host}{port}/{}", self.config.get_dbname().or(self.config.get_user()).unwrap_or_default())
    }
}

impl Server {
    /// The error never quotes the URL, which may hold a password.
    pub fn parse(url: &str) -> Result<Server, String> {
        let mut options = Options::of(url)?;
        let tls = Tls::take_from(&mut options);
        let mut config: Config = options.to_words().parse().map_err(|error| cause(&error))?;
        let name = config.get_application_name().unwrap_or("ctl").to_string();
        let patience = config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT);
        config.ssl_mode(tls.mode()?).application_name(name).connect_timeout(patience);
        config.keepalives_idle(KEEPALIVE).keepalives_interval(KEEPALIVE).keepalives_retries(KEEPALIVE_RETRIES);
        config.tcp_user_timeout(KEEPALIVE * (KEEPALIVE_RETRIES + 1));
        Ok(Server { url: url.into(), config, tls })
    }

    /// With its password, if it has one.
    pub(in crate::state) fn url(&self) -> &str {
        &self.url
    }

    /// `failure` is set as soon as the connection breaks.
    pub(super) fn connect(&self, failure: &Failure) -> Result<(Client, Driver)> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let runtime = runtime.map_err(|error| self.unusable(error))?;
        let connector = self.tls.connector().map_err(|why| self.unusable(why))?;
        // The library's own time-out is for each host, and ends before the handshake.
        let each = self.config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT);
        let patience = each.saturating_mul(self.config.get_hosts().len().max(1) as u32);
        let connect = |config: &Config| within(&runtime, patience, config.connect(connector.clone()));
        let mut connected = connect(&self.config).map_err(|why| self.unusable(why))?;
        if self.config.get_ssl_mode() == SslMode::Prefer
            && connected.as_ref().is_err_and(is_about_tls)
            && let Ok(Ok(in_clear)) = connect(self.config.clone().ssl_mode(SslMode::Disable))
        {
            connected = Ok(in_clear);
        }
        let (client, connection) = connected.map_err(|error| self.unusable(cause(&error)))?;
        let (place, failure) = (self.to_string(), failure.clone());
        let task = runtime.spawn(async move {
            if let Err(error) = connection.await {
                failure.set(Error::Disconnected { place, cause: cause(&error) }).ok();
            }
        });
        Ok((client, Driver { runtime, task }))
    }

    /// What `statement` gives on a second connection. `None` if the server has none to spare.
    pub(super) fn session_of_another_connection(&self, statement: &str) -> Option<i32> {
        const PATIENCE: Duration = Duration::from_secs(3);
        let (client, driver) = self.connect(&Failure::default()).ok()?;
        let rows = within(&driver.runtime, PATIENCE, client.query_typed(statement, &[]));
        // The driver ends once its client has gone.
        drop(client);
        rows.ok()?.ok()?.first()?.try_get(0).ok()
    }

    pub(super) fn unusable(&self, cause: impl ToString) -> Error {
        Error::Database { place: self.to_string(), cause: cause.to_string() }
    }

    pub(super) fn lost(&self, cause: String) -> Error {
        Error::Disconnected { place: self.to_string(), cause }
    }
}

/// Whether the handshake failed, or the server's rules turn the connection down. libpq then tries without TLS.
fn is_about_tls(error: &tokio_postgres::Error) -> bool {
    error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION) || error.to_string().contains("TLS handshake")
}

pub(super) fn cause(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(said), _) => said.message().into(),
        (None, Some(source)) => format!("{error}: {source}"),
        (None, None) => error.to_string(),
    }
}
