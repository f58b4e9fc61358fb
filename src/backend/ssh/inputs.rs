//! The inputs that the fabric plugin's tasks share.

use serde::Deserialize;
use serde_json::Value;

use crate::client::ssh::{Ended, Host, Job, Shown, SshSettings};
use crate::engine::{Context, Level, decode};
use crate::scripting::script::variables;
use crate::sdk::{Error, Result, json};

/// These do not become a script's variables.
pub(super) const RESERVED: [&str; 4] = ["fabric_env", "use_sudo", "hide_output", "non_recoverable_error_exit_codes"];

/// How a task reaches its host, and runs things there.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Inputs {
    pub fabric_env: Value,
    use_sudo: Option<bool>,
    hide_output: Option<Vec<Hidden>>,
    non_recoverable_error_exit_codes: Option<Vec<i32>>,
}

/// One word of `hide_output`.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Hidden {
    Everything,
    Both,
    Stderr,
    Running,
    #[serde(alias = "status", alias = "aborts", alias = "warnings", alias = "user")]
    Stdout,
}

fn require(context: &Context, names: &[&str]) -> Result<()> {
    match names.iter().find(|name| json::get(context.inputs(), name).is_null()) {
        Some(name) => Err(Error::fatal(format!("`{}` needs the input `{name}`", context.task()))),
        None => Ok(()),
    }
}

/// Fails if the blueprint lacks the file that an input names, unless a function is yet to give the name.
pub(super) fn require_file(context: &Context, input: &str) -> Result<()> {
    if let Some(path) = json::get(context.inputs(), input).as_str() {
        context.require_file(path)?;
    }
    Ok(())
}

/// The host that `fabric_env` names, or else the node's own.
pub(super) async fn host(context: &Context, fabric_env: &Value) -> Result<Host> {
    let mut settings = SshSettings::read("`fabric_env`", fabric_env)?;
    if settings.host.is_none() {
        let missing = || Error::fatal("`fabric_env` has no `host`, and the node has no host with an `ip`");
        settings.host = Some(context.this().host_ip()?.ok_or_else(missing)?);
    }
    Ok(Host::new(context, settings).await?)
}

impl Inputs {
    /// `required` are the task's own inputs.
    pub fn of(context: &Context, required: &[&str]) -> Result<Inputs> {
        require(context, required)?;
        Ok(context.inputs_as()?)
    }

    /// Before the run, only what is written out can be judged.
    pub fn validate(context: &Context, required: &[&str]) -> Result<()> {
        for word in json::get(context.inputs(), "hide_output").as_array().into_iter().flatten() {
            if word.is_string() {
                decode::<Hidden>("`hide_output`", word)?;
            }
        }
        require(context, required)
    }

    fn hides(&self, words: &[Hidden]) -> bool {
        self.hide_output.iter().flatten().any(|word| *word == Hidden::Everything || words.contains(word))
    }

    pub fn hides_commands(&self) -> bool {
        self.hides(&[Hidden::Running])
    }

    /// Gives `job` the manner of running that the inputs ask for.
    pub fn job<'a>(&self, host: &Host, job: Job<'a>) -> Result<Job<'a>> {
        Ok(Job {
            variables: variables(&host.settings.shell_env)?,
            uses_sudo: self.use_sudo == Some(true),
            uses_terminal: host.settings.always_use_pty == Some(true),
            shown: Shown {
                stdout: !self.hides(&[Hidden::Both, Hidden::Stdout, Hidden::Running]),
                stderr: !self.hides(&[Hidden::Both, Hidden::Stderr]),
            },
            ..job
        })
    }

    pub fn is_final(&self, status: i32) -> bool {
        self.non_recoverable_error_exit_codes.iter().flatten().any(|code| *code == status)
    }

    /// Says what an exit status means.
    pub fn judge(&self, context: &Context, host: &Host, ended: Ended) -> Result<()> {
        match ended.status {
            1.. if host.settings.warn_only => {
                context.log(Level::Warning, ended.explanation);
                Ok(())
            }
            status @ 1.. if self.is_final(status) => Err(Error::fatal(ended.explanation)),
            _ => Ok(ended.success()?),
        }
    }
}
