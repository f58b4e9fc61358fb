//! The Repo node. Helm's folders are temporary, so whatever needs a repository adds it again if it has gone.

use std::collections::HashSet;
use std::path::PathBuf;

use async_trait::async_trait;
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::flags::{self, Flags};
use super::program::{Program, says};
use super::{binary, files, mirror, properties, steps};
use crate::engine::{Context, Handler, Reconciler};
use crate::sdk::{Error, NoVerdict, Result};
use crate::workflow::operation;

pub const TYPE: &str = crate::standard!("nodes.helm.Repo");
/// The note of the entry that the instance added.
const ADDED: &str = "helm.repository";

/// The repositories whose index this run has read, by home. Its lock keeps repository commands apart.
#[derive(Default)]
struct Fresh(tokio::sync::Mutex<HashSet<(PathBuf, Entry)>>);

/// A repository as `helm repo list` shows it.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Entry {
    name: String,
    url: String,
}

#[derive(Deserialize)]
struct Properties {
    #[serde(default)]
    use_external_resource: bool,
    resource_config: Repository,
}

/// A repository as the blueprint describes it.
#[derive(Clone, Deserialize)]
pub struct Repository {
    #[serde(deserialize_with = "flags::word")]
    pub name: String,
    #[serde(rename = "repo_url", deserialize_with = "flags::word")]
    pub url: String,
    #[serde(default)]
    pub flags: Flags,
}

impl Repository {
    /// From its `start` step. `None` if it is external.
    fn of(context: &Context) -> Result<Option<Repository>> {
        let Properties { use_external_resource, resource_config } = properties::read(context)?;
        let flags = resource_config.flags.then(Flags::of_operation(context)?);
        Ok((!use_external_resource).then_some(Repository { flags, ..resource_config }))
    }

    /// The blueprint's repositories that this helm knows.
    pub fn all(helm: &Program) -> Vec<Repository> {
        let steps = steps::of_neighbours(helm, TYPE, operation::START);
        steps.iter().filter_map(|step| Repository::of(step).ok()?).collect()
    }

    /// Adds it with its newest index, once in a run.
    pub async fn add(&self, helm: &Program) -> Result<String> {
        let (url, flags) = self.address(&helm.context).await?;
        let key = (helm.home.clone(), Entry { name: self.name.clone(), url: url.clone() });
        let fresh = helm.context.cache::<Fresh>();
        let mut fresh = fresh.0.lock().await;
        if !fresh.contains(&key) {
            helm.command("repo add").args([&self.name, &url]).flags(&flags.or("force-update", "")).run().await?;
            self.redirect_index(helm, &url)?;
            fresh.insert(key);
        }
        Ok(url)
    }

    /// Adds it only if helm has lost it, so that its index stays as it was last read.
    pub async fn restore(&self, helm: &Program) -> Result<()> {
        let entry = Entry { name: self.name.clone(), url: self.address(&helm.context).await?.0 };
        if !self.index(helm).is_file() || !list(helm, &self.flags).await?.contains(&entry) {
            self.add(helm).await?;
        }
        Ok(())
    }

    /// A login within the URL becomes flags, which keep it off the command line.
    async fn address(&self, context: &Context) -> Result<(String, Flags)> {
        let located = mirror::locate(context, &self.url).await?;
        let Some(mut url) = url::Url::parse(&located).ok().filter(|url| url.password().is_some()) else {
            return Ok((located, self.flags.clone()));
        };
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let flags = self.flags.clone().or("username", decoded(url.username()));
        let flags = flags.or("password", decoded(url.password().unwrap_or_default()));
        // Only a URL that cannot have a login refuses these.
        url.set_password(None).and(url.set_username("")).ok();
        Ok((url.into(), flags))
    }

    fn index(&self, helm: &Program) -> PathBuf {
        helm.home.join(format!("cache/repository/{}-index.yaml", self.name))
    }

    /// A mirror's copy of an index may still name the charts by their original URLs.
    fn redirect_index(&self, helm: &Program, mirror: &str) -> Result<()> {
        let path = self.index(helm);
        let index = helm.context.remote().is_mapped(&self.url).then(|| std::fs::read_to_string(&path).ok());
        let Some(index) = index.flatten() else { return Ok(()) };
        let [original, mirror] = [self.url.as_str(), mirror].map(|url| format!("{}/", url.trim_end_matches('/')));
        files::write(&path, index.replace(&original, &mirror).as_bytes(), files::PRIVATE)
    }
}

async fn list(helm: &Program, flags: &Flags) -> Result<Vec<Entry>> {
    match helm.command("repo list").flags(&flags.only(&[flags::GLOBAL])).json().await {
        // Early versions of Helm 3 take an empty list for an error.
        Err(error) if says(&error, "no repositories") => Ok(vec![]),
        listed => listed,
    }
}

