//! An environment's secrets, which come from a command, a variable or a file.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use indexmap::IndexMap;

use crate::blueprint::shape::{Shape, Shape::*, field};
use crate::blueprint::{Diagnostic, Report, dotted};
use crate::cli::arguments::read_file;
use crate::cli::secrets::without_line_end;
use crate::state::{DeploymentId, SecretSource, is_own_secret_variable};
use crate::yaml::{self, Key, Node};

pub const SHAPE: Shape =
    Record(&[field("command", &ListOf(&Either(&[Text, Number]))), field("env", &Text), field("file", &Text)]);
/// Of what a failed command wrote to stderr.
const LAST_LINES: usize = 5;

#[derive(Clone)]
pub enum Origin {
    /// No shell reads the words.
    Command {
        words: Vec<String>,
        folder: PathBuf,
    },
    Variable(String),
    File(PathBuf),
}

pub struct ExternalSecrets {
    pub(super) deployment: DeploymentId,
    pub(super) origins: IndexMap<String, Origin>,
}

/// For what the shape cannot say.
pub fn check(name: &Key, secret: &Node, report: &mut Report) {
    let has_one = secret.entries().len() == 1 && Origin::of(secret, Path::new("")).is_some();
    if !has_one && !report.has_errors() {
        let message = format!("the secret `{name}` needs exactly one of `command`, `env` and `file`, with a value");
        report.add(Diagnostic::error(message).at(name.span, "this secret"));
    }
}

impl Origin {
    /// `folder` is that of `ctl.yaml`.
    pub fn of(secret: &Node, folder: &Path) -> Option<Origin> {
        let words: Vec<_> = secret.at("command").items().iter().map(|word| dotted(&word.to_value())).collect();
        let command = (!words.is_empty()).then(|| Origin::Command { words, folder: folder.into() });
        let variable = secret.at("env").as_str().map(|name| Origin::Variable(name.into()));
        command.or(variable).or(secret.at("file").as_str().map(|path| Origin::File(folder.join(path))))
    }

    fn fetch(&self) -> Result<String, String> {
        let (text, source) = match self {
            Origin::Variable(name) => (std::env::var(name).unwrap_or_default(), format!("the variable {name}")),
            Origin::File(path) => {
                (read_file(path).map_err(|error| error.to_string())?, format!("`{}`", path.display()))
            }
            Origin::Command { words, folder } => (output_of(words, folder)?, "what its command printed".into()),
        };
        let value = if matches!(self, Origin::Variable(_)) { &text } else { without_line_end(&text) };
        // A CI job sets a secret that it lacks to nothing.
        if value.is_empty() { Err(format!("{source} is empty, or not set")) } else { Ok(value.into()) }
    }
}

fn output_of(words: &[String], folder: &Path) -> Result<String, String> {
    let (program, arguments) = words.split_first().ok_or("its command is empty")?;
    let mut command = Command::new(if program.contains('/') { folder.join(program) } else { program.into() });
    for (name, _) in std::env::vars_os().filter(|(name, _)| is_own_secret_variable(&name.to_string_lossy())) {
        command.env_remove(name);
    }
    let output = command.args(arguments).current_dir(folder).stdin(Stdio::null()).output();
    let output = output.map_err(|error| format!("cannot run `{program}`: {error}"))?;
    if output.status.success() {
        return yaml::decode(&output.stdout)
            .ok_or_else(|| format!("what `{program}` printed is not UTF-8 or UTF-16 text"));
    }
    // It may have printed part of the secret before it failed, and to both streams.
    let mut said = String::from_utf8_lossy(&output.stderr).into_owned();
    for line in String::from_utf8_lossy(&output.stdout).lines().map(str::trim).filter(|line| !line.is_empty()) {
        said = said.replace(line, crate::state::Mask::HIDDEN);
    }
    let lines: Vec<_> = said.trim().lines().collect();
    let last: String =
        lines[lines.len().saturating_sub(LAST_LINES)..].iter().map(|line| format!("\n  {line}")).collect();
    Err(format!("`{program}` has failed ({}){last}", output.status))
}

impl SecretSource for ExternalSecrets {
    fn deployment(&self) -> &DeploymentId {
        &self.deployment
    }

    fn names(&self) -> Vec<String> {
        self.origins.keys().cloned().collect()
    }

    fn fetch(&self, name: &str) -> Result<String, String> {
        let origin = self.origins.get(name).ok_or_else(|| format!("the environment has no secret `{name}`"))?;
        origin.fetch().map_err(|why| format!("cannot fetch the secret `{name}`: {why}"))
    }
}
