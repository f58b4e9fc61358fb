//! One session on a connection: a command's input, its output, and how it ends.

use std::sync::Arc;

use russh::client::Msg;
use russh::{ChannelMsg, ChannelReadHalf, ChannelWriteHalf};

use super::connection::Connection;
use crate::engine::Level;

/// Longer than any report, so that one is never cut in two.
const HELD_BACK: usize = 8 << 10;

/// Closes its session when dropped.
pub(super) struct Shell {
    pub connection: Arc<Connection>,
    pub input: Arc<ChannelWriteHalf<Msg>>,
    output: ChannelReadHalf,
    status: Option<u32>,
}

/// How a session ended.
pub(super) enum End {
    Exited(u32),
    Killed(String),
    Lost,
}

pub(super) type Sink<'a> = &'a mut (dyn FnMut(Level, &[u8]) + Send);

impl Shell {
    pub async fn open(connection: &Arc<Connection>) -> Result<Shell, russh::Error> {
        let (output, input) = connection.handle.channel_open_session().await?.split();
        Ok(Shell { connection: connection.clone(), input: input.into(), output, status: None })
    }

    /// Passes on the next piece of output.
    pub async fn next(&mut self, sink: Sink<'_>) -> Result<(), End> {
        match self.output.wait().await {
            Some(ChannelMsg::Data { data }) => sink(Level::Stdout, &data),
            Some(ChannelMsg::ExtendedData { data, .. }) => sink(Level::Stderr, &data),
            // Output can follow the status.
            Some(ChannelMsg::ExitStatus { exit_status }) => self.status = Some(exit_status),
            Some(ChannelMsg::ExitSignal { signal_name, .. }) => return Err(End::Killed(format!("{signal_name:?}"))),
            Some(ChannelMsg::Close) | None => return Err(self.status.map_or(End::Lost, End::Exited)),
            Some(_) => {}
        }
        // A flood must not keep the time-out from being noticed.
        tokio::task::yield_now().await;
        Ok(())
    }

    pub async fn read_to_end(&mut self, sink: Sink<'_>) -> End {
        loop {
            if let Err(end) = self.next(sink).await {
                return end;
            }
        }
    }

    /// Passes output on until `mark` has come on so many `streams`, and gives the rest of its line.
    /// A daemon may hold the session open long after that.
    pub async fn read_report(&mut self, mark: &str, streams: usize, sink: Sink<'_>) -> Result<String, End> {
        let (mut stdout, mut stderr) = (Scanner::default(), Scanner::default());
        loop {
            let mut scan = |level, bytes: &[u8]| {
                let scanner = if level == Level::Stdout { &mut stdout } else { &mut stderr };
                scanner.push(bytes, mark, |bytes| sink(level, bytes));
            };
            if let Err(end) = self.next(&mut scan).await {
                sink(Level::Stdout, &stdout.line);
                sink(Level::Stderr, &stderr.line);
                return Err(end);
            }
            if let Some(report) = stdout.report.take_if(|_| streams == 1 || stderr.report.is_some()) {
                return Ok(report);
            }
        }
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        let (input, connection) = (self.input.clone(), self.connection.clone());
        tokio::spawn(async move {
            // The connection may be lost already.
            input.close().await.ok();
            drop(connection);
        });
    }
}

/// Looks for a report in one stream.
#[derive(Default)]
struct Scanner {
    line: Vec<u8>,
    report: Option<String>,
}

impl Scanner {
    fn push(&mut self, bytes: &[u8], mark: &str, mut pass: impl FnMut(&[u8])) {
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            if self.report.is_some() {
                return;
            }
            self.line.extend_from_slice(piece);
            if matches!(piece.last(), Some(b'\n' | b'\r')) {
                let at = self.line.windows(mark.len()).position(|window| window == mark.as_bytes());
                let (output, report) = self.line.split_at(at.unwrap_or(self.line.len()));
                self.report = report.get(mark.len()..).map(|rest| String::from_utf8_lossy(rest).trim().into());
                pass(output);
                self.line.clear();
            } else if let Some(surplus) = self.line.len().checked_sub(HELD_BACK) {
                pass(self.line.drain(..surplus).as_slice());
            }
        }
    }
}
