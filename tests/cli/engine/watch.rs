//! `install --watch`

use rustix::process::Signal;

use super::{NOTHING, SHOP, turn, with_steps};
use crate::support::Sandbox;

const IDLE: &str = "Watching for changes";

/// As careful editors do, so that the file is never seen half-written.
fn save_by_rename(dev: &Sandbox, name: &str, old: &str, new: &str) {
    assert!(dev.read(name).contains(old));
    dev.write("saving.tmp", dev.read(name).replace(old, new));
    std::fs::rename(dev.path("saving.tmp"), dev.path(name)).unwrap();
}

#[test]
fn each_save_converges_and_a_broken_one_is_survived() {
    let dev = with_steps(SHOP);
    dev.write("inputs.yaml", "size: small");
    let mut watch = dev.spawn("install --watch -i inputs.yaml");
    watch.wait_for(IDLE, 1);
    dev.trace();

    save_by_rename(&dev, "blueprint.yaml", "name: other }", "name: other, value: 2 }");
    watch.wait_for(IDLE, 2);
    assert_eq!(dev.trace(), ["other stop", "other delete", "other create 2", "other start 2"]);

    save_by_rename(&dev, "steps.yaml", "node_types:", "node_types: [");
    watch.wait_for(IDLE, 3);
    save_by_rename(&dev, "steps.yaml", "node_types: [", "node_types:");
    watch.wait_for("3 unchanged", 1);
    assert_eq!(dev.trace(), NOTHING);

    save_by_rename(&dev, "inputs.yaml", "small", "big");
    watch.wait_for("1 replaced, 1 updated", 1);
    assert!(dev.trace().contains(&"db create big".into()));

    dev.edit("step.sh", "$node $step", "$node did $step");
    watch.wait_for("3 replaced", 1);
    watch.signal(Signal::INT);
    watch.wait().status(130).says("steps.yaml has changed").says("nothing was changed");
    dev.ctl("plan --check").success();
}

#[test]
fn only_the_files_that_the_blueprint_uses_count() {
    let dev = Sandbox::with_blueprint(
        "
        node_templates:
          app:
            type: cloudify.nodes.Root
            interfaces:
              cloudify.interfaces.lifecycle:
                create: |
                  ctx get-resource files/motd >> $TRACE
                  date +%N > ${TRACE%/*}/app/written-by-script.log
        ",
    );
    dev.write("files/motd", "one\n");
    let mut watch = dev.spawn("install --watch");
    watch.wait_for(IDLE, 1);
    dev.write("notes.txt", "unrelated");
    dev.write("files/other", "unrelated");
    save_by_rename(&dev, "files/motd", "one", "two");
    watch.wait_for(IDLE, 2);
    save_by_rename(&dev, "files/motd", "two", "three");
    watch.wait_for("1 replaced", 2);
    let said = watch.kill().stderr;
    let changed: Vec<_> = said.lines().filter(|line| line.ends_with("has changed")).collect();
    assert_eq!(changed, ["files/motd has changed"; 2]);
}

#[test]
fn a_missing_script_is_picked_up_when_it_appears() {
    let dev = with_steps(SHOP);
    std::fs::rename(dev.path("step.sh"), dev.outside("step.sh")).unwrap();
    let mut watch = dev.spawn("install --watch");
    watch.wait_for(IDLE, 1);
    std::fs::rename(dev.outside("step.sh"), dev.path("step.sh")).unwrap();
    watch.wait_for("3 created", 1);
}

#[test]
fn a_save_during_a_run_lets_its_script_end_and_is_not_lost() {
    let dev = with_steps(SHOP);
    turn(&dev, "hold.other.create", true);
    let mut watch = dev.spawn("install --watch --only other");
    watch.wait_for("holding", 1);
    save_by_rename(&dev, "blueprint.yaml", "name: other }", "name: other, value: 2 }");
    turn(&dev, "hold.other.create", false);
    watch.wait_for("1 replaced", 1);
    assert_eq!(dev.trace().last().unwrap(), "other start 2");
}

#[test]
fn a_save_ends_the_pause_between_retries() {
    let dev = Sandbox::with_blueprint(
        "
        node_templates:
          app:
            type: cloudify.nodes.Root
            interfaces:
              cloudify.interfaces.lifecycle:
                create: |
                  ctx retry-operation 'not yet' @3600
        ",
    );
    let mut watch = dev.spawn("install --watch");
    watch.wait_for("retrying in", 1);
    save_by_rename(&dev, "blueprint.yaml", "retry-operation 'not yet' @3600", "logger info mended");
    watch.wait_for("Installed app", 1);
}
