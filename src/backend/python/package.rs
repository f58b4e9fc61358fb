//! A plugin's own source: a folder, an archive, a wheel or a wagon.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::sdk::files::{self, cannot};
use crate::sdk::source::{self, Content, Contents};
use crate::sdk::{Error, Result};
use crate::state::{Digest, package_key};

pub const BUILD_FILES: [&str; 2] = ["setup.py", "pyproject.toml"];
const WAGON_FILE: &str = "package.json";
/// The folder that a package is unpacked into, by which it is told from what `install_arguments` install with it.
pub const UNPACKED: &str = "ctl-plugin";
/// What a folder is kept as.
const PACKED: &str = "folder.tar";

/// One file that holds all of it.
pub struct Package {
    pub file_name: String,
    pub bytes: Vec<u8>,
}

/// A package on disk. A build writes into its source, so this is always a copy.
pub struct Unpacked {
    /// What the installer is given.
    pub target: PathBuf,
    /// A wagon's libraries.
    pub wheels: Option<PathBuf>,
    /// It says how it is built, and so cannot be left to the `setuptools` that is at hand.
    pub has_own_builder: bool,
    _folder: tempfile::TempDir,
}

impl Package {
    /// Leaves out what building and running leave behind, so that the same code has the same digest.
    pub fn of_files(mut files: Contents) -> Result<Package> {
        let is_left_behind = |part: &str| part == "__pycache__" || part.ends_with(".egg-info");
        files.retain(|path, _| !path.starts_with("build/") && !path.split('/').any(is_left_behind));
        Ok(Package { file_name: PACKED.into(), bytes: source::pack(&files)? })
    }

    pub fn read(path: &Path) -> Result<Package> {
        if !path.is_dir() {
            let file_name = path.file_name().unwrap_or_default().to_string_lossy().into();
            return Ok(Package { file_name, bytes: std::fs::read(path).map_err(cannot("read", path))? });
        }
        if !BUILD_FILES.iter().chain(&[WAGON_FILE]).any(|name| path.join(name).is_file()) {
            return Err(not_a_package(&path.display().to_string()));
        }
        let mut walk = ignore::WalkBuilder::new(path);
        walk.standard_filters(false).git_ignore(true).require_git(false).follow_links(true);
        walk.filter_entry(|entry| entry.file_name() != ".git" && !entry.path().join("pyvenv.cfg").exists());
        let mut found = Contents::new();
        for entry in walk.build().flatten() {
            let Some(file) = entry.metadata().ok().filter(|file| file.is_file()) else { continue };
            let bytes = std::fs::read(entry.path()).map_err(cannot("read", entry.path()))?;
            let name = entry.path().strip_prefix(path).unwrap_or(entry.path()).to_string_lossy().into_owned();
            found.insert(name, Content { bytes: bytes.into(), is_executable: file.permissions().mode() & 0o100 != 0 });
        }
        Package::of_files(found)
    }

    pub fn downloaded(url: &str, bytes: Vec<u8>) -> Package {
        let name = url.split(['?', '#']).next().unwrap_or_default().rsplit('/').next().unwrap_or_default();
        Package { file_name: name.into(), bytes }
    }

    pub fn digest(&self) -> String {
        Digest::of(&self.bytes).to_string()
    }

    /// Without an archive's top folder.
    pub fn files(&self) -> Result<Contents> {
        let unreadable = |error| Error::fatal(format!("cannot read the archive `{}`", self.file_name)).because(error);
        let files = source::unpack(&self.bytes).map_err(unreadable)?;
        Ok(source::without_top_folder(files.ok_or_else(|| not_a_package(&self.file_name))?))
    }

    pub fn unpack(&self) -> Result<Unpacked> {
        let folder = tempfile::tempdir().map_err(cannot("make a folder in", &std::env::temp_dir()))?;
        let root = folder.path().join(UNPACKED);
        if self.file_name.ends_with(".whl") {
            let target = root.join(&self.file_name);
            files::write(&target, &self.bytes, files::PRIVATE)?;
            return Ok(Unpacked { target, wheels: None, has_own_builder: false, _folder: folder });
        }
        let files = self.files()?;
        for (path, content) in &files {
            if let Some(path) = source::inner_path(path) {
                source::lay(&root.join(path), content)?;
            }
        }
        if let Some(wheel) = own_wheel_of_wagon(&files)? {
            return Ok(Unpacked {
                target: root.join(wheel),
                wheels: Some(root.join("wheels")),
                has_own_builder: false,
                _folder: folder,
            });
        }
        if !BUILD_FILES.iter().any(|name| files.contains_key(*name)) {
            return Err(not_a_package(&self.file_name));
        }
        let settings = files.get("pyproject.toml").map(|file| String::from_utf8_lossy(&file.bytes));
        let has_own_builder = settings.is_some_and(|text| text.contains("[build-system]"));
        Ok(Unpacked { target: root, wheels: None, has_own_builder, _folder: folder })
    }
}

pub fn not_a_package(name: &str) -> Error {
    Error::fatal(format!("`{name}` is no Python package"))
        .because("it is no wheel or wagon, and has no `setup.py` or `pyproject.toml`")
}

/// `None` if the files are no wagon's.
fn own_wheel_of_wagon(files: &Contents) -> Result<Option<&str>> {
    #[derive(Deserialize)]
    struct Description {
        package_name: String,
    }
    let wheels =
        || files.keys().filter_map(|path| Some((path.as_str(), path.strip_prefix("wheels/")?.split('-').next()?)));
    let Some(file) = files.get(WAGON_FILE).filter(|_| wheels().next().is_some()) else { return Ok(None) };
    let unreadable = |error| Error::fatal(format!("cannot read the wagon's `{WAGON_FILE}`")).because(error);
    let Description { package_name } = serde_json::from_slice(&file.bytes).map_err(unreadable)?;
    let own = wheels().find(|(_, name)| package_key(name) == package_key(&package_name));
    own.map(|(path, _)| Some(path)).ok_or_else(|| Error::fatal(format!("the wagon has no wheel of `{package_name}`")))
}
