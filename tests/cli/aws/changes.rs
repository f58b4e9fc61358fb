//! What EC2 changes in place, what is a loss, and what others have changed.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::faults::STACK;
use super::front::{Aws, Reply};
use super::moto::{all, first};
use super::{current, eks, eks_changes, id, legacy, with_nodes};

const GUARDED: &str = "
  vpc: { type: ec2.Vpc, properties: { client_config: *aws, resource_config: { CidrBlock: 10.0.0.0/16 } } }
  subnet:
    type: ec2.Subnet
    properties: { client_config: *aws, resource_config: { CidrBlock: 10.0.1.0/24 } }
    relationships: ON(vpc)
  group:
    type: ec2.SecurityGroup
    properties: { client_config: *aws, resource_config: { GroupName: web, Description: test tpyo } }
    relationships: ON(vpc)
  vm:
    type: ec2.Instances
    properties:
      client_config: *aws
      agent_config: { install_method: none }
      resource_config: { ImageId: ami-03cf127a, InstanceType: t3.micro }
    relationships: ON(subnet, group)";

/// The id, type and state of the one VM.
#[track_caller]
fn machine(aws: &Aws) -> [String; 3] {
    let [machine] = &aws.moto.machines()[..] else { panic!("there is not one VM") };
    [first(machine, "instanceId"), first(machine, "instanceType"), first(&first(machine, "instanceState"), "name")]
}

fn attribute(aws: &Aws, vm: &str, name: &str) -> String {
    first(&aws.moto.ec2(&format!("DescribeInstanceAttribute&InstanceId={vm}&Attribute={name}")), "value")
}

#[test]
fn a_vms_type_and_attributes_change_in_place_with_one_stop() {
    let (dev, aws) = with_nodes(STACK);
    dev.ctl("install").success();
    let vm = id(&dev, "vm");
    aws.calls();
    dev.edit("blueprint.yaml", "t3.micro", "t3.micro, kwargs: { DisableApiTermination: true }");
    dev.ctl("install").success();
    assert_eq!(aws.actions(), ["ModifyInstanceAttribute"]);
    assert_eq!(attribute(&aws, &vm, "disableApiTermination"), "true");

    dev.edit(
        "blueprint.yaml",
        "t3.micro, kwargs: { DisableApiTermination: true }",
        "t3.large, kwargs: { UserData: hello }",
    );
    assert_eq!(dev.plan(""), ["vm update"]);
    dev.ctl("plan").success().says("InstanceType").says("needs a stop");
    dev.ctl("install").success();
    let modify = "ModifyInstanceAttribute";
    assert_eq!(aws.actions(), [modify, "StopInstances", modify, modify, "StartInstances"]);
    assert_eq!(machine(&aws), [&vm, "t3.large", "running"]);
    assert_eq!(attribute(&aws, &vm, "disableApiTermination"), "false");
    assert_eq!(attribute(&aws, &vm, "userData"), STANDARD.encode("hello"));
    dev.ctl("install").success().says("4 unchanged");
}

#[test]
fn a_vm_runs_again_after_its_new_type_was_refused_or_ctl_was_killed() {
    let (dev, aws) = with_nodes(STACK);
    dev.ctl("install").success();
    let vm = id(&dev, "vm");
    dev.edit("blueprint.yaml", "t3.micro", "t3.large");
    aws.rule(|call| match call.action.as_str() {
        "ModifyInstanceAttribute" => Reply::Refused(400, "InvalidInstanceAttributeValue"),
        _ => Reply::Forward,
    });
    dev.ctl("install").status(1).says("InvalidInstanceAttributeValue");
    assert_eq!(machine(&aws), [&vm, "t3.micro", "running"]);

    aws.kill_during(&dev, "install", "ModifyInstanceAttribute");
    dev.ctl("install").success();
    assert_eq!(machine(&aws), [&vm, "t3.large", "running"]);

    dev.edit("blueprint.yaml", "t3.large", "t3.small");
    aws.kill_during(&dev, "install", "StopInstances");
    dev.edit("blueprint.yaml", "t3.small", "t3.large");
    dev.ctl("install").success();
    assert_eq!(machine(&aws), [&vm, "t3.large", "running"]);
}

