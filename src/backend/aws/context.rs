//! The instance that an operation runs on, and what it reads from those around it.

use serde_json::Value;
use tokio::sync::OnceCell;

use super::cloud::{Cloud, POLL_INTERVAL};
use super::state::ClaimState;
use super::values::id_prefix;
use crate::engine::{Context, NodeInstance};
use crate::sdk::claims::Claims;
use crate::sdk::json::{fields, get, text};
use crate::sdk::wait::Poll;
use crate::sdk::{Error, Result};
use crate::topology::python::is_truthy;

/// The runtime property with a resource's id, in both generations.
pub const ID: &str = "aws_resource_id";
/// In a preview, stands for the id of something that is yet to be made.
pub const LATER: &str = "(known later)";

/// Which of the plugin's two families of types an operation belongs to.
#[derive(Clone, Copy, PartialEq)]
pub enum Generation {
    /// `cloudify.aws.nodes.*`, of the 1.x plugin.
    Legacy,
    /// `cloudify.nodes.aws.*`.
    Current,
}

/// An operation's context, with its node's settings and its connection to AWS.
pub struct AwsContext {
    pub context: Context,
    generation: Generation,
    pub properties: Value,
    pub inputs: Value,
    /// Whose credentials to use, if not this instance's.
    acting_as: Option<NodeInstance>,
    cloud: OnceCell<Cloud>,
}

impl AwsContext {
    pub fn new(context: &Context, generation: Generation) -> Result<AwsContext> {
        Ok(AwsContext {
            context: context.clone(),
            generation,
            properties: context.this().properties()?.into(),
            inputs: context.inputs().clone().into(),
            acting_as: None,
            cloud: OnceCell::new(),
        })
    }

    /// The same step, with the credentials and region of the relationship's target.
    pub fn acting_as_target(&self) -> Result<AwsContext> {
        Ok(AwsContext { acting_as: Some(self.target()?.clone()), ..AwsContext::new(&self.context, self.generation)? })
    }

    pub async fn cloud(&self) -> Result<&Cloud> {
        let connect = || async {
            match &self.acting_as {
                Some(instance) => Cloud::of_other(self, instance).await,
                None => Cloud::of(self).await,
            }
        };
        self.cloud.get_or_try_init(connect).await
    }

    pub fn claims(&self) -> Claims<'_, ClaimState> {
        self.context.claims()
    }

    /// Begins a wait that only the operation's time-out ends.
    pub fn poll(&self) -> Poll<'_> {
        self.context.poll(POLL_INTERVAL, None)
    }

    pub fn this(&self) -> &NodeInstance {
        self.context.this()
    }

    pub fn target(&self) -> Result<&NodeInstance> {
        let misplaced = || Error::fatal(format!("`{}` is an operation of a relationship", self.context.task()));
        self.context.target().ok_or_else(misplaced)
    }

    /// Empty in a node's own operation. It tells what the node made for itself from what each relationship made.
    pub fn target_id(&self) -> String {
        self.context.target().map(|target| target.id().to_string()).unwrap_or_default()
    }

    pub fn is_legacy(&self) -> bool {
        self.generation == Generation::Legacy
    }

    pub fn is_set(&self, property: &str) -> bool {
        is_truthy(&self.properties[property])
    }

    pub fn is_external(&self) -> bool {
        self.is_set("use_external_resource")
    }

    /// Cloudify made it, so its runtime properties are the only record of what it has.
    pub fn is_imported(&self) -> bool {
        self.this().is_imported()
    }

    pub fn resource_id(&self) -> Option<String> {
        text(&self.properties["resource_id"])
    }

    /// A name for what must have one, and was given none.
    pub fn default_name(&self) -> String {
        self.resource_id().unwrap_or_else(|| format!("{}-{}", self.context.deployment_id(), self.this().id()))
    }

    pub fn stored(&self, name: &str) -> Value {
        get(&self.this().record().runtime_properties, name).clone()
    }

    pub fn own_id(&self) -> Result<String> {
        self.attribute(self.this(), ID)
    }

    pub fn id_of(&self, instance: &NodeInstance) -> Result<String> {
        // An external node's next id is in the blueprint already, so a plan can tell what follows from it.
        if instance.is_pending()
            && let Some(id) = announced_id(instance)
        {
            return Ok(id);
        }
        self.attribute(instance, ID)
    }

    pub fn attribute(&self, instance: &NodeInstance, name: &str) -> Result<String> {
        match text(get(&instance.record().runtime_properties, name)) {
            // A group's members stay when it is replaced, so only this tells a plan that they change.
            Some(found) if found.starts_with("sg-") && instance.is_about_to_be_replaced() => Ok(LATER.into()),
            Some(found) => Ok(found),
            None if self.context.is_preview() => Ok(LATER.into()),
            None => Err(Error::fatal(format!("`{}` has no runtime property `{name}`", instance.node()))),
        }
    }

    /// The targets of the relationships of a type.
    pub fn linked_by(&self, relationship_type: &str) -> Vec<NodeInstance> {
        let related = self.this().relationships().into_iter();
        related.filter(|related| related.types.includes(relationship_type)).map(|related| related.target).collect()
    }

    /// The targets of a type, whatever the relationship.
    pub fn linked_to(&self, node_type: &str) -> Vec<NodeInstance> {
        let targets = self.this().relationships().into_iter().map(|related| related.target);
        let targets = targets.filter(|target| target.types().includes(node_type));
        targets
            .map(|target| (target.id().clone(), target))
            .collect::<indexmap::IndexMap<_, _>>()
            .into_values()
            .collect()
    }

    pub fn ids_of(&self, instances: &[NodeInstance]) -> Result<Vec<String>> {
        instances.iter().map(|instance| self.id_of(instance)).collect()
    }

    /// Sets the runtime properties in a mapping.
    pub fn publish(&self, values: Value) -> Result<()> {
        Ok(self.this().update_runtime_properties(|stored| stored.extend(fields(&values)))?)
    }
}

/// The id that the blueprint gives an external node. An allocation id is not the id that its address will have.
fn announced_id(instance: &NodeInstance) -> Option<String> {
    let properties = Value::from(instance.properties().ok()?);
    if !is_truthy(&properties["use_external_resource"]) {
        return None;
    }
    text(&properties["resource_id"]).filter(|id| id_prefix(id).is_some_and(|kind| kind != "eipalloc"))
}

/// Sets the runtime properties in a mapping, and removes those that are null in it.
pub fn republish(instance: &NodeInstance, values: Value) -> Result<()> {
    instance.update_runtime_properties(|stored| {
        for (name, value) in fields(&values) {
            if value.is_null() {
                stored.shift_remove(&name);
            } else {
                stored.insert(name, value);
            }
        }
    })?;
    Ok(())
}
