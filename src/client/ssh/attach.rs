//! Runs a command on a host with the user attached to it.

use std::sync::atomic::{AtomicBool, Ordering};

use super::Host;
use super::connection::Obstacle;
use super::shell::End;
use crate::sdk::console::{Console, Input, UNREAD};
use crate::sdk::environment::variable;
use crate::sdk::process::quote;
use crate::sdk::{Error, Result};

impl Host {
    /// Gives the command's exit status. With no `command`, it is the login shell. A host is not waited for.
    pub(crate) async fn attach(&self, command: &[String], console: Console<'_>) -> Result<u8> {
        let Console { mut input, terminal, output } = console;
        let mut shell = self.connect().await.map_err(|obstacle| match obstacle {
            Obstacle::Unreachable(why) => Error::fatal(format!("cannot reach {}", self.login)).because(why),
            Obstacle::Refused(error) | Obstacle::Fatal(error) => error,
        })?;
        let channel = shell.input.clone();
        let send = async {
            if let Some(size) = terminal {
                let kind = variable("TERM").unwrap_or_else(|| "dumb".into());
                channel.request_pty(false, &kind, size.columns.into(), size.rows.into(), 0, 0, &[]).await?;
            }
            if self.login.forwards_agent {
                channel.agent_forward(false).await?;
            }
            match command {
                [] => channel.request_shell(false).await?,
                words => {
                    channel.exec(false, words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ")).await?
                }
            }
            while let Some(next) = input.recv().await {
                match next {
                    Input::Bytes(bytes) => channel.data_bytes(bytes).await?,
                    Input::Resize(size) => channel.window_change(size.columns.into(), size.rows.into(), 0, 0).await?,
                }
            }
            channel.eof().await
        };
        let is_read = AtomicBool::new(true);
        let receive = async {
            let mut sink = |level, bytes: &[u8]| is_read.store(output(level, bytes), Ordering::Relaxed);
            while is_read.load(Ordering::Relaxed) {
                match shell.next(&mut sink).await {
                    Ok(()) => {}
                    Err(End::Exited(status)) => return Ok(u8::try_from(status).unwrap_or(u8::MAX)),
                    Err(End::Killed(signal)) => {
                        return Err(Error::fatal(format!("the command was killed by signal {signal}")));
                    }
                    Err(End::Lost) => return Err(Error::fatal(format!("the connection to {} was lost", self.login))),
                }
            }
            Ok(UNREAD)
        };
        tokio::select! {
            status = receive => status,
            // A failure to send shows in how the session ends.
            never = async { send.await.ok(); std::future::pending().await } => never,
        }
    }
}
