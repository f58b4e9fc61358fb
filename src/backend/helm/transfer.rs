//! Pulls charts from repositories and registries, and pushes them to registries.

use std::path::Path;

use serde::Deserialize;
use tempfile::TempDir;

use super::chart::{self, Chart, Index, Remote};
use super::flags::{self, Flags};
use super::program::{Program, cannot};
use super::registry::{self, Registry};
use super::release::Config;
use super::repository::Repository;
use super::{binary, download, files};
use crate::engine::{Context, Failure, Level, Mapped, Result};

const OCI: &str = "oci://";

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
async fn logged_in(helm: &Program, reference: &str, flags: &Flags) -> Result<(Program, Option<TempDir>)> {
    if flags.given("password").is_none() {
        return registry::restore(helm, reference).await.map(|()| (helm.clone(), None));
    }
    let (helm, folder) = apart(helm).await?;
    let flags = flags.only(&[&["username", "password"], flags::TLS, flags::PLAIN_HTTP]);
    Registry { host: reference.into(), flags: flags.renamed("insecure-skip-tls-verify", "insecure") }
        .log_in(&helm)
        .await?;
    Ok((helm, Some(folder)))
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
            let (helm, _folder) = logged_in(helm, &reference, &flags).await?;
            return pull(&helm, &reference).await;
        }
        _ if chart::is_http(&reference) && flags.given("password").is_some() => {
            return download_with_login(&helm.context, &reference, &flags).await;
        }
        (Some(repository), Index::Newest) => _ = repository.add(helm).await?,
        (Some(repository), Index::AsLastRead) => repository.restore(helm).await?,
        (None, _) => {}
    }
    pull(helm, &reference).await.map_err(|failure| match failure {
        Failure::Fatal(why) if remote.repository.is_none() && !reference.contains("://") => Failure::Fatal(format!(
            "the chart `{reference}` is neither a folder of the blueprint with a Chart.yaml, nor in a Repo node that \
             shares this node's Binary ({why})"
        )),
        failure => failure,
    })
}

async fn download_with_login(context: &Context, reference: &str, flags: &Flags) -> Result<()> {
    let failed = |why: &dyn std::fmt::Display| Failure::Fatal(format!("cannot download {reference}: {why}"));
    if let Some(flag) = flags.only(&[flags::TLS, &["verify", "untar"]]).iter().next() {
        return Err(failed(&format!("`{}` cannot be used with a password here; use a Repo node", flag.name)));
    }
    let mut url = url::Url::parse(reference).map_err(|why| failed(&why))?;
    let [username, password] =
        ["username", "password"].map(|name| flags.get(name).unwrap_or_default().replace('%', "%25"));
    let _ = url.set_username(&username).and(url.set_password(Some(&password)));
    let bytes = download::get(context, url.as_str()).await.map_err(|why| failed(&why))?;
    let name = url.path().rsplit('/').next().unwrap_or_default();
    files::write(&Path::new(flags.given("destination").unwrap_or(".")).join(name), &bytes, files::PRIVATE)
}

/// The operation's inputs, with the node's chart where they name none, and the node's flags that `are_taken`.
fn inputs(context: &Context, are_taken: &[flags::Names]) -> Result<Inputs> {
    let (inputs, config): (Inputs, _) = (context.inputs_as()?, Config::of(context)?);
    let (chart, own) = match inputs.chart.is_empty() {
        true => (config.chart, config.flags),
        false => (inputs.chart, config.flags.without(&[&["version"]])),
    };
    Ok(Inputs { chart, remote: inputs.remote, flags: own.only(are_taken).then(inputs.flags) })
}

pub async fn pull(context: &Context) -> Result<()> {
    let helm = binary::program(context).await?;
    let Inputs { chart, flags, .. } = inputs(context, &[&flags::FETCH[..], &[flags::GLOBAL, flags::PULL]].concat())?;
    let remote = Remote::named(&helm, &chart, flags.clone());
    pull_remote(&helm, &remote, flags, Index::AsLastRead).await?;
    context.log(Level::Info, format!("pulled {chart}"));
    Ok(())
}

pub async fn push(context: &Context) -> Result<()> {
    let helm = binary::program(context).await?;
    let Inputs { chart, remote, flags } =
        inputs(context, &[flags::GLOBAL, flags::TLS, flags::PLAIN_HTTP, flags::LOGIN])?;
    // The plugin has no input for the registry, so blueprints write it after the chart.
    let (chart, remote) = match chart.split_once(&format!(" {OCI}")) {
        Some((chart, remote)) => (chart.trim(), format!("{OCI}{remote}")),
        None => (chart.as_str(), remote),
    };
    if remote.is_empty() {
        return Err(Failure::Fatal(format!("`push` needs the input `remote`, such as `{OCI}HOST/PATH`")));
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
    let (helm, _folder) = logged_in(&helm, &remote, &flags).await?;
    helm.command("push").arg(path).arg(&remote).flags(&flags.without(&[flags::LOGIN])).run().await?;
    context.log(Level::Info, format!("pushed {chart} to {remote}"));
    Ok(())
}
