//! Runs a program or a shell line for a step, with what it prints in the log.

use std::path::Path;

use tokio_util::sync::CancellationToken;

use crate::engine::{Context, Level};
use crate::sdk::environment::own_program;
use crate::sdk::lines::Tail;
use crate::sdk::process::Process;
use crate::sdk::{Error, Result};

/// A line of the blueprint's. It may hold a secret, so it reaches the shell in a variable. It finds ctl on PATH.
pub(super) fn line(text: &str, folder: &Path) -> Process {
    let mut path = std::env::var_os("PATH").unwrap_or_default();
    if let Some(own) = own_program().ok().as_deref().and_then(Path::parent) {
        path.extend([":".as_ref(), own.as_os_str()]);
    }
    let process = Process::script(r#"eval "unset CTL_COMMAND; $CTL_COMMAND""#);
    process.envs([("CTL_COMMAND", text.as_ref()), ("PATH", path.as_os_str())]).directory(folder)
}

/// `what` names it if it fails.
pub(super) async fn run(context: &Context, what: &str, process: Process) -> Result<()> {
    let tail = Tail::default();
    let log = |level, line: String| {
        if level == Level::Stderr {
            tail.push(&line);
        }
        context.log(level, line);
    };
    finish(context, what, process, context.cancelled(), &log, &tail).await
}

/// For a program that says much, and whose work a newer save makes worthless. Only its last words are shown, unless
/// the user asks for all.
pub(super) async fn run_until_outdated(context: &Context, what: &str, process: Process) -> Result<()> {
    let (tail, cancel) = (Tail::of(8), context.cancelled().child_token());
    let log = |_, line: String| {
        tail.push(&line);
        context.log(Level::Debug, line);
    };
    let outdated = async {
        context.signals().outdated.cancelled().await;
        cancel.cancel();
        std::future::pending().await
    };
    tokio::select! {
        outcome = finish(context, what, process, &cancel, &log, &tail) => outcome,
        never = outdated => never,
    }
}

async fn finish(
    context: &Context,
    what: &str,
    process: Process,
    cancel: &CancellationToken,
    log: &(dyn Fn(Level, String) + Sync),
    tail: &Tail,
) -> Result<()> {
    match process.run(Some(context), cancel, log).await? {
        status if status.success() => Ok(()),
        status => Err(Error::failed(tail.explain(what, status))),
    }
}
