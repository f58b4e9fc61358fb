//! `ctl.nodes.Command`, and `exec` and `restart` on nodes that have no pods.

use serde_json::json;

use crate::ssh::host::{AWKWARD, Host, node, port};
use crate::support::Sandbox;

#[test]
fn a_command_runs_again_in_place_when_its_settings_sources_or_dependencies_change() {
    let project = Sandbox::with_blueprint(
        r#"
        - plugin:ctl
        inputs: {word: {default: "it's $HOME"}}
        node_templates:
          make:
            type: ctl.nodes.Command
            properties:
              run: echo "make $WORD $(cat src/a.c)" >>"$TRACE"
              undo: echo undo >>"$TRACE"
              env: {WORD: {get_input: word}}
              sources: ['src/*.c']
          check: {type: ctl.nodes.Command, properties: {run: 'echo check >>"$TRACE"; test ! -f broken', after_changes: true}, depends_on: [make]}
          once: {type: ctl.nodes.Command, properties: {run: 'echo once >>"$TRACE"'}, depends_on: [check]}"#,
    );
    let install = |options: &str| {
        project.ctl(&format!("install {options}")).success();
        project.trace()
    };
    project.write("src/a.c", "one");
    assert_eq!(install(""), ["make it's $HOME one", "check", "once"]);
    project.write("src/notes.txt", "no source");
    assert_eq!(install(""), [""; 0]);
    project.write("src/a.c", "two");
    assert_eq!(project.plan(""), ["check update", "make update"]);
    assert_eq!(install(""), ["make it's $HOME two", "check"]);

    project.write("broken", "");
    project.ctl("install -i word=new").status(1);
    assert_eq!(project.trace(), ["make new two", "check"]);
    std::fs::remove_file(project.path("broken")).unwrap();
    assert_eq!(install(""), ["check"]);
    project.ctl("uninstall").success();
    assert_eq!(project.trace(), ["undo"]);
}

#[test]
fn a_command_finds_ctl_and_the_state_that_it_was_given() {
    let project = Sandbox::with_blueprint(
        "- plugin:ctl\nnode_templates: {look: {type: ctl.nodes.Command, properties: {run: 'cd /; ctl status -d app'}}}",
    );
    project.ctl("install --state ../elsewhere").success().says("app: installing");
}

#[test]
fn restart_stops_and_starts_a_node_that_has_no_pods() {
    let say = "true\necho \"$(ctx node id) $(ctx operation name | grep -o '[a-z]*$')\" >>\"$TRACE\"";
    let service = node(json!({"start": say, "stop": say}));
    let project = Sandbox::with_blueprint(&format!("node_templates: {}", json!({"web": service, "other": service})));
    project.ctl("install").success();
    project.trace();
    project.ctl("restart web").success();
    assert_eq!(project.trace(), ["web stop", "web start"]);
    assert_eq!(project.plan(""), [""; 0]);
    project.ctl("exec web -- true").status(2).says("is on no host");
}

#[test]
fn exec_goes_over_ssh_for_a_node_on_a_host() {
    let host = Host::new();
    let agent = json!({"install_method": "remote", "user": "centos", "port": port(), "key": host.outside("key")});
    host.nodes(json!({
        "by_fabric": node(json!({"create": host.operation("run_commands", json!({"commands": ["true"]}))})),
        "vm": {"type": "cloudify.nodes.Compute", "properties": {"ip": "127.0.0.1", "agent_config": agent}},
        "inside": {"type": "cloudify.nodes.Root", "relationships": [{"type": "cloudify.relationships.contained_in", "target": "vm"}]},
    }));
    host.ctl("install").success();
    for name in ["by_fabric", "vm", "inside"] {
        let ran =
            host.ctl_with(&["exec", name, "--", "sh", "-c", "printf '%s|%s' \"$HOME\" \"$1\"; exit 4", "sh", AWKWARD]);
        assert_eq!(ran.status(4).stdout, format!("{}|{AWKWARD}", host.remote("home").display()));
    }
    assert_eq!(host.ctl_with_stdin("exec vm -- cat", "piped").success().stdout, "piped");
}
