//! What a failure says, and what is tried again.

use serde_json::json;

use super::project::{Project, play, say};
use crate::ssh::host::{Relay, port};
use crate::support::{eventually, lab};

on_both_versions!(
    a_failure_names_the_task_its_line_the_host_and_the_message,
    ansibles_own_errors_and_a_run_of_no_task_are_failures,
    it_waits_for_a_host_to_boot_and_runs_again_if_it_loses_one,
);

fn a_failure_names_the_task_its_line_the_host_and_the_message(ansible: &str) {
    let dev = Project::new(ansible, json!([]));
    let tasks = "
- hosts: all
  gather_facts: false
  tasks:
    - { name: Ignored, fail: { msg: no matter }, ignore_errors: true }
    - block: [{ name: Rescued, fail: { msg: caught } }]
      rescue: [{ raw: echo rescued >>$TRACE }]
";
    dev.write("playbook/site.yml", tasks);
    dev.ctl("install").success();
    assert_eq!(dev.trace(), ["rescued"]);

    let failing = "    - name: Check the disks\n      shell: echo {{ item }} is full >&2; exit {{ item | length - 1 }}\n      loop: [a, bb]\n";
    dev.write("playbook/site.yml", format!("{tasks}{failing}"));
    dev.calls();
    let failed = dev.ctl("install").status(1).says("the task `Check the disks` (playbook/site.yml:8) failed on web");
    failed.says("non-zero return code").says("bb is full").never_says("a is full");
    assert_eq!(dev.calls().len(), 1);

    let hidden = json!({"name": "Quiet", "raw": "echo the-output-itself; false", "no_log": true});
    dev.write("playbook/site.yml", play(json!([hidden])));
    dev.ctl("install").status(1).says("no_log").never_says("the-output-itself");
}

fn ansibles_own_errors_and_a_run_of_no_task_are_failures(ansible: &str) {
    let dev = Project::new(ansible, json!([{"apache2_module": {"name": "rewrite"}}]));
    dev.ctl("install --retries 2").status(1).says("apache2_module").says("galaxy_collections");
    assert_eq!(dev.calls().len(), 1);
    dev.write("playbook/site.yml", play(json!([say("ran")])));
    dev.configure(json!({"options_config": {"no_such_option": true}}));
    dev.ctl("install").status(1).says("unrecognized arguments: --no-such-option");
    dev.configure(json!({"start_at_task": "Nothing"}));
    dev.ctl("install").status(1).says("`start_at_task` is `Nothing`");
    dev.configure(json!({"tags": ["unused"]}));
    dev.ctl("install").success();
    dev.edit("playbook/site.yml", "\"all\"", "\"others\"");
    dev.ctl("install").status(1).says("no host of the inventory matches");
    assert_eq!(dev.trace(), [""; 0]);
}

fn it_waits_for_a_host_to_boot_and_runs_again_if_it_loses_one(ansible: &str) {
    let wait = json!({"name": "Wait", "raw": "touch $HOME/waiting; while [ -e $HOME/gate ]; do sleep 0.05; done"});
    let (dev, mut relay) = (Project::new(ansible, json!([say("begun"), wait])), Relay::closed());
    dev.configure(json!({"sources": dev.inventory(json!({"ansible_port": relay.port})), "number_of_attempts": 2}));
    std::fs::write(dev.remote("home/gate"), "").unwrap();
    let mut running = dev.spawn("install");
    running.wait_for("Connection refused", 1);
    relay.lead_to(port());
    for _ in 0..2 {
        eventually("the task waits", || std::fs::remove_file(dev.remote("home/waiting")).is_ok());
        relay.cut();
    }
    running.wait().status(1).says("waiting for web").says("lost web").says("cannot reach web in the task `Wait`");
    std::fs::remove_file(dev.remote("home/gate")).unwrap();
    assert_eq!(dev.trace(), ["begun", "begun"]);

    // A host that is known has its keys, so a refusal is final.
    let wrong = dev.make_key("wrong", "");
    dev.configure(
        json!({"sources": dev.inventory(json!({"ansible_port": relay.port, "ansible_ssh_private_key_file": wrong}))}),
    );
    dev.calls();
    dev.ctl("install").status(1).says("Permission denied");
    assert_eq!(dev.calls().len(), 1);
}

#[test]
fn what_only_an_older_ansible_runs_gets_a_hint() {
    for (ansible, status) in [("LAB_ANSIBLE", 1), ("LAB_OLD_ANSIBLE", 0)] {
        let dev = Project::new(ansible, json!([{"ping": {}}]));
        dev.configure(json!({"sources": dev.inventory(json!({"ansible_python_interpreter": lab("LAB_PYTHON2")}))}));
        let with_old_python = dev.ctl("install").status(status);
        dev.write("playbook/tasks.yml", json!([say("included")]).to_string());
        dev.write("playbook/site.yml", play(json!([{"include": "tasks.yml"}])));
        let with_include = dev.ctl("install").status(status);
        if status == 1 {
            with_old_python.says("ansible-core==2.11.12");
            with_include.says("write `include_tasks`");
        }
    }
}
