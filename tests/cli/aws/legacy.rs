//! The 1.x plugin's types and relationships.

use std::os::unix::fs::PermissionsExt;

use base64::Engine;
use rsa::pkcs1::DecodeRsaPrivateKey;
use serde_json::json;

use super::front::Reply;
use super::moto::{all, first};
use super::{id, with_nodes};

pub const SITE: &str = "
  vpc: { type: old.VPC, properties: { aws_config: *old, cidr_block: 10.0.0.0/16, tags: { Name: shop } } }
  subnet:
    type: old.Subnet
    properties: { aws_config: *old, cidr_block: 10.0.1.0/24, availability_zone: us-east-1a }
    relationships: [{ type: to.subnet_contained_in_vpc, target: vpc }]
  gateway:
    type: old.InternetGateway
    properties: { aws_config: *old }
    relationships: [{ type: to.gateway_connected_to_vpc, target: vpc }]
  table:
    type: old.RouteTable
    properties: { aws_config: *old }
    relationships:
      - { type: to.routetable_contained_in_vpc, target: vpc }
      - { type: to.routetable_associated_with_subnet, target: subnet }
      - { type: to.route_table_to_gateway, target: gateway }
  ssh:
    type: old.SecurityGroupRule
    properties: { aws_config: *old, rule: [{ ip_protocol: tcp, from_port: 22, to_port: 22, cidr_ip: 192.0.2.0/24 }] }
  group:
    type: old.SecurityGroup
    properties:
      aws_config: *old
      description: test web
      rules: [{ ip_protocol: udp, from_port: 53, to_port: 53, cidr_ip: 10.0.0.2/32, egress: true }]
    relationships: [{ type: to.security_group_contained_in_vpc, target: vpc }, { type: to.security_group_uses_rule, target: ssh }]
  data:
    type: old.SecurityGroup
    properties: { aws_config: *old, description: test data, resource_id: data }
    relationships: [{ type: to.security_group_contained_in_vpc, target: vpc }]
  from_web:
    type: old.SecurityGroupRule.Multi
    properties: { aws_config: *old, rule: [{ ip_protocol: tcp, from_port: 5432, to_port: 5432 }] }
    relationships:
      - { type: to.rule_contained_in_security_group, target: data }
      - { type: to.rule_depends_on_security_group, target: group }
  key: { type: old.KeyPair, properties: { aws_config: *old, private_key_path: ~/keys/shop.pem } }
  address: { type: old.ElasticIP, properties: { aws_config: *old, domain: vpc } }
  vm:
    type: old.Instance
    properties:
      aws_config: *old
      agent_config: { install_method: none }
      name: web
      image_id: ami-03cf127a
      instance_type: t2.nano
      parameters:
        instance_type: t2.micro
        user_data: { role: web }
        monitoring_enabled: true
        block_device_map: { /dev/sda1: { size: 12, delete_on_termination: true } }
    relationships:
      - { type: to.instance_contained_in_subnet, target: subnet }
      - { type: to.instance_connected_to_security_group, target: group }
      - { type: to.instance_connected_to_keypair, target: key }
      - { type: to.instance_connected_to_elastic_ip, target: address }
  nic:
    type: old.Interface
    properties: { aws_config: *old, parameters: { private_ip_address: 10.0.1.77 } }
    relationships:
      - { type: to.connected_to_subnet, target: subnet }
      - { type: to.connected_to_security_group, target: data }
      - { type: to.eni_connected_to_instance, target: vm }
  disk:
    type: old.Volume
    properties: { aws_config: *old, size: '4', zone: us-east-1a, device: /dev/sdf }
    relationships: [{ type: to.volume_connected_to_instance, target: vm }]";

