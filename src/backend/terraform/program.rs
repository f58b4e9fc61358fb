//! Which `terraform` or `tofu` runs a node.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::download::{self, Release};
use crate::engine::{Context, NodeInstance};
use crate::sdk::environment::{expand_home, find_program};
use crate::sdk::files::cannot;
use crate::sdk::json::{is_blank, text_at};
use crate::sdk::process::Process;
use crate::sdk::{Error, Result};
use crate::topology::has_calls;

pub const TYPE: &str = crate::standard!("nodes.terraform");
/// The note on a program's node of what `update_terraform_binary` gave it.
pub const UPDATE: &str = "terraform.update";
pub const TERRAFORM: &str = "terraform";
pub const TOFU: &str = "tofu";
/// The first version that prints its plans as JSON.
pub const OLDEST: [u32; 3] = [0, 15, 3];

/// It is stored, so that an unchanged program need not be asked for its version again.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Program {
    pub path: PathBuf,
    pub version: String,
    /// The file's size and time.
    stamp: (u64, i64, i64),
}

/// Another source, which holds for as long as the blueprint has the same one.
#[derive(Serialize, Deserialize)]
pub struct Update {
    pub declared: String,
    pub source: String,
}

/// What a program's node asks for.
pub struct Wish {
    executable_path: String,
    pub declared_source: String,
    source: String,
    never_downloads: bool,
}

/// The programs that a run has met.
#[derive(Default)]
struct Met(tokio::sync::Mutex<HashMap<PathBuf, Program>>);

pub fn numbers(version: &str) -> [u32; 3] {
    let mut parts = version.split(['.', '-', '+']).map(|part| part.parse().unwrap_or(0));
    [(); 3].map(|()| parts.next().unwrap_or(0))
}

impl Program {
    pub fn is_tofu(&self) -> bool {
        self.path.file_name().is_some_and(|name| name.to_string_lossy().contains(TOFU))
    }

    pub fn name(&self) -> &'static str {
        if self.is_tofu() { TOFU } else { TERRAFORM }
    }

    /// Whether it evaluates variables and templates in a backend and in a module's source.
    pub fn evaluates_early(&self) -> bool {
        self.is_tofu() && numbers(&self.version) >= [1, 8, 0]
    }

    /// Whether it reads the variables again to apply a saved plan, and fails if they differ. Older ones refuse them.
    pub fn applies_with_variables(&self) -> bool {
        numbers(&self.version) >= if self.is_tofu() { [1, 11, 0] } else { [1, 10, 0] }
    }

    pub fn describe(&self) -> String {
        let product = if self.is_tofu() { "OpenTofu" } else { "Terraform" };
        format!("{product} {} at {}", self.version, self.path.display())
    }

    async fn at(context: &Context, path: PathBuf, last: Option<&Program>) -> Result<Program> {
        let file = path.metadata().map_err(cannot("read", &path))?;
        let stamp = (file.len(), file.mtime(), file.mtime_nsec());
        let met = context.cache::<Met>();
        let mut met = met.0.lock().await;
        let known = met.get(&path).into_iter().chain(last).find(|known| known.path == path && known.stamp == stamp);
        let program = match known {
            Some(known) => known.clone(),
            None => Program { version: version_of(&path).await?, path: path.clone(), stamp },
        };
        met.insert(path, program.clone());
        Ok(program)
    }
}

async fn version_of(path: &Path) -> Result<String> {
    // In a module's folder it would list that module's providers too.
    let process = Process::new(path).args(["version", "-json"]).directory("/").without_variables(&["TF_"]);
    let output = process.envs([("CHECKPOINT_DISABLE", "1")]).output().await?;
    let printed: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    match text_at(&printed, "/terraform_version") {
        "" => Err(Error::fatal(format!("{} is not a Terraform or OpenTofu that ctl can run", path.display()))
            .because(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim())),
        version => Ok(version.into()),
    }
}

/// The program's node that an instance is, or is related to.
pub fn node_of(instance: &NodeInstance) -> Option<NodeInstance> {
    let related = instance.relationships().into_iter().map(|link| link.target);
    std::iter::once(instance.clone()).chain(related).find(|one| one.types().includes(TYPE))
}

impl Wish {
    /// `None` while it is still a function call.
    pub fn of(context: &Context) -> Result<Option<Wish>> {
        let node = node_of(context.this());
        let properties = Value::from(node.as_ref().map(NodeInstance::properties).transpose()?.unwrap_or_default());
        if !is_blank(&properties["resource_config"]["plugins"]) {
            return Err(Error::fatal("ctl does not support `resource_config.plugins`")
                .advise("name a mirror under `provider_installation` in Terraform's own configuration")
                .at_word("plugins"));
        }
        if has_calls(&properties["resource_config"]) || has_calls(&properties["terraform_config"]) {
            return Ok(None);
        }
        let declared = text_at(&properties, "/resource_config/installation_source");
        let update = node.and_then(|node| serde_json::from_value::<Update>(node.note(UPDATE)?).ok());
        let source =
            update.filter(|update| update.declared == declared).map_or(declared.into(), |update| update.source);
        Ok(Some(Wish {
            executable_path: text_at(&properties, "/terraform_config/executable_path").into(),
            declared_source: declared.into(),
            source: if source.is_empty() { download::DEFAULT.into() } else { source },
            never_downloads: properties["resource_config"]["use_existing_resource"] == true,
        }))
    }

    /// `last` is the one that the instance ran before.
    pub async fn find(&self, context: &Context, last: Option<&Program>) -> Result<Program> {
        let given = std::path::absolute(expand_home(&self.executable_path)).ok();
        let path = match given.clone().filter(|path| path.is_file()) {
            Some(path) => path,
            None => match self.on_path(context, last).await {
                Some(program) => return Ok(program),
                None if self.never_downloads => {
                    let nor = given.map(|path| format!(", nor a file {}", path.display())).unwrap_or_default();
                    return Err(Error::fatal(format!("there is no `terraform` or `tofu` 1.0 or later on PATH{nor}"))
                        .advise("install one, or set `terraform_config.executable_path`"));
                }
                None => download::fetch(context, &self.source).await?,
            },
        };
        let program = Program::at(context, path, last).await?;
        if numbers(&program.version) < OLDEST {
            return Err(Error::fatal(format!("{} is too old", program.describe())).advise("use 0.15.3 or later"));
        }
        Ok(program)
    }

    async fn on_path(&self, context: &Context, last: Option<&Program>) -> Option<Program> {
        let stock = Release::named_by(&self.source).filter(Release::is_stock);
        if stock.is_none() && !self.never_downloads {
            return None;
        }
        let preferred = last.map(Program::name).or(stock.map(|release| release.product));
        let names = if preferred == Some(TOFU) { [TOFU, TERRAFORM] } else { [TERRAFORM, TOFU] };
        for path in names.into_iter().filter_map(find_program) {
            if let Ok(program) = Program::at(context, path, last).await
                && numbers(&program.version) >= [1, 0, 0]
            {
                return Some(program);
            }
        }
        None
    }
}

/// During a run, by when every function has its value.
pub async fn find(context: &Context, last: Option<&Program>) -> Result<Program> {
    let wish = Wish::of(context)?.ok_or_else(|| Error::fatal("the program's settings are still function calls"))?;
    wish.find(context, last).await
}

/// Before the run: fails if there is no program, and none can be downloaded.
pub async fn require(context: &Context, last: Option<&Program>) -> Result<()> {
    match Wish::of(context)? {
        Some(wish) => wish.find(context, last).await.map(drop),
        None => Ok(()),
    }
}
