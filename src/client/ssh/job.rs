//! Runs one command line on a host, with its files and variables, and leaves nothing there. `job.sh` is the other half.

use std::fmt::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use indexmap::IndexMap;

use super::Host;
use super::shell::{End, Shell, Sink};
use crate::engine::{Failure, Level, Result, process};
use crate::sdk::lines::{Lines, Tail};
use crate::sdk::process::quote;

const FUNCTIONS: &str = include_str!("job.sh");
/// Shell text for the job's folder, within `Job::line`.
pub(crate) const FOLDER: &str = r#""${0%/*}""#;
const MOST_CAPTURED: usize = 64 << 20;

#[derive(Clone, Copy)]
pub struct Shown {
    pub stdout: bool,
    pub stderr: bool,
}

impl Default for Shown {
    fn default() -> Shown {
        Shown { stdout: true, stderr: true }
    }
}

#[derive(Default)]
pub struct Job<'a> {
    /// For messages.
    pub name: String,
    /// Shell text. It and the variables travel in a file, so no list of processes shows them.
    pub line: String,
    /// By path within the job's folder. Any user of the host who knows that path can read them.
    pub files: Vec<(String, &'a [u8])>,
    pub variables: IndexMap<String, String>,
    /// Where the job's folder is made, in place of the temporary folder.
    pub base: Option<&'a str>,
    /// Whether the folder has a link `work` to the working folder that scripts share.
    pub shares_work: bool,
    pub uses_sudo: bool,
    pub uses_terminal: bool,
    pub shown: Shown,
    /// Whether `Ended` is to hold the output.
    pub captures: bool,
}

pub struct Ended {
    pub status: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// The status in words, with the last errors.
    pub explanation: String,
}

impl Ended {
    /// Fails unless the status is 0.
    pub fn success(self) -> Result<()> {
        if self.status == 0 { Ok(()) } else { Err(Failure::Failed(self.explanation)) }
    }
}

/// A path as one shell word, with a leading `~` expanded.
pub(crate) fn path_word(path: &str) -> String {
    match path.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/')) {
        Some(rest) => format!("\"$HOME\"{}", quote(rest)),
        None => quote(path),
    }
}

/// A shell command that writes any bytes to a file. It needs neither SFTP nor any program.
fn write_file(path: &str, bytes: &[u8]) -> String {
    let mut format = String::new();
    for (at, byte) in bytes.iter().enumerate() {
        match byte {
            b'\n' | b' '..=b'~' if at > 0 && !b"'%\\".contains(byte) => format.push(char::from(*byte)),
            _ => _ = write!(format, "\\{byte:03o}"),
        }
    }
    format!("printf '{format}' >{} || exit\n", quote(path))
}

impl<'a> Job<'a> {
    /// A command for the login shell.
    pub fn command(text: &str) -> Job<'a> {
        // `eval` of a variable keeps the text off every command line.
        let run = quote(r#"eval "unset CTL_COMMAND; $CTL_COMMAND""#);
        let line = format!("CTL_COMMAND={} exec \"${{SHELL:-/bin/sh}}\" -c {run}", quote(text));
        Job { name: text.trim().lines().next().unwrap_or_default().into(), line, ..Job::default() }
    }

    /// What runs as the job's user, and then becomes the command.
    fn start(&self) -> String {
        let is_name = |name: &str| {
            name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') && !name.starts_with(|c: char| c.is_numeric())
        };
        let variables = self.variables.iter().filter(|(name, _)| is_name(name));
        let exports = variables.map(|(name, value)| format!("command export {}\n", quote(&format!("{name}={value}"))));
        // No one is there to close a pager.
        let input = if self.uses_terminal { "exec <&1; export PAGER=cat" } else { "exec </dev/null" };
        format!("rm -f \"$0\"; {input}\n{}{}\n", exports.collect::<String>(), self.line)
    }

    /// What the keeper's shell reads.
    fn upload(&self, mark: &str, sudo_password: &str) -> String {
        let uses_sudo = if self.uses_sudo { "yes" } else { "" };
        let prelude = format!("{FUNCTIONS}mark={mark} uses_sudo={uses_sudo} sudo_password={}\n", quote(sudo_password));
        let base = self.base.map(path_word).unwrap_or_default();
        let mut program = format!("{prelude}keep ctl-{:016x} {base}\n", rand::random::<u64>());
        if self.shares_work {
            program += "share_work\n";
        }
        if !self.files.is_empty() {
            let folders = self.files.iter().filter_map(|(path, _)| Some(quote(path.rsplit_once('/')?.0)));
            let paths: Vec<_> = self.files.iter().map(|(path, _)| quote(path)).collect();
            program += &format!("mkdir -p . {}\n", folders.collect::<Vec<_>>().join(" "));
            program.extend(self.files.iter().map(|(path, bytes)| write_file(path, bytes)));
            program += &format!("chmod 755 {}\n", paths.join(" "));
        }
        program += "umask 077\n";
        program += &write_file("start", self.start().as_bytes());
        program += &write_file("run", format!("{prelude}run; exit\n").as_bytes());
        program + "report \"$folder\"\n"
    }
}

