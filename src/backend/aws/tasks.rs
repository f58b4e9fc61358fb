//! The steps behind each implementation string.

use super::steps::Step::{self, *};
use super::{current, kinds, legacy};

const CONFIG: &str = "resource_config";

pub fn steps(task: &str) -> Option<&'static [Step]> {
    let (module, function) = task.strip_prefix("cloudify_aws.")?.rsplit_once('.')?;
    match module.split_once(".resources.") {
        Some((service, module)) => of_current(service, module, function),
        None if (module, function) == ("workflows.check_status", "check_status") => Some(&[CheckStatus]),
        None => of_legacy(module, function),
    }
}

#[rustfmt::skip]
fn of_legacy(module: &str, function: &str) -> Option<&'static [Step]> {
    use legacy::*;
    Some(match (module, function) {
        ("vpc.vpc", "create_vpc") => &[Create(&VPC)],
        ("vpc.vpc", "delete") => &[Delete(&VPC)],
        ("vpc.vpc", "create_vpc_peering_connection") => &[RequestPeering],
        ("vpc.vpc", "accept_vpc_peering_connection") => &[AcceptPeering],
        ("vpc.vpc", "delete_vpc_peering_connection") => &[DeletePeering],
        ("vpc.subnet", "create_subnet") => &[Create(&SUBNET)],
        ("vpc.subnet", "delete_subnet") => &[Delete(&SUBNET)],
        ("vpc.gateway", "create_internet_gateway") => &[Create(&GATEWAY)],
        ("vpc.gateway", "delete_internet_gateway") => &[Delete(&GATEWAY)],
        ("vpc.gateway", "attach_gateway") => &[Join(&GATEWAY_TO_VPC)],
        ("vpc.gateway", "detach_gateway") => &[Unjoin(&GATEWAY_TO_VPC)],
        ("vpc.routetable", "create_route_table") => &[Create(&ROUTE_TABLE), Join(&ROUTES)],
        ("vpc.routetable", "delete_route_table") => &[Unjoin(&ROUTES), Delete(&ROUTE_TABLE)],
        ("vpc.routetable", "associate_route_table") => &[Join(&TABLE_TO_SUBNET)],
        ("vpc.routetable", "disassociate_route_table") => &[Unjoin(&TABLE_TO_SUBNET)],
        ("vpc.routetable", "create_route_to_gateway") => &[Join(&ROUTE_TO_GATEWAY)],
        ("vpc.routetable", "delete_route_from_gateway") => &[Unjoin(&ROUTE_TO_GATEWAY)],
        ("ec2.securitygroup", "create") => &[Create(&GROUP), Join(&GROUP_RULES)],
        ("ec2.securitygroup", "delete") => &[Unjoin(&GROUP_RULES), Delete(&GROUP)],
        ("ec2.securitygroup", "create_rule") => &[Join(&RULES)],
        ("ec2.securitygroup", "delete_rule") => &[Unjoin(&RULES)],
        ("ec2.eni", "create") => &[Create(&INTERFACE)],
        ("ec2.eni", "delete") => &[Delete(&INTERFACE)],
        ("ec2.eni", "associate") => &[Join(&INTERFACE_TO_INSTANCE)],
        ("ec2.eni", "disassociate") => &[Unjoin(&INTERFACE_TO_INSTANCE)],
        ("ec2.instance", "create") => &[Create(&INSTANCE)],
        ("ec2.instance", "start") => &[StartMachine],
        ("ec2.instance", "stop") => &[StopMachine],
        ("ec2.instance", "delete") => &[Delete(&INSTANCE)],
        ("ec2.elasticip", "create") => &[Create(&ADDRESS)],
        ("ec2.elasticip", "delete") => &[Delete(&ADDRESS)],
        ("ec2.elasticip", "associate") => &[Join(&TO_ADDRESS)],
        ("ec2.elasticip", "disassociate") => &[Unjoin(&TO_ADDRESS)],
        ("ec2.keypair", "create") => &[ReserveKey, Create(&KEY_PAIR), StoreKey],
        ("ec2.keypair", "delete") => &[Delete(&KEY_PAIR), DiscardKey],
        ("ec2.ebs", "create") => &[Create(&VOLUME)],
        ("ec2.ebs", "delete") => &[Delete(&VOLUME)],
        ("ec2.ebs", "associate") => &[Join(&VOLUME_TO_INSTANCE)],
        ("ec2.ebs", "disassociate") => &[Unjoin(&VOLUME_TO_INSTANCE)],
        ("ec2.ebs", "create_snapshot") => &[Snapshot],
        // These only tag, which creation has done.
        ("vpc.vpc" | "ec2.securitygroup" | "ec2.eni" | "ec2.ebs", "start")
        | ("vpc.subnet", "start_subnet")
        | ("vpc.gateway", "start_internet_gateway")
        | ("vpc.routetable", "start_route_table") => &[],
        ("vpc.vpc" | "vpc.subnet" | "vpc.gateway" | "vpc.routetable", "creation_validation")
        | ("ec2.securitygroup" | "ec2.instance" | "ec2.elasticip" | "ec2.keypair" | "ec2.ebs", "creation_validation") => {
            &[Validate]
        }
        _ => return None,
    })
}

