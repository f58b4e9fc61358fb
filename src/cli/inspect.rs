//! `ctl inspect`

use std::collections::HashMap;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::App;
pub use super::validate::Arguments;
use crate::blueprint::{NodeId, Operations, Template};
use crate::run::{Error, Result, User};
use crate::topology::{Evaluator, Fault, Scope, Subject, Topology};
use crate::yaml::Node;

pub async fn run(app: &App, arguments: Arguments) -> Result<()> {
    let (loaded, instances) = arguments.load(app, true).await?;
    app.printer.warn(&loaded.report);
    let mut counts = HashMap::<&NodeId, usize>::new();
    instances.iter().for_each(|instance| *counts.entry(&instance.node).or_default() += 1);
    let plan = describe(&loaded.topology, &counts).map_err(|fault| Error::refused(fault.to_string()))?;
    // It holds only what the blueprint and the inputs say: no secret is read.
    app.printer.unmasked(&format!("{plan:#}"));
    Ok(())
}

fn describe(topology: &Topology, counts: &HashMap<&NodeId, usize>) -> Result<Value, Fault> {
    let blueprint = &topology.blueprint;
    let values = |declared: &IndexMap<String, Node>| -> Result<Value, Fault> {
        declared
            .iter()
            .map(|(name, node)| Ok((name.clone(), Evaluator::without_state(topology).value(node, &Scope::Deployment)?)))
            .collect()
    };
    let nodes = blueprint.nodes.iter().map(|(id, template)| {
        Ok((id.to_string(), node(topology, id, template, counts.get(id).copied().unwrap_or(0))?))
    });
    Ok(json!({
        "inputs": topology.inputs,
        "nodes": nodes.collect::<Result<Value, Fault>>()?,
        "outputs": values(&blueprint.outputs)?,
        "capabilities": values(&blueprint.capabilities)?,
        "workflows": blueprint.workflows.keys().collect::<Vec<_>>(),
    }))
}

fn node(topology: &Topology, id: &NodeId, template: &Template, instances: usize) -> Result<Value, Fault> {
    let subject = |node: &NodeId| Subject { node: node.clone(), instance: None };
    let fields = |fields: &Node, scope: &Scope| Evaluator::without_state(topology).fields(fields, scope);
    let operations = |operations: &Operations, scope: &Scope| -> Result<Value, Fault> {
        operations
            .iter()
            .map(|(name, operation)| {
                Ok((
                    name.clone(),
                    json!({"implementation": operation.written, "inputs": fields(&operation.inputs, scope)?}),
                ))
            })
            .collect()
    };
    let relationships = template.relationships.iter().map(|relationship| {
        let scope = Scope::Link { source: subject(id), target: subject(&relationship.target) };
        Ok(json!({
            "type": relationship.types.name(),
            "target": relationship.target,
            "source_operations": operations(&relationship.source_operations, &scope)?,
            "target_operations": operations(&relationship.target_operations, &scope)?,
        }))
    });
    let own = Scope::Node(subject(id));
    Ok(json!({
        "type": template.types.name(),
        "type_hierarchy": template.types,
        "properties": fields(&template.properties, &own)?,
        "instances": instances,
        "host": template.host,
        "operations": operations(&template.operations, &own)?,
        "relationships": relationships.collect::<Result<Value, Fault>>()?,
    }))
}
