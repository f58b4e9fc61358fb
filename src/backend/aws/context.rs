//! The instance that an operation runs on, and what it reads from those around it.

use serde_json::Value;
use tokio::sync::OnceCell;

use super::cloud::Cloud;
use super::values::{fields, get, id_prefix, text};
use crate::engine::{Context, Failure, NodeInstance, Result};
use crate::topology::python::is_truthy;

/// The runtime property with a resource's id, in both generations.
pub const ID: &str = "aws_resource_id";
/// In a preview, stands for the id of something that is yet to be made.
pub const LATER: &str = "(known later)";

pub struct Node {
    pub context: Context,
    pub properties: Value,
    pub inputs: Value,
    /// Whose credentials to use, if not this instance's.
    acting_as: Option<NodeInstance>,
    cloud: OnceCell<Cloud>,
}

impl Node {
    pub fn new(context: &Context) -> Result<Node> {
        let (properties, inputs) = (context.this().properties()?.into(), context.inputs().clone().into());
        let (context, cloud) = (context.clone(), OnceCell::new());
        Ok(Node { context, properties, inputs, acting_as: None, cloud })
    }

    /// The same step, with the credentials and region of the relationship's target.
    pub fn acting_as_target(&self) -> Result<Node> {
        Ok(Node { acting_as: Some(self.target()?.clone()), ..Node::new(&self.context)? })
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

    pub fn this(&self) -> &NodeInstance {
        self.context.this()
    }

    pub fn target(&self) -> Result<&NodeInstance> {
        let misplaced = || Failure::Fatal(format!("`{}` is an operation of a relationship", self.context.task()));
        self.context.target().ok_or_else(misplaced)
    }

    /// Tells what the node made for itself from what each of its relationships made.
    pub fn slot(&self) -> String {
        self.context.target().map(|target| target.id().to_string()).unwrap_or_default()
    }

    pub fn is_legacy(&self) -> bool {
        [".resources.", ".workflows."].iter().all(|part| !self.context.task().contains(part))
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
        let announced = || {
            let properties = Value::from(instance.properties().ok()?);
            let id = text(&properties["resource_id"]).filter(|id| id_prefix(id).is_some_and(|kind| kind != "eipalloc"));
            id.filter(|_| is_truthy(&properties["use_external_resource"]))
        };
        instance.is_pending().then(announced).flatten().map_or_else(|| self.attribute(instance, ID), Ok)
    }

    pub fn attribute(&self, instance: &NodeInstance, name: &str) -> Result<String> {
        let found = text(get(&instance.record().runtime_properties, name));
        let missing = || Failure::Fatal(format!("`{}` has no runtime property `{name}`", instance.node()));
        found.or_else(|| self.context.is_preview().then(|| LATER.into())).ok_or_else(missing)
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
        self.this().update_runtime_properties(|stored| stored.extend(fields(&values)))
    }
}

/// Sets the runtime properties in a mapping, and removes those that are null in it.
pub fn republish(instance: &NodeInstance, values: Value) -> Result<()> {
    instance.update_runtime_properties(|stored| {
        for (name, value) in fields(&values) {
            _ = if value.is_null() { stored.shift_remove(&name) } else { stored.insert(name, value) };
        }
    })
}
