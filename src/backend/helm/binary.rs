//! The Binary node: which helm runs, and where it keeps its repositories and logins.

use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::program::{HOMES, Program, cannot};
use super::{download, files, flags};
use crate::engine::{Context, Handler, Level, NodeInstance, Reconciler};
use crate::sdk::claims::{Claimed, Description, Managed};
use crate::sdk::environment::{expand_home, find_program};
use crate::sdk::{Error, NoVerdict, Result};
use crate::state::{Digest, Identity};
use crate::topology::InstanceId;

const TYPE: &str = crate::standard!("nodes.helm.Binary");
const RUN_ON_HOST: &str = crate::standard!("helm.relationships.run_on_host");
const DEFAULT_SOURCE: &str = "https://get.helm.sh/helm-v3.6.0-linux-amd64.tar.gz";
const EXECUTABLE_PATH: &str = "executable_path";
/// The note of where the program really is. For a download, `executable_path` is a link to that.
const PROGRAM: &str = "helm.program";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Properties {
    helm_config: HelmConfig,
    use_existing_resource: bool,
    #[serde(deserialize_with = "flags::text")]
    installation_source: String,
    max_sleep_time: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct HelmConfig {
    #[serde(deserialize_with = "flags::text")]
    executable_path: String,
}

/// What is kept of a file that the instance wrote.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum FileState {
    /// The path of a downloaded helm that was copied to the node's `executable_path`.
    OwnCopy(String),
    /// The Utilities plugin claims files under the same scheme, and a node may map its operations too.
    Other(Value),
}

impl Managed for FileState {
    const SCHEME: &'static str = "file:";
}

/// Where a node's helm comes from.
enum Choice {
    Installed(PathBuf),
    Download(String),
}

impl Properties {
    fn given_path(&self) -> Option<PathBuf> {
        std::path::absolute(expand_home(&self.helm_config.executable_path)).ok()
    }

    fn choose(&self) -> Result<Choice> {
        let source = self.installation_source.as_str();
        let may_download = !self.use_existing_resource && !source.is_empty();
        let in_place_of_foreign = download::for_this_platform(source);
        let is_pinned = may_download && source != DEFAULT_SOURCE && in_place_of_foreign.is_none();
        let found = if is_pinned { None } else { find_program(download::NAME) };
        match (self.given_path(), found) {
            (Some(given), _) if given.is_file() => Ok(Choice::Installed(given)),
            (Some(given), _) if !may_download => {
                Err(Error::fatal(format!("there is no helm program at {}", given.display())))
            }
            (_, Some(found)) => Ok(Choice::Installed(found)),
            _ if may_download => Ok(Choice::Download(in_place_of_foreign.unwrap_or_else(|| source.into()))),
            _ => Err(Error::fatal("there is no `helm` on PATH")
                .advise("install Helm 3 or 4, or set `helm_config.executable_path`")),
        }
    }
}

/// The Binary that an instance is, or is related to.
pub fn of(instance: &NodeInstance) -> Option<NodeInstance> {
    if instance.types().includes(TYPE) {
        return Some(instance.clone());
    }
    let mut related = instance.relationships();
    related.retain(|link| link.types.includes(RUN_ON_HOST) || link.target.types().includes(TYPE));
    related.into_iter().min_by_key(|link| !link.types.includes(RUN_ON_HOST)).map(|link| link.target)
}

fn noted(binary: &NodeInstance) -> Option<PathBuf> {
    binary.note(PROGRAM)?.as_str().map(PathBuf::from).filter(|path| path.is_file())
}

async fn home(context: &Context, binary: Option<&InstanceId>) -> Result<PathBuf> {
    let parent =
        if context.is_preview() { context.temporary_folder().await? } else { context.lasting_folder().await? };
    Ok(parent.join(format!("helm-{:.8}", Digest::of(binary.map_or("", InstanceId::as_str).as_bytes()))))
}

async fn program_at(context: &Context, path: PathBuf, binary: Option<InstanceId>) -> Result<Program> {
    const USUAL_SECONDS: u32 = 300;
    let seconds = context.this().properties_as::<Properties>()?.max_sleep_time.filter(|seconds| *seconds > 0);
    let limit = Duration::from_secs(seconds.unwrap_or(USUAL_SECONDS).into());
    Ok(Program { context: context.clone(), path, home: home(context, binary.as_ref()).await?, binary, limit })
}

/// The helm of the operation's node. One that has gone since it was installed is found or fetched again.
pub async fn program(context: &Context) -> Result<Program> {
    let binary = of(context.this());
    let path = match binary.as_ref().and_then(noted) {
        Some(path) => path,
        None => match binary.as_ref().unwrap_or(context.this()).properties_as::<Properties>()?.choose()? {
            Choice::Installed(path) => path,
            Choice::Download(source) => download::fetch(context, &source).await?,
        },
    };
    program_at(context, path, binary.map(|binary| binary.id().clone())).await
}

