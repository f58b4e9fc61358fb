//! Which deployment an instance stands for.

use serde_json::{Value, json};

use super::config::{self, Config, Naming};
use crate::engine::{Context, NodeInstance};
use crate::sdk::claims::{Claimed, Description, Managed};
use crate::sdk::{Error, Result};
use crate::state::DeploymentId;
use crate::workflow::operation;

pub const PROXY_TASKS: &str = "cloudify_deployment_proxy.tasks";
const COMPONENT_TASKS: &str = "cloudify_types.component.";

impl Managed for Naming {
    const SCHEME: &'static str = "deployment:";
}

/// An instance's claim on a child, or on a deployment that it only uses.
pub struct DeploymentClaim {
    pub id: DeploymentId,
    pub naming: Naming,
    /// Whether the deployment goes with the instance.
    pub is_owned: bool,
}

impl DeploymentClaim {
    pub fn of(instance: &NodeInstance) -> Result<Option<DeploymentClaim>> {
        let Some(Claimed { identity, state: naming }) = instance.claimed::<Naming>()?.into_iter().next() else {
            return Ok(DeploymentClaim::imported(instance));
        };
        let id = identity.as_str().strip_prefix(Naming::SCHEME).unwrap_or_default().into();
        // Only a deployment that goes with the instance loses data with it.
        let is_owned = instance.record().resources.get(&identity).is_some_and(|resource| resource.holds_data);
        Ok(Some(DeploymentClaim { id, naming, is_owned }))
    }

    /// An instance that came from Cloudify has only its runtime properties to go by.
    fn imported(instance: &NodeInstance) -> Option<DeploymentClaim> {
        if !instance.is_imported() {
            return None;
        }
        let id = instance.runtime_properties().get("deployment")?.get("id")?.as_str()?.into();
        let config: Config = config::read(instance.properties().ok()?.remove("resource_config")?).ok()?;
        let naming = config.deployment.naming;
        let is_child = is_created_by(instance, COMPONENT_TASKS) || is_proxy(instance);
        Some(DeploymentClaim { id, is_owned: is_child && !naming.external_resource, naming })
    }

    pub fn require(instance: &NodeInstance) -> Result<DeploymentClaim> {
        DeploymentClaim::of(instance)?
            .ok_or_else(|| Error::fatal(format!("`{}` stands for no deployment yet", instance.node())))
    }

    pub async fn record(&self, context: &Context) -> Result<()> {
        let description =
            Description { holds_data: self.is_owned, ..Description::named(format!("deployment {}", self.id)) };
        context.claims().record(&self.id.identity(), &self.naming, description).await?;
        context.this().update_runtime_properties(|properties| {
            if let Some(Value::Object(shown)) = properties.get_mut("deployment") {
                shown.insert("id".into(), json!(self.id));
            } else {
                properties.insert("deployment".into(), json!({"id": self.id}));
            }
        })?;
        Ok(())
    }

    pub fn release(&self, context: &Context) -> Result<()> {
        context.claims::<Naming>().release(&self.id.identity())?;
        let shown = ["blueprint", "deployment", "capabilities", "NodeInstanceProxy"];
        context
            .this()
            .update_runtime_properties(|properties| properties.retain(|name, _| !shown.contains(&name.as_str())))?;
        Ok(())
    }
}

/// Whether it is a `DeploymentProxy`, which shows outputs where the other nodes show capabilities.
pub fn is_proxy(instance: &NodeInstance) -> bool {
    is_created_by(instance, PROXY_TASKS)
}

/// Its type cannot tell, since blueprints rebind operations.
fn is_created_by(instance: &NodeInstance, tasks: &str) -> bool {
    let create = instance.definition.template().operations.get(operation::CREATE);
    create.is_some_and(|create| create.implementation.task().starts_with(tasks))
}
