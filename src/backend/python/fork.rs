//! Saves each operation the import of the plugin: one server imports it, and forks for each.
//!
//! The engine still starts a process for each operation, which is ctl itself as a stand-in. The forked child joins that
//! one's process group and takes its pipes, so the gate, time-outs and signals work as for any program.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::ExitCode;

use tokio::io::AsyncReadExt;
use tokio::process::Child;

use super::code::Ready;
use crate::sdk::environment::{own_program, variable};
use crate::sdk::files::cannot;
use crate::sdk::process::Process;
use crate::sdk::{Error, Result};

pub const STUB_FLAG: &str = "--stand-in-for-plugin";

/// It ends when its input closes, as that does when this is dropped or ctl dies.
pub struct Server {
    _process: Child,
    folder: tempfile::TempDir,
}

/// The child finds the pipes under `/proc`.
fn is_enabled() -> bool {
    cfg!(target_os = "linux") && variable("CTL_PLUGIN_FORK").as_deref() != Some("0")
}

/// The process of one operation, which reads ctl's address from its input. `module` has the task.
pub async fn process(ready: &Ready, temporary: &Path, module: &str) -> Result<Process> {
    if !is_enabled() {
        return Ok(ready.environment.runner(Process::new, "run"));
    }
    let server = ready.server.get_or_try_init(|| start(ready, temporary)).await?;
    let program = own_program().map_err(|error| Error::fatal("cannot find ctl's own program").because(error))?;
    Ok(Process::new(program).args([STUB_FLAG]).args([server.folder.path()]).args([module]))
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

/// Takes the server's folder and a module. Ends as the forked child does.
pub fn stand_in(mut words: impl Iterator<Item = OsString>) -> ExitCode {
    let mut converse = || -> std::io::Result<u8> {
        // A socket's path must be short, and that of a temporary folder may not be.
        let folder = std::fs::File::open(words.next().unwrap_or_default())?;
        let mut server = UnixStream::connect(format!("/proc/self/fd/{}/socket", folder.as_raw_fd()))?;
        let address = std::io::read_to_string(std::io::stdin())?;
        server.write_all(format!("{} {address}", words.next().unwrap_or_default().display()).as_bytes())?;
        let mut status = [0];
        server.read_exact(&mut status)?;
        Ok(status[0])
    };
    converse().map_or(ExitCode::FAILURE, ExitCode::from)
}
