//! Finds a chart, and puts it on disk for helm. A remote one is pinned at its first use.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::contents::{self, Sibling};
use super::flags::{self, Flags};
use super::program::{Command, Program, cannot};
use super::repository::Repository;
use super::{files, transfer, user};
use crate::blueprint::normalized;
use crate::engine::{BlueprintFile, Context};
use crate::sdk::{Error, Result};
use crate::state::Digest;

const MANIFEST: &str = "Chart.yaml";
const ARCHIVE: &str = "chart.tgz";

/// A chart, wherever it comes from.
pub enum Chart {
    /// With the folders beside it that helm is to package into it.
    Folder(Vec<BlueprintFile>, Vec<Sibling>),
    /// With its provenance file, if it is to be verified.
    Archive {
        name: String,
        bytes: Arc<[u8]>,
        provenance: Option<Arc<[u8]>>,
    },
    Remote(Remote),
}

/// A chart that helm must pull.
pub struct Remote {
    pub reference: String,
    pub flags: Flags,
    /// The repository that `reference` names: the blueprint's, or else the user's.
    pub repository: Option<Repository>,
}

/// What a remote chart came to at its first use.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    /// The `Chart::digest` that it is for.
    pub source: Digest,
    pub version: String,
    archive: Digest,
}

/// How new a repository's index must be.
#[derive(Clone, Copy)]
pub enum Index {
    Newest,
    AsLastRead,
}

pub fn is_archive(reference: &str) -> bool {
    [".tgz", ".tar.gz", ".zip"].iter().any(|end| reference.ends_with(end))
}

pub fn is_http(reference: &str) -> bool {
    reference.starts_with("http://") || reference.starts_with("https://")
}

impl Chart {
    /// Reads a local chart, so that it counts among the step's files. Nothing is pulled.
    pub async fn find(helm: &Program, reference: &str, flags: &Flags) -> Result<Chart> {
        let context = &helm.context;
        let updates_dependencies = flags.is_on("dependency-update");
        let flags = flags.only(&flags::FETCH).then(flags.only(&[flags::GLOBAL]));
        let is_url = reference.contains("://");
        let needs_helm = flags.only(&[flags::LOGIN, flags::TLS, flags::PROVENANCE]).iter().next().is_some();
        if is_archive(reference) && !is_url || is_http(reference) && !needs_helm {
            let provenance = match flags.is_on("verify") {
                true => Some(context.file(&format!("{reference}.prov")).await?),
                false => None,
            };
            let name = reference.rsplit('/').next().filter(|name| is_archive(name)).unwrap_or(ARCHIVE).into();
            return Ok(Chart::Archive { name, bytes: context.file(reference).await?, provenance });
        }
        if reference.is_empty() {
            return Err(Error::fatal("`chart` is empty"));
        }
        if !is_url && flags.given("repo").is_none() && context.require_file(&format!("{reference}/{MANIFEST}")).is_ok()
        {
            let files = context.folder(reference).await?;
            let siblings =
                if updates_dependencies { contents::siblings(context, reference, &files).await? } else { Vec::new() };
            return Ok(Chart::Folder(files, siblings));
        }
        Ok(Chart::Remote(Remote::named(helm, reference, flags)))
    }

    /// Of a local chart's contents, or of how a remote one is asked for.
    pub fn digest(&self) -> Digest {
        self.digest_by(contents::digest)
    }

    /// As `digest`, with every file by its bytes, which is how an earlier ctl recorded a chart.
    pub fn digest_of_bytes(&self) -> Digest {
        self.digest_by(|_, bytes| Digest::of(bytes))
    }

    fn digest_by(&self, digest: fn(&str, &[u8]) -> Digest) -> Digest {
        let parts = match self {
            Chart::Folder(..) => self.files().map(|(path, bytes)| json!([path, digest(&path, bytes)])).collect(),
            Chart::Archive { bytes, .. } => return digest(ARCHIVE, bytes),
            Chart::Remote(Remote { reference, flags, repository }) => {
                json!([reference, flags.only(&[flags::CHART_CHOICE]), repository.as_ref().map(|found| &found.url)])
            }
        };
        Digest::of(parts.to_string().as_bytes())
    }

    /// Those of a folder and its siblings, by their paths from it.
    fn files(&self) -> impl Iterator<Item = (String, &[u8])> {
        let (own, siblings) =
            if let Chart::Folder(own, siblings) = self { (&own[..], &siblings[..]) } else { (&[][..], &[][..]) };
        let of_siblings = siblings.iter().flat_map(|Sibling { path, files }| {
            files.iter().map(move |file| (format!("{path}/{}", file.path), &*file.bytes))
        });
        own.iter().map(|file| (file.path.clone(), &*file.bytes)).chain(of_siblings)
    }

    /// Whether a word may be in its files. What is packaged is not looked into.
    pub fn mentions(&self, word: &str) -> bool {
        !matches!(self, Chart::Folder(..))
            || self.files().any(|(path, bytes)| is_archive(&path) || String::from_utf8_lossy(bytes).contains(word))
    }

