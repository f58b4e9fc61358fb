//! Runs that fail, are killed, are interrupted or meet another.

use std::process::Stdio;

use rustix::process::Signal;
use serde_json::json;

use super::{NOTHING, SHOP, installed, sorted, states, turn, with_steps};
use crate::support::{Sandbox, is_alive};

#[test]
fn a_folder_that_a_killed_plan_left_goes_with_the_next_run_and_one_in_use_stays() {
    let dev = installed(SHOP);
    let [left, in_use] = ["left", "in-use"].map(|name| dev.outside(&format!("tmp/ctl-planning-{name}")));
    for folder in [&left, &in_use] {
        std::fs::create_dir_all(folder.join("run/cache")).unwrap();
    }
    let lock = std::fs::File::open(&in_use).unwrap();
    lock.lock().unwrap();
    dev.ctl("uninstall").success();
    assert_eq!((left.exists(), in_use.exists()), (false, true));
}

#[test]
fn a_failed_step_stops_only_its_dependents_and_the_next_install_resumes_there() {
    let dev = with_steps(SHOP);
    turn(&dev, "fail.db.start", true);
    dev.ctl("install")
        .status(1)
        .says("start failed")
        .says("skipped: `db` failed")
        .says("1 created, 1 failed, 1 skipped");
    assert_eq!(sorted(dev.trace()), ["db create small", "db start small", "other create", "other start"]);
    assert_eq!(states(&dev), ["db starting", "other started", "web uninitialized"]);
    dev.ctl("status").success().says("app: failed").says("start: ");

    turn(&dev, "fail.db.start", false);
    dev.ctl("install").success().says("1 created, 1 resumed, 1 unchanged");
    assert_eq!(dev.trace(), ["db start small", "web create", "web start", "web establish db"]);
    dev.ctl("install").success().says("3 unchanged");
    assert_eq!(dev.trace(), NOTHING);
    dev.ctl("logs db").success().says("start").says("resumed in");
}

#[test]
fn a_killed_install_keeps_what_its_script_stored_and_stops_that_script() {
    let dev = with_steps(SHOP);
    dev.edit("step.sh", "while [", "[ \"$node\" != db ] || echo $$ > \"${TRACE%/*}/pid\"\nwhile [");
    dev.edit("step.sh", "echo holding; sleep 0.05", "echo holding; sleep 600");
    turn(&dev, "hold.db.create", true);
    let mut run = dev.spawn("install --only web");
    run.wait_for("holding", 1);
    run.kill();
    let script = std::fs::read_to_string(dev.outside("pid")).unwrap();
    assert!(is_alive(&script));
    assert_eq!(dev.runtime_properties("db"), json!({"made": "small"}));
    assert_eq!(dev.ctl("deployments --json").json()[0]["state"], "interrupted");

    turn(&dev, "hold.db.create", false);
    dev.trace();
    dev.ctl("install --only web").success().says("stopped the create script").says("repeating create");
    assert!(!is_alive(&script));
    assert_eq!(dev.trace(), ["db create small", "db start small", "web create", "web start", "web establish db"]);
}

#[test]
fn uninstall_after_a_kill_removes_what_was_begun_and_nothing_else() {
    let dev = with_steps(SHOP);
    turn(&dev, "hold.db.create", true);
    let mut run = dev.spawn("install --only web");
    run.wait_for("holding", 1);
    run.kill();
    dev.trace();
    dev.ctl("uninstall").success();
    assert_eq!(dev.trace(), ["db stop small", "db delete small"]);
    assert_eq!(dev.files_in("tmp"), Vec::<std::path::PathBuf>::new());
}

#[test]
fn a_second_run_is_refused_while_readers_go_on() {
    let dev = with_steps(SHOP);
    turn(&dev, "hold.db.create", true);
    let mut first = dev.spawn("install");
    first.wait_for("holding", 1);
    dev.ctl("install").status(1).says("in use").says("install");
    dev.ctl("uninstall").status(1).says("in use");
    dev.ctl("status").success().says("creating");
    turn(&dev, "hold.db.create", false);
    first.wait().success();
    assert_eq!(dev.trace().iter().filter(|line| *line == "db create small").count(), 1);
}

#[test]
fn one_ctrl_c_lets_the_step_end_and_starts_nothing_new() {
    let dev = with_steps(SHOP);
    turn(&dev, "hold.db.create", true);
    let mut run = dev.spawn("install --only web");
    run.wait_for("holding", 1);
    run.signal(Signal::INT);
    run.wait_for("letting the running steps end", 1);
    turn(&dev, "hold.db.create", false);
    run.wait().status(130);
    assert_eq!(dev.trace(), ["db create small"]);
    dev.ctl("install --only web").success().never_says("repeating");
    assert_eq!(dev.trace()[0], "db start small");
}

