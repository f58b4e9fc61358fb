//! Runs of different deployments at the same time.

use super::shared::sandbox;
use super::{LEAF, blueprint_in, deployments, parent_of, switch};
use crate::support::{Sandbox, sorted};

#[test]
fn nothing_begins_to_use_a_deployment_that_is_being_uninstalled() {
    let dev = sandbox();
    blueprint_in(&dev, "reader", &LEAF.replace("default: plain", "default: { get_capability: [leaf, word] }"));
    let hidden = "{ get_capability: [{ get_secret: provider }, word] }";
    blueprint_in(
        &dev,
        "late",
        &LEAF.replace("step: create, word: { get_input: word }", &format!("step: create, word: {hidden}")),
    );
    dev.ctl("secrets set provider leaf").success();
    dev.ctl("install leaf").success();
    switch(&dev, "hold-delete", true);
    let mut uninstall = dev.spawn("uninstall -d leaf");
    uninstall.wait_for("doing delete", 1);
    dev.ctl("install reader").status(2).says("deployment `leaf` is being uninstalled");
    dev.ctl("install leaf -d child --parent leaf").status(2).says("deployment `leaf` is being uninstalled");
    dev.ctl("install user").status(2).says("deployment `leaf` is not installed");
    dev.ctl("install late").status(1).says("is being uninstalled");
    switch(&dev, "hold-delete", false);
    uninstall.wait().success();
    assert_eq!(dev.trace(), ["create plain", "delete plain"]);
}

#[test]
fn a_user_that_comes_as_the_last_one_leaves_gets_the_on_demand_deployment_installed_again() {
    let dev = sandbox();
    dev.ctl("install leaf --label csys-obj-type=on-demand-resource").success();
    dev.ctl("install user -d one").success();
    dev.trace();
    switch(&dev, "hold-delete", true);
    let mut leaving = dev.spawn("uninstall -d one");
    leaving.wait_for("doing delete", 1);
    let mut coming = dev.spawn("install user -d two");
    coming.wait_for("waiting for another run", 1);
    switch(&dev, "hold-delete", false);
    leaving.wait().success();
    coming.wait().success();
    assert_eq!(dev.trace(), ["delete plain", "create plain", "read plain"]);
}

#[test]
fn parents_that_install_at_once_get_different_children() {
    let dev = Sandbox::with_blueprint(&parent_of("blueprint_archive: leaf", "id: web, auto_inc_suffix: true"));
    blueprint_in(&dev, "leaf", LEAF);
    dev.ctl("secrets set made early").success();
    let runs: Vec<_> = (0..6).map(|number| dev.spawn(&format!("install -d parent{number}"))).collect();
    runs.into_iter().for_each(|run| _ = run.wait().success());
    let children = deployments(&dev).into_iter().filter_map(|line| Some(line.split_once('<')?.0.to_string()));
    assert_eq!(sorted(children.collect()), ["web-0", "web-1", "web-2", "web-3", "web-4", "web-5"]);
}
