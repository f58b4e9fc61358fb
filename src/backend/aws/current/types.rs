//! Current node types: the parameters that create each, and what it publishes.

use serde_json::{Value, json};

use super::{EKS_CLUSTER, completed, ec2, flattened, parameters};
use crate::backend::aws::kinds::{self, Kind};
use crate::backend::aws::machine::Network;
use crate::backend::aws::node::{ID, Node};
use crate::backend::aws::resource::{self, Type};
use crate::backend::aws::values::{append, fill, get, list, omit, pick, text, without_blanks};
use crate::engine::{Failure, Result};
use crate::topology::Values;

const IN_VPC: &[(&str, &str)] = &[("VpcId", ec2!("Vpc"))];
const IN_SUBNET: &[(&str, &str)] = &[("SubnetId", ec2!("Subnet"))];
/// The parameters of an elastic IP, and of an interface, that say what to attach it to.
pub(super) const OF_ASSOCIATION: &[&str] =
    &["InstanceId", "NetworkInterfaceId", "PrivateIpAddress", "AllowReassociation"];
pub(super) const OF_ATTACHMENT: &[&str] = &["InstanceId", "DeviceIndex"];
const OF_IMAGE_SEARCH: &[&str] = &["Filters", "Owners", "ImageIds", "ExecutableUsers", "IncludeDeprecated"];

const fn plain(kind: &'static Kind, parameters: fn(&Node) -> Result<Values>) -> Type {
    Type { kind, parameters, publishes: |_| Value::Null }
}

pub const VPC: Type = plain(&kinds::VPC, |node| Ok(parameters(node)));
pub const SUBNET: Type = plain(&kinds::SUBNET, |node| completed(node, IN_VPC));
pub const GATEWAY: Type = plain(&kinds::GATEWAY, |node| Ok(omit(parameters(node), &["VpcId"])));
pub const ROUTE_TABLE: Type = plain(&kinds::ROUTE_TABLE, |node| Ok(omit(completed(node, IN_VPC)?, &["SubnetId"])));
pub const GROUP: Type = plain(&kinds::GROUP, |node| completed(node, IN_VPC));
pub const INSTANCE: Type = plain(&kinds::INSTANCE, instance);
pub const IMAGE: Type = plain(&kinds::IMAGE, image);
pub const KEY_PAIR: Type = plain(&kinds::KEY_PAIR, |node| Ok(named(parameters(node), "KeyName", key_name(node))));
pub const ROLE: Type = plain(&kinds::ROLE, |node| Ok(named(parameters(node), "RoleName", node.default_name())));
pub const CLUSTER: Type =
    plain(&kinds::CLUSTER, |node| Ok(of_eks(named(parameters(node), "name", node.default_name()))));
pub const NODE_GROUP: Type = Type {
    kind: &kinds::NODE_GROUP,
    parameters: |node| {
        Ok(of_eks(named(completed(node, &[("clusterName", EKS_CLUSTER)])?, "nodegroupName", node.default_name())))
    },
    publishes: |group| json!({"cluster_name": group["clusterName"]}),
};
pub const VOLUME: Type =
    Type { publishes: |volume| json!({"ebs_create": volume}), ..plain(&kinds::VOLUME, |node| Ok(parameters(node))) };
pub const ADDRESS: Type = Type {
    kind: &kinds::ADDRESS,
    parameters: |node| Ok(named(omit(parameters(node), OF_ASSOCIATION), "Domain", "vpc".into())),
    publishes: |address| json!({"allocation_id": address["AllocationId"]}),
};
pub const INTERFACE: Type = Type {
    kind: &kinds::INTERFACE,
    parameters: |node| {
        let mut parameters = omit(completed(node, IN_SUBNET)?, OF_ATTACHMENT);
        append(&mut parameters, "Groups", node.ids_of(&node.linked_to(ec2!("SecurityGroup")))?);
        Ok(parameters)
    },
    publishes: |_| Value::Null,
};
pub const NAT_GATEWAY: Type = Type {
    kind: &kinds::NAT_GATEWAY,
    parameters: |node| {
        let mut parameters = completed(node, IN_SUBNET)?;
        if let Some(address) =
            node.linked_to(ec2!("ElasticIP")).first().filter(|_| get(&parameters, "ConnectivityType") != "private")
        {
            fill(&mut parameters, "AllocationId", node.attribute(address, "allocation_id")?);
        }
        Ok(parameters)
    },
    publishes: |gateway| json!({"allocation_id": gateway["NatGatewayAddresses"][0]["AllocationId"]}),
};