#[rustfmt::skip]
fn of_current(service: &str, module: &str, function: &str) -> Option<&'static [Step]> {
    use current::*;
    const MODULES: [(&str, &[&str]); 3] = [
        ("ec2", &[
            "ebs", "elasticip", "eni", "image", "instances", "internet_gateway", "keypair", "nat_gateway", "route",
            "routetable", "securitygroup", "subnet", "vpc",
        ]),
        ("eks", &["cluster", "node_group"]),
        ("iam", &["role"]),
    ];
    MODULES.iter().find(|(name, modules)| *name == service && modules.contains(&module))?;
    Some(match (module, function) {
        ("vpc", "create") => &[
            Create(&VPC), Modify(&kinds::VPC, "ModifyVpcAttribute", "modify_vpc_attribute_args"), FindMainRouteTable,
        ],
        ("vpc", "modify_vpc_attribute") => &[Modify(&kinds::VPC, "ModifyVpcAttribute", CONFIG)],
        ("vpc", "poststart") => &[Read(&kinds::VPC)],
        ("vpc", "delete") => &[Delete(&VPC)],
        ("subnet", "create") => &[
            Create(&SUBNET), Modify(&kinds::SUBNET, "ModifySubnetAttribute", "modify_subnet_attribute_args"),
        ],
        ("subnet", "modify_subnet_attribute") => &[Modify(&kinds::SUBNET, "ModifySubnetAttribute", CONFIG)],
        ("subnet", "poststart") => &[Read(&kinds::SUBNET)],
        ("subnet", "delete") => &[Delete(&SUBNET)],
        ("subnet", "set_subnet") => &[ListSubnet(true)],
        ("subnet", "unset_subnet") => &[ListSubnet(false)],
        ("internet_gateway", "create") => &[Create(&GATEWAY)],
        ("internet_gateway", "attach") => &[Join(&GATEWAY_TO_VPC)],
        ("internet_gateway", "detach") => &[Unjoin(&GATEWAY_TO_VPC)],
        ("internet_gateway", "delete") => &[Unjoin(&GATEWAY_TO_VPC), Delete(&GATEWAY)],
        ("routetable", "create") => &[Create(&ROUTE_TABLE)],
        ("routetable", "attach") => &[Join(&TABLE_TO_SUBNETS)],
        ("routetable", "detach") => &[Unjoin(&TABLE_TO_SUBNETS)],
        ("routetable", "delete") => &[Unjoin(&TABLE_TO_SUBNETS), Delete(&ROUTE_TABLE)],
        ("route", "create") => &[Join(&ROUTE)],
        ("route", "delete") => &[Unjoin(&ROUTE)],
        ("securitygroup", "create") => &[Create(&GROUP)],
        ("securitygroup", "poststart") => &[Read(&kinds::GROUP)],
        ("securitygroup", "delete") => &[Delete(&GROUP)],
        ("securitygroup", "authorize_ingress_rules") => &[Join(&INGRESS)],
        ("securitygroup", "revoke_ingress_rules") => &[Unjoin(&INGRESS)],
        ("securitygroup", "authorize_egress_rules") => &[Join(&EGRESS)],
        ("securitygroup", "revoke_egress_rules") => &[Unjoin(&EGRESS)],
        ("eni", "create") => &[Create(&INTERFACE)],
        ("eni", "attach") => &[Join(&INTERFACE_TO_INSTANCE)],
        ("eni", "poststart") => &[Read(&kinds::INTERFACE)],
        ("eni", "modify_network_interface_attribute") => {
            &[Modify(&kinds::INTERFACE, "ModifyNetworkInterfaceAttribute", CONFIG)]
        }
        ("eni", "detach") => &[Unjoin(&INTERFACE_TO_INSTANCE)],
        ("eni", "delete") => &[Unjoin(&INTERFACE_TO_INSTANCE), Delete(&INTERFACE)],
        ("elasticip", "create") => &[Create(&ADDRESS)],
        ("elasticip", "attach") => &[Join(&ADDRESS_TO_HOLDER)],
        ("elasticip", "detach") => &[Unjoin(&ADDRESS_TO_HOLDER)],
        ("elasticip", "delete") => &[Unjoin(&ADDRESS_TO_HOLDER), Delete(&ADDRESS)],
        ("nat_gateway", "create") => &[Create(&NAT_GATEWAY)],
        ("nat_gateway", "delete") => &[Delete(&NAT_GATEWAY)],
        ("image", "prepare") => &[Prepare, FindImage],
        ("image", "create") => &[Create(&IMAGE)],
        ("image", "delete") => &[Delete(&IMAGE)],
        ("keypair", "create") => &[ReserveKey, Create(&KEY_PAIR), StoreKey],
        ("keypair", "delete") => &[Delete(&KEY_PAIR), DiscardKey],
        ("instances", "create") => &[Create(&INSTANCE)],
        ("instances", "start") => &[StartMachine],
        ("instances", "poststart") => &[Read(&kinds::INSTANCE)],
        ("instances", "modify_instance_attribute") => &[Modify(&kinds::INSTANCE, "ModifyInstanceAttribute", CONFIG)],
        ("instances", "stop") => &[StopMachine],
        ("instances", "delete") => &[Delete(&INSTANCE)],
        ("ebs", "create") => &[Create(&VOLUME)],
        ("ebs", "poststart") => &[Read(&kinds::VOLUME)],
        ("ebs", "delete") => &[Delete(&VOLUME)],
        ("ebs", "attach" | "attach_using_relationship") => &[Join(&VOLUME_TO_INSTANCE)],
        ("ebs", "detach" | "detach_using_relationship") => &[Unjoin(&VOLUME_TO_INSTANCE)],
        ("role", "precreate") => &[Prepare, FindAccount],
        ("role", "create") => &[Create(&ROLE), Join(&POLICIES)],
        ("role", "delete") => &[Unjoin(&POLICIES), Delete(&ROLE)],
        ("cluster", "create") => &[Create(&CLUSTER)],
        ("cluster", "poststart") => &[Read(&kinds::CLUSTER), IssueKubeconfig],
        ("cluster", "refresh_kubeconfig") => &[IssueKubeconfig],
        ("cluster", "delete") => &[Delete(&CLUSTER)],
        ("node_group", "create") => &[Create(&NODE_GROUP)],
        ("node_group", "poststart") => &[Read(&kinds::NODE_GROUP)],
        ("node_group", "delete") => &[Delete(&NODE_GROUP)],
        // Creation has sent the node group's settings, and drift is measured against the rules on record.
        ("node_group", "start") | ("securitygroup", "poststart_authorize") => &[],
        (_, "prepare") => &[Prepare],
        (_, "check_drift") => &[CheckDrift],
        _ => return None,
    })
}
