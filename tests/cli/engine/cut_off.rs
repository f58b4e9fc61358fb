//! A step that began is perhaps done, and a signal always ends ctl.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use super::{NOTHING, SHOP, installed, turn, with_steps};
use crate::support::{Running, Sandbox, eventually};

/// Kills `command` during one operation, such as `web.unlink`.
fn kill_during(dev: &Sandbox, command: &str, operation: &str) {
    turn(dev, &format!("hold.{operation}"), true);
    let mut run = dev.spawn(command);
    run.wait_for("holding", 1);
    run.kill();
    turn(dev, &format!("hold.{operation}"), false);
    dev.trace();
}

#[test]
fn a_link_whose_unlink_was_cut_off_or_failed_is_established_again_when_the_edit_is_reverted() {
    for is_killed in [true, false] {
        let dev = installed(SHOP);
        let original = dev.read("blueprint.yaml");
        dev.edit("blueprint.yaml", "[{ type: linked, target: db }]", "[]");
        if is_killed {
            kill_during(&dev, "install", "web.unlink");
        } else {
            turn(&dev, "fail.web.unlink", true);
            dev.ctl("install").status(1);
            dev.trace();
        }
        dev.write("blueprint.yaml", original);
        dev.ctl("install").success();
        assert_eq!(dev.trace(), ["web establish db"]);
        assert_eq!(dev.plan(""), NOTHING);
    }
}

#[test]
fn an_instance_whose_start_was_cut_off_is_stopped_by_uninstall_and_started_by_start() {
    for (command, expected) in [("uninstall", "other stop"), ("run-workflow start -p node_ids=other", "other start")] {
        let dev = installed(SHOP);
        dev.ctl("run-workflow stop -p node_ids=other").success();
        kill_during(&dev, "run-workflow start -p node_ids=other", "other.start");
        dev.ctl(command).success();
        assert!(dev.trace().contains(&expected.into()));
        assert!(command == "uninstall" || dev.plan("").is_empty());
    }
}

#[test]
fn a_scale_does_not_count_an_instance_that_a_killed_one_left_half_done() {
    let scale = |delta: i8| format!("run-workflow scale -p scalable_entity_name=other -p delta={delta}");
    for (killed, operation, state) in [(-1, "other.delete", "deleting"), (1, "other.create", "creating")] {
        let dev = installed(SHOP);
        dev.ctl(&scale(1)).success();
        kill_during(&dev, &scale(killed), operation);
        dev.ctl(&scale(1)).status(2).says(&format!("{state}; finish with `ctl install` first"));
        dev.ctl("install").success();
        dev.ctl(&scale(1)).success();
        let started = super::states(&dev).iter().filter(|line| *line == "other started").count();
        assert_eq!(started, usize::try_from(3 + killed).unwrap());
    }
}

#[test]
fn a_hangup_stops_the_running_steps_unless_it_is_ignored() {
    let dev = with_steps(SHOP);
    dev.edit("step.sh", "while [", "trap 'echo terminated >> \"$TRACE\"; exit 1' TERM\nwhile [");
    turn(&dev, "hold.db.create", true);
    // The tests themselves may be running under `nohup`.
    let arguments = ["--default-signal=HUP", env!("CARGO_BIN_EXE_ctl"), "install", "--only", "db"];
    let mut run = Running::start(dev.program("env").args(arguments));
    run.wait_for("holding", 1);
    run.signal(Signal::HUP);
    run.wait().status(130);
    assert_eq!(dev.trace(), ["db create small", "terminated"]);

    let mut run = Running::start(dev.program("nohup").args([env!("CARGO_BIN_EXE_ctl"), "install", "--only", "db"]));
    run.wait_for("holding", 1);
    run.signal(Signal::HUP);
    run.wait_for("holding", 5);
    turn(&dev, "hold.db.create", false);
    run.wait().success();
}

#[test]
fn sigterm_ends_ctl_while_nobody_reads_its_stderr() {
    let dev = Sandbox::with_blueprint(
        "node_templates: { loud: { type: cloudify.nodes.Root, interfaces: { cloudify.interfaces.lifecycle: { create: a.sh } } } }",
    );
    dev.write("a.sh", "touch \"$TRACE\"; yes");
    let mut run = dev.command(&["install"]).stderr(Stdio::piped()).spawn().unwrap();
    let unread = run.stderr.take().unwrap();
    eventually("the pipe is full", || rustix::io::ioctl_fionread(&unread).unwrap() > 60_000);
    kill_process(Pid::from_child(&run), Signal::TERM).unwrap();
    eventually("ctl has ended", || run.try_wait().unwrap().is_some());
    assert_eq!(run.wait().unwrap().code(), Some(130));
    dev.ctl("uninstall").success();
}

#[test]
#[cfg(target_os = "linux")]
fn data_that_cannot_be_written_fails_the_command() {
    let dev = installed(SHOP);
    for command in ["status", "instances --json", "install --json", "schema"] {
        let script = format!("exec \"$0\" {command} > /dev/full");
        let ran = Running::start(dev.program("sh").args(["-c", &script, env!("CARGO_BIN_EXE_ctl")])).wait();
        ran.status(1).says("cannot write to stdout: No space left");
    }
}
