//! The files that operations read: the stored copy of the blueprint's folder, and pinned downloads.

use std::collections::{BTreeMap, HashMap};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures::FutureExt;

use super::{Context, Failure, Mapped, OpenDeployment, Remote, Result, Session, lock};
use crate::blueprint::normalized;
use crate::state::{self, Digest, Revision};

/// One file of a folder of the blueprint.
pub struct BlueprintFile {
    /// From the folder that was asked for.
    pub path: String,
    pub bytes: Arc<[u8]>,
    pub is_executable: bool,
}

pub(super) fn is_url(name: &str) -> bool {
    name.split_once("://").is_some_and(|(scheme, _)| scheme.chars().all(|c| c.is_ascii_alphabetic()))
}

fn key_of(path: &str) -> String {
    normalized(Path::new(path)).to_string_lossy().into_owned()
}

/// How the keys of the files under a folder begin.
fn prefix_of(folder: &str) -> String {
    let key = key_of(folder);
    if key.is_empty() { key } else { format!("{key}/") }
}

impl OpenDeployment {
    /// Holds contents for this run, and stores them once the deployment is being written.
    pub fn keep(&self, bytes: Arc<[u8]>) -> state::Result<Digest> {
        let digest = Digest::of(&bytes);
        if lock(&self.contents).insert(digest.clone(), bytes.clone()).is_none() && self.is_writable() {
            self.store.save_file(&self.id, &digest, &bytes)?;
        }
        Ok(digest)
    }

    pub fn content(&self, digest: &Digest) -> state::Result<Arc<[u8]>> {
        if let Some(bytes) = lock(&self.contents).get(digest) {
            return Ok(bytes.clone());
        }
        let bytes: Arc<[u8]> = self.store.file(&self.id, digest)?.into();
        lock(&self.contents).insert(digest.clone(), bytes.clone());
        Ok(bytes)
    }

    pub(super) fn pin(&self, name: &str, bytes: Vec<u8>) -> state::Result<Digest> {
        let digest = self.keep(bytes.into())?;
        if self.pinned(name).as_ref() != Some(&digest) {
            self.update_deployment(|stored| stored.pins.extend([(name.into(), digest.clone())]))?;
        }
        Ok(digest)
    }

    pub(super) fn pinned(&self, name: &str) -> Option<Digest> {
        self.read(|stored| stored.pins.get(name).cloned())
    }

    /// What a URL held at its first use. One that leads to a local file is read each time.
    pub async fn fetch(&self, remote: &Remote, url: &str, authority: Option<&str>, limit: usize) -> Result<Digest> {
        match (remote.locate(url), self.pinned(url)) {
            (Mapped::Url(_), Some(pinned)) => Ok(pinned),
            (Mapped::Path(_), Some(pinned)) if self.frozen().is_some() => Ok(pinned),
            (Mapped::Url(target), None) => Ok(self.pin(url, remote.get(&target, authority, limit).boxed().await?)?),
            (Mapped::Path(path), pinned) => match (std::fs::read(&path), pinned) {
                (Ok(bytes), _) => Ok(self.pin(url, bytes)?),
                (Err(_), Some(pinned)) => Ok(pinned),
                (Err(error), None) => Err(Failure::Fatal(format!("{}: {error}", path.display()))),
            },
        }
    }

    pub fn files_asked_for(&self) -> HashMap<String, Option<Digest>> {
        lock(&self.asked).clone()
    }

    fn find(&self, revision: &Revision, path: &str) -> Result<Digest> {
        let found = self.look_up(revision, path);
        self.note_asked(revision, path, found.as_ref().ok());
        found
    }

    fn note_asked(&self, revision: &Revision, path: &str, digest: Option<&Digest>) {
        if std::ptr::eq(revision, &*self.newest().1) {
            lock(&self.asked).insert(key_of(path), digest.cloned());
        }
    }

    /// A file that was not copied, being ignored or outside the folder, is read from disk and kept from then on.
    fn look_up(&self, revision: &Revision, path: &str) -> Result<Digest> {
        let key = key_of(path);
        if let Some(file) = revision.files.get(&key) {
            return Ok(file.digest.clone());
        }
        let pin = format!("file:{key}");
        if let Some(pinned) = self.frozen().and_then(|_| self.pinned(&pin)) {
            return Ok(pinned);
        }
        let on_disk = revision
            .folder
            .as_deref()
            .map(|folder| folder.join(path))
            .or(Path::new(path).is_absolute().then(|| path.into()));
        let is_small = |path: &std::path::PathBuf| {
            path.metadata().is_ok_and(|file| file.is_file() && file.len() <= Remote::MAX_BYTES as u64)
        };
        if let Some(bytes) = on_disk.filter(is_small).and_then(|path| std::fs::read(path).ok()) {
            return Ok(self.pin(&pin, bytes)?);
        }
        self.pinned(&pin).ok_or_else(|| {
            let near = crate::blueprint::nearest(&key, revision.files.keys().map(String::as_str));
            Failure::Fatal(format!(
                "the blueprint has no file `{path}`{}",
                near.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default()
            ))
        })
    }

    /// Whether the disk tells which files a revision has besides those that were copied. Otherwise the pins do.
    fn reads_disk_for(&self, revision: &Revision) -> bool {
        self.frozen().is_none() && std::ptr::eq(revision, &*self.newest().1)
    }

