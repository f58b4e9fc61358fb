//! What is in a local chart, whenever and wherever it was packaged.

use std::io::Read;
use std::path::Path;

use serde::Deserialize;

use crate::blueprint::normalized;
use crate::engine::{BlueprintFile, Context};
use crate::sdk::Result;
use crate::state::Digest;

/// Charts of `apiVersion: v1` keep their dependencies in the second.
const LISTS: [&str; 2] = ["Chart.yaml", "requirements.yaml"];
const LOCKS: [&str; 2] = ["Chart.lock", "requirements.lock"];
const MOST_BYTES: u64 = 128 << 20;
const DEEPEST: usize = 8;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Metadata {
    pub name: String,
    dependencies: Option<Vec<Dependency>>,
}

#[derive(Deserialize)]
struct Dependency {
    repository: Option<String>,
}

/// One of the blueprint's folders that a chart depends on.
pub struct Sibling {
    /// From the chart's own folder.
    pub path: String,
    pub files: Vec<BlueprintFile>,
}

pub fn metadata(files: &[BlueprintFile]) -> impl Iterator<Item = Metadata> {
    files.iter().filter(|file| LISTS.contains(&file.path.as_str())).flat_map(|file| serde_yaml::from_slice(&file.bytes))
}

/// The `repository` of each dependency.
pub fn repositories(files: &[BlueprintFile]) -> Vec<String> {
    metadata(files).flat_map(|found| found.dependencies.unwrap_or_default()).filter_map(|one| one.repository).collect()
}

/// The folders outside the chart at `root` that it names by `file://`, and those that they name.
pub async fn siblings(context: &Context, root: &str, files: &[BlueprintFile]) -> Result<Vec<Sibling>> {
    let named = |from: &str, files: &[BlueprintFile]| -> Vec<String> {
        let paths =
            repositories(files).into_iter().filter_map(|url| Some(Path::new(from).join(url.strip_prefix("file://")?)));
        let outside = paths.map(|path| normalized(&path)).filter(|path| path.starts_with(".."));
        outside.map(|path| path.to_string_lossy().into_owned()).collect()
    };
    let (mut found, mut due) = (Vec::<Sibling>::new(), named("", files));
    while let Some(path) = due.pop() {
        if found.iter().all(|known| known.path != path) {
            let files = context.folder(&normalized(&Path::new(root).join(&path)).to_string_lossy()).await?;
            due.extend(named(&path, &files));
            found.push(Sibling { path, files });
        }
    }
    Ok(found)
}

/// As `Digest::of`, but an archive counts by its files, and a lock file without its time.
pub fn digest(path: &str, bytes: &[u8]) -> Digest {
    digest_within(path, bytes, 0)
}

fn digest_within(path: &str, bytes: &[u8], depth: usize) -> Digest {
    if LOCKS.iter().any(|name| Path::new(path).ends_with(name)) {
        let text = String::from_utf8_lossy(bytes);
        return Digest::of(text.lines().filter(|line| !line.starts_with("generated:")).collect::<String>().as_bytes());
    }
    let is_archive = depth < DEEPEST && [".tgz", ".tar.gz"].iter().any(|end| path.ends_with(end));
    let listing = if is_archive { listing(bytes, depth).ok() } else { None };
    Digest::of(listing.as_ref().map_or(bytes, |listing| listing.as_bytes()))
}

fn listing(archive: &[u8], depth: usize) -> std::io::Result<String> {
    let mut lines = Vec::new();
    for entry in tar::Archive::new(flate2::read::GzDecoder::new(archive).take(MOST_BYTES)).entries()? {
        let (mut entry, mut bytes) = (entry?, Vec::new());
        let path = entry.path()?.to_string_lossy().into_owned();
        entry.read_to_end(&mut bytes)?;
        lines.push(format!("{path}\0{}\n", digest_within(&path, &bytes, depth + 1)));
    }
    lines.sort();
    Ok(lines.concat())
}
