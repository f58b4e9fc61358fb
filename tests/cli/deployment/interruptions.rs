//! A parent never loses track of a child, however its run ends.

use rustix::process::Signal;

use super::{NONE, deployments, switch, tree};
use crate::support::Sandbox;

/// Kills `command` in the middle of the grandchild's `step`.
fn kill_during(dev: &Sandbox, command: &str, step: &str) {
    switch(dev, &format!("hold-{step}"), true);
    let mut run = dev.spawn(command);
    run.wait_for(&format!("doing {step}"), 1);
    run.kill();
    switch(dev, &format!("hold-{step}"), false);
}

#[test]
fn a_killed_install_is_finished_with_no_second_child() {
    let dev = tree("one");
    dev.edit("blueprint.yaml", "id: middle", "id: middle, auto_inc_suffix: true");
    kill_during(&dev, "install", "create");
    dev.ctl("install").success().says("repeating create").says("word = one");
    assert_eq!(deployments(&dev), ["app", "middle-0<app", "bottom<middle-0"]);

    kill_during(&dev, "uninstall", "delete");
    dev.ctl("uninstall").success();
    assert_eq!(dev.trace(), ["create one", "create one", "delete one", "delete one"]);
    assert_eq!(deployments(&dev), NONE);
}

#[test]
fn wherever_an_install_is_killed_uninstall_leaves_nothing_and_install_finishes() {
    for (moment, is_finished) in
        ["Installing app", "configure", "Installing middle", "Installing bottom", "Installed bottom"]
            .into_iter()
            .flat_map(|moment| [(moment, false), (moment, true)])
    {
        let dev = tree("one");
        let mut run = dev.spawn("install");
        run.wait_for(moment, 1);
        run.kill();
        if is_finished {
            dev.ctl("install").success().says("word = one");
        }
        if !deployments(&dev).is_empty() {
            dev.ctl("uninstall -d app").success();
        }
        assert_eq!(deployments(&dev), NONE, "killed at `{moment}`");
        assert!(dev.trace().last().is_none_or(|last| last == "delete one"), "killed at `{moment}`");
    }
}

#[test]
fn a_killed_uninstall_can_be_followed_by_an_install() {
    let dev = tree("one");
    dev.ctl("install").success();
    kill_during(&dev, "uninstall", "delete");
    dev.ctl("install --yes").success().says("word = one");
    assert_eq!(dev.trace().last().unwrap(), "create one");
    dev.ctl("plan --check").success();
}

#[test]
fn a_signal_or_a_time_out_stops_the_grandchilds_script() {
    let dev = tree("one");
    switch(&dev, "hold-create", true);
    let mut run = dev.spawn("install");
    run.wait_for("doing create", 1);
    run.signal(Signal::TERM);
    run.wait().status(130).says("Install of bottom interrupted");

    let timeout =
        "    interfaces: { cloudify.interfaces.lifecycle: { start: { inputs: { timeout: 1 } } } }\n    properties:";
    dev.edit("blueprint.yaml", "    properties:", timeout);
    dev.ctl("install").status(1).says("timed out after 1s");
    dev.ctl("uninstall").success();
    assert_eq!(deployments(&dev), NONE);
}

#[test]
fn a_failure_in_a_grandchild_is_named_resumed_and_never_forgotten() {
    let dev = tree("one");
    switch(&dev, "fail-create", true);
    dev.ctl("install").status(1).says("deployment `bottom`: `leaf`");
    switch(&dev, "fail-create", false);
    dev.ctl("install").success().says("word = one");

    switch(&dev, "fail-delete", true);
    dev.ctl("uninstall").status(1);
    dev.ctl("uninstall --ignore-failure").success().says("left over");
    assert_eq!(deployments(&dev), ["app", "middle<app", "bottom<middle"]);
    switch(&dev, "fail-delete", false);
    dev.ctl("uninstall").success();
    assert_eq!(deployments(&dev), NONE);
}

#[test]
fn a_component_whose_inputs_cannot_be_evaluated_still_uninstalls() {
    let dev = tree("{ get_label: absent }");
    dev.ctl("install").status(1).says("no label `absent`");
    dev.ctl("uninstall").success();
    assert_eq!(deployments(&dev), NONE);
}
