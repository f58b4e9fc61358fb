//! The Python `cloudify` package, and the folder that puts it and `ctx` within a local script's reach.

use std::path::PathBuf;

use tokio::sync::OnceCell;

use crate::engine::{Failure, Outcome, Session};

macro_rules! files {
    ($($path:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!("python/", $path)))),*]
    };
}

/// By path under a folder of `PYTHONPATH`. They run on Python 2.7 and 3.
pub const FILES: &[(&str, &str)] = files![
    "cloudify/__init__.py",
    "cloudify/_client.py",
    "cloudify/_command.py",
    "cloudify/_context.py",
    "cloudify/_ending.py",
    "cloudify/_run.py",
    "cloudify/_stored.py",
    "cloudify/context.py",
    "cloudify/decorators.py",
    "cloudify/exceptions.py",
    "cloudify/manager.py",
    "cloudify/state.py",
    "cloudify/utils.py",
    "cloudify/workflows/__init__.py",
    "cloudify/workflows/tasks_graph.py",
    "cloudify_rest_client/__init__.py",
    "cloudify_rest_client/exceptions.py",
];

/// Sourcing it makes a failed `ctx` call end the script.
pub const CTX_SH: &str = "ctx() {\n    command ctx \"$@\" || exit $?\n}\n";

#[derive(Default)]
struct Installed(OnceCell<PathBuf>);

/// A folder for both `PATH` and `PYTHONPATH`, written once for each run.
pub async fn folder(session: &Session) -> Outcome<PathBuf> {
    let install = || async {
        let folder = session.temporary_folder().await?.join("tools");
        let write = || {
            for (path, text) in FILES.iter().chain(&[("ctx-sh", CTX_SH)]) {
                let path = folder.join(path);
                std::fs::create_dir_all(path.parent().unwrap_or(&folder))?;
                std::fs::write(path, text)?;
            }
            std::os::unix::fs::symlink(own_program()?, folder.join("ctx"))
        };
        write().map_err(|error| Failure::Fatal(format!("cannot write to {}: {error}", folder.display())))?;
        Ok(folder)
    };
    session.cache::<Installed>().0.get_or_try_init(install).await.cloned()
}

/// Linux adds a suffix to the path once the binary has been replaced, as by an upgrade during `--watch`.
fn own_program() -> std::io::Result<PathBuf> {
    let path = std::env::current_exe()?;
    Ok(path.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map_or_else(|| path.clone(), PathBuf::from))
}
