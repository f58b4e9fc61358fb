//! Runs a script on this machine, from a copy in a folder of its own.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Mutex;

use futures::FutureExt;
use indexmap::IndexMap;
use serde_json::Value;
use tempfile::TempDir;

use super::{Interpreters, Language, PYTHON, Script, require_python};
use crate::engine::{Context, Level, Session, lock};
use crate::scripting::ctx::{Endpoint, Extension, Location, Subject, package};
use crate::sdk::lines::Tail;
use crate::sdk::process::{Process, quote};
use crate::sdk::{Error, Result};

const SH: &str = "/bin/sh";

/// The empty folders of scripts that have ended. Making and removing one costs as much as starting a short script.
#[derive(Default)]
struct SpareFolders(Mutex<Vec<TempDir>>);

impl SpareFolders {
    fn take(&self, parent: &Path) -> std::io::Result<TempDir> {
        let spare = lock(&self.0).pop().filter(|folder| folder.path().starts_with(parent) && folder.path().is_dir());
        spare.map_or_else(|| tempfile::tempdir_in(parent), Ok)
    }

    fn put_back(&self, folder: TempDir) {
        if folder.path().read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
            lock(&self.0).push(folder);
        }
    }
}

/// One run of a script.
struct Run<'a> {
    session: &'a Session,
    /// A workflow's script has none.
    context: Option<&'a Context>,
    script: &'a Script,
    variables: IndexMap<String, String>,
    /// More Python modules, by path.
    modules: &'a [(&'a str, &'a str)],
}

pub(crate) async fn run_operation(context: &Context, script: &Script) -> Result<Value> {
    let variables = script.variables(context.inputs())?;
    Run { session: context, context: Some(context), script, variables, modules: &[] }.run(None).await
}

/// For a Python script that has `modules` to import, whose calls `extension` answers.
pub(crate) async fn run_extended(
    context: &Context,
    script: &Script,
    modules: &[(&str, &str)],
    extension: Extension,
) -> Result<Value> {
    Run { session: context, context: Some(context), script, variables: IndexMap::new(), modules }
        .run(Some(extension))
        .await
}

pub(crate) async fn run_workflow(session: &Session, script: &Script) -> Result<()> {
    Run { session, context: None, script, variables: IndexMap::new(), modules: &[] }.run(None).await.map(drop)
}

impl Run<'_> {
    async fn run(&self, extension: Option<Extension>) -> Result<Value> {
        let Run { session, context, script, .. } = *self;
        if script.language == Language::Python {
            require_python()?;
        }
        let tools = package::folder(session).await?;
        let unwritable =
            |error| Error::fatal(format!("cannot copy `{}` to a temporary folder", script.name)).because(error);
        let (spares, parent) = (session.cache::<SpareFolders>(), session.temporary_folder().await?);
        let folder = spares.take(&parent).map_err(unwritable)?;
        let (path, modules) = (folder.path().join(script.file_name()), folder.path().join(".modules"));
        let file = std::fs::File::options().write(true).create_new(true).mode(0o700).open(&path);
        file.and_then(|mut file| file.write_all(&script.bytes)).map_err(unwritable)?;
        package::write(&modules, self.modules).map_err(unwritable)?;

        let mut process = self.process(&path)?;
        let libraries = [&*tools].into_iter().chain(self.modules.first().map(|_| &*modules));
        process = process.envs([self.prepend("PATH", [&*tools]), self.prepend("PYTHONPATH", libraries)]);
        let subject = context.map_or_else(|| Subject::Workflow(session.clone()), |own| Subject::Operation(own.clone()));
        let endpoint = Endpoint::open(subject, Location::Local, extension).await?;
        if script.has_ctx() {
            process = process.envs([("CTX_SOCKET_URL", endpoint.url(endpoint.port))]);
        } else {
            process.command.env_remove("CTX_SOCKET_URL");
        }
        let outcome = self.watch(process).boxed().await;
        if outcome.is_ok() && std::fs::remove_file(&path).is_ok() {
            spares.put_back(folder);
        }
        endpoint.close(outcome).await
    }

    fn process(&self, path: &Path) -> Result<Process> {
        let (script, word) = (self.script, quote(&path.to_string_lossy()));
        // The shell that waits for the go-ahead can run a script for `sh` itself, which halves the cost of a short one.
        let line = script
            .line_for_sh()
            .unwrap_or_else(|| script.command_line(&word, &Interpreters { python: PYTHON, shell: SH }));
        let mut process = Process::script(&line).args([path]).envs(&self.variables);
        if let Some(directory) = script.directory() {
            if !Path::new(directory).is_dir() {
                return Err(Error::failed(format!("`process.cwd` is `{directory}`, which is not a folder")));
            }
            process = process.directory(directory);
        }
        Ok(process)
    }

    /// Puts `folders` before what the variable would otherwise hold.
    fn prepend<'f>(&self, name: &'static str, folders: impl IntoIterator<Item = &'f Path>) -> (&'static str, OsString) {
        let rest = self.variables.get(name).map(OsString::from).or_else(|| std::env::var_os(name));
        let parts = folders.into_iter().map(OsString::from).chain(rest.filter(|rest| !rest.is_empty()));
        (name, parts.collect::<Vec<_>>().join(":".as_ref()))
    }

    async fn watch(&self, process: Process) -> Result<()> {
        let (settings, tail) = (&self.script.process, Tail::default());
        let output = |level, line: String| {
            let is_logged = if level == Level::Stdout { settings.log_stdout } else { settings.log_stderr };
            if is_logged == Some(false) {
                return;
            }
            if level == Level::Stderr || settings.stderr_to_stdout == Some(true) {
                tail.push(&line);
            }
            match self.context {
                Some(context) => context.log(level, line),
                None => self.session.say(level, line),
            }
        };
        let cancel = self.context.map_or(&self.session.signals().abort, Context::cancelled);
        match process.run(self.context, cancel, &output).await? {
            status if status.success() => Ok(()),
            status => Err(Error::failed(tail.explain(&format!("`{}`", self.script.name), status))),
        }
    }
}
