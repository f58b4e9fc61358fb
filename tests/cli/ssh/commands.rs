//! `run_commands`.

use serde_json::json;

use super::host::{AWKWARD, Host, Relay, node, port};
use crate::support::eventually;

#[test]
fn commands_run_in_order_on_a_terminal_and_stop_at_the_first_failure() {
    let host = Host::new();
    host.stand_in_for_sudo();
    let commands = json!([
        "printf %s \"$text\" >~/text; local=1",
        "[[ -t 0 && -t 1 ]] && echo \"it's $SUDO_USER ${local-alone}\" >>$TRACE",
        "echo out$((1 + 1)); exit 3",
        "echo unreachable >>$TRACE",
    ]);
    let inputs = json!({"commands": commands, "use_sudo": true, "fabric_env": {"shell_env": {"text": AWKWARD}}});
    host.creates_by("run_commands", inputs);
    host.ctl("install").status(1).says("out2").says("; exit 3` on centos@127.0.0.1").says("exited with status 3");
    assert_eq!(host.remote_text("home/text"), AWKWARD);
    assert_eq!(host.trace(), ["it's centos alone"]);
    assert!(host.is_clean());
}

#[test]
fn a_removal_logs_in_at_todays_address_and_deletes_what_was_made() {
    let host = Host::new();
    let of_vm = |name: &str| json!({"get_attribute": ["vm", name]});
    let inputs =
        json!({"commands": [{"concat": ["echo ", of_vm("disk"), " >>$TRACE"]}], "fabric_env": {"port": of_vm("port")}});
    let step = host.operation("run_commands", inputs);
    let mut app = node(json!({"create": step, "delete": step}));
    app["relationships"] = json!([{"type": "cloudify.relationships.depends_on", "target": "vm"}]);
    let (old, new) = (Relay::to(port()), Relay::to(port()));
    let create = json!({"implementation": "vm.sh", "inputs": {"disk": "old", "port": old.port}});
    host.nodes(json!({"vm": node(json!({"create": create})), "app": app}));
    host.write("vm.sh", "ctx instance runtime-properties port $port; ctx instance runtime-properties disk $disk");
    host.ctl("install").success();
    host.execute(&["vm"], "cloudify.interfaces.lifecycle.create", json!({"disk": "new", "port": new.port})).success();
    host.ctl("uninstall").success();
    assert_eq!(host.trace(), ["old", "old"]);
    assert_eq!([old.connections(), new.connections()], [1, 1]);
}

#[test]
fn warn_only_goes_on_and_hidden_commands_stay_hidden() {
    let host = Host::new();
    let commands = json!(["echo quietly; false", "echo next >>$TRACE"]);
    let inputs = json!({"commands": commands, "hide_output": ["everything"], "fabric_env": {"warn_only": true}});
    host.creates_by("run_commands", inputs);
    host.ctl("install").success().says("`command 1 of 2` on").says("exited with status 1").never_says("quietly");
    assert_eq!(host.trace(), ["next"]);
}

#[test]
fn a_background_command_survives_the_end_of_its_terminal() {
    let host = Host::new();
    let daemon = "(until [ -e ~/go ] || [ ! -d ~ ]; do sleep 0.1; done; touch ~/alive) &";
    host.creates_by("run_commands", json!({"commands": [daemon]}));
    host.ctl("install").success();
    host.write("../host/home/go", "");
    eventually("the daemon answers", || host.remote("home/alive").exists());
}

#[test]
fn sudo_gets_its_password_on_standard_input() {
    let host = Host::new();
    host.stand_in(
        "sudo",
        r#"[ "$1" = -S ] || { echo "sudo: a password is required" >&2; exit 1; }
           read -r given && [ "$given" = "it's secret" ] && shift 5 && exec "$@""#,
    );
    host.creates_by("run_commands", json!({"commands": ["echo ran >>$TRACE"], "use_sudo": true}));
    host.ctl("install").status(1).says("a password is required");
    let login = json!({"sudo_password": "it's secret"});
    host.creates_by("run_commands", json!({"commands": ["echo ran >>$TRACE"], "use_sudo": true, "fabric_env": login}));
    host.ctl("install").success();
    assert_eq!(host.trace(), ["ran"]);
}