    pub fn may_ask_the_cluster(&self) -> bool {
        self.mentions("lookup") || self.mentions("Capabilities")
    }

    /// The `repository` of each dependency of a folder.
    pub fn repositories(&self) -> Vec<String> {
        if let Chart::Folder(files, _) = self { contents::repositories(files) } else { Vec::new() }
    }

    /// Has a command's errors name the chart's files as the blueprint does. It was fetched to `path`.
    pub fn name_in<'a>(&self, command: Command<'a>, path: &Path, reference: &str) -> Command<'a> {
        let reference = reference.trim_end_matches('/');
        let Chart::Folder(files, _) = self else { return command.naming(path, reference) };
        let name = contents::metadata(files).map(|found| found.name).collect::<String>();
        let named = |command: Command<'a>, before| {
            command.naming(format!("{before}{name}/templates/"), &format!("{before}{reference}/templates/"))
        };
        ["(", " "].into_iter().fold(command, named).naming(path, reference)
    }

    /// Gives its path, under `folder` or in the cache. A `pin` for this chart is followed.
    pub async fn fetch(
        &self,
        helm: &Program,
        folder: &Path,
        pin: Option<&Pin>,
        index: Index,
    ) -> Result<(PathBuf, Option<Pin>)> {
        match self {
            Chart::Folder(_, siblings) => {
                // Deep enough that each `..` stays within `folder`.
                let depth = siblings.iter().map(|sibling| sibling.path.matches("..").count()).max().unwrap_or(0);
                let root = folder.join("_/".repeat(depth)).join("chart");
                for (path, bytes) in self.files() {
                    files::write(&normalized(&root.join(path)), bytes, files::PRIVATE)?;
                }
                Ok((root, None))
            }
            Chart::Archive { name, bytes, provenance } => {
                let path = folder.join(name);
                if let Some(provenance) = provenance {
                    files::write(&path.with_added_extension("prov"), provenance, files::PRIVATE)?;
                }
                files::write(&path, &files::gzipped(bytes), files::PRIVATE).map(|()| (path, None))
            }
            Chart::Remote(remote) => {
                let source = self.digest();
                let pin = match pin.filter(|pin| pin.source == source) {
                    Some(pin) if files::cached(&pin.archive, ARCHIVE).is_file() => pin.clone(),
                    pin => remote.download(helm, source, pin.map(|pin| pin.version.as_str()), index).await?,
                };
                Ok((files::cached(&pin.archive, ARCHIVE), Some(pin)))
            }
        }
    }
}

impl Remote {
    pub fn named(helm: &Program, reference: &str, flags: Flags) -> Remote {
        let repository = match reference.split_once('/') {
            Some((name, _)) if flags.given("repo").is_none() => {
                Repository::all(helm).into_iter().chain(user::repositories()).find(|found| found.name == name)
            }
            _ => None,
        };
        Remote { reference: reference.into(), flags, repository }
    }

    async fn download(&self, helm: &Program, source: Digest, version: Option<&str>, index: Index) -> Result<Pin> {
        let folder = files::temporary(&helm.context).await?;
        let mut flags = self.flags.clone().or("destination", folder.path().display());
        if let Some(version) = version {
            flags = flags.without(&[&["version"]]).or("version", version);
        }
        if !helm.context.is_preview() {
            helm.context.progress(format!("pulling {}", self.reference));
        }
        transfer::pull_remote(helm, self, flags, index).await?;
        let pulled = std::fs::read_dir(folder.path()).map_err(cannot("read", folder.path()))?.flatten();
        let path = pulled.map(|entry| entry.path()).find(|path| path.extension().is_none_or(|end| end != "prov"));
        let not_a_chart = || Error::fatal(format!("`{}` is not a packaged chart", self.reference));
        let bytes = path.and_then(|path| std::fs::read(path).ok()).ok_or_else(not_a_chart)?;
        let pin = Pin { source, version: version_of(&bytes).ok_or_else(not_a_chart)?, archive: Digest::of(&bytes) };
        files::write(&files::cached(&pin.archive, ARCHIVE), &bytes, files::PRIVATE).map(|()| pin)
    }
}

fn version_of(archive: &[u8]) -> Option<String> {
    #[derive(Deserialize)]
    struct Metadata {
        version: String,
    }
    let manifest = files::unpack_one(archive, |path| path.ends_with(MANIFEST) && path.iter().count() == 2).ok()??;
    serde_yaml::from_slice::<Metadata>(&manifest).ok().map(|metadata| metadata.version)
}

/// For the check before a run: a chart that can only be the blueprint's own must be there.
pub fn validate(context: &Context, reference: &str) -> Result<()> {
    match reference {
        _ if reference.contains("://") || reference.starts_with('/') => Ok(()),
        _ if is_archive(reference) => Ok(context.require_file(reference)?),
        _ if reference.starts_with('.') => Ok(context.require_file(&format!("{reference}/{MANIFEST}"))?),
        _ => Ok(()),
    }
}
