//! Files that a step reads from the disk and not from the stored copy, such as the sources of an image. They may be
//! far too many to store, so only their digests are compared and watched.

use std::collections::{BTreeMap, HashMap};
use std::fs::Metadata;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use sha2::{Digest as _, Sha256};

use super::{Context, OpenDeployment, lock};
use crate::state::Digest;

/// A file that is newer than this may be written again within the same tick of its clock.
const SETTLED: Duration = Duration::from_secs(2);

/// Which paths below a tree's root belong to it.
pub(crate) trait Filter: Send + Sync {
    fn admits(&self, path: &Path) -> bool;

    /// Whether anything below a folder could be admitted.
    fn enters(&self, folder: &Path) -> bool {
        self.admits(folder)
    }
}

impl<F: Fn(&Path) -> bool + Send + Sync> Filter for F {
    fn admits(&self, path: &Path) -> bool {
        self(path)
    }
}

/// A folder or one file. Links within it are not followed.
#[derive(Clone)]
pub(crate) struct Tree {
    pub root: PathBuf,
    /// It is given full paths.
    pub filter: Arc<dyn Filter>,
}

/// What a tree held at one moment, by full path.
#[derive(Clone, Default)]
pub(crate) struct Listing {
    /// Each file and link, with a digest of its contents and of whether it is executable.
    pub files: BTreeMap<PathBuf, Digest>,
    pub folders: Vec<PathBuf>,
}

/// What editors make beside a file while it is open, or for a moment as they save it.
pub(crate) fn is_editor_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_swap = name.starts_with('.') && [".swp", ".swo", ".swx", ".kate-swp"].iter().any(|end| name.ends_with(end));
    let is_emacs = name.starts_with(".#") || name.starts_with('#') && name.ends_with('#');
    let is_backup = ["~", "___jb_tmp___", "___jb_old___"].iter().any(|end| name.ends_with(end));
    is_swap || is_emacs || is_backup || name == "4913" || name == ".DS_Store"
}

impl Tree {
    pub fn whole(root: PathBuf) -> Tree {
        Tree { root, filter: Arc::new(|path: &Path| !path.ends_with(".git")) }
    }

    /// A root that is missing holds nothing. The error names its path.
    pub fn list(&self) -> io::Result<Listing> {
        let mut listing = Listing::default();
        let mut pending = vec![self.root.clone()];
        while let Some(path) = pending.pop() {
            match self.visit(&path, &mut listing, &mut pending) {
                // It may go while it is being read.
                Err(error) if !matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                    return Err(io::Error::new(error.kind(), format!("{}: {error}", path.display())));
                }
                _ => {}
            }
        }
        listing.folders.sort();
        Ok(listing)
    }

    fn visit(&self, path: &Path, listing: &mut Listing, pending: &mut Vec<PathBuf>) -> io::Result<()> {
        let is_root = path == self.root;
        let found = if is_root { path.metadata()? } else { path.symlink_metadata()? };
        if found.is_dir() {
            if is_root || self.filter.enters(path) {
                pending.extend(std::fs::read_dir(path)?.flatten().map(|entry| entry.path()));
                listing.folders.push(path.into());
            }
        } else if (found.is_file() || found.is_symlink()) && !is_editor_file(path) && self.filter.admits(path) {
            listing.files.insert(path.into(), digest_of(path, &found)?);
        }
        Ok(())
    }
}

fn digest_of(path: &Path, found: &Metadata) -> io::Result<Digest> {
    /// The inode, and the time of its last change.
    type Stamp = (u64, i64, i64);
    static KNOWN: LazyLock<Mutex<HashMap<PathBuf, (Stamp, Digest)>>> = LazyLock::new(Mutex::default);
    if found.is_symlink() {
        return Ok(Digest::of(&[b"link ", path.read_link()?.as_os_str().as_bytes()].concat()));
    }
    let stamp = (found.ino(), found.ctime(), found.ctime_nsec());
    if let Some((_, digest)) = lock(&KNOWN).get(path).filter(|(known, _)| *known == stamp) {
        return Ok(digest.clone());
    }
    let mut hash = Sha256::new_with_prefix([u8::from(found.mode() & 0o100 != 0)]);
    let mut file = io::BufReader::with_capacity(64 << 10, std::fs::File::open(path)?);
    while let piece @ [_, ..] = io::BufRead::fill_buf(&mut file)? {
        hash.update(piece);
        let length = piece.len();
        io::BufRead::consume(&mut file, length);
    }
    let digest = Digest::from(hex::encode(hash.finalize()));
    if jiff::Timestamp::now().as_second() - found.ctime() > SETTLED.as_secs() as i64 {
        lock(&KNOWN).insert(path.into(), (stamp, digest.clone()));
    }
    Ok(digest)
}

impl Listing {
    /// The same wherever `base` is. Of the files, only those that `counts` passes have a part in it.
    pub fn digest(&self, base: &Path, counts: impl Fn(&Path) -> bool) -> Digest {
        let mut text = Vec::new();
        for (path, digest) in self.files.iter().filter(|(path, _)| counts(path)) {
            let name = path.strip_prefix(base).unwrap_or(path);
            text.extend([name.as_os_str().as_bytes(), b"\0", digest.as_str().as_bytes()].concat());
        }
        Digest::of(&text)
    }

    /// The first file that is new, edited or gone in `newer`.
    pub fn first_change<'a>(&'a self, newer: &'a Listing) -> Option<&'a PathBuf> {
        let edited = newer.files.iter().find(|(path, digest)| self.files.get(*path) != Some(digest));
        edited.map(|(path, _)| path).or_else(|| self.files.keys().find(|path| !newer.files.contains_key(*path)))
    }
}

/// A tree as a step has read it.
pub(crate) struct WatchedTree {
    pub tree: Tree,
    pub listing: Listing,
}

impl Context {
    /// Has `--watch` begin another round once the tree is no longer as listed.
    pub(crate) fn watch_tree(&self, tree: Tree, listing: Listing) {
        let key = (self.this().id().clone(), tree.root.clone());
        self.deployment.trees.send_modify(|trees| _ = trees.insert(key, WatchedTree { tree, listing }.into()));
    }

    pub(crate) fn is_watching_tree(&self, root: &Path) -> bool {
        self.deployment.trees.borrow().contains_key(&(self.this().id().clone(), root.into()))
    }
}

impl OpenDeployment {
    pub(crate) fn watched_trees(&self) -> Vec<Arc<WatchedTree>> {
        self.trees.borrow().values().cloned().collect()
    }
}
