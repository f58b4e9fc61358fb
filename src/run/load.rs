//! Finds a blueprint in a folder, an archive or the store, and reads it with its imports.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use url::Url;

use super::archive::{self, Content, Contents};
use super::{Error, Result};
use crate::blueprint::{
    self, AddedDefinitions, Arguments, CORE_TYPES, CORE_TYPES_PATH, Catalog, ComputedPaths, Definitions, Location,
    PluginImport, Report, Source, VERSIONS, normalized, quoted,
};
use crate::engine::{Mapped, OpenDeployment, Remote};
use crate::state::Store;
use crate::topology::{self, Topology};
use crate::yaml::MAX_FILE_BYTES;

const MAIN_FILES: [&str; 2] = ["blueprint.yaml", "blueprint.yml"];

/// Where a blueprint's files are.
#[derive(Clone)]
pub struct Origin {
    /// The main file: as the user named it, or its path among `contents`.
    pub(super) main: PathBuf,
    /// The full path of the main file or the archive.
    pub path: PathBuf,
    /// `None` when the files are on disk.
    pub(super) contents: Option<Arc<Contents>>,
    /// For a stored copy, where it was taken from.
    pub(super) folder: Option<PathBuf>,
    /// False for one that was only found in the current folder.
    pub(super) is_named: bool,
}

impl Origin {
    /// `path` is a file, a folder or an archive. `main_file` chooses within the last two.
    pub fn find(path: &Path, main_file: Option<&str>) -> Result<Origin> {
        let unreadable = |error: io::Error| Error::refused(format!("cannot read `{}`: {error}", path.display()));
        let full = path.canonicalize().map_err(unreadable)?;
        if full.is_dir() {
            let main = choose_main(path, names_in(path), main_file)?;
            return Ok(Origin {
                main: path.join(&main),
                path: full.join(main),
                contents: None,
                folder: None,
                is_named: true,
            });
        }
        Ok(match std::fs::File::open(path).and_then(archive::read).map_err(unreadable)? {
            Some(contents) => Origin::in_memory(full, contents, main_file)?,
            None => {
                // The file may be a link; its scripts are beside the link.
                let folder = std::path::absolute(path).ok().and_then(|path| path.parent()?.canonicalize().ok());
                let full = folder.zip(path.file_name()).map_or(full, |(folder, name)| folder.join(name));
                Origin { main: path.into(), path: full, contents: None, folder: None, is_named: true }
            }
        })
    }

    /// The blueprint of the current folder, if it has one under the usual name.
    pub fn here() -> Option<Result<Origin>> {
        MAIN_FILES
            .iter()
            .map(Path::new)
            .find(|path| path.is_file())
            .map(|path| Ok(Origin { is_named: false, ..Origin::find(path, None)? }))
    }

    pub fn stored(deployment: &OpenDeployment) -> Result<Origin> {
        let revision = deployment.newest().1;
        let read = |(name, file): (&String, &crate::state::FileEntry)| -> Result<_> {
            Ok((name.clone(), Content { bytes: deployment.content(&file.digest)?, is_executable: file.is_executable }))
        };
        let contents: Contents = revision.files.iter().map(read).collect::<Result<_>>()?;
        let path = deployment.read(|stored| stored.summary.blueprint.clone());
        Ok(Origin {
            main: revision.main_file.clone().into(),
            path,
            contents: Some(contents.into()),
            folder: revision.folder.clone(),
            is_named: true,
        })
    }

    /// As on disk, scripts are found from the main file's folder.
    pub(super) fn in_memory(path: PathBuf, contents: Contents, main_file: Option<&str>) -> Result<Origin> {
        let names = contents.keys().filter(|name| !name.contains('/')).cloned().collect();
        let main = normalized(Path::new(&choose_main(&path, names, main_file)?));
        let contents = archive::seen_from(main.parent().unwrap_or(&main), contents);
        Ok(Origin {
            main: main.file_name().unwrap_or_default().into(),
            path,
            contents: Some(contents.into()),
            folder: None,
            is_named: true,
        })
    }

    pub fn is_on_disk(&self) -> bool {
        self.contents.is_none()
    }
}

fn names_in(folder: &Path) -> Vec<String> {
    let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let names: BTreeSet<_> = entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    names.into_iter().collect()
}

fn choose_main(place: &Path, mut names: Vec<String>, wanted: Option<&str>) -> Result<String> {
    names.retain(|name| name.ends_with(".yaml") || name.ends_with(".yml"));
    let usual = MAIN_FILES.iter().copied().find(|usual| names.iter().any(|name| name == usual));
    match (wanted.filter(|wanted| *wanted != MAIN_FILES[0]).or(usual), names.as_slice()) {
        (Some(name), _) => Ok(name.into()),
        (None, [only]) => Ok(only.clone()),
        (None, []) => Err(Error::refused(format!("`{}` holds no YAML file", place.display()))),
        (None, _) => Err(Error::refused(format!(
            "`{}` has no `{}`; name one of {} with `--main-file`",
            place.display(),
            MAIN_FILES[0],
            quoted(names)
        ))),
    }
}

