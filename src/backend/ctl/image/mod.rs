//! `ctl.nodes.Image`: built when its sources change, tagged by them, and delivered to the cluster.

mod deliver;
mod ignore;
mod settings;
mod sources;

use std::collections::BTreeSet;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::deliver::{Delivery, deliveries};
use self::settings::{Builder, Settings};
use self::sources::Sources;
use super::shell;
use crate::client::kubernetes::ClusterNode;
use crate::client::kubernetes::images::{REFERENCE, plan_reference};
use crate::engine::{Context, FieldDiff, Frozen, Handler, ImageKey, Preview, Purpose, Reconciler};
use crate::scripting::script::variables;
use crate::sdk::process::Process;
use crate::sdk::{Error, Result};
use crate::workflow::converge::Change;
use crate::workflow::{Call, InstanceSpec, Verb};

/// The key of `Built` among the instance's notes.
const NOTE: &str = "image";
/// A build whose sources change under it is made again, so often.
const MOST_BUILDS: usize = 3;
/// What Docker's client says when its engine is not running.
const NO_ENGINE: &str = "Cannot connect to the Docker daemon";

/// Finds the step that installs an instance's objects in a cluster.
pub type ClusterStep = fn(&InstanceSpec) -> Option<(Call, Box<dyn ClusterNode>)>;

/// The image that was last built and delivered. It is stored, so it is part of the state format.
#[derive(Serialize, Deserialize)]
struct Built {
    reference: String,
    deliveries: BTreeSet<Delivery>,
}

impl Built {
    fn of(context: &Context) -> Option<Built> {
        Built::deserialize(context.this().note(NOTE)?).ok()
    }
}

fn key(context: &Context) -> ImageKey {
    (context.deployment_id().clone(), context.this().id().clone())
}

/// That of the sources. But under `ctl dev`, the image that there is will do while only synced files differ from it.
/// A revert takes the image of its run, which may hold files that were not stored.
fn wanted_reference(context: &Context, settings: &Settings, sources: &Sources) -> Result<String> {
    if let Some(earlier) = earlier_reference(context) {
        return Ok(earlier);
    }
    let synced = context.dev_loop().and_then(|dev| dev.synced_image(&key(context)));
    let reference = match synced.zip(Built::of(context)) {
        Some((synced, built)) if synced.reference == built.reference && synced.rest == sources.rest(settings) => {
            built.reference
        }
        _ => sources.reference(settings),
    };
    context.note_choice(REFERENCE, &reference)?;
    Ok(reference)
}

fn earlier_reference(context: &Context) -> Option<String> {
    context.frozen_choice(REFERENCE).filter(|_| context.deployment.frozen() == Some(Frozen::Revert))
}

/// Call it once `reference` is known to be built and delivered.
fn sync_from_now_on(context: &Context, settings: &Settings, sources: &Sources, reference: &str) {
    let Some(dev) = context.dev_loop() else { return };
    let is_current =
        |known: &crate::engine::SyncedImage| known.reference == reference && known.rest == sources.rest(settings);
    if !dev.synced_image(&key(context)).is_some_and(|known| is_current(&known)) {
        let Some(image) = sources.to_sync(context, settings) else { return dev.stop_syncing(&key(context)) };
        dev.begin_syncing(key(context), image);
    }
    sources.watch_only_the_rest(context);
}

pub(super) struct Build {
    pub cluster_step: ClusterStep,
}

#[async_trait]
impl Handler for Build {
    async fn run(&self, context: &Context) -> Result<Value> {
        let (this, settings) = (context.this(), Settings::of(context)?);
        let mut sources = Sources::read(context, &settings).await?;
        let mut reference = wanted_reference(context, &settings, &sources)?;
        let wanted = deliveries(context, &settings, self.cluster_step).await?;
        let (mut action, mut done) = (Verb::KEEP.done, BTreeSet::new());
        match Built::of(context).filter(|built| built.reference == reference) {
            Some(built) => done = built.deliveries,
            // It cannot be built again, but it was delivered then, and ctl deletes no image.
            None if earlier_reference(context).is_some() && sources.reference(&settings) != reference => {
                (action, done) = ("restored", wanted.clone());
            }
            None => {
                sources = build_until_steady(context, &settings, sources).await?;
                (action, reference) = ("built", sources.reference(&settings));
                context.note_choice(REFERENCE, &reference)?;
            }
        }
        for delivery in wanted.difference(&done) {
            let delivered = delivery.run(context, &settings, &sources, &reference).await;
            if delivered.is_err() && action != "built" {
                // The builder may have dropped the image since.
                this.set_note(NOTE, None)?;
            }
            delivered?;
            action = if action == "built" { action } else { "delivered" };
        }
        this.set_note(NOTE, Some(json!(Built { reference: reference.clone(), deliveries: wanted })))?;
        this.set_runtime_property(REFERENCE, reference.as_str())?;
        sync_from_now_on(context, &settings, &sources, &reference);
        context.conclude(action, reference.rsplit('/').next().unwrap_or(&reference));
        Ok(Value::Null)
    }

