//! The current plugin's EC2 and IAM types.

use serde_json::json;

use super::faults::STACK;
use super::moto::{all, first};
use super::{id, with_nodes};

pub const SITE: &str = "
  vpc:
    type: ec2.Vpc
    properties: { client_config: *aws, resource_config: { CidrBlock: 10.0.0.0/16 }, Tags: [{ Key: tier, Value: 1 }] }
  gateway: { type: ec2.InternetGateway, properties: { client_config: *aws }, relationships: ON(vpc) }
  subnet:
    type: ec2.Subnet
    properties: { client_config: *aws, resource_config: { CidrBlock: 10.0.1.0/24, AvailabilityZone: us-east-1a } }
    interfaces:
      cloudify.interfaces.lifecycle:
        poststart:
          implementation: aws.cloudify_aws.ec2.resources.subnet.modify_subnet_attribute
          inputs: { resource_config: { MapPublicIpOnLaunch: { Value: true } } }
    relationships: ON(vpc, gateway)
  table: { type: ec2.RouteTable, properties: { client_config: *aws }, relationships: ON(in vpc, subnet) }
  route:
    type: ec2.Route
    properties: { client_config: *aws, resource_config: { kwargs: { DestinationCidrBlock: 0.0.0.0/0 } } }
    relationships: ON(in table, gateway)
  nat_address: { type: ec2.ElasticIP, properties: { client_config: *aws } }
  nat: { type: ec2.NATGateway, properties: { client_config: *aws }, relationships: ON(subnet, nat_address) }
  group:
    type: ec2.SecurityGroup
    properties: { client_config: *aws, resource_config: { GroupName: web, Description: test <a & b> } }
    relationships: ON(vpc)
  rules:
    type: ec2.SecurityGroupRuleIngress
    properties:
      client_config: *aws
      resource_config:
        IpPermissions:
          - { IpProtocol: tcp, FromPort: 80, ToPort: 80, IpRanges: [{ CidrIp: 0.0.0.0/0 }, { CidrIp: 10.1.0.0/16 }] }
          - { IpProtocol: '-1', FromPort: -1, ToPort: -1, UserIdGroupPairs: [{ GroupId: { get_attribute: [group, aws_resource_id] } }] }
    relationships: ON(in group)
  nic: { type: ec2.Interface, properties: { client_config: *aws }, relationships: ON(subnet, group) }
  address: { type: ec2.ElasticIP, properties: { client_config: *aws }, relationships: ON(nic) }
  image:
    type: ec2.Image
    properties: { client_config: *aws, resource_config: { kwargs: { Filters: [{ Name: image-id, Values: [ami-03cf127a] }] } } }
  key:
    type: ec2.Keypair
    properties: { client_config: *aws, resource_config: { KeyName: shop }, create_secret: true, secret_name: shop_key }
  vm:
    type: ec2.Instances
    properties:
      client_config: *aws
      agent_config: { install_method: none }
      use_public_ip: true
      resource_config:
        ImageId: { get_attribute: [image, aws_resource_id] }
        InstanceType: t3.micro
        kwargs: { KeyName: shop, TagSpecifications: [{ Tags: [{ Key: Name, Value: front door }] }] }
    relationships: ON(image, nic, address, key)
  disk:
    type: ec2.EBSVolume
    properties: { client_config: *aws, device_name: /dev/sdh, resource_config: { AvailabilityZone: us-east-1a, Size: 6 } }
  attachment: { type: ec2.EBSAttachment, properties: { client_config: *aws }, relationships: ON(disk, vm) }";

