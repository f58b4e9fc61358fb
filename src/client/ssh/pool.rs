//! Shares connections among a run's operations, and waits for a host that is still booting.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::connection::{Connection, Obstacle};
use super::shell::Shell;
use super::{Host, host_key};
use crate::engine::{Failure, Result, lock};

const LONGEST_BOOT: Duration = Duration::from_secs(10 * 60);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// A new machine may get its keys a little after its SSH server starts.
const KEYS_ARRIVE: Duration = Duration::from_secs(10);
const KEYS_ARRIVE_AFTER_BOOT: Duration = Duration::from_secs(2 * 60);
/// Servers ban a client that fails often.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(5);

type Shared = Arc<tokio::sync::Mutex<Line>>;

#[derive(Default)]
struct Pool(Mutex<Vec<(super::Login, Shared)>>);

/// All that is known of one login.
#[derive(Default)]
struct Line {
    connections: Vec<Arc<Connection>>,
    /// The last failure. Until its time has come, every operation takes it for its own.
    obstacle: Option<(Obstacle, Instant)>,
    first_unreachable: Option<Instant>,
    first_refused: Option<Instant>,
}

impl Host {
    fn line(&self) -> Shared {
        let pool = self.context.cache::<Pool>();
        let mut lines = lock(&pool.0);
        lines.iter().find(|(login, _)| *login == self.login).map(|(_, line)| line.clone()).unwrap_or_else(|| {
            let line = Shared::default();
            lines.push((self.login.clone(), line.clone()));
            line
        })
    }

    /// Makes later steps log in again.
    pub(super) async fn retire_connections(&self) {
        self.line().lock().await.connections.clear();
    }

    /// A session on the host, once it can be had.
    pub(crate) async fn open(&self) -> Result<Shell> {
        let (context, login) = (&self.context, &self.login);
        let waiting = async {
            loop {
                let (obstacle, again) = match self.try_open().await {
                    Ok(shell) => return Ok(shell),
                    Err(failed) => failed,
                };
                match obstacle {
                    Obstacle::Fatal(failure) => return Err(failure),
                    Obstacle::Unreachable(why) => context.progress(format!("waiting for {login}: {why}")),
                    Obstacle::Refused(why) => context.progress(format!("{why}; trying again, as it may be booting")),
                }
                let pause = context.signals().stop.run_until_cancelled(tokio::time::sleep_until(again));
                context.idle(async { pause.await.ok_or(Failure::Interrupted) }).await?;
            }
        };
        context.cancelled().run_until_cancelled(waiting).await.unwrap_or(Err(Failure::Interrupted))
    }

    /// Fails with the reason, and the time to try again.
    async fn try_open(&self) -> Result<Shell, (Obstacle, Instant)> {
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
        if let Some(recent) = line.obstacle.clone().filter(|(_, again)| Instant::now() < *again) {
            return Err(recent);
        }
        if line.obstacle.is_none() && line.connections.is_empty() {
            self.context.progress(format!("connecting to {}", self.login));
        }
        let opened = async {
            let connection = Arc::new(Connection::open(&self.context, &self.login).await?);
            Ok((Shell::open(&connection).await?, connection))
        };
        match opened.await {
            Ok((shell, connection)) => {
                line.connections.push(connection);
                (line.obstacle, line.first_unreachable, line.first_refused) = (None, None, None);
                Ok(shell)
            }
            Err(obstacle) => Err(line.replanner(obstacle, self)),
        }
    }
}

impl Line {
    /// Patience is counted for the host, so that its later steps do not each wait anew.
    fn replanner(&mut self, obstacle: Obstacle, host: &Host) -> (Obstacle, Instant) {
        let now = Instant::now();
        let (obstacle, pause) = match obstacle {
            Obstacle::Unreachable(why) => {
                let waited = now - *self.first_unreachable.get_or_insert(now);
                let obstacle = match waited < LONGEST_BOOT {
                    true => Obstacle::Unreachable(why),
                    false => Obstacle::Fatal(Failure::Failed(format!("cannot reach {}: {why}", host.login))),
                };
                (obstacle, (waited / 2).clamp(Duration::from_millis(100), LONGEST_PAUSE))
            }
            Obstacle::Refused(why) => {
                let patience = if self.first_unreachable.is_some() { KEYS_ARRIVE_AFTER_BOOT } else { KEYS_ARRIVE };
                let is_new = host_key::expected(&host.context, &host.login).is_none();
                let may_pass = is_new && now - *self.first_refused.get_or_insert(now) < patience;
                (
                    if may_pass { Obstacle::Refused(why) } else { Obstacle::Fatal(Failure::Failed(why)) },
                    PAUSE_AFTER_REFUSAL,
                )
            }
            // Another operation may have leave to accept a changed host key.
            Obstacle::Fatal(_) => (obstacle, Duration::ZERO),
        };
        self.obstacle.insert((obstacle, now + pause)).clone()
    }
}
