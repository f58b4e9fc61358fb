//! Pulls charts from repositories and registries, and pushes them to registries.

use std::path::Path;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;

use super::chart::{self, Chart, Index, Remote};
use super::flags::{self, Flags};
use super::program::{Program, cannot, is_fatal};
use super::registry::{self, Registry};
use super::release::{Config, Setup};
use super::repository::Repository;
use super::{binary, download, files};
use crate::engine::{Context, Handler, Level, Mapped};
use crate::sdk::{Error, Result};

/// In the error about a chart that is nowhere. An earlier step may yet add it to the user's repositories.
pub const NOT_FOUND: &str = "is neither a folder of the blueprint";
const OCI: &str = "oci://";

/// The inputs of `pull` and `push`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Inputs {
    #[serde(deserialize_with = "flags::word")]
    chart: String,
    #[serde(deserialize_with = "flags::word")]
    remote: String,
    flags: Flags,
}

/// A helm that knows no repository or login, for one that a command's own flags describe.
/// `pull` and `push` take a password only on their command line, where other users could read it.
async fn apart(helm: &Program) -> Result<(Program, TempDir)> {
    let folder = files::temporary(&helm.context).await?;
    Ok((Program { home: folder.path().into(), ..helm.clone() }, folder))
}

fn mapped(context: &Context, reference: &str) -> String {
    match context.remote().locate(reference) {
        Mapped::Url(url) => url,
        Mapped::Path(_) => reference.into(),
    }
}

/// A helm that is logged in to the registry of `reference`, and a folder to keep while it is used.
async fn logged_in(helm: &Program, reference: &str, flags: &Flags) -> Result<LoggedIn> {
    if flags.given("password").is_none() {
        return Ok(LoggedIn { helm: helm.clone(), flags: registry::restore(helm, reference).await?, _folder: None });
    }
    let (helm, folder) = apart(helm).await?;
    let flags = flags.only(&[&["username", "password"], flags::TLS, flags::PLAIN_HTTP]);
    Registry { host: reference.into(), flags: flags.renamed("insecure-skip-tls-verify", "insecure") }
        .log_in(&helm)
        .await?;
    Ok(LoggedIn { helm, flags: Flags::default(), _folder: Some(folder) })
}

pub async fn pull_remote(helm: &Program, remote: &Remote, flags: Flags, index: Index) -> Result<()> {
    let pull = async |helm: &Program, reference: &str| {
        let flags = flags.clone().without(&[flags::LOGIN, &["repo"]]);
        helm.command("pull").arg(reference).flags(&flags).run().await.map(drop)
    };
    let reference = match flags.given("repo") {
        Some(url) if !remote.reference.contains("://") => {
            let name = remote.reference.split_once('/').map_or(&*remote.reference, |(_, name)| name);
            if !url.starts_with(OCI) {
                let (helm, _folder) = apart(helm).await?;
                let flags = flags.only(&[flags::LOGIN, flags::TLS]);
                Repository { name: "repo".into(), url: url.into(), flags }.add(&helm).await?;
                return pull(&helm, &format!("repo/{name}")).await;
            }
            format!("{}/{name}", url.trim_end_matches('/'))
        }
        _ => remote.reference.clone(),
    };
    let reference = mapped(&helm.context, &reference);
    match (&remote.repository, index) {
        _ if reference.starts_with(OCI) => {
            let login = logged_in(helm, &reference, &flags).await?;
            let flags = login.flags.clone().then(flags.clone().without(&[flags::LOGIN, &["repo"]]));
            return login.helm.command("pull").arg(&reference).flags(&flags).run().await.map(drop);
        }
        _ if chart::is_http(&reference) && flags.given("password").is_some() => {
            return download_with_login(&helm.context, &reference, &flags).await;
        }
        (Some(repository), Index::Newest) => {
            repository.add(helm).await?;
        }
        (Some(repository), Index::AsLastRead) => repository.restore(helm).await?,
        (None, _) => {}
    }
    match pull(helm, &reference).await {
        Err(error) if is_fatal(&error) && remote.repository.is_none() && !reference.contains("://") => {
            Err(Error::fatal(format!(
                "the chart `{reference}` {NOT_FOUND} with a Chart.yaml, nor in a Repo node \
                 that shares this node's Binary, nor in one of your own repositories ({error})"
            )))
        }
        outcome => outcome,
    }
}

