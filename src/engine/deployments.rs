//! How a back end reads or runs another deployment.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use super::files::is_url;
use super::{BlueprintFile, Context, Failure, Mapped, Preview, Result, Signals};
use crate::blueprint::normalized;
use crate::state::{DeploymentId, Digest, FileEntry, InstanceRecord, Labels, Summary};
use crate::topology::Values;

/// The blueprint of a deployment that another one installs.
pub struct ChildBlueprint {
    /// Its full path, or its URL.
    pub place: PathBuf,
    pub files: ChildFiles,
    /// Chooses within a folder or an archive.
    pub main_file: Option<String>,
}

/// Where a child's files come from.
pub enum ChildFiles {
    /// A file, a folder or an archive, at `place`.
    OnDisk,
    /// An archive, or a main file by itself.
    Read(Arc<[u8]>),
    /// A folder among all the files of the parent, since it may import from beside itself.
    Stored { files: Vec<BlueprintFile>, folder: PathBuf },
}

/// A request to install or check a child deployment.
pub struct ChildInstall {
    pub id: DeploymentId,
    pub blueprint: ChildBlueprint,
    pub inputs: Values,
    /// The same inputs, with the calls that the child can evaluate at each use left in place.
    pub references: Values,
    pub labels: Labels,
}

/// What a deployment shows to others.
pub struct Published {
    pub outputs: Values,
    pub capabilities: Values,
    pub instances: Vec<Arc<InstanceRecord>>,
}

/// How one operation has other deployments run.
#[derive(Clone, Copy, Default)]
pub struct ChildOptions {
    pub has_consent: bool,
    /// Leaves out what their scripts print.
    pub is_quiet: bool,
    pub timeout: Option<Duration>,
}

/// Running a deployment takes its lock, and refuses a cycle of deployments.
#[async_trait]
pub trait Deployments: Send + Sync {
    /// Every deployment, this one included.
    fn summaries(&self) -> Result<Vec<Summary>>;
    /// The deployments that read from `id`, or hold its identity.
    fn consumers(&self, id: &DeploymentId) -> Result<BTreeSet<DeploymentId>>;
    /// Fails if `used` needs `user`, so that neither could be uninstalled first.
    fn check_use(&self, user: &DeploymentId, used: &DeploymentId) -> Result<()>;
    /// Its outputs and its capabilities, evaluated now. `None` if there is no such deployment.
    fn values(&self, id: &DeploymentId) -> Result<Option<Published>>;
    /// The path that `ctl blueprints add` gave this id.
    fn registered(&self, blueprint_id: &str) -> Result<Option<PathBuf>>;
    /// Names a blueprint, or with `None` removes the name.
    async fn register(&self, blueprint_id: &str, path: Option<&Path>) -> Result<()>;
    /// Gives a blueprint's path, having written it into `folder` if it had none.
    fn put_on_disk(&self, blueprint: ChildBlueprint, folder: &Path) -> Result<PathBuf>;

    /// The same deployments, run on behalf of one operation.
    fn on_terms(&self, terms: ChildOptions, signals: Signals) -> Arc<dyn Deployments>;
    /// Finds what is wrong with a child, or with its own children, whatever runs before it.
    async fn check(&self, child: ChildInstall) -> Result<()>;
    /// What `install` would do, as one change.
    async fn preview(&self, child: ChildInstall) -> Result<Preview>;
    async fn install(&self, child: ChildInstall) -> Result<()>;
    /// Removes what it made, and forgets it. One that does not exist is no error. `inputs` beat the stored ones.
    async fn uninstall(&self, id: &DeploymentId, inputs: Values, ignore_failure: bool) -> Result<()>;
    /// Tells whether the workflow found drift. `uninstall` run this way keeps the deployment's record.
    async fn run_workflow(&self, id: &DeploymentId, workflow: &str, parameters: Values) -> Result<bool>;
}

