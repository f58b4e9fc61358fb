//! `/node-instances` and `/nodes`

use std::collections::HashSet;

use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Refusal, Request, Result};
use crate::blueprint::{Bridging, Implementation, Operations, find_operation, quoted};
use crate::engine::{Failure, NodeInstance, decode, lock};
use crate::scripting::ctx::calls;
use crate::scripting::ctx::server::{Script, Subject};
use crate::scripting::ctx::writes::{Changes, IfStale};
use crate::sdk::facts;
use crate::state::{InstanceState, PropertyKind};
use crate::topology::{InstanceId, Values};

/// Cloudify's client sends 0 or 1 where the caller gave none.
const FIRST_VERSION: usize = 2;

fn is_own(script: &Script, instance: &NodeInstance) -> bool {
    instance.session().deployment_id() == script.session().deployment_id()
}

/// Those of the deployments that the request allows, which is all of them if it names none.
fn all(script: &Script, request: &Request) -> Result<Vec<NodeInstance>> {
    let session = script.session();
    let (own, mut found) = (session.deployment_id(), Vec::new());
    if request.allows("deployment_id", own.as_str()) {
        found.extend(session.instances().iter().flat_map(|instance| calls::find(script, instance.id())));
    }
    for other in session.deployments.summaries()? {
        if other.id != *own && request.allows("deployment_id", other.id.as_str()) {
            found.extend(session.instances_of(&other.id)?);
        }
    }
    Ok(found)
}

/// With `_is_read=false`, the caller says by itself which values it comes to use.
fn note_read(script: &Script, request: &Request, instance: &NodeInstance, kind: PropertyKind) -> Result<()> {
    if is_own(script, instance) && request.parameter("_is_read") != Some("false") {
        calls::read_whole(script, instance.id(), kind)?;
    }
    Ok(())
}

fn describe(script: &Script, request: &Request, instance: &NodeInstance) -> Result<Value> {
    note_read(script, request, instance, PropertyKind::Runtime)?;
    let record = instance.record();
    let mut version = 1;
    if is_own(script, instance) && script.may_write(instance.id()) {
        let served = &mut lock(&script.rest).served;
        version = FIRST_VERSION + served.len();
        served.push((instance.id().clone(), record.runtime_properties.clone()));
    }
    let relationships = instance.relationships().into_iter().map(|related| {
        json!({"type": related.types.name(), "target_id": related.target.id(), "target_name": related.target.node()})
    });
    let mut described = facts::of_instance(instance);
    described.extend(crate::sdk::json::fields(&json!({
        "node_id": instance.node(),
        "deployment_id": instance.session().deployment_id(),
        "version": version,
        "host_id": instance.instance().host,
        "runtime_properties": record.runtime_properties,
        "system_properties": {"configuration_drift": {"ok": true, "result": record.drift}},
        "relationships": relationships.collect::<Value>(),
    })));
    Ok(described.into())
}

pub fn get(script: &Script, request: &Request, id: &str) -> Result<Value> {
    let instance = match calls::find(script, &id.into()) {
        Ok(own) => Some(own),
        Err(_) => all(script, request)?.into_iter().find(|other| other.id().as_str() == id),
    };
    describe(script, request, &instance.ok_or_else(|| Refusal::not_found(format!("instance `{id}`")))?)
}

pub fn list(script: &Script, request: &Request) -> Result<Value> {
    request.require_only(&["deployment_id", "node_id", "node_name", "id", "state"])?;
    let mut found = all(script, request)?;
    found.retain(|one| {
        ["node_id", "node_name"].iter().all(|field| request.allows(field, one.node().as_str()))
            && request.allows("id", one.id().as_str())
            && request.allows("state", json!(one.record().state).as_str().unwrap_or_default())
    });
    Ok(request.page(found.iter().map(|one| describe(script, request, one)).collect::<Result<_>>()?))
}

