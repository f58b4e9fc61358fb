//! A local command whose input and output lead to a host.

use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncReadExt, Join};
use tokio::process::{Child, ChildStdin, ChildStdout};
use tokio::task::JoinHandle;

use super::connection::Obstacle;
use crate::sdk::{Error, process};

/// How a shell says that a program is missing, or cannot be run.
const NOT_RUN: [i32; 2] = [126, 127];
const MOST_BYTES_SAID: u64 = 4096;
/// How long one that has closed its output may take to end.
const PATIENCE: Duration = Duration::from_secs(1);

pub(super) struct ProxyCommand {
    child: Child,
    /// Gives the start of its standard error.
    said: JoinHandle<String>,
}

impl ProxyCommand {
    pub fn start(line: &str) -> Result<(ProxyCommand, Join<ChildStdout, ChildStdin>), Obstacle> {
        tracing::debug!("running the proxy command {line}");
        let cannot = || Obstacle::Fatal(Error::fatal(format!("cannot run the proxy command `{line}`")));
        let mut command = process::command("/bin/sh");
        command.args(["-c", line]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        let mut child = command.spawn().map_err(|_| cannot())?;
        let (Some(output), Some(input), Some(mut errors)) =
            (child.stdout.take(), child.stdin.take(), child.stderr.take())
        else {
            return Err(cannot());
        };
        let said = tokio::spawn(async move {
            let mut start = Vec::new();
            (&mut errors).take(MOST_BYTES_SAID).read_to_end(&mut start).await.ok();
            // A full pipe would stop the command.
            tokio::io::copy(&mut errors, &mut tokio::io::sink()).await.ok();
            String::from_utf8_lossy(&start).trim().to_string()
        });
        Ok((ProxyCommand { child, said }, tokio::io::join(output, input)))
    }

    /// If the command has failed, that is why there is no connection.
    pub async fn explain(mut self, obstacle: Obstacle) -> Obstacle {
        let ended = tokio::time::timeout(PATIENCE, futures::future::join(self.child.wait(), self.said)).await;
        match ended {
            Ok((Ok(status), Ok(said))) if status.code().is_some_and(|code| NOT_RUN.contains(&code)) => {
                Obstacle::Fatal(Error::fatal("cannot run the proxy command").because(said))
            }
            Ok((Ok(status), Ok(said))) if !status.success() => {
                Obstacle::Unreachable(format!("the proxy command failed ({status}) {said}").trim_end().into())
            }
            _ => obstacle,
        }
    }
}
