//! Finds the manifests, kustomizations, charts and Dockerfiles of a project, for `init --from`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::blueprint::{normalized, quoted};
use crate::cli::app::working_directory;
use crate::run::{Error, Result};
use crate::sdk::json::text_at;
use crate::sdk::kustomization;
use crate::yaml;

/// They hold other people's files.
const VENDORED: [&str; 4] = ["node_modules", "vendor", "target", "site-packages"];
const MANIFEST_ENDINGS: [&str; 3] = ["yaml", "yml", "json"];
/// A larger file is data, and no manifest.
const LARGEST_MANIFEST: u64 = 8 << 20;

/// Each path is from the working directory, which is the empty path.
#[derive(Default)]
pub struct Found {
    pub dockerfiles: BTreeSet<PathBuf>,
    pub charts: BTreeSet<PathBuf>,
    pub kustomizations: BTreeSet<PathBuf>,
    pub manifests: BTreeSet<PathBuf>,
    /// The YAML and JSON files that are no manifests.
    pub others: BTreeSet<PathBuf>,
    /// The folders that were searched whole.
    pub folders: BTreeSet<PathBuf>,
    pub remarks: Vec<String>,
}

pub fn text_of(path: &Path) -> String {
    std::fs::read(path).ok().and_then(|bytes| yaml::decode(&bytes)).unwrap_or_default()
}

pub fn documents(path: &Path) -> Vec<Value> {
    yaml::parse_values(&text_of(path)).unwrap_or_default().into_iter().filter(|document| !document.is_null()).collect()
}

/// As it is given to the system.
fn on_disk(path: &Path) -> PathBuf {
    Path::new(".").join(path)
}

fn kustomization_in(folder: &Path) -> Option<PathBuf> {
    kustomization::NAMES.iter().map(|name| folder.join(name)).find(|file| file.is_file())
}

/// All that a kustomization reads, with its bases.
pub fn sources_of(folder: &Path) -> BTreeSet<PathBuf> {
    let (mut all, mut pending) = (BTreeSet::new(), vec![folder.to_path_buf()]);
    while let Some(next) = pending.pop() {
        for document in kustomization_in(&next).iter().flat_map(|file| documents(file)) {
            let named = kustomization::named_paths(&document).into_iter().map(|path| normalized(&next.join(path)));
            pending.extend(named.filter(|path| all.insert(path.clone())));
        }
    }
    all
}

/// `Dockerfile.dev` gives `dev`, and `Dockerfile` nothing. `None` for any other file.
pub fn dockerfile_variant(path: &Path) -> Option<&str> {
    let name = path.file_name()?.to_str().filter(|name| !name.ends_with(".dockerignore"))?;
    ["Dockerfile", "Containerfile"].iter().find_map(|usual| match name.strip_prefix(usual) {
        Some(rest) => rest.strip_prefix('.').or(rest.is_empty().then_some("")),
        None => name.strip_suffix(usual)?.strip_suffix('.'),
    })
}

fn is_object(document: &Value) -> bool {
    let is_named = document["metadata"]["name"].is_string() || text_at(document, "/kind").ends_with("List");
    // Such as a configuration of kind, k3d or Skaffold, which no cluster takes.
    let is_of_a_tool = ["kind.x-k8s.io/", "k3d.io/", "skaffold/", "kustomize.config.k8s.io/", "backstage.io/"]
        .iter()
        .any(|group| text_at(document, "/apiVersion").starts_with(group));
    document["apiVersion"].is_string() && document["kind"].is_string() && is_named && !is_of_a_tool
}