#[test]
fn what_a_failed_or_killed_update_added_goes_when_the_edit_is_undone() {
    let (dev, aws) = with_nodes(STACK);
    dev.ctl("install").success();
    let vm = id(&dev, "vm");
    let protected = "t3.large, kwargs: { DisableApiTermination: true }";
    dev.edit("blueprint.yaml", "t3.micro", protected);
    aws.rule(|call| match call.action.as_str() {
        "StopInstances" => Reply::Refused(400, "OperationNotPermitted"),
        _ => Reply::Forward,
    });
    dev.ctl("install").status(1);
    assert_eq!(attribute(&aws, &vm, "disableApiTermination"), "true");
    aws.lift();
    dev.edit("blueprint.yaml", protected, "t3.micro");
    dev.ctl("plan").success().says("DisableApiTermination");
    dev.ctl("install").success();
    assert_eq!(attribute(&aws, &vm, "disableApiTermination"), "false");

    let tagged = "t3.micro, kwargs: { Tags: [{ Key: stage, Value: trial }] }";
    dev.edit("blueprint.yaml", "t3.micro", tagged);
    aws.kill_during(&dev, "install", "CreateTags");
    assert!(aws.moto.machines()[0].contains("trial"));
    dev.edit("blueprint.yaml", tagged, "t3.micro");
    dev.ctl("install").success();
    assert!(!aws.moto.machines()[0].contains("trial"));
    assert_eq!(machine(&aws), [&vm, "t3.micro", "running"]);
    dev.ctl("install").success().says("4 unchanged");
}

#[test]
fn a_parameter_of_a_vm_that_ctl_cannot_classify_is_an_error_even_with_consent() {
    let (dev, aws) = with_nodes(STACK);
    dev.ctl("install").success();
    let vm = id(&dev, "vm");
    aws.calls();
    dev.edit("blueprint.yaml", "t3.micro", "t3.micro, kwargs: { Monitoring: { Enabled: true } }");
    assert_ne!(dev.ctl("install --yes").says("Monitoring").says("--replace vm").status, Some(0));
    assert_eq!(aws.actions(), [""; 0]);
    dev.ctl("install --replace vm --yes").success();
    assert_ne!(machine(&aws)[0], vm);
}

#[test]
fn a_groups_description_replaces_the_group_and_keeps_its_vm() {
    let (dev, aws) = with_nodes(GUARDED);
    let before = aws.moto.inventory();
    dev.ctl("install").success();
    let (vm, old) = (id(&dev, "vm"), id(&dev, "group"));
    dev.edit("blueprint.yaml", "tpyo", "typo");
    aws.calls();
    dev.ctl("install --only group").status(2).says("`vm` has this security group, but is outside the selection");
    assert_eq!(aws.actions(), [""; 0]);
    assert_eq!(dev.plan(""), ["group replace", "vm update"]);
    dev.ctl("install").success();
    assert_eq!(machine(&aws), [&vm, "t3.micro", "running"]);
    assert_ne!(id(&dev, "group"), old);
    assert_eq!(attribute_groups(&aws, &vm), [id(&dev, "group")]);
    dev.ctl("install").success().says("4 unchanged");
    dev.ctl("uninstall").success();
    aws.assert_back_to(&before);
}

fn attribute_groups(aws: &Aws, vm: &str) -> Vec<String> {
    all(&aws.moto.ec2(&format!("DescribeInstanceAttribute&InstanceId={vm}&Attribute=groupSet")), "groupId")
}

#[test]
fn a_vm_is_never_left_in_a_default_group_that_lets_addresses_in() {
    let (dev, aws) = with_nodes(GUARDED);
    dev.ctl("install").success();
    let (vm, group, vpc) = (id(&dev, "vm"), id(&dev, "group"), id(&dev, "vpc"));
    let filters =
        format!("Filter.1.Name=vpc-id&Filter.1.Value.1={vpc}&Filter.2.Name=group-name&Filter.2.Value.1=default");
    let default = first(&aws.moto.ec2(&format!("DescribeSecurityGroups&{filters}")), "groupId");
    aws.moto.ec2(&format!("AuthorizeSecurityGroupIngress&GroupId={default}&IpProtocol=-1&CidrIp=0.0.0.0/0"));
    dev.edit("blueprint.yaml", "tpyo", "typo");
    dev.ctl("install").status(1).says("lets addresses in");
    dev.edit("blueprint.yaml", "typo", "tpyo");
    dev.ctl("install").success();
    assert_eq!((machine(&aws)[0].clone(), attribute_groups(&aws, &vm)), (vm, vec![group]));
}

