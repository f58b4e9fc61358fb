//! When a playbook runs, what it shows, and what it leaves behind.

use rustix::process::Signal;
use serde_json::json;

use super::project::{Project, RUN, play, provide, say, with};
use crate::ssh::host::node;
use crate::support::{Sandbox, eventually, is_alive};

on_both_versions!(
    the_example_installs_changes_and_uninstalls,
    a_change_runs_it_again_in_place_and_no_change_starts_nothing,
    keys_and_run_data_stay_private_even_after_a_kill,
    a_second_interrupt_ends_the_running_task,
    plan_contacts_hosts_only_when_asked_to,
);

fn the_example_installs_changes_and_uninstalls(ansible: &str) {
    let mut dev = Sandbox::with_copy_of("blueprints/ansible");
    provide(&mut dev, ansible);
    let page = dev.outside("site/index.html");
    let installed = dev.ctl(&format!("install -i folder={}", dev.outside("site").display())).success();
    installed
        .says("start: Write the page")
        .says("changed [laptop] Write the page")
        .says("3 ok, 3 changed, 0 skipped on 1 host");
    assert_eq!(dev.ctl("outputs page").success().stdout.trim(), page.to_str().unwrap());
    dev.ctl("install -i greeting=Howdy").success().says("using ansible-core 2.1");
    assert_eq!(std::fs::read_to_string(&page).unwrap(), "<h1>Howdy</h1>\n");
    dev.ctl("uninstall").success();
    assert!(!page.exists() && dev.files_in("tmp").is_empty());
}

