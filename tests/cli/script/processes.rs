//! How a script ends: failures, time-outs, floods and daemons.

use super::created_by;
use crate::support::{eventually, is_alive};

#[test]
fn a_failure_gives_the_status_and_the_last_errors_and_is_retried_only_on_request() {
    let script = "ctx -j operation retry-number >>$TRACE; echo >>$TRACE; echo because >&2; exit 3";
    let dev = created_by("fail.sh", script, "");
    dev.ctl("install --quiet").status(1).says("`fail.sh` exited with status 3").says("because");
    assert_eq!(dev.trace(), ["0"]);
    let dev = created_by("fail.sh", script, "max_retries: 2, retry_interval: 0");
    dev.ctl("install").status(1);
    assert_eq!(dev.trace(), ["0", "1", "2"]);
    created_by("die.sh", "kill -KILL $$", "").ctl("install").status(1).says("`die.sh` was killed by signal 9");
}

#[test]
fn a_time_out_ends_the_script_and_its_children_even_if_they_ignore_sigterm() {
    let dev = created_by("hang.sh", "trap '' TERM; sleep 600 & echo $! >child; wait", "timeout: 2");
    // On a busy machine the time may be up before the script has started its child.
    eventually("the script has a child", || {
        dev.ctl("install").status(1).says("timed out after 2s");
        dev.path("child").exists()
    });
    eventually("the child is gone", || !is_alive(dev.read("child")));
}

#[test]
fn a_recoverable_time_out_is_retried() {
    let script = "[ \"$(ctx -j operation retry-number)\" != 0 ] || sleep 600";
    let dev = created_by("slow.sh", script, "timeout: 1, timeout_recoverable: true, retry_interval: 0");
    dev.ctl("install").success().says("timed out after 1s; retrying");
}

#[test]
fn a_flood_is_cut_into_lines_capped_in_the_log_and_cannot_outrun_a_time_out() {
    let script = r"head -c 6000000 /dev/zero | tr '\0' x; printf '\n\377 bytes\rthe end'";
    let dev = created_by("flood.sh", script, "");
    let output = dev.ctl("install").success().says("\u{fffd} bytes\n").says("the end\n").stderr;
    assert!(output.matches('x').count() >= 6_000_000 && output.lines().all(|line| line.len() < 100_000));
    let log = dev.ctl("logs").success().says("the log has passed its limit").stdout;
    assert!(log.len() < 5_000_000);

    created_by("yes.sh", "yes", "timeout: 1").ctl("install --quiet").status(1).says("timed out after 1s");
}

#[test]
fn a_daemon_that_holds_the_output_outlives_ctl_and_may_go_on_writing() {
    let script = "
        serve() {
            until [ -e go ] || [ ! -e blueprint.yaml ]; do sleep 0.1; done
            head -c 300000 /dev/zero && head -c 300000 /dev/zero >&2 && touch written
        }
        serve & echo $! >daemon
        echo started";
    let dev = created_by("daemon.sh", script, "");
    dev.ctl("install").success().says("started");
    dev.ctl("install").success().says("1 unchanged");
    assert!(is_alive(dev.read("daemon")));
    dev.write("go", "");
    eventually("the daemon has written", || dev.path("written").exists());
}
