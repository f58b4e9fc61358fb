//! What back ends take from the user's own environment.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::state::xdg_folder;

/// An environment variable that is set and not empty.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Puts the home folder in place of a leading `~`.
pub fn expand_home(path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    path.strip_prefix("~").ok().zip(std::env::home_dir()).map_or_else(|| path.into(), |(rest, home)| home.join(rest))
}

pub(crate) fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// The full path of the first program of that name on `PATH`.
pub(crate) fn find_program(name: &str) -> Option<PathBuf> {
    let folders = std::env::var_os("PATH")?;
    let found = std::env::split_paths(&folders).map(|folder| folder.join(name)).find(|path| is_program(path));
    std::path::absolute(found?).ok()
}

/// This machine's system and processor, as Go's programs name their releases.
pub(crate) fn go_platform() -> [&'static str; 2] {
    [std::env::consts::OS, std::env::consts::ARCH].map(|name| match name {
        "macos" => "darwin",
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        same => same,
    })
}

pub fn is_on_path(program: &str) -> bool {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(program).is_file())
}

/// Linux adds a suffix to the path once the binary has been replaced, as by an upgrade during `--watch`.
pub(crate) fn own_program() -> std::io::Result<PathBuf> {
    let path = std::env::current_exe()?;
    Ok(path.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map_or_else(|| path.clone(), PathBuf::from))
}

/// ctl's folder for what may be deleted at any time.
pub(crate) fn cache_folder() -> PathBuf {
    xdg_folder("XDG_CACHE_HOME", ".cache")
}

/// ctl's folder for what programs write and expect to find again.
pub(crate) fn data_folder() -> PathBuf {
    xdg_folder("XDG_DATA_HOME", ".local/share")
}
