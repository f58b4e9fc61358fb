//! Current node types: the parameters that create each, and what it publishes.

use serde_json::{Value, json};

use super::{EKS_CLUSTER, completed, ec2, flattened, parameters};
use crate::backend::aws::context::{AwsContext, ID};
use crate::backend::aws::kinds::{self, Kind};
use crate::backend::aws::machine::Network;
use crate::backend::aws::resource::{self, NodeType};
use crate::client;
use crate::sdk::json::{append, fill, get, items, omit, pick, text, without_blanks};
use crate::sdk::{Error, Result};
use crate::topology::Values;

const IN_VPC: &[(&str, &str)] = &[("VpcId", ec2!("Vpc"))];
const IN_SUBNET: &[(&str, &str)] = &[("SubnetId", ec2!("Subnet"))];
/// The parameters of an elastic IP, and of an interface, that say what to attach it to.
pub(super) const OF_ASSOCIATION: &[&str] =
    &["InstanceId", "NetworkInterfaceId", "PrivateIpAddress", "AllowReassociation"];
pub(super) const OF_ATTACHMENT: &[&str] = &["InstanceId", "DeviceIndex"];
const OF_IMAGE_SEARCH: &[&str] = &["Filters", "Owners", "ImageIds", "ExecutableUsers", "IncludeDeprecated"];

const fn plain(kind: &'static Kind, parameters: fn(&AwsContext) -> Result<Values>) -> NodeType {
    NodeType { kind, parameters, publishes: |_| Value::Null }
}

pub const VPC: NodeType = plain(&kinds::VPC, |aws| Ok(parameters(aws)));
pub const SUBNET: NodeType = plain(&kinds::SUBNET, |aws| completed(aws, IN_VPC));
pub const GATEWAY: NodeType = plain(&kinds::GATEWAY, |aws| Ok(omit(parameters(aws), &["VpcId"])));
pub const ROUTE_TABLE: NodeType = plain(&kinds::ROUTE_TABLE, |aws| Ok(omit(completed(aws, IN_VPC)?, &["SubnetId"])));
pub const GROUP: NodeType = plain(&kinds::GROUP, |aws| completed(aws, IN_VPC));
pub const INSTANCE: NodeType = plain(&kinds::INSTANCE, instance);
pub const IMAGE: NodeType = plain(&kinds::IMAGE, image);
pub const KEY_PAIR: NodeType = plain(&kinds::KEY_PAIR, |aws| Ok(named(parameters(aws), "KeyName", key_name(aws))));
pub const ROLE: NodeType = plain(&kinds::ROLE, |aws| Ok(named(parameters(aws), "RoleName", aws.default_name())));
pub const CLUSTER: NodeType =
    plain(&kinds::CLUSTER, |aws| Ok(of_eks(named(parameters(aws), "name", aws.default_name()))));
pub const NODE_GROUP: NodeType = NodeType {
    kind: &kinds::NODE_GROUP,
    parameters: |aws| {
        Ok(of_eks(named(completed(aws, &[("clusterName", EKS_CLUSTER)])?, "nodegroupName", aws.default_name())))
    },
    publishes: |group| json!({"cluster_name": group["clusterName"]}),
};
pub const VOLUME: NodeType =
    NodeType { publishes: |volume| json!({"ebs_create": volume}), ..plain(&kinds::VOLUME, |aws| Ok(parameters(aws))) };
pub const ADDRESS: NodeType = NodeType {
    kind: &kinds::ADDRESS,
    parameters: |aws| Ok(named(omit(parameters(aws), OF_ASSOCIATION), "Domain", "vpc".into())),
    publishes: |address| json!({"allocation_id": address["AllocationId"]}),
};
pub const INTERFACE: NodeType = NodeType {
    kind: &kinds::INTERFACE,
    parameters: |aws| {
        let mut parameters = omit(completed(aws, IN_SUBNET)?, OF_ATTACHMENT);
        append(&mut parameters, "Groups", aws.ids_of(&aws.linked_to(ec2!("SecurityGroup")))?);
        Ok(parameters)
    },
    publishes: |_| Value::Null,
};
pub const NAT_GATEWAY: NodeType = NodeType {
    kind: &kinds::NAT_GATEWAY,
    parameters: |aws| {
        let mut parameters = completed(aws, IN_SUBNET)?;
        if get(&parameters, "ConnectivityType") != "private"
            && let Some(address) = aws.linked_to(ec2!("ElasticIP")).first()
        {
            fill(&mut parameters, "AllocationId", aws.attribute(address, "allocation_id")?);
        }
        Ok(parameters)
    },
    publishes: |gateway| json!({"allocation_id": gateway["NatGatewayAddresses"][0]["AllocationId"]}),
};

