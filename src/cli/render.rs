//! `ctl render`

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use serde_json::Value;

use super::{App, install, options};
use crate::backend::cluster_step;
use crate::client::kubernetes::images::is_image;
use crate::engine::{self, Context, Mode, NodeInstance, Session};
use crate::run::{Error, Result};
use crate::topology::InstanceId;
use crate::workflow::{Call, operation};

#[derive(Args)]
pub struct Arguments {
    /// Only this node's
    node: Option<String>,
    /// A file, a folder, or a zip or tar archive [default: blueprint.yaml]
    #[arg(long, value_name = "BLUEPRINT")]
    pub blueprint: Option<PathBuf>,
    /// The main file within a folder or an archive
    #[arg(short = 'n', long, value_name = "NAME")]
    main_file: Option<String>,
    #[command(flatten)]
    inputs: options::Inputs,
}

pub async fn run(app: &App, Arguments { mut node, blueprint, main_file, inputs }: Arguments) -> Result<()> {
    // Other commands take the blueprint in this place.
    let is_file = |name: &mut String| name.contains('.') && PathBuf::from(&name).is_file();
    let path = blueprint.or_else(|| node.take_if(is_file).map(PathBuf::from));
    let request = install::request(app, &options::Blueprint { path, main_file }, &inputs)?;
    let session = app.reader(app.store_to_read()?)?.look_ahead(&request, app.environment.is_some()).await?;
    let all = session.instances();
    let is_new = |id: &&InstanceId| !session.deployment.exists(id);
    let pending: HashSet<_> = all.iter().map(NodeInstance::id).filter(is_new).cloned().collect();
    let renderer = Renderer { session: &session, pending: pending.into() };

    let chosen = match &node {
        Some(name) => session.named(name).map_err(|error| Error::refused(error.to_string()))?,
        None => all,
    };
    let mut rendered = Vec::new();
    for instance in &chosen {
        let name = session.source_of(instance.instance(), None).name().to_string();
        let objects = renderer.objects(instance).await;
        let objects = objects.map_err(|error| Error::refused(format!("cannot render `{name}`: {error}")))?;
        rendered.extend(objects.map(|objects| (name, objects)));
    }
    match &node {
        Some(name) if rendered.is_empty() => Err(Error::refused(format!("`{name}` has no manifest and no chart"))),
        _ => print(app, &rendered),
    }
}

struct Renderer<'a> {
    session: &'a Session,
    /// The instances whose attributes are not known yet.
    pending: Arc<HashSet<InstanceId>>,
}

impl Renderer<'_> {
    /// `None` if the instance installs nothing in a cluster.
    async fn objects(&self, instance: &NodeInstance) -> Result<Option<Vec<Value>>, engine::Error> {
        let step = self.session.deployment.wanted(instance.id()).and_then(|spec| cluster_step(&spec));
        let Some((call, node)) = step else { return Ok(None) };
        let mut pending = (*self.pending).clone();
        let context = Context::new(self.session, &call, Mode::Preview(self.pending.clone()))?;
        for image in context.this().dependencies().into_iter().filter(is_image) {
            self.plan_reference(&image).await?;
            pending.insert(image.id().clone());
        }
        node.render(&Context::new(self.session, &call, Mode::Preview(pending.into()))?).await.map(Some)
    }

    /// An image's preview works out the tag that its sources would be built under.
    async fn plan_reference(&self, image: &NodeInstance) -> Result<(), engine::Error> {
        let Some(call) = Call::of_node(&image.definition, operation::CREATE) else { return Ok(()) };
        let resolved = self.session.environment.backends.require_operation(&call.operation.implementation)?;
        let Some(reconciler) = resolved.handler.reconciler() else { return Ok(()) };
        reconciler.diff(&Context::new(self.session, &call, Mode::Preview(self.pending.clone()))?).await.map(drop)
    }
}

fn print(app: &App, rendered: &[(String, Vec<Value>)]) -> Result<()> {
    let all = rendered.iter().flat_map(|(name, objects)| objects.iter().map(move |object| (name, object)));
    // A Secret's value is hidden in the objects before it too.
    all.clone().for_each(|(_, object)| drop(app.printer.shown(object)));
    if app.printer.is_json {
        app.printer.json(&all.map(|(_, object)| object).collect::<Vec<_>>());
        return Ok(());
    }
    for (name, object) in all {
        let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX };
        let text = serde_saphyr::to_string_with_options(&app.printer.shown(object), options);
        let text =
            text.map_err(|error| Error::Failed(format!("cannot write an object of `{name}` as YAML: {error}")))?;
        app.printer.unmasked(&format!("---\n# {}\n{}", name.escape_debug(), text.strip_suffix('\n').unwrap_or(&text)));
    }
    Ok(())
}
