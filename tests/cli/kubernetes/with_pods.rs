//! What needs a kubelet.

use super::*;
use crate::support::lab;

#[test]
fn the_example_installs_rolls_out_an_edit_and_uninstalls() {
    let dev = Dev::within(Namespace::unmade());
    dev.copy("blueprints/kubernetes", "");
    dev.ctl(&format!("install -i namespace={} -i replicas=1 -i image={}", dev.ns.name, lab("LAB_IMAGE"))).success();
    assert_eq!(dev.ctl("outputs --json").success().json()["cluster_ip"], dev.field("service/web", "/spec/clusterIP"));
    dev.ctl("install -i greeting=Edited").success().says("2 updated, 1 unchanged");
    assert_eq!(dev.field("deploy/web", "/status/observedGeneration"), 2);
    assert_eq!(dev.field("deploy/web", "/status/readyReplicas"), 1);
    dev.ctl("plan --check").success();
    dev.ctl("uninstall").success();
    assert_eq!(dev.ns.get(&dev.expand("namespace/$NS")), None);
}

fn running(name: &str, image: &str, script: &str) -> String {
    let container = format!("containers: [{{name: main, image: '{image}', command: [sh, -c, '{script}'], {PROBE}}}]");
    node(name, "Deployment", &workload(name, 1).replace(UNSCHEDULED, &container), "")
}

/// On the loopback of the lab's node, where nothing listens.
const ABSENT: &str = "127.0.0.1:1/absent:1";
const PROBE: &str = "readinessProbe: {exec: {command: [test, -e, /tmp/up]}, periodSeconds: 1}";
const SERVE: &str = "trap exit TERM; touch /tmp/up; sleep 1000 & wait";

#[test]
fn a_bad_image_and_a_crash_fail_with_the_pods_own_account_and_an_edit_mends_them() {
    let image = lab("LAB_IMAGE");
    let dev = Dev::with_nodes(&(running("pull", ABSENT, SERVE) + &running("crash", &image, "echo last words; exit 3")));
    dev.ctl("install")
        .status(1)
        .says(&format!("cannot get the image {ABSENT}"))
        .says("event: Failed")
        .says("exited with status 3")
        .says("main | last words");
    dev.nodes(&(running("pull", &image, SERVE) + &running("crash", &image, SERVE)));
    dev.ctl("install").success();
}

#[test]
fn a_container_with_no_probe_is_ready_only_once_it_has_run_for_a_moment() {
    let dev = Dev::with_nodes(&running("plain", &lab("LAB_IMAGE"), SERVE).replace(PROBE, ""));
    dev.ctl("install").success();
    let returned = jiff::Timestamp::now();
    let path = "jsonpath={.items[0].status.containerStatuses[0].state.running.startedAt}";
    let started: jiff::Timestamp = dev.ns.kubectl(&["get", "pods", "-o", path]).parse().unwrap();
    assert!(returned.duration_since(started).as_secs() >= 3);
}

#[test]
fn a_job_is_waited_for_and_a_failed_one_shows_its_log() {
    let dev = Dev::with_nodes(&node("job", "FileDefinedResource", "file: {resource_path: job.yaml}", ""));
    let container = format!("{{name: main, image: '{}', command: [sh, -c, 'echo no luck; exit 4']}}", lab("LAB_IMAGE"));
    let spec = format!("{{backoffLimit: 0, template: {{spec: {{restartPolicy: Never, containers: [{container}]}}}}}}");
    dev.write("job.yaml", format!("{{apiVersion: batch/v1, kind: Job, metadata: {{name: once}}, spec: {spec}}}"));
    dev.ctl("install").status(1).says("BackoffLimitExceeded").says("main | no luck");
    dev.edit("job.yaml", "exit 4", "exit 0");
    dev.ctl("install").success();
    assert_eq!(dev.field("job/once", "/status/succeeded"), 1);
    dev.ns.kubectl(&["delete", "job", "once"]);
    dev.ctl("plan --check").success();
}

#[test]
fn a_container_that_crashes_until_what_it_needs_is_up_is_shown_at_once_and_waited_for() {
    let script =
        format!("echo >>/tries/n; [ $(wc -l </tries/n) -gt 2 ] || {{ echo no database yet; exit 1; }}; {SERVE}");
    let mounted = "volumes: [{name: t, emptyDir: {}}], containers: [{volumeMounts: [{name: t, mountPath: /tries}], ";
    let dev = Dev::with_nodes(&running("web", &lab("LAB_IMAGE"), &script).replace("containers: [{", mounted));
    dev.ctl("install").success().says("main | no database yet");
}

#[test]
fn a_job_that_deletes_itself_counts_only_if_it_was_seen_to_complete() {
    let mut dev = Dev::with_nodes(&node("job", "FileDefinedResource", "file: {resource_path: job.yaml}", ""));
    let container = format!("{{name: main, image: '{}', command: [sh, -c, 'exit 3']}}", lab("LAB_IMAGE"));
    let template = format!("{{spec: {{restartPolicy: Never, containers: [{container}]}}}}");
    let spec = format!("{{backoffLimit: 0, ttlSecondsAfterFinished: 0, template: {template}}}");
    dev.write("job.yaml", format!("{{apiVersion: batch/v1, kind: Job, metadata: {{name: once}}, spec: {spec}}}"));
    let proxy = super::proxy::Proxy::before(&mut dev);
    let may_not_watch = |seen: &super::proxy::Seen| match seen.line.contains("watch=true") {
        true => super::proxy::refusal(403, "no watching"),
        false => super::proxy::Reply::Forward,
    };
    proxy.rule(may_not_watch);
    dev.ctl("install").status(1).says("BackoffLimitExceeded");
    dev.edit("job.yaml", "exit 3", "exit 0");
    dev.ctl("install").success();
    crate::support::eventually("the Job has gone", || dev.ns.get("job/once").is_none());
    dev.ctl("plan --check").success();
    dev.ctl("run-workflow check_status").success();
}
