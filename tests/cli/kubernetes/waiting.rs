//! Waits say what they are for, and end when that happens.

use serde_json::json;

use super::proxy::{Proxy, Reply, refusal};
use super::*;
use crate::support::eventually;

const BALANCED: &str = "definition: {metadata: {name: front}, spec: {type: LoadBalancer, ports: [{port: 80}]}}";
const ADDRESS: &str = "\noutputs:
      address: {value: {get_attribute: [front, kubernetes, status, load_balancer, ingress, 0, ip]}}";

fn give_address(dev: &Dev, object: &str) {
    dev.ns.set_status(object, json!({"loadBalancer": {"ingress": [{"ip": "127.0.0.9"}]}}));
}

#[test]
fn workloads_are_waited_for_until_their_pods_are_ready() {
    let pod = format!("definition: {{metadata: {{name: lone}}, spec: {{{UNSCHEDULED}}}}}");
    let legacy = workload("legacy", 1).replace("{matchLabels: {app: legacy}}", "{app: legacy}");
    let dev = Dev::with_nodes(
        &[
            node("web", "Deployment", &workload("web", 2), ""),
            node("set", "ReplicaSet", &workload("set", 1), ""),
            node("legacy", "ReplicationController", &legacy, ""),
            node("db", "StatefulSet", &format!("validate_resource_status: true, {}", workload("db", 1)), ""),
            node("lone", "Pod", &pod, ""),
        ]
        .concat(),
    );
    let mut install = dev.spawn("install");
    install.wait_for("/web: 0/2 ready; pod web-", 1);
    install.wait_for("/lone: its phase is Pending; pod lone is Unschedulable", 1);
    for name in ["set", "legacy", "db"] {
        install.wait_for(&format!("/{name}: 0/1 ready"), 1);
    }
    eventually("there are six pods", || dev.ns.names("pods").len() == 6);
    dev.ns.mark_pods_ready();
    install.wait().success();
    assert_eq!(dev.runtime_properties("web")["kubernetes"]["status"]["ready_replicas"], 2);
    dev.ctl("run-workflow check_status").success();
    dev.ctl("uninstall").success();
    eventually("no pod is orphaned", || dev.ns.names("pods").is_empty());
}

#[test]
fn an_address_is_waited_for_unless_the_user_says_not_to() {
    let rules = "spec: {defaultBackend: {service: {name: front, port: {number: 80}}}}";
    let ingress = format!("validate_resource_status: true, definition: {{metadata: {{name: door}}, {rules}}}");
    let dev = Dev::with_nodes(
        &[node("front", "Service", BALANCED, ""), node("door", "Ingress", &ingress, ""), ADDRESS.into()].concat(),
    );
    dev.ctl("install --no-wait-address").success();
    dev.ctl("run-workflow check_status").status(1).says("it has no external address");
    dev.ctl("uninstall").success();

    let mut install = dev.spawn("install");
    install.wait_for("`--no-wait-address` skips this wait", 2);
    give_address(&dev, "service/front");
    give_address(&dev, "ingress/door");
    install.wait().success();
    assert_eq!(dev.ctl("outputs address").success().stdout.trim(), "127.0.0.9");
}

#[test]
fn a_credential_that_may_not_list_or_watch_reads_each_object() {
    let mut dev = Dev::with_nodes(&(node("front", "Service", BALANCED, "") + ADDRESS));
    let proxy = Proxy::before(&mut dev);
    proxy.rule(|seen| if seen.line.contains("/services?") { refusal(403, "may not list") } else { Reply::Forward });
    let install = dev.spawn("install");
    proxy.wait_for("GET", "/services/front");
    give_address(&dev, "service/front");
    install.wait().success().says("127.0.0.9");
    dev.ctl("plan --check").success();
}

#[test]
fn a_failed_pod_fails_the_install_and_the_next_one_starts_a_new_pod() {
    let dev = Dev::with_nodes(&node(
        "lone",
        "Pod",
        &format!("definition: {{metadata: {{name: lone}}, spec: {{{UNSCHEDULED}}}}}"),
        "",
    ));
    let mut install = dev.spawn("install");
    install.wait_for("its phase is Pending", 1);
    dev.ns.set_status("pod/lone", json!({"phase": "Failed", "reason": "Evicted"}));
    install.wait().status(1).says("/lone failed: its phase is Failed Evicted");

    let mut install = dev.spawn("install");
    install.wait_for("its phase is Pending", 1);
    dev.ns.mark_pods_ready();
    install.wait().success();
}

#[test]
fn a_long_wait_quotes_the_event_that_explains_it() {
    let orphan = workload("db", 1).replace("nodeSelector", "serviceAccountName: absent, nodeSelector");
    let dev = Dev::with_nodes(&node("db", "StatefulSet", &format!("validate_resource_status: true, {orphan}"), ""));
    dev.spawn("install").wait_for("0/1 ready (FailedCreate: ", 1);
}

#[test]
fn a_stuck_delete_names_the_finalizers_and_leaves_them_alone() {
    let options = "grace_period_seconds: 7, propagation_policy: Background, namespace:";
    let mut dev = Dev::with_nodes(&config_map("a", "1", ""));
    dev.edit("blueprint.yaml", "namespace:", options);
    let proxy = Proxy::before(&mut dev);
    dev.ctl("install").success();
    dev.patch("cm/a", json!({"metadata": {"finalizers": ["lab.example/hold"]}}));
    proxy.rule(|seen| match seen.line.starts_with("DELETE") && seen.body["gracePeriodSeconds"] != 7 {
        true => refusal(400, "the options were not sent"),
        false => Reply::Forward,
    });
    let mut uninstall = dev.spawn("uninstall");
    uninstall.wait_for("/a to go: its finalizers are `lab.example/hold`", 1);
    uninstall.kill();

    // An install that meets the dying object waits for it, and makes a new one.
    let mut install = dev.spawn("install");
    install.wait_for("lab.example/hold", 1);
    dev.patch("cm/a", json!({"metadata": {"finalizers": null}}));
    install.wait().success();
    assert_eq!(dev.field("cm/a", "/metadata/deletionTimestamp"), json!(null));
}

#[test]
fn a_crash_loop_fails_the_install_and_an_old_pod_that_blocks_its_mending_is_named() {
    let dev = Dev::with_nodes(&node(
        "db",
        "StatefulSet",
        &format!("validate_resource_status: true, {}", workload("db", 1)),
        "",
    ));
    let state = json!({"waiting": {"reason": "CrashLoopBackOff"}});
    let container =
        json!({"name": "main", "image": "i", "imageID": "", "ready": false, "restartCount": 4, "state": state});
    let mut install = dev.spawn("install");
    install.wait_for("pod db-0 is Unschedulable", 1);
    dev.ns.set_status("pod/db-0", json!({"phase": "Running", "containerStatuses": [container]}));
    install.wait().status(1).says("cannot run the container main: CrashLoopBackOff").never_says("old revision");
    dev.edit("blueprint.yaml", "none:1", "none:2");
    dev.ctl("install").status(1).says("it is of an old revision");
}
