//! `ctl inspect`

use std::cell::RefCell;
use std::collections::HashMap;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::App;
pub use super::validate::Arguments;
use crate::blueprint::{Function, NodeId, Operation, Operations, Template};
use crate::run::{Error, Result, User};
use crate::topology::{EvalError, Evaluator, Scope, Subject, Topology, Values, path};
use crate::yaml::Node;

pub async fn run(app: &App, arguments: Arguments) -> Result<()> {
    let (loaded, instances) = arguments.load(app, true).await?;
    app.printer.warn(&loaded.report);
    let mut counts = HashMap::<&NodeId, usize>::new();
    instances.iter().for_each(|instance| *counts.entry(&instance.node).or_default() += 1);
    let inspection = Inspection { topology: &loaded.topology, reads: RefCell::default() };
    let plan = inspection.describe(&counts).map_err(|error| Error::refused(error.to_string()))?;
    // It holds only what the blueprint and the inputs say: no secret is read.
    app.printer.unmasked(&format!("{plan:#}"));
    Ok(())
}

struct Inspection<'a> {
    topology: &'a Topology,
    /// Each part of an input that was read, by its name and path, with where that first happened.
    reads: RefCell<IndexMap<Vec<Value>, Scope>>,
}

impl Inspection<'_> {
    fn evaluate<T>(&self, read: impl FnOnce(Evaluator<'_>) -> T) -> T {
        let note = |name: &str, path: &[Value], scope: &Scope| {
            self.reads.borrow_mut().entry([&[name.into()], path].concat()).or_insert_with(|| scope.clone());
        };
        read(Evaluator::without_state(self.topology).on_input(&note))
    }

    fn value(&self, node: &Node) -> Result<Value, EvalError> {
        self.evaluate(|evaluator| evaluator.value(node, &Scope::Deployment))
    }

    fn fields(&self, fields: &Node, scope: &Scope) -> Result<Values, EvalError> {
        self.evaluate(|evaluator| evaluator.fields(fields, scope))
    }

    fn describe(&self, counts: &HashMap<&NodeId, usize>) -> Result<Value, EvalError> {
        let blueprint = &self.topology.blueprint;
        let values = |declared: &IndexMap<String, Node>| -> Result<Value, EvalError> {
            declared.iter().map(|(name, node)| Ok((name.clone(), self.value(node)?))).collect()
        };
        let nodes = blueprint
            .nodes
            .iter()
            .map(|(id, template)| Ok((id.to_string(), self.node(id, template, counts.get(id).copied().unwrap_or(0))?)));
        let mut plan = json!({
            "inputs": null,
            "nodes": nodes.collect::<Result<Value, EvalError>>()?,
            "outputs": values(&blueprint.outputs)?,
            "capabilities": values(&blueprint.capabilities)?,
            "workflows": blueprint.workflows.keys().collect::<Vec<_>>(),
        });
        let scaling = blueprint.groups.values().map(|group| &group.scaling);
        for node in scaling.chain(blueprint.labels.values().flatten()).chain([&blueprint.display_name]) {
            self.value(node)?;
        }
        plan["inputs"] = self.inputs()?;
        Ok(plan)
    }

    /// As in Cloudify's plan, what lies inside a part that was read is evaluated, and the part itself is not.
    fn inputs(&self) -> Result<Value, EvalError> {
        let mut inputs = json!(self.topology.inputs);
        for (steps, scope) in self.reads.take() {
            let Some(part) = steps.iter().try_fold(&mut inputs, path::step_mut) else { continue };
            let children: Vec<_> = match part {
                Value::Array(items) => items.iter_mut().collect(),
                Value::Object(entries) => entries.values_mut().collect(),
                _ => continue,
            };
            for child in children {
                *child = Evaluator::without_state(self.topology).value(&Node::from(&*child), &scope)?;
            }
        }
        Ok(inputs)
    }

    fn node(&self, id: &NodeId, template: &Template, instances: usize) -> Result<Value, EvalError> {
        let subject = |node: &NodeId| Subject { node: node.clone(), instance: None };
        let operations = |operations: &Operations, scope: &Scope| -> Result<Value, EvalError> {
            let describe = |(name, operation): (&String, &Operation)| {
                let mut inputs = self.fields(&operation.inputs, scope)?;
                // Cloudify's plan marks a literal mapping with its declared type. Operations get it unmarked.
                for (name, type_name) in &operation.input_types {
                    if let Some(Value::Object(literal)) = inputs.get_mut(name)
                        && Function::called_by(operation.inputs.at(name)).is_none()
                    {
                        literal.insert("type".into(), type_name.as_str().into());
                    }
                }
                Ok((name.clone(), json!({"implementation": operation.written, "inputs": inputs})))
            };
            operations.iter().map(describe).collect()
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
        self.fields(&template.scaling, &own)?;
        Ok(json!({
            "type": template.types.name(),
            "type_hierarchy": template.types,
            "properties": self.fields(&template.properties, &own)?,
            "instances": instances,
            "host": template.host,
            "operations": operations(&template.operations, &own)?,
            "relationships": relationships.collect::<Result<Value, EvalError>>()?,
        }))
    }
}
