//! Current rules, routes, attachments and policies, as links.

use serde_json::{Value, json};

use super::types::{OF_ASSOCIATION, OF_ATTACHMENT};
use super::{completed, ec2, parameters};
use crate::backend::aws::associations::{self, Association};
use crate::backend::aws::context::{AwsContext, ID, republish};
use crate::backend::aws::links::{Link, LinkSet};
use crate::engine::NodeInstance;
use crate::sdk::json::{fill, get, items, pick, text};
use crate::sdk::{Error, Result};
use crate::state::InstanceState;
use crate::topology::Values;

pub const GATEWAY_TO_VPC: LinkSet = LinkSet {
    name: "attachment",
    wanted: |aws| {
        let vpc = text(get(&completed(aws, &[("VpcId", ec2!("Vpc"))])?, "VpcId"));
        let id = aws.own_id()?;
        Ok(Vec::from_iter(
            vpc.map(|vpc| Link::new(&associations::GATEWAY, json!({"InternetGatewayId": id, "VpcId": vpc}))),
        ))
    },
    publish: |_, _| Ok(()),
};
pub const TABLE_TO_SUBNETS: LinkSet = LinkSet {
    name: "associations",
    wanted: |aws| {
        let (id, related) = (aws.own_id()?, aws.ids_of(&aws.linked_to(ec2!("Subnet")))?);
        let subnets: indexmap::IndexSet<_> =
            text(get(&parameters(aws), "SubnetId")).into_iter().chain(related).collect();
        Ok(subnets
            .iter()
            .map(|subnet| Link::new(&associations::SUBNET, json!({"RouteTableId": id, "SubnetId": subnet})))
            .collect())
    },
    publish: |aws, links| {
        aws.publish(json!({"association_ids": links.iter().map(|link| &link.id).collect::<Vec<_>>()}))
    },
};
pub const ROUTE: LinkSet = LinkSet {
    name: "route",
    wanted: |aws| {
        let mut ids = vec![("RouteTableId", ec2!("RouteTable"))];
        if parameters(aws)
            .keys()
            .all(|name| !name.ends_with("Id") || name == "RouteTableId" || name.starts_with("Destination"))
        {
            let targets = [
                ("NatGatewayId", ec2!("NATGateway")),
                ("GatewayId", ec2!("InternetGateway")),
                ("GatewayId", ec2!("VPNGateway")),
            ];
            ids.extend(targets.into_iter().find(|(_, node_type)| !aws.linked_to(node_type).is_empty()));
        }
        one(&associations::ROUTE, completed(aws, &ids)?, &["RouteTableId"])
    },
    publish: |aws, links| {
        let parameter = |name| links.first().and_then(|link| link.parameters.get(name));
        republish(
            aws.this(),
            json!({"routetable_id": parameter("RouteTableId"), "DestinationCidrBlock": parameter("DestinationCidrBlock")}),
        )
    },
};
pub const INGRESS: LinkSet =
    LinkSet { name: "ingress rules", wanted: |aws| rules(aws, &associations::INGRESS), publish: |_, _| Ok(()) };
pub const EGRESS: LinkSet =
    LinkSet { name: "egress rules", wanted: |aws| rules(aws, &associations::EGRESS), ..INGRESS };
pub const ADDRESS_TO_TARGET: LinkSet = LinkSet {
    name: "association",
    wanted: |aws| {
        let given = parameters(aws);
        let targets = [("NetworkInterfaceId", ec2!("Interface")), ("InstanceId", ec2!("Instances"))];
        let has = |(name, _): &&(&str, &str)| given.contains_key(*name);
        let related = targets.iter().find(|(_, node_type)| !aws.linked_to(node_type).is_empty());
        let Some(target) = targets.iter().find(has).or(related) else { return Ok(vec![]) };
        let mut parameters = pick(&completed(aws, &[*target])?, OF_ASSOCIATION);
        fill(&mut parameters, "AllocationId", aws.attribute(aws.this(), "allocation_id")?);
        one(&associations::ADDRESS, parameters, &[])
    },
    publish: |aws, links| republish(aws.this(), json!({"association_id": links.first().map(|link| &link.id)})),
};
pub const INTERFACE_TO_INSTANCE: LinkSet = LinkSet {
    name: "attachment",
    wanted: interface_attachment,
    publish: |aws, links| republish(aws.this(), json!({"attachment_id": links.first().map(|link| &link.id)})),
};
pub const VOLUME_TO_INSTANCE: LinkSet = LinkSet {
    name: "attachment",
    wanted: volume_attachment,
    publish: |aws, links| {
        let attachment = links.first().map(|link| {
            let mut attachment = link.parameters.clone();
            fill(&mut attachment, "State", "attached");
            attachment
        });
        republish(aws.this(), json!({"ebs_attach": attachment}))
    },
};
pub const POLICIES: LinkSet = LinkSet {
    name: "policies",
    wanted: |aws| {
        let given =
            [&aws.inputs["modify_role_attribute_args"], &aws.properties["policy_arns"]].into_iter().flat_map(items);
        let arns: indexmap::IndexSet<_> =
            given.filter_map(|policy| text(&policy["PolicyArn"]).or(text(policy))).collect();
        let role = aws.own_id()?;
        if aws.is_external() {
            return Ok(vec![]);
        }
        Ok(arns
            .iter()
            .map(|arn| Link::new(&associations::POLICY, json!({"RoleName": role, "PolicyArn": arn})))
            .collect())
    },
    publish: |aws, links| {
        aws.publish(
            json!({"policies": links.iter().map(|link| pick(&link.parameters, &["PolicyArn"])).collect::<Vec<_>>()}),
        )
    },
};

