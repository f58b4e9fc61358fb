//! Where the key comes from: a variable, or a file that is kept apart from the state.

use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use super::{Digest, Error, Result};

/// How the variables begin that stand in for stored secrets.
pub(crate) const SECRET_VARIABLE: &str = "CTL_SECRET_";

/// Whether an environment variable holds a key to the state, or a secret.
pub(crate) fn is_own_secret_variable(name: &str) -> bool {
    name.starts_with(SECRET_VARIABLE) || ["CTL_KEY", "CTL_NEW_KEY"].contains(&name)
}

/// Where the key that seals the state comes from.
#[derive(Clone)]
pub enum KeySource {
    /// The value of `CTL_KEY`.
    Text(String),
    /// Made on first use. Its contents work as `CTL_KEY` too.
    File(PathBuf),
    /// A shared store, with no `CTL_KEY`: a key that only one machine has would lock the others out.
    Missing,
}

impl std::fmt::Display for KeySource {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            KeySource::Text(_) | KeySource::Missing => f.write_str("CTL_KEY"),
            KeySource::File(path) => path.display().fmt(f),
        }
    }
}

impl KeySource {
    /// For a store that has sealed nothing yet.
    pub(super) fn read_or_create(&self) -> Result<String> {
        if let KeySource::File(path) = self
            && !path.exists()
        {
            write(path, Digest::random().as_str(), false)?;
        }
        self.read()
    }

    fn read(&self) -> Result<String> {
        let unreadable = |cause: &dyn std::fmt::Display| {
            Error::Key(format!(
                "cannot read the key of the state from {self}: {cause}; restore that file, or set CTL_KEY to its contents"
            ))
        };
        match self {
            KeySource::Text(text) => Ok(text.trim().into()),
            KeySource::File(path) => match std::fs::read_to_string(path).map_err(|error| unreadable(&error))?.trim() {
                "" => Err(unreadable(&"it is empty")),
                key => Ok(key.into()),
            },
            KeySource::Missing => Err(Error::Key(
                "state on PostgreSQL needs a key: set CTL_KEY, to the same text for everyone who shares it".into(),
            )),
        }
    }

    /// The key, and those that its file held before: other stores and older backups may still use one.
    pub(super) fn candidates(&self) -> Result<Vec<String>> {
        let retired = match self {
            KeySource::File(path) => std::fs::read_to_string(retired_keys(path)).unwrap_or_default(),
            _ => String::new(),
        };
        Ok([self.read()?].into_iter().chain(retired.lines().map(String::from)).collect())
    }

    /// Puts a random key in the file, having first added the old one to the retired.
    pub(super) fn renew(path: &Path) -> Result<String> {
        write(&retired_keys(path), &KeySource::File(path.into()).candidates()?.join("\n"), true)?;
        let key = Digest::random().to_string();
        write(path, &key, true).map(|()| key)
    }
}

fn retired_keys(key_file: &Path) -> PathBuf {
    key_file.with_added_extension("old")
}

fn write(path: &Path, text: &str, replaces: bool) -> Result<()> {
    let folder = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path));
    folder.and_then(|()| write_private(path, format!("{text}\n").as_bytes(), replaces)).map_err(|error| {
        Error::Key(format!("cannot write the key file {}: {error}; set CTL_KEY to do without one", path.display()))
    })
}

/// As `write_private`, but a pipe, a device or a link is written through: renaming over it would replace it.
pub(super) fn write_over(path: &Path, bytes: &[u8]) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if !found.is_file() => std::fs::write(path, bytes),
        _ => write_private(path, bytes, true),
    }
}

/// The file appears whole and durable, or not at all. Unless it `replaces`, the first of two racing writers wins.
pub(super) fn write_private(path: &Path, bytes: &[u8], replaces: bool) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().unwrap_or(&path);
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    match if replaces { file.persist(&path) } else { file.persist_noclobber(&path) } {
        Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => Err(failure.error),
        _ => std::fs::File::open(folder)?.sync_all(),
    }
}
