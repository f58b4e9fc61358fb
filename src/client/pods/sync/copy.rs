//! Brings the files of one container up to date, with its own `sh`, `head` and `tar`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::json;

use crate::client::kubernetes::images::SYNCED_ANNOTATION;
use crate::client::pods::Pod;
use crate::sdk::console::{Console, Input};
use crate::sdk::process::quote;
use crate::sdk::{Error, Result};
use crate::state::Digest;

const TIMEOUT: Duration = Duration::from_secs(60);
/// The script is one argument, and travels in a URL.
const LONGEST_SCRIPT: usize = 60 << 10;
const MOST_BYTES: usize = 128 << 20;
const PIECE: usize = 32 << 10;

/// A file as a container is to have it.
#[derive(Clone, PartialEq)]
pub(super) struct File {
    pub source: PathBuf,
    pub digest: Digest,
    /// The `to` that it is within.
    pub root: PathBuf,
}

/// What a container holds of the synced paths, by the path there.
#[derive(Default)]
pub(super) struct Files {
    pub files: BTreeMap<PathBuf, File>,
    /// Each with the `to` that it is within.
    pub folders: BTreeMap<PathBuf, PathBuf>,
}

impl Files {
    /// What is known of a container after a copy from these to `new` that may have been cut off anywhere.
    pub fn in_doubt(&self, new: &Files) -> Files {
        let mut files = self.files.clone();
        let Difference { written, deleted, .. } = Difference::between(self, new);
        for (path, file) in written.into_iter().chain(deleted) {
            files.insert(path.clone(), File { digest: Digest::of(b""), ..file.clone() });
        }
        Files { files, folders: self.folders.clone().into_iter().chain(new.folders.clone()).collect() }
    }
}

/// What takes a container from one set of files to another.
pub(super) struct Difference<'a> {
    written: Vec<(&'a PathBuf, &'a File)>,
    deleted: Vec<(&'a PathBuf, &'a File)>,
    emptied: Vec<(&'a PathBuf, &'a PathBuf)>,
}

fn word(path: &Path) -> Result<String> {
    path.to_str().map(quote).ok_or_else(|| Error::fatal(format!("the name {} is not UTF-8", path.display())))
}

/// The lines that check each folder between a path and its root.
fn guards<'a>(paths: impl Iterator<Item = (&'a PathBuf, &'a PathBuf)>) -> Result<String> {
    let between = |(path, root): (&'a PathBuf, &'a PathBuf)| {
        path.ancestors().skip(1).take_while(move |folder| folder.starts_with(root) && folder != root)
    };
    let folders: BTreeSet<_> = paths.flat_map(between).collect();
    folders.into_iter().map(|folder| Ok(format!("plain {}\n", word(folder)?))).collect()
}

impl<'a> Difference<'a> {
    pub fn between(old: &'a Files, new: &'a Files) -> Difference<'a> {
        let is_new =
            |(path, file): &(&PathBuf, &File)| old.files.get(*path).is_none_or(|old| old.digest != file.digest);
        Difference {
            written: new.files.iter().filter(is_new).collect(),
            deleted: old.files.iter().filter(|(path, _)| !new.files.contains_key(*path)).collect(),
            emptied: old.folders.iter().rev().filter(|(path, _)| !new.folders.contains_key(*path)).collect(),
        }
    }

    pub fn count(&self) -> usize {
        self.written.len() + self.deleted.len()
    }

    /// A link among a file's folders could lead anywhere, so the script stops at one. What is deleted goes first, in
    /// case that is such a link.
    fn script(&self, archive_length: usize) -> Result<String> {
        let with_root = |(path, file): &(&'a PathBuf, &'a File)| (*path, &file.root);
        let mut script =
            String::from("set -e\nplain() { [ ! -L \"$1\" ] || { printf '%s is a link\\n' \"$1\" >&2; exit 1; }; }\n");
        script += &guards(self.deleted.iter().map(with_root).chain(self.emptied.iter().copied()))?;
        for (path, _) in &self.deleted {
            script += &format!("rm -f {}\n", word(path)?);
        }
        for (path, _) in &self.emptied {
            // The container may have put files of its own there.
            script += &format!("rmdir {} 2>/dev/null || true\n", word(path)?);
        }
        if !self.written.is_empty() {
            script += &guards(self.written.iter().map(with_root))?;
            // An older server cannot say that the input has ended, so its length does.
            script += &format!("head -c {archive_length} | tar -x -m -f - -C /\n");
        }
        Ok(script)
    }

    fn archive(&self) -> Result<Vec<u8>> {
        let mut archive = tar::Builder::new(Vec::new());
        archive.mode(tar::HeaderMode::Deterministic);
        archive.follow_symlinks(false);
        archive.sparse(false);
        for (path, file) in &self.written {
            // A `from` that is itself a link stands for its file.
            let source = if file.root == **path {
                file.source.canonicalize().unwrap_or(file.source.clone())
            } else {
                file.source.clone()
            };
            let size = source.symlink_metadata().map_or(0, |found| found.len() as usize);
            if archive.get_ref().len() + size > MOST_BYTES {
                return Err(Error::fatal(format!("there are over {} MiB to copy", MOST_BYTES >> 20)));
            }
            match archive.append_path_with_name(&source, path.strip_prefix("/").unwrap_or(path)) {
                // Its deletion is on the way.
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                    return Err(Error::transient("a file has gone"));
                }
                appended => appended
                    .map_err(|error| Error::fatal(format!("cannot read {}", source.display())).because(error))?,
            }
        }
        archive.into_inner().map_err(|error| Error::fatal("cannot pack the files").because(error))
    }

    /// `id` is that of the image's sync. The pod is marked with it, so that a later install knows what it holds.
    pub async fn apply(&self, pod: &Pod, container: &str, id: &str) -> Result<()> {
        let archive = if self.written.is_empty() { Vec::new() } else { self.archive()? };
        let script = self.script(archive.len())?;
        if script.len() > LONGEST_SCRIPT {
            return Err(Error::fatal("too many files were deleted at once"));
        }
        let pieces = archive.chunks(PIECE);
        let (sender, input) = tokio::sync::mpsc::channel(pieces.len().max(1));
        for piece in pieces {
            // There is room for them all.
            sender.try_send(Input::Bytes(piece.into())).ok();
        }
        drop(sender);
        let mut said = Vec::new();
        let output = &mut |_, bytes: &[u8]| {
            said.extend(bytes.iter().take(400usize.saturating_sub(said.len())));
            true
        };
        let (cluster, command) = (pod.site.cluster().await, ["sh".into(), "-c".into(), script]);
        let mark = async {
            if pod.object["metadata"]["annotations"][SYNCED_ANNOTATION] == id {
                return Ok(());
            }
            let patch = json!({"metadata": {"annotations": {SYNCED_ANNOTATION: id}}});
            cluster
                .merge(&pod.address, &patch, "ctl-sync")
                .await
                .map(drop)
                .map_err(|error| error.cannot("mark", &pod.address))
        };
        let copy = futures::future::try_join(
            mark,
            cluster.exec(&pod.address, container, &command, Console { input, terminal: None, output }),
        );
        let late = |_| Error::fatal(format!("it took over {}s", TIMEOUT.as_secs()));
        match tokio::time::timeout(TIMEOUT, copy).await.map_err(late)?? {
            ((), 0) => Ok(()),
            ((), status) => {
                let said = String::from_utf8_lossy(&said);
                Err(Error::fatal(
                    said.lines().next().map_or_else(|| format!("it ended with status {status}"), String::from),
                ))
            }
        }
    }
}