/// Gives the path of each blueprint that `ctl blueprints add` has named.
pub type Registered = Arc<dyn Fn() -> Result<BTreeMap<String, PathBuf>> + Send + Sync>;

/// Reads blueprints, and knows where their imports are found.
#[derive(Clone)]
pub struct Loader {
    pub plugin_folders: Vec<PathBuf>,
    pub builtins: Vec<Definitions>,
    pub remote: Arc<Remote>,
    /// Asked only for a `blueprint:` import, so that most blueprints need no state.
    pub registered: Registered,
}

/// A blueprint that has no errors, bound to its inputs.
pub struct Loaded {
    pub topology: Topology,
    pub report: Report,
    /// The files on disk that it was read from.
    pub read: Vec<PathBuf>,
}

impl Loader {
    /// `report` may hold the files that `inputs` came from. `pins` keeps what URLs gave.
    pub async fn load(
        &self,
        origin: &Origin,
        inputs: Option<Arguments>,
        report: Report,
        pins: Option<Arc<OpenDeployment>>,
    ) -> Result<Loaded> {
        Ok(Self::load_from(self.files(origin.clone(), pins), inputs, report).await?.0)
    }

    /// Finds a blueprint's mistakes before there is a store. Gives it back, unless it has imports that must be pinned.
    pub(crate) async fn load_without_store(
        &self,
        origin: &Origin,
        inputs: Arguments,
        report: Report,
    ) -> Result<Option<Loaded>> {
        let (loaded, source) = Self::load_from(self.files(origin.clone(), None), Some(inputs), report).await?;
        Ok((!source.has_fetched.get()).then_some(loaded))
    }

    async fn load_from(source: Files, inputs: Option<Arguments>, mut report: Report) -> Result<(Loaded, Files)> {
        let work = tokio::task::spawn_blocking(move || {
            let (mut paths, mut unread) = (ComputedPaths::default(), report.clone());
            let read = |paths: &mut ComputedPaths, report: &mut Report| {
                let added = |import: &PluginImport, language| source.added_definitions(import, language);
                let parsed = blueprint::parse_with(&source.origin.main, &source, &added, paths, report)?;
                Some(topology::bind(parsed, inputs.as_ref(), report))
            };
            let mut topology = read(&mut paths, &mut report);
            if report.has_errors()
                && source.pins.is_none()
                && source.store().is_some_and(|store| store.plugin_names().is_ok_and(|names| !names.is_empty()))
            {
                (paths, report) = (ComputedPaths::default(), unread.clone());
                topology = read(&mut paths, &mut report);
            }
            if let Some(first) = topology.as_ref().filter(|_| !paths.wanted.is_empty()) {
                topology::compute_paths(first, inputs.is_some(), &mut paths, &mut unread);
                report = unread;
                topology = read(&mut paths, &mut report);
            }
            match topology {
                Some(topology) if !report.has_errors() => {
                    Ok((Loaded { topology, report, read: source.read.take() }, source))
                }
                _ => Err(Error::Blueprint(report.into())),
            }
        });
        work.await.map_err(|error| Error::Failed(error.to_string()))?
    }

    /// What a plugin's definitions declare, or under their own name the core types.
    pub fn catalog(&self, plugin: &str) -> Result<Catalog> {
        let import = (plugin != CORE_TYPES.name).then(|| format!("plugin:{plugin}"));
        let imports: Vec<_> = [CORE_TYPES_PATH.into()].into_iter().chain(import).collect();
        let text = serde_json::json!({"tosca_definitions_version": VERSIONS.last(), "imports": imports}).to_string();
        let main = MAIN_FILES[0];
        let contents =
            Contents::from([(main.into(), Content { bytes: text.into_bytes().into(), is_executable: false })]);
        let origin = Origin {
            main: main.into(),
            path: main.into(),
            contents: Some(contents.into()),
            folder: None,
            is_named: true,
        };
        let mut report = Report::default();
        let catalog = blueprint::catalog(main.as_ref(), &self.files(origin, None), &mut report);
        match catalog {
            Some(catalog) if !report.has_errors() => Ok(catalog),
            _ => Err(Error::Blueprint(report.into())),
        }
    }

    fn files(&self, origin: Origin, pins: Option<Arc<OpenDeployment>>) -> Files {
        Files {
            loader: self.clone(),
            origin,
            pins,
            read: RefCell::default(),
            has_fetched: Cell::new(false),
            store: OnceCell::new(),
            runtime: tokio::runtime::Handle::current(),
        }
    }
}

