//! An instance's working folder. Its path ends up in the state, so it is the same from run to run.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::configuration::{Layout, OVERRIDE};
use super::record::{Record, identity};
use crate::engine::Context;
use crate::sdk::environment::data_folder;
use crate::sdk::files::{self, cannot};
use crate::sdk::{Result, source};
use crate::state::Digest;

#[derive(Clone, Serialize, Deserialize)]
pub struct Folder {
    pub root: PathBuf,
    /// If not, it is for one look at a module that is not installed.
    pub is_lasting: bool,
}

impl Folder {
    pub async fn of(context: &Context, record: &Record) -> Result<Folder> {
        let name = format!("{:.16}", Digest::of(identity(context).as_str().as_bytes()));
        if context.is_preview() && !context.this().record().state.exists() {
            return Ok(Folder { root: context.temporary_folder().await?.join(name), is_lasting: false });
        }
        let is_usable = |folder: &PathBuf| rustix::fs::access(folder, rustix::fs::Access::WRITE_OK).is_ok();
        let root =
            record.folder.clone().filter(is_usable).unwrap_or_else(|| data_folder().join("terraform").join(name));
        Ok(Folder { root, is_lasting: true })
    }

    /// Held by the ctl that works in it.
    pub fn lock_file(&self) -> PathBuf {
        self.root.join("lock")
    }

    /// Held by a keeper, even while it has lost the store and its lock there.
    pub fn keeper_lock_file(&self) -> PathBuf {
        self.root.join("keeper.lock")
    }

    /// Where a keeper leaves a sealed state that the store would not take.
    pub fn rescue_file(&self) -> PathBuf {
        self.root.join("state.sealed")
    }

    /// What the last `init` was run with and gave, sealed.
    pub fn init_file(&self) -> PathBuf {
        self.root.join("init.sealed")
    }

    /// `folder` is the module's within its source.
    pub fn module(&self, folder: &str) -> PathBuf {
        self.root.join("source").join(folder)
    }

    /// Writes the source's files, and removes those that it no longer has. What the module itself wrote stays.
    pub fn lay_out(&self, layout: &Layout, folder: &str) -> Result<()> {
        let (list, top) = (self.root.join("files.json"), self.module(""));
        let links = layout.hidden.iter().map(|file| file.name.as_str()).chain([OVERRIDE]);
        let links = links.filter_map(|name| source::inner_path(&format!("{folder}{name}")));
        let names: BTreeSet<String> = layout.on_disk.keys().cloned().chain(links).collect();
        let before: BTreeSet<String> =
            std::fs::read(&list).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
        for gone in before.difference(&names).map(|name| top.join(name)) {
            files::remove(&gone)?;
            // This succeeds only on an empty folder, whose name a file may need.
            gone.ancestors().skip(1).take_while(|at| *at != top).for_each(|at| drop(std::fs::remove_dir(at)));
        }
        if names != before {
            files::write(&list, serde_json::json!(names).to_string().as_bytes(), files::PRIVATE)?;
        }
        layout.on_disk.iter().try_for_each(|(name, content)| source::lay(&top.join(name), content))
    }

    pub fn remove(&self) -> Result<()> {
        std::fs::remove_dir_all(&self.root).map_err(cannot("remove", &self.root))
    }
}

/// Whether what `init` installed for the module is all there, in a cache that may be deleted at any time.
pub fn has_its_providers(module: &Path, has_any: bool) -> bool {
    const DOWN_TO_A_PLATFORM: usize = 5;
    let providers = module.join(".terraform/providers");
    let mut walk = ignore::WalkBuilder::new(&providers);
    let mut entries = walk.standard_filters(false).max_depth(Some(DOWN_TO_A_PLATFORM)).build().flatten();
    let is_whole = |path: &Path| path.is_file() || path.read_dir().is_ok_and(|mut inside| inside.next().is_some());
    module.join(".terraform").is_dir()
        && (!has_any || providers.is_dir() && entries.all(|entry| is_whole(entry.path())))
}
