//! EKS, and its tokens.

use aws_credential_types::Credentials;
use serde_json::{Value, json};

use super::front::{Aws, Reply};
use super::moto::all;
use super::signature::{Claim, url_in};
use super::{blueprint, with_nodes};
use crate::support::cluster::{Namespace, kubeconfig, kubectl};
use crate::support::{Sandbox, lab};

pub const CLUSTER: &str = "
  cluster:
    type: cloudify.nodes.aws.eks.Cluster
    properties:
      client_config: *aws
      resource_config:
        kwargs: { name: demo, version: 1.33, roleArn: 'arn:aws:iam::123456789012:role/eks', resourcesVpcConfig: { subnetIds: [a] } }";

fn config_map(configuration: &str, namespace: &Namespace, text: &str) -> String {
    format!(
        "
  settings:
    type: cloudify.nodes.kubernetes.resources.ConfigMap
    properties:
      client_config: {{ configuration: {{ file_content: {configuration} }} }}
      definition: {{ metadata: {{ name: settings, namespace: {} }}, data: {{ text: {text} }} }}",
        namespace.name
    )
}

#[test]
#[allow(deprecated, reason = "this is the only public path to `sign_token`")]
fn the_token_is_the_one_that_botocore_makes() {
    let credentials = Credentials::new("AKIDEXAMPLE", "example-secret", None, None, "test");
    let time = "2024-01-01T00:00:00Z".parse::<jiff::Timestamp>().unwrap().into();
    let token = ctl::backend::shared::amazon::sign_token(&credentials, "us-east-1", "demo", time).unwrap();
    assert_eq!(
        url_in(&token).unwrap(),
        "https://sts.us-east-1.amazonaws.com/?Action=GetCallerIdentity&Version=2011-06-15\
         &X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=AKIDEXAMPLE%2F20240101%2Fus-east-1%2Fsts%2Faws4_request\
         &X-Amz-Date=20240101T000000Z&X-Amz-Expires=60&X-Amz-SignedHeaders=host%3Bx-k8s-aws-id\
         &X-Amz-Signature=0b6985bf9caea04f77519bde5053288d9926af4cce5f07b3e1f9ef4da5514241"
    );
    let is_for = |cluster| Claim::of_token(&token, cluster).unwrap().is_signed_with("example-secret");
    assert!(is_for("demo") && !is_for("other"));
}

#[test]
fn the_example_refreshes_its_token_and_uninstalls_with_changed_keys() {
    let (mut dev, namespace) = (Sandbox::with_copy_of("blueprints/eks"), Namespace::new());
    let aws = Aws::before(&mut dev);
    let before = aws.moto.inventory();
    dev.ctl(&format!("install -i namespace={}", namespace.name)).success().never_says("k8s-aws-v1.a");
    assert_eq!(all(&aws.moto.iam("ListAttachedRolePolicies&RoleName=ctl-example-workers"), "PolicyName").len(), 3);
    let (first_config, first_secret) =
        (dev.secret("kubernetes_config"), namespace.get("secret/ctl-example-token").unwrap());

    aws.change_keys(&dev, &aws.moto);
    dev.ctl("run-workflow refresh_and_store_token").success();
    assert_ne!(namespace.get("secret/ctl-example-token").unwrap()["metadata"]["uid"], first_secret["metadata"]["uid"]);
    assert_ne!(dev.secret("kubernetes_config"), first_config);
    let config: Value = serde_json::from_str(&dev.secret("kubernetes_config")).unwrap();
    assert_eq!(config["clusters"][0]["cluster"]["server"], aws.cluster_url);
    let claim = Claim::of_token(config["users"][0]["user"]["token"].as_str().unwrap(), "ctl-example").unwrap();
    assert!(claim.is_signed_with(&dev.secret("aws_secret_access_key")));
    dev.write("../account.json", kubeconfig(&lab("LAB_KUBE_SERVER"), &dev.secret("kubernetes_token")).to_string());
    let as_account =
        ["auth", "whoami", "--kubeconfig", dev.outside("account.json").to_str().unwrap()].map(String::from);
    kubectl(&as_account.each_ref().map(String::as_str)).success().says(&format!("{}:ctl-example", namespace.name));
    dev.ctl("plan --check").success();
    dev.ctl("run-workflow check_drift").success();

    aws.calls();
    dev.ctl("install -i workers=3").success();
    assert_eq!(aws.actions(), ["POST /clusters/ctl-example/node-groups/workers/update-config"]);
    assert_eq!(
        aws.moto.eks("/clusters/ctl-example/node-groups/workers")["nodegroup"]["scalingConfig"]["desiredSize"],
        3
    );

    aws.change_keys(&dev, &aws.moto);
    dev.ctl("plan --check").success();
    dev.ctl("uninstall").success();
    aws.assert_back_to(&before);
    assert_eq!(namespace.names("serviceaccounts,secrets,rolebindings"), [""; 0]);
    dev.ctl("secrets list").success().never_says("kubernetes_");
}

