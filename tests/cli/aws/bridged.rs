//! Cloudify's real AWS plugin on moto: beside ctl's own back end, and as an oracle for it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::current::SITE;
use super::eks::CLUSTER;
use super::eks_changes::NODE_GROUP;
use super::front::Aws;
use super::moto::{Moto, all};
use super::with_nodes;
use crate::plugins::offline;
use crate::support::{Sandbox, lab, sorted};

const ROLE: &str = "
  role:
    type: cloudify.nodes.aws.iam.Role
    properties:
      client_config: *aws
      resource_config: { RoleName: shop, Path: /, AssumeRolePolicyDocument: { Version: '2012-10-17', Statement: [] } }";

const EGRESS: &str = "
  out:
    type: ec2.SecurityGroupRuleEgress
    properties:
      client_config: *aws
      resource_config: { IpPermissions: [{ IpProtocol: udp, FromPort: 53, ToPort: 53, IpRanges: [{ CidrIp: 10.0.0.2/32 }] }] }
    relationships: ON(in group)";
/// In the regions that it has coordinates for, the plugin puts a cluster on a Manager's map of sites.
const EKS_REGION: &str = "eu-south-1";

/// What the plugin stores and ctl does not, as `docs/plugins.md` lists it.
const NOT_STORED: [&str; 4] =
    ["expected_configuration", "previous_configuration", "ResponseMetadata", "__cloudify_tagged_external_resource"];
const DIFFERENT: [&str; 10] = [
    ".cluster.resource.createdAt",
    ".disk.ebs_attach",
    ".image.resource_config.TagSpecifications",
    ".role.create_response.Role.RoleLastUsed",
    ".route.create_response",
    ".vm.aws_resource_ids",
    ".vm.create_response.HibernationOptions",
    ".vm.resource.HibernationOptions",
    ".workers.create_response.createdAt",
    ".workers.create_response.modifiedAt",
];

fn add_plugin(dev: &mut Sandbox, options: &str) {
    offline(dev);
    dev.ctl(&format!("plugins add cloudify-aws-plugin==3.1.7 --with pycryptodome>=3.20 {options}")).success();
}

/// The paths that `theirs` has, and `ours` lacks or has with another type.
fn add_differences(path: &str, ours: &Value, theirs: &Value, found: &mut BTreeSet<String>) {
    match (ours, theirs) {
        (Value::Object(_), Value::Object(fields)) => {
            for (name, inner) in fields.iter().filter(|(name, _)| !NOT_STORED.contains(&name.as_str())) {
                add_differences(&format!("{path}.{name}"), &ours[name], inner, found);
            }
        }
        _ => found.extend((std::mem::discriminant(ours) != std::mem::discriminant(theirs)).then(|| path.into())),
    }
}

/// What the account's resources were made with, less their ids, which differ from one account to the next.
fn settings(moto: &Moto) -> Vec<String> {
    const FIELDS: [(&str, &str); 9] = [
        ("DescribeVpcs", "cidrBlock"),
        ("DescribeSubnets", "cidrBlock availabilityZone mapPublicIpOnLaunch"),
        ("DescribeInternetGateways", "state"),
        ("DescribeRouteTables", "destinationCidrBlock main"),
        ("DescribeSecurityGroups", "groupName groupDescription ipProtocol fromPort toPort cidrIp"),
        ("DescribeAddresses", "domain"),
        ("DescribeNatGateways", "state connectivityType"),
        ("DescribeInstances", "imageId instanceType keyName groupName name"),
        ("DescribeVolumes", "size device status"),
    ];
    let mut found = Vec::new();
    for (query, fields) in FIELDS {
        let reply = moto.ec2(query);
        found.extend(fields.split(' ').map(|field| format!("{query} {field} {:?}", sorted(all(&reply, field)))));
    }
    found.extend(all(&moto.iam("ListRoles"), "RoleName"));
    let moto = Moto { region: EKS_REGION.into(), ..moto.clone() };
    for name in moto.eks("/clusters")["clusters"].as_array().unwrap() {
        let path = format!("/clusters/{}", name.as_str().unwrap());
        let (cluster, group) = (moto.eks(&path), moto.eks(&format!("{path}/node-groups/workers")));
        found.extend(["version", "roleArn", "resourcesVpcConfig"].map(|field| cluster["cluster"][field].to_string()));
        found.extend(["scalingConfig", "instanceTypes", "subnets"].map(|field| group["nodegroup"][field].to_string()));
    }
    found
}

