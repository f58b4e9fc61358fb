//! ctl's key and secrets reach a blueprint's local scripts, and none of the programs that ctl runs for itself.

use serde_json::json;

use super::{create_by, created_by};
use crate::ssh::host::{Host, node, port, python3};
use crate::support::{Sandbox, lab, write_program};

/// `CTL_OTHER` is no secret, and shows that the rest of the environment is passed on.
const VARIABLES: [&str; 4] = ["CTL_KEY", "CTL_NEW_KEY", "CTL_OTHER", "CTL_SECRET_TOKEN"];
/// Shell text that traces which of the variables it has, as one line.
const REPORT: &str =
    r#"echo $(env | grep -E '^CTL_(KEY|NEW_KEY|OTHER|SECRET_TOKEN)=' | cut -d= -f1 | sort) >>"$TRACE""#;

fn set_variables(dev: &mut Sandbox) {
    for name in VARIABLES {
        dev.set(name, format!("a long enough text to be the value of {}", name.to_lowercase()));
    }
}

/// Puts a `name` first on the PATH that reports its variables, and then becomes the `real` program.
fn watch_program(dev: &mut Sandbox, name: &str, real: &str) {
    let folder = dev.outside("bin");
    write_program(&folder.join(name), &format!("#!/bin/sh\n{REPORT}\nexec {real} \"$@\"\n"));
    dev.set("PATH", format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()));
}

#[test]
fn a_local_script_has_them() {
    let mut dev = created_by("report.sh", REPORT, "");
    set_variables(&mut dev);
    dev.ctl("install").success();
    assert_eq!(dev.trace(), [VARIABLES.join(" ")]);
}

#[test]
fn the_python_that_tells_an_inline_scripts_language_lacks_them() {
    let mut dev = Sandbox::new();
    let task = "implementation: script.script_runner.tasks.run, executor: central_deployment_agent";
    create_by(&dev, &format!("{{{task}, inputs: {{script_source: 'print(1)'}}}}"));
    set_variables(&mut dev);
    watch_program(&mut dev, "python3", &python3());
    dev.ctl("install").success();
    // The second Python runs the script itself.
    assert_eq!(dev.trace(), ["CTL_OTHER", &VARIABLES.join(" ")]);
}

#[test]
fn the_program_that_copies_a_file_lacks_them() {
    let owner = format!("{}:{}", rustix::process::getuid().as_raw(), rustix::process::getgid().as_raw());
    let config = json!({"resource_path": "source", "file_path": "~/copy", "owner": owner, "mode": 600});
    let nodes = json!({"file": {"type": "cloudify.nodes.File", "properties": {"resource_config": config}}});
    let mut dev = Sandbox::with_blueprint(&format!("- plugin:cloudify-utilities-plugin\nnode_templates: {nodes}"));
    dev.write("source", "text");
    set_variables(&mut dev);
    watch_program(&mut dev, "install", "/usr/bin/install");
    dev.ctl("install").success();
    assert_eq!(dev.trace(), ["CTL_OTHER"]);
    assert_eq!(dev.read(dev.outside("home/copy")), "text");
}

#[test]
fn an_ssh_proxy_command_lacks_them() {
    let mut host = Host::new();
    set_variables(&mut host);
    let proxy = format!("{REPORT}; exec {}/ssh -F {} -W %h:%p lab", lab("LAB_SSH_BIN"), lab("LAB_SSH_CONFIG"));
    let mut operation = host.operation("run_commands", json!({"commands": ["true"]}));
    operation["inputs"]["fabric_env"] =
        json!({"host": "127.0.0.1", "port": port(), "user": "centos", "key": host.key(), "gateway": proxy});
    host.nodes(json!({"web": node(json!({"create": operation}))}));
    host.ctl("install").success();
    assert_eq!(host.trace(), ["CTL_OTHER"]);
}
