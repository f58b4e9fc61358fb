//! Scripts that Cloudify would give to the agent on a Compute host.

use serde_json::{Value, json};

use super::host::{AWKWARD, Host, Relay, node, port};
use crate::support::lab;

const WHERE: &str =
    r#"echo "$(ctx operation name | grep -o '[a-z]*$') ${SSH_CONNECTION:+remote}$flag$site" >>"$TRACE""#;

fn vm(agent_config: Value, lifecycle: Value) -> Value {
    let mut vm = node(lifecycle);
    vm["type"] = "cloudify.nodes.Compute".into();
    vm["properties"] = json!({"agent_config": agent_config});
    vm
}

fn on_vm(lifecycle: Value) -> Value {
    let mut web = node(lifecycle);
    web["relationships"] = json!([{"type": "cloudify.relationships.contained_in", "target": "vm"}]);
    web
}

#[test]
fn scripts_on_a_host_run_there_once_it_exists() {
    let host = Host::new();
    host.provide("python", lab("LAB_PYTHON2"));
    host.file("where.sh", WHERE);
    host.file("make-vm.sh", &format!("ctx instance runtime-properties ip 127.0.0.1; {WHERE}"));
    host.file(
        "learn.py",
        r#"
        import sys
        from cloudify import ctx
        from cloudify.state import ctx_parameters as inputs
        ctx.instance.runtime_properties["a.b"] = [sys.version_info[0], inputs.text, ctx.instance.host_ip]"#,
    );
    let agent = json!({"install_method": "remote", "user": "centos", "port": port(), "key": host.outside("key"), "env": {"site": "!"}});
    let lifecycle = json!({
        "create": {"implementation": "where.sh", "inputs": {"flag": true}},
        "configure": {"implementation": "learn.py", "inputs": {"text": AWKWARD}},
        "start": {"implementation": "where.sh", "executor": "central_deployment_agent"},
        "stop": format!("true\n{WHERE}"),
    });
    let machine = vm(agent, json!({"create": "make-vm.sh", "poststart": "where.sh", "delete": "where.sh"}));
    host.nodes(json!({"vm": machine, "web": on_vm(lifecycle)}));
    host.ctl("install").success();
    assert_eq!(host.runtime_properties("web"), json!({"a.b": [2, AWKWARD, "127.0.0.1"]}));
    host.ctl("uninstall").success();
    assert_eq!(
        host.trace(),
        ["create ", "poststart remote!", "create remotetrue!", "start ", "stop remote!", "delete "]
    );
    assert!(host.is_clean());
}

#[test]
fn nothing_connects_unless_a_script_has_to_run_there() {
    let (host, relay) = (Host::new(), Relay::to(port()));
    host.file("where.sh", "echo ${SSH_CONNECTION:+remote}. >>$TRACE");
    let install = |id: &str, method: &str, lifecycle: Value| {
        let agent =
            json!({"install_method": method, "user": "centos", "port": relay.port, "key": {"get_secret": "ssh_key"}});
        let mut machine = vm(agent, json!({}));
        machine["properties"]["ip"] = "127.0.0.1".into();
        host.nodes(json!({"vm": machine, "web": on_vm(lifecycle)}));
        host.ctl(&format!("install -d {id}")).success();
    };
    install("idle", "remote", json!({"delete": "where.sh"}));
    install("agentless", "none", json!({"create": "where.sh"}));
    assert_eq!(relay.connections(), 0);
    install("busy", "init_script", json!({"create": "where.sh"}));
    assert_eq!(host.trace(), [".", "remote."]);
}

#[test]
fn a_host_that_cannot_take_scripts_is_named() {
    let host = Host::new();
    host.file("where.sh", WHERE);
    let mut machine = vm(json!({"install_method": "remote"}), json!({}));
    host.nodes(json!({"vm": machine, "web": on_vm(json!({"create": "where.sh"}))}));
    host.ctl("install").status(1).says("meant for the host `vm`, which has no `ip`");
    machine["properties"]["os_family"] = "windows".into();
    host.nodes(json!({"vm": machine, "web": on_vm(json!({"create": "where.sh"}))}));
    host.ctl("install -d other").status(2).says("cannot run operations on the Windows host `vm`");
    assert_eq!(host.trace(), [""; 0]);
}