fn named(mut parameters: Values, name: &str, default: String) -> Values {
    fill(&mut parameters, name, default);
    parameters
}

pub fn key_name(node: &Node) -> String {
    text(get(&parameters(node), "KeyName")).unwrap_or_else(|| node.default_name())
}

/// YAML reads an unquoted version as a number, and EKS takes only text.
fn of_eks(mut parameters: Values) -> Values {
    parameters.extend(text(get(&parameters, "version")).map(|version| ("version".into(), version.into())));
    parameters
}

fn instance(node: &Node) -> Result<Values> {
    let mut parameters = completed(node, IN_SUBNET)?;
    ["MinCount", "MaxCount"].iter().for_each(|name| fill(&mut parameters, name, 1));
    let mut interfaces = Vec::new();
    for interface in node.linked_to(ec2!("Interface")) {
        let given = flattened(get(&interface.properties()?, "resource_config"));
        let index =
            get(&given, "DeviceIndex").as_u64().or(get(&interface.runtime_properties(), "device_index").as_u64());
        interfaces.push((node.id_of(&interface)?, index));
    }
    let groups = node.ids_of(&node.linked_to(ec2!("SecurityGroup")))?;
    Network { subnet: None, groups, interfaces }.add_to(&mut parameters);
    Ok(parameters)
}

/// The data type makes one mapping of what the API takes as a list, with `kwargs` at each level.
fn image(node: &Node) -> Result<Values> {
    let mut parameters = omit(completed(node, &[("InstanceId", ec2!("Instances"))])?, OF_IMAGE_SEARCH);
    let device = |given: &Value| {
        let mut device = flattened(given);
        device.insert("Ebs".into(), flattened(get(&device, "Ebs")).into());
        Some(without_blanks(device)).filter(|device| !device.is_empty())
    };
    let devices = list(get(&parameters, "BlockDeviceMappings")).iter().filter_map(device).collect();
    parameters.insert("BlockDeviceMappings".into(), devices);
    Ok(named(parameters, "Name", node.default_name()))
}

/// Takes the first image that matches. One that was taken before stays while it matches, or VMs would be replaced.
pub async fn find_image(node: &Node) -> Result<()> {
    let search = pick(&parameters(node), OF_IMAGE_SEARCH);
    if !node.is_external() || node.resource_id().is_some() || search.is_empty() {
        return Ok(());
    }
    let request = kinds::IMAGE.service.request(kinds::IMAGE.describe, search.clone());
    let images = kinds::IMAGE.found_in(&node.cloud().await?.read(&request).await?);
    let image = images.iter().find(|image| image["ImageId"] == node.stored(ID)).or(images.first());
    let image = image.ok_or_else(|| Failure::Fatal(format!("no image matches {}", Value::from(search))))?;
    node.publish(json!({ID: image["ImageId"]}))
}

pub async fn find_main_route_table(node: &Node) -> Result<()> {
    let tables = resource::search(node.cloud().await?, &kinds::ROUTE_TABLE, "vpc-id", &node.own_id()?).await?;
    let main = tables.iter().find(|table| list(&table["Associations"]).iter().any(|link| link["Main"] == true));
    node.publish(json!({"main_route_table_id": main.map(|table| &table["RouteTableId"])}))
}

pub fn list_subnet(node: &Node, is_listed: bool) -> Result<()> {
    let id = node.stored(ID);
    node.target()?.update_runtime_properties(|stored| {
        let others = list(get(stored, "subnets")).iter().filter(|listed| **listed != id).cloned();
        let subnets = others.chain(is_listed.then(|| id.clone())).collect();
        stored.insert("subnets".into(), subnets);
    })
}
