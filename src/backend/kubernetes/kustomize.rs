//! Builds a kustomization with the user's `kustomize` or `kubectl`. It runs on a copy of the files that the
//! kustomization names, so that those are stored, compared and watched like any manifest.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Mutex;

use serde_json::Value;

use super::paths::{joined, read};
use crate::blueprint::normalized;
use crate::engine::{Context, lock};
use crate::sdk::environment::is_on_path;
use crate::sdk::json::{items_at, text_at};
use crate::sdk::kustomization::{NAMES, named_paths};
use crate::sdk::process::Process;
use crate::sdk::{Error, Result};
use crate::state::Digest;
use crate::topology::Values;

/// What each set of files has been built to in this run.
#[derive(Default)]
struct Built(Mutex<HashMap<Digest, String>>);

pub(super) fn is_kustomization(path: &str) -> bool {
    NAMES.iter().any(|name| Path::new(path).ends_with(name))
}

fn file_in(context: &Context, folder: &str) -> Option<String> {
    NAMES.iter().map(|name| joined(folder, name)).find(|path| context.has_file(path))
}

/// The folder of the kustomization that `path` is, or holds.
pub(super) fn folder_at(context: &Context, path: &str) -> Option<String> {
    if is_kustomization(path) && context.has_file(path) {
        return Some(joined(path, "..")).map(|folder| if folder.is_empty() { ".".into() } else { folder });
    }
    file_in(context, path).map(|_| path.into())
}

/// The program, and its command that builds.
pub(super) fn program() -> Result<(&'static str, &'static str)> {
    let found = [("kustomize", "build"), ("kubectl", "kustomize")].into_iter().find(|(program, _)| is_on_path(program));
    found.ok_or_else(|| Error::fatal("a kustomization needs `kustomize` or `kubectl`, and neither is on PATH"))
}

/// Every file of the blueprint that the kustomization needs, by its path.
async fn gather(context: &Context, folder: &str, variables: Option<&Values>) -> Result<BTreeMap<String, Vec<u8>>> {
    let mut files = BTreeMap::new();
    let mut pending = Vec::from_iter(file_in(context, folder));
    while let Some(path) = pending.pop() {
        if files.contains_key(&path) {
            continue;
        }
        let is_yaml = is_kustomization(&path) || [".yaml", ".yml"].iter().any(|ending| path.ends_with(ending));
        if !is_yaml {
            files.insert(path.clone(), context.file(&path).await?.to_vec());
            continue;
        }
        let (_, text) = read(context, &path, variables).await?;
        let folder = joined(&path, "..");
        // kustomize itself says what is wrong with a file that cannot be read.
        for document in crate::yaml::parse_values(&text).unwrap_or_default() {
            if !is_kustomization(&path) && text_at(&document, "/apiVersion") != "builtin" {
                continue;
            }
            for named in named_paths(&document).into_iter().chain(paths_of_plugin(&document)) {
                let named = joined(&folder, named);
                // What is not here may be remote. Asking for it has it watched, in case it is only yet to be written.
                pending
                    .extend(file_in(context, &named).or_else(|| context.require_file(&named).is_ok().then_some(named)));
            }
        }
        files.insert(path, text.into_bytes());
    }
    Ok(files)
}

/// Those in the settings of one of kustomize's own transformers or generators.
fn paths_of_plugin(settings: &Value) -> impl Iterator<Item = &str> {
    let listed = ["/paths", "/files", "/envs"].into_iter().flat_map(|list| items_at(settings, list));
    listed.chain([&settings["path"]]).filter_map(|path| path.as_str()?.rsplit('=').next())
}

pub(super) async fn build(context: &Context, folder: &str, variables: Option<&Values>) -> Result<String> {
    let files = gather(context, folder, variables).await?;
    let listing: String = files.iter().map(|(path, bytes)| format!("{path}\0{}\n", Digest::of(bytes))).collect();
    let key = Digest::of(format!("{folder}\0{listing}").as_bytes());
    if let Some(text) = lock(&context.cache::<Built>().0).get(&key) {
        return Ok(text.clone());
    }
    let unwritable = |error| Error::fatal(format!("cannot copy `{folder}` to a temporary folder")).because(error);
    let copy = tempfile::tempdir_in(context.temporary_folder().await?).map_err(unwritable)?;
    // Deep enough that each `..` stays within the copy.
    let depth = files.keys().map(|path| path.matches("../").count()).max().unwrap_or(0);
    let root = copy.path().join("_/".repeat(depth));
    let within = |path: &str| normalized(&root.join(path.trim_start_matches('/')));
    for (path, bytes) in &files {
        let path = within(path);
        std::fs::create_dir_all(path.parent().unwrap_or(&root))
            .and_then(|()| std::fs::write(&path, bytes))
            .map_err(unwritable)?;
    }
    let (program, command) = program()?;
    let output = Process::new(program).args([command.as_ref(), within(folder).as_path()]).output().await?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr).replace(&format!("{}/", normalized(&root).display()), "");
        let why = said.trim().trim_start_matches("Error: ").trim_start_matches("error: ");
        return Err(Error::fatal(format!("`{program} {command} {folder}` failed")).because(why).at_word(folder));
    }
    let text = String::from_utf8_lossy(&output.stdout).into_owned();
    lock(&context.cache::<Built>().0).insert(key, text.clone());
    Ok(text)
}