#[test]
fn a_site_is_wired_by_its_nodes_types_updated_in_place_and_torn_down_in_order() {
    let (dev, aws) = with_nodes(SITE);
    let (before, ec2) = (aws.moto.inventory(), |query: String| aws.moto.ec2(&query));
    dev.ctl("install").success().never_says("PRIVATE KEY");
    let [vpc, gateway, subnet, table, group, vm, disk] =
        ["vpc", "gateway", "subnet", "table", "group", "vm", "disk"].map(|node| id(&dev, node));
    let routing = ec2(format!("DescribeRouteTables&RouteTableId.1={table}"));
    assert_eq!(
        (first(&routing, "subnetId"), all(&routing, "gatewayId")),
        (subnet.clone(), vec!["local".into(), gateway])
    );
    assert_eq!(first(&ec2(format!("DescribeSubnets&SubnetId.1={subnet}")), "mapPublicIpOnLaunch"), "true");
    assert_eq!(first(&ec2("DescribeNatGateways".into()), "publicIp"), id(&dev, "nat_address"));
    let attached = ec2(format!("DescribeVolumes&VolumeId.1={disk}"));
    assert_eq!([first(&attached, "instanceId"), first(&attached, "device")], [&vm, "/dev/sdh"]);
    let (machine, created) = (dev.runtime_properties("vm"), dev.runtime_properties("vpc")["create_response"].clone());
    assert_eq!([&machine["ip"], &machine["resource"]["KeyName"]], [&id(&dev, "address"), "shop"]);
    assert_eq!(machine["resource"]["State"], json!({"Code": 16, "Name": "running"}));
    assert!(machine["resource"]["Tags"].as_array().unwrap().contains(&json!({"Key": "Name", "Value": "front door"})));
    assert_eq!([&created["VpcId"], &created["IsDefault"]], [&json!(vpc), &json!(false)]);
    assert!(created["Tags"].as_array().unwrap().contains(&json!({"Key": "tier", "Value": "1"})));
    assert_eq!(dev.runtime_properties("group")["resource"]["Description"], "test <a & b>");
    dev.ctl("secrets get shop_key").success().says("PRIVATE KEY");
    aws.calls();
    dev.ctl("install").success().says("16 unchanged");
    dev.ctl("run-workflow check_status").success();
    dev.ctl("run-workflow check_drift").success();
    assert_eq!(aws.actions(), [""; 0]);

    dev.edit("blueprint.yaml", "Key: tier, Value: 1", "Key: stage, Value: test");
    dev.edit("blueprint.yaml", "10.1.0.0/16", "10.2.0.0/16");
    dev.edit("blueprint.yaml", "Size: 6", "Size: 8");
    assert_eq!(dev.plan(""), ["disk update", "rules update", "vpc update"]);
    dev.ctl("install").success();
    let mut actions = aws.actions();
    actions.sort();
    assert_eq!(
        actions,
        ["AuthorizeSecurityGroupIngress", "CreateTags", "DeleteTags", "ModifyVolume", "RevokeSecurityGroupIngress"]
    );
    let rules = first(&ec2(format!("DescribeSecurityGroups&GroupId.1={group}")), "ipPermissions");
    assert_eq!(
        (all(&rules, "cidrIp"), all(&rules, "groupId")),
        (vec!["0.0.0.0/0".into(), "10.2.0.0/16".into()], vec![group])
    );

    ec2(format!("DeleteRoute&RouteTableId={table}&DestinationCidrBlock=0.0.0.0/0"));
    dev.ctl("install").success();
    assert_eq!(aws.actions(), ["CreateRoute"]);
    dev.ctl("uninstall").success();
    aws.assert_back_to(&before);
    dev.ctl("secrets list").success().never_says("shop_key");
}

#[test]
fn what_is_inside_a_replaced_subnet_goes_with_it_after_consent() {
    let (dev, aws) = with_nodes(STACK);
    let before = aws.moto.inventory();
    dev.ctl("install").success();
    let old = id(&dev, "vm");
    dev.edit("blueprint.yaml", "10.0.1.0/24", "10.0.2.0/24");
    assert_eq!(dev.plan(""), ["nic replace", "subnet replace", "vm replace"]);
    dev.ctl("install").status(2).says(&format!("VM {old}"));
    dev.ctl("install --yes").success();
    assert!(dev.runtime_properties("vm")["ip"].as_str().unwrap().starts_with("10.0.2."));

    aws.moto.ec2(&format!("StopInstances&InstanceId.1={}", id(&dev, "vm")));
    dev.ctl("run-workflow check_status").says("is stopped");
    aws.moto.ec2(&format!("TerminateInstances&InstanceId.1={}", id(&dev, "vm")));
    assert_eq!(dev.plan(""), ["vm replace"]);
    dev.ctl("run-workflow check_drift").status(3);
    dev.ctl("uninstall").success();
    aws.assert_back_to(&before);
}