/// Fails if helm is missing, and nothing that runs earlier could put it there, or it `is_needed_now`.
pub fn validate(context: &Context, is_needed_now: bool) -> Result<()> {
    let this = context.this();
    let is_own_choice = of(this).is_none_or(|binary| binary.id() == this.id());
    let may_be_provided = this.relationships().iter().any(|link| !link.target.types().name().contains(".helm."));
    match this.properties_as::<Properties>() {
        Ok(properties) if is_own_choice && (is_needed_now || !may_be_provided) => properties.choose().map(drop),
        _ => Ok(()),
    }
}

/// Finds or downloads helm, and makes its folders.
pub struct Install;

#[async_trait]
impl Handler for Install {
    async fn run(&self, context: &Context) -> Result<Value> {
        let this = context.this();
        let properties: Properties = this.properties_as()?;
        remove_own_copy(context)?;
        let (path, is_downloaded) = match properties.choose()? {
            Choice::Installed(path) => (path, false),
            Choice::Download(source) => (download::fetch(context, &source).await?, true),
        };
        let helm = program_at(context, path.clone(), Some(this.id().clone())).await?;
        helm.version().await?;
        for (name, folder) in HOMES.map(|(name, folder)| (name, helm.home.join(folder))) {
            std::fs::create_dir_all(&folder).map_err(cannot("make", &folder))?;
            this.set_runtime_property(name, folder.to_string_lossy())?;
        }
        let shown = match properties.given_path() {
            _ if !is_downloaded => path.clone(),
            Some(given) => {
                let identity = Identity::from(format!("{}{}", FileState::SCHEME, given.display()));
                let description = Description::named(format!("the program {}", given.display()));
                context
                    .claims()
                    .record(&identity, &FileState::OwnCopy(given.to_string_lossy().into()), description)
                    .await?;
                files::write(&given, &std::fs::read(&path).map_err(cannot("read", &path))?, files::EXECUTABLE)?;
                given
            }
            None => {
                let link = helm.home.join(download::NAME);
                // If an old link cannot be removed, making the new one says so.
                std::fs::remove_file(&link).ok();
                std::os::unix::fs::symlink(&path, &link).map_err(cannot("make", &link))?;
                link
            }
        };
        context.log(Level::Info, format!("using Helm {} at {}", helm.version_text().await?, shown.display()));
        this.set_note(PROGRAM, Some(path.to_string_lossy().into()))?;
        this.set_runtime_property(EXECUTABLE_PATH, shown.to_string_lossy())?;
        Ok(Value::Null)
    }

    fn validate(&self, context: &Context) -> Result<()> {
        validate(context, false)
    }

    fn is_bookkeeping(&self) -> bool {
        true
    }

    fn reconciler(&self) -> Option<&dyn Reconciler> {
        Some(&NoVerdict)
    }
}

fn remove_own_copy(context: &Context) -> Result<()> {
    let claims = context.claims::<FileState>();
    for Claimed { identity, state } in claims.all()? {
        let FileState::OwnCopy(path) = state else { continue };
        let path = Path::new(&path);
        if path.exists() {
            std::fs::remove_file(path).map_err(cannot("remove", path))?;
        }
        claims.release(&identity)?;
    }
    Ok(())
}

pub async fn check_status(context: &Context) -> Result<()> {
    let recorded = context.this().runtime_properties();
    let path = Path::new(recorded.get(EXECUTABLE_PATH).and_then(Value::as_str).unwrap_or(download::NAME));
    // The link goes with the temporary folder, as at a reboot, and nothing needs it.
    let is_tidied = path.parent().is_some_and(|folder| !folder.exists()) && noted(context.this()).is_some();
    if path.is_file() || is_tidied {
        return Ok(());
    }
    Err(Error::fatal(format!("there is no helm program at {}", path.display())))
}

pub async fn uninstall(context: &Context) -> Result<()> {
    remove_own_copy(context)?;
    let home = home(context, Some(context.this().id())).await?;
    if home.exists() {
        std::fs::remove_dir_all(&home).map_err(cannot("remove", &home))?;
    }
    Ok(())
}

/// Copies the Binary's runtime properties to the source of the relationship, whose scripts may read them.
pub struct Share;

#[async_trait]
impl Handler for Share {
    async fn run(&self, context: &Context) -> Result<Value> {
        let mut shared = context.target().map(NodeInstance::runtime_properties).unwrap_or_default();
        shared.retain(|name, _| name == EXECUTABLE_PATH || HOMES.iter().any(|(home, _)| name == home));
        context.this().update_runtime_properties(|properties| properties.extend(shared))?;
        Ok(Value::Null)
    }

    fn is_bookkeeping(&self) -> bool {
        true
    }
}
