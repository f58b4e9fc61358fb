//! `refresh_and_store_token`, and clusters that deployments share.

use serde_json::json;

use super::proxy::{Proxy, Reply, refusal};
use super::*;
use crate::support::cluster::kubeconfig;
use crate::support::lab;

const REFRESH: &str = "run-workflow refresh_and_store_token";

#[track_caller]
fn assert_authenticates_as(dev: &Dev, token: &str, account: &str) {
    dev.write("../as-account", kubeconfig(&lab("LAB_KUBE_SERVER"), token).to_string());
    let asked = ["--kubeconfig", "../as-account", "auth", "whoami", "-o", "jsonpath={.status.userInfo.username}"];
    let user = dev.program("kubectl").args(asked).output().unwrap().stdout;
    assert_eq!(String::from_utf8(user).unwrap(), format!("system:serviceaccount:{}:{account}", dev.ns.name));
}

/// Installs the example as `edit` leaves it, revokes the credential that it used, and runs the workflow with a new one.
fn refreshed(edit: impl FnOnce(&Dev)) -> (Dev, Proxy, Value) {
    let mut dev = Dev::new();
    let proxy = Proxy::before(&mut dev);
    dev.copy("blueprints/service-account-token", "");
    edit(&dev);
    dev.ctl(&dev.expand("install -i namespace=$NS -i account=app")).success();
    let (token, uid) = (dev.secret("kubernetes_token"), dev.field("secret/app-token", "/metadata/uid"));

    proxy.rule(|seen| if seen.token == "second-credential" { Reply::Forward } else { refusal(401, "Unauthorized") });
    dev.ctl("run-workflow check_status").status(1).says("401");
    proxy.issue(&dev, "second-credential");
    dev.ctl(REFRESH).success().says("the token is unchanged").never_says(&token).never_says("second-credential");
    assert!(dev.secret("kubernetes_config").contains("second-credential"));
    assert_authenticates_as(&dev, &dev.secret("kubernetes_token"), "app");
    dev.ctl("plan --check").success();
    dev.ctl("logs").success().never_says(&token);
    dev.ctl("instances --json").success().never_says(&token).never_says("second-credential");
    dev.assert_not_stored(&token);
    (dev, proxy, uid)
}

#[test]
fn the_workflow_takes_up_a_new_credential_and_says_truly_whether_the_token_changed() {
    let (dev, proxy, uid) = refreshed(|_| {});
    assert_ne!(dev.field("secret/app-token", "/metadata/uid"), uid);

    proxy.requests();
    dev.ctl(&format!("{REFRESH} -p store_token_and_kubeconfig_id=store")).status(1).says("no node or instance `store`");
    assert_eq!(proxy.requests(), NONE);

    dev.ns.kubectl(&["delete", "serviceaccount", "app"]);
    crate::support::eventually("the account's token goes with it", || dev.ns.names("secret").is_empty());
    dev.ctl(REFRESH).success().says("the token has changed");
    let second = dev.secret("kubernetes_token");
    assert_authenticates_as(&dev, &second, "app");

    dev.ctl("install --replace new_service_account").success();
    assert_ne!(dev.secret("kubernetes_token"), second);
    dev.ctl("uninstall").success();
    assert_eq!(dev.ns.names("sa,secret"), NONE);
}

#[test]
fn a_blueprint_that_expects_its_account_to_come_with_a_secret_is_given_one() {
    let (dev, _proxy, _) = refreshed(|dev| {
        let text = dev.read("blueprint.yaml");
        let (start, end) = (text.find("  secret:").unwrap(), text.find("  store_token_and_kubeconfig:").unwrap());
        let methods = ["create", "read", "replace", "delete"].map(|verb| {
            format!("{}: {{api: CoreV1Api, method: {verb}_namespaced_secret}}", verb.replace("replace", "update"))
        });
        let older = format!(
            "  secret:
    type: cloudify.kubernetes.resources.CustomBlueprintDefinedResource
    properties:
      client_config: {{configuration: *configuration}}
      options: *options
      api_mapping: {{{}}}
      definition: {{kind: Secret, metadata: {{name: {{get_attribute: [new_service_account, kubernetes, secrets, 0, name]}}}}}}
    interfaces: {{$LIFECYCLE: {{delete: {{}}}}}}
    relationships: [{{$AFTER: new_service_account}}]\n",
            methods.join(", ")
        );
        dev.write("blueprint.yaml", [&text[..start], &dev.expand(&older), &text[end..]].concat());
    });
    dev.ctl("uninstall").success();
    assert_eq!(dev.ns.names("sa,secret"), NONE);
}

