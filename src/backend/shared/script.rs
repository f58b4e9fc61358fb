//! A script with its settings, ready to run here or on a host.

use std::path::Path;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;
use tokio::io::AsyncWriteExt;

use super::process::quote;
use crate::blueprint::Implementation;
use crate::engine::{Context, Failure, Outcome, decode};
use crate::topology::{Values, python};

pub const PYTHON: &str = "python3";
/// Runs the script that its two arguments name: its path, and its name in the blueprint.
pub const PYTHON_BOOTSTRAP: &str = "import sys; del sys.path[0]; from cloudify._run import main; main()";
const RESERVED_INPUTS: [&str; 4] = ["script_path", "script_source", "process", "ssl_cert_content"];

/// The `process` input. Null is as good as absent, since blueprints pass optional inputs through.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Process {
    pub env: Option<Values>,
    pub args: Option<Vec<Value>>,
    pub cwd: Option<String>,
    pub command_prefix: Option<String>,
    pub eval_python: Option<bool>,
    pub log_stdout: Option<bool>,
    pub log_stderr: Option<bool>,
    pub stderr_to_stdout: Option<bool>,
    pub ctx_proxy_type: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// Run by `PYTHON_BOOTSTRAP`, with its inputs in `ctx_parameters`.
    Python,
    /// Run by its first line, with its inputs in the environment.
    Other,
}

pub struct Script {
    /// For messages: its path in the blueprint.
    pub name: String,
    pub bytes: Vec<u8>,
    pub language: Language,
    pub process: Process,
}

pub fn is_on_path(program: &str) -> bool {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(program).is_file())
}

pub fn require_python() -> Outcome<()> {
    if is_on_path(PYTHON) {
        Ok(())
    } else {
        Err(Failure::Fatal(format!("a Python script needs `{PYTHON}`, which is not on the PATH")))
    }
}

impl Script {
    /// The path or URL of the operation's script, if it has one and that is known.
    pub fn path(context: &Context) -> Option<&str> {
        match context.implementation() {
            Implementation::Script(path) => Some(path),
            _ => context.inputs().get("script_path")?.as_str(),
        }
    }

    pub async fn of(context: &Context) -> Outcome<Script> {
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
            _ => {
                return Err(Failure::Fatal(
                    "a script needs exactly one of the inputs `script_path` and `script_source`".into(),
                ));
            }
        };
        script.process =
            input("process").map_or(Ok(Process::default()), |process| decode("the input `process`", process))?;
        script.language = match script.process.eval_python {
            Some(true) => Language::Python,
            None if source.is_some() && is_python(&script.bytes).await => Language::Python,
            None => script.language,
            Some(false) => Language::Other,
        };
        Ok(script)
    }

    /// A text file that was saved on Windows runs like any other.
    pub fn file(path: &str, bytes: &[u8]) -> Script {
        let text = crate::yaml::decode(bytes).filter(|text| !text.contains('\0'));
        let bytes = match text {
            Some(text) if text.split('\n').next().is_some_and(|first| first.ends_with('\r')) => {
                text.replace("\r\n", "\n").into_bytes()
            }
            Some(text) => text.into_bytes(),
            None => bytes.to_vec(),
        };
        let name = path.split(['?', '#']).next().filter(|_| path.contains("://")).unwrap_or(path);
        let language = if name.ends_with(".py") { Language::Python } else { Language::Other };
        Script { name: name.into(), bytes, language, process: Process::default() }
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
            process: Process::default(),
        }
    }

    /// What to call its copy.
    pub fn file_name(&self) -> &str {
        Path::new(&self.name).file_name().and_then(|name| name.to_str()).unwrap_or("script")
    }

    /// The shell command that runs the copy at `path`. As in Cloudify, `command_prefix` and `args` are shell text.
    pub fn command_line(&self, path: &str, python: &str) -> String {
        if self.language == Language::Python {
            return format!("exec {python} -u -c {} {} {}", quote(PYTHON_BOOTSTRAP), quote(path), quote(&self.name));
        }
        // The interpreter is named here, not left to the kernel: a file that was just written can be
        // "busy", and a temporary folder can forbid running programs.
        let first_line = String::from_utf8_lossy(self.bytes.split(|byte| *byte == b'\n').next().unwrap_or_default());
        let prefix = match (
            self.process.command_prefix.as_deref().filter(|prefix| !prefix.is_empty()),
            first_line.strip_prefix("#!"),
        ) {
            (Some(prefix), _) => prefix.into(),
            (None, _) if self.name.ends_with(".ps1") => "powershell".into(),
            (None, Some(line)) => {
                let words = line.trim().splitn(2, [' ', '\t']).map(|word| quote(word.trim()));
                format!("exec {}", words.collect::<Vec<_>>().join(" "))
            }
            (None, None) if first_line.contains('\0') => "exec".into(),
            (None, None) => "exec /bin/sh".into(),
        };
        let arguments = self.process.args.iter().flatten().map(python::display);
        [prefix, quote(path)].into_iter().chain(arguments).collect::<Vec<_>>().join(" ")
    }

    /// The inputs other than `reserved` ones, then `process.env`, as text.
    pub fn variables(&self, inputs: &Values, reserved: &[&str]) -> Outcome<IndexMap<String, String>> {
        let inputs = inputs
            .iter()
            .filter(|(name, _)| !RESERVED_INPUTS.contains(&name.as_str()) && !reserved.contains(&name.as_str()));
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
        inputs.chain(self.process.env.iter().flatten()).map(variable).collect()
    }
}

/// Inline text is Python if it says so, or if it parses as Python and calls or imports something.
/// That last test keeps `ls -l` a shell command.
async fn is_python(text: &[u8]) -> bool {
    const JUDGE: &str = "import ast, sys; kinds = (ast.Call, ast.Import, ast.ImportFrom, ast.Raise); \
                         sys.exit(not any(isinstance(node, kinds) for node in ast.walk(ast.parse(sys.stdin.buffer.read()))))";
    let text = String::from_utf8_lossy(text);
    if let Some(line) = text.strip_prefix("#!").and_then(|rest| rest.lines().next()) {
        return line.contains("python");
    }
    if !["(", "import ", "raise "].iter().any(|sign| text.contains(sign)) {
        return false;
    }
    let mut judge = tokio::process::Command::new(PYTHON);
    let Ok(mut judge) = judge
        .args(["-I", "-S", "-c", JUDGE])
        .stdin(std::process::Stdio::piped())
        .stderr(std::process::Stdio::null())
        .spawn()
    else {
        return false;
    };
    if let Some(mut input) = judge.stdin.take() {
        let _ = input.write_all(text.as_bytes()).await;
    }
    judge.wait().await.is_ok_and(|status| status.success())
}