#[test]
fn a_site_is_wired_by_its_relationships_and_torn_down_in_order() {
    let (dev, aws) = with_nodes(SITE);
    let (before, ec2) = (aws.moto.inventory(), |query: String| aws.moto.ec2(&query));
    dev.ctl("install").success();
    let [subnet, gateway, table, group, data, vm, address] =
        ["subnet", "gateway", "table", "group", "data", "vm", "address"].map(|node| id(&dev, node));
    let launch = aws.calls().into_iter().find(|call| call.action == "RunInstances").unwrap().parameters;
    #[rustfmt::skip]
    let expected = [
        ("InstanceType", "t2.micro"), ("SubnetId", &subnet), ("SecurityGroupId.1", &group), ("KeyName", "shop"),
        ("UserData", "eyJyb2xlIjogIndlYiJ9"), ("Monitoring.Enabled", "true"), ("MaxCount", "1"),
        ("BlockDeviceMapping.1.DeviceName", "/dev/sda1"), ("BlockDeviceMapping.1.Ebs.VolumeSize", "12"),
        ("TagSpecification.1.Tag.1.Key", "Name"), ("TagSpecification.1.Tag.1.Value", "web"),
    ];
    assert_eq!(expected.map(|(name, _)| (name, launch[name].as_str())), expected);
    let rules = |group: &str| ec2(format!("DescribeSecurityGroups&GroupId.1={group}"));
    assert_eq!(all(&first(&rules(&group), "ipPermissions"), "cidrIp"), ["192.0.2.0/24"]);
    assert!(first(&rules(&group), "ipPermissionsEgress").contains("10.0.0.2/32"));
    assert_eq!(all(&first(&rules(&data), "ipPermissions"), "groupId"), [group]);
    assert_eq!(first(&ec2("DescribeAddresses".into()), "instanceId"), vm);
    assert_eq!(std::fs::metadata(dev.outside("home/keys/shop.pem")).unwrap().permissions().mode() & 0o777, 0o600);

    let stored = |node: &str, name: &str| dev.runtime_properties(node)[name].clone();
    let route = json!({"route_table_id": table, "destination_cidr_block": "0.0.0.0/0", "gateway_id": gateway});
    assert_eq!([stored("table", "routes"), stored("table", "subnet_id")], [json!([route]), json!(subnet)]);
    assert_eq!([stored("vm", "public_ip_address"), stored("vm", "placement")], [&address, "us-east-1a"]);
    assert_eq!(
        [stored("nic", "private_ip_addresses"), stored("nic", "groups")],
        [json!([["10.0.1.77", true]]), json!([data])]
    );
    assert_eq!([stored("disk", "instance_id"), stored("address", "instance_id")], [vm.as_str(); 2]);
    dev.ctl("plan --check").success();
    dev.ctl("run-workflow execute_operation -p operation=cloudify.interfaces.aws.snapshot.create -p node_ids=[disk]")
        .success();
    assert_eq!(stored("disk", "snapshots_ids").as_array().unwrap().len(), 1);

    dev.ctl("run-workflow restart").success();
    assert_eq!(aws.actions(), ["CreateSnapshot", "StopInstances", "StartInstances"]);
    dev.edit("blueprint.yaml", "t2.micro", "t2.small");
    dev.ctl("install").success();
    assert_eq!(aws.actions(), ["StopInstances", "ModifyInstanceAttribute", "StartInstances"]);
    dev.edit("blueprint.yaml", "ami-03cf127a", "ami-12c6146b");
    dev.ctl("install --yes").success();
    let new = id(&dev, "vm");
    assert_ne!(new, vm);
    assert_eq!(
        [stored("disk", "instance_id"), stored("address", "instance_id"), stored("vm", "public_ip_address")],
        [&*new, &new, &address]
    );

    dev.ctl("uninstall").success();
    aws.assert_back_to(&before);
    assert!(!dev.outside("home/keys/shop.pem").exists());
}