    /// Each file under a folder, with its digest if it was copied, and whether it is executable.
    fn list_under(&self, revision: &Revision, folder: &str) -> BTreeMap<String, (Option<Digest>, bool)> {
        let prefix = prefix_of(folder);
        let copied = revision.files.range(prefix.clone()..).map_while(|(path, file)| {
            Some((path.strip_prefix(&prefix)?.to_string(), (Some(file.digest.clone()), file.is_executable)))
        });
        let mut found: BTreeMap<_, _> = copied.collect();
        // What was not copied, as a chart's ignored dependencies are not, comes from the disk or else from its pin.
        let root = revision.folder.as_ref().map(|base| base.join(folder)).filter(|root| root.is_dir());
        let uncopied: Vec<(String, bool)> = match &root {
            Some(root) if self.reads_disk_for(revision) => files_on_disk(root),
            _ => self.read(|stored| {
                let pinned = stored.pins.keys().filter_map(|pin| pin.strip_prefix("file:")?.strip_prefix(&prefix));
                pinned.map(|inner| (inner.into(), false)).collect()
            }),
        };
        for (inner, is_executable) in uncopied {
            found.entry(inner).or_insert((None, is_executable));
        }
        found
    }

    fn find_under(&self, revision: &Revision, folder: &str) -> Result<Vec<(String, Digest, bool)>> {
        self.note_asked(revision, folder, None);
        let with_digest = |(inner, (digest, is_executable)): (String, (Option<Digest>, bool))| {
            let digest = digest.map_or_else(|| self.find(revision, &format!("{}{inner}", prefix_of(folder))), Ok)?;
            Ok((inner, digest, is_executable))
        };
        self.list_under(revision, folder).into_iter().map(with_digest).collect()
    }
}

/// Each file under `root`, and whether it is executable.
fn files_on_disk(root: &Path) -> Vec<(String, bool)> {
    let mut walk = ignore::WalkBuilder::new(root);
    walk.standard_filters(false).follow_links(true).filter_entry(|entry| entry.file_name() != ".git");
    let describe = |entry: ignore::DirEntry| {
        let file = entry.metadata().ok().filter(|file| file.is_file())?;
        Some((entry.path().strip_prefix(root).ok()?.to_str()?.into(), file.permissions().mode() & 0o100 != 0))
    };
    walk.build().flatten().filter_map(describe).collect()
}

impl Context {
    /// What a back end has pinned under this name. `--refresh` drops pins, and a checkpoint keeps them.
    pub(crate) fn pinned(&self, name: &str) -> Result<Option<Arc<[u8]>>> {
        Ok(self.deployment.pinned(name).map(|digest| self.deployment.content(&digest)).transpose()?)
    }

    pub(crate) fn pin(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        self.deployment.pin(name, bytes)?;
        Ok(())
    }

    /// Whether the disk holds the very blueprint that this step is of.
    pub(crate) fn reads_disk(&self) -> bool {
        self.deployment.is_from_disk.load(Ordering::Relaxed) && self.deployment.reads_disk_for(&self.call().files)
    }

    /// Has a save in this folder of the blueprint begin a round of `--watch`.
    pub(crate) fn watch_folder(&self, path: &str) {
        self.deployment.note_asked(&self.call().files, path, None);
    }
}

impl Session {
    /// The digest of a file, a URL, or a folder (whose name ends in `/`).
    pub(super) async fn digest(&self, revision: &Revision, name: &str, authority: Option<&str>) -> Result<Digest> {
        if is_url(name) {
            let fetched = self.deployment.fetch(&self.environment.remote, name, authority, Remote::MAX_BYTES).await;
            return fetched.map_err(|failure| Failure::Failed(format!("cannot download {name}: {failure}")));
        }
        if !name.ends_with('/') {
            return self.deployment.find(revision, name);
        }
        let listing = self
            .deployment
            .find_under(revision, name)?
            .into_iter()
            .map(|(path, digest, _)| format!("{path}\0{digest}\n"));
        Ok(Digest::of(listing.collect::<String>().as_bytes()))
    }

    pub(super) fn has_file_in(&self, revision: &Revision, path: &str) -> Result<()> {
        match self.environment.remote.locate(path) {
            Mapped::Url(_) if is_url(path) => Ok(()),
            Mapped::Path(file) if is_url(path) && (file.is_file() || self.deployment.pinned(path).is_some()) => Ok(()),
            _ => self.deployment.find(revision, path).map(drop),
        }
    }

    pub(super) fn folder_in(&self, revision: &Revision, folder: &str) -> Result<Vec<BlueprintFile>> {
        let read = |(path, digest, is_executable)| {
            Ok(BlueprintFile { path, bytes: self.deployment.content(&digest)?, is_executable })
        };
        self.deployment.find_under(revision, folder)?.into_iter().map(read).collect()
    }

    /// Whether the blueprint has this file. Nothing is read, and asking does not have it watched.
    pub(super) fn is_file_of(&self, revision: &Revision, path: &str) -> bool {
        let key = key_of(path);
        revision.files.contains_key(&key)
            || match revision.folder.as_ref().filter(|folder| folder.is_dir()) {
                Some(folder) if self.deployment.reads_disk_for(revision) => folder.join(path).is_file(),
                _ => self.deployment.pinned(&format!("file:{key}")).is_some(),
            }
    }

    /// The paths below a folder of the blueprint, from that folder. No file is read.
    pub(super) fn names_in(&self, revision: &Revision, folder: &str) -> Vec<String> {
        self.deployment.list_under(revision, folder).into_keys().collect()
    }

    /// A file of the newest blueprint, or a URL. An operation uses `Context::file`, which counts it as its own.
    pub async fn read_file(&self, name: &str) -> Result<Arc<[u8]>> {
        Ok(self.deployment.content(&self.digest(&self.deployment.newest().1, name, None).await?)?)
    }
}
