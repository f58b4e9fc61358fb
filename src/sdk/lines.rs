//! Turns what a program prints into lines of the log.

use std::collections::VecDeque;
use std::io::Read;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{ExitStatus, Stdio};
use std::sync::Mutex;

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

use crate::engine::{Level, lock};

const LONGEST_LINE: usize = 64 << 10;
/// A pipe holds no more than this, so what follows it after a script's exit is a daemon's.
const MOST_LEFT_IN_A_PIPE: u64 = 1 << 20;

/// Splits a stream into lines. Progress bars end theirs with a carriage return.
#[derive(Default)]
pub struct Lines(Vec<u8>);

impl Lines {
    pub fn push(&mut self, bytes: &[u8], mut line: impl FnMut(String)) {
        let pieces = bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r'));
        for piece in pieces.flat_map(|piece| piece.chunks(LONGEST_LINE / 8)) {
            self.0.extend_from_slice(piece);
            if matches!(piece.last(), Some(b'\n' | b'\r')) || self.0.len() >= LONGEST_LINE {
                self.finish(&mut line);
            }
        }
    }

    pub fn finish(&mut self, mut line: impl FnMut(String)) {
        let text = String::from_utf8_lossy(self.0.trim_ascii_end()).into_owned();
        self.0.clear();
        if !text.is_empty() {
            line(text);
        }
    }
}

/// The last lines of a program's errors, for the message of its failure.
pub struct Tail(Mutex<VecDeque<String>>, usize);

impl Default for Tail {
    fn default() -> Tail {
        Tail::of(3)
    }
}

impl Tail {
    pub(crate) fn of(count: usize) -> Tail {
        Tail(Mutex::default(), count)
    }

    pub fn push(&self, line: &str) {
        let mut lines = lock(&self.0);
        if lines.len() == self.1 {
            lines.pop_front();
        }
        lines.push_back(line.into());
    }

    /// `what` ended so: "`create.sh` exited with status 3".
    pub fn explain(&self, what: &str, status: ExitStatus) -> String {
        let ending = match (status.code(), status.signal()) {
            (Some(code), _) => format!("{what} exited with status {code}"),
            (_, signal) => format!("{what} was killed by signal {}", signal.unwrap_or_default()),
        };
        lock(&self.0).iter().fold(ending, |text, line| format!("{text}\n{line}"))
    }
}

/// One of a program's two outputs, relayed line by line.
pub(super) struct Stream {
    pipe: pipe::Receiver,
    level: Level,
    lines: Lines,
}

impl Stream {
    pub fn new(pipe: std::io::Result<std::os::fd::OwnedFd>, level: Level) -> std::io::Result<Stream> {
        Ok(Stream { pipe: pipe::Receiver::from_owned_fd(pipe?)?, level, lines: Lines::default() })
    }

    pub async fn relay(&mut self, output: &(dyn Fn(Level, String) + Sync)) {
        let mut buffer = vec![0; 8 << 10];
        while let Ok(count @ 1..) = self.pipe.read(&mut buffer).await {
            self.lines.push(&buffer[..count], |line| output(self.level, line));
            // A flood must not keep the time-out from being noticed.
            tokio::task::yield_now().await;
        }
    }

    /// Logs what is left. If a daemon still holds the pipe, `cat` takes over the reading, and lasts as long as it does.
    pub fn finish(mut self, output: &(dyn Fn(Level, String) + Sync)) {
        let Ok(pipe) = self.pipe.into_nonblocking_fd().map(std::fs::File::from) else { return };
        let mut rest = Vec::new();
        let is_closed = (&pipe)
            .take(MOST_LEFT_IN_A_PIPE)
            .read_to_end(&mut rest)
            .is_ok_and(|count| (count as u64) < MOST_LEFT_IN_A_PIPE);
        self.lines.push(&rest, |line| output(self.level, line));
        self.lines.finish(|line| output(self.level, line));
        if !is_closed && rustix::io::ioctl_fionbio(&pipe, false).is_ok() {
            let mut drain = std::process::Command::new("/bin/cat");
            drain.stdin(pipe).stdout(Stdio::null()).stderr(Stdio::null()).current_dir("/").env_clear().process_group(0);
            tokio::process::Command::from(drain).spawn().ok();
        }
    }
}