fn added(context: &Context) -> Option<Entry> {
    serde_json::from_value(context.this().note(ADDED)?).ok()
}

/// Adds the repository, or makes sure that an external one is there.
pub struct Add;

#[async_trait]
impl Handler for Add {
    async fn run(&self, context: &Context) -> Result<Value> {
        let helm = binary::program(context).await?;
        let own = properties::read::<Properties>(context)?.resource_config;
        let listed = match Repository::of(context)? {
            Some(repository) => {
                if added(context).is_some_and(|before| before.name != own.name) {
                    remove_added(&helm, &own.flags.only(&[flags::GLOBAL])).await?;
                }
                let entry = Entry { name: own.name, url: repository.add(&helm).await? };
                context.this().set_note(ADDED, Some(json!(entry)))?;
                list(&helm, &own.flags).await?
            }
            None => {
                context.this().set_note(ADDED, None)?;
                let (listed, url) = (list(&helm, &own.flags).await?, own.address(context).await?.0);
                let is_it = |entry: &Entry| {
                    entry.name == own.name && entry.url.trim_end_matches('/') == url.trim_end_matches('/')
                };
                if !listed.iter().any(is_it) {
                    return Err(Error::fatal(format!(
                        "the external repository `{}` at {} is not among those of this deployment's helm",
                        own.name, own.url
                    )));
                }
                listed
            }
        };
        context.this().set_runtime_property("list_output", json!(listed))?;
        Ok(Value::Null)
    }

    fn validate(&self, context: &Context) -> Result<()> {
        binary::validate(context, false)
    }

    fn is_bookkeeping(&self) -> bool {
        true
    }

    fn reconciler(&self) -> Option<&dyn Reconciler> {
        Some(&NoVerdict)
    }
}

pub async fn remove(context: &Context) -> Result<()> {
    if added(context).is_none() {
        return Ok(());
    }
    let own = properties::read::<Properties>(context)?.resource_config;
    let flags = own.flags.only(&[flags::GLOBAL]).then(Flags::of_operation(context)?);
    remove_added(&binary::program(context).await?, &flags).await
}

async fn remove_added(helm: &Program, flags: &Flags) -> Result<()> {
    let Some(entry) = added(&helm.context) else { return Ok(()) };
    let fresh = helm.context.cache::<Fresh>();
    let mut fresh = fresh.0.lock().await;
    if list(helm, flags).await?.contains(&entry) {
        helm.command("repo remove").arg(&entry.name).flags(flags).run().await?;
    }
    fresh.remove(&(helm.home.clone(), entry));
    Ok(helm.context.this().set_note(ADDED, None)?)
}

pub async fn update(context: &Context) -> Result<()> {
    let (helm, flags) = (binary::program(context).await?, Flags::of_operation(context)?);
    let repositories = Repository::all(&helm);
    for repository in &repositories {
        repository.restore(&helm).await?;
    }
    let fresh = context.cache::<Fresh>();
    let _guard = fresh.0.lock().await;
    // Helm 3 reports an index that it could not read, and succeeds.
    let printed = helm.command("repo update").flags(&flags).run().await?;
    if let Some((_, why)) = printed.split_once("Unable to get an update") {
        let why: Vec<_> = why.lines().take(2).map(str::trim).collect();
        return Err(Error::fatal(format!("cannot get an update {}", why.join(" "))));
    }
    for repository in &repositories {
        repository.redirect_index(&helm, &repository.address(context).await?.0)?;
    }
    Ok(context.this().set_runtime_property("repo_list", json!(list(&helm, &flags).await?))?)
}

/// What was added and what is listed, if the instance's own entry is no longer among that.
async fn divergence(context: &Context) -> Result<Option<(Entry, Vec<Entry>)>> {
    let helm = binary::program(context).await?;
    let Some(entry) = added(context) else { return Ok(None) };
    if !helm.home.join("config/repositories.yaml").exists() {
        return Ok(None);
    }
    let own = properties::read::<Properties>(context)?.resource_config;
    let listed = list(&helm, &own.flags).await?;
    let is_kept = listed.contains(&entry)
        || listed.contains(&Entry { name: own.name.clone(), url: own.address(context).await?.0 });
    Ok((!is_kept).then_some((entry, listed)))
}

pub async fn check_status(context: &Context) -> Result<Value> {
    Ok(json!(divergence(context).await?.map(|(_, listed)| listed)))
}

pub async fn check_drift(context: &Context) -> Result<Value> {
    let Some((entry, listed)) = divergence(context).await? else { return Ok(Value::Null) };
    Ok(json!(match listed.iter().find(|found| found.name == entry.name) {
        Some(found) => format!("repository `{}` now points to {}", entry.name, found.url),
        None => format!("repository `{}` was removed", entry.name),
    }))
}
