//! Legacy rules, routes and relationships, as links.

use serde_json::{Value, json};

use super::{relationship, sole_id, translated, with_args};
use crate::backend::aws::associations::{self, Association};
use crate::backend::aws::context::{AwsContext, ID, republish};
use crate::backend::aws::links::{self, Link, LinkSet};
use crate::backend::aws::values::id_prefix;
use crate::sdk::json::{fields, fill, get, items, text};
use crate::sdk::{Error, Result};
use crate::topology::Values;
use crate::topology::python::is_truthy;

pub const GROUP_RULES: LinkSet = LinkSet { name: "rules", wanted: group_rules, publish: |_, _| Ok(()) };
pub const RULES: LinkSet = LinkSet { wanted: contained_rules, ..GROUP_RULES };
pub const ROUTES: LinkSet = LinkSet {
    name: "routes",
    wanted: |aws| {
        if aws.is_external() {
            return Ok(vec![]);
        }
        items(&aws.inputs["routes"]).iter().map(|given| route(aws, fields(given))).collect()
    },
    publish: publish_routes,
};
pub const ROUTE_TO_GATEWAY: LinkSet = LinkSet {
    name: "route",
    wanted: |aws| {
        let gateway = aws.target()?;
        let mut given = fields(&json!({"destination_cidr_block": aws.inputs["destination_cidr_block"]}));
        fill(&mut given, "destination_cidr_block", get(&gateway.properties()?, "cidr_block").clone());
        fill(&mut given, "gateway_id", aws.id_of(gateway)?);
        Ok(vec![route(aws, given)?])
    },
    publish: publish_routes,
};
pub const GATEWAY_TO_VPC: LinkSet = LinkSet {
    name: "attachment",
    wanted: |aws| between(aws, &associations::GATEWAY, ["internet_gateway_id", "vpc_id"], Value::Null),
    publish: |aws, links| republish(aws.this(), json!({"vpc_id": parameter(links, "VpcId")})),
};
pub const TABLE_TO_SUBNET: LinkSet = LinkSet {
    name: "association",
    wanted: |aws| between(aws, &associations::SUBNET, ["route_table_id", "subnet_id"], Value::Null),
    publish: |aws, links| {
        republish(aws.this(), json!({"association_id": id(links), "subnet_id": parameter(links, "SubnetId")}))
    },
};
pub const INTERFACE_TO_INSTANCE: LinkSet = LinkSet {
    name: "attachment",
    wanted: |aws| {
        between(aws, &associations::INTERFACE, ["network_interface_id", "instance_id"], json!({"device_index": 1}))
    },
    publish: |aws, links| republish(aws.this(), json!({"attachment_id": id(links)})),
};
pub const VOLUME_TO_INSTANCE: LinkSet = LinkSet {
    name: "attachment",
    wanted: |aws| {
        between(aws, &associations::VOLUME, ["volume_id", "instance_id"], json!({"device": aws.properties["device"]}))
    },
    publish: |aws, links| {
        republish(
            aws.this(),
            json!({"instance_id": parameter(links, "InstanceId"), "device": parameter(links, "Device")}),
        )
    },
};
pub const TO_ADDRESS: LinkSet = LinkSet {
    name: "address",
    wanted: |aws| {
        let own_id = aws.own_id()?;
        let name = if own_id.starts_with("eni-") { "network_interface_id" } else { "instance_id" };
        let computed = json!({"allocation_id": aws.attribute(aws.target()?, "allocation_id")?, name: own_id});
        Ok(vec![Link::new(&associations::ADDRESS, translated(with_args(aws, computed)))])
    },
    publish: |aws, links| {
        let address = aws.target()?;
        let when_linked = |id: Value| if links.is_empty() { Value::Null } else { id };
        republish(
            aws.this(),
            json!({"public_ip_address": when_linked(get(&address.runtime_properties(), ID).clone())}),
        )?;
        republish(address, json!({"instance_id": when_linked(aws.stored(ID))}))
    },
};

fn parameter<'a>(links: &'a [Link], name: &str) -> Option<&'a Value> {
    links.first()?.parameters.get(name)
}

fn id(links: &[Link]) -> Option<&String> {
    links.first()?.id.as_ref()
}

/// The link of a relationship, given the names of the parameters that take its two ends.
fn between(
    aws: &AwsContext,
    association: &'static Association,
    [source, target]: [&str; 2],
    more: Value,
) -> Result<Vec<Link>> {
    let mut computed = fields(&json!({source: aws.own_id()?, target: aws.id_of(aws.target()?)?}));
    computed.extend(fields(&more));
    Ok(vec![Link::new(association, translated(with_args(aws, computed)))])
}

pub fn route(aws: &AwsContext, mut given: Values) -> Result<Link> {
    fill(&mut given, "route_table_id", aws.own_id()?);
    Ok(Link::new(&associations::ROUTE, translated(given)))
}

/// `routes` lists those of the table's own inputs and of all its relationships.
pub fn publish_routes(aws: &AwsContext, _: &[Link]) -> Result<()> {
    const NAMES: [(&str, &str); 6] = [
        ("route_table_id", "RouteTableId"),
        ("destination_cidr_block", "DestinationCidrBlock"),
        ("gateway_id", "GatewayId"),
        ("instance_id", "InstanceId"),
        ("interface_id", "NetworkInterfaceId"),
        ("vpc_peering_connection_id", "VpcPeeringConnectionId"),
    ];
    let table = aws.stored(ID);
    let routes = links::recorded(aws, |state| {
        state.association == associations::ROUTE.make && *get(&state.parameters, "RouteTableId") == table
    })?;
    let shown = |route: &Values| {
        NAMES.iter().filter_map(|(old, new)| Some((*old, route.get(*new)?.clone()))).collect::<Value>()
    };
    aws.publish(json!({"routes": routes.iter().map(|route| shown(&route.link.parameters)).collect::<Vec<_>>()}))
}

fn group_rules(aws: &AwsContext) -> Result<Vec<Link>> {
    let mut given = [items(&aws.properties["rules"]), items(&aws.inputs["rules"])].concat();
    for rule_node in aws.linked_by(relationship!("security_group_uses_rule")) {
        given.extend_from_slice(items(get(&rule_node.properties()?, "rule")));
    }
    rules(&aws.own_id()?, &given)
}

fn contained_rules(aws: &AwsContext) -> Result<Vec<Link>> {
    const CONTAINED: &str = relationship!("rule_contained_in_security_group");
    let group = sole_id(aws, &[CONTAINED])?;
    let group = group.ok_or_else(|| Error::fatal(format!("it needs a relationship of type `{CONTAINED}`")))?;
    let mut given = items(&aws.properties["rule"]).to_vec();
    let source = sole_id(aws, &[relationship!("rule_depends_on_security_group")])?;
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
            if is_truthy(&rule["egress"]) { &associations::EGRESS } else { &associations::INGRESS },
            group,
            &permission,
        )?);
    }
    Ok(links)
}
