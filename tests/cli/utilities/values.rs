//! `CloudConfig`, the secrets types, `File` and `ConfigurationLoader`.

use std::os::unix::fs::{MetadataExt, PermissionsExt};

use serde_json::json;

use super::sandbox;
use crate::ssh::host::{AWKWARD, Host, port};

#[test]
fn a_cloud_config_keeps_its_order_quotes_what_yaml_1_1_would_misread_and_follows_edits() {
    let dev = sandbox(
        "
          init:
            type: cloudify.nodes.CloudInit.CloudConfig
            properties:
              resource_config:
                write_files:
                  - permissions: '0444'
                    content: { resource_type: file_resource, resource_name: motd, template_variables: { who: you } }
                words: ['no', 'on', '1.10']
                packages: [git]",
    );
    dev.write("motd", "Hello,\n{{ who }}\n");
    dev.ctl("install").success();
    let text = dev.runtime_properties("init")["cloud_config"].as_str().unwrap().replace('"', "'");
    let lines: Vec<_> = text.lines().map(str::trim).collect();
    assert_eq!(
        lines.join("|"),
        "#cloud-config|write_files:|- permissions: '0444'|content: |-|Hello,|you|words:|- 'no'|- 'on'|- '1.10'|packages:|- git"
    );

    dev.write("motd", "Bye");
    dev.edit("blueprint.yaml", "packages: [git]", "");
    assert_eq!(dev.plan(""), ["init update"]);
    dev.ctl("install").success();
    let config = json!({"write_files": [{"permissions": "0444", "content": "Bye"}], "words": ["no", "on", "1.10"]});
    assert_eq!(dev.runtime_properties("init")["resource_config"], config);
    dev.blueprint(
        "
        - plugin:cloudify-utilities-plugin
        node_templates:
          init:
            type: cloudify.nodes.CloudInit.CloudConfig
            properties: { header: '', encode_base64: true, resource_config: { a: b } }",
    );
    dev.ctl("install").success();
    assert_eq!(dev.runtime_properties("init")["cloud_config"], "YTogYgo=");
    dev.ctl("uninstall").success();
}

#[test]
fn secrets_are_written_read_followed_and_removed() {
    let dev = sandbox(
        "
          writer:
            type: cloudify.nodes.secrets.Writer
            properties: { variant: lab, entries: { login: { user: admin }, flag: true } }
          reader:
            type: cloudify.nodes.secrets.Reader
            properties: { variant: lab, keys: [login, given] }
            relationships: [{ type: cloudify.relationships.depends_on, target: writer }]",
    );
    dev.ctl("secrets set given__lab first-value").success();
    dev.ctl("install").success();
    dev.ctl("secrets get flag__lab").success().says("True");
    assert_eq!(
        dev.runtime_properties("reader")["data"]["login"],
        json!({"key": "login__lab", "value": {"user": "admin"}})
    );

    dev.ctl("secrets set given__lab second-value").success();
    dev.ctl("plan --check").status(3).never_says("first-value").never_says("second-value");
    dev.edit("blueprint.yaml", ", flag: true", "");
    dev.ctl("install").success();
    assert_eq!(dev.runtime_properties("reader")["data"]["given"]["value"], "second-value");
    dev.ctl("secrets list").success().never_says("flag__lab");
    dev.ctl("uninstall").success();
    dev.ctl("secrets list").success().says("given__lab").never_says("login__lab");
}

#[test]
fn a_writer_overwrites_and_leaves_secrets_only_when_told_to() {
    let dev = sandbox(
        "
          writer:
            type: cloudify.nodes.secrets.Writer
            properties: { entries: { name: written } }",
    );
    dev.ctl("secrets set name original").success();
    dev.ctl("install").status(1).says("set `update_if_exists`");
    dev.ctl("uninstall").success();
    dev.ctl("secrets get name").success().says("original");
    dev.edit("blueprint.yaml", "entries", "update_if_exists: true, do_not_delete: true, entries");
    dev.ctl("install").success();
    dev.ctl("uninstall").success();
    dev.ctl("secrets get name").success().says("written");
}

