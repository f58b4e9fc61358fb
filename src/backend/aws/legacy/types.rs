//! Legacy node types: the parameters that create each, and what it publishes.

use std::path::Path;

use serde_json::{Value, json};

use super::{relationship, sole_id, translated, with_args};
use crate::backend::aws::context::AwsContext;
use crate::backend::aws::kinds;
use crate::backend::aws::machine::Network;
use crate::backend::aws::resource::NodeType;
use crate::client::aws::Service;
use crate::sdk::Result;
use crate::sdk::json::{append, fields, get, items, omit, pick, text};
use crate::topology::{Values, python};

pub const VPC: NodeType = NodeType {
    kind: &kinds::VPC,
    parameters: |aws| from_properties(aws, &["cidr_block", "instance_tenancy"], Value::Null),
    publishes: |vpc| json!({"default_dhcp_options_id": vpc["DhcpOptionsId"]}),
};
pub const SUBNET: NodeType = NodeType {
    kind: &kinds::SUBNET,
    parameters: |aws| {
        let vpc = sole_id(aws, &[relationship!("subnet_contained_in_vpc")])?;
        from_properties(aws, &["cidr_block", "availability_zone"], json!({"vpc_id": vpc}))
    },
    publishes: |_| Value::Null,
};
pub const GATEWAY: NodeType = NodeType {
    kind: &kinds::GATEWAY,
    parameters: |aws| from_properties(aws, &[], Value::Null),
    publishes: |_| Value::Null,
};
pub const ROUTE_TABLE: NodeType = NodeType {
    kind: &kinds::ROUTE_TABLE,
    parameters: |aws| {
        from_properties(aws, &[], json!({"vpc_id": sole_id(aws, &[relationship!("routetable_contained_in_vpc")])?}))
    },
    publishes: |table| json!({"vpc_id": table["VpcId"]}),
};
pub const GROUP: NodeType = NodeType {
    kind: &kinds::GROUP,
    parameters: |aws| {
        let vpc = sole_id(aws, &[relationship!("security_group_contained_in_vpc")])?;
        from_properties(aws, &["description"], json!({"name": aws.default_name(), "vpc_id": vpc}))
    },
    publishes: |_| Value::Null,
};
pub const ADDRESS: NodeType = NodeType {
    kind: &kinds::ADDRESS,
    // It is the only domain that AWS still has.
    parameters: |aws| from_properties(aws, &[], json!({"domain": "vpc"})),
    publishes: |address| json!({"allocation_id": address["AllocationId"]}),
};
pub const KEY_PAIR: NodeType = NodeType {
    kind: &kinds::KEY_PAIR,
    parameters: |aws| {
        let stem = || Some(Path::new(aws.properties["private_key_path"].as_str()?).file_stem()?.to_str()?.to_owned());
        from_properties(aws, &[], json!({"key_name": aws.resource_id().or_else(stem).unwrap_or(aws.default_name())}))
    },
    publishes: |_| Value::Null,
};
pub const VOLUME: NodeType = NodeType {
    kind: &kinds::VOLUME,
    parameters: |aws| from_properties(aws, &["size", "zone"], Value::Null),
    publishes: |volume| json!({"zone": volume["AvailabilityZone"]}),
};
pub const INTERFACE: NodeType = NodeType { kind: &kinds::INTERFACE, parameters: interface, publishes: of_interface };
pub const INSTANCE: NodeType = NodeType {
    kind: &kinds::INSTANCE,
    parameters: instance,
    publishes: |vm| {
        let (reservation, zone) = (&vm["ReservationId"], &vm["Placement"]["AvailabilityZone"]);
        json!({"reservation_id": reservation, "vpc_id": vm["VpcId"], "subnet_id": vm["SubnetId"], "placement": zone})
    },
};

fn from_properties(aws: &AwsContext, names: &[&str], computed: Value) -> Result<Values> {
    let mut parameters = fields(&computed);
    parameters.extend(pick(&fields(&aws.properties), names));
    Ok(translated(with_args(aws, parameters)))
}

fn interface(aws: &AwsContext) -> Result<Values> {
    let mut parameters = fields(&aws.properties["parameters"]);
    parameters.extend(sole_id(aws, &[relationship!("connected_to_subnet")])?.map(|id| ("subnet_id".into(), id.into())));
    let groups = aws.ids_of(&aws.linked_by(relationship!("connected_to_security_group")))?;
    parameters.extend((!groups.is_empty()).then(|| ("groups".into(), groups.into())));
    Ok(translated(with_args(aws, parameters)))
}

fn of_interface(interface: &Value) -> Value {
    let addresses = items(&interface["PrivateIpAddresses"]).iter();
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
        "groups": items(&interface["Groups"]).iter().map(|group| &group["GroupId"]).collect::<Vec<_>>(),
        "private_ip_addresses": addresses.map(|one| [&one["PrivateIpAddress"], &one["Primary"]]).collect::<Vec<_>>(),
    })
}

fn instance(aws: &AwsContext) -> Result<Values> {
    let key = sole_id(aws, &[relationship!("instance_connected_to_keypair")])?;
    let mut given = pick(&fields(&aws.properties), &["image_id", "instance_type"]);
    given.extend(fields(&json!({"key_name": key, "min_count": 1, "max_count": 1})));
    given.extend(fields(&aws.properties["parameters"]));
    append(
        &mut given,
        "security_group_ids",
        aws.ids_of(&aws.linked_by(relationship!("instance_connected_to_security_group")))?,
    );
    let mut given = with_args(aws, given);

    if let Some(data) = given.get_mut("user_data").filter(|data| data.is_object() || data.is_array()) {
        *data = python::json(data).into();
    }
    let devices = fields(&given.shift_remove("block_device_map").unwrap_or_default());
    let mut parameters = translated(given);
    append(&mut parameters, "BlockDeviceMappings", devices.iter().map(|(name, device)| block_device(name, device)));
    let interfaces = aws.ids_of(&aws.linked_by(relationship!("instance_connected_to_eni")))?;
    let network = Network {
        subnet: sole_id(
            aws,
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
pub async fn snapshot(aws: &AwsContext) -> Result<()> {
    let request =
        Service::Ec2.request("CreateSnapshot", translated(with_args(aws, json!({"volume_id": aws.own_id()?}))));
    let reply = aws.cloud().await?.change(&request, &[]).await?;
    Ok(aws.this().update_runtime_properties(|stored| append(stored, "snapshots_ids", text(&reply["SnapshotId"])))?)
}
