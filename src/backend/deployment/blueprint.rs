//! Finds a child's blueprint, and the `Blueprint` node, which gives one a name.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::config::{self, Blueprint, Config};
use crate::engine::{
    ChildBlueprint, ChildFiles, Context, Handler, NodeInstance, Preview, Provides, Purpose, Reconciler,
};
use crate::sdk::claims::{Claimed, Description, Managed, Owner};
use crate::sdk::{Error, Result, secrets};
use crate::state::{Digest, Identity};
use crate::workflow::converge::Change;

/// Where a Manager keeps each blueprint's own archive, which a blueprint names to reach its other files.
const OWN_ARCHIVE: &str = "../uploaded-blueprints/";

fn unknown(id: &str) -> Error {
    Error::fatal(format!("no blueprint is named `{id}`"))
        .advise(format!("name one with `ctl blueprints add {id} PATH`"))
}

async fn in_archive(context: &Context, source: &Blueprint) -> Result<Option<ChildBlueprint>> {
    let Some(name) = source.blueprint_archive.as_deref() else { return Ok(None) };
    let name = if name.contains(OWN_ARCHIVE) { "." } else { name };
    Ok(Some(context.child_blueprint(name, source.main_file_name.clone()).await?))
}

async fn search(context: &Context, source: &Blueprint) -> Result<Option<ChildBlueprint>> {
    let is_named = source.external_resource || source.blueprint_archive.is_none();
    if is_named && let Some(id) = &source.id {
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
    let nameless = || Error::fatal("the blueprint has neither a `blueprint_archive` nor an `id`");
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
    // Only an install knows all that runs before this. A child's parent, for one, may yet name the blueprint.
    if context.purpose != Purpose::Install || context.instances().iter().any(may_bring) {
        return search(context, source).await;
    }
    find(context, source).await.map(Some)
}

/// Nothing is uploaded: the blueprint is read when the child is installed.
pub async fn show(context: &Context) -> Result<()> {
    let source = Config::of(context)?.blueprint;
    let shown = json!({
        "id": source.id.unwrap_or_else(|| context.this().id().to_string()),
        "blueprint_archive": source.blueprint_archive.unwrap_or_default(),
        "application_file_name": source.main_file_name,
    });
    Ok(context.this().set_runtime_property("blueprint", shown)?)
}

/// A `Blueprint` node's name for its blueprint, and where that is.
fn own(context: &Context) -> Result<(String, Blueprint)> {
    let source: Blueprint = config::read(config::setting(context, "resource_config")?)?;
    Ok((source.id.clone().unwrap_or_else(|| context.this().id().to_string()), source))
}

/// The claim on a blueprint's name, which is all in the identity.
#[derive(Serialize, Deserialize)]
struct NameState;

impl Managed for NameState {
    const SCHEME: &'static str = "blueprint:";
}

/// Gives the node's blueprint its name, as `ctl blueprints add` does.
pub struct Register;

#[async_trait]
impl Handler for Register {
    async fn run(&self, context: &Context) -> Result<Value> {
        let (id, source) = own(context)?;
        let identity = Identity::from(format!("{}{id}", NameState::SCHEME));
        let claims = context.claims::<NameState>();
        let has_owner = !matches!(claims.owner(&identity)?, Owner::Nobody);
        match context.deployments.registered(&id)? {
            None if source.external_resource => return Err(unknown(&id)),
            // The user's own choice for the name stands.
            Some(_) if source.external_resource || !has_owner => {}
            _ => {
                let blueprint = in_archive(context, &source).await?;
                let blueprint = blueprint.ok_or_else(|| Error::fatal("`blueprint_archive` is empty"))?;
                let folder = context.lasting_folder().await?.join(Digest::random().as_str());
                let path = context.deployments.put_on_disk(blueprint, &folder)?;
                claims.record(&identity, &NameState, Description::named(format!("blueprint {id}"))).await?;
                context.deployments.register(&id, Some(&path)).await?;
            }
        }
        claims.prune(|name| name.identity == identity, |name| unregister(context, name)).await?;
        config::store_secrets(context).await?;
        context.this().set_runtime_property("blueprint", json!({"id": id}))?;
        Ok(Value::Null)
    }

    fn validate(&self, context: &Context) -> Result<()> {
        config::refuse_other_managers(context)
    }

    fn provides(&self, context: &Context) -> Provides {
        config::provided_secrets(context)
    }

    fn reconciler(&self) -> Option<&dyn Reconciler> {
        Some(self)
    }
}

#[async_trait]
impl Reconciler for Register {
    /// A copy that ctl wrote may have gone with the machine's temporary files.
    async fn diff(&self, context: &Context) -> Result<Option<Preview>> {
        let (id, _) = own(context)?;
        if context.deployments.registered(&id)?.is_some_and(|path| path.exists()) {
            return Ok(None);
        }
        Ok(Some(Preview { change: Change::InPlace, ..Preview::default() }))
    }
}

pub async fn forget(context: &Context) -> Result<()> {
    context.claims().remove_all(|name| unregister(context, name)).await?;
    secrets::delete_all_but(context, &[]).await
}

async fn unregister(context: &Context, name: Claimed<NameState>) -> Result<()> {
    let id = name.identity.as_str().strip_prefix(NameState::SCHEME).unwrap_or_default();
    Ok(context.deployments.register(id, None).await?)
}