#[test]
fn two_vpcs_are_peered_with_routes_both_ways() {
    let (dev, aws) = with_nodes(
        "
  here: { type: old.VPC, properties: { aws_config: *old, cidr_block: 10.1.0.0/16 } }
  there: { type: old.VPC, properties: { aws_config: *old, cidr_block: 10.2.0.0/16 } }
  table:
    type: old.RouteTable
    properties: { aws_config: *old }
    relationships:
      - { type: to.routetable_contained_in_vpc, target: here }
      - type: to.route_table_of_source_vpc_connected_to_target_peer_vpc
        target: there
        target_interfaces:
          cloudify.interfaces.relationship_lifecycle:
            preconfigure: { inputs: { routes: [{ destination_cidr_block: 10.2.0.0/16 }] } }",
    );
    let before = aws.moto.inventory();
    dev.ctl("install").success();
    let connection = || aws.moto.ec2("DescribeVpcPeeringConnections");
    let connection_id = first(&connection(), "vpcPeeringConnectionId");
    assert_eq!(first(&connection(), "code"), "active");
    assert_eq!(all(&aws.moto.ec2("DescribeRouteTables"), "vpcPeeringConnectionId"), [connection_id.as_str(); 2]);
    assert_eq!(
        dev.runtime_properties("there")["vpc_peering_connections"][0]["vpc_peering_connection_id"],
        connection_id
    );
    dev.ctl("plan --check").success();
    dev.ctl("uninstall").success();
    assert_eq!(all(&connection(), "code"), ["deleted"]);
    aws.assert_back_to(&before);
}

#[test]
fn a_windows_password_is_decrypted_and_no_file_is_written_over() {
    let (dev, aws) = with_nodes(
        "
  key: { type: old.KeyPair, properties: { aws_config: *old, private_key_path: ../home/shop.pem } }
  vm:
    type: old.WindowsInstance
    properties: { aws_config: *old, agent_config: { install_method: none }, image_id: ami-03cf127a, instance_type: t2.micro }
    relationships: [{ type: to.instance_connected_to_keypair, target: key }]",
    );
    let file = dev.outside("home/shop.pem");
    std::fs::write(&file, "mine").unwrap();
    dev.ctl("install").status(1).says("shop.pem exists already");
    dev.ctl("uninstall").success();
    assert_eq!((aws.actions(), std::fs::read_to_string(&file).unwrap()), (vec![], "mine".into()));
    std::fs::remove_file(&file).unwrap();

    let mut asked = 0;
    aws.rule(move |call| {
        asked += usize::from(call.action == "GetPasswordData");
        if call.action != "GetPasswordData" {
            return Reply::Forward;
        }
        let key = rsa::PrivateKey::from_pkcs1_pem(&std::fs::read_to_string(&file).unwrap()).unwrap();
        let sealed = base64::engine::general_purpose::STANDARD
            .encode(key.to_public_key().pkcs1v15_encrypt(b"Hunter2!x").unwrap());
        let data = if asked > 1 { sealed } else { String::new() };
        let reply =
            format!("<GetPasswordDataResponse><passwordData>\r\n{data}\r\n</passwordData></GetPasswordDataResponse>");
        Reply::Edited(Box::new(|_| reply))
    });
    dev.ctl("install").success().says("has not made its Windows password yet");
    assert_eq!(dev.runtime_properties("vm")["password"], "Hunter2!x");
    dev.ctl("instances vm --json").success().never_says("Hunter2!x");
}

#[test]
fn validation_finds_that_an_external_resource_has_gone() {
    let (dev, aws) = with_nodes(
        "
  vpc: { type: old.VPC, properties: { aws_config: *old, use_external_resource: true, resource_id: ID } }",
    );
    let vpc = first(&aws.moto.ec2("CreateVpc&CidrBlock=10.0.0.0/16"), "vpcId");
    dev.edit("blueprint.yaml", "resource_id: ID", &format!("resource_id: {vpc}"));
    dev.ctl("install").success();
    let validate = || dev.ctl("run-workflow execute_operation -p operation=cloudify.interfaces.validation.creation");
    validate().success();
    aws.moto.ec2(&format!("DeleteVpc&VpcId={vpc}"));
    validate().status(1).says(&vpc);
}
