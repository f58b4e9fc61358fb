//! Current rules, routes, attachments and policies, as links.

use serde_json::{Value, json};

use super::types::{OF_ASSOCIATION, OF_ATTACHMENT};
use super::{completed, ec2, parameters};
use crate::backend::aws::joints::{self, Joint};
use crate::backend::aws::links::{Link, Links};
use crate::backend::aws::node::{ID, Node, republish};
use crate::backend::aws::values::{fill, get, list, pick, text};
use crate::engine::{Failure, NodeInstance, Result};
use crate::state::InstanceState;
use crate::topology::Values;

pub const GATEWAY_TO_VPC: Links = Links {
    name: "attachment",
    wanted: |node| {
        let vpc = text(get(&completed(node, &[("VpcId", ec2!("Vpc"))])?, "VpcId"));
        let id = node.own_id()?;
        Ok(Vec::from_iter(vpc.map(|vpc| Link::new(&joints::GATEWAY, json!({"InternetGatewayId": id, "VpcId": vpc})))))
    },
    publish: |_, _| Ok(()),
};
pub const TABLE_TO_SUBNETS: Links = Links {
    name: "associations",
    wanted: |node| {
        let (id, related) = (node.own_id()?, node.ids_of(&node.linked_to(ec2!("Subnet")))?);
        let subnets: indexmap::IndexSet<_> =
            text(get(&parameters(node), "SubnetId")).into_iter().chain(related).collect();
        Ok(subnets
            .iter()
            .map(|subnet| Link::new(&joints::SUBNET, json!({"RouteTableId": id, "SubnetId": subnet})))
            .collect())
    },
    publish: |node, links| {
        node.publish(json!({"association_ids": links.iter().map(|link| &link.id).collect::<Vec<_>>()}))
    },
};
pub const ROUTE: Links = Links {
    name: "route",
    wanted: |node| {
        let mut ids = vec![("RouteTableId", ec2!("RouteTable"))];
        if parameters(node)
            .keys()
            .all(|name| !name.ends_with("Id") || name == "RouteTableId" || name.starts_with("Destination"))
        {
            let targets = [
                ("NatGatewayId", ec2!("NATGateway")),
                ("GatewayId", ec2!("InternetGateway")),
                ("GatewayId", ec2!("VPNGateway")),
            ];
            ids.extend(targets.into_iter().find(|(_, node_type)| !node.linked_to(node_type).is_empty()));
        }
        one(&joints::ROUTE, completed(node, &ids)?, &["RouteTableId"])
    },
    publish: |node, links| {
        let parameter = |name| links.first().and_then(|link| link.parameters.get(name));
        republish(
            node.this(),
            json!({"routetable_id": parameter("RouteTableId"), "DestinationCidrBlock": parameter("DestinationCidrBlock")}),
        )
    },
};
pub const INGRESS: Links =
    Links { name: "ingress rules", wanted: |node| rules(node, &joints::INGRESS), publish: |_, _| Ok(()) };
pub const EGRESS: Links = Links { name: "egress rules", wanted: |node| rules(node, &joints::EGRESS), ..INGRESS };
pub const ADDRESS_TO_HOLDER: Links = Links {
    name: "association",
    wanted: |node| {
        let given = parameters(node);
        let holders = [("NetworkInterfaceId", ec2!("Interface")), ("InstanceId", ec2!("Instances"))];
        let has = |(name, _): &&(&str, &str)| given.contains_key(*name);
        let related = holders.iter().find(|(_, node_type)| !node.linked_to(node_type).is_empty());
        let Some(holder) = holders.iter().find(has).or(related) else { return Ok(vec![]) };
        let mut parameters = pick(&completed(node, &[*holder])?, OF_ASSOCIATION);
        fill(&mut parameters, "AllocationId", node.attribute(node.this(), "allocation_id")?);
        one(&joints::ADDRESS, parameters, &[])
    },
    publish: |node, links| republish(node.this(), json!({"association_id": links.first().map(|link| &link.id)})),
};
pub const INTERFACE_TO_INSTANCE: Links = Links {
    name: "attachment",
    wanted: interface_attachment,
    publish: |node, links| republish(node.this(), json!({"attachment_id": links.first().map(|link| &link.id)})),
};
pub const VOLUME_TO_INSTANCE: Links = Links {
    name: "attachment",
    wanted: volume_attachment,
    publish: |node, links| {
        let attachment = links.first().map(|link| {
            let mut attachment = link.parameters.clone();
            fill(&mut attachment, "State", "attached");
            attachment
        });
        republish(node.this(), json!({"ebs_attach": attachment}))
    },
};
pub const POLICIES: Links = Links {
    name: "policies",
    wanted: |node| {
        let given =
            [&node.inputs["modify_role_attribute_args"], &node.properties["policy_arns"]].into_iter().flat_map(list);
        let arns: indexmap::IndexSet<_> =
            given.filter_map(|policy| text(&policy["PolicyArn"]).or(text(policy))).collect();
        let role = node.own_id()?;
        let arns = arns.iter().filter(|_| !node.is_external());
        Ok(arns.map(|arn| Link::new(&joints::POLICY, json!({"RoleName": role, "PolicyArn": arn}))).collect())
    },
    publish: |node, links| {
        node.publish(
            json!({"policies": links.iter().map(|link| pick(&link.parameters, &["PolicyArn"])).collect::<Vec<_>>()}),
        )
    },
};

