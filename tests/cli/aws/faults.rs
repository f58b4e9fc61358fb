//! Kills, lost replies, throttling, slow states and late listings.

use std::collections::HashMap;

use super::front::Reply;
use super::moto::all;
use super::{id, with_nodes};

pub const STACK: &str = "
  vpc: { type: ec2.Vpc, properties: { client_config: *aws, resource_config: { CidrBlock: 10.0.0.0/16 } } }
  subnet:
    type: ec2.Subnet
    properties: { client_config: *aws, resource_config: { CidrBlock: 10.0.1.0/24 } }
    relationships: ON(vpc)
  nic: { type: ec2.Interface, properties: { client_config: *aws }, relationships: ON(subnet) }
  vm:
    type: ec2.Instances
    properties:
      client_config: *aws
      agent_config: { install_method: none }
      resource_config: { ImageId: ami-03cf127a, InstanceType: t3.micro }
    relationships: ON(nic)";
const CREATIONS: [&str; 4] = ["CreateVpc", "CreateSubnet", "CreateNetworkInterface", "RunInstances"];

fn edited(old: &'static str, new: &'static str) -> Reply {
    Reply::Edited(Box::new(move |body| body.replace(old, new)))
}

#[test]
fn killed_between_a_create_and_its_reply_the_next_run_makes_no_second_one() {
    let (dev, aws) = with_nodes(STACK);
    let before = aws.moto.inventory();
    for action in CREATIONS {
        aws.kill_during(&dev, "install", action);
        assert_eq!(aws.actions(), [action]);
    }
    dev.ctl("install").success();
    assert_eq!(aws.actions(), [""; 0]);
    let mut expected = [before.clone(), ["vpc", "subnet", "nic", "vm"].map(|node| id(&dev, node)).to_vec()].concat();
    expected.push(dev.runtime_properties("vpc")["main_route_table_id"].as_str().unwrap().into());
    expected.sort();
    assert_eq!(aws.moto.inventory(), expected);

    aws.kill_during(&dev, "uninstall", "TerminateInstances");
    aws.kill_during(&dev, "uninstall", "DeleteSubnet");
    dev.ctl("uninstall").success();
    aws.assert_back_to(&before);
}

#[test]
fn uninstall_finds_what_a_killed_install_never_heard_of() {
    let (dev, aws) = with_nodes(STACK);
    let before = aws.moto.inventory();
    for action in ["CreateVpc", "RunInstances"] {
        aws.kill_during(&dev, "install", action);
        dev.ctl("uninstall").success();
        aws.assert_back_to(&before);
    }
}

#[test]
fn an_edit_after_a_kill_replaces_what_the_old_intent_made() {
    let (dev, aws) = with_nodes(STACK);
    aws.kill_during(&dev, "install", "CreateVpc");
    dev.edit("blueprint.yaml", "10.0.", "10.7.");
    dev.ctl("install").success();
    let mut blocks = all(&aws.moto.ec2("DescribeVpcs&Filter.1.Name=tag-key&Filter.1.Value.1=ctl-id"), "cidrBlock");
    blocks.dedup();
    assert_eq!(blocks, ["10.7.0.0/16"]);
}

#[test]
fn a_key_pair_whose_private_half_was_lost_in_a_kill_is_made_again() {
    let (dev, aws) = with_nodes(
        "
  role: { type: cloudify.nodes.aws.iam.Role, properties: { client_config: *aws } }
  key: { type: old.KeyPair, properties: { aws_config: *old, private_key_path: ~/keys/shop.pem }, relationships: ON(role) }",
    );
    aws.kill_during(&dev, "install", "CreateRole");
    aws.kill_during(&dev, "install", "CreateKeyPair");
    assert_eq!(aws.actions(), ["CreateKeyPair"]);
    dev.ctl("install").success();
    assert_eq!(aws.actions(), ["DeleteKeyPair", "CreateKeyPair"]);
    assert!(dev.read("../home/keys/shop.pem").contains("PRIVATE KEY"));
}

#[test]
fn throttling_lost_replies_and_late_listings_are_ridden_out() {
    let (dev, aws) = with_nodes(STACK);
    let before = aws.moto.inventory();
    let mut counts = HashMap::new();
    aws.rule(move |call| {
        let count = counts.entry(call.action.clone()).and_modify(|count| *count += 1).or_insert(1);
        match (call.action.as_str(), *count) {
            (_, 1) => Reply::Refused(503, "RequestLimitExceeded"),
            ("CreateVpc" | "RunInstances" | "DeleteVpc", 2) => Reply::Lost,
            ("DescribeVpcs", 2 | 3) => edited("ctl-id", "hidden"),
            ("CreateSubnet", 2 | 3) => Reply::Refused(400, "InvalidVpcID.NotFound"),
            ("DescribeSubnets", 2 | 3) => Reply::Refused(400, "InvalidSubnetID.NotFound"),
            ("DeleteNetworkInterface", 2 | 3) => Reply::Refused(400, "InvalidNetworkInterface.InUse"),
            ("DeleteSubnet", 2 | 3) => Reply::Refused(400, "DependencyViolation"),
            _ => Reply::Forward,
        }
    });
    dev.ctl("install").success();
    assert_eq!((aws.moto.ids("vpc-").len(), aws.moto.machines().len()), (2, 1));
    dev.ctl("uninstall").success().says("DependencyViolation");
    aws.assert_back_to(&before);
}

#[test]
fn slow_states_are_waited_through_with_their_reason() {
    let (dev, aws) = with_nodes(STACK);
    let (mut last, mut looks) = (String::new(), 0);
    aws.rule(move |call| {
        if call.changes() {
            assert!(looks > 2 || !last.ends_with("Instances"), "{} came while the VM was changing", call.action);
            (last, looks) = (call.action.clone(), 0);
        }
        looks += usize::from(call.action == "DescribeInstances");
        match last.as_str() {
            "RunInstances" if looks <= 2 => edited("running", "pending"),
            "StopInstances" if looks <= 2 => edited("stopped", "stopping"),
            "TerminateInstances" if looks <= 2 => edited("terminated", "shutting-down"),
            _ => Reply::Forward,
        }
    });
    dev.ctl("install").success().says("is pending");
    dev.ctl("uninstall").success().says("is stopping").says("is shutting-down");
}

#[test]
fn only_a_definite_not_found_means_gone() {
    let (dev, aws) = with_nodes(&STACK[..STACK.find("  subnet:").unwrap()]);
    let before = aws.moto.inventory();
    aws.rule(|call| if call.action == "CreateVpc" { Reply::Refused(400, "VpcLimitExceeded") } else { Reply::Forward });
    dev.ctl("install").status(1).says("CreateVpc failed with VpcLimitExceeded: the front says no");
    aws.lift();
    dev.ctl("install").success();

    let faults: [fn() -> Reply; 2] = [
        || Reply::Refused(403, "UnauthorizedOperation"),
        || Reply::Edited(Box::new(|_| "<html>Sign in</html>".into())),
    ];
    for fault in faults {
        aws.rule(move |call| if call.action == "DescribeVpcs" { fault() } else { Reply::Forward });
        dev.ctl("uninstall").status(1).says("DescribeVpcs failed");
    }
    aws.lift();
    dev.ctl("uninstall").success();
    aws.assert_back_to(&before);
}