#[test]
fn a_writers_update_changes_the_entries_it_names_and_uninstall_removes_them_all() {
    let dev = sandbox(
        "
          writer:
            type: cloudify.nodes.secrets.Writer
            properties: { entries: { kept: first, changed: first } }",
    );
    dev.ctl("install").success();
    dev.write(
        "../parameters.yaml",
        "{ operation: cloudify.interfaces.operations.update, operation_kwargs: { entries: { changed: second, added: third } } }",
    );
    dev.ctl("run-workflow execute_operation -p ../parameters.yaml").success();
    for (name, value) in [("kept", "first"), ("changed", "second"), ("added", "third")] {
        dev.ctl(&format!("secrets get {name}")).success().says(value);
    }
    dev.ctl("uninstall").success();
    dev.ctl("secrets list").success().never_says("kept").never_says("changed").never_says("added");
}

#[test]
fn a_file_is_rendered_moved_and_removed() {
    let (user, group) = (rustix::process::getuid().as_raw(), rustix::process::getgid().as_raw());
    let dev = sandbox(&format!(
        "
          file:
            type: cloudify.nodes.File
            properties:
              resource_config:
                resource_path: source
                file_path: ~/it's $(first)
                owner: '{user}:{group}'
                mode: 640
                template_variables: {{ who: you }}"
    ));
    dev.ctl("install").status(2).says("no file `source`");
    dev.write("source", "for {{ who }}");
    dev.ctl("install").success();
    let (first, second) = (dev.outside("home/it's $(first)"), dev.outside("home/it's $(second)"));
    assert_eq!((dev.read(&first).as_str(), first.metadata().unwrap().permissions().mode() & 0o777), ("for you", 0o640));
    dev.edit("blueprint.yaml", "first", "second");
    dev.ctl("install").success();
    assert!(second.exists() && !first.exists());
    dev.ctl("uninstall").success();
    assert!(!second.exists());

    dev.write(&second, "mine");
    dev.edit("blueprint.yaml", "owner: '", "owner: 'no-such-user");
    dev.ctl("install").status(1).says("no-such-user");
    dev.ctl("uninstall").success();
    assert_eq!(dev.read(&second), "mine");
}

#[test]
fn a_file_meant_for_a_hosts_agent_is_written_over_ssh() {
    let host = Host::new();
    host.stand_in_for_sudo();
    host.stand_in(
        "install",
        r#"echo "${SSH_CONNECTION:+remote}${SUDO_USER:+ sudo}" >>"$TRACE"; exec /usr/bin/install "$@""#,
    );
    host.write("source", AWKWARD);
    let (path, owner) = (host.remote("home/it's here"), host.remote("home").metadata().unwrap());
    let on_agent = |task: &str| json!({"implementation": format!("cfy_files.cloudify_files.tasks.{task}"), "executor": "host_agent"});
    let nodes = json!({
        "vm": {
            "type": "cloudify.nodes.Compute",
            "properties": {"ip": "127.0.0.1", "agent_config": {"user": "centos", "port": port(), "key": host.outside("key")}},
        },
        "file": {
            "type": "cloudify.nodes.File",
            "properties": {"resource_config": {"resource_path": "source", "file_path": path, "owner": format!("{}:{}", owner.uid(), owner.gid()), "mode": 600, "use_sudo": true}},
            "interfaces": {"cloudify.interfaces.lifecycle": {"create": on_agent("create"), "delete": on_agent("delete")}},
            "relationships": [{"type": "cloudify.relationships.contained_in", "target": "vm"}],
        },
    });
    host.blueprint(&format!("- plugin:cloudify-utilities-plugin\nnode_templates: {nodes}"));
    host.ctl("install").success();
    assert_eq!(host.trace(), ["remote sudo"]);
    assert_eq!(host.read(&path), AWKWARD);
    host.ctl("uninstall").success();
    assert!(!path.exists());
}

#[test]
fn a_node_loads_the_parameters_that_it_lists() {
    let dev = sandbox(
        r#"
          loader:
            type: configuration_loader
            properties: { parameters_json: '{"a": 1, "b": 2, "c": 3}' }
          user:
            type: Configured
            relationships: [{ type: load_from_config, target: loader }]
        node_types:
          Configured:
            derived_from: cloudify.nodes.Root
            properties: { params_list: { default: [a, b] }, params: { default: { b: 5 } } }"#,
    );
    dev.ctl("install").success();
    assert_eq!(
        dev.runtime_properties("user")["params"],
        json!({"a": 1, "b": 5, "old_params": {}, "diff_params": ["a", "b"]})
    );
}