#[test]
fn after_a_refused_termination_the_reverted_edit_keeps_the_vm_running() {
    let (dev, aws) = with_nodes(&STACK.replace("t3.micro", "t3.micro, kwargs: { DisableApiTermination: true }"));
    dev.ctl("install").success();
    let vm = id(&dev, "vm");
    dev.edit("blueprint.yaml", "ami-03cf127a", "ami-12c6146b");
    // The EC2 API Reference, TerminateInstances, on termination protection.
    aws.rule(|call| match call.action.as_str() {
        "TerminateInstances" => Reply::Said("OperationNotPermitted", "Modify its 'disableApiTermination' attribute"),
        _ => Reply::Forward,
    });
    dev.ctl("install --yes").status(1).says("OperationNotPermitted");
    dev.edit("blueprint.yaml", "ami-12c6146b", "ami-03cf127a");
    assert!(!dev.plan("").contains(&"vm replace".into()));
    dev.ctl("install").success();
    assert_eq!(machine(&aws), [&vm, "t3.micro", "running"]);
    dev.ctl("install").success().says("4 unchanged");
}

#[test]
fn what_was_changed_by_hand_is_put_back_unless_drift_is_skipped() {
    let (dev, aws) = with_nodes(&STACK.replace("10.0.0.0/16 }", "10.0.0.0/16 }, Tags: [{ Key: tier, Value: web }]"));
    dev.ctl("install").success();
    let (vm, vpc) = (id(&dev, "vm"), id(&dev, "vpc"));
    aws.moto.ec2(&format!("ModifyInstanceAttribute&InstanceId={vm}&InstanceType.Value=m5.large"));
    aws.moto
        .ec2(&format!("CreateTags&ResourceId.1={vpc}&Tag.1.Key=tier&Tag.1.Value=db&Tag.2.Key=cost&Tag.2.Value=theirs"));
    aws.calls();
    assert_eq!(dev.plan("--no-drift"), [""; 0]);
    dev.ctl("install --no-drift").success().says("4 unchanged");
    assert_eq!(Vec::from_iter(aws.calls().into_iter().map(|call| call.action)), [""; 0]);

    assert_eq!(dev.plan(""), ["vm update", "vpc update"]);
    dev.ctl("plan").success().says("m5.large").never_says("theirs");
    dev.ctl("install").success();
    assert_eq!(machine(&aws), [&vm, "t3.micro", "running"]);
    let tags = all(&aws.moto.ec2(&format!("DescribeVpcs&VpcId.1={vpc}")), "value");
    assert!(["web", "theirs"].iter().all(|value| tags.contains(&value.to_string())), "{tags:?}");
    dev.ctl("install").success().says("4 unchanged");
}

#[test]
fn to_release_an_elastic_ip_needs_consent() {
    let (dev, aws) = with_nodes(
        "
  keeps: { type: cloudify.nodes.Root }
  address: { type: ec2.ElasticIP, properties: { client_config: *aws } }",
    );
    dev.ctl("install").success();
    dev.edit("blueprint.yaml", "  address:", "  # address:");
    dev.ctl("install").status(2).says(&id(&dev, "address"));
    assert_eq!(aws.moto.ids("eipalloc").len(), 1);
    dev.ctl("install --yes").success();
    assert_eq!(aws.moto.ids("eipalloc").len(), 0);
}

/// The EC2 Developer Guide, "Eventual consistency": one server may not know yet what another has shown.
#[test]
fn a_not_found_after_a_new_resource_was_seen_passes() {
    for hidden in 2..5 {
        let (dev, aws) = with_nodes(STACK);
        let mut looks = 0;
        aws.rule(move |call| {
            looks += usize::from(call.action == "DescribeInstances");
            match call.action.as_str() {
                "DescribeInstances" if looks == hidden => Reply::Refused(400, "InvalidInstanceID.NotFound"),
                "DescribeInstances" if looks == 1 => Reply::Edited(Box::new(|body| body.replace("running", "pending"))),
                _ => Reply::Forward,
            }
        });
        dev.ctl("install").success();
        assert_eq!(machine(&aws)[0], id(&dev, "vm"));
    }
}

#[test]
#[ignore = "needs CTL_RELEASED, the binary of a release: `just upgrade` builds one"]
fn what_a_release_installed_has_not_drifted() {
    let eks = format!("{}{}", eks::CLUSTER, eks_changes::NODE_GROUP);
    for nodes in [current::SITE, legacy::SITE, GUARDED, &eks] {
        let (dev, aws) = with_nodes(nodes);
        let before = aws.moto.inventory();
        dev.hand_store_to_release();
        dev.released_ctl("install").success();
        aws.calls();
        dev.ctl("plan --check").success();
        dev.ctl("install").success();
        assert_eq!(aws.actions(), [""; 0]);
        dev.ctl("uninstall").success();
        aws.assert_back_to(&before);
    }
}