/// Installs the nodes by ctl and then by the plugin, each in an account of its own. Requires the same resources, and
/// gives the differences between the runtime properties. `end` is given what each account held before.
fn install_both_ways(nodes: &str, end: impl Fn(&Sandbox, &Aws, &[String])) -> Vec<String> {
    let [ours, theirs] = ["", "--bridge aws"].map(|options| {
        let (mut dev, aws) = with_nodes(nodes);
        let before = aws.moto.inventory();
        add_plugin(&mut dev, "");
        dev.ctl(&format!("install --retry-interval 0.2 {options}")).success();
        let (stored, made) = (dev.ctl("instances --json --show-secrets").success().json(), settings(&aws.moto));
        assert_eq!(dev.plan(""), [""; 0], "{options}");
        dev.ctl("install").success();
        end(&dev, &aws, &before);
        let by_node = |one: &Value| (one["node"].as_str().unwrap().to_string(), one["runtime_properties"].clone());
        (stored.as_array().unwrap().iter().map(by_node).collect::<Value>(), made)
    });
    assert_eq!(ours.1, theirs.1);
    assert!(ours.0["vpc"]["expected_configuration"].is_null() && theirs.0["vpc"]["expected_configuration"].is_object());
    let mut found = BTreeSet::new();
    add_differences("", &ours.0, &theirs.0, &mut found);
    found.into_iter().collect()
}

#[test]
fn each_type_is_installed_alike_by_ctl_and_by_the_plugin_and_removed_by_the_side_that_made_it() {
    let (site, _) = SITE.split_once("\n  attachment:").unwrap();
    let site = site.replace("ON(image, nic, address, key)", "ON(image, subnet, group, key)");
    let eks = format!("{CLUSTER}{NODE_GROUP}").replace("version: 1.33", "version: '1.33'");
    let eks = eks.replace("*aws", &format!("{{ <<: *aws, region_name: {EKS_REGION} }}"));
    let differences = install_both_ways(&format!("{site}{ROLE}{EGRESS}{eks}"), |dev, aws, before| {
        dev.ctl("uninstall --retry-interval 0.2").success();
        assert_eq!(aws.moto.inventory(), before);
        assert_eq!(Moto { region: EKS_REGION.into(), ..aws.moto.clone() }.eks("/clusters")["clusters"], json!([]));
    });
    assert_eq!(differences, DIFFERENT);
}

/// On moto, the plugin can detach neither a disk nor a machine's first interface, so these are not removed.
#[test]
fn a_disk_and_an_interface_are_attached_alike() {
    // Only ctl can work these out from the relationships.
    let config = "resource_config: { kwargs: { Device: /dev/sdh, VolumeId: { get_attribute: [disk, aws_resource_id] }, \
                  InstanceId: { get_attribute: [vm, aws_resource_id] } } }";
    let site = SITE.replace(" }, relationships: ON(disk, vm)", &format!(", {config} }}, relationships: ON(disk, vm)"));
    let mut differences = install_both_ways(&site, |_, _, _| {});
    differences.retain(|path| !DIFFERENT.contains(&path.as_str()));
    assert_eq!(
        differences,
        [".attachment.aws_resource_id", ".attachment.create_response", ".attachment.ebs_attach.AttachTime"]
    );
}

/// The package on PyPI has no definitions.
fn definitions() -> String {
    let types = [
        ("s3.Bucket", "s3.resources.bucket", None),
        ("rds.SubnetGroup", "rds.resources.subnet_group", None),
        ("rds.Instance", "rds.resources.instance", Some("start")),
        // Its `start` asks for drift detection, which moto lacks.
        ("CloudFormation.Stack", "cloudformation.resources.stack", None),
        ("SQS.Queue", "sqs.resources.queue", None),
        ("elb.LoadBalancer", "elb.resources.load_balancer", Some("modify")),
    ];
    let declare = |(name, module, start): (&str, &str, Option<&str>)| {
        let tasks =
            [("precreate", Some("prepare")), ("create", Some("create")), ("start", start), ("delete", Some("delete"))];
        let map = |task| json!({"implementation": format!("aws.cloudify_aws.{module}.{task}"), "inputs": {"resource_config": {"default": {}}}});
        let lifecycle: Value = tasks.into_iter().filter_map(|(name, task)| Some((name, map(task?)))).collect();
        let properties = json!({
            "client_config": {}, "resource_config": {}, "resource_id": {"default": ""}, "use_external_resource": {"default": false},
        });
        let body = json!({"derived_from": "cloudify.nodes.Root", "properties": properties, "interfaces": {"cloudify.interfaces.lifecycle": lifecycle}});
        (format!("cloudify.nodes.aws.{name}"), body)
    };
    json!({"node_types": types.into_iter().map(declare).collect::<Value>()}).to_string()
}

