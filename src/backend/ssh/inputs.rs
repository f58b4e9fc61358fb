//! The inputs that the fabric plugin's tasks share.

use serde::Deserialize;
use serde_json::Value;

use crate::client::ssh::{Ended, Host, Job, Settings, Shown};
use crate::engine::{Context, Failure, Level, Result, decode};
use crate::scripting::script::variables;

/// These do not become a script's variables.
pub(super) const RESERVED: [&str; 4] = ["fabric_env", "use_sudo", "hide_output", "non_recoverable_error_exit_codes"];

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Inputs {
    pub fabric_env: Value,
    use_sudo: Option<bool>,
    hide_output: Option<Vec<Hidden>>,
    non_recoverable_error_exit_codes: Option<Vec<i32>>,
}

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

/// Before the run, only what is written out can be judged.
pub(super) fn check(context: &Context) -> Result<()> {
    let words = context.inputs().get("hide_output").and_then(Value::as_array).into_iter().flatten();
    words.filter(|word| word.is_string()).try_for_each(|word| decode::<Hidden>("`hide_output`", word).map(drop))
}

pub(super) fn settings(context: &Context, fabric_env: &Value) -> Result<Settings> {
    let mut settings = Settings::read("`fabric_env`", fabric_env)?;
    if settings.host.is_none() {
        let missing = || Failure::Fatal("`fabric_env` has no `host`, and the node has no host with an `ip`".into());
        settings.host = Some(context.this().host_ip()?.ok_or_else(missing)?);
    }
    Ok(settings)
}

impl Inputs {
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

    pub fn judge(&self, context: &Context, host: &Host, ended: Ended) -> Result<()> {
        match ended.status {
            1.. if host.settings.warn_only => {
                context.log(Level::Warning, ended.explanation);
                Ok(())
            }
            status @ 1.. if self.is_final(status) => Err(Failure::Fatal(ended.explanation)),
            _ => ended.success(),
        }
    }
}
