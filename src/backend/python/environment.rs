//! Builds what a plugin runs in: a virtual environment of libraries, which plugins with the same needs share, and a
//! folder with its own code, so that an edit installs no library again. Both are a cache.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::package::{Package, UNPACKED};
use super::requirements::{self, BASE, INSTALLER, NEVER};
use crate::sdk::cache::{self, Entry};
use crate::sdk::environment::{find_program, is_program, variable};
use crate::sdk::files::{self, FileLock, cannot};
use crate::sdk::process::Process;
use crate::sdk::{Error, Result};
use crate::state::AddedPlugin;

const KIND: &str = "plugins";
const RUNNER: [(&str, &str); 7] = [
    ("__main__.py", include_str!("runner/__main__.py")),
    ("ctl_connection.py", include_str!("runner/ctl_connection.py")),
    ("ctl_fork.py", include_str!("runner/ctl_fork.py")),
    ("ctl_library.py", include_str!("runner/ctl_library.py")),
    ("ctl_manager.py", include_str!("runner/ctl_manager.py")),
    ("ctl_reads.py", include_str!("runner/ctl_reads.py")),
    ("ctl_workflows.py", include_str!("runner/ctl_workflows.py")),
];
const PRINT_VERSION: &str = "import sys; print('%d.%d' % sys.version_info[:2], sys.base_prefix)";
const PRINT_METADATA: &str = "
import importlib.metadata, json, sys
found = importlib.metadata.distributions(path=sys.argv[1:2])
own = next(one for one in found if sys.argv[2] in (one.read_text('direct_url.json') or ''))
print(json.dumps({'name': own.metadata['Name'], 'version': own.version, 'requirements': own.requires or []}))";
const METADATA_FILE: &str = "metadata.json";
/// Beside the code of a plugin that came with its libraries.
const WAGON_MARK: &str = "from-wagon";

/// How a build reports, and is stopped.
#[derive(Clone, Copy)]
pub(crate) struct Progress<'a> {
    pub say: &'a (dyn Fn(String) + Sync),
    pub cancel: &'a CancellationToken,
}

pub struct Environment {
    pub libraries: PathBuf,
    pub code: PathBuf,
    runner: PathBuf,
}

impl Environment {
    /// The arguments that start ctl's runner. `-I` keeps the user's and the scripts' modules away.
    pub fn runner(&self, start: fn(PathBuf) -> Process, task: &str) -> Process {
        let process =
            start(python_of(&self.libraries)).args(["-I", "-u"]).args([&self.runner, &self.code]).args([task]);
        let rest = std::env::var_os("PATH").unwrap_or_default();
        let path = [self.libraries.join("bin").into(), self.code.join("bin").into(), rest].join(":".as_ref());
        // Without this, an SDK with no credentials asks the cloud's metadata address.
        let metadata = variable("AWS_EC2_METADATA_DISABLED").unwrap_or_else(|| "true".into());
        process
            .without_variables(&["PYTHONPATH", "PYTHONHOME"])
            .envs([("PATH", path), ("AWS_EC2_METADATA_DISABLED", metadata.into())])
    }

    pub fn has_module(&self, name: &str) -> bool {
        self.code.join(name).is_dir() || self.code.join(format!("{name}.py")).is_file()
    }

    pub fn metadata(&self) -> Result<Metadata> {
        metadata_in(&self.code)
    }
}

/// What a package says of itself.
#[derive(Deserialize)]
pub struct Metadata {
    pub name: String,
    pub version: String,
    requirements: Vec<String>,
}

fn metadata_in(code: &Path) -> Result<Metadata> {
    let path = code.join(METADATA_FILE);
    let read = std::fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
    read.map_err(cannot("read", &path))
}

fn python_of(libraries: &Path) -> PathBuf {
    libraries.join("bin/python")
}

fn find(program: &str) -> Option<PathBuf> {
    if program.contains('/') {
        std::path::absolute(program).ok().filter(|path| is_program(path))
    } else {
        find_program(program)
    }
}

/// `given` is `--python`.
pub fn interpreter(given: Option<&str>) -> Result<PathBuf> {
    let program = given.map(String::from).or_else(|| variable("CTL_PYTHON")).unwrap_or_else(|| "python3".into());
    find(&program)
        .ok_or_else(|| Error::fatal(format!("a Python plugin needs `{program}`, which is not on this machine")))
}