const MIXED: &str = "
  vpc: { type: ec2.Vpc, properties: { client_config: &here CONFIG, resource_config: { CidrBlock: 10.0.0.0/16 }, Tags: [{ Key: a, Value: old }] } }
  a:
    type: ec2.Subnet
    properties: { client_config: *here, resource_config: { CidrBlock: 10.0.1.0/24, AvailabilityZone: eu-west-3a }, Tags: [{ Key: a, Value: old }] }
    relationships: ON(vpc)
  b:
    type: ec2.Subnet
    properties: { client_config: *here, resource_config: { CidrBlock: 10.0.2.0/24, AvailabilityZone: eu-west-3b } }
    relationships: ON(vpc)
  bucket:
    type: cloudify.nodes.aws.s3.Bucket
    properties:
      client_config: *here
      resource_config: { Bucket: bridged, CreateBucketConfiguration: { LocationConstraint: eu-west-3 } }
  queue: { type: cloudify.nodes.aws.SQS.Queue, properties: { client_config: *here, resource_config: { QueueName: bridged } } }
  stack:
    type: cloudify.nodes.aws.CloudFormation.Stack
    properties:
      client_config: *here
      resource_config: { StackName: bridged, TemplateBody: { Resources: { Topic: { Type: 'AWS::SNS::Topic' } } } }
  group:
    type: cloudify.nodes.aws.rds.SubnetGroup
    properties:
      client_config: *here
      resource_id: bridged
      resource_config:
        DBSubnetGroupName: bridged
        DBSubnetGroupDescription: test
        SubnetIds: [{ get_attribute: [a, aws_resource_id] }, { get_attribute: [b, aws_resource_id] }]
    relationships: ON(a, b)
  db:
    type: cloudify.nodes.aws.rds.Instance
    properties:
      client_config: *here
      resource_id: bridged
      resource_config: { DBInstanceClass: db.t3.micro, Engine: postgres, DBSubnetGroupName: bridged, AllocatedStorage: 5 }
    relationships: ON(group)
  balancer:
    type: cloudify.nodes.aws.elb.LoadBalancer
    properties: { client_config: *here, resource_config: { Name: bridged } }
    relationships: ON(a, b)";

const LIST: &str = "import boto3, json
ask = lambda service: boto3.client(service, region_name='eu-west-3')
print(json.dumps([len(found) for found in [
    [one for one in ask('s3').list_buckets()['Buckets'] if one['Name'] == 'bridged'],
    ask('sqs').list_queues().get('QueueUrls', []),
    ask('cloudformation').list_stacks(StackStatusFilter=['CREATE_COMPLETE'])['StackSummaries'],
    ask('rds').describe_db_subnet_groups()['DBSubnetGroups'],
    ask('rds').describe_db_instances()['DBInstances'],
    [zone for one in ask('elbv2').describe_load_balancers()['LoadBalancers'] for zone in one['AvailabilityZones']],
]]))";

/// The front knows only EC2, IAM and EKS, so this goes straight to moto, in a region that no other test uses.
#[test]
fn services_that_ctl_lacks_are_installed_beside_its_own_nodes() {
    let url = lab("AWS_ENDPOINT_URL");
    let config = format!(
        "{{ aws_access_key_id: testing, aws_secret_access_key: testing, region_name: eu-west-3, endpoint_url: '{url}' }}"
    );
    let mut dev = Sandbox::with_blueprint(&super::blueprint(&MIXED.replace("CONFIG", &config)));
    // If the plugin were not given `endpoint_url`, its requests would end at this closed port, and not at Amazon.
    dev.set("HTTPS_PROXY", "http://127.0.0.1:9");
    dev.write("../types.yaml", definitions());
    add_plugin(&mut dev, "--yaml ../types.yaml");
    let existing = || {
        let keys = [
            ("AWS_ENDPOINT_URL", url.as_str()),
            ("AWS_ACCESS_KEY_ID", "testing"),
            ("AWS_SECRET_ACCESS_KEY", "testing"),
        ];
        String::from_utf8(dev.program(lab("LAB_BOTO_PYTHON")).args(["-c", LIST]).envs(keys).output().unwrap().stdout)
            .unwrap()
    };
    dev.ctl("install --retry-interval 0.2").success();
    assert_eq!(existing(), "[1, 1, 1, 1, 1, 2]\n");
    dev.edit("blueprint.yaml", "Value: old", "Value: new");
    // The subnet's id is known only once it has been updated, so the plan cannot rule out a loss.
    dev.ctl("install").status(2).says("may destroy");
    dev.ctl("install --yes").success().says("2 updated").never_says("replaced");
    assert_eq!(dev.plan(""), [""; 0]);
    dev.ctl("uninstall --retry-interval 0.2").success();
    assert_eq!(existing(), "[0, 0, 0, 0, 0, 0]\n");
}
