//! What the tests share.

pub mod cluster;
mod http;
pub mod reference;
mod sandbox;

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::{Duration, Instant};

pub use http::{Server, get};
pub use reference::{assert_all_handled, implementations};
pub use sandbox::{Ran, Running, Sandbox};

/// A variable that `tests/lab/lab env` sets. A test fails without its server.
#[track_caller]
pub fn lab(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: `tests/run` starts the lab"))
}

/// The seeds of a random test: its own, unless `CTL_TEST_SEEDS` is `FIRST..END`.
pub fn seeds(usual: std::ops::Range<u64>) -> std::ops::Range<u64> {
    let Ok(given) = std::env::var("CTL_TEST_SEEDS") else { return usual };
    let (first, end) = given.split_once("..").expect("CTL_TEST_SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

/// Waits for something that another process is bound to do.
#[track_caller]
pub fn eventually(what: &str, mut is_so: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !is_so() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A zombie is not alive: in a container nothing may reap it.
pub fn is_alive(process: impl ToString) -> bool {
    let listing =
        std::process::Command::new("ps").args(["-o", "stat=", "-p", process.to_string().trim()]).output().unwrap();
    listing.stdout.trim_ascii().first().is_some_and(|state| *state != b'Z')
}

pub fn sorted(mut lines: Vec<String>) -> Vec<String> {
    lines.sort();
    lines
}

pub fn write_program(path: &Path, script: &str) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, script).unwrap();
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
}

/// Takes programs off the sandbox's PATH, so that a machine's own, such as Docker, is never called. `bin` comes first on it.
pub fn hide_programs(sandbox: &mut Sandbox, hidden: &[&str]) {
    let mut folders = vec![sandbox.outside("bin")];
    for folder in std::env::split_paths(&std::env::var_os("PATH").unwrap()) {
        if hidden.iter().all(|name| !folder.join(name).exists()) {
            folders.push(folder);
            continue;
        }
        let copy = tempfile::tempdir_in(sandbox.outside("")).unwrap().keep();
        for entry in
            folder.read_dir().unwrap().flatten().filter(|entry| hidden.iter().all(|name| entry.file_name() != *name))
        {
            std::os::unix::fs::symlink(entry.path(), copy.join(entry.file_name())).unwrap();
        }
        folders.push(copy);
    }
    sandbox.set("PATH", std::env::join_paths(folders).unwrap());
}
