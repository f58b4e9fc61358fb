//! Lays a playbook out in a private folder, with its inventory and its variables.

use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::environment::PASSWORD;
use super::inventory::{Form, Inventory};
use super::playbook::Playbook;
use super::program::Program;
use super::settings::Settings;
use super::{arguments, vault};
use crate::blueprint::normalized;
use crate::client::ssh::known_hosts;
use crate::engine::Context;
use crate::sdk::files::{self, cannot};
use crate::sdk::json::{fields, get};
use crate::sdk::memory_file::MemoryFile;
use crate::sdk::process::Process;
use crate::sdk::{Result, source};
use crate::state::Digest;

const PLUGINS: &str = include_str!("ctl_plugins.py");
/// A socket's path has at most 103 bytes, of which Ansible and ssh add 28.
const LONGEST_SOCKET_FOLDER: usize = 72;

/// A playbook that is ready to run. Its folder goes when this is dropped, or with the next run after a crash.
pub struct Launch<'a> {
    pub context: &'a Context,
    pub settings: &'a Settings,
    pub program: &'a Program,
    pub root: TempDir,
    /// Where the paths of the playbook's files start.
    top: PathBuf,
    pub playbook: PathBuf,
    /// Those that every run has.
    pub arguments: Vec<String>,
    pub password: Digest,
    pub keys: Vec<MemoryFile>,
    pub sockets: TempDir,
}

impl<'a> Launch<'a> {
    pub async fn prepare(
        context: &'a Context,
        settings: &'a Settings,
        program: &'a Program,
        playbook: &Playbook,
        inventory: &Inventory,
    ) -> Result<Launch<'a>> {
        let parent = context.temporary_folder().await?;
        let folder_in =
            |parent: &Path| tempfile::Builder::new().prefix("a").tempdir_in(parent).map_err(cannot("write in", parent));
        let root = folder_in(&parent)?;
        let is_short = parent.as_os_str().len() + 8 <= LONGEST_SOCKET_FOLDER;
        let sockets = folder_in(if is_short { &parent } else { Path::new("/tmp") })?;
        std::fs::set_permissions(&sockets, std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .map_err(cannot("make", sockets.path()))?;
        // Deep enough that each `..` stays within the folder.
        let depth = playbook.files.keys().map(|path| path.matches("../").count()).max().unwrap_or(0);
        let top =
            root.path().canonicalize().map_err(cannot("read", root.path()))?.join("files").join("_/".repeat(depth));
        let place = |name: &str| normalized(&top.join(name.trim_start_matches('/')));
        playbook.files.iter().try_for_each(|(name, content)| source::lay(&place(name), content))?;
        let (playbook, arguments) = (place(&playbook.path), arguments::of(settings)?);
        let mut launch = Launch {
            context,
            settings,
            program,
            root,
            top,
            playbook,
            arguments,
            password: Digest::random(),
            keys: Vec::new(),
            sockets,
        };
        launch.write_own_files(inventory).await?;
        Ok(launch)
    }

    /// A file in the playbook's folder.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.playbook.with_file_name("").join(name)
    }

    pub fn own(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn known_hosts(&self) -> PathBuf {
        self.own("known_hosts")
    }

    async fn write_own_files(&mut self, inventory: &Inventory) -> Result<()> {
        // Ansible finds these by itself, whatever folders the user's configuration names.
        for name in ["callback_plugins/ctl_events.py", "action_plugins/cloudify_runtime_property.py"] {
            files::write(&self.beside(name), PLUGINS.as_bytes(), files::PRIVATE)?;
        }
        files::write(
            &self.own("password"),
            format!("#!/bin/sh\necho \"${PASSWORD}\"\n").as_bytes(),
            files::EXECUTABLE,
        )?;
        files::write(&self.own("lock"), b"", files::PRIVATE)?;
        self.write_known_hosts(&known_hosts::of(self.context))?;

        let mut variables = fields(get(&self.settings.options_config, arguments::EXTRA_VARS));
        variables.extend(self.settings.run_data.clone());
        let variables = self.for_ansible("", variables.into()).await?;
        let variables = self.encrypt(self.own("variables.json"), variables.to_string().as_bytes())?;
        // Beside the playbook, so that the `group_vars` and `host_vars` there apply.
        let inventory = match inventory.form(self.context).await? {
            Form::OnThisMachine(path) => path,
            Form::File(name, content) => source::lay(&self.beside(&name), &content).map(|()| self.beside(&name))?,
            Form::Text(text) => self.encrypt(self.beside("hosts"), text.as_bytes())?,
            Form::Mapping(mapping) => {
                let mapping = self.for_ansible("", mapping).await?;
                self.encrypt(self.beside("hosts"), mapping.to_string().as_bytes())?
            }
        };
        let own = [
            format!("--inventory={}", inventory.display()),
            format!("--extra-vars=@{}", variables.display()),
            format!("--vault-id={}@{}", vault::ID, self.own("password").display()),
        ];
        self.arguments.splice(0..0, own);
        Ok(())
    }

    pub fn write_known_hosts(&self, text: &str) -> Result<()> {
        files::write(&self.known_hosts(), text.as_bytes(), files::PRIVATE)
    }

    fn encrypt(&self, path: PathBuf, plain: &[u8]) -> Result<PathBuf> {
        files::remove(&path)?;
        files::write(&path, vault::encrypt(plain, self.password.as_str())?.as_bytes(), files::PRIVATE).map(|()| path)
    }

    /// With paths as the blueprint has them.
    pub fn shorten(&self, text: &str) -> String {
        text.replace(&format!("{}/", self.top.display().to_string().trim_end_matches('/')), "")
    }

    /// Ends the connections that ssh keeps open.
    pub async fn close(self) {
        for socket in std::fs::read_dir(&self.sockets).into_iter().flatten().flatten() {
            let options = ["-F", "/dev/null", "-O", "exit", "-S"];
            // One that cannot be ended does so by itself within a minute.
            Process::new("ssh").args(options).args([socket.path()]).args(["host"]).output().await.ok();
        }
    }
}