fn one(association: &'static Association, parameters: Values, required: &[&str]) -> Result<Vec<Link>> {
    match required.iter().find(|name| !parameters.contains_key(**name)) {
        Some(name) => Err(Error::fatal(format!(
            "a {} needs `{name}`, or a relationship to the node that has it",
            association.noun
        ))),
        None => Ok(vec![Link::new(association, parameters)]),
    }
}

fn rules(aws: &AwsContext, association: &'static Association) -> Result<Vec<Link>> {
    let parameters = parameters(aws);
    let containers = aws.linked_by(crate::standard!("relationships.contained_in"));
    let group = match text(get(&parameters, "GroupId")).or(text(&aws.inputs[ID])) {
        Some(id) => id,
        None if aws.this().types().includes(ec2!("SecurityGroup")) => aws.own_id()?,
        None => {
            let missing = || Error::fatal("rules need a `GroupId`, or to be contained in a security group");
            aws.id_of(containers.first().ok_or_else(missing)?)?
        }
    };
    let mut permissions = items(get(&parameters, "IpPermissions")).to_vec();
    // The API's short form, for one range.
    if let Some(range) = parameters.get("CidrIp") {
        let mut permission = pick(&parameters, &["IpProtocol", "FromPort", "ToPort"]);
        fill(&mut permission, "IpRanges", json!([{"CidrIp": range}]));
        permissions.push(permission.into());
    }
    let rules: Result<Vec<_>> =
        permissions.iter().map(|permission| Link::rules(association, &group, permission)).collect();
    Ok(rules?.concat())
}

/// A VM that is launched takes its interfaces with it, so this is for one that is there already.
fn interface_attachment(aws: &AwsContext) -> Result<Vec<Link>> {
    let mut parameters = pick(&completed(aws, &[("InstanceId", ec2!("Instances"))])?, OF_ATTACHMENT);
    let machines = aws.context.instances().into_iter().filter(|instance| instance.types().includes(ec2!("Instances")));
    for machine in machines {
        let targets = machine.relationships().into_iter().map(|related| related.target);
        let mut interfaces = targets.filter(|target| target.types().includes(ec2!("Interface")));
        let Some(position) = interfaces.position(|interface| interface.id() == aws.this().id()) else { continue };
        // An external VM has an interface of its own, and its id is in the blueprint.
        let (id, first_free) = match external_id(&machine) {
            Some(id) => (id, 1),
            None if machine.record().state == InstanceState::Started => (aws.id_of(&machine)?, 0),
            None => continue,
        };
        fill(&mut parameters, "InstanceId", id);
        fill(&mut parameters, "DeviceIndex", first_free + position);
    }
    if !parameters.contains_key("InstanceId") {
        return Ok(vec![]);
    }
    fill(&mut parameters, "DeviceIndex", 1);
    fill(&mut parameters, "NetworkInterfaceId", aws.own_id()?);
    one(&associations::INTERFACE, parameters, &[])
}

fn external_id(instance: &NodeInstance) -> Option<String> {
    let properties = Value::from(instance.properties().ok()?);
    if properties["use_external_resource"] == true { text(&properties["resource_id"]) } else { None }
}

/// Of an attachment node, or of a relationship between a volume and a VM in either direction.
fn volume_attachment(aws: &AwsContext) -> Result<Vec<Link>> {
    let (mut parameters, volume) = match aws.context.target() {
        None => {
            let parameters = completed(aws, &[("VolumeId", ec2!("EBSVolume")), ("InstanceId", ec2!("Instances"))])?;
            (parameters, aws.linked_to(ec2!("EBSVolume")).into_iter().next())
        }
        Some(target) => {
            let is_from_volume = aws.this().types().includes(ec2!("EBSVolume"));
            let (volume, machine) = if is_from_volume { (aws.this(), target) } else { (target, aws.this()) };
            let mut parameters = Values::new();
            fill(&mut parameters, "VolumeId", aws.id_of(volume)?);
            fill(&mut parameters, "InstanceId", aws.id_of(machine)?);
            (parameters, Some(volume.clone()))
        }
    };
    if let Some(volume) = volume {
        fill(&mut parameters, "Device", get(&volume.properties()?, "device_name").clone());
    }
    one(&associations::VOLUME, parameters, &["VolumeId", "InstanceId", "Device"])
}