#[test]
fn a_second_ctrl_c_stops_the_step_with_sigterm() {
    let dev = with_steps(SHOP);
    dev.edit("step.sh", "while [", "trap 'echo terminated >> \"$TRACE\"; exit 1' TERM\nwhile [");
    turn(&dev, "hold.db.create", true);
    let mut run = dev.spawn("install --only web");
    run.wait_for("holding", 1);
    run.signal(Signal::INT);
    run.wait_for("letting the running steps end", 1);
    run.signal(Signal::INT);
    run.wait().status(130);
    assert_eq!(dev.trace(), ["db create small", "terminated"]);
    turn(&dev, "hold.db.create", false);
    dev.ctl("install").success().says("repeating create");
}

#[test]
fn closed_output_streams_do_not_stop_a_run() {
    let dev = with_steps(SHOP);
    let mut run = dev.command(&["install", "--json"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop((run.stdout.take(), run.stderr.take()));
    assert!(run.wait().unwrap().success());
    assert_eq!(states(&dev), ["db started", "other started", "web started"]);
}

#[test]
fn what_cannot_be_deleted_stays_listed_until_it_is_forgotten() {
    let dev = installed(SHOP);
    turn(&dev, "fail.web.delete", true);
    dev.ctl("uninstall").status(1);
    assert_eq!(states(&dev), ["db started", "other deleted", "web deleting"]);
    dev.ctl("uninstall --ignore-failure").success().says("left over: `web`");
    assert_eq!(dev.ctl("deployments --json").json()[0]["state"], "left_over");
    dev.trace();
    dev.ctl("uninstall --forget").success();
    assert_eq!(dev.trace(), NOTHING);
    assert_eq!(dev.ctl("deployments --json").json(), json!([]));
}

#[test]
fn all_that_is_sure_to_fail_is_reported_before_anything_runs() {
    let dev = with_steps(
        "
        plugins:
          odd: { executor: central_deployment_agent, install: false }
        node_templates:
          fine: { type: Step, properties: { name: fine } }
          secretive: { type: Step, properties: { name: s, value: { get_secret: absent } } }
          nosy: { type: Step, properties: { name: n, value: { get_capability: [elsewhere, url] } } }
          odd: { type: cloudify.nodes.Root, interfaces: { cloudify.interfaces.lifecycle: { delete: odd.tasks.delete } } }
        ",
    );
    let ran = dev.ctl("install").status(2).says("there is no secret `absent`").says("no deployment `elsewhere`");
    ran.says("`odd`: ctl does not support the implementation `odd.tasks.delete`");
    assert_eq!(dev.trace(), NOTHING);
    assert_eq!(dev.ctl("deployments --json").json(), json!([]));
}

#[test]
fn json_gives_one_event_a_line() {
    let dev = with_steps(SHOP);
    let stdout = dev.ctl("install --json --only db").success().stdout;
    let events: Vec<serde_json::Value> = stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let kinds: Vec<_> = events.iter().map(|event| event["event"].as_str().unwrap()).collect();
    let steps = ["operation_started", "operation_finished"];
    assert_eq!(kinds, [&["run_started", "started"][..], &steps, &steps, &["finished", "run_finished"]].concat());
    assert_eq!((&events[2]["node"], &events[7]["counts"]), (&json!("db"), &json!({"created": 1})));
}

#[test]
fn jobs_limits_how_many_operations_run_at_once() {
    let dev = Sandbox::with_blueprint(
        "
        node_templates:
          worker:
            type: cloudify.nodes.Root
            instances: { deploy: 6 }
            interfaces:
              cloudify.interfaces.lifecycle:
                create: |
                  echo in >> $TRACE
                  until [ $(grep -c in $TRACE) -ge 2 ]; do sleep 0.01; done
                  echo out >> $TRACE
        ",
    );
    dev.ctl("install -j 2").success();
    let running = dev.trace().into_iter().scan(0, |running, line| {
        *running += if line == "in" { 1 } else { -1 };
        Some(*running)
    });
    assert_eq!(running.max(), Some(2));
}

#[test]
fn a_default_id_that_came_from_another_folder_is_refused() {
    let dev = installed(SHOP);
    for file in ["blueprint.yaml", "steps.yaml", "step.sh"] {
        dev.write(format!("copy/app/{file}"), dev.read(file));
    }
    dev.ctl("install copy/app").status(2).says("deployment `app` was installed from").says("-d");
    dev.ctl("install copy/app -d second").success();
    dev.ctl("status").status(2).says("`app`, `second`");
}
