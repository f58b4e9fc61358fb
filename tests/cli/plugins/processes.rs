//! Kills and time-outs, with the fork server and without.

use rustix::process::Signal;

use super::created_by;
use crate::support::{Sandbox, eventually, is_alive};

const STORE_AND_HANG: &str = "import subprocess
child = subprocess.Popen(['sleep', '600'])
ctx.instance.runtime_properties['processes'] = [os.getpid(), os.getppid(), child.pid]
ctx.logger.info('stored')
time.sleep(600)";

fn each_way(end: impl Fn(&Sandbox)) {
    for forks in ["1", "0"] {
        let mut dev = created_by(STORE_AND_HANG);
        dev.set("CTL_PLUGIN_FORK", forks);
        end(&dev);
        let stored = dev.runtime_properties("web")["processes"].as_array().unwrap().clone();
        eventually("no process is left", || !stored.iter().any(is_alive));
    }
}

/// The first build may take longer than a wait for output allows.
fn after_build(dev: &Sandbox) {
    dev.ctl("install --timeout 0.01").status(1);
}

#[test]
fn a_killed_ctl_keeps_the_value_and_leaves_no_process() {
    each_way(|dev| {
        after_build(dev);
        let mut running = dev.spawn("install");
        running.wait_for("stored", 1);
        running.kill();
    });
}

#[test]
fn a_second_interrupt_keeps_the_value_and_leaves_no_process() {
    each_way(|dev| {
        after_build(dev);
        let mut running = dev.spawn("install");
        running.wait_for("stored", 1);
        eventually("ctl ends", || {
            running.signal(Signal::TERM);
            running.has_ended()
        });
        running.wait().status(130);
    });
}

#[test]
fn a_time_out_keeps_the_value_and_leaves_no_process() {
    each_way(|dev| drop(dev.ctl("install --timeout 8").status(1).says("timed out")));
}

#[test]
fn no_two_operations_share_a_process() {
    let dev = created_by("trace(os.environ.get('LEFT'), os.getppid()); os.environ['LEFT'] = 'over'");
    let twice = "capabilities: { scalable: { properties: { default_instances: 2 } } }, interfaces:";
    dev.edit("blueprint.yaml", "interfaces:", twice);
    dev.ctl("install -j 1").success();
    let trace = dev.trace();
    assert!(trace.len() == 2 && trace[0] == trace[1] && trace[0].starts_with("None"), "{trace:?}");
}
