//! Runs helm: with no shell to read its arguments, in folders of its own, and with secrets on its standard input.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Output;
use std::time::Duration;

use futures::FutureExt;
use rustix::process::Signal;
use serde::de::DeserializeOwned;

use super::flags::{Flags, Names};
use crate::engine::{Context, Failure, Level, process};
pub(super) use crate::sdk::files::cannot;
use crate::sdk::process::{Process, StopSignal};
use crate::sdk::{Error, Result};
use crate::topology::InstanceId;

/// Each variable, and its folder within a home.
pub const HOMES: [(&str, &str); 3] =
    [("HELM_CONFIG_HOME", "config"), ("HELM_CACHE_HOME", "cache"), ("HELM_DATA_HOME", "data")];
/// The starts of variables that would override the blueprint, or are none of helm's business.
const NOT_INHERITED: Names =
    &["HELM_NAMESPACE", "HELM_KUBE", "HELM_REPOSITORY_", "HELM_REGISTRY_CONFIG", "KUBECONFIG", "CTL_"];

/// What helm says, in lower case, of a server that is busy or starting. Its exit status is the same for every failure.
const PASSING: Names = &[
    "too many requests",
    "502 bad gateway",
    "503 service unavailable",
    "504 gateway time",
    "response status code 50",
    "failed calling webhook",
    "the server is currently unable to handle",
    "etcdserver: leader changed",
    "etcdserver: request timed out",
    "cannot be fulfilled on resourcequotas",
    "status unknown for quota",
];

/// Major and minor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32);

/// What each program has said of its version in this run.
#[derive(Default)]
struct Versions(tokio::sync::Mutex<HashMap<PathBuf, String>>);

/// One helm program with its folders, as one operation uses it.
#[derive(Clone)]
pub struct Program {
    pub context: Context,
    pub path: PathBuf,
    pub home: PathBuf,
    /// The Binary instance that it comes from.
    pub binary: Option<InstanceId>,
    /// The node's `max_sleep_time`.
    pub limit: Duration,
}

/// A call of helm that is being put together.
pub struct Command<'a> {
    program: &'a Program,
    name: &'static str,
    arguments: Vec<OsString>,
    input: String,
    variables: Vec<(&'static str, String)>,
    /// Temporary paths that helm may print, each with what the user calls it.
    names: Vec<(String, String)>,
}

