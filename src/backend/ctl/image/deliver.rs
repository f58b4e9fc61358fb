//! Brings a built image to the clusters of the nodes that depend on it.

use std::collections::BTreeSet;

use super::ClusterStep;
use super::settings::{Builder, Deliver, Settings};
use super::sources::Sources;
use crate::backend::ctl::shell;
use crate::client::kubernetes::images::qualified;
use crate::client::kubernetes::{Locality, destination};
use crate::engine::{Context, Mode};
use crate::sdk::environment::{is_on_path, variable};
use crate::sdk::process::Process;
use crate::sdk::{Error, Result};

/// One way in which the image is delivered. It is stored, so it is part of the state format.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Delivery {
    /// Each with its tool's name for the cluster.
    Minikube(String),
    Kind(String),
    K3d(String),
    Push,
    Command(String),
}

/// `None` where the cluster runs what the builder has built.
fn to(locality: Locality, builder: Option<Builder>) -> Option<Delivery> {
    let is_docker = builder.is_none_or(|builder| builder == Builder::Docker);
    match locality {
        Locality::Minikube(name) if is_docker && variable("MINIKUBE_ACTIVE_DOCKERD").as_ref() == Some(&name) => None,
        Locality::Desktop if is_docker => None,
        Locality::Minikube(name) => Some(Delivery::Minikube(name)),
        Locality::Kind(name) => Some(Delivery::Kind(name)),
        Locality::K3d(name) => Some(Delivery::K3d(name)),
        Locality::Desktop | Locality::OtherLocal | Locality::Remote => Some(Delivery::Push),
    }
}

pub(super) async fn deliveries(
    context: &Context,
    settings: &Settings,
    cluster_step: ClusterStep,
) -> Result<BTreeSet<Delivery>> {
    Ok(match &settings.deliver {
        Deliver::None => BTreeSet::new(),
        Deliver::Push => [Delivery::Push].into(),
        Deliver::Command(line) => [Delivery::Command(line.clone())].into(),
        Deliver::Auto => {
            let localities = localities(context, cluster_step).await?;
            localities.into_iter().filter_map(|locality| to(locality, settings.builder().ok())).collect()
        }
    })
}

/// Those of the dependents' clusters, or with no such dependent that of the user's own.
async fn localities(context: &Context, cluster_step: ClusterStep) -> Result<Vec<Locality>> {
    let (this, mut found) = (context.this(), Vec::new());
    let wanted = context.instances().into_iter().filter(|instance| !context.is_leaving(instance.id()));
    for instance in wanted.filter_map(|instance| this.other(instance.id())) {
        let Some((call, _)) = cluster_step(&instance.definition) else { continue };
        if instance.dependencies().iter().all(|dependency| dependency.id() != this.id()) {
            continue;
        }
        let unknown = |error: Error| {
            Error::fatal(format!("cannot tell the cluster of `{}`, to deliver the image there", instance.node()))
                .because(error)
                .advise("have the image depend on what makes the cluster, or set its `deliver`")
        };
        let theirs =
            Context::new(context, &call, Mode::Preview(Default::default())).map_err(|error| unknown(error.into()))?;
        let client_config = theirs.this().property("client_config").map_err(|error| unknown(error.into()))?;
        found.push(destination(&theirs, client_config.as_ref()).await.map_err(unknown)?.locality);
    }
    if found.is_empty() {
        found.push(destination(context, None).await.map_or(Locality::Remote, |own| own.locality));
    }
    Ok(found)
}

/// What the builder calls the image. Podman and Buildah would put a short name under `localhost`, where no kubelet
/// looks for it.
pub(super) fn local_name(settings: &Settings, builder: Builder, reference: &str) -> String {
    if builder == Builder::Docker || settings.command.is_some() { reference.into() } else { qualified(reference) }
}

impl Delivery {
    fn tool(&self) -> Option<&'static str> {
        match self {
            Delivery::Minikube(_) => Some("minikube"),
            Delivery::Kind(_) => Some("kind"),
            Delivery::K3d(_) => Some("k3d"),
            Delivery::Push | Delivery::Command(_) => None,
        }
    }

    pub fn require_programs(&self, settings: &Settings) -> Result<()> {
        match self.tool() {
            Some(tool) if !is_on_path(tool) => Err(Error::fatal(format!(
                "the cluster is {tool}'s, but `{tool}` is not on PATH to load the image into it"
            ))
            .advise("install it, or set the image's `deliver`")),
            None if *self == Delivery::Push => settings.builder().map(drop),
            _ => Ok(()),
        }
    }

    pub async fn run(&self, context: &Context, settings: &Settings, sources: &Sources, reference: &str) -> Result<()> {
        self.require_programs(settings)?;
        context.progress(self.to_string());
        let (tool, cluster) = match self {
            Delivery::Command(line) => {
                let process = shell::line(line, &sources.base).envs([("IMAGE", reference)]);
                return shell::run_until_outdated(context, "the command of `deliver`", process).await;
            }
            Delivery::Push => {
                let builder = settings.builder()?;
                let pushed =
                    run(context, builder.program(), &["push", &local_name(settings, builder, reference)]).await;
                return pushed.map_err(|error| error.advise("`deliver` has other ways to bring it to the cluster"));
            }
            Delivery::Minikube(cluster) => (["minikube", "image", "load", "--profile"], cluster),
            Delivery::Kind(cluster) => (["kind", "load", "docker-image", "--name"], cluster),
            Delivery::K3d(cluster) => (["k3d", "image", "import", "--cluster"], cluster),
        };
        let [program, verb, object, option] = tool;
        let builder = settings.builder().unwrap_or(Builder::Docker);
        if builder == Builder::Docker {
            return run(context, program, &[verb, object, reference, option, cluster]).await;
        }
        // The tools read only Docker's engine, or an archive.
        let folder = tempfile::tempdir_in(context.temporary_folder().await?);
        let folder = folder.map_err(|error| Error::fatal("cannot make a temporary folder").because(error))?;
        let archive = folder.path().join("image.tar").to_string_lossy().into_owned();
        let destination = format!("docker-archive:{archive}:{}", qualified(reference));
        run(context, builder.program(), &["push", &local_name(settings, builder, reference), &destination]).await?;
        let object = if program == "kind" { "image-archive" } else { object };
        run(context, program, &[verb, object, &archive, option, cluster]).await
    }
}

async fn run(context: &Context, program: &str, arguments: &[&str]) -> Result<()> {
    let what = format!("`{program} {}`", arguments.first().unwrap_or(&""));
    shell::run_until_outdated(context, &what, Process::new(program).args(arguments)).await
}

impl std::fmt::Display for Delivery {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Delivery::Minikube(name) | Delivery::Kind(name) | Delivery::K3d(name) => {
                write!(f, "loading it into the {} cluster {name}", self.tool().unwrap_or_default())
            }
            Delivery::Push => write!(f, "pushing it"),
            Delivery::Command(_) => write!(f, "delivering it by its command"),
        }
    }
}