impl Found {
    pub fn at(paths: &[PathBuf]) -> Result<Found> {
        let mut found = Found::default();
        for given in paths {
            let unreadable = |error| Error::refused(format!("cannot read `{}`: {error}", given.display()));
            let full = given.canonicalize().map_err(unreadable)?;
            let path = full.strip_prefix(working_directory()).map_err(|_| {
                Error::refused(format!(
                    "`{}` is outside this folder, and a blueprint reads only what is beside it",
                    given.display()
                ))
            })?;
            let is_marker = path
                .file_name()
                .is_some_and(|name| name == "Chart.yaml" || kustomization::NAMES.iter().any(|known| name == *known));
            match path.parent() {
                Some(folder) if is_marker => found.search(folder).map_err(unreadable)?,
                _ if full.is_dir() => found.search(path).map_err(unreadable)?,
                _ if path.extension().is_some_and(|ending| ending == "tgz") => _ = found.charts.insert(path.into()),
                _ if found.take_file(path) => {}
                _ => {
                    return Err(Error::refused(format!(
                        "`{}` is no manifest, kustomization, chart or Dockerfile",
                        given.display()
                    )));
                }
            }
        }
        found.keep_only_overlays();
        if [&found.dockerfiles, &found.charts, &found.kustomizations, &found.manifests]
            .iter()
            .all(|paths| paths.is_empty())
        {
            let paths = quoted(paths.iter().map(|path| path.display()));
            return Err(Error::refused(format!("there is no manifest, kustomization, chart or Dockerfile in {paths}")));
        }
        Ok(found)
    }

    fn search(&mut self, folder: &Path) -> std::io::Result<()> {
        if folder.join("Chart.yaml").is_file() {
            self.charts.insert(folder.into());
            return Ok(());
        }
        self.kustomizations.extend(kustomization_in(folder).map(|_| folder.into()));
        self.folders.insert(folder.into());
        for entry in std::fs::read_dir(on_disk(folder))? {
            let entry = entry?;
            let (name, path) = (entry.file_name(), folder.join(entry.file_name()));
            match name.to_str().filter(|name| !name.starts_with('.')) {
                None => {}
                Some(name) if VENDORED.contains(&name) => _ = self.others.insert(path),
                Some(_) if entry.file_type()?.is_dir() => self.search(&path)?,
                Some(_) => _ = self.take_file(&path),
            }
        }
        Ok(())
    }

    /// Tells whether it is of any use.
    fn take_file(&mut self, path: &Path) -> bool {
        if dockerfile_variant(path).is_some() {
            self.dockerfiles.insert(path.into());
            return true;
        }
        if !path.extension().is_some_and(|ending| MANIFEST_ENDINGS.iter().any(|known| ending == *known)) {
            return false;
        }
        let is_small = path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() <= LARGEST_MANIFEST);
        let documents = if is_small { documents(path) } else { Vec::new() };
        let is_manifest = !documents.is_empty() && documents.iter().all(is_object);
        if is_small && documents.is_empty() && text_of(path).lines().any(|line| line.starts_with("apiVersion:")) {
            self.remarks.push(format!("`{}` is left out, since it cannot be read as YAML", path.display()));
        }
        if is_manifest { &mut self.manifests } else { &mut self.others }.insert(path.into());
        is_manifest
    }

    /// What a kustomization reads is not sent by itself. Of overlays on one base, which name the same objects, one stays.
    fn keep_only_overlays(&mut self) {
        let all: Vec<_> =
            std::mem::take(&mut self.kustomizations).into_iter().map(|folder| (sources_of(&folder), folder)).collect();
        let is_read = |path: &PathBuf| {
            all.iter()
                .any(|(sources, folder)| sources.contains(path) || path.parent() == Some(folder) && path.is_file())
        };
        self.others.extend(self.manifests.extract_if(.., is_read));
        let mut overlays: Vec<_> = all.iter().filter(|(_, folder)| !is_read(folder)).collect();
        overlays.sort_by_key(|(_, folder)| !["dev", "development", "local"].iter().any(|name| folder.ends_with(name)));
        let mut used = BTreeSet::new();
        for (sources, folder) in overlays {
            if used.is_disjoint(sources) {
                used.extend(sources.iter().cloned());
                self.kustomizations.insert(folder.clone());
            } else {
                self.remarks
                    .push(format!("`{}` is left out, since another overlay has the same base", folder.display()));
            }
        }
    }
}
