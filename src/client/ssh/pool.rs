//! Shares connections among a run's operations, and waits for a host that is still booting.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::FutureExt;
use tokio::time::{Instant, timeout};

use super::connection::{Connection, Obstacle};
use super::login::Login;
use super::shell::Shell;
use super::{Host, host_key};
use crate::engine::lock;
use crate::sdk::wait::Interval;
use crate::sdk::{Error, Result};

pub(crate) const LONGEST_BOOT: Duration = Duration::from_secs(10 * 60);
const WHILE_BOOTING: Interval = Interval::millis(100, 2000);
/// A new machine may get its keys a little after its SSH server starts.
pub(crate) const KEYS_ARRIVE: Duration = Duration::from_secs(10);
pub(crate) const KEYS_ARRIVE_AFTER_BOOT: Duration = Duration::from_secs(2 * 60);
/// Servers ban a client that fails often.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(5);

type SharedLine = Arc<tokio::sync::Mutex<Line>>;

/// The logins that a run has used.
#[derive(Default)]
struct Pool(Mutex<Vec<(Login, SharedLine)>>);

/// All that is known of one login. Deadlines count for the host, so that its later steps do not each wait anew.
#[derive(Default)]
struct Line {
    connections: Vec<Arc<Connection>>,
    last_failure: Option<FailedAttempt>,
    first_unreachable: Option<Instant>,
    first_refused: Option<Instant>,
}

/// An attempt to connect, which spares other operations their own.
struct FailedAttempt {
    obstacle: Obstacle,
    ended: Instant,
    /// For how long nobody tries again.
    pause: Duration,
}

impl FailedAttempt {
    /// Whether an operation takes it for its own. However many wait for a host to boot, it is tried about
    /// as often as by one, since each is content with an attempt that was made after its `last_look`.
    fn applies(&self, last_look: Instant) -> bool {
        self.ended.elapsed() < self.pause || matches!(self.obstacle, Obstacle::Unreachable(_)) && self.ended > last_look
    }
}

impl Host {
    fn line(&self) -> SharedLine {
        let pool = self.context.cache::<Pool>();
        let mut lines = lock(&pool.0);
        if let Some((_, line)) = lines.iter().find(|(login, _)| *login == self.login) {
            return line.clone();
        }
        let line = SharedLine::default();
        lines.push((self.login.clone(), line.clone()));
        line
    }

    /// Makes later steps log in again.
    pub(super) async fn retire_connections(&self) {
        self.line().lock().await.connections.clear();
    }

    /// A session on the host, once it can be had.
    pub(super) async fn open(&self) -> Result<Shell> {
        let shell = self.context.reach(self.wait_for_shell().boxed());
        self.context.cancelled().run_until_cancelled(shell).await.ok_or_else(Error::interrupted)?
    }

    async fn wait_for_shell(&self) -> Result<Shell> {
        let mut poll = self.context.poll(WHILE_BOOTING, None);
        let mut last_look = Instant::now();
        loop {
            let reason = match self.try_open(last_look).await {
                Ok(shell) => return Ok(shell),
                Err(Obstacle::Fatal(error)) => return Err(error),
                Err(Obstacle::Unreachable(why)) => format!("waiting for {}: {why}", self.login),
                Err(Obstacle::Refused(why)) => format!("{why}; trying again, as it may be booting"),
            };
            last_look = Instant::now();
            // Nothing is running yet, so the first Ctrl-C ends the wait.
            let stop = &self.context.signals().stop;
            stop.run_until_cancelled(poll.wait(reason)).await.ok_or_else(Error::interrupted)??;
        }
    }

    async fn try_open(&self, last_look: Instant) -> Result<Shell, Obstacle> {
        let line = self.line();
        let mut line = line.lock().await;
        for connection in line.connections.clone() {
            match timeout(self.login.connect_timeout, Shell::open(&connection)).await {
                Ok(Ok(shell)) => return Ok(shell),
                // It has as many sessions as the server allows.
                Ok(Err(russh::Error::ChannelOpenFailure(_))) => {}
                _ => line.connections.retain(|other| !Arc::ptr_eq(other, &connection)),
            }
        }
        match &line.last_failure {
            Some(failed) if failed.applies(last_look) => return Err(failed.obstacle.clone()),
            None if line.connections.is_empty() => self.context.progress(format!("connecting to {}", self.login)),
            _ => {}
        }
        match self.connect().await {
            Ok(shell) => {
                line.note_success(shell.connection.clone());
                Ok(shell)
            }
            Err(obstacle) => Err(line.note_failure(obstacle, self)),
        }
    }

    pub(super) async fn connect(&self) -> Result<Shell, Obstacle> {
        let connection = Arc::new(Connection::open(&self.context, &self.login).await?);
        Ok(Shell::open(&connection).await?)
    }
}

impl Line {
    fn note_success(&mut self, connection: Arc<Connection>) {
        self.connections.push(connection);
        self.last_failure = None;
        self.first_unreachable = None;
        self.first_refused = None;
    }

    /// Gives the obstacle, which is fatal once its deadline has passed.
    fn note_failure(&mut self, obstacle: Obstacle, host: &Host) -> Obstacle {
        let now = Instant::now();
        let (obstacle, pause) = match obstacle {
            Obstacle::Unreachable(why) => {
                if now - *self.first_unreachable.get_or_insert(now) < LONGEST_BOOT {
                    (Obstacle::Unreachable(why), Duration::ZERO)
                } else {
                    let error = Error::failed(format!("cannot reach {}", host.login)).because(why);
                    (Obstacle::Fatal(error), WHILE_BOOTING.longest)
                }
            }
            Obstacle::Refused(error) => {
                let deadline = if self.first_unreachable.is_some() { KEYS_ARRIVE_AFTER_BOOT } else { KEYS_ARRIVE };
                let is_new = host_key::expected(&host.context, &host.login).is_none();
                let may_pass = is_new && now - *self.first_refused.get_or_insert(now) < deadline;
                (if may_pass { Obstacle::Refused(error) } else { Obstacle::Fatal(error) }, PAUSE_AFTER_REFUSAL)
            }
            // Another operation may have leave to accept a changed host key.
            Obstacle::Fatal(_) => (obstacle, Duration::ZERO),
        };
        self.last_failure = Some(FailedAttempt { obstacle: obstacle.clone(), ended: now, pause });
        obstacle
    }
}
