//! Inventories from `sources` and from relationships, host keys, and facts.

use serde_json::{Value, json};

use super::project::{Project, RUN, play, say, with};
use crate::ssh::host::{Relay, node, port, python3, strict_port};
use crate::support::sorted;

on_both_versions!(
    sources_is_a_file_or_text_and_the_playbooks_group_vars_apply,
    hosts_are_gathered_from_relationships_and_a_change_among_them_runs_it_again,
    a_playbook_runs_on_each_target_and_again_with_no_unlink,
    a_changed_host_key_is_refused_until_the_user_has_checked_it,
);

/// These hosts are this machine, on which no test becomes another user.
fn plain() -> Value {
    json!({"ansible_become": false, "ansible_python_interpreter": python3()})
}

fn sources_is_a_file_or_text_and_the_playbooks_group_vars_apply(ansible: &str) {
    let dev = Project::new(ansible, json!([say("{{ inventory_hostname }} {{ color }}")]));
    dev.write("playbook/group_vars/servers.yml", "color: green");
    let text = |name: &str| {
        let key = dev.outside("key");
        format!(
            "[servers]\n{name} ansible_host=127.0.0.1 ansible_port={} ansible_user=centos ansible_private_key_file={}\n",
            port(),
            key.display()
        )
    };
    let runs_on = |sources: Value, name: &str| {
        dev.configure(json!({"sources": sources}));
        dev.ctl("install").success();
        assert_eq!(dev.trace(), [format!("{name} green")]);
        assert_eq!(dev.runtime_properties("site")["sources"], sources);
    };
    runs_on(json!(text("inline")), "inline");
    dev.write("elsewhere/hosts.ini", text("stored"));
    runs_on(json!("elsewhere/hosts.ini"), "stored");
    dev.write("elsewhere/hosts.ini", text("edited"));
    runs_on(json!("elsewhere/hosts.ini"), "edited");
    dev.write("../machine.ini", text("machine"));
    runs_on(json!(dev.outside("machine.ini")), "machine");

    dev.configure(json!({"sources": "elsewhere/host.ini"}));
    dev.ctl("install").status(2).says("`sources` names no file").says("did you mean `elsewhere/hosts.ini`");
    dev.configure(json!({"sources": "[servers\nbroken"}));
    dev.ctl("install").status(1).says("No inventory was parsed");
    dev.configure(json!({"sources": ""}));
    dev.ctl("install -d fresh").status(1).says("the playbook has no inventory");
}

