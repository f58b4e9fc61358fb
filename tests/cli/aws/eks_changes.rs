//! What EKS changes in place, and how it refuses.

use serde_json::json;

use super::eks::CLUSTER;
use super::front::Reply;
use super::with_nodes;

const DEMO: &str = "/clusters/demo";
const WORKERS: &str = "/clusters/demo/node-groups/workers";
const UPGRADE: &str = "POST /clusters/demo/updates";
pub const NODE_GROUP: &str = "
  workers:
    type: cloudify.nodes.aws.eks.NodeGroup
    properties:
      client_config: *aws
      resource_config:
        kwargs:
          clusterName: demo
          nodegroupName: workers
          nodeRole: 'arn:aws:iam::123456789012:role/workers'
          subnets: [a]
          scalingConfig: { minSize: 1, maxSize: 5, desiredSize: 1 }
          version: 1.33
    relationships: ON(cluster)";

#[test]
fn each_kind_of_update_goes_in_a_request_of_its_own() {
    let (dev, aws) = with_nodes(CLUSTER);
    dev.ctl("install").success();
    aws.calls();
    let access =
        "publicAccessCidrs: [192.0.2.0/24] }, accessConfig: { authenticationMode: API }, deletionProtection: true";
    dev.edit("blueprint.yaml", "subnetIds: [a] }", &format!("subnetIds: [a, b], {access}"));
    dev.ctl("install").success();
    assert_eq!(aws.actions(), ["POST /clusters/demo/update-config"; 4]);
    let cluster = aws.eks(DEMO);
    assert_eq!(cluster["resourcesVpcConfig"]["subnetIds"], json!(["a", "b"]));
    assert_eq!(cluster["resourcesVpcConfig"]["publicAccessCidrs"], json!(["192.0.2.0/24"]));
    assert_eq!(
        (&cluster["accessConfig"]["authenticationMode"], &cluster["deletionProtection"]),
        (&json!("API"), &json!(true))
    );

    dev.edit("blueprint.yaml", ", publicAccessCidrs: [192.0.2.0/24]", "");
    dev.edit("blueprint.yaml", " version: 1.33,", "");
    dev.ctl("install").success();
    assert_eq!(aws.actions(), ["POST /clusters/demo/update-config"]);
    assert_eq!(aws.eks(DEMO)["resourcesVpcConfig"]["publicAccessCidrs"], json!(["0.0.0.0/0"]));
    dev.ctl("install").success().says("1 unchanged");

    aws.change_in_eks(DEMO, json!({"deletionProtection": false}));
    dev.ctl("install").success();
    assert_eq!(aws.eks(DEMO)["deletionProtection"], true);
}

#[test]
fn an_upgrade_that_was_interrupted_or_made_in_the_console_is_not_sent_again() {
    let (dev, aws) = with_nodes(CLUSTER);
    dev.ctl("install").success();
    dev.edit("blueprint.yaml", "1.33", "1.34");
    aws.kill_during(&dev, "install", UPGRADE);
    assert_eq!(aws.actions(), [UPGRADE]);
    dev.ctl("install").success();
    assert_eq!((aws.actions(), &aws.eks(DEMO)["version"]), (vec![], &json!("1.34")));

    aws.change_in_eks(DEMO, json!({"version": "1.35"}));
    dev.ctl("install").success().says("1 unchanged");
    dev.edit("blueprint.yaml", "1.34", "1.35");
    dev.ctl("install").success();
    assert_eq!(aws.actions(), [""; 0]);
    dev.ctl("install").success().says("1 unchanged");
}

/// The EKS API Reference, DescribeUpdate: the cluster is active again although its update has failed.
#[test]
fn an_update_that_fails_late_is_no_success() {
    let (dev, aws) = with_nodes(CLUSTER);
    dev.ctl("install").success();
    dev.edit("blueprint.yaml", "1.33", "1.34");
    let failed = json!({"update": {"status": "Failed", "errors": [{"errorMessage": "too few free addresses"}]}});
    aws.rule(move |call| match failed.to_string() {
        failed if call.action.contains("/updates/") => Reply::Edited(Box::new(|_| failed)),
        _ => Reply::Forward,
    });
    dev.ctl("install").status(1).says("too few free addresses");
}

