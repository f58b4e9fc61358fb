//! Each way of failing has its own message, leaves nothing on the host, and can be resumed.

use rustix::process::Signal;
use serde_json::json;

use super::host::{Host, Relay, node, port, strict_port};
use crate::support::{eventually, is_alive};

/// The first time, it starts a child and waits. It traces how it ends.
const STUCK_ONCE: &str = r#"
    [ ! -e ~/child ] || { echo finished >>"$TRACE"; exit; }
    trap 'echo cleaning up; echo terminated >>"$TRACE"; exit 1' TERM
    sleep 600 & echo $! >~/child
    echo "waiting $((1 + 1))"
    wait"#;

fn assert_stopped_and_resumed(host: &Host) {
    eventually("the host has cleaned up", || host.is_clean());
    assert!(!is_alive(host.remote_text("home/child")));
    host.ctl("install").success().says("1 resumed");
    assert_eq!(host.trace(), ["terminated", "finished"]);
}

#[test]
fn a_dropped_connection_stops_the_script_and_the_next_run_resumes() {
    let (host, relay) = (Host::new(), Relay::to(port()));
    host.creates_by_script("slow.sh", STUCK_ONCE, json!({"fabric_env": {"port": relay.port}}));
    let mut install = host.spawn("install");
    install.wait_for("waiting 2", 1);
    relay.cut();
    install.wait().status(1).says("the connection was lost while running `slow.sh` on centos@127.0.0.1");
    assert_stopped_and_resumed(&host);
}

#[test]
fn killing_ctl_stops_the_script() {
    let host = Host::new();
    host.stand_in_for_sudo();
    host.creates_by_script("slow.sh", STUCK_ONCE, json!({"use_sudo": true}));
    let mut install = host.spawn("install");
    install.wait_for("waiting 2", 1);
    install.kill();
    assert_stopped_and_resumed(&host);
}

#[test]
fn a_second_interrupt_stops_the_script() {
    let host = Host::new();
    host.creates_by_script("slow.sh", STUCK_ONCE, json!({}));
    let mut install = host.spawn("install");
    install.wait_for("waiting 2", 1);
    install.signal(Signal::INT);
    install.wait_for("Interrupted", 1);
    install.signal(Signal::INT);
    install.wait().status(130);
    assert_stopped_and_resumed(&host);
}

#[test]
fn a_command_that_floods_its_output_still_times_out() {
    let host = Host::new();
    let inputs = json!({"commands": ["yes"], "hide_output": ["stdout"], "fabric_env": {"command_timeout": 1}});
    host.creates_by("run_commands", inputs);
    host.ctl("install").status(1).says("`yes` on centos@127.0.0.1").says("timed out after 1s");
    eventually("the host has cleaned up", || host.is_clean());
}

#[test]
fn a_closed_port_is_waited_for_and_named_at_the_deadline() {
    let (host, mut relay) = (Host::new(), Relay::closed());
    host.creates_by("run_commands", json!({"commands": ["true"], "fabric_env": {"port": relay.port}}));
    let reason = format!("waiting for centos@127.0.0.1:{}: the port is closed", relay.port);
    host.ctl("install --timeout 3").status(1).says(&format!("timed out after 3s: {reason}"));

    let mut install = host.spawn("install");
    install.wait_for(&reason, 1);
    relay.lead_to(port());
    install.wait().success();
}

#[test]
fn a_wrong_key_is_named_and_the_next_run_resumes_with_the_right_one() {
    let mut host = Host::new();
    let run = |command| host.operation("run_commands", json!({"commands": [format!("echo {command} >>$TRACE")]}));
    host.nodes(json!({"web": node(json!({"create": run("create"), "delete": run("delete")}))}));
    let (right, wrong) = (host.key(), std::fs::read_to_string(host.make_key("wrong", "")).unwrap());
    let refusal = format!("failed: authentication failed: centos@127.0.0.1:{} refused the key SHA256:", port());

    host.set("CTL_SECRET_ssh_key", &wrong);
    host.ctl("install").status(1).says("as it may be booting").says(&refusal);
    host.set("CTL_SECRET_ssh_key", &right);
    host.ctl("install").success();

    // A key is not part of what was installed, and a host that has booted is not waited for.
    host.set("CTL_SECRET_ssh_key", &wrong);
    assert_eq!(host.plan(""), [""; 0]);
    host.ctl("uninstall").status(1).says(&refusal).never_says("booting");
    host.set("CTL_SECRET_ssh_key", &right);
    host.ctl("uninstall").success();
    assert_eq!(host.trace(), ["create", "delete"]);
}

#[test]
fn a_changed_host_key_is_refused_until_it_is_back_or_the_user_vouches_for_it() {
    let (mut host, mut relay) = (Host::new(), Relay::to(port()));
    let run =
        |command| host.operation("run_commands", json!({"commands": [command], "fabric_env": {"port": relay.port}}));
    let lifecycle = json!({"create": run("true"), "start": run("rm ~/ready"), "delete": run("echo delete >>$TRACE")});
    host.nodes(json!({"web": node(lifecycle)}));
    host.ctl("install").status(1).says("`rm ~/ready` on centos@127.0.0.1").says("exited with status 1");
    host.write("../host/home/ready", "");

    relay.lead_to(strict_port());
    let changed = format!("the host key of 127.0.0.1:{} has changed", relay.port);
    host.ctl("install").status(1).says(&changed);
    assert!(host.remote("home/ready").exists());
    relay.lead_to(port());
    host.ctl("install").success();

    relay.lead_to(strict_port());
    host.set("CTL_TRUST_HOST_KEY", "SHA256:another");
    let refusal = host.ctl("uninstall").status(1).says(&changed).stderr;
    let fingerprint = refusal.split_once("CTL_TRUST_HOST_KEY=").unwrap().1.split_whitespace().next().unwrap();
    host.set("CTL_TRUST_HOST_KEY", fingerprint);
    host.ctl("uninstall").success();
    assert_eq!(host.trace(), ["delete"]);
}

#[test]
fn a_machine_that_the_deployment_replaced_may_have_a_new_host_key() {
    let (host, mut relay) = (Host::new(), Relay::to(port()));
    host.file("make-vm.sh", "true");
    let mut vm = node(json!({"create": "make-vm.sh"}));
    vm["type"] = "cloudify.nodes.Compute".into();
    let create = host.operation("run_commands", json!({"commands": ["true"], "fabric_env": {"port": relay.port}}));
    let mut web = node(json!({"create": create}));
    web["relationships"] = json!([{"type": "cloudify.relationships.contained_in", "target": "vm"}]);
    host.nodes(json!({"vm": vm, "web": web}));
    host.ctl("install").success();

    relay.lead_to(strict_port());
    host.ctl("run-workflow execute_operation -p operation=create -p node_ids=[web]").status(1).says("has changed");
    host.ctl("install --replace vm --yes").success().says("2 replaced");
}

#[test]
fn a_create_that_never_reached_its_host_resumes_at_the_corrected_address() {
    let (host, closed) = (Host::new(), Relay::closed());
    let at = |port: u16| {
        let inputs = |word| json!({"commands": [format!("echo {word} >>$TRACE")], "fabric_env": {"port": port}});
        let run = |word| host.operation("run_commands", inputs(word));
        host.nodes(json!({"web": node(json!({"create": run("create"), "delete": run("delete")}))}));
    };
    at(closed.port);
    host.ctl("install --timeout 1").status(1).says("the port is closed");
    at(port());
    host.ctl("install").success();
    assert_eq!(host.trace(), ["create"]);
}