/// The files that one blueprint's parser may read.
struct Files {
    loader: Loader,
    origin: Origin,
    pins: Option<Arc<OpenDeployment>>,
    read: RefCell<Vec<PathBuf>>,
    has_fetched: Cell<bool>,
    /// For the added plugins, where there is no deployment.
    store: OnceCell<Option<Store>>,
    runtime: tokio::runtime::Handle,
}

impl Files {
    /// One that cannot be opened has no plugins to offer.
    fn store(&self) -> Option<&Store> {
        self.store.get_or_init(|| self.loader.remote.open_store.as_ref().and_then(|open| open().ok())).as_ref()
    }

    fn added_definitions(&self, import: &PluginImport, language: u8) -> Result<Option<AddedDefinitions>, String> {
        let PluginImport { name, versions } = import;
        let found = match &self.pins {
            Some(deployment) => deployment.added_plugin(name, versions),
            // A blueprint that the built-in definitions serve is read with no state.
            None if self.store.get().is_none() && self.definitions(name).is_some() => Ok(None),
            None => self.store().map_or(Ok(None), |store| store.best_plugin(name, versions, None)),
        };
        Ok(found.map_err(|error| error.to_string())?.and_then(|plugin| plugin.definitions_for(language)))
    }

    /// The outer `None` is a path that means the disk.
    fn in_memory(&self, path: &Path) -> Option<Option<&Content>> {
        let contents = self.origin.contents.as_ref()?;
        let found = contents.get(normalized(path).to_string_lossy().as_ref());
        (found.is_some() || path.is_relative()).then_some(found)
    }

    fn read_from_disk(&self, path: &Path) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        std::fs::File::open(path)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        if bytes.len() > MAX_FILE_BYTES {
            return Err(io::Error::other(format!("it is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20)));
        }
        self.read.borrow_mut().push(path.into());
        Ok(bytes)
    }
}

impl Source for Files {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        match self.in_memory(path) {
            Some(found) => Ok(found.ok_or_else(|| io::Error::other("the blueprint has no such file"))?.bytes.to_vec()),
            None => self.read_from_disk(path),
        }
    }

    fn fetch(&self, url: &Url) -> Result<Vec<u8>, String> {
        self.has_fetched.set(true);
        let remote = &self.loader.remote;
        let fetched = match (&self.pins, remote.locate(url.as_str())) {
            (Some(deployment), _) => {
                let digest = self.runtime.block_on(deployment.fetch(remote, url.as_str(), None, MAX_FILE_BYTES));
                digest.and_then(|digest| Ok(deployment.content(&digest)?.to_vec()))
            }
            (None, Mapped::Url(url)) => self.runtime.block_on(remote.get(&url, None, MAX_FILE_BYTES)),
            (None, Mapped::Path(path)) => {
                return self.read_from_disk(&path).map_err(|error| format!("{}: {error}", path.display()));
            }
        };
        fetched.map_err(|failure| failure.to_string())
    }

    fn is_file(&self, path: &Path) -> bool {
        self.in_memory(path).map_or_else(|| path.is_file(), |found| found.is_some())
    }

    fn list(&self, folder: &Path) -> Vec<String> {
        let Some(contents) = &self.origin.contents else { return names_in(folder) };
        let paths = contents.keys().map(Path::new).filter(|path| path.parent() == Some(&normalized(folder)));
        paths.filter_map(|path| Some(path.file_name()?.to_string_lossy().into_owned())).collect()
    }

    fn is_mapped(&self, url: &Url) -> bool {
        self.loader.remote.is_mapped(url.as_str())
    }

    fn definitions(&self, name: &str) -> Option<Location> {
        let files = self
            .loader
            .plugin_folders
            .iter()
            .flat_map(|folder| ["yaml", "yml"].map(|end| folder.join(format!("{name}.{end}"))));
        let given = files
            .filter(|file| file.is_file())
            .find_map(|file| if self.origin.is_on_disk() { Some(file) } else { std::path::absolute(file).ok() });
        given.map(Location::File).or_else(|| {
            self.loader.builtins.iter().find(|builtin| builtin.name == name).copied().map(Location::Builtin)
        })
    }

    fn registered(&self, id: &str) -> Result<PathBuf, String> {
        let path = self.loader.find_registered(id).map_err(|error| error.to_string())?;
        match Origin::find(&path, None).map_err(|error| error.to_string())? {
            origin if origin.is_on_disk() => Ok(origin.path),
            _ => {
                Err(format!("blueprint `{id}` is an archive, which cannot be imported: unpack it, and add its folder"))
            }
        }
    }
}

impl Loader {
    pub fn find_registered(&self, id: &str) -> Result<PathBuf> {
        let found = (self.registered)()?.remove(id);
        found.ok_or_else(|| {
            Error::refused(format!("no blueprint is named `{id}`; name one with `ctl blueprints add {id} PATH`"))
        })
    }
}
