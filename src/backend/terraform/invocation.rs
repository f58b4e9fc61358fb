//! One command of Terraform, as data, so that either ctl or its keeper can start it.

use std::os::fd::RawFd;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::sdk::files::{self, cannot};
use crate::sdk::memory_file::MemoryFile;
use crate::sdk::process::Process;
use crate::sdk::{Error, Result};

/// Where `init` keeps the backend's options, with any token.
pub const BACKEND_FILE: &str = ".terraform/terraform.tfstate";
/// A saved plan holds the state and the variables.
pub const PLAN_FILE: &str = ".terraform/ctl.plan";
/// Where Terraform leaves a state that its backend would not take.
pub const ERRORED_FILE: &str = "errored.tfstate";
const FIRST_DESCRIPTOR: RawFd = 20;
/// These would change what ctl's commands mean.
const CLEARED: [&str; 5] = ["TF_CLI_ARGS", "TF_WORKSPACE", "TF_DATA_DIR", "TF_ENCRYPTION", "TF_STATE_PERSIST_INTERVAL"];

#[derive(Clone, Serialize, Deserialize)]
pub struct Invocation {
    pub program: PathBuf,
    /// The module's folder.
    pub directory: PathBuf,
    pub arguments: Vec<String>,
    pub variables: Vec<(String, String)>,
    pub hidden: Vec<Hidden>,
}

/// A file that is in memory. On disk there is only a link to the descriptor that Terraform inherits.
#[derive(Clone, Serialize, Deserialize)]
pub struct Hidden {
    /// From the module's folder.
    pub name: String,
    #[serde(with = "in_base64")]
    pub bytes: Vec<u8>,
}

/// The hidden files of a command that has been started.
pub struct Opened(Vec<(String, MemoryFile)>);

impl Opened {
    /// What the command has left in one.
    pub fn read(&self, name: &str) -> Result<Vec<u8>> {
        let found = self.0.iter().find(|(own, _)| own == name);
        found.ok_or_else(|| Error::fatal(format!("Terraform was given no `{name}`")))?.1.read()
    }
}

impl Invocation {
    pub fn with_file(mut self, name: &str, bytes: Vec<u8>) -> Invocation {
        self.hidden.retain(|file| file.name != name);
        self.hidden.push(Hidden { name: name.into(), bytes });
        self
    }

    /// `of_server` are the variables that lead to the state, if ctl serves it.
    pub fn prepare(
        &self,
        start: fn(PathBuf) -> Process,
        of_server: Option<&[(String, String)]>,
    ) -> Result<(Process, Opened)> {
        let (mut opened, mut descriptors) = (Vec::new(), Vec::new());
        for (file, number) in self.hidden.iter().zip(FIRST_DESCRIPTOR..) {
            let memory = MemoryFile::new(&file.bytes)?;
            link(&self.directory.join(&file.name), number)?;
            descriptors.push((number, memory.descriptor()?));
            opened.push((file.name.clone(), memory));
        }
        let mut process = start(self.program.clone()).args(&self.arguments).directory(&self.directory);
        process = process.without_variables(&CLEARED).envs([("TF_IN_AUTOMATION", "1"), ("CHECKPOINT_DISABLE", "1")]);
        let mut variables = self.variables.clone();
        if let Some(of_server) = of_server {
            process = process.without_variables(&["TF_HTTP_"]);
            variables.retain(|(name, _)| !name.starts_with("TF_HTTP_"));
            variables.extend_from_slice(of_server);
        }
        Ok((process.envs(variables).inheriting(descriptors)?, Opened(opened)))
    }
}

fn link(path: &Path, descriptor: RawFd) -> Result<()> {
    let target = PathBuf::from(format!("/dev/fd/{descriptor}"));
    if path.read_link().is_ok_and(|found| found == target) {
        return Ok(());
    }
    files::remove(path)?;
    files::make_private_folder(path.parent().unwrap_or(path))?;
    std::os::unix::fs::symlink(target, path).map_err(cannot("make", path))
}

/// For bytes in JSON.
pub mod in_base64 {
    use base64::Engine;
    use base64::engine::general_purpose::STANDARD;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        STANDARD.decode(String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
