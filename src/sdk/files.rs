//! Files on this machine that several runs may use at once.

use std::fs::{DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use super::wait::Interval;
use super::{Error, Result};
use crate::engine::{Context, Level};

pub const PRIVATE: u32 = 0o600;
pub const EXECUTABLE: u32 = 0o755;

/// For `map_err`: `cannot("write", path)`.
pub fn cannot(verb: &str, path: &Path) -> impl Fn(io::Error) -> Error + use<> {
    let what = format!("cannot {verb} {}", path.display());
    move |error| Error::fatal(&what).because(error)
}

/// The file appears whole or not at all.
pub fn write(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    let write = || {
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        file.as_file().set_permissions(std::fs::Permissions::from_mode(mode))?;
        file.persist(path).map(drop).map_err(|error| error.error)
    };
    write().map_err(cannot("write", path))
}

/// Removes a file, a link or a whole folder, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    let removed = match path.symlink_metadata() {
        Ok(found) if found.is_dir() => std::fs::remove_dir_all(path),
        Ok(_) => std::fs::remove_file(path),
        Err(_) => Ok(()),
    };
    removed.map_err(cannot("remove", path))
}

/// Makes it, with its parents, for this user alone.
pub fn make_private_folder(path: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(cannot("make", path))
}

/// Keeps other processes out until it is dropped, or this one ends.
pub struct FileLock(File);

impl FileLock {
    /// `None` if another has it.
    pub fn try_take(path: &Path) -> Result<Option<FileLock>> {
        make_private_folder(path.parent().unwrap_or(path))?;
        let file = File::options().create(true).append(true).open(path).map_err(cannot("write", path))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(FileLock(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(cannot("lock", path)(error)),
        }
    }

    /// For a command with no step. A step waits with `Context::lock_file`.
    pub async fn take(path: &Path, cancel: &tokio_util::sync::CancellationToken) -> Result<FileLock> {
        loop {
            if let Some(lock) = FileLock::try_take(path)? {
                return Ok(lock);
            }
            let pause = tokio::time::sleep(std::time::Duration::from_millis(100));
            cancel.run_until_cancelled(pause).await.ok_or_else(Error::interrupted)?;
        }
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // A child between fork and exec shares the file, and would keep the lock past its closing.
        self.0.unlock().ok();
    }
}

impl Context {
    /// Waits for the lock without a slot. `holder` ends the words "waiting for".
    pub(crate) async fn lock_file(&self, path: &Path, holder: &str) -> Result<FileLock> {
        self.wait_for(holder, || async { FileLock::try_take(path) }).await
    }

    /// Looks until `look` gives something. Nothing has begun yet, so the first Ctrl-C ends the wait.
    pub(crate) async fn wait_for<T, F>(&self, what: &str, look: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<Option<T>>>,
    {
        let (mut poll, reason) = (self.poll(Interval::millis(10, 250), None), format!("waiting for {what}"));
        let mut has_said = false;
        loop {
            if let Some(found) = look().await? {
                return Ok(found);
            }
            // While a plan is made, a terminal shows no progress.
            if self.is_preview() && !std::mem::replace(&mut has_said, true) {
                self.log(Level::Info, reason.clone());
            }
            self.signals()
                .stop
                .run_until_cancelled(poll.wait(reason.clone()))
                .await
                .ok_or_else(Error::interrupted)??;
        }
    }
}
