//! The manifest is the truth for the fields that it sets. What others and controllers set is theirs.

use super::proxy::{Proxy, Reply, refusal};
use super::*;
use crate::support::eventually;

fn with_file(manifest: &str) -> Dev {
    let properties = "validate_resource_status: false, file: {resource_path: app.yaml}";
    let dev = Dev::with_nodes(&node("app", "FileDefinedResource", properties, ""));
    dev.write("app.yaml", manifest);
    dev
}

fn deployment(container: &str, more: &str) -> String {
    let pod = format!(
        "{{nodeSelector: {{fits: none}}, containers: [{{name: main, image: 'lab.invalid/a:1', {container}}}]}}"
    );
    let template = format!("{{metadata: {{labels: {{app: web}}}}, spec: {pod}}}");
    let spec = format!("{{replicas: 1, selector: {{matchLabels: {{app: web}}}}, template: {template}, {more}}}");
    format!("{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: web}}, spec: {spec}}}\n")
}

#[test]
fn an_adopted_object_loses_what_leaves_the_manifest_and_keeps_the_rest() {
    let dev = with_file("{apiVersion: v1, kind: ConfigMap, metadata: {name: auth}, data: {ours: a}}");
    dev.ns.kubectl(&["create", "configmap", "auth", "--from-literal=ours=a", "--from-literal=theirs=b"]);
    dev.ctl("install").success();
    dev.edit("app.yaml", ", data: {ours: a}", "");
    dev.ctl("plan").success().says("- data.ours");
    dev.converge(&["app update"]);
    assert_eq!(dev.field("cm/auth", "/data"), json!({"theirs": "b"}));
}

#[test]
fn so_does_one_that_has_moved_to_another_node() {
    let file = |name| node(name, "FileDefinedResource", &format!("file: {{resource_path: {name}.yaml}}"), "");
    let dev = Dev::with_nodes(&(file("one") + &file("two")));
    for (holder, data) in [("one", "a: x, b: x"), ("two", "a: x, b: x"), ("two", "a: x")] {
        let moving = format!("---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: moving}}, data: {{{data}}}}}");
        for name in ["one", "two"] {
            dev.write(
                format!("{name}.yaml"),
                config_map_document(name, "1") + if name == holder { &moving } else { "" },
            );
        }
        dev.ctl("install").success();
    }
    assert_eq!(dev.field("cm/moving", "/data"), json!({"a": "x"}));
}

#[test]
fn of_two_items_with_one_key_the_last_wins() {
    let variables = "env: [{name: A, value: one}, {name: B, value: $(A)}, {name: A, value: $(A)-two}]";
    let dev = with_file(&deployment(
        &format!("{variables}, ports: [{{containerPort: 80, name: web}}, {{containerPort: 80}}]"),
        "",
    ));
    dev.converge(&["app create"]);
    let container = dev.field("deploy/web", "/spec/template/spec/containers/0");
    assert_eq!(container["env"], json!([{"name": "B", "value": "one"}, {"name": "A", "value": "one-two"}]));
    assert_eq!(container["ports"], json!([{"containerPort": 80, "name": "web", "protocol": "TCP"}]));
}

#[test]
fn an_autoscalers_count_stands_and_one_set_by_hand_is_taken_back_by_name() {
    let dev = with_file(&deployment("", ""));
    dev.ctl("install").success();
    dev.ns.kubectl(&["scale", "deploy/web", "--replicas=2"]);
    dev.converge(&["app update"]).says("`spec.replicas` of Deployment").says("which `kubectl` had set");

    dev.ns.kubectl(&["autoscale", "deploy/web", "--min=3", "--max=4"]);
    eventually("the autoscaler has acted", || dev.field("deploy/web", "/spec/replicas") == 3);
    dev.converge(&[]);
    dev.ctl("run-workflow check_drift").success();
    let generation = dev.field("deploy/web", "/metadata/generation").as_i64().unwrap();
    dev.edit("app.yaml", "a:1", "a:2");
    dev.converge(&["app update"]).never_says("overwrote");
    assert_eq!(dev.field("deploy/web", "/metadata/generation"), generation + 1);
    assert_eq!(dev.field("deploy/web", "/spec/replicas"), 3);
}

#[test]
fn a_quotas_conflict_and_a_webhook_that_restarts_are_waited_out_in_an_update_too() {
    let mut dev = Dev::with_nodes(&config_map("a", "1", ""));
    let proxy = Proxy::before(&mut dev);
    let faults = [
        (409, "Operation cannot be fulfilled on resourcequotas \"all\": the object has been modified"),
        (403, "status unknown for quota: all"),
        (500, "Internal error occurred: failed calling webhook \"check\""),
    ];
    for (value, (code, message)) in faults.into_iter().enumerate() {
        // An update's plan gives up after six tries.
        let mut left = if code == 500 { 9 } else { 3 };
        proxy.rule(move |seen| {
            left -= i32::from(seen.line.starts_with("PATCH"));
            if seen.line.starts_with("PATCH") && left >= 0 { refusal(code, message) } else { Reply::Forward }
        });
        dev.nodes(&config_map("a", &value.to_string(), ""));
        dev.ctl("install").success().never_says("overwrote");
        assert_eq!(dev.field("cm/a", "/data/key"), value.to_string());
    }
}

#[test]
fn a_paused_deployment_and_a_dead_pod_hold_nothing_up() {
    let dev = with_file(&deployment("", "paused: true"));
    dev.edit("blueprint.yaml", "status: false", "status: true");
    dev.ctl("install").success();

    dev.edit("app.yaml", "paused: true", "");
    let mut install = dev.spawn("install");
    install.wait_for("is Unschedulable", 1);
    let dead = format!("pod/{}", dev.ns.names("pods")[0]);
    let state = json!({"terminated": {"exitCode": 137}});
    let container =
        json!({"name": "main", "image": "i", "imageID": "", "ready": false, "restartCount": 9, "state": state});
    dev.ns.set_status(&dead, json!({"phase": "Failed", "reason": "Evicted", "containerStatuses": [container]}));
    eventually("it has been replaced", || dev.ns.names("pods").len() == 2);
    let ready = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
    let successor = dev.ns.names("pods").into_iter().find(|name| !dead.ends_with(name)).unwrap();
    dev.ns.set_status(&format!("pod/{successor}"), ready);
    install.wait().success().never_says("137");
}

#[test]
fn a_job_that_is_deleted_before_it_ran_is_no_success() {
    let spec = format!("{{ttlSecondsAfterFinished: 0, template: {{spec: {{restartPolicy: Never, {UNSCHEDULED}}}}}}}");
    let dev = with_file(&format!("{{apiVersion: batch/v1, kind: Job, metadata: {{name: once}}, spec: {spec}}}"));
    dev.edit("blueprint.yaml", "status: false", "status: true");
    let mut install = dev.spawn("install");
    install.wait_for("waiting for Job", 1);
    dev.ns.kubectl(&["delete", "job", "once"]);
    install.wait().status(1).says("was deleted before it was seen to complete");
    assert_eq!(dev.plan(""), ["app create"]);
}

#[test]
fn checking_one_secret_reads_no_other() {
    let mut dev = with_file("{apiVersion: v1, kind: Secret, metadata: {name: own}, stringData: {a: b}}");
    let proxy = Proxy::before(&mut dev);
    dev.converge(&["app create"]);
    dev.ctl("uninstall").success();
    let mut requests = proxy.requests();
    requests.retain(|line| line.contains("/secrets"));
    assert!(!requests.is_empty() && requests.iter().all(|line| line.contains("own")), "{requests:?}");
}