/// The body has all runtime properties. Only those that differ from what its `version` was served with are stored, so
/// that operations which share an instance keep each other's writes.
pub async fn update(script: &Script, request: &Request, id: &InstanceId) -> Result<Value> {
    #[derive(Deserialize)]
    struct Body {
        version: Option<usize>,
        state: Option<InstanceState>,
        runtime_properties: Option<Values>,
        relationships: Option<Value>,
    }
    let Body { version, state, runtime_properties, relationships } = decode("the instance", &request.body)?;
    let instance =
        calls::find(script, id).map_err(|_| Refusal::not_found(format!("instance `{id}` in this deployment")))?;
    if relationships.is_some() {
        return Err(Failure::Fatal("only the blueprint can change an instance's relationships".into()).into());
    }
    if let Some(mut after) = runtime_properties {
        let if_stale = request
            .parameter("_if_stale")
            .map_or(Ok(IfStale::Overwrite), |given| decode("`_if_stale`", &given.into()))?;
        let place = version.and_then(|version| version.checked_sub(FIRST_VERSION));
        let served = place.and_then(|at| lock(&script.rest).served.get(at).cloned()).filter(|(own, _)| own == id);
        let place = place.filter(|_| served.is_some());
        let before = served.map_or_else(|| instance.runtime_properties(), |(_, values)| values);
        let stale = calls::store(script, id, Changes::between(&before, &after, if_stale)).await?;
        if if_stale == IfStale::Refuse && !stale.is_empty() {
            return Err(Refusal(StatusCode::CONFLICT, format!("another operation has changed {}", quoted(stale))));
        }
        // What was held back is still to be written.
        for name in stale {
            match before.get(&name) {
                Some(value) => after.insert(name, value.clone()),
                None => after.shift_remove(&name),
            };
        }
        if let Some(at) = place {
            lock(&script.rest).served[at].1 = after;
        }
    }
    // An operation sends back the state that it read, which is the engine's to set.
    if let (Some(state), Subject::Workflow(session)) = (state, &script.subject) {
        instance.set_state(state)?;
        session.flush().await?;
    }
    if request.parameter("_include") == Some("id") {
        Ok(json!({"id": id}))
    } else {
        describe(script, request, &instance)
    }
}

pub fn list_nodes(script: &Script, request: &Request) -> Result<Value> {
    request.require_only(&["deployment_id", "id", "node_id", "type"])?;
    let context = request.parameter("_instance_context").and_then(|id| calls::find(script, &id.into()).ok());
    let is_wanted = |one: &NodeInstance| {
        ["id", "node_id"].iter().all(|field| request.allows(field, one.node().as_str()))
            && request.allows("type", one.types().name())
    };
    if let Some(instance) = context.filter(is_wanted) {
        return Ok(request.page(vec![describe_node(script, request, &instance, instance.properties()?)?]));
    }
    let (mut found, mut seen) = (all(script, request)?, HashSet::new());
    found.retain(|one| is_wanted(one) && seen.insert((one.session().deployment_id().clone(), one.node().clone())));
    let describe = |instance: &NodeInstance| {
        // One node whose secret is missing must not keep a workflow from all the others.
        let properties = instance.properties().or_else(|_| instance.properties_keeping(|_| true))?;
        describe_node(script, request, instance, properties)
    };
    Ok(request.page(found.iter().map(describe).collect::<Result<_>>()?))
}

fn describe_node(script: &Script, request: &Request, instance: &NodeInstance, properties: Values) -> Result<Value> {
    note_read(script, request, instance, PropertyKind::Node)?;
    let template = instance.definition.template();
    let relationships = template.relationships.iter().map(|relationship| {
        json!({
            "type": relationship.types.name(),
            "type_hierarchy": relationship.types,
            "target_id": relationship.target,
            "properties": relationship.properties.to_value(),
            "source_operations": describe_operations(&relationship.source_operations),
            "target_operations": describe_operations(&relationship.target_operations),
        })
    });
    let mut described = facts::of_node(instance);
    described.extend(crate::sdk::json::fields(&json!({
        "deployment_id": instance.session().deployment_id(),
        "planned_number_of_instances": described["number_of_instances"],
        "host_id": template.host,
        "properties": properties,
        "operations": describe_operations(&template.operations),
        "relationships": relationships.collect::<Value>(),
        "plugins": [],
        "plugins_to_install": [],
    })));
    Ok(described.into())
}

/// As in Cloudify, each is under its full name, and under its last word where that means no other.
fn describe_operations(operations: &Operations) -> Values {
    let mut described = Values::new();
    for (name, operation) in operations {
        let task = operation.implementation.task();
        let body = json!({
            "operation": Bridging::of(task).map_or(task, |(_, own)| own),
            "plugin": if let Implementation::Plugin { plugin, .. } = &operation.implementation { plugin.as_str() } else { "script" },
            "inputs": operation.inputs.to_value(),
            "max_retries": operation.max_retries,
            "retry_interval": operation.retry_interval,
        });
        let short = name
            .rsplit('.')
            .next()
            .filter(|short| find_operation(operations, short).is_some_and(|(full, _)| full == name));
        described.extend(short.map(|short| (short.into(), body.clone())));
        described.insert(name.clone(), body);
    }
    described
}
