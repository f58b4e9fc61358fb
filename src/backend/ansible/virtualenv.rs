//! What ctl installs for Ansible. Each folder is named by its contents, so deployments share it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::program::Needs;
use crate::engine::{Context, Level};
use crate::sdk::cache::{self, package_name};
use crate::sdk::environment::find_program;
use crate::sdk::process::Process;
use crate::sdk::{Error, Result};

pub const DEFAULT: &str = "ansible==4.10.0";
/// The last Python that the default runs on.
const NEWEST_FOR_DEFAULT: [u32; 2] = [3, 11];
const PRINT_VERSION: &str = "import sys; print(*sys.version_info[:2])";
const PRINT_MISSING: &str = "
import importlib.metadata, sys
for name in sys.argv[1:]:
    try: importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError: print(name)";

async fn run(context: &Context, doing: &str, process: Process) -> Result<String> {
    cache::run(context.cancelled(), doing, process).await
}

/// The cache's folder for `contents`, which `fill` makes unless it is whole.
async fn cached(context: &Context, contents: Value, fill: impl AsyncFnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let entry = cache::Entry::new("ansible", contents);
    let lock_file = entry.lock_file();
    entry
        .fill(context.lock_file(&lock_file, "another step that installs the same for Ansible"), fill(&entry.folder))
        .await
}

/// Gives the virtual environment.
pub async fn build(context: &Context, python: &Path, needs: &Needs) -> Result<PathBuf> {
    let version = run(context, "run python3", Process::tethered(python).args(["-c", PRINT_VERSION])).await?;
    let version: Vec<u32> = version.split_whitespace().flat_map(str::parse).collect();
    let mut requirements = needs.extra_packages.clone();
    let is_ansible = |one: &String| {
        ["ansible", "ansible-core", "ansible-base"].contains(&&*package_name(one).to_lowercase().replace('_', "-"))
    };
    if !requirements.iter().any(is_ansible) {
        requirements.push(match needs.installation_source.as_deref().unwrap_or(DEFAULT) {
            DEFAULT if version[..] > NEWEST_FOR_DEFAULT[..] => "ansible".into(),
            source => source.into(),
        });
    }
    let listed = requirements.join(", ");
    let fill = async |folder: &Path| {
        context.log(Level::Info, format!("installing {listed} in {}", folder.display()));
        run(context, "make a virtual environment", Process::tethered(python).args(["-m", "venv"]).args([folder]))
            .await?;
        let pip = Process::tethered(folder.join("bin/python")).args([
            "-m",
            "pip",
            "install",
            "--quiet",
            "--disable-pip-version-check",
            "--",
        ]);
        run(context, &format!("install {listed}"), pip.args(&requirements)).await.map(drop)
    };
    cached(context, json!({"python": version, "packages": requirements}), fill).await
}

/// Gives a folder with `collections` and `roles` in it, if any are needed.
pub async fn fetch_from_galaxy(context: &Context, program: &Path, needs: &Needs) -> Result<Option<PathBuf>> {
    const NAME: &str = "ansible-galaxy";
    let wanted = [("collection", &needs.galaxy_collections), ("role", &needs.roles)];
    if wanted.iter().all(|(_, names)| names.is_empty()) {
        return Ok(None);
    }
    let fill = async |folder: &Path| {
        let galaxy = Some(program.with_file_name(NAME)).filter(|path| path.is_file()).or_else(|| find_program(NAME));
        let galaxy =
            galaxy.ok_or_else(|| Error::fatal(format!("there is no `{NAME}` beside {}", program.display())))?;
        for (kind, names) in wanted.into_iter().filter(|(_, names)| !names.is_empty()) {
            let (place, listed) = (folder.join(format!("{kind}s")), names.join(", "));
            context.log(Level::Info, format!("installing {listed} from Galaxy"));
            // It would skip what it finds elsewhere, which another machine or Ansible may lack.
            let options = [
                OsStr::new(kind),
                "install".as_ref(),
                "--force".as_ref(),
                "-p".as_ref(),
                place.as_ref(),
                "--".as_ref(),
            ];
            let process = Process::tethered(&galaxy).args(options).args(names).envs([super::environment::LOCALE]);
            run(context, &format!("install {listed}"), process).await?;
        }
        Ok(())
    };
    cached(context, json!({"collections": needs.galaxy_collections, "roles": needs.roles}), fill).await.map(Some)
}

/// Those that the Python beside the user's own program does not have. With no Python there, that cannot be told.
pub async fn missing_packages(program: &Path, packages: &[String]) -> Vec<String> {
    let python = program.canonicalize().unwrap_or_else(|_| program.into()).with_file_name("python3");
    if packages.is_empty() || !python.exists() {
        return packages.into();
    }
    let names = packages.iter().map(|one| package_name(one));
    match Process::new(python).args(["-c", PRINT_MISSING]).args(names).output().await {
        Ok(output) if output.status.success() => {
            String::from_utf8_lossy(&output.stdout).lines().map(String::from).collect()
        }
        _ => packages.into(),
    }
}
