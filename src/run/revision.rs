//! Copies a blueprint's folder into a revision, so that uninstall runs what was installed.

use std::collections::HashSet;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::archive::{Content, Contents};
use super::{Origin, Result};
use crate::blueprint::names::NAMESPACE_DELIMITER;
use crate::blueprint::{Diagnostic, Implementation, Report, normalized};
use crate::engine::OpenDeployment;
use crate::state::{FileEntry, Revision, is_plan_file};
use crate::topology::Topology;
use crate::yaml::Node;

/// Past either of these, only the files that the blueprint names are copied.
const MAX_BYTES: u64 = 32 << 20;
const MAX_FILES: usize = 5000;

/// `read` are the files on disk that the blueprint was parsed from.
pub(super) fn take(
    deployment: &OpenDeployment,
    origin: &Origin,
    topology: Topology,
    read: &[PathBuf],
    report: &mut Report,
) -> Result<Revision> {
    let (mut contents, folder, main_file) = match &origin.contents {
        Some(contents) => {
            (Contents::clone(contents), origin.folder.clone(), origin.main.to_string_lossy().into_owned())
        }
        None => {
            let folder = origin.path.parent().unwrap_or(Path::new("/"));
            let written_folder = origin.main.parent().unwrap_or(Path::new(""));
            let imports = read.iter().map(|path| relative_to(written_folder, path));
            let named = named_paths(&topology).into_iter().map(|path| normalized(Path::new(path)));
            let all = files_to_copy(folder, report);
            let paths: HashSet<_> = all.into_iter().chain(imports).chain(named).collect();
            (
                read_all(folder, paths),
                Some(folder.into()),
                origin.path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            )
        }
    };
    for (namespace, folder) in &topology.blueprint.mounts {
        let all = files_to_copy(folder, report);
        contents.extend(
            read_all(folder, all)
                .into_iter()
                .map(|(path, content)| (format!("{namespace}{NAMESPACE_DELIMITER}{path}"), content)),
        );
    }
    let keep = |(path, content): (String, Content)| {
        Ok((path, FileEntry { digest: deployment.keep(content.bytes)?, is_executable: content.is_executable }))
    };
    Ok(Revision { topology, files: contents.into_iter().map(keep).collect::<Result<_>>()?, main_file, folder })
}

/// The folder's files that are not ignored. If they are too many or too large there are none, and `report` says so.
fn files_to_copy(folder: &Path, report: &mut Report) -> Vec<PathBuf> {
    walk(folder).unwrap_or_else(|| {
        let (folder, mebibytes) = (folder.display(), MAX_BYTES >> 20);
        let message = format!("{folder} has over {MAX_FILES} files or {mebibytes} MiB, so ctl stores only those that the blueprint names or its steps read");
        report.add(Diagnostic::warning(message).help("list in `.ctlignore` what the blueprint does not need"));
        Vec::new()
    })
}

fn read_all(folder: &Path, paths: impl IntoIterator<Item = PathBuf>) -> Contents {
    paths.into_iter().filter_map(|path| Some((path.to_str()?.to_string(), content(&folder.join(&path))?))).collect()
}

fn content(path: &Path) -> Option<Content> {
    let metadata = path.metadata().ok().filter(|file| file.is_file() && file.len() <= MAX_BYTES)?;
    let bytes = std::fs::read(path).ok().filter(|bytes| !is_plan_file(bytes))?;
    Some(Content { bytes: bytes.into(), is_executable: metadata.permissions().mode() & 0o100 != 0 })
}

/// How `folder` reaches `path`, both being from the working directory.
pub(super) fn relative_to(folder: &Path, path: &Path) -> PathBuf {
    let full = |path: &Path| normalized(&std::env::current_dir().unwrap_or_default().join(path));
    let (folder, path) = (full(folder), full(path));
    let shared = folder.components().zip(path.components()).take_while(|(a, b)| a == b).count();
    let up = folder.components().skip(shared).map(|_| std::path::Component::ParentDir);
    up.chain(path.components().skip(shared)).collect()
}

/// The folder's files that are not ignored, or `None` if they are too many or too large.
fn walk(folder: &Path) -> Option<Vec<PathBuf>> {
    // A state folder or a key beside the blueprint must not end up inside the state, nor Terraform's providers.
    let is_own = |path: &Path| {
        path.ends_with(".git")
            || path.ends_with(".terraform")
            || path.ends_with("ctl/key")
            || path.is_dir() && path.join("state.db").exists()
    };
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.standard_filters(false)
        .git_ignore(true)
        .require_git(false)
        .add_custom_ignore_filename(".ctlignore")
        .follow_links(true);
    walk.filter_entry(move |entry| !is_own(entry.path()));
    let (mut paths, mut bytes) = (Vec::new(), 0);
    for (seen, entry) in walk.build().flatten().enumerate() {
        if let Some(file) = entry.metadata().ok().filter(|found| found.is_file()) {
            bytes += file.len();
            paths.extend(entry.path().strip_prefix(folder).map(PathBuf::from));
        }
        if bytes > MAX_BYTES || seen > MAX_FILES {
            return None;
        }
    }
    Some(paths)
}

/// Scripts, and any text in the blueprint that could be the relative path of a file.
fn named_paths(topology: &Topology) -> HashSet<&str> {
    fn collect<'a>(node: &'a Node, found: &mut HashSet<&'a str>) {
        let is_path = |text: &&str| {
            text.len() < 256 && text.contains(['.', '/']) && !text.starts_with('/') && !text.contains(['\n', ':'])
        };
        found.extend(node.as_str().filter(is_path));
        node.entries().values().chain(node.items()).for_each(|child| collect(child, found));
    }
    fn script(implementation: &Implementation) -> Option<&str> {
        match implementation {
            Implementation::Script(path) => Some(path),
            _ => None,
        }
    }
    let mut found: HashSet<_> =
        topology.blueprint.workflows.values().filter_map(|workflow| script(&workflow.implementation)).collect();
    for template in topology.blueprint.nodes.values().filter(|template| template.all_operations().next().is_some()) {
        collect(&template.properties, &mut found);
        for (_, operation) in template.all_operations() {
            found.extend(script(&operation.implementation));
            collect(&operation.inputs, &mut found);
        }
    }
    found
}
