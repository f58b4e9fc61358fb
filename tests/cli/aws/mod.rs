//! The AWS back end, against moto behind a front that is as strict as AWS.

mod access;
mod bridged;
mod changes;
mod current;
mod eks;
mod eks_changes;
mod eks_updates;
mod faults;
pub mod front;
mod legacy;
pub mod moto;
mod reference;
mod signature;
mod workers;

use crate::support::Sandbox;
use front::Aws;

const CREDENTIALS: &str = "aws_access_key_id: { get_secret: aws_access_key_id }, \
                           aws_secret_access_key: { get_secret: aws_secret_access_key }";

/// A blueprint of these nodes. In them, `*aws` and `*old` are each generation's configuration, `ec2.` and `old.`
/// abbreviate the types, and `ON(a, b)` is a list of dependencies.
pub fn blueprint(nodes: &str) -> String {
    let mut nodes = nodes.replace("type: ec2.", "type: cloudify.nodes.aws.ec2.");
    nodes = nodes
        .replace("type: old.", "type: cloudify.aws.nodes.")
        .replace("type: to.", "type: cloudify.aws.relationships.");
    let on = fancy_regex::Regex::new(r"ON\((.*?)\)").unwrap();
    let nodes = on.replace_all(&nodes, |found: &fancy_regex::Captures<str>| {
        let one = |target: &str| match target.strip_prefix("in ") {
            Some(target) => format!("{{ type: cloudify.relationships.contained_in, target: {target} }}"),
            None => format!("{{ type: cloudify.relationships.depends_on, target: {target} }}"),
        };
        format!("[{}]", found[1].split(", ").map(one).collect::<Vec<_>>().join(", "))
    });
    format!(
        "- plugin:cloudify-aws-plugin\n- plugin:cloudify-kubernetes-plugin\ndsl_definitions:\n\
         - &aws {{ {CREDENTIALS}, region_name: us-east-1 }}\n- &old {{ {CREDENTIALS}, ec2_region_name: us-east-1 }}\n\
         node_templates:\n{nodes}"
    )
}

/// A sandbox with these nodes, and an account of its own.
pub fn with_nodes(nodes: &str) -> (Sandbox, Aws) {
    let mut dev = Sandbox::with_blueprint(&blueprint(nodes));
    let aws = Aws::before(&mut dev);
    (dev, aws)
}

#[track_caller]
fn id(dev: &Sandbox, node: &str) -> String {
    dev.runtime_properties(node)["aws_resource_id"].as_str().unwrap().into()
}

#[test]
fn every_operation_is_handled_or_refused_on_purpose() {
    let legacy = [
        "ec2.elasticloadbalancer",
        "vpc.dhcp",
        "vpc.networkacl",
        "vpc.gateway.create_vpn",
        "vpc.gateway.start_vpn",
        "vpc.gateway.delete_vpn",
        "vpc.gateway.create_customer",
        "vpc.gateway.start_customer",
        "vpc.gateway.delete_customer",
        "iam.resources.role.attach_to",
        "iam.resources.role.detach_from",
    ];
    let current = ["customer_gateway", "dhcp", "networkacl", "spot_", "tags", "transit_gateway", "vpc_peering", "vpn_"];
    let refused = legacy.map(String::from).into_iter().chain(current.map(|module| format!("ec2.resources.{module}")));
    let refused: Vec<_> = refused.map(|task| format!("cloudify_aws.{task}")).collect();
    crate::support::assert_all_handled("cloudify-aws-plugin", &refused.iter().map(String::as_str).collect::<Vec<_>>());
}

#[test]
fn what_is_unsupported_is_refused_before_anything_runs() {
    let (dev, aws) = with_nodes(
        "
  vpc: { type: old.VPC, properties: { aws_config: *old, cidr_block: 10.0.0.0/16 } }
  acl: { type: old.ACL, relationships: [{ type: to.network_acl_contained_in_vpc, target: vpc }] }
  vpn: { type: old.VPNGateway }
  spot: { type: ec2.SpotInstances }
  address: { type: ec2.ElasticIP, properties: { use_unassociated_addresses: true } }
  many: { type: ec2.Instances, properties: { resource_config: { MaxCount: 3 } } }",
    );
    dev.ctl("validate").success();
    let refusal = dev.ctl("install").status(2).says("networkacl.create_network_acl").says("create_vpn_gateway");
    refusal.says("spot_instances.create").says("`use_unassociated_addresses`").says("`MaxCount`");
    assert_eq!(aws.actions(), [""; 0]);
}
