//! Runs a script on this machine, from a copy in a folder of its own.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use indexmap::IndexMap;

use crate::backend::shared::ctx::{Endpoint, Location, Subject, package};
use crate::backend::shared::process::{self, Tail};
use crate::backend::shared::script::{Language, PYTHON, Script, require_python};
use crate::engine::{Context, Failure, Level, Outcome, Session};
use crate::topology::Values;

pub(super) async fn run_operation(context: &Context, script: Script) -> Outcome {
    let no_inputs = Values::new();
    let inputs = if script.language == Language::Python { &no_inputs } else { context.inputs() };
    run(context, Some(context), &script, script.variables(inputs, &[])?).await
}

pub(super) async fn run_workflow(session: &Session, script: Script) -> Outcome<()> {
    run(session, None, &script, IndexMap::new()).await.map(drop)
}

/// Puts `folder` before what the variable would otherwise hold.
fn prepend(folder: &Path, name: &str, variables: &IndexMap<String, String>) -> OsString {
    let rest =
        variables.get(name).map(OsString::from).or_else(|| std::env::var_os(name)).filter(|rest| !rest.is_empty());
    [folder.into()].into_iter().chain(rest).collect::<Vec<OsString>>().join(":".as_ref())
}

async fn run(
    session: &Session,
    context: Option<&Context>,
    script: &Script,
    variables: IndexMap<String, String>,
) -> Outcome {
    let settings = &script.process;
    if script.language == Language::Python {
        require_python()?;
    }
    let tools = package::folder(session).await?;
    let unwritable = |error| Failure::Fatal(format!("cannot copy `{}` to a temporary folder: {error}", script.name));
    let folder = tempfile::tempdir_in(session.temporary_folder().await?).map_err(unwritable)?;
    let path = folder.path().join(script.file_name());
    let file = std::fs::File::options().write(true).create_new(true).mode(0o700).open(&path);
    file.and_then(|mut file| file.write_all(&script.bytes)).map_err(unwritable)?;

    let merge = if settings.stderr_to_stdout == Some(true) { "exec 2>&1\n" } else { "" };
    let mut command = process::shell(&format!("{merge}{}", script.command_line(&path.to_string_lossy(), PYTHON)));
    command.envs(&variables);
    command.envs(["PATH", "PYTHONPATH"].map(|name| (name, prepend(&tools, name, &variables))));
    if let Some(directory) =
        settings.cwd.as_ref().filter(|directory| !directory.is_empty() && script.language == Language::Other)
    {
        if !Path::new(directory).is_dir() {
            return Err(Failure::Failed(format!("`process.cwd` is `{directory}`, which is not a folder")));
        }
        command.current_dir(directory);
    }
    let subject =
        context.map_or_else(|| Subject::Workflow(session.clone()), |context| Subject::Operation(context.clone()));
    let endpoint = Endpoint::open(subject, Location::Local).await?;
    match settings.ctx_proxy_type.as_deref() {
        Some("none") if script.language == Language::Other => command.env_remove("CTX_SOCKET_URL"),
        _ => command.env("CTX_SOCKET_URL", endpoint.url(endpoint.port)),
    };

    let tail = Tail::default();
    let output = |level, line: String| {
        if if level == Level::Stdout { settings.log_stdout } else { settings.log_stderr } == Some(false) {
            return;
        }
        if level == Level::Stderr {
            tail.push(&line);
        }
        match context {
            Some(context) => context.log(level, line),
            None => session.say(level, line),
        }
    };
    let status =
        process::run(command, context, context.map_or(&session.signals().abort, Context::cancelled), &output).await;
    endpoint.outcome(status.and_then(|status| match status.success() {
        true => Ok(()),
        false => Err(Failure::Failed(tail.explain(&format!("`{}`", script.name), status))),
    }))
}
