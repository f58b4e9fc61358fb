//! Finds a child's blueprint, and the `Blueprint` node, which gives one a name.

use serde_json::json;

use super::config::{self, Blueprint, Config};
use crate::engine::{ChildBlueprint, ChildFiles, Context, Failure, NodeInstance, Preview, Result};
use crate::sdk::secrets;
use crate::state::{Digest, Identity, Resource};
use crate::workflow::converge::Change;

const KIND: &str = "blueprint:";
/// Where a Manager keeps each blueprint's own archive, which a blueprint names to reach its other files.
const OWN_ARCHIVE: &str = "../uploaded-blueprints/";

fn unknown(id: &str) -> Failure {
    Failure::Fatal(format!("no blueprint is named `{id}`; name one with `ctl blueprints add {id} PATH`"))
}

async fn in_archive(context: &Context, source: &Blueprint) -> Result<Option<ChildBlueprint>> {
    let Some(name) = source.blueprint_archive.as_deref() else { return Ok(None) };
    let name = if name.contains(OWN_ARCHIVE) { "." } else { name };
    context.child_blueprint(name, source.main_file_name.clone()).await.map(Some)
}

async fn search(context: &Context, source: &Blueprint) -> Result<Option<ChildBlueprint>> {
    let is_named = source.external_resource || source.blueprint_archive.is_none();
    if let Some(id) = source.id.as_ref().filter(|_| is_named) {
        if let Some(place) = context.deployments.registered(id)? {
            return Ok(Some(ChildBlueprint {
                place,
                files: ChildFiles::OnDisk,
                main_file: source.main_file_name.clone(),
            }));
        }
        // A Manager would have it from the Component that brought its archive.
        let shown =
            |instance: NodeInstance| config::read::<Blueprint>(instance.runtime_properties().remove("blueprint")?).ok();
        let mut siblings =
            context.instances().into_iter().filter(|instance| instance.id() != context.this().id()).filter_map(shown);
        if let Some(brought) = siblings.find(|other| other.id.as_ref() == Some(id) && other.blueprint_archive.is_some())
        {
            return in_archive(context, &brought).await;
        }
    }
    in_archive(context, source).await
}

pub async fn find(context: &Context, source: &Blueprint) -> Result<ChildBlueprint> {
    let nameless = || Failure::Fatal("the blueprint has neither a `blueprint_archive` nor an `id`".into());
    search(context, source).await?.ok_or_else(|| source.id.as_deref().map_or_else(nameless, unknown))
}

/// Before the run. `None` if a node that runs earlier may yet name it.
pub async fn find_ahead(context: &Context, source: &Blueprint) -> Result<Option<ChildBlueprint>> {
    let may_bring = |instance: &NodeInstance| {
        let config = instance.definition.template().properties.at("resource_config");
        [config, config.at("blueprint")].iter().any(|source| {
            !source.at("blueprint_archive").is_null() && source.at("blueprint_archive").as_str() != Some("")
        })
    };
    if context.workflow != "install" || context.instances().iter().any(may_bring) {
        return search(context, source).await;
    }
    find(context, source).await.map(Some)
}

/// Nothing is uploaded: the blueprint is read when the child is installed.
pub fn show(context: &Context) -> Result<()> {
    let source = Config::of(context)?.blueprint;
    let shown = json!({
        "id": source.id.unwrap_or_else(|| context.this().id().to_string()),
        "blueprint_archive": source.blueprint_archive.unwrap_or_default(),
        "application_file_name": source.main_file_name,
    });
    context.this().set_runtime_property("blueprint", shown)
}

fn own(context: &Context) -> Result<(String, Blueprint)> {
    let source: Blueprint = config::read(config::setting(context, "resource_config")?)?;
    Ok((source.id.clone().unwrap_or_else(|| context.this().id().to_string()), source))
}

/// A copy that ctl wrote may have gone with the machine's temporary files.
pub fn preview(context: &Context) -> Result<Option<Preview>> {
    let is_there = context.deployments.registered(&own(context)?.0)?.is_some_and(|path| path.exists());
    Ok((!is_there).then(|| Preview { change: Change::InPlace, ..Preview::default() }))
}

pub async fn name(context: &Context) -> Result<()> {
    let (id, source) = own(context)?;
    let identity = Identity::from(format!("{KIND}{id}"));
    let is_ours = context.this().resources().contains_key(&identity) || !context.other_owners(&identity)?.is_empty();
    match context.deployments.registered(&id)? {
        None if source.external_resource => return Err(unknown(&id)),
        // The user's own choice for the name stands.
        Some(_) if source.external_resource || !is_ours => {}
        _ => {
            let blueprint = in_archive(context, &source).await?;
            let blueprint = blueprint.ok_or_else(|| Failure::Fatal("`blueprint_archive` is empty".into()))?;
            let folder = context.lasting_folder().await?.join(Digest::random().as_str());
            let path = context.deployments.put_on_disk(blueprint, &folder)?;
            context
                .claim(&identity, Resource { description: format!("blueprint {id}"), ..Resource::default() })
                .await?;
            context.deployments.register(&id, Some(&path)).await?;
        }
    }
    forget_all_but(context, Some(&identity)).await?;
    config::store_secrets(context).await?;
    context.this().set_runtime_property("blueprint", json!({"id": id}))
}

pub async fn forget(context: &Context) -> Result<()> {
    forget_all_but(context, None).await?;
    secrets::delete_all_but(context, &[]).await
}

async fn forget_all_but(context: &Context, kept: Option<&Identity>) -> Result<()> {
    for identity in context.this().resources().keys().filter(|identity| Some(*identity) != kept) {
        let Some(id) = identity.as_str().strip_prefix(KIND) else { continue };
        if !context.leave_to_others(identity).await? {
            context.deployments.register(id, None).await?;
            context.release(identity)?;
        }
    }
    Ok(())
}