#[test]
fn a_shared_cluster_gives_its_consumers_a_token_of_their_own() {
    let mut dev = Dev::new();
    let _binding = Global(dev.expand("clusterrolebinding/ctl-environment-$NS"));
    dev.copy("blueprints/local-cluster", "local-cluster");
    dev.ctl(&dev.expand("install local-cluster -i namespace=$NS")).success();
    let published = dev.ctl("capabilities -d local-cluster --json --show-secrets").success().json();
    assert_eq!(published["kubernetes_cluster_host"], lab("LAB_KUBE_SERVER"));
    assert_eq!(published["ssl_ca_cert"], std::fs::read_to_string(lab("LAB_KUBE_CA")).unwrap());
    assert_authenticates_as(&dev, published["token"].as_str().unwrap(), "ctl-environment");

    dev.unset("KUBECONFIG");
    let properties = "resource_config: {deployment: {id: local-cluster}}, \
                      client_config: {configuration: {get_capability: [local-cluster, connection_details]}}";
    let connected =
        "relationships: [{type: cloudify.relationships.kubernetes.connected_to_shared_cluster, target: Our_cluster}]";
    dev.nodes(
        &(node("Our_cluster", "SharedCluster", properties, "")
            + &node("a", "ConfigMap", "definition: {metadata: {name: a}}", connected)),
    );
    dev.converge(&["Our_cluster create", "a create"]);
    let stored = dev.runtime_properties("Our_cluster -d app");
    let account = stored["service_account_response"]["metadata"]["name"].as_str().unwrap();
    let binding = Global(format!("clusterrolebinding/{account}"));
    assert!(account.starts_with("our-cluster-"), "{account}");
    assert_eq!((&stored["k8s-ip"], &stored["k8s-cacert"]), (&json!(lab("LAB_KUBE_SERVER")), &published["ssl_ca_cert"]));
    assert_authenticates_as(&dev, stored["k8s-service-account-token"].as_str().unwrap(), account);
    assert_eq!(dev.ns.names("cm"), ["a"]);
    for workflow in ["check_status", "pull", "restart"] {
        dev.ctl(&format!("run-workflow {workflow} -d app")).success();
    }

    dev.ctl("uninstall -d app").success();
    assert_eq!(dev.ns.get(&binding.0), None);
    use_own_kubeconfig(&mut dev);
    dev.ctl("uninstall -d local-cluster").success();
    assert_eq!(dev.ns.names("cm,sa,secret"), NONE);
}

#[test]
fn a_shared_cluster_has_a_managed_clusters_deployment_renew_its_kubeconfig() {
    let dev = Dev::new();
    dev.copy("blueprints/service-account-token/scripts", "owner");
    dev.write("owner/renew.py", dev.read("owner/read-kubeconfig.py") + "print('renewed')\n");
    let owner = "
        tosca_definitions_version: cloudify_dsl_1_5
        imports: [cloudify/types/types.yaml]
        node_types:
          cloudify.nodes.azure.compute.ManagedCluster: {derived_from: cloudify.nodes.Root}
        node_templates:
          cluster: {type: cloudify.nodes.azure.compute.ManagedCluster, interfaces: {$LIFECYCLE: {poststart: renew.py}}}
        capabilities:
          config: {value: {file_content: {get_attribute: [cluster, kubeconf]}}}";
    dev.manifest("owner/blueprint.yaml", owner);
    dev.ctl("install owner").success();
    let properties =
        "resource_config: {deployment: {id: owner}}, client_config: {configuration: {get_capability: [owner, config]}}";
    dev.nodes(&node("shared", "SharedCluster", properties, ""));
    dev.ctl("install").success().says("renewed");
    dev.ctl("uninstall -d app").success().says("renewed");
    assert_eq!(dev.ns.names("sa,secret"), NONE);
}
