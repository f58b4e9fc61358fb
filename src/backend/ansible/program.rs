//! Which `ansible-playbook` runs a step.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::settings::{self, texts};
use super::virtualenv;
use crate::engine::{Context, Level, NodeInstance, decode};
use crate::sdk::environment::{expand_home, find_program, is_program};
use crate::sdk::json::without_blanks;
use crate::sdk::{Error, Result};
use crate::topology::{Values, has_calls};

pub const TYPE: &str = crate::standard!("nodes.ansible.Ansible");
pub const NAME: &str = "ansible-playbook";
/// The note on an Ansible node of what `update_playbook_venv` has added.
pub const ADDITIONS: &str = "ansible.additions";
const SETTINGS: [&str; 6] = [
    "ansible_playbook_executable_path",
    "ansible_external_venv",
    "installation_source",
    "extra_packages",
    "galaxy_collections",
    "roles",
];

/// What a step asks of its Ansible.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Needs {
    ansible_playbook_executable_path: Option<String>,
    ansible_external_venv: Option<String>,
    pub installation_source: Option<String>,
    #[serde(deserialize_with = "texts")]
    pub extra_packages: Vec<String>,
    #[serde(deserialize_with = "texts")]
    pub galaxy_collections: Vec<String>,
    #[serde(deserialize_with = "texts")]
    pub roles: Vec<String>,
}

pub struct Program {
    pub path: PathBuf,
    /// Its virtual environment, unless it was found by its path alone.
    pub environment: Option<PathBuf>,
    /// Has the collections and roles that ctl fetched for it.
    pub galaxy: Option<PathBuf>,
}

enum Choice {
    Users(PathBuf, Option<PathBuf>),
    /// With the Python to build it with.
    Build(PathBuf),
}

fn node_of(instance: &NodeInstance) -> Option<NodeInstance> {
    let related = instance.relationships().into_iter().map(|link| link.target);
    std::iter::once(instance.clone()).chain(related).find(|one| one.types().includes(TYPE))
}

impl Needs {
    /// The step's own, and those of a related Ansible node. `None` while one is still a function call.
    pub fn of(context: &Context) -> Result<Option<Needs>> {
        let mut all = vec![settings::values(context)?];
        if let Some(node) = node_of(context.this()) {
            all.extend([node.properties()?, crate::sdk::json::fields(&node.note(ADDITIONS).unwrap_or_default())]);
        }
        let mut needs = Needs::default();
        for values in all {
            let Some(more) = Needs::read(&values)? else { return Ok(None) };
            needs.add(more);
        }
        Ok(Some(needs))
    }

    /// During a run, by when every function has its value.
    pub fn require(context: &Context) -> Result<Needs> {
        Needs::of(context)?.ok_or_else(|| Error::fatal("the settings of Ansible are still function calls"))
    }

    pub fn read(values: &Values) -> Result<Option<Needs>> {
        let own = Value::from(without_blanks(crate::sdk::json::pick(values, &SETTINGS)));
        Ok(if has_calls(&own) { None } else { Some(decode("the settings of Ansible", &own)?) })
    }

    /// Its own choice of program stands.
    pub fn add(&mut self, more: Needs) {
        if self.ansible_playbook_executable_path.is_none() && self.ansible_external_venv.is_none() {
            self.ansible_playbook_executable_path = more.ansible_playbook_executable_path;
            self.ansible_external_venv = more.ansible_external_venv;
        }
        self.installation_source = self.installation_source.take().or(more.installation_source);
        let lists = [
            (&mut self.extra_packages, more.extra_packages),
            (&mut self.galaxy_collections, more.galaxy_collections),
            (&mut self.roles, more.roles),
        ];
        for (own, more) in lists {
            own.extend(more);
            own.sort();
            own.dedup();
        }
    }

    fn choose(&self) -> Result<Choice> {
        let full = |path: &String| std::path::absolute(expand_home(path)).unwrap_or_else(|_| path.into());
        let environment = self.ansible_external_venv.as_ref().map(full);
        let given = self
            .ansible_playbook_executable_path
            .as_ref()
            .map(|path| find_program(path).filter(|_| !path.contains('/')).unwrap_or_else(|| full(path)));
        let given =
            given.map(|path| (path, None)).or(environment.map(|folder| (folder.join("bin").join(NAME), Some(folder))));
        if let Some((path, environment)) = given {
            if !is_program(&path) {
                return Err(Error::fatal(format!("there is no program at {}", path.display()))
                    .advise("if another node puts it there, install that one first with `--only`"));
            }
            return Ok(Choice::Users(path, environment));
        }
        let is_plain = self.extra_packages.is_empty()
            && self.installation_source.as_deref().is_none_or(|source| source == virtualenv::DEFAULT);
        if let Some(path) = find_program(NAME).filter(|_| is_plain) {
            return Ok(Choice::Users(path, None));
        }
        find_program("python3").map(Choice::Build).ok_or_else(|| {
            let lacking = if is_plain {
                "`ansible-playbook` on PATH, and no `python3` to install it with"
            } else {
                "`python3` on PATH to install Ansible with"
            };
            Error::fatal(format!("there is no {lacking}"))
                .advise("install one, or set `ansible_playbook_executable_path`")
        })
    }

    /// Installs nothing.
    pub fn check(&self) -> Result<()> {
        self.choose().map(drop)
    }

    pub async fn provide(&self, context: &Context) -> Result<Program> {
        let (path, environment) = match self.choose()? {
            Choice::Users(path, environment) => {
                self.name_missing_packages(context, &path).await;
                (path, environment)
            }
            Choice::Build(python) => {
                let folder = virtualenv::build(context, &python, self).await?;
                (folder.join("bin").join(NAME), Some(folder))
            }
        };
        Ok(Program { galaxy: virtualenv::fetch_from_galaxy(context, &path, self).await?, path, environment })
    }

    async fn name_missing_packages(&self, context: &Context, program: &Path) {
        let missing = virtualenv::missing_packages(program, &self.extra_packages).await;
        if !missing.is_empty() {
            let (program, missing) = (program.display(), crate::blueprint::quoted(missing));
            context.say_once(
                Level::Warning,
                format!(
                    "{program} lacks {missing} of `extra_packages`, and ctl installs nothing into your own Ansible"
                ),
            );
        }
    }
}
