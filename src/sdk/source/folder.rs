//! A folder of the blueprint or of this machine, with its ignored files, and without what tools leave in it.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::{Content, Contents, pack, unpack_own};
use crate::blueprint::normalized;
use crate::engine::{Context, is_editor_file};
use crate::sdk::files::cannot;
use crate::sdk::{Error, Result};
use crate::state::is_plan_file;

const MAX_BYTES: usize = 100 << 20;
const OF_TOOLS: [&str; 4] = [".git", ".terraform", "__pycache__", ".ansible"];

fn is_left_out(path: &Path) -> bool {
    is_editor_file(path) || path.iter().any(|part| OF_TOOLS.iter().any(|name| part == *name))
}

/// Where the blueprint has this path, if it was read from a folder or the path is absolute.
pub(super) fn on_disk(context: &Context, path: &str) -> Option<PathBuf> {
    let in_blueprint = context.call().files.folder.as_ref().map(|folder| folder.join(path));
    in_blueprint.or_else(|| Path::new(path).is_absolute().then(|| path.into()))
}

pub(super) fn read(context: &Context, path: &str, is_afresh: bool) -> Result<Contents> {
    let root = on_disk(context, path).filter(|root| root.is_dir());
    if let Some(root) = root.as_ref().filter(|_| is_afresh) {
        return walk(root, &Contents::new());
    }
    let key = normalized(Path::new(path)).to_string_lossy().into_owned();
    context.watch_folder(&key);
    let (mut files, pin) = (stored(context, &key)?, format!("folder:{key}"));
    // The stored copy of the blueprint lacks ignored files, such as a file of variables.
    let others = match (root, context.pinned(&pin)?) {
        (Some(root), pinned) if context.reads_disk() || pinned.is_none() && context.deployment.frozen().is_none() => {
            let others = walk(&root, &files)?;
            context.pin(&pin, pack(&others)?)?;
            others
        }
        // A folder that the blueprint had has gone.
        (None, _) if context.reads_disk() && files.is_empty() && Path::new(path).is_relative() => Contents::new(),
        (_, Some(pinned)) => unpack_own(&pinned)?,
        (_, None) => Contents::new(),
    };
    for (name, content) in others {
        files.entry(name).or_insert(content);
    }
    // The blueprint's own text may hold passwords, and these files are laid out on disk.
    if key.is_empty() {
        files.remove(&context.call().files.main_file);
    }
    Ok(files)
}

fn stored(context: &Context, key: &str) -> Result<Contents> {
    let prefix = if key.is_empty() { String::new() } else { format!("{key}/") };
    let mut files = Contents::new();
    for (path, file) in context.call().files.files.range(prefix.clone()..) {
        let Some(name) = path.strip_prefix(&prefix) else { break };
        if !is_left_out(Path::new(name)) && !name.starts_with("../") {
            let bytes = context.deployment.content(&file.digest)?;
            files.insert(name.into(), Content { bytes, is_executable: file.is_executable });
        }
    }
    Ok(files)
}

/// The files under `root` that are not `known`.
pub(super) fn walk(root: &Path, known: &Contents) -> Result<Contents> {
    let is_no_source = |path: &Path| {
        let is_ctls_or_pythons = ["state.db", "pyvenv.cfg"].iter().any(|mark| path.join(mark).exists());
        is_left_out(path.file_name().unwrap_or_default().as_ref()) || path.ends_with("ctl/key") || is_ctls_or_pythons
    };
    let mut walk = ignore::WalkBuilder::new(root);
    walk.standard_filters(false).follow_links(true).filter_entry(move |entry| !is_no_source(entry.path()));
    let (mut files, mut total) = (Contents::new(), 0);
    for entry in walk.build().flatten() {
        let name =
            entry.path().strip_prefix(root).ok().and_then(Path::to_str).filter(|name| !known.contains_key(*name));
        let Some((name, found)) = name.zip(entry.metadata().ok().filter(|found| found.is_file())) else { continue };
        total += found.len() as usize;
        if total > MAX_BYTES {
            return Err(Error::fatal(format!(
                "{} holds more than the limit of {} MiB",
                root.display(),
                MAX_BYTES >> 20
            ))
            .advise("give the source a folder of its own"));
        }
        let bytes = std::fs::read(entry.path()).map_err(cannot("read", entry.path()))?;
        if !is_plan_file(&bytes) {
            let is_executable = found.permissions().mode() & 0o100 != 0;
            files.insert(name.into(), Content { bytes: bytes.into(), is_executable });
        }
    }
    Ok(files)
}
