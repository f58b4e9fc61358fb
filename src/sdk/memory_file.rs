//! A file that is never on disk, for a secret that a program will read only from a file.

use std::fs::{File, Permissions};
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use super::{Error, Result};

/// It lasts until every process that has it open has closed it.
pub struct MemoryFile(File);

#[cfg(target_os = "linux")]
fn nameless_file() -> io::Result<File> {
    Ok(rustix::fs::memfd_create("ctl", rustix::fs::MemfdFlags::CLOEXEC)?.into())
}

#[cfg(not(target_os = "linux"))]
fn nameless_file() -> io::Result<File> {
    tempfile::tempfile()
}

fn unusable(error: io::Error) -> Error {
    Error::fatal("cannot use a file in memory").because(error)
}

impl MemoryFile {
    pub fn new(bytes: &[u8]) -> Result<MemoryFile> {
        let make = || {
            let mut file = nameless_file()?;
            file.set_permissions(Permissions::from_mode(super::files::PRIVATE))?;
            file.write_all(bytes)?;
            file.rewind().map(|()| file)
        };
        make().map(MemoryFile).map_err(unusable)
    }

    /// What it holds now.
    pub fn read(&self) -> Result<Vec<u8>> {
        let (mut file, mut bytes) = (&self.0, Vec::new());
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map_err(unusable)?;
        Ok(bytes)
    }

    /// For a child to inherit.
    pub fn descriptor(&self) -> Result<OwnedFd> {
        Ok(self.0.try_clone().map_err(unusable)?.into())
    }

    /// By which this user's other processes can open it, while this one lives. Only Linux has such a path.
    pub fn path(&self) -> Option<PathBuf> {
        Some(PathBuf::from(format!("/proc/{}/fd/{}", std::process::id(), self.0.as_raw_fd())))
            .filter(|path| path.exists())
    }
}