#[test]
fn an_unquoted_version_keeps_its_zero() {
    let (dev, aws) = with_nodes(&format!("{CLUSTER}{NODE_GROUP}").replace("1.33", "1.30"));
    dev.ctl("install").success();
    assert_eq!([&aws.eks(DEMO)["version"], &aws.eks(WORKERS)["version"]], ["1.30"; 2]);
}

/// The wordings are those that `internal/service/eks/cluster.go` of terraform-provider-aws retries.
#[test]
fn each_way_in_which_eks_says_that_a_role_is_too_new_passes() {
    let role = "  role: { type: cloudify.nodes.aws.iam.Role, properties: { client_config: *aws, resource_config: { RoleName: eks } } }";
    let cluster =
        CLUSTER.replace("'arn:aws:iam::123456789012:role/eks'", "{ get_attribute: [role, aws_resource_arn] }");
    let (dev, aws) = with_nodes(&format!("{role}{cluster}\n    relationships: ON(role)"));
    let mut wordings = vec![
        "Role could not be assumed because the trusted entity is not correct",
        "The provided role does not exist",
        "Error in role params",
        "The provided role doesn't have the Amazon EKS Managed Policies associated with it",
        "IAM role's policy must include the `ec2:DescribeSubnets` action",
    ];
    aws.rule(move |call| match wordings.pop_if(|_| call.action == "POST /clusters") {
        Some(wording) => Reply::Said("InvalidParameterException", wording),
        None => Reply::Forward,
    });
    dev.ctl("install").success();
    assert_eq!(aws.actions().iter().filter(|action| *action == "POST /clusters").count(), 6);
}

#[test]
fn a_node_group_changes_in_place_and_its_replacement_needs_consent() {
    let (dev, aws) = with_nodes(&format!("{CLUSTER}{NODE_GROUP}"));
    dev.ctl("install").success();
    aws.calls();
    dev.edit("blueprint.yaml", "1.33", "1.34");
    dev.edit("blueprint.yaml", "subnets: [a]", "subnets: [a]\n          labels: { team: shop }");
    dev.ctl("install").success();
    assert_eq!(
        aws.actions(),
        [UPGRADE.into(), format!("POST {WORKERS}/update-config"), format!("POST {WORKERS}/update-version")]
    );
    assert_eq!([&aws.eks(WORKERS)["version"], &aws.eks(WORKERS)["labels"]["team"]], ["1.34", "shop"]);

    aws.change_in_eks(WORKERS, json!({"scalingConfig": {"desiredSize": 4}}));
    dev.ctl("install").success().says("2 unchanged");
    dev.edit("blueprint.yaml", "subnets: [a]", "subnets: [b]");
    dev.ctl("install").status(2).says("node group workers");
    assert_eq!(aws.actions(), [""; 0]);
}

/// The EKS API Reference, Nodegroup: `DEGRADED` comes with the issues in `health`.
#[test]
fn a_degraded_node_group_is_no_success() {
    let (dev, aws) = with_nodes(&format!("{CLUSTER}{NODE_GROUP}"));
    aws.change_in_eks(WORKERS, json!({"status": "DEGRADED", "health": {"issues": [{"message": "no capacity"}]}}));
    for _ in 0..2 {
        dev.ctl("install").status(1).says("DEGRADED").says("no capacity").says("--replace workers");
    }
    aws.change_in_eks(WORKERS, json!({"status": "ACTIVE"}));
    dev.ctl("install").success();
    dev.ctl("install").success().says("2 unchanged");
}

#[test]
fn a_node_group_that_ctl_did_not_make_is_adopted_only_on_request() {
    let (dev, aws) = with_nodes(&format!("{CLUSTER}{NODE_GROUP}"));
    dev.ctl("install --only cluster").success();
    let size = json!({"minSize": 40, "maxSize": 40, "desiredSize": 40});
    let role = "arn:aws:iam::123456789012:role/workers";
    let theirs = json!({"nodegroupName": "workers", "nodeRole": role, "subnets": ["a"], "scalingConfig": size});
    assert_eq!(aws.moto.send("eks", "POST", "/clusters/demo/node-groups", &theirs.to_string()).status, 200);
    assert_ne!(dev.ctl("install").says("ctl did not make it").says("--take-over workers").status, Some(0));
    assert_eq!(aws.eks(WORKERS)["scalingConfig"], size);
    dev.ctl("install --take-over workers").success().says("adopting");
    assert_eq!(aws.eks(WORKERS)["scalingConfig"]["maxSize"], 5);
}