impl Program {
    /// `name` is the subcommand, such as `repo add`.
    pub fn command(&self, name: &'static str) -> Command<'_> {
        let arguments = name.split(' ').map(OsString::from).collect();
        Command { program: self, name, arguments, input: String::new(), variables: Vec::new(), names: Vec::new() }
    }

    /// Such as `v3.19.0`.
    pub async fn version_text(&self) -> Result<String> {
        let versions = self.context.cache::<Versions>();
        let mut versions = versions.0.lock().await;
        if let Some(known) = versions.get(&self.path) {
            return Ok(known.clone());
        }
        let printed = self.command("version").arg("--short").run().await?;
        let text = printed.trim().split('+').next().unwrap_or_default().to_string();
        versions.insert(self.path.clone(), text.clone());
        Ok(text)
    }

    pub async fn version(&self) -> Result<Version> {
        let text = self.version_text().await?;
        let mut numbers = text.trim_start_matches('v').split('.').map(|part| part.parse().ok());
        match (numbers.next().flatten(), numbers.next().flatten()) {
            (Some(major @ 3..), Some(minor)) => Ok(Version(major, minor)),
            _ => Err(Error::fatal(format!("{} is not Helm 3 or 4", self.path.display()))
                .because(format!("its version is `{text}`"))),
        }
    }
}

impl Command<'_> {
    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(|argument| argument.as_ref().into()));
        self
    }

    /// A `password` goes by standard input, which only `repo add` and `registry login` take.
    pub fn flags(self, flags: &Flags) -> Self {
        let command = self.args(flags.clone().without(&[&["password", "password-stdin"]]).arguments());
        let Some(password) = flags.given("password") else { return command };
        command.program.context.mask().learn(password);
        command.arg("--password-stdin").input(password.into())
    }

    /// Has an error say `name` where helm says `path`.
    pub fn naming(mut self, path: impl AsRef<Path>, name: &str) -> Self {
        self.names.push((path.as_ref().to_string_lossy().into(), name.into()));
        self
    }

    pub fn variable(mut self, name: &'static str, value: String) -> Self {
        self.variables.push((name, value));
        self
    }

    pub fn input(self, input: String) -> Self {
        Command { input, ..self }
    }

    /// For a command that can be killed at any point. Gives its standard output.
    pub async fn run(self) -> Result<String> {
        let (context, limit) = (&self.program.context, self.program.limit);
        let stopwatch = context.stopwatch();
        tokio::select! {
            biased;
            () = context.cancelled().cancelled() => Err(Error::interrupted()),
            output = self.process().output().boxed() => self.judge(output?),
            () = stopwatch.reach(Some(limit)) => {
                Err(Error::fatal(format!("`helm {}` took more than {}s", self.name, limit.as_secs())))
            }
        }
    }

    pub async fn json<T: DeserializeOwned>(self) -> Result<T> {
        let name = self.name;
        parse(name, &self.arg("--output=json").run().await?)
    }

    /// For a command that changes a release, and must be let end in order. `give_up` yields a reason to stop it early.
    pub async fn change(self, give_up: impl Future<Output = Error>) -> Result<String> {
        let context = &self.program.context;
        // Asked to stop, helm marks the release as failed, or rolls it back. Killed, it would leave it locked.
        let stop = StopSignal { signal: Signal::TERM, grace: process::GRACE / 2 };
        let output = self.process().output_in_order(context, stop, give_up).await?;
        if output.status.success() {
            for line in String::from_utf8_lossy(&output.stderr).lines() {
                context.log(Level::Stderr, line);
            }
        }
        self.judge(output)
    }

    fn process(&self) -> Process {
        let Program { context, path, home, .. } = self.program;
        let process = Process::new(path)
            .args(&self.arguments)
            .input(self.input.as_str())
            .without_variables(NOT_INHERITED)
            .envs(HOMES.map(|(name, folder)| (name, home.join(folder))))
            .envs(self.variables.iter().cloned())
            .envs([("KUBECACHEDIR", home.join("cache/kube"))])
            // Before 3.8, registries work only on request.
            .envs([("HELM_EXPERIMENTAL_OCI", "1")]);
        // Older versions would log out of Docker's own logins too.
        let process = if self.name.starts_with("registry") {
            process.envs([("DOCKER_CONFIG", home.join("docker"))])
        } else {
            process
        };
        // Files that flags name are the blueprint's; `pull` writes where the user is.
        match context.call().files.folder.as_deref() {
            Some(folder) if self.name != "pull" && folder.is_dir() => process.directory(folder),
            _ => process,
        }
    }

    fn judge(&self, output: Output) -> Result<String> {
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        let errors = String::from_utf8_lossy(&output.stderr);
        // Warnings and debugging output come first, and with `debug` a stack trace follows.
        let errors = format!("\n{errors}");
        let said = errors.split_once("\nError: ").map_or(errors.as_str(), |(_, rest)| rest);
        let lines: Vec<_> = said.trim().lines().take_while(|line| !line.contains("[debug]")).collect();
        let mut reason = lines.join("\n").trim().to_string();
        for (path, name) in &self.names {
            reason = reason.replace(path, name);
        }
        let message = format!("`helm {}` failed", self.name);
        let may_pass = PASSING.iter().any(|sign| reason.to_lowercase().contains(sign));
        let error = if may_pass { Error::transient(message) } else { Error::fatal(message) };
        Err(if reason.is_empty() { error.because(output.status) } else { error.because(reason) })
    }
}

/// Whether trying again cannot help, as when helm itself has failed.
pub fn is_fatal(error: &Error) -> bool {
    matches!(error.failure, Failure::Fatal(_))
}

/// Whether helm failed with these words. Its exit status is the same for every failure.
pub fn says(error: &Error, words: &str) -> bool {
    is_fatal(error) && error.to_string().contains(words)
}

/// The answer is the last line of JSON. Progress, as of dependencies that are fetched, may come around it.
pub fn parse<T: DeserializeOwned>(command: &str, printed: &str) -> Result<T> {
    let is_json = |line: &&str| ["{", "[{", "[]"].iter().any(|start| line.starts_with(start));
    serde_json::from_str(printed.lines().rfind(is_json).unwrap_or(printed))
        .map_err(|error| Error::fatal(format!("cannot read what `helm {command}` printed")).because(error))
}
