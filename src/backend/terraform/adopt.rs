//! Takes over the state of a Module that Cloudify applied.

use std::path::Path;

use base64::Engine;
use serde_json::{Value, json};

use super::configuration::may_have_backend;
use super::messages::Action;
use super::module::Module;
use super::plan::Goal;
use super::publish;
use super::record::Record;
use super::site::Site;
use super::state::State;
use super::workspace::Workspace;
use crate::engine::{Context, Level};
use crate::sdk::files::cannot;
use crate::sdk::json::{entries, get, is_blank};
use crate::sdk::{Error, Result, source};
use crate::state::{Digest, InstanceState};

pub async fn run(context: &Context, folder: &Path, has_run: bool) -> Result<()> {
    let record = Record::default();
    let module = Module::standing(context, &record).await?;
    warn_of_reload(context, &module);
    let mut site = Site::enter(context, record).await?;
    // An import that was refused may have left one.
    site.hold(context, None).await?;
    if module.backend.is_some() || may_have_backend(&module) {
        let mut workspace = Workspace::open(context, site, module.clone()).await?;
        if let Some(name) = workspace.backend() {
            if has_run && workspace.state().await?.is_none() {
                return Err(Error::fatal(format!("the backend `{name}` has no state of the module")));
            }
            return workspace.settle().await.map(drop);
        }
        site = workspace.site;
    }

    let file = folder.join(format!("{}.tfstate", context.this().id()));
    let lacking = |why: String| {
        Error::fatal(why).advise(format!("copy its `terraform.tfstate` from the Manager to {}", file.display()))
    };
    let state = match of_file(&file)?.map_or_else(|| of_zip(context, &module), |state| Ok(Some(state)))? {
        Some(state) => Some(state),
        None if !has_run && context.this().record().state != InstanceState::Configuring => None,
        None => {
            site.hold(
                context,
                Some(rebuilt(context)?.ok_or_else(|| lacking("Cloudify's files have no state of the module".into()))?),
            )
            .await?;
            let workspace = Workspace::open(context, site, module.clone()).await?;
            let differing =
                workspace.plan(Goal::Build).await?.addresses(&[Action::Create, Action::Replace, Action::Delete]);
            if !differing.is_empty() {
                let addresses = differing.join(", ");
                return Err(lacking(format!(
                    "with the state that its runtime properties give, Terraform would create or delete {addresses}"
                )));
            }
            site = workspace.site;
            site.held.clone()
        }
    };
    state.iter().for_each(|state| state.teach(context.mask()));
    site.hold(context, state.clone()).await?;
    site.record.resources = Some(state.iter().flat_map(State::managed).map(|one| one.address).collect());
    site.record.seen = state.as_ref().map(State::version);
    site.record.published = Some(State::digest(state.as_ref()));
    site.record.amend(context)?;
    publish::state(context, &module.settings, state.as_ref())
}

fn of_file(path: &Path) -> Result<Option<State>> {
    if !path.exists() {
        return Ok(None);
    }
    State::parse(&std::fs::read(path).map_err(cannot("read", path))?)
}

/// A Manager before 6.0 keeps the module's whole folder in a runtime property.
fn of_zip(context: &Context, module: &Module) -> Result<Option<State>> {
    let Some(Value::String(text)) = context.this().runtime_properties().shift_remove("terraform_source") else {
        return Ok(None);
    };
    let unreadable = |why: String| Error::fatal("cannot read the runtime property `terraform_source`").because(why);
    let text: String = text.split_whitespace().collect();
    let bytes =
        base64::engine::general_purpose::STANDARD.decode(text).map_err(|error| unreadable(error.to_string()))?;
    let files = source::unpack(&bytes).map_err(|error| unreadable(error.to_string()))?.unwrap_or_default();
    let is_state = |name: &str| name.rsplit('/').next() == Some("terraform.tfstate") && !name.contains(".terraform/");
    let own = format!("{}terraform.tfstate", module.folder);
    let found =
        files.iter().filter(|(name, _)| is_state(name)).min_by_key(|(name, _)| (!name.ends_with(&own), name.len()));
    found.map_or(Ok(None), |(_, content)| State::parse(&content.bytes))
}

/// From the runtime properties, which lack each resource whose name another has.
fn rebuilt(context: &Context) -> Result<Option<State>> {
    let properties = context.this().runtime_properties();
    let resources: Vec<_> = entries(get(&properties, "resources")).map(|(_, resource)| resource).collect();
    if resources.is_empty() {
        return Ok(None);
    }
    let outputs = entries(get(&properties, "outputs")).filter(|(_, output)| output.get("type").is_some());
    let outputs: Value = outputs.map(|(name, output)| (name.clone(), output.clone())).collect();
    let state =
        json!({"version": 4, "serial": 1, "lineage": Digest::random(), "outputs": outputs, "resources": resources});
    State::parse(state.to_string().as_bytes())
}

fn warn_of_reload(context: &Context, module: &Module) {
    let properties = context.this().runtime_properties();
    let (stored, settings) = (get(&properties, "resource_config"), &module.settings);
    let location = stored["source"].get("location").unwrap_or(&stored["source"]);
    let pairs = [
        ("source", location, json!(settings.source.location)),
        ("source_path", &stored["source_path"], json!(settings.source_path)),
        ("variables", &stored["variables"], json!(settings.variables)),
    ];
    for (name, ..) in pairs.iter().filter(|(_, stored, declared)| !is_blank(stored) && *stored != declared) {
        let warning = format!(
            "Cloudify last applied another `{name}` than the blueprint's, as after a reload; read `ctl plan` first"
        );
        context.log(Level::Warning, warning);
    }
}
