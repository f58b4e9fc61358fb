//! Where a blueprint's files come from. The caller supplies the I/O.

use std::path::{Component, Path, PathBuf};

use url::Url;

/// Type definitions that are compiled in. See `docs/back-ends.md` for their format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Definitions {
    /// What follows `plugin:` in an import.
    pub name: &'static str,
    pub text: &'static str,
}

pub const CORE_TYPES: Definitions = Definitions { name: "types", text: include_str!("core_types.yaml") };

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    File(PathBuf),
    Url(Url),
    Builtin(Definitions),
}

impl Location {
    /// Where `path` leads when this file names it.
    pub(super) fn join(&self, path: &str) -> Option<Location> {
        match self {
            Location::File(file) => Some(Location::File(normalized(&file.parent()?.join(path)))),
            Location::Url(url) => url.join(path).ok().map(Location::Url),
            Location::Builtin(_) => None,
        }
    }
}

impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Location::File(path) => path.display().fmt(f),
            Location::Url(url) => url.fmt(f),
            Location::Builtin(definitions) => write!(f, "built-in {}", definitions.name),
        }
    }
}

/// Removes `.` and `..` without asking the file system, so that one file has one name.
pub fn normalized(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if result.file_name().is_some() => drop(result.pop()),
            _ => result.push(part),
        }
    }
    result
}

pub trait Source {
    /// Reads a file, stopping soon after `yaml::MAX_FILE_BYTES`.
    fn read(&self, path: &Path) -> std::io::Result<Vec<u8>>;
    fn fetch(&self, url: &Url) -> Result<Vec<u8>, String>;
    fn is_file(&self, path: &Path) -> bool;
    /// The names in a folder, for suggestions.
    fn list(&self, folder: &Path) -> Vec<String>;
    /// Whether the user has pointed this URL elsewhere, which beats a built-in stand-in.
    fn is_mapped(&self, url: &Url) -> bool;
    /// The definitions of a plugin, or the core types under the name `types`.
    fn definitions(&self, name: &str) -> Option<Location>;
    /// The main file of the blueprint that was registered as `id`.
    fn registered(&self, id: &str) -> Result<PathBuf, String>;
}

/// Suggests a neighbour of a file that does not exist.
pub(super) fn near_file(source: &dyn Source, path: &Path) -> Option<String> {
    let neighbours = source.list(path.parent()?);
    let near = super::nearest(path.file_name()?.to_str()?, neighbours.iter().map(String::as_str))?;
    Some(format!("did you mean `{near}`?"))
}