fn a_change_runs_it_again_in_place_and_no_change_starts_nothing(ansible: &str) {
    let dev = Project::new(ansible, json!([say("first")]));
    // These lie beside the blueprint, as many do.
    dev.write("site.yml", play(json!([say("site {{ word }} {{ lookup('file', 'note.txt') }}")])));
    dev.write("note.txt", "a");
    dev.write("stop.yml", play(json!([say("stop")])));
    let configure = |word: &str, more| {
        let step = |inputs| json!({"implementation": RUN, "inputs": dev.settings(inputs)});
        let site = step(
            json!({"playbook_path": "", "site_yaml_path": "site.yml", "run_data": {"word": word}, "secret_keys": ["ignored"]}),
        );
        let steps =
            json!({"create": step(json!({})), "configure": site, "stop": step(json!({"playbook_path": "stop.yml"}))});
        dev.nodes(with(json!({"site": node(steps)}), more));
    };
    configure("one", json!({}));
    dev.ctl("install").success();
    assert_eq!(dev.trace(), ["first", "site one a"]);
    dev.calls();
    configure("one", json!({"other": {"type": "cloudify.nodes.Root"}}));
    dev.write(".site.yml.swp", "");
    dev.write("types.yaml", "node_types: {}");
    dev.ctl("install").success().says("1 unchanged");
    assert_eq!(dev.calls(), [""; 0]);

    configure("two", json!({}));
    dev.write("note.txt", "b");
    dev.ctl("plan")
        .success()
        .says("site   update")
        .says(r#"run_data.word: "one" -> "two""#)
        .says("note.txt was edited");
    assert_eq!(dev.calls(), [""; 0]);
    dev.ctl("install").success();
    assert_eq!(dev.trace(), ["site two b"]);
    dev.ctl("plan --check").success();

    dev.ctl("revert").success();
    assert_eq!(dev.trace(), ["site one a"]);
    std::fs::remove_file(dev.path("stop.yml")).unwrap();
    dev.ctl("uninstall").success();
    assert_eq!(dev.trace(), ["stop"]);
}

/// A task that notes its shell's id, and waits for as long as the file `gate` is in the host's home.
fn waiting() -> serde_json::Value {
    json!({"name": "Wait", "raw": "echo $$ >$HOME/pid; while [ -e $HOME/gate ]; do sleep 0.05; done"})
}

fn keys_and_run_data_stay_private_even_after_a_kill(ansible: &str) {
    const SECRET: &str = "pa{{ ss }}-of-the-database";
    let keep = json!({"name": "Keep", "copy": {"content": "{{ stored }} {{ pin }} {{ derived }}", "dest": "{{ ansible_remote_tmp }}/../home/kept"}});
    let show = json!({"name": "Show", "debug": {"msg": "{{ stored }} and {{ nested.pin }}"}});
    let mut dev = Project::new(ansible, json!([keep, show, waiting(), say("last")]));
    dev.ctl_with_stdin("secrets set stored", SECRET).success();
    let data = json!({"stored": {"get_secret": "stored"}, "nested": {"pin": "number-4321"}, "pin": "{{ nested.pin }}", "derived": "{{ 1 + 1 }}"});
    dev.configure(json!({"run_data": data, "sensitive_keys": ["nested"]}));
    let key = dev.key().lines().nth(2).unwrap().to_string();
    std::fs::write(dev.remote("home/gate"), "").unwrap();
    let running = dev.spawn("install -v");
    eventually("the task waits", || dev.remote("home/pid").exists());
    let killed = running.kill().says("ok [web] Show: *** and ***").says("PLAY [all]");
    killed.never_says("of-the-database").never_says("4321").never_says(&key);
    assert!(!dev.files_in("tmp").is_empty());
    ["of-the-database", "number-4321", &key].iter().for_each(|secret| dev.assert_not_stored(secret));
    assert!(!dev.calls().concat().contains("4321"));
    assert_eq!(dev.remote_text("home/kept"), format!("{SECRET} number-4321 2"));

    // With ctl gone, no other task starts.
    std::fs::remove_file(dev.remote("home/gate")).unwrap();
    let is_running = || {
        std::process::Command::new("pgrep")
            .args(["-f", &format!("ansible-playbook {}", dev.outside("tmp").display())])
            .output()
            .unwrap()
            .status
            .success()
    };
    eventually("Ansible has ended", || !is_running());
    assert_eq!(dev.trace(), [""; 0]);
    dev.ctl("install").success().says("repeating start").never_says("PLAY [all]");
    assert_eq!((dev.trace(), dev.files_in("tmp")), (vec!["last".into()], vec![]));
    dev.ctl("instances --json").success().never_says(&key);

    // A key is a credential, so a new one runs nothing.
    dev.ctl("plan --check").success();
    let other = std::fs::read_to_string(dev.make_key("other", "")).unwrap();
    dev.set("CTL_SECRET_ssh_key", other);
    dev.ctl("install").success();
    assert_eq!(dev.trace(), [""; 0]);
    dev.edit("blueprint.yaml", "1 + 1", "1 + 2");
    dev.ctl("plan").success().says(r#"run_data.derived: "{{ 1 + 1 }}" -> "{{ 1 + 2 }}""#).never_says("secret");
}

fn a_second_interrupt_ends_the_running_task(ansible: &str) {
    let wait = json!({"name": "Wait", "shell": "echo $$ >$TRACE; exec sleep 300"});
    let dev = Project::new(ansible, json!([wait, say("last")]));
    dev.configure(json!({"sources": dev.inventory(json!({"ansible_connection": "local"}))}));
    let mut running = dev.spawn("install");
    eventually("the task waits", || {
        std::fs::read_to_string(dev.outside("trace")).is_ok_and(|text| text.ends_with('\n'))
    });
    let task = dev.trace().remove(0);
    running.signal(Signal::INT);
    running.wait_for("Ctrl-C again", 1);
    running.signal(Signal::INT);
    running.wait().status(130);
    eventually("the task has ended", || !is_alive(&task));
    assert_eq!(dev.trace(), [""; 0]);
}

fn plan_contacts_hosts_only_when_asked_to(ansible: &str) {
    let write = json!({"name": "Write", "copy": {"content": "a line\n{{ word }}\n", "dest": "{{ ansible_remote_tmp }}/../home/page"}});
    let dev = Project::new(ansible, json!([write]));
    dev.configure(json!({"run_data": {"word": "one"}}));
    dev.ctl("install").success();
    dev.configure(json!({"run_data": {"word": "two"}}));
    dev.calls();
    dev.ctl("plan").success().never_says("a line");
    assert_eq!(dev.calls(), [""; 0]);
    dev.ctl("plan --playbooks")
        .success()
        .says("page:\n")
        .says("- one")
        .says("+ two")
        .says("web: `Write` changes something");
    assert_eq!(dev.remote_text("home/page"), "a line\none\n");

    let ask = json!({"command": "echo 1", "register": "said"});
    dev.write("playbook/site.yml", play(json!([ask, {"name": "Use", "assert": {"that": "said.stdout == '1'"}}])));
    dev.ctl("plan --playbooks").success().says("could not be previewed: the task `Use`");
}

#[test]
fn a_save_in_the_playbooks_folder_runs_it_under_dev() {
    let dev = Project::new("LAB_OLD_ANSIBLE", json!([say("{{ word | default('none') }}")]));
    let mut watching = dev.spawn("dev");
    watching.wait_for("Watching", 1);
    dev.write("../all.yml", "word: added");
    std::fs::create_dir(dev.outside("group_vars"))
        .and_then(|()| std::fs::rename(dev.outside("all.yml"), dev.outside("group_vars/all.yml")))
        .unwrap();
    std::fs::rename(dev.outside("group_vars"), dev.path("playbook/group_vars")).unwrap();
    watching.wait_for("Watching", 2);
    assert_eq!(dev.trace(), ["none", "added"]);
}

#[test]
fn a_playbook_that_cloudify_ran_is_not_run_again_until_it_is_edited() {
    let dev = Project::new("LAB_OLD_ANSIBLE", json!([say("one")]));
    let instance = json!({"id": "site_a1b2c3", "node_id": "site", "deployment_id": "shop", "state": "started", "runtime_properties": {}});
    dev.write("../cfy/instances.json", json!([instance]).to_string());
    dev.ctl("state import --from-cfy ../cfy blueprint.yaml").success();
    dev.ctl("plan --check").success();
    dev.edit("playbook/site.yml", "one", "two");
    dev.ctl("install").success();
    assert_eq!(dev.trace(), ["two"]);
}