impl Host {
    pub async fn run(&self, job: Job<'_>) -> Result<Ended> {
        self.run_kept_by(self.open().await?, job).await
    }

    pub(crate) async fn run_kept_by(&self, mut keeper: Shell, job: Job<'_>) -> Result<Ended> {
        let what = format!("`{}` on {}", job.name, self.login);
        let (tail, mut streams) = (Tail::default(), [Output::default(), Output::default()]);
        let log = |level, line: String| {
            if level == Level::Stderr || job.uses_terminal {
                tail.push(&line);
            }
            self.context.log(level, line);
        };
        let mut sink = |level, bytes: &[u8]| {
            let [stdout, stderr] = &mut streams;
            let (output, is_shown) =
                if level == Level::Stdout { (stdout, job.shown.stdout) } else { (stderr, job.shown.stderr) };
            if is_shown {
                output.lines.push(bytes, |line| log(level, line));
            }
            if job.captures && output.captured.len() <= MOST_CAPTURED {
                output.captured.extend_from_slice(bytes);
            }
        };
        let limit = self.settings.command_timeout.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let limit = limit.filter(|limit| !limit.is_zero()).unwrap_or(Duration::MAX);
        let work = tokio::time::timeout(limit, self.work(&mut keeper, &job, &what, &mut sink));
        let status = self.context.cancelled().run_until_cancelled(work).await;

        let clean_up = async {
            let _ = keeper.input.eof().await;
            keeper.read_to_end(&mut |_, _| {}).await
        };
        let _ = tokio::time::timeout(2 * process::GRACE, clean_up).await;
        let [mut stdout, mut stderr] = streams;
        stdout.lines.finish(|line| log(Level::Stdout, line));
        stderr.lines.finish(|line| log(Level::Stderr, line));

        let late = |_| Failure::Failed(format!("{what} timed out after {}s", limit.as_secs_f64()));
        let status = status.ok_or(Failure::Interrupted)?.map_err(late)??;
        if stdout.captured.len().max(stderr.captured.len()) > MOST_CAPTURED {
            return Err(Failure::Fatal(format!(
                "{what} wrote more than the {} MiB that are kept",
                MOST_CAPTURED >> 20
            )));
        }
        let explanation = tail.explain(&what, ExitStatus::from_raw(status << 8));
        Ok(Ended { status, stdout: stdout.captured, stderr: stderr.captured, explanation })
    }

    /// Gives the exit status.
    async fn work(&self, keeper: &mut Shell, job: &Job<'_>, what: &str, sink: Sink<'_>) -> Result<i32> {
        let lost = |when| Failure::Failed(format!("the connection was lost {when} {what}"));
        let mark = format!("ctl-{:032x}", rand::random::<u128>());
        let password = self.settings.sudo_password.as_ref().or(self.settings.password.as_ref());
        let program = job.upload(&mark, password.map_or("", String::as_str));
        self.context.progress(format!("running {what}"));

        let (input, mut complaints) = (keeper.input.clone(), Vec::new());
        let send = async {
            let _ = input.exec(false, "exec /bin/sh").await;
            let _ = input.data_bytes(program).await;
            std::future::pending().await
        };
        let mut listen = |_, bytes: &[u8]| complaints.extend_from_slice(bytes);
        let uploaded = tokio::select! {
            uploaded = keeper.read_report(&mark, 2, &mut listen) => uploaded,
            never = send => never,
        };
        let folder = uploaded.map_err(|end| match end {
            End::Lost => lost("before running"),
            _ => Failure::Failed(format!("cannot prepare {what}: {}", String::from_utf8_lossy(&complaints).trim())),
        })?;

        let mut shell = self.open().await?;
        let start = async {
            if job.uses_terminal {
                shell.input.request_pty(false, "dumb", 200, 50, 0, 0, &[]).await?;
            }
            if self.login.forwards_agent {
                shell.input.agent_forward(false).await?;
            }
            shell.input.exec(false, format!("exec /bin/sh {}", quote(&format!("{folder}/run")))).await
        };
        start.await.map_err(|_| lost("before running"))?;
        let report = shell.read_report(&mark, if job.uses_terminal { 1 } else { 2 }, sink).await;
        let report = report.map_err(|end| match end {
            End::Lost => lost("while running"),
            End::Killed(signal) => Failure::Failed(format!("{what} was killed by signal {signal}")),
            End::Exited(status) => Failure::Failed(format!("the session of {what} ended early, with status {status}")),
        })?;
        if report.ends_with("regrouped") {
            self.retire_connections().await;
        }
        Ok(report.split(' ').next().and_then(|status| status.parse::<u8>().ok()).map_or(255, i32::from))
    }
}

#[derive(Default)]
struct Output {
    lines: Lines,
    captured: Vec<u8>,
}
