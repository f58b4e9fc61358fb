//! `blueprints/aws`: workers in a network that exists already.

use base64::Engine;
use serde_json::json;

use super::front::Aws;
use super::moto::{all, first};
use crate::support::{Sandbox, sorted};

pub const ZONE: &str = "us-east-1b";

pub struct Network {
    pub vpc: String,
    pub public: String,
    pub private: String,
    pub groups: [String; 2],
}

impl Network {
    pub fn new(aws: &Aws) -> Network {
        let vpc = first(&aws.moto.ec2("CreateVpc&CidrBlock=10.9.0.0/16"), "vpcId");
        let subnet =
            |block| aws.moto.ec2(&format!("CreateSubnet&VpcId={vpc}&CidrBlock={block}&AvailabilityZone={ZONE}"));
        let [public, private] = ["10.9.0.0/24", "10.9.1.0/24"].map(|block| first(&subnet(block), "subnetId"));
        let group =
            |name| aws.moto.ec2(&format!("CreateSecurityGroup&VpcId={vpc}&GroupName={name}&GroupDescription=test"));
        let groups = ["ssh", "kubernetes"].map(|name| first(&group(name), "groupId"));
        Network { vpc, public, private, groups }
    }

    /// Checks that each VM has one interface of its own, placed as the blueprint says. Gives their user data.
    #[track_caller]
    pub fn assert_workers(&self, aws: &Aws, count: usize) -> Vec<String> {
        let (machines, mut interfaces) = (aws.moto.machines(), Vec::new());
        let mut user_data = Vec::new();
        for machine in &machines {
            let [id] = &all(machine, "networkInterfaceId")[..] else { panic!("not one interface: {machine}") };
            let interface = aws.moto.ec2(&format!("DescribeNetworkInterfaces&NetworkInterfaceId.1={id}"));
            assert_eq!(first(&interface, "subnetId"), self.private);
            assert_eq!(sorted(all(&interface, "groupId")), sorted(self.groups.to_vec()));
            assert_eq!((first(machine, "availabilityZone"), first(machine, "deviceIndex")), (ZONE.into(), "0".into()));
            let query =
                format!("DescribeInstanceAttribute&Attribute=userData&InstanceId={}", first(machine, "instanceId"));
            let decoded = base64::engine::general_purpose::STANDARD.decode(first(&aws.moto.ec2(&query), "value"));
            user_data.push(String::from_utf8(decoded.unwrap()).unwrap());
            interfaces.push(id.clone());
        }
        assert_eq!((machines.len(), sorted(interfaces)), (count, aws.moto.ids("eni-")));
        user_data
    }

    /// Scales an installed deployment out and in, and uninstalls it.
    pub fn scale_and_uninstall(&self, dev: &Sandbox, aws: &Aws, before: &[String]) {
        dev.ctl("run-workflow scale -p scalable_entity_name=k8s_node_group -p delta=1").success();
        self.assert_workers(aws, 2);
        dev.ctl("run-workflow scale -p scalable_entity_name=k8s_node_group -p delta=-1").success();
        self.assert_workers(aws, 1);
        aws.calls();
        dev.ctl("uninstall").success();
        assert_eq!(aws.actions(), ["StopInstances", "TerminateInstances", "DeleteNetworkInterface"]);
        aws.assert_back_to(before);
    }
}

#[test]
fn the_example_installs_scales_and_leaves_the_network_as_it_was() {
    let mut dev = Sandbox::with_copy_of("blueprints/aws");
    let aws = Aws::before(&mut dev);
    let network = Network::new(&aws);
    let before = aws.moto.inventory();
    let inputs = json!({
        "availability_zone": ZONE, "vpc_id": network.vpc, "public_subnet_id": network.public,
        "private_subnet_id": network.private, "node_security_group": "kubernetes", "node_ssh_group": network.groups[0],
        "ami": "ami-03cf127a", "control_plane": "192.0.2.10:6443", "bootstrap_hash": "sha256:00ff",
    });
    dev.write("../inputs.json", inputs.to_string());
    dev.ctl("secrets set agent_key_public ssh-ed25519-AAAA").success();
    dev.ctl("secrets set bootstrap_token abcdef.0123456789abcdef").success();

    dev.ctl("install -i ../inputs.json").success().never_says("0123456789abcdef");
    assert_eq!(aws.actions(), ["CreateNetworkInterface", "RunInstances"]);
    let user_data = network.assert_workers(&aws, 1).remove(0);
    let config: serde_json::Value = serde_yaml::from_str(&user_data).unwrap();
    let join =
        "kubeadm join 192.0.2.10:6443 --token abcdef.0123456789abcdef --discovery-token-ca-cert-hash sha256:00ff";
    assert_eq!(config["runcmd"][5], json!(join.split(' ').collect::<Vec<_>>()));
    assert_eq!(
        dev.ctl("outputs --json").success().json()["workers"],
        json!([first(&aws.moto.machines()[0], "privateIpAddress")])
    );
    dev.ctl("plan --check").success();

    assert_eq!(dev.plan("-i instance_type=t3.large"), ["k8s_node_host update"]);
    let moved = dev.plan(&format!("-i private_subnet_id={}", network.public));
    assert_eq!(moved, ["k8s_node_host replace", "kubernetes_node_nic replace", "private_subnet replace"]);
    network.scale_and_uninstall(&dev, &aws, &before);
}
