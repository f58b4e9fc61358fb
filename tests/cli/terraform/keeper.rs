//! What becomes of an apply when ctl, Terraform, the keeper or the store dies.

use rustix::process::{Signal, kill_process, kill_process_group};
use serde_json::json;

use super::project::{Project, chain, provide};
use crate::ssh::host::Relay;
use crate::state::{Engine, Place};
use crate::support::{Running, Sandbox, eventually, is_alive, lab};

on_both_programs!(
    a_killed_ctl_loses_nothing_and_the_next_run_waits_for_its_terraform,
    a_second_interrupt_or_a_time_out_stops_terraform_in_order_and_names_what_was_in_flight,
    once_the_keeper_dies_too_the_next_run_lists_what_the_state_lacks,
    a_state_that_the_store_will_not_take_is_kept_sealed_until_it_does,
);

fn a_killed_ctl_loses_nothing_and_the_next_run_waits_for_its_terraform(program: &str) {
    use std::os::unix::process::CommandExt;
    let dev = Project::new(program, &chain());
    std::fs::write(dev.outside("gate-c"), "").unwrap();
    let running = Running::start(dev.command(&["install"]).process_group(0));
    eventually("the third is being made", || dev.world().len() == 3);
    let (terraform, keeper) = (dev.process(), dev.keeper());
    kill_process_group(running.id(), Signal::KILL).unwrap();
    // As by `pkill ctl`.
    kill_process(keeper, Signal::TERM).unwrap();
    running.wait();

    let mut next = dev.spawn("install");
    next.wait_for("waiting for the Terraform that an earlier run started", 1);
    assert!(is_alive(terraform.as_raw_nonzero()));
    dev.calls();
    dev.open_gate("c");
    next.wait().success();
    assert_eq!((dev.world(), dev.calls()), (vec!["a".into(), "b".into(), "c".into()], vec!["plan".into()]));
    assert_eq!(dev.runtime_properties("infra")["resources"].as_object().unwrap().len(), 3);
    eventually("the keeper has ended", || !is_alive(keeper.as_raw_nonzero()));
    dev.uninstall();
}

#[test]
fn an_uninstall_on_another_machine_waits_for_the_keeper_and_removes_all() {
    let place = Place::new(Engine::Postgres);
    let dev = Project(place.shared_with(Project::new("tofu", &chain()).0));
    let mut other = place.shared_with(Sandbox::new());
    provide(&mut other, "tofu");
    other.set("WORLD", dev.outside("world"));
    dev.run_until("install", "b").kill();
    let mut removal = other.spawn("uninstall -d app --wait-lock 30");
    removal.wait_for("waiting for the Terraform that an earlier run started", 1);
    dev.open_gate("b");
    removal.wait().success().says("deleted terraform_data.c");
    assert_eq!(dev.world(), [""; 0]);
}

fn a_second_interrupt_or_a_time_out_stops_terraform_in_order_and_names_what_was_in_flight(program: &str) {
    let dev = Project::new(program, &chain());
    let mut running = dev.run_until("install", "b");
    running.signal(Signal::INT);
    running.wait_for("Ctrl-C again", 1);
    running.signal(Signal::INT);
    running.wait().status(130).says("stopping Terraform in the middle of terraform_data.b");
    assert_eq!(dev.ctl("terraform infra -- state list").success().stdout, "terraform_data.a\nterraform_data.b\n");

    let mut node = Project::node(json!({}));
    node["interfaces"] = json!({"cloudify.interfaces.lifecycle": {"configure": {"implementation": "tf.cloudify_tf.tasks.apply", "timeout": 8}}});
    dev.nodes(json!({"infra": node}));
    dev.ctl("install").status(1).says("timed out").says("in the middle of terraform_data.b");
    let first = dev.files_in("world").into_iter().find(|file| file.file_stem().unwrap() == "a").unwrap();
    dev.open_gate("b");
    dev.ctl("install --timeout 0").success();
    assert!(first.exists() && dev.world().iter().filter(|name| *name != "b").eq(["a", "c"]), "{:?}", dev.world());
}

