//! Legacy rules, routes and relationships, as links.

use serde_json::{Value, json};

use super::{relationship, sole_id, translated, with_args};
use crate::backend::aws::joints::{self, Joint};
use crate::backend::aws::links::{self, Link, Links};
use crate::backend::aws::node::{ID, Node, republish};
use crate::backend::aws::values::{fields, fill, get, id_prefix, list, text};
use crate::engine::{Failure, Result};
use crate::topology::Values;
use crate::topology::python::is_truthy;

pub const GROUP_RULES: Links = Links { name: "rules", wanted: group_rules, publish: |_, _| Ok(()) };
pub const RULES: Links = Links { wanted: contained_rules, ..GROUP_RULES };
pub const ROUTES: Links = Links {
    name: "routes",
    wanted: |node| {
        let routes = list(&node.inputs["routes"]).iter().filter(|_| !node.is_external());
        routes.map(|given| route(node, fields(given))).collect()
    },
    publish: publish_routes,
};
pub const ROUTE_TO_GATEWAY: Links = Links {
    name: "route",
    wanted: |node| {
        let gateway = node.target()?;
        let mut given = fields(&json!({"destination_cidr_block": node.inputs["destination_cidr_block"]}));
        fill(&mut given, "destination_cidr_block", get(&gateway.properties()?, "cidr_block").clone());
        fill(&mut given, "gateway_id", node.id_of(gateway)?);
        Ok(vec![route(node, given)?])
    },
    publish: publish_routes,
};
pub const GATEWAY_TO_VPC: Links = Links {
    name: "attachment",
    wanted: |node| between(node, &joints::GATEWAY, ["internet_gateway_id", "vpc_id"], Value::Null),
    publish: |node, links| republish(node.this(), json!({"vpc_id": parameter(links, "VpcId")})),
};
pub const TABLE_TO_SUBNET: Links = Links {
    name: "association",
    wanted: |node| between(node, &joints::SUBNET, ["route_table_id", "subnet_id"], Value::Null),
    publish: |node, links| {
        republish(node.this(), json!({"association_id": id(links), "subnet_id": parameter(links, "SubnetId")}))
    },
};
pub const INTERFACE_TO_INSTANCE: Links = Links {
    name: "attachment",
    wanted: |node| {
        between(node, &joints::INTERFACE, ["network_interface_id", "instance_id"], json!({"device_index": 1}))
    },
    publish: |node, links| republish(node.this(), json!({"attachment_id": id(links)})),
};
pub const VOLUME_TO_INSTANCE: Links = Links {
    name: "attachment",
    wanted: |node| {
        between(node, &joints::VOLUME, ["volume_id", "instance_id"], json!({"device": node.properties["device"]}))
    },
    publish: |node, links| {
        republish(
            node.this(),
            json!({"instance_id": parameter(links, "InstanceId"), "device": parameter(links, "Device")}),
        )
    },
};
pub const TO_ADDRESS: Links = Links {
    name: "address",
    wanted: |node| {
        let holder = node.own_id()?;
        let name = if holder.starts_with("eni-") { "network_interface_id" } else { "instance_id" };
        let computed = json!({"allocation_id": node.attribute(node.target()?, "allocation_id")?, name: holder});
        Ok(vec![Link::new(&joints::ADDRESS, translated(with_args(node, computed)))])
    },
    publish: |node, links| {
        let (address, when_linked) = (node.target()?, |id: Value| Some(id).filter(|_| !links.is_empty()));
        republish(
            node.this(),
            json!({"public_ip_address": when_linked(get(&address.runtime_properties(), ID).clone())}),
        )?;
        republish(address, json!({"instance_id": when_linked(node.stored(ID))}))
    },
};

fn parameter<'a>(links: &'a [Link], name: &str) -> Option<&'a Value> {
    links.first()?.parameters.get(name)
}

fn id(links: &[Link]) -> Option<&String> {
    links.first()?.id.as_ref()
}

/// The link of a relationship, given the names of the parameters that take its two ends.
fn between(node: &Node, joint: &'static Joint, [source, target]: [&str; 2], more: Value) -> Result<Vec<Link>> {
    let mut computed = fields(&json!({source: node.own_id()?, target: node.id_of(node.target()?)?}));
    computed.extend(fields(&more));
    Ok(vec![Link::new(joint, translated(with_args(node, computed)))])
}

pub fn route(node: &Node, mut given: Values) -> Result<Link> {
    fill(&mut given, "route_table_id", node.own_id()?);
    Ok(Link::new(&joints::ROUTE, translated(given)))
}

/// `routes` lists those of the table's own inputs and of all its relationships.
pub fn publish_routes(node: &Node, _: &[Link]) -> Result<()> {
    const NAMES: [(&str, &str); 6] = [
        ("route_table_id", "RouteTableId"),
        ("destination_cidr_block", "DestinationCidrBlock"),
        ("gateway_id", "GatewayId"),
        ("instance_id", "InstanceId"),
        ("interface_id", "NetworkInterfaceId"),
        ("vpc_peering_connection_id", "VpcPeeringConnectionId"),
    ];
    let table = node.stored(ID);
    let routes = links::recorded(node, |joined| {
        joined.joint == joints::ROUTE.make && *get(&joined.parameters, "RouteTableId") == table
    });
    let shown = |route: &Values| {
        NAMES.iter().filter_map(|(old, new)| Some((*old, route.get(*new)?.clone()))).collect::<Value>()
    };
    node.publish(json!({"routes": routes.iter().map(|held| shown(&held.link.parameters)).collect::<Vec<_>>()}))
}

fn group_rules(node: &Node) -> Result<Vec<Link>> {
    let mut given = [list(&node.properties["rules"]), list(&node.inputs["rules"])].concat();
    for holder in node.linked_by(relationship!("security_group_uses_rule")) {
        given.extend_from_slice(list(get(&holder.properties()?, "rule")));
    }
    rules(&node.own_id()?, &given)
}

fn contained_rules(node: &Node) -> Result<Vec<Link>> {
    const CONTAINED: &str = relationship!("rule_contained_in_security_group");
    let group = sole_id(node, &[CONTAINED])?;
    let group = group.ok_or_else(|| Failure::Fatal(format!("it needs a relationship of type `{CONTAINED}`")))?;
    let mut given = list(&node.properties["rule"]).to_vec();
    let source = sole_id(node, &[relationship!("rule_depends_on_security_group")])?;
    if let Some((first, source)) = given.first_mut().and_then(Value::as_object_mut).zip(source) {
        first.insert("src_group_id".into(), source.into());
    }
    rules(&group, &given)
}

fn rules(group: &str, given: &[Value]) -> Result<Vec<Link>> {
    let mut links = Vec::new();
    for rule in given {
        let source = |id: String| json!({if id_prefix(&id) == Some("sg") { "GroupId" } else { "GroupName" }: id});
        let permission = json!({
            "IpProtocol": text(&rule["ip_protocol"]).unwrap_or_else(|| "-1".into()),
            "FromPort": rule["from_port"],
            "ToPort": rule["to_port"],
            "IpRanges": text(&rule["cidr_ip"]).map(|range| json!({"CidrIp": range})),
            "UserIdGroupPairs": text(&rule["src_group_id"]).map(source),
        });
        links.extend(Link::rules(
            if is_truthy(&rule["egress"]) { &joints::EGRESS } else { &joints::INGRESS },
            group,
            &permission,
        )?);
    }
    Ok(links)
}