async fn download_with_login(context: &Context, reference: &str, flags: &Flags) -> Result<()> {
    let failed = |why: &dyn std::fmt::Display| Error::fatal(format!("cannot download {reference}")).because(why);
    if let Some(flag) = flags.only(&[flags::TLS, &["verify", "untar"]]).iter().next() {
        return Err(failed(&format!("`{}` cannot be used with a password here", flag.name)).advise("use a Repo node"));
    }
    let mut url = url::Url::parse(reference).map_err(|why| failed(&why))?;
    let [username, password] =
        ["username", "password"].map(|name| flags.get(name).unwrap_or_default().replace('%', "%25"));
    // Only a URL that cannot have a login refuses these.
    url.set_username(&username).and(url.set_password(Some(&password))).ok();
    let bytes = download::get(context, url.as_str()).await.map_err(|why| failed(&why))?;
    let name = url.path().rsplit('/').next().unwrap_or_default();
    files::write(&Path::new(flags.given("destination").unwrap_or(".")).join(name), &bytes, files::PRIVATE)
}

/// The operation's inputs, with the node's chart where they name none, and the node's flags that `are_taken`.
fn inputs(context: &Context, setup: Setup, are_taken: &[flags::Names]) -> Result<Inputs> {
    let inputs: Inputs = context.inputs_as()?;
    let config = Config::of(context, setup)?;
    let (chart, own) = match inputs.chart.is_empty() {
        true => (config.chart, config.flags),
        false => (inputs.chart, config.flags.without(&[&["version"]])),
    };
    Ok(Inputs { chart, remote: inputs.remote, flags: own.only(are_taken).then(inputs.flags) })
}

/// Downloads a chart to where the user is.
pub struct Pull(pub Setup);

#[async_trait]
impl Handler for Pull {
    async fn run(&self, context: &Context) -> Result<Value> {
        let helm = binary::program(context).await?;
        let Inputs { chart, flags, .. } =
            inputs(context, self.0, &[&flags::FETCH[..], &[flags::GLOBAL, flags::PULL]].concat())?;
        let remote = Remote::named(&helm, &chart, flags.clone());
        pull_remote(&helm, &remote, flags, Index::AsLastRead).await?;
        context.log(Level::Info, format!("pulled {chart}"));
        Ok(Value::Null)
    }
}

/// Sends a chart to a registry, packed first if it is a folder.
pub struct Push(pub Setup);

#[async_trait]
impl Handler for Push {
    async fn run(&self, context: &Context) -> Result<Value> {
        let helm = binary::program(context).await?;
        let Inputs { chart, remote, flags } =
            inputs(context, self.0, &[flags::GLOBAL, flags::TLS, flags::PLAIN_HTTP, flags::LOGIN])?;
        // The plugin has no input for the registry, so blueprints write it after the chart.
        let (chart, remote) = match chart.split_once(&format!(" {OCI}")) {
            Some((chart, remote)) => (chart.trim(), format!("{OCI}{remote}")),
            None => (chart.as_str(), remote),
        };
        if remote.is_empty() {
            return Err(Error::fatal(format!("`push` needs the input `remote`, such as `{OCI}HOST/PATH`")));
        }
        let folder = files::temporary(context).await?;
        let found = Chart::find(&helm, chart, &Flags::default()).await?;
        let (mut path, _) = found.fetch(&helm, folder.path(), None, Index::AsLastRead).await?;
        if path.is_dir() {
            let packed = folder.path().join("packed");
            helm.command("package").arg(&path).arg("--destination").arg(&packed).run().await?;
            path = std::fs::read_dir(&packed)
                .map_err(cannot("read", &packed))?
                .flatten()
                .next()
                .map_or(path, |file| file.path());
        }
        let remote = mapped(context, &remote);
        let login = logged_in(&helm, &remote, &flags).await?;
        let flags = login.flags.clone().then(flags.without(&[flags::LOGIN]));
        login.helm.command("push").arg(path).arg(&remote).flags(&flags).run().await?;
        context.log(Level::Info, format!("pushed {chart} to {remote}"));
        Ok(Value::Null)
    }
}

/// A helm that may use a registry, and the flags that it needs for that.
struct LoggedIn {
    helm: Program,
    flags: Flags,
    _folder: Option<TempDir>,
}