fn once_the_keeper_dies_too_the_next_run_lists_what_the_state_lacks(program: &str) {
    let made = r#"resource "random_id" "first" { byte_length = 4 }"#;
    let dev = Project::new(program, &format!("{made}{}", super::project::thing("a", "depends_on = [random_id.first]")));
    let running = dev.run_until("install", "a");
    let (terraform, keeper) = (dev.process(), dev.keeper());
    // Only then is it sure that the keeper has stored what it heard.
    std::thread::sleep(std::time::Duration::from_secs(1));
    running.kill();
    kill_process(keeper, Signal::KILL).unwrap();
    kill_process_group(terraform, Signal::KILL).unwrap();
    dev.open_gate("a");

    let refused =
        dev.ctl("install").status(2).says("import_terraform_resource").says("terraform_data.a").says("`--yes`");
    let id = refused.stderr.split("random_id.first (id ").nth(1).unwrap().split(')').next().unwrap().to_string();
    dev.ctl("uninstall").status(1).says(&id).says("`--yes`");
    dev.ctl("install").status(2).says(&id);
    assert_eq!(dev.world(), ["a"]);

    let parameters = json!({"resource_address": "random_id.first", "resource_id": id}).to_string();
    dev.ctl_with(&["run-workflow", "import_terraform_resource", "-p", &parameters]).success();
    dev.ctl("uninstall").status(1).says("terraform_data.a").never_says("random_id.first (id");
    dev.ctl("uninstall --yes").success().says("deleted random_id.first");
}

#[test]
fn a_terraform_that_is_killed_under_a_living_keeper_is_not_silently_repeated() {
    let dev = Project::new("tofu", &chain());
    let running = dev.run_until("install", "b");
    kill_process_group(dev.process(), Signal::KILL).unwrap();
    running.wait().status(1).says("a signal ended it");
    dev.open_gate("b");
    dev.ctl("install").status(2).says("terraform_data.a (id ").says("terraform_data.b").never_says("terraform_data.c");
    assert_eq!(dev.world(), ["a", "b"]);
    dev.ctl("install --yes").success();
    dev.ctl("plan --check").success();
}

fn a_state_that_the_store_will_not_take_is_kept_sealed_until_it_does(program: &str) {
    let place = Place::new(Engine::Postgres);
    let mut dev = Project(place.shared_with(Project::new(program, &chain()).0));
    let (url, server) =
        (dev.variable("CTL_STATE").to_str().unwrap().to_string(), url::Url::parse(&lab("LAB_POSTGRES_URL")).unwrap());
    let mut relay = Relay::to(server.port().unwrap());
    dev.set("CTL_STATE", url.replace(&format!(":{}", server.port().unwrap()), &format!(":{}", relay.port)));
    let nowhere = Relay::closed();
    let running = dev.run_until("install", "b");
    let keeper = dev.keeper();
    relay.lead_to(nowhere.port);
    relay.cut();
    running.wait().status(1).says("lost the connection");
    dev.open_gate("b");
    let is_rescued = || dev.files_in("home").iter().any(|file| file.ends_with("state.sealed"));
    eventually("the state is sealed on disk", is_rescued);
    dev.assert_not_on_disk("lineage");

    // The keeper itself goes on trying. The next run can do without it.
    if program == "tofu" {
        relay.lead_to(server.port().unwrap());
        eventually("the keeper has stored the state", || !is_alive(keeper.as_raw_nonzero()));
    } else {
        eventually("Terraform has ended", || !is_alive(dev.process().as_raw_nonzero()));
        kill_process(keeper, Signal::KILL).unwrap();
        relay.lead_to(server.port().unwrap());
    }
    dev.ctl("install --wait-lock 30").success();
    assert_eq!((dev.world(), is_rescued()), (vec!["a".into(), "b".into(), "c".into()], false));
    dev.uninstall();
}

#[test]
fn the_state_is_served_only_with_the_password_and_travels_with_a_backup() {
    let dev = Project::new("tofu", &chain());
    let running = dev.run_until("install", "a");
    let environment = std::fs::read_to_string(format!("/proc/{}/environ", dev.process().as_raw_nonzero())).unwrap();
    let address = environment.split('\0').find_map(|variable| variable.strip_prefix("TF_HTTP_ADDRESS=")).unwrap();
    assert!(crate::support::get(address.trim_end_matches('/')).unwrap().contains(" 401 "));
    dev.open_gate("a");
    running.wait().success();

    dev.ctl("state rekey").success();
    dev.ctl("state export ../backup").success();
    std::fs::remove_dir_all(dev.outside("home/.local")).unwrap();
    dev.ctl("state import ../backup").success();
    dev.ctl("plan --check").success();
    dev.uninstall();
}

#[test]
fn a_plan_and_its_providers_end_with_a_killed_ctl() {
    let dev = Project::new("tofu", &chain());
    let real = super::project::real("tofu");
    let script = format!("#!/bin/sh\n[ $1 = plan ] || exec {real} \"$@\"\nsleep 300 &\necho $! >$TRACE\nwait");
    crate::support::write_program(&dev.outside("bin/tofu"), &script);
    let running = dev.spawn("install");
    eventually("the plan has begun", || {
        std::fs::read_to_string(dev.outside("trace")).is_ok_and(|text| text.ends_with('\n'))
    });
    running.kill();
    let provider = dev.trace().remove(0);
    eventually("its child has ended", || !is_alive(&provider));
}
