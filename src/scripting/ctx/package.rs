//! The Python `cloudify` package, and the folder that puts it and `ctx` within a local script's reach.

use std::path::{Path, PathBuf};

use tokio::sync::OnceCell;

use crate::engine::{Failure, Result, Session};
use crate::sdk::environment::own_program;

/// Embeds files from the folder `python` beside the caller, as paths and texts.
#[macro_export]
macro_rules! python_files {
    ($($path:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!("python/", $path)))),*]
    };
}

/// By path under a folder of both `PATH` and `PYTHONPATH`. The modules run on Python 2.7 and 3.
pub const FILES: &[(&str, &str)] = python_files![
    "cloudify/__init__.py",
    "cloudify/_client.py",
    "cloudify/_command.py",
    "cloudify/_context.py",
    "cloudify/_ending.py",
    "cloudify/_run.py",
    "cloudify/_stored.py",
    "cloudify/constants.py",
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
    "ctx-sh",
];

pub fn write(folder: &Path, files: &[(&str, &str)]) -> std::io::Result<()> {
    files.iter().try_for_each(|(path, text)| {
        let path = folder.join(path);
        std::fs::create_dir_all(path.parent().unwrap_or(folder))?;
        std::fs::write(path, text)
    })
}

#[derive(Default)]
struct Installed(OnceCell<PathBuf>);

/// A folder for both `PATH` and `PYTHONPATH`, written once for each run.
pub async fn folder(session: &Session) -> Result<PathBuf> {
    let install = || async {
        let folder = session.temporary_folder().await?.join("tools");
        write(&folder, FILES)
            .and_then(|()| std::os::unix::fs::symlink(own_program()?, folder.join("ctx")))
            .map_err(|error| Failure::Fatal(format!("cannot write to {}: {error}", folder.display())))?;
        Ok(folder)
    };
    session.cache::<Installed>().0.get_or_try_init(install).await.cloned()
}
