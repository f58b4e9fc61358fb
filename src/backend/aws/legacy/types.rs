//! Legacy node types: the parameters that create each, and what it publishes.

use std::path::Path;

use serde_json::{Value, json};

use super::{relationship, sole_id, translated, with_args};
use crate::backend::aws::kinds;
use crate::backend::aws::machine::Network;
use crate::backend::aws::node::Node;
use crate::backend::aws::resource::Type;
use crate::backend::aws::values::{append, fields, get, list, omit, pick, text};
use crate::client::aws::Service;
use crate::engine::Result;
use crate::topology::{Values, python};

pub const VPC: Type = Type {
    kind: &kinds::VPC,
    parameters: |node| from_properties(node, &["cidr_block", "instance_tenancy"], Value::Null),
    publishes: |vpc| json!({"default_dhcp_options_id": vpc["DhcpOptionsId"]}),
};
pub const SUBNET: Type = Type {
    kind: &kinds::SUBNET,
    parameters: |node| {
        let vpc = sole_id(node, &[relationship!("subnet_contained_in_vpc")])?;
        from_properties(node, &["cidr_block", "availability_zone"], json!({"vpc_id": vpc}))
    },
    publishes: |_| Value::Null,
};
pub const GATEWAY: Type = Type {
    kind: &kinds::GATEWAY,
    parameters: |node| from_properties(node, &[], Value::Null),
    publishes: |_| Value::Null,
};
pub const ROUTE_TABLE: Type = Type {
    kind: &kinds::ROUTE_TABLE,
    parameters: |node| {
        from_properties(node, &[], json!({"vpc_id": sole_id(node, &[relationship!("routetable_contained_in_vpc")])?}))
    },
    publishes: |table| json!({"vpc_id": table["VpcId"]}),
};
pub const GROUP: Type = Type {
    kind: &kinds::GROUP,
    parameters: |node| {
        let vpc = sole_id(node, &[relationship!("security_group_contained_in_vpc")])?;
        from_properties(node, &["description"], json!({"name": node.default_name(), "vpc_id": vpc}))
    },
    publishes: |_| Value::Null,
};
pub const ADDRESS: Type = Type {
    kind: &kinds::ADDRESS,
    // It is the only domain that AWS still has.
    parameters: |node| from_properties(node, &[], json!({"domain": "vpc"})),
    publishes: |address| json!({"allocation_id": address["AllocationId"]}),
};
pub const KEY_PAIR: Type = Type {
    kind: &kinds::KEY_PAIR,
    parameters: |node| {
        let stem = || Some(Path::new(node.properties["private_key_path"].as_str()?).file_stem()?.to_str()?.to_owned());
        from_properties(node, &[], json!({"key_name": node.resource_id().or_else(stem).unwrap_or(node.default_name())}))
    },
    publishes: |_| Value::Null,
};
pub const VOLUME: Type = Type {
    kind: &kinds::VOLUME,
    parameters: |node| from_properties(node, &["size", "zone"], Value::Null),
    publishes: |volume| json!({"zone": volume["AvailabilityZone"]}),
};
pub const INTERFACE: Type = Type { kind: &kinds::INTERFACE, parameters: interface, publishes: of_interface };
pub const INSTANCE: Type = Type {
    kind: &kinds::INSTANCE,
    parameters: instance,
    publishes: |vm| {
        let (reservation, zone) = (&vm["ReservationId"], &vm["Placement"]["AvailabilityZone"]);
        json!({"reservation_id": reservation, "vpc_id": vm["VpcId"], "subnet_id": vm["SubnetId"], "placement": zone})
    },
};

fn from_properties(node: &Node, names: &[&str], computed: Value) -> Result<Values> {
    let mut parameters = fields(&computed);
    parameters.extend(pick(&fields(&node.properties), names));
    Ok(translated(with_args(node, parameters)))
}

fn interface(node: &Node) -> Result<Values> {
    let mut parameters = fields(&node.properties["parameters"]);
    parameters
        .extend(sole_id(node, &[relationship!("connected_to_subnet")])?.map(|id| ("subnet_id".into(), id.into())));
    let groups = node.ids_of(&node.linked_by(relationship!("connected_to_security_group")))?;
    parameters.extend((!groups.is_empty()).then(|| ("groups".into(), groups.into())));
    Ok(translated(with_args(node, parameters)))
}

fn of_interface(interface: &Value) -> Value {
    let addresses = list(&interface["PrivateIpAddresses"]).iter();
    json!({
        "subnet_id": interface["SubnetId"],
        "vpc_id": interface["VpcId"],
        "description": interface["Description"],
        "owner_id": interface["OwnerId"],
        "requester_managed": interface["RequesterManaged"],
        "status": interface["Status"],
        "mac_address": interface["MacAddress"],
        "private_ip_address": interface["PrivateIpAddress"],
        "source_dest_check": interface["SourceDestCheck"],
        "groups": list(&interface["Groups"]).iter().map(|group| &group["GroupId"]).collect::<Vec<_>>(),
        "private_ip_addresses": addresses.map(|one| [&one["PrivateIpAddress"], &one["Primary"]]).collect::<Vec<_>>(),
    })
}

fn instance(node: &Node) -> Result<Values> {
    let key = sole_id(node, &[relationship!("instance_connected_to_keypair")])?;
    let mut given = pick(&fields(&node.properties), &["image_id", "instance_type"]);
    given.extend(fields(&json!({"key_name": key, "min_count": 1, "max_count": 1})));
    given.extend(fields(&node.properties["parameters"]));
    append(
        &mut given,
        "security_group_ids",
        node.ids_of(&node.linked_by(relationship!("instance_connected_to_security_group")))?,
    );
    let mut given = with_args(node, given);

    if let Some(data) = given.get_mut("user_data").filter(|data| data.is_object() || data.is_array()) {
        *data = python::json(data).into();
    }
    let devices = fields(&given.shift_remove("block_device_map").unwrap_or_default());
    let mut parameters = translated(given);
    append(&mut parameters, "BlockDeviceMappings", devices.iter().map(|(name, device)| block_device(name, device)));
    let interfaces = node.ids_of(&node.linked_by(relationship!("instance_connected_to_eni")))?;
    let network = Network {
        subnet: sole_id(
            node,
            &[relationship!("instance_contained_in_subnet"), relationship!("instance_connected_to_subnet")],
        )?,
        groups: vec![],
        interfaces: interfaces.into_iter().map(|id| (id, None)).collect(),
    };
    network.add_to(&mut parameters);
    Ok(parameters)
}

fn block_device(name: &str, given: &Value) -> Value {
    let mut disk = translated(fields(given));
    if let Some(size) = disk.shift_remove("Size") {
        disk.insert("VolumeSize".into(), size);
    }
    match text(get(&disk, "VirtualName")) {
        Some(ephemeral) => json!({"DeviceName": name, "VirtualName": ephemeral}),
        None if python::is_truthy(get(&disk, "NoDevice")) => json!({"DeviceName": name, "NoDevice": ""}),
        None => json!({"DeviceName": name, "Ebs": omit(disk, &["NoDevice"])}),
    }
}

/// A snapshot is a backup, so it outlives the deployment.
pub async fn snapshot(node: &Node) -> Result<()> {
    let request =
        Service::Ec2.request("CreateSnapshot", translated(with_args(node, json!({"volume_id": node.own_id()?}))));
    let reply = node.cloud().await?.change(&request, &[]).await?;
    node.this().update_runtime_properties(|stored| append(stored, "snapshots_ids", text(&reply["SnapshotId"])))
}
