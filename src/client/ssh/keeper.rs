//! Runs a job on a host, and leaves nothing there.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use futures::FutureExt;

use super::shell::{End, Shell, Sink};
use super::{Ended, Host, Job};
use crate::engine::{Level, process};
use crate::sdk::lines::{Lines, Tail};
use crate::sdk::process::quote;
use crate::sdk::{Error, Result};

const MOST_CAPTURED: usize = 64 << 20;

/// The session that keeps one job's folder. When it ends, the host stops the job and removes the folder.
pub(crate) struct Keeper<'a> {
    host: &'a Host,
    shell: Shell,
}

/// One of a job's two streams.
#[derive(Default)]
struct Output {
    lines: Lines,
    captured: Vec<u8>,
}

impl Host {
    pub(crate) async fn execute(&self, job: Job<'_>) -> Result<Ended> {
        self.keeper().await?.run(job).boxed().await
    }

    /// Connects, for a job that cannot be written until a port is forwarded.
    pub(crate) async fn keeper(&self) -> Result<Keeper<'_>> {
        Ok(Keeper { host: self, shell: self.open().await? })
    }
}

impl Keeper<'_> {
    /// The port on the host's loopback address that leads to `ctx_port` on this machine's, if the host allows one.
    pub async fn forward(&self, ctx_port: u16) -> Option<u16> {
        self.shell.connection.forward(ctx_port).await
    }

    pub async fn run(mut self, job: Job<'_>) -> Result<Ended> {
        let Host { context, login, settings } = self.host;
        let what = format!("`{}` on {login}", job.name);
        let tail = Tail::default();
        let log = |level, line: String| {
            if level == Level::Stderr || job.uses_terminal {
                tail.push(&line);
            }
            context.log(level, line);
        };
        let mut stdout = Output::default();
        let mut stderr = Output::default();
        let mut sink = |level, bytes: &[u8]| {
            let (output, is_shown) =
                if level == Level::Stdout { (&mut stdout, job.shown.stdout) } else { (&mut stderr, job.shown.stderr) };
            if is_shown {
                output.lines.push(bytes, |line| log(level, line));
            }
            if job.captures && output.captured.len() <= MOST_CAPTURED {
                output.captured.extend_from_slice(bytes);
            }
        };
        let limit = settings.command_timeout.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let limit = limit.filter(|limit| !limit.is_zero());
        let stopwatch = context.stopwatch();
        tracing::debug!("ssh: running {what}");
        let status = tokio::select! {
            biased;
            () = context.cancelled().cancelled() => Err(Error::interrupted()),
            status = self.work(&job, &what, &mut sink) => status,
            () = stopwatch.reach(limit) => {
                Err(Error::failed(format!("{what} timed out after {}s", limit.unwrap_or_default().as_secs_f64())))
            }
        };
        self.clean_up().await;
        stdout.lines.finish(|line| log(Level::Stdout, line));
        stderr.lines.finish(|line| log(Level::Stderr, line));

        let status = status?;
        tracing::debug!("ssh: {what} exited with status {status}");
        if stdout.captured.len().max(stderr.captured.len()) > MOST_CAPTURED {
            return Err(Error::fatal(format!("{what} wrote more than the {} MiB that are kept", MOST_CAPTURED >> 20)));
        }
        let explanation = tail.explain(&what, ExitStatus::from_raw(status << 8));
        Ok(Ended { status, stdout: stdout.captured, stderr: stderr.captured, explanation })
    }

    /// A host that is out of reach cleans up by itself, once it finds the connection lost.
    async fn clean_up(mut self) {
        let end = async {
            self.shell.input.eof().await.ok();
            self.shell.read_to_end(&mut |_, _| {}).await
        };
        tokio::time::timeout(2 * process::GRACE, end).await.ok();
    }

    /// Gives the exit status.
    async fn work(&mut self, job: &Job<'_>, what: &str, sink: Sink<'_>) -> Result<i32> {
        let host = self.host;
        let lost = |when| Error::failed(format!("the connection was lost {when} {what}"));
        let mark = format!("ctl-{:032x}", rand::random::<u128>());
        let password = host.settings.sudo_password.as_ref().or(host.settings.password.as_ref());
        let program = job.upload(&mark, password.map_or("", String::as_str));
        host.context.progress(format!("running {what}"));

        let (input, mut complaints) = (self.shell.input.clone(), Vec::new());
        let send = async {
            // A failure to send shows in how the session ends.
            input.exec(false, "exec /bin/sh").await.ok();
            input.data_bytes(program).await.ok();
            std::future::pending().await
        };
        let mut listen = |_, bytes: &[u8]| complaints.extend_from_slice(bytes);
        let uploaded = tokio::select! {
            uploaded = self.shell.read_report(&mark, 2, &mut listen) => uploaded,
            never = send => never,
        };
        let folder = uploaded.map_err(|end| match end {
            End::Lost => lost("before running"),
            _ => Error::failed(format!("cannot prepare {what}")).because(String::from_utf8_lossy(&complaints).trim()),
        })?;

        let mut shell = host.open().await?;
        let start = async {
            if job.uses_terminal {
                shell.input.request_pty(false, "dumb", 200, 50, 0, 0, &[]).await?;
            }
            if host.login.forwards_agent {
                shell.input.agent_forward(false).await?;
            }
            shell.input.exec(false, format!("exec /bin/sh {}", quote(&format!("{folder}/run")))).await
        };
        start.await.map_err(|_| lost("before running"))?;
        let report = shell.read_report(&mark, if job.uses_terminal { 1 } else { 2 }, sink).await;
        let report = report.map_err(|end| match end {
            End::Lost => lost("while running"),
            End::Killed(signal) => Error::failed(format!("{what} was killed by signal {signal}")),
            End::Exited(status) => Error::failed(format!("the session of {what} ended early, with status {status}")),
        })?;
        if report.ends_with("regrouped") {
            host.retire_connections().await;
        }
        Ok(report.split(' ').next().and_then(|status| status.parse::<u8>().ok()).map_or(255, i32::from))
    }
}