#[test]
fn what_was_there_before_is_neither_taken_nor_removed() {
    let (dev, aws) = with_nodes(
        "
  group: { type: ec2.SecurityGroup, properties: { client_config: *aws, use_external_resource: true, resource_id: old,
           resource_config: { GroupName: old, Description: unused } } }
  rules:
    type: ec2.SecurityGroupRuleIngress
    properties:
      client_config: *aws
      resource_config:
        IpPermissions: [{ IpProtocol: tcp, FromPort: 22, ToPort: 22, IpRanges: [{ CidrIp: 10.0.0.0/8 }, { CidrIp: 192.0.2.0/24 }] }]
    relationships: ON(in group)
  role: { type: cloudify.nodes.aws.iam.Role, properties: { client_config: *aws, resource_config: { RoleName: theirs } } }",
    );
    dev.ctl("install --only group").status(1).says("there is no security group `old`");
    let group = first(&aws.moto.ec2("CreateSecurityGroup&GroupName=old&GroupDescription=test"), "groupId");
    aws.moto.ec2(&format!(
        "AuthorizeSecurityGroupIngress&GroupId={group}&IpProtocol=tcp&FromPort=22&ToPort=22&CidrIp=10.0.0.0/8"
    ));
    aws.moto.iam("CreateRole&RoleName=theirs&AssumeRolePolicyDocument={}");
    let before = aws.moto.inventory();
    let ranges =
        || all(&first(&aws.moto.ec2(&format!("DescribeSecurityGroups&GroupId.1={group}")), "ipPermissions"), "cidrIp");

    dev.ctl("install").status(1).says("the IAM role `theirs` exists already");
    assert_eq!(ranges(), ["10.0.0.0/8", "192.0.2.0/24"]);
    dev.ctl("uninstall").success();
    assert_eq!(ranges(), ["10.0.0.0/8"]);
    aws.assert_back_to(&before);
}

#[test]
fn a_role_changes_in_place_and_survives_the_renaming_of_its_node() {
    let (dev, aws) = with_nodes(
        "
  role:
    type: cloudify.nodes.aws.iam.Role
    properties:
      client_config: *aws
      policy_arns: [{ PolicyArn: 'arn:aws:iam::aws:policy/First' }]
      resource_config:
        RoleName: shop
        AssumeRolePolicyDocument:
          { Version: 2012-10-17, Statement: [{ Effect: Allow, Action: 'sts:AssumeRole', Principal: { Service: ec2.amazonaws.com } }] }",
    );
    dev.ctl("install").success();
    let role = dev.runtime_properties("role");
    assert_eq!(role["aws_resource_arn"], format!("arn:aws:iam::{}:role/shop", aws.moto.account));
    assert_eq!(role["create_response"]["AssumeRolePolicyDocument"]["Version"], "2012-10-17");
    assert_eq!(role["create_response"]["Role"]["Arn"], role["aws_resource_arn"]);
    aws.calls();
    dev.edit("blueprint.yaml", "First", "Second");
    dev.edit("blueprint.yaml", "ec2.amazonaws", "eks.amazonaws");
    dev.ctl("install").success();
    assert_eq!(aws.actions(), ["UpdateAssumeRolePolicy", "DetachRolePolicy", "AttachRolePolicy"]);

    dev.edit("blueprint.yaml", "  role:", "  renamed:");
    dev.ctl("install").success();
    assert_eq!(aws.actions(), [""; 0]);
    dev.ctl("uninstall").success();
    assert_eq!(aws.actions(), ["DetachRolePolicy", "DeleteRole"]);
}

#[test]
fn an_image_is_made_of_a_vm_and_an_interface_joins_a_running_one() {
    let (dev, aws) = with_nodes(&format!(
        "{STACK}
  image:
    type: ec2.Image
    properties: {{ client_config: *aws, use_external_resource: false, resource_config: {{ Name: golden }} }}
    relationships: ON(vm)
  second: {{ type: ec2.Interface, properties: {{ client_config: *aws }}, relationships: ON(subnet, vm) }}"
    ));
    let before = aws.moto.inventory();
    dev.ctl("install").success();
    assert_eq!(aws.moto.ids("ami-"), [id(&dev, "image")]);
    assert_eq!(all(&aws.moto.machines()[0], "networkInterfaceId"), [id(&dev, "nic"), id(&dev, "second")]);
    dev.ctl("plan --check").success();
    dev.ctl("uninstall").success();
    aws.assert_back_to(&before);
}

#[test]
fn what_cloudify_made_is_updated_and_deleted_as_the_deployments_own() {
    let nodes = STACK.split("  subnet:").next().unwrap();
    let (dev, aws) = with_nodes(&format!(
        "{nodes}  gateway: {{ type: ec2.InternetGateway, properties: {{ client_config: *aws }}, relationships: ON(vpc) }}"
    ));
    let before = aws.moto.inventory();
    let vpc = first(&aws.moto.ec2("CreateVpc&CidrBlock=10.0.0.0/16"), "vpcId");
    let gateway = first(&aws.moto.ec2("CreateInternetGateway"), "internetGatewayId");
    aws.moto.ec2(&format!("AttachInternetGateway&InternetGatewayId={gateway}&VpcId={vpc}"));
    let instances = [("vpc", &vpc), ("gateway", &gateway)].map(|(node, id)| {
        json!({"id": format!("{node}_abc123"), "node_id": node, "deployment_id": "app", "state": "started", "runtime_properties": {"aws_resource_id": id}})
    });
    dev.write("../cfy/cfy.json", json!(instances).to_string());
    dev.ctl("state import --from-cfy ../cfy blueprint.yaml").success();
    assert_eq!(dev.plan(""), [""; 0]);

    dev.edit("blueprint.yaml", "10.0.0.0/16", "10.5.0.0/16");
    assert!(dev.plan("").contains(&"vpc replace".into()));
    dev.edit("blueprint.yaml", "10.5.0.0/16 }", "10.0.0.0/16 }, Tags: [{ Key: a, Value: b }]");
    dev.ctl("install").success();
    assert_eq!(aws.actions(), ["CreateTags"]);
    dev.ctl("uninstall").success();
    aws.assert_back_to(&before);
}

