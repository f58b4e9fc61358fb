//! Saves each operation the import of the plugin: one server imports it, and forks for each.
//!
//! The engine still starts a process for each operation, which is a shell that only waits. The forked child joins that
//! one's process group and takes its pipes, so the gate, time-outs and signals work as for any program.

use std::os::fd::AsRawFd;
use std::path::Path;

use futures::FutureExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::process::Child;

use super::code::Ready;
use crate::sdk::environment::variable;
use crate::sdk::files::cannot;
use crate::sdk::process::Process;
use crate::sdk::{Error, Result};

/// It ends when its input closes, as that does when this is dropped or ctl dies.
pub struct Server {
    _process: Child,
    folder: tempfile::TempDir,
}

/// The child finds the pipes under `/proc`.
fn is_enabled() -> bool {
    cfg!(target_os = "linux") && variable("CTL_PLUGIN_FORK").as_deref() != Some("0")
}

/// The process of one operation. `module` has the task, and `address` is where ctl answers it.
pub async fn process(ready: &Ready, temporary: &Path, module: &str, address: &str) -> Result<Process> {
    if !is_enabled() {
        return Ok(ready.environment.runner(Process::new, "run").input(format!("{address}\n")));
    }
    let server = ready.server.get_or_try_init(|| start(ready, temporary)).await?;
    let (folder, task) = (server.folder.path().to_owned(), format!("{module} {address}"));
    Ok(Process::stand_in(move |leader| {
        let (folder, request) = (folder.clone(), format!("{leader} {task}\n"));
        async move { fork(&folder, request).await.unwrap_or(1) }.boxed()
    }))
}

async fn start(ready: &Ready, temporary: &Path) -> Result<Server> {
    let folder = tempfile::tempdir_in(temporary).map_err(cannot("make a folder in", temporary))?;
    let mut process = ready.environment.runner(Process::new, "serve").args([folder.path()]).start().await?;
    // It prints one byte once it listens.
    if let Some(mut output) = process.stdout.take()
        && output.read_u8().await.is_ok()
    {
        return Ok(Server { _process: process, folder });
    }
    let said = process.wait_with_output().await.map(|output| output.stderr).unwrap_or_default();
    Err(Error::failed("cannot start the plugin's Python").because(String::from_utf8_lossy(&said).trim_end()))
}

/// Has the server fork, and gives the child's exit status. `request` is the leader's id, the module and ctl's address.
async fn fork(folder: &Path, request: String) -> std::io::Result<u8> {
    // A socket's path must be short, and that of a temporary folder may not be.
    let folder = std::fs::File::open(folder)?;
    let mut server = UnixStream::connect(format!("/proc/self/fd/{}/socket", folder.as_raw_fd())).await?;
    server.write_all(request.as_bytes()).await?;
    server.read_u8().await
}
