//! The blueprint's folder on disk, for programs that must read it themselves.

use std::collections::HashMap;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use crate::blueprint::normalized;
use crate::engine::{Context, Listing, Tree};
use crate::sdk::{Error, Result};
use crate::state::{Digest, FileEntry, RevisionId};

/// The copies that a run has written out.
#[derive(Default)]
struct Copies(tokio::sync::Mutex<HashMap<RevisionId, PathBuf>>);

/// Where the blueprint was installed from. If that was an archive or has gone, or no longer holds what a saved plan was
/// made of, a copy of what was stored.
pub(super) async fn of_blueprint(context: &Context) -> Result<PathBuf> {
    let revision = &context.call().files;
    let is_as_stored = |folder: &Path| {
        let is_same = |(name, file): (&String, &FileEntry)| {
            std::fs::read(folder.join(name)).is_ok_and(|bytes| Digest::of(&bytes) == file.digest)
        };
        revision.files.iter().all(is_same)
    };
    match revision
        .folder
        .as_ref()
        .filter(|folder| folder.is_dir() && (context.deployment.frozen().is_none() || is_as_stored(folder)))
    {
        Some(folder) => Ok(folder.clone()),
        None => stored_copy(context).await,
    }
}

pub(super) async fn stored_copy(context: &Context) -> Result<PathBuf> {
    let (copies, id) = (context.cache::<Copies>(), &context.this().definition.revision_id);
    let mut copies = copies.0.lock().await;
    if let Some(known) = copies.get(id).filter(|known| known.is_dir()) {
        return Ok(known.clone());
    }
    let files = &context.call().files.files;
    let unwritable = |error| Error::fatal("cannot copy the blueprint to a temporary folder").because(error);
    let top = tempfile::tempdir_in(context.temporary_folder().await?).map_err(unwritable)?.keep();
    // Deep enough that each `..` stays within the copy.
    let root = top.join("_/".repeat(files.keys().map(|path| path.matches("../").count()).max().unwrap_or(0)));
    std::fs::create_dir_all(&root).map_err(unwritable)?;
    for (name, file) in files.iter().filter(|(name, _)| Path::new(name).is_relative()) {
        let (path, bytes) = (normalized(&root.join(name)), context.deployment.content(&file.digest)?);
        let mode = if file.is_executable { 0o755 } else { 0o644 };
        std::fs::create_dir_all(path.parent().unwrap_or(&root))
            .and_then(|()| {
                std::fs::File::options().write(true).create_new(true).mode(mode).open(&path)?.write_all(&bytes)
            })
            .map_err(unwritable)?;
    }
    let root = root.canonicalize().map_err(unwritable)?;
    copies.insert(id.clone(), root.clone());
    Ok(root)
}

/// A path of the blueprint in full, as the system names it when it changes.
pub(super) fn resolve(folder: &Path, path: &str) -> PathBuf {
    let path = normalized(&folder.join(path));
    path.canonicalize().unwrap_or(path)
}

/// Also has the tree watched.
pub(super) async fn list(context: &Context, tree: &Tree) -> Result<Listing> {
    let own = tree.clone();
    let listed = tokio::task::spawn_blocking(move || own.list()).await.unwrap_or_else(|error| Err(error.into()));
    let listing = listed.map_err(|error| Error::fatal("cannot read the sources").because(error))?;
    context.watch_tree(tree.clone(), listing.clone());
    Ok(listing)
}