/// The one that the plugin was added with, or the nearest to it that this machine has.
pub fn interpreter_for(given: Option<&str>, version: &str) -> Result<PathBuf> {
    let of_version = || find(&format!("python{version}")).filter(|_| variable("CTL_PYTHON").is_none());
    given.and_then(find).or_else(of_version).map_or_else(|| interpreter(None), Ok)
}

pub struct Builder<'a> {
    python: PathBuf,
    /// Such as `3.11`.
    pub version: String,
    /// Tells it from another Python of that version.
    identity: String,
    progress: Progress<'a>,
}

impl<'a> Builder<'a> {
    pub async fn new(python: PathBuf, progress: Progress<'a>) -> Result<Builder<'a>> {
        let process = Process::tethered(&python).args(["-I", "-S", "-c", PRINT_VERSION]);
        let identity = cache::run(progress.cancel, &format!("run {}", python.display()), process).await?;
        let version = identity.split(' ').next().unwrap_or_default().into();
        Ok(Builder { python, version, identity, progress })
    }

    async fn run(&self, doing: &str, process: Process) -> Result<String> {
        cache::run(self.progress.cancel, doing, process).await.map_err(advise_on_compiler)
    }

    async fn fill(&self, entry: &Entry, fill: impl Future<Output = Result<()>>) -> Result<PathBuf> {
        entry.fill(FileLock::take(&entry.lock_file(), self.progress.cancel), fill).await
    }

    fn pip(libraries: &Path, command: &str) -> Process {
        Process::tethered(python_of(libraries)).args([
            "-I",
            "-m",
            "pip",
            "--disable-pip-version-check",
            "--no-input",
            command,
        ])
    }

    /// With the newest libraries that the plugin allows.
    pub async fn build(&self, package: &Package, with: &[String], arguments: &[String]) -> Result<Environment> {
        let entry = self.code_entry(&package.digest(), arguments);
        let code = self
            .fill(&entry, async { self.install_code(&self.tools().await?, package, arguments, &entry.folder).await })
            .await?;
        let wanted = requirements::for_plugin(&metadata_in(&code)?.requirements, with);
        let is_wagon = code.join(WAGON_MARK).exists();
        let entry = Entry::new(
            KIND,
            json!({"python": self.identity, "libraries": wanted, "wagon": is_wagon.then(|| package.digest())}),
        );
        let install = async {
            let unpacked = is_wagon.then(|| package.unpack()).transpose()?;
            self.install_libraries(&entry.folder, &wanted, unpacked.as_ref().and_then(|one| one.wheels.as_deref()), &[])
                .await
        };
        Ok(Environment { libraries: self.fill(&entry, install).await?, code, runner: self.runner().await? })
    }

    /// With exactly the libraries on record. `load` is called only if something is missing from the cache.
    pub async fn rebuild(&self, plugin: &AddedPlugin, load: impl Fn() -> Result<Package>) -> Result<Environment> {
        let entry = self.exact_entry(&plugin.packages);
        let install = async {
            let (unpacked, wanted) = (load()?.unpack()?, [&plugin.packages[..], &[INSTALLER.into()]].concat());
            self.install_libraries(&entry.folder, &wanted, unpacked.wheels.as_deref(), &["--no-deps"]).await
        };
        let libraries = self.fill(&entry, install).await?;
        let entry = self.code_entry(&plugin.sha256, &[]);
        let code =
            self.fill(&entry, async { self.install_code(&libraries, &load()?, &[], &entry.folder).await }).await?;
        Ok(Environment { libraries, code, runner: self.runner().await? })
    }

    /// Gives each library's exact version, and lets `rebuild` find this environment by them.
    pub async fn freeze(&self, environment: &Environment) -> Result<Vec<String>> {
        let freeze = Builder::pip(&environment.libraries, "freeze").args(["--all", "--exclude", INSTALLER]);
        let packages: Vec<_> =
            self.run("list the plugin's libraries", freeze).await?.lines().map(String::from).collect();
        let entry = self.exact_entry(&packages);
        let link = async {
            std::os::unix::fs::symlink(&environment.libraries, &entry.folder).map_err(cannot("make", &entry.folder))
        };
        self.fill(&entry, link).await?;
        Ok(packages)
    }

    /// The file that an index has for a requirement.
    pub async fn download(&self, requirement: &str) -> Result<Package> {
        let folder = tempfile::tempdir().map_err(cannot("make a folder in", &std::env::temp_dir()))?;
        let download = Builder::pip(&self.tools().await?, "download").args([
            "--quiet",
            "--no-deps",
            "--no-build-isolation",
            "--dest",
        ]);
        self.run(&format!("download {requirement}"), download.args([folder.path()]).args(["--", requirement])).await?;
        let file = std::fs::read_dir(folder.path()).into_iter().flatten().flatten().next();
        Package::read(&file.ok_or_else(|| Error::fatal(format!("pip downloaded nothing for {requirement}")))?.path())
    }

    fn exact_entry(&self, packages: &[String]) -> Entry {
        Entry::new(KIND, json!({"python": self.identity, "exactly": packages}))
    }

    fn code_entry(&self, digest: &str, arguments: &[String]) -> Entry {
        Entry::new(KIND, json!({"python": self.identity, "code": digest, "arguments": arguments}))
    }

    /// The environment of a plugin that needs nothing, which also builds the others.
    async fn tools(&self) -> Result<PathBuf> {
        let entry = Entry::new(KIND, json!({"python": self.identity, "libraries": BASE, "wagon": null}));
        self.fill(&entry, self.install_libraries(&entry.folder, &BASE.map(String::from), None, &[])).await
    }

    async fn runner(&self) -> Result<PathBuf> {
        let entry = Entry::new(KIND, json!({"runner": RUNNER}));
        let write =
            |(name, text): &(&str, &str)| files::write(&entry.folder.join(name), text.as_bytes(), files::PRIVATE);
        self.fill(&entry, async { RUNNER.iter().try_for_each(write) }).await
    }

    async fn install_libraries(
        &self,
        folder: &Path,
        wanted: &[String],
        wheels: Option<&Path>,
        options: &[&str],
    ) -> Result<()> {
        (self.progress.say)(format!("installing Python libraries in {}", folder.display()));
        let (create, install) = match find_program("uv") {
            Some(uv) => (
                Process::tethered(&uv).args(["venv", "--no-project", "--python"]).args([&self.python]),
                Process::tethered(&uv)
                    .args(["pip", "install", "--compile-bytecode", "--python"])
                    .args([python_of(folder)]),
            ),
            None => (Process::tethered(&self.python).args(["-I", "-m", "venv"]), Builder::pip(folder, "install")),
        };
        self.run("make a virtual environment", create.args([folder])).await?;
        // A library may ask for these in its turn, and no version satisfies this.
        let constraints = folder.join("constraints.txt");
        files::write(&constraints, NEVER.map(|name| format!("{name}<0\n")).concat().as_bytes(), files::PRIVATE)?;
        let links = wheels.into_iter().flat_map(|wheels| [Path::new("--find-links"), wheels]);
        let install = install.args(["--quiet", "--constraint"]).args([&constraints]).args(links).args(options);
        self.run("install the plugin's libraries", install.args(["--"]).args(wanted)).await.map(drop)
    }

    async fn install_code(&self, tools: &Path, package: &Package, arguments: &[String], folder: &Path) -> Result<()> {
        let unpacked = package.unpack()?;
        let install = Builder::pip(tools, "install").args(["--quiet", "--no-deps", "--target"]).args([folder]);
        let install = install.args((!unpacked.has_own_builder).then_some("--no-build-isolation")).args(arguments);
        // An argument such as `-r requirements.txt` names a file of the plugin.
        let place =
            if unpacked.target.is_dir() { &unpacked.target } else { unpacked.target.parent().unwrap_or(folder) };
        self.run("build the plugin", install.directory(place).args([&unpacked.target])).await?;
        if unpacked.wheels.is_some() {
            files::write(&folder.join(WAGON_MARK), b"", files::PRIVATE)?;
        }
        let read =
            Process::tethered(python_of(tools)).args(["-I", "-c", PRINT_METADATA]).args([folder]).args([UNPACKED]);
        files::write(
            &folder.join(METADATA_FILE),
            self.run("read the plugin's metadata", read).await?.as_bytes(),
            files::PRIVATE,
        )
    }
}

fn advise_on_compiler(error: Error) -> Error {
    const SIGNS: [&str; 4] = ["Failed building wheel for", "Failed to build", "Could not build wheels", "Python.h"];
    if !error.cause.as_ref().is_some_and(|cause| SIGNS.iter().any(|sign| cause.contains(sign))) {
        return error;
    }
    error.advise(
        "that package may need a compiler; name a newer version with `--with`, or another Python with `--python`",
    )
}