fn one(joint: &'static Joint, parameters: Values, required: &[&str]) -> Result<Vec<Link>> {
    match required.iter().find(|name| !parameters.contains_key(**name)) {
        Some(name) => {
            Err(Failure::Fatal(format!("a {} needs `{name}`, or a relationship to the node that has it", joint.noun)))
        }
        None => Ok(vec![Link::new(joint, parameters)]),
    }
}

fn rules(node: &Node, joint: &'static Joint) -> Result<Vec<Link>> {
    let parameters = parameters(node);
    let containers = node.linked_by(crate::standard!("relationships.contained_in"));
    let group = match text(get(&parameters, "GroupId")).or(text(&node.inputs[ID])) {
        Some(id) => id,
        None if node.this().types().includes(ec2!("SecurityGroup")) => node.own_id()?,
        None => {
            let missing = || Failure::Fatal("rules need a `GroupId`, or to be contained in a security group".into());
            node.id_of(containers.first().ok_or_else(missing)?)?
        }
    };
    let mut permissions = list(get(&parameters, "IpPermissions")).to_vec();
    // The API's short form, for one range.
    if let Some(range) = parameters.get("CidrIp") {
        let mut permission = pick(&parameters, &["IpProtocol", "FromPort", "ToPort"]);
        fill(&mut permission, "IpRanges", json!([{"CidrIp": range}]));
        permissions.push(permission.into());
    }
    let rules: Result<Vec<_>> = permissions.iter().map(|permission| Link::rules(joint, &group, permission)).collect();
    Ok(rules?.concat())
}

/// A VM that is launched takes its interfaces with it, so this is for one that is there already.
fn interface_attachment(node: &Node) -> Result<Vec<Link>> {
    let mut parameters = pick(&completed(node, &[("InstanceId", ec2!("Instances"))])?, OF_ATTACHMENT);
    let machines = node.context.instances().into_iter().filter(|instance| instance.types().includes(ec2!("Instances")));
    for machine in machines {
        let targets = machine.relationships().into_iter().map(|related| related.target);
        let mut interfaces = targets.filter(|target| target.types().includes(ec2!("Interface")));
        let Some(position) = interfaces.position(|interface| interface.id() == node.this().id()) else { continue };
        // An external VM has an interface of its own, and its id is in the blueprint.
        let (id, first_free) = match external_id(&machine) {
            Some(id) => (id, 1),
            None if machine.record().state == InstanceState::Started => (node.id_of(&machine)?, 0),
            None => continue,
        };
        fill(&mut parameters, "InstanceId", id);
        fill(&mut parameters, "DeviceIndex", first_free + position);
    }
    if !parameters.contains_key("InstanceId") {
        return Ok(vec![]);
    }
    fill(&mut parameters, "DeviceIndex", 1);
    fill(&mut parameters, "NetworkInterfaceId", node.own_id()?);
    one(&joints::INTERFACE, parameters, &[])
}

fn external_id(instance: &NodeInstance) -> Option<String> {
    let properties = Value::from(instance.properties().ok()?);
    text(&properties["resource_id"]).filter(|_| properties["use_external_resource"] == true)
}

/// Of an attachment node, or of a relationship between a volume and a VM in either direction.
fn volume_attachment(node: &Node) -> Result<Vec<Link>> {
    let (mut parameters, volume) = match node.context.target() {
        None => {
            let parameters = completed(node, &[("VolumeId", ec2!("EBSVolume")), ("InstanceId", ec2!("Instances"))])?;
            (parameters, node.linked_to(ec2!("EBSVolume")).into_iter().next())
        }
        Some(target) => {
            let is_from_volume = node.this().types().includes(ec2!("EBSVolume"));
            let (volume, machine) = if is_from_volume { (node.this(), target) } else { (target, node.this()) };
            let mut parameters = Values::new();
            fill(&mut parameters, "VolumeId", node.id_of(volume)?);
            fill(&mut parameters, "InstanceId", node.id_of(machine)?);
            (parameters, Some(volume.clone()))
        }
    };
    if let Some(volume) = volume {
        fill(&mut parameters, "Device", get(&volume.properties()?, "device_name").clone());
    }
    one(&joints::VOLUME, parameters, &["VolumeId", "InstanceId", "Device"])
}
