//! A deployment's private temporary folder. The store remembers it, so what a killed run leaves is removed by the next.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::{Failure, OpenDeployment, Result, Session};

const FOR_THIS_RUN: &str = "run";
/// Such a folder is on no record. It is locked while in use, so an unlocked one was left by a killed command.
const FOR_PLANNING: &str = "ctl-planning-";
const UNTIL_UNINSTALL: &str = "kept";

fn is_ours(found: &fs::Metadata) -> bool {
    found.is_dir() && found.uid() == rustix::process::geteuid().as_raw()
}

/// After a reboot, or on another machine, the recorded name may be someone else's.
fn is_private(folder: &Path) -> bool {
    folder.symlink_metadata().is_ok_and(|found| is_ours(&found) && found.mode() & 0o077 == 0)
}

/// What cannot be removed is left for the machine to clean up.
fn remove(folder: &Path) {
    fs::remove_dir_all(folder).ok();
}

fn unusable(error: std::io::Error) -> Failure {
    Failure::Fatal(format!("cannot make a temporary folder in {}: {error}", std::env::temp_dir().display()))
}

impl OpenDeployment {
    fn scratch(&self) -> Option<PathBuf> {
        self.read(|stored| stored.scratch.clone()).filter(|folder| is_private(folder))
    }

    /// With `all`, also what was kept for later runs.
    pub fn clean_scratch(&self, all: bool) {
        let Some(folder) = self.scratch() else { return };
        remove(&if all { folder.clone() } else { folder.join(FOR_THIS_RUN) });
        // These succeed only on an empty folder.
        fs::remove_dir(folder.join(UNTIL_UNINSTALL)).ok();
        fs::remove_dir(folder).ok();
    }
}

impl Session {
    /// A folder that is removed when the run ends.
    pub async fn temporary_folder(&self) -> Result<PathBuf> {
        self.scratch_folder(FOR_THIS_RUN).await
    }

    /// A folder that lasts until the deployment is uninstalled, or the machine cleans up.
    pub async fn lasting_folder(&self) -> Result<PathBuf> {
        self.scratch_folder(UNTIL_UNINSTALL).await
    }

    /// Removes this session's folder for planning, and those of killed commands. A program that outlived its command
    /// may have made one again, with a mode of its own.
    pub fn clean_planning_scratch(&self) {
        if let Some(planning) = self.plan_scratch.get() {
            remove(&planning.path);
        }
        let entries = fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten();
        for path in entries
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(FOR_PLANNING))
            .map(|entry| entry.path())
        {
            if path.symlink_metadata().is_ok_and(|found| is_ours(&found))
                && fs::File::open(&path).is_ok_and(|folder| folder.try_lock().is_ok())
            {
                remove(&path);
            }
        }
    }

    async fn scratch_folder(&self, name: &str) -> Result<PathBuf> {
        // One session first plans and then runs, and only the run's folder can be recorded.
        let scratch = if self.deployment.is_writable() { &self.run_scratch } else { &self.plan_scratch };
        let folder = scratch.get_or_try_init(|| self.make_scratch()).await?.path.join(name);
        fs::create_dir_all(&folder).map_err(unusable)?;
        Ok(folder)
    }

    async fn make_scratch(&self) -> Result<Scratch> {
        let is_recorded = self.deployment.is_writable();
        if is_recorded && let Some(path) = self.deployment.scratch() {
            return Ok(Scratch { path, _owned: None });
        }
        let made = tempfile::Builder::new()
            .prefix(if is_recorded { "ctl-" } else { FOR_PLANNING })
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir()
            .map_err(unusable)?;
        if !is_recorded {
            let lock =
                fs::File::open(made.path()).and_then(|folder| folder.lock().map(|()| folder)).map_err(unusable)?;
            return Ok(Scratch { path: made.path().into(), _owned: Some((made, lock)) });
        }
        let path = made.keep();
        self.deployment.update_deployment(|stored| stored.scratch = Some(path.clone()))?;
        self.flush().await?;
        Ok(Scratch { path, _owned: None })
    }
}

/// A private temporary folder.
pub(super) struct Scratch {
    path: PathBuf,
    /// A session that only plans has nothing in the store, and cleans up after itself.
    _owned: Option<(tempfile::TempDir, fs::File)>,
}
