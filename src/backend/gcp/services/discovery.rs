//! Finds a project's GKE clusters, and installs a deployment for each.

use std::path::PathBuf;

use async_trait::async_trait;
use futures::future::join_all;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::backend::gcp::api::{Api, ResourcePath};
use crate::backend::gcp::checks;
use crate::backend::gcp::config::Config;
use crate::backend::gcp::context::{GcpContext, is_a};
use crate::backend::gcp::values::{text, texts};
use crate::blueprint::Implementation;
use crate::blueprint::names::PARENT_LABEL;
use crate::engine::{ChildBlueprint, ChildFiles, ChildInstall, Level, NodeInstance, Session, WorkflowHandler, decode};
use crate::sdk::json::items;
use crate::sdk::{Error, Result};
use crate::state::{DeploymentId, Labels};
use crate::topology::Values;

/// The one type of resource that can be discovered.
pub const CLUSTERS: &str = "projects.zones.clusters";

/// The parameters of `discover_and_deploy`.
#[derive(Deserialize)]
struct Parameters {
    #[serde(default)]
    node_id: String,
    #[serde(default)]
    resource_types: Value,
    blueprint_id: String,
}

fn location(cluster: &Value) -> String {
    text(cluster.get("location").unwrap_or(&cluster["zone"]))
}

/// Lists the clusters in `zones`, or with none everywhere, and keeps them in the runtime property `resources`.
async fn discover(config: &Config, account: &NodeInstance, zones: &[String]) -> Result<Vec<Value>> {
    let everywhere =
        ResourcePath::new(Api::Container, &["projects", &config.project.clone()?, "locations", "-", "clusters"]);
    let listing = config.client.get(&everywhere).await?;
    let is_asked = |zone: &String| zones.is_empty() || zones.contains(zone);
    for zone in texts(&listing["missingZones"]).into_iter().filter(is_asked) {
        config.client.session.say(Level::Warning, format!("Google could not list the clusters in {zone}"));
    }
    let clusters: Vec<_> = items(&listing["clusters"]).iter().filter(|one| is_asked(&location(one))).cloned().collect();
    let mut resources = json!({});
    for cluster in &clusters {
        resources[location(cluster)][CLUSTERS][text(&cluster["name"])] = cluster.clone();
    }
    account.set_runtime_property("resources", resources)?;
    Ok(clusters)
}

pub async fn initialize(gcp: &GcpContext) -> Result<()> {
    discover(&gcp.config, gcp.this(), &texts(&gcp.inputs["zones"])).await.map(drop)
}

/// The workflow that installs a blueprint once for each cluster.
pub struct DiscoverAndDeploy;

#[async_trait]
impl WorkflowHandler for DiscoverAndDeploy {
    async fn run(&self, session: &Session, _: &Implementation) -> Result<()> {
        discover_and_deploy(session).await
    }
}

async fn discover_and_deploy(session: &Session) -> Result<()> {
    let Parameters { node_id, resource_types, blueprint_id } =
        decode("the parameters", &session.parameters.clone().into())?;
    checks::choice("resource_types", &resource_types, &[CLUSTERS])?;
    let candidates = if node_id.is_empty() { session.instances() } else { session.named(&node_id)? };
    let account = candidates.into_iter().find(|instance| !node_id.is_empty() || is_a(instance.types(), "Gcp"));
    let account = account.ok_or_else(|| Error::fatal("the deployment has no Gcp node"))?;
    let clusters = discover(&Config::of(session, &account, None).await?, &account, &[]).await?;
    session.flush().await?;

    let blueprint = blueprint(session, &account, &blueprint_id)?;
    let existing = session.deployments.summaries()?;
    let mut installs = Vec::new();
    for cluster in &clusters {
        let (name, zone) = (text(&cluster["name"]), location(cluster));
        session.say(Level::Info, format!("found the cluster {name} in {zone}"));
        let has_namesake = clusters.iter().any(|other| other["name"] == cluster["name"] && location(other) != zone);
        let suffix = if has_namesake { format!("-{zone}") } else { String::new() };
        let id = DeploymentId::from(format!("{}-{name}{suffix}", session.deployment_id()));
        // Installing a child again finishes it, or changes nothing. Another's deployment is not touched.
        let is_foreign =
            existing.iter().any(|other| other.id == id && other.parent().as_ref() != Some(session.deployment_id()));
        if is_foreign {
            session.say(Level::Warning, format!("skipping {name}: there is already a deployment `{id}`"));
        } else if let Some(place) = &blueprint {
            let labels = Labels::from([
                ("csys-env-type".into(), vec!["environment".into(), CLUSTERS.into()]),
                (PARENT_LABEL.into(), vec![session.deployment_id().to_string()]),
            ]);
            let inputs =
                Values::from_iter([("zone".into(), zone.into()), ("kubernetes_cluster_name".into(), name.into())]);
            let blueprint = ChildBlueprint { place: place.clone(), files: ChildFiles::OnDisk, main_file: None };
            let child = ChildInstall { id, blueprint, references: inputs.clone(), inputs, labels };
            installs.push(session.deployments.install(child));
        }
    }
    if blueprint.is_none() {
        let advice = format!("name one with `ctl blueprints add {blueprint_id} PATH`");
        session.say(Level::Warning, format!("nothing was deployed: there is no blueprint `{blueprint_id}`; {advice}"));
    }
    join_all(installs).await.into_iter().try_for_each(|installed| Ok(installed?))
}

/// A registered blueprint, or a path from the working folder or from this blueprint's.
fn blueprint(session: &Session, account: &NodeInstance, id: &str) -> Result<Option<PathBuf>> {
    let beside = account.definition.revision.folder.as_ref().map(|folder| folder.join(id));
    let path = [Some(PathBuf::from(id)), beside].into_iter().flatten().find_map(|path| path.canonicalize().ok());
    Ok(session.deployments.registered(id)?.or(path))
}
