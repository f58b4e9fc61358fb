//! A key's files. One that ctl did not write, or that was changed since, is never overwritten or removed.

use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::engine::{Context, Failure, Level, Result};
use crate::state::{Digest, Identity, Resource};

const KIND: &str = "key-file:";

fn identity(path: &Path) -> Identity {
    format!("{KIND}{}", path.display()).into()
}

fn in_the_way(path: &Path) -> Failure {
    Failure::Fatal(format!("{} exists, and ctl did not write it; move it, or name another path", path.display()))
}

fn failed(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Failure {
    let what = format!("cannot {verb} {}", path.display());
    move |error| Failure::Fatal(format!("{what}: {error}"))
}

/// A dangling link counts.
fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Whether the instance wrote what the file holds. A killed run may have left it empty.
fn is_own(context: &Context, path: &Path) -> bool {
    let held = context.this().record().resources.get(&identity(path)).cloned();
    held.zip(std::fs::read(path).ok())
        .is_some_and(|(held, bytes)| bytes.is_empty() || held.handle == Digest::of(&bytes).as_str())
}

pub fn check(context: &Context, path: &Path) -> Result<()> {
    let is_free = !exists(path) || is_own(context, path) || !context.other_owners(&identity(path))?.is_empty();
    if is_free { Ok(()) } else { Err(in_the_way(path)) }
}

pub async fn write(context: &Context, path: &Path, text: &str, mode: u32) -> Result<()> {
    let resource = Resource {
        description: format!("key file {}", path.display()),
        handle: Digest::of(text.as_bytes()).as_str().into(),
        ..Resource::default()
    };
    if std::fs::read_to_string(path).is_ok_and(|found| found.trim() == text.trim()) {
        let is_shared = !context.other_owners(&identity(path))?.is_empty();
        return if is_shared { context.claim(&identity(path), resource).await } else { Ok(()) };
    }
    if is_own(context, path) {
        std::fs::remove_file(path).map_err(failed("replace", path))?;
    } else if exists(path) {
        return Err(in_the_way(path));
    }
    context.claim(&identity(path), resource).await?;
    let write = || {
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
        std::fs::File::options().write(true).create_new(true).mode(mode).open(path)?.write_all(text.as_bytes())
    };
    write().map_err(failed("write", path))
}

pub async fn delete_all_but(context: &Context, kept: &[PathBuf]) -> Result<()> {
    for identity in context.this().resources().keys() {
        let Some(path) = identity.as_str().strip_prefix(KIND).map(PathBuf::from) else { continue };
        if kept.contains(&path) || context.leave_to_others(identity).await? {
            continue;
        }
        if is_own(context, &path) {
            std::fs::remove_file(&path).map_err(failed("remove", &path))?;
        } else if exists(&path) {
            context.log(Level::Warning, format!("leaving {}, which no longer holds the key", path.display()));
        }
        context.release(identity)?;
    }
    Ok(())
}
