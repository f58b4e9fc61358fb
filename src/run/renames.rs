//! Finds the nodes that have only been given another name. Their instances keep their ids and records, so nothing
//! in the world is touched.

use std::collections::{HashMap, HashSet, VecDeque};

use indexmap::IndexMap;
use serde_json::{Value, json};

use crate::blueprint::{Function, Implementation, NodeId, Operation, Template};
use crate::engine::OpenDeployment;
use crate::state::{Digest, InstanceRecord};
use crate::topology::Topology;
use crate::workflow::{DeploymentSnapshot, InstanceSpec};

/// How scripts and templates ask `ctx` for a node's name.
const READS_OF_THE_NAME: [&str; 6] = ["node id", "node name", "node.id", "node.name", "node_id", "node_name"];

/// The new name of each renamed node, by its old one. Nodes that look alike are paired in the order written.
pub(super) fn find(deployment: &OpenDeployment, topology: &Topology) -> HashMap<NodeId, NodeId> {
    let snapshot = deployment.snapshot();
    let mut renames = HashMap::new();
    let mut gone = IndexMap::new();
    for record in snapshot.records.values() {
        let node = &record.instance.node;
        if topology.node(node).is_some() {
            // A run that was cut off may have renamed only some of a node's instances.
            let former = record.former_nodes().into_iter().filter(|former| topology.node(former).is_none());
            renames.extend(former.map(|former| (former, node.clone())));
        } else if record.state.exists() {
            gone.entry(node).or_insert(record);
        }
    }
    renames.retain(|former, _| gone.shift_remove(former).is_some());
    if gone.is_empty() {
        return renames;
    }

    let recorded: HashSet<_> = snapshot.records.values().map(|record| &record.instance.node).collect();
    let new: Vec<_> = topology.blueprint.nodes.iter().filter(|(node, _)| !recorded.contains(node)).collect();
    let mut unsure: HashSet<&str> = gone.keys().map(|node| node.as_str()).collect();
    unsure.extend(new.iter().map(|(node, _)| node.as_str()));
    unsure.extend(renames.iter().flat_map(|(old, new)| [old.as_str(), new.as_str()]));
    let mut candidates = HashMap::<String, VecDeque<&NodeId>>::new();
    for (node, template) in new {
        candidates.entry(likeness(template, &unsure)).or_default().push_back(node);
    }
    let mut found = Vec::new();
    for (node, record) in gone {
        if let Some(alike) = candidates.get_mut(&likeness(snapshot.definition(record).template(), &unsure))
            && !alike.is_empty()
            && !is_name_read(deployment, &snapshot, record)
        {
            found.extend(alike.pop_front().map(|new| (node.clone(), new.clone())));
        }
    }
    renames.extend(found);
    renames
}

/// What a template says, less the `unsure` names of nodes that have come or gone.
fn likeness(template: &Template, unsure: &HashSet<&str>) -> String {
    let operations = |operations: &IndexMap<String, Operation>| -> Value {
        let describe = |operation: &Operation| json!([operation.implementation, operation.inputs.to_value()]);
        operations.iter().map(|(name, operation)| (name.clone(), describe(operation))).collect()
    };
    let relationships = template.relationships.iter().map(|relationship| {
        let target = Some(relationship.target.as_str()).filter(|target| !unsure.contains(target));
        let (ours, theirs) = (&relationship.source_operations, &relationship.target_operations);
        json!([relationship.types, target, operations(ours), operations(theirs)])
    });
    let relationships: Vec<_> = relationships.collect();
    let mut value =
        json!([template.types, template.properties.to_value(), operations(&template.operations), relationships]);
    blank_names(&mut value, unsure);
    value.sort_all_objects();
    value.to_string()
}

fn blank_names(value: &mut Value, unsure: &HashSet<&str>) {
    let is_call = Function::called_by_value(value).is_some();
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| blank_names(item, unsure)),
        Value::Object(entries) => {
            for inner in entries.values_mut() {
                if is_call
                    && let Some(first) = inner.get_mut(0)
                    && first.as_str().is_some_and(|name| unsure.contains(name))
                {
                    first.take();
                }
                blank_names(inner, unsure);
            }
        }
        _ => {}
    }
}

/// A script that reads the node's name may have named things after it, which only the old node could remove.
fn is_name_read(deployment: &OpenDeployment, snapshot: &DeploymentSnapshot, record: &InstanceRecord) -> bool {
    let spec = snapshot.definition(record);
    let to_this = spec.revision.topology.blueprint.nodes.values().flat_map(|template| &template.relationships);
    let to_this = to_this.filter(|relationship| relationship.target == record.instance.node);
    let of_others = to_this.flat_map(|found| found.source_operations.iter().chain(&found.target_operations));
    let mut operations = spec.template().all_operations().chain(of_others);
    let mut files = record.applied.steps.values().flat_map(|step| step.files.values());
    operations.any(|(_, operation)| runs_a_reader(deployment, &spec, operation))
        || files.any(|digest| file_reads_name(deployment, digest))
}

fn runs_a_reader(deployment: &OpenDeployment, spec: &InstanceSpec, operation: &Operation) -> bool {
    let path = match &operation.implementation {
        Implementation::Inline(text) => return reads_name(text),
        Implementation::Script(path) => Some(path.as_str()),
        Implementation::Plugin { .. } => operation.inputs.at("script_path").as_str(),
    };
    path.and_then(|path| spec.revision.files.get(path)).is_some_and(|file| file_reads_name(deployment, &file.digest))
}

fn file_reads_name(deployment: &OpenDeployment, digest: &Digest) -> bool {
    deployment.content(digest).is_ok_and(|bytes| reads_name(&String::from_utf8_lossy(&bytes)))
}

fn reads_name(text: &str) -> bool {
    text.contains("ctx") && READS_OF_THE_NAME.iter().any(|words| text.contains(words))
}
