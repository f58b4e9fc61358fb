//! The plain attributes of `ctx`, which the command, the Python package and templates share.

use serde_json::json;

use super::json::fields;
use crate::blueprint::Side;
use crate::engine::{Context, NodeInstance, Session};
use crate::topology::Values;

pub fn of_session(session: &Session) -> Values {
    let summary = session.summary();
    fields(&json!({
        "deployment": {"id": summary.id, "display_name": summary.id, "labels": summary.labels, "tenant_name": "default_tenant"},
        "blueprint": {"id": summary.blueprint_name()},
        "execution_id": session.run_id,
        "workflow_id": session.workflow,
        "workflow_parameters": session.parameters,
        "tenant_name": "default_tenant",
        "type": "deployment",
    }))
}

pub fn of_operation(context: &Context) -> Values {
    let mut facts = of_session(context);
    let side = context.call().link.as_ref().map(|(_, side)| if *side == Side::Source { "source" } else { "target" });
    facts.extend(fields(&json!({
        "type": if context.target().is_some() { "relationship-instance" } else { "node-instance" },
        "task_name": context.task(),
        "operation": {"name": context.call().name, "retry_number": context.retry_number(), "max_retries": context.max_retries(), "relationship": side},
    })));
    facts
}

pub fn of_node(instance: &NodeInstance) -> Values {
    let count = instance.definition.revision.topology.count(instance.node()).default;
    fields(&json!({
        "id": instance.node(),
        "name": instance.node(),
        "type": instance.types().name(),
        "type_hierarchy": instance.types(),
        "number_of_instances": count,
    }))
}

pub fn of_instance(instance: &NodeInstance) -> Values {
    let (instance, record) = (instance.instance(), instance.record());
    let groups: Vec<_> = instance.groups.iter().rev().map(|slot| json!({"name": slot.group, "id": slot.id})).collect();
    fields(
        &json!({"id": instance.id, "index": instance.index, "state": record.state, "drift": record.drift, "scaling_groups": groups}),
    )
}
