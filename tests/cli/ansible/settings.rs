//! What each setting gives `ansible-playbook`, and what ctl refuses.

use serde_json::{Value, json};

use super::project::{Project, RUN, play, say, with};
use crate::ssh::host::node;
use crate::support::Server;
use crate::terraform::sources::{shell, zip};

on_both_versions!(
    options_and_variables_reach_ansible_as_text,
    tags_run_in_the_order_given,
    a_playbook_stores_runtime_properties_on_its_own_instance
);

fn options_and_variables_reach_ansible_as_text(ansible: &str) {
    let last = say(
        "{{ a }} {{ b }} {{ c | quote }} {{ lookup('env', 'NUMBER') }} {{ lookup('env', 'SWITCH') }} {{ made.word }}",
    );
    let tasks = json!([say("skipped"), {"name": "From here", "own_module": {}, "register": "made"}, with(say("tagged"), json!({"tags": ["x"]})), last]);
    let mut dev = Project::new(ansible, tasks);
    dev.set("LC_ALL", "C");
    dev.write("../modules/own_module.sh", "#!/bin/sh\n# WANT_JSON\necho '{\"word\": \"module\"}'\n");
    dev.configure(json!({
        "start_at_task": "From here",
        "module_path": dev.outside("modules"),
        "options_config": {"skip_tags": ["x", "y"], "forks": 2, "flush_cache": true, "diff": false, "extra_vars": {"a": "option", "b": "option"}},
        "run_data": {"b": "data"},
        "additional_args": "-e '{\"c\": \"$(echo x); y\"}'",
        "ssh_common_args": "-o ServerAliveInterval=30",
        "timeout": "7",
        "ansible_env_vars": {"NUMBER": 3, "SWITCH": true, "ANSIBLE_STDOUT_CALLBACK": "dense"},
        "ansible_become": true,
        "save_playbook": true,
        "log_stdout": false,
    }));
    dev.ctl("install").success().never_says("[web]");
    assert_eq!(dev.trace(), ["option data $(echo x); y 3 True module"]);
    let call = dev.calls().remove(0);
    for word in
        ["--skip-tags=x,y", "--forks=2", "--flush-cache ", "--timeout=7", "--ssh-common-args=-o ServerAliveInterval=30"]
    {
        assert!(call.contains(word), "{call}");
    }
    assert!(!["--diff", "become", " -v"].iter().any(|word| call.contains(word)), "{call}");
}

