//! What an image is built from, and the digests by which it is compared.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::json;

use super::ignore::Ignore;
use super::settings::{Builder, Settings};
use crate::backend::ctl::folder;
use crate::engine::{Context, Filter, Listing, SyncRule, SyncedImage, Tree};
use crate::sdk::{Error, Result};
use crate::state::Digest;

const TAG_LENGTH: usize = 12;

/// An image's files at one moment.
pub(super) struct Sources {
    /// The blueprint's folder.
    pub base: PathBuf,
    pub context: Tree,
    /// `None` only if a `command` builds without one.
    pub dockerfile: Option<PathBuf>,
    listing: Listing,
    /// Of the Dockerfile, and of the settings that go into the image.
    recipe: Digest,
    /// Each `from`, with its `to`.
    synced: Vec<(Tree, PathBuf)>,
}

/// Passes what another filter does, less what is below some paths.
struct Without(Arc<dyn Filter>, Vec<PathBuf>);

impl Filter for Without {
    fn admits(&self, path: &Path) -> bool {
        self.0.admits(path) && !self.1.iter().any(|left_out| path.starts_with(left_out))
    }

    fn enters(&self, folder: &Path) -> bool {
        self.0.enters(folder) && !self.1.iter().any(|left_out| folder.starts_with(left_out))
    }
}

/// `dockerfile` is looked for in the context, as Compose does, and then in the blueprint's folder.
fn dockerfile_paths(settings: &Settings) -> Vec<String> {
    let within = |name: &str| Path::new(&settings.context).join(name).to_string_lossy().into_owned();
    match &settings.dockerfile {
        Some(given) => vec![within(given), given.clone()],
        None => vec![within("Dockerfile"), within("Containerfile")],
    }
}

/// For the check before a run.
pub(super) fn require_dockerfile(context: &Context, settings: &Settings) -> Result<()> {
    let paths = dockerfile_paths(settings);
    // Something that runs first may write it.
    let may_come = context.this().instance().dependencies().next().is_some();
    if settings.command.is_some() || may_come || paths.iter().any(|path| context.has_file(path)) {
        return Ok(());
    }
    Ok(paths.iter().try_for_each(|path| context.require_file(path))?)
}

impl Sources {
    /// Has them all watched.
    pub async fn read(context: &Context, settings: &Settings) -> Result<Sources> {
        let base = folder::of_blueprint(context).await?;
        let root = folder::resolve(&base, &settings.context);
        let dockerfile =
            dockerfile_paths(settings).iter().map(|path| folder::resolve(&base, path)).find(|path| path.is_file());
        let mut ignore_files = vec![root.join(".dockerignore")];
        if settings.builder().is_ok_and(|builder| builder != Builder::Docker) {
            ignore_files.insert(0, root.join(".containerignore"));
        }
        ignore_files.splice(..0, dockerfile.iter().map(|path| path.with_added_extension("dockerignore")));
        // Each is watched by itself, since it counts even if it is ignored or synced.
        let mut recipe_files = Listing::default();
        for path in dockerfile.iter().chain(&ignore_files) {
            let listed = folder::list(context, &Tree::whole(path.clone())).await?;
            recipe_files.files.extend(listed.files.into_iter().filter(|(path, _)| Some(path) == dockerfile.as_ref()));
        }
        let ignore = read_ignore(&root, &ignore_files)?;
        let tree = Tree { root: root.clone(), filter: ignore.clone() };
        let listing = folder::list(context, &tree).await?;
        if !root.is_dir() {
            return Err(
                Error::fatal(format!("the context `{}` is not a folder", settings.context)).at_word(&settings.context)
            );
        }

        let mut recipe =
            json!([recipe_files.files.values().next(), settings.target, settings.build_args, settings.command]);
        recipe.sort_all_objects();
        let synced = settings.sync.iter().flatten().map(|sync| {
            let from = folder::resolve(&base, &sync.from);
            let to = match from.file_name() {
                Some(name) if from.is_file() && sync.to.ends_with('/') => Path::new(&sync.to).join(name),
                _ => sync.to.clone().into(),
            };
            // A folder that is ignored as a whole was named on purpose.
            let is_filtered = from.is_dir() && ignore.admits(&from);
            (if is_filtered { Tree { root: from, filter: ignore.clone() } } else { Tree::whole(from) }, to)
        });
        let (synced, recipe) = (synced.collect(), Digest::of(recipe.to_string().as_bytes()));
        Ok(Sources { base, context: tree, dockerfile, listing, recipe, synced })
    }

    fn digest_of(&self, counts: impl Fn(&Path) -> bool) -> Digest {
        Digest::of(format!("{}{}", self.recipe, self.listing.digest(&self.context.root, counts)).as_bytes())
    }

    /// `NAME:TAG`
    pub fn reference(&self, settings: &Settings) -> String {
        format!("{}:{:.TAG_LENGTH$}", settings.name, self.digest_of(|_| true))
    }

    fn is_synced(&self, path: &Path) -> bool {
        self.synced.iter().any(|(from, _)| path.starts_with(&from.root))
    }

    /// Stays the same for as long as copying files can stand in for a build.
    pub fn rest(&self, settings: &Settings) -> Digest {
        let parts = json!([settings.name, settings.sync, self.digest_of(|path| !self.is_synced(path))]);
        Digest::of(parts.to_string().as_bytes())
    }

    /// From now on a save of a file that is synced begins no round.
    pub fn watch_only_the_rest(&self, context: &Context) {
        let left_out = self.synced.iter().map(|(from, _)| from.root.clone()).collect();
        let tree = Tree { filter: Arc::new(Without(self.context.filter.clone(), left_out)), ..self.context.clone() };
        let mut listing = self.listing.clone();
        listing.files.retain(|path, _| !self.is_synced(path));
        listing.folders.retain(|path| *path == tree.root || !self.is_synced(path));
        context.watch_tree(tree, listing);
    }

    /// For an image that holds these very sources.
    pub fn to_sync(&self, context: &Context, settings: &Settings) -> Option<SyncedImage> {
        let rule = |(from, to): &(Tree, PathBuf)| {
            let is_in_image = from.root.starts_with(&self.context.root) && self.context.filter.admits(&from.root);
            let mut built = if is_in_image { self.listing.clone() } else { from.list().unwrap_or_default() };
            built.files.retain(|path, _| path.starts_with(&from.root));
            built.folders.retain(|path| path.starts_with(&from.root));
            SyncRule { from: from.clone(), to: to.clone(), built }
        };
        (!self.synced.is_empty()).then(|| SyncedImage {
            id: format!("{:.8}", Digest::random()),
            source: context.source_of(context.this().instance(), None),
            depth: context.depth,
            reference: self.reference(settings),
            rest: self.rest(settings),
            rules: self.synced.iter().map(rule).collect(),
        })
    }
}

/// The first of the files that exists counts.
fn read_ignore(root: &Path, files: &[PathBuf]) -> Result<Arc<Ignore>> {
    let found = files.iter().find_map(|path| Some((path, std::fs::read(path).ok()?)));
    let text = found.as_ref().and_then(|(_, bytes)| crate::yaml::decode(bytes)).unwrap_or_default();
    Ignore::new(root.into(), &text).map(Arc::new).map_err(|line| {
        let name = found.and_then(|(path, _)| path.file_name()).unwrap_or_default();
        Error::fatal(format!("`{line}` in {} is not a pattern", name.display()))
    })
}
