//! The one way to start a step's program: in a process group that is on record, without ctl's own secrets.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::os::fd::{OwnedFd, RawFd};
use std::path::Path;
use std::process::{ExitStatus, Output, Stdio};
use std::time::Duration;

use command_fds::{CommandFdExt, FdMapping};
use futures::future::BoxFuture;
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::process::{Child, Command};
use tokio_util::sync::CancellationToken;

use super::lines::Stream;
use super::{Error, Result};
use crate::engine::{Context, Level, process};
use crate::state::{ProcessGroup, is_own_secret_variable};

/// Holds a program back until its process group is on record, so that a crash leaves no unknown process.
const GATE: &str = "read -r ctl_go || exit 1";

/// Ends the program's group once ctl has closed its input, as ctl's own end does.
const TETHER: &str = "exec 3<&0 </dev/null; (read -r ctl_end <&3; kill -TERM 0) >/dev/null 2>&1 & exec 3<&-";

/// What messages call a script of the blueprint.
const SCRIPT: &str = "the script";

/// One word for a POSIX shell, whatever it holds.
pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// A command without ctl's key and secrets in its environment. It is for a client's helper, which no one step owns.
pub(crate) fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os() {
        if name.to_str().is_some_and(is_own_secret_variable) {
            command.env_remove(name);
        }
    }
    command
}

/// How a program that must end in order is asked to.
#[derive(Clone, Copy)]
pub(crate) struct StopSignal {
    /// It goes to the program alone, which knows how to stop its children.
    pub signal: Signal,
    /// How long it then has, once the step is stopped, before its whole group is ended.
    pub grace: Duration,
}

/// A program that is yet to be started.
pub(crate) struct Process {
    /// For messages: "cannot run {name}".
    pub name: String,
    /// Waits at the gate.
    pub command: Command,
    pub input: Vec<u8>,
    is_tethered: bool,
    /// What a stand-in waits for.
    work: Option<Work>,
}

/// Takes the id of a process group, and gives an exit status.
type Work = Box<dyn Fn(u32) -> BoxFuture<'static, u8> + Send + Sync>;

impl Process {
    /// No shell reads its arguments.
    pub fn new(program: impl AsRef<OsStr>) -> Process {
        Process::after(GATE, program)
    }

    /// For `output`, which keeps no record. The program and its children are told to end if ctl does, or stops waiting.
    pub fn tethered(program: impl AsRef<OsStr>) -> Process {
        Process { is_tethered: true, ..Process::after(&format!("{GATE}; {TETHER}"), program) }
    }

