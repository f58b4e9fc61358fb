//! A script with its settings, ready to run here or on a host.

mod inline;
pub mod local;

use std::path::Path;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use crate::blueprint::Implementation;
use crate::engine::{Context, Failure, Result, ScriptFile, decode};
use crate::sdk::environment::is_on_path;
use crate::sdk::process::quote;
use crate::topology::{Values, python};

pub const PYTHON: &str = "python3";
/// Runs the script that its two arguments name: its path, and its name in the blueprint.
const PYTHON_BOOTSTRAP: &str =
    "import sys; sys.path[:] = filter(None, sys.path); from cloudify._run import main; main()";
const RESERVED_INPUTS: [&str; 4] = ["script_path", "script_source", "process", "ssl_cert_content"];

/// The `process` input. Null is as good as absent, since blueprints pass optional inputs through.
#[derive(Debug, Default, Deserialize)]
#[serde(default, expecting = "a mapping")]
pub struct ProcessInput {
    pub env: Option<Values>,
    pub args: Option<Vec<Value>>,
    pub cwd: Option<String>,
    /// Where a remote script's files are put.
    pub base_dir: Option<String>,
    pub command_prefix: Option<String>,
    pub eval_python: Option<bool>,
    pub log_stdout: Option<bool>,
    pub log_stderr: Option<bool>,
    pub stderr_to_stdout: Option<bool>,
    pub ctx_proxy_type: Option<String>,
}

/// How a script is started, and given its inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// Run by `PYTHON_BOOTSTRAP`, with its inputs in `ctx_parameters`.
    Python,
    /// Run by its first line, with its inputs in the environment.
    Other,
}

/// A script's text, and how to run it.
pub struct Script {
    /// For messages: its path in the blueprint.
    pub name: String,
    pub bytes: Vec<u8>,
    pub language: Language,
    pub process: ProcessInput,
}

/// Shell text for the programs that run a script which names none.
pub struct Interpreters<'a> {
    pub python: &'a str,
    pub shell: &'a str,
}

pub fn require_python() -> Result<()> {
    if is_on_path(PYTHON) {
        Ok(())
    } else {
        Err(Failure::Fatal(format!("a Python script needs `{PYTHON}`, which is not on the PATH")))
    }
}

fn no_single_source() -> Failure {
    Failure::Fatal("a script needs exactly one of the inputs `script_path` and `script_source`".into())
}

impl Script {
    /// Before the run, when an input may still be a function.
    pub fn check(context: &Context) -> Result<()> {
        let is_given = |name| context.inputs().get(name).filter(|value| python::is_truthy(value));
        if matches!(context.implementation(), Implementation::Plugin { .. }) {
            match [is_given("script_path"), is_given("script_source")] {
                [None, None] | [Some(Value::String(_)), Some(Value::String(_))] => return Err(no_single_source()),
                _ => {}
            }
        }
        Script::path(context).map_or(Ok(()), |path| context.require_file(path))
    }

    /// The path or URL of the operation's script, if it has one and that is known.
    pub fn path(context: &Context) -> Option<&str> {
        match context.implementation() {
            Implementation::Script(path) => Some(path),
            _ => context.inputs().get("script_path")?.as_str().filter(|path| !path.is_empty()),
        }
    }

    /// The file that these inputs name, if that is known. It is what `Handler::script` gives.
    pub(crate) fn named_by(inputs: &Values) -> Option<ScriptFile> {
        let text = |name| inputs.get(name).and_then(Value::as_str).filter(|text| !text.is_empty()).map(String::from);
        Some(ScriptFile { path: text("script_path")?, authority: text("ssl_cert_content") })
    }

    pub async fn of(context: &Context) -> Result<Script> {
        let input = |name| context.inputs().get(name).filter(|value| python::is_truthy(value));
        let source = match context.implementation() {
            Implementation::Inline(text) => Some(text.as_str()),
            _ => input("script_source").and_then(Value::as_str),
        };
        let mut script = match (Script::path(context), source) {
            (Some(path), None) => Script::file(
                path,
                &context.file_trusting(path, input("ssl_cert_content").and_then(Value::as_str)).await?,
            ),
            (None, Some(text)) => Script::inline(text),
            _ => return Err(no_single_source()),
        };
        script.process =
            input("process").map_or(Ok(ProcessInput::default()), |process| decode("the input `process`", process))?;
        script.language = match script.process.eval_python {
            Some(true) => Language::Python,
            None if source.is_some() && inline::is_python(context, &script.bytes).await => Language::Python,
            None => script.language,
            Some(false) => Language::Other,
        };
        Ok(script)
    }

    /// A text file that was saved on Windows runs like any other.
    pub fn file(path: &str, bytes: &[u8]) -> Script {
        let bytes = crate::yaml::with_unix_text(bytes);
        let name = path.split(['?', '#']).next().filter(|_| path.contains("://")).unwrap_or(path);
        let language = if name.ends_with(".py") { Language::Python } else { Language::Other };
        Script { name: name.into(), bytes, language, process: ProcessInput::default() }
    }

