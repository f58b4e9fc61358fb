//! Folders that an installer fills once, such as virtual environments. Each is named by its contents, so runs share it.

use std::path::PathBuf;

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::environment::cache_folder;
use super::files::{self, FileLock};
use super::process::Process;
use super::{Error, Result};
use crate::state::Digest;

/// The file that is written last.
const MARK: &str = "whole";

pub struct Entry {
    pub folder: PathBuf,
    contents: String,
}

impl Entry {
    pub fn new(kind: &str, contents: Value) -> Entry {
        let contents = contents.to_string();
        Entry { folder: cache_folder().join(kind).join(format!("{:.16}", Digest::of(contents.as_bytes()))), contents }
    }

    pub fn lock_file(&self) -> PathBuf {
        self.folder.with_extension("lock")
    }

    pub fn is_whole(&self) -> bool {
        self.folder.join(MARK).exists()
    }

    /// Gives the folder. Neither future is run if it is whole, and what a killed run left is removed before `fill`.
    pub async fn fill(
        &self,
        lock: impl Future<Output = Result<FileLock>>,
        fill: impl Future<Output = Result<()>>,
    ) -> Result<PathBuf> {
        if !self.is_whole() {
            let _lock = lock.await?;
            if !self.is_whole() {
                files::remove(&self.folder)?;
                fill.await?;
                files::write(&self.folder.join(MARK), self.contents.as_bytes(), files::PRIVATE)?;
            }
        }
        Ok(self.folder.clone())
    }
}

/// Gives an installer's output. `doing` follows "cannot" if it fails.
pub async fn run(cancel: &CancellationToken, doing: &str, process: Process) -> Result<String> {
    const LAST_LINES: usize = 16;
    let output = cancel.run_until_cancelled(process.output()).await.ok_or_else(Error::interrupted)??;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into());
    }
    let said = String::from_utf8_lossy(if output.stderr.is_empty() { &output.stdout } else { &output.stderr });
    let lines: Vec<_> = said.lines().filter(|line| !line.trim().is_empty()).collect();
    Err(Error::failed(format!("cannot {doing}")).because(lines[lines.len().saturating_sub(LAST_LINES)..].join("\n")))
}

/// `boto3` of `boto3[crt]>=1.0`.
pub fn package_name(requirement: &str) -> &str {
    requirement.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)).next().unwrap_or_default()
}
