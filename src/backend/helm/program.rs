//! Runs helm: with no shell to read its arguments, in folders of its own, and with secrets on its standard input.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde::de::DeserializeOwned;
use tokio::io::AsyncWriteExt;
use tokio::process::Child;

use super::flags::{Flags, Names};
use crate::engine::{Context, Failure, Level, Result, process};
use crate::topology::InstanceId;

/// Each variable, and its folder within a home.
pub const HOMES: [(&str, &str); 3] =
    [("HELM_CONFIG_HOME", "config"), ("HELM_CACHE_HOME", "cache"), ("HELM_DATA_HOME", "data")];
/// The starts of variables that would override the blueprint, or are none of helm's business.
const NOT_INHERITED: Names =
    &["HELM_NAMESPACE", "HELM_KUBE", "HELM_REPOSITORY_", "HELM_REGISTRY_CONFIG", "KUBECONFIG", "CTL_"];
/// Holds helm back until its process is on record, so that a crash leaves no unknown process.
const GATE: &str = r#"read -r go || exit 1; exec "$@""#;

/// Major and minor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32);

#[derive(Default)]
struct Versions(tokio::sync::Mutex<HashMap<PathBuf, String>>);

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

pub struct Command<'a> {
    program: &'a Program,
    name: &'static str,
    arguments: Vec<OsString>,
    input: String,
}

impl Program {
    /// `name` is the subcommand, such as `repo add`.
    pub fn command(&self, name: &'static str) -> Command<'_> {
        Command { program: self, name, arguments: name.split(' ').map(OsString::from).collect(), input: String::new() }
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
            _ => Err(Failure::Fatal(format!("{} is not Helm 3 or 4: its version is `{text}`", self.path.display()))),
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

    pub fn input(self, input: String) -> Self {
        Command { input, ..self }
    }

    /// For a command that can be killed at any point. Gives its standard output.
    pub async fn run(self) -> Result<String> {
        let (context, limit) = (&self.program.context, self.program.limit);
        let output = tokio::time::timeout(limit, self.feed(self.spawn(true)?));
        let output = context.cancelled().run_until_cancelled(output).await.ok_or(Failure::Interrupted)?;
        let late = |_| Failure::Fatal(format!("`helm {}` took more than {}s", self.name, limit.as_secs()));
        self.judge(output.map_err(late)??)
    }

    pub async fn json<T: DeserializeOwned>(self) -> Result<T> {
        let name = self.name;
        parse(name, &self.arg("--output=json").run().await?)
    }

    /// For a command that changes a release, and must be let end in order. `give_up` yields a reason to stop it early.
    pub async fn change(self, give_up: impl Future<Output = Failure>) -> Result<String> {
        let context = &self.program.context;
        let child = self.spawn(false)?;
        let group = child.id().and_then(process::identify);
        if let Some(group) = &group {
            context.record_process(Some(group.clone())).await?;
        }
        let mut output = std::pin::pin!(self.feed(child));
        let failure = tokio::select! {
            output = &mut output => {
                let output = output?;
                if output.status.success() {
                    String::from_utf8_lossy(&output.stderr).lines().for_each(|line| context.log(Level::Stderr, line));
                }
                return self.judge(output).map_err(|failure| match failure {
                    Failure::Fatal(why) if why.to_lowercase().contains("too many requests") => Failure::Transient(why),
                    failure => failure,
                });
            }
            failure = give_up => failure,
            () = context.cancelled().cancelled() => Failure::Interrupted,
            () = context.signals().outdated.cancelled() => Failure::Interrupted,
        };
        // Asked to stop, helm marks the release as failed, or rolls it back. Killed, it would leave it locked.
        let ask = |id| _ = kill_process(id, Signal::TERM);
        group.iter().filter_map(|group| Pid::from_raw(group.id)).for_each(ask);
        let insist = async {
            context.cancelled().cancelled().await;
            tokio::time::sleep(process::GRACE / 2).await;
            if let Some(group) = &group {
                process::terminate(group).await;
            }
        };
        tokio::select! {
            _ = output => {}
            () = insist => {}
        }
        Err(failure)
    }

    fn spawn(&self, is_disposable: bool) -> Result<Child> {
        let Program { path, home, .. } = self.program;
        let mut command = tokio::process::Command::new("/bin/sh");
        command.args(["-c", GATE, "helm"]).arg(path).args(&self.arguments);
        for (name, _) in std::env::vars_os() {
            if NOT_INHERITED.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes())) {
                command.env_remove(name);
            }
        }
        command.envs(HOMES.map(|(name, folder)| (name, home.join(folder))));
        // Before 3.8, registries work only on request.
        command.env("KUBECACHEDIR", home.join("cache/kube")).env("HELM_EXPERIMENTAL_OCI", "1");
        // Files that flags name are the blueprint's; `pull` writes where the user is.
        let folder = self.program.context.call().files.folder.as_deref();
        if let Some(folder) = folder.filter(|folder| self.name != "pull" && folder.is_dir()) {
            command.current_dir(folder);
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.process_group(0).kill_on_drop(is_disposable).spawn().map_err(cannot("run", path))
    }

    async fn feed(&self, mut child: Child) -> Result<Output> {
        let stdin = child.stdin.take();
        let write = async {
            // A helm that stops reading has failed, and says why.
            if let Some(mut stdin) = stdin {
                let _ = stdin.write_all(format!("\n{}", self.input).as_bytes()).await;
            }
        };
        tokio::join!(write, child.wait_with_output()).1.map_err(cannot("run", &self.program.path))
    }

    fn judge(&self, output: Output) -> Result<String> {
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        let errors = String::from_utf8_lossy(&output.stderr);
        // Warnings and debugging output come first.
        let reason =
            format!("\n{errors}").split_once("\nError: ").map_or(errors.trim(), |(_, rest)| rest.trim()).to_string();
        let reason = if reason.is_empty() { output.status.to_string() } else { reason };
        Err(Failure::Fatal(format!("`helm {}` failed: {reason}", self.name)))
    }
}

pub fn parse<T: DeserializeOwned>(command: &str, printed: &str) -> Result<T> {
    serde_json::from_str(printed)
        .map_err(|error| Failure::Fatal(format!("cannot read what `helm {command}` printed: {error}")))
}

pub fn cannot(action: &str, path: &Path) -> impl Fn(std::io::Error) -> Failure + use<> {
    let what = format!("cannot {action} {}", path.display());
    move |error| Failure::Fatal(format!("{what}: {error}"))
}