fn tags_run_in_the_order_given(ansible: &str) {
    let tagged = |tag: &str| with(say(tag), json!({"tags": [tag]}));
    let dev = Project::new(ansible, json!([tagged("a"), tagged("b"), tagged("c")]));
    dev.nodes(
        json!({"site": dev.executor(json!({"tags": ["b", "a"]})), "second": dev.executor(json!({"tags": ["c"]}))}),
    );
    dev.ctl("install --only site").success();
    assert_eq!(dev.trace(), ["b", "a"]);
    dev.ctl("install").success();
    dev.trace();
    // Neither the workflow's defaults nor one node's settings reach another.
    dev.ctl("run-workflow reload_ansible_playbook").success();
    assert_eq!(dev.trace(), ["b", "a", "c"]);
    dev.ctl_with(&["run-workflow", "reload_ansible_playbook", "-p", r#"{"node_ids": ["second"], "tags": ["a"]}"#])
        .success();
    assert_eq!(dev.trace(), ["a"]);
    dev.ctl("plan --check").success();
}

fn a_playbook_stores_runtime_properties_on_its_own_instance(ansible: &str) {
    let store = |arguments: Value| json!({"cloudify_runtime_property": arguments, "no_log": true});
    let tasks = json!([
        store(json!({"path": "made.list", "value": [1, "{{ inventory_hostname }}"], "client_kwargs": {"host": "manager"}})),
        store(json!({"path": "made.large", "value": "{{ 'x' * 200000 }}"})),
        {"cloudify_runtime_property": {"path": "other", "value": 1, "node_instance_id": "another_abc123"}},
    ]);
    let dev = Project::new(ansible, tasks);
    dev.ctl("install").status(1).says("ctl stores runtime properties only on site_");
    assert_eq!(dev.runtime_properties("site")["made"], json!({"list": [1, "web"], "large": "x".repeat(200_000)}));
}

#[test]
fn a_playbook_may_come_from_an_archive_a_url_a_folder_or_git_and_bring_other_files() {
    let dev = Project::new("LAB_OLD_ANSIBLE", json!([say("{{ lookup('file', '../shared/word.txt') }}")]));
    let runs = |settings: Value, word: &str| {
        dev.configure(settings);
        dev.ctl("install").success();
        assert_eq!(dev.trace(), [word]);
    };
    dev.write("shared/word.txt", "additional");
    runs(json!({"additional_playbook_files": ["shared/word.txt"]}), "additional");

    let from = |source: Value| json!({"playbook_source_path": source, "playbook_path": "plays/main.yml"});
    let archive = |word: &str| zip(&[("top/plays/main.yml", play(json!([say(word)])).as_bytes())]);
    dev.write("../served/one.zip", archive("archive"));
    runs(from(json!(dev.outside("served/one.zip"))), "archive");
    dev.write("../served/two.zip", archive("url"));
    let server = Server::of_folder(dev.outside("served"));
    runs(from(json!(format!("{}/two.zip", server.url))), "url");
    dev.write("../repo/plays/main.yml", play(json!([say("committed")])));
    shell(
        &dev,
        "cd ../repo; git init -q; git add .; git -c user.name=test -c user.email=test@example.com commit -qm first",
    );
    dev.edit("../repo/plays/main.yml", "committed", "folder");
    runs(from(json!(dev.outside("repo"))), "folder");
    runs(from(json!(format!("git::file://{}", dev.outside("repo").display()))), "committed");
}

#[test]
fn what_is_not_supported_or_is_missing_is_refused_by_name_before_anything_runs() {
    let dev = Project::new("LAB_ANSIBLE", json!([say("ran")]));
    dev.write("first.sh", "echo ran >>$TRACE");
    let refuses = |site: Value, said: &str| {
        let after = json!({"relationships": [{"type": "cloudify.relationships.depends_on", "target": "first"}]});
        dev.nodes(json!({"first": node(json!({"create": "first.sh"})), "site": with(after, site)}));
        dev.ctl("install").status(2).says(said);
        assert_eq!((dev.trace(), dev.calls()), (vec![], vec![]));
    };
    let playbook = |more| json!({"type": "cloudify.nodes.ansible.Playbook", "properties": dev.settings(more)});
    refuses(playbook(json!({"kerberos_config": "krb5.conf"})), "does not support `kerberos_config`");
    refuses(dev.executor(json!({"auto_tags": true})), "does not support `auto_tags`");
    refuses(dev.executor(json!({"options_config": {"ask_become_pass": true}})), "does not support `ask_become_pass`");
    refuses(dev.executor(json!({"additional_args": "--step"})), "does not support `--step`");
    refuses(dev.executor(json!({"playbook_path": ""})), "there is no `playbook_path`");
    refuses(dev.executor(json!({"playbook_source_path": "/nowhere.zip"})), "there is no file `/nowhere.zip`");
    refuses(
        dev.executor(json!({"ansible_playbook_executable_path": "/nowhere/ansible-playbook"})),
        "no program at /nowhere",
    );
    refuses(dev.executor(json!({"ansible_external_venv": "/nowhere"})), "no program at /nowhere/bin/ansible-playbook");
    let linked = json!({"relationships": [{"type": "cloudify.relationships.ansible.run_on_host", "target": "first"}]});
    refuses(with(playbook(json!({"playbook_path": "lost.yml"})), linked), "no file `lost.yml`");
    let gathering =
        json!({"relationships": [{"type": "cloudify.relationships.ansible.connected_to_host", "target": "first"}]});
    refuses(with(dev.executor(json!({})), gathering), "needs `group_name` or `hostname`");
    let step = json!({"implementation": RUN, "inputs": dev.settings(json!({"playbook_path": "playbook/sight.yml"}))});
    refuses(node(json!({"stop": step})), "did you mean `playbook/site.yml`");
    dev.ctl("validate").status(2).says("no file `playbook/sight.yml`");
}