fn named(mut parameters: Values, name: &str, default: String) -> Values {
    fill(&mut parameters, name, default);
    parameters
}

pub fn key_name(aws: &AwsContext) -> String {
    text(get(&parameters(aws), "KeyName")).unwrap_or_else(|| aws.default_name())
}

/// YAML reads an unquoted version as a number, and EKS takes only text.
fn of_eks(mut parameters: Values) -> Values {
    parameters.get_mut("version").into_iter().for_each(client::kubernetes::quote_release);
    parameters.extend(text(get(&parameters, "version")).map(|version| ("version".into(), version.into())));
    parameters
}

fn instance(aws: &AwsContext) -> Result<Values> {
    let mut parameters = completed(aws, IN_SUBNET)?;
    ["MinCount", "MaxCount"].iter().for_each(|name| fill(&mut parameters, name, 1));
    let mut interfaces = Vec::new();
    for interface in aws.linked_to(ec2!("Interface")) {
        let given = flattened(get(&interface.properties()?, "resource_config"));
        let index =
            get(&given, "DeviceIndex").as_u64().or(get(&interface.runtime_properties(), "device_index").as_u64());
        interfaces.push((aws.id_of(&interface)?, index));
    }
    let groups = aws.ids_of(&aws.linked_to(ec2!("SecurityGroup")))?;
    Network { subnet: None, groups, interfaces }.add_to(&mut parameters);
    Ok(parameters)
}

/// The data type makes one mapping of what the API takes as a list, with `kwargs` at each level.
fn image(aws: &AwsContext) -> Result<Values> {
    let mut parameters = omit(completed(aws, &[("InstanceId", ec2!("Instances"))])?, OF_IMAGE_SEARCH);
    let device = |given: &Value| {
        let mut device = flattened(given);
        device.insert("Ebs".into(), flattened(get(&device, "Ebs")).into());
        Some(without_blanks(device)).filter(|device| !device.is_empty())
    };
    let devices = items(get(&parameters, "BlockDeviceMappings")).iter().filter_map(device).collect();
    parameters.insert("BlockDeviceMappings".into(), devices);
    Ok(named(parameters, "Name", aws.default_name()))
}

/// Takes the first image that matches. One that was taken before stays while it matches, or VMs would be replaced.
pub async fn find_image(aws: &AwsContext) -> Result<()> {
    let search = pick(&parameters(aws), OF_IMAGE_SEARCH);
    if !aws.is_external() || aws.resource_id().is_some() || search.is_empty() {
        return Ok(());
    }
    let request = kinds::IMAGE.service.request(kinds::IMAGE.describe, search.clone());
    let images = kinds::IMAGE.found_in(&aws.cloud().await?.read(&request).await?);
    let image = images.iter().find(|image| image["ImageId"] == aws.stored(ID)).or(images.first());
    let image = image.ok_or_else(|| Error::fatal(format!("no image matches {}", Value::from(search))))?;
    aws.publish(json!({ID: image["ImageId"]}))
}

pub async fn find_main_route_table(aws: &AwsContext) -> Result<()> {
    let tables = resource::search(aws.cloud().await?, &kinds::ROUTE_TABLE, "vpc-id", &aws.own_id()?).await?;
    let main = tables.iter().find(|table| items(&table["Associations"]).iter().any(|link| link["Main"] == true));
    aws.publish(json!({"main_route_table_id": main.map(|table| &table["RouteTableId"])}))
}

pub fn list_subnet(aws: &AwsContext, is_listed: bool) -> Result<()> {
    let id = aws.stored(ID);
    aws.target()?.update_runtime_properties(|stored| {
        let others = items(get(stored, "subnets")).iter().filter(|listed| **listed != id).cloned();
        let subnets = others.chain(is_listed.then(|| id.clone())).collect();
        stored.insert("subnets".into(), subnets);
    })?;
    Ok(())
}

/// On a relationship, the cluster is the target, and any other target is passed over.
pub async fn issue_kubeconfig(aws: &AwsContext) -> Result<()> {
    let instance = aws.context.target().unwrap_or(aws.this());
    if aws.context.target().is_some() && !instance.types().includes(EKS_CLUSTER) {
        return Ok(());
    }
    let cluster = get(&instance.runtime_properties(), "resource").clone();
    if instance.properties()?.get("store_kube_config_in_runtime") == Some(&false.into())
        || cluster[kinds::CLUSTER.id].is_null()
    {
        return Ok(());
    }
    Ok(client::aws::issue_kubeconfig(instance, &cluster).await?)
}