#[test]
fn relationships_list_a_subnet_and_attach_a_volume_and_egress_rules_come_and_go() {
    let stack =
        STACK.replace("ON(vpc)", "[{ type: cloudify.relationships.aws.ec2.subnet_connected_to_vpc, target: vpc }]");
    let (dev, aws) = with_nodes(&format!(
        "{stack}
  disk:
    type: ec2.EBSVolume
    properties: {{ client_config: *aws, device_name: /dev/sdf, resource_config: {{ AvailabilityZone: us-east-1a, Size: 1 }} }}
    relationships: [{{ type: cloudify.relationships.aws.ebs.attachment.connected_to, target: vm }}]
  group:
    type: ec2.SecurityGroup
    properties: {{ client_config: *aws, resource_config: {{ GroupName: out, Description: test }} }}
    relationships: ON(vpc)
  rules:
    type: ec2.SecurityGroupRuleEgress
    properties:
      client_config: *aws
      resource_config: {{ IpPermissions: [{{ IpProtocol: udp, FromPort: 53, ToPort: 53, IpRanges: [{{ CidrIp: 10.0.0.2/32 }}] }}] }}
    relationships: ON(in group)"
    ));
    let before = aws.moto.inventory();
    dev.ctl("install").success();
    let holders = || all(&aws.moto.ec2(&format!("DescribeVolumes&VolumeId.1={}", id(&dev, "disk"))), "instanceId");
    let has_rule = || {
        let group = aws.moto.ec2(&format!("DescribeSecurityGroups&GroupId.1={}", id(&dev, "group")));
        first(&group, "ipPermissionsEgress").contains("10.0.0.2/32")
    };
    assert_eq!(dev.runtime_properties("vpc")["subnets"], json!([id(&dev, "subnet")]));
    assert_eq!((holders(), has_rule()), (vec![id(&dev, "vm")], true));

    dev.ctl("run-workflow uninstall -p node_ids=[rules,vm,nic,subnet]").success();
    assert_eq!(dev.runtime_properties("vpc")["subnets"], json!([]));
    assert_eq!((holders(), has_rule()), (vec![], false));
    dev.ctl("uninstall").success();
    aws.assert_back_to(&before);
}

#[test]
fn an_attribute_is_modified_on_request() {
    let (dev, aws) = with_nodes(STACK);
    dev.ctl("install").success();
    let modify = |node: &str, kind: &str, config| {
        let operation = format!("cloudify.interfaces.lifecycle.modify_{kind}_attribute");
        dev.execute(&[node], &operation, json!({"resource_config": config})).success();
        id(&dev, node)
    };
    let vpc = modify("vpc", "vpc", json!({"EnableDnsHostnames": {"Value": true}}));
    let found = aws.moto.ec2(&format!("DescribeVpcAttribute&VpcId={vpc}&Attribute=enableDnsHostnames"));
    assert_eq!(first(&found, "value"), "true");
    let nic = modify("nic", "network_interface", json!({"Description": {"Value": "back door"}}));
    let found = aws.moto.ec2(&format!("DescribeNetworkInterfaces&NetworkInterfaceId.1={nic}"));
    assert_eq!(first(&found, "description"), "back door");
    aws.moto.ec2(&format!("StopInstances&InstanceId.1={}", id(&dev, "vm")));
    modify("vm", "instance", json!({"InstanceType": {"Value": "t3.small"}}));
    assert_eq!(first(&aws.moto.machines()[0], "instanceType"), "t3.small");
}

#[test]
fn renaming_an_elastic_ip_node_keeps_the_address() {
    let (dev, aws) = with_nodes("  before: { type: ec2.ElasticIP, properties: { client_config: *aws } }");
    dev.ctl("install").success();
    let address = id(&dev, "before");
    aws.actions();
    dev.edit("blueprint.yaml", "before:", "after:");
    dev.ctl("install").success().says("1 renamed");
    assert_eq!((aws.actions(), id(&dev, "after")), (vec![], address));
    dev.ctl("uninstall").success();
    assert_eq!(aws.actions(), ["ReleaseAddress"]);
}
