//! Replays runs that were recorded from Cloudify 7.0.5, less its defects. In a `.trace` file a `#` line gives
//! the workflow that was run, or its exit status and the states that it left.

use std::collections::HashMap;

use super::sorted;
use crate::support::Sandbox;

struct Recorded {
    command: String,
    expected: Vec<String>,
    actual: Vec<String>,
}

fn sandbox(name: &str) -> Sandbox {
    let mut dev = Sandbox::with_copy_of("tests/cli/engine/traces");
    dev.write("blueprint.yaml", dev.read(format!("{name}.yaml")));
    dev.set("CTL_DEPLOYMENT", "ref");
    dev
}

/// The trace and the states, with `NODE_1`, `NODE_2`, … for the random ids.
fn numbered(dev: &Sandbox) -> (Vec<String>, Vec<String>) {
    let (mut trace, mut states, mut counts) = (dev.trace(), Vec::new(), HashMap::new());
    for instance in dev.ctl("instances --json").success().json().as_array().unwrap() {
        let [id, node, state] = ["id", "node", "state"].map(|field| instance[field].as_str().unwrap());
        let name = format!("{node}_{}", counts.entry(node.to_string()).and_modify(|count| *count += 1).or_insert(1));
        trace.iter_mut().for_each(|line| *line = line.replace(id, &name));
        states.push(format!("{name}={state}"));
    }
    (trace, sorted(states))
}

/// Checks each run's exit status, states and lines, but not their order.
fn replay(name: &str) -> (Sandbox, Vec<Recorded>) {
    let mut dev = sandbox(name);
    let mut runs = Vec::new();
    for run in dev.read(format!("{name}.trace")).trim().split("\n\n") {
        let lines: Vec<_> = run.lines().map(String::from).collect();
        let [first, expected @ .., last] = lines.as_slice() else { panic!("{run}") };
        let (failing, command) = match first.split('\'').collect::<Vec<_>>()[..] {
            [_, failing, command] => (failing, command.trim()),
            _ => ("", &first[2..]),
        };
        dev.set("FAIL", failing);
        let (status, states) = last.strip_prefix("# exit ").unwrap().split_once("; states: ").unwrap();
        let line = if command == "install" { command.into() } else { format!("run-workflow {command}") };
        dev.ctl(&line).status(status.parse().unwrap());
        let (actual, actual_states) = numbered(&dev);
        assert_eq!(sorted(actual.clone()), sorted(expected.into()), "{first}");
        assert_eq!(actual_states, sorted(states.split(' ').map(String::from).collect()), "{first}");
        runs.push(Recorded { command: first.clone(), expected: expected.into(), actual });
    }
    (dev, runs)
}

fn replay_exactly(name: &str) -> Sandbox {
    let (dev, runs) = replay(name);
    runs.iter().for_each(|run| assert_eq!(run.actual, run.expected, "{}", run.command));
    dev
}

/// Every line that starts like `first` comes before every line that starts like `second`.
#[track_caller]
fn assert_before(trace: &[String], first: &str, second: &str) {
    let last = trace.iter().rposition(|line| line.starts_with(first)).unwrap();
    assert!(last < trace.iter().position(|line| line.starts_with(second)).unwrap(), "{first}, {second}: {trace:#?}");
}

/// An instance's steps keep their order; the two sides of a relationship run at once.
#[track_caller]
fn assert_own_order(run: &Recorded, instances: &[&str]) {
    for instance in instances {
        let own = |lines: &[String]| -> Vec<_> {
            lines
                .iter()
                .filter(|line| line.starts_with(instance))
                .map(|line| line.replace(" target ", " source "))
                .collect()
        };
        assert_eq!(own(&run.actual), own(&run.expected));
    }
}

#[test]
fn lifecycle_runs_every_step_in_order() {
    let (_, runs) = replay("lifecycle");
    runs.iter().for_each(|run| assert_own_order(run, &["app", "db", "cache"]));
    for target in ["db", "cache"] {
        assert_before(&runs[0].actual, target, "app");
        assert_before(&runs[1].actual, "app", target);
    }
}

#[test]
fn an_early_start_waits_for_one_operation_and_is_uninstalled_first() {
    let (_, runs) = replay("early-start");
    runs.iter().for_each(|run| assert_own_order(run, &["slow", "early", "late"]));
    assert_before(&runs[0].actual, "slow_1 create", "early");
    assert_before(&runs[0].actual, "slow", "late");
    assert_before(&runs[1].actual, "early", "slow");
    assert_before(&runs[1].actual, "late", "slow");
}

#[test]
fn retries_follow_each_operations_settings() {
    let (_, runs) = replay("retries");
    assert_own_order(&runs[0], &["flaky", "broken", "polling", "forever", "abort", "slow"]);
}

#[test]
fn failed_runs_resume_and_roll_back() {
    replay_exactly("failure");
}

#[test]
fn day_two_workflows_run_their_operations() {
    replay_exactly("day-two");
}

#[test]
fn ctx_answers_as_cloudifys_does() {
    replay_exactly("ctx");
}

#[test]
fn functions_give_cloudifys_values() {
    let dev = replay_exactly("functions");
    assert_eq!(dev.ctl("outputs zero").success().stdout, "0\n");
    assert_eq!(dev.ctl("outputs missing").success().stdout, "null\n");
    dev.ctl("outputs ambiguous").status(1).says("needs one instance of `many`, but there are 2");
}

#[test]
fn a_scaling_group_keeps_its_members_together() {
    let dev = sandbox("scaling");
    dev.ctl("install").success();
    let (trace, states) = numbered(&dev);
    assert_eq!(states.len(), 11);
    let targets = |source: &str, node: &str| -> Vec<&str> {
        let links = trace.iter().filter_map(|line| line.split(' ').next()?.split_once("->"));
        links.filter(|(from, to)| from.starts_with(source) && to.starts_with(node)).map(|(_, to)| to).collect()
    };
    for vm in ["vm_1", "vm_2"] {
        let [ip] = targets(vm, "ip")[..] else { panic!("{trace:#?}") };
        assert!(trace.contains(&format!("{ip} lifecycle.create vm={vm}")), "{trace:#?}");
        assert_eq!(targets("app", vm).len(), 2);
        assert_before(&trace, ip, vm);
    }
    let databases = targets("app", "db");
    assert_eq!(databases, [databases[0]; 4]);
    assert_eq!(
        sorted(targets("monitor", "").into_iter().map(String::from).collect()),
        ["app_1", "app_2", "app_3", "app_4"]
    );
    assert_before(&trace, "app", "monitor");
    assert_eq!(trace.len(), 20);
}
