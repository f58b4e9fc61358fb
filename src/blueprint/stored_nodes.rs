//! How a blueprint's templates are serialized.
//!
//! A few are a mapping by name. In a large blueprint most of that would be the same operations over and over, so there
//! they are a list of `[name, template, position]`, and one with a position has the operations of the template there.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{NodeId, Operation, Operations, Template};
use crate::yaml::{Kind, Node};

type Nodes = IndexMap<NodeId, Template>;

const FEW_NODES: usize = 100;

pub(super) fn serialize<S: Serializer>(nodes: &Nodes, serializer: S) -> Result<S::Ok, S::Error> {
    if nodes.len() <= FEW_NODES {
        return nodes.serialize(serializer);
    }
    let mut last_of_type = HashMap::<&str, usize>::new();
    serializer.collect_seq(nodes.iter().enumerate().map(|(position, (name, template))| {
        let earlier = last_of_type.insert(template.types.name(), position);
        let like = earlier.filter(|earlier| are_same(&nodes[*earlier].operations, &template.operations));
        let rest = Template {
            types: template.types.clone(),
            properties: template.properties.clone(),
            operations: if like.is_some() { Operations::new() } else { template.operations.clone() },
            relationships: template.relationships.clone(),
            host: template.host.clone(),
            scaling: template.scaling.clone(),
            switched_off: template.switched_off.clone(),
            span: template.span,
        };
        (name, rest, like)
    }))
}

pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Nodes, D::Error> {
    deserializer.deserialize_any(EitherForm)
}

struct EitherForm;

impl<'de> Visitor<'de> for EitherForm {
    type Value = Nodes;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("node templates")
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Nodes, A::Error> {
        Nodes::deserialize(MapAccessDeserializer::new(entries))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Nodes, A::Error> {
        let mut nodes = Nodes::new();
        while let Some((name, mut template, like)) = items.next_element::<(NodeId, Template, Option<usize>)>()? {
            if let Some(position) = like {
                let (_, earlier) = nodes.get_index(position).ok_or_else(|| A::Error::custom("no such template"))?;
                template.operations = earlier.operations.clone();
            }
            nodes.insert(name, template);
        }
        Ok(nodes)
    }
}

fn are_same(one: &Operations, other: &Operations) -> bool {
    one.keys().eq(other.keys()) && one.values().zip(other.values()).all(|(one, other)| is_same_operation(one, other))
}

fn is_same_operation(one: &Operation, other: &Operation) -> bool {
    // Every field is named, so that a new one cannot be missed.
    let Operation {
        written,
        implementation,
        inputs,
        executor,
        max_retries,
        retry_interval,
        timeout,
        timeout_recoverable,
        input_types: _,
        span: _,
    } = one;
    (written, implementation, executor) == (&other.written, &other.implementation, &other.executor)
        && (max_retries, retry_interval) == (&other.max_retries, &other.retry_interval)
        && (timeout, timeout_recoverable) == (&other.timeout, &other.timeout_recoverable)
        && is_same_in_order(inputs, &other.inputs)
}

/// `==` ignores the order of keys, which a script can see.
fn is_same_in_order(one: &Node, other: &Node) -> bool {
    let are_same = |(one, other)| is_same_in_order(one, other);
    match (&one.kind, &other.kind) {
        (Kind::Map(one), Kind::Map(other)) => {
            one.keys().eq(other.keys()) && one.values().zip(other.values()).all(are_same)
        }
        (Kind::List(one), Kind::List(other)) => one.len() == other.len() && one.iter().zip(other.iter()).all(are_same),
        (one, other) => one == other,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::blueprint::Blueprint;

    #[test]
    fn many_templates_come_back_as_they_were_and_repeat_no_operations() {
        let inputs = [json!({"a": 1, "b": [{"c": 2, "d": 3}]}), json!({"a": 1, "b": [{"d": 3, "c": 2}]}), json!({})];
        let template = |number: usize| {
            let create = json!({"written": "a.sh", "implementation": {"script": "a.sh"}, "executor": "auto",
                "inputs": inputs[number / 50 % 3], "timeout": (number >= 175).then_some(5.0)});
            let template =
                json!({"types": ["Root"], "properties": {"number": number}, "operations": {"create": create}});
            (format!("n{number}").into(), Template::deserialize(template).unwrap())
        };
        let blueprint = Blueprint { nodes: (0..200).map(template).collect(), ..Blueprint::default() };
        let stored = serde_json::to_string(&blueprint).unwrap();
        assert_eq!(stored.matches("implementation").count(), 5);
        let read: Blueprint = serde_json::from_str(&stored).unwrap();
        assert_eq!(serde_json::to_string(&read.nodes).unwrap(), serde_json::to_string(&blueprint.nodes).unwrap());
        assert_eq!(serde_json::to_string(&read).unwrap(), stored);
    }
}
