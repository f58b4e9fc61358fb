//! Published blueprints, unedited.

use super::front::Aws;
use super::workers::{Network, ZONE};
use crate::support::Sandbox;
use crate::support::reference::lay_out_case;

#[test]
#[ignore = "needs the reference material"]
fn the_published_worker_blueprint_installs_without_its_manager_nodes() {
    let mut dev = Sandbox::new();
    lay_out_case(&dev, "seed/aws.yaml");
    let aws = Aws::before(&mut dev);
    let network = Network::new(&aws);
    let before = aws.moto.inventory();
    #[rustfmt::skip]
    let secrets = [
        ("ec2_region_name", "us-east-1"), ("ec2_region_endpoint", "ec2.invalid"), ("availability_zone", ZONE),
        ("vpc_id", &network.vpc), ("public_subnet_id", &network.public), ("private_subnet_id", &network.private),
        ("centos_core_image", "ami-03cf127a"), ("agent_key_private", "unused-key"), ("agent_key_public", "ssh-rsa-AAAA"),
    ];
    for (name, value) in secrets {
        dev.ctl(&format!("secrets set {name} {value}")).success();
    }
    let [ssh, kubernetes] = &network.groups;
    let options = format!(
        "aws.yaml -i inputs.yaml -i node_ssh_group={ssh};node_security_group={kubernetes} --exclude kubernetes_node_build"
    );
    dev.ctl(&format!("install {options}")).success();

    let calls = aws.calls();
    let launch = &calls.iter().find(|call| call.action == "RunInstances").unwrap().parameters;
    assert!(
        launch.keys().all(|name| !["SubnetId", "SecurityGroupId.1", "KeyName"].contains(&name.as_str())),
        "{launch:?}"
    );
    let user_data = network.assert_workers(&aws, 1).remove(0);
    assert_eq!(user_data, dev.runtime_properties("cloudify_host_cloud_config")["cloud_config"]);
    assert!(user_data.starts_with("#cloud-config\n") && user_data.contains("ssh-rsa-AAAA"), "{user_data}");
    dev.ctl(&format!("plan --check {options}")).success();
    network.scale_and_uninstall(&dev, &aws, &before);
}

#[test]
#[ignore = "needs the reference material"]
fn published_blueprints_of_the_current_plugin_install_and_leave_nothing() {
    for case in [
        "cloudify-community/blueprint-examples/aws-example-network/blueprint.yaml",
        "cloudify-cosmo/cloudify-aws-plugin/examples/natgateway-feature-demo/blueprint.yaml",
        "cloudify-cosmo/cloudify-aws-plugin/examples/ebs-feature-demo/blueprint.yaml",
    ] {
        let mut dev = Sandbox::new();
        let main = lay_out_case(&dev, case);
        let aws = Aws::before(&mut dev);
        let before = aws.moto.inventory();
        dev.ctl("secrets set aws_region_name us-east-1").success();
        dev.ctl("secrets set aws_session_token any-session").success();
        dev.ctl(&format!("install {}", main.display())).success();
        assert_ne!(aws.moto.inventory(), before);
        dev.ctl(&format!("plan --check {}", main.display())).success();
        dev.ctl("uninstall").success();
        aws.assert_back_to(&before);
    }
}
