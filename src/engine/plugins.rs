//! What a deployment keeps for its Python plugins: the versions that it began with, their work folder, and the
//! operations that they have queued.

use std::path::PathBuf;
use std::sync::Mutex;

use super::{BlueprintFile, NodeInstance, OpenDeployment, Result, Session, lock};
use crate::state::{self, AddedPlugin, Digest, InstanceState, Revision, package_key, xdg_folder};
use crate::topology::{InstanceId, Values};

/// A note of the deployment, with the folder's name.
const WORK_FOLDER: &str = "plugins' work folder";

/// An operation that a step has asked to be run on its own deployment.
#[derive(PartialEq)]
pub(crate) struct QueuedOperation {
    pub instance: InstanceId,
    pub name: String,
    pub inputs: Values,
}

#[derive(Default)]
struct Queue(Mutex<Vec<QueuedOperation>>);

impl OpenDeployment {
    /// The version that was used first, while `versions` allows it and until `--refresh`.
    pub(crate) fn added_plugin(&self, name: &str, versions: &str) -> state::Result<Option<AddedPlugin>> {
        let pin = format!("plugin:{}", package_key(name));
        let pinned = self.pinned(&pin).map(|digest| self.content(&digest)).transpose()?;
        let found =
            self.store.best_plugin(name, versions, pinned.as_deref().map(String::from_utf8_lossy).as_deref())?;
        if let Some(plugin) = &found {
            self.pin(&pin, plugin.version.clone().into())?;
        }
        Ok(found)
    }

    fn work_folder(&self) -> Option<PathBuf> {
        let name = self.read(|stored| stored.notes.get(WORK_FOLDER)?.as_str().map(String::from))?;
        let is_ours = !name.is_empty() && name.chars().all(|c| c.is_ascii_hexdigit());
        is_ours.then(|| xdg_folder("XDG_STATE_HOME", ".local/state").join("plugins").join(name))
    }

    /// For a deployment that has been uninstalled.
    pub(crate) fn remove_work_folder(&self) {
        if let Some(folder) = self.work_folder() {
            std::fs::remove_dir_all(folder).ok();
        }
    }
}

impl Session {
    /// A Manager would run it beside this workflow. Here it waits, so that no instance has two steps at once.
    pub(crate) fn queue(&self, operation: QueuedOperation) {
        let queue = self.cache::<Queue>();
        let mut queued = lock(&queue.0);
        if !queued.contains(&operation) {
            queued.push(operation);
        }
    }

    /// What these queue in their turn is dropped, since two nodes may ask for each other's.
    pub(crate) async fn run_queued(&self) {
        let take = || std::mem::take(&mut *lock(&self.cache::<Queue>().0));
        for QueuedOperation { instance, name, inputs } in take() {
            let is_started =
                self.deployment.record(&instance).is_some_and(|record| record.state == InstanceState::Started);
            let spec =
                self.deployment.definition(&instance).filter(|_| is_started && !self.signals().stop.is_cancelled());
            if let Some(spec) = spec {
                // It is reported as a step's failure is. It was a workflow of its own, so this one has not failed.
                self.execute(&NodeInstance::new(self, spec), &name, inputs).await.ok();
            }
        }
        take();
    }

    /// It may hold the only copy of a key or a state, so it outlasts a reboot. It may not exist yet.
    pub(crate) async fn work_folder(&self) -> Result<PathBuf> {
        if let Some(folder) = self.deployment.work_folder() {
            return Ok(folder);
        }
        self.deployment.update_deployment(|stored| {
            stored.notes.entry(WORK_FOLDER).or_insert_with(|| format!("{:.16}", Digest::random()).into());
        })?;
        self.flush().await?;
        self.deployment
            .work_folder()
            .ok_or_else(|| super::Failure::Fatal("the plugins' work folder has no name".into()))
    }

    /// The files of a blueprint's own plugin. They are not compared, and those that are ignored are left out.
    pub(crate) fn plugin_files(&self, revision: &Revision, folder: &str) -> Result<Vec<BlueprintFile>> {
        let prefix = format!("{folder}/");
        let copied = revision.files.iter().filter_map(|(path, file)| Some((path.strip_prefix(&prefix)?, file)));
        let read = |(path, file): (&str, &state::FileEntry)| {
            Ok(BlueprintFile {
                path: path.into(),
                bytes: self.deployment.content(&file.digest)?,
                is_executable: file.is_executable,
            })
        };
        let files: Vec<_> = copied.map(read).collect::<Result<_>>()?;
        // Of a large blueprint, only the files that it names are copied.
        if files.is_empty() { self.folder_in(revision, &prefix) } else { Ok(files) }
    }
}