    fn after(prelude: &str, program: impl AsRef<OsStr>) -> Process {
        let name = program.as_ref().to_string_lossy().into_owned();
        let mut command = command("/bin/sh");
        command.arg("-c").arg(format!(r#"{prelude}; exec "$0" "$@""#)).arg(program);
        Process { name, command, input: Vec::new(), is_tethered: false, work: None }
    }

    /// Shell text that runs one of the blueprint's scripts. It keeps ctl's variables, since it may run ctl itself.
    pub fn script(line: &str) -> Process {
        let mut command = Command::new("/bin/sh");
        command.arg("-c").arg(format!("{GATE}; exec </dev/null; {line}"));
        Process { name: SCRIPT.into(), command, input: Vec::new(), is_tethered: false, work: None }
    }

    /// For `run`: a shell that leads a group and holds the pipes for a process that `work` has another program start.
    pub fn stand_in(work: impl Fn(u32) -> BoxFuture<'static, u8> + Send + Sync + 'static) -> Process {
        let shell = Process::after(&format!(r#"{GATE}; read -r status; exit "${{status:-1}}""#), "/bin/sh");
        Process { work: Some(Box::new(work)), ..shell }
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Process {
        self.command.args(arguments);
        self
    }

    pub fn envs(mut self, variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>) -> Process {
        self.command.envs(variables);
        self
    }

    /// Keeps from it each inherited variable whose name starts with one of `starts`.
    pub fn without_variables(mut self, starts: &[&str]) -> Process {
        for (name, _) in std::env::vars_os() {
            if starts.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes())) {
                self.command.env_remove(name);
            }
        }
        self
    }

    pub fn directory(mut self, directory: impl AsRef<Path>) -> Process {
        self.command.current_dir(directory);
        self
    }

    /// Its standard input, which is where secrets belong: arguments can be read by every user.
    pub fn input(self, input: impl Into<Vec<u8>>) -> Process {
        Process { input: input.into(), ..self }
    }

    /// Gives it open files under these numbers, which must be above 9: the gate's shell uses the others.
    pub fn inheriting(mut self, files: Vec<(RawFd, OwnedFd)>) -> Result<Process> {
        let mappings = files.into_iter().map(|(child_fd, parent_fd)| FdMapping { parent_fd, child_fd });
        let mapped = self.command.fd_mappings(mappings.collect()).map(drop);
        mapped.map_err(|error| self.cannot_run(std::io::Error::other(error)))?;
        Ok(self)
    }

    /// For a caller that follows the program by itself. Nothing is recorded, and its input stays open.
    pub async fn start(mut self) -> Result<Child> {
        let mut child = self.spawn()?;
        self.open_gate(child.stdin.as_mut()).await;
        Ok(child)
    }

    /// For a program that may be killed at any point, as it is when this future is dropped. Nothing is recorded.
    pub async fn output(mut self) -> Result<Output> {
        self.command.kill_on_drop(!self.is_tethered);
        let child = self.spawn()?;
        self.collect(child).await
    }

    /// For a program that changes something, and must be let end in order. It is sent `stop` when the step is
    /// stopped, at a new save under `--watch`, or when `give_up` yields a reason, which is then the error.
    pub async fn output_in_order(
        mut self,
        context: &Context,
        stop: StopSignal,
        give_up: impl Future<Output = Error>,
    ) -> Result<Output> {
        let child = self.spawn()?;
        let group = child.id().and_then(process::identify);
        context.record_process(group.clone()).await?;
        let mut output = std::pin::pin!(self.collect(child));
        let reason = tokio::select! {
            output = &mut output => return output,
            reason = give_up => reason,
            () = context.cancelled().cancelled() => Error::interrupted(),
            () = context.signals().outdated.cancelled() => Error::interrupted(),
        };
        if let Some(leader) = group.as_ref().and_then(|group| Pid::from_raw(group.id)) {
            // It may have ended by itself just now.
            kill_process(leader, stop.signal).ok();
        }
        let insist = async {
            context.cancelled().cancelled().await;
            tokio::time::sleep(stop.grace).await;
            terminate(group.as_ref()).await;
        };
        tokio::select! {
            _ = output => {}
            () = insist => {}
        }
        Err(reason)
    }

    /// Gives each line that it prints to `log`, until it exits, whatever its children do. `cancel` ends its whole
    /// group. Without a `context`, as for a workflow's script, nothing is recorded.
    pub async fn run(
        mut self,
        context: Option<&Context>,
        cancel: &CancellationToken,
        log: &(dyn Fn(Level, String) + Sync),
    ) -> Result<ExitStatus> {
        let mut child = self.spawn()?;
        let group = child.id().and_then(process::identify);
        let (Some(stdout), Some(stderr)) = (child.stdout.take(), child.stderr.take()) else {
            return Err(Error::fatal(format!("cannot run {}", self.name)).because("it has no pipes"));
        };
        let mut stdout = Stream::new(stdout.into_owned_fd(), Level::Stdout).map_err(|error| self.cannot_run(error))?;
        let mut stderr = Stream::new(stderr.into_owned_fd(), Level::Stderr).map_err(|error| self.cannot_run(error))?;
        if let Some(context) = context {
            context.record_process(group.clone()).await?;
        }

        let (mut stdin, leader) = (child.stdin.take(), child.id());
        let feed = async {
            self.open_gate(stdin.as_mut()).await;
            if let (Some(mut stdin), Some(work), Some(leader)) = (stdin, &self.work, leader) {
                // It may have been killed meanwhile.
                stdin.write_all(format!("{}\n", work(leader).await).as_bytes()).await.ok();
            }
        };
        let converse = async {
            tokio::join!(feed, stdout.relay(log), stderr.relay(log));
            std::future::pending().await
        };
        let end = async {
            if let Some(status) = cancel.run_until_cancelled(child.wait()).await {
                return status.map_err(|error| self.cannot_run(error));
            }
            terminate(group.as_ref()).await;
            child.kill().await.ok();
            Err(Error::interrupted())
        };
        let status = tokio::select! {
            biased;
            status = end => status,
            never = converse => never,
        };
        stdout.finish(log);
        stderr.finish(log);
        status
    }

    fn spawn(&mut self) -> Result<Child> {
        // The first two arguments are the gate's.
        let words: Vec<_> = self.command.as_std().get_args().skip(2).map(OsStr::to_string_lossy).collect();
        tracing::debug!("running {}", words.join(" "));
        self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        self.command.spawn().map_err(|error| self.cannot_run(error))
    }

    async fn open_gate(&self, stdin: Option<impl AsyncWrite + Unpin>) {
        if let Some(mut stdin) = stdin {
            // A program that has stopped reading is reported by its exit status.
            stdin.write_all(&[b"\n", self.input.as_slice()].concat()).await.ok();
        }
    }

    async fn collect(&self, mut child: Child) -> Result<Output> {
        let mut stdin = child.stdin.take();
        let begin = async {
            self.open_gate(stdin.as_mut()).await;
            stdin.take_if(|_| !self.is_tethered);
        };
        let ((), output) = tokio::join!(begin, child.wait_with_output());
        output.map_err(|error| self.cannot_run(error))
    }

    fn cannot_run(&self, error: std::io::Error) -> Error {
        if error.kind() == ErrorKind::ArgumentListTooLong && self.name == SCRIPT {
            return Error::fatal("the inputs are too large for environment variables")
                .advise("a Python script can take them");
        }
        Error::fatal(format!("cannot run {}", self.name)).because(error)
    }
}

async fn terminate(group: Option<&ProcessGroup>) {
    if let Some(group) = group {
        process::terminate(group).await;
    }
}