#[test]
fn another_deployment_gets_a_token_from_the_keys_of_the_clusters_own() {
    let (dev, aws) = with_nodes(&format!(
        "{CLUSTER}\ncapabilities:\n  config: {{ value: {{ get_attribute: [cluster, kubeconf] }} }}"
    ));
    let namespace = Namespace::new();
    dev.ctl("install -d platform").success();
    aws.change_keys(&dev, &aws.moto);
    dev.blueprint(&blueprint(&config_map("{ get_capability: [platform, config] }", &namespace, "one")));
    dev.ctl("install -d shop").success();
    assert_eq!(namespace.names("configmaps"), ["settings"]);
    aws.change_keys(&dev, &aws.moto);
    dev.ctl("uninstall -d shop").success();
    assert_eq!(namespace.names("configmaps"), [""; 0]);
}

#[test]
fn a_renewed_token_is_no_change_and_a_new_cluster_takes_its_objects_with_it() {
    let namespace = Namespace::new();
    let settings = config_map("{ get_attribute: [cluster, kubeconf] }", &namespace, "one");
    let (dev, aws) = with_nodes(&format!(
        "{CLUSTER}{settings}
    relationships: [{{ type: cloudify.relationships.aws.eks.connected_to_eks_cluster, target: cluster }}]
  reader:
    type: cloudify.nodes.Root
    interfaces:
      cloudify.interfaces.lifecycle:
        create: {{ implementation: read.sh, inputs: {{ CONFIG: {{ get_attribute: [cluster, kubeconf] }} }} }}"
    ));
    dev.write("read.sh", "true\n");
    dev.ctl("install").success();
    aws.change_keys(&dev, &aws.moto);
    dev.ctl(
        "run-workflow execute_operation -p operation=cloudify.interfaces.lifecycle.poststart -p node_ids=[cluster]",
    )
    .success();
    assert_eq!(dev.plan(""), [""; 0]);

    dev.edit("blueprint.yaml", "name: demo", "name: second");
    assert!(dev.plan("").contains(&"settings replace".into()));
    dev.ctl("install").status(2).says("EKS cluster demo");
    dev.ctl("install --yes").success();
    assert_eq!(aws.moto.eks("/clusters")["clusters"], json!(["second"]));
    assert_eq!(namespace.names("configmaps"), ["settings"]);
}

#[test]
fn a_kubeconfig_that_runs_aws_needs_no_such_program() {
    let (mut dev, aws) = with_nodes(CLUSTER);
    let (namespace, (id, secret)) = (Namespace::new(), aws.new_key(&aws.moto));
    dev.ctl("install -d platform").success();
    let mut config = kubeconfig(&aws.cluster_url, "");
    config["users"][0]["user"] = json!({"exec": {
        "apiVersion": "client.authentication.k8s.io/v1beta1",
        "command": "aws",
        "args": ["--region", "us-east-1", "eks", "get-token", "--cluster-name", "demo"],
    }});
    dev.blueprint(&blueprint(&config_map(&config.to_string(), &namespace, "one")));
    [("PATH", "/nonexistent"), ("AWS_ACCESS_KEY_ID", &id), ("AWS_SECRET_ACCESS_KEY", &secret)]
        .into_iter()
        .for_each(|(name, value)| dev.set(name, value));
    dev.ctl("install -d shop").success();
    assert_eq!(namespace.names("configmaps"), ["settings"]);
}

#[test]
fn a_cluster_is_awaited_updated_in_place_and_its_failure_explained() {
    let (dev, aws) = with_nodes(CLUSTER);
    let state = |state: &'static str| Reply::Edited(Box::new(move |body| body.replace("ACTIVE", state)));
    let mut looks = 0;
    aws.rule(move |_| {
        looks += 1;
        state(if looks < 6 { "CREATING" } else { "FAILED" })
    });
    dev.ctl("install").status(1).says("EKS cluster demo is CREATING").says("EKS cluster demo is FAILED");
    assert_eq!(dev.plan(""), ["cluster replace"]);
    aws.lift();
    dev.ctl("install").success();
    assert_eq!(dev.runtime_properties("cluster")["resource"]["version"], "1.33");

    dev.edit("blueprint.yaml", "name: demo,", "name: demo, tags: { team: shop },");
    dev.ctl("install").success();
    assert_eq!(aws.moto.eks("/clusters/demo")["cluster"]["tags"]["team"], "shop");
    dev.edit("blueprint.yaml", "1.33", "1.34");
    assert_eq!(dev.plan(""), ["cluster update"]);
}