impl Context {
    /// Runs another deployment without holding a `-j` slot. At a time-out its steps are stopped, and not
    /// abandoned, provided that the back end stops by itself.
    pub async fn run_other<T, F>(&self, terms: ChildOptions, work: impl FnOnce(Arc<dyn Deployments>) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let (stop, abort) = (self.signals().stop.child_token(), self.cancelled().child_token());
        let signals = Signals { stop: stop.clone(), abort: abort.clone(), ..self.signals().clone() };
        let mut work = std::pin::pin!(self.without_slot(work(self.deployments.on_terms(terms, signals))));
        let stopwatch = self.stopwatch();
        let outcome = tokio::select! {
            outcome = &mut work => outcome,
            has_timed_out = abort.run_until_cancelled(stopwatch.reach(terms.timeout)) => {
                stop.cancel();
                abort.cancel();
                work.await.map_err(|failure| match has_timed_out.and(terms.timeout) {
                    Some(limit) => Failure::Fatal(format!("timed out after {}s", limit.as_secs_f64())),
                    None => failure,
                })
            }
        };
        self.deployment.reread_outside()?;
        self.deployment.note_side_effect();
        outcome
    }

    /// The blueprint at a URL, or at a path from this one's folder.
    pub async fn child_blueprint(&self, name: &str, main_file: Option<String>) -> Result<ChildBlueprint> {
        if is_url(name) {
            return Ok(match self.remote().locate(name) {
                Mapped::Path(place) if place.is_dir() => ChildBlueprint { place, files: ChildFiles::OnDisk, main_file },
                _ => ChildBlueprint { place: name.into(), files: ChildFiles::Read(self.file(name).await?), main_file },
            });
        }
        let (revision, path) = (&self.call().files, normalized(Path::new(name)));
        // The files of an archive are named as if it were a folder.
        let own = self.summary().blueprint;
        let beside_main_file = if own.ends_with(&revision.main_file) { own.parent() } else { None };
        let root = revision.folder.as_deref().or(beside_main_file);
        let place = normalized(&root.unwrap_or(&own).join(&path));
        let is_main_file = path.extension().is_some_and(|end| end == "yaml" || end == "yml");
        let (folder, main_file) = match path.parent().zip(path.file_name()) {
            Some((folder, file)) if is_main_file => (folder.to_path_buf(), Some(file.to_string_lossy().into_owned())),
            _ => (path.clone(), main_file),
        };
        if self.remote().team.kept_child(&place, main_file.as_deref()).is_some() {
            // The copy stands in for the disk.
            return Ok(ChildBlueprint { place, files: ChildFiles::OnDisk, main_file });
        }
        let own: Vec<_> = revision.files.iter().filter(|(path, _)| is_inside(Path::new(path), &folder)).collect();
        // Asking for a file is what has `--watch` follow it.
        own.iter().try_for_each(|(path, _)| self.require_file(path))?;
        // The disk is used only while it agrees with the copy that is being installed.
        let is_on_disk = |(path, file): &(&String, &FileEntry)| {
            let found = revision.folder.as_ref().and_then(|root| std::fs::read(root.join(path)).ok());
            found.is_some_and(|bytes| Digest::of(&bytes) == file.digest)
        };
        let is_there = place.is_dir() || is_main_file && place.is_file();
        let is_there = is_there && (self.deployment.frozen().is_none() || own.is_empty());
        let files = if is_there && own.iter().all(is_on_disk) {
            ChildFiles::OnDisk
        } else if own.is_empty() {
            ChildFiles::Read(self.file(name).await?)
        } else {
            let read = |(path, file): (&String, &FileEntry)| {
                let bytes = self.deployment.content(&file.digest)?;
                Ok(BlueprintFile { path: path.clone(), bytes, is_executable: file.is_executable })
            };
            ChildFiles::Stored { files: revision.files.iter().map(read).collect::<Result<_>>()?, folder }
        };
        Ok(ChildBlueprint { place, files, main_file })
    }
}

fn is_inside(file: &Path, folder: &Path) -> bool {
    file.strip_prefix(folder).is_ok_and(|rest| !rest.as_os_str().is_empty() && !rest.starts_with(".."))
}
