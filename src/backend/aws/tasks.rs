//! The operation behind each implementation string.

use super::context::Generation;
use super::operation::Operation;
use super::operation::Substep::{self, *};
use super::{current, kinds, legacy};

const CONFIG: &str = "resource_config";

pub fn operation(task: &str) -> Option<Operation> {
    let (module, function) = task.strip_prefix("cloudify_aws.")?.rsplit_once('.')?;
    let (generation, substeps): (_, &[Substep]) = match module.split_once(".resources.") {
        Some((service, module)) => (Generation::Current, of_current(service, module, function)?),
        None if (module, function) == ("workflows.check_status", "check_status") => {
            (Generation::Current, &[CheckStatus])
        }
        None => (Generation::Legacy, of_legacy(module, function)?),
    };
    Some(Operation { generation, substeps, look_up: operation })
}

#[rustfmt::skip]
fn of_legacy(module: &str, function: &str) -> Option<&'static [Substep]> {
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
        ("vpc.gateway", "attach_gateway") => &[Associate(&GATEWAY_TO_VPC)],
        ("vpc.gateway", "detach_gateway") => &[Disassociate(&GATEWAY_TO_VPC)],
        ("vpc.routetable", "create_route_table") => &[Create(&ROUTE_TABLE), Associate(&ROUTES)],
        ("vpc.routetable", "delete_route_table") => &[Disassociate(&ROUTES), Delete(&ROUTE_TABLE)],
        ("vpc.routetable", "associate_route_table") => &[Associate(&TABLE_TO_SUBNET)],
        ("vpc.routetable", "disassociate_route_table") => &[Disassociate(&TABLE_TO_SUBNET)],
        ("vpc.routetable", "create_route_to_gateway") => &[Associate(&ROUTE_TO_GATEWAY)],
        ("vpc.routetable", "delete_route_from_gateway") => &[Disassociate(&ROUTE_TO_GATEWAY)],
        ("ec2.securitygroup", "create") => &[Create(&GROUP), Associate(&GROUP_RULES)],
        ("ec2.securitygroup", "delete") => &[Disassociate(&GROUP_RULES), Delete(&GROUP)],
        ("ec2.securitygroup", "create_rule") => &[Associate(&RULES)],
        ("ec2.securitygroup", "delete_rule") => &[Disassociate(&RULES)],
        ("ec2.eni", "create") => &[Create(&INTERFACE)],
        ("ec2.eni", "delete") => &[Delete(&INTERFACE)],
        ("ec2.eni", "associate") => &[Associate(&INTERFACE_TO_INSTANCE)],
        ("ec2.eni", "disassociate") => &[Disassociate(&INTERFACE_TO_INSTANCE)],
        ("ec2.instance", "create") => &[Create(&INSTANCE)],
        ("ec2.instance", "start") => &[StartMachine],
        ("ec2.instance", "stop") => &[StopMachine],
        ("ec2.instance", "delete") => &[Delete(&INSTANCE)],
        ("ec2.elasticip", "create") => &[Create(&ADDRESS)],
        ("ec2.elasticip", "delete") => &[Delete(&ADDRESS)],
        ("ec2.elasticip", "associate") => &[Associate(&TO_ADDRESS)],
        ("ec2.elasticip", "disassociate") => &[Disassociate(&TO_ADDRESS)],
        ("ec2.keypair", "create") => &[ReserveKey, Create(&KEY_PAIR), StoreKey],
        ("ec2.keypair", "delete") => &[Delete(&KEY_PAIR), DiscardKey],
        ("ec2.ebs", "create") => &[Create(&VOLUME)],
        ("ec2.ebs", "delete") => &[Delete(&VOLUME)],
        ("ec2.ebs", "associate") => &[Associate(&VOLUME_TO_INSTANCE)],
        ("ec2.ebs", "disassociate") => &[Disassociate(&VOLUME_TO_INSTANCE)],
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
fn of_current(service: &str, module: &str, function: &str) -> Option<&'static [Substep]> {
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
            Create(&VPC),
            Modify { kind: &kinds::VPC, action: "ModifyVpcAttribute", input: "modify_vpc_attribute_args" },
            FindMainRouteTable,
        ],
        ("vpc", "modify_vpc_attribute") => &[Modify { kind: &kinds::VPC, action: "ModifyVpcAttribute", input: CONFIG }],
        ("vpc", "poststart") => &[Read(&kinds::VPC)],
        ("vpc", "delete") => &[Delete(&VPC)],
        ("subnet", "create") => &[
            Create(&SUBNET),
            Modify { kind: &kinds::SUBNET, action: "ModifySubnetAttribute", input: "modify_subnet_attribute_args" },
        ],
        ("subnet", "modify_subnet_attribute") => {
            &[Modify { kind: &kinds::SUBNET, action: "ModifySubnetAttribute", input: CONFIG }]
        }
        ("subnet", "poststart") => &[Read(&kinds::SUBNET)],
        ("subnet", "delete") => &[Delete(&SUBNET)],
        ("subnet", "set_subnet") => &[ListSubnet],
        ("subnet", "unset_subnet") => &[UnlistSubnet],
        ("internet_gateway", "create") => &[Create(&GATEWAY)],
        ("internet_gateway", "attach") => &[Associate(&GATEWAY_TO_VPC)],
        ("internet_gateway", "detach") => &[Disassociate(&GATEWAY_TO_VPC)],
        ("internet_gateway", "delete") => &[Disassociate(&GATEWAY_TO_VPC), Delete(&GATEWAY)],
        ("routetable", "create") => &[Create(&ROUTE_TABLE)],
        ("routetable", "attach") => &[Associate(&TABLE_TO_SUBNETS)],
        ("routetable", "detach") => &[Disassociate(&TABLE_TO_SUBNETS)],
        ("routetable", "delete") => &[Disassociate(&TABLE_TO_SUBNETS), Delete(&ROUTE_TABLE)],
        ("route", "create") => &[Associate(&ROUTE)],
        ("route", "delete") => &[Disassociate(&ROUTE)],
        ("securitygroup", "create") => &[Create(&GROUP)],
        ("securitygroup", "poststart") => &[Read(&kinds::GROUP)],
        ("securitygroup", "delete") => &[Delete(&GROUP)],
        ("securitygroup", "authorize_ingress_rules") => &[Associate(&INGRESS)],
        ("securitygroup", "revoke_ingress_rules") => &[Disassociate(&INGRESS)],
        ("securitygroup", "authorize_egress_rules") => &[Associate(&EGRESS)],
        ("securitygroup", "revoke_egress_rules") => &[Disassociate(&EGRESS)],
        ("eni", "create") => &[Create(&INTERFACE)],
        ("eni", "attach") => &[Associate(&INTERFACE_TO_INSTANCE)],
        ("eni", "poststart") => &[Read(&kinds::INTERFACE)],
        ("eni", "modify_network_interface_attribute") => {
            &[Modify { kind: &kinds::INTERFACE, action: "ModifyNetworkInterfaceAttribute", input: CONFIG }]
        }
        ("eni", "detach") => &[Disassociate(&INTERFACE_TO_INSTANCE)],
        ("eni", "delete") => &[Disassociate(&INTERFACE_TO_INSTANCE), Delete(&INTERFACE)],
        ("elasticip", "create") => &[Create(&ADDRESS)],
        ("elasticip", "attach") => &[Associate(&ADDRESS_TO_TARGET)],
        ("elasticip", "detach") => &[Disassociate(&ADDRESS_TO_TARGET)],
        ("elasticip", "delete") => &[Disassociate(&ADDRESS_TO_TARGET), Delete(&ADDRESS)],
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
        ("instances", "modify_instance_attribute") => {
            &[Modify { kind: &kinds::INSTANCE, action: "ModifyInstanceAttribute", input: CONFIG }]
        }
        ("instances", "stop") => &[StopMachine],
        ("instances", "delete") => &[Delete(&INSTANCE)],
        ("ebs", "create") => &[Create(&VOLUME)],
        ("ebs", "poststart") => &[Read(&kinds::VOLUME)],
        ("ebs", "delete") => &[Delete(&VOLUME)],
        ("ebs", "attach" | "attach_using_relationship") => &[Associate(&VOLUME_TO_INSTANCE)],
        ("ebs", "detach" | "detach_using_relationship") => &[Disassociate(&VOLUME_TO_INSTANCE)],
        ("role", "precreate") => &[Prepare, FindAccount],
        ("role", "create") => &[Create(&ROLE), Associate(&POLICIES)],
        ("role", "delete") => &[Disassociate(&POLICIES), Delete(&ROLE)],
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
