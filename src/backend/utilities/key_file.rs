//! A key's files. One that ctl did not write, or that was changed since, is never overwritten or removed.

use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::engine::{Context, Level};
use crate::sdk::claims::{Claimed, Description, Managed};
use crate::sdk::{Error, Result};
use crate::state::{Digest, Identity};

/// What ctl wrote to a file. The path is in the identity.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
struct KeyFileState {
    digest: Digest,
}

impl Managed for KeyFileState {
    const SCHEME: &'static str = "key-file:";
}

fn identity(path: &Path) -> Identity {
    format!("{}{}", KeyFileState::SCHEME, path.display()).into()
}

fn path_of(file: &Claimed<KeyFileState>) -> PathBuf {
    file.identity.as_str().trim_start_matches(KeyFileState::SCHEME).into()
}

fn in_the_way(path: &Path) -> Error {
    Error::fatal(format!("{} exists, and ctl did not write it", path.display())).advise("move it, or name another path")
}

fn cannot(verb: &str, path: &Path, cause: io::Error) -> Error {
    Error::fatal(format!("cannot {verb} {}", path.display())).because(cause)
}

/// A dangling link counts.
fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Whether the instance wrote what the file holds. A killed run may have left it empty.
fn is_own(context: &Context, path: &Path) -> Result<bool> {
    let Some(written) = context.claims::<KeyFileState>().get(&identity(path))? else { return Ok(false) };
    Ok(std::fs::read(path).is_ok_and(|bytes| bytes.is_empty() || Digest::of(&bytes) == written.digest))
}

fn is_shared(context: &Context, path: &Path) -> Result<bool> {
    Ok(context.claims::<KeyFileState>().other_owner(&identity(path))?.is_some())
}

/// Fails if a file that ctl did not write is at `path`.
pub fn require_free(context: &Context, path: &Path) -> Result<()> {
    let is_free = !exists(path) || is_own(context, path)? || is_shared(context, path)?;
    if is_free { Ok(()) } else { Err(in_the_way(path)) }
}

async fn claim(context: &Context, path: &Path, text: &str) -> Result<()> {
    let state = KeyFileState { digest: Digest::of(text.as_bytes()) };
    context.claims().record(&identity(path), &state, Description::named(format!("key file {}", path.display()))).await
}

pub async fn write(context: &Context, path: &Path, text: &str, mode: u32) -> Result<()> {
    if std::fs::read_to_string(path).is_ok_and(|found| found.trim() == text.trim()) {
        return if is_shared(context, path)? { claim(context, path, text).await } else { Ok(()) };
    }
    if is_own(context, path)? {
        std::fs::remove_file(path).map_err(|error| cannot("replace", path, error))?;
    } else if exists(path) {
        return Err(in_the_way(path));
    }
    claim(context, path, text).await?;
    let write = || {
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
        std::fs::File::options().write(true).create_new(true).mode(mode).open(path)?.write_all(text.as_bytes())
    };
    write().map_err(|error| cannot("write", path, error))
}

pub async fn delete_all_but(context: &Context, kept: &[PathBuf]) -> Result<()> {
    context.claims().prune(|file| kept.contains(&path_of(file)), |file| remove(context, path_of(&file))).await
}

async fn remove(context: &Context, path: PathBuf) -> Result<()> {
    if is_own(context, &path)? {
        std::fs::remove_file(&path).map_err(|error| cannot("remove", &path, error))?;
    } else if exists(&path) {
        context.log(Level::Warning, format!("leaving {}, which no longer holds the key", path.display()));
    }
    Ok(())
}