    pub fn inline(text: &str) -> Script {
        let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
        let common = text.lines().filter(|line| !line.trim().is_empty()).map(indent).min().unwrap_or(0);
        let lines = text
            .lines()
            .skip_while(|line| line.trim().is_empty())
            .map(|line| format!("{}\n", line.get(common..).unwrap_or_default()));
        Script {
            name: "inline script".into(),
            bytes: lines.collect::<String>().into(),
            language: Language::Other,
            process: ProcessInput::default(),
        }
    }

    /// What to call its copy.
    pub fn file_name(&self) -> &str {
        Path::new(&self.name).file_name().and_then(|name| name.to_str()).unwrap_or("script")
    }

    pub fn has_ctx(&self) -> bool {
        self.language == Language::Python || self.process.ctx_proxy_type.as_deref() != Some("none")
    }

    /// `process.cwd`, where that applies.
    pub fn directory(&self) -> Option<&str> {
        self.process.cwd.as_deref().filter(|directory| !directory.is_empty() && self.language == Language::Other)
    }

    fn prefix(&self) -> Option<&str> {
        let given = self.process.command_prefix.as_deref().filter(|prefix| !prefix.is_empty());
        given.or(self.name.ends_with(".ps1").then_some("powershell"))
    }

    /// `head` and the arguments. As in Cloudify, `args` and `command_prefix` are shell text.
    fn with_arguments(&self, head: String) -> String {
        let merge = if self.process.stderr_to_stdout == Some(true) { "exec 2>&1; " } else { "" };
        let arguments = self.process.args.iter().flatten().map(python::display);
        arguments.fold(format!("{merge}{head}"), |line, argument| format!("{line} {argument}"))
    }

    /// The shell command that runs the copy at `path`, which is a shell word.
    pub fn command_line(&self, path: &str, interpreters: &Interpreters<'_>) -> String {
        let Interpreters { python, shell } = interpreters;
        if self.language == Language::Python {
            return format!("exec {python} -u -c {} {path} {}", quote(PYTHON_BOOTSTRAP), quote(&self.name));
        }
        // The interpreter is named here, not left to the kernel: a file that was just written can be
        // "busy", and a temporary folder can forbid running programs.
        let first_line = String::from_utf8_lossy(first_line(&self.bytes));
        let prefix = match (self.prefix(), first_line.strip_prefix("#!")) {
            (Some(prefix), _) => prefix.into(),
            (None, Some(line)) => {
                let words = line.trim().splitn(2, [' ', '\t']).map(|word| quote(word.trim()));
                format!("exec {}", words.collect::<Vec<_>>().join(" "))
            }
            (None, None) if first_line.contains('\0') => "exec".into(),
            (None, None) if self.name.ends_with(".py") => format!("exec {python}"),
            (None, None) => format!("exec {shell}"),
        };
        self.with_arguments(format!("{prefix} {path}"))
    }

    /// For a script that `/bin/sh` runs, with no arguments: what makes that shell run it in place, given its path as `$0`.
    fn line_for_sh(&self) -> Option<String> {
        let first_line = first_line(&self.bytes).trim_ascii_end();
        let options = match first_line {
            b"#!/bin/sh" => "",
            b"#!/bin/sh -e" => "set -e; ",
            _ if first_line.starts_with(b"#!") || first_line.contains(&0) || self.name.ends_with(".py") => return None,
            _ => "",
        };
        let is_plain = self.language == Language::Other && self.prefix().is_none() && self.process.args.is_none();
        is_plain.then(|| self.with_arguments(format!("{options}. \"$0\"")))
    }

    /// What the script gets in its environment: the inputs that are not about the script itself, then `process.env`.
    pub fn assignments<'a>(&'a self, inputs: &'a Values) -> impl Iterator<Item = (&'a String, &'a Value)> {
        let is_passed = |name: &str| self.language == Language::Other && !RESERVED_INPUTS.contains(&name);
        inputs.iter().filter(move |(name, _)| is_passed(name)).chain(self.process.env.iter().flatten())
    }

    pub fn variables(&self, inputs: &Values) -> Result<IndexMap<String, String>> {
        variables(self.assignments(inputs))
    }
}

fn first_line(bytes: &[u8]) -> &[u8] {
    bytes.split(|byte| *byte == b'\n').next().unwrap_or_default()
}

/// Values as the text of environment variables.
pub fn variables<'a>(values: impl IntoIterator<Item = (&'a String, &'a Value)>) -> Result<IndexMap<String, String>> {
    let variable = |(name, value): (&String, &Value)| {
        let text = match value {
            Value::Null | Value::String(_) | Value::Number(_) => python::display(value),
            _ => python::json(value),
        };
        if text.contains('\0') || name.is_empty() || name.contains(['\0', '=']) {
            return Err(Failure::Fatal(format!(
                "the input `{name}` cannot be an environment variable: it holds a NUL, or its name a `=`"
            )));
        }
        Ok((name.clone(), text))
    };
    values.into_iter().map(variable).collect()
}
