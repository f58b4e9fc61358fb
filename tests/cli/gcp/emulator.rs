//! The Pub/Sub types against Google's own emulator.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};

use super::PLUGIN;
use crate::support::{Sandbox, lab};

struct Emulator {
    process: Child,
    host: String,
}

impl Emulator {
    fn start() -> Emulator {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut command = Command::new(lab("CTL_PUBSUB_EMULATOR"));
        command.args(["--host=127.0.0.1", &format!("--port={port}")]).process_group(0);
        let process = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut emulator = Emulator { process, host: format!("127.0.0.1:{port}") };
        let mut log = BufReader::new(emulator.process.stderr.take().unwrap()).lines().map_while(Result::ok);
        assert!(log.any(|line| line.contains("Server started")), "the emulator ended before it was ready");
        std::thread::spawn(move || log.count());
        emulator
    }
}

impl Drop for Emulator {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.process), Signal::KILL);
        let _ = self.process.wait();
    }
}

#[test]
#[ignore = "needs Google's Pub/Sub emulator: set CTL_PUBSUB_EMULATOR to its `cloud-pubsub-emulator`"]
fn messages_go_round_and_the_topic_is_removed() {
    let (emulator, mut dev) = (Emulator::start(), Sandbox::with_copy_of("tests/cli/gcp/blueprints"));
    dev.set("PUBSUB_EMULATOR_HOST", &emulator.host);
    dev.blueprint(&format!("- plugin:{PLUGIN}: {{ project: demo-project }}\n- messaging.yaml"));
    dev.ctl("install").success();
    assert_eq!(dev.runtime_properties("subscription")["ack_deadline_seconds"], 300);
    assert_eq!(dev.runtime_properties("acknowledge")["ack_ids"].as_array().unwrap().len(), 2);
    dev.ctl("install --state ../other-state").status(1).says("topic news already exists");
    dev.ctl("uninstall").success();

    dev.edit("messaging.yaml", "{ name: news }", "{ name: news, use_external_resource: true }");
    dev.ctl("install").status(1).says("there is no topic");
}