fn hosts_are_gathered_from_relationships_and_a_change_among_them_runs_it_again(ansible: &str) {
    let dev = Project::new(ansible, json!([say("{{ inventory_hostname }} {{ group_names | join('+') }}")]));
    let naming = |name: &str| {
        json!({"cloudify.interfaces.relationship_lifecycle": {"preconfigure": {
            "implementation": "ansible.cloudify_ansible.tasks.ansible_requires_host",
            "inputs": {"group_name": "db", "hostname": name, "host_config": dev.login()},
        }}})
    };
    let configure = |second: Option<&str>| {
        let mut site = dev.executor(json!({"sources": {"get_attribute": ["SELF", "sources"]}, "run_data": plain()}));
        let mut links = vec![json!({"type": "cloudify.ansible.relationships.connected_to_host", "target": "vm"})];
        // This one has no `unlink`.
        links.extend(second.map(|name| json!({"type": "cloudify.relationships.depends_on", "target": "other", "source_interfaces": naming(name)})));
        site["relationships"] = links.into();
        site["properties"].as_object_mut().unwrap().remove("sources");
        site["interfaces"] = json!({"cloudify.interfaces.lifecycle": {"start": {"inputs": {"sources": {"get_attribute": ["SELF", "sources"]}}}}});
        let nodes = json!({"vm": dev.compute(), "other": {"type": "cloudify.nodes.Root"}, "site": site});
        dev.blueprint(&format!(
            "- plugin:cloudify-ansible-plugin\nnode_templates: {nodes}\ngroups: {{fleet: {{members: [vm]}}}}"
        ));
    };
    configure(Some("Data_Base"));
    dev.ctl("install").success();
    let id = dev.ctl("instances vm --json").success().json()[0]["id"].as_str().unwrap().replace('_', "-");
    let vm = format!("{id} cloudify.nodes.Compute+fleet");
    assert_eq!(sorted(dev.trace()), ["data-base db", &vm]);
    let expected = json!({
        "ansible_host": "127.0.0.1", "ansible_port": port(), "ansible_user": "centos", "ansible_ssh_private_key_file": dev.key(),
        "ansible_become": true, "ansible_ssh_common_args": "-o StrictHostKeyChecking=no",
    });
    assert_eq!(
        dev.runtime_properties("site")["sources"]["all"]["children"]["cloudify.nodes.Compute"]["hosts"][&id],
        expected
    );
    dev.ctl("plan --check").success();

    configure(Some("renamed"));
    dev.ctl("install").success();
    assert_eq!(sorted(dev.trace()), ["renamed db", &vm]);
    configure(None);
    dev.ctl("install").success();
    assert_eq!(dev.trace(), [vm.as_str()]);
    dev.edit("blueprint.yaml", r#""ip":"127.0.0.1""#, r#""ip":"localhost""#);
    dev.ctl("plan").success().says(r#"ansible_host: "127.0.0.1" -> "localhost""#);
    dev.ctl("install").success();
    assert_eq!(dev.trace(), [vm]);
    dev.ctl("plan --check").success();
    dev.ctl("uninstall").success();
    assert_eq!(dev.trace(), [""; 0]);
}

#[test]
fn with_no_sources_a_compute_is_its_own_host() {
    let dev = Project::new("LAB_OLD_ANSIBLE", json!([say("{{ ansible_host }}")]));
    let step = json!({"implementation": RUN, "inputs": {"playbook_path": "playbook/site.yml", "run_data": plain()}});
    dev.nodes(json!({"vm": with(node(json!({"poststart": step})), dev.compute())}));
    dev.ctl("install").success();
    assert_eq!(dev.trace(), ["127.0.0.1"]);
}

fn a_playbook_runs_on_each_target_and_again_with_no_unlink(ansible: &str) {
    let dev = Project::new(ansible, json!([say("{{ inventory_hostname[:3] }} {{ word }}")]));
    dev.write("../facts/custom.fact", r#"{"color": "green"}"#);
    dev.write("unlink.sh", "echo unlink >>$TRACE");
    let configure = |word: &str| {
        let properties = json!({
            "playbook_path": "playbook/site.yml",
            "run_data": with(plain(), json!({"word": word, "ansible_remote_tmp": dev.remote("tmp")})),
            "sensitive_keys": ["word"],
            "ansible_env_vars": {"ANSIBLE_FACT_PATH": dev.outside("facts")},
        });
        let no_facts = json!({"establish": {"inputs": {"store_facts": false}}, "unlink": "unlink.sh"});
        let links = json!([
            {"type": "cloudify.relationships.ansible.run_on_host", "target": "one"},
            {"type": "cloudify.ansible.relationships.run_on_host", "target": "two",
             "source_interfaces": {"cloudify.interfaces.relationship_lifecycle": no_facts}},
        ]);
        let site = json!({"type": "cloudify.nodes.ansible.Playbook", "properties": properties, "relationships": links});
        dev.nodes(json!({"one": dev.compute(), "two": dev.compute(), "site": site}));
    };
    configure("first-word");
    dev.ctl("install").success();
    assert_eq!(dev.trace(), ["one first-word", "two first-word"]);
    let properties = dev.runtime_properties("site");
    assert_eq!(properties["facts"]["ansible_local"]["custom"]["color"], "green");
    assert_eq!(properties["run_data"]["word"], "first-word");
    dev.ctl("instances site --json").success().never_says("first-word");
    dev.calls();
    dev.ctl("install").success();
    assert_eq!(dev.calls(), [""; 0]);

    configure("second-word");
    assert_eq!(dev.plan(""), ["site update"]);
    dev.ctl("install").success();
    assert_eq!(dev.trace(), ["one second-word", "two second-word"]);
    dev.edit("playbook/site.yml", "{{ word }}", "{{ word[:6] }}");
    dev.ctl("plan --no-drift").success().says("playbook/site.yml was edited");
    dev.ctl("install").success();
    assert_eq!(dev.trace(), ["one second", "two second"]);
    dev.ctl("plan --check").success();

    // A reload has the last run's inventory, and only what is given wins.
    dev.write("playbook/other.yml", play(json!([say("other {{ inventory_hostname[:3] }} {{ word }}")])));
    dev.ctl("install").success();
    dev.trace();
    dev.ctl("run-workflow reload_ansible_playbook -p playbook_path=playbook/other.yml").success();
    assert_eq!(dev.trace(), ["other two second-word"]);
    dev.ctl("uninstall").success();
    assert_eq!(dev.trace(), ["unlink"]);
}

#[test]
fn remerge_sources_adds_each_target_to_the_last_inventory_and_cleanup_removes_only_the_plugins_properties() {
    let dev = Project::new(
        "LAB_OLD_ANSIBLE",
        json!([say("{{ inventory_hostname[:3] }}"), {"cloudify_runtime_property": {"path": "own", "value": 1}}]),
    );
    let configure = |targets: &[&str]| {
        let properties = json!({"playbook_path": "playbook/site.yml", "run_data": plain(), "remerge_sources": true, "store_facts": false});
        let links: Vec<_> = targets
            .iter()
            .map(|target| json!({"type": "cloudify.relationships.ansible.run_on_host", "target": target}))
            .collect();
        let site = json!({"type": "cloudify.nodes.ansible.Playbook", "properties": properties, "relationships": links});
        dev.nodes(json!({"one": dev.compute(), "two": dev.compute(), "site": site}));
    };
    configure(&["one", "two"]);
    dev.ctl("install").success();
    assert_eq!(sorted(dev.trace()), ["one", "one", "two"]);
    dev.ctl("plan --check").success();
    configure(&[]);
    dev.ctl("install").success();
    assert_eq!(dev.runtime_properties("site"), json!({"own": 1}));
}

#[test]
fn a_playbook_with_sources_has_its_facts_at_poststart_and_keeps_them() {
    let dev = Project::new("LAB_OLD_ANSIBLE", json!([say("never")]));
    dev.nodes(json!({"site": {"type": "cloudify.nodes.ansible.Playbook", "properties": dev.settings(json!({}))}}));
    dev.ctl("install").success();
    assert_eq!(dev.runtime_properties("site")["facts"]["ansible_env"]["HOME"], json!(dev.remote("home")));
    dev.calls();
    dev.edit("blueprint.yaml", r#""playbook_path""#, r#""debug_level": 1, "playbook_path""#);
    dev.ctl("install").success();
    assert_eq!((dev.calls(), dev.trace()), (vec![], vec![]));
}

fn a_changed_host_key_is_refused_until_the_user_has_checked_it(ansible: &str) {
    let (mut dev, mut relay) = (Project::new(ansible, json!([say("{{ word }}")])), Relay::to(port()));
    let host = json!({"ansible_port": relay.port, "ansible_ssh_common_args": "-o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null"});
    let configure = |dev: &Project, word: &str| {
        dev.configure(json!({"sources": dev.inventory(host.clone()), "run_data": {"word": word}}))
    };
    configure(&dev, "one");
    dev.ctl("install").success();
    relay.lead_to(strict_port());
    configure(&dev, "two");
    let refused = dev.ctl("install").status(1).says(&format!("the host key of 127.0.0.1:{} has changed", relay.port));
    assert_eq!(dev.trace(), ["one"]);

    dev.set(
        "CTL_TRUST_HOST_KEY",
        refused.stderr.split("CTL_TRUST_HOST_KEY=").nth(1).unwrap().split_whitespace().next().unwrap(),
    );
    dev.ctl("install").success();
    dev.unset("CTL_TRUST_HOST_KEY");
    configure(&dev, "three");
    dev.ctl("install").success();
    assert_eq!(dev.trace(), ["two", "three"]);

    // Scripts over SSH go by the same record.
    relay.lead_to(port());
    let command = dev.operation("run_commands", json!({"commands": ["true"], "fabric_env": {"port": relay.port}}));
    dev.edit(
        "blueprint.yaml",
        "node_templates: {",
        &format!(
            "- plugin:cloudify-fabric-plugin\nnode_templates: {{\"script\": {},",
            node(json!({"create": command}))
        ),
    );
    dev.ctl("install").status(1).says("has changed");
}