    fn validate(&self, context: &Context) -> Result<()> {
        let Some(settings) = Settings::ahead(context)? else { return Ok(()) };
        sources::require_dockerfile(context, &settings)?;
        if settings.command.is_none() { settings.builder().map(drop) } else { Ok(()) }
    }

    async fn validate_ahead(&self, context: &Context) -> Result<()> {
        let Ok(Some(settings)) = Settings::ahead(context) else { return Ok(()) };
        // If the run is refused, a save of a source must still begin another. The step says what cannot be read.
        Sources::read(context, &settings).await.ok();
        // A cluster that is yet to be made is told when the image's turn comes.
        let known = deliveries(context, &settings, self.cluster_step).await.unwrap_or_default();
        known.iter().try_for_each(|delivery| delivery.require_programs(&settings))
    }

    async fn check_files(&self, context: &Context) -> Result<()> {
        Settings::ahead(context).map(drop)
    }

    fn reconciler(&self) -> Option<&dyn Reconciler> {
        Some(self)
    }

    /// It changes nothing that a survey of the cluster would find.
    fn is_bookkeeping(&self) -> bool {
        true
    }
}

#[async_trait]
impl Reconciler for Build {
    async fn diff(&self, context: &Context) -> Result<Option<Preview>> {
        let settings = Settings::of(context)?;
        let sources = Sources::read(context, &settings).await?;
        let reference = wanted_reference(context, &settings, &sources)?;
        plan_reference(context, reference.clone());
        let mut preview = Preview { change: Change::InPlace, summary: reference.clone(), ..Preview::default() };
        let Some(built) = Built::of(context).filter(|_| context.purpose != Purpose::Render) else {
            return Ok(Some(preview));
        };
        if built.reference != reference {
            preview.summary = settings.name.clone();
            preview.diffs = FieldDiff::between(REFERENCE, Some(&built.reference.into()), Some(&reference.into()));
            return Ok(Some(preview));
        }
        let wanted = deliveries(context, &settings, self.cluster_step).await?;
        let remark = |delivery: &Delivery| FieldDiff { path: delivery.to_string(), old: None, new: None };
        preview.diffs = wanted.difference(&built.deliveries).map(remark).collect();
        if preview.diffs.is_empty() {
            preview.change = Change::None;
            sync_from_now_on(context, &settings, &sources, &reference);
        }
        Ok(Some(preview))
    }
}

/// Gives the sources that the image holds. A tag must never stand for other files than those that it was made from.
async fn build_until_steady(context: &Context, settings: &Settings, mut sources: Sources) -> Result<Sources> {
    for _ in 0..MOST_BUILDS {
        let reference = sources.reference(settings);
        build(context, settings, &sources, &reference).await?;
        sources = Sources::read(context, settings).await?;
        if sources.reference(settings) == reference {
            return Ok(sources);
        }
    }
    Err(Error::fatal(format!("the files in `{}` changed during each of {MOST_BUILDS} builds", settings.context))
        .advise("list in `.dockerignore` what is written there meanwhile"))
}

async fn build(context: &Context, settings: &Settings, sources: &Sources, reference: &str) -> Result<()> {
    context.progress(format!("building {reference}"));
    let arguments = variables(settings.build_args.iter().flatten())?;
    if let Some(line) = &settings.command {
        let process = shell::line(line, &sources.base).envs(&arguments).envs([("IMAGE", reference)]);
        return shell::run_until_outdated(context, "the image's `command`", process).await;
    }
    let builder = settings.builder()?;
    let missing = || Error::fatal(format!("there is no Dockerfile for the context `{}`", settings.context));
    let mut process = Process::new(builder.program())
        .args(["build", "--tag", &deliver::local_name(settings, builder, reference), "--file"])
        .args([sources.dockerfile.as_ref().ok_or_else(missing)?])
        .args(settings.target.iter().flat_map(|target| ["--target", target]))
        // The others keep the layers of earlier builds without being asked.
        .args((builder == Builder::Buildah).then_some("--layers"))
        .directory(&sources.base);
    for (name, value) in arguments {
        // Given only a name, a builder takes the value from its environment, which other users cannot read.
        process = match context.mask().apply(&value) == value {
            true => process.args(["--build-arg", &format!("{name}={value}")]),
            false => process.args(["--build-arg", &name]).envs([(&name, &value)]),
        };
    }
    let what = format!("`{} build`", builder.program());
    let built = shell::run_until_outdated(context, &what, process.args([&sources.context.root])).await;
    built.map_err(|error| match error.to_string().contains(NO_ENGINE) {
        true => error.advise("start Docker, or set the image's `builder` to `podman` or `buildah`"),
        false => error,
    })
}

/// The image stays where it is: builders and kubelets clear their own stores.
pub(super) async fn forget(context: &Context) -> Result<()> {
    context.dev_loop().inspect(|dev| dev.stop_syncing(&key(context)));
    context.this().update_runtime_properties(|properties| properties.shift_remove(REFERENCE))?;
    Ok(())
}
